"""What the mesh knows about its alerts: notices, actions, remarks, links and deliveries.

The ledger is a set that only grows, so merging two is their union, in any order and any number of
times. What an alert's state is follows from the set (see `policy`), never from order of arrival.
An alert's entries are forgotten together, an hour after it last mattered.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Container, Iterator

from vedette.messages.alerts import KEEP_NS, Action, Delivery, Fact, Link, Notice, Remark

MAX_ALERTS = 16_384
MAX_PER_ALERT = 2048


def make_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def seniority(alert_id: str) -> tuple[bool, list[int], str]:
    """Of an episode's ids the lowest is kept: a track's before a bearing's, then the older."""
    return not alert_id.startswith("A-T"), [*map(int, re.findall("[0-9]+", alert_id))], alert_id


def _sort_of(entry: Notice | Action | Remark) -> str:
    if not isinstance(entry, Notice):
        return entry.verb
    return repr((entry.cause, entry.level, entry.threat.zone, entry.audience))


class Ledger:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._pages: dict[str, dict[str, Fact]] = {}
        self._touched_ns: dict[str, int] = {}  # by this node's clock, oldest first
        self._parents: dict[str, str] = {}

    def __len__(self) -> int:
        return sum(map(len, self._pages.values()))

    def add(self, now_ns: int, entry: Fact) -> bool:
        """Returns whether it was news."""
        if self.holds(entry.alert_id, entry.key):
            return False
        if isinstance(entry, Link):
            if seniority(entry.other_id) <= seniority(entry.alert_id):  # could close a loop
                self._counts["entries_refused"] += 1
                return False
            known = self._parents.get(entry.other_id, entry.alert_id)
            self._parents[entry.other_id] = min(known, entry.alert_id, key=seniority)
        page = self._pages.setdefault(entry.alert_id, {})
        page[entry.key] = entry
        self._touch(now_ns, entry.alert_id)
        if len(page) > MAX_PER_ALERT:
            self._drop(page, next(iter(page)))
            self._counts["entries_dropped"] += 1
        if len(self._pages) > MAX_ALERTS:
            self._counts["entries_dropped"] += self._forget(next(iter(self._touched_ns)))
        return True

    def holds(self, alert_id: str, key: str) -> bool:
        return key in self._pages.get(alert_id, ())

    def root(self, alert_id: str) -> str:
        while alert_id in self._parents:
            alert_id = self._parents[alert_id]
        return alert_id

    def family(self, alert_id: str, apart: Container[str]) -> list[str]:
        """This id and those linked into it, but for any that this node holds `apart`."""
        ids, seen = [alert_id], {alert_id}
        for member in ids:
            for link in self._pages.get(member, {}).values():
                if isinstance(link, Link) and not (link.other_id in apart or link.other_id in seen):
                    seen.add(link.other_id)
                    ids.append(link.other_id)
        return ids

    def entries(self, alert_ids: list[str]) -> Iterator[Fact]:
        for alert_id in alert_ids:
            yield from self._pages.get(alert_id, {}).values()

    def current(self, now_ns: int, open_ids: list[str], node_id: str) -> list[Fact]:
        """What another node needs. Deliveries lead, so that nothing done looks undone meanwhile.

        This node's own go whatever their date, since its clock may have been behind.
        """
        wanted = {member for alert_id in open_ids for member in self.family(alert_id, ())}
        entries = [
            entry
            for alert_id, page in self._pages.items()
            if alert_id in wanted
            or any(e.time_ns > now_ns - KEEP_NS or e.node_id == node_id for e in page.values())
            for entry in page.values()
        ]
        return sorted(entries, key=lambda entry: not isinstance(entry, Delivery))

    def prune(self, now_ns: int, open_ids: list[str]) -> None:
        for alert_id in open_ids:
            for member in self.family(alert_id, ()):
                if member in self._pages:
                    self._touch(now_ns, member)
                    self._thin(now_ns, self._pages[member])
        for alert_id, touched_ns in list(self._touched_ns.items()):
            if touched_ns > now_ns - KEEP_NS:
                break
            self._forget(alert_id)

    def _thin(self, now_ns: int, page: dict[str, Fact]) -> None:
        """An alert may stand for weeks. Of its old entries, only the newest of each sort counts."""
        seen: set[object] = set()
        old = [entry for entry in page.values() if entry.time_ns < now_ns - KEEP_NS]
        # Deliveries last: each stays as long as its notice, or that would be sent again.
        for entry in sorted(old, key=lambda e: (isinstance(e, Delivery), -e.time_ns)):
            if isinstance(entry, Link):
                spent, sort = "link" in seen and entry.other_id not in self._pages, "link"
            elif isinstance(entry, Delivery):
                spent, sort = entry.notice_key not in page, ""
            else:
                sort = _sort_of(entry)
                spent = sort in seen
            seen.add(sort)
            if spent:
                self._drop(page, entry.key)

    def _touch(self, now_ns: int, alert_id: str) -> None:
        self._touched_ns.pop(alert_id, None)
        self._touched_ns[alert_id] = now_ns

    def _drop(self, page: dict[str, Fact], key: str) -> None:
        entry = page.pop(key)
        if isinstance(entry, Link) and self._parents.get(entry.other_id) == entry.alert_id:
            del self._parents[entry.other_id]

    def _forget(self, alert_id: str) -> int:
        del self._touched_ns[alert_id]
        page = self._pages.pop(alert_id)
        count = len(page)
        for key in list(page):
            self._drop(page, key)
        return count
