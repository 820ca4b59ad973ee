"""Directions of real drone sound on simulated arrays, beside pyroomacoustics."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from pyroomacoustics import doa

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot
from vedette.sensor_ingest.sound.bands import CHOSEN
from vedette.sensor_ingest.sound.bearings import Bearings
from vedette.sensor_ingest.sound.music import Music, sphere
from vedette.sensor_ingest.sound.spectra import BINS, HEARD_FRAMES, Samples, Spectra, hop, spectra
from vedette.sensor_ingest.sound.wiring import Wiring
from vedette.sim.array_sound import SPEED_MPS, from_afar, ring, towards, with_hiss
from vedette.site.hearing import Hearing
from vedette.site.sensor import Sensor
from vedette.training.sound.labelled import RATE_HZ

RING_M = ring(6, 0.1)
CUBE_M = 0.06 * np.array(list(product((-1.0, 1.0), repeat=3)))
FRAMES = 8  # a scan's quarter of a second
PEERS = {"MUSIC": doa.MUSIC, "NormMUSIC": doa.NormMUSIC}
BAND_HZ = Hearing().band_hz  # it serves the peers better than their default
MISSED_DEG = 90.0


def _apart_deg(one: Array, other: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(one @ other, -1, 1))))


def _above(direction: Array) -> Array:
    return np.array([direction[0], direction[1], abs(direction[2])])


def _scan(
    drones: Sequence[Samples],
    array_m: Array,
    count: int,
    snr_db: float,
    trial: int,
    frames: int = FRAMES,
) -> tuple[Spectra, list[Array]]:
    """Equally loud drones, at least 60 degrees apart in azimuth. Noise alone follows `snr_db`."""
    rng, size = np.random.default_rng(trial), (frames + 3) * hop(RATE_HZ)
    azimuths_deg = rng.uniform(0, 360) + 120 * np.arange(count) + rng.uniform(-30, 30, count)
    truths = [towards(azimuth_deg, rng.uniform(10, 70)) for azimuth_deg in azimuths_deg]
    drones = [drone for drone in drones if len(drone) > size]
    heard = np.zeros((size, len(array_m)), np.float32)
    for truth, which in zip(truths, rng.choice(len(drones), count, replace=False), strict=True):
        piece = drones[which][rng.integers(len(drones[which]) - size) :][:size]
        heard += from_afar(piece / piece.std(), RATE_HZ, array_m, truth)
    return spectra(with_hiss(heard, snr_db, rng), RATE_HZ)[1:-1], truths


def _peer(kind: Any, array_m: Array, grid: Array) -> Any:
    peer = kind(array_m.T, RATE_HZ, 2 * hop(RATE_HZ), c=SPEED_MPS, dim=3, n_grid=10)
    peer.grid = doa.GridSphere(cartesian_points=grid.T, precompute_neighbors=True)
    peer.mode_vec = doa.ModeVector(peer.L, peer.fs, peer.nfft, peer.c, peer.grid)
    return peer


def _as_peers_take(frames: Spectra) -> Any:
    whole = np.pad(frames, ((0, 0), (0, 0), (0, hop(RATE_HZ) + 1 - BINS)))
    return whole.transpose(1, 2, 0).astype(np.complex128)


def _peer_direction(kind: Any, frames: Spectra) -> Array:
    """On ever finer grids, down to 0.06 degrees, so that no grid is what limits it."""
    grid = sphere(np.radians(10))
    grid, best = grid[grid[:, 2] > 0], np.zeros(3)
    for step_deg in (3.3, 0.9, 0.23, 0.06, 0):
        peer = _peer(kind, RING_M, grid)
        peer.locate_sources(_as_peers_take(frames), freq_range=BAND_HZ)
        best = grid[peer.grid.values.argmax()]
        offsets = np.radians(step_deg) * np.array(list(product(range(-3, 4), repeat=2)))
        grid = best + offsets @ np.linalg.svd(best[None])[2][1:]
        grid /= np.linalg.norm(grid, axis=1, keepdims=True)
    return _above(best)


def _finder(array_m: Array) -> Music:
    return Music(array_m, SPEED_MPS, BAND_HZ)


def against_noise(drones: Sequence[Samples], options: Options) -> Iterator[Measure]:
    music, bearings = _finder(RING_M), Bearings(Sensor(id="ring", kind="acoustic"))
    levels_db, trials = (20, 10, 0, -5), 61
    curves: dict[str, list[float]] = {name: [] for name in ("vedette", *PEERS)}
    for snr_db in levels_db:
        errors_deg: dict[str, list[float]] = {name: [] for name in curves}
        within = []
        for trial in range(trials):
            frames, [truth] = _scan(drones, RING_M, 1, snr_db, trial)
            for name, kind in PEERS.items():
                errors_deg[name].append(_apart_deg(_peer_direction(kind, frames), truth))
            errors_deg["vedette"].append(MISSED_DEG)
            for peak in music.find(frames, np.ones(FRAMES), 3)[:1]:
                above = _above(peak.direction)
                errors_deg["vedette"][-1] = error_deg = _apart_deg(above, truth)
                if not np.isnan((seen := bearings.seen(peak)).elevation_deg):
                    within.append(error_deg <= 2.45 * seen.sigma_deg)  # 95% of a round Gaussian
        for name, each in errors_deg.items():
            curves[name].append(float(np.median(each)))
        for name in PEERS:
            yield Measure(
                f"{snr_db} dB: median error, pyroomacoustics {name}", curves[name][-1], "deg"
            )
        target = min(*(curves[name][-1] for name in PEERS), 1.5 if snr_db == 20 else np.inf)
        yield Measure.at_most(f"{snr_db} dB: median error", curves["vedette"][-1], "deg", target)
        name = f"{snr_db} dB: errors inside the 95% circle of their sigma"
        yield Measure(name, 100 * float(np.mean(within)), "%")
    with plot(options.out_dir / "sound-direction.png") as axes:
        for name, curve in curves.items():
            label = f"pyroomacoustics {name}" if name in PEERS else name
            axes.semilogy(levels_db, curve, "o-", label=label)
        axes.set(xlabel="signal to noise (dB)", ylabel="median error (degrees)")
        axes.set_title("Real drones on a simulated ring of six microphones")
        axes.legend()


def several_sources(drones: Sequence[Samples]) -> Iterator[Measure]:
    music, trials = _finder(RING_M), 100
    for count in (1, 2, 3):
        errors_deg, false = [], 0
        for trial in range(trials):
            frames, truths = _scan(drones, RING_M, count, 20, trial)
            peaks = music.find(frames, np.ones(FRAMES), 3)
            found = [_above(peak.direction) for peak in peaks]
            gaps_deg = np.reshape([_apart_deg(a, b) for a in found for b in truths], (-1, count))
            errors_deg += gaps_deg.min(axis=0, initial=MISSED_DEG).tolist()
            false += int((gaps_deg.min(axis=1) > 10).sum())
        name = f"{count} at once"
        yield Measure(f"{name}: found within 5 degrees", 100 * np.mean(np.less(errors_deg, 5)), "%")
        yield Measure(f"{name}: false directions", false / trials, "a scan")


def wrong_order(drones: Sequence[Samples]) -> Iterator[Measure]:
    """One second of a drone from one side, on the ring as wired and with two channels swapped."""
    music, rng, trials = _finder(RING_M), np.random.default_rng(0), 100
    noticed = {"wired rightly": 0, "two channels swapped": 0}
    for _ in range(trials):
        frames, _ = _scan(drones, RING_M, 1, 20, int(rng.integers(2**32)), HEARD_FRAMES)
        order, pair = np.arange(len(RING_M)), rng.choice(len(RING_M), 2, replace=False)
        order[pair] = pair[::-1]
        for name, heard in zip(noticed, (frames, frames[:, order]), strict=True):
            (wiring := Wiring()).check(music, heard, order)
            noticed[name] += bool(wiring.fault)
    for name, count in noticed.items():
        yield Measure(f"{name}: seconds that show a misfit", 100 * count / trials, "%")


def _cost_ms(work: Callable[[], object], repeats: int) -> float:
    costs = []
    for _ in range(repeats):
        began_s = time.process_time()
        work()
        costs.append(time.process_time() - began_s)
    return 1000 * float(np.median(costs))


def speed(drones: Sequence[Samples]) -> Iterator[Measure]:
    frames, _ = _scan(drones, CUBE_M, 1, 20, 0)
    music, given = _finder(CUBE_M), _as_peers_take(frames)
    peer = _peer(doa.MUSIC, CUBE_M, music.grid)
    own_ms = _cost_ms(lambda: music.find(frames, np.ones(FRAMES), 3), 100)
    yield Measure(f"8 microphones, {len(music.grid):,} directions: a frame", own_ms, "ms")
    bands = {"the same band": music.bins, f"only {CHOSEN} bins": music.bins[:CHOSEN]}
    for name, bins in bands.items():
        peer_ms = _cost_ms(lambda bins=bins: peer.locate_sources(given, freq_bins=bins), 5)  # type: ignore[misc]
        yield Measure(f"pyroomacoustics MUSIC, the same grid, {name}", peer_ms, "ms")
        target = 25 if bins == music.bins else None
        yield Measure(f"speed over that, {name}", peer_ms / own_ms, "times", target, "at least")
