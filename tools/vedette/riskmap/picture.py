"""The map as one SVG picture, with the site's zones and nodes and the suggested patrols."""

from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.messages.base import SECOND_NS
from vedette.messages.risk import RiskView
from vedette.report.drawing import draw_plan
from vedette.report.page import templates
from vedette.site.model import Site
from vedette.tables.writer import seconds_cell

SIDE_PX = 720
# Each shade runs from its risk up to the next one's. They darken steadily, and so read in grey too.
SHADES = {
    0: "#fffbe6",
    0.02: "#feeeb0",
    0.1: "#fdd57e",
    0.25: "#fbb055",
    0.45: "#f58541",
    0.6: "#e1512f",
    0.8: "#b8231f",
    0.95: "#730d1c",
}
_RAISED = 0.05  # this far above its prior, a cell keeps its colour when it is no longer watched


def draw(site: Site, view: RiskView) -> str:
    cells = view.cells.reshape(-1, view.columns)[::-1]
    cell_px = SIDE_PX / max(cells.shape)
    scale, north_m = cell_px / view.cell_m, view.south_m + len(cells) * view.cell_m
    shade = np.searchsorted(list(SHADES)[1:], cells["risk"], "right")
    coloured = (cells["watched"] > 0) | (cells["risk"] > cells["prior"] + _RAISED)

    def pixels(east_m: float, south_m: float) -> tuple[float, float]:
        return round((east_m - view.west_m) * scale, 1), round((north_m + south_m) * scale, 1)

    plan, seconds = draw_plan(site, np.zeros((0, 3))), view.time_ns / SECOND_NS
    when = f"{seconds_cell(view.time_ns).removesuffix('.0')} s"
    if seconds >= 1e8:
        when = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return (
        templates(Path(__file__).parent)
        .get_template("risk.svg.j2")
        .render(
            name="".join(filter(str.isprintable, site.name))[:60],
            when=when,
            view=view,
            north_m=north_m,
            cell_px=cell_px,
            scale=scale,
            width=round(view.columns * cell_px, 1),
            height=round(len(cells) * cell_px, 1),
            shades=[
                (risk, colour, _outline(coloured & (shade == index)))
                for index, (risk, colour) in enumerate(SHADES.items())
            ],
            unwatched=_outline(cells["watched"] == 0),
            zones=[outline for _, outline, _ in plan.zones],
            nodes={node_id: pixels(*place) for node_id, place in plan.nodes.items()},
            finds=[pixels(find.place_m[0], -find.place_m[1]) for find in view.finds],
            routes={p.scout_id: [pixels(x, -y) for x, y in p.waypoints_m] for p in view.patrols},
        )
    )


def _outline(chosen: NDArray[np.bool_]) -> str:
    """In cells: a rectangle for each run along a row."""
    parts = []
    for y, row in enumerate(chosen.tolist()):
        x = 0
        for on, run in groupby(row):
            length = len(list(run))
            parts += [f"M{x} {y}h{length}v1h-{length}z"] * on
            x += length
    return "".join(parts)
