"""MAVLink, gpsd and presence detectors."""

from contextlib import nullcontext
from math import isnan

import numpy as np
import pytest
from pymavlink.dialects.v20 import common

from tests.sensor_ingest.feeds.rig import NEW_YEAR_NS, Bench, S
from vedette.bench.feeds_speakers import mavlink, remote_id
from vedette.sensor_ingest.source import SourceError


@pytest.mark.parametrize("v1", [False, True])
async def test_sea_level_and_ellipsoid_heights_come_to_one_datum(v1):
    own, heard = Bench("mavlink"), Bench("remote-id")
    own.send(mavlink(alt=100_000, v1=v1))
    heard.send(remote_id(geodetic_altitude=143.6))
    assert own.places_m == pytest.approx(heard.places_m)
    assert own.rows["up_m"][0] == pytest.approx(100, abs=0.01)


async def test_vehicles_are_told_apart_thinned_and_dated_from_their_boot():
    node = Bench("mavlink", {"vehicles": {2: "SERIAL-2"}})
    other = common.MAVLink_adsb_vehicle_message(1, 520010000, 40000000, *[0] * 5, b"X", 0, 0, 0, 0)
    node.stream(other.pack(common.MAVLink(None, 3, 1)) + mavlink(system=4, lat=0, lon=0))
    for step in range(10):
        jitter_s = 0.02 * (-1) ** (step + 1) if step else 0
        node.stream(mavlink(5000 + 100 * step) + mavlink(9 * 10**8 + 100 * step, 2), 0.1 + jitter_s)
    node.stream(mavlink(10), 5)  # it has started again
    node.wait(3)
    assert node.identities == ["mavlink-1", "SERIAL-2"] * 2 + ["mavlink-1"] and not node.heard
    assert ((node.rows["time_ns"] - NEW_YEAR_NS) / S).tolist() == [0.1, 0.1, 0.8, 0.8, 6.0]
    assert not node.replies


async def test_mavlink_velocity_is_north_east_down():
    node = Bench("mavlink", now_ns=NEW_YEAR_NS + S // 20)
    node.send(mavlink(lat=52, velocity=(2000, -1000, 400)))
    assert node.places_m == pytest.approx(np.array([[0.5, -1, 100.2]]), abs=0.01)


def tpv(**keys):
    return {
        "class": "TPV",
        "mode": 3,
        "lat": 52.0,
        "lon": 4.0,
        "altHAE": 45.0,
        "altMSL": 1.4,
    } | keys


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        (tpv(), ""),
        (tpv(lat=52.0005, eph=40), ""),
        (tpv(mode=2, altHAE=0), ""),
        (tpv(lat=52.0005), "it has moved"),
        (tpv(altHAE=87.2), "above the ellipsoid"),
        ({"class": "TPV", "mode": 1, "time": "2027-01-01T00:00:00.000Z"}, "no satellite fix"),
    ],
)
async def test_gpsd_notices_a_node_that_is_not_in_its_place(report, problem):
    node = Bench("gpsd")
    for second in range(62):
        node.send(report)
        node.wait(1)
        assert second > 8 or not node.problem
    assert problem in node.problem and bool(problem) == bool(node.problem) and not len(node.rows)
    node.send(tpv())
    node.wait(1)
    assert not node.problem


async def test_gpsd_on_a_drone_gives_each_epoch_once():
    node, old = Bench("gpsd", {"identity": "OURS"}), tpv(alt=100, time="2027-01-01T00:00:00.000Z")
    del old["altHAE"], old["altMSL"]
    node.send(old)
    node.send(old, 0.1)
    node.send(tpv(mode=2, time="2027-01-01T00:00:01.000Z"), 1)
    assert node.identities == ["OURS"] * 2 and node.rows["time_ns"][0] == NEW_YEAR_NS
    assert node.rows["up_m"][0] == pytest.approx(100) and isnan(node.rows["up_m"][1])


def batear(event, detected, detector=1):
    return {"drone_detected": detected, "event": event, "detector_id": detector, "seq": 42}


@pytest.mark.parametrize(
    ("alarm", "clear"),
    [
        (batear("alarm", True), batear("clear", False)),
        (batear("alarm", True), batear("heartbeat", False)),
        ({"drone_detected": True, "confidence": 0.85}, {"drone_detected": False}),
        (b"ON", b"off\n"),
    ],
)
async def test_presence_lasts_from_an_alarm_until_it_is_cleared(alarm, clear):
    node = Bench("presence")
    node.send(alarm)
    node.wait(20)
    node.send(clear)
    node.wait(20)
    assert [(b.identity, b.placed) for b in node.heard] == [("", False)] * 20 and not len(node.rows)


async def test_what_is_no_fresh_detection_raises_nothing_and_a_lost_clear_does_not_last():
    node = Bench("presence", {"detector": 1})
    node.reader.read_retained(b'{"drone_detected": true, "event": "alarm", "detector_id": 1}')
    node.send(batear("heartbeat", True))
    node.send(batear("alarm", True, detector=2))
    node.wait(5)
    assert not node.heard
    node.send(batear("alarm", True))
    node.wait(700)
    assert len(node.heard) == 599


@pytest.mark.parametrize(
    ("feed", "kept", "missed"),
    [({}, b"", True), ({}, b"online", False), ({"detector": 1}, b"online", True)],
)
async def test_a_detector_that_nothing_vouches_for_is_missed(feed, kept, missed):
    node = Bench("presence", feed)
    node.reader.read_retained(kept)
    node.now_ns += 7200 * 10**9
    with pytest.raises(SourceError, match="no heartbeats") if missed else nullcontext():
        node.wait(1)
    assert bool(node.scans) != missed


async def test_gpsd_with_no_receiver_is_not_alive():
    node = Bench("gpsd")
    node.send({"class": "DEVICES", "devices": []})
    node.wait(5)
    assert not node.scans
