"""Mail and chat, through Apprise. It blocks, so each output has a thread of its own."""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from vedette.alert_broker.outputs.content import as_text
from vedette.alert_broker.outputs.sender import Sender, SendError
from vedette.errors import InputError
from vedette.messages.alerts import Notice
from vedette.messages.base import Message
from vedette.record.words import event_of
from vedette.runtime.edge import Place
from vedette.runtime.secrets import reveal
from vedette.site.alerts import Output

TYPES = {
    "advisory": NotifyType.INFO,
    "warning": NotifyType.WARNING,
    "response": NotifyType.FAILURE,
    "fault": NotifyType.WARNING,
    "cleared": NotifyType.SUCCESS,
}
# Apprise escapes markup, but chat services also act on @name and <!channel>.
_MENTION = re.compile(r"(@|<(?=[!#]))")


class AppriseSender(Sender):
    timeout_s = 30.0  # over Apprise's own limits, so that a slow mail is not sent twice

    def __init__(self, place: Place, output: Output, feed: Callable[[Message], None]) -> None:
        super().__init__(place, output, feed)
        self._thread = ThreadPoolExecutor(1, f"output-{output.name}")
        # No redirect, and no logo for the reader's client to fetch from elsewhere.
        asset = AppriseAsset(
            app_id="vedette",
            app_desc="vedette",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            interpret_emojis=False,
            async_mode=False,
        )
        self._apprise = Apprise(asset=asset)
        for library in ("apprise", "urllib3"):  # both log addresses, which hold the secret
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)

    async def start(self) -> None:
        assert self.output.apprise is not None
        url = reveal(self.output.apprise, self.place.site_dir)
        await asyncio.wrap_future(self._thread.submit(self._apprise.add, url))
        if len(self._apprise) != 1:
            raise InputError("its secret must be one URL of a service that Apprise knows")

    async def send(self, notice: Notice) -> None:
        title, body = (_MENTION.sub("\\1\u2060", text) for text in as_text(self.place.site, notice))
        kind = TYPES[event_of(notice)]
        notify = partial(self._apprise.notify, body, title, kind, NotifyFormat.TEXT)
        if not await asyncio.wrap_future(self._thread.submit(notify)):
            raise SendError("the service could not be reached, or refused the message")

    async def stop(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
