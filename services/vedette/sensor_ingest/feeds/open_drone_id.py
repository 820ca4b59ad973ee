"""Remote ID's own binary forms: as it is broadcast, and as opendroneid-core-c holds it decoded."""

import struct
from dataclasses import dataclass
from math import nan

from vedette.sensor_ingest.feeds.values import BOUNDS_M

MESSAGE_BYTES = 25
SERIAL = 1  # of the kinds of identity; 2 is a registration, 3 and 4 are binary
_BASIC, _LOCATION, _SELF, _SYSTEM, _PACK = 0, 1, 3, 4, 15
_ON_AIR = struct.Struct("<BBBbiiHHHBxH")
_HEIGHT_BOUNDS_M = dict(enumerate((150, 45, 25, 10, 3, 1), 1))  # by code
# ODID_UAS_Data, with two identities and sixteen pages of authentication.
_DECODED = struct.Struct("<" + "4xI21s3x" * 2 + "4xfffdd4xf8xII12xf640x4x24s4x8xdd60xBBB16xBB")


@dataclass(slots=True)
class Report:
    """What one message says, with the standard's own values for unknown, or NaN."""

    address: str = ""
    identity: str = ""
    is_serial: bool = False
    name: str = ""
    lat_deg: float = nan
    lon_deg: float = nan
    height_m: float = nan
    bound_m: float = nan  # 95% of its level errors are smaller
    height_bound_m: float = nan  # likewise
    speed_mps: float = nan
    course_deg: float = nan
    climb_mps: float = nan
    hour_s: float = nan
    pilot: tuple[float, float] = (nan, nan)

    def identify(self, identity: str, is_serial: bool) -> None:
        """Of an aircraft's two identities, the serial number is the one that sites list."""
        if identity and (not self.identity or (is_serial and not self.is_serial)):
            self.identity, self.is_serial = identity, is_serial


def read_broadcast(data: bytes, report: Report) -> None:
    """One message, or a pack of them."""
    if data[0] >> 4 == _PACK:
        size, count, data = data[1], data[2], data[3:]
    else:
        size, count = MESSAGE_BYTES, 1
    if size != MESSAGE_BYTES or len(data) < size * count:
        raise ValueError("not whole messages")
    for at in range(0, size * count, size):
        kind, body = data[at] >> 4, data[at + 1 : at + size]
        if kind == _BASIC:
            report.identify(_identity(body[0] >> 4, body[1:21]), body[0] >> 4 == SERIAL)
        elif kind == _LOCATION:
            fields = _ON_AIR.unpack_from(body)
            flags, course, speed, climb, lat, lon, _, height, _, accuracies, tenths = fields
            report.bound_m = BOUNDS_M.get(accuracies & 15, nan)
            report.height_bound_m = _HEIGHT_BOUNDS_M.get(accuracies >> 4, nan)
            report.lat_deg, report.lon_deg = lat / 1e7, lon / 1e7
            report.height_m, report.hour_s = height / 2 - 1000, tenths / 10
            report.speed_mps = 63.75 + 0.75 * speed if flags & 1 else 0.25 * speed
            report.course_deg, report.climb_mps = course + 180 * (flags >> 1 & 1), climb / 2
        elif kind == _SELF:
            report.name = _words(body[1:])
        elif kind == _SYSTEM:
            lat, lon = struct.unpack_from("<ii", body, 1)
            report.pilot = lat / 1e7, lon / 1e7


def read_decoded(data: bytes, report: Report) -> None:
    """BlueMark's receivers send this as `UASdata`."""
    fields = _DECODED.unpack_from(data)
    first, second, located, described, piloted = fields[-5:]
    for valid, kind, identity in ((first, *fields[:2]), (second, *fields[2:4])):
        if valid:
            report.identify(_identity(kind, identity[:20]), kind == SERIAL)
    if located:
        report.course_deg, report.speed_mps, report.climb_mps = fields[4:7]
        report.lat_deg, report.lon_deg, report.height_m = fields[7:10]
        report.bound_m = BOUNDS_M.get(fields[10], nan)
        report.height_bound_m, report.hour_s = _HEIGHT_BOUNDS_M.get(fields[11], nan), fields[12]
    if described:
        report.name = _words(fields[13])
    if piloted:
        report.pilot = fields[14:16]


def _words(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode("ascii", "replace").strip()


def _identity(kind: int, padded: bytes) -> str:
    return _words(padded) if kind < 3 else padded.rstrip(b"\0").hex()
