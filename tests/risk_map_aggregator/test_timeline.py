"""The map against the formulas, whatever the order of reports and of reads."""

import numpy as np
import pytest

from vedette.bench.risk_rig import START_NS, direct, make_reports, make_site
from vedette.bench.risk_scale import worst_error
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import EVIDENCE, QUIET
from vedette.risk_map_aggregator import field
from vedette.risk_map_aggregator import timeline as module
from vedette.risk_map_aggregator.belief import Belief
from vedette.risk_map_aggregator.reports import Judge
from vedette.risk_map_aggregator.store import Store
from vedette.risk_map_aggregator.timeline import Timeline
from vedette.risk_map_aggregator.view import make_view
from vedette.risk_map_aggregator.work import finish
from vedette.site.risk import source_code

GRID = {"extent_m": [0, 0, 400, 300], "cell_m": 50, "late_s": 300}
CAMERA = {"id": "cam", "kind": "camera", "position_m": [0, 0, 2], "max_range_m": 250}


def at_s(seconds):
    return START_NS + seconds * SECOND_NS


def evidence(timeline, site, reports):
    return Judge(timeline.field.grid, site.scouts).evidence(reports)


def scattered(count, span_s, seed=0, size_m=(400, 300)):
    rng = np.random.default_rng(seed)
    places_m = (rng.random((count, 2)) * size_m).T
    return make_reports(rng.uniform(0, span_s, count), 0, *places_m, rng.random(count) < 0.3)


def quiet(seconds, sensor="cam"):
    rows = np.zeros(len(seconds), EVIDENCE)
    rows["time_ns"], rows["kind"], rows["source"] = at_s(seconds), QUIET, source_code(sensor)
    return rows


@pytest.mark.parametrize(("seed", "reads"), [(20, 0), (21, 25), (22, 25), (23, 5)])
def test_late_repeated_and_shuffled_reports_give_the_direct_calculation(seed, reads):
    assert worst_error(seed, 600, reads) < 1e-12


def test_a_look_and_one_half_life_by_hand():
    site = make_site(GRID, [{"id": "uav"}])
    timeline = Timeline(site, START_NS)
    timeline.add(evidence(timeline, site, make_reports([0, 0], 0, [10, 60], 10, [1, 0])))
    finish(timeline.advance(at_s(300)))

    found, missed = 0.855 / (0.855 + 0.01), 0.145 / (0.145 + 0.99)
    assert timeline.risk()[:3] == pytest.approx([(found + 0.5) / 2, (missed + 0.5) / 2, 0.5])


def test_reports_that_come_in_the_middle_of_the_work_are_not_lost():
    site, reports = make_site(GRID, [{"id": "uav", "footprint_m": 70}]), scattered(300, 280)
    timeline = Timeline(site, START_NS)
    batches = np.array_split(evidence(timeline, site, reports), 30)
    timeline.add(batches.pop())
    for second in range(280, 310):
        for _ in timeline.advance(at_s(second)):
            if batches:
                timeline.add(batches.pop())

    assert not batches
    assert timeline.risk() == pytest.approx(direct(site, reports, at_s(309)), abs=1e-12)


def test_a_scout_that_hovers_and_never_errs_overflows_nothing():
    site = make_site(GRID, [{"id": "uav", "p_detect": 1, "p_correct": 1, "p_false": 1e-300}])
    timeline = Timeline(site, START_NS)
    reports = make_reports(np.arange(4000) // 400, 0, np.arange(4000) % 100, 10, 1)
    reports["found"][-1] = 0
    timeline.add(evidence(timeline, site, reports))
    with np.errstate(over="raise", invalid="raise"):
        finish(timeline.advance(at_s(9) + 10**6))

    assert timeline.risk()[0] == pytest.approx(1, abs=1e-5)
    assert np.isfinite(timeline.risk()).all()


def test_a_map_that_never_decays_survives_long_runs_each_way():
    site = make_site(GRID | {"half_life_s": 1e300}, [{"id": "uav"}])
    timeline, seconds = Timeline(site, START_NS), np.arange(2048) / 10
    timeline.add(evidence(timeline, site, make_reports(seconds, 0, 10, 10, seconds % 60 < 20)))
    finish(timeline.advance(at_s(300)))

    assert 0 <= timeline.risk()[0] <= 1


@pytest.mark.parametrize("cell_m", [50, 1.5])
def test_sensors_word_mixes_with_sightings_alike_in_any_order(cell_m):
    scouts, sensors = [{"id": "uav", "footprint_m": 60}], [CAMERA, CAMERA | {"id": "twin"}]
    site = make_site(GRID | {"cell_m": cell_m}, scouts, sensors)
    orderly, muddled = Timeline(site, START_NS), Timeline(site, START_NS)
    rows = np.concatenate(
        [evidence(orderly, site, scattered(40, 280)), quiet(np.arange(0, 280, 5))]
    )
    orderly.add(rows)
    finish(orderly.advance(at_s(300)))
    # A second sensor in the same place adds nothing: they would miss the same drone.
    rows = np.concatenate([rows, quiet(np.arange(0, 280, 10), "twin")])
    for second, some in enumerate(np.array_split(np.random.default_rng(1).permutation(rows), 4)):
        muddled.add(some)
        finish(muddled.advance(at_s(297 + second)))

    assert abs(muddled.risk() - orderly.risk()).max() < 1e-12
    views = [finish(make_view(t.field, t.risk_of, t.now_ns)).cells for t in (orderly, muddled)]
    assert views[0]["age_s"].tobytes() == views[1]["age_s"].tobytes()


def test_a_quiet_sensor_counts_as_one_scan_and_only_in_its_reach():
    site = make_site(GRID, [], [CAMERA])
    timeline = Timeline(site, START_NS)
    timeline.add(quiet(np.array([0])))
    finish(timeline.advance(at_s(300)))

    assert timeline.risk()[[0, -1]] == pytest.approx([(1 / 11 + 0.5) / 2, 0.5])


def test_a_block_looks_no_safer_than_its_worst_cell():
    site = make_site({"extent_m": [0, 0, 401, 3], "cell_m": 1}, [{"id": "uav"}])
    timeline = Timeline(site, START_NS)
    east_m, north_m = (axis.ravel()[:-1] + 0.5 for axis in np.mgrid[:6, :3])
    timeline.add(evidence(timeline, site, make_reports(0 * east_m, 0, east_m, north_m, 0)))
    finish(timeline.advance(at_s(1)))
    view = finish(make_view(timeline.field, timeline.risk_of, timeline.now_ns))

    assert (view.cell_m, view.columns, len(view.cells)) == (3, 134, 134)
    assert view.cells["watched"][:2].tolist() == [1, 0]
    assert view.cells["risk"][0] < 0.2 and view.cells["risk"][1] == 0.5


def test_memory_and_disk_stay_bounded_and_a_restart_loses_nothing(tmp_path):
    site, reports = make_site(GRID | {"half_life_s": 5000}, [{"id": "uav"}]), scattered(1500, 7200)
    timeline = Timeline(site, START_NS)
    store = Store(tmp_path / "risk.sqlite", site.risk_map, write=True)
    rows = evidence(timeline, site, reports)
    for second in range(300, 7201, 300):
        news = timeline.add(rows[rows["time_ns"] < at_s(second)])
        finish(timeline.advance(at_s(second)))
        store.save([news], finish(timeline.checkpoint()))
    restored, again = store.load(), Timeline(site, at_s(90_000))
    again.restore(restored.settled, restored.settled.until_ns)
    again.add(restored.rows)
    finish(again.advance(at_s(9000)))

    assert timeline.ledger.count < 200 and len(restored.rows) < 200
    assert again.risk() == pytest.approx(direct(site, reports, at_s(9000)), abs=1e-12)
    assert (again.field.scouted_ns == timeline.field.scouted_ns).all()


def test_too_many_rows_settle_early_and_still_count(monkeypatch):
    monkeypatch.setattr(module, "MAX_HELD", 150)
    site, reports = make_site(GRID, [{"id": "uav"}]), scattered(500, 290)
    timeline = Timeline(site, START_NS)
    timeline.add(evidence(timeline, site, reports))
    finish(timeline.advance(at_s(300)))

    assert timeline.ledger.count <= 150 and timeline.minutes_settled_early
    assert timeline.risk() == pytest.approx(direct(site, reports, at_s(300)), abs=1e-12)


@pytest.mark.parametrize("half_life_s", [300, 1e6])
def test_hours_under_sensors_are_mostly_passed_over_and_give_the_same(half_life_s, monkeypatch):
    grid = GRID | {"cell_m": 20, "late_s": 3600, "half_life_s": half_life_s}
    sensors = [CAMERA, CAMERA | {"id": "dies", "position_m": [400, 300, 2], "max_range_m": 100}]
    site = make_site(grid, [{"id": "uav", "footprint_m": 30}], sensors)
    looks, look_once = [], Belief.look_once

    def counted(belief, cells, *rest):
        looks[-1] += len(cells)
        look_once(belief, cells, *rest)

    def worked_out():
        timeline = Timeline(site, START_NS)
        timeline.add(evidence(timeline, site, scattered(200, 6900)))
        timeline.add(quiet(np.arange(0, 7000, 5)))
        timeline.add(quiet(np.arange(0, 6300, 5), "dies"))
        looks.append(0)
        finish(timeline.advance(at_s(7000)))
        return timeline.risk()

    monkeypatch.setattr(Belief, "look_once", counted)
    quickly = worked_out()
    monkeypatch.setattr(field, "_FIRST_TRY", 10**6)

    assert quickly == pytest.approx(worked_out(), rel=1e-12, abs=1e-15)
    assert looks[0] < looks[1] / 3


def test_a_large_grid_is_worked_through_a_patch_at_a_time(monkeypatch):
    monkeypatch.setattr(field, "PATCH_CELLS", 4)
    cells = field.Field(make_site(GRID, [], [CAMERA]))
    belief, batches = cells.blank(), [quiet(np.array([0]))]
    covered = finish(cells.touch(batches))

    assert len(list(cells.replay(belief, belief, covered, batches))) >= len(covered) / 4 > 2
