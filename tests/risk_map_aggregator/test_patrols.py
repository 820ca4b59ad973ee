import numpy as np
import pytest

from vedette.bench.risk_rig import START_NS, make_site
from vedette.bench.risk_search import run_search
from vedette.risk_map_aggregator.patrols import information_bits, suggest
from vedette.risk_map_aggregator.timeline import Timeline
from vedette.risk_map_aggregator.view import make_view
from vedette.risk_map_aggregator.work import finish


def routes(risk_map, scouts):
    site = make_site(risk_map, scouts)
    timeline = Timeline(site, START_NS)
    view = finish(make_view(timeline.field, timeline.risk_of, START_NS))
    return finish(suggest(view, site.risk_map, site.scouts, {}))


def test_a_sure_look_tells_the_cell_s_entropy_and_a_blind_one_nothing():
    assert information_bits(np.array([0.5, 0.11, 0]), 1, 0) == pytest.approx([1, 0.5, 0], abs=1e-3)
    assert information_bits(np.array([0.5]), 0.3, 0.3) == pytest.approx(0)


def test_a_route_goes_to_the_likely_place_in_its_time():
    area = {"centre_m": [850, 850], "radius_m": 100, "prior": 0.3}
    grid = {"extent_m": [0, 0, 1000, 1000], "prior": 0.001, "areas": [area], "patrol_s": 150}
    [patrol] = routes(grid, [{"id": "uav", "base_m": [10, 10]}])

    route_m = np.array(patrol.waypoints_m)
    assert route_m[0].tolist() == [10, 10] and np.hypot(*(route_m[-1] - 850)) <= 100
    length_m = np.linalg.norm(np.diff(route_m, axis=0), axis=1).sum()
    assert length_m / 10 == pytest.approx(patrol.duration_s, abs=0.1) and 140 < length_m / 10 <= 150


@pytest.mark.parametrize("extent_m", [[0, 0, 130, 20], [0, 0, 10, 9000], [0, 0, 30_000, 20_000]])
def test_routes_stay_within_the_extent(extent_m):
    scouts = [{"id": "a"}, {"id": "b", "footprint_m": 400, "speed_mps": 200}, {"id": "c"}]
    patrols = routes({"extent_m": extent_m}, scouts)

    assert [patrol.scout_id for patrol in patrols] == ["a", "b", "c"]
    places_m = np.vstack([patrol.waypoints_m for patrol in patrols])
    assert (places_m >= 0).all() and (places_m <= extent_m[2:]).all()


def test_suggested_routes_beat_the_others_and_leave_no_place_out():
    found_s = {
        name: np.ravel([run_search(name, seed, prior=True).found_s for seed in range(8)])
        for name in ("suggested", "random", "lawn-mower")
    }

    assert found_s["suggested"].mean() < min(
        found_s["random"].mean() / 2, found_s["lawn-mower"].mean()
    )
    assert found_s["suggested"].max() < 1500
