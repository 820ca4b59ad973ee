"""alert-broker's contact with the world: the record, the operator's socket and the outputs."""

import asyncio
import logging
from collections.abc import Callable
from itertools import count

from vedette.alert_broker.local import Send
from vedette.alert_broker.outputs.table import make_senders
from vedette.alert_broker.recorder import Recorder
from vedette.errors import InputError
from vedette.messages.alerts import AlertChange, AlertView, BrokerBeat, Learned, Reply, Request
from vedette.messages.base import Message
from vedette.messages.broadcasts import Broadcasters
from vedette.messages.fusion import Contribution
from vedette.messages.mesh import MeshView
from vedette.messages.picture import Tracks
from vedette.messages.sensing import Conditions, Observations
from vedette.messages.threat import Threats
from vedette.record import control
from vedette.runtime.edge import Edge, Place

log = logging.getLogger(__name__)


class BrokerEdge(Edge):
    subscribes = (
        *(AlertChange, AlertView, Learned, Reply, Send),
        *(Observations, Contribution, Conditions, Tracks),
        *(Threats, Broadcasters, MeshView, BrokerBeat),
    )

    def __init__(self, place: Place, feed: Callable[[Message], None]) -> None:
        super().__init__(place, feed)
        self._recorder = Recorder(place, feed, self.counts)
        self._senders = make_senders(place, feed)
        self._server: asyncio.Server | None = None
        self._request_ids = count(1)
        self._replies: dict[int, asyncio.Future[Reply]] = {}

    async def start(self) -> None:
        for name, sender in self._senders.items():
            try:
                await sender.start()
            except InputError as error:
                raise InputError(f"{self.place.site_dir}: alerts: output {name}: {error}") from None
        await self._recorder.start()
        self._server = await control.serve(self.place.socket_dir, self._answer)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._recorder.run())
            for sender in self._senders.values():
                group.create_task(sender.run())

    def on_message(self, message: Message) -> None:
        match message:
            case Contribution():
                if message.origin != self.place.node_id:  # its own are kept whole, as observed
                    self._recorder.keep_observed(message)
            case Observations() | Conditions():
                self._recorder.keep_observed(message)
            case Tracks():
                self._recorder.keep_tracks(message)
                self._tell_senders(message)
            case Threats() | Broadcasters() | MeshView() | BrokerBeat():
                self._tell_senders(message)
            case AlertChange():
                log.info("%s %s: %r", message.alert_id, message.level, message.reason)
                self._recorder.keep(message)
            case Learned():
                self._recorder.keep(message)
            case AlertView():
                self._recorder.keep(message)
                self._tell_senders(message)
            case Send():
                self._senders[message.output].post(message.notice)
            case Reply():
                if (reply := self._replies.get(message.request_id)) and not reply.done():
                    reply.set_result(message)

    def _tell_senders(self, message: Message) -> None:
        for sender in self._senders.values():
            sender.on_news(message)

    async def stop(self) -> None:
        if self._server is not None:
            self._server.close()
        await self._recorder.stop()
        for sender in self._senders.values():
            await sender.stop()

    async def _answer(self, request: Request) -> Reply:
        request_id = next(self._request_ids)
        waiting = self._replies[request_id] = asyncio.get_running_loop().create_future()
        try:
            self.feed(request.model_copy(update={"request_id": request_id}))
            reply: Reply = await waiting
        finally:
            del self._replies[request_id]
        if request.verb == "list" or reply.refusal:
            return reply
        return reply.model_copy(update={"unsaved": await self._recorder.saved()})
