import asyncio
import hashlib
import io
import json
import socket
import sqlite3
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from pydantic import ValidationError

from tests.alert_broker.live import NASTY
from tests.alert_broker.scenes import ns, threat, track
from tests.console.served import heard, served, site_with
from vedette.bench.waiting import until
from vedette.console import edge, listening, viewers
from vedette.console.board import Board
from vedette.console.listening import port_of
from vedette.errors import InputError
from vedette.messages.alerts import AlertView
from vedette.messages.broadcasts import Broadcaster, Broadcasters
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Claim, Tracks, track_name
from vedette.messages.risk import CELL, Find, RiskView
from vedette.messages.threat import Threats
from vedette.messages.twin import Advice, Decision, Estimate, TrackAdvice
from vedette.record.control import SOCKET_NAME
from vedette.runtime import clock
from vedette.runtime.addresses import free_port, free_ports
from vedette.site.console import FIRST_PORT, ConsoleSettings
from vedette.site.mesh import Node


def picture(ids, east_m=0, time_ns=None):
    rows = np.zeros(len(ids), TRACK)
    rows["track_id"], rows["state"][:, 0], rows["covariance"] = ids, east_m, np.eye(9)
    nothing = {"support": np.zeros(0, SUPPORT), "strays": np.zeros(0, STRAY)}
    return Tracks(time_ns=time_ns or clock.now_ns(), tracks=rows, **nothing)


async def test_an_alert_is_pushed_acted_on_and_recorded_with_who_did_it(tmp_path):
    async with served(tmp_path) as node, node.http.ws_connect(node.api + "live") as live:
        assert (await heard(live, bool))["type"] == "site"
        alert_id = node.warn()
        alert = await heard(live, lambda item: item["type"] == "alert")
        assert (alert["alert_id"], alert["level"], alert["zone"]) == (alert_id, "warning", "outer")
        status, done = await node.act(alert_id, "hostile", by="Gatehouse", note=NASTY)
        assert (status, done["unsaved"]) == (200, "")
        alert = await heard(live, lambda item: item.get("verdict"))
        assert (alert["status"], alert["verdict"]) == ("acknowledged", "hostile")
        [found] = (await node.get("incidents"))["incidents"]
        [deed] = found["actions"]
        assert (deed["verb"], deed["note"]) == ("hostile", NASTY)
        assert deed["by"] == "Gatehouse (no login, at a)"


async def test_a_console_that_starts_late_shows_what_was_already_open(tmp_path):
    async with served(tmp_path) as node:
        opened, marked = node.warn(0), node.warn(1, at_m=(0, 190, 30))
        await node.act(marked, "friendly")
        node.shell._end(node.shell.services["console"], None)
        await until(
            lambda: (
                (new := node.shell.services["console"].edge) not in (None, node.edge)
                and new.board.listed
            )
        )
        node.api = f"{node.shell.services['console'].edge.url}api/v1/"
        shown = {alert["alert_id"]: alert["verdict"] for alert in await node.state("alert")}
        assert shown == {opened: "", marked: "friendly"}


async def test_an_alert_that_the_bus_dropped_is_fetched_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "LIST_S", 10**6)
    async with served(tmp_path) as node:
        board = node.edge.board
        take = board.take
        board.take = lambda at_ns, said: type(said) is AlertView or take(at_ns, said)
        alert_id = node.warn()
        await until(lambda: alert_id in board.alerts)


def test_a_threat_that_a_person_cleared_does_not_keep_the_broker_busy():
    board, doubts = Board(site_with(), "a"), []
    for at_s, level in ((0, "advisory"), (1, "advisory"), (2, "warning"), (40, "warning")):
        board.take(ns(at_s), Threats(time_ns=0, threats=[threat(0, track(1), level)]))
        doubts.append(board.may_lack_an_alert(ns(at_s)))
    assert doubts == [True, False, True, True]


async def test_a_damaged_record_holds_up_no_action(tmp_path):
    """A page sends its actions in turn, so one that got a 503 for ever would block the rest."""
    (tmp_path / "data/a").mkdir(parents=True)
    (tmp_path / "data/a/record.sqlite").write_text("damaged" * 1000)
    async with served(tmp_path) as node:
        for alert_id in ("A-T1798885257-0-1", node.warn()):
            status, done = await node.act(alert_id, "ack")
            assert status == 200 and "not a database" in done["unsaved"]
        (node.shell.place.socket_dir / SOCKET_NAME).unlink()
        assert (await node.act(alert_id, "hostile"))[0] == 503


async def test_a_decision_is_recorded_with_the_advice_and_told_to_the_twin(tmp_path):
    options = [{"name": "call security"}, {"name": "clear the yard"}]
    async with served(tmp_path, site_with(twin={"options": options})) as node:
        node.shell.tap(Decision, (told := []).append)
        alert_id = node.warn()
        estimates = [
            Estimate(option=o["name"], success=chance, cost=0, time_left_s=None, advised=True)
            for o, chance in zip(options, (0.9, 0.7), strict=True)
        ]
        advice = TrackAdvice(subject=alert_id[2:], track_id=1, confidence=1, options=estimates)
        node.say(Advice(time_ns=clock.now_ns(), tracks=[advice]))
        _, done = await node.act(alert_id, "decision", option="clear the yard")
        assert done["alert"]["remarks"][0]["note"] == (
            "Chose: clear the yard. The model put its chance at 70%. First advised: call security."
        )
        assert [(each.option, each.advice) for each in told] == [("clear the yard", advice)]
        assert (await node.act(alert_id, "decision", option="other"))[0] == 400


async def test_history_finds_plays_and_counts_an_incident_and_gives_its_evidence(tmp_path):
    async with served(tmp_path) as node:
        began_ns = clock.now_ns()
        for step in range(4):
            node.say(picture([track(node.born_s)], 10 * step, began_ns + step * 500_000_000))
        warned, advised = node.warn(), node.warn(1, "advisory", at_m=(900, 0, 30))
        node.say(Threats(time_ns=began_ns, threats=[], explained=[(advised[2:], "A bird.")]))
        await node.act(warned, "ack")  # its answer waits for the disk
        assert (await node.act(advised, "note", note="Ворона, 100% sure"))[0] == 200

        async def found(**query):
            return [i["alert_id"] for i in (await node.get("incidents", params=query))["incidents"]]

        [alert] = await node.state("alert")
        assert await found() == [advised, warned]
        assert await found(level="warning") == await found(text="OUTER") == [warned]
        assert await found(text=alert["tag"].lower()) == [warned]
        assert await found(text="ворона".upper()) == await found(text="%") == [advised]
        assert await found(text="zone") == await found(until_s=5) == await found(faults=1) == []
        quarters = (await node.get("activity"))["quarters"]
        assert np.sum(quarters, axis=0).tolist()[1:] == [2, 1]
        played = await node.get(f"incidents/{warned}")
        assert [row[1] for row in played["tracks"][warned[2:]]] == [0, 10, 20, 30]
        async with node.http.get(f"{node.api}incidents/{warned}/evidence") as reply:
            archive = zipfile.ZipFile(io.BytesIO(await reply.read()))
        assert json.loads(archive.read("manifest.json"))["alert_ids"] == [warned]
        for line in archive.read("SHA256SUMS").decode().splitlines():
            assert hashlib.sha256(archive.read(line[66:])).hexdigest() == line[:64]
        assert not list(node.shell.place.data_dir.glob("*export*"))
        taken = json.loads((tmp_path / "data/a/access.jsonl").read_text())
        assert (taken["event"], taken["alert_id"]) == ("evidence", warned)
        assert taken["by"] == "Someone (no login, at a)"


async def test_a_bad_request_gets_a_4xx_that_names_the_cause(tmp_path, caplog):
    async with served(tmp_path) as node:
        act, as_json = f"alerts/{node.warn()}/actions", {"Content-Type": "application/json"}
        for method, path, data, status, words in [
            ("POST", act, b"{", 400, "Invalid JSON"),
            ("POST", act, b"\xff\xfe", 400, "Invalid JSON"),
            ("POST", act, b"[" * 9000, 400, "recursion limit"),
            ("POST", act, b"[]", 400, "object"),
            ("POST", act, b'{"verb": "jam"}', 400, "verb: Input should be 'ack'"),
            ("POST", act, b'{"verb": "ack", "nite": 1}', 400, "nite: Extra"),
            ("POST", act, b'{"verb": "snooze", "for_s": NaN}', 400, "for_s"),
            ("POST", act, b'{"verb": "note", "note": "\\ud800"}', 400, "Invalid JSON"),
            ("POST", act, b'{"verb": "note", "note": "%b"}' % (b"x" * 501), 400, "500 characters"),
            ("POST", act, b" " * 20_000, 413, "at most 16384 bytes"),
            ("POST", act, b'{"verb": "note"}', 409, "needs words"),
            ("POST", act, b'{"verb": "approve"}', 409, "not waiting"),
            ("POST", "alerts/A-none/actions", b'{"verb": "ack"}', 404, "no alert 'A-none'"),
            ("GET", act, None, 405, "takes POST"),
            ("GET", "incidents?limit=1e9", None, 400, "limit"),
            ("POST", act, b'{"verb": "snooze", "for_s": true}', 400, "for_s"),
            ("GET", "activity?from_s=9&until_s=1", None, 400, "from_s is after until_s"),
            ("GET", "incidents?from_s=inf", None, 400, "from_s"),
            ("GET", "incidents/%00%ff", None, 404, "no alert"),
            ("GET", "incidents/--help/evidence", None, 404, "no alert"),
            ("GET", "live", None, 400, "WebSocket"),
            ("GET", "map", None, 404, "map"),
            ("GET", "nothing", None, 404, "nothing at"),
        ]:
            got, body = await node.ask(method, path, data=data, headers=as_json)
            assert (got, words in body["error"]) == (status, True), (path, body)
        assert (await node.ask("POST", act, data={"verb": "ack"}))[0] == 415
        assert (await node.ask("GET", "state", headers={"Host": "localhost:x"}))[0] == 400
        zipped = as_json | {"Content-Encoding": "gzip"}
        assert (await node.ask("POST", act, data=b"plain", headers=zipped))[0] == 400
        async with node.http.get(node.api + "x" * 9000) as reply:
            assert reply.status == 400 and "8190 bytes" in await reply.text()
        assert not [record for record in caplog.records if record.name == edge.log.name]
        assert (await node.state("alert"))[0]["status"] == "open"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
async def test_another_sites_page_can_neither_act_nor_look(tmp_path, headers):
    async with served(tmp_path) as node:
        assert (await node.act(node.warn(), "clear", headers))[0] == 403
        for path in ("live", "state"):
            assert (await node.ask("GET", path, headers=headers))[0] == 403
        assert (await node.state("alert"))[0]["status"] == "open"
        async with node.http.get(node.edge.url) as page:
            assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


async def test_a_stalled_viewer_holds_little_and_is_dropped_while_another_goes_on(tmp_path):
    async with (
        served(tmp_path) as node,
        node.http.ws_connect(node.api + "live") as stalled,
        node.http.ws_connect(node.api + "live") as other,
    ):
        await until(lambda: len(node.edge.viewers.all) == 2)
        viewer = node.edge.viewers.all[0]
        stalled._conn.transport.pause_reading()
        for serial in range(40):
            node.edge.viewers.send({"big": {"type": "big", "serial": serial, "fill": "x" * 10**6}})
            await heard(other, lambda item, serial=serial: item.get("serial") == serial)
            held = viewer.transport.get_write_buffer_size() + sum(map(len, viewer.unsent.values()))
            assert held < 3.5e6
        for part in range(2):
            keys = [(part, key) for key in range(viewers.MAX_UNSENT * 6 // 10)]
            node.edge.viewers.send({str(key): {"part": part} for key in keys})
            await heard(other, lambda item, part=part: item.get("part") == part)
        await until(lambda: len(node.edge.viewers.all) == 1)
        assert node.edge.counts["viewers_dropped"] == 1
        stalled._conn.transport.abort()  # or its goodbye would wait for an answer


async def test_a_viewer_that_answers_no_ping_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(viewers, "STALL_S", 0.1)
    async with served(tmp_path) as node, node.http.ws_connect(node.api + "live", autoping=False):
        await until(lambda: node.edge.counts["viewers_dropped"] and not node.edge.viewers.all)


async def test_tiles_are_counted_from_the_north_and_a_bad_map_stops_nothing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "site.mbtiles")) as db, db:
        db.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        db.execute("INSERT INTO tiles VALUES (11, 327, 1256, ?)", (b"\x89PNG tile",))
    async with served(tmp_path, site_with(console={"map_file": "site.mbtiles"})) as node:
        assert (await node.state("site"))[0]["map"]["zooms"] == [11, 11]
        async with node.http.get(node.api + "map/11/327/791") as tile:
            assert (tile.content_type, await tile.read()) == ("image/png", b"\x89PNG tile")
    (tmp_path / "grid.geojson").write_text('{"type": "Feature", "crs": {"name": "EPSG:27700"}}')
    for name, words in (("gone.mbtiles", "No such file"), ("grid.geojson", "EPSG:4326")):
        async with served(tmp_path, site_with(console={"map_file": name})) as node:
            assert words in (await node.state("site"))[0]["map"]["problem"]


async def test_nodes_on_one_host_never_fight_over_a_port(tmp_path, monkeypatch):
    hosts = ["10.0.0.1:1", "127.0.0.1:1", "10.0.0.1:2", "localhost:2", None]
    nodes = [Node(id=f"n{index}", address=address) for index, address in enumerate(hosts)]
    site = site_with().model_copy(update={"nodes": nodes})
    assert [port_of(site, node.id) - FIRST_PORT for node in nodes] == [0, 0, 1, 1, 2]
    monkeypatch.setattr(listening, "FIRST_PORT", first := free_port())
    monkeypatch.setattr(listening, "SPARE_PORTS", spares := free_ports(10))
    async with served(tmp_path / "one") as one:
        assert one.edge.url == f"http://127.0.0.1:{first}/"
        async with served(tmp_path / "two") as two:
            assert urlsplit(two.api).port in spares
            assert (tmp_path / "two/data/a/console.url").read_text() == f"{two.edge.url}\n"
        async with served(tmp_path / "two") as again:
            assert again.api == two.api
            monkeypatch.setattr(listening, "SPARE_PORTS", [urlsplit(two.api).port])
            async with served(tmp_path / "three") as three:
                assert three.api not in (one.api, two.api)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"{port}: address already in use.*console.port"):
            async with served(tmp_path, site_with(console={"port": port})):
                await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"host": "gatehouse"}, "IPv4 or IPv6"),
        ({"map_file": "site.pdf"}, "must end in"),
        ({"map_file": "site.pmtiles"}, "PMTiles and vector tiles are not read; export"),
        ({"map_file": "plan.PNG"}, "needs map_extent_m"),
        ({"map_file": "plan.png", "map_extent_m": [5, 0, 0, 5]}, "west, south"),
    ],
)
def test_a_mistake_in_the_settings_is_named(given, words):
    with pytest.raises(ValidationError, match=words):
        ConsoleSettings(**given)


async def test_pilots_friends_and_the_risk_map_are_given_and_what_is_stale_is_not(tmp_path):
    async with served(tmp_path) as node:
        now_ns, track_id = clock.now_ns(), track(node.born_s)
        claim = Claim(track_id=track_id, identity="A&B<1", sensor_id="a-cam", time_ns=now_ns)
        times = {"since_ns": now_ns, "heard_ns": now_ns}
        pilot = Broadcaster(sensor_id="a-cam", identity="A&B<1", pilot_m=(5, 7), **times)
        cells = np.array([(0.9, 0.5, 3, 1), (0.5, 0.5, np.nan, 0)], CELL)
        find = Find(scout_id="uav", time_ns=now_ns, place_m=(1, 2))
        grid = {"west_m": 0, "south_m": 0, "cell_m": 50, "columns": 2, "cells": cells}
        for message in (
            picture([track_id]).model_copy(update={"claims": (claim,)}),
            Broadcasters(origin="a", time_ns=now_ns, heard=[pilot]),
            Threats(
                time_ns=now_ns, threats=[], explanations=[(track_name(track_id), "friend", "P")]
            ),
            RiskView(time_ns=now_ns, finds=[find], **grid),
        ):
            node.say(message)
        fresh = node.edge.board.picture.item(now_ns)
        assert fresh["pilots"] == [{"identity": "A&B<1", "position_m": [5, 7]}]
        assert fresh["tracks"][0]["explained"] == {"kind": "friend", "name": "P"}
        stale = node.edge.board.picture.item(clock.now_ns() + 6 * 10**9)
        assert not stale["pilots"] and "explained" not in stale["tracks"][0]
        [risk] = await node.state("risk")
        assert (risk["risk"], risk["age_s"], risk["watched"]) == ([0.9, 0.5], [3, None], [1, 0])
        assert risk["finds"][0]["position_m"] == [1, 2]
        assert (await node.get("patrols.geojson"))["features"] == []
