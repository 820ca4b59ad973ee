"""Feeds in and SAPIENT out, through `vedette node`."""

import asyncio
import json
import math
import socket
import subprocess
import time

import pytest
import yaml

from tests.alert_broker.test_sapient import middleware
from tests.deploy.rig import VEDETTE
from tests.meshes import in_background
from tests.sensor_ingest.feeds.rig import ORIGIN
from tests.sensor_ingest.feeds.test_links import client, port_of
from tests.system.processes import process, stop_cleanly
from vedette.bench import feeds_speakers as say
from vedette.bench.waiting import alive, until
from vedette.keys import write_keys
from vedette.runtime.addresses import free_addresses

DEGREE_M = 111_267  # of latitude, there


@pytest.mark.usefixtures("compiled")
async def test_three_feeds_make_one_track_and_one_warning_and_one_that_stops_a_fault(tmp_path):
    radar, receiver, telemetry, address = free_addresses(4)
    sensors = [
        {"id": "radar", "kind": "radar", "feed": {"format": "sapient", "listen": radar}},
        {"id": "rid", "kind": "position", "feed": {"format": "remote-id", "udp": receiver}},
        {"id": "own", "kind": "position", "feed": {"format": "mavlink", "udp": telemetry}},
    ]
    port = socket.socket(type=socket.SOCK_DGRAM)

    async def fly(radar_line):
        """To and fro inside the zone, 100 m above the ground, which is at sea level."""
        radar_line.write(say.registration(status_s=600))
        began_ns = time.time_ns()
        while True:
            now_ns = time.time_ns()
            north_m = 150 + 20 * math.sin((now_ns - began_ns) / 1e10)
            lat_deg = 52 + north_m / DEGREE_M
            heard = say.remote_id(lat=lat_deg, geodetic_altitude=143.6)
            port.sendto(say.line(heard), ("127.0.0.1", port_of(receiver)))
            packet = say.mavlink((now_ns - began_ns) // 10**6, lat=lat_deg, alt=100_000)
            port.sendto(packet, ("127.0.0.1", port_of(telemetry)))
            elevation_deg = math.degrees(math.atan2(100, north_m))
            plot = {"azimuth": 0, "elevation": elevation_deg, "range": math.hypot(100, north_m)}
            if not radar_line.is_closing():
                radar_line.write(say.detection(now_ns, range_bearing=plot))
            await asyncio.sleep(1)

    async def alerts():
        command = [VEDETTE, "alerts", tmp_path / "site.yaml", "a", "list", "--json"]
        return json.loads(await asyncio.to_thread(subprocess.check_output, command))

    def warnings_reported():
        level = ("threatLevel", "warning")
        reports = peer.of("detection_report")
        return [r for r in reports if level in [(info.type, info.value) for info in r.object_info]]

    def one_drone_is_reported():
        last = warnings_reported()[-5:]
        one = len(last) == 5 and len({report.object_id for report in last}) == 1
        return one and abs(last[-1].location.z - 143.6) < 2 and last[-1].id

    async def one_alert_rests_on_all_three():
        found = [each for each in await alerts() if not each["fault"]]
        seen_by = [each["threat"]["sensor_ids"] for each in found]
        return seen_by == [["radar", "rid", "own"]] and found

    async def the_radar_has_failed():
        return "Sensor radar on node a has failed: it is not connected" in str(await alerts())

    async with middleware() as peer:
        site = {
            "version": 1,
            "origin": ORIGIN,
            "zones": [{"name": "yard", "centre_m": [0, 0], "radius_m": 300, "ceiling_m": 120}],
            "nodes": [{"id": "a", "sensors": [s | {"position_m": [0, 0, 0]} for s in sensors]}],
            "alerts": {
                "outputs": [{"name": "c2", "sapient": {"host": "127.0.0.1", "port": peer.port}}]
            },
        }
        site["nodes"][0]["address"] = address
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        write_keys(tmp_path, ["a"])
        with port, process("node", tmp_path / "site.yaml", "a") as node:
            _, radar_line = await client(radar)
            async with in_background(fly(radar_line)):
                identity = await until(one_drone_is_reported, alive(node), every_s=0.2)
                [warning] = await until(one_alert_rests_on_all_three, alive(node), every_s=1)
                radar_line.close()
                await until(the_radar_has_failed, alive(node), every_s=3)
            await asyncio.to_thread(stop_cleanly, node)

    assert identity in ("TEST-A", "mavlink-1") and not peer.faults
    assert warning["level"] == "warning" and warning["threat"]["zone"] == "yard"
