"""KrakenSDR's `DOA_value.html`: a line of comma-separated text for each channel with a signal."""

from math import inf, isnan

from vedette.framing import Framer, Lines
from vedette.sensor_ingest.feeds.reader import Reader, UnusableError
from vedette.sensor_ingest.feeds.values import LATE_NS, number
from vedette.sensor_ingest.source import Outlet, Seen

_CHANNELS = 16
_FIELDS = 13  # up to the one after the headings, so that a half-written number is never read


class Kraken(Reader):
    quiet_s = inf  # with no signal, its last line just stays

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._time_ns: int | None = None
        self._channels: list[str] = []  # that have been read at that time
        self._left_over = False

    def framer(self) -> Framer:
        return Lines(16_384)

    def read(self, message: bytes) -> None:
        fields = [field.strip() for field in message.decode("utf-8-sig").split(",", _FIELDS)]
        if fields == [""]:
            return
        if fields[0].startswith("<"):
            raise UnusableError("it is not text; set its DoA data format to Kraken App")
        if len(fields) < _FIELDS:
            raise UnusableError("a line is cut short")
        time_ns, channel = int(fields[0]) * 1_000_000, fields[4]
        if time_ns != self._time_ns:
            # What stands there at the start may be the last word on a signal that is long gone.
            late = time_ns + self.outlet.offset_ns < self.now_ns - LATE_NS
            self._left_over = late and self._time_ns is None
            self._time_ns, self._channels = time_ns, []
        if self._left_over or channel in self._channels or len(self._channels) == _CHANNELS:
            return
        # The site's heading, which ingest adds, stands in for the array's own.
        heading_deg = 0 if self.sensor.heading_deg else number(fields[10], -360, 360)
        if isnan(azimuth_deg := number(fields[1], 0, 360) + heading_deg):
            raise UnusableError("a line has no bearing or no heading")
        self.add(time_ns, Seen(azimuth_deg))
        self._channels.append(channel)
