"""The report's geometry, as SVG attributes. The plan is in metres, with y running south."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.site.zone import Ring, Zone
from vedette.tables.paths import Paths

MAX_POINTS = 24_000  # of all nodes' tracks together
MAX_LINES = 2_400
MAX_ZONES = 300
MAX_ZONE_CORNERS = 20_000
COLOURS = 8
_TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)


@dataclass(frozen=True)
class Line:
    """An unbroken stretch of one track. The page's script reads the times from `profile`."""

    name: str
    colour: int
    plan: str  # points of east and south
    profile: str  # points of time and depth, one for each in `plan`
    from_s: float
    until_s: float
    highest_m: float
    speed_mps: float  # the median
    sigma_m: float  # likewise


@dataclass(frozen=True)
class NodeTracks:
    lines: list[Line]
    count: int  # of tracks, drawn or not
    left_out: int  # lines


@dataclass(frozen=True)
class Plan:
    box: tuple[float, float, float, float]
    zones: list[tuple[Zone, str, tuple[float, float]]]  # with its outline, and its label's place
    nodes: dict[str, tuple[float, float]]
    links: list[tuple[tuple[float, float], tuple[float, float]]]
    views: list[str]  # outlines of what the sensors can see
    obstacles: list[str]  # their corners


@dataclass(frozen=True)
class Heights:
    top_m: float
    range_m: float
    levels: list[tuple[float, float]]  # percent from the top, and metres
    moments: list[tuple[float, float]]  # percent from the left, and seconds


def draw_tracks(tracks: Paths, node_ids: Sequence[str], zero_ns: int) -> dict[str, NodeTracks]:
    index = {node_id: position for position, node_id in enumerate(tracks.nodes)}
    return {
        node_id: _node_tracks(tracks, index.get(node_id, -1), zero_ns, share=len(node_ids))
        for node_id in node_ids
    }


def _node_tracks(tracks: Paths, node: int, zero_ns: int, share: int) -> NodeTracks:
    rows = np.flatnonzero(tracks.node == node)
    if not len(rows):
        return NodeTracks([], 0, 0)
    rows = rows[np.lexsort((tracks.time_ns[rows], tracks.name[rows]))]
    breaks = (np.diff(tracks.name[rows]) != 0) | (np.diff(tracks.time_ns[rows]) > SECOND_NS)
    stretches = list(pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(rows)]))
    longest = sorted(stretches, key=lambda ends: ends[0] - ends[1])[: MAX_LINES // share]
    stride = math.ceil(sum(stop - start for start, stop in longest) / (MAX_POINTS // share))
    lines = []
    for start, stop in longest:
        whole = rows[start:stop]
        some = np.append(whole[:-1:stride], whole[-1])
        east_m, north_m, up_m = tracks.position_m[some].T
        at_s = (tracks.time_ns[some] - zero_ns) / SECOND_NS
        name = int(tracks.name[whole[0]])
        lines.append(
            Line(
                tracks.names[name],
                name % COLOURS,
                points(east_m, -north_m),
                points(at_s, -up_m),
                float(at_s[0]),
                float(at_s[-1]),
                float(tracks.position_m[whole, 2].max()),
                _middle(np.linalg.norm(tracks.velocity_mps[whole], axis=1)),
                _middle(tracks.sigma_m[whole]),
            )
        )
    lines.sort(key=lambda line: (line.from_s, line.name))
    return NodeTracks(lines, len(np.unique(tracks.name[rows])), len(stretches) - len(longest))


def _middle(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])


def points(x: Array, y: Array) -> str:
    return ("%.1f,%.1f " * len(x) % tuple(np.column_stack([x, y]).ravel().tolist())).rstrip()


def draw_plan(site: Site, positions_m: Array) -> Plan:
    """Frames the sensors and tracks, and the zones that fit with them without dwarfing them."""
    places_m = np.array([sensor.enu_m[:2] for sensor in site.sensors] or [(0, 0)], float)
    points_m = np.vstack([places_m, positions_m[:, :2]])
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    centre_m, reach_m = (low_m + high_m) / 2, max(2 * float((high_m - low_m).max()), 1000)
    bounded = [(zone, _bounds_m(zone)) for zone in site.zones]
    bounded.sort(key=lambda pair: np.abs(np.clip(centre_m, *pair[1]) - centre_m).max())
    bounded = bounded[:MAX_ZONES]
    for _, bounds_m in bounded:
        if np.abs(bounds_m - centre_m).max() <= reach_m:
            low_m, high_m = np.minimum(low_m, bounds_m[0]), np.maximum(high_m, bounds_m[1])
    size_m = np.maximum(high_m - low_m, 20) + 0.16 * (high_m - low_m).max()
    (east_m, north_m), (width_m, depth_m) = (low_m + high_m) / 2, size_m
    box = np.round([east_m - width_m / 2, -north_m - depth_m / 2, width_m, depth_m], 1)

    corners = MAX_ZONE_CORNERS // max(len(bounded), 1)
    nodes = {
        node.id: _on_plan(np.mean([sensor.enu_m for sensor in node.sensors], axis=0))
        for node in site.nodes
        if node.sensors
    }
    linked = [(a, b) for a in nodes for b in site.neighbours[a] if a < b and b in nodes]
    return Plan(
        box=(box[0], box[1], box[2], box[3]),
        zones=[(zone, _outline(zone, corners), _label_place(zone)) for zone, _ in bounded],
        nodes=nodes,
        links=[(nodes[a], nodes[b]) for a, b in linked[:MAX_LINES]],
        views=[_view(sensor) for sensor in site.sensors],
        obstacles=[points(*(np.array(o.polygon_m) * (1, -1)).T) for o in site.obstacles],
    )


def _on_plan(place_m: Sequence[float] | Array) -> tuple[float, float]:
    return round(float(place_m[0]), 1), round(-float(place_m[1]), 1)


def _bounds_m(zone: Zone) -> Array:
    if zone.centre_m and zone.radius_m:
        return np.add(zone.centre_m, [[-zone.radius_m], [zone.radius_m]])
    corners_m = np.array(zone.polygon_m)
    return np.array([corners_m.min(axis=0), corners_m.max(axis=0)])


def _label_place(zone: Zone) -> tuple[float, float]:
    """On its northern edge."""
    if zone.centre_m and zone.radius_m:
        return _on_plan((zone.centre_m[0], zone.centre_m[1] + zone.radius_m))
    corners_m = np.array(zone.polygon_m)
    return _on_plan(corners_m[corners_m[:, 1] == corners_m[:, 1].max()].mean(axis=0))


def _outline(zone: Zone, corners: int) -> str:
    rings = [zone.polygon_m, *zone.holes_m] if zone.polygon_m else list(zone.holes_m)
    circle = _circle(zone.centre_m, zone.radius_m) if zone.centre_m and zone.radius_m else ""
    return circle + "".join(_ring(ring, max(corners // len(rings), 16)) for ring in rings)


def _ring(ring: Ring, corners: int) -> str:
    corners_m = np.array(ring)
    tolerance_m = 0.1
    while len(corners_m) > corners:
        import shapely

        line = shapely.LineString(corners_m).simplify(tolerance_m, preserve_topology=False)
        corners_m = np.array(line.coords)
        tolerance_m *= 2
    return f"M{points(corners_m[:, 0], -corners_m[:, 1])}Z"


def _circle(centre_m: Sequence[float], radius_m: float) -> str:
    (x, y), r = _on_plan(centre_m), round(radius_m, 1)
    return f"M{x - r:.1f},{y}a{r},{r} 0 1 0 {2 * r},0a{r},{r} 0 1 0 {-2 * r},0Z"


def _view(sensor: Sensor) -> str:
    r = round(sensor.max_range_m, 1)
    if sensor.fov_deg is None or sensor.fov_deg == 360:
        return _circle(sensor.enu_m, r)
    x, y = _on_plan(sensor.enu_m)
    edges = np.radians(sensor.heading_deg + np.array([-0.5, 0.5]) * sensor.fov_deg)
    left, right = points(x + r * np.sin(edges), y - r * np.cos(edges)).split()
    return f"M{x},{y}L{left}A{r},{r} 0 {int(sensor.fov_deg > 180)} 1 {right}Z"


def draw_heights(up_m: Array, zero_s: int, duration_s: float, dated: bool) -> Heights:
    low_m, high_m = float(up_m.min(initial=0)), float(up_m.max(initial=10))
    step_m = round_step((high_m - low_m) / 4)
    bottom, top = math.floor(low_m / step_m + 0.05), math.floor(high_m / step_m) + 1
    levels = [(100 * (top - n) / (top - bottom), n * step_m) for n in range(bottom, top + 1)]
    step_s = round_step(duration_s / 6)
    if dated:
        step_s = next((step for step in _TIME_STEPS_S if step >= duration_s / 6), step_s)
    moments_s = np.arange(-zero_s % max(step_s, 1), duration_s, max(step_s, 1)).tolist()
    moments = [(100 * at_s / duration_s, at_s) for at_s in moments_s]
    return Heights(top * step_m, (top - bottom) * step_m, levels, moments)


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)
