"""Trains the classifier, perhaps under a wider teacher, and exports it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from vedette.sensor_ingest.sound.classifier import FORMAT, FORMAT_KEY
from vedette.training.export import export_onnx
from vedette.training.run import Run
from vedette.training.sound.examples import Examples
from vedette.training.sound.network import Network
from vedette.training.vision.distil import Distiller, Lessons

BATCH = 48
# Half the examples hold a drone. Far less of a node's day does, so the odds are lowered by this.
PRIOR_LOG_ODDS = -1.9


def fit(
    run: Run, examples: Examples, name: str, steps: int, width: int, teacher: Any = None
) -> Any:
    """`steps` on plain examples, and then three eighths as many on hard ones."""
    torch.manual_seed(run.seed)
    network = Network(width).to(run.device, memory_format=torch.channels_last)
    trained = torch.nn.ModuleList([network])

    def batch(rng: np.random.Generator, hard: bool) -> Any:
        return (torch.from_numpy(part).to(run.device) for part in examples.batch(rng, BATCH, hard))

    if teacher is not None:
        levels, _ = batch(np.random.default_rng(run.seed), False)
        distiller = Distiller("sikd", network.widths, _lessons(teacher, levels))
        trained.append(distiller.to(run.device))
    plan = (name, steps, 4e-3, False), (f"{name}-hard", steps * 3 // 8, 2e-3, True)
    for stage, total, rate, hard in plan:
        optimiser = torch.optim.AdamW(trained.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, rate, total_steps=max(total, 20), pct_start=0.1
        )
        state = {"model": trained, "optimiser": optimiser, "schedule": schedule}
        for _, rng in run.steps(stage, total, **state):
            levels, labels = batch(rng, hard)
            with run.autocast():
                stages, logits = network.staged(levels)
                loss = cross_entropy(logits.float(), labels, label_smoothing=0.01)
                if teacher is not None:
                    loss = loss + distiller(logits, stages, labels, _lessons(teacher, levels))
            run.update(loss, optimiser, max_norm=2.0)
            schedule.step()
    return network.eval()


def _lessons(teacher: Any, levels: Any) -> Lessons:
    with torch.no_grad():
        stages, logits = teacher.staged(levels)
    return Lessons(logits.float(), [stage / stage.std() for stage in stages], [])


def export(network: Any, examples: Examples, path: Path) -> None:
    rng = np.random.default_rng(0)
    with torch.no_grad():
        network.head[-1].bias[1] += PRIOR_LOG_ODDS
    export_onnx(
        network,
        torch.from_numpy(examples.batch(rng, 1)[0]),
        path,
        input_name="levels",
        output_names=["logits"],
        metadata={FORMAT_KEY: FORMAT},
        calibration=[examples.batch(rng, 32)[0] for _ in range(8)],
        int8_ops=["Conv", "Relu"],
    )
