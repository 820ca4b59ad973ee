"""Writes a moment's files: the table, GeoJSON, the picture, the patrols and a summary."""

import json
import math
from itertools import repeat
from pathlib import Path

import numpy as np

from vedette.geo import Frame
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import RiskView
from vedette.riskmap.moment import Moment
from vedette.riskmap.picture import draw
from vedette.scouting.routes import patrols_geojson, patrols_kml
from vedette.site.model import Site
from vedette.tables.writer import BATCH_ROWS, TableWriter, number_cells, seconds_cell


def write_files(out_dir: Path, site: Site, moment: Moment) -> None:
    view, frame, tally = moment.view, site.origin.frame, moment.tally
    _write_table(out_dir / "risk.csv", moment)
    counts = {name: getattr(tally, name) for name in ("read", "rejected", "repeated", "reasons")}
    summary = {
        "version": 1,
        "time_s": view.time_ns / SECOND_NS,
        "sightings": counts,
        "cells": len(moment.risk),
        "watched": int(moment.watched.sum()),
        **moment.grid.settings.model_dump(include={"prior", "half_life_s"}),
    }
    texts = {
        "risk.geojson": _geojson(view, frame),
        "risk.svg": draw(site, view),
        "patrols.geojson": patrols_geojson(view.patrols, frame),
        "patrols.kml": patrols_kml(view.patrols, frame),
        "summary.json": json.dumps(summary, indent=1) + "\n",
    }
    for name, text in texts.items():
        (out_dir / name).write_text(text, encoding="utf-8", errors="replace")


def _write_table(path: Path, moment: Moment) -> None:
    time_s = seconds_cell(moment.view.time_ns)
    with TableWriter(path, ["east_m", "north_m", "risk", "age_s", "watched", "time_s"]) as writer:
        for start in range(0, len(moment.risk), BATCH_ROWS):
            cells = np.arange(start, min(start + BATCH_ROWS, len(moment.risk)))
            numbers = (
                *(axis_m.round(9) + 0.0 for axis_m in moment.grid.centres_m(cells)),
                *(moment.risk[cells], moment.age_s[cells], moment.watched[cells].astype(int)),
            )
            writer.write(zip(*map(number_cells, numbers), repeat(time_s), strict=False))


def _geojson(view: RiskView, frame: Frame) -> str:
    rows = len(view.cells) // view.columns
    y, x = np.mgrid[: rows + 1, : view.columns + 1] * view.cell_m
    corners_m = np.stack([view.west_m + x, view.south_m + y, 0 * x], axis=-1)
    corners = frame.to_geodetic(corners_m)[..., 1::-1].round(8).tolist()
    features = []
    for index, (risk, _, age_s, watched) in enumerate(view.cells.tolist()):
        row, column = divmod(index, view.columns)
        ring = [
            corners[row + up][column + on] for up, on in ((0, 0), (0, 1), (1, 1), (1, 0), (0, 0))
        ]
        properties = {
            "risk": float(f"{risk:.6g}"),
            "age_s": None if math.isnan(age_s) else round(age_s, 3),
            "watched": bool(watched),
        }
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
