import subprocess

import numpy as np
import pytest

from vedette.bench.harness import VEDETTE
from vedette.errors import InputError
from vedette.sim.built_in import BUILT_IN
from vedette.sim.faults import Faults
from vedette.sim.simulation import simulate
from vedette.site.load import load_site
from vedette.tables.observations import read_observations
from vedette.tables.paths import read_truth
from vedette.yamlfile import load_model

HEAD = "version: 1\nduration_s: 10\n"
EVERYTHING = f"""{HEAD}
ring:
  nodes: 3
  facing: inward
  sensors:
    - {{kind: camera, baseline_m: 2, fov_deg: 120, pitch_deg: 10, clock_offset_s: -0.25}}
    - {{kind: acoustic}}
    - {{kind: radar}}
    - {{kind: rf}}
    - {{kind: position}}
sensors:
  - {{clutter_per_scan: 1}}
  - {{match: rf, reference_id: n0-rf}}
weather: {{wind_mps: 3, backlit: n1-camera}}
targets: [{{id: a, count: 3, range_m: 150, identity: =SUM(A1)}}]
network: {{loss: 0.1, partitions: [{{nodes: [n0], from_s: 2, until_s: 4}}]}}
"""
SITE = """
version: 1
origin: {lat_deg: 52, lon_deg: 4, height_m: 0}
nodes: [{id: gate, sensors: [{id: cam, kind: camera, position_m: [0, 0, 3]}]}]
"""


def written(folder, text):
    (folder / "scenario.yaml").write_text(text)
    return folder / "scenario.yaml"


def test_the_files_hold_exactly_what_is_in_memory(tmp_path):
    simulated = simulate(written(tmp_path, EVERYTHING), tmp_path)
    site = load_site(tmp_path / "site.yaml")
    recording = read_observations(tmp_path / "observations.csv", site)
    truth = read_truth(tmp_path / "truth.csv")

    assert site == simulated.site
    assert recording.tally.describe() == []
    assert recording.tally.read == simulated.observations.tally.read
    for table in ("rows", "conditions"):
        read, kept = getattr(recording, table), getattr(simulated.observations, table)
        for name in read.dtype.names:
            np.testing.assert_array_equal(read[name], kept[name])
            assert name == "sigma_deg" or np.isfinite(read[name]).any()
    assert recording.identities == simulated.observations.identities
    assert set(recording.identities.values()) == {f"=SUM(A1)-{n}" for n in (1, 2, 3)}
    assert truth.names == simulated.truth.names
    np.testing.assert_array_equal(truth.position_m, simulated.truth.position_m)
    assert load_model(tmp_path / "faults.yaml", Faults) == simulated.faults


def test_the_command_repeats_itself_for_a_seed_and_not_for_another(tmp_path):
    def files(seed, out):
        command = [*VEDETTE, "simulate", "DASH", "--nodes", "8", "--seed", seed, "--out", out]
        assert "8 nodes, 1 target" in subprocess.check_output(command, cwd=tmp_path, text=True)
        names = ("site.yaml", "observations.csv", "truth.csv")
        return [(tmp_path / out / name).read_bytes() for name in names]

    first = files("1", "a")
    assert first == files("1", "b")
    assert not set(first) & set(files("2", "c"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_target_is_seen(name):
    simulated = simulate(name, nodes=3)
    seen = np.bincount(simulated.true_target + 1)[1:]
    assert len(seen) == len(simulated.flights)
    assert seen.min() > 100


def test_the_order_of_a_scan_says_nothing_of_whose_rows_they_are():
    rows = simulate("trio").observations.rows
    same_scan = (np.diff(rows["time_ns"]) == 0) & (np.diff(rows["sensor"]) == 0)
    assert (np.diff(rows["azimuth_deg"])[same_scan] >= 0).all()


def test_a_site_file_is_found_beside_the_scenario_and_never_overwritten(tmp_path):
    (tmp_path / "site.yaml").write_text(SITE)
    path = written(tmp_path, f"{HEAD}site: site.yaml\n")
    assert simulate(path, tmp_path / "out").site.nodes[0].id == "gate"
    with pytest.raises(InputError, match="would overwrite"):
        simulate(path, tmp_path)
    with pytest.raises(InputError, match="only a ring"):
        simulate(path, nodes=3)
    assert (tmp_path / "site.yaml").read_text() == SITE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targest: []", "did you mean 'targets'"),
        ("targets: [{id: a, path: {sped_mps: 3}}]", "did you mean 'speed_mps'"),
        ("targets: [{id: a, clas: bird}]", "did you mean 'class'"),
        ("targets: [{id: a, path: {speed_mps: fast}}]", "speed_mps: should be a number"),
        ("targets: [{id: a, path: {speed_mps: [9, 3]}}]", "lower number comes first"),
        ("targets: [{id: a, path: {speed_mps: 900}}]", "must be from 0.1 to 300"),
        ("targets: [{id: a, path: {weave_deg: 9}}]", "a straight path has no weave_deg"),
        ("targets: [{id: a, path: {kind: waypoints}}]", "needs waypoints_m"),
        ("targets: [{id: a, path: [{kind: hover}, {}]}]", "needs for_s"),
        ("targets: [{id: a, from_m: [1, 2, 3], up_m: 4}]", "not both"),
        ("targets: [{id: a, start_s: 10}]", "before the scenario's duration_s"),
        ("targets: [{id: a, count: 2}, {id: A-2}]", "another target is called 'a-2'"),
        ("targets: [{id: a, path: {kind: recorded, file: no.csv}}]", "no.csv: No such file"),
        ("targets: [{id: a, path: {kind: recorded, file: t.csv, target_id: y}}]", "no target 'y'"),
        ("targets: [{id: a, path: {kind: recorded, file: t.csv, skip_s: 2}}]", "t.csv lasts 2 s"),
        ("targets: [{id: a, count: 2000}, {id: b}]", "limit of 2,000 targets"),
        ("sensors: [{match: n0-camra}]", "did you mean 'n0-camera'"),
        ("sensors: [{measures: [azimuth, range]}]", "acoustic sensors cannot measure range"),
        ("sensors: [{measures: [class]}]", "must include azimuth"),
        ("sensors: [{reference_id: n0-camera}]", "no rf sensor is called"),
        ("weather: [{from_s: 5}, {from_s: 2}]", "later than"),
        ("weather: {wind_mps: 9}\nmodel: plain", "needs `model: physical`"),
        ("ring: {sensors: [{kind: rf}, {kind: rf}]}", "a second 'rf'"),
        ("ring: {sensors: [{kind: sonar}]}", "not 'sonar'"),
        ("ring: {sensors: [{kind: rf, clock_offset_s: 1e30}]}", "over a century"),
        ("network: {failures: [{node: n9, from_s: 1}]}", "no node is called 'n9'"),
        ("site: nowhere.yaml", "nowhere.yaml: No such file"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text("time_s,target_id,east_m,north_m,up_m\n0,x,0,0,0\n2,x,5,0,0\n")
    with pytest.raises(InputError) as refusal:
        simulate(written(tmp_path, HEAD + text))
    [line] = str(refusal.value).splitlines()
    assert "scenario.yaml: line 3: " in line
    assert message in line


@pytest.mark.parametrize(
    "text",
    [
        "duration_s: 86400\nring: {nodes: 200}",
        "duration_s: 100\nsensors: [{clutter_per_scan: 10000}]",
        "duration_s: 20000\ntargets: [{id: a, count: 2000}]",
    ],
)
def test_too_large_a_scenario_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="over the limit"):
        simulate(written(tmp_path, f"version: 1\n{text}"))


def test_an_unknown_name_suggests_a_built_in_one():
    with pytest.raises(InputError, match="did you mean 'swarm'"):
        simulate("sworm")


def test_only_an_earlier_simulation_is_written_over(tmp_path):
    (tmp_path / "site.yaml").write_text("# mine")
    with pytest.raises(InputError, match=r"site\.yaml: the output would overwrite"):
        simulate("dash", tmp_path)
    for seed in (0, 1):
        simulate("dash", tmp_path / "out", seed=seed)
    assert (tmp_path / "site.yaml").read_text() == "# mine"


def test_too_much_flying_is_refused_before_any_is_done(tmp_path, monkeypatch):
    monkeypatch.delattr("vedette.sim.simulation.fly")
    with pytest.raises(InputError, match="250,000 s"):
        simulate(written(tmp_path, "version: 1\nduration_s: 86400\ntargets: [{id: a, count: 3}]"))
