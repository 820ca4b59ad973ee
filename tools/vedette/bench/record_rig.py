"""A real `vedette service alert-broker`, told of threats over the bus, and a webhook to hear it."""

import asyncio
import contextlib
import json
import logging
import signal
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiohttp import web

from vedette.bench.harness import VEDETTE
from vedette.bench.waiting import wait_for
from vedette.errors import InputError
from vedette.messages.alerts import Reply, Request
from vedette.messages.base import SECOND_NS
from vedette.messages.mesh import Pulse
from vedette.messages.picture import make_track_id, track_name
from vedette.messages.sensing import Observations, blank_observations
from vedette.messages.threat import Threat, Threats
from vedette.record import control
from vedette.record.store import FILE_NAME
from vedette.runtime import clock
from vedette.runtime.bus import Publisher
from vedette.runtime.folders import node_folders

NODE = "gate"
_SITE = """\
version: 1
origin: {{lat_deg: 52, lon_deg: 4, height_m: 0}}
zones: [{{name: yard, centre_m: [0, 0], radius_m: 100}}]
nodes: [{{id: gate, sensors: [{{id: cam, kind: camera, position_m: [0, 0, 2]}}]}}]
alerts:
  refind_s: 120  # each drone is reported once, and its alert must outlast a busy host
  outputs:
    - name: hook
      webhook: {{url: "http://127.0.0.1:{port}", secret: {{file: hook.secret}}}}
"""


class Rig:
    def __init__(self, folder: Path) -> None:
        self.site_path = folder / "site.yaml"
        self.folders = node_folders(self.site_path, NODE)
        self.folders.create()
        self.posts: list[dict[str, Any]] = []
        self.log = bytearray()
        self.process: asyncio.subprocess.Process | None = None
        self._bus = Publisher(
            self.folders.socket_dir, "threat-assessor", ["alert-broker"], Counter()
        )
        self._reading: asyncio.Task[None] | None = None
        self._serial = 0

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async def receive(request: web.BaseRequest) -> web.Response:
            with contextlib.suppress(ConnectionError):
                self.posts.append(json.loads(await request.read()))
            return web.Response()

        logging.getLogger("aiohttp").propagate = False  # every kill may cut a request short
        runner = web.ServerRunner(web.Server(receive))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.site_path.write_text(_SITE.format(port=runner.addresses[0][1]))
        self.site_path.with_name("hook.secret").write_text("only for this bench")
        chatter = asyncio.create_task(self._chatter())
        try:
            yield
        finally:
            chatter.cancel()
            await self.kill()
            self._bus.close()
            await runner.cleanup()

    async def launch(self) -> None:
        command = (*VEDETTE, "service", "alert-broker", self.site_path, NODE)
        self.process = await asyncio.create_subprocess_exec(
            *command, stderr=asyncio.subprocess.PIPE
        )
        self._reading = asyncio.create_task(self._read_log(self.process))

    async def ready(self) -> Reply:
        """Its first list of alerts."""

        def check_alive() -> None:
            if self.process is None or self.process.returncode is not None:
                raise RuntimeError(f"alert-broker did not start:\n{self.log.decode()}")

        listing = Request(verb="list")
        await asyncio.to_thread(wait_for, lambda: not self._ask(listing).unsaved, check_alive)
        return await self.ask(listing)

    async def kill(self) -> None:
        if self.process is not None and self._reading is not None:
            if self.process.returncode is None:
                self.process.send_signal(signal.SIGKILL)
            await self.process.wait()
            await self._reading

    async def ask(self, request: Request) -> Reply:
        return await asyncio.to_thread(self._ask, request)

    def _ask(self, request: Request) -> Reply:
        try:
            return control.ask(self.folders.socket_dir, request)
        except InputError as error:
            return Reply(unsaved=str(error))

    def warn(self) -> str:
        """Reports a new drone, and returns the id that its alert will have."""
        now_ns, self._serial = clock.now_ns(), self._serial + 1
        track_id = make_track_id(now_ns // SECOND_NS, 0, self._serial)
        threat = Threat(
            subject=track_name(track_id),
            track_id=track_id,
            level="warning",
            zone="yard",
            reason="A drone is over the yard.",
            sensor_ids=("cam",),
            packet=None,
        )
        self._bus.publish(Threats(time_ns=now_ns, threats=(threat,)))
        return f"A-{threat.subject}"

    def rows(self, query: str) -> list[Any]:
        """Read as any other program would, and leaving a killed broker's files as they are."""
        uri = f"{(self.folders.data_dir / FILE_NAME).as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as db:
            return db.execute(query).fetchall()

    async def _read_log(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr is not None
        self.log.clear()
        async for line in process.stderr:
            self.log += line

    async def _chatter(self) -> None:
        """Stands in for the other services, and keeps observations flowing to the disk."""
        rows = blank_observations(50)
        while True:
            for service in ("sensor-ingest", "estimator", "threat-assessor"):
                self._bus.publish(Pulse(service=service))
            rows["time_ns"] = clock.now_ns()
            self._bus.publish(Observations(rows=rows))
            await asyncio.sleep(0.1)
