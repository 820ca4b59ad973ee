import asyncio
import socket

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.rig import run
from tests.meshes import Speaker, make_site
from vedette.bench.waiting import until
from vedette.messages.sensing import Observations, SensorState, SensorStatus, blank_observations
from vedette.runtime import clock
from vedette.runtime.edge import Place
from vedette.runtime.monitor import Monitor
from vedette.runtime.shell import Shell


class Gauged(Speaker):
    def gauges(self):
        return {"round_trip_s{neighbour=n1}": 0.25, "tracks": 3}


async def test_counts_levels_and_ages_are_named_as_prometheus_asks(tmp_path):
    monitor = Monitor()
    place = Place(make_site("line", 2), "n0", tmp_path, tmp_path, tmp_path, clock.now_ns)
    shell = Shell(place, {"s": (Gauged, None)})
    monitor.watch(shell)
    async with monitor.serving(0) as address, aiohttp.ClientSession() as http:
        task = asyncio.create_task(shell.run())
        await until(shell.ready.is_set)
        counts = {"rows_rejected": 1, "rows_unsaved": 1, "queue_overflow": 1, "repairs": 7}
        shell.services["s"].core.counts.update(counts | {"bytes_sent{neighbour=n1}": 9})
        rows = blank_observations(1)
        rows["time_ns"] = long_ago_ns = clock.now_ns() - 1000 * 10**9
        shell.feed("s", Observations(rows=rows))
        state = SensorState(sensor_id="cam0", scanned_ns=long_ago_ns)
        shell.feed("s", SensorStatus(sensors=(state,)))
        text = await (await http.get(f"http://{address}/metrics")).text()
        task.cancel()
        await asyncio.wait([task])

    def value(name, **labels):
        [found] = [
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"vedette_{name}" and labels.items() <= sample.labels.items()
        ]
        return found

    assert value("round_trip_seconds", neighbour="n1", node="n0", service="s") == 0.25
    assert value("tracks") == value("dropped_total") == 3
    assert value("events_total", event="repairs") == 7
    assert value("link_sent_bytes_total", neighbour="n1") == 9
    assert value("handling_seconds_count", service="s") == 2
    assert 1000 <= value("latency_seconds_sum", stage="ingest") < 1400
    assert 1000 <= value("sensor_silent_seconds", sensor="cam0") < 1400
    assert value("sensor_silent_limit_seconds", sensor="cam0") == 30
    run("promtool", "check", "metrics", input=text)


async def test_only_a_shared_monitor_answers_at_the_nodes_address():
    def answers(host, address):
        with socket.socket() as client:
            return client.connect_ex((host, int(address.partition(":")[2]))) == 0

    async with Monitor().serving(0) as private, Monitor().serving(0, "127.0.0.2") as shared:
        assert [answers(host, private) for host in ("127.0.0.1", "127.0.0.2")] == [True, False]
        assert [answers(host, shared) for host in ("127.0.0.1", "127.0.0.2")] == [True, True]
