"""How bytes reach a reader."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vedette.sensor_ingest.feeds.reader import Reader

CONNECT_S = 5.0
PIECE_BYTES = 65_536
MAX_PACKETS = 512  # in one batch
REST_S = 0.02
_REST_FOR_WORK = 3  # so a flood takes at most a quarter of the node's loop


class Link:
    """Made with its reader, where it reads its secrets, and served again after each failure."""

    passive = False  # the equipment comes to it, so opening it anew mends nothing

    def __init__(self, reader: "Reader") -> None:
        self.reader, self.feed = reader, reader.feed
        self.up = False

    async def serve(self) -> None:
        """Opens, and reads until it fails."""
        raise NotImplementedError

    def absence(self, now_ns: int) -> str | None:
        """None while the equipment is there. If not, what to report, which may be nothing yet."""
        return None if self.up else ""

    @asynccontextmanager
    async def batch(self, rest_s: float = REST_S) -> AsyncIterator[None]:
        """Around what is taken at once. The rest after it makes a busy feed come in bulk."""
        began_s = time.thread_time()
        yield
        self.reader.flush()
        await asyncio.sleep(max(rest_s, _REST_FOR_WORK * (time.thread_time() - began_s)))


async def readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
