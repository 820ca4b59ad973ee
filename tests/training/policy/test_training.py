from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests import needs
from vedette.site.load import dump_site
from vedette.training.policy.command import command
from vedette.training.policy.env import Airspace
from vedette.training.policy.settings import PRESETS
from vedette.training.policy.worlds import yard
from vedette.twin_controller.policy_file import load_policy
from vedette.twin_controller.view import LAST_CHOICE, VIEW_SIZE

WORLD = yard(2)
SMALL = {"episodes": 4, "pool": 4, "batch": 64, "minibatch": 32, "epochs": 1, "hidden": (16, 8)}
TINY = replace(PRESETS["paper"], hold=60, steps=60 * 64 * 6, **SMALL)


@pytest.fixture(autouse=True)
def _torch():
    needs.torch()


def arrays(trained):
    return np.concatenate([a.ravel() for a in (*sum(trained.network.layers, ()), trained.curve)])


@pytest.mark.parametrize(
    ("method", "tries"),
    [("mappo", 0), ("mappo", 2), ("ippo", 0), ("maddpg", 0), ("cloud", 0), ("uncalibrated", 2)],
)
def test_a_stopped_run_resumes_to_the_same_policy(method, tries, tmp_path, monkeypatch):
    from vedette.training import run
    from vedette.training.policy.practice import Practice
    from vedette.training.policy.train import train

    settings, begin = replace(TINY, method=method, tries=tries), Practice.begin
    whole = train([WORLD], settings, 1, tmp_path / "whole", "cpu")
    assert len(whole.curve)

    def stop_part_way(self, update, random):
        if update == 4:
            raise KeyboardInterrupt
        begin(self, update, random)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(Practice, "begin", stop_part_way)
        train([WORLD], settings, 1, tmp_path / "parts", "cpu")
    resumed = train([WORLD], settings, 1, tmp_path / "parts", "cpu")
    assert np.array_equal(arrays(resumed), arrays(whole))


@pytest.mark.parametrize("method", ["mappo", "maddpg"])
def test_a_checkpoint_of_version_1_resumes(method, tmp_path):
    import torch

    from vedette.training.policy.train import train

    settings = replace(TINY, method=method)
    train([WORLD], settings, 1, tmp_path, "cpu")
    saved = torch.load(path := tmp_path / "policy.checkpoint") | {"done": 5}
    torch.save(saved, path)
    expected = train([WORLD], settings, 1, tmp_path, "cpu")

    del saved["settings"]["concentration"], saved["settings"]["tries"]
    saved["settings"]["site"] = "0ld5173"
    for part in saved["state"].values():
        for group in part.get("param_groups", ()):
            group["lr"] = 3e-4
    torch.save(saved | {"version": 1}, path)
    assert np.array_equal(arrays(train([WORLD], settings, 1, tmp_path, "cpu")), arrays(expected))


@pytest.mark.parametrize(("shared", "central"), [(True, False), (False, False), (False, True)])
def test_a_node_chooses_as_the_torch_actor_does(shared, central):
    import torch

    from vedette.training.policy.networks import Actor

    torch.manual_seed(0)
    actor, views = Actor(3, (16, 8), shared, central), torch.randn(20, 3, VIEW_SIZE)
    with torch.no_grad():
        actor.weights[-1] *= 100
        split, levels, response = actor.heads(views)
    choice = actor.export()(views.numpy())
    assert choice.split == pytest.approx(split.numpy(), abs=1e-4)
    assert (choice.levels == levels.argmax(-1).numpy()).all()
    assert (choice.response == response.argmax(-1).numpy()).all()


def test_advantages_stop_at_an_episodes_end():
    import torch

    from vedette.training.policy.ppo import advantages

    rewards, going = torch.tensor([[1.0], [2], [4]]), torch.tensor([[1.0], [0], [1]])
    settings = replace(TINY, hold=1, gamma=0.5, gae_lambda=1)
    gains = advantages(rewards, going, torch.full((4, 1, 1), 8.0), settings)
    assert (gains.flatten() + 8).tolist() == [1 + 2 / 2, 2, 4 + 8 / 2]


@pytest.mark.parametrize("preset", ["fast", "sampled"])
def test_it_learns_to_leave_compute_unused_when_only_that_pays(preset, tmp_path):
    from vedette.training.policy.train import train

    fast = replace(PRESETS[preset], **SMALL | {"episodes": 16, "batch": 128, "epochs": 2})
    settings = replace(
        fast, steps=30 * 128 * 20, weights=(0, 0, 100, 0), learning_rate=0.01, gamma=0.5
    )
    network = train([WORLD], settings, 0, tmp_path, "cpu").network
    views = Airspace([WORLD], [7], np.random.default_rng(0)).observe().views
    assert network(views).split[..., -1].min() > 0.6
    if preset == "fast":  # so that a choice every 0.1 s is the one that it practised
        assert not network.layers[0].weight[:, LAST_CHOICE].any()


def test_the_command_writes_a_policy_that_a_node_loads(tmp_path, monkeypatch):
    from vedette.training.policy import evaluate, results

    monkeypatch.setitem(PRESETS, "fast", TINY)
    few = lambda policy, worlds, *_, **__: evaluate.evaluate(policy, worlds, [0], hold=30)  # noqa: E731
    monkeypatch.setattr(results, "evaluate", few)
    (site := tmp_path / "site.yaml").write_text(dump_site(WORLD.site))
    done = CliRunner().invoke(command, ["--site", site, "--steps", "6", "--out", tmp_path])
    assert "the rule's return" in done.output
    assert load_policy(tmp_path / "policy.npz", nodes=2).actors == 2
    assert "--site site.yaml" in (tmp_path / "policy.md").read_text()
    assert (tmp_path / "curve.png").exists()
