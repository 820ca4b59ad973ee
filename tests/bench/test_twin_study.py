from dataclasses import replace
from functools import partial

from tests import needs
from vedette.training.policy.evaluate import UNSEEN, evaluate
from vedette.training.policy.settings import PRESETS
from vedette.twin_controller.policy import Rule


def test_a_study_that_was_stopped_reports_what_ended_and_repeats_none(tmp_path, monkeypatch):
    needs.torch()
    from vedette.bench import twin_scores, twin_study

    tiny = replace(PRESETS["fast"], episodes=2, batch=32, minibatch=32, hold=200)
    monkeypatch.setitem(PRESETS, "fast", tiny)
    monkeypatch.setattr(twin_scores, "RESAMPLES", 10)
    small = {"STEPS": 1, "SEEDS": (0, 1), "UNSEEN": UNSEEN[:9], "NODES": (4,)}
    small |= {"evaluate": partial(evaluate, hold=100), "tune_rule": lambda _: Rule()}
    for name, value in small.items():
        monkeypatch.setattr(twin_study, name, value)
    whole, begun = twin_study.Row(), twin_study.Row(weight=0.2)
    twin_study.score_rule(tmp_path)
    for row, seed in ((whole, 0), (whole, 1), (begun, 0)):
        twin_study.learn(tmp_path, row, seed)
    monkeypatch.setattr(twin_study, "train", None)
    twin_study.learn(tmp_path, whole, 0)

    names = [measure.name for measure in twin_study.report(tmp_path)]
    assert names == ["study: tuned rule, return", "study: MAPPO, fast, return"]
    rows = (tmp_path / "twin-weight.md").read_text().splitlines()[2:]
    assert [row.split()[1:4:2] for row in rows] == [["0.2", "1"], ["1", "2"]]
