"""Suggests routes along which scouts would learn most.

A look at a cell is worth the mutual information between its answer and the truth, times how long
the cell has waited. By information alone, scouts would circle the likeliest places for ever. With
both, every place has its turn, and about as often as the root of its prior.

Scouts move on a lattice as wide as their footprint, a step at a time, in the order in which they
would arrive. Each heads for the place that is worth most for its distance, and uses up what it
passes, so they share the ground. Of steps that are as good, it takes the one with least left around
it: that follows the edge of what has been swept, and leaves few islands to come back for.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

import numpy as np

from vedette.arrays import Array
from vedette.messages.risk import Patrol, RiskView
from vedette.risk_map_aggregator.work import Work
from vedette.site.risk import RiskMap, Scout

MAX_STEPS = 400
_PATIENCE = 6  # steps. A place twice as good is worth going this far for
_AS_GOOD = 0.9
_JUST_SEEN = 0.01  # the share of its worth that a place keeps once a route has passed it
_STEPS = [(y, x, math.hypot(y, x)) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]

Place = tuple[float, float]


def information_bits(risk: Array, d: float, f: float) -> Array:
    """What one look is expected to tell, with these chances of a true and a false sighting."""
    found = risk * d + (1 - risk) * f
    return np.maximum(_entropy(found) - risk * _entropy(d) - (1 - risk) * _entropy(f), 0)


def _entropy(chance: Array | float) -> Array:
    p = np.clip(chance, 1e-15, 1 - 1e-15)
    return np.asarray(-p * np.log2(p) - (1 - p) * np.log2(1 - p))


@dataclass
class _Walk:
    scout: Scout
    waypoints_m: list[Place]
    at: tuple[int, int]
    heading: tuple[int, int] = (0, 0)
    time_s: float = 0
    bits: float = 0
    steps: int = 0


def suggest(
    view: RiskView, settings: RiskMap, scouts: Sequence[Scout], places_m: Mapping[str, Place]
) -> Work[tuple[Patrol, ...]]:
    """`places_m` has where scouts last reported, by id."""
    risk = view.cells["risk"].reshape(-1, view.columns).astype(float)
    age_s = view.cells["age_s"].reshape(risk.shape).astype(float)
    # A cell that was never looked at has waited longer than any that was.
    never_s = 2 * (np.nan_to_num(age_s).max() + settings.half_life_s)
    waited_s = np.nan_to_num(age_s + 1, nan=never_s)
    left = np.ones(risk.shape)  # the share of each block's worth that no route has yet taken
    west_m, south_m, east_m, north_m = settings.extent_m
    middle_m = (west_m + east_m) / 2, (south_m + north_m) / 2
    teams: dict[int, list[Scout]] = defaultdict(list)
    for scout in scouts:
        swath = _swath(scout, settings) * settings.cell_m / view.cell_m
        stride = scout.speed_mps * settings.patrol_s / view.cell_m / MAX_STEPS
        width = max(round(swath), int(stride))
        teams[max(min(width, max(risk.shape) // 3), 1)].append(scout)

    patrols = {}
    for width, team in sorted(teams.items(), reverse=True):
        lattice = _Lattice(view, settings, width)
        walks = [lattice.start(s, places_m.get(s.id) or s.base_m or middle_m) for s in team]
        left *= yield from lattice.sweep(walks, risk, waited_s, left)
        for walk in walks:
            if len(walk.waypoints_m) > 1:
                patrols[walk.scout.id] = Patrol(
                    scout_id=walk.scout.id,
                    kind=walk.scout.kind,
                    waypoints_m=tuple(walk.waypoints_m),
                    duration_s=round(walk.time_s, 1),
                    information_bits=round(walk.bits, 3),
                )
    return tuple(patrols[scout.id] for scout in scouts if scout.id in patrols)


def _swath(scout: Scout, settings: RiskMap) -> int:
    """In cells."""
    return 2 * int(scout.footprint_m / settings.cell_m) + 1


class _Lattice:
    """Squares of `width` blocks. Its arrays have a border of nothing, which no step enters."""

    def __init__(self, view: RiskView, settings: RiskMap, width: int) -> None:
        self._settings, self._width, self._side_m = settings, width, width * view.cell_m
        west_m, south_m, east_m, north_m = settings.extent_m
        shape = len(view.cells) // view.columns, view.columns
        self._starts = [np.arange(0, size, width) for size in shape]
        self._rows, self._columns = map(len, self._starts)
        self._north_m, self._east_m = (
            (low_m + np.minimum(low_m + self._side_m, high_m)) / 2
            for low_m, high_m in (
                (south_m + self._starts[0] * view.cell_m, north_m),
                (west_m + self._starts[1] * view.cell_m, east_m),
            )
        )
        y, x = np.ogrid[1 - self._rows : self._rows, 1 - self._columns : self._columns]
        self._nearness = 1 / (np.hypot(y, x) + _PATIENCE)
        self._nearness[self._rows - 1, self._columns - 1] = 0

    def start(self, scout: Scout, place_m: Place) -> _Walk:
        row, column = abs(self._north_m - place_m[1]), abs(self._east_m - place_m[0])
        return _Walk(scout, [place_m], (int(row.argmin()), int(column.argmin())))

    def sweep(self, walks: list[_Walk], risk: Array, waited_s: Array, left: Array) -> Work[Array]:
        """Extends the walks, and returns the share of each block's worth that they leave."""
        rates = [(w.scout.p_detect * w.scout.p_correct, w.scout.p_false) for w in walks]
        mean_d, mean_f = np.mean(rates, axis=0)
        bits = information_bits(risk, mean_d, mean_f)
        worth, bits = np.pad(self._means(bits * waited_s * left), 1), self._means(bits * left)
        unswept = np.ones(bits.shape)
        queue = [(0.0, index) for index in range(len(walks))]
        turns = count(1)
        while queue:
            walk, (d, _) = walks[index := heappop(queue)[1]], rates[index]
            if self._step(walk, worth):
                row, column = walk.at
                along = self._side_m / self._settings.cell_m
                cells = along * min(_swath(walk.scout, self._settings), along)
                walk.bits += bits.item(row, column) * unswept.item(row, column) * cells
                worth[row + 1, column + 1] *= _JUST_SEEN
                unswept[row, column] *= max(1 - d, _JUST_SEEN)
                heappush(queue, (walk.time_s, index))
            if next(turns) % 16 == 0:
                yield
        return unswept.repeat(self._width, 0).repeat(self._width, 1)[: len(risk), : risk.shape[1]]

    def _means(self, blocks: Array) -> Array:
        for axis, starts in enumerate(self._starts):
            blocks = np.add.reduceat(blocks, starts, axis)
        return blocks / self._width**2

    def _step(self, walk: _Walk, worth: Array) -> bool:
        """False once its time is up."""
        (row, column), rows, columns = walk.at, self._rows, self._columns
        nearness = self._nearness[rows - 1 - row :, columns - 1 - column :][:rows, :columns]
        goal = divmod(int((worth[1:-1, 1:-1] * nearness).argmax()), columns)
        best = worth.item(goal[0] + 1, goal[1] + 1) or 1.0
        away, options = math.dist(walk.at, goal), []
        for y, x, length in _STEPS:
            to = row + y, column + x
            if 0 <= to[0] < rows and 0 <= to[1] < columns:
                share = worth.item(to[0] + 1, to[1] + 1) / best
                straight = 0.001 * ((y, x) == walk.heading)
                if share >= _AS_GOOD:
                    around = worth[to[0] : to[0] + 3, to[1] : to[1] + 3].sum() / best
                    options.append((2, share / length - 0.03 * around + straight, to))
                else:
                    closer = away - math.dist(to, goal)
                    options.append((int(closer > 0), (closer + share) / length + straight, to))
        if not options:
            return False
        to = max(options)[2]
        place_m = self._east_m.item(to[1]), self._north_m.item(to[0])
        time_s = walk.time_s + math.dist(walk.waypoints_m[-1], place_m) / walk.scout.speed_mps
        if walk.steps and (time_s > self._settings.patrol_s or walk.steps == MAX_STEPS):
            return False
        heading = to[0] - row, to[1] - column
        if heading == walk.heading and walk.steps > 1:
            walk.waypoints_m.pop()
        walk.waypoints_m.append(place_m)
        walk.at, walk.heading, walk.time_s, walk.steps = to, heading, time_s, walk.steps + 1
        return True
