import csv
import json

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from scipy.linalg import solve_continuous_are

from vedette.bench.plan import TRACKING
from vedette.bench.plan_flights import fly
from vedette.cli.plan import command
from vedette.errors import InputError
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.survey import ground, siting, watch
from vedette.survey.planning import coverage
from vedette.survey.rating import Course, Intruder

CORE = {"name": "<b>core", "centre_m": [0, 0], "radius_m": 60}
SQUARE = {"north": (0, 120), "east": (120, 0), "south": (0, -120), "west": (-120, 0)}


def given(places=SQUARE, kind="camera", zones=(CORE,), sensor=None, **more):
    nodes = [
        {
            "id": name,
            "sensors": [{"id": name, "kind": kind, "position_m": [*at, 4]} | (sensor or {})],
        }
        for name, at in places.items()
    ]
    origin = {"lat_deg": 46.5, "lon_deg": 7.5, "height_m": 600}
    return {"version": 1, "origin": origin, "zones": list(zones), "nodes": nodes} | more


def at(site, *places_m, **conditions):
    places_m = np.array(places_m, float)
    return coverage(Site.model_validate(site), places_m, watch.Conditions(**conditions))


def run(folder, site, *options):
    (folder / "site.yaml").write_text(yaml.safe_dump(site))
    arguments = [str(folder / "site.yaml"), "--out", str(folder), *options]
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def rated(site):
    site = Site.model_validate(site)
    course = Course(site, site.zones, Intruder(60), rough=True)
    return site, course, course.sums(site.sensors)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """A wall hides the west from all but the western camera."""
    folder = tmp_path_factory.mktemp("plan")
    wall = {"polygon_m": [[-100, -200], [-100, 200]], "top_m": 70}
    run(folder, given(obstacles=[wall], name="<script>"))
    return folder


def test_the_table_agrees_with_a_flight_through_the_real_mesh(planned, tmp_path):
    cells = np.genfromtxt(planned / "coverage.csv", delimiter=",", names=True)
    target = {"from_m": (60, -300, 60), "path": {"kind": "zigzag", "towards_m": (200, 300)}}
    flown = fly(load_site(planned / "site.yaml"), target, 40, 0, tmp_path, TRACKING)
    east_m, north_m, _ = flown.place_m[flown.settled][::5].T[..., None]
    nearest = np.hypot(cells["east_m"] - east_m, cells["north_m"] - north_m).argmin(axis=1)
    real_m = np.sqrt((flown.miss_m[flown.settled] ** 2).sum(axis=1).mean())
    assert real_m == pytest.approx(
        np.sqrt(np.mean(cells["weaving_error_m"][nearest] ** 2)), rel=0.25
    )


def test_the_blind_side_gets_least_notice_and_the_next_node(planned):
    notice_s = {
        row["azimuth_deg"]: float(row["notice_s"]) for row in table(planned / "approaches.csv")
    }
    assert notice_s["270.000"] < 3 and notice_s["90.000"] > 30
    summary = json.loads((planned / "summary.json").read_text())
    assert summary["best_addition"]["sensors"][0]["position_m"][0] < -100
    assert summary["best_addition"]["least_notice_s"] > summary["least_notice_s"] + 10
    assert summary["conditions"]["In fog (200 m)"]["tracked"] < summary["tracked"] / 2


def test_the_page_fetches_nothing_and_keeps_text_as_text(planned, new_page):
    page, heard = new_page(), []
    page.on("request", lambda sent: heard.append(sent.url))
    page.on("console", lambda message: heard.append(message.text))
    page.goto((planned / "plan.html").as_uri())
    assert heard == [page.url]
    assert page.inner_text("h1") == "<script>"
    assert "to <b>core" in page.inner_text(".tiles")
    assert page.locator(".chartmap").count() == 6


def test_bearings_need_two_masts_and_an_angle():
    one = at(given({"a": (0, 0), "b": (0, 1)}), (200, 0, 60))
    assert one.p_detect > 0.98 and one.p_track < 0.01 and np.isnan(one.error_m)
    across, in_line = at(given({"a": (0, 0), "b": (0, 100)}), (200, 0, 60), (0, 300, 4)).p_track
    assert across > 0.99 and in_line < 0.01


def test_detection_is_the_simulators():
    site = given({"a": (0, 0)}, sensor={"fov_deg": 90, "heading_deg": 90})
    assert at(site, (600, 0, 4), (-100, 0, 4)).p_detect == pytest.approx([0.45, 0])


def test_radio_bearings_claim_no_height():
    found = at(given(kind="rf"), (200, 200, 60))
    assert np.isnan(found.error_m) and 1 < found.level_error_m < 100


def test_the_error_solves_the_riccati_equation():
    total = np.zeros((1, watch.SUMS.itemsize // 8))
    sums = total.view(watch.SUMS)
    sums["place"], sums["rate"], sums["heights"] = 0.3 * np.eye(3), 2 * np.eye(3), 1
    ((whole_m, _),) = watch.errors_m(total, watch.Motion(5, 1, 0, 0, 1, 1, 1, 0))
    P = solve_continuous_are([[0, 0], [1, 0]], np.eye(2), np.diag([0, 5]), np.diag([1 / 0.3, 0.5]))
    assert whole_m == pytest.approx(np.sqrt(3 * P[0, 0]))


def test_a_silent_intruder_is_not_credited_to_broadcast_receivers():
    site = given(kind="position")
    assert at(site, (0, 0, 60)).p_detect == 0
    assert at(site, (0, 0, 60), broadcasting=True).p_track > 0.99


def test_a_loss_is_the_site_without_that_node():
    site, course, whole = rated(given())
    fewer = rated(given({name: place for name, place in SQUARE.items() if name != "north"}))
    loss = next(siting.losses(site, course, whole))
    assert loss.rating.score == pytest.approx(fewer[1].rate(fewer[2]).score, abs=0.1)
    assert loss.rating.score < course.rate(whole).score


def test_losing_one_of_two_nodes_on_a_mast_leaves_the_other():
    site, course, whole = rated(given(SQUARE | {"spare": (1, 120)}))
    without = next(loss for loss in siting.losses(site, course, whole) if loss.node_id == "spare")

    assert without.rating.score == pytest.approx(course.rate(rated(given())[2]).score, abs=0.01)


def test_a_site_that_tracks_nothing_is_told_why(tmp_path):
    assert "bearings from two masts" in run(tmp_path, given({"only": (0, 0)})).stderr


def test_losing_a_relay_splits_the_mesh_and_loses_the_crossing():
    layout = given({"a": (0, 100), "b": (100, 0)})
    layout["nodes"].append({"id": "relay", "neighbours": ["a", "b"]})
    site, course, whole = rated(layout)
    *_, loss = siting.losses(site, course, whole)
    assert course.rate(whole).tracked > 0.9
    assert (loss.parts, loss.rating.tracked) == (2, 0)


def test_an_approach_enters_at_the_outermost_edge_and_under_the_ceiling():
    hook = [
        [-50, -50],
        [200, -50],
        [200, 50],
        [150, 50],
        [150, -20],
        [50, -20],
        [50, 50],
        [-50, 50],
    ]
    site = Site.model_validate(given(zones=[{"polygon_m": hook, "ceiling_m": 30}]))
    fan = ground.approaches(site.zones[0], site.sensors, 60, 90)
    assert fan.at_m(np.zeros(1))[[1, 3], 0, 0] == pytest.approx([200, -50])
    assert fan.aim_m[2] < 30


def test_a_lone_camera_with_no_zone_still_gets_a_plan(tmp_path):
    result = run(tmp_path, given({"a": (0, 0)}, zones=()))
    assert "no zones" in result.stderr and "Tracked: 0%" in result.stdout
    assert json.loads((tmp_path / "summary.json").read_text())["best_addition"]["tracked"] > 0.5


@pytest.mark.parametrize(
    ("site", "options", "words"),
    [
        (given(), ["--cell-m", "0.5"], "5 m would fit"),
        (given(), ["--like", "nort"], "did you mean 'north'"),
        (given() | {"nodes": [{"id": "a"}]}, [], "nothing to plan"),
    ],
)
def test_mistakes_are_named(tmp_path, site, options, words):
    with pytest.raises(InputError, match=words):
        run(tmp_path, site, *options)
