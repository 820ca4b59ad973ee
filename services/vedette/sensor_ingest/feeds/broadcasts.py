"""What the feeds of self-reported positions share: each fix used once, and who is being heard."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import cos, hypot, isnan, nan, radians, sin
from typing import NamedTuple

from vedette.geo import signed_deg
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import MAX_BROADCASTS, Broadcast, Heard, Kind
from vedette.sensor_ingest.feeds.reader import Reader
from vedette.sensor_ingest.source import Outlet, Seen
from vedette.tables.rules import shortened

MAX_TRANSMITTERS = MAX_BROADCASTS
CONFIDENCE = 0.95
PLACED_NS = 5 * SECOND_NS  # how long a fix speaks for its transmitter
SETTLE_NS = 3 * SECOND_NS // 2  # a newcomer's position may be in a frame yet to come
FORGET_NS = 120 * SECOND_NS
TENTH_NS = SECOND_NS // 10
DEGREE_M = 111_200  # of latitude, well enough to tell near from far
_BOUND_SIGMAS = 2.45
_SAME_M, _FASTEST_MPS, _MAX_PLACES = 100, 350, 4


class Fix(NamedTuple):
    """NaN means unknown."""

    time_ns: int
    lat_deg: float
    lon_deg: float
    height_m: float = nan  # above the ellipsoid
    speed_mps: float = nan  # over the ground
    course_deg: float = nan
    climb_mps: float = nan
    bound_m: float = nan  # a circle that holds 95% of its errors


@dataclass(slots=True)
class Transmitter:
    identity: str
    kind: Kind
    since_ns: int
    heard_ns: int
    seen: Seen
    name: str = ""
    pilot: tuple[float, float] | None = None  # latitude and longitude
    placed_ns: int | None = None
    untold: bool = True
    fixes: list[Fix] = field(default_factory=list)  # the last used, at each place that it claims


def is_place(lat_deg: float, lon_deg: float) -> bool:
    """Both zero is how most equipment says unknown."""
    return abs(lat_deg) <= 90 and abs(lon_deg) <= 180 and bool(lat_deg or lon_deg)


class BroadcastReader(Reader):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._frame = self.place.site.origin.frame
        self.lat_deg, self.lon_deg, _ = self._frame.to_geodetic(self.sensor.enu_m).tolist()
        self._east_m = DEGREE_M * cos(radians(self.lat_deg))
        self._spacing_ns = 0.7 * SECOND_NS / self.sensor.rate_hz
        self._transmitters: dict[str, Transmitter] = {}  # the longest unheard first
        self._renamed: list[tuple[Transmitter, str]] = []

    def in_reach(self, lat_deg: float, lon_deg: float) -> bool:
        return self._apart_m(lat_deg - self.lat_deg, lon_deg - self.lon_deg) < 1.1 * self.reach_m

    def hear(self, identity: str, kind: Kind = "drone") -> Transmitter:
        """A drone that is heard and gives no fix raises an advisory. It may have no identity."""
        now_ns, known = self.now_ns, self._transmitters
        if (who := known.pop(identity, None)) is None:
            if len(known) >= MAX_TRANSMITTERS:
                del known[next(iter(known))]
                self.outlet.count("transmitters_dropped")
            seen = Seen(label=kind, confidence=CONFIDENCE, identity=shortened(identity))
            who = Transmitter(seen.identity, kind, now_ns, now_ns, seen)
        known[identity] = who
        who.heard_ns, who.untold = now_ns, True
        return who

    def rename(self, formerly: str, identity: str) -> None:
        """A transmitter known by its address has said who it is."""
        if (past := self._transmitters.pop(formerly, None)) is not None:
            who = self.hear(identity, past.kind)
            who.name, who.pilot = who.name or past.name, who.pilot or past.pilot
            who.placed_ns, who.fixes = who.placed_ns or past.placed_ns, who.fixes or past.fixes
            if past.placed_ns is not None or self.now_ns - past.since_ns >= SETTLE_NS:
                self._renamed.append((who, past.identity))

    def locate(self, who: Transmitter, fix: Fix) -> None:
        """Uses a fix, unless it is out of reach, a repeat, or sooner than `rate_hz` allows."""
        if not (is_place(fix.lat_deg, fix.lon_deg) and self.in_reach(fix.lat_deg, fix.lon_deg)):
            return
        self.timely(fix.time_ns)
        who.placed_ns = self.now_ns
        # One identity in two places is two transmitters, and neither may hide the other.
        for at, last in enumerate(who.fixes):
            after_ns = fix.time_ns - last.time_ns
            apart_m = self._apart_m(fix.lat_deg - last.lat_deg, fix.lon_deg - last.lon_deg)
            if apart_m < _SAME_M + _FASTEST_MPS * abs(after_ns) / SECOND_NS:
                if -PLACED_NS < after_ns < self._spacing_ns:
                    return
                del who.fixes[at]
                break
        who.fixes = [*who.fixes[1 - _MAX_PLACES :], fix]
        seen = who.seen
        if not isnan(fix.bound_m):
            seen = seen._replace(sigma_m=fix.bound_m / _BOUND_SIGMAS)
        self.add_place(*self._on_a_tenth(fix), seen)

    def flush(self) -> None:
        renamed, self._renamed = self._renamed, []
        self._tell(renamed)
        super().flush()

    def each_second(self) -> None:
        known, news = self._transmitters, []
        for identity, who in list(known.items()):
            if self.now_ns - who.heard_ns > FORGET_NS:
                del known[identity]
            elif who.untold and self._placed_now(who):
                who.untold = False
                news += [(who, "")] * bool(who.name or who.pilot)
            elif who.untold and self.now_ns - who.since_ns >= SETTLE_NS * bool(identity):
                who.untold = False
                news += [(who, "")] * (who.kind == "drone")
        self._tell(news)

    def _placed_now(self, who: Transmitter) -> bool:
        return who.placed_ns is not None and who.heard_ns - who.placed_ns < PLACED_NS

    def _tell(self, news: list[tuple[Transmitter, str]]) -> None:
        if not news:
            return
        pilots = [who.pilot for who, _ in news if who.pilot]
        pilots_m: Iterator[list[float]] = iter(())
        if pilots:
            lat_deg, lon_deg = zip(*pilots, strict=True)
            pilots_m = iter(self._frame.to_enu_m(lat_deg, lon_deg, self._frame.height_m).tolist())
        broadcasts = [
            Broadcast(
                sensor_id=self.sensor.id,
                identity=who.identity,
                kind=who.kind,
                placed=self._placed_now(who),
                name=shortened(who.name),
                pilot_m=tuple(next(pilots_m)[:2]) if who.pilot else None,
                formerly=formerly,
            )
            for who, formerly in news[:MAX_BROADCASTS]
        ]
        self.outlet.send(Heard(broadcasts=tuple(broadcasts)))

    def _apart_m(self, north_deg: float, east_deg: float) -> float:
        return hypot(north_deg * DEGREE_M, signed_deg(east_deg) * self._east_m)

    def _on_a_tenth(self, fix: Fix) -> tuple[int, float, float, float]:
        """Fixes that share a time are one scan, and cross the mesh as one message."""
        over_ns = fix.time_ns % TENTH_NS
        if not over_ns or isnan(fix.speed_mps + fix.course_deg):
            return fix[:4]
        over_s, course = over_ns / SECOND_NS, radians(fix.course_deg)
        return (
            fix.time_ns - over_ns,
            fix.lat_deg - over_s * fix.speed_mps * cos(course) / DEGREE_M,
            fix.lon_deg - over_s * fix.speed_mps * sin(course) / self._east_m,
            fix.height_m - (0 if isnan(fix.climb_mps) else over_s * fix.climb_mps),
        )
