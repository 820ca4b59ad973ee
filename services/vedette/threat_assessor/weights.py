"""How much each sensor's word counts, given the wind and light at its node."""

import math
from statistics import median

import numpy as np

from vedette.arrays import Array, Records
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import SOUND_MPS
from vedette.messages.sensing import Conditions
from vedette.site.model import Site

LOOKS_HZ = 5.0  # a node's independent looks a second, however fast its sensors scan
LEAST_WEIGHT = 0.2
CALM_MPS, GALE_MPS = 5.0, 15.0
DARK_LUX, LIGHT_LUX = 1.0, 100.0
BACKLIT_WEIGHT = 0.3
READING_LIFE_NS = 600 * SECOND_NS
SHARED_ERROR_M = 30.0  # nodes this far apart have 1/e of their errors in common

WITNESS = np.dtype(
    [
        ("weight", "f8"),
        ("looks_hz", "f8"),
        ("fresh_s", "f8"),  # an observation older than this no longer shows that it sees a track
        ("node", "i4"),
        ("relays", "i4"),  # 1 if it only passes on what aircraft say of themselves
    ]
)


def wind_weight(wind_mps: float) -> float:
    return float(np.interp(wind_mps, (CALM_MPS, GALE_MPS), (1, LEAST_WEIGHT)))


def light_weight(light_lux: float) -> float:
    stops = math.log(max(light_lux, DARK_LUX) / DARK_LUX)
    return float(np.interp(stops, (0, math.log(LIGHT_LUX / DARK_LUX)), (LEAST_WEIGHT, 1)))


def shared_error(site: Site) -> Array:
    """For each pair of nodes, from 1 in the same place to 0 far apart."""
    places_m = np.array(
        [np.mean([s.enu_m for s in node.sensors] or [(0, 0, 0)], axis=0) for node in site.nodes]
    )
    apart_m = np.linalg.norm(places_m[:, None] - places_m, axis=-1)
    return np.asarray(np.exp(-((apart_m / SHARED_ERROR_M) ** 2)))


class Witnesses:
    """The site's sensors as WITNESS rows, kept up to date with every node's readings."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._nodes = {node.id: index for index, node in enumerate(site.nodes)}
        self._readings: dict[str, tuple[int, Conditions]] = {}
        self.review_ns: float = math.inf  # when `reweigh` is next needed
        self.rows: Records = np.zeros(len(site.sensors), WITNESS)
        for index, sensor in enumerate(site.sensors):
            travel_s = sensor.max_range_m / SOUND_MPS if sensor.kind == "acoustic" else 0
            fresh_s = 0.4 + 2 / sensor.rate_hz + travel_s
            node = self._nodes[site.sensor_nodes[index]]
            self.rows[index] = (1, min(sensor.rate_hz, LOOKS_HZ), fresh_s, node, 0)

    def take(self, now_ns: int, reading: Conditions) -> bool:
        """False for a node that is not in the site."""
        if reading.origin not in self._nodes:
            return False
        self._readings[reading.origin] = (now_ns + READING_LIFE_NS, reading)
        self.review_ns = now_ns
        return True

    def note_claim(self, sensor_id: str) -> None:
        """A position that comes with an identity was broadcast, and not measured."""
        index = self._site.sensor_index.get(sensor_id)
        if index is not None and self._site.sensors[index].kind == "position":
            self.rows["relays"][index] = 1

    def reweigh(self, now_ns: int) -> None:
        self._readings = {node: kept for node, kept in self._readings.items() if kept[0] > now_ns}
        self.review_ns = min((until for until, _ in self._readings.values()), default=math.inf)
        readings = [reading for _, reading in self._readings.values()]
        by_wind = {r.origin: wind_weight(r.wind_mps) for r in readings if r.wind_mps is not None}
        by_light = {
            r.origin: light_weight(r.light_lux) for r in readings if r.light_lux is not None
        }
        backlit = {(r.origin, sensor_id) for r in readings for sensor_id in r.backlit}
        # One anemometer serves a site: a node with no reading of its own takes the others'.
        usual_wind, usual_light = median(by_wind.values() or [1]), median(by_light.values() or [1])
        weights = []
        for sensor, node in zip(self._site.sensors, self._site.sensor_nodes, strict=True):
            weight = 1.0
            if sensor.kind == "acoustic":
                weight = by_wind.get(node, usual_wind)
            elif sensor.kind == "camera" and sensor.band == "visible":
                weight = by_light.get(node, usual_light)
            weights.append(min(weight, BACKLIT_WEIGHT) if (node, sensor.id) in backlit else weight)
        self.rows["weight"] = weights
