"""Whether a place is in a sensor's view: its field of view, blind sectors and obstacles."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.geo import signed_deg
from vedette.site.sensor import Sensor


class Prism(NamedTuple):
    """Upright walls between corners (east, north), from the ground to `top_m`."""

    corners_m: Array
    top_m: float


def angles_rad(offset_m: Array) -> tuple[Array, Array]:
    """The azimuth and elevation of rows of east, north and up."""
    east, north, up = offset_m.T
    return np.arctan2(east, north), np.arctan2(up, np.hypot(east, north))


def direction(azimuth_rad: Array, elevation_rad: Array) -> Array:
    """Unit vectors, as rows of east, north and up."""
    level = np.cos(elevation_rad)
    return np.stack(
        [level * np.sin(azimuth_rad), level * np.cos(azimuth_rad), np.sin(elevation_rad)], axis=1
    )


def in_view(sensor: Sensor, azimuth_deg: Array) -> NDArray[np.bool_]:
    """By true azimuth. A blind sector runs clockwise from its first angle to its second."""
    off_axis_deg = np.abs(signed_deg(azimuth_deg - sensor.heading_deg))
    seen = off_axis_deg <= (sensor.fov_deg or 360) / 2
    for from_deg, to_deg in sensor.blind_deg:
        width_deg = 360 if to_deg - from_deg >= 360 else (to_deg - from_deg) % 360
        seen &= (azimuth_deg - from_deg) % 360 > width_deg
    return seen


def hidden(sensor: Sensor, places_m: Array, obstacles: Iterable[Prism]) -> NDArray[np.bool_]:
    """Whether the line to each place meets a wall. Radio gets round obstacles."""
    blocked = np.zeros(places_m.shape[:-1], bool)
    if sensor.kind in ("rf", "position"):
        return blocked
    east, north, up = np.moveaxis(places_m - sensor.enu_m, -1, 0)
    for corners_m, top_m in obstacles:
        starts = corners_m - sensor.enu_m[:2]
        for (x, y), (dx, dy) in zip(starts, np.roll(starts, -1, axis=0) - starts, strict=True):
            with np.errstate(divide="ignore", invalid="ignore"):  # a parallel line meets nothing
                crossing = east * dy - north * dx
                along_line = (x * dy - y * dx) / crossing
                along_wall = (x * north - y * east) / crossing
                below = sensor.enu_m[2] + along_line * up < top_m
            blocked |= below & (abs(along_line - 0.5) < 0.5) & (abs(along_wall - 0.5) <= 0.5)
    return blocked
