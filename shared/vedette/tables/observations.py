"""`observations.csv`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Ints, Records
from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import CLASSES, CONDITION, MAX_OBSERVATIONS, OBSERVATION
from vedette.site.model import Site
from vedette.tables.cells import MAX_TIME_S, NO_TIME
from vedette.tables.reader import read_table
from vedette.tables.rules import GEOMETRY, LAYOUT, Rules
from vedette.tables.table import Table, Tally, sort_distinct
from vedette.tables.writer import BATCH_ROWS, TableWriter, number_cells, seconds_cell, text_cell

HOUR_NS = 3600 * SECOND_NS
MAX_SILENCE_NS = 5 * 366 * 24 * HOUR_NS
LEAST_TIMES = 3  # in a run of rows that is more than a glitch


@dataclass(frozen=True)
class Recording:
    """Observations as the sensors gave them, each in its own frame and clock.

    As read, rows are distinct and sorted by the site's time, then sensor, then content.
    """

    rows: Records  # OBSERVATION
    identities: Mapping[int, str] = field(default_factory=dict)  # by index in `rows`
    received_ns: Ints | None = None  # for each row, on the node's clock; NO_TIME if not late
    conditions: Records = field(default_factory=lambda: np.zeros(0, CONDITION))
    tally: Tally = field(default_factory=Tally)


def read_observations(path: Path | str, site: Site) -> Recording:
    """Rows that cannot be right are skipped, and listed in the result's `tally`."""
    table, rules = read_table(Path(path), LAYOUT, ["sensor_id"]), Rules(site)
    if table.ignored and table.columns.keys() <= {"time_s", "time", "sensor_id"}:
        # Every row would say that its sensor saw nothing, which is hardly what was meant.
        blind = f"no column holds a measurement; ignored: {', '.join(table.ignored)[:200]}"
        if table.notes:
            raise InputError("\n".join(f"{path}: {line}" for line in (blind, *table.notes)))
        table.notes.append(blind)
    judged = rules.judge(table)
    rows = judged.rows
    table.reject(rows["time_ns"] == NO_TIME, "the time is empty")
    site_ns = np.where(table.good, rows["time_ns"] + rules.offsets_ns[rows["sensor"]], 0)
    table.reject(abs(site_ns) > MAX_TIME_S * 1e9, "with clock_offset_s, too far from 1970")
    if (received_ns := table.columns.get("received_s")) is not None:
        given = received_ns != NO_TIME
        early = received_ns < np.minimum(site_ns, rows["time_ns"]) - SECOND_NS
        table.reject(given & early, "received_s is before the row's own time")
        table.reject(received_ns > site_ns + HOUR_NS, "received_s is over an hour after its time")
    table.reject(
        _strays(site_ns, table.good),
        "its time is far from the rest; check the sensor's clock and clock_offset_s",
    )
    table.refuse_if_all_rejected()
    table.notes += _out_of_step(site, site_ns[table.good], rows["sensor"][table.good])
    table.notes += _rounded(site, rows["time_ns"][table.good], rows["sensor"][table.good])

    # Sorting by the text, and not by its code, keeps the order free of the file's.
    text_rank = np.argsort(np.argsort(np.array(judged.identities, object))).astype(np.int32)
    contents = [name for name in OBSERVATION.names or () if name not in ("time_ns", "sensor")]
    keys = [site_ns, rows["sensor"], *(rows[name] for name in contents), text_rank[judged.identity]]
    table.columns.clear()
    order, repeats = sort_distinct(keys, table.good & judged.is_scan)
    if received_ns is not None and len(order):
        received_ns = np.minimum.reduceat(received_ns[order], np.flatnonzero(~repeats))
    order = order[~repeats]
    fits = _fit_a_message(table, order, site_ns[order], rows["sensor"][order])
    order, received_ns = (
        order[fits],
        None if received_ns is None else received_ns[: len(fits)][fits],
    )

    conditions, used = np.zeros(0, CONDITION), np.zeros(len(rows), bool)
    used[order] = True
    if judged.conditions is not None:
        keys = [site_ns, *(judged.conditions[name] for name in CONDITION.names or ())]
        chosen, repeats = sort_distinct(keys, table.good & judged.is_condition)
        conditions = judged.conditions[chosen[~repeats]]
        used[chosen[~repeats]] = True
    identity = judged.identity[order]
    named = {int(i): judged.identities[identity[i]] for i in np.flatnonzero(identity)}
    tally = table.tally(repeated=int(np.count_nonzero(table.good & ~used)))
    for name in OBSERVATION.names or ():  # in place, since a sorted copy would double the memory
        rows[name][: len(order)] = rows[name][order]
    return Recording(rows[: len(order)], named, received_ns, conditions, tally)


def write_observations(path: Path | str, site: Site, recording: Recording) -> None:
    """Writes the columns that hold something. Reading the file gives the same values back."""
    rows, conditions, received_ns = recording.rows, recording.conditions, recording.received_ns
    ids = [*(sensor.id for sensor in site.sensors), ""]
    values = {name: rows[name] for name in (*GEOMETRY, "sigma_deg", "confidence")}
    placed = ~np.isnan(rows["east_m"])
    values |= {
        "sigma_deg": np.where(placed, np.nan, rows["sigma_deg"]),
        "sigma_m": np.where(placed, rows["sigma_m"], np.nan),
    }
    numbers = [name for name in values if not np.isnan(values[name]).all()]
    optional = {
        "reference_id": (rows["reference"] >= 0).any(),
        "class": (rows["class_index"] >= 0).any(),
        "identity": recording.identities,
        "received_s": received_ns is not None and (received_ns != NO_TIME).any(),
        **dict.fromkeys(("wind_mps", "light_lux", "backlit"), len(conditions)),
    }
    header = ["time_s", "sensor_id", *numbers, *(name for name in optional if optional[name])]

    def scan_cells(start: int, stop: int) -> dict[str, Iterable[str]]:
        part = rows[start:stop]
        late = [] if received_ns is None else received_ns[start:stop].tolist()
        return {
            **{name: number_cells(values[name][start:stop]) for name in numbers},
            "reference_id": map(ids.__getitem__, part["reference"].tolist()),
            "class": map((*CLASSES, "").__getitem__, part["class_index"].tolist()),
            "identity": (text_cell(recording.identities.get(i, "")) for i in range(start, stop)),
            "received_s": ("" if ns == NO_TIME else seconds_cell(ns) for ns in late),
        }

    def condition_cells(start: int, stop: int) -> dict[str, Iterable[str]]:
        part = conditions[start:stop]
        return {
            **{name: number_cells(part[name]) for name in ("wind_mps", "light_lux")},
            "backlit": map(("0", "1", "").__getitem__, part["backlit"].tolist()),
        }

    with TableWriter(path, header) as writer:
        for records, cells_of in ((conditions, condition_cells), (rows, scan_cells)):
            for start in range(0, len(records), BATCH_ROWS):
                part = records[start : start + BATCH_ROWS]
                cells = cells_of(start, start + len(part))
                cells["time_s"] = map(seconds_cell, part["time_ns"].tolist())
                cells["sensor_id"] = map(ids.__getitem__, part["sensor"].tolist())
                columns = [cells.get(name, [""] * len(part)) for name in header]
                writer.write(zip(*columns, strict=True))


def _fit_a_message(table: Table, order: Ints, time_ns: Ints, sensor: Records) -> NDArray[np.bool_]:
    """A scan travels whole, so it cannot have more rows than one message."""
    span, fits = MAX_OBSERVATIONS, np.ones(len(order), bool)
    fits[span:] = (time_ns[span:] != time_ns[:-span]) | (sensor[span:] != sensor[:-span])
    excess = np.zeros(len(table.good), bool)
    excess[order[~fits]] = True
    table.reject(excess, f"its scan has over {span:,} rows")
    return fits


def _strays(time_ns: Ints, good: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Rows whose time must be a clock's fault. Silences of over an hour split the table into runs.

    Beside the fullest, a run is kept if it has a few different times and is not many years away.
    """
    times = np.sort(time_ns[good])
    if not len(times):
        return good
    runs = np.split(times, np.flatnonzero(np.diff(times) > HOUR_NS) + 1)
    # Of equal runs the latest wins, since a clock that has failed tends to read zero.
    main = max(reversed(runs), key=len)
    kept = [
        run
        for run in runs
        if run is main
        or (abs(int(run[0]) - int(main[0])) < MAX_SILENCE_NS and len(np.unique(run)) >= LEAST_TIMES)
    ]
    return ~good if len(kept) == len(runs) else ~np.isin(time_ns, np.concatenate(kept))


def _rounded(site: Site, time_ns: Ints, sensor: Records) -> list[str]:
    """A spreadsheet saves a time as it shows it, and many scans then pass for one crowded one."""
    if not len(time_ns) or (time_ns % SECOND_NS).any():
        return []
    step_s, unit = (1, "second") if (time_ns % (60 * SECOND_NS)).any() else (60, "minute")
    rows = np.bincount(sensor)
    times = np.bincount(np.unique(np.column_stack([sensor, time_ns]), axis=0)[:, 0])
    return [
        f"{site.sensors[at].id} has many rows at each whole {unit}; if a spreadsheet has rounded "
        "the times, its scans are merged"
        for at in np.flatnonzero(times).tolist()
        if rows[at] / times[at] >= site.sensors[at].rate_hz * step_s / 2 > 1
    ][:1]


def _out_of_step(site: Site, time_ns: Ints, sensor: Records) -> list[str]:
    """A sensor on the wrong time zone or date is fused with no other, and nothing else shows it."""
    first_ns, last_ns = np.full(len(site.sensors), 2**63 - 1), np.full(len(site.sensors), -(2**63))
    np.minimum.at(first_ns, sensor, time_ns)
    np.maximum.at(last_ns, sensor, time_ns)
    heard = np.flatnonzero(first_ns <= last_ns)
    return [
        f"{site.sensors[at].id} never reports while another sensor does; "
        "check its clock and clock_offset_s"
        for at in (heard if len(heard) > 1 else ())
        if last_ns[at] > first_ns[at]
        and np.count_nonzero((first_ns <= last_ns[at]) & (last_ns >= first_ns[at])) == 1
    ]
