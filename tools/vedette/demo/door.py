"""The demo's port. It says what the demo is waiting for, then becomes the first node's console."""

import html
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from vedette.console.api import page_routes
from vedette.console.edge import ConsoleEdge
from vedette.runtime.monitor import Monitor

_WAITING = """<!doctype html><html lang="en"><meta charset="utf-8">
<title>vedette is starting</title>
<meta name="viewport" content="width=device-width"><meta http-equiv="refresh" content="1">
<link rel="icon" href="page/mark.svg"><link rel="stylesheet" href="page/theme.css">
<body style="display:grid;place-content:center;justify-items:center;height:90vh;text-align:center;
font-family:sans-serif;background:var(--page);color:var(--ink)"><img src="page/mark.svg" width="56"
alt=""><h1>vedette is starting</h1><p style="color:var(--quiet)">Waiting for {}.</p></html>"""


@asynccontextmanager
async def waiting_page(listener: socket.socket, monitor: Monitor) -> AsyncIterator[None]:
    """On a copy of the socket, so that no request is refused while the console takes over."""

    async def wait(_request: web.Request) -> web.Response:
        text = _WAITING.format(html.escape(monitor.waiting_for))
        return web.Response(status=503, text=text, content_type="text/html")

    app = web.Application()
    assets = [route for route in page_routes() if route.path != "/"]
    app.add_routes([web.get("/", wait), *assets, *monitor.routes()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.dup()).start()
        yield
    finally:
        await runner.cleanup()


def console_on(listener: socket.socket, routes: list[web.RouteDef]) -> type[ConsoleEdge]:
    """A console at a socket that outlasts its node."""

    class DemoConsole(ConsoleEdge):
        def listen(self) -> socket.socket:
            return listener.dup()

        def more_routes(self) -> list[web.RouteDef]:
            return routes

    return DemoConsole
