"""KrakenSDR, ODAS and ASTERIX."""

from contextlib import nullcontext
from math import isnan

import numpy as np
import pytest
from asterix import generated

from tests.sensor_ingest.feeds.rig import NEW_YEAR_NS, Bench, S
from vedette.bench.feeds_speakers import asterix, kraken, odas
from vedette.sensor_ingest.source import SourceError


@pytest.mark.parametrize(("its_own", "the_sites"), [(350, 0), (0, 350), (350, 350)])
async def test_kraken_bearings_are_a_compass_and_a_repeated_line_counts_once(its_own, the_sites):
    node = Bench("kraken", heading_deg=the_sites)
    for _ in range(5):
        node.send(kraken(NEW_YEAR_NS, 30, its_own), 0.2)
    assert node.rows[["time_ns", "azimuth_deg"]].tolist() == [(NEW_YEAR_NS, 20)]
    assert isnan(node.rows["elevation_deg"][0]) and node.rows["class_index"][0] == -1


async def test_kraken_left_overs_and_half_written_lines():
    node = Bench("kraken")
    for _ in range(2):
        node.send(kraken(NEW_YEAR_NS - 3600 * S, 10))
    assert not node.count("messages_rejected")
    page = kraken(NEW_YEAR_NS, 360, 100) + kraken(NEW_YEAR_NS, 5, 100, hertz=915_000_000)
    node.send(page[: page.index(b"100, 100") + 2])
    node.send(page)
    assert node.rows["azimuth_deg"].tolist() == [100, 105] and node.count("messages_rejected") == 1


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (lambda at: b'{"timestamp_ms": %d, "daq_ok": true}' % at, None),
        (lambda _: b'{"timestamp_ms": 1, "daq_ok": true}', "for 30 s$"),
        (lambda at: b'{"timestamp_ms": %d, "daq_ok": false}' % at, "out of step"),
        (lambda _: b"<html>", "for 200 s, and with no status.json"),
    ],
)
async def test_a_stalled_kraken_is_told_from_a_quiet_one_by_its_status(status, words):
    node = Bench("kraken")
    with pytest.raises(SourceError, match=words) if words else nullcontext():
        for second in range(210):
            node.send(kraken(NEW_YEAR_NS, 30))
            node.reader.read_status(status(second))
            node.wait(1)
    assert words or len(node.scans) > 200


@pytest.mark.parametrize("piece", [1, 10_000])
async def test_odas_objects_need_not_line_up_with_reads(piece):
    node, data = Bench("odas"), odas(1000) + odas(1013) + odas(1026)
    for at in range(0, len(data), piece):
        node.stream(data[at : at + piece])
    readings = np.array(node.rows[["azimuth_deg", "elevation_deg"]].tolist())
    assert readings == pytest.approx(np.array([[45, 30]] * 3), abs=0.02)
    assert not node.count("messages_rejected")


@pytest.mark.parametrize("delay_s", [None, 0.98, 1.03])
async def test_odas_counts_hops_and_not_time(delay_s):
    node = Bench("odas")
    if delay_s is None:
        node.stream(odas(1000) + odas(1125))
    else:
        node.stream(odas(1000))
        node.stream(odas(1125), delay_s)
    node.reconnect()
    node.stream(odas(1), 2)
    first, second, third = node.rows["time_ns"].tolist()
    assert second - first == S and third == node.now_ns


@pytest.mark.parametrize("drift", [-1e-3, 1e-3])
async def test_odas_is_thinned_to_the_sensors_rate_and_follows_a_drifting_sound_card(drift):
    node = Bench("odas", {"hop_samples": 512}, rate_hz=5)
    for hops in range(0, 6250, 2):
        node.stream(odas(hops), 0.064 * (1 + drift))
    assert len(node.rows) == 1000 and abs(node.rows["time_ns"][-1] - node.now_ns) < 0.25 * S
    node.stream(odas(6256), 8 * 0.032)
    assert abs(node.rows["time_ns"][-1] - node.now_ns) < 0.06 * S


async def test_odas_potential_sources_need_energy_and_silence_is_a_scan():
    node = Bench("odas")
    node.send({"timeStamp": 1, "src": [{"x": 0, "y": 1, "z": 0, "E": 0.1}]})
    node.send({"timeStamp": 126, "src": [{"x": -1, "y": 0, "z": 0, "E": 0.6}]}, 1)
    assert len(node.scans) == 2 and node.rows["azimuth_deg"].tolist() == [270]


def block(*records):
    """By another library than the reader's, in the newest edition."""
    spec = generated.Cat_048_1_32
    base = {"010": (("SAC", 1), ("SIC", 2)), "140": 0, "020": ((("TYP", 1), 0, 0, 0, 0, None),)}
    made = [spec.cv_record.create(base | record) for record in records]
    return spec.create(made).unparse().to_bytes()


MILE_EAST = {"040": (("RHO", (1.0, "NM")), ("THETA", (90.0, "°")))}


async def test_asterix_time_of_day_before_midnight_and_a_height_above_sea_level():
    node = Bench(
        "asterix", {"bearing_offset_deg": 2}, now_ns=NEW_YEAR_NS + 400_000_000, heading_deg=70
    )
    node.send(block(MILE_EAST | {"140": (86399.5, "s"), "110": (0, ("3DH", (1000.0, "ft")))}))
    [row] = node.rows
    assert (row["time_ns"], row["azimuth_deg"], row["range_m"]) == (NEW_YEAR_NS - S // 2, 92, 1852)
    assert 1852 * np.sin(np.radians(row["elevation_deg"])) == pytest.approx(304.8 - 0.27, abs=0.02)


async def test_asterix_kinds_of_report():
    node = Bench("asterix", max_range_m=5000)

    def kind(typ, sim=0, *extents):
        return {"020": ((("TYP", typ), ("SIM", sim), 0, 0, 0, None), *extents)}

    far = {"040": (("RHO", (2.0, "NM")), ("THETA", (0.0, "°")))}
    airliner = far | kind(5) | {"220": 0x4840D6, "090": (0, 0, ("FL", (100.0, "FL")))}
    later_edition = kind(1, 0, (0, 0, 0, 0, 0, 0, None), (3, 3, 3, 0, None)) | {"RE": b"\0"}
    test_target = kind(1, 0, (("TST", 1), 0, 0, 0, 0, 0, None))
    unreal = [MILE_EAST | each for each in (kind(0), kind(1, 1), test_target)]
    beyond = {"040": (("RHO", (50.0, "NM")), ("THETA", (0.0, "°")))}
    node.send(block(airliner, *unreal, beyond, MILE_EAST | later_edition))
    assert node.rows[["range_m", "class_index"]].tolist() == [(3704, 2), (1852, -1)]
    assert node.rows["elevation_deg"][0] == pytest.approx(55.35, abs=0.05)
    assert isnan(node.rows["elevation_deg"][1]) and node.identities == ["4840D6"]


async def test_asterix_heights_are_unknown_and_said_so_without_the_geoid():
    node = Bench("asterix", origin={"geoid_separation_m": None})
    node.send(block(MILE_EAST | {"110": (0, ("3DH", (1000.0, "ft")))}))
    assert isnan(node.rows["elevation_deg"][0]) and "geoid_separation_m" in node.problem


async def test_asterix_radars_that_share_a_line_are_never_mixed():
    both = asterix(0) + asterix(0, azimuth_deg=180, radar=(1, 3))
    unnamed, named = Bench("asterix"), Bench("asterix", {"radar": (1, 3)})
    for node in (unnamed, named):
        node.send(both * 3)
        node.wait(1)
    assert unnamed.rows["azimuth_deg"].tolist() == [90] * 3 and "several radars" in unnamed.problem
    assert named.rows["azimuth_deg"].tolist() == [180] * 3 and not named.problem


@pytest.mark.parametrize(("sic", "problem"), [(2, ""), (3, "it has sent nothing for 30 s")])
async def test_only_its_own_north_markers_show_that_a_radar_lives(sic, problem):
    spec = generated.Cat_034_1_29
    record = spec.cv_record.create({"010": (("SAC", 1), ("SIC", sic)), "000": 1})
    node = Bench("asterix", {"radar": (1, 2), "udp": "127.0.0.1:9"})
    for _ in range(10):
        node.send(spec.create([record]).unparse().to_bytes())
        node.wait(4)
    assert node.problem == problem and bool(node.scans) == (not problem)
