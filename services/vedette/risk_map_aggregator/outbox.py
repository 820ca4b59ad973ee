"""Evidence on its way to the other nodes, which must not get in the way of an alert.

The mesh sends it last on a link that it knows to be thin. But a link is found to be thin only once
scans have filled it, which is just as a drone appears. So for a while after that, scouts' empty
looks wait; and beside a thin link they are left for the other nodes to fetch at their own pace.
"""

from collections import Counter

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import MAX_ROWS, SIGHTING
from vedette.risk_map_aggregator.ledger import joined
from vedette.runtime.core import NEVER_NS

# A packet that has begun to cross cannot be recalled for an alert, so each is small.
_ROWS, _GAP_NS = 6, 35 * SECOND_NS // 1000
_MAX_WAITING = 20 * MAX_ROWS
_HUSH_NS = 10 * SECOND_NS
_CALM_NS = 10 * SECOND_NS  # with no threat, after which the next is news again


class Outbox:
    def __init__(self, now_ns: int, counts: Counter[str]) -> None:
        self.thin = False
        self.hushed_until_ns = self._free_ns = now_ns
        self._threat_ns = now_ns - _CALM_NS
        self._counts = counts
        self._pressing, self._looks = joined([]), joined([])

    def on_threat(self, now_ns: int) -> None:
        if now_ns - self._threat_ns >= _CALM_NS:
            self.hushed_until_ns = now_ns + _HUSH_NS
        self._threat_ns = now_ns

    def add(self, rows: Records) -> None:
        empty = (rows["kind"] == SIGHTING) & (rows["ratio"] <= 1)
        pressing = joined([self._pressing, rows.compress(~empty)])
        looks = joined([self._looks, rows.compress(empty)])
        self._pressing = pressing[:_MAX_WAITING]
        self._looks = looks[: 0 if self.thin else _MAX_WAITING]
        if left := len(pressing) + len(looks) - len(self._pressing) - len(self._looks):
            self._counts["rows_left_to_fetch"] += left

    def due_ns(self) -> int:
        if len(self._pressing):
            return self._free_ns
        return max(self._free_ns, self.hushed_until_ns) if len(self._looks) else NEVER_NS

    def take(self, now_ns: int) -> Records:
        """Once it is due."""
        pressing, self._pressing = self._pressing[:_ROWS], self._pressing[_ROWS:]
        room = (_ROWS - len(pressing)) * (now_ns >= self.hushed_until_ns)
        looks, self._looks = self._looks[:room], self._looks[room:]
        self._free_ns = now_ns + _GAP_NS
        return joined([pressing, looks])
