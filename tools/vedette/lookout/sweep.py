"""Which cells a camera has really searched, and in which it has found something.

Each cell is cut into tiles, so that a view narrower than a cell can cover it bit by bit. A tile is
seen when it is in clear view in two pictures running; a find needs two as well. A cell is reported
empty once all its tiles have been seen, as of the oldest of them.
"""

import math
from collections import Counter

import numpy as np
import shapely

from vedette.arrays import Ints, Records
from vedette.lookout.level import Level
from vedette.lookout.poses import Pose
from vedette.lookout.shots import Shot, Thing
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import CLASSES
from vedette.risk_map_aggregator.belief import LONG_AGO_NS
from vedette.risk_map_aggregator.grid import Grid
from vedette.scouting.reports import blank_reports
from vedette.site.model import Site
from vedette.site.risk import ScoutCamera

REST_NS = 30 * SECOND_NS  # looks count as independent, so a cell is reported no more often
TILES_IN_REACH, MAX_TILES = 32, 64  # the second along a cell's side
SAME_THING = math.cos(math.radians(10))  # as far as a thing may move between two pictures

View = tuple[Shot, Pose]


class Sweep:
    def __init__(self, site: Site, camera: ScoutCamera) -> None:
        assert site.risk_map is not None
        self.notes = Counter[str]()  # of pictures, in words
        self._grid, self._level = Grid(site.risk_map), Level(site, camera)
        self._fresh_ns = min(site.risk_map.half_life_s, 3600) * SECOND_NS
        self._side = 0  # tiles along a cell
        self._seen_ns: dict[int, Ints] = {}  # by cell, for each tile
        self._closed_ns: dict[int, int] = {}  # until when a cell is not to be called empty,
        self._found_ns: dict[int, int] = {}  # and its find not to be repeated

    @property
    def cells_in_part(self) -> int:
        return len(self._seen_ns)

    def withhold(self, view: View) -> None:
        """Whatever was seen, of any class, keeps every cell where it may be from being cleared."""
        (shot, pose), grid = view, self._grid
        for thing in shot.things:
            shape = self._level.possible(thing, pose, shot.reach_m)
            first, last = grid.cells_at(*np.reshape(shape.bounds, (2, 2)).T).tolist()
            rows = np.arange(first // grid.columns, last // grid.columns + 1)[:, None]
            cells = rows * grid.columns + np.arange(first % grid.columns, last % grid.columns + 1)
            cells = cells[shapely.contains_xy(shape, *grid.centres_m(cells))]
            self._closed_ns |= dict.fromkeys(cells.tolist(), shot.time_ns + REST_NS)

    def finds(self, before: View, view: View) -> Records:
        (shot, pose), grid, finds = view, self._grid, [blank_reports(0)]
        now_ns, notes = shot.time_ns, set()
        self._found_ns = {cell: at_ns for cell, at_ns in self._found_ns.items() if at_ns > now_ns}
        earlier = [before[1].turn.apply(t.ray) for t in before[0].things if _may_be_drone(t)]
        for thing in shot.things:
            if thing.in_clutter:
                notes.add("showed something amid clutter, which is no find")
            ray = pose.turn.apply(thing.ray)
            if not (_may_be_drone(thing) and any(ray @ each > SAME_THING for each in earlier)):
                continue
            place_m = self._level.likeliest_m(thing, pose)[:, None]
            if not grid.holds(*place_m):
                notes.add("showed a find that is off the grid")
            elif (cell := grid.cells_at(*place_m).item()) not in self._found_ns:
                self._found_ns[cell] = self._closed_ns[cell] = now_ns + REST_NS
                finds.append(find := blank_reports(1))
                find["east_m"], find["north_m"] = place_m
                find["time_ns"], find["found"], find["confidence"] = now_ns, 1, thing.confidence
                find["class_index"] = CLASSES.index(thing.label) if thing.label else -1
        self.notes.update(notes)
        return np.concatenate(finds)

    def empties(self, before: View, view: View) -> Records:
        (shot, pose), grid, now_ns = view, self._grid, view[0].time_ns
        if shot.plain and pose.place_m[2] > self._level.up_m:
            self.notes["cleared nothing: no ground showed, as in fog"] += 1
            return blank_reports(0)
        wanted = math.ceil(grid.cell_m * TILES_IN_REACH / shot.reach_m)
        side = self._side = self._side or min(wanted, MAX_TILES)
        reach = blank_reports(1)
        reach[["east_m", "north_m", "radius_m"]] = (*pose.place_m[:2], shot.reach_m)
        left, right, low, high = (edge.item() for edge in grid.boxes(reach))
        east_m = grid.west_m + np.arange(left * side, (right + 1) * side + 1) * grid.cell_m / side
        north_m = grid.south_m + np.arange(low * side, (high + 1) * side + 1) * grid.cell_m / side
        earlier, later = (self._level.tiles(east_m, north_m, *each) for each in (before, view))
        framed, clear = earlier & later
        if not framed.any():
            self.notes["cleared nothing: the level target_up_m was out of view or range"] += 1
        elif not clear.any():
            self.notes["cleared nothing: the background was too busy, dark or bright"] += 1

        since_ns, done_ns = now_ns - self._fresh_ns, {}
        self._closed_ns = {c: at_ns for c, at_ns in self._closed_ns.items() if at_ns > now_ns}
        self._seen_ns = {c: at_ns for c, at_ns in self._seen_ns.items() if at_ns.max() >= since_ns}
        tiles = clear.reshape(high - low + 1, side, -1, side).swapaxes(1, 2)
        for row, column in np.argwhere(tiles.any(axis=(2, 3))).tolist():
            cell = (low + row) * grid.columns + left + column
            seen_ns = self._seen_ns.pop(cell, np.full((side, side), LONG_AGO_NS))
            if cell in self._closed_ns:
                continue
            seen_ns[tiles[row, column]] = now_ns
            if seen_ns.min() >= since_ns:
                done_ns[cell], self._closed_ns[cell] = seen_ns.min(), now_ns + REST_NS
            else:
                self._seen_ns[cell] = seen_ns
        reports = blank_reports(len(done_ns))
        reports["east_m"], reports["north_m"] = grid.centres_m(np.array([*done_ns], np.int64))
        reports["time_ns"], reports["radius_m"] = [*done_ns.values()], 0
        return reports


def _may_be_drone(thing: Thing) -> bool:
    return thing.label in ("drone", "") and not thing.in_clutter
