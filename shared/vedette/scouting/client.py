"""A scout's client: it keeps sightings on disk, and forwards them whenever its link is up."""

import logging
import select
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Self

from vedette.arrays import Records
from vedette.errors import InputError, suggestion
from vedette.keys import is_revoked, read_public, read_secret, scout_key_name
from vedette.scouting.courier import Courier
from vedette.scouting.packets import Channel
from vedette.scouting.spool import Spool
from vedette.site.addresses import split_address
from vedette.site.load import load_site
from vedette.tables.sightings import read_rows

log = logging.getLogger(__name__)


class ScoutClient:
    """A context manager, which sends on a thread of its own. It may be called from any thread.

    What has not been delivered when it closes is sent the next time that it runs.
    """

    def __init__(self, site_path: Path | str, scout_id: str, data_dir: Path | None = None) -> None:
        self.site, folder = load_site(site_path), Path(site_path).parent
        scouts = {scout.id: scout for scout in self.site.scouts}
        if scout_id not in scouts:
            hint = suggestion(scout_id, scouts) or "; add it to `scouts`"
            raise InputError(f"{site_path}: no scout is called {scout_id!r}{hint}")
        gateways = self.site.risk_map.gateways if self.site.risk_map else ()
        secret_key = read_secret(folder, scout_key_name(scout_id)) if gateways else b""
        if not (gateways := tuple(g for g in gateways if not is_revoked(folder, g.node))):
            raise InputError(f"{site_path}: scouts need a node in risk_map.gateways, with a key")
        channels = [Channel(scout_id, secret_key, read_public(folder, g.node)) for g in gateways]
        data_dir = data_dir or folder / "data" / scout_key_name(scout_id)
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scout_id, self.scout = scout_id, scouts[scout_id]
        self._addresses = [split_address(gateway.address) for gateway in gateways]
        spool = Spool(data_dir / "spool.sqlite")
        self._courier = Courier(spool, channels, self.scout.link_kbps)
        self._changed = threading.Condition()
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        self._sockets: dict[int, socket.socket] = {}
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._forward, name="scout", daemon=True)
        self._thread.start()

    def report(self, /, **row: object) -> None:
        """One look, by the columns of `sightings.csv`. With no time, it is now.

        It is on disk when this returns. Raises `InputError` if it cannot be right.
        """
        self.add(read_rows([row], self.site, self.scout_id, time.time_ns()))

    def add(self, reports: Records) -> None:
        with self._changed:
            self._raise_failure()
            self._courier.add(time.monotonic(), reports)
        self._ring()

    def flush(self, timeout_s: float | None = None) -> bool:
        """Waits until a node has everything, and says whether that came about."""
        with self._changed:
            self._courier.hurry(time.monotonic())
            self._ring()
            self._changed.wait_for(lambda: self._failure or not self.waiting, timeout_s)
            self._raise_failure()
            return not self.waiting

    @property
    def waiting(self) -> int:
        return self._courier.spool.count

    @property
    def counts(self) -> Counter[str]:
        """`delivered`, `dropped` from a full spool, `bytes_sent`, and each cause of refusal."""
        with self._changed:
            return self._courier.counts.copy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clapper.close()
        self._thread.join()
        for each in (self._bell, *self._sockets.values()):
            each.close()
        self._courier.spool.close()

    def _ring(self) -> None:
        with suppress(BlockingIOError):
            self._clapper.send(b"\0")

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _forward(self) -> None:
        try:
            while self._turn():
                pass
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _turn(self) -> bool:
        """Sends or waits, once. False when the client has closed."""
        with self._changed:
            due_s, now_s = self._courier.due_s(), time.monotonic()
            outgoing = self._courier.send(now_s) if due_s is not None and due_s <= now_s else None
        if outgoing is not None:
            self._send(*outgoing)
            return True
        wait_s = None if due_s is None else due_s - now_s
        ready = select.select([self._bell, *self._sockets.values()], [], [], wait_s)[0]
        for gateway, link in self._sockets.items():
            with suppress(OSError):  # word that nothing listens there just now
                if link in ready and (datagram := link.recv(2048)):
                    with self._changed:
                        self._courier.hear(time.monotonic(), gateway, datagram)
                        self._changed.notify_all()
        return self._bell not in ready or bool(self._bell.recv(4096))

    def _send(self, gateway: int, datagram: bytes) -> None:
        """The name is looked up each time, and a route found, since both change in the field."""
        try:
            found = socket.getaddrinfo(*self._addresses[gateway], type=socket.SOCK_DGRAM)
            family, *_, address = found[0]
            if (link := self._sockets.get(gateway)) is None or link.family != family:
                if link is not None:
                    link.close()
                link = self._sockets[gateway] = socket.socket(family, socket.SOCK_DGRAM)
                link.setblocking(False)
            link.sendto(datagram, address)
        except OSError as error:
            log.debug("%s cannot reach %s: %s", self.scout_id, self._addresses[gateway][0], error)
