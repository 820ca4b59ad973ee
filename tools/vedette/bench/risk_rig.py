"""What the risk benches share: sites, reports, and the map worked out the plain way."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vedette.arrays import Array, Records
from vedette.messages.base import SECOND_NS
from vedette.scouting.reports import blank_reports
from vedette.site.model import Site

START_NS = 1_800_000_000 * SECOND_NS

Keys = Mapping[str, Any]


def make_site(risk_map: Keys, scouts: Iterable[Keys], sensors: Iterable[Keys] = ()) -> Site:
    return Site.model_validate(
        {
            "version": 1,
            "origin": {"lat_deg": 52, "lon_deg": 4, "height_m": 0},
            "nodes": [{"id": "base", "sensors": list(sensors)}],
            "risk_map": risk_map,
            "scouts": list(scouts),
        }
    )


def make_reports(
    time_s: ArrayLike, scout: ArrayLike, east_m: ArrayLike, north_m: ArrayLike, found: ArrayLike
) -> Records:
    """Times count from START_NS."""
    reports = blank_reports(np.size(time_s))
    reports["time_ns"] = START_NS + np.rint(np.multiply(time_s, 1000)).astype(np.int64) * 10**6
    reports["scout"], reports["found"] = scout, found
    reports["east_m"], reports["north_m"] = east_m, north_m
    return reports


def direct(site: Site, reports: Records, at_ns: int) -> Array:
    """The formulas, one report and one cell at a time. It shares no code with the map."""
    settings = site.risk_map
    assert settings is not None
    (west_m, south_m, *_), side_m, prior = settings.extent_m, settings.cell_m, settings.prior
    rows, columns = settings.shape
    state: dict[tuple[int, int], tuple[float, float, int]] = {}  # risk, 1 - risk, and when

    def decayed(cell: tuple[int, int], time_ns: int) -> tuple[float, float]:
        p, q, last_ns = state.get(cell, (prior, 1 - prior, time_ns))
        kept = 0.5 ** ((time_ns - last_ns) / SECOND_NS / settings.half_life_s)
        return p * kept + prior * (1 - kept), q * kept + (1 - prior) * (1 - kept)

    names = ["time_ns", "scout", "east_m", "north_m", "found"]
    for time_ns, index, east_m, north_m, found in sorted(set(reports[names].tolist())):
        scout = site.scouts[index]
        d, f = scout.p_detect * scout.p_correct, scout.p_false
        y, x = (north_m - south_m) / side_m, (east_m - west_m) / side_m
        reach = 0 if found else scout.footprint_m / side_m
        cells = {(int(y), int(x))} | {
            (row, column)
            for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, rows))
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, columns))
            if math.hypot(row + 0.5 - y, column + 0.5 - x) <= reach
        }
        for cell in cells if time_ns <= at_ns else ():
            p, q = decayed(cell, time_ns)
            p, q = (p * d, q * f) if found else (p * (1 - d), q * (1 - f))
            state[cell] = p / (p + q), q / (p + q), time_ns
    return np.array([decayed(cell, at_ns)[0] for cell in np.ndindex(rows, columns)])


def loop_over_cells(
    risks: Sequence[float], seen_s: Sequence[float], now_s: float, prior: float, half_life_s: float
) -> list[float]:
    """The risk paper's Algorithm 1, lines 14 to 21, with no new observation, in plain Python."""
    rate, read = math.log(2) / half_life_s, []
    for risk, last_s in zip(risks, seen_s, strict=True):
        elapsed_s = now_s - last_s
        read.append(prior + (risk - prior) * math.exp(-rate * elapsed_s))
    return read
