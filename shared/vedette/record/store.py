"""The record on disk: one SQLite file for a node. Every call here blocks.

Alerts, notices and actions are rows of JSON, which `sqlite3` can query. Observations and tracks
are bulky and only ever read by time, so a second's worth is one compressed row.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgpack
import numpy as np
from pydantic import TypeAdapter

from vedette.errors import InputError
from vedette.messages.alerts import (
    GIVE_UP_NS,
    KEEP_NS,
    AlertChange,
    AlertView,
    Fact,
    Learned,
    Link,
    Restored,
)
from vedette.messages.base import SECOND_NS
from vedette.site.alerts import OPERATOR, Retention
from vedette.site.model import Site

FILE_NAME = "record.sqlite"
VERSION = 1
DAY_NS = 86_400 * SECOND_NS
ALWAYS_NS = -(2**62), 2**62

Vital = AlertChange | AlertView | Learned
BatchKind = Literal["observations", "tracks"]

TRACK_ROW = np.dtype(
    [("time_ns", "<i8"), ("track_id", "<i8"), ("state", "<f4", (6,)), ("sigma_m", "<f4")]
)

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (time_ns INTEGER NOT NULL, body TEXT NOT NULL);
CREATE TABLE changes (time_ns INTEGER NOT NULL, alert_id TEXT NOT NULL, level TEXT NOT NULL,
    body TEXT NOT NULL);
CREATE INDEX changes_by_time ON changes (time_ns);
CREATE INDEX changes_by_alert ON changes (alert_id);
CREATE TABLE entries (key TEXT PRIMARY KEY, time_ns INTEGER NOT NULL, alert_id TEXT NOT NULL,
    kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX entries_by_time ON entries (time_ns);
CREATE INDEX entries_by_alert ON entries (alert_id);
CREATE TABLE standing (alert_id TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE batches (kind TEXT NOT NULL, from_ns INTEGER NOT NULL, until_ns INTEGER NOT NULL,
    settings INTEGER NOT NULL, packed BLOB NOT NULL);
CREATE INDEX batches_by_time ON batches (until_ns, from_ns);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# Beside the tables above and not in them, so that the release before remarks can be gone back to.
_REMARKS = """
CREATE TABLE IF NOT EXISTS remarks (key TEXT PRIMARY KEY, time_ns INTEGER NOT NULL,
    alert_id TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS remarks_by_time ON remarks (time_ns);
CREATE INDEX IF NOT EXISTS remarks_by_alert ON remarks (alert_id);
"""
# When the node was off, or its clock leapt ahead. The row with no end says when it last ran.
_GAPS = "CREATE TABLE IF NOT EXISTS gaps (from_ns INTEGER NOT NULL, until_ns INTEGER)"
_GAP_NS = 600 * SECOND_NS  # the least
# That release refuses fields that it does not know. Remarks give the first three again, and a
# threat's reason names its identity.
_UNSTORED: Any = {"verdict": True, "verdict_by": True, "remarks": True, "threat": {"identity"}}
_RECENT_OR_UNDELIVERED = """
SELECT alert_id FROM entries WHERE time_ns > :recent
UNION SELECT alert_id FROM changes WHERE time_ns > :recent
UNION SELECT alert_id FROM remarks WHERE time_ns > :recent
UNION SELECT n.alert_id FROM entries n, json_each(n.body, '$.audience') listener
WHERE n.time_ns > :due AND listener.value != :operator AND NOT EXISTS (
    SELECT 1 FROM entries d WHERE d.alert_id = n.alert_id
    AND json_extract(d.body, '$.notice_key') = n.key
    AND json_extract(d.body, '$.output') = listener.value)
"""
_ENTRY = TypeAdapter[Fact](Fact)
_TRIM_ROWS = 32


class Batch(NamedTuple):
    """Observations are wire packets, and tracks are packed TRACK_ROWs. The span is of arrival."""

    kind: BatchKind
    from_ns: int
    until_ns: int
    parts: list[bytes]


class Settings(NamedTuple):
    id: int
    site: Site
    span_ns: tuple[int, int]  # in which they were in force


def _without_secrets(site: Site) -> str:
    """Some receivers take the path of their address as a password."""
    outputs = []
    for output in site.alerts.outputs:
        if output.webhook and isinstance(output.webhook.url, str):
            parts = urlsplit(output.webhook.url)
            hook = output.webhook.model_copy(update={"url": f"{parts.scheme}://{parts.netloc}"})
            output = output.model_copy(update={"webhook": hook})
        outputs.append(output)
    alerts = site.alerts.model_copy(update={"outputs": tuple(outputs)})
    return site.model_copy(update={"alerts": alerts}).model_dump_json()


class Record:
    """Raises `sqlite3.Error` when the disk fails it."""

    def __init__(self, path: Path, *, write: bool) -> None:
        mode = "rwc" if write else "ro"
        self._db = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True)
        self._settings_id = 0
        try:
            version = self._value("PRAGMA user_version")
            if version != VERSION and (version or not write):
                raise InputError(f"{path}: its format is {version}, and this vedette has {VERSION}")
            if write:
                self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA synchronous = FULL")
                self._db.execute("PRAGMA wal_autocheckpoint = 256")
                self._db.execute("PRAGMA journal_size_limit = 1048576")
                if not version:
                    self._db.executescript(_SCHEMA)
                self._db.executescript(_REMARKS + _GAPS)
            else:
                self._db.execute("BEGIN")  # one view of it, while the node writes on
            tables = "SELECT name FROM sqlite_master WHERE name IN ('entries', 'remarks')"
            self._facts = sorted(name for (name,) in self._db.execute(tables))
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def use_settings(self, now_ns: int, site: Site) -> None:
        body = _without_secrets(site)
        last = self._db.execute("SELECT body FROM settings ORDER BY rowid DESC LIMIT 1").fetchone()
        if last != (body,):
            with self._db:
                self._db.execute("INSERT INTO settings VALUES (?, ?)", (now_ns, body))
        self._settings_id = self._value("SELECT max(rowid) FROM settings")

    def note_running(self, now_ns: int) -> None:
        """Call it before `restore` and `trim`, which take a gap since the last call as no time."""
        with self._db as db:
            end = "UPDATE gaps SET until_ns = ? WHERE until_ns IS NULL AND from_ns < ?"
            db.execute(end, (now_ns, now_ns - _GAP_NS))
            db.execute("DELETE FROM gaps WHERE until_ns IS NULL")
            db.execute("INSERT INTO gaps VALUES (?, NULL)", (now_ns,))

    def write(self, vital: Sequence[Vital], batches: Sequence[Batch]) -> None:
        """All of it or none, and on the disk itself when this returns."""
        with self._db as db:
            for item in vital:
                if isinstance(item, Learned):
                    for e in item.entries:
                        table = "remarks" if e.kind == "remark" else "entries"
                        fact = (
                            e.key,
                            e.time_ns,
                            e.alert_id,
                            e.kind,
                            e.model_dump_json(exclude=_UNSTORED),
                        )
                        db.execute(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?, ?)", fact)
                elif isinstance(item, AlertChange):
                    row = item.time_ns, item.alert_id, item.level, item.model_dump_json()
                    db.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row)
                elif item.is_open or item.explained:
                    view = item.alert_id, item.model_dump_json(exclude=_UNSTORED)
                    db.execute("INSERT OR REPLACE INTO standing VALUES (?, ?)", view)
                else:
                    db.execute("DELETE FROM standing WHERE alert_id = ?", (item.alert_id,))
            for kind, from_ns, until_ns, parts in batches:
                packed = zlib.compress(msgpack.packb(parts))
                batch = kind, from_ns, until_ns, self._settings_id, packed
                db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", batch)

    def restore(self, now_ns: int) -> Restored:
        """The alerts that were open, and every entry that may still matter."""
        alerts = [
            AlertView.model_validate_json(body)
            for (body,) in self._db.execute("SELECT body FROM standing ORDER BY alert_id")
        ]
        recent = self._db.execute(
            _RECENT_OR_UNDELIVERED,
            {"recent": now_ns - KEEP_NS, "due": now_ns - GIVE_UP_NS, "operator": OPERATOR},
        )
        ids = [*(view.alert_id for view in alerts), *(row[0] for row in recent)]
        for span_ns in self._before_gaps(now_ns, KEEP_NS):
            ids += [entry.alert_id for entry in self.entries(span_ns)]
        ids = self.family(ids)
        entries = sorted(self.entries_of(ids), key=lambda e: (e.kind != "delivery", e.time_ns))
        return Restored(entries=tuple(entries), alerts=tuple(alerts))

    def trim(self, now_ns: int, retention: Retention) -> int:
        """Applies the limits. Returns how many rows went for want of room, before their time."""
        closed = "alert_id NOT IN (SELECT alert_id FROM standing)"
        early, vital = 0, ("changes", *self._facts)
        with self._db as db:
            old = self._older(now_ns, retention.days)
            db.executemany("DELETE FROM batches WHERE until_ns BETWEEN ? AND ?", old)
            old = self._older(now_ns, retention.alert_days)
            for table in vital:
                db.executemany(
                    f"DELETE FROM {table} WHERE time_ns BETWEEN ? AND ? AND {closed}", old
                )
            # Alerts and actions are small and cannot be had again, so they go last.
            oldest_batches = ["batches ORDER BY until_ns"]
            oldest_alerts = [f"{t} WHERE {closed} ORDER BY time_ns" for t in vital]
            for sources in (oldest_batches, oldest_alerts):
                gone = 1
                while gone and self._used_bytes() > retention.max_mb * 1e6:
                    gone = sum(
                        db.execute(
                            f"DELETE FROM {source.split()[0]} WHERE rowid IN"
                            f" (SELECT rowid FROM {source} LIMIT {_TRIM_ROWS})"
                        ).rowcount
                        for source in sources
                    )
                    early += gone
        self._db.executescript("PRAGMA incremental_vacuum")
        return early

    def family(self, alert_ids: Iterable[str]) -> list[str]:
        """These ids, and all that were superseded by them."""
        ids = list(dict.fromkeys(alert_ids))
        seen = set(ids)
        for alert_id in ids:
            query = "SELECT body FROM entries WHERE alert_id = ? AND kind = 'link'"
            for (body,) in self._db.execute(query, (alert_id,)):
                if (other_id := Link.model_validate_json(body).other_id) not in seen:
                    seen.add(other_id)
                    ids.append(other_id)
        return ids

    def successor(self, alert_id: str) -> str:
        """The alert that this one became, or itself."""
        query = "SELECT alert_id FROM entries WHERE kind = 'link' AND json_extract(body, ?) = ?"
        row = self._db.execute(query, ("$.other_id", alert_id)).fetchone()
        return self.successor(row[0]) if row else alert_id

    def latest_alert_id(self) -> str | None:
        """The last to warn; if none did, the last of a track; failing that, of anything."""
        row = self._db.execute(
            "SELECT alert_id FROM changes WHERE level NOT IN ('cleared', 'superseded')"
            " ORDER BY level = 'advisory', alert_id NOT LIKE 'A-T%', time_ns DESC LIMIT 1"
        ).fetchone()
        return row[0] if row else None

    def changes_of(self, alert_ids: Iterable[str]) -> list[AlertChange]:
        query = "SELECT body FROM changes WHERE alert_id = ? ORDER BY rowid"
        rows = [body for alert_id in alert_ids for (body,) in self._db.execute(query, (alert_id,))]
        return list(map(AlertChange.model_validate_json, rows))

    def entries_of(self, alert_ids: Iterable[str]) -> list[Fact]:
        return [fact for i in alert_ids for fact in self._facts_where("alert_id = ?", (i,))]

    def changes(self, span_ns: tuple[int, int] = ALWAYS_NS) -> list[AlertChange]:
        query = "SELECT body FROM changes WHERE time_ns BETWEEN ? AND ? ORDER BY time_ns, rowid"
        return [AlertChange.model_validate_json(row[0]) for row in self._db.execute(query, span_ns)]

    def entries(self, span_ns: tuple[int, int] = ALWAYS_NS) -> list[Fact]:
        facts = self._facts_where("time_ns BETWEEN ? AND ?", span_ns)
        return sorted(facts, key=lambda fact: fact.time_ns)

    def parts(self, kind: BatchKind, span_ns: tuple[int, int], settings_id: int) -> Iterator[bytes]:
        query = (
            "SELECT packed FROM batches WHERE until_ns >= ? AND from_ns <= ? AND kind = ?"
            " AND settings = ? ORDER BY until_ns"
        )
        for (packed,) in self._db.execute(query, (*span_ns, kind, settings_id)):
            yield from msgpack.unpackb(zlib.decompress(packed))

    def span_ns(self) -> tuple[int, int] | None:
        """From the first thing recorded to the last."""
        first_ns, last_ns = self._db.execute(
            "SELECT min(a), max(b) FROM (SELECT min(from_ns) a, max(until_ns) b FROM batches"
            " UNION SELECT min(time_ns), max(time_ns) FROM changes"
            + "".join(f" UNION SELECT NULL, max(time_ns) FROM {table}" for table in self._facts)
            + ")"
        ).fetchone()
        return None if first_ns is None else (first_ns, last_ns)

    def settings_at(self, time_ns: int) -> Settings:
        starts = self._db.execute("SELECT rowid, time_ns FROM settings ORDER BY rowid").fetchall()
        index = max((k for k, (_, from_ns) in enumerate(starts) if from_ns <= time_ns), default=0)
        settings_id, from_ns = starts[index]
        until_ns = starts[index + 1][1] - 1 if index + 1 < len(starts) else ALWAYS_NS[1]
        row = self._db.execute("SELECT body FROM settings WHERE rowid = ?", (settings_id,))
        site = Site.model_validate_json(row.fetchone()[0])
        return Settings(settings_id, site, (from_ns if index else ALWAYS_NS[0], until_ns))

    def _before_gaps(self, now_ns: int, age_ns: int) -> list[tuple[int, int]]:
        """The spans that are under this age, if the gap that followed each is not counted."""
        query = "SELECT from_ns, until_ns FROM gaps WHERE until_ns BETWEEN ? AND ?"
        return [
            (from_ns - age_ns + now_ns - until_ns, from_ns + _GAP_NS)
            for from_ns, until_ns in self._db.execute(query, (now_ns - age_ns, now_ns))
        ]

    def _older(self, now_ns: int, days: float) -> list[tuple[int, int]]:
        age_ns, old, low_ns = round(days * DAY_NS), [], ALWAYS_NS[0]
        young = [*self._before_gaps(now_ns, age_ns), (now_ns - age_ns, ALWAYS_NS[1])]
        for from_ns, until_ns in sorted(young):
            old.append((low_ns, from_ns - 1))
            low_ns = max(low_ns, until_ns + 1)
        return old

    def _facts_where(self, condition: str, values: tuple[object, ...]) -> Iterator[Fact]:
        for table in self._facts:
            query = f"SELECT body FROM {table} WHERE {condition} ORDER BY rowid"
            for (body,) in self._db.execute(query, values):
                yield _ENTRY.validate_json(body)

    def _used_bytes(self) -> int:
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        return pages * self._value("PRAGMA page_size")

    def _value(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])
