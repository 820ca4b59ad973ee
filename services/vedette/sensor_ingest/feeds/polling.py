"""A feed that keeps its newest word in one place, which is read twice in each of its periods."""

import asyncio
from contextlib import suppress

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.link import Link
from vedette.sensor_ingest.source import SourceError

MAX_PAGE_BYTES = 8 * 2**20
STATUS_EVERY_NS = 2 * SECOND_NS


class Polling(Link):
    _last: bytes | None = None  # it outlasts a failure, or a frozen page would end the fault
    _status_due_ns = 0

    async def fetch(self, beside: str = "") -> bytes:
        """The page, or a named one beside it; or no more of it than shows that it is too long."""
        raise NotImplementedError

    async def serve(self) -> None:
        try:
            while True:
                await self._read_status()
                page = await self.fetch()
                self.up = True
                async with self.batch(0.5 / self.reader.sensor.rate_hz):
                    if len(page) > MAX_PAGE_BYTES:
                        self.reader.skip(f"it is over the limit of {MAX_PAGE_BYTES:,} bytes")
                    elif page != self._last:  # an unusable one is read again, and so stays a fault
                        self._last = page if self.reader.take(page) else None
        finally:
            self.up = False

    async def _read_status(self) -> None:
        reader, now_ns = self.reader, self.reader.outlet.now_ns()
        if reader.status_name and not 0 < self._status_due_ns - now_ns <= STATUS_EVERY_NS:
            self._status_due_ns = now_ns + STATUS_EVERY_NS
            with suppress(SourceError, OSError):  # its lack shows as silence
                reader.read_status(await self.fetch(reader.status_name))


class File(Polling):
    async def fetch(self, beside: str = "") -> bytes:
        return await asyncio.to_thread(self._read, beside)

    def _read(self, beside: str) -> bytes:
        path = self.reader.place.site_dir / str(self.feed.file)
        with (path.with_name(beside) if beside else path).open("rb") as file:
            return file.read(MAX_PAGE_BYTES + 1)
