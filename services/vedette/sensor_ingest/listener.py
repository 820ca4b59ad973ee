"""The Unix socket through which any program on a node can send observations."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import cast

from vedette.errors import InputError
from vedette.framing import Damage, Lines
from vedette.messages.base import SECOND_NS, Message
from vedette.runtime.blame import contained
from vedette.runtime.edge import Place
from vedette.sensor_ingest.lines import Gatherer, parse_line
from vedette.tables.table import Rejection

SOCKET_NAME = "observations.sock"
MAX_CLIENTS = 32
MAX_LINE_BYTES = 262_144
ROWS_PER_S = 5000  # for each client, which may send two seconds' worth at once
MAX_UNREAD_BYTES = 65_536
_LOG_EVERY_NS = 10 * SECOND_NS
_REST_S = 0.05

log = logging.getLogger(__name__)


class Listener:
    def __init__(self, place: Place, feed: Callable[[Message], None], counts: Counter[str]) -> None:
        self.path: Path = place.socket_dir / SOCKET_NAME
        self.now_ns = place.now_ns
        self.counts = counts
        self.clients: set[asyncio.Transport] = set()
        self.gatherer = Gatherer(place.site, place.node_id, counts)
        self._feed = feed
        self._server: asyncio.AbstractServer | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._log_after_ns = self.now_ns()

    async def open(self) -> None:
        """Takes the place of a socket that a killed service left, but never of a running one's."""
        loop = asyncio.get_running_loop()
        try:
            probe, _ = await loop.create_unix_connection(asyncio.Protocol, str(self.path))
        except OSError:
            self.path.unlink(missing_ok=True)
        else:
            probe.close()
            raise InputError(f"{self.path}: this node's sensor-ingest is already running")
        self._server = await loop.create_unix_server(lambda: _Client(self), str(self.path))
        log.info("taking observations at %s", self.path)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._server:
            self._server.close()
            self.path.unlink(missing_ok=True)
        for client in list(self.clients):
            client.abort()

    def deliver(self) -> None:
        """Feeds the scans that are whole, and comes back for those still open."""
        if self._timer:
            self._timer.cancel()
        now_ns = self.now_ns()
        for readings in self.gatherer.take(now_ns):
            self._feed(readings)
        if (due_ns := self.gatherer.due_ns()) is not None:
            wait_s = max((due_ns - now_ns) / SECOND_NS, 0.001)
            self._timer = asyncio.get_running_loop().call_later(wait_s, self.deliver)

    def report(self, refusal: Rejection) -> None:
        """Most senders never read their answers, so the log gets a sample."""
        if (now_ns := self.now_ns()) >= self._log_after_ns:
            self._log_after_ns = now_ns + _LOG_EVERY_NS
            log.warning("%s: line %d refused: %s", self.path, *refusal)


class _Client(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._counts = listener.counts
        self._lines = Lines(MAX_LINE_BYTES)
        self._line = 0
        self._allowance = 2.0 * ROWS_PER_S
        self._allowed_ns = listener.now_ns()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if len(self._listener.clients) < MAX_CLIENTS:
            self._listener.clients.add(self._transport)
            return
        self._counts["clients_refused"] += 1
        self._answer([Rejection(0, f"over the limit of {MAX_CLIENTS} clients")])
        transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.clients.discard(self._transport)

    def eof_received(self) -> None:
        self.data_received(b"\n")  # the last line needs no end

    @contained()
    def data_received(self, data: bytes) -> None:
        now_ns = self._listener.now_ns()
        earned = max(now_ns - self._allowed_ns, 0) / SECOND_NS * ROWS_PER_S
        self._allowance, self._allowed_ns = min(self._allowance + earned, 2 * ROWS_PER_S), now_ns
        parsed, refusals = [], []
        lines = list(self._lines.split(data, last=False))
        for index, line in enumerate(lines):
            self._line += 1
            if self._allowance <= 0:
                refusals.append(self._shed(len(lines) - index))
                break
            self._allowance -= 1
            try:
                if isinstance(line, Damage):
                    raise ValueError(f"longer than the limit of {MAX_LINE_BYTES:,} bytes")
                if line.strip():
                    rows, whole = parse_line(line)
                    self._allowance -= len(rows[1:])
                    parsed.append((self._line, rows, whole))
            except ValueError as error:
                self._counts["lines_refused"] += 1
                refusals.append(Rejection(self._line, str(error)))
        if parsed:
            refusals += self._listener.gatherer.add(now_ns, parsed)
            self._listener.deliver()
        self._answer(sorted(refusals))

    def _shed(self, count: int) -> Rejection:
        """Drops the rest of a flood unread, and rests, so the node's other work goes on."""
        first = self._line
        self._line += count - 1
        self._counts["lines_over_rate"] += count
        self._transport.pause_reading()
        asyncio.get_running_loop().call_later(_REST_S, self._resume)
        return Rejection(first, f"over {ROWS_PER_S:,} rows a second; dropped to line {self._line}")

    def _resume(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def _answer(self, refusals: list[Rejection]) -> None:
        for line, reason in refusals:
            self._listener.report(Rejection(line, reason))
            transport = self._transport
            if transport.is_closing() or transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
                self._counts["answers_dropped"] += 1
            else:
                transport.write(json.dumps({"line": line, "error": reason}).encode() + b"\n")
