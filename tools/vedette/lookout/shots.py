"""What one picture shows, and where in it a drone could have been found at all."""

from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from vedette.arrays import Array, Ints
from vedette.messages.twin import SensorTask
from vedette.sensing.environment import DRONE, Environment
from vedette.sensing.optical import picture_quality
from vedette.sensor_ingest.vision.exposure import FROZEN, light_of
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.lens import Lens, ray_of
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.site.risk import ScoutCamera

LEAST_SPAN_PX = 12  # of a drone, for a detector to be relied on
PATCH_PX = 16
SHIPPED_CLUTTER = 5.0  # grey levels. Against more, the shipped detector soon misses most drones
STILL = 0.05  # grey levels of change. A frozen picture that is compressed anew never quite repeats
_DARK, _BURNT = 40, 250


class Thing(NamedTuple):
    ray: Array  # in the camera's frame
    range_m: float  # by stereo, or NaN
    guess_m: float  # by its size, if it is a usual drone
    label: str
    confidence: float
    in_clutter: bool  # where most of what the detector gives is false


class Shot(NamedTuple):
    time_ns: int
    things: list[Thing]
    lens: Lens
    reach_m: float
    blind: Ints  # a summed-area table of the patches in which a drone would be missed
    plain: bool  # it has no detail at all
    problem: str


class Shooter:
    def __init__(self, camera: ScoutCamera, far_m: float, site_dir: Path) -> None:
        # A scout moves on, so every picture is searched whole, and a fault counts at once.
        sensor = camera.sensor("scout")
        seeing = sensor.seeing.model_copy(update={"search_hz": 1e6, "frozen_s": 1e-3})
        self._sensor = sensor.model_copy(update={"seeing": seeing, "max_range_m": far_m})
        self._eye, self._task = Eye(self._sensor, 0, site_dir), SensorTask(sensor_id=sensor.id)
        self._sharp_px = self._eye.sharp_px
        self._clutter = camera.max_clutter or (np.inf if seeing.model else SHIPPED_CLUTTER)
        self._lens = lru_cache(1)(partial(Lens, sensor))
        self._last: tuple[Picture, Array] = np.zeros(0), np.zeros((0, 4))

    def shoot(self, time_ns: int, picture: Picture) -> Shot:
        look, sensor = self._eye.look(time_ns, picture, self._task), self._sensor
        picture = picture[:, : picture.shape[1] // 2] if sensor.seeing.stereo else picture
        height, width = picture.shape[:2]
        lens, shrink = self._lens(width, height), min(1, self._sharp_px / max(width, height))
        span_px_m, light = DRONE.size_m * lens.focal_px, light_of(picture)
        quality = picture_quality(Environment(light_lux=light.lux), sensor.band == "thermal")
        reach_m = float(min(sensor.max_range_m, span_px_m * shrink / LEAST_SPAN_PX) * quality**0.5)

        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
        patches = -(-width // PATCH_PX), -(-height // PATCH_PX)
        level, roughness = (
            cv2.resize(values, patches, interpolation=cv2.INTER_AREA)
            for values in (grey, np.square(grey - cv2.blur(grey, (PATCH_PX + 1,) * 2)))
        )
        busy = roughness > self._clutter**2
        blind = busy | (level > _BURNT) | ((level < _DARK) & (sensor.band == "visible"))
        sums = np.asarray(cv2.integral(blind.astype(np.uint8)), np.int64)

        middle = grey[height // 8 : -height // 8 : 2, ::2]  # a clock may tick above or below
        (last, boxes), self._last = self._last, (middle, look.boxes)
        still = middle.shape == last.shape and bool(np.abs(middle - last).mean() < STILL)
        things = [
            Thing(
                ray_of(*s[:2]),
                s.range_m,
                span_px_m / box[2:].max(),
                s.label,
                s.confidence,
                _amid(busy, box),
            )
            for s, box in zip(look.seen, look.boxes, strict=True)
            if not (still and (abs(boxes - box)[:, :2] < 1).all(axis=1).any())
        ]
        problem = look.problem or FROZEN * still
        return Shot(time_ns, things, lens, reach_m, sums, bool(level.std() < 1), problem)


def _amid(busy: Picture, box: Array) -> bool:
    """Far enough around it that its own outline counts for little."""
    (x, y), reach = (box[:2] // PATCH_PX).astype(int), int(2 * box[2:].max() / PATCH_PX) + 3
    return bool(busy[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach].mean() > 1 / 3)
