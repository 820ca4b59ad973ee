"""Outputs that stream the live picture. A kind of stream is a subclass with `serve`.

One node streams at a time: the first in line that is up, has a picture and can reach the
receiver. Nothing is queued. A slow or lost receiver misses scenes, and next gets the newest.
"""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Callable

from vedette.alert_broker.health import BROKER_SILENT_NS
from vedette.alert_broker.local import Condition
from vedette.alert_broker.outputs.scene import Board, Scene
from vedette.alert_broker.outputs.sender import Sender, SendError
from vedette.messages.alerts import BrokerBeat
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView
from vedette.runtime.edge import Place
from vedette.site.alerts import Output

RETRY_S = (0.5, 5.0)  # the first wait, and the longest
DOWN_NS = 3 * SECOND_NS  # a link that is back sooner is no fault
STEADY_NS = 2 * SECOND_NS  # a server may accept a connection only to close it

log = logging.getLogger(__name__)


class Stream(Sender):
    def __init__(self, place: Place, output: Output, feed: Callable[[Message], None]) -> None:
        super().__init__(place, output, feed)
        self._board = Board(place.site)
        self._subject = f"output/{output.name}"
        line = output.nodes or tuple(node.id for node in place.site.nodes)
        # Until when each node ahead of this one is taken to be streaming, if it is within reach.
        first_ns = place.now_ns() + BROKER_SILENT_NS
        self._ahead_ns = dict.fromkeys(line[: line.index(place.node_id)], first_ns)
        self._reachable: tuple[str, ...] = line
        self._join_ns = place.now_ns() + round(place.site.alerts.takeover_s * SECOND_NS)
        self.scene: Scene | None = None  # the newest of `scenes`; None while there is no picture
        self._failing_ns: int | None = None
        self._problem = ""

    async def serve(self) -> None:
        """Connects, then sends each of `scenes()`, and returns when they end.

        Whatever it raises is a lost link, and it is called again. It closes what it opened.
        """
        raise NotImplementedError

    async def scenes(self) -> AsyncIterator[Scene]:
        """The newest picture at the output's rate, for as long as it is this node's turn."""
        steady_ns = self.place.now_ns() + STEADY_NS
        while self.has_turn():
            self.scene = self._board.scene(self.place.now_ns())
            if self.scene:
                yield self.scene
            if self.place.now_ns() > steady_ns:
                self._recover()
            await asyncio.sleep(1 / self.output.rate_hz)

    def on_news(self, message: Message) -> None:
        now_ns = self.place.now_ns()
        if isinstance(message, MeshView):
            # At a start, the others have not been reached yet.
            self._reachable = message.reachable if now_ns > self._join_ns else self._reachable
        elif not isinstance(message, BrokerBeat):
            self._board.take(now_ns, message)
        elif message.origin in self._ahead_ns:
            unable = self._subject, f"{message.origin}/service/estimator"
            able = not any(fault.subject in unable for fault in message.faults)
            self._ahead_ns[message.origin] = now_ns + BROKER_SILENT_NS * able

    async def run(self) -> None:
        wait_s = RETRY_S[0]
        while True:
            if not self.has_turn():
                self._recover()
                await asyncio.sleep(1)
                continue
            try:
                await self.serve()
            except Exception as failure:  # no receiver may stop the node
                wait_s = RETRY_S[0] if self._failing_ns is None else min(2 * wait_s, RETRY_S[1])
                self._fail(_cause(failure))
                await asyncio.sleep(wait_s)

    def has_turn(self) -> bool:
        now_ns = self.place.now_ns()
        return not any(self._ahead_ns.get(node_id, 0) > now_ns for node_id in self._reachable)

    def _fail(self, cause: str) -> None:
        if self._failing_ns is None:
            self._failing_ns = self.place.now_ns()
            log.warning("output %s: %s", self.output.name, cause)
        if self.place.now_ns() - self._failing_ns >= DOWN_NS:
            name, node_id = self.output.name, self.place.node_id
            self._report(f"Output {name} is not getting the picture from node {node_id}: {cause}.")

    def _recover(self) -> None:
        self._failing_ns = None
        self._report("")

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            self.feed(Condition(subject=self._subject, problem=problem))


def _cause(failure: BaseException) -> str:
    """In words that hold no address or secret."""
    match failure:
        case BaseExceptionGroup():
            return _cause(failure.exceptions[0])
        case SendError():
            return str(failure)
        case TimeoutError():
            return "it does not answer, or has stopped reading"
        case ssl.SSLCertVerificationError():
            return "its TLS certificate is not from ca_file's authority, or not for this name"
        case ssl.SSLError():
            return "it refused the TLS settings or this node's certificate"
        case OSError(errno=int(number)):
            return os.strerror(number).lower() if number > 0 else "its host name is not known"
    return type(failure).__name__
