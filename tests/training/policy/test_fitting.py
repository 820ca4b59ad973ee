import pytest
import yaml
from click.testing import CliRunner

from tests import needs
from vedette.cli.fit import command
from vedette.errors import InputError
from vedette.sim import simulate
from vedette.sim.scenario import Scenario
from vedette.training.policy.fitting import fit_sensors
from vedette.training.policy.worlds import load_world

TRUE = {"sigma_deg": 0.8, "max_range_m": 1200, "p_detect": 0.7, "clutter_per_scan": 2}


@pytest.mark.parametrize("kind", ["radar", "camera", "acoustic", "rf"])
def test_it_recovers_a_sensor_that_is_not_as_stated(kind):
    sensor = {"kind": kind, "rate_hz": 5, "max_range_m": 2000, "sigma_deg": 2, "heading_deg": 40}
    flight = {"id": "d", "from_m": (400, 2500, 150), "path": {"towards_m": (400, 0)}}
    scenario = Scenario(
        version=1,
        duration_s=330,
        ring={"nodes": 1, "radius_m": 0, "sensors": [sensor]},
        sensors=[TRUE | {"bias_azimuth_deg": -6, "bias_range_m": 25, "empty_scans": False}],
        targets=[flight],
    )
    made = simulate(scenario)
    [fit] = fit_sensors(made.site, made.observations, made.truth)
    assert {key: getattr(fit.behaviour, key) for key in TRUE} == pytest.approx(TRUE, rel=0.15)
    assert fit.behaviour.bias_azimuth_deg[0] == pytest.approx(-6, abs=0.2)
    assert fit.behaviour.bias_range_m[0] == pytest.approx(25 * (kind == "radar"), abs=1.5)


def _fit(folder, truth, out):
    files = [folder / "site.yaml", folder / "observations.csv", "--flight", truth, "--out", out]
    return CliRunner().invoke(command, list(map(str, files)))


def test_a_real_flight_gives_a_file_that_training_takes(tmp_path):
    folder = needs.data("radar-flights/scenario_1_3")
    out = tmp_path / "fit.yaml"
    assert _fit(folder, folder / "truth.csv", out).exit_code == 0
    fitted = {b.match[0]: b for b in load_world(folder / "site.yaml", out).sensors}
    assert fitted.keys() == {"alvira", "venus"}  # diana follows other emitters
    check = yaml.safe_load((folder / "check.json").read_text())["sensors"]
    for name, behaviour in fitted.items():
        assert behaviour.bias_azimuth_deg[0] == pytest.approx(check[name]["az_bias_deg"], abs=1.2)

    out.write_text(out.read_text().replace("venus", "mars"))
    with pytest.raises(InputError, match=r"fit\.yaml.*mars"):
        load_world(folder / "site.yaml", out)


def test_a_flight_at_another_time_is_refused(tmp_path):
    (truth := tmp_path / "truth.csv").write_text(
        "time_s,target_id,east_m,north_m,up_m\n9000,d,0,0,9\n9001,d,5,0,9\n"
    )
    result = _fit(needs.data("radar-flights/scenario_1_3"), truth, tmp_path / "fit.yaml")
    assert "share a clock" in str(result.exception)
