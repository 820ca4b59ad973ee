"""The bench's link that turns thin and then blacks out, in virtual time, where speed is exact."""

import numpy as np
import pytest

from vedette.bench.mesh_drones import SCANS, UP_M, Trial, place_m, warned_after_ms
from vedette.bench.mesh_outages import CROWD_M
from vedette.bench.mesh_rig import SCAN_HZ, make_site
from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import Readings, blank_observations
from vedette.messages.threat import Threats
from vedette.services import SERVICES
from vedette.sim.faults import Faults
from vedette.sim.replaying import REPLAYED
from vedette.sim.runner import Runner

THIN_S, CUT_S = 4, 14


def flown(healed_s):
    """When each drone was glimpsed, and when the far node warned of it."""
    faults = Faults(
        narrowings=[{"nodes": ["n0"], "kbps": 64, "from_s": THIN_S}],
        partitions=[{"nodes": ["n0"], "from_s": CUT_S + 2, "until_s": healed_s}],
    )
    runner = Runner(make_site(2), {n: SERVICES[n].load_core() for n in REPLAYED}, faults=faults)
    scans, trials = [], []
    for scan in range(SCAN_HZ + SCANS, round(healed_s + 3) * SCAN_HZ):
        at_ns, crowded = scan * SECOND_NS // SCAN_HZ, scan < CUT_S * SCAN_HZ
        age = scan % (SCAN_HZ if crowded else 6)
        places = [*CROWD_M * crowded, *[place_m(len(trials), age / SCAN_HZ)] * (age < SCANS)]
        if age == SCANS - 1:
            trials.append(Trial(len(trials), at_ns))
        rows = blank_observations(len(places) or 1)
        rows["time_ns"] = at_ns
        if places:
            rows["east_m"], rows["north_m"], rows["up_m"] = np.real(places), np.imag(places), UP_M
        scans.append((at_ns, "n0", Readings(rows=rows)))
    runner.play(scans)
    threats, changes = runner.record(Threats), runner.record(AlertChange)
    runner.run(at_ns + 3 * SECOND_NS)
    delays_ms = warned_after_ms(
        trials,
        [(at_ns, message) for at_ns, _, message in threats],
        [(at_ns, message) for at_ns, node, message in changes if node == "n1"],
    )
    glimpsed_s = np.array([trial.decided_ns / SECOND_NS for trial in trials])
    return glimpsed_s, glimpsed_s + delays_ms / 1000


@pytest.mark.parametrize("healed_s", [36, pytest.param(76, marks=pytest.mark.long)])
def test_every_glimpse_is_warned_of_and_news_crosses_within_two_seconds_of_a_blackout(healed_s):
    glimpsed_s, warned_s = flown(healed_s)
    assert (warned_s - glimpsed_s)[glimpsed_s < CUT_S].max() < 4
    assert warned_s[glimpsed_s > healed_s].min() < healed_s + 2
