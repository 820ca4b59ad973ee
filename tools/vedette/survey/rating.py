"""How good a set of sensors is for a site, in a few figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely

from vedette.arrays import Array
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.site.zone import Zone
from vedette.survey import ground, watch
from vedette.survey.watch import Conditions

# A new track warns after this long, or the longer time if its error is over ROUGH_M.
WARNS_AFTER_S, ROUGH_WARNS_AFTER_S, ROUGH_M = 2.0, 6.0, 10.0
SMOOTHING_S = 2.0  # by which the averaged chance of entry lags the horizon


@dataclass(frozen=True)
class Intruder:
    up_m: float
    speed_mps: float = 20.0
    conditions: Conditions = Conditions()  # noqa: RUF009


class Timing(NamedTuple):
    """For each approach to one zone. Times are before entry, and zero if it enters first."""

    approaches: ground.Approaches
    first_track_m: Array  # from the zone's edge
    notice_s: Array  # of the first track, which is an advisory
    warning_s: Array
    held: Array  # the share of the way in from there that is tracked


class Rating(NamedTuple):
    tracked: float  # the share of the watched area
    error_m: float  # the median where it is tracked, or NaN
    timings: list[Timing]
    score: float  # from 0 to 100
    track_chance: Array  # at each place in the watched area

    @property
    def notices_s(self) -> Array:
        return np.concatenate([timing.notice_s for timing in self.timings])


class Course:
    """The places on which layouts are compared. A rough course is for searching."""

    def __init__(
        self, site: Site, zones: Sequence[Zone], intruder: Intruder, rough: bool = False
    ) -> None:
        self._site, self._intruder = site, intruder
        self.margin_m = site.threat.horizon_s * intruder.speed_mps
        shapes = [ground.outline(zone).simplify(1).buffer(self.margin_m) for zone in zones]
        self.area: Any = shapely.union_all(shapes)
        places_m = ground.spread_over(self.area, 700 if rough else 4000)
        free = ~shapely.contains_xy(ground.buildings(site, intruder.up_m), *places_m.T)
        places_m = places_m[free] if free.any() else places_m
        self._count = len(places_m)
        self._last_sums, self._last_m = np.full((1, 1), np.nan), np.empty(self._count)
        approached = zones[: ground.MAX_APPROACHED]
        step_deg = 5 if not rough else 15 if len(approached) < 3 else 45
        self._fans = [
            ground.approaches(z, site.sensors, intruder.up_m, step_deg) for z in approached
        ]
        level = np.column_stack([places_m, np.full(len(places_m), intruder.up_m)])
        self._places_m = np.vstack([level, *(f.at_m(f.out_m).reshape(-1, 3) for f in self._fans)])

    def sums(self, sensors: Iterable[Sensor]) -> Array:
        return watch.sums_of(self._site, sensors, self._places_m, self._intruder.conditions)

    def rate(self, sums: Array) -> Rating:
        """Half the score is for tracks and their accuracy, and half for notice."""
        chance, threat = watch.track_chance(sums), self._site.threat
        timings, start = [], self._count
        for fan in self._fans:
            end = start + len(fan.azimuth_deg) * len(fan.out_m)
            timings.append(self._timing(fan, sums[start:end], chance[start:end]))
            start = end
        chance = chance[: self._count]
        error_m = self._errors_m(sums[: self._count])
        worth = chance * (0.5 + 0.5 / (1 + error_m / threat.response_sigma_m))
        notice_s = np.concatenate([timing.notice_s for timing in timings])
        score = 50 * (worth.mean() + (notice_s / (notice_s + threat.horizon_s / 2)).mean())
        held = chance >= 0.5
        median_m = float(np.median(error_m[held])) if held.any() else np.nan
        return Rating(float(held.mean()), median_m, timings, float(score), chance)

    def _errors_m(self, sums: Array) -> Array:
        """A search changes few places from one try to the next, so only those are worked out."""
        new = (sums != self._last_sums).any(axis=1)
        self._last_m[new] = watch.best_known_m(*watch.errors_m(sums[new], watch.STEADY)[0])
        self._last_sums = sums.copy()
        return self._last_m

    def _timing(self, fan: ground.Approaches, sums: Array, chance: Array) -> Timing:
        chance, speed_mps = chance.reshape(-1, len(fan.out_m)), self._intruder.speed_mps
        each, first = np.arange(len(chance)), (chance >= 0.5).argmax(axis=1)
        before = np.maximum(first - 1, 0)
        rise = np.maximum(chance[each, first] - chance[each, before], 1e-9)
        share = ((chance[each, first] - 0.5) / rise).clip(0, 1)
        reached_m = fan.out_m[first] + share * (fan.out_m[before] - fan.out_m[first])
        there = sums[each * len(fan.out_m) + first]
        out_m = (reached_m - speed_mps * watch.confirmation_s(there)).clip(0)
        out_m *= chance[each, first] >= 0.5
        rough = watch.errors_m(there, watch.WEAVING)[0][1] > ROUGH_M
        # It can warn only while tracked, and near enough to enter within the horizon.
        horizon_m = speed_mps * max(self._site.threat.horizon_s - SMOOTHING_S, 0)
        again_m = np.where(chance >= 0.5, fan.out_m, 0)
        at_horizon = chance[:, np.argmax(fan.out_m <= horizon_m)] >= 0.5
        near_m = np.where(at_horizon, horizon_m, (again_m * (fan.out_m <= horizon_m)).max(axis=1))
        proven_m = out_m - speed_mps * np.where(rough, ROUGH_WARNS_AFTER_S, WARNS_AFTER_S)
        stretch_m = -np.gradient(fan.out_m) * (fan.out_m <= out_m[:, None])
        held = (chance * stretch_m).sum(axis=1) / stretch_m.sum(axis=1) * (out_m > 0)
        warning_s = np.minimum(near_m, proven_m).clip(0) / speed_mps
        return Timing(fan, out_m, out_m / speed_mps, warning_s, held)
