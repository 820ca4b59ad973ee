"""The state of each node, link, sensor and clock, as far as this node can tell.

What it cannot tell is `unknown`, and never `ok`.
"""

from collections.abc import Iterable

from vedette.console.items import Item
from vedette.messages.alerts import AlertView, BrokerBeat
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.picture import Tracks
from vedette.messages.sensing import SensorState, SensorStatus
from vedette.site.model import Site
from vedette.site.sensor import Sensor

SILENT_NS = 2_200_000_000  # each speaks every second; the page must say so within three
# Without one of these, the page would show a sky that only looks calm.
VITAL = ("estimator", "threat-assessor", "alert-broker")


class Health:
    def __init__(self, site: Site, node_id: str) -> None:
        self._site, self._node_id = site, node_id
        self._heard_ns: dict[str, int] = {}
        self._tracks_ns = self._view_ns = self._sensors_ns = -SILENT_NS
        self._view = MeshView(reachable=(node_id,))
        self._sensors: dict[str, SensorState] = {}
        self._beats: dict[str, BrokerBeat] = {}

    def take(self, now_ns: int, message: Message) -> None:
        match message:
            case Tracks():
                self._tracks_ns = now_ns
            case Pulse():
                self._heard_ns[message.service] = now_ns
            case MeshView():
                self._view, self._view_ns = message, now_ns
            case SensorStatus():
                self._sensors = {state.sensor_id: state for state in message.sensors}
                self._sensors_ns = now_ns
            case BrokerBeat() if message.origin in self._site.neighbours:
                self._beats[message.origin] = message

    def silent(self, now_ns: int) -> list[str]:
        """The vital services that this node lacks."""
        heard_ns = self._heard_ns | {"estimator": self._tracks_ns}
        return [name for name in VITAL if now_ns - heard_ns.get(name, -SILENT_NS) >= SILENT_NS]

    def item(self, now_ns: int, alerts: Iterable[AlertView]) -> Item:
        view = self._view
        if now_ns - self._view_ns > SILENT_NS:
            view = MeshView(reachable=(self._node_id,))
        # A person can clear a fault's alert, but the fault stays in its node's beats.
        faults = {v.threat.subject: v.threat.reason for v in alerts if v.fault and v.is_open}
        for origin in view.reachable:
            beaten = self._beats[origin].faults if origin in self._beats else ()
            faults |= {fault.subject: fault.reason for fault in beaten}
        by_node: dict[str, dict[str, str]] = {}
        for subject, reason in faults.items():
            node_id, _, part = subject.partition("/")
            by_node.setdefault(node_id, {})[part] = reason
        nodes = [node.id for node in self._site.nodes if not node.retired]
        outputs = {o.name: faults.get(f"output/{o.name}", "") for o in self._site.alerts.outputs}
        return {
            "type": "health",
            "nodes": [self._node(now_ns, view, n, by_node.get(n, {})) for n in nodes],
            "links": self._links(view, set(nodes), faults),
            "services": [
                {"service": name, "state": "ok" if now_ns - at_ns < SILENT_NS else "silent"}
                for name, at_ns in self._heard_ns.items()
            ],
            "outputs": [
                {"name": name, "state": "failed" if problem else "ok", "problem": problem}
                for name, problem in outputs.items()
            ],
        }

    def _node(self, now_ns: int, view: MeshView, node_id: str, faults: dict[str, str]) -> Item:
        reached, wrong = node_id in view.reachable, dict(view.wrong_clocks)
        linked = reached or node_id in view.left_out
        sensors = self._site.node(node_id).sensors
        ids = {sensor.id for sensor in sensors}
        own = [
            reason
            for part, reason in faults.items()
            if part.partition("/")[2] not in ids and not part.startswith("link/")
        ]
        unread = "service/sensor-ingest" in faults or (
            node_id == self._node_id and now_ns - self._sensors_ns > SILENT_NS
        )
        known = reached and not unread
        states = [self._sensor(now_ns, s, faults) if known else ("unknown", "") for s in sensors]
        return {
            "node_id": node_id,
            "state": "down" if not linked else "degraded" if own or not reached else "ok",
            "problems": own,
            "clock": "wrong" if node_id in wrong else "ok" if linked else "unknown",
            "clock_ahead_s": (dict(view.clocks_s) | wrong).get(node_id, 0) if linked else None,
            "sensors": [
                {"sensor_id": sensor.id, "state": state, "problem": problem}
                for sensor, (state, problem) in zip(sensors, states, strict=True)
            ],
        }

    def _sensor(self, now_ns: int, sensor: Sensor, faults: dict[str, str]) -> tuple[str, str]:
        if (own := self._sensors.get(sensor.id)) is not None:
            if own.health != "ok":
                return own.health, f"{own.problem[:1].upper()}{own.problem[1:]}."
            if own.scanned_ns is None:
                return "unknown", "It has not reported yet."
            silent_s = (now_ns - own.scanned_ns) / SECOND_NS
            if silent_s > self._site.alerts.silence_s(sensor.rate_hz):
                return "failed", f"It has reported nothing for {silent_s:.0f} s."
        for part, reason in faults.items():
            cause, _, sensor_id = part.partition("/")
            if sensor_id == sensor.id and cause != "link":
                return "failed" if cause == "sensor" else "degraded", reason
        return "ok", ""

    def _links(self, view: MeshView, nodes: set[str], faults: dict[str, str]) -> list[Item]:
        up, linked = set(map(frozenset, view.links)), {*view.reachable, *view.left_out}
        near = {frozenset((self._node_id, other)): rest for other, *rest in view.near}
        links = []
        for one, others in self._site.neighbours.items():
            for other in (other for other in others if one < other and {one, other} <= nodes):
                ends = frozenset((one, other))
                thin = f"{one}/link/{other}" in faults or f"{other}/link/{one}" in faults
                state = "thin" if thin else "ok"
                round_trip_s, loss = near.get(ends, (None, None))
                links.append(
                    {
                        "ends": (one, other),
                        "state": state if ends in up else "down" if ends & linked else "unknown",
                        "round_trip_s": round_trip_s,
                        "loss": loss,
                    }
                )
        return links
