"""Threats that rest on broadcasts alone: a flood of drones, and those that are `unplaced`.

A flood is one threat, as grave as the worst of its members. It takes in no track that a sensor has
seen, that has an alert already, or that claims to be a friend, so it can hide none of those.
"""

from dataclasses import dataclass, field

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import BROADCASTERS_LAST_NS, FLOOD, Broadcasters
from vedette.messages.picture import Tracks, born_second
from vedette.messages.threat import Threat
from vedette.site.model import Site
from vedette.site.zone import Zone
from vedette.threat_assessor import wording
from vedette.threat_assessor.case import QUIET, WARNING
from vedette.threat_assessor.friends import Standing
from vedette.threat_assessor.unplaced import Unplaced

GATHER_NS = 1_200_000_000  # by then the first members have been judged
EBB_NS = 5 * SECOND_NS
LULL_NS = 15 * SECOND_NS  # a flood lasts while new members come this often
RECENT_NS = FLOOD * LULL_NS  # for so long, one that has gone still counts towards a slow flood


@dataclass
class Flood:
    subject: str
    since_ns: int
    high_ns: int  # when it was last over half its threshold
    grown_ns: int
    count: int = 0
    joined: int = 0
    zone: Zone | None = None
    sensor_ids: set[str] = field(default_factory=set)
    told: bool = False


class Hearsay:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._by_node: dict[str, tuple[int, Broadcasters]] = {}  # with when it lapses
        self._unplaced = Unplaced(site)
        self._flood: Flood | None = None
        self._unsensed = 0
        # When each identity was last a track that no sensor had seen, and that track's id.
        self._recent: dict[str, tuple[int, int]] = {}
        self._ended_s = -(2**62)  # when the last flood did
        self._due_ns = -(2**62)
        self.members: dict[int, None] = {}  # track ids, as an ordered set
        self.grown = False

    @property
    def active(self) -> bool:
        return bool(self._by_node or self._unplaced.subjects or self._flood)

    def take(self, now_ns: int, message: Broadcasters) -> None:
        if message.origin in self._site.neighbours:
            self._by_node[message.origin] = now_ns + BROADCASTERS_LAST_NS, message
            self._due_ns = min(self._due_ns, now_ns)

    def gather(self, picture: Tracks, cases: Records, standings: dict[int, Standing]) -> None:
        """Call before the rule, so that a new member never has an alert of its own."""
        unsensed = (cases["sensed"] == 0) & (picture.tracks["class_probability"][:, 2] < 0.5)
        ids = picture.tracks["track_id"].tolist()
        rows = [r for r in unsensed.nonzero()[0].tolist() if r in standings]
        rows = [row for row in rows if not standings[row].listed]
        self._unsensed = len(rows)
        time_ns = picture.time_ns
        if self._flood is None and (rows or self._recent):
            live = {standings[row].identity: (time_ns, ids[row]) for row in rows}
            count = self._count() + self._gone(time_ns, live, standings)
            if rows and count > FLOOD:
                self._flood = Flood(self._name(), time_ns, time_ns, time_ns)
                quiet = int((cases["level"][rows] == QUIET).sum())  # these join below
                self._flood.joined, self._recent = count - quiet, {}
        before, self.members = self.members, {}
        if self._flood:
            levels = cases["level"].tolist()
            self.members = {ids[r]: None for r in rows if ids[r] in before or levels[r] == QUIET}
            self._flood.sensor_ids |= {
                c.sensor_id for c in picture.claims if c.track_id in self.members
            }
        joined = len(self.members.keys() - before.keys())
        self.grown = joined > 0
        if self._flood and joined:
            self._flood.joined, self._flood.grown_ns = self._flood.joined + joined, time_ns
        for row, track_id in enumerate(ids if before else ()):
            if track_id in before and track_id not in self.members:
                cases["restate_s"][row] = 0

    def review(
        self,
        picture: Tracks,
        cases: Records,
        rows: dict[int, int],
        threats: list[Threat],
        lost: list[str],
    ) -> None:
        """Adds to `threats` and `lost`: on news, and once a second."""
        time_ns = picture.time_ns
        if not picture.claims:
            self._unsensed, self.members, self.grown = 0, {}, False
        graver = self._flood is not None and self._worsen(self._flood, time_ns, cases, rows)
        if time_ns < self._due_ns and not graver:
            return
        self._due_ns = time_ns + SECOND_NS
        self._by_node = {k: kept for k, kept in self._by_node.items() if kept[0] > time_ns}
        self._unplaced.review(picture, [roll for _, roll in self._by_node.values()], threats, lost)
        if (flood := self._flood) is None:
            return
        flood.count = max(flood.count, flood.joined, self._count())
        flood.high_ns = time_ns if self._count() > FLOOD // 2 else flood.high_ns
        if time_ns - flood.high_ns > EBB_NS and time_ns - flood.grown_ns > LULL_NS:
            self._flood, self._ended_s = None, time_ns // SECOND_NS
            lost.append(flood.subject)
        elif time_ns - flood.since_ns >= GATHER_NS:
            flood.told = True
            threats.append(_of_flood(flood))

    def _gone(
        self, time_ns: int, live: dict[str, tuple[int, int]], standings: dict[int, Standing]
    ) -> int:
        """How many identities have come and gone of late, with no sensor seeing them."""
        claimed = {standing.identity for standing in standings.values()}
        gone = {
            identity: last
            for identity, last in self._recent.items()
            if identity not in claimed and last[0] > time_ns - RECENT_NS
        }
        self._recent = gone | live
        return len(gone)

    def _name(self) -> str:
        """For the second in which its oldest track began, which nodes agree on."""
        born_s = [born_second(track_id) for _, track_id in self._recent.values()]
        return f"B{min((at_s for at_s in born_s if at_s > self._ended_s), default=max(born_s))}"

    def _count(self) -> int:
        untracked = (message.untracked for _, message in self._by_node.values())
        return self._unsensed + max(untracked, default=0)

    def _worsen(self, flood: Flood, time_ns: int, cases: Records, rows: dict[int, int]) -> bool:
        """Whether it has news. Its level and zone only rise, since its members come and go."""
        before, own = flood.zone, cases[[rows[k] for k in self.members if k in rows]]
        for index in sorted(set(own["zone"][own["level"] >= WARNING].tolist())):
            zone = self._site.zones[index]
            if flood.zone is None or zone.priority > flood.zone.priority:
                flood.zone = zone
        ripe = time_ns - flood.since_ns >= GATHER_NS
        return ripe and (flood.zone is not before or not flood.told)


def _of_flood(flood: Flood) -> Threat:
    sensor_ids, zone = tuple(sorted(flood.sensor_ids)), flood.zone
    return Threat(
        subject=flood.subject,
        track_id=None,
        level="warning" if zone else "advisory",
        zone=zone.name if zone else "",
        priority=zone.priority if zone else 0,
        reason=wording.of_flood(flood.count, sensor_ids, zone),
        sensor_ids=sensor_ids,
        packet=None,
    )
