"""What a thin link may carry, and who gets it.

The budget keeps count of the queue that it has itself put into the link, and each class of traffic
waits once that is longer than it tolerates. Nothing is queued here: what waits stays in its stream,
and goes as a repair. Scans do not wait, since the next is better. They are thinned, max-min
fairly: each sensor gets the same bytes a second, evenly spaced, unless it needs fewer. Bulk has no
share: it takes only an idle link, so news waits for one packet of it at most.
"""

import math
from collections.abc import Hashable
from enum import IntEnum

from vedette.consensus_peer.frames import HEADER_BYTES, PIECE_BYTES, Data
from vedette.messages.base import SECOND_NS, Traffic
from vedette.messages.fusion import Contribution, RoundStep

_LONG_PARTS = 4  # a message of more is long
_FILL = 0.9  # so that the queue empties now and then
_SPARE_NS = 60_000_000  # copies only fill the queue up to this
_SLACK_NS = 50_000_000  # a sensor's unused turn lasts this long
_TIGHT_NS = SECOND_NS
_MAX_FLOWS = 4096


class Rank(IntEnum):
    NEWS = 0  # a node raises its own alerts, so a birth is more urgent than word of an alert
    DURABLE = 1
    SCAN = 2
    BACKLOG = 3
    LONG = 4
    BULK = 5


_TOLERATED_NS = (1_500_000_000, 300_000_000, 250_000_000, 100_000_000, 100_000_000, 0)
_STARVED_NS = 100_000_000  # a sensor this far past its turn no longer yields to alerts


def flow_of(data: Data) -> Hashable | None:
    """The series that a message belongs to, if it is one that may be thinned."""
    message = None if data.part else data.message
    if type(message) is Contribution:
        return message.sensor_id, message.reference_id
    return message.origin if type(message) is RoundStep else None


def rank_of(data: Data, traffic: Traffic) -> Rank:
    if traffic == "bulk":
        return Rank.BULK
    if data.part and data.part.total > _LONG_PARTS:
        return Rank.LONG
    if traffic == "durable" or data.part:  # such as a checkpoint, which births must overtake
        return Rank.DURABLE
    return Rank.NEWS if flow_of(data) is None else Rank.SCAN


def wire_bytes(data: Data) -> int:
    size = len(data.packet)
    return size + HEADER_BYTES * (1 + size // PIECE_BYTES)


class Budget:
    def __init__(self, now_ns: int, bytes_per_s: float) -> None:
        self.bytes_per_s = bytes_per_s
        self.sent_bytes = 0  # copies apart
        self.binds = False  # it has held something back since it was last shared out
        self.kept = 1.0  # of scans' bytes
        self.thinned_ns = -(2**62)
        self._empty_ns = self._shared_ns = self._bulk_turn_ns = now_ns
        self._share_per_s = bytes_per_s
        self._turns_ns: dict[Hashable, int] = {}
        self._demands: dict[Hashable, int] = {}
        self._firm_bytes = self._thinned_bytes = 0
        self._backlog_waits = self._alerts_wait = self._alerts_refused = False

    def is_tight(self, now_ns: int) -> bool:
        return now_ns - self.thinned_ns < _TIGHT_NS

    def offer_scan(self, now_ns: int, data: Data, flow: Hashable, copies: int) -> int:
        """How many copies of a fresh scan to send. None at all, if it is thinned."""
        size = wire_bytes(data)
        if flow in self._demands or len(self._demands) < _MAX_FLOWS:
            self._demands[flow] = self._demands.get(flow, 0) + size
            due_ns = self._turns_ns.get(flow, -(2**62))
            turn_ns = max(due_ns, now_ns - _SLACK_NS)
            starved = self._alerts_wait and now_ns - due_ns > _STARVED_NS
            fits = size <= self.bytes_per_s and turn_ns <= now_ns + _SLACK_NS
            if fits and (sent := self.offer(now_ns, data, Rank.SCAN, copies, starved)):
                self._turns_ns[flow] = turn_ns + round(size / self._share_per_s * SECOND_NS)
                return sent
        self.binds, self.thinned_ns = True, now_ns
        self._thinned_bytes += size
        return 0

    def offer(self, now_ns: int, data: Data, rank: Rank, copies: int, urgent: bool = False) -> int:
        """How many of the copies that the link's loss calls for to send now."""
        queue_ns = max(self._empty_ns - now_ns, 0)
        too_soon = rank is Rank.BULK and self.is_tight(now_ns) and now_ns < self._bulk_turn_ns
        if too_soon or queue_ns > _TOLERATED_NS[Rank.NEWS if urgent else rank]:
            self.binds = True
            self._alerts_refused |= rank is Rank.DURABLE
            self._backlog_waits |= rank in (Rank.BACKLOG, Rank.LONG)
            return 0
        size = wire_bytes(data)
        takes_ns = round(size / self.bytes_per_s * SECOND_NS) + 1
        room = 0 if self.is_tight(now_ns) else (_SPARE_NS - queue_ns) // takes_ns
        sent = min(copies, max(room, 1))
        self.binds |= sent < copies
        self._empty_ns = now_ns + queue_ns + sent * takes_ns
        if rank is Rank.BULK:  # beside thinned scans, it keeps to what they leave unfilled
            self._bulk_turn_ns = now_ns + round(takes_ns / (1 - _FILL))
        self.sent_bytes += size
        self._firm_bytes += size * (rank < Rank.SCAN)
        return sent

    def share_out(self, now_ns: int) -> None:
        """Divides what news and backlog leave among the sensors, by their recent demands."""
        span_s = max(now_ns - self._shared_ns, 1) / SECOND_NS
        whole = self.bytes_per_s * _FILL
        left = max(whole - self._firm_bytes / span_s, whole / 4) / (1 + self._backlog_waits)
        self._alerts_wait, self._alerts_refused = self._alerts_refused, False
        if self._alerts_wait:
            left = whole / 4
        # A slow sensor may not have spoken since, and still be paying for its last scan.
        self._turns_ns = {
            flow: at_ns
            for flow, at_ns in self._turns_ns.items()
            if flow in self._demands or at_ns > now_ns
        }
        demands = [math.inf] * len(self._turns_ns.keys() - self._demands.keys())
        demands += sorted((size / span_s for size in self._demands.values()), reverse=True)
        while len(demands) > 1 and demands[-1] * len(demands) < left:
            left -= demands.pop()
        self._share_per_s = left / max(len(demands), 1)
        self.kept = 1 - min(self._thinned_bytes / max(sum(self._demands.values()), 1), 1)
        self._demands, self._firm_bytes, self._thinned_bytes = {}, 0, 0
        self._shared_ns, self._backlog_waits, self.binds = now_ns, False, False
