import random

import pytest

from tests.alert_broker.scenes import BROKER, HOOK, Scene, alert_of, make_site, ns, track
from vedette.alert_broker.core import Broker
from vedette.messages.alerts import Entries, Reply, Request
from vedette.messages.threat import Threats

DRONE = track(2)
ALERT = alert_of(DRONE)


def everywhere(status):
    return {node_id: {ALERT: status} if status else {} for node_id in "abc"}


def hearing(*events, **alerts):
    return make_site(outputs=[{"name": "hook", "webhook": HOOK, "events": events}], **alerts)


def test_a_snooze_ends_with_one_reminder():
    scene = Scene()
    scene.fly(2, 100, DRONE)
    scene.ask(5, "c", "snooze", ALERT, for_s=30)
    assert scene.statuses(34) == everywhere("snoozed")
    assert len(scene.told()) == 1
    assert scene.statuses(99) == everywhere("open")
    assert [cause for cause, *_ in scene.told()] == ["raised", "reminder"]
    assert scene.received[-1][0] == pytest.approx(35, abs=0.1)


@pytest.mark.parametrize("verb", ["snooze", "clear"])
@pytest.mark.parametrize("worse", [("response", "outer"), ("warning", "inner")])
def test_anything_worse_gets_through_and_stays_through(verb, worse):
    scene = Scene()
    scene.fly(2, 10, DRONE)
    scene.fly(10, 13, DRONE, *worse)
    scene.fly(13, 30, DRONE)
    scene.ask(5, "b", verb, ALERT)
    assert scene.statuses(9) == everywhere("snoozed" if verb == "snooze" else None)
    assert scene.statuses(29) == everywhere("open")
    assert scene.told() == [("raised", "warning", "outer"), ("escalated", *worse)]


@pytest.mark.parametrize(
    ("first", "then", "notices"),
    [
        ("outer", "inner", 2),
        ("inner", "outer", 1),
        ("outer", "gate", 2),
        ("inner", "reactor", 2),
        ("reactor", "inner", 1),
    ],
)
def test_a_zone_is_news_unless_one_that_matters_more_was_told(first, then, notices):
    scene = Scene()
    for start_s in (2, 10, 18):
        scene.fly(start_s, start_s + 4, DRONE, zone=first)
        scene.fly(start_s + 4, start_s + 8, DRONE, zone=then)
    assert len(scene.run(25).told()) == notices


@pytest.mark.parametrize(("answered", "reminders"), [(False, 2), (True, 0)])
def test_a_warning_is_repeated_until_someone_answers(answered, reminders):
    scene = Scene(make_site(remind_s=20))
    scene.fly(2, 60, DRONE)
    if answered:
        scene.ask(5, "b", "ack", ALERT)
    assert [cause for cause, *_ in scene.run(59).told()] == ["raised"] + ["reminder"] * reminders


def test_each_output_hears_the_events_that_it_asked_for():
    events = {"log": ["advisory", "warning", "response", "cleared"], "siren": ["response"]}
    outputs = [{"name": name, "webhook": HOOK, "events": e} for name, e in events.items()]
    scene = Scene(make_site(outputs=outputs))
    for start_s, level in ((2, "advisory"), (5, "warning"), (8, "response"), (11, "warning")):
        scene.fly(start_s, start_s + 3, DRONE, level)
    scene.lose(14, DRONE)
    scene.run(120)
    assert [told[:2] for told in scene.told("log")] == [
        ("raised", "advisory"),
        ("escalated", "warning"),
        ("escalated", "response"),
        ("cleared", "response"),
    ]
    assert scene.told("siren") == [("escalated", "response", "outer")]


def test_a_clear_is_told_once_and_names_who_did_it():
    scene = Scene(hearing("warning", "cleared"))
    scene.fly(2, 30, DRONE)
    scene.lose(30, DRONE)
    scene.ask(5, "b", "clear", ALERT)
    assert [cause for cause, *_ in scene.run(150).told()] == ["raised", "cleared"]
    for node_id in "abc":
        assert [(r.level, r.reason) for r in scene.rows(node_id)][1:] == [
            ("cleared", "Cleared by guard.")
        ]


def test_under_approval_a_response_waits_for_a_person():
    scene = Scene(hearing("warning", "response", mode="approval"))
    scene.fly(2, 6, DRONE)
    scene.fly(6, 40, DRONE, "response")
    assert "not waiting" in scene.ask(4, "a", "approve", ALERT).refusal
    assert scene.ask(20, "c").alerts[0].awaits_approval
    assert [told[:2] for told in scene.told()] == [("raised", "warning"), ("approval", "warning")]
    scene.ask(21, "c", "approve", ALERT)
    assert not scene.ask(22, "a").alerts[0].awaits_approval
    assert scene.told()[2:] == [("escalated", "response", "outer")]


def test_an_unknown_alert_is_refused():
    assert Scene().ask(1, "a", "ack", "A-T1-0-0").refusal == "node a has no open alert A-T1-0-0"


@pytest.mark.parametrize("sees", [True, False], ids=["it sees the drone", "it loses the drone"])
def test_an_acknowledgement_crosses_a_long_partition(sees):
    cut = {"partitions": [{"nodes": ["c"], "from_s": 10, "until_s": 900}]}
    scene = Scene(hearing("warning", "cleared", remind_s=None), cut)
    scene.refuses = lambda node_id, at_s: node_id == "c"
    scene.fly(2, 930, DRONE, nodes="ab")
    scene.fly(2, 930 if sees else 12, DRONE, nodes="c")
    scene.fly(910, 930, DRONE, nodes="c")
    scene.ask(20, "a", "ack", ALERT)
    assert scene.statuses(899)["c"] == ({ALERT: "open"} if sees else {})
    assert scene.statuses(929) == everywhere("acknowledged")
    assert scene.told() == [("raised", "warning", "outer")]


def test_a_node_that_lost_its_memory_is_told_and_does_not_notify_again():
    scene, again = (
        Scene(faults={"failures": [{"node": "a", "from_s": 20, "until_s": 50}]}),
        track(32),
    )
    scene.fly(2, 30, DRONE)
    scene.lose(30, DRONE)
    scene.fly(32, 70, again, nodes="bc")
    scene.fly(50.2, 70, again, nodes="a")
    scene.ask(10, "a", "ack", ALERT)
    assert scene.statuses(69) == everywhere("acknowledged")
    assert len(scene.told()) == 1


def test_the_same_entries_in_any_order_give_the_same_state():
    cut = {"partitions": [{"nodes": ["c"], "from_s": 4}]}
    scene = Scene(faults=cut)
    scene.fly(2, 30, DRONE)
    for at_s, node_id, verb in ((6, "a", "ack"), (8, "c", "ack"), (9, "b", "snooze")):
        scene.ask(at_s, node_id, verb, ALERT)
    entries = [entry for _, _, learned in scene.learned for entry in learned.entries]
    [view] = scene.runner.core("a", BROKER).on_message(ns(9), Request(verb="list"))[-1].alerts
    for seed in range(20):
        broker = Broker(scene.site, "b", ns(9))
        messages = [Entries(origin="a", entries=[entry]) for entry in entries]
        messages.append(Threats(time_ns=ns(9), threats=[view.threat]))
        random.Random(seed).shuffle(messages)
        for message in [*messages, Request(verb="list")]:
            out = broker.on_message(ns(9), message)
        assert isinstance(out[-1], Reply)
        assert [(v.status, v.until_ns) for v in out[-1].alerts] == [("snoozed", ns(609))]
