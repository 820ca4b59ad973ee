"""A calibration flight's log: a truth table, GPX, or a CSV export of a DJI flight record."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from vedette.arrays import Array, Ints
from vedette.errors import InputError
from vedette.files import read_whole
from vedette.messages.base import SECOND_NS
from vedette.site.model import Site
from vedette.site.slips import SURE_M, how_far, slip_in
from vedette.tables.cells import NO_TIME, Numbers, Words
from vedette.tables.dates import Dates
from vedette.tables.paths import ENU, Paths, make_truth, read_truth
from vedette.tables.reader import has_columns, read_table
from vedette.tables.table import Layout, Table

MAX_GPX_BYTES, MAX_GPX_TAGS = 50_000_000, 3_000_000
FOOT_M = 0.3048
MAST_M = 2.0  # a guess at the ground under the lowest sensor, from which the drone takes off

# Columns as the table reader folds them, the best first.
PLACES = (
    ("latitude", "longitude"),
    ("osd_latitude", "osd_longitude"),
    ("lat_deg", "lon_deg"),
    *(("lat", name) for name in ("lon", "lng", "long")),
)
DATES = ("datetime_utc", "custom_datetime", "datetime", "timestamp", "time", "datetime_local")
DAYS_AND_TIMES = tuple(
    (f"custom_date{zone}", f"custom_updatetime{zone}") for zone in ("_utc", "_local", "")
)
ELAPSED_S = {"time_s": 1.0, "time_millisecond": 1e-3, "time_ms": 1e-3, "osd_flytime_s": 1.0}
UNITS_M = {"_m": 1.0, "_meters": 1.0, "_metres": 1.0, "_ft": FOOT_M, "_feet": FOOT_M, "": 1.0}
HEIGHTS = {"height_m": (1.0, "ellipsoid")} | {
    name + unit: (size_m, datum)
    for name, datum in (
        ("height_above_takeoff", "take-off"),
        ("osd_height", "take-off"),
        ("ascent", "take-off"),
        ("altitude_above_sealevel", "sea"),
        ("osd_altitude", "sea"),
        *((name, "take-off") for name in ("altitude", "alt")),
        *((name, "sea") for name in ("ele", "elevation")),
    )
    for unit, size_m in UNITS_M.items()
}
_MONTH_FIRST = re.compile(r"^(0?[1-9]|1[0-2])/(\d\d?)/(\d{4})$")


class FlightLog(NamedTuple):
    source: str
    paths: Paths
    remarks: list[str]  # on rows that were skipped
    surveyed: bool  # a truth table, whose places are taken as they are; else a drone's own GNSS
    dated: bool = True  # or its times count from its own start
    datum: str = "ellipsoid"  # of its heights, by their column's name
    raised_m: float = 0  # since that put the flight where few are


def read_flight_log(path: Path, site: Site) -> FlightLog:
    if path.suffix.lower() == ".gpx":
        return _from_table(_gpx_table(path), site, "lat", "lon")
    place = next((place for place in PLACES if has_columns(path, *place)), None)
    if place is None or has_columns(path, *ENU):
        try:
            truth = read_truth(path)
        except InputError as error:
            forms = "a truth table, a .gpx file, or a DJI export with latitude and longitude"
            raise InputError(f"{error}\n{path}: a flight log is {forms}") from None
        return FlightLog(str(path), truth, truth.tally.describe(), True)
    return _from_table(_read_csv(path, [*place, *HEIGHTS], place), site, *place)


def read_columns(path: Path, names: Sequence[str]) -> tuple[Table, Ints]:
    """Those of these columns of numbers that a CSV log has, and each row's time."""
    table = _read_csv(path, names, next(p for p in (*PLACES, ENU) if has_columns(path, *p)))
    return table, _times_ns(table)[0]


def _read_csv(path: Path, names: Sequence[str], required: Sequence[str]) -> Table:
    texts = [*DATES, *(name for pair in DAYS_AND_TIMES for name in pair), "target_id"]
    numbers = [*names, *(n for n in ELAPSED_S if n != "time_s" or has_columns(path, n))]
    layout: Layout = {**dict.fromkeys(texts, Words), **dict.fromkeys(numbers, Numbers)}
    return read_table(path, layout, required)


def _gpx_table(path: Path) -> Table:
    """Each track is a target. A point's number stands for its line."""
    content = read_whole(path, MAX_GPX_BYTES)
    if max(content.count(b"<"), content.count(b"=")) > MAX_GPX_TAGS:
        raise InputError(f"{path}: over the limit of {MAX_GPX_TAGS:,} tags, or as many attributes")
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{path}: not GPX: {error}") from None
    points = [
        (
            str(number),
            point.get("lat", ""),
            point.get("lon", ""),
            *(point.findtext(name, "").strip() for name in ("{*}ele", "{*}time")),
        )
        for number, track in enumerate(root.iterfind("{*}trk"))
        for point in track.iterfind("{*}trkseg/{*}trkpt")
    ]
    if not points:
        raise InputError(f"{path}: no track points (trkpt); routes and waypoints are not a flight")
    layout: Layout = {
        "target_id": Words,
        "lat": Numbers,
        "lon": Numbers,
        "ele": Numbers,
        "time": Words,
    }
    table = Table(str(path), layout)
    table.add(dict(zip(layout, zip(*points, strict=True), strict=True)), range(1, len(points) + 1))
    table.close()
    return table


def _from_table(table: Table, site: Site, lat: str, lon: str) -> FlightLog:
    columns = table.columns
    table.refuse_if_all_rejected()
    filled = [name for name in HEIGHTS if name in columns and np.isfinite(columns[name]).any()]
    if not filled:
        raise InputError(f"{table.source}: no heights, such as ele or height_above_takeoff(feet)")
    size_m, datum = HEIGHTS[filled[0]]
    time_ns, dated = _times_ns(table)
    height_m, lat_deg, lon_deg = columns[filled[0]] * size_m, columns[lat], columns[lon]
    table.reject(time_ns == NO_TIME, "it has no time")
    table.reject(~(abs(height_m) < 1e5), "it has no height")
    table.reject(~((abs(lat_deg) <= 90) & (abs(lon_deg) <= 180)), "it has no position")
    table.reject((lat_deg == 0) & (lon_deg == 0), "it has no position")
    table.refuse_if_all_rejected()
    good, origin = table.good, site.origin
    away_m, mend = slip_in(np.median(lat_deg[good]), np.median(lon_deg[good]), origin.frame)
    if mend and away_m > SURE_M:
        raise InputError(f"{table.source}: the flight {how_far(away_m)}; {mend}")
    place_m = origin.frame.to_enu_m(lat_deg[good], lon_deg[good], origin.height_m)
    ground_m = min((sensor.enu_m[2] for sensor in site.sensors), default=MAST_M) - MAST_M
    sea_m = (origin.geoid_separation_m or 0) - origin.height_m
    zeros_m = {"take-off": ground_m, "sea": sea_m, "ellipsoid": -origin.height_m}
    place_m[:, 2] += height_m[good]
    # Loggers often mislabel their datum. No flight is underground, or never within sight of it.
    lowest_m = place_m[:, 2].min() - ground_m
    likely_m = (up_m for up_m in (zeros_m[datum], *zeros_m.values()) if -60 < lowest_m + up_m < 150)
    place_m[:, 2] += (zero_m := next(likely_m, -lowest_m))
    target = columns.get("target_id", np.zeros(len(good)))[good].astype(np.int64)
    fresh = _fresh(time_ns[good], target, place_m)
    names = list(map(str, range(target.max() + 1)))
    paths = make_truth(time_ns[good][fresh], target[fresh], names, place_m[fresh])
    # A flight record has hundreds of other columns, and none of them is a slip of the pen.
    table.notes[:] = [note for note in table.notes if "is ignored" not in note]
    remarks = table.tally().describe(limit=3)
    if table.source.lower().endswith(".gpx"):
        remarks = [remark.replace(": line ", ": point ") for remark in remarks]
    return FlightLog(table.source, paths, remarks, False, dated, datum, zero_m - zeros_m[datum])


def _fresh(time_ns: Ints, target: Ints, place_m: Array) -> Ints:
    """In time order, less rows that only repeat a fix of the last second."""
    order = np.lexsort((time_ns, target))
    moved = np.r_[True, np.diff(place_m[order, :2], axis=0).any(axis=1)]
    since_ns = time_ns[order] - time_ns[order][moved][np.cumsum(moved) - 1]
    return np.asarray(order[moved | (since_ns >= SECOND_NS)])


def _times_ns(table: Table) -> tuple[Ints, bool]:
    """Dates often stop at whole seconds. Then they only anchor a finer column of elapsed time."""
    columns, dates_ns = table.columns, _dates_ns(table)
    name = next((n for n in ELAPSED_S if n in columns and np.isfinite(columns[n]).any()), None)
    if name is None and dates_ns is None:
        raise InputError(f"{table.source}: no times, such as time, time_s or datetime(utc)")
    if dates_ns is not None and (name is None or (dates_ns[dates_ns != NO_TIME] % SECOND_NS).any()):
        return _spread_ns(dates_ns), True
    seconds = columns[str(name)] * ELAPSED_S[str(name)]
    known = abs(seconds) < 4e9
    elapsed_ns = np.rint(np.where(known, seconds, 0) * 1e6).astype(np.int64) * 1000
    if dates_ns is not None and (both := known & (dates_ns != NO_TIME)).any():
        starts_ns = (dates_ns - elapsed_ns)[both]
        low_ns, high_ns = np.quantile(starts_ns, [0.02, 0.98], method="higher")
        if high_ns - low_ns > 2 * SECOND_NS:  # it restarts, or a spreadsheet has spoilt it
            return _spread_ns(dates_ns), True
        elapsed_ns += int(high_ns)
    return np.where(known, elapsed_ns, NO_TIME), dates_ns is not None or name == "time_s"


def _spread_ns(dates_ns: Ints) -> Ints:
    """Rows that share a whole second are spread through it, in the file's order."""
    if (dates_ns[dates_ns != NO_TIME] % SECOND_NS).any():
        return dates_ns
    starts = np.flatnonzero(np.r_[True, dates_ns[1:] != dates_ns[:-1]])
    counts = np.diff(np.r_[starts, len(dates_ns)])
    rank = np.arange(len(dates_ns)) - np.repeat(starts, counts)
    spread_ns = dates_ns + rank * SECOND_NS // np.repeat(counts, counts)
    return np.where(dates_ns == NO_TIME, NO_TIME, spread_ns)


def _dates_ns(table: Table) -> Ints | None:
    def texts(name: str) -> Any:
        words = table.words(name)
        if name.startswith("custom_date_"):  # a day that is wrong is solved, like any clock
            words = [_MONTH_FIRST.sub(r"\3/\1/\2", word) for word in words]
        return np.array(words, object)[table.columns[name]]

    choices = [(name,) for name in DATES] + [*DAYS_AND_TIMES, *(p[1:] for p in DAYS_AND_TIMES)]
    for names in choices:
        if all(name in table.columns and table.columns[name].any() for name in names):
            cells = list(map(" ".join, zip(*map(texts, names), strict=True)))
            dates = Table(table.source, {"time": Dates})
            dates.add({"time": cells}, table.lines)
            dates.close()
            if dates.good.any():
                return dates.times_ns()
    return None
