"""A scout's packets, spool and pacing."""

import numpy as np
import pytest

from vedette.bench.risk_link import carry, channels
from vedette.bench.risk_rig import make_reports
from vedette.errors import InputError
from vedette.scouting.courier import GATHER_S, Courier
from vedette.scouting.packets import MAX_BATCH, UDP_IP_BYTES
from vedette.scouting.spool import Spool
from vedette.wire import WireError


def looks(count, found=0):
    return make_reports(np.arange(count), 0, np.arange(count), -1, found)


def test_a_batch_keeps_every_field_in_under_24_bytes_each():
    (scout, node), reports = channels(), looks(MAX_BATCH)
    reports[1] = (
        reports["time_ns"][0] - 10**15,
        -99_999.99,
        0.01,
        12.5,
        1,
        0.875,
        0.002,
        0,
        0,
        1,
        2,
    )
    token, datagram = scout.seal_batch(reports)

    assert len(datagram) + UDP_IP_BYTES <= 24 * MAX_BATCH
    assert node.open_batch(datagram)[1].tobytes() == reports.tobytes()
    assert scout.open_receipt(node.seal_receipt(token, {"too_late": 3})) == (token, {"too_late": 3})


def test_a_stranger_s_a_damaged_or_a_bounced_datagram_is_refused():
    scout, node = channels()
    token, datagram = scout.seal_batch(looks(2))
    bad = [channels()[0].seal_batch(looks(2))[1], node.seal_receipt(token, {})]
    bad += [datagram[:length] for length in range(len(datagram))]
    for each in bad:
        with pytest.raises(WireError):
            node.open_batch(each)
    with pytest.raises(WireError):
        scout.open_receipt(datagram)


@pytest.mark.parametrize("outage_s", [3, 60])
def test_none_is_lost_at_2_kbit_with_the_link_down_half_the_time(outage_s):
    carried = carry(outage_s, seed=1, seconds=600)

    assert (carried.lost, len(carried.delays_s)) == (0, 1200)


def test_a_find_goes_at_once_and_first_and_then_to_the_next_gateway():
    (first, _), (second, node) = channels(), channels()
    courier = Courier(Spool(":memory:"), [first, second], 2)
    courier.add(0, looks(3))
    assert courier.due_s() == GATHER_S
    courier.add(1, looks(1, found=1))
    assert courier.due_s() == 1 and courier.send(1)[0] == 0

    gateway, datagram = courier.send(courier.due_s())
    token, reports = node.open_batch(datagram)
    assert (gateway, reports["found"].tolist()) == (1, [1, 0, 0, 0])
    for _ in range(2):
        courier.hear(9, 1, node.seal_receipt(token, {"off_grid": 1}))
    assert (courier.counts["delivered"], courier.counts["off_grid"]) == (3, 1)
    assert courier.due_s() is None


def test_a_full_spool_drops_old_empty_looks_and_outlasts_a_restart(tmp_path):
    spool = Spool(tmp_path / "spool", limit=4)
    spool.add(looks(1, found=1))
    assert spool.add(looks(5)) == 2
    with pytest.raises(InputError, match="this scout is running"):
        Spool(tmp_path / "spool")
    spool.close()

    kept = Spool(tmp_path / "spool").first(9)[1]
    assert kept[["found", "east_m"]].tolist() == [(1, 0), (0, 2), (0, 3), (0, 4)]
