"""risk-map-aggregator's contact with the world: its file, and the scouts' port."""

from collections.abc import Callable

from vedette.messages.base import Message
from vedette.messages.risk import RiskView
from vedette.risk_map_aggregator.local import Checkpoint, Judged, Learned
from vedette.runtime.edge import Edge, Place


class AggregatorEdge(Edge):
    subscribes = (Learned, Judged, Checkpoint, RiskView)

    def __init__(self, place: Place, feed: Callable[[Message], None]) -> None:
        super().__init__(place, feed)
        self._keeper = None
        if place.site.risk_map is not None:
            from vedette.risk_map_aggregator.keeper import Keeper

            self._keeper = Keeper(place, feed, self.counts)

    async def start(self) -> None:
        if self._keeper:
            await self._keeper.start()

    async def run(self) -> None:
        if self._keeper:
            await self._keeper.run()

    def on_message(self, message: Message) -> None:
        if self._keeper:
            self._keeper.on_message(message)

    async def stop(self) -> None:
        if self._keeper:
            await self._keeper.stop()
