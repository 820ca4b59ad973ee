from tests.alert_broker.scenes import ns
from tests.console.served import site_with
from tests.console.test_api import picture
from vedette.console.health import Health
from vedette.console.items import of_site
from vedette.messages.alerts import BrokerBeat, Fault
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.sensing import SensorState, SensorStatus
from vedette.site.mesh import Node


def states(health, at_s):
    item = health.item(ns(at_s), [])
    nodes = {
        n["node_id"]: (n["state"], n["clock"], n["sensors"][0]["state"]) for n in item["nodes"]
    }
    return nodes, {"".join(link["ends"]): link["state"] for link in item["links"]}


def test_each_part_has_its_state_and_what_cannot_be_known_is_never_ok():
    health = Health(site_with("abcde"), "a")
    frozen = SensorState(sensor_id="a-cam", scanned_ns=ns(9), health="degraded", problem="frozen")
    silent = Fault(alert_id="F1", subject="b/sensor/b-cam", reason="Silent.")
    view = MeshView(
        reachable=("a", "b"),
        left_out=("c",),
        wrong_clocks=[("c", 9)],
        links=[("a", "b"), ("b", "c")],
    )
    for message in (
        view,
        SensorStatus(sensors=[frozen]),
        BrokerBeat(origin="b", time_ns=0, started_ns=0, faults=[silent]),
    ):
        health.take(ns(10), message)
    nodes, links = states(health, 11)
    assert nodes == {
        "a": ("ok", "ok", "degraded"),
        "b": ("ok", "ok", "failed"),
        "c": ("degraded", "wrong", "unknown"),
        "d": ("down", "unknown", "unknown"),
        "e": ("down", "unknown", "unknown"),
    }
    assert [links[ends] for ends in ("ab", "bc", "ad", "de")] == ["ok", "ok", "down", "unknown"]
    nodes, links = states(health, 13)
    assert {sensor for *_, sensor in nodes.values()} == {"unknown"}
    assert "ok" not in links.values()


def test_a_node_that_runs_but_does_not_track_is_silent():
    health = Health(site_with(), "a")
    health.take(ns(10), picture([]))
    for at_s, silent in ((11, []), (12.5, ["estimator"])):
        for service in ("estimator", "threat-assessor", "alert-broker"):
            health.take(ns(at_s), Pulse(service=service))
        assert health.silent(ns(at_s)) == silent


def test_coverage_leaves_out_what_a_sensor_cannot_see():
    camera = {"id": "cam", "kind": "camera", "position_m": [0, 0, 0]}
    narrow = Node(id="a", sensors=[camera | {"fov_deg": 100, "blind_deg": [[20, 30]]}])
    [node] = of_site(site_with().model_copy(update={"nodes": [narrow]}), "a")["nodes"]
    assert node["sensors"][0]["sectors_deg"] == [[30, 50], [310, 380]]
