"""What one simulated sensor reports, in its own frame and clock.

First come the looks, one for each scan and each target then in the air. Those that are detected
join the clutter as echoes, and every echo is then measured in the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Records
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import LIGHT_MPS
from vedette.messages.sensing import CLASSES, CONDITION, blank_observations
from vedette.sensing import detection, sight, sound
from vedette.sensing.environment import Signature
from vedette.sensing.sight import angles_rad, direction
from vedette.sensor_ingest.mounting import Mounting
from vedette.sim.flights import Flight
from vedette.sim.outlook import Outlook
from vedette.sim.scenario import Scenario
from vedette.site.model import Site
from vedette.site.sensor import Sensor

NO_TARGET = -1
CLUTTER_CONFIDENCE = 0.8
CLUTTER_TOP_DEG = {"camera": 45, "acoustic": 45, "radar": 15, "rf": 15, "position": 5}
CLUTTER_RATE_MPS = 5.0
REPEAT_S = 1.0  # between reports of the wind and light


class Echoes(NamedTuple):
    scan: Ints
    flight: Ints  # or NO_TARGET
    offset_m: Array  # from the sensor, when the signal left
    range_rate_mps: Array


def _joined(parts: Sequence[Echoes]) -> Echoes:
    return Echoes(*map(np.concatenate, zip(*parts, strict=True)))


def _only(echoes: Echoes, kept: NDArray[np.bool_]) -> Echoes:
    return Echoes(*(column[kept] for column in echoes))  # type: ignore[arg-type]


def _during(time_s: Array, intervals: Sequence[tuple[float, float]]) -> NDArray[np.bool_]:
    inside = np.zeros(len(time_s), bool)
    for from_s, to_s in intervals:
        inside[slice(*np.searchsorted(time_s, (from_s, to_s)))] = True
    return inside


def _axes(sensor: Sensor) -> Array:
    """Columns: the sensor's right, forward and up, in the site's frame."""
    turned_deg = [Mounting(sensor).turn(*axis) for axis in ((90, 0), (0, 0), (0, 90))]
    return direction(*np.radians(turned_deg).T).T


class SimulatedSensor:
    def __init__(
        self,
        scenario: Scenario,
        site: Site,
        index: int,
        flights: Sequence[Flight],
        random: np.random.Generator,
    ) -> None:
        self._scenario, self._site, self._index = scenario, site, index
        self._flights, self._random = flights, random
        self._outlook = outlook = Outlook(scenario, site, site.sensors[index])
        self._sensor = sensor = outlook.sensor
        self._behaviour = behaviour = outlook.behaviour
        self._measures = behaviour.measurements(sensor)
        self._weather = outlook.weather
        phase_s = random.uniform(0, 1 / sensor.rate_hz)
        phase_s = phase_s if behaviour.phase_s is None else behaviour.phase_s
        scans_s = np.arange(phase_s, scenario.duration_s, 1 / sensor.rate_hz).round(4)
        self._scans_s = scans_s[~_during(scans_s, behaviour.silent_s)]

    def observe(self) -> tuple[Records, Ints]:
        """Its rows, and the flight behind each."""
        echoes = _joined([self._detected(self._looks()), self._clutter()])
        rows = self._measured(echoes)
        places = [rows[name] for name in ("azimuth_deg", "tdoa_s", "east_m")]
        kept = np.isfinite(places).any(axis=0)
        empty = np.flatnonzero(np.bincount(echoes.scan[kept], minlength=len(self._scans_s)) == 0)
        empty = empty if self._behaviour.empty_scans else empty[:0]
        rows = np.concatenate([rows[kept], blank_observations(len(empty))])
        rows["time_ns"] = self._own_clock_ns(self._scans_s[np.r_[echoes.scan[kept], empty]])
        rows["sensor"] = self._index
        return rows, np.r_[echoes.flight[kept], np.full(len(empty), NO_TARGET)]

    def conditions(self) -> Records:
        """If the scenario has weather, cameras report the light and microphones the wind."""
        kind = self._sensor.kind
        if not self._scenario.weather or kind not in ("camera", "acoustic"):
            return np.zeros(0, CONDITION)
        time_s = np.arange(0, self._scenario.duration_s, REPEAT_S)
        time_s = time_s[~_during(time_s, self._behaviour.silent_s)]
        weather, rows = self._weather.at(time_s), np.zeros(len(time_s), CONDITION)
        rows["time_ns"], rows["sensor"] = self._own_clock_ns(time_s), self._index
        rows["wind_mps"] = weather.wind_mps if kind == "acoustic" else np.nan
        rows["light_lux"] = weather.light_lux if kind == "camera" else np.nan
        rows["backlit"] = weather.backlit if kind == "camera" else -1
        return rows

    def identities(self, flight: Ints) -> Ints:
        """For each of its rows, the flight whose identity it carries, or NO_TARGET."""
        named = np.array([*(bool(each.identity) for each in self._flights), False])
        return np.where(named[flight] & ("identity" in self._measures), flight, NO_TARGET)

    def _own_clock_ns(self, time_s: Array) -> Ints:
        micros = np.rint(time_s * 1e6).astype(np.int64) - round(self._sensor.clock_offset_s * 1e6)
        return micros * (SECOND_NS // 10**6)

    def _looks(self) -> Echoes:
        sensor, none = self._sensor, np.empty(0, np.int64)
        parts = [Echoes(none, none, np.empty((0, 3)), np.empty(0))]
        for number, flight in enumerate(self._flights):
            if self._behaviour.broadcasts_only and not flight.identity:
                continue
            reached_s = [self._arrival_s(flight, at_s) for at_s in (flight.start_s, flight.end_s)]
            scan = np.arange(*np.searchsorted(self._scans_s, reached_s))
            left_s = self._emission_s(flight, self._scans_s[scan])
            offset_m = flight.place_m(left_s) - sensor.enu_m
            range_m = np.maximum(np.linalg.norm(offset_m, axis=1), 1e-6)
            rate_mps = (flight.place_m(left_s, 1) * offset_m).sum(axis=1) / range_m
            parts.append(Echoes(scan, np.full(len(scan), number), offset_m, rate_mps))
        return _joined(parts)

    def _travel_s(self, flight: Flight, left_s: Array) -> Array:
        range_m = np.linalg.norm(flight.place_m(left_s) - self._sensor.enu_m, axis=-1)
        return np.asarray(range_m / sound.speed_mps(self._weather.at(left_s).temperature_c))

    def _arrival_s(self, flight: Flight, left_s: float) -> float:
        slow = self._sensor.kind == "acoustic"
        return left_s + (float(self._travel_s(flight, np.array(left_s))) if slow else 0)

    def _emission_s(self, flight: Flight, arrival_s: Array) -> Array:
        """Each pass shrinks the error by the Mach number."""
        left_s = arrival_s
        for _ in range(200 if self._sensor.kind == "acoustic" else 0):
            before_s = np.clip(left_s, flight.start_s, flight.end_s)
            left_s = arrival_s - self._travel_s(flight, before_s)
            if np.abs(left_s - before_s).max(initial=0) < 1e-4:
                break
        return left_s

    def _signatures(self, looks: Echoes) -> Signature:
        signatures = np.array([flight.signature for flight in self._flights]).reshape(-1, 4)
        return Signature(*signatures[looks.flight].T)

    def _detected(self, looks: Echoes) -> Echoes:
        time_s = self._scans_s[looks.scan]
        chance = self._outlook.chance(time_s, looks.offset_m, self._signatures(looks))
        chance *= ~_during(self._scans_s, self._behaviour.occluded_s)[looks.scan]
        found = _only(looks, self._random.random(len(chance)) < chance)
        return _only(found, self._outlook.sees(found.offset_m))

    def _clutter(self) -> Echoes:
        sensor, random = self._sensor, self._random
        expected = self._outlook.clutter(self._scans_s)
        scan = np.repeat(np.arange(len(expected)), random.poisson(expected))
        count = len(scan)
        azimuth_deg = sensor.heading_deg + (sensor.fov_deg or 360) * (random.random(count) - 0.5)
        elevation_deg = random.uniform(0, CLUTTER_TOP_DEG[sensor.kind], count)
        ray = direction(np.radians(azimuth_deg), np.radians(elevation_deg))
        offset_m = ray * sensor.max_range_m * random.uniform(0.02, 1, (count, 1))
        rate_mps = random.normal(0, CLUTTER_RATE_MPS, count)
        clutter = Echoes(scan, np.full(count, NO_TARGET), offset_m, rate_mps)
        return _only(clutter, sight.in_view(sensor, azimuth_deg))

    def _measured(self, echoes: Echoes) -> Records:
        sensor, measures, noise = self._sensor, self._measures, self._random.normal
        rows = blank_observations(len(echoes.scan))
        if "azimuth" in measures:
            self._add_bearings(rows, echoes)
        if "range" in measures:
            axes = 3 if "elevation" in measures else 2
            range_m = np.linalg.norm(echoes.offset_m[:, :axes], axis=1)
            range_m = noise(range_m, detection.range_sigma_m(sensor, range_m))
            range_m = (range_m + self._random.uniform(*self._behaviour.bias_range_m)).round(3)
            rows["range_m"] = np.where(range_m > 0, range_m, np.nan)
        if "range_rate" in measures:
            rate_mps = noise(echoes.range_rate_mps, sensor.sigma_range_rate_mps)
            rows["range_rate_mps"] = rate_mps.round(3)
        if "position" in measures:
            # Clutter's index of -1 picks the last entry, here and for labels.
            lies_m = np.array([*(f.target.broadcast_offset_m for f in self._flights), (0, 0, 0)])
            place_m = noise(echoes.offset_m + sensor.enu_m + lies_m[echoes.flight], sensor.sigma_m)
            rows["east_m"], rows["north_m"], up_m = place_m.round(3).T
            rows["up_m"] = up_m if "height" in measures else np.nan
        if "tdoa" in measures and self._behaviour.reference_id != sensor.id:
            self._add_time_differences(rows, echoes)
        if "class" in measures:
            self._add_labels(rows, echoes)
        return rows

    def _add_bearings(self, rows: Records, echoes: Echoes) -> None:
        sensor, behaviour, random = self._sensor, self._behaviour, self._random
        sigma_deg = self._outlook.sigma_deg(self._scans_s[echoes.scan])
        azimuth, elevation = angles_rad(echoes.offset_m @ _axes(sensor))
        miss_deg = random.normal(0, 1, (2, len(rows))) * sigma_deg + self._drift_deg(echoes.scan)
        # Turning the ray, rather than adding to its angles, is right overhead too.
        ray = direction(azimuth, elevation + np.radians(miss_deg[0]))
        right = direction(azimuth + np.pi / 2, np.zeros(len(rows)))
        sideways = np.radians(miss_deg[1])[:, None]
        ray = ray * np.cos(sideways) + right * np.sin(sideways)
        azimuth_deg, elevation_deg = np.degrees(angles_rad(ray))
        azimuth_deg += random.uniform(*behaviour.bias_azimuth_deg)
        rows["azimuth_deg"] = (azimuth_deg.round(4) % 360).round(4)
        if "elevation" in self._measures:
            elevation_deg += random.uniform(*behaviour.bias_elevation_deg)
            rows["elevation_deg"] = elevation_deg.clip(-90, 90).round(4)

    def _drift_deg(self, scan: Ints) -> Array | float:
        """A Gauss-Markov process on each axis, the same for every target in a scan."""
        if not self._behaviour.drift_deg:
            return 0.0
        kept = np.exp(-1 / (self._sensor.rate_hz * self._behaviour.drift_s))
        steps = self._random.normal(0, self._behaviour.drift_deg, (2, len(self._scans_s)))
        steps[:, 1:] *= np.sqrt(1 - kept**2)
        return np.asarray(scipy.signal.lfilter([1], [1, -kept], steps)[:, scan])

    def _add_time_differences(self, rows: Records, echoes: Echoes) -> None:
        reference = self._site.sensor_index[str(self._behaviour.reference_id)]
        apart_m = np.subtract(self._sensor.enu_m, self._site.sensors[reference].enu_m)
        here_m, there_m = np.linalg.norm([echoes.offset_m, echoes.offset_m + apart_m], axis=2)
        tdoa_s = self._random.normal((here_m - there_m) / LIGHT_MPS, self._sensor.sigma_tdoa_s)
        both = echoes.flight == NO_TARGET
        looks = _only(echoes, ~both)
        chance = Outlook(self._scenario, self._site, self._site.sensors[reference]).signal(
            self._scans_s[looks.scan], looks.offset_m + apart_m, self._signatures(looks)
        )
        both[~both] = self._random.random(len(chance)) < chance
        rows["tdoa_s"][both], rows["reference"][both] = tdoa_s[both].round(13), reference

    def _add_labels(self, rows: Records, echoes: Echoes) -> None:
        """A drone is mistaken for a bird, and all else for a drone. Clutter is either, evenly.

        The confidence stays that of good conditions: a classifier does not know when it is worse.
        """
        drone, bird = CLASSES.index("drone"), CLASSES.index("bird")
        targets = [flight.target for flight in self._flights]
        truly = np.array([*(CLASSES.index(t.class_) for t in targets), drone])[echoes.flight]
        error = np.array([*(t.label_error for t in targets), 0.5])[echoes.flight]
        claimed = np.where(echoes.flight == NO_TARGET, CLUTTER_CONFIDENCE, 1 - error)
        rows["confidence"] = claimed.clip(0.5, 0.99).round(2)
        error_now = self._outlook.label_error(self._scans_s[echoes.scan], error)
        wrong = self._random.random(len(rows)) < error_now
        rows["class_index"] = np.where(wrong, np.where(truly == drone, bird, drone), truly)
