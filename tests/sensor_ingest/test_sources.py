"""The runner, with a source from another package; and the site file's `feed` section."""

import asyncio
import sys
import textwrap

import pytest
import yaml

from tests.sensor_ingest.feeds.rig import ORIGIN, Bench, live
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.twin import TASKING_LASTS_NS, SensorTask, Tasking
from vedette.sensor_ingest import sources
from vedette.sensor_ingest.pacing import Pacer
from vedette.site.feeds import FORMATS
from vedette.site.load import dump_site, load_site
from vedette.site.sensor import Sensor

PLUGIN = """
    import asyncio
    from vedette.framing import Lines
    from vedette.sensor_ingest.feeds.reader import Reader
    from vedette.sensor_ingest.source import Seen, Source

    runs = []

    class Acme(Source):
        async def run(self):
            runs.append(self.outlet)
            if len(runs) < 4:
                raise KeyError("a password")
            while len(runs) > 4:
                await asyncio.to_thread(self.look)
                await asyncio.sleep(0.05)
            await asyncio.Event().wait()

        def look(self):
            seen = [Seen(self.sensor.feed.options["at"], label="drone"), Seen(5, elevation_deg=95)]
            self.outlet.scan(self.outlet.now_ns(), seen)
            self.outlet.spent(0.01)

    class Lean(Reader):
        def framer(self):
            return Lines(200)

        def read(self, line):
            azimuth_deg, range_m = map(float, line.split(b","))
            self.add(self.now_ns, Seen(azimuth_deg=azimuth_deg, range_m=range_m))
"""


@pytest.fixture
def acme(tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(textwrap.dedent(PLUGIN))
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vedette.feeds]\nacme = acme:Acme\nlean = acme:Lean\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("acme", None)


async def test_another_packages_source_is_run_again_when_it_fails_or_hangs(acme, monkeypatch):
    monkeypatch.setattr(sources, "GRACE_S", 0)
    monkeypatch.setattr(sources, "LONGEST_PAUSE_S", 0.25)
    feed, alerts = {"format": "acme", "options": {"at": -10}}, {"sensor_silent_s": 1}
    async with live(feed, alerts=alerts, kind="camera", heading_deg=30) as node:
        await until(lambda: node.health.problem == "its reader failed with KeyError")
        await until(lambda: len(node.rows) and node.health.health == "ok" and node.health.load)
        assert node.rows[["azimuth_deg", "class_index"]].tolist()[0] == (20, 0)
        assert node.count("retries") >= 4 and node.count("rows_rejected")
        await asyncio.to_thread(sys.modules["acme"].runs[0].degraded, "its picture\nis frozen")
        await until(lambda: node.health.health == "degraded")
        [state] = node.core.on_timer(node.core.next_timer_ns())[0].sensors
        assert (state.problem, state.load) == ("its picture is frozen", pytest.approx(0.2))


async def test_another_packages_reader_gets_a_link_and_the_counting(acme):
    node = Bench("lean", {"udp": "127.0.0.1:9"}, kind="radar")
    node.send(b"10,200\nnonsense\n")
    assert node.rows[["azimuth_deg", "range_m"]].tolist() == [(10, 200)]
    assert node.count("messages_rejected") == 1
    with pytest.raises(InputError, match="sensor s: format lean needs one of connect"):
        Bench("lean", kind="radar")


def test_a_share_of_scans_is_spread_evenly_until_its_tasking_lapses():
    pacer = Pacer(Sensor(id="cam", kind="camera"))
    pacer.on_tasking(0, Tasking(time_ns=0, sensors=(SensorTask(sensor_id="cam", share=0.25),)))
    assert [bool(pacer.turn(k * 50_000_000)) for k in range(8)] == [False, False, False, True] * 2
    # A device that gives only a quarter of its 20 Hz is thinned no further.
    assert all(pacer.turn(350_000_000 + k * 200_000_000) for k in range(1, 9))
    assert all(pacer.turn(TASKING_LASTS_NS) for _ in range(4))


def load(folder, origin=ORIGIN, **sensor):
    sensors = [{"id": "s", "kind": "position", "position_m": [0, 0, 0], **sensor}]
    data = {"version": 1, "origin": origin, "nodes": [{"id": "a", "sensors": sensors}]}
    (folder / "site.yaml").write_text(yaml.safe_dump(data))
    return load_site(folder / "site.yaml")


AT = "127.0.0.1:9"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"feed": {"format": "remoteid", "zmq": AT}}, "did you mean 'remote-id'"),
        ({"feed": {"format": "sbs"}}, "needs exactly one of connect, listen"),
        ({"feed": {"format": "sbs", "connect": AT, "udp": AT}}, "exactly one"),
        ({"feed": {"format": "sbs", "connect": "30003"}}, "should be HOST:PORT"),
        ({"feed": {"format": "sbs", "conect": AT}}, "did you mean 'connect'"),
        ({"feed": {"format": "sbs", "connect": AT, "baud": 9600}}, "baud goes with serial"),
        ({"feed": {"format": "sbs", "connect": AT, "detector": 1}}, "does not use detector"),
        ({"feed": {"format": "odas", "listen": AT}}, "is for a sensor of kind acoustic"),
        ({"feed": {"format": "sapient", "connect": AT}}, "give this sensor's node_id"),
        ({"feed": {"format": "aircraft-json", "url": "http://a:b@c/"}}, "a login is secret"),
        (
            {"feed": {"format": "presence", "mqtt": {"host": "h", "topics": ["a/#/b"]}}},
            "whole last",
        ),
        (
            {
                "feed": {"format": "mavlink", "udp": AT},
                "origin": ORIGIN | {"geoid_separation_m": None},
            },
            "`origin` needs geoid_separation_m",
        ),
        ({"device": "/dev/video0"}, "position takes a feed"),
    ],
)
def test_a_mistake_in_a_feed_is_named_with_its_line(tmp_path, keys, words):
    with pytest.raises(InputError, match=rf"site.yaml: line \d+: nodes\[0\].sensors\[0\].*{words}"):
        load(tmp_path, **keys)


def test_feeds_survive_being_written_out(tmp_path, acme):
    assert FORMATS.keys() == sources.FEEDS.keys()
    for feed in (
        {"format": "MAVLink", "udp": AT, "vehicles": {1: "A"}, "senders": ["10.0.0.2"]},
        {"format": "acme", "options": {"at": [1]}},
    ):
        site = load(tmp_path, feed=feed)
        (tmp_path / "again.yaml").write_text(dump_site(site))
        assert load_site(tmp_path / "again.yaml") == site
        whole = type(site).model_validate_json(site.model_dump_json())  # as the record keeps it
        assert whole.sensors[0].feed.model_dump() == site.sensors[0].feed.model_dump()


def test_zone_files_take_the_geoid_from_the_origin_unless_they_give_their_own(tmp_path):
    ring = " ".join(f"{lon},{lat},120" for lon, lat in ((4, 52), (4.01, 52), (4, 52.01), (4, 52)))
    (tmp_path / "z.kml").write_text(
        "<kml><Placemark><Polygon><extrude>1</extrude><altitudeMode>absolute</altitudeMode>"
        f"<outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing>"
        "</outerBoundaryIs></Polygon></Placemark></kml>"
    )
    zones = [{"file": "z.kml"}, {"file": "z.kml", "geoid_separation_m": 33.6}]
    data = {"version": 1, "origin": ORIGIN, "zones": zones, "nodes": [{"id": "a"}]}
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(data))
    ceilings_m = [zone.ceiling_m for zone in load_site(tmp_path / "site.yaml").zones]
    assert ceilings_m == pytest.approx([120, 110], abs=0.2)
