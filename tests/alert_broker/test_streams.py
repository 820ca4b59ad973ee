"""The live picture goes to TAK and GeoJSON: real sockets, taky as the server, pytak as a user."""

import asyncio
import json
import socket
import subprocess
from configparser import ConfigParser
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import chain
from xml.etree import ElementTree

import aiohttp
import numpy as np
import pytak
import pytest
from pydantic import ValidationError

from tests import needs
from tests.alert_broker.live import NASTY, live
from tests.alert_broker.scenes import BROKER, make_site, threat, track
from tests.scenarios import test_broadcasts as sky
from vedette.alert_broker.outputs import stream
from vedette.alert_broker.outputs.cot import DECLARATION, DELETE, CotWriter
from vedette.alert_broker.outputs.geojson import as_geojson
from vedette.alert_broker.outputs.scene import Board
from vedette.alert_broker.outputs.tak import TakStream
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.alerts import BrokerBeat, Fault, Request
from vedette.messages.broadcasts import Broadcaster, Broadcasters
from vedette.messages.mesh import MeshView
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Claim, Tracks, track_name
from vedette.messages.threat import Threats
from vedette.record.words import iso_time
from vedette.runtime import clock
from vedette.runtime.addresses import free_port

S = 10**9


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(stream, "DOWN_NS", 0)
    monkeypatch.setattr(stream, "STEADY_NS", S // 2)
    monkeypatch.setattr(stream, "RETRY_S", (0.1, 0.2))


def site_with(nodes="a", **output):
    return make_site(nodes, outputs=[{"name": "out", "rate_hz": 10, **output}], takeover_s=0.5)


def tak_site(port, protocol="tcp", nodes="a", **more):
    return site_with(nodes, tak={"host": "127.0.0.1", "port": port, "protocol": protocol, **more})


def picture(*ids, sigma_up_m=2, claims=()):
    """Each track is 100 m above the origin, flying west at 10 m/s."""
    tracks = np.zeros(len(ids), TRACK)
    tracks["track_id"], tracks["class_probability"] = ids, (0.98, 0.01, 0.01)
    tracks["state"][:, 2:4] = 100, -10
    tracks["covariance"] = np.diag(np.square([3, 1, sigma_up_m, *[1] * 6]))
    blank = {"support": np.zeros(0, SUPPORT), "strays": np.zeros(0, STRAY)}
    return Tracks(time_ns=clock.now_ns(), tracks=tracks, claims=claims, **blank)


@asynccontextmanager
async def showing(site, folder, *ids, node_id="a", **more):
    """A node that keeps publishing the tracks in its `ids`."""
    async with live(site, folder, node_id) as node:
        node.ids = list(ids)

        async def publish():
            while True:
                node.say(picture(*node.ids, **more))
                await asyncio.sleep(0.05)

        task = asyncio.create_task(publish())
        yield node
        task.cancel()


def alerts(node):
    """The reason of each open alert, by its subject."""
    reply = node.shell.services[BROKER].core.on_message(clock.now_ns(), Request(verb="list"))[-1]
    return {view.threat.subject: view.threat.reason for view in reply.alerts}


def trouble(node):
    return alerts(node).get("output/out", "")


def of(events, track_id, kind=""):
    name = track_name(track_id)
    return [e for e in events if name in e.get("uid") and e.get("type").startswith(kind)]


@asynccontextmanager
async def pytak_user(url, **settings):
    """A list that fills with the events that pytak reads."""
    config = ConfigParser()
    config["user"] = {"COT_URL": url, **settings}
    reader, writer = await pytak.protocol_factory(config["user"])
    worker, events = pytak.RXWorker(asyncio.Queue(), config["user"], reader), []

    async def read():
        while data := await worker.readcot():
            events.append(ElementTree.fromstring(data.strip()))

    task = asyncio.create_task(read())
    yield events
    task.cancel()
    for end in (reader, writer):
        getattr(end, "close", lambda: None)()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """An authority; a server called takserver; and a client, also as PKCS#12."""
    folder = tmp_path_factory.mktemp("tak")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    p12 = "pkcs12 -export -passout pass:atakatak"
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign",
        f"{new} {leaf} -subj /CN=takserver -addext subjectAltName=DNS:takserver -keyout server.key"
        " -out server.crt",
        f"{new} {leaf} -subj /CN=client -keyout client.key -out client.crt",
        f"{p12} -in client.crt -inkey client.key -out client.p12",
        f"{p12} -in ca.crt -nokeys -out trust.p12",
    ):
        arguments = [needs.program("openssl"), *command.split()]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    (folder / "password").write_text("atakatak\n")
    (folder / "wrong").write_text("sesame\n")
    return folder


@contextmanager
def taky(folder, port, certificates=None):
    config = ConfigParser()
    config["taky"] = {"bind_ip": "127.0.0.1", "root_dir": folder, "redis": "false"}
    config["cot_server"] = {"port": port}
    config["dp_server"] = {"upload_path": folder}
    if certificates:
        files = {"ca": "ca.crt", "cert": "server.crt", "key": "server.key"}
        config["ssl"] = {"enabled": True, **{k: certificates / v for k, v in files.items()}}
    with (folder / "taky.conf").open("w") as file:
        config.write(file)
    server = subprocess.Popen([needs.program("taky"), "-c", "taky.conf", "-l", "error"], cwd=folder)
    try:
        yield
    finally:
        server.kill()
        server.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
async def test_a_user_of_taky_sees_a_track_come_turn_hostile_and_go(
    protocol, tmp_path, certificates, still_ns
):
    port, one, secure = free_port(), track(clock.now_ns() // S), protocol == "tls"
    ours = {
        "ca_file": str(certificates / "trust.p12"),
        "cert_file": str(certificates / "client.p12"),
        "password": {"file": str(certificates / "password")},
        "server_name": "takserver",
    }
    theirs = {
        "PYTAK_TLS_CLIENT_CERT": str(certificates / "client.crt"),
        "PYTAK_TLS_CLIENT_KEY": str(certificates / "client.key"),
        "PYTAK_TLS_CLIENT_CAFILE": str(certificates / "ca.crt"),
        "PYTAK_TLS_SERVER_EXPECTED_HOSTNAME": "takserver",
    }
    claim = Claim(track_id=one, identity="A&B<1" + "\0" * 15, sensor_id="a-cam", time_ns=0)
    site = tak_site(port, protocol, **(ours if secure else {}))
    with taky(tmp_path, port, certificates if secure else None):
        await until(lambda: listens(port))
        async with (
            pytak_user(f"{protocol}://127.0.0.1:{port}", **theirs) as events,
            showing(site, tmp_path, one, claims=[claim]) as node,
        ):
            [first, *_] = await until(lambda: of(events, one))
            told = threat(clock.now_ns(), one, zone=NASTY + "\ufffe")
            node.say(Threats(time_ns=clock.now_ns(), threats=[told]))
            await until(lambda: "warning" in events[-1].findtext("detail/remarks"))
            assert {event.get("type") for event in events} == {"a-u-A-M-H-Q"}
            node.shell.feed(BROKER, Request(verb="hostile", alert_id=f"A-{told.subject}", by="Ada"))
            await until(lambda: of(events, one, "a-h-A"))
            node.ids.clear()
            [delete] = await until(lambda: of(events, one, DELETE))

    point = {key: float(value) for key, value in first.find("point").attrib.items()}
    assert point == pytest.approx({"lat": 52, "lon": 4, "hae": 143.6, "ce": 3, "le": 2}, abs=1e-3)
    assert first.find("detail/track").attrib == {"course": "270.0", "speed": "10.0"}
    assert first.find("detail/contact").get("callsign") == "A&B<1"
    assert delete.find("detail/link").get("uid") == first.get("uid")
    assert delete.find("detail/__forcedelete") is not None


async def test_pytak_reads_datagrams_with_a_pilot_and_an_unknown_height(tmp_path, still_ns):
    port, claim = free_port(), Claim(track_id=1, identity="X", sensor_id="a-cam", time_ns=0)
    said = {"sensor_id": "a-cam", "identity": "X", "pilot_m": (0, 1113), "name": "Survey"}
    async with (
        pytak_user(f"udp+ro://127.0.0.1:{port}") as events,
        showing(tak_site(port, "udp"), tmp_path, 1, sigma_up_m=100, claims=[claim]) as node,
    ):
        heard = Broadcaster(**said, placed=True, since_ns=0, heard_ns=0)
        node.say(Broadcasters(origin="a", time_ns=0, heard=[heard]))
        [pilot, *_] = await until(lambda: of(events, 1, "a-u-G"))

    assert float(pilot.find("point").get("lat")) == pytest.approx(52.01, abs=1e-5)
    assert pilot.find("detail/contact").get("callsign") == "Pilot of Survey"
    point = of(events, 1, "a-u-A")[0].find("point")
    assert float(point.get("hae")) == float(point.get("le")) == 9999999


def test_the_pilot_of_a_drone_with_no_position_is_shown_and_then_taken_away():
    site, now_ns = make_site("a"), clock.now_ns()
    board, writer = Board(site), CotWriter(site, 1)
    said = {"sensor_id": "a-cam", "identity": "X", "pilot_m": (0, 1113)}
    heard = Broadcaster(**said, since_ns=0, heard_ns=0)
    board.take(now_ns, picture())
    board.take(now_ns, Broadcasters(origin="a", time_ns=0, heard=[heard]))

    [feature] = json.loads(as_geojson(site, board.scene(now_ns)))["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([4, 52.01], abs=1e-5)
    [event] = writer.events(board.scene(now_ns))
    assert b'type="a-u-G"' in event and b"Pilot of X" in event
    board.take(now_ns, Broadcasters(origin="a", time_ns=0, heard=[]))
    [event] = writer.events(board.scene(now_ns))
    assert b"t-x-d-d" in event


class Server:
    """Keeps the events of each connection, and reads only while it is `reading`."""

    def __init__(self, greeting=b""):
        self.port, self.greeting, self.reading = free_port(), greeting, True
        self.visits, self.greeted, self.callers = [], False, 0

    @asynccontextmanager
    async def open(self):
        writers = []

        async def serve(reader, writer):
            self.visits.append(events := [])
            writers.append(writer)
            self.callers += 1
            writer.write(self.greeting)
            await writer.drain()
            self.greeted = True
            while self.reading and not reader.at_eof():
                data = (
                    await asyncio.gather(reader.readuntil(b"</event>"), return_exceptions=True)
                )[0]
                if not isinstance(data, bytes):
                    break
                events.append(ElementTree.fromstring(data))
            self.callers -= 1

        server = await asyncio.start_server(serve, "127.0.0.1", self.port)
        yield
        server.close()
        for writer in writers:
            writer.transport.abort()


async def test_a_server_that_floods_stalls_and_restarts_gets_current_tracks(tmp_path, monkeypatch):
    server = Server(greeting=(DECLARATION + b"<event>" + b" " * 1000 + b"</event>") * 10_000)
    old, new = range(1, 200), 1000
    async with showing(tak_site(server.port), tmp_path, *old) as node:
        async with server.open():
            await until(lambda: server.greeted and server.visits[0] and not trouble(node))
            monkeypatch.setattr(TakStream, "timeout_s", 1.0)
            server.reading, server.greeting = False, b""
            await until(lambda: trouble(node))
            alert_id = node.warn()
            await until(lambda: alert_id.removeprefix("A-") in alerts(node))
        await until(lambda: "refused" in trouble(node))
        node.ids[:], server.reading, server.visits = [new], True, []
        node.say(picture(new))
        monkeypatch.setattr(TakStream, "timeout_s", 120)
        restarted = iso_time(clock.now_ns())
        async with server.open():
            await until(lambda: of(chain(*server.visits), new) and not trouble(node))

    events = list(chain(*server.visits))
    assert min(event.get("time") for event in events) >= restarted
    assert {e.get("uid")[17:] for e in events if e.get("type") != DELETE} == {track_name(new)}
    assert len([event for event in events if event.get("type") == DELETE]) == len(old)


async def test_a_second_node_streams_only_while_the_first_cannot(tmp_path, still_ns):
    server = Server()
    async with server.open(), AsyncExitStack() as stack:
        site = tak_site(server.port, nodes="ab")
        node = await stack.enter_async_context(showing(site, tmp_path, 1, node_id="b"))
        sender = node.shell.services[BROKER].edge._senders["out"]

        def beat(*subjects):
            faults = [Fault(alert_id="F1", subject=s, reason="") for s in subjects]
            node.say(BrokerBeat(origin="a", time_ns=0, started_ns=0, faults=faults))

        for unable in ("output/out", "a/service/estimator"):
            beat("a/sensor/a-cam")
            await until(lambda: not server.callers)
            assert not sender.has_turn()
            server.visits.clear()
            beat(unable)
            await until(lambda: any(server.visits))
        beat()
        assert not sender.has_turn()
        still_ns[0] += S  # at a start, the others are given `takeover_s` to be reached
        node.say(MeshView(reachable=["b"]))
        assert sender.has_turn()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ca_file": "ca.crt", "cert_file": "client.p12"}, "not from ca_file's authority, or not"),
        ({"cert_file": "client.p12", "server_name": "takserver"}, "not from ca_file's authority"),
    ],
    ids=["another name", "another authority"],
)
async def test_a_server_that_is_not_trusted_gets_nothing(settings, cause, tmp_path, certificates):
    files = {k: str(certificates / v) if k.endswith("file") else v for k, v in settings.items()}
    port, password = free_port(), {"file": str(certificates / "password")}
    with taky(tmp_path, port, certificates):
        async with showing(tak_site(port, "tls", **files, password=password), tmp_path, 1) as node:
            await until(lambda: cause in trouble(node))


@pytest.mark.parametrize(
    ("name", "cause"), [("client.p12", "password is wrong"), ("lost.pem", "No such file")]
)
async def test_a_bad_certificate_stops_the_start(name, cause, tmp_path, certificates):
    password = {"file": str(certificates / "wrong")}
    site = tak_site(1, "tls", cert_file=str(certificates / name), password=password)
    with pytest.raises(InputError, match=f"output out: cert_file .*{name}: .*{cause}"):
        async with live(site, tmp_path):
            pass


async def test_geojson_is_served_and_kept_in_a_file(tmp_path, still_ns):
    port, path = free_port(), tmp_path / "live.geojson"
    site = site_with(geojson={"port": port, "file": str(path)})
    async with showing(site, tmp_path, 1, 2) as node, aiohttp.ClientSession() as session:
        listing = [(track_name(2), "friend", "Patrol")]
        node.say(Threats(time_ns=0, threats=[], explanations=listing))
        await until(lambda: path.exists() and b"Patrol" in path.read_bytes())
        async with session.get(f"http://127.0.0.1:{port}/tracks.geojson") as response:
            assert response.content_type == "application/geo+json"
            stranger, friend = json.loads(await response.read())["features"]

    assert stranger["geometry"]["coordinates"] == pytest.approx([4, 52, 143.6], abs=1e-3)
    assert stranger["properties"]["affiliation"] == "unknown"
    assert (friend["properties"]["affiliation"], friend["id"]) == ("friendly", track_name(2))


def test_a_node_with_no_picture_does_not_show_an_empty_sky():
    board, shown = Board(site_with(geojson={"port": 1})), picture(1)
    board.take(shown.time_ns, shown)

    assert board.scene(shown.time_ns + S).markers and board.scene(shown.time_ns + 4 * S) is None


def test_every_node_would_show_one_marker_and_delete_it_when_the_drone_is_gone():
    site = sky.make_site(coast_s=10)
    boards = {node.id: (Board(site), CotWriter(site, 1)) for node in site.nodes}
    sent = {node_id: [] for node_id in boards}

    def watch(runner):
        def show(now_ns, node_id, packet):
            board, writer = boards[node_id]
            board.take(now_ns, packet)
            if now_ns % (S // 2) == 0:
                events = writer.events(board.scene(now_ns))
                sent[node_id] += [(now_ns / S, ElementTree.fromstring(e)) for e in events]

        runner.tap(Tracks, show)

    seen = sky.sensed(sky.INBOUND, (14, 20), sky.CAM_A, sky.CAM_B, sky.RADAR_C)
    sky.fly(*seen, sky.broadcast("X", sky.INBOUND, (14.1, 20)), site=site, until_s=36, also=watch)

    assert len({event.get("uid") for each in sent.values() for _, event in each[:-1]}) == 1
    for *markers, (at_s, last) in sent.values():
        assert last.get("type") == DELETE and 29 < at_s <= 31
        errors_m = [float(event.find("point").get("ce")) for at_s, event in markers if at_s > 20]
        assert errors_m == sorted(errors_m) and errors_m[-1] > 10 * errors_m[0]


@pytest.mark.parametrize(
    "output",
    [
        {"tak": {"protocol": "udp"}},
        {"tak": {"host": "h", "protocol": "tcp", "ca_file": "ca.pem"}},
        {"tak": {"host": "h"}, "events": ["warning"]},
        {"geojson": {}},
    ],
)
def test_a_stream_has_no_default_address_and_no_unused_key(output):
    with pytest.raises(ValidationError):
        site_with(**output)
