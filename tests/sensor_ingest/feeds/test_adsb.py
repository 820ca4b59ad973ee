import json
from datetime import UTC, datetime
from math import isnan

import numpy as np
import pytest

from tests import needs
from tests.sensor_ingest.feeds.rig import NEW_YEAR_NS, Bench, S
from vedette.bench.feeds_speakers import aircraft_json, line, sbs
from vedette.sensor_ingest.feeds.adsb import fix_of
from vedette.sensor_ingest.source import SourceError


def geodetic(node):
    return node.place.site.origin.frame.to_geodetic(node.places_m)


async def test_a_missing_altitude_is_unknown_and_not_zero():
    node = Bench("aircraft-json")
    page = aircraft_json(node.now_ns, {"alt_geom": 1000, "gs": 100}, {"alt_baro": "ground"}, {})
    flying, landed, unknown = (fix_of(a, 0, node.place.site.origin) for a in page["aircraft"])
    assert (flying.height_m, flying.speed_mps) == pytest.approx((304.8, 51.44), abs=0.005)
    assert landed is None and isnan(unknown.height_m)
    node.send(page)
    assert node.identities == ["ABC000", "ABC002"] and node.rows["class_index"].tolist() == [2, 2]
    assert geodetic(node)[0, 2] == pytest.approx(304.8) and isnan(node.rows["up_m"][1])


async def test_a_stated_accuracy_goes_with_the_fix():
    node = Bench("aircraft-json")
    node.send(aircraft_json(node.now_ns, {"nac_p": 8}, {"nac_p": 0}, {}))
    assert node.rows["sigma_m"] == pytest.approx([92.6 / 2.45, np.nan, np.nan], nan_ok=True)


async def test_pressure_altitude_is_a_height_only_where_weather_cannot_matter():
    node = Bench("aircraft-json")
    node.send(aircraft_json(node.now_ns, {"alt_baro": 10_000}, {"altitude": 500}))
    assert geodetic(node)[0, 2] == pytest.approx(3048 + 43.6) and isnan(node.rows["up_m"][1])


async def test_a_fix_that_reappears_is_used_once_at_its_own_time():
    node = Bench("aircraft-json")
    for age_s in (0.4, 1.4, 2.4, 3.4, 0.2):
        node.now_ns += S
        node.send(aircraft_json(node.now_ns, {"seen_pos": age_s, "flight": "KLM12   "}))
    node.wait(1)
    assert ((node.rows["time_ns"] - NEW_YEAR_NS) / S).tolist() == [0.6, 4.8]
    assert [(b.identity, b.kind, b.name) for b in node.heard] == [("ABC000", "aircraft", "KLM12")]


async def test_fixes_with_a_velocity_are_carried_to_a_shared_tenth_of_a_second():
    node = Bench("aircraft-json")
    east = {"gs": 200 / 0.514444, "track": 90, "alt_geom": 1000}
    node.send(aircraft_json(node.now_ns, east | {"seen_pos": 0.05}, east | {"seen_pos": 0.1}))
    assert node.rows["time_ns"].tolist() == [NEW_YEAR_NS - S // 10] * 2
    assert sorted(node.rows["east_m"]) == pytest.approx([-10, 0], abs=0.05)


async def test_what_no_sensor_could_see_is_left_out_and_an_unmanned_one_is_a_drone():
    node = Bench("aircraft-json")
    page = aircraft_json(node.now_ns, {"lat": 52.2}, {"category": "B6"}, {"lat": None})
    node.send(page | {"aircraft": [7, {}, *page["aircraft"]]})
    node.stream(line({"now": page["now"], "hex": "~123abc", "lat": 52.0, "lon": 4.01}))
    assert node.identities == ["ABC001", "~123ABC"] and node.rows["class_index"].tolist() == [0, 2]
    assert node.count("rows_rejected") == 2


async def test_a_receiver_with_a_wrong_clock_is_named_and_one_that_stops_has_failed():
    node = Bench("aircraft-json")
    for _ in range(4):
        node.send(aircraft_json(node.now_ns - 3600 * S, {}))
        node.wait(1)
    assert "its clock is over a minute behind" in node.problem and not node.scans
    for _ in range(20):
        node.send(aircraft_json(node.now_ns))
        node.wait(1)
    assert not node.problem and node.scans
    with pytest.raises(SourceError, match="it has sent nothing for 30 s"):
        node.wait(30)


@pytest.mark.parametrize("name", ["2019_old_keys", "2021", "2023"])
async def test_snapshots(name):
    sample = needs.data(f"formats/adsb/aircraft_{name}.json").read_bytes()
    page = json.loads(sample)
    fresh = {a["hex"].upper(): a for a in page["aircraft"] if a.get("seen_pos", 99) < 2.5}
    first = next(iter(fresh.values()))
    origin = {"lat_deg": first["lat"], "lon_deg": first["lon"], "height_m": 0}
    node = Bench("aircraft-json", origin=origin, now_ns=round(page["now"] * S), max_range_m=5e5)
    node.send(sample)
    assert sorted(node.identities) == sorted(fresh) and not node.count("messages_rejected")
    for identity, place in zip(node.identities, geodetic(node), strict=True):
        given = fresh[identity]
        height_m = 0.3048 * given.get("alt_geom", given.get("altitude", 0) + 43.6 / 0.3048)
        if height_m > 600:
            assert place[:2] == pytest.approx([given["lat"], given["lon"]], abs=4e-4)
            assert place[2] == pytest.approx(height_m, abs=2)


async def test_the_aircraft_of_a_readsb_trace():
    """A trace is history and no feed, but each detail in it is an entry of aircraft.json."""
    sample = needs.data("formats/adsb/trace_full_ac671b.json").read_bytes()
    trace = json.loads(sample)
    node = Bench("aircraft-json")
    node.send(sample)
    assert node.count("messages_rejected") == 1
    points = [point for point in trace["trace"] if point[8]]
    for _, lat, lon, altitude, *_, detail, _, _, _, _, _ in points:
        entry = detail | {"lat": lat, "lon": lon, "alt_baro": altitude}
        fix = fix_of(entry, 0, node.place.site.origin)
        assert (fix is None) == (altitude == "ground")
        if fix and "alt_geom" in detail:
            assert fix[1:4] == pytest.approx((lat, lon, 0.3048 * detail["alt_geom"]))
    assert len(points) > 500


@pytest.mark.parametrize("clock", ["23:59:59.500", "05:44:59.500"])  # UTC, and Nepal's time
async def test_sbs_lines_in_any_time_zone(clock):
    node = Bench("sbs")
    node.stream(sbs(clock=clock, altitude="1000H") + sbs("ABC002", clock=clock, altitude=1000))
    node.stream(b"\r\n" + sbs("ABC003", ground=-1) + sbs(kind=1, callsign="KLM12   "))
    assert node.rows["time_ns"].tolist() == [NEW_YEAR_NS - S // 2] * 2
    assert geodetic(node)[0, 2] == pytest.approx(304.8) and isnan(node.rows["up_m"][1])
    node.stream(sbs(kind=4, speed=388.77, track=0) + sbs(clock="00:00:00.950"), 1)
    node.wait(1)
    assert np.diff(node.rows["north_m"])[-1] == pytest.approx(-10, abs=0.1)
    assert [b.name for b in node.heard] == ["KLM12"] and not node.count("messages_rejected")


async def test_sbs_capture():
    lines = needs.data("formats/adsb/sbs1_capture.txt").read_bytes().splitlines(keepends=True)
    *lines, blank, total, warning = lines  # the capturing program's own last words
    given = [fields for each in lines if (fields := each.decode().split(","))[14]]
    origin = {"lat_deg": float(given[0][14]), "lon_deg": float(given[0][15]), "height_m": 0}
    node = Bench("sbs", origin=origin, max_range_m=5e5, now_ns=0)
    for each in lines:
        stamp = datetime.strptime(each[:70].decode().split(",", 6)[6][:23], "%Y/%m/%d,%H:%M:%S.%f")
        node.now_ns = max(node.now_ns, round(stamp.replace(tzinfo=UTC).timestamp() * S))
        node.stream(each)
    assert node.count("messages") == len(lines) == 8622
    node.stream(blank + total + warning)
    assert node.count("messages_rejected") == 2
    assert set(node.identities) == {fields[4] for fields in given}
    places = np.array([[float(f[14]), float(f[15])] for f in given])
    used = geodetic(node)[~np.isnan(node.rows["up_m"]), :2]
    assert np.abs(used[:, None] - places).max(axis=2).min(axis=1).max() < 5e-4
    assert len(used) > len(given) / 8
