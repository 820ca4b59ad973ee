"""What every sender has in common. Retries and turns are the core's: see `outbox`."""

import asyncio
import logging
from collections.abc import Callable

from vedette.alert_broker.local import Sent
from vedette.messages.alerts import Notice
from vedette.messages.base import Message
from vedette.runtime.edge import Place
from vedette.site.alerts import Output

TIMEOUT_S = 10.0

log = logging.getLogger(__name__)


class SendError(Exception):
    """Its text is logged, recorded and sent to others, so it never holds an address or secret."""


class Sender:
    timeout_s = TIMEOUT_S

    def __init__(self, place: Place, output: Output, feed: Callable[[Message], None]) -> None:
        self.place, self.output, self.feed = place, output, feed
        self._notices: asyncio.Queue[Notice] = asyncio.Queue(1)  # the core sends one at a time
        self._error = ""

    async def start(self) -> None:
        """Reads its secrets, and never waits for the receiver. An `InputError` gives the cause."""

    async def send(self, notice: Notice) -> None:
        raise NotImplementedError

    def on_news(self, message: Message) -> None:
        """Takes `AlertView`, `Tracks`, `Threats`, `Broadcasters`, `MeshView` and `BrokerBeat`."""

    async def stop(self) -> None:
        """Closes what it opened. It may never have been started."""

    def post(self, notice: Notice) -> None:
        self._notices.put_nowait(notice)

    async def run(self) -> None:
        while True:
            notice, error = await self._notices.get(), ""
            try:
                async with asyncio.timeout(self.timeout_s):
                    await self.send(notice)
            except SendError as failure:
                error = str(failure)
            except TimeoutError:
                error = f"no answer in {self.timeout_s:g} s"
            except Exception as failure:  # no receiver may stop the node
                error = type(failure).__name__  # a library's own words may quote the address
            if error != self._error:
                log.warning("output %s: %s", self.output.name, error or "delivering again")
            self._error = error
            self.feed(Sent(output=self.output.name, notice_key=notice.key, error=error))
