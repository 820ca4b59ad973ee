"""What people see of an alert: its view, and a row whenever its level changes."""

from collections.abc import Callable

from vedette.alert_broker.episodes import Alert
from vedette.alert_broker.policy import STATUS_AFTER, History, Policy
from vedette.messages.alerts import RANK, AlertChange, AlertView, Shown
from vedette.messages.base import Message
from vedette.record.words import DONE

REMARKS_SHOWN = 5


class Display:
    """Publishes through `say`, and only what has changed."""

    def __init__(self, node_id: str, policy: Policy, say: Callable[[Message], None]) -> None:
        self._node_id, self._policy, self._say = node_id, policy, say
        self.blind = ""  # the silent service that keeps this node from seeing

    def view(self, now_ns: int, alert: Alert, history: History) -> AlertView:
        answer = self._policy.answer(now_ns, alert.threat, history)
        status = STATUS_AFTER[answer.verb] if answer else "open"
        over = alert.ended_ns is not None or status == "cleared"
        unseen = "" if alert.missing_ns is None else "its track is not in view"
        if self.blind and not alert.fault:
            unseen = f"{self.blind} is silent"
        verdict, verdict_by = history.verdict(answer) if alert.ended_ns is None else ("", "")
        return AlertView(
            alert_id=alert.alert_id,
            level="cleared" if over else alert.threat.level,
            status=status,
            fault=alert.fault,
            opened_ns=alert.opened_ns,
            threat=alert.threat,
            by=answer.by if answer else "",
            until_ns=answer.until_ns if answer else None,
            awaits_approval=not over and self._policy.awaits_approval(alert.threat, history),
            explained=alert.explained,
            unseen="" if over else unseen,
            verdict=verdict,
            verdict_by=verdict_by,
            remarks=tuple(history.remarks[-REMARKS_SHOWN:]),
        )

    def show(self, now_ns: int, alert: Alert, history: History) -> AlertView:
        view = self.view(now_ns, alert, history)
        alert.dismissed = view.status == "cleared"
        alert.answered = bool(history.actions)
        if alert.ended_ns is None and alert.dismissed:
            alert.ending = f"{DONE[view.verdict or 'clear'].capitalize()} by {view.by}."
        if view.level != (alert.shown or "cleared"):
            self._row(
                now_ns, alert, view.level, alert.threat.reason if view.is_open else alert.ending
            )
        essence = (
            *(view.level, view.status, view.until_ns, view.awaits_approval, view.unseen),
            *(view.explained, alert.threat.subject, alert.threat.zone, view.verdict, view.remarks),
        )
        if essence != alert.viewed:
            alert.viewed = essence
            self._say(view)
        return view

    def supersede(self, now_ns: int, alert: Alert, history: History, kept_id: str) -> None:
        if alert.shown in RANK:
            self._row(now_ns, alert, "superseded", f"The same as {kept_id}.")
        changes = {"level": "superseded", "explained": False, "verdict": ""}
        self._say(self.view(now_ns, alert, history).model_copy(update=changes))

    def _row(self, now_ns: int, alert: Alert, level: Shown, reason: str) -> None:
        alert.shown, threat = level, alert.threat
        if level != "superseded" or not alert.shown_track:  # by then it follows the other's track
            alert.shown_track = "" if threat.track_id is None else threat.subject
        change = AlertChange(
            time_ns=now_ns,
            node_id=self._node_id,
            alert_id=alert.alert_id,
            track_id=alert.shown_track,
            level=level,
            zone=threat.zone,
            reason=reason,
        )
        self._say(change)
