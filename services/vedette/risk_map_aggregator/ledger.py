"""The evidence that may still be reordered: a set of rows, filed by the minute.

Merging two ledgers is their union, in any order and any number of times. A row's time is a whole
millisecond, and its hash fills the digits below that. This key orders rows alike on every node, and
lets a span of time be cut between rows of one moment.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Ints, Records
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import EVIDENCE

MS_NS = 1_000_000
PAGE_NS = 60 * SECOND_NS


class Page(NamedTuple):
    """Never changed, so that a copy of the ledger costs next to nothing."""

    rows: Records
    hashes: NDArray[np.uint64]
    digest: int

    @classmethod
    def of(cls, rows: Records, hashes: NDArray[np.uint64]) -> "Page":
        return cls(rows, hashes, int(hashes.sum()))

    def keys_ns(self) -> Ints:
        keys_ns: Ints = self.rows["time_ns"] + (self.hashes % MS_NS).astype(np.int64)
        return keys_ns


def joined(parts: list[Records]) -> Records:
    """As bytes, which is far quicker than numpy's own way with fields."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), EVIDENCE)


def _hashes(rows: Records) -> NDArray[np.uint64]:
    """SplitMix64's mixer, over each row's words in turn."""
    mixed = np.zeros(len(rows), np.uint64)
    for word in np.ascontiguousarray(rows).view("<u8").reshape(-1, EVIDENCE.itemsize // 8).T:
        mixed += word + 0x9E3779B97F4A7C15
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
        mixed ^= mixed >> 31
    return mixed


class Ledger:
    def __init__(self, floor_ns: int) -> None:
        self.floor_ns = floor_ns  # it holds nothing older
        self.count = 0
        self._pages: dict[int, Page] = {}

    def add(self, rows: Records) -> Records:
        """Returns those that were news. None may be below the floor."""
        hashes, distinct = np.unique(_hashes(rows), return_index=True)
        minutes, news = rows["time_ns"][distinct] // PAGE_NS, []
        for minute in np.unique(minutes).tolist():
            fresh = np.flatnonzero(minutes == minute)
            held = self._pages.get(minute) or Page(rows[:0], hashes[:0], 0)
            ours, places = hashes[fresh], np.searchsorted(hashes[fresh], held.hashes)
            known = places[ours.take(places, mode="clip") == held.hashes]
            if not len(fresh := np.delete(fresh, known)):
                continue
            news.append(rows.take(distinct[fresh]))
            both = Page.of(joined([held.rows, news[-1]]), np.append(held.hashes, hashes[fresh]))
            order = np.argsort(both.keys_ns(), kind="stable")
            self._pages[minute] = Page(both.rows.take(order), both.hashes[order], both.digest)
            self.count += len(fresh)
        return joined(news)

    def pages(self, from_ns: int, until_ns: int) -> Iterator[Page]:
        """What it holds from one key up to another, in order. No page is empty."""
        for minute in sorted(self._pages):
            page, start_ns = self._pages[minute], minute * PAGE_NS
            if from_ns <= start_ns and start_ns + PAGE_NS <= until_ns:
                yield page
            elif from_ns < start_ns + PAGE_NS and start_ns < until_ns:
                first, end = np.searchsorted(page.keys_ns(), [from_ns, until_ns]).tolist()
                if first < end:
                    yield Page.of(page.rows[first:end], page.hashes[first:end])

    def digest(self, from_ns: int, until_ns: int) -> int:
        return sum(page.digest for page in self.pages(from_ns, until_ns)) % 2**64

    def floor_for(self, count: int) -> int:
        """The lowest floor that would leave no more than this many rows."""
        floor_ns, left = self.floor_ns, self.count
        for minute in sorted(self._pages) if left > count else ():
            if left > count:
                floor_ns, left = (minute + 1) * PAGE_NS, left - len(self._pages[minute].rows)
        return floor_ns

    def turn_over(self, floor_ns: int) -> "Ledger":
        """Returns a copy of itself, then raises its floor to this whole minute."""
        copy = Ledger(self.floor_ns)
        copy._pages, copy.count = self._pages, self.count
        self._pages = {m: page for m, page in self._pages.items() if m * PAGE_NS >= floor_ns}
        self.floor_ns, self.count = floor_ns, sum(len(page.rows) for page in self._pages.values())
        return copy
