"""A map that depends on the evidence alone, and never on the order in which it came.

Decay and Bayes' rule do not commute, so a late report cannot just be added. The map is kept as it
stood at three moments: settled, when the ledger begins; a few minutes ago; and now. The cells that
a late report touches are taken again from the last of those before it, through the ledger. Most
reports are only seconds late, and cost their own cells' last few minutes.
"""

import zlib

import numpy as np

from vedette.arrays import Array, Records
from vedette.messages.base import SECOND_NS
from vedette.risk_map_aggregator.belief import LONG_AGO_NS
from vedette.risk_map_aggregator.field import Field
from vedette.risk_map_aggregator.ledger import MS_NS, PAGE_NS, Ledger
from vedette.risk_map_aggregator.local import Checkpoint, Settled
from vedette.risk_map_aggregator.work import Work
from vedette.site.model import Site

MAX_HELD = 1_000_000  # rows. With more, the oldest minutes are settled early
_RECENT_NS = 2 * PAGE_NS
_PACK_CELLS = 8192


class Timeline:
    def __init__(self, site: Site, now_ns: int) -> None:
        self.field = Field(site)
        # Twice as long, so that whatever one node takes has time to reach the rest.
        self._keep_ns = round(2 * self.field.grid.settings.latest_s * SECOND_NS)
        self.ledger = Ledger(_minute_ns(now_ns - self._keep_ns))
        self.minutes_settled_early = 0
        self._beliefs = [self.field.blank() for _ in range(3)]
        self._cuts_ns = [self.ledger.floor_ns] * 3  # each belief holds all that is before its cut
        self._late: list[Records] = []

    @property
    def now_ns(self) -> int:
        return self._cuts_ns[-1]

    def risk(self) -> Array:
        return self.field.risk(self._beliefs[-1], self.now_ns)

    def risk_of(self, cells: slice) -> Array:
        return self._beliefs[-1].part(cells).risk(self.now_ns)

    def add(self, rows: Records) -> Records:
        """Returns those that were news. They count from the next `advance`."""
        news = self.ledger.add(rows.compress(rows["time_ns"] >= self.ledger.floor_ns))
        if len(late := news.compress(news["time_ns"] < self.now_ns)):
            self._late.append(late)
        return news

    def advance(self, now_ns: int) -> Work[None]:
        """Brings the map to this moment. Rows may be added between its steps."""
        now_ns = max(now_ns // MS_NS * MS_NS, self.now_ns)
        due_ns = max(_minute_ns(now_ns - self._keep_ns), self.ledger.floor_ns)
        floor_ns = max(due_ns, min(self.ledger.floor_for(MAX_HELD), _minute_ns(now_ns)))
        self.minutes_settled_early += (floor_ns - due_ns) // PAGE_NS
        old_ns, late, self._late = self._cuts_ns, self._late, []
        new_ns = [floor_ns, max(_minute_ns(now_ns - _RECENT_NS), floor_ns, old_ns[1]), now_ns]
        self._cuts_ns, ledger = new_ns, self.ledger.turn_over(floor_ns)
        field, beliefs = self.field, self._beliefs

        def between(from_ns: int, until_ns: int) -> list[Records]:
            return [page.rows for page in ledger.pages(from_ns, until_ns)]

        for level in (1, 2):
            missed = [rows.compress(rows["time_ns"] < old_ns[level]) for rows in late]
            cells = yield from field.touch(filter(len, missed))
            if len(cells):
                batches = between(old_ns[level - 1], old_ns[level])
                yield from field.replay(beliefs[level - 1], beliefs[level], cells, batches)
        for level, belief in enumerate(beliefs):
            from_ns = old_ns[level]
            if level and from_ns < new_ns[level - 1]:  # after a restart or a long pause
                belief.put(slice(None), beliefs[level - 1])
                from_ns = new_ns[level - 1]
            if batches := between(from_ns, new_ns[level]):
                yield from field.replay(belief, belief, (yield from field.touch(batches)), batches)

    def checkpoint(self) -> Work[Checkpoint]:
        """The settled map. Later looks are left out of it, since they stay in the ledger."""
        until_ns, belief, packed = self._cuts_ns[0], self._beliefs[0], []
        looks_ns = self.field.scouted_ns, self.field.sensed_ns
        for index, array in enumerate((belief.odds, belief.at_ns, *looks_ns)):
            packer, parts = zlib.compressobj(1), []
            for start in range(0, len(array), _PACK_CELLS):
                some = array[start : start + _PACK_CELLS]
                some = np.where(some < until_ns, some, LONG_AGO_NS) if index > 1 else some
                parts.append(packer.compress(some.data))
                yield
            packed.append(b"".join([*parts, packer.flush()]))
        return Checkpoint(until_ns=until_ns, packed=tuple(packed))

    def restore(self, settled: Settled | None, floor_ns: int) -> None:
        """Before any row is added: starts from a saved map, or a blank one, at an earlier time."""
        self.ledger.floor_ns = _minute_ns(floor_ns)
        self._cuts_ns = [self.ledger.floor_ns] * 3
        if settled is not None:
            self.field.restore(settled, *self._beliefs)


def _minute_ns(time_ns: int) -> int:
    return time_ns // PAGE_NS * PAGE_NS
