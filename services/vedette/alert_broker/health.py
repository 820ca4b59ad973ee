"""Silence is not safety: a quiet sensor, service, node or disk is a fault, and so an alert.

A fault starts on a timeout and ends only on evidence. Each node's beat carries the faults that it
sees, so all nodes show them. Whether another node can be reached is something each judges for
itself; there the beats only settle the alert's id.
"""

from vedette.alert_broker.dissent import Dissent
from vedette.alert_broker.ledger import seniority
from vedette.messages.alerts import BrokerBeat, Fault
from vedette.messages.base import SECOND_NS
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.picture import Impaired, Tracks
from vedette.messages.sensing import SensorStatus
from vedette.messages.twin import TwinFault
from vedette.site.model import Site

BEAT_NS = 5 * SECOND_NS
BROKER_SILENT_NS = 4 * BEAT_NS
START_NS = 30 * SECOND_NS  # services and nodes do not all start at once
CLOCK_SETTLE_NS = SECOND_NS  # a vote is not in until every node's link state is
REPEATED_FAILURES = 3
UNRENEWED_NS = 10 * SECOND_NS

# What a node loses with each service.
SERVICES = {
    "sensor-ingest": "its sensors are not being read",
    "estimator": "it tracks nothing, and its open alerts are held as they were",
    "threat-assessor": "it judges nothing, and its open alerts are held as they were",
    "consensus-peer": "it is cut off from the other nodes",
}
# A node may be run without these. Unless it is meant to have one, that is watched once it pulses.
OPTIONAL_SERVICES = {
    "console": "its page is down, so nobody can see or answer alerts there",
    "risk-map-aggregator": "its risk map is not being updated",
    "twin-controller": "it gives no advice, and its sensors work on their defaults",
}
STATES = {
    "degraded": "{sensor} is degraded: {problem}. What it covers may be unwatched.",
    "failed": "{sensor} has failed: {problem}. What it covers may be unwatched.",
}
WORN = "Sensor {sensor} on node {node} needs mending: {problem}. It goes on working."
IMPAIRMENTS = {
    "flooded": "{sensor} is flooded with clutter, and some of its reports are being shed. It may "
    "miss a new target.",
    "mistimed": "{sensor} has reports that come {off} and cannot be used. Check its clock and its "
    "clock_offset_s. What it covers may be unwatched.",
    "turned": "{sensor} seems to have been turned: its bearings lie about {turn} of the tracks "
    "that other sensors agree on. It is trusted less. Check its mount, its clock and its "
    "heading_deg or feed.bearing_offset_deg, or run vedette align.",
}
SIGHT = ("estimator", "threat-assessor")


def _wanted(site: Site) -> list[str]:
    """The optional services that this site has work for, and does not do without."""
    idle = {
        "risk-map-aggregator": site.risk_map is None,
        "twin-controller": site.twin.policy == "off" and not site.twin.options,
    }
    return [s for s in OPTIONAL_SERVICES if not idle.get(s) and s not in site.alerts.may_be_absent]


class Health:
    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        self._node_id = node_id
        self._started_ns = now_ns
        self._silent_ns = round(site.alerts.service_silent_s * SECOND_NS)
        self._sensor_ns = {
            sensor.id: round(site.alerts.silence_s(sensor.rate_hz) * SECOND_NS)
            for sensor in site.node(node_id).sensors
        }
        others = [node.id for node in site.nodes if node.id != node_id and not node.retired]
        first_ns = now_ns + max(START_NS, self._silent_ns)
        self._pulse_due_ns = {s: first_ns for s in SERVICES if others or s != "consensus-peer"}
        self._awaited_ns = dict.fromkeys(_wanted(site), first_ns)
        self._reached_ns = dict.fromkeys(others, now_ns)
        self._reach_due_ns = dict.fromkeys(others, first_ns)
        self._beat_due_ns = dict.fromkeys(others, first_ns)
        self._renewed_ns: dict[str, int] = {}  # faults that end unless they are told again
        self.dissent = Dissent(site, node_id)
        self._wrong_clocks_ns: dict[str, int] = {}  # since when
        self._thinned: tuple[str, ...] = ()
        self._pulsed: set[str] = set()
        self._beats: dict[str, BrokerBeat] = {}
        self._reachable: tuple[str, ...] = ()
        self._own: dict[str, Fault] = {}
        # Faults from before a restart, until there has been time to see them again.
        self._presumed: dict[str, Fault] = {}
        self._presumed_until_ns = first_ns + max([BEAT_NS, *self._sensor_ns.values()])
        self.changed = False

    @property
    def blind(self) -> str:
        """The silent service that keeps this node from seeing, if there is one."""
        return next((s for s in SIGHT if f"{self._node_id}/service/{s}" in self._own), "")

    def sees(self, now_ns: int) -> bool:
        """Unlike `blind`, this gives no grace to a service that has yet to start."""
        return all(s in self._pulsed and self._pulse_due_ns[s] >= now_ns for s in SIGHT)

    def is_up(self, node_id: str) -> bool:
        if node_id == self._node_id:
            return True
        cut_off = f"{self._node_id}/service/consensus-peer" in self._own
        return not cut_off and node_id in self._reachable and f"{node_id}/node" not in self._own

    def absent_ns(self) -> dict[str, int]:
        """The nodes that are out of reach, and since when."""
        return {n: at_ns for n, at_ns in self._reached_ns.items() if n not in self._reachable}

    def beat(self, now_ns: int) -> BrokerBeat:
        # Or a restart would tell the other nodes that its faults are mended.
        before = {s: f for s, f in self._presumed.items() if s.startswith(f"{self._node_id}/")}
        faults = tuple((before | self._own).values())
        return BrokerBeat(
            origin=self._node_id, time_ns=now_ns, started_ns=self._started_ns, faults=faults
        )

    def faults(self) -> dict[str, Fault]:
        """By subject, each under the most senior id that any node gives it."""
        faults = self._presumed | self._own
        for beat in self._beats.values():
            for fault in beat.faults:
                known = faults.get(fault.subject)
                if known is None:
                    # Any node can report an output, so a dead node's word on one is not kept.
                    mine = fault.subject.startswith(f"{beat.origin}/")
                    if mine or (fault.subject.startswith("output/") and self.is_up(beat.origin)):
                        faults[fault.subject] = fault
                elif seniority(fault.alert_id) < seniority(known.alert_id) and self.is_up(
                    beat.origin
                ):
                    faults[fault.subject] = known.model_copy(update={"alert_id": fault.alert_id})
        return faults

    def presume(self, fault: Fault) -> None:
        self._presumed[fault.subject] = fault

    def report(self, since_ns: int, subject: str, problem: str) -> None:
        """Starts, rewords or, given no problem, ends a fault."""
        known = self._own.get(subject) or self._presumed.get(subject)
        if not problem:
            if known is not None:
                self._own.pop(subject, None)
                self._presumed.pop(subject, None)
                self.changed = True
        elif known is None or known.reason != problem or subject not in self._own:
            fresh_id = f"F{since_ns // SECOND_NS}-{subject.replace('/', '-')}"
            alert_id = known.alert_id if known else fresh_id
            self._presumed.pop(subject, None)
            self._own[subject] = Fault(alert_id=alert_id, subject=subject, reason=problem[:500])
            self.changed = True

    def _renew(self, now_ns: int, subject: str, problem: str) -> None:
        self._renewed_ns[subject] = now_ns
        self.report(now_ns, subject, problem)

    def on_twin(self, now_ns: int, fault: TwinFault) -> None:
        self._renew(now_ns, f"{self._node_id}/twin/policy", fault.reason)

    def on_pulse(self, now_ns: int, pulse: Pulse) -> None:
        service = pulse.service
        for name in pulse.deployed:
            if name in self._awaited_ns:
                self._pulse_due_ns.setdefault(name, self._awaited_ns.pop(name))
        if pulse.failures >= REPEATED_FAILURES:
            problem = (
                f"Service {service} on node {self._node_id} keeps failing and starting again. "
                "The node's log says why."
            )
            self._renew(now_ns, f"{self._node_id}/failing/{service}", problem)
        if service in self._pulse_due_ns or service in OPTIONAL_SERVICES:
            self._pulse_due_ns[service] = now_ns + self._silent_ns
            self._pulsed.add(service)
            if self._own or self._presumed:
                self.report(now_ns, f"{self._node_id}/service/{service}", "")

    def on_sensors(self, now_ns: int, status: SensorStatus) -> None:
        for sensor in status.sensors:
            limit_ns = self._sensor_ns.get(sensor.sensor_id)
            if limit_ns is None:
                continue
            subject = f"{self._node_id}/sensor/{sensor.sensor_id}"
            since_ns = self._started_ns if sensor.scanned_ns is None else sensor.scanned_ns
            if sensor.health in STATES:
                problem = STATES[sensor.health].format(
                    sensor=f"Sensor {sensor.sensor_id} on node {self._node_id}",
                    problem=sensor.problem.rstrip(".") or "it gives no reason",
                )
                self.report(now_ns, subject, problem)
            elif now_ns - since_ns > limit_ns:
                problem = (
                    f"Sensor {sensor.sensor_id} on node {self._node_id} has reported nothing for "
                    f"over {limit_ns / SECOND_NS:g} s. What it covers may be unwatched."
                )
                self.report(now_ns, subject, problem)
            elif sensor.scanned_ns is not None:
                self.report(now_ns, subject, "")
            if sensor.health == "ok" and sensor.problem:
                worn = WORN.format(
                    sensor=sensor.sensor_id, node=self._node_id, problem=sensor.problem
                )
                self._renew(now_ns, f"{self._node_id}/worn/{sensor.sensor_id}", worn)

    def on_impaired(self, now_ns: int, impaired: Impaired) -> None:
        subject = f"{self._node_id}/{impaired.cause}/{impaired.sensor_id}"
        if impaired.sensor_id not in self._sensor_ns:
            return
        if impaired.cause == "turned":  # one alert, whichever test finds it first
            subject = self._dissenter(impaired.sensor_id)
        if subject not in self._renewed_ns:
            turn_deg = impaired.turn_deg
            problem = IMPAIRMENTS[impaired.cause].format(
                turn=f"{abs(turn_deg):.0f}° {'anti' * (turn_deg < 0)}clockwise",
                sensor=f"Sensor {impaired.sensor_id} on node {self._node_id}",
                off=f"{abs(impaired.late_s):.1f} s {'late' if impaired.late_s > 0 else 'early'}",
            )
            self.report(now_ns, subject, problem)
        self._renewed_ns[subject] = now_ns

    def on_tracks(self, now_ns: int, picture: Tracks) -> None:
        for sensor_id, is_wrong in self.dissent.judge(now_ns, picture):
            problem = (
                f"Sensor {sensor_id} on node {self._node_id} keeps seeing something that no other "
                "confirms, and never sees the tracks that it covers, so it has no say in them. "
                "Check its heading, position and clock."
            )
            if (subject := self._dissenter(sensor_id)) not in self._renewed_ns:
                self.report(now_ns, subject, problem * is_wrong)

    def _dissenter(self, sensor_id: str) -> str:
        return f"{self._node_id}/dissent/{sensor_id}"

    def _on_links(self, now_ns: int, view: MeshView) -> None:
        for node_id in sorted({*self._thinned, *view.thinned}):
            problem = (
                f"The link from node {self._node_id} to {node_id} is too thin for all the scans, "
                "so they are thinned evenly. Tracks beyond it are less accurate; alerts still pass."
            )
            subject = f"{self._node_id}/link/{node_id}"
            self.report(now_ns, subject, problem * (node_id in view.thinned))
        self._thinned = view.thinned

    def _on_clocks(self, now_ns: int, view: MeshView) -> None:
        wrong, since_ns = dict(view.wrong_clocks), self._wrong_clocks_ns
        for node_id in [node_id for node_id in since_ns if node_id not in wrong]:
            del since_ns[node_id]
            self.report(now_ns, f"{node_id}/clock", "")
        for node_id, offset_s in wrong.items():
            if now_ns - since_ns.setdefault(node_id, now_ns) >= CLOCK_SETTLE_NS:
                problem = _clock_problem(node_id, offset_s, self._node_id * view.clocks_tied)
                self.report(now_ns, f"{node_id}/clock", problem)

    def on_mesh(self, now_ns: int, view: MeshView) -> None:
        if view.thinned or self._thinned:
            self._on_links(now_ns, view)
        if view.wrong_clocks or self._wrong_clocks_ns:
            self._on_clocks(now_ns, view)
        for node_id in self._reach_due_ns.keys() & view.left_out if view.left_out else ():
            # It is there, and one fault says it all.
            self._reach_due_ns[node_id] = now_ns + self._silent_ns
            self._beat_due_ns[node_id] = now_ns + BROKER_SILENT_NS
            self.report(now_ns, f"{node_id}/node", "")
        for node_id in view.reachable:
            if node_id in self._reach_due_ns:
                self._reach_due_ns[node_id] = now_ns + self._silent_ns
                if node_id not in self._reachable:  # its beats had no way to come
                    due_ns = now_ns + BROKER_SILENT_NS
                    self._beat_due_ns[node_id] = max(self._beat_due_ns[node_id], due_ns)
        for node_id in self._reached_ns.keys() & {*self._reachable, *view.reachable}:
            self._reached_ns[node_id] = now_ns
        self._reachable = view.reachable

    def on_beat(self, now_ns: int, beat: BrokerBeat) -> bool:
        """Returns whether its sender may have missed entries."""
        if beat.origin not in self._beat_due_ns:
            return False
        last = self._beats.get(beat.origin)
        missed = last is None or last.started_ns != beat.started_ns
        missed |= now_ns > self._beat_due_ns[beat.origin]
        self._beats[beat.origin] = beat
        self._beat_due_ns[beat.origin] = now_ns + BROKER_SILENT_NS
        self._reach_due_ns[beat.origin] = now_ns + self._silent_ns
        self.report(now_ns, f"{beat.origin}/node", "")
        for subject in [s for s in self._presumed if s.startswith(f"{beat.origin}/")]:
            self.report(now_ns, subject, "")
        self.changed |= beat.faults != (last.faults if last else ())
        return missed

    def excuse(self, stalled_ns: int) -> None:
        """This service was itself held up, so what the others sent may still be on its way."""
        for deadlines in (self._pulse_due_ns, self._reach_due_ns, self._beat_due_ns):
            for name in deadlines:
                deadlines[name] += stalled_ns

    def on_tick(self, now_ns: int) -> None:
        here = self._node_id
        for service, due_ns in self._pulse_due_ns.items():
            if due_ns < now_ns:
                loss = SERVICES.get(service) or OPTIONAL_SERVICES[service]
                problem = f"Service {service} on node {here} is silent: {loss}."
                self.report(now_ns, f"{here}/service/{service}", problem)
        for subject in [
            s for s, at_ns in self._renewed_ns.items() if at_ns < now_ns - UNRENEWED_NS
        ]:
            del self._renewed_ns[subject]
            self.report(now_ns, subject, "")
        if self._presumed and now_ns > self._presumed_until_ns:
            self._presumed.clear()
            self.changed = True
        if self._pulse_due_ns.get("consensus-peer", 0) < now_ns:
            self._reachable = ()  # one fault says it all
            return
        for node_id, due_ns in self._reach_due_ns.items():
            if due_ns < now_ns and node_id not in self._reachable:
                problem = f"Node {node_id} cannot be reached. What it covers may be unwatched."
            elif self._beat_due_ns[node_id] < now_ns:
                problem = f"Service alert-broker on node {node_id} is silent: it raises no alerts."
            else:
                continue
            # Dated from its last beat, which gives the same id at every node that heard it.
            last = self._beats.get(node_id)
            self.report(last.time_ns if last else self._started_ns, f"{node_id}/node", problem)


def _clock_problem(node_id: str, offset_s: float, tied_with: str) -> str:
    size = abs(offset_s)
    unit_s, unit = next(
        (entry for entry in ((86_400, "days"), (3600, "h"), (60, "min")) if size >= 2 * entry[0]),
        (1, "s"),
    )
    rounded = float(f"{size / unit_s:.2g}")  # or each new measurement would reword the alert
    error = f"about {rounded:g} {unit} {'ahead of' if offset_s > 0 else 'behind'}"
    if tied_with:
        return (
            f"Node {node_id}'s clock is {error} node {tied_with}'s, and no majority says which is "
            "right. They share no data until the clocks are set."
        )
    return (
        f"Node {node_id}'s clock is {error} most nodes'. Its data is left out, and it works alone, "
        "until its clock is set."
    )
