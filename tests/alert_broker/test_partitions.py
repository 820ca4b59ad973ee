"""An answer given on one side of a partition never silences another drone when it heals."""

import pytest

from tests.alert_broker.scenes import Scene, alert_of, ns, threat, track

FIRST = track(2)
FAR = {"at_m": (-150, 90, 30)}


def split(from_s=6, until_s=24):
    return Scene(faults={"partitions": [{"nodes": ["c"], "from_s": from_s, "until_s": until_s}]})


def statuses_of(scene, at_s, track_id):
    """At every node, whichever alert follows that track there."""
    views = [view for node_id in "abc" for view in scene.ask(at_s, node_id).alerts]
    return [view.status for view in views if view.threat.track_id == track_id]


@pytest.mark.parametrize("answered_s", [8, 20], ids=["before it came", "after it came"])
@pytest.mark.parametrize("verb", ["ack", "clear"])
@pytest.mark.parametrize(
    ("comer", "comes_s", "v_mps"),
    [
        pytest.param(track(17), 17, (0, 0, 0), id="after a gap"),
        pytest.param(FIRST, 17, (0, 0, 0), id="the old id revived"),
        pytest.param(track(12), 12, (-15, 0, 0), id="flying in"),
        pytest.param(track(10), 10, (-15, 0, 0), id="while the first coasts"),
    ],
)
def test_an_answer_from_beyond_does_not_cover_what_came_in_its_place(
    comer, comes_s, v_mps, verb, answered_s
):
    scene = split()
    scene.fly(2, 11, FIRST)
    scene.lose(11, FIRST)
    scene.fly(comes_s, 40, comer, nodes="c", v_mps=v_mps)
    scene.fly(25, 40, comer, nodes="ab", v_mps=v_mps)
    assert not scene.ask(answered_s, "a", verb, alert_of(FIRST)).refusal

    assert statuses_of(scene, 39, comer) == ["open"] * 3


@pytest.mark.parametrize("answered_before", [False, True])
@pytest.mark.parametrize("node_id", "ac")
def test_each_side_answers_only_for_the_drone_that_it_sees(node_id, answered_before):
    scene, other = split(), track(17)
    scene.fly(2, 11, FIRST)
    scene.lose(11, FIRST, nodes="c")
    scene.fly(11, 40, FIRST, nodes="ab", **FAR)
    scene.fly(25, 40, FIRST, nodes="c", **FAR)
    scene.fly(17, 40, other, nodes="c")
    scene.fly(25, 40, other, nodes="ab")
    if answered_before:
        scene.ask(4, "b", "snooze", alert_of(FIRST), for_s=1)
    seen, unseen = (FIRST, other) if node_id == "a" else (other, FIRST)
    [view] = [v for v in scene.ask(20, node_id).alerts if v.threat.track_id == seen]
    scene.ask(20, node_id, "ack", view.alert_id)

    assert statuses_of(scene, 39, unseen) == ["open"] * 3
    assert statuses_of(scene, 39, seen) == ["acknowledged"] * 3


@pytest.mark.parametrize(("comes_s", "v_mps"), [(15, (0, 0, 0)), (12, (-15, 0, 0))])
def test_an_answer_that_is_still_on_its_way_does_not_cover_a_newcomer(comes_s, v_mps):
    scene, other = Scene(), track(comes_s)
    scene.fly(2, 11, FIRST)
    scene.lose(11, FIRST)
    scene.say(comes_s, threat(ns(comes_s), other, v_mps=v_mps), nodes="c")
    scene.fly(comes_s + 1, 30, other, v_mps=v_mps)
    scene.ask(comes_s - 0.01, "a", "ack", alert_of(FIRST))

    assert statuses_of(scene, 29, other) == ["open"] * 3


def test_a_node_s_return_does_not_excuse_a_gap_that_goes_on_after_it():
    scene = split(until_s=12)
    scene.fly(2, 11, FIRST)
    scene.lose(11, FIRST)
    scene.fly(19, 30, FIRST)
    scene.ask(4, "a", "ack", alert_of(FIRST))

    assert statuses_of(scene, 29, FIRST) == ["open"] * 3


def test_a_drone_that_came_after_a_node_was_lost_is_still_one_incident():
    scene, again = split(from_s=1, until_s=60), track(20)
    scene.fly(5, 14, track(5), nodes="ab")
    scene.lose(14, track(5), nodes="ab")
    scene.fly(20, 30, again, nodes="ab")

    assert scene.statuses(29)["a"] == {alert_of(track(5)): "open"}
    assert len(scene.told()) == 1


@pytest.mark.parametrize("lag_s", [0, 0.6])
def test_the_loss_of_a_node_does_not_make_news_of_every_gap(lag_s):
    scene = split(until_s=70)
    for start_s in range(2, 80, 10):
        scene.fly(start_s, start_s + 5, FIRST, nodes="a")
        scene.fly(start_s + lag_s, start_s + lag_s + 5, FIRST, nodes="b")

    assert len(scene.run(80).told()) == 1


@pytest.mark.parametrize("answered_before", [False, True])
def test_an_id_that_each_side_revived_takes_no_answer_across_until_it_heals(answered_before):
    scene = split(until_s=30)
    scene.fly(2, 11, FIRST)
    scene.lose(11, FIRST)
    scene.fly(17, 29, FIRST, nodes="ab", **FAR)
    scene.lose(29, FIRST, nodes="ab")
    scene.fly(17, 50, FIRST, nodes="c")
    scene.fly(31, 50, FIRST, nodes="ab")
    if answered_before:
        scene.ask(4, "b", "ack", alert_of(FIRST))
    scene.ask(20, "a", "ack", alert_of(FIRST))

    assert statuses_of(scene, 40, FIRST) == ["open"] * 3
    scene.ask(41, "a", "ack", alert_of(FIRST))
    assert statuses_of(scene, 49, FIRST) == ["acknowledged"] * 3
