import random

import pytest

from tests.alert_broker.scenes import Scene, alert_of, make_site, ns, threat, track
from vedette.messages.picture import track_name
from vedette.messages.threat import Direction, Threat

FIRST, SECOND, THIRD = track(2), track(2, 1), track(2, 2)


def everywhere(statuses):
    return dict.fromkeys("abc", statuses)


@pytest.mark.parametrize("seed", range(3))
def test_a_hover_at_the_edge_with_a_gap_is_one_incident_and_two_notifications(seed):
    scene, again = Scene(faults={"loss": 0.1, "jitter_ms": 20}, seed=seed), track(108)
    scene.fly(2, 3, FIRST, "advisory")
    for start_s in range(3, 93, 10):  # in and out across the edge
        scene.fly(start_s, start_s + 5, FIRST, "warning")
        scene.fly(start_s + 5, start_s + 10, FIRST, "response")
    scene.fly(93, 101, FIRST)
    scene.lose(102, FIRST)
    scene.fly(108, 310, again, at_m=(202, 3, 30))
    scene.fly(310, 312, again, "warning", "inner")
    scene.fly(312, 330, again, "response", "inner")

    scene.ask(302, "b", "ack", alert_of(FIRST))

    assert scene.statuses(305) == everywhere({alert_of(FIRST): "acknowledged"})
    assert scene.statuses(329) == everywhere({alert_of(FIRST): "open"})
    assert scene.told() == [("raised", "warning", "outer"), ("escalated", "warning", "inner")]
    for node_id in "abc":
        assert {alert_id for alert_id, _ in scene.levels(node_id)} == {alert_of(FIRST)}
        assert "cleared" not in {level for _, level in scene.levels(node_id)}


def test_the_row_is_not_held_but_the_notice_is():
    scene = Scene()
    scene.fly(2, 5, FIRST)
    scene.run(5)
    assert [scene.rows(n)[0].time_ns for n in "abc"] == [ns(2), ns(2.02), ns(2.04)]
    assert [(at_s, node_id) for at_s, node_id, _ in scene.received] == [(2.3, "a")]


@pytest.mark.parametrize("merged_s", [2.1, 4])
def test_twins_are_superseded_and_never_notified_again(merged_s):
    scene = Scene()
    for node_id, twin in zip("abc", (THIRD, FIRST, SECOND), strict=True):
        scene.say(2, threat(ns(2), twin), nodes=node_id)
        if twin != FIRST:
            merged = ((track_name(twin), track_name(FIRST)),)
            scene.say(merged_s, threat(ns(merged_s), FIRST), merged=merged, nodes=node_id)
    scene.run(merged_s - 0.01)
    before = len(scene.received)
    scene.fly(merged_s + 1, 20, FIRST)

    assert scene.statuses(19) == everywhere({alert_of(FIRST): "open"})
    assert len(scene.received) == max(before, 1)
    assert scene.levels("a") == [
        (alert_of(THIRD), "warning"),
        (alert_of(THIRD), "superseded"),
        (alert_of(FIRST), "warning"),
    ]
    assert all(row.alert_id == f"A-{row.track_id}" for row in scene.rows("a"))


def test_an_acknowledgement_follows_a_merge():
    scene = Scene()
    scene.fly(2, 6, SECOND)
    scene.ask(4, "c", "ack", alert_of(SECOND))
    scene.say(6, threat(ns(6), FIRST), merged=((track_name(SECOND), track_name(FIRST)),))
    scene.fly(7, 12, FIRST)
    assert scene.statuses(11) == everywhere({alert_of(FIRST): "acknowledged"})
    assert scene.ask(11, "a", "snooze", alert_of(SECOND)).alerts[0].alert_id == alert_of(FIRST)
    assert len(scene.told()) == 1


@pytest.mark.parametrize(
    ("first_until_s", "born_s", "at_m"),
    [
        pytest.param(40, 20, (199, 0, 30), id="beside the first"),
        pytest.param(15, 20, (-198, 0, 30), id="far from where the first was lost"),
        pytest.param(15, 3, (199, 0, 30), id="tracked all along, as a bird"),
        pytest.param(6, 20, (199, 0, 30), id="long after the first was lost"),
    ],
)
def test_a_second_drone_is_never_swallowed(first_until_s, born_s, at_m):
    scene, other = Scene(), track(born_s, 7)
    scene.fly(2, first_until_s, FIRST)
    scene.lose(first_until_s, FIRST)
    scene.fly(20, 40, other, at_m=at_m)
    scene.ask(4, "a", "ack", alert_of(FIRST))
    assert {status[alert_of(other)] for status in scene.statuses(25).values()} == {"open"}
    assert [cause for cause, *_ in scene.told()] == ["raised", "raised"]


@pytest.mark.parametrize(
    ("comer", "same"),
    [
        ({"at_m": (202, 3, 30), "v_mps": (1, 2, 0)}, True),
        ({"at_m": (202, 3, 30), "v_mps": (-15, 0, 0)}, False),
        ({"at_m": (198, 28, 30)}, False),
    ],
    ids=["as it was", "flying in", "some way off"],
)
def test_an_acknowledgement_passes_only_to_a_track_that_flies_like_the_lost_one(comer, same):
    scene, new = Scene(), track(13)
    scene.fly(2, 11, FIRST)
    scene.lose(12, FIRST)
    scene.fly(13, 22, new, **comer)
    scene.ask(5, "a", "ack", alert_of(FIRST))

    news = {} if same else {alert_of(new): "open"}
    assert scene.statuses(21) == everywhere({alert_of(FIRST): "acknowledged"} | news)
    assert len(scene.told()) == 1 + len(news)


@pytest.mark.parametrize("comer", [track(18), FIRST], ids=["a new track", "the old id revived"])
@pytest.mark.parametrize("verb", ["ack", "snooze", "hostile"])
def test_whatever_is_found_after_a_gap_wakes_people_however_like_the_lost_one(verb, comer):
    scene = Scene()
    scene.fly(2, 11, FIRST)
    scene.lose(12, FIRST)
    scene.fly(18, 30, comer)
    scene.ask(5, "a", verb, alert_of(FIRST))

    assert scene.statuses(21) == everywhere({alert_of(FIRST): "open"})
    assert scene.ask(21, "c").alerts[0].verdict == ""
    scene.ask(22, "b", "ack", alert_of(FIRST))
    assert scene.statuses(29) == everywhere({alert_of(FIRST): "acknowledged"})
    assert scene.told() == [("raised", "warning", "outer")] * 2


def test_an_approval_does_not_pass_to_what_is_found_after_a_gap():
    scene = Scene(make_site(mode="approval"))
    scene.fly(2, 11, FIRST, "response")
    scene.lose(12, FIRST)
    scene.fly(18, 30, track(18), "response")

    assert not scene.ask(5, "a", "approve", alert_of(FIRST)).alerts[0].awaits_approval
    assert scene.ask(21, "a").alerts[0].awaits_approval


def test_a_drone_that_appears_while_an_acknowledged_one_still_coasts_stays_open():
    scene, other = Scene(), track(11)
    scene.fly(2, 6, FIRST)
    for at_s in range(6, 13):
        scene.say(at_s, threat(ns(at_s), FIRST).model_copy(update={"sensor_ids": ()}))
    scene.lose(13, FIRST)
    scene.fly(11, 40, other)
    scene.ask(4, "a", "ack", alert_of(FIRST))

    assert scene.statuses(39) == everywhere({alert_of(other): "open"})


@pytest.mark.parametrize("later", [FIRST, track(12)], ids=["one track", "handed over"])
def test_a_node_that_was_cut_off_from_a_drone_does_not_undo_its_acknowledgement(later):
    scene = Scene(faults={"partitions": [{"nodes": ["c"], "from_s": 8, "until_s": 17}]})
    scene.fly(2, 12, FIRST, nodes="ab")
    scene.lose(11.5, FIRST, nodes="ab")
    scene.fly(12, 30, later, nodes="ab")
    scene.fly(2, 8, FIRST, nodes="c")
    scene.lose(10, FIRST, nodes="c")
    scene.fly(18, 30, later, nodes="c")
    scene.ask(5, "a", "ack", alert_of(FIRST))

    assert scene.statuses(29) == everywhere({alert_of(FIRST): "acknowledged"})
    assert len(scene.told()) == 1


def test_a_track_with_another_identity_never_continues_an_alert():
    scene = Scene()
    scene.say(2, threat(ns(2), FIRST).model_copy(update={"identity": "ONE"}))
    scene.lose(3, FIRST)
    scene.say(6, threat(ns(6), track(6)).model_copy(update={"identity": "TWO"}))

    assert scene.statuses(7) == everywhere({alert_of(FIRST): "open", alert_of(track(6)): "open"})


def test_of_two_drones_where_one_was_lost_only_one_inherits():
    scene, pair = Scene(), (track(12, 1), track(12, 2))
    scene.fly(2, 10, FIRST)
    scene.lose(10, FIRST)
    for at_s in range(12, 30):  # nodes disagree about which came first
        scene.say(at_s, *(threat(ns(at_s), t) for t in pair), nodes="ab")
        scene.say(at_s, *(threat(ns(at_s), t) for t in reversed(pair)), nodes="c")
    scene.ask(4, "a", "ack", alert_of(FIRST))
    for statuses in scene.statuses(28).values():
        assert sorted(statuses.values()) == ["acknowledged", "open"]
    assert len(scene.told()) >= 2


def test_a_fast_track_is_found_again_along_its_course():
    scene = Scene()
    scene.fly(2, 4, FIRST, at_m=(400, 0, 30), v_mps=(-30, 0, 0))
    scene.lose(5, FIRST)
    scene.fly(11, 14, track(11), at_m=(160, 0, 30), v_mps=(-30, 0, 0))
    assert scene.statuses(13) == everywhere({alert_of(FIRST): "open"})


def test_a_successor_that_starts_while_the_old_track_coasts_joins_its_alert():
    scene, heir = Scene(), track(9)
    scene.fly(2, 11, FIRST)
    scene.lose(10.5, FIRST)
    scene.fly(9, 40, heir)
    assert scene.statuses(39) == everywhere({alert_of(FIRST): "open"})
    assert scene.levels("b")[-1] == (alert_of(heir), "superseded")


def test_a_track_is_looked_for_where_it_was_last_seen_and_not_where_it_coasted():
    scene = Scene()
    scene.fly(2, 6, FIRST)
    coasting = threat(ns(7), FIRST, at_m=(198, 30, 30), v_mps=(0, 15, 0))
    scene.say(7, coasting.model_copy(update={"sensor_ids": ()}))
    scene.lose(8, FIRST)
    scene.fly(13, 16, track(13), at_m=(198, -25, 30))
    assert scene.statuses(15) == everywhere({alert_of(FIRST): "open"})


def test_a_bearing_that_flickers_and_then_joins_a_track_is_one_episode():
    def hear(from_s, subject, azimuth_deg):
        direction = Direction(sensor_id="a-cam", azimuth_deg=azimuth_deg, elevation_deg=None)
        told = {"level": "advisory", "reason": "Heard.", "sensor_ids": ["a-cam"], "packet": None}
        scene.say(from_s, Threat(subject=subject, track_id=None, direction=direction, **told))
        scene.say(from_s + 2, lost=[subject])

    scene = Scene(make_site("a"))
    hear(2, "S1-a", 80)
    hear(6, "S2-a", 88)
    hear(6.5, "S3-a", 270)
    scene.fly(8, 30, track(8))
    assert scene.run(29).levels("a") == [
        ("A-S1-a", "advisory"),
        ("A-S3-a", "advisory"),
        (alert_of(track(8)), "warning"),
        ("A-S1-a", "superseded"),
        ("A-S3-a", "cleared"),
    ]


def test_a_lost_track_clears_after_its_wait_and_an_explained_one_at_once():
    scene = Scene(make_site(refind_s=12))
    scene.fly(2, 10, FIRST)
    scene.lose(10, FIRST)
    scene.fly(2, 10, SECOND, "advisory")
    scene.say(10, explained=((track_name(SECOND), "It is a bird."),))
    bird, drone = [row for row in scene.run(40).rows("a") if row.level == "cleared"]
    assert (bird.time_ns, bird.reason) == (ns(10), "It is a bird.")
    assert ns(22) <= drone.time_ns <= ns(23)
    assert drone.reason.startswith("No longer seen.")


@pytest.mark.parametrize(
    ("away_s", "notices", "status"), [(10, 1, "acknowledged"), (60, 2, "open")]
)
def test_a_drone_that_left_and_comes_back_is_news_again(away_s, notices, status):
    scene = Scene()
    scene.fly(2, 10, FIRST)
    scene.fly(10, 10 + away_s, FIRST, "advisory")
    scene.fly(10 + away_s, 20 + away_s, FIRST)
    scene.ask(5, "a", "ack", alert_of(FIRST))
    assert scene.statuses(19 + away_s) == everywhere({alert_of(FIRST): status})
    assert len(scene.told()) == notices


@pytest.mark.parametrize("away_s", [40, 200])
def test_a_track_that_was_explained_and_threatens_again_is_news_again(away_s):
    scene = Scene()
    scene.fly(2, 10, FIRST)
    scene.say(10, explained=((track_name(FIRST), "A friend."),))
    scene.fly(10 + away_s, 20 + away_s, FIRST)
    scene.ask(5, "a", "ack", alert_of(FIRST))
    assert scene.statuses(19 + away_s) == everywhere({alert_of(FIRST): "open"})
    assert len({send.notice.key for _, _, send in scene.received}) == len(scene.received) == 2


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_tracker_does_each_live_track_has_one_alert_and_all_end(seed):
    rng, scene, live = random.Random(seed), Scene(), {n: {} for n in "abc"}
    pending, tracks = [], {}
    for at_s in range(2, 60):
        event = None
        if rng.random() < 0.4:
            event = "born", track(at_s, rng.randrange(9)), None
            tracks[event[1]] = None
        elif tracks and rng.random() < 0.5:
            one = rng.choice(list(tracks))
            del tracks[one]
            lower = [other for other in tracks if other < one]
            event = (
                ("merged", one, rng.choice(lower)) if lower and at_s % 2 else ("lost", one, None)
            )
        if event:
            pending += [(at_s + (rng.random() < 0.3), node_id, event) for node_id in "abc"]
        for node_id, seen in live.items():
            lost, merged = [], []
            for _, _, (what, one, other) in (p for p in pending if p[:2] == (at_s, node_id)):
                if what == "born":
                    seen[one] = rng.choice(["advisory", "warning"])
                elif seen.pop(one, None) and other in seen:
                    merged.append((track_name(one), track_name(other)))
                else:
                    lost.append(track_name(one))
            threats = [threat(ns(at_s), one, level) for one, level in seen.items()]
            scene.say(at_s, *threats, lost=lost, merged=merged, nodes=node_id)
        for node_id, seen in live.items():
            views = scene.ask(at_s + 0.9, node_id).alerts
            followed = sorted(view.threat.track_id for view in views if not view.unseen)
            assert followed == sorted(seen)
            last = dict(scene.levels(node_id))
            shown = {
                i: level for i, level in last.items() if level not in ("cleared", "superseded")
            }
            assert shown == {view.alert_id: view.level for view in views}
    scene.run(100)
    for node_id in "abc":
        assert set(dict(scene.levels(node_id)).values()) <= {"cleared", "superseded"}
