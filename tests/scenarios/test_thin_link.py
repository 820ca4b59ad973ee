"""Every warning reaches the far node, though its drone's scans are thinned or expire."""

import pytest

from vedette.bench.mesh_drones import UP_M, place_m
from vedette.bench.mesh_rig import SCAN_HZ, make_site
from vedette.messages.alerts import AlertChange, Entries
from vedette.messages.base import SECOND_NS as S
from vedette.messages.sensing import Readings, blank_observations
from vedette.services import SERVICES
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner

LINKS = [("n0", "n1"), ("n1", "n2")]


def glimpses(until_s, every):
    """From 2 s on, a drone in `every` scans, and each is seen only twice."""
    for scan in range((until_s - 2) * SCAN_HZ):
        (number, age), rows = divmod(scan, every), blank_observations(1)
        rows["time_ns"] = at_ns = 2 * S + scan * S // SCAN_HZ
        if age < 2:
            place = place_m(number, age / SCAN_HZ)
            rows[["east_m", "north_m", "up_m"]] = place.real, place.imag, UP_M
        yield at_ns, "n0", Readings(rows=rows)


def warnings(until_s, every, **faults):
    cores = {name: service.load_core() for name, service in SERVICES.items()}
    runner = Runner(make_site(3), cores, faults=Faults(**faults))
    runner.play(glimpses(until_s, every))
    changes = runner.record(AlertChange)
    runner.run((until_s + 15) * S)
    return [
        {
            c.alert_id: at_ns / S
            for at_ns, n, c in changes[::-1]
            if (n, c.level) == (node, "warning")
        }
        for node in ("n0", "n2")
    ]


def test_a_link_that_suddenly_thins_delays_warnings_but_loses_none():
    near, far = warnings(8, 4, narrowings=[{"links": LINKS, "kbps": 64, "from_s": 3}])
    assert len(near) == 39
    assert far.keys() == near.keys()


@pytest.mark.parametrize(("kbps", "first_s"), [(None, 1), (64, 3)])
def test_drones_that_came_and_went_in_a_blackout_are_shown_after_it(kbps, first_s):
    near, far = warnings(
        16, 13, kbps=kbps, partitions=[{"links": LINKS, "from_s": 6, "until_s": 12}]
    )
    assert len(near) == 28
    assert far.keys() == near.keys()
    assert min(far[key] for key in near if near[key] > 12) < 12 + first_s


def test_a_link_that_returns_thin_is_not_flooded_with_old_alerts():
    cores = {name: service.load_core() for name, service in SERVICES.items()}
    cut = {"nodes": ["n0"], "from_s": 30, "until_s": 32}
    thin = {"nodes": ["n0"], "kbps": 64, "from_s": 32}
    runner = Runner(make_site(2), cores, faults=Faults(partitions=[cut], narrowings=[thin]))
    runner.play(glimpses(10, 2))
    runner.run(32 * S)
    retold, before = runner.record(Entries), runner.link_bytes()["n0", "n1"]
    runner.run(34 * S)
    assert sum(len(told.entries) for _, node, told in retold if node == "n0") > 100
    assert runner.link_bytes()["n0", "n1"] - before < 2.5 * 8000
