"""A feed that keeps its newest word in one place, which is read twice in each of its periods."""

import asyncio

from vedette.sensor_ingest.feeds.link import Link

MAX_PAGE_BYTES = 8 * 2**20


class Polling(Link):
    async def fetch(self) -> bytes:
        """The page, or no more of it than shows that it is too long."""
        raise NotImplementedError

    async def serve(self) -> None:
        last = None
        try:
            while True:
                page = await self.fetch()
                self.up = True
                async with self.batch(0.5 / self.reader.sensor.rate_hz):
                    if len(page) > MAX_PAGE_BYTES:
                        self.reader.skip(f"it is over the limit of {MAX_PAGE_BYTES:,} bytes")
                    elif page != last:  # an unusable one is read again, and so stays a fault
                        last = page if self.reader.take(page) else None
        finally:
            self.up = False


class File(Polling):
    async def fetch(self) -> bytes:
        return await asyncio.to_thread(self._read)

    def _read(self) -> bytes:
        with (self.reader.place.site_dir / str(self.feed.file)).open("rb") as file:
            return file.read(MAX_PAGE_BYTES + 1)
