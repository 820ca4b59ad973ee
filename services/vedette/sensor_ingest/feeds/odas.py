"""ODAS's tracked or potential sources: directions of any sound, dated by a count of audio hops."""

from math import atan2, degrees, hypot
from typing import Any

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.reader import Reader, UnusableError
from vedette.sensor_ingest.feeds.values import LATE_NS, Uptime, number
from vedette.sensor_ingest.source import Outlet, Seen

MIN_ACTIVITY = 0.1  # below this, ODAS is coasting a source that has fallen silent
MIN_ENERGY = 0.3  # it always lists potential sources, even in silence


class Odas(Reader):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._hop_ns = self.feed.hop_samples / self.feed.sample_rate_hz * SECOND_NS
        self._scans: list[tuple[int, list[Seen]]] = []
        self.connected()

    def connected(self) -> None:
        self._clock, self._period = Uptime(), -1

    def read(self, message: Any) -> None:
        if type(hops := message["timeStamp"]) is not int or not 0 <= hops < 2**48:
            raise UnusableError("its timeStamp is not a count of hops")
        uptime_ns, sources = round(hops * self._hop_ns), list(message["src"])
        self._clock.note(self.now_ns, uptime_ns)
        # ODAS has filtered them, so more than the sensor's rate would only count twice.
        if (period := int(uptime_ns * self.sensor.rate_hz / SECOND_NS + 1e-6)) != self._period:
            self._scans.append((uptime_ns, [seen for s in sources if (seen := _direction(s))]))
            self._period = period

    def flush(self) -> None:
        """The newest of a batch has waited least, so it dates the others."""
        scans, self._scans = self._scans, []
        for uptime_ns, directions in scans:
            time_ns = self._clock.unix_ns(uptime_ns)
            if not -LATE_NS < self.now_ns - time_ns < 2 * LATE_NS:
                self.outlet.count("scans_too_late")
                continue
            for seen in directions or [None]:  # type: ignore[list-item]
                self.add(time_ns, seen)
        super().flush()


def _direction(source: dict[str, Any]) -> Seen | None:
    """x is right, y is forward and z is up, as in `microphones_m`."""
    if source.get("id") == 0 or source.get("activity", 1) < MIN_ACTIVITY:
        return None
    if source.get("E", 1) < MIN_ENERGY:
        return None
    right, forward, up = (number(source[axis], -1, 1) for axis in "xyz")
    if not 0.9 < hypot(right, forward, up) < 1.1:
        raise UnusableError("a source is not a unit vector")
    return Seen(degrees(atan2(right, forward)), degrees(atan2(up, hypot(right, forward))))
