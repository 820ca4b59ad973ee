"""The map on disk: one SQLite file, with a checkpoint and the evidence since. Every call blocks."""

import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.messages.risk import EVIDENCE
from vedette.risk_map_aggregator.ledger import joined
from vedette.risk_map_aggregator.local import Checkpoint, Restored, Settled
from vedette.site.risk import RiskMap

FILE_NAME = "risk.sqlite"
VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE evidence (newest_ns INTEGER NOT NULL, packed BLOB NOT NULL);
CREATE TABLE checkpoint (grid TEXT NOT NULL, until_ns INTEGER NOT NULL, odds BLOB NOT NULL,
    at_ns BLOB NOT NULL, scouted_ns BLOB NOT NULL, sensed_ns BLOB NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Store:
    """Raises `sqlite3.Error` when the disk fails it. One thread at a time may use it."""

    def __init__(self, path: Path, settings: RiskMap, *, write: bool) -> None:
        # A checkpoint is of no use on other cells. The evidence is.
        self._grid = repr((settings.extent_m[:2], float(settings.cell_m), settings.shape))
        address = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
        self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if version != VERSION and (version or not write):
                raise InputError(f"{path}: its format is {version}, and this vedette has {VERSION}")
            if write:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA synchronous = FULL")
                self._db.execute("PRAGMA journal_size_limit = 4194304")
            if not version:
                self._db.executescript(_SCHEMA)
        except Exception:
            self._db.close()
            raise

    def load(self) -> Restored:
        with self._db:
            self._db.execute("BEGIN")
            saved = self._db.execute("SELECT * FROM checkpoint WHERE grid = ?", [self._grid])
            checkpoint, packed = saved.fetchone(), bytearray()
            for [part] in self._db.execute(
                "SELECT ifnull(CAST(packed AS BLOB), x'00') FROM evidence"
            ):
                packed += part
        try:
            settled = None
            if checkpoint is not None:
                odds, *times_ns = map(zlib.decompress, checkpoint[2:])
                arrays = (np.frombuffer(each, "<i8") for each in times_ns)
                settled = Settled(checkpoint[1], np.frombuffer(odds, "<f8"), *arrays)
            return Restored(settled=settled, rows=np.frombuffer(packed, EVIDENCE))
        except (zlib.error, ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(f"its contents are damaged: {error}") from None

    def save(self, batches: Sequence[Records], checkpoint: Checkpoint | None) -> None:
        with self._db:
            if len(rows := joined(list(batches))):
                values = int(rows["time_ns"].max()), rows.tobytes()
                self._db.execute("INSERT INTO evidence VALUES (?, ?)", values)
            if checkpoint is not None:
                until_ns = checkpoint.until_ns
                self._db.execute("DELETE FROM checkpoint")
                self._db.execute(
                    "INSERT INTO checkpoint VALUES (?, ?, ?, ?, ?, ?)",
                    [self._grid, until_ns, *checkpoint.packed],
                )
                self._db.execute("DELETE FROM evidence WHERE newest_ns < ?", [until_ns])

    def close(self) -> None:
        self._db.close()
