"""gpsd: a check on where a node stands, or the position of a drone that carries the receiver."""

from datetime import datetime
from math import hypot, isnan, nan
from typing import Any

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, Fix, is_place
from vedette.sensor_ingest.feeds.reader import ForeignError
from vedette.sensor_ingest.feeds.values import number
from vedette.sensor_ingest.source import Outlet

MOVED_M = 25  # or twice the error that the receiver states, if that is more
STEADY_NS = 10 * SECOND_NS
NO_FIX_NS = 60 * SECOND_NS


class Gpsd(BroadcastReader):
    greeting = b'?WATCH={"enable":true,"json":true}\n'

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._fixed_ns = self._agreed_ns = self.now_ns

    def read(self, message: Any) -> None:
        if message["class"] != "TPV":  # gpsd greets every client, even with no receiver
            raise ForeignError
        if message.get("mode") not in (2, 3):
            return
        get = message.get
        lat_deg, lon_deg = number(get("lat"), -90, 90), number(get("lon"), -180, 180)
        if not is_place(lat_deg, lon_deg):
            return
        height_m = self._height_m(message) if message["mode"] == 3 else nan
        if self.now_ns - self._fixed_ns > STEADY_NS:
            self._agreed_ns = self.now_ns
        self._fixed_ns = self.now_ns
        if self.feed.identity is None:
            self._check(lat_deg, lon_deg, height_m, message)
        elif "time" in message and self.in_reach(lat_deg, lon_deg):
            time_ns = round(datetime.fromisoformat(message["time"]).timestamp() * 1000) * 1_000_000
            motion = (number(get(key), -400, 400) for key in ("speed", "track", "climb"))
            fix = Fix(time_ns, lat_deg, lon_deg, height_m, *motion)
            self.locate(self.hear(self.feed.identity), fix)

    def each_second(self) -> None:
        lost = self.now_ns - self._fixed_ns > NO_FIX_NS
        self.trouble("fix", "it has no satellite fix" * lost)
        super().each_second()

    def _height_m(self, report: dict[str, Any]) -> float:
        if isnan(height_m := number(report.get("altHAE"), -999, 30_000)):
            return self.ellipsoid_m(number(report.get("altMSL", report.get("alt")), -999, 30_000))
        return height_m

    def _check(self, lat_deg: float, lon_deg: float, height_m: float, report: Any) -> None:
        origin = self.place.site.origin
        level_m = origin.height_m + self.sensor.enu_m[2] if isnan(height_m) else height_m
        east_m, north_m, up_m = origin.frame.to_enu_m(lat_deg, lon_deg, level_m) - self.sensor.enu_m
        across_m, upright_m = (
            max(MOVED_M, 2 * number(report.get(key), 0, 1e6)) for key in ("eph", "epv")
        )
        if hypot(east_m, north_m) > across_m:
            problem = "it is not where the site file says: it has moved, or its signal is false"
        elif abs(up_m) > upright_m:
            problem = "its height is not the site file's, which must be above the ellipsoid"
        else:
            problem, self._agreed_ns = "", self.now_ns
        self.trouble("place", problem * (self.now_ns - self._agreed_ns >= STEADY_NS))
