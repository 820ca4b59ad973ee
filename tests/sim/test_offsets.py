"""A feed's `bearing_offset_deg` corrects a table's bearings, as it does live ones."""

import json

import pytest
import yaml

from vedette.services import ESTIMATOR, INGEST
from vedette.sim import replay, score, simulate

FEED = {"format": "asterix", "udp": "127.0.0.1:8600", "bearing_offset_deg": 20}


@pytest.mark.parametrize(("export_version", "bias_deg"), [(None, 0), (2, 0), (1, 20)])
def test_it_is_added_once(tmp_path, export_version, bias_deg):
    """The table of an export of version 1 has it already."""
    radar = {"kind": "radar", "rate_hz": 5, "sigma_deg": 0.2, "sigma_range_m": 1, "feed": FEED}
    scenario = {
        "version": 1,
        "duration_s": 6,
        "ring": {"nodes": 1, "sensors": [radar]},
        "sensors": [{"bias_azimuth_deg": bias_deg}],
        "targets": [{"id": "drone"}],
    }
    (tmp_path / "scenario.yaml").write_text(yaml.safe_dump(scenario))
    scene = simulate(tmp_path / "scenario.yaml", tmp_path)
    if export_version:
        manifest = {"version": export_version, "vedette": "0.2.0"}
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))

    files = tmp_path / "site.yaml", tmp_path / "observations.csv"
    tracks = replay(*files, fusion="central", services=(INGEST, ESTIMATOR)).tracks

    assert score(tracks, scene.truth).tracked > 0.9
