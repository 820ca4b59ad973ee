"""A live site's observations come from an export, where they are already mounted."""

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from vedette.bench.align_scenes import CAMERA, scene
from vedette.cli.align import command
from vedette.export.replayable import for_replay
from vedette.messages.sensing import Readings
from vedette.sensor_ingest.core import Ingest
from vedette.site.load import dump_site, load_site
from vedette.survey.exported import read_raw
from vedette.tables.observations import Recording, write_observations

MOUNTINGS = {
    "n0-camera": {"heading_deg": 90, "pitch_deg": 10, "roll_deg": -5},
    "n1-camera": {"heading_deg": 200, "fov_deg": 360},
    "n2-camera": {"clock_offset_s": 3600},
}


def site_file(path, site, changes):
    data = yaml.safe_load(dump_site(site))
    for node in data["nodes"]:
        node["sensors"][0] |= changes.get(node["sensors"][0]["id"], {})
    path.write_text(yaml.safe_dump(data))
    return load_site(path)


def export(folder, site, rows):
    """What a node with these settings would record of these raw rows."""
    recorded = []
    for index, node_id in enumerate(site.sensor_nodes):
        own = Readings(rows=rows[rows["sensor"] == index])
        recorded.append(Ingest(site, node_id, 0).on_message(0, own)[0].rows)
    levelled, recording = for_replay(site, Recording(np.concatenate(recorded)))
    folder.mkdir()
    write_observations(folder / "observations.csv", levelled, recording)
    (folder / "site.yaml").write_text(dump_site(levelled))
    (folder / "settings.yaml").write_text(dump_site(site))
    (folder / "manifest.json").write_text('{"version": 2, "vedette": "0"}')
    return folder / "observations.csv"


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return scene(MOUNTINGS, 1, tmp_path_factory.mktemp("flight"), ring={"sensors": [CAMERA]})


@pytest.mark.parametrize(("site_name", "heading_deg"), [("site.yaml", 90), ("out/site.yaml", 7)])
def test_only_the_knocked_camera_is_changed(flight, tmp_path, site_name, heading_deg):
    knocked = MOUNTINGS | {"n0-camera": MOUNTINGS["n0-camera"] | {"heading_deg": 83}}
    site = site_file(tmp_path / "site.yaml", flight.stated, knocked)
    table = export(tmp_path / "out", site, flight.simulated.observations.rows)

    arguments = [tmp_path / site_name, table, "--out", tmp_path / "aligned.yaml"]
    said = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout

    assert "1 value changed" in said
    solved = load_site(tmp_path / "aligned.yaml").sensors[0]
    assert solved.heading_deg == pytest.approx(heading_deg, abs=0.1)


@pytest.mark.parametrize(("site_name", "offset_deg"), [("site.yaml", 5), ("out/site.yaml", 2)])
def test_a_feeds_offset_is_counted_once(flight, tmp_path, site_name, offset_deg):
    feed = {"format": "sapient", "listen": "127.0.0.1:5020", "bearing_offset_deg": 3}
    changes = MOUNTINGS | {"n3-camera": {"feed": feed}}
    site = site_file(tmp_path / "site.yaml", flight.stated, changes)
    rows = flight.simulated.observations.rows.copy()
    rows["azimuth_deg"][rows["sensor"] == 3] -= 5
    table = export(tmp_path / "out", site, rows)

    arguments = [tmp_path / site_name, table, "--out", tmp_path / "aligned.yaml"]
    CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)

    solved = load_site(tmp_path / "aligned.yaml").sensors[3]
    assert solved.feed.bearing_offset_deg == pytest.approx(offset_deg, abs=0.1)


def test_a_tilted_sensor_with_no_elevation_gets_its_own_bearings_back(flight, tmp_path):
    site = site_file(tmp_path / "site.yaml", flight.stated, MOUNTINGS)
    rows = flight.simulated.observations.rows
    rows = rows[(rows["sensor"] == 0) & np.isfinite(rows["azimuth_deg"])].copy()
    rows["elevation_deg"] = np.nan
    rows = np.concatenate([rows, flight.simulated.observations.rows[:200]])
    raw = read_raw(export(tmp_path / "out", site, rows), site).rows

    def bearings_deg(rows):
        flat = np.isnan(rows["elevation_deg"]) & np.isfinite(rows["azimuth_deg"])
        return np.sort(rows["azimuth_deg"][flat])

    assert bearings_deg(raw) == pytest.approx(bearings_deg(rows), abs=0.01)
