import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from tests import needs
from vedette.bench.align import real_radar
from vedette.bench.align_scenes import CAMERA, SWARM, hard_scenes, scene
from vedette.bench.harness import Options
from vedette.cli.align import command
from vedette.errors import InputError
from vedette.sensing.sight import angles_rad, direction
from vedette.sensor_ingest.mounting import Mounting
from vedette.site.load import dump_site, load_site
from vedette.site.sensor import Sensor
from vedette.survey.flight_log import read_flight_log
from vedette.survey.looks import axes
from vedette.tables.observations import write_observations
from vedette.tables.paths import make_truth, write_truth

FAULTS = {"n1-camera": {"heading_deg": 7}, "n3-camera": {"clock_offset_s": 0.4}}
CAMERAS = {"sensors": [CAMERA]}
EPOCH_S = 1_779_000_000  # 17 May 2026


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One flight, in Unix time, and its log in every form. GNSS puts it 1.5 m east."""
    folder = tmp_path_factory.mktemp("align")
    stated, simulated = scene(FAULTS, 1, folder, ring=CAMERAS)
    (folder / "site.yaml").write_text("# mine\n" + dump_site(stated))
    simulated.observations.rows["time_ns"] += EPOCH_S * 10**9
    write_observations(folder / "seen.csv", stated, simulated.observations)
    truth = replace(simulated.truth, time_ns=simulated.truth.time_ns + EPOCH_S * 10**9)
    write_truth(folder / "truth.csv", truth)
    places = stated.origin.frame.to_geodetic(truth.position_m + np.array([1.5, 0, 0]))
    fixes = [(step / 10, *place) for step, place in enumerate(places[::2].tolist())]

    def date(at_s, form):
        return datetime.fromtimestamp(EPOCH_S + at_s, UTC).strftime(form)

    points = "".join(
        f'<trkpt lat="{lat:.7f}" lon="{lon:.7f}"><ele>{height - 49:.1f}</ele>'
        f"<time>{date(at_s, '%Y-%m-%dT%H:%M:%SZ')}</time></trkpt>\n"
        for at_s, lat, lon, height in fixes[::10]
    )
    gpx = (
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )
    (folder / "sea-level.gpx").write_text(gpx)
    tables = {
        "whole-seconds.csv": (
            "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet)\n"
            "0,2026-05-17 06:39:59,0,0,0",
            lambda at_s: f"{1000 * (at_s + 1):.0f},{date(at_s, '%Y-%m-%d %H:%M:%S')}",
        ),
        "local-time.csv": (
            "sep=,\nCUSTOM.date [local],CUSTOM.updateTime [local],"
            "OSD.latitude,OSD.longitude,OSD.height [ft]",
            lambda at_s: date(at_s + 7200, "%m/%d/%Y,%I:%M:%S.%f %p"),
        ),
        "undated.csv": ("OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [ft]", str),
    }
    for name, (header, when) in tables.items():
        rows = (
            f"{when(t)},{lat:.7f},{lon:.7f},{(up - 612) / 0.3048:.1f}" for t, lat, lon, up in fixes
        )
        (folder / name).write_text("\n".join([header, *rows, ""]))
    return folder


def run(folder, *options, site="site.yaml", out="out/site.yaml"):
    arguments = [folder / site, folder / "seen.csv", "--out", folder / out, *options]
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def verdicts(alignment, key):
    return [finding.figures[key].verdict for finding in alignment.findings]


@pytest.mark.parametrize(
    "log",
    [None, "truth.csv", "sea-level.gpx", "whole-seconds.csv", "local-time.csv", "undated.csv"],
)
def test_a_turned_camera_and_a_late_clock_are_solved_and_the_rest_stay_put(folder, log):
    said = run(
        folder, "--json", folder / "found.json", *(["--flight", folder / log] if log else [])
    )
    sensors = load_site(folder / "out/site.yaml").sensors
    assert sensors[1].heading_deg == pytest.approx(7, abs=0.1)
    assert sensors[3].clock_offset_s == pytest.approx(0.4, abs=0.02)
    assert "2 values changed" in said
    assert (folder / "out/site.yaml").read_text().startswith("# mine\n")
    heading = json.loads((folder / "found.json").read_text())["sensors"]["n1-camera"]["heading_deg"]
    assert abs(heading["value"] - 7) < 3 * heading["sigma"] < 0.4


def test_an_aligned_site_is_left_alone(folder):
    run(folder, "--flight", folder / "truth.csv", out="once.yaml")
    run(folder, site="once.yaml", out="twice.yaml")
    assert (folder / "twice.yaml").read_text() == (folder / "once.yaml").read_text()


def test_a_feed_that_names_north_is_corrected_by_its_own_key(folder):
    site = yaml.safe_load((folder / "site.yaml").read_text())
    feed = {"format": "sapient", "listen": "127.0.0.1:5020", "bearing_offset_deg": 1}
    site["nodes"][1]["sensors"][0]["feed"] = feed
    (folder / "fed.yaml").write_text(yaml.safe_dump(site))
    run(folder, "--flight", folder / "truth.csv", site="fed.yaml")
    sensor = load_site(folder / "out/site.yaml").sensors[1]
    assert (sensor.heading_deg, sensor.feed.bearing_offset_deg) == (0, pytest.approx(7, abs=0.1))
    assert "no values changed" in run(folder, site="out/site.yaml", out="out/twice.yaml")


@pytest.mark.parametrize("which", ["clutter", "right round", "unknown", "radars", "offset"])
def test_hard_scenes_are_solved_with_no_log(tmp_path, which):
    each = next(each for name, each in hard_scenes(0, tmp_path) if which in name)
    for sensor_id, key, error, sigma, _ in each.errors(each.aligned(False)):
        assert abs(error) < 4 * sigma < 2, (sensor_id, key)


@pytest.mark.parametrize("logged", [True, False])
def test_a_hover_says_nothing_of_clocks(tmp_path, logged):
    hover = {"id": "drone", "range_m": 60, "path": {"kind": "hover"}}
    found = scene(FAULTS, 3, tmp_path, ring=CAMERAS, targets=[hover]).aligned(logged)
    assert set(verdicts(found, "clock_offset_s")) == {"undetermined"}
    assert verdicts(found, "heading_deg") == ["kept", "changed", "kept", "kept", "kept"]


@pytest.mark.parametrize("logged", [True, False])
def test_a_sensor_that_sees_only_clutter_is_not_moved(tmp_path, logged):
    blind = {"match": "n2-camera", "p_detect": 0, "clutter_per_scan": 3}
    found = scene(FAULTS, 3, tmp_path, ring=CAMERAS, sensors=[blind]).aligned(logged)
    assert verdicts(found, "heading_deg") == ["kept", "changed", "undetermined", "kept", "kept"]
    assert "do not follow" in found.findings[2].remarks[0]


def test_two_sensors_on_one_mast_cannot_say_which_is_turned(tmp_path):
    ring = {"nodes": 1, "sensors": [CAMERA, {"kind": "radar", "rate_hz": 2}]}
    found = scene({"n0-radar": {"heading_deg": 20}}, 3, tmp_path, ring=ring).aligned(False)
    assert set(verdicts(found, "heading_deg")) == {"undetermined"}
    assert not any("ranges" in remark for each in found.findings for remark in each.remarks)


def test_of_two_clocks_one_is_the_reference(tmp_path):
    faults = {"n0-camera": {"clock_offset_s": 0.4}}
    found = scene(faults, 3, tmp_path, ring=CAMERAS | {"nodes": 2}).aligned(False)
    assert verdicts(found, "clock_offset_s") == ["reference", "changed"]
    assert found.findings[1].figures["clock_offset_s"].value == pytest.approx(-0.4, abs=0.02)


def test_angles_mean_what_they_do_to_ingest():
    angles = {"heading_deg": 130, "pitch_deg": 25, "roll_deg": -40}
    ray = direction(*np.radians([[20], [10]])) @ axes(np.array([*angles.values()])).T
    turned = Mounting(Sensor(id="a", kind="camera", **angles)).turn(20, 10)
    assert np.degrees(angles_rad(ray)).ravel() == pytest.approx(turned)


def test_the_real_radar_gains_a_third(tmp_path):
    data_dir = needs.data("radar-flights").parent
    before, after, _ = real_radar(Options(data_dir, tmp_path, tmp_path))
    assert after.value < 16 < 24 < before.value


def test_the_log_of_another_flight_is_refused(folder):
    other = scene({}, 2, folder, targets=[{"id": "d", "range_m": 200, "path": {"kind": "chaotic"}}])
    write_truth(folder / "other.csv", other.simulated.truth)
    with pytest.raises(InputError, match="Is it the right log"):
        run(folder, "--flight", folder / "other.csv")


def test_an_input_is_never_overwritten(folder):
    with pytest.raises(InputError, match="would overwrite"):
        run(folder, out="seen.csv")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.gpx", "<gpx><trk>", "not GPX"),
        ("a.gpx", '<!DOCTYPE g [<!ENTITY a "b">]><gpx>&a;</gpx>', "not GPX"),
        ("a.gpx", '<gpx><wpt lat="1" lon="2"/></gpx>', "no track points"),
        ("a.gpx", '<gpx><trk><trkseg><trkpt lat="1" lon="2"/></trkseg></trk></gpx>', "no heights"),
        ("a.csv", "latitude,longitude,altitude(m)\n1,2,3\n", "no times"),
        ("a.csv", "time_s,target_id,east_m,north_m\n1,a,2,3\n", "lacks up_m"),
        ("a.csv", "time_s,lat_deg,lon_deg,height_m\n1,0,0,3\n", "no position"),
        ("a.csv", "time_s,lat_deg,lon_deg,height_m\n1,7.5,46.5,3\n", "the flight .* km"),
    ],
)
def test_a_log_that_cannot_be_used_says_why(folder, name, text, words):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=words):
        read_flight_log(folder / name, load_site(folder / "site.yaml"))


def test_one_logged_member_of_a_formation_aligns_only_sensors_that_resolve_it(tmp_path):
    faults = FAULTS | {"n1-acoustic": {"heading_deg": 7}}
    each = scene(faults, 0, tmp_path, targets=[SWARM], duration_s=20)
    truth = each.simulated.truth
    one = make_truth(
        *(a[truth.name == 0] for a in (truth.time_ns, truth.name)),
        ["a"],
        truth.position_m[truth.name == 0],
    )
    found = each._replace(simulated=replace(each.simulated, truth=one)).aligned(True)
    camera, microphones = found.findings[2:4]
    assert camera.figures["heading_deg"].value == pytest.approx(7, abs=0.1)
    assert microphones.figures["heading_deg"].verdict == "undetermined"
    assert sum(f.verdict == "changed" for x in found.findings for f in x.figures.values()) == 2


@pytest.mark.parametrize("logged", [True, False])
def test_a_misplaced_camera_is_named_and_bends_no_other(tmp_path, logged):
    each = scene(FAULTS, 3, tmp_path, ring=CAMERAS)
    stated = each.stated.model_dump(mode="json", exclude_unset=True)
    stated["nodes"][2]["sensors"][0]["position_m"][0] += 3
    found = each._replace(stated=each.stated.model_validate(stated)).aligned(logged)
    assert "-3.0 m east" in found.findings[2].remarks[0]
    assert all(abs(error) < 0.1 for _, _, error, _, _ in each.errors(found))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "CUSTOM.date [local],CUSTOM.updateTime [local],OSD.latitude,OSD.longitude,OSD.height",
            "5/7/2026,2:30:0{0}.00 PM,46.5,7.500{0},80",
        ),
        ("time,lat,lng,alt,HOME.latitude", "2026-05-07T14:30:0{0}Z,46.5,7.500{0},80,46.5"),
        ("Timestamp,Latitude,Longitude,Height (m)", "2026-05-07T14:30:0{0}Z,46.5,7.500{0},80"),
        (
            "time(millisecond),datetime(utc),latitude,longitude,ascent(m)",
            '"{0},000",2026-05-07 14:30:0{0},46.5,7.500{0},80',
        ),
    ],
)
def test_logs_as_people_save_them(folder, header, row):
    (folder / "a.csv").write_text("\n".join([header, *map(row.format, range(8))]))
    log = read_flight_log(folder / "a.csv", load_site(folder / "site.yaml"))
    start_s = datetime(2026, 5, 7, 14, 30, tzinfo=UTC).timestamp()
    assert log.paths.time_ns / 1e9 - start_s == pytest.approx(range(8))
    assert log.paths.position_m[:, 2] == pytest.approx(80, abs=6) and not log.remarks
