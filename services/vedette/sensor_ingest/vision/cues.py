"""Where in its picture a camera should look, going by what other sensors track."""

from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import Tracks
from vedette.sensor_ingest.mounting import Mounting
from vedette.sensor_ingest.vision.lens import Lens, ray_of
from vedette.site.sensor import Sensor

FRESH_S = 2.0
MAX_CUES = 8
LEAST_REACH_PX, MOST_REACH_PX = 16, 160


class Cue(NamedTuple):
    x: float
    y: float
    reach_px: float


class Cues:
    def __init__(self, sensor: Sensor, index: int) -> None:
        self._sensor, self._index = sensor, index
        turn = Mounting(sensor).turn
        self._axes = np.array([ray_of(*turn(*axis)) for axis in ((90, 0), (0, 0), (0, 90))])

    def at(self, time_ns: int, tracks: Tracks | None, lens: Lens) -> list[Cue]:
        """Nearest first. A track of this camera's alone gives none, or it would confirm itself."""
        if tracks is None:
            return []
        ahead_s = (time_ns - tracks.time_ns) / SECOND_NS + self._sensor.clock_offset_s
        others = tracks.support["track_row"][tracks.support["sensor"] != self._index]
        if abs(ahead_s) > FRESH_S or not len(others):
            return []
        rows = tracks.tracks[np.unique(others)]
        offset_m = rows["state"][:, :3] + ahead_s * rows["state"][:, 3:6] - self._sensor.enu_m
        range_m: Array = np.maximum(np.linalg.norm(offset_m, axis=1), 1e-3)
        pixels = lens.pixels(offset_m / range_m[:, None] @ self._axes.T)
        sigma_m = np.sqrt(np.trace(rows["covariance"][:, :3, :3], axis1=1, axis2=2))
        reach_px = 2 * lens.focal_px * (sigma_m / range_m + np.radians(self._sensor.sigma_deg))
        reach_px = np.clip(reach_px, LEAST_REACH_PX, MOST_REACH_PX)
        seen = ~np.isnan(pixels[:, 0]) & (range_m < 1.5 * self._sensor.max_range_m)
        nearest = [at for at in np.argsort(range_m) if seen[at]][:MAX_CUES]
        return [Cue(pixels[at, 0], pixels[at, 1], reach_px[at]) for at in nearest]
