"""An earlier `risk.csv`, as the map to start from."""

from pathlib import Path

import numpy as np

from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.risk_map_aggregator.belief import LONG_AGO_NS
from vedette.risk_map_aggregator.field import Field
from vedette.risk_map_aggregator.local import Settled
from vedette.tables.cells import MAX_TIME_S, NO_TIME, Numbers, Seconds
from vedette.tables.dates import Dates
from vedette.tables.reader import read_table
from vedette.tables.table import Layout

_NEEDED = ("east_m", "north_m", "risk")
_LAYOUT: Layout = {"time_s": Seconds, "time": Dates, **dict.fromkeys((*_NEEDED, "age_s"), Numbers)}


def read_history(path: Path, cells: Field) -> Settled:
    """A cell takes the highest risk of the rows in it, and one with no row keeps its prior.

    A bad row refuses the whole file, since a map with a hole in it would pass for a whole one.
    """
    table = read_table(path, _LAYOUT, _NEEDED)
    columns, time_ns, grid = table.columns, table.times_ns(), cells.grid
    east_m, north_m, risk = (columns[name] for name in _NEEDED)
    age_s = columns.get("age_s", np.full(len(risk), np.nan))
    table.reject(time_ns == NO_TIME, "the time is empty")
    table.reject(np.isnan(east_m + north_m), "its place is empty")
    table.reject(~((risk >= 0) & (risk <= 1)), "risk is not from 0 to 1", "risk")
    table.reject((age_s < 0) | (age_s > MAX_TIME_S / 10), "age_s is out of range", "age_s")
    if (tally := table.tally()).rejected:
        line, reason = tally.rejections[0]
        raise InputError(f"{path}: line {line}: {reason}")
    if not len(rows := np.flatnonzero(grid.holds(east_m, north_m))):
        raise InputError(f"{path}: none of its cells is on this site's grid")

    rows = rows[np.argsort(-risk[rows], kind="stable")]
    places, highest = np.unique(grid.cells_at(east_m[rows], north_m[rows]), return_index=True)
    rows, belief = rows[highest], cells.blank()
    belief.odds[places] = risk[rows] / np.maximum(1 - risk[rows], 1e-17)
    belief.at_ns[places] = time_ns[rows]
    scouted_ns, age_ns = cells.scouted_ns.copy(), np.rint(np.nan_to_num(age_s[rows]) * SECOND_NS)
    seen_ns = time_ns[rows] - age_ns.astype(np.int64)
    scouted_ns[places] = np.where(np.isnan(age_s[rows]), LONG_AGO_NS, seen_ns)
    return Settled(
        int(time_ns[rows].max()) + 1, belief.odds, belief.at_ns, scouted_ns, cells.sensed_ns
    )
