"""All that the console shows, kept from the node's messages, and what of it has changed.

Each item has a key, and a newer item replaces the one with its key.
"""

from collections.abc import Iterable

from vedette.console import items
from vedette.console.health import Health
from vedette.console.items import Item, seconds
from vedette.console.picture import Picture
from vedette.messages.alerts import AlertView
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import Broadcasters
from vedette.messages.picture import Tracks
from vedette.messages.risk import RiskView
from vedette.messages.threat import Threat, Threats
from vedette.messages.twin import ADVICE_LASTS_NS, Advice, TrackAdvice
from vedette.site.model import Site

DOUBT_NS = 30 * SECOND_NS


class Board:
    def __init__(self, site: Site, node_id: str) -> None:
        self.site = items.of_site(site, node_id)
        self.picture = Picture(site)
        self.health = Health(site, node_id)
        self.alerts: dict[str, AlertView] = {}  # open, or cleared by a verdict
        self.caption = ""
        self.listed = False  # alert-broker has said which alerts were already open
        self._threats: dict[str, Threat] = {}  # the newest of each alert's subject
        self._alert_ids: dict[str, str] = {}  # by subject
        self._touched: set[str] | None = None  # since a list was asked for
        self._unmatched: dict[str, Threat] = {}  # by subject, since the last look
        self._doubted_ns: dict[tuple[str, str, str], int] = {}
        self._changed: dict[str, AlertView] = {}
        self._fresh: set[str] = set()
        self._advice: tuple[int, Advice] | None = None
        self.risk: RiskView | None = None

    def take(self, now_ns: int, message: Message) -> None:
        match message:
            case Tracks():
                self.picture.on_tracks(message)
                self._fresh.add("picture")
            case Threats():
                self.picture.on_threats(now_ns, message)
                for threat in message.threats:
                    if view := self._view_of(threat):
                        self._threats[view.alert_id] = threat
                        self._changed[view.alert_id] = view
                    else:
                        self._unmatched[threat.subject] = threat
            case Broadcasters():
                self.picture.on_broadcasters(now_ns, message)
            case AlertView():
                self._show(message)
            case Advice():
                self._advice = now_ns, message
                self._fresh.add("advice")
            case RiskView():
                self.risk = message
                self._fresh.add("risk")
        self.health.take(now_ns, message)

    def may_lack_an_alert(self, now_ns: int) -> bool:
        """A threat has no alert to match. A person may have cleared it, so each is doubted once."""
        unmatched, self._unmatched = self._unmatched.values(), {}
        old = {key: at_ns for key, at_ns in self._doubted_ns.items() if now_ns - at_ns < DOUBT_NS}
        keys = [(t.subject, t.level, t.zone) for t in unmatched if self._view_of(t) is None]
        self._doubted_ns = dict.fromkeys(keys, now_ns) | old
        return len(self._doubted_ns) > len(old)

    def expect_list(self) -> None:
        self._touched = set()

    def take_list(self, views: Iterable[AlertView]) -> None:
        """Mends whatever was missed. What came while the list was on its way is newer."""
        listed, touched = {view.alert_id: view for view in views}, self._touched or set()
        self._touched, self.listed = None, True
        for alert_id in self.alerts.keys() - listed.keys() - touched:
            self._show(self.alerts[alert_id].model_copy(update={"level": "cleared", "verdict": ""}))
        for alert_id in listed.keys() - touched:
            self._show(listed[alert_id])

    def advice(self, now_ns: int) -> tuple[TrackAdvice, ...]:
        if self._advice is None or now_ns - self._advice[0] > ADVICE_LASTS_NS:
            return ()
        return self._advice[1].tracks

    def everything(self, now_ns: int) -> list[Item]:
        alerts = [self._alert(view) for view in self.alerts.values()]
        slow = self.slow_changes(now_ns).values()
        risk = [items.of_risk(self.risk)] if self.risk else []
        picture = self.picture.trails(), self.picture.item(now_ns)
        return [self.site, *picture, *alerts, *risk, self._advice_item(now_ns), *slow]

    def alert_changes(self) -> dict[str, Item]:
        changed, self._changed = self._changed, {}
        return {f"alert {alert_id}": self._alert(view) for alert_id, view in changed.items()}

    def changes(self, now_ns: int) -> dict[str, Item]:
        changes, fresh, self._fresh = self.alert_changes(), self._fresh, set()
        if "picture" in fresh:
            changes["picture"] = self.picture.item(now_ns)
        if "risk" in fresh and self.risk:
            changes["risk"] = items.of_risk(self.risk)
        if self._advice and ("advice" in fresh or not self.advice(now_ns)):
            changes["advice"] = self._advice_item(now_ns)
            if not self.advice(now_ns):
                self._advice = None
        return changes

    def slow_changes(self, now_ns: int) -> dict[str, Item]:
        health = self.health.item(now_ns, self.alerts.values())
        return {"health": health, "beat": self.beat(now_ns)}

    def beat(self, now_ns: int) -> Item:
        silent = self.health.silent(now_ns)
        if not self.listed and "alert-broker" not in silent:
            silent.append("alert-broker")
        time_s = seconds(now_ns)
        return {"type": "beat", "time_s": time_s, "silent": silent, "caption": self.caption}

    def forget_changes(self) -> None:
        """With no viewer, there is nobody to tell."""
        self._changed.clear()

    def _advice_item(self, now_ns: int) -> Item:
        tracks = [advice.model_dump(exclude={"track_id"}) for advice in self.advice(now_ns)]
        return {"type": "advice", "tracks": tracks}

    def _view_of(self, threat: Threat) -> AlertView | None:
        """Level and zone are the broker's to say: it may have another node's word."""
        view = self.alerts.get(self._alert_ids.get(threat.subject, ""))
        same = view and (view.threat.level, view.threat.zone) == (threat.level, threat.zone)
        return view if same else None

    def _alert(self, view: AlertView) -> Item:
        return items.of_alert(view, self._threats.get(view.alert_id, view.threat))

    def _show(self, view: AlertView) -> None:
        alert_id = view.alert_id
        if self._touched is not None:
            self._touched.add(alert_id)
        self._threats.pop(alert_id, None)
        old = self.alerts.pop(alert_id, None)
        if old is not None and self._alert_ids.get(old.threat.subject) == alert_id:
            del self._alert_ids[old.threat.subject]
        if view.is_open or view.verdict:
            self.alerts[alert_id] = view
            self._alert_ids[view.threat.subject] = alert_id
        self._changed[alert_id] = view
