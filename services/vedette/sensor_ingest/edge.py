"""sensor-ingest's edge: devices and feeds, the local socket, and a table played as if live."""

import asyncio
import logging
from collections.abc import Callable, Iterator

import numpy as np

from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.messages.twin import Tasking
from vedette.runtime.edge import Edge, Place
from vedette.sensor_ingest.listener import Listener
from vedette.sensor_ingest.source import Outlet, Source
from vedette.sensor_ingest.sources import keep_running, make_source
from vedette.sensor_ingest.stream import Delivery, deliveries, span_ns
from vedette.tables.observations import read_observations

# A service that starts, or starts again, in mid-table joins it here and does not play the past.
MAX_CATCH_UP_NS = 5 * SECOND_NS

log = logging.getLogger(__name__)


class IngestEdge(Edge):
    subscribes = (Tracks, Tasking)

    def __init__(self, place: Place, feed: Callable[[Message], None]) -> None:
        super().__init__(place, feed)
        self._listener = Listener(place, feed, self.counts)
        self._to_play: Iterator[Delivery] = iter(())
        self._sources: list[Source] = []

    async def start(self) -> None:
        site, playback = self.place.site, self.place.playback
        played: set[int] = set()
        if playback is not None:
            recording = await asyncio.to_thread(read_observations, playback.path, site)
            for line in recording.tally.describe():
                log.warning("%s", line)
            self.counts["rows_read"] += recording.tally.read
            self.counts["rows_rejected"] += recording.tally.rejected
            shift_ns = playback.start_ns - span_ns(recording, site)[0]
            self._to_play = deliveries(recording, site, shift_ns=shift_ns)
            played = set(np.unique(recording.rows["sensor"]).tolist())
        for sensor in site.node(self.place.node_id).sensors:
            # A table stands in for the sensors that it has rows of.
            if (sensor.feed or sensor.device) and site.sensor_index[sensor.id] not in played:
                outlet = Outlet(self.place, sensor, self.feed, self.counts)
                self._sources.append(await asyncio.to_thread(make_source, outlet))
        await self._listener.open()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for source in self._sources:
                group.create_task(keep_running(source))
            await self._play()

    def on_message(self, message: Message) -> None:
        for source in self._sources:
            if isinstance(message, Tracks):
                source.outlet.tracks = message
            elif isinstance(message, Tasking):
                source.outlet.pacer.on_tasking(self.place.now_ns(), message)

    async def _play(self) -> None:
        for index, (due_ns, node_id, readings) in enumerate(self._to_play):
            if index % 256 == 0:
                await asyncio.sleep(0)  # passing over much of a table must not hold the loop
            if node_id != self.place.node_id:
                continue
            while (wait_ns := due_ns - self.place.now_ns()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(max(wait_ns / SECOND_NS, 0.001))
            if -wait_ns > MAX_CATCH_UP_NS:
                self.counts["rows_too_late_to_play"] += len(readings.rows)
            else:
                self.feed(readings)

    async def stop(self) -> None:
        self._listener.close()
