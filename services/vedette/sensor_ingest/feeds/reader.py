"""What every feed has in common: framing, counting what is unusable, scans, and silence.

A reader does no I/O. Its link hands it bytes with `take`, and calls `flush` after each batch.
"""

import asyncio
import logging
import struct
from collections.abc import Callable
from math import inf, isnan, nan
from operator import itemgetter
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from vedette.errors import InputError
from vedette.framing import Damage, Framer, JsonValues
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.link import Link
from vedette.sensor_ingest.lines import MAX_AHEAD_NS, MAX_BEHIND_NS
from vedette.sensor_ingest.source import Outlet, Seen, Source, SourceError
from vedette.site.feeds import LINKS

MAX_JSON_BYTES = 262_144
SAME_SCAN_NS = 5_000_000  # some sensors stamp each object of one scan as they send it
NO_HEARTBEATS = (
    ", and with no heartbeats a dead sensor looks like an empty sky. Have it send some, or set "
    "the feed's quiet_s"
)
_LINKS = {
    "connect": "sockets:Connect",
    "listen": "sockets:Listen",
    "udp": "sockets:Udp",
    "serial": "serial_port:SerialPort",
    "zmq": "zeromq:ZeroMq",
    "mqtt": "mqtt:Mqtt",
    "url": "web:Url",
    "file": "polling:File",
}
_FADE = 0.9  # of the tallies of usable and unusable messages, each second
_LOG_EVERY_NS = 60 * SECOND_NS
# What code that expects one shape of message raises on another.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error)

log = logging.getLogger(__name__)


class UnusableError(Exception):
    """A message is skipped. The text says why, and may go into an alert."""


class ForeignError(Exception):
    """A message is sound, but no sign of this sensor's life: it is another's, say."""


class Reader(Source):
    """A format is a subclass with `read`, and a `framer` unless it is JSON."""

    watched = False
    # How long it may say nothing. None: the site's `sensor_silent_s`, for one that never rests.
    quiet_s: float | None = None
    silence_hint = ""  # added to that fault, if silence may also be an empty sky
    greeting: ClassVar[bytes] = b""  # sent to a server on connecting
    status_name: ClassVar[str] = ""  # of a page beside a polled one, for `read_status`

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        site, sensor = self.place.site, self.sensor
        assert sensor.feed is not None
        if sensor.feed.link is None:
            raise InputError(f"format {sensor.feed.format} needs one of {', '.join(LINKS)}")
        self.feed = sensor.feed
        self.now_ns = outlet.now_ns()  # when the message in hand arrived
        self.reply: Callable[[bytes], None] = lambda _: None  # to its sender, over TCP
        self.from_north = False  # its bearings are not to be turned by the sensor's mounting
        # Beyond this, no sensor of the site could see what it reports.
        places_m = np.array([each.enu_m for each in site.sensors]) - sensor.enu_m
        ranges_m = [each.max_range_m for each in site.sensors]
        self.reach_m = float((np.linalg.norm(places_m, axis=1) + ranges_m).max())
        self._silent_s = site.alerts.silence_s(sensor.rate_hz)
        self._period_ns = round(SECOND_NS / sensor.rate_hz)
        self._rows: list[tuple[int, Seen | None]] = []
        self._places: list[tuple[int, float, float, float, Seen]] = []
        self._troubles: dict[str, str] = {}
        self._usable = self._unusable = 0.0
        self._last_reason = ""
        self._heard_ns: int | None = None
        self._made_ns = self._rows_ns = self._looked_ns = self._log_after_ns = self.now_ns
        link = resolve_name(f"{__package__}.{_LINKS[sensor.feed.link]}")
        self.link: Link = link(self)

    def framer(self) -> Framer:
        """A new one for each connection, datagram or page."""
        return JsonValues(MAX_JSON_BYTES)

    def read(self, message: Any) -> None:
        """Takes one of its framer's messages, and calls `add` or `add_place`.

        It raises `UnusableError`, or whatever nonsense makes it raise, to have it skipped.
        """
        raise NotImplementedError

    def read_retained(self, payload: bytes) -> None:
        """Takes an MQTT message that may be of any age."""

    def read_status(self, page: bytes) -> None:
        """Takes the page `status_name`, if there is one, and calls `alive` if that shows it."""

    def alive(self) -> None:
        self._heard_ns = self.outlet.now_ns()

    def connected(self) -> None:
        """A stream starts, so its sender may have started again."""

    def disconnected(self) -> None:
        """The TCP stream that `reply` answers has ended."""

    def each_second(self) -> None:
        """Called while the feed is alive."""

    def add(self, time_ns: int, seen: Seen | None = None) -> None:
        """One thing of the scan at this time, or with none, that the sensor looked."""
        self._rows.append((self.timely(time_ns), seen))

    def add_place(
        self, time_ns: int, lat_deg: float, lon_deg: float, height_m: float, seen: Seen
    ) -> None:
        """The same, by latitude, longitude and ellipsoid height, which may be NaN."""
        self._places.append((self.timely(time_ns), lat_deg, lon_deg, height_m, seen))

    def timely(self, time_ns: int) -> int:
        ahead_ns = time_ns + self.outlet.offset_ns - self.now_ns
        if -MAX_BEHIND_NS <= ahead_ns <= MAX_AHEAD_NS:
            return time_ns
        side = "ahead of" if ahead_ns > 0 else "over a minute behind"
        raise UnusableError(f"its clock is {side} the node's")

    def ellipsoid_m(self, sea_level_m: float) -> float:
        separation_m = self.place.site.origin.geoid_separation_m
        if separation_m is None and not isnan(sea_level_m):
            self.trouble("geoid", "its sea-level heights need origin.geoid_separation_m")
        return nan if separation_m is None else sea_level_m + separation_m

    def trouble(self, subject: str, problem: str) -> None:
        """Starts or, given no problem, ends one reason not to rely on this sensor."""
        if problem:
            self._troubles[subject] = problem
        elif self._troubles.pop(subject, None) is None:
            return
        self.outlet.degraded("; ".join(self._troubles.values()))

    def take(self, data: bytes, framer: Framer | None = None, last: bool = False) -> bool:
        """The next piece of a framer's stream; or with no framer, a whole datagram or page.

        Returns whether any of it was usable.
        """
        self.now_ns, usable = self.outlet.now_ns(), 0
        for message in (framer or self.framer()).split(data, last or framer is None):
            try:
                if isinstance(message, Damage):
                    raise UnusableError(message.reason)
                self.read(message)
                usable += 1
            except UnusableError as error:
                self.skip(str(error))
            except ForeignError:
                pass
            except _NONSENSE:
                self.skip(f"it is not {self.feed.format} as vedette knows it")
        if usable:
            self._usable += usable
            self._heard_ns = self.now_ns
            self.outlet.count("messages", usable)
        return usable > 0

    def skip(self, reason: str) -> None:
        self._unusable += 1
        self._last_reason = reason
        self.outlet.count("messages_rejected")
        if self.now_ns >= self._log_after_ns:
            self._log_after_ns = self.now_ns + _LOG_EVERY_NS
            log.warning("sensor %s: a message is skipped: %s", self.sensor.id, reason)

    def flush(self) -> None:
        """Hands over what has been added, as scans."""
        rows, self._rows = self._rows, []
        if self._places:
            rows += self._placed()
        if not rows:
            return
        scans: list[tuple[int, list[Seen]]] = []
        for time_ns, seen in sorted(rows, key=itemgetter(0)):
            if not scans or time_ns - scans[-1][0] > SAME_SCAN_NS:
                scans.append((time_ns, []))
            if seen is not None:
                scans[-1][1].append(seen)
        self._rows_ns = self.now_ns
        self.outlet.scans(scans, from_north=self.from_north)

    def _placed(self) -> list[tuple[int, Seen]]:
        times_ns, lat_deg, lon_deg, height_m, things = zip(*self._places, strict=True)
        self._places, origin, unknown = [], self.place.site.origin, np.isnan(height_m)
        enu_m = origin.frame.to_enu_m(
            lat_deg, lon_deg, np.where(unknown, origin.height_m, height_m)
        )
        enu_m[unknown, 2] = nan
        return [
            (time_ns, Seen(*seen[:4], *place_m, *seen[7:]))
            for time_ns, seen, place_m in zip(times_ns, things, enu_m.tolist(), strict=True)
        ]

    async def run(self) -> None:
        began_ns, work = self.outlet.now_ns(), asyncio.create_task(self.link.serve())
        try:
            while not (await asyncio.wait([work], timeout=1))[0]:
                self.tick(began_ns)
            work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    def tick(self, began_ns: int) -> None:
        """Once a second: says that it looked and saw nothing, but only if it is known to live."""
        now_ns = self.now_ns = self.outlet.now_ns()
        self._weigh()
        quiet_s = self.feed.quiet_s or self.quiet_s or self._silent_s
        # One that may rest for longer than a sensor may be silent has the benefit of the doubt.
        presumed_ns = self._made_ns if quiet_s > self._silent_s else -inf
        quiet_ns, heard_ns = quiet_s * SECOND_NS, self._heard_ns or presumed_ns
        if (absence := self.link.absence(now_ns)) is not None:
            if absence:
                self.outlet.failed(absence)
        elif now_ns - heard_ns < quiet_ns or quiet_s == inf:
            self.each_second()
            rested = now_ns - self._rows_ns > 1.5 * self._period_ns
            if rested and now_ns - self._looked_ns > 0.9 * self._period_ns:
                self._looked_ns = now_ns
                self.outlet.scan(now_ns - self.outlet.offset_ns)
        elif now_ns - max(heard_ns, began_ns) >= quiet_ns:
            problem = f"it has sent nothing for {quiet_s:g} s{self.silence_hint}"
            if self._unusable > 0.5:
                problem = f"it sends nothing usable: {self._last_reason}"
            self.outlet.failed(problem)
            if not self.link.passive:
                raise SourceError(problem)

    def _weigh(self) -> None:
        """A stream of nonsense, or of wrong times, must not pass for an empty sky."""
        if self._unusable > max(self._usable, 2.5) and "unusable" not in self._troubles:
            self.trouble("unusable", f"most of what it sends is unusable: {self._last_reason}")
        elif self._unusable < max(self._usable / 2, 0.5):
            self.trouble("unusable", "")
        self._usable *= _FADE
        self._unusable *= _FADE
