"""Fits each sensor's bias, noise, detection rate and clutter to a flight whose path is known.

A report is either a target's, with Gaussian errors about a bias, or clutter that is spread evenly.
Expectation-maximisation finds which, starting from the densest cluster of errors, so no gate is
set by hand. The detection rate is then fitted by likelihood, through the simulator's own model.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Records
from vedette.geo import signed_deg
from vedette.messages.base import SECOND_NS
from vedette.sensing import detection, sight, sound
from vedette.sensing.environment import REFERENCE
from vedette.sensor_ingest.mounting import Mounting
from vedette.sim.scenario import Behaviour
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.tables.observations import Recording
from vedette.tables.paths import Paths

LEAST_HITS = 20
SHARPEST_CHANCE = 15  # errors that fill more than one part in this of the view follow nothing
MOST_BIAS_DEG = 30  # a sensor that is further off follows something else, or needs aligning
LEAST_SPREAD = 2  # in sigmas: how much the reports must move with the flight
TRUTH_GAP_S = 3.0
ROUNDS = 60
COLUMNS = ("azimuth_deg", "elevation_deg", "range_m", "east_m", "north_m")
_SIGMAS = {"sigma_deg": COLUMNS[:2], "sigma_range_m": COLUMNS[2:3], "sigma_m": COLUMNS[3:]}
_MEASURES = dict(zip(COLUMNS, ("azimuth", "elevation", "range", "position"), strict=False))
_EXTRAS = {"range_rate": "range_rate_mps", "height": "up_m"}


class Fit(NamedTuple):
    sensor_id: str
    reports: int
    hits: int
    behaviour: Behaviour | None  # None if too few reports follow the flight
    scans: Array  # rows of the range of a target in view, and 1 if that scan found it
    misses: dict[str, Array]  # by column, the errors of the reports that are a target's


def fit_sensors(site: Site, recording: Recording, truth: Paths) -> list[Fit]:
    times_s = recording.rows["time_ns"] / SECOND_NS
    fits = []
    for index, sensor in enumerate(site.sensors):
        own = recording.rows["sensor"] == index
        fits.append(_fit(sensor, recording.rows[own], times_s[own] + sensor.clock_offset_s, truth))
    return fits


def _places_m(truth: Paths, time_s: Array) -> Array:
    """[time, target, axis]; NaN where a target's path is not known."""
    places_m = np.full((len(time_s), len(truth.names), 3), np.nan)
    for target in range(len(truth.names)):
        own = truth.name == target
        known_s, path_m = truth.time_ns[own] / SECOND_NS, truth.position_m[own]
        edges_s = np.r_[-np.inf, known_s, np.inf]
        after = np.searchsorted(edges_s, time_s)
        known = edges_s[after] - edges_s[after - 1] <= TRUTH_GAP_S
        for axis in range(3 if own.any() else 0):
            places_m[known, target, axis] = np.interp(time_s[known], known_s, path_m[:, axis])
    return places_m


def _errors(sensor: Sensor, rows: Records, time_s: Array, truth: Paths) -> dict[str, Array]:
    """Each column that the sensor measures, less the truth, as [report, target]."""
    offset_m = _places_m(truth, time_s) - sensor.enu_m
    if sensor.kind == "acoustic":
        travel_s = np.linalg.norm(offset_m, axis=2) / sound.speed_mps(REFERENCE.temperature_c)
        for target, late_s in enumerate(np.nan_to_num(travel_s).T):
            offset_m[:, target] = _places_m(truth, time_s - late_s)[:, target] - sensor.enu_m
    measured = {name: rows[name] for name in COLUMNS}
    turned = list(map(Mounting(sensor).turn, rows["azimuth_deg"], rows["elevation_deg"]))
    measured["azimuth_deg"], measured["elevation_deg"] = np.reshape(turned, (-1, 2)).T
    used = [name for name in COLUMNS if np.isfinite(rows[name]).mean() > 0.5]
    azimuth_deg, elevation_deg = np.degrees(sight.angles_rad(offset_m.swapaxes(0, 1)))
    true = {
        "azimuth_deg": azimuth_deg,
        "elevation_deg": elevation_deg,
        "range_m": np.linalg.norm(offset_m[..., : 3 if "elevation_deg" in used else 2], axis=2),
        "east_m": offset_m[..., 0] + sensor.enu_m[0],
        "north_m": offset_m[..., 1] + sensor.enu_m[1],
    }
    errors = {name: measured[name][:, None] - true[name] for name in used}
    if "azimuth_deg" in errors:
        errors["azimuth_deg"] = signed_deg(errors["azimuth_deg"])
    return errors


def _known(errors: Array) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(errors).all(axis=2))


def _separate(errors: Array, sigmas: Array, spans: Array) -> tuple[Array, Array, Array]:
    """From [report, target, column]: the chance that each pair is true, the biases and sigmas."""
    known = _known(errors)
    errors, pairs = np.where(known[..., None], errors, 0), errors[known]
    tried = pairs[:: len(pairs) // 300 + 1]
    bias = tried[np.argmax([(np.abs(pairs - each) < sigmas).all(axis=1).sum() for each in tried])]
    share, least = 0.5, sigmas / 100
    for _ in range(ROUNDS):
        density = np.exp(-0.5 * (((errors - bias) / sigmas) ** 2).sum(axis=2))
        density *= known / np.prod(sigmas * np.sqrt(2 * np.pi))
        density *= share / np.maximum(known.sum(axis=1, keepdims=True), 1)
        true = density / (density.sum(axis=1, keepdims=True) + (1 - share) / np.prod(spans))
        weight = true[..., None] / max(true.sum(), 1e-12)
        bias = (weight * errors).sum(axis=(0, 1))
        sigmas = np.maximum(np.sqrt((weight * (errors - bias) ** 2).sum(axis=(0, 1))), least)
        share = min(true.sum() / known.any(axis=1).sum(), 0.999)
    return true, bias, sigmas


def _spread(name: str, values: Array) -> float:
    if name != "azimuth_deg":
        return float(values.std())
    together = min(abs(np.exp(1j * np.radians(values)).mean()), 1)  # scipy.stats is slow to import
    return float(np.degrees(np.sqrt(-2 * np.log(together))))


def _fit(sensor: Sensor, rows: Records, time_s: Array, truth: Paths) -> Fit:
    found = np.isfinite([rows[name] for name in COLUMNS]).any(axis=0)
    unfitted = Fit(sensor.id, int(found.sum()), 0, None, np.zeros((0, 2)), {})
    if found.sum() < LEAST_HITS:
        return unfitted
    by_column = _errors(sensor, rows[found], time_s[found], truth)
    if not by_column:
        return unfitted
    errors = np.stack(list(by_column.values()), axis=2)
    if _known(errors).any(axis=1).sum() < LEAST_HITS:
        return unfitted
    reach_m = sensor.max_range_m
    stated = {
        "azimuth_deg": (min(sensor.sigma_deg, 10), sensor.fov_deg or 360),
        "elevation_deg": (min(sensor.sigma_deg, 10), 45),
        "range_m": (sensor.sigma_range_m, reach_m),
        "east_m": (sensor.sigma_m, 2 * reach_m),
        "north_m": (sensor.sigma_m, 2 * reach_m),
    }
    sigmas, spans = np.array([stated[name] for name in by_column], float).T
    true, biases, sigmas = _separate(errors, sigmas, spans)
    hit = true > 0.5
    if hit.sum() < LEAST_HITS or np.prod(spans / sigmas) < SHARPEST_CHANCE:
        return unfitted
    # A parked drone and a fixed emitter keep one angle apart, but prove nothing of each other.
    spreads = [_spread(name, rows[name][found][hit.any(axis=1)]) for name in by_column]
    if not (np.array(spreads) > LEAST_SPREAD * sigmas).any():
        return unfitted

    # Most sensors say nothing of an empty scan, so scans are counted off at the stated rate.
    scan = np.floor((time_s - time_s.min()) * sensor.rate_hz + 0.5).astype(int)
    scans_s = time_s.min() + np.arange(scan.max() + 1) / sensor.rate_hz
    offset_m = _places_m(truth, scans_s) - sensor.enu_m
    caught = np.zeros(offset_m.shape[:2], bool)
    caught[scan[found][hit.nonzero()[0]], hit.nonzero()[1]] = True
    looked = np.isfinite(offset_m[..., 0])
    azimuth_deg, elevation_deg = np.degrees(sight.angles_rad(offset_m[looked]))
    in_view = sight.in_view(sensor, azimuth_deg)
    range_m, caught = np.linalg.norm(offset_m[looked], axis=1)[in_view], caught[looked][in_view]
    if not caught.any():
        return unfitted
    judged = _known(errors).any(axis=1)
    clutter = (judged & ~hit.any(axis=1)).sum() / looked.any(axis=1).sum()

    bias, sigma = (dict(zip(by_column, each.tolist(), strict=True)) for each in (biases, sigmas))
    if abs(bias.get("azimuth_deg", 0)) > MOST_BIAS_DEG:
        return unfitted
    values = _detection_rate(sensor, range_m, elevation_deg[in_view], caught)
    values["clutter_per_scan"] = clutter
    values |= {f"bias_{name}": bias[name] for name in COLUMNS[:3] if name in bias}
    for key, names in _SIGMAS.items():
        if own := [sigma[name] for name in names if name in sigma]:
            values[key] = np.sqrt(np.mean(np.square(own)))
    measures = [_MEASURES[name] for name in by_column if name in _MEASURES]
    measures += [what for what, name in _EXTRAS.items() if np.isfinite(rows[name]).any()]
    measures += ["class"] * bool((rows["class_index"] >= 0).any())
    rounded: dict[str, Any] = {key: float(f"{value:.4g}") for key, value in values.items()}
    behaviour = Behaviour(match=sensor.id, measures=measures, **rounded)
    misses = {name: each[hit] for name, each in by_column.items()}
    return Fit(
        sensor.id, int(found.sum()), int(hit.sum()), behaviour, np.c_[range_m, caught], misses
    )


def _detection_rate(
    sensor: Sensor, range_m: Array, elevation_deg: Array, caught: Array
) -> dict[str, float]:
    """Likeliest reach and best chance. Of reaches that fit alike, that nearest the stated."""
    best = np.linspace(0.01, 0.99, 99)[:, None]
    some = slice(None, None, len(range_m) // 5000 + 1)
    tried = []
    for octaves in np.arange(-4, 2.01, 0.125):
        reach_m = min(max(sensor.max_range_m * 2**octaves, 1), 5e5)
        model = sensor.model_copy(update={"max_range_m": reach_m})
        chance = best * detection.detection_probability(model, range_m[some], elevation_deg[some])
        fit = np.log(np.where(caught[some], chance, 1 - chance) + 1e-4).sum(axis=1)
        tried.append((fit.max() - abs(octaves), reach_m, best[fit.argmax(), 0]))
    _, reach_m, p_detect = max(tried)
    return {"max_range_m": reach_m, "p_detect": p_detect}


def as_yaml_data(fits: Sequence[Fit]) -> dict[str, Any]:
    entries = []
    for behaviour in filter(None, (fit.behaviour for fit in fits)):
        entry = behaviour.model_dump(mode="json", exclude_unset=True)
        entries.append(
            {k: v[0] if k == "match" or k.startswith("bias") else v for k, v in entry.items()}
        )
    return {"version": 1, "sensors": entries}
