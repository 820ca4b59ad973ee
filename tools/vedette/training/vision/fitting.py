"""The one loop that trains every picture model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from vedette.sensor_ingest.vision.pixels import Picture, standardise
from vedette.training.run import Run


def as_input(squares: Picture, device: Any) -> Any:
    return torch.from_numpy(standardise(squares)).to(device, memory_format=torch.channels_last)


def fit(
    run: Run,
    stage: str,
    steps: int,
    model: Any,
    rate: float,
    loss_of: Callable[[np.random.Generator], Any],
) -> None:
    """AdamW, with a short warm-up and a cosine. Leaves the model ready to be used."""
    model.to(run.device, memory_format=torch.channels_last).train()
    kernels = [weight for weight in model.parameters() if weight.ndim > 1]
    others = [weight for weight in model.parameters() if weight.ndim <= 1]
    groups = [{"params": kernels, "weight_decay": 0.05}, {"params": others, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for step, rng in run.steps(stage, steps, model=model, optimiser=optimiser):
        done = (step + 0.5) / steps
        for group in optimiser.param_groups:
            group["lr"] = rate * min(1, done / 0.04) * (1 + math.cos(math.pi * done)) / 2
        with run.autocast():
            loss = loss_of(rng)
        run.update(loss, optimiser)
    optimiser.zero_grad()
    model.eval()
