"""Real sockets, brokers, daemons and terminals, on loopback."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
import tracemalloc
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from functools import reduce
from operator import xor
from pathlib import Path

import pytest
import zmq
from aiohttp import web
from paho.mqtt import publish

from tests import needs
from tests.alert_broker.test_outputs import mosquitto
from tests.sensor_ingest.feeds.rig import live
from vedette.bench import feeds_speakers as say
from vedette.bench.waiting import PATIENCE_S, until
from vedette.runtime.addresses import free_addresses
from vedette.sensor_ingest import sources
from vedette.sensor_ingest.feeds import sockets
from vedette.site.addresses import split_address


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(sources, "GRACE_S", 0.3)
    monkeypatch.setattr(sources, "LONGEST_PAUSE_S", 0.25)
    monkeypatch.setattr(sockets, "ALONE_NS", 0)
    for link in ("sockets", "web", "zeromq", "mqtt"):  # but a held-up loop is no dead peer
        monkeypatch.setattr(f"vedette.sensor_ingest.feeds.{link}.CONNECT_S", PATIENCE_S)


@pytest.fixture
def address():
    return free_addresses(1)[0]


def port_of(address):
    return int(address.partition(":")[2])


async def client(address, source="127.0.0.1"):
    async def connected():
        with suppress(ConnectionRefusedError):
            return await asyncio.open_connection(*split_address(address), local_addr=(source, 0))

    return await until(connected, every_s=0.05)


@asynccontextmanager
async def server(address):
    """Yields its clients' writers."""
    writers = []
    listening = await asyncio.start_server(
        lambda _, writer: writers.append(writer), "127.0.0.1", port_of(address)
    )
    try:
        yield writers
    finally:
        listening.close()
        for writer in writers:
            writer.close()


async def test_a_server_that_is_away_is_a_failure_until_it_is_back(address):
    async with live({"format": "sbs", "connect": address}) as node:
        for name in ("ABC001", "ABC002"):
            await until(lambda: node.health.problem == "connection refused")
            assert node.health.health == "failed"
            async with server(address) as writers:
                await until(lambda: writers)
                writers[0].write(b"\xff" * 5000 + b"\n" + say.sbs(name))
                await until(lambda name=name: name in node.identities and not node.health.problem)
        assert node.count("messages_rejected") == 2


async def test_a_connection_that_falls_silent_is_a_failure_and_is_made_anew(address):
    feed = {"format": "sbs", "connect": address, "quiet_s": 1}
    async with server(address) as writers, live(feed) as node:
        await until(lambda: len(writers) > 1 and node.health.health == "failed")
        assert node.health.problem == "it has sent nothing for 1 s" and not node.scans


async def test_a_listener_takes_its_client_back_and_no_stranger(address):
    feed = {"format": "odas", "listen": address, "senders": ["127.0.0.1"]}
    async with live(feed) as node:
        await until(lambda: node.health.problem == "it is not connected")
        reader, stranger = await client(address, source="127.0.0.2")
        assert await reader.read() == b"" and node.count("senders_refused") == 1
        stranger.close()
        for count, hops in enumerate((5000, 1), 1):
            _, writer = await client(address)
            before_ns = time.time_ns()
            writer.write(say.odas(hops) + say.odas(hops + 50)[:40])
            writer.close()
            await until(lambda count=count: node.count("messages_rejected") == count)
            assert len(node.rows) == count and node.rows["time_ns"][-1] >= before_ns


async def test_a_sapient_sensor_that_never_reads_its_answers_is_still_read(address):
    async with live({"format": "sapient", "listen": address}, kind="radar") as node:
        reader, writer = await client(address)
        writer.write(say.registration())
        size = int.from_bytes(await reader.readexactly(4), "little")
        assert (await reader.readexactly(size)).endswith(b"\x2a\x02\x08\x01")  # accepted
        writer.transport.pause_reading()
        faulty = say.detection(0, colour="x" * 1000)
        await until(lambda: node.count("answers_dropped"), lambda: writer.write(faulty * 100))
        await until(lambda: len(node.rows), lambda: writer.write(say.detection(time.time_ns())))
        writer.close()


@pytest.mark.parametrize("host", ["127.0.0.1", "239.255.77.77"])
async def test_datagrams_by_address_or_by_group(address, host):
    feed = {"format": "asterix", "udp": f"{host}:{port_of(address)}", "interface": "127.0.0.1"}
    with socket.socket(type=socket.SOCK_DGRAM) as radar:
        radar.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        radar.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)

        def plot():
            radar.sendto(say.asterix(time.time() % 86_400), (host, port_of(address)))

        async with live(feed) as node:
            await until(lambda: len(node.rows), plot)
    assert node.rows[["azimuth_deg", "range_m"]].tolist()[0] == (90, 1852)


async def test_a_zeromq_publisher_may_be_silent_but_not_gone(address):
    async with live({"format": "remote-id", "zmq": address}) as node:
        for serial in ("A", "B"):
            await until(lambda: node.health.problem == "no connection can be made")
            with zmq.Context() as context, context.socket(zmq.PUB) as publisher:
                publisher.linger = 0
                publisher.bind(f"tcp://{address}")
                await until(lambda: not node.health.problem)  # on empty scans alone
                parts = [b"topic"] * (serial == "B") + [say.line(say.remote_id(serial))]
                await until(
                    lambda serial=serial: serial in node.identities,
                    lambda parts=parts: publisher.send_multipart(parts),
                )
    assert not node.count("messages_rejected")


async def test_presence_through_mosquitto(address, tmp_path):
    port, base = port_of(address), "batear/nodes/gw01"

    async def tell(topic, payload, retain=False):
        arguments = f"{base}/{topic}", payload, 1, retain, "127.0.0.1", port
        await asyncio.to_thread(publish.single, *arguments)

    alarm = json.dumps({"drone_detected": True, "event": "alarm", "detector_id": 1})
    broker = {"host": "127.0.0.1", "port": port, "tls": False, "topics": [f"{base}/#"]}
    async with live({"format": "presence", "mqtt": broker}, kind="acoustic") as node:
        with mosquitto(tmp_path, port, "allow_anonymous false"):
            await until(lambda: "refused the connection: Not authorized" in node.health.problem)
    with mosquitto(tmp_path, port, "allow_anonymous true"):
        (await client(address))[1].close()
        await tell("det/01/status", alarm, retain=True)
        await tell("availability", "offline", retain=True)
        async with live({"format": "presence", "mqtt": broker}, kind="acoustic") as node:
            await until(lambda: node.health.problem == "it is offline" and node.scans)
            assert not node.heard
            await tell("availability", "online", retain=True)
            await tell("det/01/status", alarm, retain=True)
            await until(lambda: node.heard and not node.health.problem)


async def test_a_huge_mqtt_message_is_counted_but_not_held_and_the_next_is_read(address, tmp_path):
    broker = {"host": "127.0.0.1", "port": port_of(address), "tls": False, "topics": ["t"]}
    with mosquitto(tmp_path, port_of(address), "allow_anonymous true"):
        (await client(address))[1].close()
        publish.single("t", bytes(20_000_000), 1, True, *split_address(address))
        async with live({"format": "presence", "mqtt": broker}, kind="acoustic") as node:
            tracemalloc.start()
            try:
                await until(lambda: node.count("messages_oversized"))
                assert tracemalloc.get_traced_memory()[1] < 5_000_000
            finally:
                tracemalloc.stop()
            publish.single("t", "ON", 1, False, *split_address(address))
            await until(lambda: node.heard)


async def test_a_serial_port_is_read_and_never_written():
    radio, port = os.openpty()
    os.set_blocking(radio, False)
    try:
        async with live({"format": "mavlink", "serial": os.ttyname(port)}) as node:
            await until(lambda: node.scans)
            os.write(radio, b"noise" + say.mavlink())
            await until(lambda: node.identities == ["mavlink-1"])
            with pytest.raises(BlockingIOError):
                os.read(radio, 1)
            os.close(radio)
            await until(lambda: node.health.health == "failed")
    finally:
        os.close(port)


async def test_a_file_that_is_missing_and_then_written(tmp_path):
    path = tmp_path / "aircraft.json"
    async with live({"format": "aircraft-json", "file": str(path)}, rate_hz=5) as node:
        await until(lambda: node.health.problem == "no such file or directory")
        await until(
            lambda: node.identities and not node.health.problem,
            lambda: path.write_text(json.dumps(say.aircraft_json(time.time_ns(), {}))),
        )


async def test_a_frozen_file_does_not_end_its_fault_by_being_opened_anew(tmp_path):
    path = tmp_path / "aircraft.json"
    path.write_text(json.dumps(say.aircraft_json(time.time_ns(), {})))
    async with live({"format": "aircraft-json", "file": str(path), "quiet_s": 1}) as node:
        await until(lambda: node.count("retries") >= 2)
    assert node.count("messages") == 1 and node.health.health == "failed"


async def test_a_page_is_polled_and_a_redirect_is_not_followed(address):
    asked, moved, ready = [], [True], []

    async def answer(request):
        asked.append(request.path)
        if moved:
            raise web.HTTPFound("/elsewhere")
        if not ready:
            return web.Response(text="<html>")
        return web.Response(body=say.kraken(time.time_ns(), 30, 350))

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port_of(address)).start()
    try:
        async with live({"format": "kraken", "url": f"http://{address}/DOA_value.html"}) as node:
            await until(lambda: node.health.problem == "its server answers with status 302")
            moved.clear()
            await until(lambda: "set its DoA data format to Kraken App" in node.health.problem)
            ready.append(True)
            await until(lambda: len(node.rows))
    finally:
        await runner.cleanup()
    assert set(asked) == {"/DOA_value.html", "/status.json"}
    assert node.rows["azimuth_deg"][0] == 20


def nmea():
    now = datetime.now(UTC)
    clock, place = f"{now:%H%M%S.%f}"[:9], "5200.0600,N,00400.0000,E"
    sentences = (
        f"GPRMC,{clock},A,{place},0.0,0.0,{now:%d%m%y},,,A",
        f"GPGGA,{clock},{place},1,08,0.9,100.0,M,43.6,M,,",
        "GPGSA,A,3,04,05,09,12,24,25,29,31,,,,,2.5,0.9,2.1",
    )
    return "".join(f"${s}*{reduce(xor, s.encode()):02X}\r\n" for s in sentences).encode()


@contextmanager
def gpsd(port, receiver):
    command = [needs.program("gpsd"), "-N", "-n", "-b", "-S", str(port), f"tcp://{receiver}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


async def test_gpsd_itself_gives_heights_above_the_ellipsoid():
    receiver, address = free_addresses(2)
    feed = {"format": "gpsd", "connect": address, "identity": "OURS"}
    async with server(receiver) as writers, live(feed, rate_hz=10) as node:
        with gpsd(port_of(address), receiver):
            await until(
                lambda: (node.rows["up_m"] > 0).any(), lambda: [w.write(nmea()) for w in writers]
            )
    assert node.places_m[node.rows["up_m"] > 0][0] == pytest.approx([0, 111.3, 100], abs=0.1)


def test_a_feeds_library_is_loaded_only_if_it_is_used():
    script = """
import asyncio, sys
from tests.sensor_ingest.feeds.rig import Bench
async def main():
    Bench("sbs")
asyncio.run(main())
print(*{name.partition(".")[0] for name in sys.modules})
"""
    root = Path(__file__).parents[3]
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=root)
    heavy = {"sapient_msg", "google", "pymavlink", "pyasteryx", "serial", "paho", "aiohttp", "utm"}
    assert "vedette" in loaded.split() and heavy.isdisjoint(loaded.split())
