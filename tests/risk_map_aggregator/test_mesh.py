"""Every node's map, through the real mesh in virtual time."""

import numpy as np
import pytest

from tests.meshes import make_site
from vedette.bench.risk_rig import direct
from vedette.consensus_peer.core import Peer
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import Evidence, RiskView
from vedette.messages.sensing import Conditions, SensorState, SensorStatus
from vedette.messages.threat import Threat, Threats
from vedette.risk_map_aggregator.core import Aggregator
from vedette.risk_map_aggregator.local import Checkpoint, Judged, Learned, Reported
from vedette.risk_map_aggregator.store import Store
from vedette.runtime.core import Core
from vedette.scouting.reports import blank_reports
from vedette.services import PEER, RISK
from vedette.sim import replay, simulate
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner
from vedette.site.risk import RiskMap

GRID = {"extent_m": [-1000, -1000, 1000, 1000], "cell_m": 100}
CORES = {PEER: Peer, "estimator": Core, "threat-assessor": Core, RISK: Aggregator}


def mesh(count, faults=None, cores=CORES, **sections):
    sections = {"risk_map": GRID, "scouts": [{"id": "uav", "footprint_m": 150}], **sections}
    site = make_site("line", count, mesh={"beat_s": 0.5}, **sections)
    runner = Runner(site, cores, faults=Faults.model_validate(faults or {}))
    return runner, runner.record(RiskView)


def looks(times_s, seed):
    rng, reports = np.random.default_rng(seed), blank_reports(len(times_s))
    reports["time_ns"] = np.multiply(times_s, SECOND_NS)
    reports["east_m"], reports["north_m"] = rng.uniform(-1000, 1000, (2, len(reports)))
    reports["found"] = rng.random(len(reports)) < 0.3
    return reports


def report(runner, at_s, node, reports):
    runner.inject(at_s * SECOND_NS, node, Reported(ticket=0, reports=reports), to=RISK)


def scan(runner, node, seconds, **state):
    for at_ns in np.multiply(seconds, SECOND_NS).tolist():
        sensor = SensorState(**{"sensor_id": f"cam{node}", "scanned_ns": at_ns, **state})
        runner.inject(at_ns, f"n{node}", SensorStatus(sensors=(sensor,)))


def risks(runner):
    return [runner.core(node.id, RISK).mapper.timeline.risk() for node in runner.site.nodes]


def centre(view):
    return view.cells[10 * view.columns + 10]


def test_nodes_end_with_the_direct_map_through_a_partition_a_wipe_and_loss():
    faults = {
        "loss": 0.1,
        "partitions": [{"nodes": ["n0"], "from_s": 20, "until_s": 200}],
        "failures": [{"node": "n1", "from_s": 230, "until_s": 240}],
    }
    (runner, _), sent = mesh(3, faults), []
    for second in range(30, 190, 10):
        for node in (0, 2):
            sent.append(looks(np.arange(second - 25, second), [second, node]))
            report(runner, second, f"n{node}", sent[-1])
        report(runner, second + 3, "n0", sent[-1][:5])  # a scout tries its other gateway too
    sent.append(looks([150] * 200, 1))  # more of one moment than a message holds
    report(runner, 160, "n2", sent[-1])
    runner.run(303 * SECOND_NS)

    expected = direct(runner.site, np.concatenate(sent), 301 * SECOND_NS)
    assert max(abs(risk - expected).max() for risk in risks(runner)) < 1e-12
    fetched = runner.counts()["n1"][RISK]["rows_fetched"]
    runner.run(330 * SECOND_NS)
    assert runner.counts()["n1"][RISK]["rows_fetched"] == fetched


def test_what_a_cut_off_node_s_sensor_watched_reaches_the_others():
    runner, views = mesh(2, {"partitions": [{"nodes": ["n0"], "from_s": 1, "until_s": 100}]})
    scan(runner, 0, range(90))
    report(runner, 60, "n1", looks(np.arange(50), 0))
    runner.run(98 * SECOND_NS)
    assert abs(np.subtract(*risks(runner))).max() > 0.3
    runner.run(123 * SECOND_NS)

    assert abs(np.subtract(*risks(runner))).max() < 1e-12
    (_, _, one), (_, _, other) = views[-2:]
    assert one.cells.tobytes() == other.cells.tobytes() and one.patrols == other.patrols


@pytest.mark.parametrize("state", [{"health": "degraded"}, {"scanned_ns": 30 * SECOND_NS}])
def test_a_blinded_sensor_s_cells_show_as_not_watched_on_every_node(state):
    runner, views = mesh(2)
    scan(runner, 0, range(30))
    scan(runner, 0, range(30, 90), **state)
    scan(runner, 0, range(90, 110))
    runner.run(110 * SECOND_NS)

    for node in ("n0", "n1"):
        by_s = {view.time_ns // SECOND_NS: view for _, at, view in views if at == node}
        assert centre(by_s[26])["watched"] and centre(by_s[26])["risk"] < 0.01
        assert not by_s[26].cells[0]["watched"] and np.isnan(by_s[26].cells[0]["age_s"])
        assert not any(by_s[second].cells["watched"].any() for second in range(46, 91, 5))
        assert centre(by_s[106])["watched"]


def test_nothing_is_watched_while_the_estimator_is_down():
    runner, views = mesh(1, cores={name: CORES[name] for name in CORES if name != "estimator"})
    scan(runner, 0, range(20))
    runner.run(20 * SECOND_NS)

    assert not views[-1][2].cells["watched"].any()


def test_a_wall_and_the_dark_take_coverage_away():
    runner, views = mesh(1, obstacles=[{"polygon_m": [[-20, -900], [-20, 900]], "top_m": 60}])
    scan(runner, 0, range(60))
    runner.inject(20 * SECOND_NS, "n0", Conditions(origin="n0", time_ns=0, light_lux=0.1))
    runner.run(60 * SECOND_NS)

    day, night = (views[index][2].cells["watched"].reshape(20, 20) for index in (2, -1))
    assert not day[:, :10].any() and day[10, 10:15].all()
    assert 0 < night.sum() < day.sum() / 4


def test_a_track_raises_its_cell_alike_on_every_node():
    simulated = simulate("trio")
    site = simulated.site.model_copy(update={"risk_map": RiskMap(**GRID)})
    views = []
    services = (PEER, "sensor-ingest", "estimator", "threat-assessor", RISK)

    def watch(runner):
        runner.tap(RiskView, lambda _, __, view: views.append(view))

    replay(site, simulated.observations, services=services, until_ns=12 * SECOND_NS, watch=watch)

    last = views[-len(site.nodes) :]
    assert len({view.cells.tobytes() for view in last}) == 1
    truth, hot = simulated.truth, np.flatnonzero(last[0].cells["risk"] > 0.7)
    hot_m = np.column_stack([hot % 20, hot // 20]) * 100 - 950
    targets_m = truth.position_m[np.isin(truth.time_ns, (5 * SECOND_NS, 10 * SECOND_NS)), :2]
    assert len(hot) and all(abs(targets_m - place_m).max(axis=1).min() < 90 for place_m in hot_m)
    assert np.median(last[0].cells["risk"][last[0].cells["watched"] > 0]) < 0.1


def test_a_find_under_a_quiet_sensor_is_still_shown_for_a_half_life():
    runner, views = mesh(2, risk_map=GRID | {"half_life_s": 30})
    scan(runner, 0, range(60))
    reports = looks([19], 0)
    reports["east_m"], reports["north_m"], reports["found"] = 5, 6, 1
    report(runner, 20, "n0", reports)
    runner.run(60 * SECOND_NS)

    by_s = {view.time_ns // SECOND_NS: view for _, node, view in views if node == "n1"}
    assert centre(by_s[46])["risk"] < 0.02
    assert [(find.scout_id, find.place_m) for find in by_s[46].finds] == [("uav", (5, 6))]
    assert not by_s[51].finds


def test_empty_looks_wait_while_a_threat_is_new_and_finds_do_not():
    runner, _ = mesh(2)
    sent, reports = runner.record(Evidence), looks([9] * 20, 0)
    threat = Threat(
        subject="x", track_id=None, level="advisory", reason="", sensor_ids=(), packet=None
    )
    for second in range(10, 30):
        runner.inject(second * SECOND_NS, "n0", Threats(time_ns=0, threats=(threat,)))
    report(runner, 11, "n0", reports)
    runner.run(30 * SECOND_NS)

    finds = reports["found"].sum()
    seconds = [at_ns // SECOND_NS for at_ns, node, each in sent if node == "n0" for _ in each.rows]
    assert seconds == [11] * finds + [20] * (20 - finds)


def test_bad_sightings_are_counted_and_refused():
    runner, _ = mesh(1, risk_map=GRID | {"late_s": 120})
    answers, reports = runner.record(Judged), looks([199, 199, 199, 206, 79, 199], 0)
    reports["east_m"][1], reports["radius_m"][2], reports[5] = 1000.1, 10_001, reports[0]
    report(runner, 200, "n0", reports)
    runner.run(208 * SECOND_NS)

    assert answers[0][2].refused == {"off_grid": 1, "too_wide": 1, "from_future": 1, "too_late": 1}
    counts = runner.counts()["n0"][RISK]
    assert counts["sightings"] == counts["sightings_repeated"] == counts["sightings_off_grid"] == 1
    assert risks(runner)[0] == pytest.approx(direct(runner.site, reports[:1], 206 * SECOND_NS))


def test_a_node_with_a_wrong_clock_leaves_a_scout_to_try_again():
    runner, _ = mesh(3, {"clocks": [{"node": "n2", "from_s": 0, "offset_s": 9000}]})
    answers = runner.record(Judged)
    report(runner, 20, "n2", looks([19], 0))
    runner.run(21 * SECOND_NS)

    assert [judged.refused for _, _, judged in answers] == [None]


def test_a_restart_from_a_checkpoint_keeps_the_sensors_part_too(tmp_path):
    runner, views = mesh(1, risk_map=GRID | {"late_s": 120, "half_life_s": 3000})
    store = Store(tmp_path / "risk.sqlite", runner.site.risk_map, write=True)
    learned, checkpoints = runner.record(Learned), runner.record(Checkpoint)
    scan(runner, 0, range(0, 600, 2))
    for second in (100, 400, 690):
        report(runner, second, "n0", looks(np.arange(second - 30, second), second))
    runner.run(703 * SECOND_NS)
    for _, _, each in learned:
        store.save([each.rows], None)
    store.save([], checkpoints[-1][2])

    again = Runner(runner.site, CORES, start_ns=699 * SECOND_NS)
    later, restored = again.record(RiskView), store.load()
    again.inject(again.now_ns, "n0", restored, to=RISK)
    again.run(703 * SECOND_NS)
    assert restored.rows["time_ns"].min() > 300 * SECOND_NS
    assert later[-1][2].cells.tobytes() == views[-1][2].cells.tobytes()


def test_a_site_with_no_risk_map_sets_no_timer():
    assert Aggregator(make_site("line", 2), "n0", 0).next_timer_ns() is None
