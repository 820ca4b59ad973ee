"""What a row of observations may say. Files and the local socket are judged by these same rules."""

import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Records
from vedette.messages.fusion import LIGHT_MPS
from vedette.messages.sensing import CLASSES, CONDITION, blank_observations
from vedette.site.model import Site
from vedette.tables.cells import MAX_TIME_S, Numbers, Seconds, Words
from vedette.tables.dates import Dates
from vedette.tables.table import Layout, Table

MAX_IDENTITY = 64
MAX_DISTANCE_M = 1e6
TOO_FAR = "the position is over 1,000 km from the site; are its columns swapped?"

LIMITS = {
    "azimuth_deg": (-180, 360),
    "elevation_deg": (-90, 90),
    "range_m": (1e-3, MAX_DISTANCE_M),
    "range_rate_mps": (-3000, 3000),
    "east_m": (-MAX_DISTANCE_M, MAX_DISTANCE_M),
    "north_m": (-MAX_DISTANCE_M, MAX_DISTANCE_M),
    "up_m": (-1e5, 1e5),
    "lat_deg": (-90, 90),
    "lon_deg": (-180, 360),
    "height_m": (-999, 1e5),  # Remote ID sends -1000 for unknown
    "tdoa_s": (-100, 100),
    "sigma_deg": (1e-4, 180),
    "sigma_m": (0, 1e4),
    "confidence": (0, 1),
    "wind_mps": (0, 150),
    "light_lux": (0, 1e6),
}
LAYOUT: Layout = {
    "time_s": Seconds,
    "time": Dates,
    "received_s": Seconds,
    **dict.fromkeys(("sensor_id", "reference_id", "class", "identity", "backlit"), Words),
    **dict.fromkeys(LIMITS, Numbers),
}
GEOMETRY = (
    *("azimuth_deg", "elevation_deg", "range_m", "range_rate_mps"),
    *("east_m", "north_m", "up_m", "tdoa_s"),
)

NEEDS = (
    ("elevation_deg", "azimuth_deg"),
    ("east_m", "north_m"),
    ("north_m", "east_m"),
    ("up_m", "east_m"),
    ("lat_deg", "lon_deg"),
    ("lon_deg", "lat_deg"),
    ("height_m", "lat_deg"),
)
FLAGS = {"": -1} | dict.fromkeys(("0", "0.0", "false", "no"), 0)
FLAGS |= dict.fromkeys(("1", "1.0", "true", "yes"), 1)
UNKNOWN = -2


@dataclass(frozen=True)
class Judged:
    """One entry for each row of a table. Only those that `Table.good` marks mean anything."""

    rows: Records  # OBSERVATION, in the sensor's own frame and clock
    identity: NDArray[np.int32]  # index in `identities`, where 0 is none
    identities: list[str]
    conditions: Records | None  # CONDITION, if the table has such columns
    is_scan: NDArray[np.bool_]
    is_condition: NDArray[np.bool_]


class Rules:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._sensors = {"": -1} | {s.id.casefold(): i for i, s in enumerate(site.sensors)}
        self._classes = {"": -1} | {name: index for index, name in enumerate(CLASSES)}
        self.offsets_ns = clock_offsets_ns(site)

    def judge(self, table: Table) -> Judged:
        """Rejects what cannot be right. A row with no time is left to the caller, as NO_TIME."""
        columns, count = table.columns, len(table.good)
        rows = blank_observations(count)
        rows["time_ns"] = table.times_ns()
        sensor = look_up(table, "sensor_id", self._sensors)
        table.reject(sensor == -1, "sensor_id is empty")
        table.reject(sensor == UNKNOWN, "unknown sensor", "sensor_id")
        rows["sensor"] = np.maximum(sensor, -1)

        has = {name: ~np.isnan(columns[name]) for name in LIMITS if name in columns}
        for name in has:
            low, high = LIMITS[name]
            wrong = (columns[name] < low) | (columns[name] > high)
            table.reject(wrong, f"{name} is outside {low:g} to {high:g}", name)
            if name in (*GEOMETRY, "sigma_deg", "confidence"):
                rows[name] = np.where(wrong, np.nan, columns[name])
        for name, partner in NEEDS:
            if name in has:
                table.reject(has[name] & ~has.get(partner, np.False_), f"{name} with no {partner}")
        if "azimuth_deg" in has:
            # Rounded, so that -0.1 and 359.9 are one value.
            turned = np.round(rows["azimuth_deg"] + 360, 10) % 360
            outside = (rows["azimuth_deg"] < 0) | (rows["azimuth_deg"] == 360)
            rows["azimuth_deg"][outside] = turned[outside]
        if "lat_deg" in has and "lon_deg" in has:
            self._place(table, rows)
        if "east_m" in has or "lat_deg" in has:
            placed = ~np.isnan(rows["east_m"]) & table.good
            rows["sigma_m"][placed] = columns["sigma_m"][placed] if "sigma_m" in has else np.nan
        if "tdoa_s" in has:
            self._refer(table, rows)
        self._classify(table, rows)

        identity = columns.get("identity", np.zeros(count, np.int32))
        identities = list(
            map(shortened, table.words("identity") if "identity" in columns else [""])
        )
        conditions, is_condition = _conditions(table, rows)
        is_scan = ~is_condition
        if conditions is not None:
            is_scan |= _measures(rows) | (identity > 0) | (rows["class_index"] >= 0)
        return Judged(rows, identity, identities, conditions, is_scan, is_condition)

    def _place(self, table: Table, rows: Records) -> None:
        lat_deg, lon_deg = table.columns["lat_deg"], table.columns["lon_deg"]
        given = ~np.isnan(lat_deg) & np.isnan(rows["east_m"])
        # That is how a broadcast says that it has no fix, and its drone is heard all the same.
        nowhere, named = given & (lat_deg == 0) & (lon_deg == 0), table.columns.get("identity", 0)
        table.reject(nowhere & (named == 0), "latitude and longitude are both 0")
        given &= table.good & ~nowhere
        height_m: Array = table.columns.get("height_m", np.full(len(rows), np.nan))[given]
        origin = self._site.origin
        level_m = np.where(np.isnan(height_m), origin.height_m, height_m)
        enu_m = origin.frame.to_enu_m(lat_deg[given], lon_deg[given], level_m)
        far = np.zeros(len(rows), bool)
        far[given] = np.linalg.norm(enu_m, axis=1) > MAX_DISTANCE_M
        table.reject(far, TOO_FAR)
        rows["east_m"][given], rows["north_m"][given] = enu_m[:, 0], enu_m[:, 1]
        rows["up_m"][given] = np.where(np.isnan(height_m), np.nan, enu_m[:, 2])

    def _refer(self, table: Table, rows: Records) -> None:
        timed, sensors = ~np.isnan(rows["tdoa_s"]), self._site.sensors
        reference = look_up(table, "reference_id", self._sensors)
        table.reject(timed & (reference == -1), "tdoa_s with no reference_id")
        table.reject(timed & (reference == UNKNOWN), "unknown reference sensor", "reference_id")
        table.reject(timed & (reference == rows["sensor"]), "reference_id is the row's own sensor")
        radio = np.array([s.kind == "rf" for s in sensors] + [False, False])  # then -2 and -1
        radios = radio[rows["sensor"]] & radio[reference]
        table.reject(timed & ~radios, "tdoa_s needs two sensors of kind rf")
        timed &= table.good
        rows["reference"][timed] = reference[timed]
        own = rows["sensor"][timed]
        places_m = np.array([s.enu_m for s in sensors]).reshape(-1, 3)
        apart_m = np.linalg.norm(places_m[own] - places_m[reference[timed]], axis=1)
        noise_s = np.array([10 * s.sigma_tdoa_s for s in sensors])
        longest_s = np.full(len(rows), np.inf)
        longest_s[timed] = apart_m / LIGHT_MPS + noise_s[own]
        reason = "tdoa_s is longer than a signal takes between the two sensors"
        table.reject(abs(rows["tdoa_s"]) > longest_s, reason, "tdoa_s")

    def _classify(self, table: Table, rows: Records) -> None:
        """An unheard-of label costs the label only: skipping the row would hide what was seen."""
        label = look_up(table, "class", self._classes)
        rows["class_index"] = np.maximum(label, -1)
        if (other := (label == UNKNOWN) & table.good).any():
            first = other.argmax()
            word = table.words("class")[table.columns["class"][first]]
            table.notes.append(
                f"line {table.lines[first]}: class {word[:40]!r} is not {', '.join(CLASSES)}; "
                f"{other.sum():,} such rows are used with no class"
            )
            rows["confidence"][other] = np.nan


def clock_offsets_ns(site: Site) -> Ints:
    """What to add to each sensor's times, to the microsecond; then a zero, for sensor -1."""
    offsets_s = np.clip([*(s.clock_offset_s for s in site.sensors), 0], -MAX_TIME_S, MAX_TIME_S)
    offsets_ns: Ints = np.rint(offsets_s * 1e6).astype(np.int64) * 1000
    return offsets_ns


def _measures(rows: Records) -> NDArray[np.bool_]:
    """Which rows hold a direction, a range or a place."""
    return ~np.asarray(np.all([np.isnan(rows[name]) for name in GEOMETRY], axis=0))


def shortened(identity: str) -> str:
    """Cut rather than refused, or a long broadcast name would hide its sender."""
    if not identity.isprintable():
        identity = "".join(c for c in identity if unicodedata.category(c) not in ("Cc", "Cs"))
    return identity if len(identity) <= MAX_IDENTITY else f"{identity[: MAX_IDENTITY - 1]}…"


def look_up(table: Table, name: str, known: dict[str, int]) -> NDArray[np.int32]:
    if name not in table.columns:
        return np.full(len(table.good), -1, np.int32)
    folded = (unicodedata.normalize("NFKC", word).casefold() for word in table.words(name))
    meanings = np.array([known.get(word, UNKNOWN) for word in folded], np.int32)
    return meanings.take(table.columns[name])


def _conditions(table: Table, rows: Records) -> tuple[Records | None, NDArray[np.bool_]]:
    if not table.columns.keys() & {"wind_mps", "light_lux", "backlit"}:
        return None, np.zeros(len(rows), bool)
    conditions = np.zeros(len(rows), CONDITION)
    conditions["time_ns"], conditions["sensor"] = rows["time_ns"], rows["sensor"]
    conditions["backlit"] = backlit = look_up(table, "backlit", FLAGS)
    table.reject(backlit == UNKNOWN, "backlit is not 1 or 0", "backlit")
    given = backlit >= 0
    for name in ("wind_mps", "light_lux"):
        conditions[name] = table.columns.get(name, np.nan)
        given |= ~np.isnan(conditions[name])
    return conditions, given
