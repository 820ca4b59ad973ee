"""`sightings.csv`: where scouts looked, and whether they found anything."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.errors import InputError, suggestion
from vedette.messages.sensing import CLASSES
from vedette.scouting.reports import LIMITS, blank_reports
from vedette.site.model import Site
from vedette.tables.cells import NO_TIME, Numbers, Seconds, Words
from vedette.tables.dates import Dates
from vedette.tables.reader import column_name, read_table
from vedette.tables.rules import FLAGS, MAX_DISTANCE_M, TOO_FAR, UNKNOWN, look_up
from vedette.tables.table import Layout, Table

_GEODETIC = {"lat_deg": (-90, 90), "lon_deg": (-180, 360)}
LAYOUT: Layout = {
    "time_s": Seconds,
    "time": Dates,
    **dict.fromkeys(("scout_id", "found", "class"), Words),
    **dict.fromkeys((*LIMITS, *_GEODETIC), Numbers),
}


def read_sightings(path: Path | str, site: Site) -> tuple[Table, Records]:
    """A REPORT for each row. Only those that `Table.good` marks mean anything."""
    table = read_table(Path(path), LAYOUT, ["scout_id", "found"])
    if not any(table.columns.keys() >= pair for pair in ({"east_m", "north_m"}, set(_GEODETIC))):
        text = "the header needs east_m and north_m, or lat_deg and lon_deg"
        raise InputError("\n".join([f"{path}: {text}", *table.tally().describe(limit=0)[-2:]]))
    return table, _judge(table, site)


def read_rows(
    rows: Sequence[Mapping[str, object]], site: Site, scout_id: str, now_ns: int
) -> Records:
    """What a scout's own program gives, by the same names. Raises `InputError` for a bad row."""
    cells = []
    for row in rows:
        named = {column_name(key): str(value) for key, value in row.items() if value is not None}
        for name in sorted(named.keys() - LAYOUT.keys()):
            raise InputError(f"unknown key {name[:40]!r}{suggestion(name, LAYOUT)}")
        if named.setdefault("scout_id", scout_id).casefold() != scout_id.casefold():
            raise InputError(f"scout_id is not {scout_id}")
        cells.append(named)
    table = Table.of_rows(LAYOUT, cells, range(len(cells)))
    reports = _judge(table, site, now_ns)
    for rejection in table.tally().rejections:
        raise InputError(rejection.reason)
    return reports


def _judge(table: Table, site: Site, now_ns: int = NO_TIME) -> Records:
    columns, reports = table.columns, blank_reports(len(table.good))
    time_ns = table.times_ns()
    reports["time_ns"] = np.where(time_ns == NO_TIME, now_ns, time_ns)
    table.reject(reports["time_ns"] == NO_TIME, "the time is empty")
    ids = {"": -1} | {scout.id.casefold(): index for index, scout in enumerate(site.scouts)}
    reports["scout"] = look_up(table, "scout_id", ids)
    table.reject(reports["scout"] == -1, "scout_id is empty")
    table.reject(reports["scout"] == UNKNOWN, "unknown scout", "scout_id")
    reports["found"] = look_up(table, "found", FLAGS | _as_numbers(table))
    table.reject(reports["found"] == -1, "found is empty")
    table.reject(reports["found"] == UNKNOWN, "found is not 1 or 0", "found")
    classes = {name: index for index, name in enumerate(CLASSES)}
    reports["class_index"] = np.maximum(look_up(table, "class", classes), -1)

    for name, (low, high) in (LIMITS | _GEODETIC).items():
        if name in columns:
            wrong = (columns[name] < low) | (columns[name] > high)
            table.reject(wrong, f"{name} is outside {low:g} to {high:g}", name)
            if name in LIMITS:
                reports[name] = columns[name]
    if columns.keys() >= _GEODETIC.keys():
        lat_deg, lon_deg = columns["lat_deg"], columns["lon_deg"]
        given = table.good & np.isnan(reports["east_m"]) & ~np.isnan(lat_deg + lon_deg)
        table.reject(given & (lat_deg == 0) & (lon_deg == 0), "latitude and longitude are both 0")
        enu_m = site.origin.frame.to_enu_m(lat_deg[given], lon_deg[given], site.origin.height_m)
        far = np.zeros(len(given), bool)
        far[given] = np.linalg.norm(enu_m, axis=1) > MAX_DISTANCE_M
        table.reject(far, TOO_FAR)
        reports["east_m"][given], reports["north_m"][given] = enu_m[:, 0], enu_m[:, 1]
    for name in ("east_m", "north_m"):
        table.reject(np.isnan(reports[name]), f"{name} is empty")
    return reports


def _as_numbers(table: Table) -> dict[str, int]:
    """A spreadsheet may give `found` decimals, like its other columns."""
    words = table.words("found") if "found" in table.columns else []
    values = Numbers().parse(words, "", lambda *_: None).tolist()
    return {word: int(value) for word, value in zip(words, values, strict=True) if value in (0, 1)}
