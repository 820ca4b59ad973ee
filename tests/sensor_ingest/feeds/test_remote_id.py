import json
import re
import struct
from collections import Counter
from contextlib import suppress
from math import isnan, nan

import numpy as np
import pytest

from tests import needs
from tests.sensor_ingest.feeds.rig import NEW_YEAR_NS, UNUSED_LINKS, Bench, S
from vedette.bench.feeds_speakers import MAC, SERIAL, line, remote_id
from vedette.sensor_ingest.feeds import broadcasts
from vedette.sensor_ingest.feeds.remote_id import blocks, fix_of
from vedette.sensor_ingest.source import SourceError


async def test_no_position_is_never_drawn_at_zero_zero():
    node = Bench("remote-id")
    for lat, lon in ((52.001, 4.0), (0, 0), ("Unknown", "Unknown"), ("52.0011000", "4.0000000")):
        node.send(remote_id(lat=lat, lon=lon))
        node.wait(1)
    assert node.places_m[:, :2] == pytest.approx(np.array([[0, 111.3], [0, 122.4]]), abs=0.1)
    assert node.identities == ["TEST-A"] * 2 and not node.heard


async def test_the_prime_meridian_is_a_place():
    node = Bench("remote-id", origin={"lat_deg": 51.5, "lon_deg": 0.001})
    node.send(remote_id(lat=51.5, lon=0.0, geodetic_altitude="143.6 m"))
    assert node.places_m[0] == pytest.approx([-69.4, 0, 100], abs=0.1)


@pytest.mark.parametrize(
    ("message", "identity"),
    [
        (remote_id(lat=0, lon=0), "TEST-A"),
        (remote_id(lat=10, lon=10), "TEST-A"),  # it is in earshot, whatever it claims
        (remote_id("drone-alert-2437", lat=52, lon=4), ""),
        (remote_id("fpv-alert-5800MHz", lat=52, lon=4), ""),
        ({"MAC": MAC, "Operator ID Message": {"operator_id": "X"}}, MAC),
    ],
)
async def test_a_drone_with_no_position_of_its_own_is_still_heard(message, identity):
    node = Bench("remote-id")
    node.send(message)
    node.wait(4)
    assert [(b.identity, b.placed) for b in node.heard] == [(identity, False)]
    assert not len(node.rows)


async def test_split_frames_are_joined_by_address_and_the_name_follows():
    node, other = Bench("remote-id"), "02:00:00:00:00:02"
    node.send(remote_id(None))
    node.send(remote_id(None, other, lat=52.0055))
    node.send({"MAC": MAC, "Basic ID": {"id": "A&B<1" + "\0" * 15, "id_type": SERIAL}}, 0.3)
    assert [(b.identity, b.formerly, b.placed) for b in node.heard] == [("A&B<1", MAC, True)]
    registration = {"id": "NLD-1", "id_type": "CAA Assigned Registration ID"}
    node.send({"MAC": MAC, "Basic ID": registration}, 0.3)
    node.send(remote_id(None), 0.4)
    node.send(remote_id(None, other, lat=52.0055))
    assert node.identities == [MAC, other, "A&B<1", other]


async def test_identity_that_comes_just_before_its_position_raises_nothing():
    node = Bench("remote-id")
    node.send({"MAC": MAC, "Basic ID": {"id": "X1", "id_type": 1}})
    node.wait(1)
    node.send(remote_id(None))
    node.wait(3)
    assert node.identities == ["X1"] and not node.heard


async def test_time_is_seconds_past_the_hour_and_unknown_values_stay_unknown():
    node = Bench("remote-id", now_ns=NEW_YEAR_NS + 400_000_000)
    unknown = {"direction": 361, "speed": 255, "vert_speed": "63.0 m/s", "geodetic_altitude": -1000}
    node.send(message := remote_id(timestamp="59 min 59.5 s", **unknown))
    assert node.rows["time_ns"].tolist() == [NEW_YEAR_NS - S // 2] and isnan(node.rows["up_m"][0])
    assert all(map(isnan, fix_of(blocks(message), 0)[3:]))
    known = {"direction": "0", "speed": "0.25 m/s", "vert_speed": -62, "geodetic_altitude": 0}
    assert fix_of(blocks(remote_id(**known)), 0)[3:7] == (0, 0.25, 0, -62)


@pytest.mark.parametrize("stated", [65535, 6553.5, 1234.5, "Unknown", None])
async def test_a_wrong_clock_cannot_hide_a_drone(stated):
    node = Bench("remote-id")
    for _ in range(3):
        node.send(remote_id(timestamp=stated), 1)
    assert node.rows["time_ns"].tolist() == [NEW_YEAR_NS + n * S for n in (1, 2, 3)]


async def test_one_fix_on_two_radios_counts_once_but_one_serial_in_two_places_twice():
    node = Bench("remote-id")
    for _ in range(2):
        node.send(remote_id(), 1)
        node.send(remote_id(mac="02:00:00:00:00:02"), 0.01)
        node.send(remote_id(mac="02:00:00:00:00:03", lat=52.019), 0.01)
    assert np.round(node.places_m[:, 1], -2).tolist() == [100, 2100] * 2


@pytest.mark.parametrize(
    "message",
    [
        [
            *remote_id(geodetic_altitude=143),
            {"System Message": {"latitude": 52, "longitude": 4.001}},
        ],
        {
            "Basic ID": {"id": "TEST-A", "id_type": SERIAL, "MAC": MAC, "RSSI": -60},
            "Location/Vector Message": {
                "latitude": 52.001,
                "longitude": 4,
                "geodetic_altitude": 143,
            },
            "System Message": {"operator_lat": 52, "operator_lon": 4.001},
        },
        {"mac": MAC, "rssi": -60, "drone_lat": 52.001, "drone_long": 4.0, "drone_altitude": 143}
        | {"pilot_lat": 52, "pilot_long": 4.001, "basic_id": "TEST-A"},
    ],
)
async def test_each_receivers_form_gives_the_same_drone_and_pilot(message):
    node = Bench("remote-id")
    node.stream(b"ESP-ROM:esp32s3\r\n[WiFi] started\r\n" + line(message))
    node.wait(1)
    assert node.places_m == pytest.approx(np.array([[0, 111.3, 99.4]]), abs=0.1)
    [heard] = node.heard
    assert heard.identity == "TEST-A" and heard.pilot_m == pytest.approx((68.7, 0), abs=0.1)


async def test_a_receiver_that_has_sent_heartbeats_is_missed_when_they_stop():
    node = Bench("remote-id", {"zmq": "127.0.0.1:9"})
    node.wait(300)
    assert len(node.scans) > 290 and not node.problem
    node.send({"heartbeat": "Device is active and running."})
    with pytest.raises(SourceError):
        node.wait(201)
    assert node.problem == "it has sent nothing for 200 s"


@pytest.mark.parametrize(
    "link", [{"udp": "127.0.0.1:9"}, {"serial": "unused"}, {"mqtt": UNUSED_LINKS["mqtt"]}]
)
async def test_with_no_connection_and_no_heartbeats_silence_is_not_an_empty_sky(link):
    node = Bench("remote-id", link)
    node.send(remote_id())
    node.wait(199)
    assert not node.problem
    with suppress(SourceError):  # which has the link opened anew
        node.wait(2)
    assert "for 200 s" in node.problem and node.problem.endswith("quiet_s")
    node.send(remote_id())
    assert not node.problem


@pytest.mark.parametrize(("code", "stated", "known"), [(2, "<45 m", False), (4, "< 10m", True)])
async def test_a_height_that_says_it_is_vague_is_unknown(code, stated, known):
    node = Bench("remote-id")
    node.send(remote_id(geodetic_altitude=143.6, vertical_accuracy=stated))
    place = 520_010_000, 40_000_000, 0, 2287, 0
    on_air = struct.pack("<BBBBbiiHHHBxHxx", 0x12, 0x20, 0, 0, 0, *place, code << 4 | 11, 65535)
    node.send({"AdvData": on_air.hex(), "MAC": "02:00:00:00:00:09"})
    assert node.places_m[:, 2] == pytest.approx([100 if known else nan] * 2, abs=0.2, nan_ok=True)


@pytest.mark.parametrize(
    ("code", "stated", "bound_m"), [(9, "< 30m", 30), (6, "<0.3 NM", 555.6), (0, "Unknown", nan)]
)
async def test_a_fix_carries_the_accuracy_that_it_states(code, stated, bound_m):
    node = Bench("remote-id")
    node.send(remote_id(horizontal_accuracy=stated))
    place = 520_010_000, 40_000_000, 0, 2287, 0
    on_air = struct.pack("<BBBBbiiHHHBxHxx", 0x12, 0x20, 0, 0, 0, *place, 0x40 | code, 65535)
    node.send({"AdvData": on_air.hex(), "MAC": "02:00:00:00:00:09"})
    assert node.rows["sigma_m"] == pytest.approx([bound_m / 2.45] * 2, nan_ok=True)


async def test_a_flood_of_serials_does_not_grow_without_end(monkeypatch):
    monkeypatch.setattr(broadcasts, "MAX_TRANSMITTERS", 50)
    node = Bench("remote-id")
    for serial in range(80):
        node.send(remote_id(f"FAKE{serial}", mac=str(serial)))
    assert node.count("transmitters_dropped") == 30 and len(node.rows) == 80


@pytest.mark.parametrize("name", ["WiFi-NaN.json", "WiFi-beacon.json"])
async def test_dronescout_samples(name):
    sample = needs.data(f"formats/remote_id/{name}").read_bytes()
    reports = json.loads(sample)
    origin = {"lat_deg": 37.76, "lon_deg": -122.4977, "height_m": 0}
    node = Bench("remote-id", origin=origin, now_ns=reports[0]["data"]["timestamp"] * 10**6)
    for report in reports:
        node.now_ns = report["data"]["timestamp"] * 10**6
        node.send(report)
    late_s = node.now_ns / S - node.rows["time_ns"][-1] / S
    node.wait(1)
    assert node.identities == ["1787F04BM24010011195"] * len(reports) and 0.3 < late_s < 1.2
    assert node.places_m == pytest.approx(np.array([[0, 0, 28]] * len(reports)), abs=8)
    assert node.heard[0].pilot_m == pytest.approx((0, 0), abs=10)
    node.stream(sample, 3600)  # as it is saved, over many lines
    assert len(node.rows) > len(reports) and not node.count("messages_rejected")


async def test_packs_captured_on_wifi():
    capture = needs.data("formats/remote_id/odid_wifi_bcn_sample.pcap").read_bytes()
    packs = re.findall(rb"\xfa\x0b\xbc\x0d.(\xf0\x19\x05.{125})", capture, re.DOTALL)
    node = Bench("remote-id", origin={"lat_deg": 45.5457, "lon_deg": -122.9681, "height_m": 0})
    for pack in packs:
        node.send({"DroneID": {"84:cc:a8:60:43:24": {"AdvData": pack.hex()}}}, 1)
    node.wait(1)
    assert len(packs) == 21 and node.identities == ["MFG1A0123456789"] * 21
    assert node.places_m[0] == pytest.approx([-3.9, 5.2, 237], abs=0.2)
    assert node.heard[0].name == "Recreational" and node.heard[0].pilot_m


async def test_packs_captured_on_bluetooth():
    capture = needs.data("formats/remote_id/odid_bt5_lr_sample.pcapng").read_bytes()
    starts = [found.start() - 1 for found in re.finditer(rb"\x16\xfa\xff\x0d", capture)]
    node = Bench("remote-id")
    for at in starts:
        advert = capture[at : at + 1 + capture[at]].hex()
        node.send({"AUX_ADV_IND": {}, "aext": {"AdvA": f"{MAC} (Static)"}, "AdvData": advert})
        node.wait(1)
    # It gives no position, and the capture keeps some packets that were damaged on the air.
    heard = Counter((b.identity, b.name) for b in node.heard)
    assert heard["SSEVTFG93700070", "Drone ID demo"] == 235 and not len(node.rows)
    assert (node.count("messages"), node.count("messages_rejected")) == (271, 2)


async def test_a_location_on_air_has_its_speed_and_course():
    body = struct.pack(
        "<BBBbiiHHHBBH2x", 0x23, 90, 10, -4, 520010000, 40000000, 0, 2288, 0, 0, 0, 5
    )
    fix = fix_of(blocks([{"AdvData": (b"\x12" + body).hex()}]), NEW_YEAR_NS + S)
    assert fix[:7] == (NEW_YEAR_NS + S // 2, 52.001, 4, 144, 71.25, 270, -2)
