"""A small HTTP server with no login, which no client can make use up descriptors or the log."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing

from aiohttp import web
from aiohttp.http import HttpProcessingError

MAX_CONNECTIONS = 64


def is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400. A traceback for each would fill the log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


log = logging.getLogger(__name__)
log.addFilter(is_our_fault)


@asynccontextmanager
async def serving(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[int]:
    """Gives its port; 0 takes any that is free. A new connection pushes out the oldest."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1)
    await runner.setup()

    def accept() -> asyncio.Protocol:
        assert runner.server is not None
        for connection in runner.server.connections[: 1 - MAX_CONNECTIONS]:
            if connection.transport is not None:
                connection.transport.abort()
        return runner.server()

    try:
        with closing(await asyncio.get_running_loop().create_server(accept, host, port)) as server:
            yield server.sockets[0].getsockname()[1]
    finally:
        await runner.cleanup()
