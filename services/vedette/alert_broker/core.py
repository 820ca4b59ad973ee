"""alert-broker's logic: threats and faults become alerts, and alerts become notices.

A change of level is published at once. A notice waits until the alert is one crossing of the mesh
old, so that ids have merged, and one more crossing for each node ahead of this one in the site
file. So the first node normally speaks for all, and any other speaks if it does not.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from vedette.alert_broker.desk import Desk
from vedette.alert_broker.display import Display
from vedette.alert_broker.episodes import Alert, Episodes
from vedette.alert_broker.health import BEAT_NS, Health
from vedette.alert_broker.hearsay import Hearsay
from vedette.alert_broker.ledger import Ledger, make_key
from vedette.alert_broker.local import Condition, Sent
from vedette.alert_broker.outbox import Outbox
from vedette.alert_broker.policy import Due, History, Policy
from vedette.alert_broker.spells import CALM_NS, present_spell
from vedette.messages.alerts import (
    MAX_ENTRIES,
    RANK,
    BrokerBeat,
    Delivery,
    Entries,
    Fact,
    Fault,
    Learned,
    Link,
    Notice,
    Remark,
    Remarks,
    Request,
    Restored,
)
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.picture import Impaired, Tracks
from vedette.messages.sensing import SensorStatus
from vedette.messages.threat import Threats
from vedette.messages.twin import TwinFault
from vedette.runtime.core import NEVER_NS, Core
from vedette.site.model import Site

FORGET_NS = 60 * SECOND_NS
EXPLAINED_NS = 86_400 * SECOND_NS  # in case word of its track's end never comes
PRUNE_NS = 60 * SECOND_NS
MAX_TURNS = 4
JOIN_NS = 3 * SECOND_NS  # for a broker that starts to be noticed, and told what it missed
CATCH_UP_NS = SECOND_NS
GATHER_NS = SECOND_NS // 4  # nodes come back in groups, and one telling does for all


class Broker(Core):
    subscribes = (
        *(Threats, Pulse, SensorStatus, Impaired, Tracks, MeshView),
        *(BrokerBeat, Entries, Remarks, TwinFault),
    )

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        self._ledger = Ledger(self.counts)
        self._policy = Policy(site)
        self._health = Health(site, node_id, now_ns)
        self._episodes = Episodes(
            site, self._ledger, self._link, self._supersede, self._health.absent_ns
        )
        self._hearsay = Hearsay(self._episodes)
        self._outbox = Outbox(site, node_id, self._ledger, self._health.is_up, self.counts)
        self._out: list[Message] = []
        self._display = Display(node_id, self._policy, self._out.append)
        self._desk = Desk(
            node_id, self._episodes, self._ledger, self._policy, self._display, self._make
        )
        node_ids = [node.id for node in site.nodes]
        self._meshed = len(node_ids) > 1
        self._ahead = node_ids[: node_ids.index(node_id)]
        self._hold_ns = round(site.alerts.hold_s * SECOND_NS) if self._meshed else 0
        self._refind_ns = round(site.alerts.refind_s * SECOND_NS)
        self._now_ns = self._beat_ns = now_ns
        self._quiet_until_ns = now_ns + JOIN_NS * self._meshed
        self._tick_ns = self._timer_ns = now_ns + SECOND_NS
        self._prune_ns = now_ns + PRUNE_NS
        self._resync_ns = NEVER_NS
        self._beaten: tuple[Fault, ...] = ()
        self._wakes_ns: dict[str, int] = {}
        self._learned: list[Fact] = []
        self._made: list[Fact] = []

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        if type(message) is Tracks and now_ns < self._health.dissent.due_ns:
            return ()
        self._now_ns = now_ns
        match message:
            case Threats():
                self._episodes.on_threats(now_ns, message)
            case Pulse():
                self._health.on_pulse(now_ns, message)
            case Tracks():
                self._health.on_tracks(now_ns, message)
            case SensorStatus():
                self._health.on_sensors(now_ns, message)
            case Impaired():
                self._health.on_impaired(now_ns, message)
            case TwinFault():
                self._health.on_twin(now_ns, message)
            case MeshView():
                self._health.on_mesh(now_ns, message)
                if message.joined:
                    self._beat_ns = now_ns
                    self._episodes.on_return(now_ns, message.joined)
                    self._catch_up()
            case BrokerBeat():
                if self._health.on_beat(now_ns, message):
                    self._catch_up()
            case Entries() | Remarks():
                self._hearsay.hear(now_ns, self._learn(message.entries))
            case Condition():
                self._health.report(now_ns, message.subject, message.problem)
            case Sent():
                if delivery := self._outbox.on_sent(now_ns, message):
                    self._make(delivery)
                return self._settle()
            case Restored():
                self._restore(message)
            case Request():
                reply = self._desk.serve(now_ns, message)
                return [*self._settle(), reply]
        if self._episodes.changed or self._health.changed or self._learned or self._out:
            return self._settle()
        return ()

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        self._now_ns = now_ns
        if now_ns >= self._tick_ns:
            self._tick(now_ns)
        if now_ns >= self._resync_ns:
            self._resync_ns = NEVER_NS
            self._share(self._ledger.current(now_ns, self._ids_that_matter(), self.node_id))
        for alert_id, wake_ns in self._wakes_ns.items():
            if wake_ns <= now_ns:
                self._episodes.changed[alert_id] = None
        return self._settle()

    def next_timer_ns(self) -> int:
        return self._timer_ns

    def gauges(self) -> dict[str, float]:
        shown = [alert.shown for alert in self._episodes.alerts.values()]
        return {
            **{f"alerts{{level={level}}}": shown.count(level) for level in RANK},
            "ledger_entries": len(self._ledger),
            "outbox_notices": len(self._outbox),
        }

    def _tick(self, now_ns: int) -> None:
        health, episodes = self._health, self._episodes
        stalled = now_ns - self._tick_ns > SECOND_NS
        if stalled:
            health.excuse(now_ns - self._tick_ns)
        self._tick_ns = now_ns + SECOND_NS
        health.on_tick(now_ns)
        self._hearsay.on_tick(now_ns)
        for name, problem in self._outbox.problems(now_ns).items():
            health.report(now_ns, f"output/{name}", problem)
        if episodes.alerts:
            if stalled or not health.sees(now_ns):
                episodes.wait(now_ns)
            else:
                faulty = any(a.fault and a.ended_ns is None for a in episodes.alerts.values())
                caveat = " Part of the system is at fault, so it may still be there."
                episodes.expire(now_ns, self._refind_ns, caveat if faulty else "")
        if now_ns >= self._prune_ns:
            self._prune_ns = now_ns + PRUNE_NS
            self._ledger.prune(now_ns, self._ids_that_matter())
        if self._meshed and now_ns >= self._beat_ns:
            self._beat_ns = now_ns + BEAT_NS
            self._out.append(health.beat(now_ns))

    def _ids_that_matter(self) -> list[str]:
        return [*self._episodes.alerts, *self._outbox.alert_ids()]

    def _catch_up(self) -> None:
        """Another node may lack entries, and may hold some that make a notice needless."""
        self._episodes.excuse(self._now_ns)
        self._quiet_until_ns = max(self._quiet_until_ns, self._now_ns + CATCH_UP_NS)
        self._resync_ns = min(self._resync_ns, self._now_ns + GATHER_NS)
        self._timer_ns = min(self._timer_ns, self._resync_ns)

    def _settle(self) -> list[Message]:
        """Brings every alert that was touched up to date, and hands over what is to be said."""
        now_ns, episodes = self._now_ns, self._episodes
        if self._health.changed:
            self._on_health()
        while episodes.changed:
            alert_id = next(iter(episodes.changed))
            del episodes.changed[alert_id]
            self._review(episodes.alerts[alert_id])
        if self._learned:
            self._out.append(Learned(entries=tuple(self._learned)))
            self._share(self._made)
            self._learned, self._made = [], []
        self._out += self._outbox.poll(now_ns)
        self._timer_ns = min([self._tick_ns, self._resync_ns, *self._wakes_ns.values()])
        if self._outbox.wake_ns is not None:
            self._timer_ns = min(self._timer_ns, self._outbox.wake_ns)
        out = self._out.copy()
        self._out.clear()
        return out

    def _on_health(self) -> None:
        self._health.changed = False
        self._episodes.on_faults(self._now_ns, self._health.faults())
        if self._health.blind != self._display.blind:
            self._display.blind = self._health.blind
            self._episodes.changed |= dict.fromkeys(self._episodes.alerts)
        beat = self._health.beat(self._now_ns)
        if self._meshed and beat.faults != self._beaten:
            self._beaten = beat.faults
            self._out.append(beat)

    def _review(self, alert: Alert) -> None:
        now_ns = self._now_ns
        history = present_spell(now_ns, alert, self._episodes)
        view = self._display.show(now_ns, alert, history)
        self._wakes_ns.pop(alert.alert_id, None)
        wake_ns: int | None = None
        if alert.ended_ns is not None:
            # An explanation can be withdrawn, so listeners hear of it only once it has lasted.
            over_ns = alert.ended_ns + (CALM_NS if alert.explained else 0)
            since_ns = alert.ended_ns - self._refind_ns
            since_ns = history.answers[-1].time_ns if alert.dismissed else since_ns
            due = self._policy.ending(since_ns, history) if now_ns >= over_ns else None
            if due and alert.hearsay and self._has_witness(history):
                due = None
            forget_ns = alert.ended_ns + (EXPLAINED_NS if alert.explained else FORGET_NS)
            wake_ns = over_ns if now_ns < over_ns else forget_ns
            if due is None and wake_ns <= now_ns:
                alert.explained = False
                self._display.show(now_ns, alert, history)
                self._episodes.remove(alert)
                return
        elif alert.dismissed:
            due = self._policy.ending(history.answers[-1].time_ns, history)
        else:
            due = self._policy.news(now_ns, alert.threat, alert.fault, history)
            wake_ns = view.until_ns or self._policy.reminder_ns(now_ns, alert.threat, history)
        if due is None:
            alert.owed_ns = None
        else:
            if alert.owed_ns is None:
                alert.owed_ns = max(now_ns, alert.opened_ns + self._hold_ns, self._quiet_until_ns)
            turns = min(sum(map(self._health.is_up, self._ahead)), MAX_TURNS)
            wake_ns = alert.owed_ns + turns * self._hold_ns
            if wake_ns <= now_ns:
                self._notify(alert, history, due)
        if wake_ns is not None and wake_ns > now_ns:
            self._wakes_ns[alert.alert_id] = wake_ns

    def _has_witness(self, history: History) -> bool:
        """Another node gave the warning, and is still there to say when it is over."""
        witnesses = {notice.node_id for notice in history.notices} - {self.node_id}
        return any(map(self._health.is_up, witnesses))

    def _supersede(self, alert: Alert, kept_id: str) -> None:
        self._wakes_ns.pop(alert.alert_id, None)
        self._display.supersede(self._now_ns, alert, self._episodes.history(alert), kept_id)

    def _notify(self, alert: Alert, history: History, due: Due) -> None:
        threat = alert.threat
        if due.cause == "cleared":
            threat = threat.model_copy(update={"reason": alert.ending})
        # Nothing of this node's own is in the key, so nodes that speak at once say one thing.
        facts = alert.alert_id, history.spell, history.next_serial, due.cause, due.level
        notice = Notice(
            key=make_key(self.site.name, *facts, threat.zone),
            alert_id=alert.alert_id,
            time_ns=history.after_all_ns(self._now_ns),
            node_id=self.node_id,
            spell=history.spell,
            serial=history.next_serial,
            cause=due.cause,
            level=due.level,
            fault=alert.fault,
            threat=threat,
            audience=due.audience,
        )
        alert.owed_ns = None
        self.counts["notices"] += 1
        self._make(notice)

    def _link(self, kept_id: str, other_id: str) -> None:
        link = Link(
            key=make_key("link", kept_id, other_id),
            alert_id=kept_id,
            time_ns=self._now_ns,
            node_id=self.node_id,
            other_id=other_id,
        )
        if self._ledger.add(self._now_ns, link):
            self._learned.append(link)
            # Most links are twins at birth, which every estimator finds and nobody has heard of.
            if any(not isinstance(e, Link) for e in self._ledger.entries([kept_id, other_id])):
                self._made.append(link)

    def _make(self, entry: Fact) -> None:
        self._made += self._learn([entry])

    def _learn(self, entries: Iterable[Fact]) -> list[Fact]:
        now_ns, episodes = self._now_ns, self._episodes
        news = [entry for entry in entries if self._ledger.add(now_ns, entry)]
        self._learned += news
        for entry in news:
            alert_ids = entry.alert_id, self._ledger.root(entry.alert_id)
            alerts = [episodes.alerts[i] for i in alert_ids if i in episodes.alerts]
            if isinstance(entry, Delivery):
                self._outbox.on_delivery(now_ns, entry)
                continue
            episodes.changed |= dict.fromkeys(alert.alert_id for alert in alerts)
            if isinstance(entry, Link):
                episodes.on_link(entry.other_id)
            elif isinstance(entry, Notice):
                # A node that was cut off may think it over. This one knows better if it sees it.
                stale = now_ns - entry.time_ns > 2 * SECOND_NS
                standing = any(alert.followed and not alert.dismissed for alert in alerts)
                if not (entry.cause == "cleared" and stale and standing):
                    # Old news may have been delivered, and word of that may be just behind it.
                    wait_ns = self._outbox.takeover_ns if stale and self._meshed else 0
                    self._outbox.on_notice(now_ns, entry, now_ns + wait_ns)
        return news

    def _share(self, entries: list[Fact]) -> None:
        if self._meshed:
            for kind in (Remarks, Entries):
                own: Any = [e for e in entries if isinstance(e, Remark) == (kind is Remarks)]
                for at in range(0, len(own), MAX_ENTRIES):
                    self._out.append(kind(origin=self.node_id, entries=own[at : at + MAX_ENTRIES]))

    def _restore(self, saved: Restored) -> None:
        now_ns = self._now_ns
        for view in saved.alerts:
            if view.alert_id not in self._episodes.alerts:
                alert = Alert(view.alert_id, view.threat, view.opened_ns, now_ns, view.fault)
                alert.shown, alert.explained = view.level, view.explained
                if view.explained:
                    alert.ended_ns, alert.ending = now_ns, "It is no longer judged a threat."
                elif not view.fault:
                    alert.missing_ns = now_ns
                self._episodes.add(alert)
                if view.fault:
                    subject, reason = view.threat.subject, view.threat.reason
                    self._health.presume(
                        Fault(alert_id=view.alert_id, subject=subject, reason=reason)
                    )
        self._episodes.excuse(now_ns)
        self._learn(saved.entries)
        self._learned.clear()
        self._health.changed = True
