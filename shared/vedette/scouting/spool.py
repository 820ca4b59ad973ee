"""A scout's sightings on its own disk, until a node has them on its."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.scouting.reports import REPORT

VERSION = 1
MAX_WAITING = 200_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE waiting (id INTEGER PRIMARY KEY AUTOINCREMENT, found INTEGER NOT NULL,
    packed BLOB NOT NULL);
CREATE INDEX finds_first ON waiting (found DESC, id);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_DAMAGE = f"""
SELECT 1 FROM pragma_integrity_check WHERE integrity_check != 'ok' UNION ALL
SELECT 1 FROM waiting WHERE typeof(packed) != 'blob' OR length(packed) != {REPORT.itemsize}
"""


class Spool:
    """One thread at a time may use it, and one process."""

    def __init__(self, path: Path | str, limit: int = MAX_WAITING) -> None:
        self._limit = limit
        try:
            self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if not version:
                self._db.executescript(_SCHEMA)
            elif version != VERSION:
                raise InputError(f"{path}: its format is {version}, and this vedette has {VERSION}")
            self.count: int = self._db.execute("SELECT count(*) FROM waiting").fetchone()[0]
            if self._db.execute(_DAMAGE).fetchone():
                self._db.close()
                raise InputError(f"{path}: it is damaged; move it away, and the scout starts anew")
        except sqlite3.Error as error:
            busy = error.sqlite_errorname == "SQLITE_BUSY"
            raise InputError(f"{path}: {'this scout is running' if busy else error}") from None

    def add(self, reports: Records) -> int:
        """Returns how many were dropped to make room: the oldest, and empty looks before finds."""
        with self._db:
            values = ((int(report["found"]), report.tobytes()) for report in reports)
            self._db.executemany("INSERT INTO waiting (found, packed) VALUES (?, ?)", values)
            dropped = left = max(self.count + len(reports) - self._limit, 0)
            for found in (0, 1) if dropped else ():
                oldest = "SELECT id FROM waiting WHERE found = ? ORDER BY id LIMIT ?"
                gone = self._db.execute(
                    f"DELETE FROM waiting WHERE id IN ({oldest})", [found, left]
                )
                left -= gone.rowcount
        self.count += len(reports) - dropped
        return dropped

    def first(self, count: int) -> tuple[list[int], Records]:
        """Finds go ahead of empty looks, and the older ahead of the newer."""
        query = "SELECT id, packed FROM waiting ORDER BY found DESC, id LIMIT ?"
        rows = self._db.execute(query, [count]).fetchall()
        return [row[0] for row in rows], np.frombuffer(b"".join(row[1] for row in rows), REPORT)

    def remove(self, ids: Sequence[int]) -> int:
        with self._db:
            gone = self._db.executemany("DELETE FROM waiting WHERE id = ?", zip(ids)).rowcount
        self.count -= gone
        return gone

    def close(self) -> None:
        self._db.close()
