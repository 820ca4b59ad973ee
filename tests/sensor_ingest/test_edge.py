"""Real sockets, on the event loop that ships. The tests set the node's clock by hand."""

import asyncio
import contextlib
import gc
import json
import socket
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import uvloop

from tests.tables.sites import small_site
from vedette.bench.waiting import PATIENCE_S, until
from vedette.errors import InputError
from vedette.runtime.edge import Place, Playback
from vedette.sensor_ingest import lines, listener
from vedette.sensor_ingest.edge import IngestEdge
from vedette.sensor_ingest.lines import Gatherer, parse_line

S = 10**9
NOW_S = 1_800_000_000


class Node:
    def __init__(self, folder, site, playback):
        self.now_ns, self.fed, self.writers = NOW_S * S, [], []
        self.path = folder / listener.SOCKET_NAME
        self.place = Place(site, "a", folder, folder, folder, lambda: self.now_ns, playback)
        self.edge = IngestEdge(self.place, self.fed.append)

    async def connect(self):
        reader, writer = await asyncio.open_unix_connection(self.path)
        self.writers.append(writer)
        return reader, writer

    def scans(self):
        return [readings.rows["azimuth_deg"].tolist() for readings in self.fed]


@contextlib.asynccontextmanager
async def running(site=None, playback=None):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        node = Node(Path(folder), site or small_site(), playback)
        await node.edge.start()
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield node
        finally:
            await node.edge.stop()
            for writer in node.writers:
                writer.close()


def on_uvloop(test):
    def run(tmp_path):
        uvloop.run(test(tmp_path))

    return run


def line(sent):
    return json.dumps(sent).encode() + b"\n"


def cam(azimuth_deg, **keys):
    return {"sensor_id": "cam", "azimuth_deg": azimuth_deg, **keys}


@on_uvloop
async def test_a_list_is_a_scan_timed_on_arrival_however_its_bytes_are_cut(_):
    async with running(small_site(clock_offset_s=7)) as node:
        _, writer = await node.connect()
        for byte in line([cam(1), cam(2, elevation_deg=None, identity="A&B<1\0\0", other=[1])]):
            writer.write(bytes([byte]))
            await asyncio.sleep(0)
        await until(lambda: node.fed)
        assert node.scans() == [[1, 2]] and node.fed[0].identities == ((1, "A&B<1"),)
        assert node.fed[0].rows["time_ns"].tolist() == [(NOW_S - 7) * S] * 2  # the core adds 7


@on_uvloop
async def test_rows_on_separate_lines_make_one_scan_and_a_repeat_counts_once(_):
    async with running() as node:
        _, writer = await node.connect()
        timed = [cam(1, time_s=NOW_S - 0.1), cam(2, time_s=NOW_S - 0.1)]
        for count, row in enumerate([*timed, timed[0], cam(3), cam(4)], 1):
            writer.write(line(row))
            await until(lambda count=count: node.edge.counts["rows_read"] == count)
            node.now_ns += 1_000_000
        assert node.scans() == [[1, 2]]
        node.now_ns += lines.HOLD_NS
        await until(lambda: len(node.fed) == 2)
        assert node.scans() == [[1, 2], [3, 4]] and len(set(node.fed[1].rows["time_ns"])) == 1
        assert node.edge.counts["rows_repeated"] == 1


@on_uvloop
async def test_each_mistake_is_answered_and_the_connection_goes_on(_):
    mistakes = [
        (b"hello\n", "not JSON"),
        (b'"\xff"\n', "not JSON"),
        (b"[" * 100_000 + b"\n", "nested too deeply"),
        (b"7\n", "send an object"),
        (line(cam([1])), "one number"),
        (line(cam(True)), "not a number"),
        (line(cam(float("nan"))), "not a finite number"),
        (line(cam(400)), "outside -180 to 360"),
        (line({"sensor_id": "cam", "azimuth": 5}), "did you mean 'azimuth_deg'"),
        (line({"azimuth_deg": 5}), "sensor_id is empty"),
        (line({"sensor_id": "\ud800"}), "unknown sensor"),
        (line({"sensor_id": "radar"}), "another node"),
        (line(cam(1, time_s=NOW_S + 3600)), "ahead of"),
        (line(cam(1, time_s=12.5)), "behind"),
        (line(cam(1, time="03/04/2027 10:00:00")), "ambiguous"),
        (b"x" * (3 * listener.MAX_LINE_BYTES) + b"\n", "longer than the limit"),
    ]
    async with running() as node:
        reader, writer = await node.connect()
        writer.write(b"".join(sent for sent, _ in mistakes) + b"\r\n")
        writer.write(line([cam(9, time="2027-01-15T08:00:00Z")]).strip())
        writer.write_eof()
        answers = [json.loads(text) for text in (await reader.read()).splitlines()]
        assert [answer["line"] for answer in answers] == list(range(1, len(mistakes) + 1))
        for answer, (_, words) in zip(answers, mistakes, strict=True):
            assert words in answer["error"]
        assert node.scans() == [[9]]
        counts = node.edge.counts
        assert counts["lines_refused"] + counts["rows_rejected"] == len(mistakes)


@on_uvloop
async def test_wind_reaches_the_core_without_posing_as_a_scan(_):
    async with running() as node:
        _, writer = await node.connect()
        writer.write(line({"sensor_id": "cam", "wind_mps": 8, "backlit": True}))
        await until(lambda: node.fed)
        [(time_ns, wind_mps, _, _, backlit)] = node.fed[0].conditions.tolist()
        assert (time_ns, wind_mps, backlit, node.scans()) == (NOW_S * S, 8, 1, [[]])


@on_uvloop
async def test_a_flood_that_never_reads_is_shed_and_costs_no_other_client(_):
    async with running() as node:
        (_, flood), (_, other) = await node.connect(), await node.connect()
        flood.write(b"x\n" * 40_000)
        counts = node.edge.counts
        await until(lambda: counts["lines_refused"] + counts["lines_over_rate"] == 40_000)
        assert counts["lines_over_rate"] == 40_000 - 2 * listener.ROWS_PER_S
        assert counts["answers_dropped"] > 0
        other.write(line([cam(1)]))
        await until(lambda: node.fed)
        node.now_ns += S
        flood.write(line([cam(2)]))
        await until(lambda: node.scans() == [[1], [2]])


@on_uvloop
async def test_one_client_too_many_is_told_so(_):
    async with running() as node:
        for _ in range(listener.MAX_CLIENTS + 1):
            reader, _ = await node.connect()
        assert b"limit of 32 clients" in await reader.read()


@on_uvloop
async def test_a_dead_services_socket_is_taken_over_and_a_live_ones_is_not(_):
    async with running() as node:
        second = IngestEdge(node.place, node.fed.append)
        with pytest.raises(InputError, match="already running"):
            await second.start()
        await second.stop()
        assert node.path.exists()
        await node.edge.stop()
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(node.path))
        await second.start()
        (await node.connect())[1].write(line([cam(1)]))
        await until(lambda: node.fed)
        await second.stop()


@on_uvloop
async def test_playback_joins_a_table_where_it_has_got_to_and_is_never_early(tmp_path):
    path = tmp_path / "o.csv"
    path.write_text("time_s,sensor_id,azimuth_deg\n10,radar,1\n11,cam,2\n110,cam,3\n110.3,mic,4\n")
    async with running(playback=Playback(path, (NOW_S - 100) * S)) as node:
        playing = asyncio.create_task(node.edge.run())
        await until(lambda: node.fed)
        node.now_ns += 299_999_999
        await asyncio.sleep(0.35)  # past its own timer
        assert node.scans() == [[3]] and node.fed[0].rows["time_ns"].tolist() == [NOW_S * S]
        node.now_ns += 1
        await playing
        assert node.scans() == [[3], [4]] and node.edge.counts["rows_too_late_to_play"] == 1


def test_memory_does_not_grow_with_the_rows_sent(monkeypatch):
    monkeypatch.setattr(lines, "REMEMBERED_ROWS", 100)
    gatherer, blocks = Gatherer(small_site(), "a", Counter()), []
    for step in range(1500):
        rows = [cam(step % 360, identity=f"N{step}"), {"sensor_id": f"stranger{step}"}]
        now_ns = (NOW_S + step) * S
        assert len(gatherer.add(now_ns, [(1, *parse_line(line(rows)))])) == 1
        assert len(gatherer.take(now_ns)) == 1
        if step in (499, 1499):
            gc.collect()
            sys._clear_type_cache()  # which holds up to 4,096 names, as their addresses fall
            blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 500
