"""When a scout sends what, and to which gateway. It is given the time, and holds no socket.

One batch is out at a time, so the link's queue stays empty however slow it is. With no receipt, the
batch goes again, to the next gateway; and it shrinks, to fit a link that is up only for moments.
"""

from collections import Counter
from collections.abc import Sequence

from vedette.arrays import Records
from vedette.scouting.packets import MAX_BATCH, MAX_SPAN_NS, UDP_IP_BYTES, Channel
from vedette.scouting.spool import Spool
from vedette.wire import WireError

GATHER_S = 5.0  # empty looks wait this long for company; a find does not
_PATIENCE_S = 1.5  # beyond a batch's time on the air
_RECEIPT_BYTES = 100
_LEAST_BATCH = 4
_REMEMBERED = 16  # batches whose receipts may yet come


class Courier:
    def __init__(self, spool: Spool, channels: Sequence[Channel], link_kbps: float) -> None:
        self.spool, self.counts = spool, Counter[str]()
        self._channels, self._bytes_per_s = channels, link_kbps * 125
        self._gateway = self._silences = 0
        self._sent: dict[bytes, list[int]] = {}
        self._ready_s = self._free_s = float("-inf")  # when it has a batch, and may send one

    def add(self, now_s: float, reports: Records) -> None:
        if not self.spool.count:
            self._ready_s = now_s + GATHER_S
        if dropped := self.spool.add(reports):
            self.counts["dropped"] += dropped
        if self.spool.count >= MAX_BATCH or reports["found"].any():
            self.hurry(now_s)

    def hurry(self, now_s: float) -> None:
        self._ready_s = min(self._ready_s, now_s)

    def due_s(self) -> float | None:
        return max(self._ready_s, self._free_s) if self.spool.count else None

    def send(self, now_s: float) -> tuple[int, bytes]:
        """Once it is due: the gateway's index, and the datagram."""
        if self._silences:
            self._gateway = (self._gateway + 1) % len(self._channels)
        rounds = self._silences // len(self._channels)
        ids, reports = self.spool.first(max(MAX_BATCH >> min(rounds // 2, 8), _LEAST_BATCH))
        near = abs(reports["time_ns"] - reports["time_ns"][0]) < MAX_SPAN_NS - 10**6
        token, datagram = self._channels[self._gateway].seal_batch(reports[near])
        self._sent[token] = [each for each, kept in zip(ids, near, strict=True) if kept]
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        size = len(datagram) + UDP_IP_BYTES
        self.counts["bytes_sent"] += size
        self._silences += 1
        self._free_s = now_s + (size + _RECEIPT_BYTES) / self._bytes_per_s + _PATIENCE_S
        return self._gateway, datagram

    def hear(self, now_s: float, gateway: int, datagram: bytes) -> None:
        try:
            token, refused = self._channels[gateway].open_receipt(datagram)
        except WireError:
            self.counts["bad_datagrams"] += 1
            return
        if token not in self._sent:
            return
        newest, ids = token == next(reversed(self._sent)), self._sent.pop(token)
        if gone := self.spool.remove(ids):
            self.counts.update(refused, delivered=max(gone - sum(refused.values()), 0))
        self._gateway, self._silences = gateway, 0
        if newest:
            self._free_s = now_s
