"""Which track each label means. Merged labels live on as aliases, and ended ones as tombstones."""

import heapq
from collections import deque

import numpy as np

from vedette.arrays import Ints
from vedette.estimator.bank import ENDED, UNKNOWN
from vedette.messages.fusion import GENERATION_BITS

MEMORY_S = 30.0
MAX_REMEMBERED = 65_536


class Roster:
    def __init__(self, capacity: int) -> None:
        self._free = list(range(capacity))
        self._rows: dict[int, int] = {}
        self._passing: deque[tuple[float, int]] = deque()  # aliases, seeds and tombstones
        self._held: dict[int, set[int]] = {}  # every label that means a row
        self.labels: dict[int, int] = {}  # each live row's own
        self.by_id: dict[int, int] = {}
        self.changed = True

    def row(self, label: int) -> int:
        return self._rows.get(label, UNKNOWN)

    def held(self, row: int) -> set[int]:
        """Every label that means a row."""
        return self._held[row]

    def open(self, label: int) -> int | None:
        """The lowest free row, or None if there is none."""
        if not self._free:
            return None
        row = heapq.heappop(self._free)
        self._held[row] = set()
        self._name(row, label)
        return row

    def rename(self, row: int, label: int, now_s: float) -> None:
        old = self.labels[row]
        del self.by_id[old >> GENERATION_BITS]
        self._name(row, label)
        self.alias(old, row, now_s)

    def alias(self, label: int, row: int, now_s: float) -> None:
        """Lets a label mean a row, or ENDED, for as long as looks with it may still arrive."""
        self._held.get(self.row(label), set()).discard(label)
        self._held.get(row, set()).add(label)
        self._rows[label] = row
        self._passing.append((now_s + MEMORY_S, label))
        self.changed = True

    def close(self, row: int, heir: int, now_s: float) -> None:
        """Frees a row. Its labels pass to another row, or to ENDED, or are forgotten: UNKNOWN."""
        del self.by_id[self.labels.pop(row) >> GENERATION_BITS]
        for label in sorted(self._held.pop(row)):
            if heir == UNKNOWN or (heir == ENDED and label < 0):
                del self._rows[label]
            else:
                self.alias(label, heir, now_s)
        heapq.heappush(self._free, row)
        self.changed = True

    def forget(self, now_s: float) -> None:
        passing = self._passing
        while passing and (passing[0][0] < now_s or len(passing) > MAX_REMEMBERED):
            label = passing.popleft()[1]
            row = self.row(label)
            if row != UNKNOWN and self.labels.get(row) != label:
                self.drop(label)

    def drop(self, label: int) -> None:
        """Forgets an alias or a tombstone."""
        self._held.get(self._rows.pop(label), set()).discard(label)
        self.changed = True

    def table(self) -> Ints:
        """For kernels: sorted labels, over their rows."""
        self.changed = False
        return np.array(sorted(self._rows.items()), np.int64).reshape(-1, 2).T.copy()

    def _name(self, row: int, label: int) -> None:
        self.labels[row], self.by_id[label >> GENERATION_BITS] = label, row
        self._rows[label] = row
        self._held[row].add(label)
        self.changed = True
