"""Who is told what, and what people's actions mean. Pure functions of an alert's entries.

    raised     the alert's first notice
    escalated  it reached a level that the listener asked for, or a zone that matters more, or
               rose through a snooze
    approval   it is at `response`, and that waits for a person
    reminder   a snooze ran out, or nobody has answered a warning
    cleared    it is over, for listeners who heard of it and asked for this

An action covers the level and zones known when it was taken. Anything worse, seen here or told by
another node, opens the alert again.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from vedette.messages.alerts import (
    LEVELS,
    RANK,
    Action,
    Cause,
    Fact,
    Notice,
    Remark,
    Status,
    Verb,
    Verdict,
)
from vedette.messages.base import SECOND_NS
from vedette.messages.threat import Level, Threat
from vedette.site.alerts import OPERATOR, Event
from vedette.site.model import Site
from vedette.site.zone import Zone

WARNING = RANK["warning"]
STATUS_AFTER: dict[str, Status] = {"ack": "acknowledged", "snooze": "snoozed", "clear": "cleared"}
# The action that goes with a verdict, which is all that a node with no remarks sees of it.
ACTION_OF: dict[str, Verb] = {
    "hostile": "ack",
    "unmark": "ack",
    "friendly": "clear",
    "false_alarm": "clear",
}


@dataclass(slots=True)
class History:
    """An alert's notices and actions in its present spell, oldest first."""

    spell: int
    next_serial: int
    notices: list[Notice]
    endings: list[Notice]
    answers: list[Action]
    approved: bool
    actions: list[Action]  # answers and approvals
    remarks: list[Remark]  # of every spell
    since_ns: float  # the last fact of an earlier spell

    @classmethod
    def of(cls, entries: Iterable[Fact], spell: int) -> "History":
        ordered = sorted(entries, key=lambda entry: (entry.time_ns, entry.key))
        facts = [entry for entry in ordered if isinstance(entry, Notice | Action)]
        spell = max([spell, *(fact.spell for fact in facts)])
        notices = [f for f in facts if isinstance(f, Notice) and f.spell == spell]
        actions = [f for f in facts if isinstance(f, Action) and f.spell == spell]
        return cls(
            spell,
            max((notice.serial + 1 for notice in notices), default=0),
            [notice for notice in notices if notice.cause != "cleared"],
            [notice for notice in notices if notice.cause == "cleared"],
            [action for action in actions if action.verb != "approve"],
            any(action.verb == "approve" for action in actions),
            actions,
            [entry for entry in ordered if isinstance(entry, Remark)],
            max((fact.time_ns for fact in facts if fact.spell < spell), default=-math.inf),
        )

    def verdict(self, answer: Action | None) -> tuple[Verdict, str]:
        """The last one, and whose. One that cleared the alert lasts only while that stands."""
        for remark in reversed(self.remarks):
            if remark.verb == "hostile" and remark.time_ns > self.since_ns:
                return "hostile", remark.by
            stands = answer is not None and answer.time_ns == remark.time_ns
            if stands and remark.verb in ("friendly", "false_alarm"):
                return remark.verb, remark.by
            if remark.verb in ACTION_OF:
                break
        return "", ""

    def worst(self, threat: Threat) -> tuple[Level, tuple[str, ...]]:
        """The highest level so far, and the zones that have been under warning."""
        threats = [threat, *(notice.threat for notice in self.notices)]
        zones = {t.zone for t in threats if RANK[t.level] >= WARNING}
        return LEVELS[max(RANK[t.level] for t in threats)], tuple(sorted(zones))

    def covered(
        self, threat: Threat, seen: tuple[Level, str] | None
    ) -> tuple[Level, tuple[str, ...]]:
        """What an action answers: the worst so far, but nothing that came after it was meant."""
        level, zones = self.worst(threat)
        if seen is None:
            return level, zones
        if RANK[seen[0]] < RANK[threat.level]:
            level = seen[0]
        return level, tuple(z for z in zones if z != threat.zone or z == seen[1])

    def after_all_ns(self, now_ns: int) -> int:
        """A time for a new entry that sorts it last, even if another node's clock is ahead."""
        lists = self.notices, self.endings, self.answers, self.remarks
        return max([now_ns, *(facts[-1].time_ns + 1 for facts in lists if facts)])


class Due(NamedTuple):
    cause: Cause
    level: Level
    audience: tuple[str, ...]


class Policy:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings = site.alerts
        self._events: dict[str, tuple[Event, ...]] = {OPERATOR: ("warning", "fault")}
        self._events |= {output.name: output.events for output in site.alerts.notified}
        self._outranks = cache(self._zone_outranks)

    def answer(self, now_ns: int, threat: Threat, history: History) -> Action | None:
        """The action that sets the alert's status, if one does."""
        if not history.answers:
            return None
        level, zones = history.worst(threat)
        for action in reversed(history.answers):
            if RANK[action.level] >= RANK[level] and all(
                self._told(z, action.zones) for z in zones
            ):
                return action if action.until_ns is None or now_ns < action.until_ns else None
        return None

    def awaits_approval(self, threat: Threat, history: History) -> bool:
        gated = self._settings.mode == "approval" and threat.level == "response"
        return gated and not history.approved

    def news(self, now_ns: int, threat: Threat, fault: bool, history: History) -> Due | None:
        """The notice that an open alert is owed."""
        waits = self.awaits_approval(threat, history)
        level: Level = "warning" if waits else threat.level
        listeners = self._listeners(level, fault)
        last = history.answers[-1] if history.answers else None
        # Whoever put it aside at a lower level is not watching it.
        risen = last is not None and last.verb != "ack" and RANK[level] > RANK[last.level]
        audience = tuple(
            name
            for name, rank in listeners.items()
            if not any(
                name in notice.audience
                and RANK[notice.level] >= (RANK[level] if risen else rank)
                and (RANK[level] < WARNING or self._told(threat.zone, (notice.threat.zone,)))
                for notice in history.notices
            )
        )
        if audience:
            return Due("escalated" if history.notices else "raised", level, audience)
        if waits and not any(notice.cause == "approval" for notice in history.notices):
            return Due("approval", level, tuple(listeners))
        reminder_ns = self.reminder_ns(now_ns, threat, history)
        if listeners and reminder_ns is not None and reminder_ns <= now_ns:
            return Due("reminder", level, tuple(listeners))
        return None

    def reminder_ns(self, now_ns: int, threat: Threat, history: History) -> int | None:
        answer = self.answer(now_ns, threat, history)
        if answer is not None:
            return answer.until_ns
        if not history.notices:
            return None
        told_ns = history.notices[-1].time_ns
        last = history.answers[-1] if history.answers else None
        if last is not None and last.until_ns is not None and told_ns < last.time_ns:
            return last.until_ns
        if self._settings.remind_s is None or RANK[threat.level] < WARNING:
            return None
        return told_ns + round(self._settings.remind_s * SECOND_NS)

    def ending(self, since_ns: int, history: History) -> Due | None:
        """The notice that is owed for an alert which has been over since then."""
        if not history.notices:
            return None
        since_ns = max(since_ns, history.notices[-1].time_ns)
        if history.endings and history.endings[-1].time_ns >= since_ns:
            return None
        heard = {name for notice in history.notices for name in notice.audience}
        audience = tuple(
            n for n, events in self._events.items() if n in heard and "cleared" in events
        )
        return Due("cleared", history.notices[-1].level, audience) if audience else None

    def _listeners(self, level: Level, fault: bool) -> dict[str, int]:
        """Each listener to an alert at this level, with the highest rank of it that they want."""
        if fault:
            return {name: 0 for name, events in self._events.items() if "fault" in events}
        reached = LEVELS[: RANK[level] + 1]
        return {
            name: RANK[wanted]
            for name, events in self._events.items()
            for wanted in reached
            if wanted in events
        }

    def _told(self, zone: str, known: Iterable[str]) -> bool:
        return any(other == zone or self._outranks(other, zone) for other in known)

    def _zone_outranks(self, name: str, other_name: str) -> bool:
        """Whether a zone matters more than another: by priority, then by lying within it."""
        zones = {zone.name: zone for zone in self._site.zones}
        if name not in zones or other_name not in zones:
            return False
        zone, other = zones[name], zones[other_name]
        if zone.priority != other.priority:
            return zone.priority > other.priority
        return _lies_within(zone, other) and not _lies_within(other, zone)


def _lies_within(inner: Zone, outer: Zone) -> bool:
    """Inside its outline, holes and all; or with the same outline, and no taller."""
    import shapely

    inner_area, outer_area = (
        shapely.Point(z.centre_m).buffer(z.radius_m) if z.radius_m else shapely.Polygon(z.polygon_m)
        for z in (inner, outer)
    )
    if not inner_area.equals(outer_area):
        return bool(outer_area.covers(inner_area))
    inner_m, outer_m = (math.inf if z.ceiling_m is None else z.ceiling_m for z in (inner, outer))
    return inner_m <= outer_m
