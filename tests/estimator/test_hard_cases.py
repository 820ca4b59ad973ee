"""Bursts of new targets, coasting, sensors that are worse than stated, and close company."""

import numpy as np
import pytest

from tests.estimator.sky import (
    BEARING,
    SERVICES,
    assert_followed,
    errors,
    line,
    observe,
    run,
    sensor,
    site_of,
)
from vedette.bench.mesh_drones import UP_M, place_m
from vedette.bench.mesh_rig import SCAN_HZ, make_site
from vedette.estimator.drift import Drift
from vedette.messages.fusion import Contribution, TrackEnds, TrackStarts
from vedette.messages.sensing import Observations, blank_observations
from vedette.sim import replay, score, simulate
from vedette.sim.scenario import Scenario
from vedette.tables.observations import Recording

PLACE = ("east_m", "north_m", "up_m")
STEADY = line((0, 500, 60), (5, 0, 0))


def broadcast(site, fixes, *others, **options):
    """Sensor 0's rows carry an identity."""
    rows = np.sort(np.concatenate([fixes, *others]), order=["time_ns", "sensor"])
    names = dict.fromkeys(np.flatnonzero(rows["sensor"] == 0).tolist(), "X")
    return replay(site, Recording(rows, names), services=SERVICES, **options)


@pytest.mark.parametrize("count", [5, 26, 100])
def test_drones_that_are_glimpsed_in_the_same_two_scans_all_warn(count):
    rows = blank_observations(2 * count)
    for scan, part in enumerate(np.split(rows, 2)):
        places = np.array([place_m(number, scan / SCAN_HZ) for number in range(count)])
        part["time_ns"], part["up_m"] = scan * 10**9 // SCAN_HZ, UP_M
        part["east_m"], part["north_m"] = places.real, places.imag
    alerts = replay(make_site(2), Recording(rows), until_ns=10**9).alerts

    assert len({a.alert_id for a in alerts if (a.node_id, a.level) == ("n1", "warning")}) == count


def test_a_burst_of_clutter_that_does_not_repeat_starts_nothing():
    rows = blank_observations(600)
    rows["time_ns"] = np.arange(600) // 100 * 10**9 // SCAN_HZ
    for name, values in zip(PLACE, np.random.default_rng(0).uniform(0, 300, (3, 600)), strict=True):
        rows[name] = 20 * values
    assert not run(make_site(2), rows)[0].tracks.names


@pytest.mark.parametrize("seed", range(3))
def test_a_broadcast_that_says_it_is_poor_is_one_honest_track_at_every_node(seed):
    site, relayed = site_of(sensor("position", 0, 0), sensor("camera", 9e3, 0)), []
    fixes = observe(site, 0, STEADY, PLACE, (0, 30), seed, noise=8)
    fixes["sigma_m"] = 40

    def watch(runner):
        runner.tap(Contribution, lambda _, __, scan: relayed.append(scan))

    assert_followed(broadcast(site, fixes, watch=watch), STEADY, from_s=2, rmse_m=60)
    assert relayed[-1].observations(site.sensor_index)["sigma_m"] == [40]


@pytest.mark.parametrize("rate_hz", [1, 5])
def test_a_broadcast_that_turns_poor_and_says_so_keeps_its_track(rate_hz):
    site = site_of(sensor("position", 0, 0, rate_hz=rate_hz))
    poor = observe(site, 0, STEADY, PLACE, (10, 30), noise=20)
    poor["sigma_m"] = 100
    fixes = np.concatenate([observe(site, 0, STEADY, PLACE), poor])
    assert len(broadcast(site, fixes).tracks.names) == 1


@pytest.mark.parametrize("sharp", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_one_sharp_position_among_poor_ones_starts_an_honest_track(seed, sharp):
    site = site_of(sensor("position", 0, 0, rate_hz=10, sigma_m=2))
    fixes = observe(site, 0, STEADY, PLACE, (0, 3), seed, noise=20)
    fixes["sigma_m"] = 40
    fixes[sharp] = observe(site, 0, STEADY, PLACE, (0, 3), seed)[sharp]
    offset_m, sigma_m = errors(run(site, fixes)[0], STEADY)
    assert (np.linalg.norm(offset_m, axis=1) / sigma_m).max() < 2.5


def test_a_broadcast_gains_nothing_by_what_it_says_of_its_accuracy():
    site = site_of(sensor("position", 0, 0), sensor("camera", -150, 0), sensor("camera", 150, 0))
    fixes = observe(site, 0, STEADY, PLACE)
    plain = broadcast(site, fixes).tracks
    fixes["sigma_m"] = 0.01
    assert np.array_equal(broadcast(site, fixes).tracks.sigma_m, plain.sigma_m)

    fixes["sigma_m"], intruder = 500, line((200, 400, 60), (0, 0, 0))
    seen = [observe(site, i, intruder, span_s=(-2, 10)) for i in (1, 2)]
    tracks = broadcast(site, fixes, *seen).tracks
    assert len(set(tracks.name[tracks.time_ns > 5e9])) == 2


@pytest.mark.parametrize(("kind", "columns"), [("rf", BEARING[:1]), ("camera", BEARING)])
def test_a_bearing_that_lay_on_a_broadcast_does_not_carry_it_off(kind, columns):
    site = site_of(sensor("position", 0, 0), sensor(kind, 50, 400))
    fixes = observe(site, 0, STEADY, PLACE, (0, 20))[[*range(8), 13, 19]]
    other = observe(site, 1, line((140, 500, 60), (-15, 0, 0)), columns, (7, 20))
    offset_m, _ = errors(broadcast(site, fixes, other), STEADY, from_s=7)
    assert np.linalg.norm(offset_m, axis=1).max() < 25


def test_a_new_bearing_does_not_take_over_a_sensed_track_that_coasts():
    site = site_of(sensor("position", 0, 0), sensor("camera", -200, 0))
    other = observe(site, 1, line((65, 500, 60), (0, 0, 0)), span_s=(9.5, 11))
    _, packets = run(site, observe(site, 0, STEADY, PLACE, (0, 8)), other)
    assert {int(s) for packet in packets for s in packet.support["sensor"]} == {0}


def test_a_drone_that_hid_from_two_cameras_gets_its_id_back():
    site = site_of(sensor("camera", -150, 0), sensor("camera", 150, 0), coast_s=20)
    views = [observe(site, i, STEADY, span_s=span) for i in (0, 1) for span in ((0, 4), (10, 13))]
    replayed, _ = run(site, *views)
    assert_followed(replayed, STEADY, from_s=10.6, rmse_m=2)
    assert len(set(replayed.tracks.name[replayed.tracks.time_ns > 1e9])) == 1


@pytest.mark.parametrize("pull_mps2", [3, 6, 10])
@pytest.mark.parametrize("seeing", [0, 1], ids=["unseen", "on one ray"])
def test_a_track_is_honest_about_a_turn_that_starts_as_it_loses_its_fix(pull_mps2, seeing):
    def turning(t):
        return np.c_[20 * t - 100, pull_mps2 / 2 * np.maximum(t - 5, 0) ** 2, 60 + 0 * t]

    site = site_of(sensor("camera", 0, -300), sensor("camera", 200, -100))
    views = [observe(site, i, turning, span_s=(0, 7 if i < seeing else 5)) for i in (0, 1)]
    offset_m, sigma_m = errors(run(site, *views, until_ns=7 * 10**9)[0], turning, from_s=5)
    assert (np.linalg.norm(offset_m, axis=1) < 2 * sigma_m).mean() > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_cameras_ten_times_noisier_than_stated_soon_make_one_track(seed):
    path = line((-150, -40, 60), (15, 3, 0))
    site = site_of(sensor("camera", -60, -99), sensor("camera", 60, -99), sensor("camera", 0, 90))
    views = [observe(site, i, path, BEARING, (0, 18), seed, noise=10) for i in range(3)]
    assert_followed(run(site, *views)[0], path, from_s=8, rmse_m=3)


@pytest.mark.parametrize("seed", range(2))
def test_positions_ten_times_noisier_than_stated_soon_make_no_ghost_beside_cameras(seed):
    feed = sensor("position", 0, 0, sigma_m=2, rate_hz=2)
    site = site_of(feed, sensor("camera", -200, 300), sensor("camera", 200, 300))
    views = [observe(site, i, STEADY, span_s=(0, 40), seed=seed) for i in (1, 2)]
    replayed, packets = run(site, observe(site, 0, STEADY, PLACE, (0, 40), seed, 10), *views)
    assert_followed(replayed, STEADY, from_s=8, rmse_m=1)
    assert 0 in packets[-1].support["sensor"]


@pytest.mark.parametrize("seed", range(3))
def test_time_differences_alone_place_a_pilot_and_a_drone_at_once(seed):
    places = [(0, 0), (-700, 200), (300, 700), (-400, 1100)]
    site = site_of(*(sensor("rf", e, n, rate_hz=2) for e, n in places))
    paths = line((100, 300, 1), (0, 0, 0)), line((-400, 600, 140), (12, -6, 0))
    views = [
        observe(site, i, path, ["tdoa_s"], (0, 15), 2 * seed + k, reference=0)
        for i in (1, 2, 3)
        for k, path in enumerate(paths)
    ]
    late = [packet for packet in run(site, *views)[1] if packet.time_ns > 3e9]

    assert {len(packet.tracks) for packet in late} == {2}
    for path in paths:
        offset_m = late[-1].tracks["state"][:, :2] - path(late[-1].time_ns / 1e9)[:2]
        assert np.linalg.norm(offset_m, axis=1).min() < 30


def past_radio_masts(seed):
    radio = {"kind": "rf", "sigma_deg": 2.2, "rate_hz": 5, "max_range_m": 1000}
    drone = {"id": "drone", "range_m": 450, "path": {"kind": "straight", "speed_mps": 15}}
    ring = {"nodes": 7, "radius_m": 250, "jitter_deg": 20, "sensors": [radio]}
    keys = {"version": 1, "duration_s": 50, "model": "plain", "ring": ring, "targets": [drone]}
    made = simulate(Scenario.model_validate(keys), seed=seed)
    replayed = replay(made.site, made.observations, fusion="central", services=SERVICES)
    return np.hypot(*errors(replayed, made.flights[0].place_m, from_s=8)[0][:, :2].T).max()


@pytest.mark.parametrize("seed", [10, 34])
def test_a_repair_does_not_throw_off_a_track_that_passes_a_radio_mast(seed):
    assert past_radio_masts(seed) < 30


def test_drones_of_an_entering_swarm_do_not_bounce_off_each_other():
    made = simulate("entering-swarm", seed=2)
    tracks = replay(made.site, made.observations, fusion="central", services=SERVICES).tracks
    assert score(tracks, made.truth, settle_s=15).switches_per_min == 0


@pytest.mark.parametrize(
    ("north_m", "seer", "believed"),
    [((100, -100, 200), 2, False), ((100,), 2, True), ((100, -100, 200), 0, True)],
)
def test_a_peer_s_wild_looks_must_miss_alike_if_another_peer_fits(north_m, seer, believed):
    site = site_of(*[sensor("position", 0, 0, rate_hz=10, sigma_m=1)] * 3)

    def watch(runner):
        def mislabel(now_ns, node_id, scan):
            if node_id == f"n{seer}" and scan.origin == node_id and now_ns > 2e9:
                rows = scan.rows.copy()
                rows["values"][:, 1] += north_m[scan.time_ns // 10**8 % len(north_m)]
                wrong = scan.model_copy(update={"sensor_id": "s1", "origin": "n1", "rows": rows})
                runner.inject(now_ns + 1, "n0", wrong, to="estimator")

        runner.tap(Contribution, mislabel)

    recording = Recording(observe(site, seer, STEADY, PLACE, (0, 4)))
    replayed = replay(site, recording, services=SERVICES, watch=watch)
    assert (abs(errors(replayed, STEADY, 1)[0]).max() > 10) == believed


def test_a_turned_sensor_s_positions_keep_their_sigma():
    site = site_of(sensor("radar", 0, 0))
    drift, rows = Drift(site, "n0"), blank_observations(2)
    rows["azimuth_deg"][0], rows["east_m"][1], rows["north_m"][1] = 0, 0, 0
    drift.turned = {0: 20.0}
    bearing, position = drift.discount(Observations(rows=rows)).rows
    assert bearing["sigma_deg"] > 20 and np.isnan(position["sigma_m"])


def test_a_merge_that_the_other_nodes_refuse_is_undone():
    site = site_of(sensor("position", 0, 0, rate_hz=10, sigma_m=1), sensor("camera", 9e3, 0))
    other, labels = line((200, 500, 60), (5, 0, 0)), []

    def watch(runner):
        def merge_wrongly(now_ns, node_id, born):
            if node_id == "n0" and len(labels) < 2:
                labels.append(int(born.starts["label"][0]))
                wrong = TrackEnds(origin="n0", merged=((labels[-1], labels[0]),))
                runner.inject(now_ns, "n1", wrong, to="estimator")

        runner.tap(TrackStarts, merge_wrongly)

    rows = [observe(site, 0, STEADY, PLACE, (0, 7)), observe(site, 0, other, PLACE, (2, 7))]
    recording = Recording(np.sort(np.concatenate(rows), order="time_ns"))
    tracks = replay(site, recording, services=SERVICES, watch=watch).tracks
    held = [((tracks.node == 1) & (tracks.time_ns == at_s * 10**9)).sum() for at_s in (3, 6)]
    assert held == [1, 2]
