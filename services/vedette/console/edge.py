"""Serves the console, and keeps its viewers up to date.

An alert goes out as soon as the alert path has finished with it. All else waits for the next frame,
and nothing is encoded while nobody watches.
"""

import asyncio
import logging
import socket
from collections.abc import Callable

from aiohttp import web

from vedette.console import listening
from vedette.console.actions import Actions
from vedette.console.api import Api
from vedette.console.basemap import Basemap
from vedette.console.board import Board
from vedette.console.history import Past
from vedette.console.logins import Logins
from vedette.console.viewers import Viewers
from vedette.messages.alerts import AlertView, BrokerBeat, Request
from vedette.messages.base import Message
from vedette.messages.broadcasts import Broadcasters
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.picture import Tracks
from vedette.messages.risk import RiskView
from vedette.messages.sensing import SensorStatus
from vedette.messages.threat import Threats
from vedette.messages.twin import Advice
from vedette.runtime.edge import Edge, Place
from vedette.runtime.http import is_our_fault
from vedette.site.console import is_loopback

URL_FILE = "console.url"
FRAME_S = 0.1
CROWD = 50  # tracks, over which frames come half as often
BEAT_S = 0.5
ALERT_GAP_S = 0.02  # so that a burst of alerts is a few messages
LIST_S = 30
MAX_CONNECTIONS = 400

log = logging.getLogger(__name__)
log.addFilter(is_our_fault)


class ConsoleEdge(Edge):
    subscribes = (
        *(Tracks, Threats, AlertView, Broadcasters, Advice, RiskView),
        *(Pulse, MeshView, SensorStatus, BrokerBeat),
    )

    def __init__(self, place: Place, feed: Callable[[Message], None]) -> None:
        super().__init__(place, feed)
        self.board = Board(place.site, place.node_id)
        self.viewers = Viewers(self.counts)
        self.url = ""
        self._past = Past(place)
        self._actions = Actions(place, self.board, self._past, feed)
        self._logins = Logins(place, self.counts) if place.site.console.needs_login else None
        self._runner: web.AppRunner | None = None
        self._alerted = asyncio.Event()

    def listen(self) -> socket.socket:
        site = self.place.site
        port = listening.port_of(site, self.place.node_id)
        advice = "the console cannot listen there, so change console.host or console.port"
        spares = () if site.console.port else (listening.spare_port(self.place.data_dir), 0)
        return listening.listen(site.console.host, port, *spares, advice=advice)

    def more_routes(self) -> list[web.RouteDef]:
        return []

    async def start(self) -> None:
        place, settings = self.place, self.place.site.console
        tls = listening.server_tls(settings.tls, place.site_dir) if settings.tls else None
        basemap = await asyncio.to_thread(Basemap, settings, place.site_dir)
        await asyncio.to_thread(self._past.sweep)
        self.board.site["map"] = basemap.item
        if self._logins is not None:
            await self._logins.start()
        parts = self.board, self.viewers, self._past, self._actions, basemap, self._logins
        app = Api(place, *parts).application()
        app.add_routes(self.more_routes())
        listener = self.listen()
        self._runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, ssl_context=tls).start()
        self.url = listening.url_of(listener, tls is not None)
        log.info("the console of %s is at %s", place.node_id, self.url)
        if tls is None and not is_loopback(settings.host):
            log.warning("the console has no TLS, so passwords cross the network as they are typed")
        try:
            (place.data_dir / URL_FILE).write_text(self.url + "\n", encoding="utf-8")
        except OSError as error:  # a full disk is no reason to go without the console
            log.error("%s: %s", error.filename or place.data_dir, error.strerror)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for work in (self._frames, self._alerts, self._lists, self._upkeep):
                group.create_task(work())

    def on_message(self, message: Message) -> None:
        self.board.take(self.place.now_ns(), message)
        if type(message) is AlertView and self.viewers.all:
            self._alerted.set()

    async def stop(self) -> None:
        for viewer in self.viewers.all:
            viewer.transport.abort()
        if self._runner is not None:
            await self._runner.cleanup()
        if self._logins is not None:
            await self._logins.save()
        (self.place.data_dir / URL_FILE).unlink(missing_ok=True)

    async def _alerts(self) -> None:
        while True:
            await self._alerted.wait()
            self._alerted.clear()
            self.viewers.send(self.board.alert_changes())
            await asyncio.sleep(ALERT_GAP_S)

    async def _frames(self) -> None:
        board, loop, beat_s = self.board, asyncio.get_running_loop(), 0.0
        silent: list[str] = []
        while True:
            if not self.viewers.all:
                board.forget_changes()
                await asyncio.sleep(BEAT_S)
                continue
            now_ns, tracks = self.place.now_ns(), board.picture.tracks
            changes = board.changes(now_ns)
            if loop.time() >= beat_s or board.health.silent(now_ns) != silent:
                beat_s, silent = loop.time() + BEAT_S - FRAME_S / 2, board.health.silent(now_ns)
                changes |= board.slow_changes(now_ns)
            self.viewers.send(changes)
            await asyncio.sleep(FRAME_S * (2 if tracks and len(tracks.tracks) > CROWD else 1))

    async def _lists(self) -> None:
        """Alerts were open before this started, and the bus may drop a message under load."""
        while True:
            self.board.expect_list()
            answer = await self._actions.ask(Request(verb="list", marked=True))
            if answer.unsaved or answer.refusal:
                self.board.listed = False
            else:
                self.board.take_list(answer.alerts)
            for _ in range(LIST_S):
                await asyncio.sleep(1 if self.board.listed else BEAT_S)
                if self.board.may_lack_an_alert(self.place.now_ns()) or not self.board.listed:
                    break

    async def _upkeep(self) -> None:
        assert self._runner is not None and self._runner.server is not None
        while True:
            await asyncio.sleep(1)
            if self._logins is not None:
                await self._logins.refresh()
                self.viewers.review()
            # The oldest go first, or idle connections could use up the node's descriptors.
            watching = [viewer.transport for viewer in self.viewers.all]
            for connection in self._runner.server.connections[:-MAX_CONNECTIONS]:
                if connection.transport is not None and connection.transport not in watching:
                    connection.transport.abort()
                    self.counts["connections_dropped"] += 1
