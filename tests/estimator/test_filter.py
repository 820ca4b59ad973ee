"""The kernels against plain formulas, and replay against data that came in order."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.integrate import quad_vec
from scipy.linalg import expm

from tests.estimator.sky import BEARING, line, observe, run, sensor, site_of
from vedette.estimator import imm
from vedette.estimator.bank import EDGE
from vedette.estimator.history import believe, inform, restart, roll_back
from vedette.estimator.matching import match
from vedette.estimator.packing import pack
from vedette.estimator.track_list import TrackList
from vedette.estimator.triangulate import GUESS
from vedette.messages.picture import PREDICTION_S

seeds = pytest.mark.parametrize("seed", range(5))


def test_the_motion_model_is_the_integral_of_its_noise():
    A, density = np.array([[0, 1, 0], [0, 0, 1], [0, 0, -1 / 0.2]]), np.diag([0, 3.0, 70.0])
    F, Q = imm.singer(0.2, 70.0, 3.0)
    assert pytest.approx(expm(A * imm.SLOT_S)) == F
    integral = quad_vec(lambda t: expm(A * t) @ density @ expm(A * t).T, 0, imm.SLOT_S)[0]
    assert pytest.approx(integral) == Q


def filtered(rows, order, read_between):
    tracks = TrackList(site_of(sensor("camera", 0, 0)), "n0", 0, Counter())
    bank, x, P = tracks.bank, np.empty(9), np.empty((9, 9))
    bank.slots["number"][0] = -1
    restart(bank, 0, 0, np.r_[0, 0, 0, 9.0, 0, 0, 0, 2, 0], np.eye(9), np.full(3, 1 / 3))
    for at in order:
        inform(bank, 0, rows[at, 0], rows[at, 1:].copy())
        if read_between:
            believe(bank, 0, 1.5, x, P)
    roll_back(bank.tracks[0])
    believe(bank, 0, 1.5, x, P)
    return x, P


@seeds
def test_late_looks_give_what_timely_ones_would(seed):
    random = np.random.default_rng(seed)
    time_s, h = np.sort(random.uniform(0.05, 1.5, 80)), random.normal(size=(80, 3)) * 3
    rows = np.c_[time_s, h, 0 * h, h[:, 0] * 9 * time_s + random.normal(size=80)]

    x, P = filtered(rows, range(80), read_between=False)
    late_x, late_P = filtered(rows, random.permutation(80), read_between=True)

    assert late_x == pytest.approx(x, abs=1e-9)
    assert late_P == pytest.approx(P, abs=1e-9)
    assert x[:3] == pytest.approx([13.5, 0, 0], abs=0.8)
    assert np.linalg.eigvalsh(P).min() > 0


@seeds
def test_chances_of_pairings_are_close_to_those_of_every_joint_event(seed):
    weights = np.exp(np.random.default_rng(seed).normal(0, 2, (3, 4)))
    exact, total = np.zeros((3, 5)), 0
    for event in product(range(-1, 4), repeat=3):
        looks = [look for look in event if look >= 0]
        if len(set(looks)) == len(looks):
            weight = np.prod([weights[row, look] for row, look in enumerate(event) if look >= 0])
            exact[range(3), event] += weight
            total += weight
    edges = np.zeros(12, EDGE)
    edges["claimant"], edges["look"] = np.divmod(np.arange(12), 4)
    edges["weight"] = weights.ravel()

    winners = match(edges, 3, 4)

    assert edges["chance"] == pytest.approx((exact[:, :4] / total).ravel(), abs=0.13)
    assert max(Counter(edges["claimant"][winners[winners >= 0]]).values()) == 1


def test_packing_prefers_two_good_guesses_to_the_best_one_that_spoils_both():
    guesses = np.zeros(3, GUESS)
    guesses["count"], guesses["key"], guesses["worth"] = 2, 1, [10, 8, 8]
    guesses["members"][:, :2] = [[0, 3], [0, 1], [2, 3]]
    pack(guesses, 4)
    assert guesses["packed"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("publish_hz", [1, 25, 400])
def test_the_state_packet_comes_at_the_rate_that_the_site_sets(publish_hz):
    site = site_of(sensor("camera", -60, 0), sensor("camera", 60, 0), publish_hz=publish_hz)
    path = line((0, 100, 40), (10, 0, 0))
    _, packets = run(site, *(observe(site, i, path, BEARING, (0, 5)) for i in (0, 1)))

    steady = [packet for packet in packets if 2e9 <= packet.time_ns < 4e9]
    assert np.diff([packet.time_ns for packet in steady]).tolist() == [1e9 / publish_hz] * (
        2 * publish_hz - 1
    )
    [track], time_s = steady[-1].tracks, steady[-1].time_ns / 1e9
    assert track["state"][:6] == pytest.approx([*path(time_s), 10, 0, 0], abs=0.7)
    assert track["predicted_m"] == pytest.approx(path(time_s + PREDICTION_S), abs=0.7)
    assert track["mode_probability"].sum() == pytest.approx(1)
    assert np.linalg.eigvalsh(track["covariance"]).min() > 0
