"""The places that a plan looks at: the watched area, the approaches to zones, and map grids."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.report.drawing import round_step
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.site.zone import Zone

MAX_APPROACHED = 8  # zones
MAX_CELLS = 250_000
CELLS_ACROSS = 130
REACH = 2.5  # times `max_range_m`: no sensor follows a drone beyond it
CLEARANCE_M = 2.0  # from a zone's floor or ceiling


class Grid(NamedTuple):
    """The cells' centres."""

    east_m: Array
    north_m: Array
    cell_m: float

    def places_m(self, up_m: float) -> Array:
        east_m, north_m = np.meshgrid(self.east_m, self.north_m)
        return np.column_stack([east_m.ravel(), north_m.ravel(), np.full(east_m.size, up_m)])


class Approaches(NamedTuple):
    """Straight, level flights at the middle of one zone."""

    zone: Zone
    aim_m: Array
    azimuth_deg: Array  # where each comes from
    edge_m: Array  # from the aim to where each enters
    out_m: Array  # from there to each sample, farthest first

    def at_m(self, out_m: Array) -> Array:
        """Places by approach and distance, from distances by approach or for all."""
        azimuth = np.radians(self.azimuth_deg)
        outward = np.column_stack([np.sin(azimuth), np.cos(azimuth), 0 * azimuth])
        return np.asarray(self.aim_m + (self.edge_m[:, None] + out_m)[..., None] * outward[:, None])


def outline(zone: Zone) -> Any:
    if zone.polygon_m:
        return shapely.Polygon(zone.polygon_m)
    return shapely.Point(zone.centre_m).buffer(zone.radius_m, 32)


def zones_in_reach(site: Site, sensors: Sequence[Sensor]) -> list[Zone]:
    """By priority, then nearness. Without any, the ground among the sensors stands for one."""
    places = shapely.points([sensor.enu_m[:2] for sensor in sensors])
    reach_m = REACH * np.array([sensor.max_range_m for sensor in sensors])
    away_m = [(zone, shapely.distance(outline(zone), places)) for zone in site.zones]
    near = [(zone, each_m.min()) for zone, each_m in away_m if (each_m < reach_m).any()]
    if near:
        return [zone for zone, _ in sorted(near, key=lambda pair: (-pair[0].priority, pair[1]))]
    hull = shapely.MultiPoint(places).convex_hull.buffer(10, 4)
    return [Zone(name="the ground among the sensors", polygon_m=hull.exterior.coords[:-1])]


def approaches(zone: Zone, sensors: Sequence[Sensor], up_m: float, step_deg: int) -> Approaches:
    """A drone that would pass over or under the zone is flown just inside its height instead."""
    shape = outline(zone)
    middle = shape.centroid if shape.contains(shape.centroid) else shape.representative_point()
    aim_m = np.array(middle.coords[0])
    azimuth_deg = np.arange(0.0, 360, step_deg)
    outward = np.column_stack([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))])
    rays = shapely.linestrings(np.stack([aim_m + 0 * outward, aim_m + shape.length * outward], 1))
    edge_m = shapely.hausdorff_distance(shapely.intersection(rays, shape), middle)
    far_m = max(math.dist(s.enu_m[:2], aim_m) + REACH * s.max_range_m for s in sensors)
    if zone.ceiling_m is not None:
        up_m = min(up_m, zone.ceiling_m - CLEARANCE_M)
    if zone.floor_m is not None:
        up_m = max(up_m, zone.floor_m + CLEARANCE_M)
    out_m = far_m * np.linspace(1, 0, 120 if step_deg < 10 else 48) ** 2
    return Approaches(zone, np.r_[aim_m, up_m], azimuth_deg, edge_m, out_m)


def grid_over(bounds_m: Any, cell_m: float | None = None, across: int = CELLS_ACROSS) -> Grid:
    """A square that holds west, south, east and north, with centres at multiples of the cell."""
    low_m, high_m = np.reshape(bounds_m, (2, 2))
    size_m = float((high_m - low_m).max())
    cell_m = cell_m or round_step(size_m / across / 1.5)
    count = math.ceil(size_m / cell_m) + 2
    if count**2 > MAX_CELLS:
        fitting_m = round_step(size_m / (math.sqrt(MAX_CELLS) - 3))
        raise InputError(
            f"--cell-m: {cell_m:g} m makes {count**2:,} cells, over the limit of {MAX_CELLS:,}; "
            f"{fitting_m:g} m would fit"
        )
    first = np.rint((low_m + high_m) / 2 / cell_m - (count - 1) / 2)
    east_m, north_m = (first[:, None] + np.arange(count)) * cell_m
    return Grid(east_m, north_m, cell_m)


def spread_over(area: Any, count: int) -> Array:
    """About so many places, evenly through an area: east and north."""
    parts = []
    for part in shapely.get_parts(area):
        step_m, (west, south, east, north) = math.sqrt(area.area / count), part.bounds
        step_m = max(step_m, math.sqrt((east - west) * (north - south) / (200 * count)))
        axes = (
            np.arange(west + step_m / 2, east, step_m),
            np.arange(south + step_m / 2, north, step_m),
        )
        places_m = np.reshape(np.meshgrid(*axes), (2, -1)).T
        places_m = places_m[shapely.contains_xy(part, *places_m.T)]
        parts.append(places_m if len(places_m) else np.array(part.representative_point().coords))
    return np.vstack(parts)


def buildings(site: Site, above_m: float = -math.inf) -> Any:
    """The ground under the obstacles that reach a height."""
    tall = [o.polygon_m for o in site.obstacles if o.top_m > above_m and len(o.polygon_m) > 2]
    return shapely.union_all([shapely.make_valid(shapely.Polygon(each)) for each in tall])
