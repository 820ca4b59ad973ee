"""Brokers on a real relay in virtual time, told of threats by a script."""

from vedette.alert_broker.core import Broker
from vedette.alert_broker.local import Send, Sent
from vedette.consensus_peer.core import Peer
from vedette.messages.alerts import AlertChange, Learned, Reply, Request
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import make_track_id, track_name
from vedette.messages.threat import StatePacket, Threat, Threats
from vedette.runtime.core import Core
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner
from vedette.site.model import Site

BROKER = "alert-broker"
ZONES = (
    {"name": "outer", "centre_m": [0, 0], "radius_m": 200},
    {"name": "inner", "centre_m": [0, 0], "radius_m": 50},
    {"name": "gate", "centre_m": [400, 0], "radius_m": 300},
    {"name": "reactor", "centre_m": [0, 900], "radius_m": 300, "priority": 5},
)
HOOK = {"url": "http://127.0.0.1:9/hook", "secret": {"env": "HOOK_SECRET"}}


def make_site(nodes="abc", name="Site", zones=ZONES, **alerts):
    alerts.setdefault("outputs", [{"name": "hook", "webhook": HOOK}])
    sensor = {"kind": "camera", "position_m": [0, 0, 0]}
    return Site(
        version=1,
        name=name,
        origin={"lat_deg": 52, "lon_deg": 4, "height_m": 43.6},
        zones=zones,
        nodes=[{"id": n, "sensors": [{"id": f"{n}-cam", **sensor}]} for n in nodes],
        alerts=alerts,
    )


def ns(seconds):
    return round(seconds * SECOND_NS)


def track(born_s, serial=0):
    return make_track_id(int(born_s), 0, serial)


def alert_of(track_id):
    return f"A-{track_name(track_id)}"


def threat(time_ns, track_id, level="warning", zone="outer", at_m=(198, 0, 30), v_mps=(0, 0, 0)):
    packet = StatePacket(
        time_ns=time_ns,
        position_m=at_m,
        velocity_mps=v_mps,
        predicted_m=at_m,
        sigma_m=1,
        index=0.9,
        interval=(0.8, 0.99),
    )
    zone = "" if level == "advisory" else zone
    return Threat(
        subject=track_name(track_id),
        track_id=track_id,
        level=level,
        zone=zone,
        reason=f"A drone is at {zone or 'large'}.",
        sensor_ids=("a-cam",),
        packet=packet,
    )


class Scene:
    """Outputs accept everything after 50 ms, unless `refuses(node, seconds)` says otherwise."""

    def __init__(self, site=None, faults=None, seed=0, cores=None):
        self.site = site or make_site()
        self.node_ids = [node.id for node in self.site.nodes]
        idle = dict.fromkeys(("sensor-ingest", "estimator", "threat-assessor"), Core)
        cores = {"consensus-peer": Peer, **idle, BROKER: Broker, **(cores or {})}
        self.runner = Runner(
            self.site, cores, faults=Faults(**faults or {}), seed=seed, start_ns=ns(-1)
        )
        self._rows = self.runner.record(AlertChange)
        self._replies = self.runner.record(Reply)
        self.learned = self.runner.record(Learned)
        self.refuses = lambda node_id, at_s: False
        self.attempts, self.received = [], []
        self.runner.tap(Send, self._send)

    def _send(self, now_ns, node_id, send):
        refused = self.refuses(node_id, now_ns / SECOND_NS)
        self.attempts.append((now_ns / SECOND_NS, node_id))
        if not refused:
            self.received.append((now_ns / SECOND_NS, node_id, send))
        sent = Sent(output=send.output, notice_key=send.notice.key, error="no" if refused else "")
        self.runner.inject(now_ns + ns(0.05), node_id, sent, to=BROKER)

    def say(self, at_s, *threats, nodes=None, **more):
        for index, node_id in enumerate(nodes or self.node_ids):
            message = Threats(time_ns=ns(at_s), threats=threats, **more)
            self.runner.inject(ns(at_s + 0.02 * index), node_id, message)

    def fly(self, from_s, until_s, track_id, *args, nodes=None, **more):
        for step in range(round(until_s - from_s)):
            at_s = from_s + step
            self.say(at_s, threat(ns(at_s), track_id, *args, **more), nodes=nodes)

    def lose(self, at_s, track_id, nodes=None):
        self.say(at_s, lost=(track_name(track_id),), nodes=nodes)

    def run(self, until_s):
        self.runner.run(ns(until_s))
        return self

    def ask(self, at_s, node_id, verb="list", alert_id="", **more):
        request = Request(verb=verb, alert_id=alert_id, by="guard", **more)
        self.runner.inject(ns(at_s), node_id, request, to=BROKER)
        self.run(at_s)
        return self._replies[-1][2]

    def statuses(self, at_s):
        """Each node's open alerts of tracks."""
        lists = {node_id: self.ask(at_s, node_id).alerts for node_id in self.node_ids}
        return {
            n: {v.alert_id: v.status for v in views if not v.fault} for n, views in lists.items()
        }

    def rows(self, node_id, faults=False):
        return [r for _, n, r in self._rows if n == node_id and faults == (r.alert_id[0] == "F")]

    def levels(self, node_id):
        return [(row.alert_id, row.level) for row in self.rows(node_id)]

    def told(self, output="hook", faults=False):
        notices = [send.notice for _, _, send in self.received if send.output == output]
        return [(n.cause, n.level, n.threat.zone) for n in notices if n.fault == faults]
