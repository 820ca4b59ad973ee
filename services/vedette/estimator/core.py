"""The estimator: observations and other nodes' contributions in, contributions and tracks out.

Each node associates its own observations with the shared tracks and tells the others. All apply
the same contributions, so each holds what a central filter would, one crossing of the mesh late.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from vedette.estimator.bank import UNKNOWN
from vedette.estimator.broadcasts import Broadcasts
from vedette.estimator.catch_up import CatchUp
from vedette.estimator.drift import Drift
from vedette.estimator.founder import Finding, Founder
from vedette.estimator.inlet import Inlet
from vedette.estimator.picture import draw
from vedette.estimator.rounds import Rounds
from vedette.estimator.track_list import TrackList
from vedette.estimator.upkeep import EXPIRED, GHOST, upkeep
from vedette.estimator.warm_up import warm_up
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import Broadcasters, Heard
from vedette.messages.fusion import Contribution, RoundStep, TrackEnds, TrackQuery, TrackStarts
from vedette.messages.mesh import MeshView
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Tracks
from vedette.messages.sensing import Observations
from vedette.messages.threat import Brink
from vedette.runtime.core import Core
from vedette.site.model import Site

UPKEEP_HZ = 10
REPAIR_GAP_NS = SECOND_NS // 4
SEARCH_GAP_NS = 100_000  # for each strand and guess of the last search
LONGEST_SEARCH_GAP_NS = SECOND_NS // 5
# A new track's speed sharpens with every frame, and a warning may hang on it.
EAGER_HZ, EAGER_NS, EAGER_TRACKS = 100, 400_000_000, 16
MAX_STRAYS = 256


class Estimator(Core):
    subscribes = (
        Observations,
        Contribution,
        RoundStep,
        TrackStarts,
        TrackEnds,
        TrackQuery,
        MeshView,
        Heard,
        Broadcasters,
        Brink,
    )
    averaging: ClassVar[type[Rounds]] = Rounds

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        tracks = self.tracks = TrackList(site, node_id, now_ns, self.counts)
        self._inlet = Inlet(site, node_id, tracks, self.counts)
        self._founder = Founder(tracks)
        self._catch_up = CatchUp(tracks, node_id, site.sensor_nodes)
        self._claims = self._inlet.claims
        self._broadcasts = Broadcasts(
            site, node_id, tracks, self._claims, self._founder, self.counts
        )
        self._drift = Drift(site, node_id)
        self._rounds = None
        if site.tracking.fusion == "rounds":
            self._rounds = self.averaging(site, node_id, tracks, self.counts)
        self._reachable: tuple[str, ...] = (node_id,)
        self._greeted = not site.neighbours[node_id]
        self._firm_chains = 0
        self._suspects = np.zeros(site.tracking.max_tracks)
        self._ends = np.zeros((site.tracking.max_tracks, 2), np.int64)
        self._growing = tracks.bank.status["growing"]
        self._strangers = tracks.bank.status["strangers"]
        self._now_ns = self._upkeep_ns = self._publish_ns = self._count_ns = now_ns
        self._search_ns = self._repair_ns = self._eager_ns = now_ns

    @classmethod
    def prepare(cls) -> None:
        warm_up(Estimator)

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        self._now_ns = now_ns
        if type(message) is Contribution:
            return self._on_contribution(now_ns, message)
        if type(message) is Observations:
            return self._on_observations(now_ns, message)
        if isinstance(message, MeshView):
            self._reachable = message.reachable
            if not message.joined:
                return ()
        now_s = self._inlet.drain(now_ns)
        match message:
            case RoundStep() if self._rounds:
                self._wake(now_ns)
                return self._rounds.on_step(now_ns, message)
            case TrackStarts():
                changed = self.tracks.take_starts(message.starts, message.seeds, now_s)
                return self._show(now_ns, changed and (len(message.seeds) > 0 or self._few()))
            case TrackEnds():
                return self._show(now_ns, self._end(message, now_s))
            case Heard():
                for broadcast in message.broadcasts:
                    self._broadcasts.roll.note(now_ns, broadcast)
                return self._broadcasts.roll.news(now_ns)
            case Broadcasters():
                for one in message.heard:
                    if one.formerly and one.formerly != one.identity:
                        self._claims.rename(one.formerly, one.identity)
            case Brink():
                self._hurry(now_ns, min(message.until_ns, now_ns + EAGER_NS))
            case TrackQuery():
                return self._catch_up.answer(message, self._reachable, now_s)
            case MeshView():
                stayed = tuple(node for node in message.reachable if node not in message.joined)
                return self._catch_up.offer(stayed, now_s)
        return ()

    def next_timer_ns(self) -> int:
        due_ns = min(self._upkeep_ns, self._publish_ns)
        if self._rounds and (round_ns := self._rounds.next_timer_ns(self._now_ns)) is not None:
            return min(due_ns, round_ns)
        return due_ns

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        self._now_ns, now_s = now_ns, self._inlet.drain(now_ns)
        out = self._rounds.on_timer(now_ns) if self._rounds else []
        if now_ns >= self._upkeep_ns:
            out += self._upkeep(now_ns, deep=True)
            if self._firm_chains:
                out += self._search(now_ns)
            if now_ns >= self._repair_ns:
                out += self._repair(now_ns)
            if self._strangers[0]:
                out += self._catch_up.strangers(now_s)
            self._inlet.count_drops()
            if now_ns >= self._count_ns:
                out += self._each_second(now_ns)
            self._upkeep_ns = _next_multiple(now_ns, UPKEEP_HZ if self._busy() else 1)
        if now_ns >= self._publish_ns:
            out.append(self.picture(now_ns))
            rate_hz = self.site.tracking.publish_hz
            self._publish_ns = _next_multiple(now_ns, rate_hz if self._busy() else 1)
            if now_ns < self._eager_ns:
                self._publish_ns = min(self._publish_ns, _next_multiple(now_ns, EAGER_HZ))
        return out

    def picture(self, now_ns: int) -> Tracks:
        now_s, tracks = self._inlet.drain(now_ns), self.tracks
        shown = np.empty(len(tracks.rows), TRACK)
        support = np.empty(len(tracks.rows) * len(self._inlet.names), SUPPORT)
        strays = np.empty(min(self._firm_chains, MAX_STRAYS), STRAY)
        used = draw(tracks.bank, now_s, tracks.epoch_ns, tracks.rows, shown, support, strays)
        return Tracks(
            time_ns=now_ns,
            tracks=shown,
            support=support[: used[0]],
            strays=strays[: used[1]],
            merged=tracks.recent_merges(now_s) if tracks.merges else (),
            claims=self._claims.current(),
        )

    def gauges(self) -> dict[str, float]:
        return {"tracks": len(self.tracks.rows), "chains": self._firm_chains}

    def _busy(self) -> bool:
        return bool(self.tracks.roster.labels or self._firm_chains)

    def _wake(self, now_ns: int) -> None:
        """Under an empty sky, timers run once a second. This brings them back to their rates."""
        if self._upkeep_ns > now_ns + SECOND_NS // UPKEEP_HZ:
            self._upkeep_ns = _next_multiple(now_ns - 1, UPKEEP_HZ)
        rate_hz = self.site.tracking.publish_hz
        if self._publish_ns > now_ns + SECOND_NS / rate_hz:
            self._publish_ns = _next_multiple(now_ns - 1, rate_hz)

    def _on_contribution(self, now_ns: int, scan: Contribution) -> Sequence[Message]:
        idle = self._upkeep_ns > now_ns + SECOND_NS // UPKEEP_HZ
        if self._inlet.hold(now_ns, scan) and not (self._firm_chains or idle):
            return ()
        self._inlet.drain(now_ns)
        if self._strangers[0]:
            self._wake(now_ns)
        return self._search(now_ns) if self._growing[0] and self._firm_chains else ()

    def _on_observations(self, now_ns: int, message: Observations) -> Sequence[Message]:
        self._inlet.drain(now_ns)
        self._growing[0] = 0  # only our own chains give this node the right to start a track
        if self._drift.turned:
            message = self._drift.discount(message)
        if message.identities:
            message, out, began = self._broadcasts.take(now_ns, message)
            out += self._broadcasts.roll.news(now_ns)
            out += self._show(now_ns, self._few()) if began else []
            out += self._inlet.observe(now_ns, message) if len(message.rows) else []
        else:
            out = self._inlet.observe(now_ns, message)
        if self._growing[0]:
            self._firm_chains = max(self._firm_chains, 1)
            self._wake(now_ns)
            out += self._search(now_ns)
        return out

    def _search(self, now_ns: int) -> list[Message]:
        if now_ns < self._search_ns:
            return []
        self._growing[0] = 0
        if len(self.tracks.rows) == self.site.tracking.max_tracks:
            self.counts["tracks_refused"] += 1
            return []
        finding = self._founder.births(now_ns)
        self._search_ns = now_ns + min(self._founder.effort * SEARCH_GAP_NS, LONGEST_SEARCH_GAP_NS)
        return self._announce(now_ns, finding, "births") if finding else []

    def _repair(self, now_ns: int) -> list[Message]:
        """One node does it, so that two repairs never cross. Under `rounds`, none has the rays."""
        self._repair_ns = now_ns + REPAIR_GAP_NS
        if self._rounds or min(self._reachable, default=self.node_id) != self.node_id:
            return []
        if not self._suspects[self.tracks.rows].any():
            return []
        finding = self._founder.repairs(self._suspects, now_ns)
        self._repair_ns += self._founder.effort * SEARCH_GAP_NS
        return self._announce(now_ns, finding, "repairs") if finding else []

    def _announce(self, now_ns: int, finding: Finding, name: str) -> list[Message]:
        self.counts[name] += len(finding.starts)
        now_s = self.tracks.seconds(now_ns)
        news = self._refute(finding.ghosts, now_s)
        changed = self.tracks.take_starts(finding.starts, finding.seeds, now_s)
        starts = TrackStarts(origin=self.node_id, starts=finding.starts, seeds=finding.seeds)
        return [*news, starts, *self._show(now_ns, changed)]

    def _refute(self, ghosts: Sequence[int], now_s: float) -> list[Message]:
        if not ghosts:
            return []
        ends = TrackEnds(origin=self.node_id, ghosts=tuple(ghosts))
        self._end(ends, now_s)
        return [ends]

    def _end(self, ends: TrackEnds, now_s: float) -> bool:
        changes = [self.tracks.merge(loser, winner, now_s) for loser, winner in ends.merged]
        return any(changes + [self.tracks.refute(label, now_s) for label in ends.ghosts])

    def _show(self, now_ns: int, changed: bool) -> list[Message]:
        """A new track is on the alert path, so it does not wait for the next tick."""
        out = self._refute(self.tracks.refuted, self.tracks.seconds(now_ns))
        self.tracks.refuted.clear()
        self.tracks.settle()
        if not changed:
            return out
        self._wake(now_ns)
        self._hurry(now_ns, now_ns + EAGER_NS)
        return [*out, *self._upkeep(now_ns, deep=False), self.picture(now_ns)]

    def _few(self) -> bool:
        """Among many tracks a picture is dear, and only a sensed birth gets one of its own."""
        return len(self.tracks.rows) <= EAGER_TRACKS

    def _hurry(self, now_ns: int, until_ns: int) -> None:
        if self._few():
            self._eager_ns = max(self._eager_ns, until_ns)
            self._publish_ns = min(self._publish_ns, _next_multiple(now_ns, EAGER_HZ))

    def _upkeep(self, now_ns: int, deep: bool) -> list[Message]:
        tracks, now_s = self.tracks, self.tracks.seconds(now_ns)
        count, self._firm_chains = upkeep(tracks.bank, now_s, deep, self._suspects, self._ends)
        if not count:
            return []
        labels, ends = dict(tracks.roster.labels), self._ends[:count].tolist()
        news = TrackEnds(
            origin=self.node_id,
            merged=tuple(
                (labels[row], labels[end])
                for row, end in ends
                if end >= 0 and not self._claims.distinct(row, end)
            ),
            ghosts=tuple(labels[row] for row, end in ends if end == GHOST),
        )
        self.counts.update(merges=len(news.merged), ghosts=len(news.ghosts))
        self._end(news, now_s)
        for row, end in ends:
            if end == EXPIRED and row in tracks.roster.labels:
                tracks.end(row, UNKNOWN, now_s)
        tracks.settle()
        return [news] if news.merged or news.ghosts else []

    def _each_second(self, now_ns: int) -> list[Message]:
        self._count_ns = _next_multiple(now_ns, 1)
        self.tracks.tidy(self.tracks.seconds(now_ns))
        self._claims.forget(now_ns)
        self._broadcasts.forget(now_ns)
        out: list[Message] = [
            *self._inlet.impairments(),
            *self._drift.review(self.tracks.bank, self.tracks.rows),
            *self._broadcasts.roll.tell(now_ns),
        ]
        if not self._greeted:
            out.append(TrackQuery(origin=self.node_id))
            self._greeted = True
        return out


def _next_multiple(now_ns: int, rate_hz: float) -> int:
    """The first multiple of a period after now. Ticks on every node then fall together."""
    millihertz = round(rate_hz * 1000)
    tick = now_ns * millihertz // (1000 * SECOND_NS) + 1
    return -(-tick * 1000 * SECOND_NS // millihertz)
