"""A plan as tables, and as a summary for programs."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vedette.survey.planning import Coverage, Plan
from vedette.survey.rating import Rating
from vedette.tables.writer import TableWriter, number_cells, text_cell

SUMMARY_VERSION = 1


def write_tables(plan: Plan, out_dir: Path) -> None:
    _write(out_dir / "coverage.csv", _cells(plan))
    timings = plan.rating.timings
    approaches = {
        "zone": [t.approaches.zone.name for t in timings for _ in t.notice_s],
        "azimuth_deg": np.concatenate([t.approaches.azimuth_deg for t in timings]),
    }
    for name in ("first_track_m", "notice_s", "warning_s", "held"):
        approaches[name] = np.concatenate([getattr(t, name) for t in timings])
    _write(out_dir / "approaches.csv", approaches)
    losses = [
        {"node_id": loss.node_id, **figures(loss.rating)}
        | {"score_lost": plan.rating.score - loss.rating.score, "mesh_parts": loss.parts}
        for loss in plan.losses
    ]
    _write(out_dir / "losses.csv", {key: [loss[key] for loss in losses] for key in losses[0]})
    added = plan.addition
    east_m, north_m = added.tried_m.T
    _write(
        out_dir / "places.csv", {"east_m": east_m, "north_m": north_m, "score_gain": added.gains}
    )
    summary = {
        "version": SUMMARY_VERSION,
        "up_m": plan.intruder.up_m,
        "speed_mps": plan.intruder.speed_mps,
        **_plain(plan.rating),
        "conditions": {name: _plain(rating) for name, rating in plan.otherwise.items()},
        "worst_loss": plan.losses[0].node_id,
        "best_addition": {"like": added.like, "sensors": added_sensors(plan)}
        | _plain(added.rating),
        "notes": plan.notes,
    }
    (out_dir / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def figures(rating: Rating) -> dict[str, float]:
    return {
        "tracked": rating.tracked,
        "error_m": rating.error_m,
        "least_notice_s": float(rating.notices_s.min()),
        "median_notice_s": float(np.median(rating.notices_s)),
        "least_warning_s": min(float(timing.warning_s.min()) for timing in rating.timings),
        "score": rating.score,
    }


def added_sensors(plan: Plan) -> list[dict[str, Any]]:
    """As a site file would have them."""
    return [
        {"kind": sensor.kind, "position_m": [round(each, 1) for each in sensor.enu_m]}
        | ({"heading_deg": round(sensor.heading_deg, 1)} if sensor.fov_deg else {})
        for sensor in plan.addition.sensors
    ]


def _plain(rating: Rating) -> dict[str, float | None]:
    return {k: None if math.isnan(v) else round(v, 3) for k, v in figures(rating).items()}


def _cells(plan: Plan) -> dict[str, Any]:
    """The fine cells, then the coarse ones that lie outside them."""
    near, wide = plan.near.coverage, plan.wide.coverage
    low_m, high_m = near.places_m[[0, -1]]
    outside = ((wide.places_m < low_m) | (wide.places_m > high_m)).any(axis=1)
    both = Coverage(*(np.concatenate([a, b[outside]]) for a, b in zip(near, wide, strict=True)))
    sizes_m = [plan.near.grid.cell_m, plan.wide.grid.cell_m]
    columns = both._asdict()
    place = dict(zip(("east_m", "north_m", "up_m"), columns.pop("places_m").T, strict=True))
    return place | columns | {"cell_m": np.repeat(sizes_m, [len(near.places_m), outside.sum()])}


def _write(path: Path, columns: Mapping[str, Any]) -> None:
    def cells(values: Sequence[Any]) -> list[str]:
        if isinstance(values[0], str):
            return list(map(text_cell, values))
        return number_cells(values, 0 if isinstance(values[0], int) else 3)

    with TableWriter(path, list(columns)) as writer:
        writer.write(zip(*map(cells, columns.values()), strict=True))
