import subprocess
import sys

import numpy as np
import pytest

from tests.threat_assessor.pictures import Flyer
from tests.twin_controller.scenes import Node, constant, twin_site
from vedette.messages.twin import MIN_SHARE, Tasking, TwinFault
from vedette.sensor_ingest.pacing import Pacer
from vedette.twin_controller import view
from vedette.twin_controller.core import Equipped
from vedette.twin_controller.policy import OUTPUTS

SHORT = {"cam0": 1.5, "mic0": 0.5}


def shares(node):
    return {task.sensor_id: task.share for task in node.sent(Tasking)[-1].sensors}


@pytest.mark.parametrize(
    ("settings", "loads"),
    [
        ({"cores": 2}, SHORT),
        ({"cores": 3}, {"cam0": 5, "mic0": 0.3}),  # a slow camera fills only its own core
        ({"cores": 1, "policy": "off"}, SHORT),
        ({"cores": 1, "always": True}, {"cam0": 0, "mic0": 0}),
    ],
)
def test_with_compute_to_spare_or_nothing_to_task_it_is_silent(settings, loads):
    node = Node(twin_site(**settings)).play(3, Flyer((0, 0, 50)), loads=loads)
    assert (node.log, node.twin.next_timer_ns()) == ([], None)


def test_a_short_node_is_brought_within_its_cores_and_released_after():
    node = Node(twin_site(cores=1)).play(5, loads=SHORT | {"radar": 0})
    assert shares(node).keys() == SHORT.keys()
    assert 0.5 < sum(SHORT[name] * share for name, share in shares(node).items()) < 1.02
    assert node.twin.counts["decisions"] == 50
    assert len(node.sent(Tasking)) == 5

    pacer = Pacer(node.site.sensors[0])
    pacer.on_tasking(0, node.sent(Tasking)[-1])
    taken = sum(bool(pacer.turn(scan * 50_000_000)) for scan in range(50))
    assert taken == pytest.approx(50 * shares(node)["cam0"], abs=1)

    assert shares(node.play(1, loads={"cam0": 0.6, "mic0": 0.3})) == {}
    assert node.twin.next_timer_ns() is None


@pytest.mark.parametrize(
    ("settings", "most"), [({}, "medium"), ({"max_sensitivity": "high"}, "high")]
)
def test_no_threshold_is_lowered_unless_the_site_allows_it(settings, most):
    node = Node(twin_site(cores=1, **settings)).play(1, loads=SHORT)
    assert {task.sensitivity for task in node.sent(Tasking)[-1].sensors} == {most}


def test_tasking_stops_if_the_load_is_no_longer_known():
    assert shares(Node(twin_site(cores=1)).play(1, loads=SHORT).play(3)) == {}


def test_no_policy_takes_a_sensor_under_the_floor():
    idle = np.zeros(OUTPUTS)
    idle[len(view.KINDS)] = 50
    node = Node(twin_site({"camera_hz": 2}, cores=0.1))
    node.give(Equipped(policy=constant(idle)))
    assert shares(node.play(1, loads=SHORT)) == {"cam0": 0.5, "mic0": MIN_SHARE}


def test_shares_keep_the_floor_and_the_budget_and_waste_nothing():
    random = np.random.default_rng(0)
    for _ in range(300):
        kinds, split = np.zeros((4, 4)), random.dirichlet([0.2] * 5)
        kinds[view.LOAD] = loads = random.uniform(0, 1.2, 4) * (random.random(4) < 0.7)
        view.fill_shares(kinds, split)
        floor = MIN_SHARE * loads.sum()
        assert (kinds[view.SHARE] >= MIN_SHARE).all()
        allowed = min(floor + (1 - floor) * (1 - split[-1]), loads.sum())
        assert loads @ kinds[view.SHARE] == pytest.approx(allowed)


def test_a_policy_that_gives_nan_in_service_is_replaced_by_the_rule():
    def fails_on_tracks(views):
        return constant(np.nan if 0 < views[0, view.TRACKED] < 1 else 0)(views)

    node = Node(twin_site(cores=1))
    node.give(Equipped(policy=fails_on_tracks))
    assert not node.play(2, loads=SHORT).sent(TwinFault)
    node.play(3, Flyer((0, 0, 50)), loads=SHORT)
    assert len(node.sent(TwinFault)) == 3
    assert shares(node) == shares(Node(node.site).play(1, loads=SHORT))


def test_the_service_imports_nothing_heavy():
    code = (
        "import sys, vedette.twin_controller.edge;"
        "print({'numba', 'torch', 'scipy', 'shapely'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"
