"""Only node a sees the drone, and b has nothing but a's notices."""

import pytest

from tests.alert_broker.scenes import BROKER, HOOK, Scene, alert_of, make_site, ns, threat, track
from vedette.messages.alerts import Entries

DRONE = track(5)


def seen_by_a(until_s, **faults):
    hook = {"name": "hook", "webhook": HOOK, "events": ["warning", "cleared"]}
    scene = Scene(make_site("ab", outputs=[hook]), faults)
    scene.fly(5, until_s, DRONE, nodes="a")
    return scene


def test_a_notice_opens_the_warning_and_is_sent_once():
    scene = seen_by_a(12)
    assert scene.statuses(8)["b"] == {alert_of(DRONE): "open"}
    assert scene.levels("b") == [(alert_of(DRONE), "warning")]
    assert scene.told() == [("raised", "warning", "outer")]


def test_a_notice_raises_a_track_that_only_coasts_here():
    scene = seen_by_a(12)
    for at_s in range(5, 12):
        coasting = threat(ns(at_s), DRONE, "advisory").model_copy(update={"sensor_ids": ()})
        scene.say(at_s, coasting, nodes="b")
    assert [level for _, level in scene.run(12).levels("b")] == ["advisory", "warning"]


def doubted_by_b(**faults):
    scene = seen_by_a(20, **faults)
    scene.fly(5, 20, DRONE, "advisory", nodes="b")
    return scene


def test_a_fresh_notice_raises_a_track_that_is_judged_less_here_but_only_for_a_while():
    scene = doubted_by_b()
    assert [level for _, level in scene.run(6).levels("b")] == ["advisory", "warning"]
    assert len(scene.run(9.9).levels("b")) == 2
    assert [level for _, level in scene.run(20).levels("b")][2:] == ["advisory"]
    assert scene.told() == [("raised", "warning", "outer")]


def test_an_old_notice_does_not_outrank_what_is_seen_here():
    scene = doubted_by_b(partitions=[{"nodes": ["a"], "from_s": 4.5, "until_s": 12}]).run(20)
    assert [level for alert, level in scene.levels("b") if alert == alert_of(DRONE)] == ["advisory"]


def test_the_node_that_only_heard_never_says_that_it_is_over():
    scene = seen_by_a(120).run(120)
    assert scene.told() == [("raised", "warning", "outer")]


def test_the_end_is_still_told_if_the_witness_has_died():
    scene = seen_by_a(8, failures=[{"node": "a", "from_s": 8}]).run(120)
    assert [cause for cause, *_ in scene.told()] == ["raised", "cleared"]


def test_a_warning_that_was_over_before_word_came_opens_nothing():
    scene = seen_by_a(7, partitions=[{"nodes": ["a"], "from_s": 1, "until_s": 30}])
    scene.lose(7, DRONE, nodes="a")
    scene.run(29)
    assert scene.levels("a")[-1][1] == "cleared"
    assert scene.run(60).levels("b") == []


@pytest.mark.parametrize("offset_s", [3600, 70 * 86_400])
def test_a_notice_dated_by_a_clock_that_was_ahead_is_not_fresh_for_ever(offset_s):
    scene = Scene(make_site("ab"), {"clocks": [{"node": "a", "offset_s": offset_s, "from_s": -5}]})
    scene.say(5, threat(ns(5 + offset_s), DRONE), nodes="a")
    scene.run(100)
    notices = [e for _, _, m in scene.learned for e in m.entries if e.kind == "notice"]
    [raised] = [n for n in notices if not n.fault and n.cause == "raised"]
    scene.runner.inject(ns(100), "b", Entries(origin="a", entries=(raised,)), to=BROKER)
    assert scene.run(110).levels("b") == []
