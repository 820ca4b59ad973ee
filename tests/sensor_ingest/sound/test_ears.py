"""From samples to scans, with the shipped model."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, resample_poly

from tests.sounds import RING, SOLID, drone, engine, heard, rumble
from vedette.sensor_ingest.sound.channels import wind_mps
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.ears import COPIES, DEAF, TOO_FEW, Ears
from vedette.sensor_ingest.sound.music import Peak
from vedette.sensor_ingest.sound.recorded import scans
from vedette.sensor_ingest.sound.voices import Voices
from vedette.sensor_ingest.sound.wiring import MISFIT
from vedette.sim.array_sound import in_flight, ring, towards, with_hiss
from vedette.site.sensor import Sensor

CLASSIFIER = Classifier()
LINE = np.array([[x, 0, 0] for x in (-0.1, -0.03, 0.04, 0.1)])


def listen(array_m, samples, rate_hz=16_000, threshold=0.5, scans_hz=10, **keys):
    sensor = Sensor(
        id="s", kind="acoustic", microphones_m=array_m.tolist(), rate_hz=scans_hz, **keys
    )
    ears = Ears(sensor, rate_hz, samples.shape[1], CLASSIFIER)
    return ears, dict(scans(ears, [samples.astype(np.float32)], threshold))


def error_deg(seen, *truth):
    cosine = towards(seen.azimuth_deg, seen.elevation_deg) @ towards(*truth)
    return np.degrees(np.arccos(min(cosine, 1)))


def everything(found):
    return [seen for scan in found.values() for seen in scan]


@pytest.mark.parametrize(
    ("array_m", "rate_hz", "at"),
    [
        (ring(3, 0.1), 16_000, (200, 35)),
        (RING, 44_100, (359.9, 50)),
        (RING, 22_050, (0, 90)),
        (SOLID, 16_000, (75, -20)),
        (ring(16, 1.0), 48_000, (123, 40)),
        (RING + np.outer([0, 1, 0, 1, 0, 1], [0, 0, 0.02]), 16_000, (300, -40)),
    ],
)
def test_every_scan_places_a_drone_on_any_array_at_any_rate(array_m, rate_hz, at):
    samples = resample_poly(heard(array_m, (drone(), *at)), rate_hz, 16_000)
    _, found = listen(array_m, samples, rate_hz)
    assert list(found) == pytest.approx(np.arange(20) / 10)
    for [seen] in found.values():
        assert error_deg(seen, *at) < 1 and seen.label == "drone" and seen.confidence > 0.5


def test_three_drones_are_three_bearings():
    truths = [(20, 30), (140, 50), (260, 25)]
    sources = [(drone(2, 170 + 90 * n, n), *at) for n, at in enumerate(truths)]
    found = everything(listen(RING, heard(RING, *sources))[1])
    errors_deg = np.array([[error_deg(seen, *at) for at in truths] for seen in found])
    assert (errors_deg.min(axis=1) < 4).all() and ((errors_deg < 4).sum(axis=0) >= 15).all()


@pytest.mark.parametrize("truths", [((20, 30), (140, 50)), ((75, 20), (300, 35))])
def test_two_drones_on_three_microphones_give_no_side_lobes(truths):
    triangle, white = ring(3, 0.13), np.random.default_rng(2).normal(0, 0.3, 32_000)
    whistle = lfilter(*butter(2, (5500, 6500), "band", fs=16_000), white)
    sources = (drone() + whistle, *truths[0]), (drone(2, 350, 2), *truths[1])
    found = everything(listen(triangle, heard(triangle, *sources), threshold=0)[1])
    right = np.array([[error_deg(seen, *at) < 4 for at in truths] for seen in found])
    assert right.any(axis=1).all() and (right.sum(axis=0) >= 15).all()


def test_a_second_drone_is_found_at_one_scan_a_second():
    samples = heard(RING, (drone(), 20, 30), (drone(2, 350, 2), 140, 50))
    found = listen(RING, samples, scans_hz=1)[1][1.0]
    assert sorted(seen.azimuth_deg for seen in found) == pytest.approx([20, 140], abs=3)


def test_an_engine_beside_a_drone_is_not_called_one():
    samples = heard(RING, (drone(), 40, 35), (engine(), 200, 20))
    found = everything(listen(RING, samples)[1])[1:]  # a lesser source takes two scans to place
    assert len(found) >= 18 and all(error_deg(seen, 40, 35) < 4 for seen in found)
    any_sound = everything(listen(RING, samples, threshold=0)[1])
    assert sum(abs(seen.azimuth_deg - 200) < 4 for seen in any_sound) >= 15
    assert not everything(listen(RING, heard(RING, (engine(), 200, 20)))[1])


def test_a_drone_is_held_through_a_din_and_let_go_when_it_has_left():
    samples = np.r_[drone(5), engine(7)][:, None]
    samples[32_000:56_000, 0] += 30 * np.random.default_rng(0).normal(0, 0.05, 24_000)
    _, found = listen(LINE[:1], samples)
    assert all(scan for time_s, scan in found.items() if time_s < 5)
    assert not any(scan for time_s, scan in found.items() if time_s > 10.5)


def test_sigma_grows_with_noise_and_covers_the_error():
    sigmas_deg, keys = [], {"threshold": 0, "hearing": {"least_sigma_deg": 0.01}}
    for snr_db in (20, -12):
        _, found = listen(SOLID / 2, heard(SOLID / 2, (drone(5), 70, 20), snr_db=snr_db), **keys)
        seen = [each for each in everything(found) if not np.isnan(each.elevation_deg)]
        sigmas_deg.append(np.median([each.sigma_deg for each in seen]))
    ratio = np.median([error_deg(each, 70, 20) / each.sigma_deg for each in seen]) / 1.18
    assert len(seen) > 25 and 0.5 < ratio < 1.5 and sigmas_deg[1] > 2 * sigmas_deg[0]


def test_a_bearing_is_of_the_moment_when_its_sound_arrived():
    path_s = np.arange(-1, 4, 0.01)
    path_m = np.array([-30, 25, 20]) + np.outer(path_s, [20, 0, 0])
    samples = with_hiss(
        in_flight(drone(3), 16_000, RING, path_s, path_m), 20, np.random.default_rng(0)
    )
    arrival_s = path_s + np.linalg.norm(path_m, axis=1) / 343.2
    true_deg = np.degrees(np.arctan2(path_m[:, 0], path_m[:, 1]))
    off_deg = [
        (scan[0].azimuth_deg - np.interp(time_s, arrival_s, true_deg) + 180) % 360 - 180
        for time_s, scan in listen(RING, samples)[1].items()
        if 1 <= time_s <= 2.5
    ]
    assert abs(np.mean(off_deg)) < 0.5  # it turns by that in 12 ms


def test_a_flat_array_gives_no_elevation_near_its_own_plane():
    found = everything(listen(RING, heard(RING, (drone(), 100, 4)))[1])
    assert len(found) == 20
    assert all(abs(seen.azimuth_deg - 100) < 1 and np.isnan(seen.elevation_deg) for seen in found)


def test_a_flat_array_larger_than_the_site_says_still_gives_the_azimuth():
    found = everything(listen(RING, heard(1.2 * RING, (drone(), 100, 0)))[1])
    assert len(found) == 20 and all(abs(seen.azimuth_deg - 100) < 1 for seen in found)


@pytest.mark.parametrize("at", [(45, 0), (120, 20)])
def test_an_array_that_is_not_as_the_site_says_claims_no_elevation_and_a_wide_sigma(at):
    found = everything(listen(RING, heard(RING * [1.25, 1, 1], (drone(), *at)))[1])
    assert len(found) == 20 and all(np.isnan(seen.elevation_deg) for seen in found)
    assert all(abs(seen.azimuth_deg - at[0]) < 1.96 * seen.sigma_deg for seen in found)


def test_after_a_low_source_has_shown_a_misfit_no_false_elevation_is_claimed():
    samples = np.concatenate([heard(1.2 * RING, (drone(), 100, up)) for up in (0, 40)])
    late = [scan[0] for time_s, scan in listen(RING, samples)[1].items() if time_s > 3]
    assert len(late) == 9 and all(abs(seen.azimuth_deg - 100) < 1 for seen in late)
    assert not any(abs(seen.elevation_deg - 40) > 1.96 * seen.sigma_deg for seen in late)


@pytest.mark.parametrize(("array_m", "wrong"), [(ring(4, 0.1), [0]), (RING, [1, 4]), (SOLID, [5])])
def test_a_microphone_wired_in_reverse_is_left_out(array_m, wrong):
    samples = heard(array_m, (drone(), 40, 30))
    samples[:, wrong] *= -1
    ears, found = listen(array_m, samples)
    assert np.flatnonzero(~ears.working).tolist() == wrong
    assert all(error_deg(seen, 40, 30) < 1 for [seen] in found.values())


def test_a_flat_array_hung_upside_down_still_looks_at_the_sky():
    found = everything(listen(RING, heard(RING, (drone(), 100, -40)), roll_deg=180)[1])
    assert len(found) == 20 and all(error_deg(seen, 100, -40) < 1 for seen in found)


def test_an_upright_array_tells_front_from_back_only_by_its_field_of_view():
    upright = RING[:, [0, 2, 1]]
    samples = heard(upright, (drone(), 30, 20))
    found = everything(listen(upright, samples)[1])
    assert len(found) == 20 and all(np.isnan(seen.azimuth_deg) for seen in found)
    found = everything(listen(upright, samples, fov_deg=160)[1])
    assert len(found) == 20 and all(error_deg(seen, 30, 20) < 1 for seen in found)


@pytest.mark.parametrize("array_m", [LINE, LINE[:2], LINE[:1]])
def test_a_straight_array_hears_a_drone_and_claims_no_direction(array_m):
    ears, found = listen(array_m, heard(array_m, (drone(), 30, 20)))
    assert not ears.problem
    assert all(seen.label == "drone" and np.isnan(seen.azimuth_deg) for [seen] in found.values())


def test_the_grounds_echo_is_no_second_drone():
    sound = drone()
    samples = heard(SOLID, (sound, 80, 35), (0.8 * np.roll(sound, 90), 80, -35))
    found = everything(listen(SOLID, samples)[1])
    assert len(found) >= 18 and all(error_deg(seen, 80, 35) < 5 for seen in found)


@pytest.mark.parametrize(("hiss", "offset"), [(0, 0), (0, 0.3), (1e-4, 0), (0.05, 0), (2, 0)])
def test_dead_microphones_are_left_out(hiss, offset):
    samples = heard(RING, (drone(), 250, 40))
    samples[:, 0] = offset + hiss * np.random.default_rng(1).standard_normal(len(samples))
    samples[:, 3] = 0
    ears, found = listen(RING, samples)
    assert ears.working.tolist() == [False, True, True, False, True, True] and not ears.problem
    assert all(error_deg(seen, 250, 40) < 1 for [seen] in found.values())


@pytest.mark.parametrize(("out_s", "defect"), [(1.5, ""), (4, "microphones 1, 4 do not work")])
def test_only_a_lasting_dropout_is_a_defect_and_it_outlives_a_short_recovery(out_s, defect):
    samples = heard(RING, (drone(7), 250, 40))
    samples[: round(out_s * 16_000), [0, 3]] = 0
    ears, _ = listen(RING, samples)
    assert ears.working.all() and ears.defect() == defect


def test_microphones_that_stand_far_out_are_not_dead_for_sharing_no_background():
    array_m = np.vstack([[[0, 0, 0], [0.02, 0, 0]], ring(3, 1.0)])
    background = np.random.default_rng(0).normal(0, 0.01, (32_000, 4))[:, [0, 0, 1, 2, 3]]
    assert listen(array_m, background)[0].working.all()


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda samples: samples * 0, DEAF),
        (lambda samples: samples * [1, 1, 0, 0, 0, 0], TOO_FEW),
        (lambda samples: samples * [1, -1, 1, -1, 1, -1], TOO_FEW),
        (lambda samples: samples[:, [0] * 6], COPIES),
    ],
)
def test_a_blind_array_says_so_and_then_recovers(spoil, problem):
    samples = heard(RING, (drone(3), 250, 40))
    ears, found = listen(RING, spoil(samples))
    assert ears.problem == problem
    assert all(np.isnan(seen.azimuth_deg) for seen in everything(found))
    ears, found = listen(RING, np.concatenate([spoil(samples), samples, samples]))
    assert not ears.problem and error_deg(found[8.5][0], 250, 40) < 1


@pytest.mark.parametrize("order", [[1, 0, 2, 3, 4, 5], [0, 2, 4, 1, 3, 5], [0, 1, 2, 3, 4, 1]])
def test_channels_out_of_order_are_a_fault_that_only_a_good_fit_clears(order):
    right = heard(RING, (drone(3), 250, 40))
    quiet = np.random.default_rng(0).normal(0, 0.01, (80_000, 6))
    ears, found = listen(RING, np.concatenate([right[:, order], quiet]))
    assert ears.problem.startswith(MISFIT)
    assert found[1.0] and all(np.isnan(seen.azimuth_deg) for seen in everything(found))
    ears, found = listen(RING, np.concatenate([right[:, order], right, right, right]))
    assert not ears.problem and error_deg(found[11.5][0], 250, 40) < 1


def test_echoes_other_sources_and_wind_are_no_misfit():
    own, gusts = drone(), np.stack([rumble(seed) for seed in range(6)], axis=1)
    echoes = (0.8 * np.roll(own, 90), 40, -30), (0.6 * np.roll(own, 300), 200, 20)
    for samples in (
        heard(RING, (own, 40, 30), *echoes),
        heard(RING, (own, 40, 30), (drone(2, 350, 2), 140, 50), (engine(), 260, 5)),
        heard(RING, (own, 40, 30)) + gusts,
    ):
        ears, found = listen(RING, samples)
        placed = [seen for seen in everything(found) if error_deg(seen, 40, 30) < 4]
        assert not ears.notes() and len(placed) >= 19  # a lesser source takes two scans to place


def test_a_misfit_is_not_told_once_the_microphone_behind_it_is_left_out():
    square = ring(4, 0.1)
    samples = heard(square, (drone(5), 40, 30))
    samples[:, 3] = np.roll(samples[:, 3], 4)
    assert listen(square, samples[:16_000])[0].notes()[0].startswith(MISFIT)
    samples[16_000:, 3] = 0
    ears, found = listen(square, samples)
    assert ears.notes() == ["microphone 4 does not work, and is left out"]
    assert error_deg(found[4.5][0], 40, 30) < 1


def test_a_bearing_that_leaps_from_a_steady_turn_gets_a_sigma_to_match():
    voices, sigmas_deg = Voices(CLASSIFIER), []
    for scan, azimuth_deg in enumerate([0, 5, 10, 15, 20, 37, 30, 35]):
        direction = towards(azimuth_deg, 0)
        [voice] = voices.follow(scan / 10, [Peak(direction, np.zeros((3, 3)), None, direction)])
        sigmas_deg.append(np.degrees(np.trace(voice.peak.covariance) ** 0.5))
    assert sigmas_deg == pytest.approx([0, 0, 0, 0, 0, 12, 0, 0], abs=1)


def test_gusts_read_as_wind_and_a_loud_low_sound_does_not():
    gusts = np.stack([rumble(seed) for seed in range(6)], axis=1) / 100
    calm = heard(RING, (10 * rumble(6) / 100, 10, 10), snr_db=40)
    speeds = [
        wind_mps(listen(RING, x)[0].rumble, -40) for x in (calm, calm + gusts, calm + 4 * gusts)
    ]
    assert (
        speeds[0] < 2 and 3 < speeds[1] < 6 and speeds[2] == pytest.approx(2 * speeds[1], rel=0.1)
    )


def buzz(size=32_000):
    """Of the mains, in a cable: 20 dB over `drone`."""
    turns = np.arange(size) * 2 * np.pi * 100 / 16_000
    return sum(np.sin(k * turns + k * k) / k**0.5 for k in range(1, 70)) / 3


@pytest.mark.parametrize("array_m", [ring(3, 0.08), RING])
@pytest.mark.parametrize(
    "spoil", [lambda x: (8 * x).clip(-0.2, 0.2), lambda x: x / 6, lambda x: x + buzz()]
)
def test_one_channels_gain_clipping_or_buzz_neither_hides_a_drone_nor_adds_one(array_m, spoil):
    samples = heard(array_m, (drone(), 70, 30))
    samples[:, 0] = spoil(samples[:, 0])
    ears, found = listen(array_m, samples)
    assert not ears.notes() and all(error_deg(seen, 70, 30) < 1 for [seen] in found.values())


@pytest.mark.parametrize("array_m", [LINE, LINE[:2]])
def test_a_straight_array_hears_past_a_buzz_in_its_first_channel(array_m):
    samples = heard(array_m, (drone(), 70, 30))
    samples[:, 0] += buzz()
    assert all(listen(array_m, samples)[1].values())


@pytest.mark.parametrize("hiss", [1e-4, 5e-3])
@pytest.mark.parametrize("dead", [0, 1])
def test_two_microphones_hear_a_drone_though_either_gives_only_hiss(dead, hiss):
    samples = heard(LINE[:2], (drone(), 70, 30))
    samples[:, dead] = np.random.default_rng(0).normal(0, hiss, len(samples))
    assert all(listen(LINE[:2], samples)[1].values())


@pytest.mark.parametrize("alive", [0, 4])
def test_an_array_hears_with_its_last_microphone_and_says_that_it_has_too_few(alive):
    samples = np.random.default_rng(0).normal(0, 1e-4, (48_000, 6))
    samples[:, alive] = heard(RING, (drone(3), 70, 30))[:, alive]
    ears, found = listen(RING, samples)
    assert all(found.values()) and ears.problem == TOO_FEW


def test_a_crackling_microphone_in_silence_does_not_keep_the_rest_from_a_drone():
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.normal(0, 1e-4, (48_000, 6)), heard(RING, (drone(5), 70, 30))])
    samples[:, 2] = rng.normal(0, 2, len(samples))
    ears, found = listen(RING, samples)
    assert error_deg(found[4.5][0], 70, 30) < 1 and ears.defect() == "microphone 3 does not work"


def test_a_buzz_in_one_of_two_microphones_is_no_drone():
    samples = heard(LINE[:2], (engine(), 70, 30))
    samples[:, 0] += buzz()
    assert not everything(listen(LINE[:2], samples)[1])


def test_dead_microphones_that_share_a_buzz_are_left_out():
    samples = heard(RING, (drone(), 70, 30))
    samples[:, :2] = buzz()[:, None] / 8
    ears, found = listen(RING, samples)
    assert np.flatnonzero(~ears.working).tolist() == [0, 1]
    assert all(error_deg(seen, 70, 30) < 1 for [seen] in found.values())
