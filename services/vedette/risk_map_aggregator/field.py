"""Applies evidence to cells, and keeps when each was last looked at."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Records
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import QUIET, SIGHTING, TRACKED
from vedette.risk_map_aggregator.belief import LONG_AGO_NS, Belief
from vedette.risk_map_aggregator.coverage import Coverage, Outlook, outlooks
from vedette.risk_map_aggregator.grid import Grid
from vedette.risk_map_aggregator.local import Settled
from vedette.risk_map_aggregator.work import Work
from vedette.site.model import Site

PATCH_CELLS = 16_384  # they stay in the processor's cache, and a pass over them is brief
SENSED_NS = 12 * SECOND_NS  # for which a sensor's word keeps a block watched: one may be lost
_FIRST_TRY = 3  # batches
_ALIKE = 1e-13  # of the odds. No later step widens such a share
_STEP_CELLS = 6 * PATCH_CELLS  # sensors' looks between pauses
_LOOK_COST = 8  # a scout's look at a cell takes as long as this many of those,
_CALL_COST = PATCH_CELLS // 2  # and any number of them this much more


class Field:
    def __init__(self, site: Site) -> None:
        assert site.risk_map is not None
        self.grid = grid = Grid(site.risk_map)
        self.half_life_s = site.risk_map.half_life_s
        self.scouted_ns = np.full(grid.size, LONG_AGO_NS)
        self.sensed_ns = np.full(math.prod(grid.blocks), LONG_AGO_NS)  # by block
        self._coverage = Coverage(site, grid)
        self._marked = np.zeros(grid.size, bool)

    def blank(self) -> Belief:
        return Belief.blank(self.grid.prior, self.half_life_s)

    def restore(self, settled: Settled, *beliefs: Belief) -> None:
        self.scouted_ns[:], self.sensed_ns[:] = settled.scouted_ns, settled.sensed_ns
        for belief in beliefs:
            belief.odds[:], belief.at_ns[:] = settled.odds, settled.at_ns

    def risk(self, belief: Belief, now_ns: int) -> Array:
        """Of every cell."""
        risk = np.empty(self.grid.size)
        for start in range(0, len(risk), PATCH_CELLS):
            cells = slice(start, start + PATCH_CELLS)
            risk[cells] = belief.part(cells).risk(now_ns)
        return risk

    def ages(self, cells: Ints, now_ns: int) -> tuple[Array, NDArray[np.bool_]]:
        """Seconds since each was looked at, or NaN; and whether it counts as watched."""
        scouted_ns, sensed_ns = self.scouted_ns[cells], self.sensed_ns[self.grid.blocks_of(cells)]
        watched = (now_ns - scouted_ns <= self.half_life_s * SECOND_NS) & (scouted_ns > LONG_AGO_NS)
        watched |= now_ns - sensed_ns <= SENSED_NS
        seen_ns = np.maximum(scouted_ns, sensed_ns)
        return np.where(seen_ns > LONG_AGO_NS, (now_ns - seen_ns) / SECOND_NS, np.nan), watched

    def touch(self, batches: Iterable[Records]) -> Work[Ints]:
        """Notes when cells were looked at, and returns them in order. Twice is the same as once."""
        grid, marked, found = self.grid, self._marked, [np.zeros(0, np.int64)]
        newest_ns: dict[Outlook, int] = {}
        for rows in batches:
            quiet, placed = _of_kind(rows, QUIET), rows.compress(rows["kind"] != QUIET)
            for outlook, time_ns in zip(outlooks(quiet), quiet["time_ns"].tolist(), strict=True):
                newest_ns[outlook] = max(time_ns, newest_ns.get(outlook, time_ns))
            seeing = (placed["kind"] == SIGHTING) & (placed["blinded"] == 0)
            for index, cells in grid.footprints(placed):
                time_ns, scouted = placed["time_ns"][index], seeing[index]
                np.maximum.at(self.scouted_ns, cells[scouted], time_ns[scouted])
                tracked = placed["kind"][index] == TRACKED
                np.maximum.at(self.sensed_ns, grid.blocks_of(cells[tracked]), time_ns[tracked])
                found.append(np.unique(cells[~marked[cells]]))
                marked[found[-1]] = True
                yield
        cells = np.concatenate(found)
        if newest_ns:
            covered = np.zeros(len(self.sensed_ns), bool)
            for outlook, time_ns in newest_ns.items():
                seen = (yield from self._coverage.best({outlook})) > 0
                np.maximum(self.sensed_ns, time_ns, out=self.sensed_ns, where=seen)
                covered |= seen
            spread = covered.reshape(grid.blocks).repeat(grid.block, 0).repeat(grid.block, 1)
            marked |= spread[: grid.rows, : grid.columns].ravel()
            cells = np.flatnonzero(marked)
        else:
            cells.sort()
        marked[cells] = False
        return cells

    def replay(
        self, before: Belief, after: Belief, cells: Ints, batches: Sequence[Records]
    ) -> Work[None]:
        """Makes these cells of `after` what they are in `before` once the evidence has come.

        The batches, and the rows in each, are in order of time.

        A cell under a quiet sensor forgets its past within minutes. So the last few batches are
        tried first, from no risk and from certainty. Every step keeps risks in order, so where the
        two end alike, any start would, and the hours before need no work.
        """
        count = _FIRST_TRY
        sensed = len(batches) >= 4 * count and any(QUIET in rows["kind"] for rows in batches)
        while sensed and len(cells) and len(batches) >= 4 * count:
            last, unknown = batches[-count:], []
            since_ns = last[0]["time_ns"][0]
            for some in _patches(cells):
                low, high = before.part(some).extremes(since_ns)
                for belief in (low, high):
                    yield from self._take(some, belief, last)
                alike = high.odds <= low.odds * (1 + _ALIKE)
                after.put(some[alike], high.part(np.flatnonzero(alike)))
                unknown.append(some[~alike])
            cells, count = np.concatenate(unknown), 3 * count
        for some in _patches(cells):
            yield from self._take(some, belief := before.part(some), batches)
            after.put(some, belief)

    def _take(self, cells: Ints, belief: Belief, batches: Sequence[Records]) -> Work[None]:
        patch = _Patch(self.grid, self._coverage, belief, cells)
        for rows in batches:
            yield from patch.take(rows)
        yield


class _Patch:
    """Cells are independent, so any few of them can be taken through the evidence alone."""

    def __init__(self, grid: Grid, coverage: Coverage, belief: Belief, cells: Ints) -> None:
        self.cells, self.belief, self._spent = cells, belief, 0
        self._grid, self._coverage, self._blocks = grid, coverage, grid.blocks_of(cells)
        # A summed-area table of its blocks, by which far sightings are passed over quickly.
        own = np.zeros(grid.blocks, np.int32)
        own.flat[self._blocks] = 1
        self._sums = np.zeros(np.add(grid.blocks, 1), np.int32)
        self._sums[1:, 1:] = own.cumsum(0, np.int32).cumsum(1, np.int32)
        self._sensors: set[Outlook] = set()
        self._watched, self._ratio = np.zeros(0, np.int64), np.zeros(0)

    def take(self, rows: Records) -> Work[None]:
        quiet, placed = _of_kind(rows, QUIET), self._near(rows)
        times_ns, starts = np.unique(quiet["time_ns"], return_index=True)
        ends = np.searchsorted(placed["time_ns"], times_ns, "right").tolist()
        each, spans, done = outlooks(quiet), pairwise([*starts.tolist(), len(quiet)]), 0
        for time_ns, (first, last), end in zip(times_ns.tolist(), spans, ends, strict=True):
            if (sensors := set(each[first:last])) != self._sensors:
                percents = (yield from self._coverage.best(sensors))[self._blocks]
                self._sensors, self._watched = sensors, np.flatnonzero(percents)
                self._ratio = 1 - percents[self._watched] / 100
            if len(self._watched):
                yield from self._look(placed[done:end])
                self.belief.look_once(self._watched, time_ns, self._ratio)
                yield from self._spend(len(self._watched))
                done = end
        yield from self._look(placed[done:])
        yield from self._spend(_CALL_COST + len(rows) * _LOOK_COST // 2)

    def _spend(self, cost: int) -> Work[None]:
        """A pause after each small step would take far longer than the work."""
        self._spent += cost
        if self._spent >= _STEP_CELLS:
            self._spent = 0
            yield

    def _near(self, rows: Records) -> Records:
        sums = self._sums
        left, right, low, high = (edge // self._grid.block for edge in self._grid.boxes(rows))
        right, high = right + 1, high + 1
        overlap = sums[high, right] - sums[high, left] - sums[low, right] + sums[low, left]
        return rows.compress((overlap > 0) & (rows["kind"] != QUIET))

    def _look(self, rows: Records) -> Work[None]:
        for index, cells in self._grid.footprints(rows) if len(rows) else ():
            places = np.searchsorted(self.cells, cells)
            ours = self.cells.take(places, mode="clip") == cells
            index = index[ours]
            self.belief.look(places[ours], rows["time_ns"][index], rows["ratio"][index])
            yield from self._spend(_CALL_COST + _LOOK_COST * len(cells))


def _patches(cells: Ints) -> list[Ints]:
    return [cells[start : start + PATCH_CELLS] for start in range(0, len(cells), PATCH_CELLS)]


def _of_kind(rows: Records, kind: int) -> Records:
    return rows.compress(rows["kind"] == kind)
