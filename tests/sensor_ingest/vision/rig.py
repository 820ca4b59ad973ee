"""A site with one camera, and ways to run it."""

import csv
import json
from pathlib import Path

from click.testing import CliRunner

from vedette.cli.main import vedette
from vedette.messages.twin import SensorTask
from vedette.sensor_ingest.vision.eye import Eye
from vedette.site.model import Site

TASK = SensorTask(sensor_id="s")
FRAME_NS = 10**9 // 20


def site_keys(alerts=None, **keys):
    camera = {"id": "s", "kind": "camera", "position_m": (0, 0, 0), "fov_deg": 40, **keys}
    origin = {"lat_deg": 52, "lon_deg": 4, "height_m": 0}
    nodes = [{"id": "a", "sensors": [camera]}]
    return {"version": 1, "origin": origin, "alerts": alerts or {}, "nodes": nodes}


def camera(**keys):
    return Site.model_validate(site_keys(**keys)).sensors[0]


def watch(pictures, task=TASK, tracks=None, **keys):
    eye = Eye(camera(**keys), 0, Path())
    return [eye.look(at * FRAME_NS, each, task, tracks) for at, each in enumerate(pictures)]


def detect(folder, path, **keys):
    """The command's result, and its rows."""
    (folder / "site.yaml").write_text(json.dumps(site_keys(**keys)))
    words = ["detect", folder / "site.yaml", "s", path, "--out", folder / "out.csv"]
    result = CliRunner().invoke(vedette, list(map(str, words)), catch_exceptions=False)
    return result, list(csv.DictReader(words[-1].read_text().splitlines()))
