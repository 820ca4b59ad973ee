"""The UDP port at which scouts report, on a node that the site names as a gateway."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

from vedette.errors import InputError
from vedette.keys import folder_signature, is_revoked, read_public, read_secret, scout_key_name
from vedette.messages.base import SECOND_NS, Message
from vedette.risk_map_aggregator.local import Judged, Reported
from vedette.runtime.blame import contained
from vedette.runtime.edge import Place
from vedette.scouting.packets import Channel, sender_of
from vedette.site.addresses import split_address
from vedette.site.risk import source_code
from vedette.wire import WireError

_KEYS_S = 1
_BATCHES_PER_S = 200  # of all scouts; each batch costs the node's event loop a little
_LOG_EVERY_NS = 10 * SECOND_NS

log = logging.getLogger(__name__)


class Gateway(asyncio.DatagramProtocol):
    def __init__(self, place: Place, feed: Callable[[Message], None], counts: Counter[str]) -> None:
        self._place, self._feed, self._counts = place, feed, counts
        self._channels: dict[int, tuple[int, Channel]] = {}  # by source code, with its index
        self._signature: object = None
        self._tickets = count()
        self._waiting: dict[int, tuple[int, Channel, bytes, Any]] = {}  # at most one of each scout
        self._transport: asyncio.DatagramTransport | None = None
        self._allowance = _BATCHES_PER_S
        self._logged_ns = 0

    async def open(self, address: str) -> None:
        self._secret_key = read_secret(self._place.site_dir, self._place.node_id)
        await asyncio.to_thread(self._read_keys)
        try:
            self._transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: self, local_addr=split_address(address)
            )
        except OSError as error:
            where = f"node {self._place.node_id} cannot listen for scouts at {address}"
            raise InputError(f"{where}: {str(error.strerror).lower()}") from None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_KEYS_S)
            self._allowance = _BATCHES_PER_S * _KEYS_S
            await asyncio.to_thread(self._read_keys)

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()

    @contained()
    def datagram_received(self, data: bytes, addr: Any) -> None:
        if (known := self._channels.get(sender_of(data))) is None:
            self._refuse("unknown_scouts", addr, "no scout here has that id and a key")
            return
        scout, channel = known
        try:
            token, reports = channel.open_batch(data)
        except WireError as error:
            self._refuse("bad_datagrams", addr, str(error))
            return
        if not self._allowance or any(entry[0] == scout for entry in self._waiting.values()):
            self._counts["scout_batches_put_off"] += 1
            return
        self._allowance -= 1
        reports["scout"], ticket = scout, next(self._tickets)
        self._waiting[ticket] = scout, channel, token, addr
        self._feed(Reported(ticket=ticket, reports=reports))

    def answer(self, judged: Judged) -> None:
        _, channel, token, address = self._waiting.pop(judged.ticket)
        if judged.refused is not None and self._transport is not None:
            self._transport.sendto(channel.seal_receipt(token, judged.refused), address)

    def _read_keys(self) -> None:
        place, folder = self._place, self._place.site_dir
        before, self._signature = self._signature, folder_signature(folder)
        if before is not None and before == self._signature:
            return
        channels = {}
        try:
            self._secret_key = read_secret(folder, place.node_id)
        except (InputError, OSError) as error:
            log.warning("%s keeps the key that it had: %s", place.node_id, error)
        for index, scout in enumerate(place.site.scouts):
            name = scout_key_name(scout.id)
            try:
                if not is_revoked(folder, name):
                    channel = Channel(scout.id, self._secret_key, read_public(folder, name))
                    channels[source_code(scout.id)] = index, channel
            except (InputError, OSError) as error:
                log.warning("%s shuts scout %s out: %s", place.node_id, scout.id, error)
        self._channels = channels

    def _refuse(self, event: str, address: Any, why: str) -> None:
        self._counts[event] += 1
        if (now_ns := self._place.now_ns()) >= self._logged_ns + _LOG_EVERY_NS:
            self._logged_ns = now_ns
            log.warning("%s refused a datagram from %s: %s", self._place.node_id, address[0], why)
