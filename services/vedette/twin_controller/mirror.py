"""The twin's copy of the site: tracks and threats as they come; weather and load once a second."""

from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Records
from vedette.messages.alerts import AlertView
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Tracks
from vedette.messages.sensing import Conditions
from vedette.messages.threat import Threat, Threats
from vedette.messages.twin import Decision
from vedette.site.model import Site

WEATHER_LASTS_NS = 600 * SECOND_NS
FORGET_NS = 30 * SECOND_NS  # a threat that is not restated, because its assessor has stopped
MARKS = {
    "friendly": "A person marked it friendly.",
    "false_alarm": "A person marked it a false alarm.",
}


class Standing(NamedTuple):
    threat: Threat
    said_ns: int
    explained: str = ""  # why it is no longer a threat


class Mirror:
    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        self._node_id = node_id
        self._node_ids = {node.id for node in site.nodes}
        self._busy_ns = {o.name: round(o.busy_s * SECOND_NS) for o in site.twin.options}
        empty = {"tracks": TRACK, "support": SUPPORT, "strays": STRAY}
        self.picture = Tracks(time_ns=now_ns, **{k: np.zeros(0, v) for k, v in empty.items()})
        self.warnings: dict[str, Standing] = {}  # tracks at warning or response, by subject
        self.free_ns: dict[str, int] = {}  # when each option that was taken is free again
        self.marks: dict[str, tuple[str, str]] = {}  # by alert: its subject, and one of MARKS
        self._weather: dict[tuple[str, str], tuple[int, float]] = {}

    def on_threats(self, now_ns: int, message: Threats) -> None:
        for subject in (*message.lost, *(given_up for given_up, _ in message.merged)):
            self.warnings.pop(subject, None)
        for subject, reason in message.explained:
            if standing := self.warnings.get(subject):
                self.warnings[subject] = standing._replace(explained=reason)
        for threat in message.threats:
            if threat.level != "advisory" and threat.track_id is not None and threat.packet:
                self.warnings[threat.subject] = Standing(threat, now_ns)
            else:
                self.warnings.pop(threat.subject, None)

    def on_alert(self, view: AlertView) -> None:
        """alert-broker withdraws a verdict when its track ends, or threatens something worse."""
        self.marks.pop(view.alert_id, None)
        if view.verdict in MARKS:
            self.marks[view.alert_id] = view.threat.subject, MARKS[view.verdict]

    def on_conditions(self, now_ns: int, message: Conditions) -> None:
        for name in ("wind_mps", "light_lux"):
            if (level := getattr(message, name)) is not None and message.origin in self._node_ids:
                self._weather[name, message.origin] = now_ns, level

    def on_decision(self, now_ns: int, decision: Decision) -> None:
        if busy_ns := self._busy_ns.get(decision.option):
            until_ns = min(decision.time_ns, now_ns) + busy_ns
            self.free_ns[decision.option] = max(
                self.free_ns.get(decision.option, until_ns), until_ns
            )

    def forget(self, now_ns: int) -> None:
        for subject, standing in list(self.warnings.items()):
            if now_ns - standing.said_ns > FORGET_NS:
                del self.warnings[subject]

    def weather(self, now_ns: int, name: str) -> float | None:
        """This node's `wind_mps` or `light_lux`; else the middle of the others'."""
        levels = {
            origin: level
            for (what, origin), (at_ns, level) in self._weather.items()
            if what == name and now_ns - at_ns < WEATHER_LASTS_NS
        }
        if not levels:
            return None
        return levels.get(self._node_id, sorted(levels.values())[len(levels) // 2])

    def motion(self, now_ns: int) -> Array:
        """Each track's position and velocity, carried on to now."""
        motion = np.array(self.picture.tracks["state"][:, :6])
        motion[:, :3] += motion[:, 3:] * ((now_ns - self.picture.time_ns) / SECOND_NS)
        return motion


def likeness(tracks: Records) -> Array:
    """1 for a track that is as likely a drone as anything else, as one with no labels is."""
    classes = tracks["class_probability"]
    return np.asarray(classes[:, 0] / np.maximum(classes.max(axis=1, initial=0), 1e-12))
