"""A scout's poses, live, by the feeds' readers. Nothing is ever sent to a vehicle."""

from collections import defaultdict
from datetime import datetime
from math import inf, nan
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

from vedette.lookout.poses import ATTITUDE_GAP_NS, Poses, attitude
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, is_place
from vedette.sensor_ingest.feeds.gpsd import Gpsd
from vedette.sensor_ingest.feeds.mavlink import Mavlink
from vedette.sensor_ingest.feeds.reader import UnusableError
from vedette.sensor_ingest.feeds.values import Uptime, number
from vedette.sensor_ingest.source import Outlet

FIX_NS = 3 * SECOND_NS  # for which a receiver's word that it has a fix stands
_RECKONED = (5, 6)  # gpsd's statuses for dead reckoning


class Telemetry(BroadcastReader):
    def __init__(self, outlet: Outlet, poses: Poses, gimbal: bool) -> None:
        super().__init__(outlet)
        self._poses, self._gimbal = poses, gimbal
        self._own_clocks = defaultdict[str, Uptime](Uptime)
        self._last_ns: dict[str, int] = {}

    def _dated(self, kind: str, own_ns: int) -> int:
        """By its own clock, tied to ours by its quickest arrival. A repeat is no new reading."""
        if self._last_ns.get(kind) == own_ns:
            raise UnusableError("it repeats the one before")
        self._last_ns[kind] = own_ns
        self._own_clocks[kind].note(self.now_ns, own_ns)
        return self._own_clocks[kind].unix_ns(own_ns)

    def _place(self, time_ns: int, lat_deg: float, lon_deg: float, height_m: float) -> None:
        if is_place(lat_deg, lon_deg):
            place_m = self.place.site.origin.frame.to_enu_m(lat_deg, lon_deg, height_m)
            self._poses.places.add(time_ns, place_m)


class MavlinkPoses(Telemetry, Mavlink):
    _fixed_ns = _headed_ns = -inf
    _heading_deg = nan
    _systems = frozenset[int]()

    def read(self, message: Any) -> None:
        kind = message.get_type()
        if kind not in _WANTED or not self._is_ours(message.get_srcSystem()):
            return
        if kind == "ATTITUDE" and message.get_srcComponent() in _GIMBALS:
            return  # some gimbals give their own attitude so, under the vehicle's system id
        if kind == "GPS_RAW_INT":
            fixed = message.fix_type >= common.GPS_FIX_TYPE_3D_FIX
            self._fixed_ns = self.now_ns if fixed else -inf
            return
        time_ns = self._dated(kind, message.time_boot_ms * 10**6)
        if kind == "GLOBAL_POSITION_INT":
            if self.now_ns - self._fixed_ns <= FIX_NS:  # an autopilot reckons on without one
                height_m = self.ellipsoid_m(message.alt / 1000)
                self._place(time_ns, message.lat / 1e7, message.lon / 1e7, height_m)
        elif kind == "ATTITUDE":
            turn = attitude(degrees := np.degrees((message.yaw, message.pitch, message.roll)))
            self._heading_deg, self._headed_ns = degrees[0], time_ns
            if not self._gimbal:
                self._poses.attitudes.add(time_ns, turn.as_quat())
        elif self._gimbal and not message.failure_flags & ~_AT_A_LIMIT:
            self._read_gimbal(time_ns, message)

    def _is_ours(self, system: int) -> bool:
        if self.feed.vehicles:
            return self.feed.vehicles.get(system) == self.sensor.id
        self._systems |= {system}
        if len(self._systems) > 1:
            hint = f"vehicles: {{{system}: {self.sensor.id}}}"
            raise UnusableError(f"it carries several vehicles; name the scout's, as in {hint}")
        return True

    def _read_gimbal(self, time_ns: int, message: Any) -> None:
        w, north, east, down = message.q
        turn = Rotation.from_quat((east, north, -down, w))
        if message.flags & _FROM_NOSE or not message.flags & _FROM_NORTH:
            if abs(time_ns - self._headed_ns) > ATTITUDE_GAP_NS:
                return
            turn = attitude((self._heading_deg, 0, 0)) * turn
        self._poses.attitudes.add(time_ns, turn.as_quat())


class GpsdPoses(Telemetry, Gpsd):
    def read(self, message: Any) -> None:
        get, kind = message.get, message["class"]
        if kind not in ("TPV", "ATT"):
            return
        own_s = datetime.fromisoformat(message["time"]).timestamp() if "time" in message else None
        if kind == "ATT":
            degrees = [number(get(key), -360, 360) for key in ("heading", "pitch", "roll")]
            if np.isnan(degrees).any():
                raise UnusableError("its ATT lacks the heading, the pitch or the roll")
            time_ns = self.now_ns if own_s is None else self._dated(kind, round(own_s * SECOND_NS))
            self._poses.attitudes.add(time_ns, attitude(degrees).as_quat())
        elif own_s and get("mode") == 3 and get("status") not in _RECKONED:
            place = number(get("lat"), -90, 90), number(get("lon"), -180, 180)
            time_ns = self._dated(kind, round(own_s * SECOND_NS))
            self._place(time_ns, *place, self._height_m(message))

    def each_second(self) -> None:
        """A lost fix shows in the pictures that it costs."""


READERS: dict[str, type[Telemetry]] = {"mavlink": MavlinkPoses, "gpsd": GpsdPoses}
_WANTED = ("GPS_RAW_INT", "GLOBAL_POSITION_INT", "ATTITUDE", "GIMBAL_DEVICE_ATTITUDE_STATUS")
_GIMBALS = (
    common.MAV_COMP_ID_GIMBAL,
    *range(common.MAV_COMP_ID_GIMBAL2, common.MAV_COMP_ID_GIMBAL6 + 1),
)
_FROM_NOSE = common.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
_FROM_NORTH = common.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | common.GIMBAL_DEVICE_FLAGS_YAW_LOCK
_AT_A_LIMIT = 0b111  # of roll, pitch or yaw: the angles that it gives are still true
