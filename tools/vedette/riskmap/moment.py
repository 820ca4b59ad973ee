"""Works out the map at one moment, by the same code as a node. All the evidence is at hand."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Records
from vedette.errors import InputError
from vedette.messages.risk import QUIET, RiskView
from vedette.risk_map_aggregator.field import PATCH_CELLS, Field
from vedette.risk_map_aggregator.grid import Grid
from vedette.risk_map_aggregator.ledger import PAGE_NS
from vedette.risk_map_aggregator.local import Settled
from vedette.risk_map_aggregator.patrols import suggest
from vedette.risk_map_aggregator.reports import Judge
from vedette.risk_map_aggregator.store import Store
from vedette.risk_map_aggregator.view import make_view
from vedette.risk_map_aggregator.whereabouts import Whereabouts
from vedette.risk_map_aggregator.work import finish
from vedette.riskmap.fitting import fit
from vedette.riskmap.history import read_history
from vedette.site.model import Site
from vedette.site.risk import MAX_FOOTPRINT_CELLS
from vedette.tables.cells import NO_TIME
from vedette.tables.sightings import read_sightings
from vedette.tables.table import Tally, sort_distinct
from vedette.tables.writer import seconds_cell

_BATCH_ROWS = 65_536
_REASONS = {
    "off_grid": "it is off the grid",
    "too_wide": f"its footprint's radius is over the limit of {MAX_FOOTPRINT_CELLS} cells",
    "from_future": "it is from the future, after --at",
    "too_late": "it is no newer than the history, which holds it already",
}


@dataclass(frozen=True)
class Moment:
    """Arrays have an entry for each cell."""

    grid: Grid
    risk: Array
    age_s: Array
    watched: NDArray[np.bool_]
    view: RiskView
    tally: Tally = field(default_factory=Tally)


def from_table(
    site: Site, path: Path, at_ns: int | None, history: Path | None = None, *, fitted: bool = False
) -> Moment:
    """With no time, it is that of the last sighting."""
    cells = Field(site)
    table, reports = read_sightings(path, site)
    table.refuse_if_all_rejected()
    judge, good = Judge(cells.grid, site.scouts), np.flatnonzero(table.good)
    rows = judge.evidence(reports.take(good))
    del reports  # a large table's would be the most that is held
    start = read_history(history, cells) if history else None
    if at_ns is None:
        known_ns = start.until_ns - 1 if start else NO_TIME
        on_grid = cells.grid.holds(rows["east_m"], rows["north_m"])
        if (at_ns := int(rows["time_ns"].max(initial=known_ns, where=on_grid))) == NO_TIME:
            raise InputError(f"{path}: it has no sightings on the grid, so give a time with --at")
    if start is not None and at_ns < start.until_ns - 1:
        raise InputError(f"{history}: its map is of {seconds_cell(start.until_ns - 1)}, after --at")
    for cause, wrong in judge.faults(rows, start.until_ns if start else NO_TIME, at_ns).items():
        chosen = np.zeros(len(table.good), bool)
        chosen[good[wrong]] = True
        table.reject(chosen, _REASONS[cause])
    distinct = _in_order(rows, table.good[good])
    moment = _work_out(site, cells, start, distinct, at_ns, fitted)
    return replace(moment, tally=table.tally(int(table.good.sum()) - len(distinct)))


def from_store(site: Site, path: Path, at_ns: int, *, fitted: bool = False) -> Moment:
    cells = Field(site)
    if not path.exists():
        raise InputError(f"{path}: no such file; has this node run, with a risk_map?")
    try:
        with closing(Store(path, cells.grid.settings, write=False)) as store:
            restored = store.load()
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None
    start = restored.settled
    if start is not None and at_ns < start.until_ns:
        raise InputError(f"{path}: it goes back only to {seconds_cell(start.until_ns)}")
    judge = Judge(cells.grid, site.scouts)
    rows = judge.usable(restored.rows, start.until_ns if start else NO_TIME, at_ns)
    return _work_out(site, cells, start, _in_order(rows, np.ones(len(rows), bool)), at_ns, fitted)


def _in_order(rows: Records, chosen: NDArray[np.bool_]) -> Records:
    """And each only once."""
    order, repeats = sort_distinct([rows[name] for name in rows.dtype.names or ()], chosen)
    return rows.take(order[~repeats])


def _spans(rows: Records) -> list[list[Records]]:
    """Batches to replay together. No moment is cut, since its rows count as one look."""
    time_ns = rows["time_ns"]
    if QUIET in rows["kind"]:  # all at once and by the minute, so that most can be passed over
        return [np.split(rows, np.flatnonzero(np.diff(time_ns // PAGE_NS)) + 1)]
    cuts = np.searchsorted(time_ns, time_ns[_BATCH_ROWS::_BATCH_ROWS])
    return [[batch] for batch in np.split(rows, np.unique(cuts))]


def _work_out(
    site: Site, cells: Field, start: Settled | None, rows: Records, at_ns: int, fitted: bool
) -> Moment:
    if fitted:
        cells = Field(site.model_copy(update={"risk_map": fit(cells.grid, rows)}))
    belief, scouts = cells.blank(), Whereabouts(site.scouts)
    if start is not None:
        cells.restore(start, belief)
    for batches in _spans(rows):
        finish(cells.replay(belief, belief, finish(cells.touch(batches)), batches))
        for batch in batches:
            scouts.note(batch)
    risk = cells.risk(belief, at_ns)
    view = finish(make_view(cells, risk.__getitem__, at_ns))
    patrols = finish(suggest(view, cells.grid.settings, site.scouts, scouts.places_m()))
    finds = scouts.finds(at_ns, cells.half_life_s)
    view = view.model_copy(update={"patrols": patrols, "finds": finds})
    age_s, watched = np.empty(len(risk)), np.empty(len(risk), bool)
    for first in range(0, len(risk), PATCH_CELLS):
        some = np.arange(first, min(first + PATCH_CELLS, len(risk)))
        age_s[some], watched[some] = cells.ages(some, at_ns)
    return Moment(cells.grid, risk, age_s, watched, view)
