"""The pages that are watching, each on a WebSocket.

An item is encoded once for all of them. Each viewer holds only the newest unsent item of each key,
so a slow one skips ahead, and a stalled one costs a bounded amount until it is dropped.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Mapping

from aiohttp import WSMsgType, web
from pydantic_core import to_json

from vedette.console.items import Item

MAX_VIEWERS = 100
MAX_UNSENT = 10_000  # keys, for each viewer
STALL_S = 10


def encode(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")


class Viewer:
    def __init__(self, transport: asyncio.Transport, allowed: Callable[[], bool]) -> None:
        self.transport, self.allowed = transport, allowed
        self.unsent: dict[str, bytes] = {}
        self.woken = asyncio.Event()
        self.dropped = False


class Viewers:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self.all: list[Viewer] = []

    def send(self, changes: Mapping[str, Item]) -> None:
        if not changes:
            return
        encoded = {key: encode(item) for key, item in changes.items()}
        for viewer in self.all:
            viewer.unsent |= encoded
            viewer.woken.set()
            if len(viewer.unsent) > MAX_UNSENT:
                self._drop(viewer)

    def review(self) -> None:
        """Shuts out those whose login has ended."""
        for viewer in self.all:
            if not viewer.allowed():
                viewer.transport.abort()

    async def serve(
        self,
        request: web.Request,
        everything: Callable[[], list[Item]],
        allowed: Callable[[], bool],
    ) -> web.WebSocketResponse:
        if len(self.all) >= MAX_VIEWERS:
            self._counts["viewers_refused"] += 1
            raise web.HTTPTooManyRequests(text=f"a node serves at most {MAX_VIEWERS} viewers")
        # A viewer that never reads never answers a ping, even while the kernel still takes bytes.
        socket = web.WebSocketResponse(compress=False, max_msg_size=256, heartbeat=STALL_S)
        await socket.prepare(request)
        if request.transport is None:
            return socket
        viewer = Viewer(request.transport, allowed)
        self.all.append(viewer)
        writer = asyncio.create_task(self._write(socket, viewer, encode(everything())))
        try:
            async for _ in socket:
                await socket.close(code=1003, message=b"this socket only sends; use POST")
            if isinstance(socket.exception(), TimeoutError):
                self._drop(viewer)
        finally:
            self.all.remove(viewer)
            writer.cancel()
        return socket

    async def _write(self, socket: web.WebSocketResponse, viewer: Viewer, frame: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                try:
                    async with asyncio.timeout(STALL_S):
                        await socket.send_frame(frame, WSMsgType.TEXT)
                except TimeoutError:
                    return self._drop(viewer)
                await viewer.woken.wait()
                viewer.woken.clear()
                frame = b"[%b]" % b",".join(viewer.unsent.values())
                viewer.unsent = {}

    def _drop(self, viewer: Viewer) -> None:
        viewer.unsent = {}
        viewer.transport.abort()
        self._counts["viewers_dropped"] += not viewer.dropped
        viewer.dropped = True
