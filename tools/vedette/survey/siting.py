"""What each node is worth, and where one more would do the most good."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components

from vedette.arrays import Array
from vedette.site.mesh import Node
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.site.zone import Zone
from vedette.survey import ground, watch
from vedette.survey.masts import masts_of
from vedette.survey.rating import Course, Rating

CANDIDATES = 70
BEYOND_M = 150.0  # the search goes this far outside the zones and nodes
HEADINGS = 6


class Loss(NamedTuple):
    node_id: str
    rating: Rating
    parts: int  # into which the mesh falls


class Addition(NamedTuple):
    like: str  # the node whose sensors it copies
    sensors: list[Sensor]
    rating: Rating
    tried_m: Array  # east and north of each place tried,
    gains: Array  # and the points that a node there adds to the score
    bounds: Any  # where it searched


def losses(site: Site, course: Course, whole: Array) -> Iterator[Loss]:
    """If the mesh splits, bearings cross only within a part, and the best part speaks for it."""
    ids = [node.id for node in site.nodes]
    linked = np.array([np.isin(ids, site.neighbours[node_id]) for node_id in ids])
    masts = masts_of(site.sensors)
    for index, node in enumerate(site.nodes):
        rest = np.delete(np.arange(len(ids)), index)
        count, part = connected_components(linked[np.ix_(rest, rest)]) if len(rest) else (0, [])
        if count <= 1:
            # Sums add from mast to mast, so one that it shares is worked out again without it.
            own = set(map(id, node.sensors))
            shared = [s for mast in masts if own & set(map(id, mast)) for s in mast]
            sums = whole - course.sums(shared) + course.sums(s for s in shared if id(s) not in own)
        else:
            groups = (rest[part == number] for number in range(count))
            each = [course.sums(s for at in g for s in site.nodes[at].sensors) for g in groups]
            best = np.argmax([watch.track_chance(one) for one in each], axis=0)
            sums = np.array(each)[best, np.arange(len(best))]
        yield Loss(node.id, course.rate(sums), count)


def usual_node(site: Site, counts: Callable[[Sensor], bool]) -> Node:
    """The first with the commonest kinds of sensor."""
    kits = {
        node.id: tuple(sorted(s.kind for s in node.sensors if counts(s))) for node in site.nodes
    }
    ((usual, _),) = Counter(kit for kit in kits.values() if kit).most_common(1)
    return next(node for node in site.nodes if kits[node.id] == usual)


def best_addition(
    site: Site, zones: Sequence[Zone], like: Node, rough: Course, course: Course
) -> Addition:
    """Tries an even spread of places, each turned several ways, then closes in on the best."""
    known = [shapely.Point(sensor.enu_m[:2]) for sensor in site.sensors]
    hull = shapely.GeometryCollection([*known, *map(ground.outline, zones)]).convex_hull
    bounds = hull.buffer(BEYOND_M, 8)
    free = bounds - ground.buildings(site).buffer(2)
    free = bounds if free.is_empty else free
    base = rough.sums(site.sensors)
    before = rough.rate(base).score

    def gain(place_m: Array, turn_deg: float) -> float:
        return rough.rate(base + rough.sums(_moved(like, place_m, turn_deg))).score - before

    aimed = any((sensor.fov_deg or 360) < 360 for sensor in like.sensors)
    turns_deg = np.arange(0, 360, 360 / HEADINGS) if aimed else np.zeros(1)
    tried_m = ground.spread_over(free, CANDIDATES)
    gains = np.array([[gain(place_m, turn) for turn in turns_deg] for place_m in tried_m])
    at, turn = np.unravel_index(gains.argmax(), gains.shape)
    best, most = np.r_[tried_m[at], turns_deg[turn]], gains.max()
    step = np.r_[np.full(2, np.sqrt(free.area / CANDIDATES)), 360 / HEADINGS]
    for _ in range(4):
        step /= 2
        for move in np.vstack([np.diag(step), -np.diag(step)]):
            trial = (best + move).round()
            allowed = (aimed or not move[2]) and shapely.contains_xy(free, *trial[:2])
            if allowed and (found := gain(trial[:2], trial[2])) > most:
                best, most = trial, found
    sensors = _moved(like, best[:2].round(), best[2])
    rating = course.rate(course.sums([*site.sensors, *sensors]))
    return Addition(like.id, sensors, rating, tried_m, gains.max(axis=1), bounds)


def _moved(node: Node, place_m: Array, turn_deg: float) -> list[Sensor]:
    """On one mast, at their old heights. Blind sectors belong to the old place."""
    return [
        sensor.model_copy(
            update={
                "position_m": (*place_m.tolist(), sensor.enu_m[2]),
                "heading_deg": float(sensor.heading_deg + turn_deg) % 360,
                "blind_deg": (),
            }
        )
        for sensor in node.sensors
    ]
