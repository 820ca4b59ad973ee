"""Turns scouts' reports into evidence, and says which cannot be used."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Records
from vedette.messages.risk import EVIDENCE, QUIET, SIGHTING, TRACKED
from vedette.messages.sensing import CLASSES
from vedette.risk_map_aggregator.grid import Grid
from vedette.site.risk import MAX_FOOTPRINT_CELLS, Scout, source_code

Masks = dict[str, NDArray[np.bool_]]


class Judge:
    def __init__(self, grid: Grid, scouts: Sequence[Scout]) -> None:
        self._grid = grid
        self._codes = np.array([source_code(scout.id) for scout in scouts], np.uint32)
        names = ("p_detect", "p_correct", "p_false", "footprint_m")
        self._own = {name: np.array([getattr(s, name) for s in scouts], float) for name in names}

    def evidence(self, reports: Records) -> Records:
        """A row for each REPORT. What a report leaves out is its scout's own."""
        scout, found = reports["scout"], reports["found"] > 0
        p_detect, p_correct, f = (
            np.where(np.isnan(reports[name]), self._own[name][scout], reports[name])
            for name in ("p_detect", "p_correct", "p_false")
        )
        d = p_detect * p_correct
        # How far a find is believed to be of a target. Birds and aircraft are not.
        sure = np.where(np.isnan(reports["confidence"]), 1, reports["confidence"])
        weight = found * np.where(reports["class_index"] > CLASSES.index("drone"), 1 - sure, sure)
        rows = np.zeros(len(reports), EVIDENCE)
        for name in ("time_ns", "east_m", "north_m"):
            rows[name] = reports[name]
        rows["ratio"] = weight * d / np.maximum(f, 1e-300) + (1 - weight) * (1 - d) / (1 - f)
        usual_m = np.where(found, 0, self._own["footprint_m"][scout])
        rows["radius_m"] = np.where(np.isnan(reports["radius_m"]), usual_m, reports["radius_m"])
        rows["source"], rows["blinded"] = self._codes[scout], d <= f
        return rows

    def faults(self, rows: Records, from_ns: int, until_ns: int) -> Masks:
        """The rows that are refused, by cause. A row has the first cause that fits it."""
        wide_m = MAX_FOOTPRINT_CELLS * self._grid.cell_m * (1 + 1e-6)
        tests = {
            "off_grid": self._grid.holds(rows["east_m"], rows["north_m"]),
            "too_wide": (rows["radius_m"] >= 0) & (rows["radius_m"] <= wide_m),
            "from_future": rows["time_ns"] <= until_ns,
            "too_late": rows["time_ns"] >= from_ns,
        }
        good, faults = np.ones(len(rows), bool), {}
        for cause, passes in tests.items():
            faults[cause], good = good & ~passes, good & passes
        return faults

    def usable(self, rows: Records, from_ns: int, until_ns: int) -> Records:
        """Another node's rows, or the disk's, may be for another grid or by another clock."""
        placed = ~np.any(list(self.faults(rows, from_ns, until_ns).values()), axis=0)
        placed &= np.isin(rows["kind"], (SIGHTING, TRACKED))
        placed &= np.isfinite(rows["ratio"]) & (rows["ratio"] >= 0)
        quiet = (
            (rows["kind"] == QUIET) & (rows["time_ns"] >= from_ns) & (rows["time_ns"] <= until_ns)
        )
        quiet &= (rows["east_m"] == 0) & (rows["north_m"] == 0) & (rows["radius_m"] == 0)
        return rows.compress(placed | quiet)
