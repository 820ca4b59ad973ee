"""Wrong clocks, as the peers see them."""

import numpy as np
import pytest

from tests.consensus_peer.test_core import Mesh, S
from tests.meshes import MS
from vedette.bench.fusion_runs import ROUNDS
from vedette.consensus_peer.clocks import corrected
from vedette.estimator.rounds import Rounds
from vedette.messages.fusion import CYCLE_NS, LABEL, REPORT, Contribution, RoundStep
from vedette.services import PEER
from vedette.sim import score, simulate
from vedette.sim.faults import Faults


def last_views(mesh):
    return {node: view for _, node, view in mesh.views}


@pytest.mark.parametrize("offset_s", [-70 * 86_400, 0.4, 3600])
def test_a_wrong_node_is_outvoted_knows_it_and_still_passes_packets_on(offset_s):
    error = {"node": "n1", "offset_s": offset_s, "from_s": 2, "until_s": 8}
    mesh = Mesh("line", 4, clocks=[error])
    mesh.chatter(S, 12 * S, origins=["n0"])
    steady = set(mesh.sent)
    wrong, mended = mesh.say(6 * S, "n1"), mesh.say(11 * S, "n1")
    mesh.runner.run(7 * S)
    for node, view in last_views(mesh).items():
        assert view.wrong_clocks == (("n1", pytest.approx(offset_s, abs=0.002)),)
        assert view.left_out == (("n0", "n2", "n3") if node == "n1" else ("n1",))
        assert mesh.runner.core(node, PEER).gauges()["clock_wrong"] == (node == "n1")
    mesh.runner.run(13 * S)
    heard = {number for node, number in mesh.heard() if node == "n3"}
    assert heard == steady | {mended} and wrong not in heard
    assert all(len(v.reachable) == 4 and not v.wrong_clocks for v in last_views(mesh).values())


def test_two_nodes_cannot_tell_which_is_wrong():
    mesh = Mesh("line", 2, clocks=[{"node": "n1", "offset_s": 5, "from_s": -1}])
    mesh.runner.run(2 * S)
    views = last_views(mesh)
    assert (views["n0"].wrong_clocks, views["n1"].wrong_clocks) == ((("n1", 5),), (("n0", -5),))
    assert views["n0"].clocks_tied and views["n1"].clocks_tied


@pytest.mark.parametrize("from_s", [-1, 1])
@pytest.mark.parametrize("offset_s", [-0.2, 0.06])
def test_a_small_error_is_corrected_two_hops_away(offset_s, from_s):
    mesh = Mesh("line", 3, clocks=[{"node": "n0", "offset_s": offset_s, "from_s": from_s}])
    scans = mesh.runner.record(Contribution)
    own_ns = 5 * S + round(offset_s * S)
    scan = Contribution(origin="n0", sensor_id="cam0", time_ns=own_ns, rows=np.zeros(1, REPORT))
    mesh.runner.inject(5 * S, "n0", scan)
    mesh.runner.run(6 * S)
    assert scans[-1][1:2] == ("n2",)
    assert scans[-1][2].time_ns == pytest.approx(5 * S, abs=2 * MS)


def test_rounds_are_as_exact_at_the_other_nodes_when_one_clock_is_off():
    assert Rounds.cycle_ns == CYCLE_NS
    made = simulate("s-turn", seed=1)
    faults = Faults(clocks=[{"node": "n2", "offset_s": -0.15, "from_s": -1}])
    replayed = ROUNDS.run(made.site, made.observations, faults=faults, seed=1)
    scored = score(replayed.tracks, made.truth)
    # 0.5 m with right clocks, and over 1 m uncorrected. n2 dates its own rows by its own clock.
    assert max(at.rmse_m for node, at in scored.nodes.items() if node != "n2") < 0.6
    assert scored.ghosts == 0


@pytest.mark.parametrize("values", [b"", b"odd", bytes(8), b"\xff" * 124, b"\x7f" * 124])
def test_a_damaged_step_is_left_for_the_estimator_to_refuse(values):
    parts = {"labels": np.ones(1, LABEL), "values": values, "witnesses": b"", "nodes": b""}
    step = corrected(RoundStep(origin="n0", cycle_ns=S, step=0, **parts), 130 * MS)
    assert (step.cycle_ns, len(step.values)) == (900 * MS, len(values))


def test_a_queue_one_way_is_not_taken_for_a_wrong_clock():
    mesh = Mesh("line", 3, kbps=64, jitter_ms=40)
    mesh.chatter(S, 20 * S, hz=100, origins=["n0"], size=200)
    mesh.runner.run(20 * S)
    assert not any(view.left_out for _, _, view in mesh.views)
