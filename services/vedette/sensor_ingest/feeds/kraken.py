"""KrakenSDR's `DOA_value.html`: a line of comma-separated text for each channel with a signal."""

import json
from contextlib import suppress
from math import isnan

from vedette.framing import Framer, Lines
from vedette.sensor_ingest.feeds.reader import ForeignError, Reader, UnusableError
from vedette.sensor_ingest.feeds.values import LATE_NS, number
from vedette.sensor_ingest.source import Outlet, Seen

STATUS_S = 30  # it loses step for some seconds whenever it calibrates itself
NO_STATUS_S = 200
_CHANNELS = 16
_FIELDS = 13  # up to the one after the headings, so that a half-written number is never read


class Kraken(Reader):
    # With no signal its last line just stays, but it writes its status for every frame of samples.
    status_name = "status.json"
    quiet_s = NO_STATUS_S
    silence_hint = ", and with no status.json beside it a stalled receiver looks like a quiet one"

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._time_ns: int | None = None
        self._channels: list[str] = []  # that have been read at that time
        self._left_over = False
        self._status_ms: object = None

    def framer(self) -> Framer:
        return Lines(16_384)

    def read_status(self, page: bytes) -> None:
        with suppress(ValueError, LookupError, TypeError, RecursionError):  # it may be half written
            status = json.loads(page)
            time_ms, in_step = status["timestamp_ms"], status["daq_ok"]
            self.quiet_s = STATUS_S
            self.silence_hint = "" if in_step else ", and says that its receivers are out of step"
            if in_step and self._status_ms not in (None, time_ms):
                self.alive()
            self._status_ms = time_ms

    def read(self, message: bytes) -> None:
        fields = [field.strip() for field in message.decode("utf-8-sig").split(",", _FIELDS)]
        if fields == [""]:
            raise ForeignError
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
            raise ForeignError
        # The site's heading, which ingest adds, stands in for the array's own.
        heading_deg = 0 if self.sensor.heading_deg else number(fields[10], -360, 360)
        if isnan(azimuth_deg := number(fields[1], 0, 360) + heading_deg):
            raise UnusableError("a line has no bearing or no heading")
        self.add(time_ns, Seen(azimuth_deg))
        self._channels.append(channel)
