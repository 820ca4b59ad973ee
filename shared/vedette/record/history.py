"""The record, read as incidents: to find one, to count them, and to know when each was."""

from pathlib import Path
from typing import NamedTuple

from vedette.messages.alerts import RANK, AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.threat import Level
from vedette.record.store import Record
from vedette.record.words import tag

BEFORE_NS = 60 * SECOND_NS  # so that a replay sees the track born
AFTER_NS = 15 * SECOND_NS
MAX_HOURS = 12
MAX_SPAN_NS = MAX_HOURS * 3600 * SECOND_NS
QUARTER_NS = 900 * SECOND_NS

# One row for each alert that has a change in the span, but for those that became another.
_ALERTS = """
SELECT alert_id, min(time_ns) first_ns, max(time_ns) last_ns, max(rowid) last_row,
    max(CASE level WHEN 'response' THEN 2 WHEN 'warning' THEN 1 ELSE 0 END) rank
FROM changes WHERE alert_id IN (SELECT alert_id FROM changes WHERE time_ns BETWEEN :from AND :until)
    AND (alert_id LIKE 'F%') = :faults
GROUP BY alert_id HAVING last_row IS NOT max(CASE level WHEN 'superseded' THEN rowid END)
"""
_WORST = """
SELECT body FROM changes WHERE alert_id = a.alert_id
ORDER BY level != 'response', level != 'warning', rowid LIMIT 1
"""
# What a person would remember: the id, the reason, the zone, a name or a note.
_SAYS = """
EXISTS (SELECT 1 FROM {table} t, json_each(t.body) field WHERE t.alert_id = a.alert_id
    AND field.key IN ('alert_id', 'reason', 'zone', 'by', 'note', 'verb')
    AND instr(folded(field.value), :folded))
"""


def _folded(text: str) -> str:
    """SQLite's own `lower` knows only ASCII."""
    return text.replace("_", " ").casefold()


class Summary(NamedTuple):
    alert_id: str
    first_ns: int
    last_ns: int
    worst: AlertChange  # the first at its highest level
    is_open: bool


class Episode(NamedTuple):
    alert_ids: list[str]  # the alert, then those that it superseded
    changes: list[AlertChange]
    span_ns: tuple[int, int]
    caveats: list[str]


class History(Record):
    def __init__(self, path: Path) -> None:
        super().__init__(path, write=False)
        self._db.create_function("tag", 1, tag, deterministic=True)
        self._db.create_function("folded", 1, _folded, deterministic=True)

    def summaries(
        self, span_ns: tuple[int, int], least: Level, text: str, faults: bool, limit: int
    ) -> list[Summary]:
        """Newest first."""
        says = " OR ".join(_SAYS.format(table=table) for table in ("changes", *self._facts))
        rows = self._db.execute(
            f"SELECT a.alert_id, first_ns, last_ns, last.level, ({_WORST})"
            f" FROM ({_ALERTS}) a JOIN changes last ON last.rowid = last_row WHERE rank >= :least"
            f" AND (:text = '' OR tag(a.alert_id) = upper(:text) OR {says})"
            " ORDER BY first_ns DESC LIMIT :limit",
            {
                "from": span_ns[0],
                "until": span_ns[1],
                "faults": faults,
                "least": RANK[least],
                "text": text,
                "folded": _folded(text),
                "limit": limit,
            },
        )
        return [
            Summary(alert_id, first_ns, last_ns, AlertChange.model_validate_json(body), now in RANK)
            for alert_id, first_ns, last_ns, now, body in rows
        ]

    def activity(self, span_ns: tuple[int, int]) -> list[tuple[int, int, int]]:
        """Each quarter of an hour, which fits any time zone: its start, alerts and warnings."""
        return self._db.execute(
            f"SELECT first_ns / {QUARTER_NS} * {QUARTER_NS} at_ns, count(*), sum(rank > 0)"
            f" FROM ({_ALERTS}) WHERE first_ns >= :from GROUP BY at_ns ORDER BY at_ns",
            {"from": span_ns[0], "until": span_ns[1], "faults": False},
        ).fetchall()

    def episode(self, alert_id: str) -> Episode | None:
        alert_ids = self.family([self.successor(alert_id)])
        changes = sorted(self.changes_of(alert_ids), key=lambda change: change.time_ns)
        kept_ns = self.span_ns()
        if not changes or kept_ns is None:
            return None
        levels = {change.alert_id: change.level for change in changes}
        over = set(levels.values()) <= {"cleared", "superseded"}
        first_ns = max(changes[0].time_ns - BEFORE_NS, kept_ns[0])
        last_ns = min(changes[-1].time_ns + AFTER_NS, kept_ns[1]) if over else kept_ns[1]
        caveats = [] if over else ["The alert was still open when the record was read."]
        if last_ns - first_ns > MAX_SPAN_NS:
            last_ns = first_ns + MAX_SPAN_NS
            caveats.append(
                f"Only the first {MAX_HOURS} hours are here; vedette export --from has the rest."
            )
        return Episode(alert_ids, changes, (first_ns, last_ns), caveats)
