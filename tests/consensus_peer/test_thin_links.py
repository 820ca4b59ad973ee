"""Links down to 64 kbit/s, in virtual time."""

from collections import Counter

import numpy as np
import pytest

from tests.consensus_peer.test_core import Mesh, S
from tests.meshes import MS, Deed, Level, Note
from vedette.messages.base import Topic
from vedette.messages.fusion import REPORT, Contribution
from vedette.services import PEER

RATES_HZ = {"fast": 30, "half": 15, "slow": 1}


class Heap(Note):
    topic = Topic("heap", 904, "mesh", "bulk")


def busy(until_s, **faults):
    """n0 and n1 each have three sensors, and n0 has news and alerts. All cross to n2."""
    mesh = Mesh("line", 3, **faults)
    mesh.scans = mesh.runner.record(Contribution)
    for node in ("n0", "n1"):
        for name, hz in RATES_HZ.items():
            for at_ns in range(2 * S, until_s * S, S // hz):
                rows = np.zeros(2, REPORT)
                scan = Contribution(origin=node, sensor_id=node + name, time_ns=at_ns, rows=rows)
                mesh.runner.inject(at_ns, node, scan)
    mesh.chatter(2 * S, until_s * S, hz=1, origins=["n0"], kind=Deed, size=600)
    mesh.chatter(2300 * MS, until_s * S, hz=1, origins=["n0"], size=300)
    return mesh


def far_scans(mesh, from_s, until_s):
    return [
        (at_ns, scan)
        for at_ns, node, scan in mesh.scans
        if node == "n2" and from_s * S <= scan.time_ns < until_s * S
    ]


def far_delays_ms(mesh, from_s):
    heard = mesh.heard()
    return [heard["n2", number] / MS for number, at_ns in mesh.sent.items() if at_ns > from_s * S]


@pytest.mark.parametrize("faults", [{}, {"udp_blocked": True}], ids=str)
def test_scans_are_thinned_evenly_and_all_else_passes(faults):
    mesh = busy(45, kbps=64, **faults)
    mesh.runner.run(48 * S)

    assert np.median(far_delays_ms(mesh, 15)) < 400
    assert max(far_delays_ms(mesh, 15)) < 2000
    scans = far_scans(mesh, 15, 45)
    assert np.median([at_ns - scan.time_ns for at_ns, scan in scans]) < 250 * MS
    kept = Counter(scan.sensor_id for _, scan in scans)
    assert min(kept.pop("n0slow"), kept.pop("n1slow")) >= 18
    assert 30 * 2.5 < min(kept.values()) > 0.7 * max(kept.values())
    gaps_ns = np.diff(sorted(scan.time_ns for _, scan in scans if scan.sensor_id == "n1fast"))
    assert np.percentile(gaps_ns, 90) < 2.5 * np.mean(gaps_ns)
    assert [view.thinned for _, node, view in mesh.views if node == "n1"][-1][-1] == "n2"
    assert mesh.count("thinned") > 2000
    assert mesh.count("links_lost") == 0


def test_a_thin_link_that_also_loses_packets_starves_nobody():
    mesh = busy(45, kbps=64, loss=0.1)
    mesh.runner.run(48 * S)

    assert np.median(far_delays_ms(mesh, 15)) < 800
    kept = Counter(scan.sensor_id for _, scan in far_scans(mesh, 15, 45))
    assert min(kept["n0slow"], kept["n1slow"]) >= 15
    assert min(kept[node + name] for node in ("n0", "n1") for name in ("fast", "half")) > 45
    assert mesh.count("links_lost") == 0


def test_a_stated_rate_is_kept_from_the_first_packet():
    mesh = busy(10, kbps=64, link_kbps=64)
    mesh.runner.run(12 * S)
    assert max(far_delays_ms(mesh, 0)) < 800


def test_the_alerts_of_a_blackout_do_not_hold_up_new_births():
    cut = {"nodes": ["n0"], "from_s": 2, "until_s": 22}
    mesh = Mesh("line", 3, kbps=64, link_kbps=64, partitions=[cut])
    mesh.chatter(3 * S, 18 * S, hz=6, origins=["n0"], kind=Deed, size=900)
    mesh.chatter(23 * S, 30 * S, hz=2, origins=["n0"], size=300)
    mesh.runner.run(50 * S)
    assert len(far_delays_ms(mesh, 0)) == len(mesh.sent)
    assert max(far_delays_ms(mesh, 22)) < 800


def test_thinning_ends_when_the_link_widens():
    mesh = busy(70, narrowings=[{"nodes": ["n2"], "kbps": 64, "from_s": 5, "until_s": 20}])
    mesh.runner.run(19 * S)
    levels = mesh.runner.core("n1", PEER).gauges()
    assert 2500 < levels["link_limit_bytes_per_second{neighbour=n2}"] < 8000
    assert levels["link_scans_kept_ratio{neighbour=n2}"] < 0.5
    mesh.runner.run(71 * S)
    assert len(far_scans(mesh, 50, 70)) == pytest.approx(20 * 2 * sum(RATES_HZ.values()), abs=4)
    assert not mesh.views[-1][2].thinned


@pytest.mark.parametrize(
    "faults", [{"loss": 0.3}, {"bursts": {"share": 0.2}}, {"jitter_ms": 150}], ids=str
)
def test_loss_or_jitter_is_not_taken_for_a_thin_link(faults):
    mesh = busy(40, **faults)
    mesh.runner.run(40 * S)
    assert mesh.count("thinned") == 0


def test_a_topic_of_bulk_yields_to_news_however_short_its_messages():
    mesh = Mesh("line", 2, kbps=64, link_kbps=64)
    mesh.chatter(2 * S, 8 * S, hz=20, origins=["n0"], kind=Heap, size=900)
    news = mesh.say(7 * S, "n0", size=100)
    mesh.runner.run(12 * S)
    assert mesh.heard()["n1", news] < 400 * MS


def test_bulk_takes_no_share_from_thinned_scans_and_still_trickles():
    plain, loaded = (busy(22, kbps=64, link_kbps=64) for _ in range(2))
    loaded.chatter(2 * S, 22 * S, hz=4, origins=["n0"], kind=Heap, size=1200)
    for mesh in (plain, loaded):
        mesh.runner.run(25 * S)

    assert len(far_scans(loaded, 4, 22)) > 0.9 * len(far_scans(plain, 4, 22))
    assert sum(node == "n2" and type(note) is Heap for _, node, note in loaded.got) >= 8


def test_nothing_waits_behind_bulk_and_bulk_still_arrives():
    mesh = Mesh("line", 3, kbps=64, link_kbps=64)
    bulk = mesh.say(2 * S, "n0", Deed, size=100_000)
    mesh.chatter(2 * S + MS, 20 * S, hz=2, origins=["n0"], kind=Deed, size=300)
    mesh.chatter(2 * S + 2 * MS, 20 * S, hz=5, origins=["n0"], size=100)
    mesh.runner.run(50 * S)
    delays = {number: delay for (node, number), delay in mesh.heard().items() if node == "n2"}
    assert delays.pop(bulk) > 12 * S
    assert len(delays) == len(mesh.sent) - 1
    assert max(delays.values()) < 800 * MS


@pytest.mark.parametrize("kind", [Deed, Level])
def test_a_long_message_crosses_heavy_loss(kind):
    mesh = Mesh("line", 3, loss=0.3)
    number = mesh.say(3 * S, "n0", kind, size=500_000)
    mesh.runner.run(10 * S)
    assert ("n2", number) in mesh.heard()


def test_a_flood_of_alerts_starves_no_sensor_however_slow_and_scans_starve_no_alert():
    mesh = Mesh("line", 2, kbps=64, link_kbps=64)
    scans = mesh.runner.record(Contribution)
    for name, hz in {"fast": 30, "radar": 1, "slowest": 0.4}.items():
        for at_ns in range(2 * S + len(name) * 7 * MS, 32 * S, round(S / hz) + MS):
            scan = Contribution(
                origin="n0", sensor_id=name, time_ns=at_ns, rows=np.zeros(2, REPORT)
            )
            mesh.runner.inject(at_ns, "n0", scan)
    mesh.chatter(S, 32 * S, hz=12, origins=["n0"], kind=Deed, size=900)
    mesh.runner.run(32 * S)

    kept = Counter(s.sensor_id for at, n, s in scans if n == "n1" and at - s.time_ns < S)
    assert kept["fast"] > 40 and kept["radar"] >= 27 and kept["slowest"] >= 11, kept
    assert len(mesh.heard()) * 900 / 31 > 3500  # bytes a second, of about 6,300


def test_slow_sensors_with_long_scans_keep_to_their_share():
    mesh = Mesh("line", 2, kbps=64, link_kbps=64)
    scans = mesh.runner.record(Contribution)
    for sensor in range(6):
        for at_ns in range(2 * S + sensor * 150 * MS, 42 * S, 1300 * MS):
            rows = np.zeros(3000 // REPORT.itemsize, REPORT)
            scan = Contribution(origin="n0", sensor_id=f"radar{sensor}", time_ns=at_ns, rows=rows)
            mesh.runner.inject(at_ns, "n0", scan)
    mesh.chatter(S, 42 * S, hz=8, origins=["n0"], kind=Deed, size=900)
    mesh.runner.run(42 * S)

    kept = Counter(scan.sensor_id for _, node, scan in scans if node == "n1")
    assert len(kept) == 6 and min(kept.values()) >= 0.5 * max(kept.values()), kept
    assert len(mesh.heard()) * 900 / 41 > 3000


def test_a_link_that_returns_thin_is_not_choked_by_its_backlog():
    cut = {"nodes": ["n0"], "from_s": 2, "until_s": 22}
    thin = {"nodes": ["n0"], "kbps": 64, "from_s": 10}
    mesh = Mesh("line", 2, partitions=[cut], narrowings=[thin])
    mesh.chatter(3 * S, 18 * S, hz=6, origins=["n0"], kind=Deed, size=900)
    mesh.chatter(22500 * MS, 32 * S, hz=4, origins=["n0"], size=100)
    mesh.runner.run(55 * S)
    delays = mesh.heard()
    assert len(delays) == len(mesh.sent)
    assert max(delays["n1", n] for n, at_ns in mesh.sent.items() if at_ns > 22 * S) < 1500 * MS


def test_what_still_stands_in_the_queue_is_not_sent_again():
    mesh = Mesh("line", 2, kbps=64, link_kbps=64)
    for burst in range(4, 20, 2):
        for _ in range(5):
            mesh.say(burst * S + burst * 7 * MS, "n0", size=1000)
    mesh.runner.run(22 * S)
    assert len(mesh.heard()) == len(mesh.sent)
    assert mesh.count("duplicates") == 0
