"""Keeps the map of a node: takes evidence in, shares it, and publishes the map and its patrols."""

from collections import Counter
from importlib import import_module

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView
from vedette.messages.risk import SIGHTING, Evidence, EvidenceQuery, EvidenceReply, Patrol
from vedette.messages.threat import Threats
from vedette.risk_map_aggregator.catch_up import CatchUp, answer
from vedette.risk_map_aggregator.ledger import MS_NS
from vedette.risk_map_aggregator.local import Judged, Learned, Reported, Restored
from vedette.risk_map_aggregator.outbox import Outbox
from vedette.risk_map_aggregator.patrols import suggest
from vedette.risk_map_aggregator.reports import Judge
from vedette.risk_map_aggregator.timeline import MAX_HELD, Timeline
from vedette.risk_map_aggregator.view import make_view
from vedette.risk_map_aggregator.watch import SPELL_NS, Watch
from vedette.risk_map_aggregator.whereabouts import Whereabouts
from vedette.risk_map_aggregator.work import Work
from vedette.site.model import Site

MAX_AHEAD_NS = 5 * SECOND_NS
_CROSSING_NS = SECOND_NS  # from the end of a spell to its view, for other nodes' word to come
_STEP_NS = 2 * MS_NS
_PLAN_NS = 30 * SECOND_NS
_CHECKPOINT_NS = 600 * SECOND_NS


class Mapper:
    def __init__(self, site: Site, node_id: str, now_ns: int, counts: Counter[str]) -> None:
        self._site, self._node_id, self._counts = site, node_id, counts
        if site.sensors:  # slow, so now, and not while alerts flow
            import_module("vedette.sensing.detection")
        self.timeline = Timeline(site, now_ns)
        self._grid = self.timeline.field.grid
        self._judge = Judge(self._grid, site.scouts)
        self._watch = Watch(site, node_id, self._grid)
        self._catch_up = CatchUp(node_id, site.neighbours[node_id], self.timeline.ledger)
        self._scouts = Whereabouts(site.scouts)
        self._outbox = Outbox(now_ns, counts)
        self._patrols: tuple[Patrol, ...] = ()
        self._work: Work[list[Message]] | None = None
        self._clock_wrong = False
        self._watched = 0.0
        self._spell_ns = _next_ns(now_ns, SPELL_NS)
        self._work_ns = self._spell_ns + _CROSSING_NS
        self._plan_ns = now_ns
        self._checkpoint_ns = self.timeline.ledger.floor_ns + _CHECKPOINT_NS

    def on_message(self, now_ns: int, message: Message) -> list[Message]:
        match message:
            case Evidence():
                return self._hear(now_ns, message.rows)
            case EvidenceQuery() if message.to == self._node_id:
                return [answer(self.timeline.ledger, message)]
            case EvidenceReply() if message.to == self._node_id:
                self._counts["rows_fetched"] += len(message.rows)
                said = self._hear(now_ns, message.rows)
                self._catch_up.on_reply(now_ns, message)
                return said
            case MeshView():
                outvoted = self._node_id in dict(message.wrong_clocks)
                self._clock_wrong = outvoted and not message.clocks_tied
                self._catch_up.on_view(now_ns, message)
                self._outbox.thin = bool(message.thinned)
            case Reported():
                return self._receive(now_ns, message)
            case Restored():
                self._restore(now_ns, message)
            case _:
                if isinstance(message, Threats) and message.threats:
                    self._outbox.on_threat(now_ns)
                self._watch.on_message(now_ns, message)
        return []

    def on_timer(self, now_ns: int) -> list[Message]:
        said: list[Message] = []
        if now_ns >= self._spell_ns:
            rows = self._watch.close_spell(now_ns // SPELL_NS * SPELL_NS)
            self._spell_ns = _next_ns(now_ns, SPELL_NS)
            if not self._clock_wrong:
                said += self._learn(rows, share=True)
        if now_ns >= self._outbox.due_ns():
            said.append(Evidence(origin=self._node_id, rows=self._outbox.take(now_ns)))
        if now_ns >= self._catch_up_ns():
            said += self._catch_up.on_timer(now_ns)
        if now_ns >= self._work_ns:
            self._work = self._work or self._refresh(now_ns // SECOND_NS * SECOND_NS)
            try:
                next(self._work)
                self._work_ns = now_ns + _STEP_NS
            except StopIteration as stop:
                said += stop.value
                self._work = None
                self._work_ns = _next_ns(now_ns - _CROSSING_NS, SPELL_NS) + _CROSSING_NS
        return said

    def next_timer_ns(self) -> int:
        return min(self._spell_ns, self._work_ns, self._outbox.due_ns(), self._catch_up_ns())

    def gauges(self) -> dict[str, float]:
        return {"rows_held": self.timeline.ledger.count, "watched_ratio": self._watched}

    def _refresh(self, now_ns: int) -> Work[list[Message]]:
        timeline, said = self.timeline, list[Message]()
        yield from timeline.advance(now_ns)
        self._counts["minutes_settled_early"] = timeline.minutes_settled_early
        if timeline.ledger.floor_ns >= self._checkpoint_ns:
            self._checkpoint_ns = timeline.ledger.floor_ns + _CHECKPOINT_NS
            said.append((yield from timeline.checkpoint()))
        view = yield from make_view(timeline.field, timeline.risk_of, timeline.now_ns)
        self._watched = float(view.cells["watched"].mean())
        if now_ns >= self._plan_ns:
            self._plan_ns, places_m = _next_ns(now_ns, _PLAN_NS), self._scouts.places_m()
            self._patrols = yield from suggest(
                view, self._grid.settings, self._site.scouts, places_m
            )
        finds = self._scouts.finds(view.time_ns, self._grid.settings.half_life_s)
        return [*said, view.model_copy(update={"patrols": self._patrols, "finds": finds})]

    def _receive(self, now_ns: int, batch: Reported) -> list[Message]:
        if self._clock_wrong or self._is_full():  # a refusal is final, so it must be right
            self._counts["scout_batches_put_off"] += 1
            return [Judged(ticket=batch.ticket, refused=None)]
        rows, ledger = self._judge.evidence(batch.reports), self.timeline.ledger
        from_ns = max(now_ns - round(self._grid.settings.latest_s * SECOND_NS), ledger.floor_ns)
        faults = self._judge.faults(rows, from_ns, now_ns + MAX_AHEAD_NS)
        refused = {cause: int(wrong.sum()) for cause, wrong in faults.items() if wrong.any()}
        self._counts.update({f"sightings_{cause}": count for cause, count in refused.items()})
        rows, held = rows.compress(~np.any(list(faults.values()), axis=0)), ledger.count
        said = self._learn(rows, share=True)
        self._counts["sightings"] += (news := ledger.count - held)
        self._counts["sightings_repeated"] += len(rows) - news
        return [*said, Judged(ticket=batch.ticket, refused=refused)]

    def _hear(self, now_ns: int, rows: Records) -> list[Message]:
        usable = self._usable(now_ns, rows)[: 0 if self._is_full() else None]
        self._counts["rows_refused"] += len(rows) - len(usable)
        return self._learn(usable, share=False)

    def _usable(self, now_ns: int, rows: Records) -> Records:
        rows = self._judge.usable(rows, self.timeline.ledger.floor_ns, now_ns + 2 * MAX_AHEAD_NS)
        return rows.compress(rows["time_ns"] % MS_NS == 0)

    def _learn(self, rows: Records, *, share: bool) -> list[Message]:
        if not len(rows) or not len(news := self.timeline.add(rows)):
            return []
        self._scouts.note(news)
        if share and self._site.neighbours[self._node_id]:
            self._outbox.add(news)
        return [Learned(rows=news, reported=share and bool(news["kind"][0] == SIGHTING))]

    def _restore(self, now_ns: int, restored: Restored) -> None:
        settled, rows = restored.settled, restored.rows
        if settled is not None and settled.until_ns > now_ns:  # saved, or read, by a wrong clock
            self._counts["checkpoints_ignored"] += 1
            settled = None
        oldest_ns = int(rows["time_ns"].min(initial=self.timeline.ledger.floor_ns))
        self.timeline.restore(settled, settled.until_ns if settled else oldest_ns)
        self._checkpoint_ns = self.timeline.ledger.floor_ns + _CHECKPOINT_NS
        for start in range(0, len(rows), 65_536):
            self._learn(self._usable(now_ns, rows[start : start + 65_536]), share=False)

    def _catch_up_ns(self) -> int:
        return max(self._catch_up.due_ns, self._outbox.hushed_until_ns)

    def _is_full(self) -> bool:
        return self.timeline.ledger.count > 1.1 * MAX_HELD


def _next_ns(now_ns: int, period_ns: int) -> int:
    return (now_ns // period_ns + 1) * period_ns
