"""The map as it is shown: in blocks, each of which looks no safer than its worst cell."""

from collections.abc import Callable

import numpy as np

from vedette.arrays import Array
from vedette.messages.risk import CELL, RiskView
from vedette.risk_map_aggregator.field import PATCH_CELLS, Field
from vedette.risk_map_aggregator.work import Work


def make_view(field: Field, risk_of: Callable[[slice], Array], now_ns: int) -> Work[RiskView]:
    grid = field.grid
    blocks = np.zeros(grid.blocks, CELL)
    step = max(PATCH_CELLS // (grid.block * grid.columns), 1)  # rows of blocks

    def worst(values: Array, pick: np.ufunc) -> Array:
        values = values.reshape(-1, grid.columns)
        for axis in (0, 1):
            values = pick.reduceat(values, np.arange(0, values.shape[axis], grid.block), axis)
        return values

    for row in range(0, len(blocks), step):
        first, end = (min(r * grid.block, grid.rows) * grid.columns for r in (row, row + step))
        age_s, watched = field.ages(np.arange(first, end), now_ns)
        some = blocks[row : row + step]
        some["risk"] = worst(risk_of(slice(first, end)), np.maximum)
        some["prior"] = worst(grid.prior[first:end], np.maximum)
        some["age_s"] = worst(age_s, np.maximum)
        some["watched"] = worst(watched.astype(float), np.minimum)
        yield
    return RiskView(
        time_ns=now_ns,
        west_m=grid.west_m,
        south_m=grid.south_m,
        cell_m=grid.cell_m * grid.block,
        columns=grid.blocks[1],
        cells=blocks.ravel(),
    )
