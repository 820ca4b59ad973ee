import json
from math import isnan, radians

import pytest
from google.protobuf.json_format import ParseDict
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage

from tests import needs
from tests.sensor_ingest.feeds.rig import NEW_YEAR_NS, Bench, S
from vedette import sapient
from vedette.bench.feeds_speakers import DEGREES, NODE, detection, registration

OTHER = "b8654cdf-4328-47de-81fa-c495589e30c9"


def answers(node):
    """Cut by the stated framing, and not by the code under test."""
    found = []
    while node.replies:
        size = int.from_bytes(node.replies[:4], "little")
        found.append(SapientMessage.FromString(bytes(node.replies[4 : 4 + size])))
        del node.replies[: 4 + size]
    return found


def status(node, sender=NODE, **report):
    node.stream(sapient.frame(node.now_ns, sender, status_report=report))


async def test_each_of_dstls_examples_is_read_and_answered_as_the_flow_says():
    paths = sorted(needs.data("formats/sapient").glob("*.json"))
    for path in paths:
        message = ParseDict(json.loads(path.read_bytes()), SapientMessage())
        now_ns, body = message.timestamp.ToNanoseconds(), message.SerializeToString()
        node = Bench("sapient", now_ns=now_ns)
        node.stream(len(body).to_bytes(4, "little") + body)
        # The examples' places are not on the UTM grid. That matters in the one that may be flying.
        replies, faulty = answers(node), "ThreeClass" in path.name
        assert (node.count("messages"), node.count("messages_rejected")) == (1 - faulty, faulty)
        assert all(reply.destination_id == message.node_id for reply in replies)
        match path.name.partition(".")[0]:
            case "Registration":
                assert [reply.registration_ack.acceptance for reply in replies] == [True]
            case "Alert":
                assert [reply.alert_ack.alert_id for reply in replies] == [message.alert.alert_id]
            case _ if faulty:
                assert replies[0].error.error_message == ["a location is no place on Earth"]
            case "DetectionReport":  # of a person, who is no drone
                assert not replies and node.count("ground_objects") == 1
            case _:
                assert not replies
        assert bool(node.problem) == ("Goodbye" in path.name)
    assert len(paths) == 16


@pytest.mark.parametrize(
    ("given", "azimuth_deg"),
    [
        ({"azimuth": 30, "elevation": 10, "range": 500}, 30),
        ({"azimuth": -330, "elevation": 10, "range": 0.5, "coordinate_system": 3}, 30),
        (
            {
                "azimuth": radians(30),
                "elevation": radians(10),
                "range": 500,
                "coordinate_system": 2,
            },
            30,
        ),
        ({"azimuth": 30, "elevation": 10, "range": 500, "datum": 2}, 32.6),  # magnetic
        ({"azimuth": 30, "elevation": 10, "range": 500, "datum": 3}, 30.79),  # the grid of zone 31
        ({"azimuth": 30, "elevation": 10, "range": 500, "datum": 4}, 120),  # the platform's
    ],
)
async def test_units_and_norths(given, azimuth_deg):
    node = Bench("sapient", kind="radar", heading_deg=90)
    node.stream(detection(node.now_ns, range_bearing=given))
    [row] = node.rows[["azimuth_deg", "elevation_deg", "range_m"]].tolist()
    assert row == pytest.approx(
        (azimuth_deg, 10, 500), abs=0.2 if given.get("datum") == 2 else 0.01
    )


@pytest.mark.parametrize(
    "given",
    [
        {"x": 4, "y": 52.001, "z": 143.6},
        {"x": 4, "y": 52.001, "z": 100, "datum": 2},
        {"x": radians(4), "y": radians(52.001), "z": 143.6, "coordinate_system": 2},
        {"x": 568648.2, "y": 5761621.5, "z": 143.6, "coordinate_system": 5, "utm_zone": "31U"},
        {"x": 568648.2, "y": 5761621.5, "z": 143.6, "coordinate_system": 5},
    ],
)
async def test_each_way_to_give_a_place(given):
    node = Bench("sapient", kind="radar")
    node.stream(detection(node.now_ns, location=DEGREES | given))
    assert node.places_m[0] == pytest.approx([0, 111.3, 100], abs=0.3)


async def test_what_is_absent_is_unknown_and_objects_stamped_together_are_one_scan():
    node = Bench("sapient")
    placed = detection(node.now_ns - 10**6, location=DEGREES | {"x": 4, "y": 52.001})
    node.stream(placed + detection(node.now_ns, range_bearing={"azimuth": 0}))
    place, bearing = node.rows
    assert isnan(place["up_m"]) and isnan(bearing["range_m"]) and isnan(bearing["elevation_deg"])
    assert bearing["azimuth_deg"] == 0 and place["time_ns"] == bearing["time_ns"]


def classed(kind, sure=None, sub_class=None, sub_sure=None):
    inner = [{"type": sub_class, "confidence": sub_sure, "level": 1}] if sub_class else []
    return {"type": kind, "confidence": sure, "sub_class": inner}


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ([classed("air vehicle", 0.9, "UAV ROTARY WING", 0.7)], [(0, 0.7)]),
        (
            [classed("Air Vehicle", 0.2, "UAV Fixed Wing"), classed("Animal", 0.6, "Bird")],
            [(1, 0.6)],
        ),
        ([classed("Air Vehicle", None, "Manned Fixed Wing")], [(2, 0.8)]),
        ([classed("Air Vehicle", 0.9)], [(-1, 0)]),
        ([classed("Land Vehicle", 0.55)], [(-1, 0)]),
        ([classed("Human", 0.9)], []),
    ],
)
async def test_classes(classes, expected):
    node = Bench("sapient")
    node.stream(detection(node.now_ns, classification=classes, id="17"))
    found = node.rows[["class_index", "confidence"]].tolist()
    assert [(label, 0 if isnan(sure) else round(sure, 3)) for label, sure in found] == expected
    assert not node.identities


async def test_a_control_station_is_a_pilot_and_no_track():
    node, classes = Bench("sapient", kind="rf"), [classed("Air Vehicle", 1, "UAS Control Station")]
    node.stream(
        detection(node.now_ns, location=DEGREES | {"x": 4, "y": 52.001}, classification=classes)
    )
    node.wait(1)
    assert not len(node.rows) and node.heard[0].pilot_m == pytest.approx((0, 111.3), abs=0.1)


@pytest.mark.parametrize(
    "report",
    [
        {"location": DEGREES | {"x": 4, "y": 952}},
        {"location": DEGREES | {"x": float("nan"), "y": 52}},
        {"location": {"x": 4, "y": 52}},
        {"range_bearing": {"range": 50}},
        {"range_bearing": {"azimuth": 5, "datum": 0}},
    ],
)
async def test_a_faulty_detection_draws_an_error_that_holds_it(report):
    node = Bench("sapient")
    node.stream(sent := detection(node.now_ns, **report))
    [reply] = answers(node)
    assert reply.error.packet == sent[4:] and reply.error.error_message and not len(node.rows)


async def test_health_comes_from_status_reports_and_their_absence():
    node = Bench("sapient")
    node.stream(registration(node.now_ns, status_s=4))
    for report, problem in [
        ({"system": "SYSTEM_ERROR"}, "reports an error"),
        ({"system": "SYSTEM_WARNING", "info": "INFO_NEW"}, ""),
        ({"status": [{"status_type": "STATUS_TYPE_NOT_DETECTING"}]}, "not detecting"),
        ({"system": "SYSTEM_OK", "info": "INFO_UNCHANGED"}, "not detecting"),
        ({"node_location": DEGREES | {"x": 4, "y": 52.01}}, "from its given place"),
        ({"node_location": DEGREES | {"x": 4, "y": 52}}, ""),
    ]:
        status(node, **report)
        assert problem in node.problem and bool(problem) == bool(node.problem)
    node.wait(13)
    assert len(node.scans) == 11 and node.problem == "it has sent nothing for 12 s"


async def test_a_port_serves_one_node_until_it_leaves():
    node = Bench("sapient")
    node.stream(registration(NEW_YEAR_NS) + registration(NEW_YEAR_NS, OTHER))
    node.stream(detection(node.now_ns, OTHER))
    assert [a.registration_ack.acceptance for a in answers(node)] == [True, False]
    assert not len(node.rows)
    node.reconnect()
    node.stream(registration(NEW_YEAR_NS, OTHER) + detection(node.now_ns, OTHER))
    assert answers(node)[0].registration_ack.acceptance and len(node.rows) == 1


async def test_through_a_middleware_only_the_named_node_counts():
    node = Bench("sapient", {"connect": "127.0.0.1:9", "node_id": NODE.upper()})
    node.stream(registration(NEW_YEAR_NS, OTHER) + detection(node.now_ns, OTHER))
    node.wait(3)
    assert not node.scans
    node.stream(registration(NEW_YEAR_NS) + detection(node.now_ns))
    assert len(node.rows) == 1 and not node.replies


async def test_a_dead_nodes_replayed_status_is_no_sign_of_life():
    node, long_ago_ns = Bench("sapient", {"connect": "127.0.0.1:9", "node_id": NODE}), S
    node.stream(registration(long_ago_ns) + sapient.frame(long_ago_ns, NODE, status_report={}))
    node.wait(5)
    assert not node.scans and not node.count("messages_rejected")


async def test_a_wrong_clock_shows_under_an_empty_sky():
    node = Bench("sapient")
    node.stream(registration(S))
    for _ in range(4):
        node.stream(sapient.frame(node.now_ns + 3600 * S, NODE, status_report={}))
        node.wait(5)
    assert node.problem == "it sends nothing usable: its clock is ahead of the node's"
