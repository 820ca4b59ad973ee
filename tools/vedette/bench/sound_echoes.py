"""Real drone sound among walls, and on arrays that are not quite as the site says."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from vedette.arrays import Array
from vedette.bench.harness import Measure
from vedette.geo import signed_deg
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.ears import Ears
from vedette.sensor_ingest.sound.recorded import scans
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.sensor_ingest.source import Seen
from vedette.sim.array_sound import SPEED_MPS, in_flight, ring, towards, with_hiss
from vedette.site.sensor import Sensor
from vedette.training.sound.labelled import RATE_HZ

ARRAYS_M = ring(6, 0.1), ring(4, 0.1), 0.1 * np.vstack([np.eye(3), -np.eye(3)])
LEAD_S, SCENE_S = 1, 3  # the first lets the sound and its echoes arrive
SIZE = (LEAD_S + SCENE_S) * RATE_HZ
PATH_S = np.arange(-1, LEAD_S + SCENE_S + 1, 0.05)
FALSE_DEG = 10.0

Mirror = tuple[Array, float]  # its nearest point to the array, and the share of pressure it returns


def among(mirrors: Sequence[Mirror], sound: Samples, array_m: Array, path_m: Array) -> Samples:
    """By image sources, for mirrors at right angles. `path_m` is at the times in `PATH_S`."""
    images = [(path_m, 1.0)]
    for foot_m, share in mirrors:
        images += [
            (each_m + 2 * np.outer(1 - each_m @ foot_m / (foot_m @ foot_m), foot_m), gain * share)
            for each_m, gain in images
        ]
    paths = [gain * in_flight(sound, RATE_HZ, array_m, PATH_S, each_m) for each_m, gain in images]
    return np.asarray(np.sum(paths, axis=0)[LEAD_S * RATE_HZ :])


def _pieces(drones: Sequence[Samples], rng: np.random.Generator) -> list[Samples]:
    """Two from one recording, so of one drone at much the same pitch."""
    long = [drone for drone in drones if len(drone) >= 2 * SIZE]
    drone = long[rng.integers(len(long))]
    return [piece / piece.std() for piece in (drone[:SIZE], drone[-SIZE:])]


def _ears(array_m: Array, classifier: Classifier) -> Ears:
    sensor = Sensor(id="array", kind="acoustic", microphones_m=array_m.tolist())
    return Ears(sensor, RATE_HZ, len(array_m), classifier)


def _off_deg(seen: Seen, path_m: Array, time_s: float) -> float:
    arrival_s = PATH_S + np.linalg.norm(path_m, axis=1) / SPEED_MPS
    true_m = np.array([np.interp(LEAD_S + time_s, arrival_s, axis) for axis in path_m.T])
    if np.isnan(seen.elevation_deg):
        return abs(signed_deg(seen.azimuth_deg - float(np.degrees(np.arctan2(*true_m[:2])))))
    cosine = towards(seen.azimuth_deg, seen.elevation_deg) @ true_m / np.linalg.norm(true_m)
    return float(np.degrees(np.arccos(min(cosine, 1))))


def _scene(
    drones: Sequence[Samples], array_m: Array, count: int, walls: int, trial: int
) -> tuple[Samples, list[Array]]:
    """The drones hover or fly at up to 10 m/s, 50 to 100 m out, on the open side of the walls."""
    rng = np.random.default_rng([count, walls, trial])
    facing_deg = rng.uniform(0, 360)
    mirrors = [(np.array([0, 0, -rng.uniform(1.5, 6)]), rng.uniform(0.4, 0.9))] + [
        (rng.uniform(2, 25) * towards(facing_deg + 180 - 90 * wall, 0), rng.uniform(0.6, 0.95))
        for wall in range(walls)
    ]
    azimuths_deg = rng.uniform(20, 70), rng.uniform(-70, -20)
    paths_m = [
        rng.uniform(50, 100) * towards(facing_deg - azimuth_deg, rng.uniform(10, 50))
        + np.outer(PATH_S - 2, rng.choice([0, 3, 10]) * towards(rng.uniform(0, 360), 0))
        for azimuth_deg in azimuths_deg[:count]
    ]
    pairs = zip(_pieces(drones, rng), paths_m, strict=False)
    heard = np.sum([among(mirrors, piece, array_m, path_m) for piece, path_m in pairs], axis=0)
    return with_hiss(heard, 15, rng), paths_m


def echoes(drones: Sequence[Samples]) -> Iterator[Measure]:
    classifier = Classifier()
    for count, walls in ((1, 0), (1, 1), (1, 2), (2, 0), (2, 1)):
        placed, false = list[float](), list[bool]()
        for trial, array_m in zip(range(24), cycle(ARRAYS_M)):
            heard, paths_m = _scene(drones, array_m, count, walls, trial)
            for time_s, scan in scans(_ears(array_m, classifier), [heard]):
                bearings = [seen for seen in scan if not np.isnan(seen.azimuth_deg)]
                off_deg = [_off_deg(s, path_m, time_s) for s in bearings for path_m in paths_m]
                right = int((np.reshape(off_deg, (-1, count)) < FALSE_DEG).any(axis=0).sum())
                placed.append(right / count)
                false.append(len(bearings) > right)
        name = f"{count} of one model, the ground and {walls} of 2 walls:"
        yield Measure(f"{name} placed", 100 * float(np.mean(placed)), "%")
        yield Measure(f"{name} scans with a false bearing", 100 * float(np.mean(false)), "%")


def false_misfits(drones: Sequence[Samples]) -> Iterator[Measure]:
    """Rightly wired arrays, each hearing one second over the ground and beside a wall."""
    classifier, trials = Classifier(), 120
    cases = {
        "a source 15 to 30 cm from the centre": (0.15, 0.0),
        "microphones off by 8 mm on each axis": (50, 0.008),
    }
    for name, (least_m, error_m) in cases.items():
        rng, faults = np.random.default_rng(0), 0
        for _, array_m in zip(range(trials), cycle(ARRAYS_M)):
            built_m = array_m + rng.normal(0, error_m, array_m.shape)
            at_m = rng.uniform(least_m, 2 * least_m) * towards(
                azimuth_deg := rng.uniform(0, 360), rng.uniform(0, 50)
            )
            mirrors = [(np.array([0, 0, -2.0]), 0.5), (-3 * towards(azimuth_deg + 30, 0), 0.5)]
            sound = _pieces(drones, rng)[0][: (LEAD_S + 1) * RATE_HZ]
            heard = among(mirrors, sound, built_m, np.tile(at_m, (len(PATH_S), 1)))
            next(scans(ears := _ears(array_m, classifier), [with_hiss(heard, 20, rng)]))
            faults += bool(ears.notes())
        yield Measure(f"{name}: seconds that show a fault", 100 * faults / trials, "%")
