"""Which alert each threat belongs to, at this node.

An alert follows one subject at a time. So two things that are tracked at once are always two
alerts, whatever any link says, and one cannot hide behind the other's acknowledgement. An alert
that a node now out of reach knows of may be answered there, for whatever that side sees. So it is
*divided*, and passes only to a track to which an answer would pass.

    followed --lost--> missing --found near by, under any id--> followed
                       missing --not found in time--> ended
                       missing --a bearing, now part of a track--> superseded
    followed --explained--> ended --a threat again--> followed
    any --merged, or linked to a senior alert--> superseded
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vedette.alert_broker.ledger import Ledger, seniority
from vedette.alert_broker.likeness import (
    OVERLAP_S,
    REFIND_DEG,
    UNSEEN_NS,
    apart,
    apart_deg,
    born_by,
    miss,
    replaceable,
)
from vedette.alert_broker.policy import History
from vedette.messages.alerts import Action, Fault
from vedette.messages.base import SECOND_NS
from vedette.messages.threat import Threat, Threats
from vedette.site.model import Site

STALE_NS = 5 * SECOND_NS  # a standing threat is repeated every second
BELIEVED_NS = 5 * SECOND_NS  # another node's warning outranks an advisory here for this long
COAST_S = 10  # from a track's last sighting to its end, for slow sensors too


@dataclass(slots=True)
class Alert:
    alert_id: str
    threat: Threat
    opened_ns: int
    heard_ns: int
    fault: bool = False
    sighting: Threat | None = None  # the last with a sensor behind it; after that a track coasts
    missing_ns: int | None = None
    ended_ns: int | None = None
    ending: str = ""  # why, in words
    explained: bool = False
    hearsay: bool = False  # its threat is another node's word
    believed_ns: float = -math.inf  # until then, such a word stands even against its own sight
    excused_ns: float = -math.inf  # if back by then, other nodes may have seen it all along
    replaceable: bool = False  # it has just been found again, and may be another drone
    doubted_ns: float = -math.inf  # an answer from before then may be for another drone
    # The same for each node that was out of reach when it was found: until that node returns.
    strangers_ns: dict[str, float] = field(default_factory=dict)
    # Kept by the broker.
    shown: str = ""  # the level in its last row
    shown_track: str = ""
    viewed: object = None
    dismissed: bool = False
    answered: bool = False
    spell: int = 0
    calm: tuple[int, int] | None = None  # since when, and the spell that would come next
    owed_ns: int | None = None  # since when a notice has been due

    @property
    def followed(self) -> bool:
        return self.missing_ns is None and self.ended_ns is None

    def doubts(self, action: Action) -> bool:
        """Whether that may have been meant for another drone."""
        stranger_ns = self.strangers_ns.get(action.node_id, -math.inf)
        return action.time_ns < max(self.doubted_ns, stranger_ns)

    @property
    def last_seen(self) -> Threat:
        return self.sighting or self.threat


def _judged_as(seen: Threat, told: Threat) -> Threat:
    judgement = "level", "zone", "priority", "inside", "entry_s", "reason"
    return seen.model_copy(update={name: getattr(told, name) for name in judgement})


def _believed_until_ns(now_ns: int, threat: Threat) -> float:
    return min(threat.packet.time_ns, now_ns) + BELIEVED_NS if threat.packet else -math.inf


class Episodes:
    """Speaks through `link(kept_id, other_id)`, `retire(alert, kept_id)` and `changed`.

    `absent_ns` gives the nodes that are out of reach, and since when.
    """

    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        link: Callable[[str, str], None],
        retire: Callable[[Alert, str], None],
        absent_ns: Callable[[], dict[str, int]],
    ) -> None:
        self._site = site
        self._ledger = ledger
        self._link = link
        self._retire = retire
        self._absent_ns = absent_ns
        self._max_gap_s = site.alerts.refind_s + COAST_S
        self.alerts: dict[str, Alert] = {}
        self.changed: dict[str, None] = {}  # ids, as an ordered set
        self._subjects: dict[str, Alert] = {}

    def add(self, alert: Alert) -> None:
        self.alerts[alert.alert_id] = self._subjects[alert.threat.subject] = alert
        self.changed[alert.alert_id] = None

    def remove(self, alert: Alert) -> None:
        del self.alerts[alert.alert_id]
        self.changed.pop(alert.alert_id, None)
        if self._subjects.get(alert.threat.subject) is alert:
            del self._subjects[alert.threat.subject]

    def history(self, alert: Alert) -> History:
        family = self._ledger.family(alert.alert_id, self.alerts)
        return History.of(self._ledger.entries(family), alert.spell)

    def _is_divided(self, alert: Alert) -> bool:
        at_ns = max(self._absent_ns().values(), default=None)
        return at_ns is not None and (alert.opened_ns <= at_ns or born_by(alert.threat, at_ns))

    def on_threats(self, now_ns: int, message: Threats) -> None:
        # Each standing threat first, so that a merge finds both sides as they are now.
        fresh = []
        for threat in message.threats:
            alert = self._subjects.get(threat.subject)
            if alert is None:
                fresh.append(threat)
            else:
                self._follow(now_ns, alert, threat)
        for old, new in message.merged:
            self._merge(old, new)
        for subject in message.lost:
            if (alert := self._subjects.get(subject)) and alert.followed:
                self._lose(now_ns, alert)
            elif alert:
                alert.explained = False
                self.changed[alert.alert_id] = None
        for threat in fresh:
            self._adopt(now_ns, threat)
        for subject, reason in message.explained:
            if (alert := self._subjects.get(subject)) and alert.ended_ns is None:
                self.end(now_ns, alert, reason)
                alert.explained = True

    def on_faults(self, now_ns: int, faults: dict[str, Fault]) -> None:
        for alert in self.alerts.values():
            if alert.fault and alert.ended_ns is None and alert.threat.subject not in faults:
                self.end(now_ns, alert, f"No longer so: {alert.threat.reason}")
        for subject, fault in faults.items():
            threat = Threat(
                subject=subject,
                track_id=None,
                level="advisory",
                reason=fault.reason,
                sensor_ids=(),
                packet=None,
            )
            known = self._subjects.get(subject)
            if known is not None and known.followed:
                if seniority(fault.alert_id) < seniority(known.alert_id):
                    self._link(fault.alert_id, known.alert_id)
                    self._rename(known, fault.alert_id)
                known.threat = threat
            elif fault.alert_id in self.alerts:
                self._follow(now_ns, self.alerts[fault.alert_id], threat)
            else:
                self.add(Alert(fault.alert_id, threat, now_ns, now_ns, fault=True))

    def believe(self, now_ns: int, alert_id: str, threat: Threat) -> bool:
        """Takes another node's word for a warning, if it is fresh or the drone is not seen here.

        Returns whether this node has that alert at all.
        """
        alert = self.alerts.get(self._ledger.root(alert_id)) or self._subjects.get(threat.subject)
        if alert is None:
            return False
        unseen = alert.missing_ns is not None or not alert.threat.sensor_ids
        until_ns = _believed_until_ns(now_ns, threat)
        calm = alert.ended_ns is None and alert.threat.level == "advisory"
        if calm and (unseen or now_ns < until_ns):
            told = threat.model_copy(update={"subject": alert.threat.subject})
            alert.threat = told if unseen else _judged_as(alert.threat, told)
            alert.hearsay, alert.believed_ns = unseen, until_ns
            self.changed[alert.alert_id] = None
        return True

    def open_on_hearsay(self, now_ns: int, alert_id: str, threat: Threat) -> None:
        if not any(self._is_twin(threat, other) for other in self.alerts.values()):
            alert = Alert(self._ledger.root(alert_id), threat, now_ns, now_ns)
            alert.missing_ns, alert.hearsay = now_ns, True
            alert.believed_ns = _believed_until_ns(now_ns, threat)
            self.add(alert)

    @staticmethod
    def _is_twin(threat: Threat, other: Alert) -> bool:
        """This node warns of something in that place, under an id that has yet to be merged."""
        was, now = threat.packet, other.threat.packet
        if was is None or now is None or not other.followed or other.threat.level == "advisory":
            return False
        return apart(was, now) <= 1

    def on_link(self, other_id: str) -> None:
        """Another node found that this alert continues an older one."""
        alert = self.alerts.get(other_id)
        root_id = self._ledger.root(other_id)
        senior = self.alerts.get(root_id)
        if alert is None or alert.ended_ns is not None:
            return
        if not (senior and senior.followed):
            self._rename(alert, root_id)
        elif alert.hearsay and not alert.followed:
            self._retire(alert, root_id)
            self.remove(alert)

    def on_return(self, now_ns: int, node_ids: Sequence[str]) -> None:
        for alert in self.alerts.values():
            for node_id in alert.strangers_ns.keys() & node_ids:
                alert.strangers_ns[node_id] = min(alert.strangers_ns[node_id], now_ns)

    def expire(self, now_ns: int, refind_ns: int, caveat: str) -> None:
        """Ends what has been missing too long. Not called while this node cannot see."""
        for alert in list(self.alerts.values()):
            if alert.fault or alert.ended_ns is not None or alert.alert_id not in self.alerts:
                continue
            if alert.missing_ns is None:
                if now_ns - alert.heard_ns > STALE_NS:
                    self._lose(now_ns, alert)
            elif heir := self._track_along(alert.threat):
                self._link(heir.alert_id, alert.alert_id)
                self._retire(alert, heir.alert_id)
                self.remove(alert)
            elif now_ns - alert.missing_ns >= refind_ns:
                self.end(now_ns, alert, f"No longer seen.{caveat} Last: {alert.last_seen.reason}")

    def wait(self, now_ns: int) -> None:
        """Time in which this node could not see says nothing about what is there."""
        self.excuse(now_ns)
        for alert in self.alerts.values():
            alert.heard_ns = now_ns
            if alert.missing_ns is not None:
                alert.missing_ns = now_ns

    def excuse(self, now_ns: int) -> None:
        """This node has been blind or cut off, so a track that returns may never have been lost."""
        for alert in self.alerts.values():
            alert.excused_ns = now_ns + UNSEEN_NS

    def end(self, now_ns: int, alert: Alert, reason: str) -> None:
        alert.ended_ns, alert.ending = now_ns, reason
        self.changed[alert.alert_id] = None

    def _follow(self, now_ns: int, alert: Alert, threat: Threat) -> None:
        old = alert.threat
        if threat.sensor_ids and threat.packet:
            watched = alert.explained or alert.hearsay or now_ns <= alert.excused_ns
            if not watched and replaceable(alert.last_seen, threat.packet.time_ns):
                alert.replaceable, self.changed[alert.alert_id] = True, None
                if self._is_divided(alert):
                    alert.strangers_ns |= dict.fromkeys(self._absent_ns(), math.inf)
            alert.excused_ns = -math.inf
        if alert.hearsay and threat.level == "advisory" and not threat.sensor_ids:
            threat = old.model_copy(update={"subject": threat.subject})  # it only coasts here
        else:
            alert.hearsay = False
            if threat.level == "advisory" and now_ns < alert.believed_ns:
                threat = _judged_as(threat, old)
        if not alert.followed or threat.level != old.level or threat.zone != old.zone:
            self.changed[alert.alert_id] = None
        if threat.subject != old.subject:
            if self._subjects.get(old.subject) is alert:
                del self._subjects[old.subject]
            self.changed[alert.alert_id] = None
        self._subjects[threat.subject] = alert
        if old.sensor_ids:
            alert.sighting = old
        if threat.sensor_ids:
            alert.sighting = None
        alert.threat, alert.heard_ns = threat, now_ns
        alert.missing_ns = alert.ended_ns = None

    def _adopt(self, now_ns: int, threat: Threat) -> None:
        """Finds the alert for a subject that had none."""
        own_id = f"A-{threat.subject}"
        root_id = self._ledger.root(own_id)
        alert = self._subjects.get(threat.subject)  # a merge may just have given it one
        if alert is None and root_id in self.alerts:
            if self.alerts[root_id].followed:
                # The id is in use for something else, so this one needs an id of its own.
                root_id = own_id if own_id not in self.alerts else f"{own_id}+{now_ns // SECOND_NS}"
            else:
                alert = self.alerts[root_id]
        if alert is None and root_id == own_id:
            missing = [a for a in self.alerts.values() if a.missing_ns is not None]
            fits = [
                (self._miss(a, threat), a.alert_id)
                for a in missing
                if self._awaits(a)
                and not (self._is_divided(a) and replaceable(a.last_seen, now_ns))
            ]
            if fits and min(fits)[0] <= 1:
                alert = self.alerts[min(fits)[1]]
                alert.excused_ns = -math.inf  # no other node has vouched for this track
                if not self._takes_answers(alert, threat, now_ns):
                    alert.doubted_ns = now_ns
                kept_id, other_id = sorted((alert.alert_id, own_id), key=seniority)
                self._link(kept_id, other_id)
                if kept_id == own_id:  # an older track, from beyond a partition
                    self._rename(alert, kept_id)
        if alert is None:
            self.add(Alert(root_id, threat, now_ns, now_ns))
        else:
            self._follow(now_ns, alert, threat)

    def _miss(self, lost: Alert, new: Threat) -> float:
        return miss(lost.last_seen, new, self._may_be_answered(lost), self._max_gap_s)

    def _may_be_answered(self, alert: Alert) -> bool:
        return alert.answered or self._is_divided(alert)

    def _takes_answers(self, lost: Alert, new: Threat, came_ns: int) -> bool:
        alike = miss(lost.last_seen, new, True, self._max_gap_s) <= 1
        return alike and not replaceable(lost.last_seen, came_ns)

    @staticmethod
    def _awaits(alert: Alert) -> bool:
        # What a person cleared was that track. Whatever comes next deserves their attention.
        return alert.ended_ns is None and not alert.dismissed

    def _lose(self, now_ns: int, alert: Alert) -> None:
        alert.missing_ns = now_ns
        self.changed[alert.alert_id] = None
        if not self._awaits(alert):
            return
        fits = [
            (self._miss(alert, other.threat), other.alert_id)
            for other in self.alerts.values()
            if other.followed
            and now_ns - other.opened_ns < OVERLAP_S * SECOND_NS
            and seniority(other.alert_id) > seniority(alert.alert_id)
            and not (self._may_be_answered(alert) and replaceable(alert.last_seen, other.opened_ns))
        ]
        if fits and min(fits)[0] <= 1:
            heir = self.alerts[min(fits)[1]]
            if not self._takes_answers(alert, heir.threat, heir.opened_ns):
                heir.doubted_ns = heir.opened_ns
            self._link(alert.alert_id, heir.alert_id)
            self._rename(heir, alert.alert_id)

    def _track_along(self, stray: Threat) -> Alert | None:
        """The alert of a track that this bearing has become part of."""
        if stray.direction is None or stray.direction.azimuth_deg is None:
            return None
        sensor_id = stray.direction.sensor_id
        for alert in self.alerts.values():
            if alert.followed and alert.threat.packet and sensor_id in alert.threat.sensor_ids:
                at_m = alert.threat.packet.position_m
                from_m = self._site.sensors[self._site.sensor_index[sensor_id]].enu_m
                azimuth_deg = math.degrees(math.atan2(at_m[0] - from_m[0], at_m[1] - from_m[1]))
                if apart_deg(azimuth_deg, stray.direction.azimuth_deg) <= REFIND_DEG:
                    return alert
        return None

    def _merge(self, old: str, new: str) -> None:
        loser, winner = self._subjects.get(old), self._subjects.get(new)
        if loser is None or loser is winner:
            return
        winner_id = winner.alert_id if winner else self._ledger.root(f"A-{new}")
        if winner is None and winner_id != loser.alert_id and winner_id in self.alerts:
            winner_id = loser.alert_id if self.alerts[winner_id].followed else winner_id
        kept_id, other_id = sorted((loser.alert_id, winner_id), key=seniority)
        if kept_id != other_id:
            self._link(kept_id, other_id)
        if winner is None or (loser.followed and not winner.followed and not winner.explained):
            del self._subjects[old]
            loser.threat = loser.threat.model_copy(update={"subject": new})
            self._subjects[new] = loser
            self.changed[loser.alert_id] = None
            winner = loser
        elif loser.alert_id == other_id:
            self._retire(loser, kept_id)
            self.remove(loser)
            self.changed[kept_id] = None
        if winner.alert_id != kept_id:
            self._rename(winner, kept_id)
        elif other_id in self.alerts:
            self._retire(self.alerts[other_id], kept_id)
            self.remove(self.alerts[other_id])

    def _rename(self, alert: Alert, kept_id: str) -> None:
        """Carries on under a senior id, taking over from the alert that had it."""
        self._retire(alert, kept_id)
        self.remove(alert)
        alert.alert_id, alert.shown, alert.viewed = kept_id, "", None
        if (senior := self.alerts.get(kept_id)) is not None:
            self.remove(senior)
            alert.shown, alert.opened_ns = senior.shown, senior.opened_ns
            alert.spell, alert.calm = senior.spell, senior.calm
        self.add(alert)
