import subprocess
import sys

import pytest

from tests import needs
from vedette.errors import InputError


def train(folder, stop_at=None, seed=0):
    needs.torch()
    import torch

    from vedette.training.run import Run

    with Run(folder, seed, "cpu") as run:
        model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 1))
        optimiser = torch.optim.Adam(model.parameters(), 0.1)
        for step, rng in run.steps("stage", 8, model=model, optimiser=optimiser):
            if step == stop_at:
                break
            run.update(model(torch.from_numpy(rng.random((5, 4), "f"))).square().mean(), optimiser)
    return model[1].weight.tolist()


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    needs.torch()
    monkeypatch.setattr("vedette.training.run.CHECKPOINT_EVERY_S", -1)
    stopped = train(tmp_path / "a", stop_at=3)
    assert train(tmp_path / "a", stop_at=3) == stopped
    assert (
        stopped != train(tmp_path / "a") == train(tmp_path / "b") != train(tmp_path / "c", seed=1)
    )


def test_another_runs_checkpoint_or_a_broken_one_is_refused(tmp_path):
    train(tmp_path)
    with pytest.raises(InputError, match=r"other settings \(seed 0\)"):
        train(tmp_path, seed=1)
    (path := tmp_path / "stage.checkpoint").write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a whole checkpoint"):
        train(tmp_path)


@pytest.mark.long
def test_processes_under_torchrun_share_their_gradients(tmp_path):
    needs.torch()
    job = (
        "import os, pathlib\nfrom tests.training.test_run import train\n"
        f"folder = pathlib.Path({str(tmp_path)!r})\n"
        "(folder / os.environ['RANK']).write_text(str(train(folder / 'two')))\n"
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    script = ["--no-python", sys.executable, "-c", job]
    subprocess.run([*launch, "--local-addr=127.0.0.1", *script], check=True)
    assert (
        (tmp_path / "0").read_text() == (tmp_path / "1").read_text() != str(train(tmp_path / "one"))
    )
