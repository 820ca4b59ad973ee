"""The level that a camera searches: which of its tiles a picture shows, and where a thing lies."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.lookout.poses import Pose
from vedette.lookout.shots import Shot, Thing
from vedette.sensing.sight import Prism, hidden
from vedette.site.model import Site
from vedette.site.risk import ScoutCamera

SIZES = (0.4, 4)  # the smallest and the largest drone, beside a usual one
_LEAST_SLOPE = 0.1  # a flatter ray says little of where it meets the level


class Level:
    def __init__(self, site: Site, camera: ScoutCamera) -> None:
        assert site.risk_map is not None
        self.up_m = site.risk_map.target_up_m if camera.target_up_m is None else camera.target_up_m
        self._sensor, self._cell_m = camera.sensor("scout"), site.risk_map.cell_m
        self._error_m, self._error_rad = camera.error_m, math.radians(camera.error_deg)
        self._prisms = [Prism(np.array(each.polygon_m), each.top_m) for each in site.obstacles]
        # Seen from above, no wall is in the way of what lies under a roof.
        roofs = (p.polygon_m for p in site.obstacles if p.top_m > self.up_m)
        self._roofs = [shapely.Polygon(corners_m) for corners_m in roofs if len(corners_m) > 2]

    def likeliest_m(self, thing: Thing, pose: Pose) -> Array:
        """East and north: by stereo; else on the level, if its size allows; else by its size."""
        ray = pose.turn.apply(thing.ray)
        range_m = (self.up_m - pose.place_m[2]) / ray[2] if abs(ray[2]) > _LEAST_SLOPE else -1
        if not math.isnan(thing.range_m):
            range_m = thing.range_m
        elif not SIZES[0] < range_m / thing.guess_m < SIZES[1]:
            range_m = thing.guess_m
        return np.asarray(pose.place_m + ray * range_m)[:2]

    def possible(self, thing: Thing, pose: Pose, reach_m: float) -> shapely.Geometry:
        """It holds the centre of every cell in which the thing may be."""
        ray, above_m = pose.turn.apply(thing.ray), pose.place_m[2] - self.up_m
        far_m = min(reach_m, above_m / -ray[2]) if ray[2] < 0 < above_m else reach_m
        along_m = np.array([min(SIZES[0] * thing.guess_m, far_m), far_m])[:, None]
        ends_m = pose.place_m[:2] + along_m * ray[:2]
        margin_m = self._error_m + along_m * self._error_rad + self._cell_m / 2
        squares = shapely.box(*(ends_m - margin_m).T, *(ends_m + margin_m).T)
        return shapely.GeometryCollection(list(squares)).convex_hull

    def tiles(self, east_m: Array, north_m: Array, shot: Shot, pose: Pose) -> NDArray[np.bool_]:
        """Between these edges: those in the picture and in range; and those also in clear view."""
        corners_m = np.stack(np.broadcast_arrays(east_m, north_m[:, None], self.up_m), axis=-1)
        offset_m, lens = corners_m - pose.place_m, shot.lens
        range_m = np.maximum(np.linalg.norm(offset_m, axis=-1, keepdims=True), 1e-3)
        near = range_m[..., 0] <= shot.reach_m
        eye = self._sensor.model_copy(update={"position_m": tuple(pose.place_m)})
        near[near] = ~hidden(eye, corners_m[near], self._prisms)
        for roof in self._roofs:
            near[near] = ~shapely.contains_xy(roof, corners_m[near][:, :2])
        pixels = np.full((*near.shape, 2), np.nan)
        if near.any():
            pixels[near] = lens.pixels(pose.turn.apply((offset_m / range_m)[near], inverse=True))
        error_px = lens.focal_px * (self._error_rad + self._error_m / range_m)
        lows = np.min(_of_tiles(pixels - error_px), axis=0)
        highs = np.max(_of_tiles(pixels + error_px), axis=0)
        framed = ((lows >= 0) & (highs < lens.size)).all(axis=-1)
        sums, clear = shot.blind, framed.copy()
        to_patches = np.subtract(sums.shape[::-1], 1) / lens.size
        left, top = (lows[framed] * to_patches).astype(int).T
        right, foot = (highs[framed] * to_patches).astype(int).T + 1
        clear[framed] = sums[foot, right] + sums[top, left] == sums[foot, left] + sums[top, right]
        return np.array([framed, clear])


def _of_tiles(corners: Array) -> list[Array]:
    return [corners[:-1, :-1], corners[:-1, 1:], corners[1:, :-1], corners[1:, 1:]]
