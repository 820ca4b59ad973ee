"""Metrics, health and readiness over HTTP, on loopback unless the site shares them.

It runs on the services' own loop, so a loop that hangs also fails its health check.
"""

import errno
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST
from prometheus_client.exposition import generate_latest

from vedette.errors import InputError
from vedette.runtime import http
from vedette.runtime.metrics import Metrics
from vedette.runtime.shell import Shell

HOST = "127.0.0.1"
_COVER_LOOPBACK = (HOST, "0.0.0.0", "localhost")


class Monitor:
    def __init__(self) -> None:
        self.shells: list[Shell] = []
        self.waiting_for = "the services to start"
        self._metrics = Metrics()

    def watch(self, shell: Shell) -> None:
        """Call it before the shell runs."""
        self.shells.append(shell)
        self._metrics.watch(shell)

    def forget(self, shell: Shell) -> None:
        self.shells.remove(shell)
        self._metrics.forget(shell)

    def routes(self) -> list[web.RouteDef]:
        health = [web.get(path, self._health) for path in ("/health", "/ready")]
        return [*health, web.get("/metrics", self._scrape)]

    @property
    def ready(self) -> bool:
        return bool(self.shells) and all(shell.ready.is_set() for shell in self.shells)

    @asynccontextmanager
    async def serving(self, port: int, also_at: str = HOST) -> AsyncIterator[str]:
        """Gives its address on loopback. Port 0 takes any that is free."""
        routes = [web.get("/", self._health), *self.routes()]
        async with AsyncExitStack() as stack:
            for host in [also_at] if also_at in _COVER_LOOPBACK else [HOST, also_at]:
                try:
                    port = await stack.enter_async_context(http.serving(routes, host, port))
                except OSError as error:
                    raise InputError(f"{host}:{port}: {_cause(error)}") from None
            yield f"{HOST}:{port}"

    async def _health(self, request: web.Request) -> web.Response:
        state = {
            "ready": self.ready,
            "waiting_for": None if self.ready else self.waiting_for,
            "services": {shell.place.node_id: list(shell.services) for shell in self.shells},
        }
        failing = request.path == "/ready" and not self.ready
        return web.json_response(state, status=503 if failing else 200)

    async def _scrape(self, request: web.Request) -> web.Response:
        body = generate_latest(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _cause(error: OSError) -> str:
    number = error.errno or 0  # negative for a name that was not found
    cause = (os.strerror(number) if number > 0 else str(error.strerror)).lower()
    return f"{cause}; choose another with --port" if number == errno.EADDRINUSE else cause
