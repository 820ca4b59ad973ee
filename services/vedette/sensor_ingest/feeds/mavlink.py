"""MAVLink 1 and 2, for the positions of the site's own vehicles. Nothing is ever sent."""

import re
from collections import defaultdict
from math import atan2, degrees, hypot, inf
from typing import Any

from pymavlink.dialects.v20 import common

from vedette.framing import Framer, Frames
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, Fix, is_place
from vedette.sensor_ingest.feeds.values import Uptime, number
from vedette.sensor_ingest.source import Outlet

_HEADER = re.compile(rb"\xfe[\0-\xff]{2}|\xfd[\0-\xff][\0\x01]")
_MAX_PACKET_BYTES = 280


def _size(header: bytes) -> int:
    """Version 2 has a longer header, and may be signed."""
    return header[1] + (8 if header[0] == 0xFE else 12 + 13 * header[2])


class Mavlink(BroadcastReader):
    quiet_s = inf  # no vehicle need be flying

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._clocks = defaultdict[int, Uptime](Uptime)
        self._library = common.MAVLink(None)  # with no file, it cannot send

    def framer(self) -> Framer:
        # The library's own framer loses the good packets behind one that is cut short.
        return Frames(_MAX_PACKET_BYTES, _HEADER, 3, _size, self._decode)

    def _decode(self, packet: bytes) -> Any:
        try:
            message = self._library.decode(bytearray(packet))
        except common.MAVError:
            raise ValueError("it is not MAVLink, or fails its checksum") from None
        return None if isinstance(message, common.MAVLink_unknown) else message

    def read(self, message: Any) -> None:
        """ADSB_VEHICLE and Open Drone ID messages tell of other aircraft, and are passed over."""
        if not isinstance(message, common.MAVLink_global_position_int_message):
            return
        lat_deg, lon_deg, system = message.lat / 1e7, message.lon / 1e7, message.get_srcSystem()
        if not (is_place(lat_deg, lon_deg) and self.in_reach(lat_deg, lon_deg)):
            return
        clock, uptime_ns = self._clocks[system], message.time_boot_ms * 1_000_000
        clock.note(self.now_ns, uptime_ns)
        fix = Fix(
            clock.unix_ns(uptime_ns),
            lat_deg,
            lon_deg,
            self.ellipsoid_m(number(message.alt / 1000, -999, 30_000)),
            hypot(message.vx, message.vy) / 100,
            degrees(atan2(message.vy, message.vx)),  # north, east and down
            -message.vz / 100,
        )
        self.locate(self.hear(self.feed.vehicles.get(system, f"mavlink-{system}")), fix)
