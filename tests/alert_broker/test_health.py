import pytest

from tests.alert_broker.scenes import BROKER, Scene, alert_of, make_site, ns, threat, track
from vedette.alert_broker.core import Broker
from vedette.alert_broker.health import OPTIONAL_SERVICES, Health
from vedette.messages.alerts import AlertChange, Fault, Request
from vedette.messages.mesh import Pulse
from vedette.messages.sensing import SensorState, SensorStatus
from vedette.messages.threat import Threats
from vedette.messages.twin import TwinFault
from vedette.site.model import Site

DRONE = track(2)


def scan(scene, node_id, until_s, silent_s):
    for at_s in range(1, until_s):
        last_s = silent_s[0] if silent_s[0] < at_s < silent_s[1] else at_s
        state = SensorState(sensor_id=f"{node_id}-cam", scanned_ns=ns(last_s) if last_s else None)
        scene.runner.inject(ns(at_s), node_id, SensorStatus(sensors=[state]))


def faults(scene, node_id):
    return [(row.time_ns // 10**9, row.level) for row in scene.rows(node_id, faults=True)]


def test_a_healthy_mesh_raises_nothing_even_over_lossy_links():
    scene = Scene(faults={"loss": 0.2}).run(600)
    assert [faults(scene, node_id) for node_id in "abc"] == [[], [], []]


@pytest.mark.parametrize(
    ("from_s", "raised_s"), [(0, 30), (10, 41)], ids=["never started", "stopped"]
)
def test_a_silent_sensor_is_one_advisory_at_every_node(from_s, raised_s):
    scene = Scene()
    scan(scene, "b", 100, (from_s, 70))
    scene.run(99)
    for node_id in "abc":
        assert faults(scene, node_id) == [(raised_s, "advisory"), (70, "cleared")]
    rows = [row for node_id in "abc" for row in scene.rows(node_id, faults=True)]
    assert len({row.alert_id for row in rows}) == 1
    assert "Sensor b-cam on node b" in rows[0].reason
    assert rows[0].track_id == ""
    assert len(scene.told(faults=True)) == 1


def test_a_source_that_degrades_fails_and_falls_silent_is_one_alert():
    scene = Scene()
    for at_s in range(1, 70):
        health = "degraded" if 5 <= at_s < 10 else "failed" if 10 <= at_s < 60 else "ok"
        scanned_ns = ns(9 if health == "failed" else at_s)
        problem = "its picture is frozen" * (health != "ok")
        state = SensorState(
            sensor_id="b-cam", scanned_ns=scanned_ns, health=health, problem=problem
        )
        scene.runner.inject(ns(at_s), "b", SensorStatus(sensors=[state]))
    scene.run(69)

    assert faults(scene, "c") == [(5, "advisory"), (60, "cleared")]
    assert "b-cam on node b is degraded: its picture is frozen" in scene.rows("c", True)[0].reason


def test_a_sensor_that_works_but_needs_mending_is_an_alert_at_every_node():
    scene = Scene()
    for at_s in range(1, 50):
        problem = "microphone 2 does not work" * (5 <= at_s < 20)
        state = SensorState(sensor_id="b-cam", scanned_ns=ns(at_s), problem=problem)
        scene.runner.inject(ns(at_s), "b", SensorStatus(sensors=[state]))
    scene.run(49)

    [raised, (cleared_s, level)] = faults(scene, "c")
    assert raised == (5, "advisory") and 29 <= cleared_s <= 31 and level == "cleared"
    assert "b-cam on node b needs mending: microphone 2" in scene.rows("c", True)[0].reason


def test_a_twin_on_its_fallback_is_a_fault_while_it_says_so():
    scene = Scene()
    for at_s in range(5, 20):
        scene.runner.inject(ns(at_s), "b", TwinFault(reason="The policy is corrupt."))

    assert faults(scene.run(40), "a") == [(5, "advisory"), (30, "cleared")]


@pytest.mark.parametrize("service", ["console", "risk-map-aggregator", "twin-controller"])
def test_a_service_that_a_node_ran_and_has_lost_is_a_fault(service):
    scene = Scene()
    for at_s in (*range(10), *range(30, 40)):
        scene.runner.inject(ns(at_s), "b", Pulse(service=service))

    assert faults(scene.run(40), "a") == [(15, "advisory"), (30, "cleared")]
    assert f"{service} on node b is silent" in scene.rows("a", faults=True)[0].reason


@pytest.mark.parametrize(
    ("changes", "missed"),
    [
        ({}, {"console", "twin-controller"}),
        ({"risk_map": {"extent_m": [0, 0, 100, 100], "cell_m": 50}}, set(OPTIONAL_SERVICES)),
        ({"twin": {"policy": "off"}}, {"console"}),
        ({"alerts": {"may_be_absent": ["console"]}}, {"twin-controller"}),
    ],
)
def test_a_service_that_never_starts_is_a_fault_unless_the_site_does_without(changes, missed):
    scene = Scene(Site(**make_site().model_dump() | changes))
    scene.runner.inject(0, "b", Pulse(service="estimator", deployed=tuple(OPTIONAL_SERVICES)))

    assert not scene.ask(28, "a").alerts
    subjects = {view.threat.subject for view in scene.ask(32, "a").alerts}
    assert subjects == {f"b/service/{service}" for service in missed}


def test_a_slow_sensor_is_given_five_scans():
    given = make_site().model_dump()
    given["nodes"][0]["sensors"][0]["rate_hz"] = 0.1
    scene = Scene(Site(**given))
    scan(scene, "a", 150, (10, 150))
    assert faults(scene.run(149), "a") == [(61, "advisory")]


def test_acknowledging_one_outage_does_not_hide_the_next():
    scene = Scene(
        faults={"failures": [{"node": "c", "from_s": s, "until_s": s + 20} for s in (40, 70)]}
    )
    [first] = scene.ask(55, "a").alerts
    scene.ask(56, "b", "ack", first.alert_id)
    assert scene.ask(57, "a").alerts[0].status == "acknowledged"
    [second] = scene.ask(85, "a").alerts
    assert (second.status, second.threat.reason[:25]) == ("open", "Node c cannot be reached.")
    assert [level for _, level in faults(scene.run(120), "b")] == ["advisory", "cleared"] * 2
    assert len(scene.told(faults=True)) == 2


def test_other_nodes_notice_a_dead_broker():
    class Mortal(Broker):
        def _settle(self):
            out = super()._settle()
            return [] if self.node_id == "a" and self._now_ns > ns(40) else out

    scene = Scene(cores={BROKER: Mortal}).run(70)
    for node_id in "bc":
        [row] = scene.rows(node_id, faults=True)
        assert row.time_ns <= ns(61)
        assert row.reason.startswith("Service alert-broker on node a is silent")
    assert len(scene.told(faults=True)) == 1


def test_a_node_that_never_starts_is_one_alert_though_the_others_started_apart():
    failures = [{"node": "c", "from_s": -1}, {"node": "a", "from_s": -1, "until_s": 3}]
    scene = Scene(faults={"failures": failures})
    lists = [scene.ask(60, node_id).alerts for node_id in "ab"]
    assert [len(views) for views in lists] == [1, 1]
    assert lists[0][0].alert_id == lists[1][0].alert_id
    assert len(scene.told(faults=True)) == 1


@pytest.mark.parametrize("service", ["estimator", "threat-assessor"])
def test_a_dead_service_holds_alerts_open_and_says_so(service):
    broker, rows = Broker(make_site("a"), "a", 0), []

    def play(from_s, until_s, *services):
        for at_s in range(from_s, until_s):
            for name in ("sensor-ingest", *services):
                rows.extend(broker.on_message(ns(at_s), Pulse(service=name)))
            rows.extend(broker.on_timer(ns(at_s)))
        return broker.on_message(ns(until_s), Request(verb="list"))[-1].alerts

    both = {"estimator", "threat-assessor"}
    play(0, 40, *both)
    broker.on_message(ns(40), Threats(time_ns=ns(40), threats=[threat(ns(40), DRONE)]))
    drone, fault = play(40, 300, *both - {service})
    assert (drone.alert_id, drone.level) == (alert_of(DRONE), "warning")
    assert drone.unseen == f"{service} is silent"
    assert f"Service {service} on node a is silent" in fault.threat.reason
    # Once it can see again, and the drone is not there, the alert may end.
    assert [view.alert_id for view in play(300, 310, *both)] == [alert_of(DRONE)]
    assert play(310, 330, *both) == ()
    assert [row.level for row in rows if isinstance(row, AlertChange)] == ["advisory"] + [
        "cleared"
    ] * 2


def test_a_broker_that_was_held_up_does_not_blame_the_others():
    broker = Broker(make_site("a"), "a", 0)
    for name in ("sensor-ingest", "estimator", "threat-assessor"):
        broker.on_message(0, Pulse(service=name))
    assert not broker.on_timer(ns(20))


def test_a_service_that_keeps_failing_is_a_fault_though_it_never_falls_silent():
    scene = Scene()
    for at_s in range(5, 30):
        scene.runner.inject(ns(at_s), "b", Pulse(service="estimator", failures=at_s // 5))
    assert faults(scene.run(50), "a") == [(15, "advisory"), (40, "cleared")]


def test_a_retired_node_is_not_missed():
    given = make_site().model_dump()
    given["nodes"][2]["retired"] = True
    scene = Scene(Site(**given), faults={"failures": [{"node": "c", "from_s": 0}]})
    assert faults(scene.run(60), "a") == []


def test_a_restarted_node_does_not_tell_the_others_that_its_faults_are_mended():
    health = Health(make_site(), "a", 0)
    own, others = (
        Fault(alert_id=f"F1-{n}", subject=f"{n}/sensor/cam", reason="dead") for n in "ab"
    )
    health.presume(own)
    health.presume(others)
    assert health.beat(ns(1)).faults == (own,)
