import json
import sqlite3
from contextlib import closing

import pytest

from tests.alert_broker.scenes import Scene, alert_of, make_site, ns, track
from vedette.alert_broker.core import Broker
from vedette.messages.alerts import Entries, Learned, Remarks
from vedette.record.store import Record

DRONE = track(2)
ALERT = alert_of(DRONE)


def standing(scene, at_s):
    """Each node's level, status and verdict."""
    lists = [scene.ask(at_s, node_id, marked=True).alerts for node_id in "abc"]
    return {(v.level, v.status, v.verdict) for views in lists for v in views if not v.fault}


def test_a_note_reaches_every_node_and_answers_nothing():
    scene = Scene()
    scene.fly(2, 10, DRONE)
    scene.ask(5, "b", "note", ALERT, note="Patrol sent")
    assert standing(scene, 6) == {("warning", "open", "")}
    [remark] = scene.ask(6, "c").alerts[0].remarks
    assert (remark.by, remark.note, remark.node_id) == ("guard", "Patrol sent", "b")
    assert scene.ask(7, "b", "note", ALERT, note=" ").refusal == "a note needs words"


def test_hostile_outlasts_an_escalation_and_can_be_taken_back():
    scene = Scene()
    scene.fly(2, 10, DRONE)
    scene.fly(10, 20, DRONE, zone="inner")
    scene.ask(5, "b", "hostile", ALERT)
    assert standing(scene, 6) == {("warning", "acknowledged", "hostile")}
    assert standing(scene, 12) == {("warning", "open", "hostile")}
    scene.ask(13, "a", "unmark", ALERT)
    assert standing(scene, 14) == {("warning", "acknowledged", "")}


@pytest.mark.parametrize(("verb", "reopens"), [("friendly", False), ("false_alarm", True)])
def test_a_verdict_that_clears_lasts_until_something_worse(verb, reopens):
    scene = Scene()
    scene.fly(2, 10, DRONE)
    scene.fly(10, 15, DRONE, "response")
    scene.fly(15, 20, DRONE, "response", "inner")
    scene.ask(5, "b", verb, ALERT)
    cleared, opened = {("cleared", "cleared", verb)}, {("response", "open", "")}
    assert standing(scene, 6) == cleared
    assert standing(scene, 12) == (opened if reopens else cleared)
    assert standing(scene, 17) == opened


def test_a_friend_marked_by_mistake_is_brought_back():
    scene = Scene()
    scene.fly(2, 10, DRONE)
    scene.ask(5, "b", "friendly", ALERT)
    scene.ask(6, "c", "unmark", ALERT)
    assert standing(scene, 7) == {("warning", "acknowledged", "")}


@pytest.mark.parametrize("worse", [("response", "outer"), ("warning", "inner")])
def test_a_late_action_covers_only_what_the_person_saw(worse):
    scene = Scene()
    scene.fly(2, 6, DRONE)
    scene.fly(6, 12, DRONE, *worse)
    scene.ask(8, "b", "ack", ALERT, seen=("warning", "outer"))
    assert standing(scene, 9) == {(worse[0], "open", "")}
    scene.ask(9, "b", "ack", ALERT, seen=worse)
    assert standing(scene, 10) == {(worse[0], "acknowledged", "")}


def test_a_request_that_is_sent_again_is_done_once_and_one_that_is_too_late_is_kept():
    scene = Scene()
    scene.fly(2, 6, DRONE)
    scene.lose(6, DRONE)
    for at_s, node_id in ((4, "a"), (5, "a"), (5.5, "b")):
        [view] = scene.ask(at_s, node_id, "note", ALERT, note="Once", token="t").alerts
    assert len(view.remarks) == 1
    assert scene.ask(25, "a", "ack", ALERT).refusal
    [view] = scene.ask(26, "a", "ack", ALERT, recorded=True).alerts
    assert view.remarks[-1].note == "Acknowledged, but the alert was over by then."


def test_a_node_that_predates_remarks_still_sees_the_alert_answered():
    class Released(Broker):
        subscribes = tuple(kind for kind in Broker.subscribes if kind is not Remarks)

    scene = Scene(cores={"alert-broker": Released})
    shared = scene.runner.record(Entries)
    scene.fly(2, 10, DRONE)
    scene.ask(5, "b", "hostile", ALERT)
    assert standing(scene, 6) == {("warning", "acknowledged", v) for v in ("", "hostile")}
    verbs = {e.verb for *_, told in shared for e in told.entries if e.kind == "action"}
    assert verbs == {"ack"}


def test_a_record_from_before_remarks_opens_and_can_be_gone_back_to(tmp_path):
    scene, path = Scene(), tmp_path / "record.sqlite"
    scene.fly(2, 10, DRONE)
    [view] = scene.ask(5, "a", "hostile", ALERT, note="Seen by eye").alerts
    facts = [e for _, node_id, told in scene.learned if node_id == "a" for e in told.entries]
    older = Learned(entries=[fact for fact in facts if fact.kind != "remark"])
    with closing(Record(path, write=True)) as record:
        record.use_settings(0, make_site())
        record.write([older], [])
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE remarks")
    with closing(Record(path, write=False)) as record:
        assert set(record.entries()) == set(older.entries)
    with closing(Record(path, write=True)) as record:
        record.write([Learned(entries=facts), view], [])
        assert set(record.restore(ns(6)).entries) == set(facts)
    with closing(sqlite3.connect(path)) as db:
        assert ("remark",) not in db.execute("SELECT kind FROM entries").fetchall()
        query = "SELECT body FROM standing UNION ALL SELECT body FROM entries WHERE kind = 'notice'"
        view, notice = [json.loads(body) for (body,) in db.execute(query)]
    assert " ".join(view) == (
        "alert_id level status fault opened_ns threat by until_ns awaits_approval explained unseen"
    )
    released = "subject track_id level zone priority inside entry_s reason sensor_ids packet"
    assert list(view["threat"]) == list(notice["threat"]) == [*released.split(), "direction"]
