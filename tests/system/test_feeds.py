"""Feeds in and SAPIENT out, through `vedette node`."""

import asyncio
import json
import math
import socket
import subprocess
import time

import yaml

from tests.alert_broker.test_sapient import middleware
from tests.sensor_ingest.feeds.rig import ORIGIN
from tests.sensor_ingest.feeds.test_links import client, port_of
from tests.system.test_live import VEDETTE, process
from vedette.bench import feeds_speakers as say
from vedette.keys import write_keys
from vedette.runtime.addresses import free_addresses

DEGREE_M = 111_267  # of latitude, there


async def test_three_feeds_make_one_track_and_one_warning_and_one_that_stops_a_fault(tmp_path):
    radar, receiver, telemetry = free_addresses(3)
    sensors = [
        {"id": "radar", "kind": "radar", "feed": {"format": "sapient", "listen": radar}},
        {"id": "rid", "kind": "position", "feed": {"format": "remote-id", "udp": receiver}},
        {"id": "own", "kind": "position", "feed": {"format": "mavlink", "udp": telemetry}},
    ]
    port = socket.socket(type=socket.SOCK_DGRAM)

    async def fly(radar_line):
        """To and fro inside the zone, 100 m above the ground, which is at sea level."""
        radar_line.write(say.registration(status_s=20))
        while True:
            now_ns = time.time_ns()
            north_m = 150 + 20 * math.sin(now_ns / 1e10)
            lat_deg = 52 + north_m / DEGREE_M
            heard = say.remote_id(lat=lat_deg, geodetic_altitude=143.6)
            port.sendto(say.line(heard), ("127.0.0.1", port_of(receiver)))
            packet = say.mavlink(now_ns // 10**6 % 10**9, lat=lat_deg, alt=100_000)
            port.sendto(packet, ("127.0.0.1", port_of(telemetry)))
            elevation_deg = math.degrees(math.atan2(100, north_m))
            plot = {"azimuth": 0, "elevation": elevation_deg, "range": math.hypot(100, north_m)}
            if not radar_line.is_closing():
                radar_line.write(say.detection(now_ns, range_bearing=plot))
            await asyncio.sleep(1)

    async def alerts():
        command = [VEDETTE, "alerts", tmp_path / "site.yaml", "a", "list", "--json"]
        return (await asyncio.to_thread(subprocess.run, command, capture_output=True)).stdout

    def levels(report):
        return {info.value for info in report.object_info if info.type == "threatLevel"}

    async with middleware() as peer, asyncio.timeout(300):
        site = {
            "version": 1,
            "origin": ORIGIN,
            "zones": [{"name": "yard", "centre_m": [0, 0], "radius_m": 300, "ceiling_m": 120}],
            "nodes": [{"id": "a", "sensors": [s | {"position_m": [0, 0, 0]} for s in sensors]}],
            "alerts": {
                "outputs": [{"name": "c2", "sapient": {"host": "127.0.0.1", "port": peer.port}}]
            },
        }
        site["nodes"][0]["address"] = free_addresses(1)[0]
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        write_keys(tmp_path, ["a"])
        with port, process("node", tmp_path / "site.yaml", "a") as node:
            _, radar_line = await client(radar)
            flight = asyncio.create_task(fly(radar_line))
            while sum("warning" in levels(r) for r in peer.of("detection_report")) < 5:
                assert node.poll() is None
                await asyncio.sleep(0.2)
            reports = peer.of("detection_report")
            [warning] = [each for each in json.loads(await alerts()) if not each["fault"]]
            radar_line.close()
            fault = b"Sensor radar on node a has failed: it is not connected"
            while fault not in await alerts():  # noqa: ASYNC110
                await asyncio.sleep(5)
            flight.cancel()
            node.terminate()
            assert await asyncio.to_thread(node.wait, 60) == 0

    assert len({report.object_id for report in reports[-5:]}) == 1 and not peer.faults
    assert abs(reports[-1].location.z - 143.6) < 2 and reports[-1].id in ("TEST-A", "mavlink-1")
    assert warning["level"] == "warning" and warning["threat"]["zone"] == "yard"
    assert warning["threat"]["sensor_ids"] == ["radar", "rid", "own"]
