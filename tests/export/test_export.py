import asyncio
import csv
import hashlib
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from tests.alert_broker.live import NASTY
from tests.alert_broker.scenes import BROKER, ns
from vedette.alert_broker.edge import BrokerEdge
from vedette.alert_broker.local import Send, Sent
from vedette.cli.export import command
from vedette.errors import InputError
from vedette.export.replayable import for_replay, levelled
from vedette.messages.alerts import AlertChange, Entries, Link, Request
from vedette.messages.base import Message
from vedette.messages.fusion import Contribution
from vedette.messages.sensing import CONDITION, blank_observations
from vedette.record.store import FILE_NAME, Record
from vedette.runtime.edge import Place
from vedette.runtime.folders import node_folders
from vedette.sim.replaying import replay
from vedette.site.load import dump_site, load_site
from vedette.site.model import Site
from vedette.tables.observations import Recording, read_observations
from vedette.tables.paths import read_tracks

START_S = 1_800_000_000  # 2027-01-15 08:00 UTC
TWIN = f"A-T{START_S + 1}-1-9"  # an id that only node b ever used
KML = "{http://www.opengis.net/kml/2.2}"
CAMERAS = {
    "a": {"position_m": [0, 120, 4], "heading_deg": 30, "clock_offset_s": 3600},
    "b": {"position_m": [110, -60, 4], "heading_deg": 20, "fov_deg": 170},
    "c": {"position_m": [-110, -60, 4], "heading_deg": -90, "clock_offset_s": -2},
}
HOOK = {"url": "http://127.0.0.1:9/token-in-path", "secret": {"env": "HOOK_SECRET"}}
SITE = Site(
    version=1,
    name=NASTY,
    origin={"lat_deg": 52, "lon_deg": 4, "height_m": 43.6},
    zones=[{"name": NASTY, "centre_m": [0, 0], "radius_m": 100}],
    nodes=[
        {"id": n, "sensors": [{"id": f"{n}-cam", "kind": "camera", "rate_hz": 10, **camera}]}
        for n, camera in CAMERAS.items()
    ],
    alerts={"outputs": [{"name": "hook", "webhook": HOOK, "nodes": ["b"]}]},
)


def truth_m(at_s):
    return np.array([250, 100, 50]) + np.multiply.outer(at_s, [-20, -8, 0])


def flight():
    """A drone comes in for eight seconds; each camera reports in its own frame and clock."""
    rng, at_s = np.random.default_rng(0), np.arange(80) / 10
    rows = blank_observations(3 * len(at_s)).reshape(-1, 3)
    for index, sensor in enumerate(SITE.sensors):
        east, north, up = (truth_m(at_s) - sensor.enu_m).T
        noise_deg, own = rng.normal(0, 0.1, (2, len(at_s))), rows[:, index]
        own["sensor"] = index
        own["time_ns"] = ns(START_S) + np.round((at_s - sensor.clock_offset_s) * 1e9).astype(int)
        azimuth_deg = np.degrees(np.arctan2(east, north)) - sensor.heading_deg + noise_deg[0]
        own["azimuth_deg"] = azimuth_deg % 360
        own["elevation_deg"] = np.degrees(np.arctan2(up, np.hypot(east, north))) + noise_deg[1]
    weather = np.array([(ns(START_S + 2), 7.5, 3.0, 2, 1)], CONDITION)
    claims = dict.fromkeys(range(122, 240, 3), "SERIAL-1")
    return Recording(rows.ravel(), claims, conditions=weather)


@pytest.fixture(scope="module")
def site_path(tmp_path_factory):
    """Node a's real edge records a mesh that runs in virtual time."""
    path = tmp_path_factory.mktemp("site") / "site.yaml"
    path.write_text(dump_site(SITE))
    folders = node_folders(path, "a")
    folders.create()
    heard, acked = [], []

    def watch(runner):
        def note(now_ns, node_id, message):
            if isinstance(message, Send):
                sent = Sent(output=message.output, notice_key=message.notice.key)
                runner.inject(now_ns + ns(0.2), node_id, sent, to=BROKER)
            elif node_id == "a" and isinstance(message, BrokerEdge.subscribes):
                heard.append((now_ns, message))
            if isinstance(message, AlertChange) and message.level == "warning" and not acked:
                acked.append(Request(verb="ack", alert_id=message.alert_id, by=NASTY, note=NASTY))
                runner.inject(now_ns + ns(3), "c", acked[0], to=BROKER)
                made = {"key": "twin", "time_ns": now_ns, "node_id": "b", "other_id": TWIN}
                twin = Entries(origin="b", entries=[Link(alert_id=message.alert_id, **made)])
                runner.inject(now_ns, "a", twin, to=BROKER)

        runner.tap(Message, note)

    replay(SITE, flight(), watch=watch, until_ns=ns(START_S + 28))
    assert any(isinstance(message, Contribution) and message.origin == "b" for _, message in heard)

    async def record():
        clock_ns = [heard[0][0]]
        edge = BrokerEdge(Place(SITE, "a", path.parent, *folders, lambda: clock_ns[0]), id)
        await edge.start()
        for clock_ns[0], message in heard:
            edge.on_message(message)
        await edge.stop()

    asyncio.run(record())
    return path


def export(site_path, out, *options, node_id="a"):
    arguments = [str(site_path), node_id, "--out", str(out), *options]
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def out(site_path):
    assert export(site_path, site_path.parent / "out").exit_code == 0
    return site_path.parent / "out"


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_export_replays_as_it_is_and_gives_the_recorded_tracks(out):
    again = replay(out / "site.yaml", out / "observations.csv")
    assert again.tally.rejected == 0
    assert again.site.alerts.outputs == ()
    recorded, tracks = read_tracks(out / "tracks.csv"), again.tracks
    own = tracks.node == 0
    replayed = dict(zip(tracks.time_ns[own].tolist(), tracks.position_m[own], strict=True))
    pairs = zip(recorded.time_ns.tolist(), recorded.position_m, strict=True)
    gaps_m = [np.linalg.norm(at_m - replayed[t]) for t, at_m in pairs if t in replayed]
    assert len(gaps_m) >= 14
    assert max(gaps_m) < 0.05
    errors_m = tracks.position_m - truth_m((tracks.time_ns - ns(START_S)) / 1e9)
    assert np.median(np.linalg.norm(errors_m, axis=1)) < 1
    assert "warning" in {change.level for change in again.alerts}


def test_its_site_is_short_and_has_the_same_sensors(out):
    text = (out / "site.yaml").read_text(encoding="utf-8")
    assert "friends: []" in text and "sigma_tdoa_s" not in text
    assert load_site(out / "site.yaml") == levelled(load_site(out / "settings.yaml"))


def test_a_value_that_is_another_kinds_default_is_kept():
    camera = SITE.sensors[0].model_copy(update={"kind": "camera", "sigma_deg": 1, "rate_hz": 1})
    node = SITE.nodes[0].model_copy(update={"sensors": (camera,), "neighbours": ()})
    site = Site(version=1, origin=SITE.origin, nodes=[node])
    (kept,) = for_replay(site, Recording(blank_observations(0)))[0].sensors
    assert (kept.sigma_deg, kept.rate_hz) == (1, 1)


def test_a_replay_never_writes_over_it(out):
    with pytest.raises(InputError, match="holds an export"):
        replay(out / "site.yaml", out / "observations.csv", out, services=())


def test_other_nodes_claims_and_weather_are_kept(out):
    site = load_site(out / "site.yaml")
    recording = read_observations(out / "observations.csv", site)
    claimed = recording.rows["sensor"][list(recording.identities)]
    assert (set(recording.identities.values()), claimed.tolist()) == ({"SERIAL-1"}, [2] * 40)
    assert recording.conditions.tolist() == [(ns(START_S), 7.5, 3.0, 2, 1)]


def test_it_says_who_was_told_and_who_answered(out):
    [action] = table(out / "actions.csv")
    assert (action["node_id"], action["action"]) == ("c", "ack")
    [hook] = [row for row in table(out / "notices.csv") if row["to"] == "hook"]
    assert (hook["event"], hook["delivered_by"]) == ("warning", "b")
    levels = [r["level"] for r in table(out / "alerts.csv") if r["alert_id"] == action["alert_id"]]
    assert levels[-2:] == ["warning", "cleared"]
    assert "Node b delivered it to hook" in (out / "report.html").read_text(encoding="utf-8")


def test_the_hashes_cover_every_file_and_no_file_has_a_secret(out):
    sums = dict(line.split()[::-1] for line in (out / "SHA256SUMS").read_text().splitlines())
    files = {path.name: path.read_bytes() for path in out.iterdir() if path.name != "SHA256SUMS"}
    assert sums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert not any(b"token-in-path" in data for data in files.values())
    in_force = load_site(out / "settings.yaml")
    assert (in_force.nodes, in_force.threat) == (SITE.nodes, SITE.threat)
    assert "refind_s: 12" in (out / "settings.yaml").read_text(encoding="utf-8")


def test_names_stay_text(out):
    for path in out.glob("*.csv"):
        assert not [cell for row in table(path) for cell in row.values() if cell.startswith("=")]
    assert table(out / "actions.csv")[0]["by"].startswith('\'=1+1 <b>"Двор"')
    for name in ("report.html", "picture.html"):
        page = (out / name).read_text(encoding="utf-8")
        assert "&lt;b&gt;&#34;Двор" in page
        assert '<b>"Двор' not in page
    root = ElementTree.parse(out / "incident.kml").getroot()
    texts = [node.text for tag in ("name", "description") for node in root.iter(KML + tag)]
    assert any("Двор" in text for text in texts)
    assert not any("<" in text for text in texts)


def test_the_kml_puts_the_track_where_it_flew(out):
    root = ElementTree.parse(out / "incident.kml").getroot()
    lines = [line.find(f"{KML}coordinates").text.split() for line in root.iter(f"{KML}LineString")]
    lon_deg, lat_deg, up_m = np.array([p.split(",") for p in max(lines, key=len)], float).T
    east_m, north_m, _ = SITE.origin.frame.to_enu_m(lat_deg, lon_deg, 43.6).T
    assert np.median(abs(north_m - 0.4 * east_m)) < 1
    assert np.median(up_m) == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    "start", ["2027-01-15T08:00:02Z", "15 Jan 2027 09:00:02 +01:00", "1800000002"]
)
def test_a_span_of_time(site_path, tmp_path, start):
    export(site_path, tmp_path, "--from", start, "--until", "2027-01-15 08:00:04")
    times_s = [float(row["time_s"]) - START_S for row in table(tmp_path / "observations.csv")]
    assert (min(times_s), max(times_s)) == (2, 4)


def test_a_superseded_id_finds_its_incident(site_path, out, tmp_path):
    assert TWIN in json.loads((out / "manifest.json").read_text())["alert_ids"][1:]
    export(site_path, tmp_path, "--alert", TWIN)
    assert (tmp_path / "SHA256SUMS").read_text() == (out / "SHA256SUMS").read_text()


def test_it_stops_where_the_settings_changed(site_path, tmp_path):
    kept = node_folders(site_path, "a").data_dir / FILE_NAME
    (tmp_path / FILE_NAME).write_bytes(kept.read_bytes())
    record = Record(tmp_path / FILE_NAME, write=True)
    record.use_settings(ns(START_S + 5), SITE.model_copy(update={"name": "Renamed"}))
    record.close()
    result = export(site_path, tmp_path / "out", "--data", str(tmp_path))
    assert "The settings changed" in result.output
    assert load_site(tmp_path / "out" / "settings.yaml").name == NASTY


@pytest.mark.parametrize(
    ("options", "node_id", "cause"),
    [
        ([], "z", "no node is called 'z'"),
        ([], "b", "there is no record"),
        (["--alert", "A-1"], "a", "holds no alert 'A-1'"),
        (["--until", "2020-01-01T00:00Z"], "a", "nothing was recorded then; it runs from 2027"),
    ],
)
def test_mistakes_are_named(site_path, tmp_path, options, node_id, cause):
    with pytest.raises(InputError, match=cause):
        export(site_path, tmp_path, *options, node_id=node_id)
    assert not list(tmp_path.iterdir())


def test_it_never_writes_over_a_site_or_other_evidence(site_path):
    with pytest.raises(InputError, match=r"site\.yaml: this exists already"):
        export(site_path, site_path.parent)


@pytest.mark.parametrize("text", ["01/02/2027 10:00", "last night", "", "12"])
def test_a_doubtful_time_is_refused(site_path, tmp_path, text):
    result = export(site_path, tmp_path, "--from", text)
    assert (result.exit_code, "Try 2027-" in result.output) == (2, True)
