import asyncio
import zipfile

import numpy as np
import pytest

from tests.twin_controller.scenes import Node, constant, twin_site
from vedette.errors import InputError
from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.twin import TwinFault
from vedette.runtime.edge import Place
from vedette.services import SERVICES
from vedette.sim.runner import Runner
from vedette.twin_controller import edge
from vedette.twin_controller.core import Equipped, Twin
from vedette.twin_controller.policy import Network
from vedette.twin_controller.policy_file import MAX_BYTES, SHIPPED, load_policy, save_policy


class Marks:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def _altered(**changes):
    def write(path):
        save_policy(path, constant(0))
        np.savez(path, **dict(np.load(path)) | changes)

    return write


def _swollen(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("weight0.npy", bytes(MAX_BYTES + 1))


BAD = {
    "No such file": lambda path: None,
    "not a file": lambda path: path.mkdir(),
    "damaged": lambda path: path.write_text("policy"),
    "version 2": _altered(version=2),
    "another shape: a layer": _altered(weight0=np.ones((1, 7, 4))),
    "another shape: a bias": _altered(bias0=np.ones(4)),
    "3 outputs": _altered(weight1=np.ones((1, 4, 3)), bias1=np.ones((1, 1, 3))),
    "made for 4 nodes": lambda path: save_policy(path, constant(0, actors=4)),
    "not numbers": lambda path: save_policy(path, constant(np.nan)),
    "over the limit": _swollen,
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, cause):
    BAD[cause](path := tmp_path / "p.npz")
    with pytest.raises(InputError, match=f"p.npz: .*{cause}"):
        load_policy(path, 5)


def test_a_file_laid_out_as_version_1_loads(tmp_path):
    shapes = {
        "weight0": (1, 111, 8),
        "bias0": (1, 1, 8),
        "weight1": (1, 8, 22),
        "bias1": (1, 1, 22),
    }
    np.savez(tmp_path / "p.npz", version=1, **{k: np.zeros(v, "f4") for k, v in shapes.items()})
    assert load_policy(tmp_path / "p.npz", 5)(np.zeros((1, 111))).split == pytest.approx(0.2)


def test_loading_runs_no_code(tmp_path):
    _altered(weight0=np.array([Marks(tmp_path / "ran")]))(tmp_path / "p.npz")
    with pytest.raises(InputError, match="damaged"):
        load_policy(tmp_path / "p.npz", 5)
    assert not (tmp_path / "ran").exists()


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    save_policy(path := tmp_path / "p.npz", constant(1, hidden=1))
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + (bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]) * (at % 5 > 0))
        try:
            assert (load_policy(path, 5).layers[1].bias == 1).all()
        except InputError:
            refused += 1
    assert refused > len(whole) / 6


@pytest.mark.parametrize(("whole", "damaged"), [(b"4), }", b"4), ("), (b"'<f4'", b"',f4'")])
def test_a_damaged_header_is_refused(tmp_path, whole, damaged):
    """numpy parses a large array's header before zipfile has checked its sum."""
    (path := tmp_path / "p.npz").write_bytes(SHIPPED.read_bytes().replace(whole, damaged, 1))
    with pytest.raises(InputError, match="damaged"):
        load_policy(path, 5)


def test_finite_weights_that_overflow_are_found_before_they_are_needed():
    first, last = constant(0).layers
    node = Node(twin_site())
    node.give(Equipped(policy=Network((first._replace(weight=first.weight * 3e38), last))))
    assert "not numbers" in node.play(1).sent(TwinFault)[0].reason


async def test_the_edge_reports_a_missing_file_and_takes_it_when_it_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "RETRY_S", 0.01)
    fed = asyncio.Queue()
    place = Place(twin_site(policy="p.npz"), "n3", tmp_path, tmp_path, tmp_path, lambda: 0)
    running = asyncio.create_task(edge.TwinEdge(place, fed.put_nowait).run())
    assert "p.npz: No such file" in (await fed.get()).fault
    save_policy(tmp_path / "new.npz", constant(np.arange(5)[:, None, None], actors=5))
    (tmp_path / "new.npz").rename(tmp_path / "p.npz")
    mended = await fed.get()
    await running
    assert not mended.fault
    assert (mended.policy.layers[1].bias == 3).all()


def test_a_fault_is_a_health_alert_until_it_is_mended():
    site = twin_site()
    site = site.model_copy(update={"nodes": site.nodes[:1]})
    runner = Runner(site, {"twin": Twin, "alert-broker": SERVICES["alert-broker"].load_core()})
    changes = runner.record(AlertChange)
    runner.inject(0, "n0", Equipped(fault="p.npz is damaged"), to="twin")
    runner.inject(30 * SECOND_NS, "n0", Equipped(policy=constant(0)), to="twin")
    runner.run(90 * SECOND_NS)
    [raised] = [change for _, _, change in changes if "p.npz" in change.reason][:1]
    [*_, last] = [change for _, _, change in changes if change.alert_id == raised.alert_id]
    assert raised.time_ns < 30 * SECOND_NS < last.time_ns
    assert last.level == "cleared"


@pytest.mark.parametrize(("light_lux", "least", "most"), [(0.2, 0.9, 1.02), (10_000, 0.4, 0.7)])
def test_the_shipped_policy_spends_in_the_dark_and_rests_by_day(
    light_lux, least, most, monkeypatch
):
    node = Node(twin_site(cores=1))
    monkeypatch.setattr(
        node.twin.mirror, "weather", lambda _, name: {"light_lux": light_lux}.get(name)
    )
    node.give(Equipped(policy=load_policy(SHIPPED, 5)))
    [*_, tasking] = node.play(1, loads={"cam0": 1.5, "mic0": 0.5}).log
    camera, microphones = tasking.sensors
    assert least <= 1.5 * camera.share + 0.5 * microphones.share < most
