"""One link, one way, under the transport that ships: a TCP connection, and datagram copies.

Every IP packet is lost or not by itself. A datagram copy goes in pieces, and any copy's piece will
do. TCP delivers in order, so a lost segment holds up all behind it: the first repeat is quick, and
later ones wait for a timeout that doubles and need their acknowledgement to get back too. After
two seconds without progress the edge drops the connection, with all that was queued on it, and
takes a second to make another.

A link of limited bandwidth has one queue, and loses packets after it. A datagram that finds the
queue full is dropped. TCP keeps it full instead, with the rest waiting at the sender.
"""

import math
from bisect import bisect_right
from collections import deque
from random import Random

from vedette.consensus_peer.frames import COPY_GAP_NS, HEADER_BYTES, MAX_UNSENT, PIECE_BYTES, Route
from vedette.messages.base import SECOND_NS
from vedette.sim.faults import Faults

_SEGMENT_BYTES = 1400
_MIN_TIMEOUT_NS = 200_000_000  # Linux's
_GIVE_UP_NS = 2 * SECOND_NS
_RECONNECT_NS = SECOND_NS
_IDLE_NS = 60 * SECOND_NS  # bursts start anew after this long unused, as when replay skips time


class Hop:
    def __init__(self, faults: Faults, sender: str, receiver: str, seed: int) -> None:
        self.bytes = 0
        self.delay_ns = round(faults.delay_ms * 1e6)
        self._faults = faults
        self._random = Random(f"{seed} {sender} {receiver}")
        self._cuts_ns = [p.span_ns for p in faults.partitions if p.cuts(sender, receiver)]
        self._cuts_ns += [f.span_ns for f in faults.failures if f.node in (sender, receiver)]
        self._limits = [(*n.span_ns, n.kbps) for n in faults.narrowings if n.cuts(sender, receiver)]
        self._limits += [(-(2**63), 2**63, faults.kbps)] if faults.kbps else []
        spoilt = faults.loss or faults.bursts or faults.jitter_ms or faults.udp_blocked
        self.perfect = not (spoilt or self._cuts_ns or self._limits)
        self._free_ns = self._free_of_datagrams_ns = -(2**63)
        self._unsent_ns: deque[int] = deque()
        self._turns_ns: list[int] = []  # a good spell starts at each even index, a bad at each odd
        self._stalled_until_ns = self._closed_until_ns = self._last_arrival_ns = -(2**63)

    def carry(self, now_ns: int, size: int, route: Route) -> list[tuple[int, bool]]:
        """When a packet arrives, each time that it does, and whether as a datagram."""
        _, _, over_tcp, copies = route.for_size(size)
        self.bytes += size * (over_tcp + copies)
        if len(self._turns_ns) > 4096:
            del self._turns_ns[: max(bisect_right(self._turns_ns, now_ns) - 2, 0) & ~1]
        arrivals = []
        if over_tcp and (at_ns := self._over_tcp(now_ns, size)) is not None:
            arrivals.append((at_ns, False))
        missing = pieces = -(-size // PIECE_BYTES)
        for copy in range(0 if self._faults.udp_blocked else copies):
            sent_ns = now_ns + copy * COPY_GAP_NS
            if self._limits:
                if (left_ns := self._queue(now_ns, size, by_datagram=True)) is None:
                    continue
                sent_ns = max(sent_ns, left_ns)
            missing = sum(self._lost(sent_ns) for _ in range(missing))
            if not missing:
                arrivals.append((sent_ns + self._flight_ns(), True))
                missing = pieces
        return arrivals

    def purge(self, now_ns: int) -> int:
        """Resets the connection. Returns the time after which nothing that it held arrives."""
        self._free_ns = min(self._free_ns, now_ns + round(self._faults.queue_ms * 1e6))
        self._unsent_ns.clear()
        self._stalled_until_ns = self._last_arrival_ns = now_ns
        return max(self._free_ns, now_ns) + self.delay_ns

    def _queue(self, now_ns: int, size: int, *, by_datagram: bool) -> int | None:
        """When a packet has left the sender, unless there is no room for it."""
        kbps = min((k for start, end, k in self._limits if start <= now_ns < end), default=None)
        if kbps is None:
            return now_ns
        takes_ns = round((size + HEADER_BYTES * -(-size // PIECE_BYTES)) * 8e6 / kbps)
        full_ns = now_ns + round(self._faults.queue_ms * 1e6)
        while self._unsent_ns and self._unsent_ns[0] <= now_ns:
            self._unsent_ns.popleft()
        if by_datagram:
            if self._free_of_datagrams_ns > full_ns:
                return None
            self._free_of_datagrams_ns = max(self._free_of_datagrams_ns, now_ns) + takes_ns
        elif len(self._unsent_ns) >= MAX_UNSENT:
            return None
        if by_datagram and self._free_ns > full_ns:
            return full_ns + takes_ns  # ahead of what TCP has yet to put in the queue
        self._free_ns = max(self._free_ns, now_ns) + takes_ns
        if not by_datagram:
            self._unsent_ns.append(self._free_ns)
        return self._free_ns

    def _over_tcp(self, now_ns: int, size: int) -> int | None:
        if now_ns < self._closed_until_ns:
            return None
        if self._limits:
            if (left_ns := self._queue(now_ns, size, by_datagram=False)) is None:
                return None
            now_ns = left_ns
        sent_ns, round_trip_ns = max(now_ns, self._stalled_until_ns), 2 * self.delay_ns
        for _ in range(-(-size // _SEGMENT_BYTES)):
            if not self._lost(sent_ns):
                continue
            first_ns, wait_ns = sent_ns, _MIN_TIMEOUT_NS + round_trip_ns
            sent_ns += 2 * round_trip_ns + 10_000_000  # a tail loss probe
            while self._lost(sent_ns) or self._random.random() < self._faults.loss:
                sent_ns, wait_ns = sent_ns + wait_ns, 2 * wait_ns
                if sent_ns - first_ns > _GIVE_UP_NS:
                    self._closed_until_ns = first_ns + _GIVE_UP_NS + _RECONNECT_NS
                    return None
            self._stalled_until_ns = sent_ns
        self._last_arrival_ns = max(self._last_arrival_ns, sent_ns + self._flight_ns())
        return self._last_arrival_ns

    def _flight_ns(self) -> int:
        return self.delay_ns + round(self._random.random() * self._faults.jitter_ms * 1e6)

    def _lost(self, at_ns: int) -> bool:
        for from_ns, until_ns in self._cuts_ns:
            if from_ns <= at_ns < until_ns:
                return True
        random, bursts = self._random.random, self._faults.bursts
        if bursts is not None:
            turns_ns = self._turns_ns
            if not turns_ns or turns_ns[-1] < at_ns - _IDLE_NS:
                turns_ns[:] = [at_ns]
            while turns_ns[-1] <= at_ns:
                ratio = (1 - bursts.share) / bursts.share if len(turns_ns) % 2 else 1
                spell_ms = -math.log(1 - random()) * bursts.mean_ms * ratio
                turns_ns.append(turns_ns[-1] + math.ceil(spell_ms * 1e6))
            if bisect_right(turns_ns, at_ns) % 2 == 0 and random() < bursts.loss:
                return True
        return random() < self._faults.loss
