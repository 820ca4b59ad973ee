"""ADS-B from readsb, dump1090 and their like: `aircraft.json`, and SBS-1 lines."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Any

from vedette.framing import Framer, JsonValues, Lines
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, Fix, is_place
from vedette.sensor_ingest.feeds.polling import MAX_PAGE_BYTES
from vedette.sensor_ingest.feeds.reader import UnusableError
from vedette.sensor_ingest.feeds.values import (
    BOUNDS_M,
    FOOT_M,
    KNOT_MPS,
    number,
    stated_or_now,
    text,
)
from vedette.sensor_ingest.source import Outlet
from vedette.site.model import Origin

# Weather moves a pressure altitude by up to this much, so a lower one is no height at all.
PRESSURE_ERROR_M = 600
STALE_S = 2.5
MAX_AIRCRAFT = 16_384
HEARTBEATS_S = 150  # on a quiet port, these servers send an empty line once a minute
_UNMANNED = "B6"
_ZONE_S = 900  # SBS-1 names no time zone, but every zone is whole quarters of an hour


def pressure_height_m(altitude_ft: float, origin: Origin) -> float:
    height_m = altitude_ft * FOOT_M + (origin.geoid_separation_m or 0)
    return height_m if height_m - origin.height_m > PRESSURE_ERROR_M else nan


def fix_of(aircraft: dict[str, Any], now_s: float, origin: Origin) -> Fix | None:
    """None if it is on the ground. dump1090's older keys stand in for the newer."""
    get = aircraft.get
    if (pressure := get("alt_baro", get("altitude"))) == "ground":
        return None
    if isnan(height_m := number(get("alt_geom"), -3000, 300_000) * FOOT_M):
        height_m = pressure_height_m(number(pressure, -3000, 300_000), origin)
    return Fix(
        round((now_s - number(get("seen_pos", 0), 0, 1e6)) * 1000) * 1_000_000,
        number(get("lat"), -90, 90),
        number(get("lon"), -180, 180),
        height_m,
        number(get("gs", get("speed")), 0, 4000) * KNOT_MPS,
        number(get("track"), 0, 360),
        number(get("geom_rate", get("baro_rate", get("vert_rate"))), -4e4, 4e4) * FOOT_M / 60,
        BOUNDS_M.get(number(get("nac_p"), 1, 11), nan),
    )


class AircraftJson(BroadcastReader):
    """The whole file, or one aircraft to a line, as readsb's JSON port gives them."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self.quiet_s = HEARTBEATS_S if self.feed.connect else None

    def framer(self) -> Framer:
        return super().framer() if self.feed.connect else JsonValues(MAX_PAGE_BYTES)

    def read(self, message: Any) -> None:
        now_s, origin = number(message.get("now"), 0, 1e11), self.place.site.origin
        if isnan(now_s):
            raise UnusableError("it has no time in `now`, so it is not aircraft.json")
        self.timely(round(now_s * SECOND_NS))
        for aircraft in [message] if "hex" in message else message["aircraft"]:
            if type(aircraft) is not dict or not (address := text(aircraft.get("hex"))):
                self.outlet.count("rows_rejected")
                continue
            get = aircraft.get
            if (
                self.in_reach(number(get("lat"), -90, 90), number(get("lon"), -180, 180))
                and number(get("seen_pos", 0), 0, 1e6) < STALE_S
                and (fix := fix_of(aircraft, now_s, origin))
            ):
                kind = "drone" if get("category") == _UNMANNED else "aircraft"
                who = self.hear(address.upper(), kind)  # type: ignore[arg-type]
                who.name = text(get("flight"))
                self.locate(who, fix)


@dataclass(slots=True)
class _Lines:
    """An aircraft's newest lines of the kinds that come apart from its position."""

    name: bytes = b""
    velocity: list[bytes] | None = None
    velocity_ns: int = 0


class Sbs(BroadcastReader):
    quiet_s = HEARTBEATS_S

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._near: dict[bytes, _Lines] = {}

    def framer(self) -> Framer:
        return Lines(1024)

    def read(self, message: bytes) -> None:
        if message[:4] != b"MSG,":
            if message.strip() and message[:4] not in (b"SEL,", b"ID,,", b"AIR,", b"STA,", b"CLK,"):
                raise UnusableError("a line is not SBS-1")
            return
        fields = message.split(b",")
        if len(fields) < 22 or message.find(b"MSG,", 4) > 0:
            raise UnusableError("a line is cut short")
        if fields[14] and fields[1] != b"2":  # that kind is a position on the ground
            self._position(fields)
        elif known := self._near.get(fields[4]):
            if fields[12]:
                known.velocity, known.velocity_ns = fields, self.now_ns
            known.name = fields[10] or known.name

    def _position(self, fields: list[bytes]) -> None:
        lat_deg, lon_deg = float(fields[14]), float(fields[15])
        if not self.in_reach(lat_deg, lon_deg) or fields[21].strip() in (b"-1", b"1"):
            return
        if not (is_place(lat_deg, lon_deg) and fields[4]):
            raise UnusableError("a line has no address, or no real place")
        known = self._near.pop(fields[4]) if fields[4] in self._near else _Lines()
        self._near[fields[4]] = known
        if len(self._near) > MAX_AIRCRAFT:
            del self._near[next(iter(self._near))]
        altitude_ft = _value(fields[11], -3000, 300_000)
        height_m = altitude_ft * FOOT_M
        if not fields[11].endswith(b"H"):
            height_m = pressure_height_m(altitude_ft, self.place.site.origin)
        speed_mps = course_deg = climb_mps = nan
        if (moving := known.velocity) and self.now_ns - known.velocity_ns < 5 * SECOND_NS:
            speed_mps, course_deg = (
                _value(moving[12], 0, 4000) * KNOT_MPS,
                _value(moving[13], 0, 360),
            )
            climb_mps = _value(moving[16], -4e4, 4e4) * FOOT_M / 60
        clock = fields[7]
        seconds = 60 * _value(clock[3:5], 0, 59) + _value(clock[6:], 0, 61)
        time_ns = stated_or_now(self.now_ns, seconds, _ZONE_S)
        who = self.hear(text(fields[4].decode()).upper(), "aircraft")
        who.name = text((fields[10] or known.name).decode(errors="replace"))
        self.locate(who, Fix(time_ns, lat_deg, lon_deg, height_m, speed_mps, course_deg, climb_mps))


def _value(field: bytes, low: float, high: float) -> float:
    """readsb marks a height or a climb that is geometric with an H."""
    return number(field.rstrip(b"H").decode("latin-1"), low, high)
