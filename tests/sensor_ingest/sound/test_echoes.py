"""Echoes are no further drones, and neither they nor a rough build are a fault of the array."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from tests.sensor_ingest.sound.test_ears import error_deg, everything, listen
from tests.sounds import RING, SOLID, drone, engine, heard
from vedette.bench.sound_echoes import PATH_S, among
from vedette.sensor_ingest.sound.wiring import MISFIT
from vedette.sim.array_sound import ring, towards, with_hiss

TRIANGLE, SQUARE = ring(3, 0.1), ring(4, 0.1)
GROUND = (np.array([0, 0, -3.0]), 0.6)


def wall(distance_m, azimuth_deg=180):
    return distance_m * towards(azimuth_deg, 0), 0.85


def scene(array_m, mirrors, *sources, range_m=60, velocity_mps=(0, 0, 0)):
    """Each source is a sound, and its azimuth and elevation in the middle of the scene."""
    moved_m = np.outer(PATH_S - 2, velocity_mps)
    paths = [among(mirrors, s, array_m, range_m * towards(*at) + moved_m) for s, *at in sources]
    return with_hiss(sum(paths), 20, np.random.default_rng(0))


def whine(seed, pitch_hz=200):
    """Steady harmonics and nothing else, so that two are as alike as two can be."""
    turns, order = np.arange(48_000) * 2 * np.pi * pitch_hz / 16_000, np.arange(1, 25)[:, None]
    phases = np.random.default_rng(seed).uniform(0, 7, order.shape)
    return (np.sin(order * turns + phases) / order**0.5).sum(axis=0).astype(np.float32) / 30


@pytest.mark.parametrize(
    ("array_m", "mirrors"),
    [
        (RING, [wall(1)]),
        (RING, [wall(30)]),
        (SQUARE, [GROUND, wall(8)]),
        (SOLID, [GROUND, wall(4)]),
        (RING, [GROUND, wall(5), wall(12, 270)]),
        # The ground's echo, in the drone's own beam, comes later than the wall's.
        (RING, [(np.array([0, 0, -6.0]), 0.9), (wall(1.5)[0], 0.7)]),
    ],
)
def test_a_drone_and_its_echoes_are_one_drone(array_m, mirrors):
    found = listen(array_m, scene(array_m, mirrors, (drone(3), 30, 30)))[1]
    assert all(len(scan) <= 1 for scan in found.values())
    assert len(bearings := everything(found)) >= 18
    assert all(error_deg(seen, 30, 30) < 5 for seen in bearings)


@pytest.mark.parametrize(("count", "rate_hz", "scans_hz"), [(3, 44_100, 10), (16, 22_050, 1)])
def test_an_echo_is_told_on_any_array_at_any_rate(count, rate_hz, scans_hz):
    array_m = ring(count, 0.1)
    samples = resample_poly(scene(array_m, [wall(7)], (drone(3), 30, 30)), rate_hz, 16_000)
    found = listen(array_m, samples, rate_hz, scans_hz=scans_hz)[1]
    assert all(error_deg(seen, 30, 30) < 5 for [seen] in found.values())


def test_a_fast_drone_and_its_echo_are_one_drone():
    samples = scene(RING, [wall(10)], (drone(3), 30, 30), velocity_mps=(12, -8, 0))
    found = listen(RING, samples)[1]
    assert all(len(scan) <= 1 for scan in found.values())
    assert len(bearings := everything(found)) >= 18
    assert all(10 < seen.azimuth_deg < 50 for seen in bearings)


@pytest.mark.parametrize("most", [1, 3])
def test_an_echo_that_is_louder_than_its_drone_does_not_take_its_place(most):
    samples = heard(RING, (0.7 * drone(), 30, 30), (np.roll(drone(), 400), 150, 30))
    bearings = everything(listen(RING, samples, hearing={"max_sources": most})[1])
    assert len(bearings) >= 18 and all(error_deg(seen, 30, 30) < 3 for seen in bearings)


@pytest.mark.parametrize("azimuth_deg", [30, 40])
def test_a_drone_on_the_side_of_an_engines_echo_is_not_put_at_the_engine(azimuth_deg):
    echo = (0.7 * np.roll(engine(3), 500), 30, 15)
    samples = heard(RING, (engine(3), 200, 10), echo, (drone(3), azimuth_deg, 20))
    bearings = everything(listen(RING, samples)[1])[1:]  # a lesser source takes two scans to place
    assert len(bearings) >= 25 and all(20 < seen.azimuth_deg < 50 for seen in bearings)


@pytest.mark.parametrize("mirrors", [[], [GROUND], [(wall(6)[0], 0.6)]])
def test_two_drones_of_one_model_and_pitch_are_two(mirrors):
    truths = (40, 30), (310, 40)
    sources = [(drone(3, 200, seed), *at) for seed, at in enumerate(truths)]
    # A lesser source takes two scans to place.
    bearings = everything(listen(RING, scene(RING, mirrors, *sources))[1])[1:]
    right = np.array([[error_deg(seen, *at) < 5 for at in truths] for seen in bearings])
    assert right.any(axis=1).all() and (right.sum(axis=0) >= 15).all()


def test_two_steady_whines_of_nearly_one_pitch_are_two():
    samples = heard(RING, (whine(0), 40, 30), (whine(1, 202), 200, 40), snr_db=40)
    bearings = everything(listen(RING, samples, threshold=0)[1])
    for at in ((40, 30), (200, 40)):
        assert sum(error_deg(seen, *at) < 5 for seen in bearings) >= 25


def test_on_three_microphones_sigma_covers_the_pull_of_an_echo():
    sound, inside = drone()[:16_000], []
    for azimuth_deg in range(0, 120, 15):
        echo = (0.6 * np.roll(sound, 500), azimuth_deg + 15, 35)
        samples = heard(TRIANGLE, (sound, azimuth_deg, 35), echo)
        found = listen(TRIANGLE, samples, threshold=0)[1]
        firsts = [scan[0] for scan in found.values()]
        inside += [error_deg(seen, azimuth_deg, 35) < 2.45 * seen.sigma_deg for seen in firsts]
    assert np.mean(inside) >= 0.95


def rough(array_m, seed):
    return array_m + np.random.default_rng(seed).normal(0, 0.008, array_m.shape)


def test_a_source_at_the_arrays_rim_is_no_misfit():
    ears, found = listen(RING, scene(RING, [], (drone(3), 20, 5), range_m=0.16))
    assert not ears.notes()
    assert all(any(abs(seen.azimuth_deg - 20) < 5 for seen in scan) for scan in found.values())


@pytest.mark.parametrize(("own_deg", "echo_deg", "lag"), [(220, 70, 143), (10, 170, 269)])
def test_a_whine_and_its_echo_are_no_misfit(own_deg, echo_deg, lag):
    own, echo = (whine(0, 120)[start:][:16_000] for start in (1000, 1000 - lag))
    samples = heard(SQUARE, (own, own_deg, 20), (0.9 * echo, echo_deg, 20))
    assert not listen(SQUARE, samples)[0].notes()


@pytest.mark.parametrize("seed", [0, 3, 23])
def test_microphones_a_little_out_of_place_give_bearings_with_a_sigma_to_match(seed):
    ears, found = listen(RING, heard(rough(RING, seed), (drone(), 100, 40)))
    assert not ears.notes() and len(found) == 20
    for [seen] in found.values():
        assert abs(seen.azimuth_deg - 100) < min(1.96 * seen.sigma_deg, 10)
        assert not error_deg(seen, 100, 40) > 2.45 * seen.sigma_deg  # the 95% circle


@pytest.mark.parametrize("array_m", [RING, SQUARE, SOLID])
def test_a_swap_is_noticed_on_a_rough_array_beside_a_wall(array_m):
    samples = scene(rough(array_m, 0) / 2 + array_m / 2, [(wall(5)[0], 0.5)], (drone(3), 330, 20))
    samples[:, [0, 1]] = samples[:, [1, 0]]
    ears, found = listen(array_m, samples)
    assert ears.notes()[0].startswith(MISFIT)
    assert all(np.isnan(seen.azimuth_deg) for seen in everything(found))
