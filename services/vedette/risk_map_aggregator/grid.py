"""Where the cells are, what their priors are, and which of them a footprint touches.

Cells are numbered row by row from the south-west. Each owns its west and south edges. A large grid
is also cut into square blocks, in which it is shown and in which sensors' coverage is judged.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Records
from vedette.messages.risk import MAX_SIDE
from vedette.site.risk import RiskMap

_PAIRS_AT_ONCE = 8192
_SLACK = 1e-9  # of a cell, so that 0.3 m is on the edge of the fourth cell of 0.1 m


class Grid:
    def __init__(self, settings: RiskMap) -> None:
        self.settings, self.cell_m = settings, settings.cell_m
        self.west_m, self.south_m = settings.extent_m[:2]
        self.rows, self.columns = settings.shape
        self.size = self.rows * self.columns
        self.block = math.ceil(max(settings.shape) / MAX_SIDE)  # cells along a block's side
        self.blocks = math.ceil(self.rows / self.block), math.ceil(self.columns / self.block)
        self.prior = self._priors()

    def holds(self, east_m: Array, north_m: Array) -> NDArray[np.bool_]:
        """The grid's own east and north edges are on it."""
        x, y = self._in_cells(east_m, north_m)
        return (
            (x >= 0) & (x <= self.columns + 2 * _SLACK) & (y >= 0) & (y <= self.rows + 2 * _SLACK)
        )

    def cells_at(self, east_m: Array, north_m: Array) -> Ints:
        x, y = self._in_cells(east_m, north_m)
        return _whole(y, self.rows) * self.columns + _whole(x, self.columns)

    def centres_m(self, cells: Ints) -> tuple[Array, Array]:
        row, column = np.divmod(cells, self.columns)
        return self.west_m + (column + 0.5) * self.cell_m, self.south_m + (row + 0.5) * self.cell_m

    def blocks_of(self, cells: Ints) -> Ints:
        row, column = np.divmod(cells, self.columns)
        blocks: Ints = row // self.block * self.blocks[1] + column // self.block
        return blocks

    def block_centres_m(self) -> tuple[Array, Array]:
        row, column = np.divmod(np.arange(math.prod(self.blocks)), self.blocks[1])
        side_m = self.block * self.cell_m
        return self.west_m + (column + 0.5) * side_m, self.south_m + (row + 0.5) * side_m

    def boxes(self, rows: Records) -> tuple[Ints, Ints, Ints, Ints]:
        """The first and last column, then row, that each footprint may touch."""
        x, y = self._in_cells(rows["east_m"], rows["north_m"])
        reach = rows["radius_m"].astype(float) / self.cell_m
        first_x, last_x = _whole(x - reach, self.columns), _whole(x + reach, self.columns)
        return first_x, last_x, _whole(y - reach, self.rows), _whole(y + reach, self.rows)

    def footprints(self, rows: Records) -> Iterator[tuple[Ints, Ints]]:
        """Pairs of a row's index and a cell, in the rows' order, some thousands at a time.

        A footprint is the cell that holds its centre, and those whose centres are within it.
        """
        first_x, last_x, first_y, last_y = self.boxes(rows)
        widths = last_x - first_x + 1
        counts = widths * (last_y - first_y + 1)
        starts = np.cumsum(counts) - counts
        own = self.cells_at(rows["east_m"], rows["north_m"])
        breaks = np.flatnonzero(np.diff(starts // _PAIRS_AT_ONCE)) + 1
        for some in np.split(np.arange(len(rows)), breaks) if len(rows) else ():
            index = np.repeat(some, counts[some])
            place = np.arange(len(index)) + starts[some[0]] - starts[index]
            up, across = np.divmod(place, widths[index])
            cells = (first_y[index] + up) * self.columns + first_x[index] + across
            east_m, north_m = self.centres_m(cells)
            east_m, north_m = east_m - rows["east_m"][index], north_m - rows["north_m"][index]
            # A radius is held to seven digits, and must not fall short of a centre for that.
            within = east_m**2 + north_m**2 <= rows["radius_m"][index].astype(float) ** 2 * (
                1 + 2e-7
            )
            within |= cells == own[index]
            yield index[within], cells[within]

    def _in_cells(self, east_m: Array, north_m: Array) -> tuple[Array, Array]:
        x, y = (east_m - self.west_m) / self.cell_m, (north_m - self.south_m) / self.cell_m
        return x + _SLACK, y + _SLACK

    def _priors(self) -> Array:
        if not self.settings.areas:
            return np.broadcast_to(self.settings.prior, self.size)
        import shapely

        prior = np.full((self.rows, self.columns), self.settings.prior)
        east_m = self.centres_m(np.arange(self.columns))[0]
        north_m = self.centres_m(np.arange(self.rows) * self.columns)[1][:, None]
        for area in self.settings.areas:
            if area.centre_m is None:
                shape = shapely.Polygon(area.polygon_m)
                inside = shapely.intersects_xy(shape, east_m, north_m)
                point_m = shape.representative_point().coords[0]
            else:
                point_m = area.centre_m
                inside = np.hypot(east_m - point_m[0], north_m - point_m[1]) <= area.radius_m
            prior[inside] = area.prior
            place_m = np.array(point_m)[:, None]
            if not inside.any() and self.holds(*place_m):  # it is smaller than a cell
                prior.flat[self.cells_at(*place_m)] = area.prior
        return prior.ravel()


def _whole(place: Array, count: int) -> Ints:
    return np.minimum(np.maximum(place, 0), count - 1).astype(np.int64)
