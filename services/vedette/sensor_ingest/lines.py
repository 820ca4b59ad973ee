"""The local socket's language: lines of JSON in, whole scans and refusals out. It does no I/O."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vedette.errors import suggestion
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import OBSERVATION, Readings, blank_observations
from vedette.sensor_ingest.source import MAX_SCAN_ROWS
from vedette.site.model import Site
from vedette.tables.cells import NO_TIME
from vedette.tables.reader import column_name
from vedette.tables.rules import LAYOUT, Judged, Rules
from vedette.tables.table import Rejection, Table

MAX_AHEAD_NS = SECOND_NS
MAX_BEHIND_NS = 60 * SECOND_NS
HOLD_NS = SECOND_NS // 50
REMEMBERED_ROWS = 4096  # for each sensor, to know a repeat

Row = dict[str, str]


def parse_line(line: bytes) -> tuple[list[Row], bool]:
    """A line's rows as a table's cells, and whether they are whole scans. Raises ValueError."""
    try:
        # Numbers stay text, so that they are read exactly as a file's would be.
        sent = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"not JSON: {error}") from None
    whole = isinstance(sent, list)
    return [_cells(row) for row in (sent if whole else [sent])], whole


def _cells(sent: Any) -> Row:
    if not isinstance(sent, dict):
        raise ValueError("send an object for a row, or a list of objects for a scan")
    row, others = {}, []
    for key, value in sent.items():
        if (name := key if key in LAYOUT else column_name(key)) not in LAYOUT:
            others.append(name)
        elif isinstance(value, dict | list):
            raise ValueError(f"{name} should be one number or text")
        elif value is not None:
            row[name] = str(value)
    # A misspelt measurement must not pass for a sensor that looked and saw nothing.
    if row.keys() <= {"time_s", "time", "sensor_id"}:
        for name in others[:8]:
            if hint := suggestion(name, sorted(LAYOUT.keys() - {"time_s", "time", "sensor_id"})):
                raise ValueError(f"unknown key {name[:40]!r}{hint}")
    return row


@dataclass
class _Scan:
    time_ns: int
    stamped: bool  # its time is ours, since its rows came with none
    due_ns: int
    rows: list[bytes] = field(default_factory=list)
    identities: list[tuple[int, str]] = field(default_factory=list)


class Gatherer:
    """Judges rows and gathers them into scans.

    A scan that comes row by row has no end mark. It is held until its sensor's next scan starts,
    or for HOLD_NS, or half the sensor's period if that is less.
    """

    def __init__(self, site: Site, node_id: str, counts: Counter[str]) -> None:
        self._rules = Rules(site)
        self._counts = counts
        self._foreign = np.array([owner != node_id for owner in site.sensor_nodes] + [False])
        self._hold_ns = [min(HOLD_NS, int(SECOND_NS / 2 / s.rate_hz)) for s in site.sensors]
        self._open: dict[int, _Scan] = {}
        self._recent: dict[int, dict[tuple[bytes, str], None]] = {}
        self._ready: list[Readings] = []

    def add(self, now_ns: int, lines: list[tuple[int, list[Row], bool]]) -> list[Rejection]:
        """Takes each line's number and what `parse_line` made of it."""
        sent = [row for _, rows, _ in lines for row in rows]
        numbers = [number for number, rows, _ in lines for _ in rows]
        table = Table.of_rows(LAYOUT, sent, numbers)
        judged = self._rules.judge(table)
        sensor, time_ns = judged.rows["sensor"], judged.rows["time_ns"]
        table.reject(self._foreign[sensor], "this sensor belongs to another node", "sensor_id")
        own_now_ns = now_ns - self._rules.offsets_ns[sensor]
        timed = time_ns != NO_TIME
        for wrong, side in (
            (time_ns > own_now_ns + MAX_AHEAD_NS, f"{MAX_AHEAD_NS // SECOND_NS} s ahead of"),
            (time_ns < own_now_ns - MAX_BEHIND_NS, f"{MAX_BEHIND_NS // SECOND_NS} s behind"),
        ):
            table.reject(timed & wrong, f"its time is over {side} the node's Unix time")
        time_ns[~timed] = own_now_ns[~timed]

        if judged.conditions is not None and (chosen := judged.is_condition & table.good).any():
            judged.conditions["time_ns"] = time_ns
            no_rows = blank_observations(0)
            self._ready.append(Readings(rows=no_rows, conditions=judged.conditions[chosen]))
        start, usable = 0, (judged.is_scan & table.good).tolist()
        for _, rows, whole in lines:
            indices = [index for index in range(start, start + len(rows)) if usable[index]]
            sensors = dict.fromkeys(sensor[indices].tolist()) if whole else {}
            for each in sensors:
                self._close(each)
            for index in sorted(indices, key=time_ns.item):
                self._gather(now_ns, judged, index, stamped=not timed[index])
            for each in sensors:
                self._close(each)
            start += len(rows)
        tally = table.tally()
        self._counts["rows_read"] += tally.read
        self._counts["rows_rejected"] += tally.rejected
        return list(tally.rejections)

    def take(self, now_ns: int) -> list[Readings]:
        """The scans that are whole by now."""
        for sensor in [sensor for sensor, scan in self._open.items() if scan.due_ns <= now_ns]:
            self._close(sensor)
        ready, self._ready = self._ready, []
        return ready

    def due_ns(self) -> int | None:
        return min((scan.due_ns for scan in self._open.values()), default=None)

    def _gather(self, now_ns: int, judged: Judged, index: int, stamped: bool) -> None:
        row = judged.rows[index : index + 1]
        sensor = row["sensor"].item()
        scan = self._open.get(sensor)
        if scan and scan.stamped and stamped:
            row["time_ns"] = scan.time_ns
        identity = judged.identities[judged.identity[index]]
        packed, recent = row.tobytes(), self._recent.setdefault(sensor, {})
        if (packed, identity) in recent:
            self._counts["rows_repeated"] += 1
            return
        recent[packed, identity] = None
        if len(recent) > REMEMBERED_ROWS:
            del recent[next(iter(recent))]
        time_ns = row["time_ns"].item()
        if scan is None or scan.time_ns != time_ns or len(scan.rows) == MAX_SCAN_ROWS:
            self._close(sensor)
            scan = self._open[sensor] = _Scan(time_ns, stamped, now_ns + self._hold_ns[sensor])
        if identity:
            scan.identities.append((len(scan.rows), identity))
        scan.rows.append(packed)

    def _close(self, sensor: int) -> None:
        if scan := self._open.pop(sensor, None):
            rows = np.frombuffer(bytearray().join(scan.rows), OBSERVATION)
            self._ready.append(Readings(rows=rows, identities=tuple(scan.identities)))
