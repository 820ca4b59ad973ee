import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from vedette.cli.riskmap import command
from vedette.errors import InputError

SITE = """
version: 1
name: A <b>&</b> B
origin: {lat_deg: 52, lon_deg: 4, height_m: 0}
nodes: [{id: base}]
risk_map: {extent_m: [-100, 0, 100, 100], cell_m: 50, prior: 0.2, half_life_s: 100}
scouts:
  - {id: uav1, p_detect: 0.9, p_correct: 0.95, p_false: 0.01}
  - {id: van, kind: ground, p_detect: 0.8, p_correct: 1, p_false: 0.2, footprint_m: 50}
"""
HEADER = "time_s,scout_id,east_m,north_m,found\n"
CLEAN = HEADER + "0,uav1,-99.5,10,1\n100,uav1,-60,10,0\n100,uav1,100,100,1\n"


def bayes(risk, ratio):
    return ratio * risk / (ratio * risk + 1 - risk)


def halved(risk):
    return (risk + 0.2) / 2


@pytest.fixture
def riskmap(tmp_path):
    def run(table, *options, site=SITE):
        (tmp_path / "site.yaml").write_text(site)
        (tmp_path / "s.csv").write_text(table)
        paths = [tmp_path / "site.yaml", tmp_path / "s.csv", "--out", tmp_path / "out", *options]
        run.result = CliRunner().invoke(command, list(map(str, paths)), catch_exceptions=False)
        with (tmp_path / "out/risk.csv").open() as file:
            return {(float(r["east_m"]), float(r["north_m"])): r for r in csv.DictReader(file)}

    return run


def test_the_table_follows_the_formulas_and_marks_what_is_not_watched(riskmap, tmp_path):
    cells = riskmap(CLEAN, "--at", "200")

    expected = halved(bayes(halved(bayes(0.2, 85.5)), 0.145 / 0.99))
    assert float(cells[-75, 25]["risk"]) == pytest.approx(expected, abs=1e-12)
    assert float(cells[75, 75]["risk"]) == pytest.approx(halved(bayes(0.2, 85.5)), abs=1e-12)
    assert [cells[-75, 25][name] for name in ("age_s", "watched")] == ["100.0", "1"]
    assert [cells[25, 25][name] for name in ("risk", "age_s", "watched")] == ["0.2", "", "0"]
    assert len(cells) == 8

    out = tmp_path / "out"
    [first, *_] = json.loads((out / "risk.geojson").read_text())["features"]
    assert first["geometry"]["coordinates"][0][0] == pytest.approx([3.998544, 52], abs=1e-6)
    routes = json.loads((out / "patrols.geojson").read_text())["features"]
    assert [route["properties"]["scout_id"] for route in routes] == ["uav1", "van"]
    assert routes[0]["geometry"]["coordinates"][0] == pytest.approx([4.001456, 52.000899], abs=1e-6)
    assert len(ElementTree.parse(out / "patrols.kml").findall(".//{*}LineString")) == 2
    assert ElementTree.parse(out / "risk.svg").find("{*}title").text.startswith("A <b>&</b> B")


def test_a_spreadsheet_s_shuffled_and_repeated_rows_give_the_same(riskmap):
    untidy = "Patrol log;;;;\n\nFound;Time (s);Scout ID;East (m);North (m)\nTRUE;100;UAV1;100;100\n"
    untidy += "no;100,0;uav1;-60;10\n;;;;\n1,00;0;Uav1;-99,5;10\n0;100;uav1;-60,0;10\n"

    assert riskmap(untidy, "--at", "200") == riskmap(CLEAN, "--at", "200")


def test_bad_rows_are_counted_with_their_lines_and_change_nothing(riskmap, tmp_path):
    clean = riskmap(CLEAN, "--at", "200")
    bad = "5,uav1,100.1,0,1\n5,kite,0,0,1\n200.001,uav1,0,0,1\n5,uav1,0,0,2\n5,uav1,,0,1\n"

    assert riskmap(CLEAN + bad, "--at", "200") == clean
    for words in (
        "5: skipped: it is off the grid",
        "unknown scout: 'kite'",
        "7: skipped: it is from",
    ):
        assert words in riskmap.result.stderr
    counts = json.loads((tmp_path / "out/summary.json").read_text())["sightings"]
    assert (counts["read"], counts["rejected"]) == (8, 5)


def test_a_row_off_the_grid_does_not_set_the_time(riskmap):
    assert riskmap(CLEAN + "9000,uav1,500,0,1\n") == riskmap(CLEAN, "--at", "100")


def test_a_scout_that_cannot_see_watches_nothing_and_finds_nothing(riskmap, tmp_path):
    cell = riskmap(HEADER.replace("\n", ",p_detect\n") + "0,uav1,10,10,0,0\n")[25, 25]

    assert float(cell["risk"]) == pytest.approx(bayes(0.2, 1 / 0.99))
    assert (cell["watched"], cell["age_s"]) == ("0", "")
    assert (tmp_path / "out/risk.svg").read_text().count("#c4006a") == 1  # in the key


def test_footprints_rates_classes_and_dates(riskmap):
    table = "time,scout_id,east_m,north_m,found,radius_m,p_detect,class,confidence\n"
    rows = ["van,-75,25,0,,,,", "van,75,25,1,,0.4,,", "van,75,75,1,,,bird,0.75", "van,25,75,0,0,,,"]
    table += "".join(f"2027-03-01 10:00:00,{row}\n" for row in rows)
    cells = riskmap(table, "--at", "2027-03-01T11:00:00+01:00")

    ratios = {(-75, 25): 0.25, (-25, 25): 0.25, (-75, 75): 0.25, (25, 75): 0.25, (75, 25): 2}
    ratios[75, 75] = 0.25 * 4 + 0.75 * 0.25
    for place, cell in cells.items():
        assert float(cell["risk"]) == pytest.approx(bayes(0.2, ratios.get(place, 1)))


def test_a_map_made_in_two_halves_through_its_history_is_the_same(riskmap, tmp_path):
    whole = riskmap(CLEAN + "7,van,25,25,1\n", "--at", "200")
    riskmap(CLEAN + "7,van,25,25,1\n", "--at", "50")
    history = (tmp_path / "out/risk.csv").rename(tmp_path / "history.csv")

    for place, cell in riskmap(CLEAN, "--at", "200", "--history", history).items():
        assert float(cell["risk"]) == pytest.approx(float(whole[place]["risk"]), abs=1e-12)
        assert cell["age_s"] == whole[place]["age_s"]


def test_areas_have_their_own_priors(riskmap):
    areas = "areas: [{polygon_m: [[-100, 0], [0, 0], [0, 50], [-100, 50]], prior: 0.7},"
    areas += " {centre_m: [90, 90], radius_m: 2, prior: 0.9}], cell_m"
    cells = riskmap(HEADER, "--at", "-5", site=SITE.replace("cell_m", areas))

    assert [float(cell["risk"]) for cell in cells.values()] == [0.7, 0.7, *[0.2] * 5, 0.9]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cell_m: 50", "cell_m: 0.01", "line 6.*limit of 4,000,000; cell_m: 0.08 would fit"),
        ("[-100, 0, 100, 100]", "[-100, 100, 0, 100]", "west, south, east, north"),
        ("cell_m: 50", "cell_m: 0.4", "line 9.*limit of 100 cells"),
        ("id: van", "id: UAV1", "line 9.*duplicate id"),
        ("cell_m", "gateways: [{node: bse, address: 'a:1'}], cell_m", "did you mean 'base'"),
        ("risk_map", "# risk_map", "it has no risk_map"),
        ("id: uav1", "id: uav2", "no row can be used"),
    ],
)
def test_a_mistake_in_the_site_is_named(riskmap, old, new, words):
    with pytest.raises(InputError, match=words):
        riskmap(CLEAN, site=SITE.replace(old, new))


@pytest.mark.parametrize("at", ["noon", "nan", "1e30", "01/02/2027 10:00"])
def test_a_bad_time_is_named(riskmap, at):
    with pytest.raises(InputError, match="--at"):
        riskmap(CLEAN, "--at", at)


@pytest.mark.parametrize(("world_s", "fitted_s"), [(30, 30), (100, 100), (1e9, 3000)])
def test_a_fit_finds_how_rare_targets_are_and_how_fast_they_move(
    riskmap, tmp_path, world_s, fitted_s
):
    rng, table = np.random.default_rng(0), HEADER
    there = rng.random(400) < 0.1
    for time_s in range(0, 300, 20):
        there = np.where(rng.random(400) < 0.5 ** (20 / world_s), there, rng.random(400) < 0.1)
        found = rng.random(400) < np.where(there, 0.855, 0.01)
        table += "".join(
            f"{time_s},uav1,{at % 20 * 5},{at // 20 * 5},{n:d}\n"
            for at, n in enumerate(found.tolist())
        )
    cells = riskmap(table, "--fit", site=SITE.replace("cell_m: 50", "cell_m: 5"))

    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["prior"] == 0.1 and fitted_s <= summary["half_life_s"] <= 4 * fitted_s
    assert (cells[-97.5, 2.5]["risk"], cells[-97.5, 2.5]["watched"]) == ("0.1", "0")
    assert "Fitted {prior: 0.1, half_life_s: " in riskmap.result.stdout


def test_a_fit_to_a_few_empty_looks_claims_little(riskmap):
    riskmap(HEADER + "0,uav1,10,10,0\n0,uav1,60,10,0\n", "--fit")
    assert "{prior: 0.3, half_life_s: 100}" in riskmap.result.stdout


def test_a_fit_to_no_looks_is_refused(riskmap):
    with pytest.raises(InputError, match="--fit: no scout's look"):
        riskmap(HEADER + "100,uav1,10,10,0\n", "--fit", "--at", "50")
