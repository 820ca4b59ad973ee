"""Three nodes' sound and video go in as files, and a track and a warning come out."""

import csv

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from tests.footage import film
from tests.sounds import RING, drone, write_wav
from vedette.cli.main import vedette
from vedette.sim.array_sound import in_flight

SECONDS, FOV_DEG, FRAMES_HZ = 8, 60, 10
START_M, VELOCITY_MPS = np.array([-10, 130, 35]), np.array([2, -11, 0])
# Where each node stands, and which way its sensors face.
NODES = {"west": ([-70, -20, 3], 35), "south": ([0, -60, 3], 355), "east": ([75, -10, 3], 318)}


def truth_m(time_s):
    return START_M + np.outer(time_s, VELOCITY_MPS)


def from_node_m(node, time_s):
    """Right, forward and up."""
    place_m, turn = NODES[node][0], np.radians(NODES[node][1])
    axes = [[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]]
    return (truth_m(time_s) - place_m) @ np.transpose(axes)


def run(*words):
    result = CliRunner().invoke(vedette, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    nodes = []
    for node, (place_m, heading_deg) in NODES.items():
        both = {"position_m": place_m, "heading_deg": heading_deg}
        ears = {"id": f"{node}-mic", "kind": "acoustic", "microphones_m": RING.tolist()}
        eyes = {"id": f"{node}-cam", "kind": "camera", "fov_deg": FOV_DEG, "rate_hz": FRAMES_HZ}
        nodes.append({"id": node, "sensors": [ears | both, eyes | both | {"sigma_deg": 0.3}]})
    origin = {"lat_deg": 52, "lon_deg": 4, "height_m": 0}
    zones = [{"name": "yard", "centre_m": [0, 0], "radius_m": 60}]
    path = tmp_path_factory.mktemp("site") / "site.yaml"
    path.write_text(
        yaml.safe_dump({"version": 1, "origin": origin, "zones": zones, "nodes": nodes})
    )
    return path


def detected(site, sensor, path):
    run("detect", site, sensor, path, "--out", path.with_suffix(".csv"))
    return read(path.with_suffix(".csv"))


@pytest.fixture(scope="module")
def heard(site):
    rows, path_s, rng = [], np.arange(-1, SECONDS + 1, 0.02), np.random.default_rng(0)
    for node in NODES:
        samples = in_flight(200 * drone(SECONDS), 16_000, RING, path_s, from_node_m(node, path_s))
        path = write_wav(
            site.with_name(f"{node}.wav"), samples + rng.normal(0, 0.01, samples.shape)
        )
        rows += detected(site, f"{node}-mic", path)
    return rows


@pytest.fixture(scope="module")
def seen(site):
    rows = []
    for node in NODES:
        right, forward, up = from_node_m(node, np.arange(SECONDS * FRAMES_HZ) / FRAMES_HZ).T
        bearings = np.degrees(
            [np.arctan2(right, forward), np.arctan2(up, np.hypot(right, forward))]
        )
        path = film(site.with_name(f"{node}.mp4"), bearings.T, FOV_DEG, FRAMES_HZ)
        rows += detected(site, f"{node}-cam", path)
    return rows


def check_replay(site, rows, folder, within_m):
    with (folder / "observations.csv").open("w") as file:
        writer = csv.DictWriter(file, sorted({name for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    run("replay", site, folder / "observations.csv", "--out", folder)
    for node in NODES:
        tracks = [row for row in read(folder / "tracks.csv") if row["node_id"] == node]
        late = [row for row in tracks if 3 <= float(row["time_s"]) <= SECONDS - 1]
        assert len(late) == 41 and len({row["track_id"] for row in late}) == 1
        places_m = [[float(row[f"{axis}_m"]) for axis in ("east", "north", "up")] for row in late]
        errors_m = np.linalg.norm(places_m - truth_m([float(r["time_s"]) for r in late]), axis=1)
        assert np.median(errors_m) < within_m
        alerts = [row for row in read(folder / "alerts.csv") if row["node_id"] == node]
        warning = next(row for row in alerts if row["level"] in ("warning", "response"))
        assert warning["zone"] == "yard" and float(warning["time_s"]) < 6.3  # when it enters


def test_sound_alone_gives_a_track_and_a_warning(site, heard, tmp_path):
    check_replay(site, heard, tmp_path, within_m=4)


def test_sound_and_video_give_one_track_and_a_warning(site, heard, seen, tmp_path):
    assert sum(row.get("class") == "drone" for row in seen) > 0.8 * 3 * SECONDS * FRAMES_HZ
    check_replay(site, heard + seen, tmp_path, within_m=1.5)
