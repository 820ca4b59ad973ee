"""People's requests: a list of the alerts, or an action or a remark for the ledger."""

from collections.abc import Callable
from typing import Any, cast, get_args

from vedette.alert_broker.display import Display
from vedette.alert_broker.episodes import Alert, Episodes
from vedette.alert_broker.ledger import Ledger, make_key, seniority
from vedette.alert_broker.policy import ACTION_OF, History, Policy
from vedette.messages.alerts import (
    RANK,
    Action,
    Fact,
    Remark,
    RemarkVerb,
    Reply,
    Request,
    Verb,
)
from vedette.messages.base import SECOND_NS
from vedette.record.words import DONE


class Desk:
    """`make` enters a fact and shares it."""

    def __init__(
        self,
        node_id: str,
        episodes: Episodes,
        ledger: Ledger,
        policy: Policy,
        display: Display,
        make: Callable[[Fact], None],
    ) -> None:
        self._node_id = node_id
        self._episodes, self._ledger, self._policy = episodes, ledger, policy
        self._display, self._make = display, make

    def serve(self, now_ns: int, request: Request) -> Reply:
        alerts, history = self._episodes.alerts, self._episodes.history
        if request.verb == "list":
            views = [self._display.view(now_ns, alert, history(alert)) for alert in alerts.values()]
            shown = [view for view in views if view.is_open or (request.marked and view.verdict)]
            shown.sort(key=lambda view: (-RANK.get(view.level, -1), seniority(view.alert_id)))
            return Reply(request_id=request.request_id, alerts=tuple(shown))
        alert = alerts.get(request.alert_id) or alerts.get(self._ledger.root(request.alert_id))
        if refusal := self._act(now_ns, request, alert):
            return Reply(request_id=request.request_id, refusal=refusal)
        views = [self._display.view(now_ns, alert, history(alert))] if alert else []
        return Reply(request_id=request.request_id, alerts=tuple(views))

    def _act(self, now_ns: int, request: Request, alert: Alert | None) -> str:
        """Returns why not, if it is refused."""
        verb, is_remark = request.verb, request.verb in get_args(RemarkVerb)
        alert_id = alert.alert_id if alert else self._ledger.root(request.alert_id)
        history = self._episodes.history(alert) if alert else History.of((), 0)
        time_ns = history.after_all_ns(now_ns)
        once = request.token or (self._node_id, alert_id, time_ns)
        keys = {kind: make_key(kind, once, verb, request.by) for kind in ("action", "remark")}
        family = self._ledger.family(alert_id, ())
        if any(self._ledger.holds(member, key) for member in family for key in keys.values()):
            return ""
        # A verdict can be changed while the track is there, even if the last one cleared it.
        live = alert is not None and (alert.shown in RANK or (is_remark and alert.ended_ns is None))
        if not (live or request.recorded or (is_remark and alert)):
            return f"node {self._node_id} has no open alert {request.alert_id}"
        if verb == "note" and not request.note.strip():
            return "a note needs words"
        waits = alert is not None and self._policy.awaits_approval(alert.threat, history)
        if live and verb == "approve" and not waits:
            return f"alert {alert_id} is not waiting for approval"

        about: dict[str, Any] = {"alert_id": alert_id, "time_ns": time_ns}
        about |= {"node_id": self._node_id, "by": request.by}
        if is_remark:
            remark_verb = cast(RemarkVerb, verb)
            self._make(Remark(key=keys["remark"], verb=remark_verb, note=request.note, **about))
        elif not live:
            late = f"{DONE[verb].capitalize()}, but the alert was over by then. {request.note}"
            self._make(Remark(key=keys["remark"], verb="note", note=late.strip()[:500], **about))
        if alert and live and (verb in ACTION_OF or not is_remark):
            level, zones = history.covered(alert.threat, request.seen)
            action = Action(
                key=keys["action"],
                spell=history.spell,
                verb=ACTION_OF.get(verb) or cast(Verb, verb),
                note="" if is_remark else request.note,
                # More certainty about a friend is no news; a new zone still is.
                level="response" if verb == "friendly" else level,
                zones=zones,
                until_ns=now_ns + round(request.for_s * SECOND_NS) if verb == "snooze" else None,
                **about,
            )
            self._make(action)
        return ""
