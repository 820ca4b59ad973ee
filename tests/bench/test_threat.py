from dataclasses import replace

import pytest

from tests import needs
from vedette.bench.threat_confidence import HOVER_S, narrowing_s
from vedette.bench.threat_mixed import Heard, mixed_scene
from vedette.bench.threat_rules import RULES, peak_scores


def test_confidence_comes_sooner_with_more_nodes_unless_they_stand_together():
    few, many, huddled = narrowing_s(3, 120, 0), narrowing_s(6, 120, 0), narrowing_s(6, 20, 0)

    assert 0 < many < few < huddled < HOVER_S


def test_the_printed_rule_is_not_marked_down_by_the_quick_pictures_after_a_birth():
    scene = mixed_scene(needs.data("paths/bird"), {}, seed=0)
    steady = Heard(
        (node_id, [(at_ns, message) for at_ns, message in heard if at_ns % 10**8 == 0])
        for node_id, heard in scene.heard.items()
    )

    quick, slow = (
        peak_scores(each)[0, RULES.index("printed")]
        for each in (scene, replace(scene, heard=steady))
    )

    assert slow[scene.hostile].min() > 0.5 and quick == pytest.approx(slow, abs=0.01)
