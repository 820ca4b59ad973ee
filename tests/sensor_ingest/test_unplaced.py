import csv

import pytest

from tests.sounds import write_site
from vedette.sim.replaying import replay
from vedette.site.load import load_site
from vedette.tables.observations import read_observations


@pytest.mark.parametrize(("lasts_s", "advisories"), [(1.5, 0), (9, 1)])
def test_a_drone_heard_with_no_direction_is_an_advisory_if_it_lasts(tmp_path, lasts_s, advisories):
    rows = [f"{n / 10},s,{'drone' * (n / 10 < lasts_s)}" for n in range(120)]
    (tmp_path / "in.csv").write_text("\n".join(["time_s,sensor_id,class", *rows]))
    site = load_site(write_site(tmp_path, []))
    replay(site, read_observations(tmp_path / "in.csv", site)).write(tmp_path)
    alerts = csv.DictReader((tmp_path / "alerts.csv").read_text().splitlines())
    reasons = [row["reason"] for row in alerts if row["level"] == "advisory"]
    assert len(reasons) == advisories and all("heard near node a" in each for each in reasons)
