"""A sensor that has been turned is named at every node and trusted less, and no other is."""

from dataclasses import replace

import numpy as np
import pytest

from vedette.bench.picture import named_s, turned
from vedette.messages.fusion import Contribution
from vedette.sim import replay, simulate

S = 10**9


@pytest.fixture(scope="module")
def made():
    return simulate("s-turn")


@pytest.mark.parametrize(
    ("sensor_id", "turn_deg", "words"),
    [("n1-camera", 7, "7° clockwise"), ("n3-acoustic", -10, "° anticlockwise")],
)
def test_a_sensor_knocked_in_mid_flight_is_named_and_discounted(made, sensor_id, turn_deg, words):
    scans = []

    def watch(runner):
        runner.tap(Contribution, lambda _, node_id, scan: node_id == "n0" and scans.append(scan))

    run = replay(made.site, turned(made, sensor_id, turn_deg, from_s=8), watch=watch)

    named = named_s(run)
    assert named.keys() == {sensor_id} and 8 < named[sensor_id] < 8 + 20
    rows = [row for row in run.alerts if "dissent" in row.alert_id]
    assert len(rows) == len(made.site.nodes) and words in rows[0].reason
    sigmas_deg = {scan.sensor_id: scan.rows["sigma_mdeg"].max() / 1000 for scan in scans}
    assert sigmas_deg.pop(sensor_id) == pytest.approx(abs(turn_deg), rel=0.2)
    assert not any(sigmas_deg.values())


def test_a_sensor_that_is_put_right_is_cleared(made):
    late = made.observations.rows["time_ns"] >= 14 * S
    rows = np.where(late, made.observations.rows, turned(made, "n1-camera", 7).rows)
    run = replay(made.site, replace(made.observations, rows=rows))

    faults = [row for row in run.alerts if row.node_id == "n0" and "dissent" in row.alert_id]
    assert [row.level for row in faults] == ["advisory", "cleared"]
