"""What every sender has in common. Retries and turns are the core's: see `outbox`."""

import asyncio
import logging
import ssl
from collections.abc import Callable

from vedette.alert_broker.local import Sent
from vedette.errors import InputError
from vedette.messages.alerts import AlertView, Notice
from vedette.messages.base import Message
from vedette.runtime.edge import Place
from vedette.runtime.secrets import client_tls, reveal
from vedette.site.alerts import Output
from vedette.site.paths import Secret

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
        """Reads its secrets. It must not wait for the receiver."""

    async def send(self, notice: Notice) -> None:
        raise NotImplementedError

    def on_view(self, view: AlertView) -> None:
        """Takes each change of an alert, if the receiver keeps a picture of them."""

    def on_news(self, message: Message) -> None:
        """Takes `Tracks`, `Threats`, `Broadcasters`, `MeshView` and `BrokerBeat`, if it streams."""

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

    def mistake(self, cause: str) -> InputError:
        return InputError(f"{self.place.site_dir}: alerts: output {self.output.name}: {cause}")

    def reveal(self, secret: Secret) -> str:
        try:
            return reveal(secret, self.place.site_dir)
        except InputError as error:
            raise self.mistake(str(error)) from None

    def tls(self, ca_file: str | None) -> ssl.SSLContext:
        try:
            return client_tls(ca_file, self.place.site_dir)
        except InputError as error:
            raise self.mistake(str(error)) from None
