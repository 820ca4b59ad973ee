"""What a microphone, a camera or a feed's adapter is to sensor-ingest.

A `Source` reads one sensor and hands what it finds to its `Outlet`. `sources` runs it, tries again
when it fails, and reports its health. Other packages name theirs in the entry-point group
`vedette.feeds`.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np

from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.messages.sensing import (
    CLASSES,
    CONDITION,
    OBSERVATION,
    Health,
    Readings,
    SourceHealth,
    blank_observations,
)
from vedette.messages.twin import SensorTask
from vedette.runtime.edge import Place
from vedette.sensor_ingest.pacing import Pacer
from vedette.site.sensor import Sensor
from vedette.tables.rules import LIMITS, NEEDS, clock_offsets_ns, shortened

MAX_SCAN_ROWS = 4096
MAX_WAITING = 256  # messages on their way from a source's threads to the loop


class SourceError(Exception):
    """Why a sensor cannot be read. Its text goes into an alert, so it never holds a secret."""


class Seen(NamedTuple):
    """One thing in a scan, as in `observations.csv`. NaN means not measured."""

    azimuth_deg: float = nan  # in the sensor's own frame; any turn is taken modulo 360
    elevation_deg: float = nan
    range_m: float = nan
    range_rate_mps: float = nan
    east_m: float = nan
    north_m: float = nan
    up_m: float = nan
    sigma_deg: float = nan
    confidence: float = nan
    label: str = ""  # drone, bird or aircraft
    identity: str = ""
    sigma_m: float = nan  # a position's own error, on each level axis


# Each number's place and limits, and the place of the one that it needs, or else its own.
_CHECKS = [
    (at, *(LIMITS[name] if at else (-1e6, 1e6)), Seen._fields.index(dict(NEEDS).get(name, name)))
    for at, name in enumerate(Seen._fields)
    if name in LIMITS
]
_CLASS_INDEX = {name: index for index, name in enumerate(CLASSES)}


class Outlet:
    """A source's way into the node. Every method may be called from any thread."""

    def __init__(
        self, place: Place, sensor: Sensor, feed: Callable[[Message], None], counts: Counter[str]
    ) -> None:
        self.place, self.sensor = place, sensor
        self.index = place.site.sensor_index[sensor.id]
        self.now_ns = place.now_ns
        self.offset_ns = int(clock_offsets_ns(place.site)[self.index])  # ingest adds it to times
        # The node's newest picture. The edge replaces it whole, so a thread may read it.
        self.tracks: Tracks | None = None
        self.pacer = Pacer(sensor)
        self.scanned_ns: int | None = None
        self.trusted_ns = 0  # before then, a scan does not end a failure
        self._load_due_ns = 0
        self._feed, self._counts = feed, counts
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._room = threading.Semaphore(MAX_WAITING)
        self._failure = self._degradation = self._defect = ""

    def turn(self) -> SensorTask | None:
        """Ask before each scan's heavy work: the twin's task for it, or None to skip it."""
        return self.pacer.turn(self.now_ns())

    def spent(self, cpu_s: float) -> None:
        """What one processed scan cost, so that the twin can share out the node's cores."""
        self.pacer.spent(cpu_s)
        if (now_ns := self.now_ns()) >= self._load_due_ns:
            self._load_due_ns = now_ns + SECOND_NS
            self._tell_health()

    def scan(self, time_ns: int, seen: Iterable[Seen] = ()) -> None:
        """One whole scan, at the sensor's own Unix time. An empty one says that it looked."""
        self.scans([(time_ns, seen)])

    def scans(self, scans: Iterable[tuple[int, Iterable[Seen]]], from_north: bool = False) -> None:
        """Several, oldest first. `from_north` keeps the sensor's mounting from being applied."""
        rows, identities, index = list[tuple[float, ...]](), [], self.index
        for time_ns, seen in scans:
            first = len(rows)
            for thing in seen:
                if len(rows) - first == MAX_SCAN_ROWS or not _possible(thing):
                    self.count("rows_rejected")
                    continue
                if thing.identity and (identity := shortened(thing.identity)):
                    identities.append((len(rows), identity))
                label = _CLASS_INDEX.get(thing.label, -1)
                sigma = thing.sigma_deg if isnan(thing.east_m) else thing.sigma_m
                measures = thing[0] % 360 % 360, *thing[1:7], nan, sigma
                confidence = thing.confidence if label >= 0 else nan
                rows.append((time_ns, *measures, confidence, index, -1, label))
            if len(rows) == first:
                rows.append((time_ns, *[nan] * 10, index, -1, -1))
        packed = np.array(rows, OBSERVATION)
        self.scanned_ns = self.now_ns()
        self.send(Readings(rows=packed, identities=tuple(identities), from_north=from_north))
        if self._failure and self.scanned_ns >= self.trusted_ns:
            self.failed("")

    def conditions(
        self,
        time_ns: int,
        *,
        wind_mps: float = nan,
        light_lux: float = nan,
        backlit: bool | None = None,
    ) -> None:
        """The wind and light where the sensor stands."""
        levels = {"wind_mps": wind_mps, "light_lux": light_lux}
        if any(level < LIMITS[k][0] or level > LIMITS[k][1] for k, level in levels.items()):
            self.count("rows_rejected")
        elif backlit is not None or not all(map(isnan, levels.values())):
            row = (time_ns, wind_mps, light_lux, self.index, -1 if backlit is None else backlit)
            self.send(Readings(rows=blank_observations(0), conditions=np.array([row], CONDITION)))

    def degraded(self, problem: str) -> None:
        """It runs, but is not to be relied on: "its picture is frozen". No problem ends that."""
        if problem != self._degradation:
            self._degradation = problem
            self._tell_health()

    def worn(self, problem: str) -> None:
        """It can be relied on, but needs mending: a health alert that leaves it its coverage."""
        if problem != self._defect:
            self._defect = problem
            self._tell_health()

    def failed(self, problem: str) -> None:
        """It cannot be read. A source just raises; steady scans end the failure."""
        if problem != self._failure:
            self._failure = problem
            self._tell_health()

    def count(self, event: str, times: int = 1) -> None:
        """For Prometheus, under a fixed name, with the sensor as a label."""
        name = f"source_{event}{{sensor={self.sensor.id}}}"
        if name in self._counts or threading.get_ident() == self._thread:
            self._counts[name] += times
        elif not self._loop.is_closed():  # the loop may be going through the names just now
            self._loop.call_soon_threadsafe(self.count, event, times)

    def send(self, message: Message) -> None:
        """Hands any message to sensor-ingest's core."""
        if threading.get_ident() == self._thread:
            self._feed(message)
        elif self._room.acquire(blocking=False) and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._arrive, message)
        else:
            self.count("queue_overflow")

    def _arrive(self, message: Message) -> None:
        self._room.release()
        self._feed(message)

    def health(self) -> SourceHealth:
        health: Health = "failed" if self._failure else "degraded" if self._degradation else "ok"
        problem = " ".join((self._failure or self._degradation or self._defect).split())[:200]
        return SourceHealth(sensor=self.index, health=health, problem=problem, load=self.pacer.load)

    def _tell_health(self) -> None:
        if not self._loop.is_closed():  # never dropped, and read on arrival, so never out of order
            self._loop.call_soon_threadsafe(lambda: self._feed(self.health()))


class Source:
    """Made once, on a worker thread, so it may load a model. An `InputError` stops the service."""

    watched = True  # or else it judges its own silence

    def __init__(self, outlet: Outlet) -> None:
        self.outlet, self.sensor, self.place = outlet, outlet.sensor, outlet.place

    async def run(self) -> None:
        """Opens the sensor and reads it for ever, without blocking the loop.

        If it raises or returns, it is called again after a pause. It is cancelled at a stop, and
        when it has given no scan for the site's `sensor_silent_s`; so close in a `finally`.
        """
        raise NotImplementedError


def _possible(thing: Any) -> bool:
    for at, low, high, partner in _CHECKS:
        value = thing[at]
        if value == value and not (low <= value <= high and thing[partner] == thing[partner]):
            return False
    return True
