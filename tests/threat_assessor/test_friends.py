from dataclasses import replace

import pytest

from tests.threat_assessor.pictures import CAMERAS, Flyer, Watch, make_site

PATROL = {
    "identity": "PATROL-1",
    "name": "Fence patrol",
    "area": {"centre_m": [0, 0], "radius_m": 50, "ceiling_m": 80},
    "start": "1970-01-01T00:59:00+01:00",
    "end": "1970-01-01T00:00:10Z",
}
FRIEND = Flyer((20, 0, 60), seen_by=(*CAMERAS, "rid1"), claims="patrol-1\0")


def watch():
    return Watch(make_site(friends=[PATROL]))


def test_a_friend_is_explained_until_its_time_runs_out():
    seen = watch().play(12, FRIEND)

    assert seen.changes() == [("explained", 0), ("response", 10.1)]
    assert "Fence patrol" in seen.log[0].explained[0][1]
    assert "outside its permitted time" in seen.threats()[0].reason


@pytest.mark.parametrize(
    ("change", "remark"),
    [
        ({"at_m": (70, 0, 60)}, "outside its permitted area"),
        ({"at_m": (20, 0, 90)}, "outside its permitted area"),
        ({"claims": "PATROL-2"}, "not on the list"),
        ({"residual": 6}, "no other sensor confirms"),
    ],
)
def test_a_claim_that_fails_a_check_silences_nothing(change, remark):
    seen = watch().play(1, replace(FRIEND, **change))

    assert seen.levels() == ["warning"] and remark in seen.threats()[0].reason


def test_a_friend_does_not_silence_the_drone_beside_it():
    seen = watch().play(3, FRIEND, Flyer((22, 0, 60), id=2))

    assert (seen.levels(1), seen.levels(2)[-1]) == (["explained"], "response")


def test_an_identity_on_two_tracks_suppresses_neither():
    seen = watch().play(1, FRIEND).play(0.1, FRIEND, replace(FRIEND, id=2, at_m=(-20, 0, 60)))

    for id in (1, 2):
        assert seen.levels(id)[-1] == "warning"
        assert "another track claims too" in seen.threats(id)[0].reason


def test_a_broadcast_alone_is_not_a_friend_until_a_sensor_sees_it_there():
    seen = watch().play(2, replace(FRIEND, seen_by=("rid1",))).play(1, FRIEND)

    assert seen.changes() == [("advisory", pytest.approx(1, abs=0.11)), ("explained", 2)]
    assert "no other sensor confirms" in seen.threats()[0].reason


def test_an_unlisted_broadcast_alone_warns():
    assert watch().play(2, replace(FRIEND, seen_by=("rid1",), claims="X")).levels() == ["warning"]


def test_a_friend_seen_before_its_first_broadcast_wakes_nobody():
    seen = watch().play(1.5, replace(FRIEND, seen_by=CAMERAS, claims="")).play(3, FRIEND)

    assert seen.levels() == ["explained"]


@pytest.mark.parametrize(
    ("flyer", "warned_s"),
    [(Flyer((20, 0, 60)), 2), (Flyer((70, 0, 60)), 0.3), (Flyer((20, 0, 60), (40, 0, 0)), 0.3)],
    ids=["in the friend's area", "elsewhere", "too fast to wait for"],
)
def test_the_wait_for_a_broadcast_is_short_and_local(flyer, warned_s):
    [(level, time_s), *_] = watch().play(3, flyer).changes()

    assert level in ("warning", "response") and time_s == pytest.approx(warned_s, abs=0.11)
