"""Remote ID as JSON: the WarDragon family, drone-mesh-mapper, and BlueMark's DroneScout."""

import re
from base64 import b64decode
from math import inf, nan
from typing import Any

from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, Fix, is_place
from vedette.sensor_ingest.feeds.open_drone_id import Report, read_broadcast, read_decoded
from vedette.sensor_ingest.feeds.reader import NO_HEARTBEATS, UnusableError
from vedette.sensor_ingest.feeds.values import BOUNDS_M, MILE_M, number, stated_or_now, text
from vedette.sensor_ingest.source import Outlet

MAX_ADDRESSES = 8192
VAGUE_SIGMAS = 6
HEARTBEATS_S = 200  # those receivers that send any, send one a minute
_NO_CONNECTION = ("udp", "mqtt", "serial")  # so only a message shows that the receiver lives
# Under these names a receiver reports its own place, for a signal that it could not decode.
_UNDECODED = ("drone-alert", "fpv-alert")
_NO_IDENTITY = {"", "unknown", "undefined", "none"}
_BLOCKS = {
    *("Basic ID", "Location/Vector Message", "System Message", "Self-ID Message"),
    *("Operator ID Message", "Authentication Message", "Frequency Message", "FPV Detection"),
    *("AUX_ADV_IND", "AdvData"),
}
_UNITS_M = {None: 1, "km": 1000, "nm": MILE_M}
_BOUND = re.compile(r"[< ]*(\d+(?:\.\d+)?) ?(km|nm)?", re.ASCII)
_BLUETOOTH = bytes.fromhex("16faff0d")  # service data of ASTM International: Open Drone ID


class RemoteId(BroadcastReader):
    quiet_s = inf

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        if self.feed.link in _NO_CONNECTION:
            self.quiet_s, self.silence_hint = HEARTBEATS_S, NO_HEARTBEATS
        # Who each radio address has said it is, and whether that is a serial number.
        self._identities: dict[str, tuple[str, bool]] = {}

    def read(self, message: Any) -> None:
        parts = message if type(message) is list else [message]
        if any(not _BLOCKS.isdisjoint(part) for part in parts if type(part) is dict):
            self._use(blocks(parts))
            return
        for part in parts:
            body = part.get("data", part)
            if "UASdata" in body:
                report = Report(text(body.get("MAC address")))
                read_decoded(b64decode(body["UASdata"]), report)
                self._use(report)
            elif "DroneID" in body:
                for address, heard in body["DroneID"].items():
                    self._use(blocks([heard, {"MAC": address}]))
            elif "mac" in body or "drone_lat" in body:
                self._use(_mesh_mapper(body))
            elif "heartbeat" in body or "status" in body:
                self.quiet_s, self.silence_hint = HEARTBEATS_S, ""
            else:
                raise UnusableError("it is not Remote ID of any receiver that vedette knows")

    def _use(self, report: Report) -> None:
        if report.identity.startswith(_UNDECODED):
            self.hear("")
            return
        identity = self._identify(report)
        if not identity and is_place(report.lat_deg, report.lon_deg):
            identity = "unidentified"
        who = self.hear(identity)
        who.name = report.name or who.name
        if is_place(*report.pilot) and self.in_reach(*report.pilot):
            who.pilot = report.pilot
        # Such a height would part it from its sensed track, or lift it over a zone's ceiling.
        if report.height_bound_m > VAGUE_SIGMAS * self.sensor.sigma_m:
            report.height_m = nan
        self.locate(who, fix_of(report, self.now_ns))

    def _identify(self, report: Report) -> str:
        """Old Bluetooth sends identity and position apart, to be joined by their address."""
        address, known = report.address.upper(), self._identities
        if report.identity.lower() in _NO_IDENTITY:
            report.identity, report.is_serial = "", False
        if not address:
            return report.identity
        formerly, was_serial = known.pop(address, (address, False))
        if not report.identity or (was_serial and not report.is_serial):
            report.identity, report.is_serial = formerly, was_serial
        known[address] = report.identity, report.is_serial
        if len(known) > MAX_ADDRESSES:
            del known[next(iter(known))]
        # Not from one serial to another: that would let a forged frame take a track's name.
        if formerly != report.identity and not was_serial:
            self.rename(formerly, report.identity)
        return report.identity


def fix_of(report: Report, now_ns: int) -> Fix:
    """The standard's values for unknown all lie just outside these limits."""
    return Fix(
        stated_or_now(now_ns, report.hour_s if 0 <= report.hour_s <= 3600 else nan, 3600),
        report.lat_deg,
        report.lon_deg,
        report.height_m if -999 <= report.height_m <= 31_767 else nan,
        report.speed_mps if 0 <= report.speed_mps <= 254.25 else nan,
        report.course_deg if 0 <= report.course_deg <= 360 else nan,
        report.climb_mps if -62 <= report.climb_mps <= 62 else nan,
        report.bound_m,
    )


def blocks(parts: list[Any]) -> Report:
    """The WarDragon family's message: one object of blocks, or a list of them."""
    report = Report()
    for part in parts:
        if type(part) is not dict:  # its decoder writes null for a kind that it does not know
            continue
        for name, block in part.items():
            if name == "Location/Vector Message":
                report.lat_deg = number(block.get("latitude"), -90, 90)
                report.lon_deg = number(block.get("longitude"), -180, 180)
                report.height_m = number(block.get("geodetic_altitude"), -1e5, 1e5)
                report.bound_m = _bound_m(block.get("horizontal_accuracy"))
                report.height_bound_m = _bound_m(block.get("vertical_accuracy"))
                report.speed_mps = number(block.get("speed"), 0, 1e3)
                report.course_deg = number(block.get("direction"), 0, 1e3)
                report.climb_mps = number(block.get("vert_speed"), -1e3, 1e3)
                report.hour_s = _hour_s(block.get("timestamp"))
            elif name == "Basic ID":
                kind = block.get("id_type")
                report.identify(text(block.get("id")), kind == 1 or "Serial" in text(kind))
            elif name == "System Message":
                report.pilot = (
                    number(block.get("operator_lat", block.get("latitude")), -90, 90),
                    number(block.get("operator_lon", block.get("longitude")), -180, 180),
                )
            elif name == "Self-ID Message":
                report.name = text(block.get("text"))
            elif name == "AdvData":
                data = bytes.fromhex(block)
                read_broadcast(data[6:] if data[1:5] == _BLUETOOTH else data, report)
            elif name == "aext":
                report.address = text(block.get("AdvA")).partition(" ")[0] or report.address
            elif name == "MAC":
                report.address = text(block) or report.address
            if type(block) is dict and "MAC" in block:
                report.address = text(block["MAC"]) or report.address
    return report


def _bound_m(value: Any) -> float:
    """Such as `<10 m` or `< 0.3 NM`."""
    stated = _BOUND.match(text(value).lower())
    return min(float(stated[1]) * _UNITS_M[stated[2]], BOUNDS_M[1]) if stated else nan


def _hour_s(value: Any) -> float:
    if type(value) is str and " min " in value:
        minutes, _, seconds = value.partition(" min ")
        return 60 * number(minutes, 0, 60) + number(seconds, 0, 60)
    return number(value, 0, 3600)


def _mesh_mapper(body: dict[str, Any]) -> Report:
    return Report(
        address=text(body.get("mac")),
        identity=text(body.get("basic_id")),
        is_serial=True,
        lat_deg=number(body.get("drone_lat"), -90, 90),
        lon_deg=number(body.get("drone_long"), -180, 180),
        height_m=number(body.get("drone_altitude"), -1e5, 1e5),
        pilot=(number(body.get("pilot_lat"), -90, 90), number(body.get("pilot_long"), -180, 180)),
    )
