"""Trains the classifier, perhaps under a wider teacher, and exports it."""

from math import cos, pi
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from vedette.sensor_ingest.sound.classifier import FORMAT, FORMAT_KEY
from vedette.sensor_ingest.sound.spectra import BINS, HEARD_FRAMES
from vedette.training.export import export_onnx
from vedette.training.run import Run
from vedette.training.sound.examples import Examples
from vedette.training.sound.network import Network
from vedette.training.vision.distil import Distiller, Lessons

RATE, WARM_UP, DECAY = 4e-3, 0.05, 0.05
AVERAGED = 0.1  # the weights are a fading mean over about this share of the steps
AVERAGE_EVERY = 8
# Half the examples hold a drone. Far less of a node's day does, so the odds are lowered by this.
PRIOR_LOG_ODDS = -1.9


def fit(
    run: Run, examples: Examples, name: str, steps: int, batch: int, width: int, teacher: Any = None
) -> Any:
    torch.manual_seed(run.seed)
    network = Network(width).to(run.device, memory_format=torch.channels_last)
    trained = torch.nn.ModuleList([network])
    # An update reads these three, which are changed in place so that a GPU can replay it.
    levels = torch.zeros(batch, HEARD_FRAMES, BINS, device=run.device)
    labels = torch.zeros(batch, dtype=torch.long, device=run.device)
    rate = torch.zeros((), device=run.device)
    if teacher is not None:
        distiller = Distiller("sikd", network.widths, teacher.widths)
        trained.append(distiller.to(run.device))
    fading = get_ema_multi_avg_fn(max(1 - AVERAGE_EVERY / (AVERAGED * steps), 0))
    mean = AveragedModel(network, multi_avg_fn=fading, use_buffers=True)
    optimiser = torch.optim.AdamW(
        trained.parameters(), weight_decay=DECAY, fused=True, capturable=rate.is_cuda
    )

    @run.graphed
    def update() -> None:
        optimiser.param_groups[0]["lr"] = rate  # here, since resuming puts a copy in its place
        with run.autocast():
            stages, logits = network.staged(levels)
            loss = cross_entropy(logits.float(), labels, label_smoothing=0.01)
            if teacher is not None:
                loss = loss + distiller(logits, stages, labels, _lessons(teacher, levels))
        run.update(loss, optimiser, max_norm=2.0)

    for step, rng in run.steps(name, steps, model=trained, mean=mean, optimiser=optimiser):
        levels[:], labels[:] = examples.batch(rng, batch, step * batch)
        rate.fill_(_rate((step + 0.5) / steps))
        update()
        if (steps - 1 - step) % AVERAGE_EVERY == 0:
            mean.update_parameters(network)
    return mean.module.eval()


def _rate(done: float) -> float:
    return RATE * min(done / WARM_UP, (1 + cos(pi * done)) / 2)


def _lessons(teacher: Any, levels: Any) -> Lessons:
    with torch.no_grad():
        stages, logits = teacher.staged(levels)
    return Lessons.of(logits, stages)


def export(network: Any, typical: Any, path: Path) -> None:
    """`typical` is a batch of levels, which sets the ranges of the int8 values."""
    with torch.no_grad():
        network.head[-1].bias[1] += PRIOR_LOG_ODDS
    export_onnx(
        network,
        typical[:1],
        path,
        input_name="levels",
        output_names=["logits"],
        metadata={FORMAT_KEY: FORMAT},
        calibration=[each.cpu().numpy() for each in typical.split(32)],
        int8_ops=["Conv", "Relu"],
    )
