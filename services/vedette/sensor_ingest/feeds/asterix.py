"""ASTERIX category 048: the plots and tracks of one radar."""

import json
import re
from collections import deque
from math import asin, degrees, isnan, nan
from typing import Any

from pyasteryx import AsteryxError, Decoder, SpecRegistry
from pyasteryx.spec.loader import category_from_dict, iter_bundled_paths

from vedette.framing import Framer, Frames
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.adsb import pressure_height_m
from vedette.sensor_ingest.feeds.broadcasts import CONFIDENCE
from vedette.sensor_ingest.feeds.reader import ForeignError, Reader
from vedette.sensor_ingest.feeds.values import FOOT_M, MILE_M, in_cycle
from vedette.sensor_ingest.source import Outlet, Seen

EARTH_RADIUS_M = 6_371_000
_PLOTS, _SERVICE = 48, 34
# Categories that share a radar's line, then a length that has room for a record and fits a packet.
_HEADER = re.compile(
    rb"[\x01\x02\x08\x0a\x15\x17\x22\x30\x3e\x3f\x41\xf0\xf7\xfd](?:\0[\x04-\xff]|[\x01-\x23][\0-\xff])"
)
_USED = {
    *("SAC", "SIC", "ToD", "TYP", "SIM", "RAB", "TST"),
    *("RHO", "THETA", "3D_Height", "V", "G", "FL", "ACAddr"),
}


def _decoder() -> Decoder:
    """The library has edition 1.21. Later ones only add extents, and the expansion field."""
    [path] = [path for category, _, path in iter_bundled_paths() if category == _PLOTS]

    def trimmed(part: dict[str, Any]) -> dict[str, Any]:
        if "fields" in part:
            part["fields"] = [field for field in part["fields"] if field["name"] in _USED]
        if "parts" in part:  # or an unknown extent would be read as the last known one
            part["parts"].append({"length": 1, "fields": []})
        return part

    spec = json.loads(path.read_bytes(), object_hook=trimmed)
    spec["items"].append({"format": "explicit", "id": "I048/RE", "name": "Reserved Expansion"})
    spec["uap"][27] = "I048/RE"
    return Decoder(SpecRegistry([category_from_dict(spec)]))


class Asterix(Reader):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self.from_north = True
        self._decoder, self._radar = _decoder(), self.feed.radar
        self._strangers_ns = deque([0] * 3, maxlen=3)  # one alone may be a damaged block
        self._height_m = float(self.place.site.origin.frame.to_geodetic(self.sensor.enu_m)[2])

    def framer(self) -> Framer:
        return Frames(65_535, _HEADER, 3, lambda header: int.from_bytes(header[1:]), self._decode)

    def _decode(self, block: bytes) -> list[dict[str, Any]] | None:
        if block[0] == _SERVICE and len(block) > 6 and block[3] & 0x80:
            # A north marker or the like shows only that its radar lives. Its first item says which.
            at = 4 + (block[3] & 1)
            return [{"I048/010": {"SAC": block[at], "SIC": block[at + 1]}}]
        if block[0] != _PLOTS:
            return None
        try:
            return [record.items for record in self._decoder.decode(block)]
        except AsteryxError:
            raise ValueError("a block is not of category 048") from None

    def read(self, message: list[dict[str, Any]]) -> None:
        ours = False
        for record in message:
            radar = record["I048/010"]["SAC"], record["I048/010"]["SIC"]
            self._radar = self._radar or radar
            if radar == self._radar:
                ours = True
                self._plot(record)
            elif self.feed.radar is None:
                self._strangers_ns.append(self.now_ns)
        if not ours:
            raise ForeignError

    def each_second(self) -> None:
        mixed = self.now_ns - self._strangers_ns[0] < 60 * SECOND_NS
        self.trouble("radars", "several radars share its feed; name one with `radar`" * mixed)

    def _plot(self, record: dict[str, Any]) -> None:
        kind = record.get("I048/020", {"TYP": int("I048/040" in record)})
        # No detection (a coasted track), or a simulated, test or monitoring target.
        if not kind["TYP"] or kind.get("SIM") or kind.get("TST") or kind.get("RAB"):
            return
        if "I048/040" not in record:
            self.skip("a report has no measured position, item 040")
            return
        range_m = record["I048/040"]["RHO"] * MILE_M
        if not 0 < range_m <= self.reach_m:
            return
        time_ns = self.now_ns
        if "I048/140" in record:
            time_ns = in_cycle(self.now_ns, record["I048/140"]["ToD"], 86_400)
        replied = kind["TYP"] > 1  # to secondary radar, so it carries a transponder
        seen = Seen(
            azimuth_deg=record["I048/040"]["THETA"] + self.feed.bearing_offset_deg,
            elevation_deg=self._elevation_deg(record, range_m),
            range_m=range_m,
            confidence=CONFIDENCE,
            label="aircraft" if replied else "",
            identity=record["I048/220"]["ACAddr"] if replied and "I048/220" in record else "",
        )
        self.add(time_ns, seen)

    def _elevation_deg(self, record: dict[str, Any], range_m: float) -> float:
        height_m, level = nan, record.get("I048/090")
        if "I048/110" in record:
            height_m = self.ellipsoid_m(record["I048/110"]["3D_Height"] * FOOT_M)
        elif level and not (level["V"] or level["G"]):  # neither unvalidated nor garbled
            height_m = pressure_height_m(100 * level["FL"], self.place.site.origin)
        sine = (height_m - self._height_m) / range_m - range_m / (2 * EARTH_RADIUS_M)
        return nan if isnan(sine) else degrees(asin(max(-1.0, min(sine, 1.0))))
