"""Where a quiet sensor would have found a drone, by the models of `vedette.sensing`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Records
from vedette.risk_map_aggregator.grid import Grid
from vedette.risk_map_aggregator.work import Work
from vedette.sensing.environment import REFERENCE, Environment
from vedette.sensing.sight import Prism, angles_rad, hidden, in_view
from vedette.site.model import Site
from vedette.site.risk import source_code
from vedette.site.sensor import Sensor

# A drone that one scan misses is mostly missed by the next. So a spell of quiet counts as one scan,
# never a sure one; and where a scan has less than an even chance, nothing is watched.
LEAST_PERCENT, MOST_PERCENT = 50, 90
_CACHE_BYTES, _CACHE_ENTRIES = 16 * 2**20, 8192

Percents: TypeAlias = NDArray[np.uint8]
Outlook: TypeAlias = tuple[int, int, int, int]  # a quiet row's source, wind, darkness and glare


def outlooks(quiet: Records) -> list[Outlook]:
    columns = (quiet[name].tolist() for name in ("source", "wind_mps", "darkness", "blinded"))
    return list(zip(*columns, strict=True))


class Coverage:
    def __init__(self, site: Site, grid: Grid) -> None:
        self._sensors = {source_code(sensor.id): sensor for sensor in site.sensors}
        self._prisms = [Prism(np.array(each.polygon_m), each.top_m) for each in site.obstacles]
        east_m, north_m = grid.block_centres_m()
        up_m = np.full(len(east_m), grid.settings.target_up_m)
        self._places_m = np.column_stack([east_m, north_m, up_m])
        self._seen: dict[str, NDArray[np.bool_]] = {}
        self._cache: dict[Outlook, Percents] = {}

    def best(self, sensors: set[Outlook]) -> Work[Percents]:
        """For each block, the best chance that any of these had; 0 where it is not watched."""
        best = np.zeros(len(self._places_m), np.uint8)
        for outlook in sensors:
            if (sensor := self._sensors.get(outlook[0])) is None:  # it has left the site file
                continue
            if (percents := self._cache.pop(outlook, None)) is None:
                percents = yield from self._percents(sensor, *outlook[1:])
            self._cache[outlook] = percents
            if len(self._cache) > min(_CACHE_BYTES // len(best), _CACHE_ENTRIES):
                del self._cache[next(iter(self._cache))]
            np.maximum(best, percents, out=best)
        return best

    def _percents(self, sensor: Sensor, wind_mps: int, darkness: int, glare: int) -> Work[Percents]:
        from vedette.sensing.detection import detection_probability

        if sensor.id not in self._seen:
            self._seen[sensor.id] = yield from self._sight(sensor)
        light_lux = REFERENCE.light_lux * 0.5**darkness
        environment = Environment(float(wind_mps), light_lux, float(glare > 0))
        percents = np.zeros(len(self._places_m), np.uint8)
        for some in _pieces(np.flatnonzero(self._seen[sensor.id])):
            offset_m = self._places_m[some] - sensor.enu_m
            range_m, elevation = np.linalg.norm(offset_m, axis=1), angles_rad(offset_m)[1]
            chance = detection_probability(
                sensor, range_m, np.degrees(elevation), environment=environment
            )
            percent = np.minimum(np.rint(100 * chance), MOST_PERCENT)
            percents[some] = np.where(percent >= LEAST_PERCENT, percent, 0)
            yield
        return percents

    def _sight(self, sensor: Sensor) -> Work[NDArray[np.bool_]]:
        offset_m = self._places_m - sensor.enu_m
        seen = in_view(sensor, np.degrees(angles_rad(offset_m)[0]))
        seen &= np.linalg.norm(offset_m, axis=1) <= sensor.max_range_m
        for prism in self._prisms:
            for some in _pieces(np.flatnonzero(seen)):
                seen[some] = ~hidden(sensor, self._places_m[some], [prism])
                yield
        return seen


def _pieces(blocks: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return [blocks[start : start + 4096] for start in range(0, len(blocks), 4096)]
