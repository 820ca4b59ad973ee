"""A plan as one page, with no script and nothing to fetch. Maps are in metres, y running south."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import contourpy
import numpy as np
import shapely

from vedette.arrays import Array
from vedette.report.drawing import draw_plan, points, round_step
from vedette.report.page import templates
from vedette.sensing.environment import TERRAINS
from vedette.survey import watch
from vedette.survey.ground import Grid
from vedette.survey.plan_tables import figures
from vedette.survey.planning import Map, Plan
from vedette.survey.rating import Timing

MAX_LOSSES = 40
CHANCES = (0.1, 0.5, 0.9, 0.99)
BLUES = ("#dfebf7", "#bcd7ee", "#90bbe2", "#5b97cf")  # light enough for outlines to show
ERRORS = ("#1c6b63", "#3f9a7c", "#86c48a", "#d3e29a", "#f6d581", "#eea160", "#d3644c")
TIMES = ("#c0392f", "#ec9455", "#f3d57e", "#8cc58d", "#2f8a76")
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class Band(NamedTuple):
    colour: str
    label: str
    path: str


class View(NamedTuple):
    """A square."""

    west_m: float
    top_m: float
    size_m: float

    @property
    def bar_m(self) -> float:
        return round_step(self.size_m / 10)


def write_page(plan: Plan, path: Path) -> None:
    site, near, wide, timings = plan.site, plan.near, plan.wide, plan.rating.timings
    steady_m = watch.best_known_m(near.coverage.error_m, near.coverage.level_error_m)
    weaving_m = watch.best_known_m(
        near.coverage.weaving_error_m, near.coverage.weaving_level_error_m
    )
    limits_m = _error_limits(np.r_[steady_m, weaving_m])
    added, worst = plan.addition, min(timings, key=lambda timing: timing.notice_s.min())
    new_m = added.sensors[0].enu_m
    environment = templates(Path(__file__).parent)
    environment.filters |= {
        "metres": metres,
        "compass": compass,
        "figures": figures,
        "where": where,
    }
    environment.globals |= {"zip": zip}
    page = environment.get_template("plan.html.j2").render(
        plan=plan,
        site=site,
        drawn=draw_plan(site, near.coverage.places_m[[0, -1]]),
        terrain=next(
            k for k, v in TERRAINS.items() if v == plan.intruder.conditions.environment.terrain
        ),
        near=_view(near.coverage.places_m),
        wide=_view(wide.coverage.places_m),
        watched=_outlines(plan.course.area),
        detection=_chance_bands(wide, wide.coverage.p_detect),
        tracking=_chance_bands(wide, wide.coverage.p_track),
        steady=_error_bands(near.grid, steady_m, limits_m),
        weaving=_error_bands(near.grid, weaving_m, limits_m),
        heightless=bool((np.isnan(near.coverage.error_m) & np.isfinite(steady_m)).any()),
        fans=[_fan(timing, site.threat.horizon_s, plan.course.margin_m) for timing in timings],
        worst_zone=worst.approaches.zone.name,
        worst_deg=worst.approaches.azimuth_deg[worst.notice_s.argmin()],
        losses=plan.losses[:MAX_LOSSES],
        search=_view(np.array(added.bounds.buffer(30).exterior.coords)),
        searched=_outlines(added.bounds),
        new_m=new_m,
        new_place=site.origin.frame.to_geodetic(np.array(new_m)),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def metres(value_m: float) -> str:
    if math.isnan(value_m):
        return "no track"
    return f"{value_m:.{2 if value_m < 1 else 1 if value_m < 10 else 0}f} m"


def where(place_m: Sequence[float]) -> str:
    east, north = ("west" if place_m[0] < 0 else "east"), ("south" if place_m[1] < 0 else "north")
    return f"{abs(place_m[0]):,.0f} m {east}, {abs(place_m[1]):,.0f} m {north}"


def compass(azimuth_deg: float) -> str:
    return COMPASS[round(azimuth_deg / 45) % 8]


def _view(places_m: Array) -> View:
    low_m, high_m = places_m[:, :2].min(axis=0), places_m[:, :2].max(axis=0)
    (east_m, north_m), size_m = (low_m + high_m) / 2, float((high_m - low_m).max())
    return View(round(east_m - size_m / 2, 1), round(-north_m - size_m / 2, 1), round(size_m, 1))


def _ring(corners_m: Array) -> str:
    return f"M{points(corners_m[:, 0], -corners_m[:, 1])}Z"


def _outlines(area: object) -> str:
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(area, 0.5)))
    return "".join(_ring(np.array(ring.coords)) for ring in rings)


def _over(grid: Grid, values: Array, levels: Sequence[float]) -> list[str]:
    """The outline of all that is over each level. Drawn in turn, they leave no seams."""
    table = values.reshape(len(grid.north_m), -1)
    contours = contourpy.contour_generator(
        grid.east_m, grid.north_m, table, fill_type="OuterOffset"
    )
    return [
        "".join(
            _ring(corners_m[start:end])
            for corners_m, offsets in zip(*contours.filled(level, np.inf), strict=True)
            for start, end in pairwise(offsets)
        )
        for level in levels
    ]


def _chance_bands(drawn: Map, chance: Array) -> list[Band]:
    paths = _over(drawn.grid, chance, CHANCES)
    return list(map(Band, BLUES, (f"over {level:.0%}" for level in CHANCES), paths))


def _error_limits(errors_m: Array) -> list[float]:
    known_m = errors_m[np.isfinite(errors_m)]
    limits_m = [round_step(max(np.percentile(known_m, 3), 0.01) if len(known_m) else 1)]
    while len(limits_m) < len(ERRORS) - 1:
        limits_m.append(round_step(1.5 * limits_m[-1]))
    return limits_m


def _error_bands(grid: Grid, error_m: Array, limits_m: list[float]) -> list[Band]:
    """The worst first. The last cell with a track is an edge, and no slope."""
    labels = [*(f"< {limit_m:g} m" for limit_m in limits_m), f"over {limits_m[-1]:g} m"]
    edge = _over(grid, np.isfinite(error_m).astype(float), [0.5])
    known_m = np.nan_to_num(error_m, nan=np.nanmax(error_m, initial=limits_m[-1]) * 2)
    paths = _over(grid, -np.log(known_m), (-np.log(limits_m)).tolist())
    return list(map(Band, ERRORS, labels, [*paths, *edge]))[::-1]


def _fan(timing: Timing, horizon_s: float, margin_m: float) -> dict[str, object]:
    """A wedge for each approach, from the zone's edge out to the first track."""
    fan, step_s = timing.approaches, round_step(max(timing.notice_s.max(), horizon_s) / 5)
    limits_s = np.array([0.5, 1, 2, 3]) * step_s
    half_deg = 180 / len(fan.azimuth_deg)
    # An approach with no notice at all must still show.
    out_m = np.maximum(timing.first_track_m, 0.04 * max(timing.first_track_m.max(), margin_m))
    sides = [
        fan._replace(azimuth_deg=fan.azimuth_deg + turn_deg).at_m(out_m[:, None] * ends)
        for turn_deg, ends in ((-half_deg, (0, 1)), (half_deg, (1, 0)))
    ]
    wedges_m, grade = np.hstack(sides), np.searchsorted(limits_s, timing.notice_s)
    labels = [*(f"under {limit_s:g} s" for limit_s in limits_s), f"over {limits_s[-1]:g} s"]
    paths = ["".join(map(_ring, wedges_m[grade == at])) for at in range(len(TIMES))]
    corners_m = wedges_m.reshape(-1, 3)
    top_s = step_s * (max(timing.notice_s.max(), horizon_s) // step_s + 1)
    x = np.r_[fan.azimuth_deg, 360]
    notice, warning = (
        points(x, 240 * (1 - np.r_[times_s, times_s[0]] / top_s))
        for times_s in (timing.notice_s, timing.warning_s)
    )
    return {
        "timing": timing,
        "bands": list(map(Band, TIMES, labels, paths))[::-1],
        "view": _view(corners_m + 0.12 * (corners_m - corners_m.mean(axis=0))),
        "notice": notice,
        "warning": warning,
        "levels": [(240 * (1 - at_s / top_s), at_s) for at_s in np.arange(0, top_s + 1e-6, step_s)],
    }
