"""Real nodes in network namespaces. Nothing here asks for speed: `vedette bench mesh` does that."""

from itertools import compress

import numpy as np
import pytest

from tests import needs
from vedette.bench.mesh_drones import Drones
from vedette.bench.mesh_intruders import Intruder
from vedette.bench.mesh_link import Radio
from vedette.bench.mesh_outages import THIN, black_out, linked_groups, survivors_ms, thin_out
from vedette.bench.mesh_rig import make_site, running
from vedette.bench.waiting import wait_for
from vedette.services import SERVICES

PATIENCE_S = 60
long = pytest.mark.long


@pytest.fixture(scope="module", autouse=True)
def _ready():
    needs.namespaces()
    for service in SERVICES.values():
        service.load_core().prepare()


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    with running(make_site(3), tmp_path_factory.mktemp("line")) as rig:
        yield rig, Drones(rig)


def assert_warnings_cross(rig, drones, radio):
    """On a busy host n0 itself may miss a glimpse. Whatever it does warn of, n2 must."""
    rig.set_links(radio)

    def warned_at_n0():
        trials = drones.fly("n0", 3, 13, 13)
        return list(compress(trials, np.isfinite(drones.delays_ms(trials, "n0"))))

    delays_ms = drones.delays_ms(wait_for(warned_at_n0, rig.check_alive), "n2", PATIENCE_S)
    assert np.isfinite(delays_ms).all() and delays_ms.min() >= 2 * radio.delay_ms


@pytest.mark.parametrize(
    "radio",
    [
        Radio(loss=0.1),
        pytest.param(Radio(loss=0.3), marks=long),
        pytest.param(Radio(loss=0.1, burst_ms=50), marks=long),
    ],
    ids=Radio.netem,
)
def test_warnings_cross_two_bad_hops(line, radio):
    assert_warnings_cross(*line, radio)


@pytest.mark.parametrize("seconds", [5, pytest.param(60, marks=long)])
def test_a_blackout_lets_nothing_through_and_leaves_no_backlog(line, seconds):
    rig, drones = line
    healing = black_out(rig, drones, seconds, wait_s=PATIENCE_S)

    assert healing.leaked == 0
    assert healing.oldest_s < 4
    assert_warnings_cross(rig, drones, Radio())


def test_intruders_get_nothing_in_and_are_counted(line):
    rig, drones = line
    rig.set_links(Radio(loss=0.1))
    intruder = Intruder(rig, drones)
    for name, intrusion in intruder.intrusions.items():
        counted, got_in = intruder.attempt(name, PATIENCE_S)
        assert got_in == 0, name
        assert counted >= intrusion.least, name
    with intruder.flooding():
        assert_warnings_cross(rig, drones, Radio(loss=0.1))
    assert intruder.got_in() == 0
    intruder.prove_forgery()


@long
def test_warnings_cross_two_thin_hops(tmp_path):
    with running(make_site(3), tmp_path) as rig:
        assert_warnings_cross(rig, Drones(rig), Radio(kbit_per_s=64))


@long
def test_no_glimpse_is_lost_when_a_busy_link_thins_and_it_returns_from_a_blackout(tmp_path):
    with running(make_site(2), tmp_path) as rig:
        near_ms, far_ms = thin_out(rig, drones := Drones(rig), PATIENCE_S)
        assert rig.metrics("n0")["thinned"]
        assert np.isfinite(near_ms).any() and np.isfinite(far_ms)[np.isfinite(near_ms)].all()
        healing = black_out(rig, drones, 10, THIN, PATIENCE_S)
        assert healing.leaked == 0 and not healing.oldest_s > 4
        assert np.isfinite(healing.flowing_s)


@long
@pytest.mark.parametrize(("dead", "sizes"), [(("n0", "n1"), [3]), (("n0", "n2"), [1, 2])])
def test_the_rest_warn_when_two_of_five_are_killed_and_all_when_they_return(tmp_path, dead, sizes):
    with running(make_site(5, ring=True), tmp_path) as rig:
        drones = Drones(rig)
        for node_id in dead:
            rig.kill(node_id)
        assert sorted(map(len, linked_groups(rig))) == sizes
        assert np.isfinite(survivors_ms(rig, drones, PATIENCE_S)).all()
        rig.start(dead)
        assert np.isfinite(survivors_ms(rig, drones, PATIENCE_S)).sum() == 25
