import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.tables.sites import small_site
from vedette.messages.sensing import Conditions, Observations, SensorStatus
from vedette.sensor_ingest import stream
from vedette.sensor_ingest.core import Ingest
from vedette.sensor_ingest.mounting import Mounting
from vedette.sensor_ingest.stream import deliveries, span_ns
from vedette.tables.observations import read_observations

SITE, MS, S = small_site(), 10**6, 10**9


@pytest.fixture
def table(tmp_path):
    def table(text, site=SITE):
        (tmp_path / "o.csv").write_text(text)
        return read_observations(tmp_path / "o.csv", site)

    return table


def published(recording, site, until_ns=0):
    """What node a's core says, with the time."""
    core, said = Ingest(site, "a", 0), []
    for at_ns, node_id, readings in [*deliveries(recording, site), (until_ns, None, None)]:
        while (due_ns := core.next_timer_ns()) <= at_ns:
            said += [(due_ns, message) for message in core.on_timer(due_ns)]
        if node_id == "a":
            said += [(at_ns, message) for message in core.on_message(at_ns, readings)]
    return lambda kind: [(at_ns, message) for at_ns, message in said if isinstance(message, kind)]


@pytest.mark.parametrize(
    ("mount", "own", "true"),
    [
        ({"heading_deg": 350}, (30, 5), (20, 5)),
        ({"heading_deg": -1e-20}, (0, 0), (0, 0)),
        ({"heading_deg": 90, "pitch_deg": 20}, (0, 10), (90, 30)),
        ({"roll_deg": 30}, (90, 0), (90, -30)),
        ({"pitch_deg": 80}, (0, 20), (180, 80)),
        ({"roll_deg": 180}, (30, np.nan), (330, np.nan)),
    ],
)
def test_mounting_follows_the_stated_conventions(mount, own, true):
    np.testing.assert_allclose(Mounting(small_site(**mount).sensors[0]).turn(*own), true, atol=1e-9)


def test_mounting_is_an_aircrafts_yaw_pitch_and_roll():
    def north_east_down(azimuth_deg, elevation_deg):
        a, e = np.radians([azimuth_deg, elevation_deg])
        return [np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), -np.sin(e)]

    for yaw, pitch, roll, *own in np.random.default_rng(0).uniform(-1, 1, (50, 5)) * [
        360,
        90,
        180,
        180,
        90,
    ]:
        sensor = small_site(heading_deg=yaw, pitch_deg=pitch, roll_deg=roll).sensors[0]
        turned = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True)
        expected = turned.apply(north_east_down(*own))
        np.testing.assert_allclose(
            north_east_down(*Mounting(sensor).turn(*own)), expected, atol=1e-9
        )


def test_readings_come_out_in_the_sites_frame_and_clock_and_the_table_is_untouched(table):
    site = small_site(heading_deg=350, clock_offset_s=-0.5)
    text = "time_s,sensor_id,azimuth_deg,east_m,north_m,identity\n"
    text += "1,cam,30,,,X\n1,cam,,4,5,\n0.5,mic,30,,,\n"
    recording = table(text, site)
    before = recording.rows.tobytes()
    [(at_ns, message)] = published(recording, site)(Observations)
    assert at_ns == 500 * MS and message.rows["time_ns"].tolist() == [500 * MS] * 3
    np.testing.assert_equal(message.rows["azimuth_deg"], [20, np.nan, 30])
    assert (message.rows["east_m"][1], message.identities) == (4, ((0, "X"),))
    assert recording.rows.tobytes() == before


def test_status_comes_once_a_second_and_only_a_scan_shows_a_sensor_alive(table):
    recording = table("time_s,sensor_id,wind_mps\n0.25,cam,\n1.5,cam,\n1.6,mic,4\n")
    statuses = published(recording, SITE, 3 * S)(SensorStatus)
    assert [at_ns for at_ns, _ in statuses] == [S, 2 * S, 3 * S]
    scanned = [{state.sensor_id: state.scanned_ns for state in m.sensors} for _, m in statuses]
    assert scanned == [{"cam": ms * MS, "mic": None} for ms in (250, 1500, 1500)]


def test_conditions_are_merged_paced_and_allowed_to_lapse(table):
    recording = table(
        "time_s,sensor_id,wind_mps,light_lux,backlit\n"
        "0,mic,9,,\n0.1,cam,,500,1\n0.2,cam,,400,\n5.5,cam,,,0\n700.5,cam,,3,\n"
    )
    said = [
        (at, m.wind_mps, m.light_lux, m.backlit) for at, m in published(recording, SITE)(Conditions)
    ]
    assert said == [
        (0, 9, None, ()),
        (100 * MS, 9, 500, ("cam",)),
        (2 * S, 9, 400, ("cam",)),
        (5500 * MS, 9, 400, ()),
        (700_500 * MS, None, 3, ()),
    ]


LATE = """time_s,sensor_id,azimuth_deg,received_s,identity
0.01,cam,1,,
0.01,cam,2,0.3,X
0.02,radar,3,,
0.03,cam,4,,
0.04,mic,5,,Y
"""


def summary(stream):
    return [
        (at // MS, node, m.rows["azimuth_deg"].tolist(), m.identities) for at, node, m in stream
    ]


def test_a_scan_is_delivered_whole_when_its_last_row_arrives(table):
    assert summary(deliveries(table(LATE), SITE)) == [
        (20, "b", [3], ()),
        (30, "a", [4], ()),
        (40, "a", [5], ((0, "Y"),)),
        (300, "a", [1, 2], ((1, "X"),)),
    ]
    assert span_ns(table(LATE), SITE) == (10 * MS, 300 * MS)


def test_batches_hold_a_nodes_scans_in_order_and_never_come_early(table):
    assert summary(deliveries(table(LATE), SITE, batch_ns=50 * MS)) == [
        (50, "a", [4, 5], ((1, "Y"),)),
        (50, "b", [3], ()),
        (300, "a", [1, 2], ((1, "X"),)),
    ]


def test_a_batch_too_large_for_a_message_goes_scan_by_scan(table, monkeypatch):
    monkeypatch.setattr(stream, "MAX_OBSERVATIONS", 2)
    sent = summary(deliveries(table(LATE), SITE, batch_ns=S))
    assert [azimuths for _, _, azimuths, _ in sent] == [[1, 2], [4], [5], [3]]


def test_a_long_table_is_delivered_once_and_an_empty_one_not_at_all(table):
    rows = "".join(f"{n / 100},cam,{n % 360},N{n}\n" for n in range(9000))
    sent = summary(deliveries(table("time_s,sensor_id,azimuth_deg,identity\n" + rows), SITE))
    assert sent == [(10 * n, "a", [n % 360], ((0, f"N{n}"),)) for n in range(9000)]
    assert list(deliveries(table("time_s,sensor_id,received_s\n"), SITE)) == []
