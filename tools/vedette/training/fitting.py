"""The loop that trains a model on examples that it makes on its own device."""

import math
from collections.abc import Callable
from typing import Any

import torch

from vedette.training.run import Run


def fit(
    run: Run, stage: str, steps: int, model: Any, rate: float, loss_of: Callable[[], Any]
) -> None:
    """AdamW, with a short warm-up and a cosine. Leaves the model ready to be used.

    `loss_of` draws its batch with torch's generator, and keeps to the rules of `Run.graphed`.
    """
    model.to(run.device, memory_format=torch.channels_last).train()
    kernels = [weight for weight in model.parameters() if weight.ndim > 1]
    others = [weight for weight in model.parameters() if weight.ndim <= 1]
    groups = [{"params": kernels, "weight_decay": 0.05}, {"params": others, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    rate_now = torch.zeros((), device=run.device)
    update = run.graphed(lambda: run.update(loss_of(), optimiser))
    for step, _ in run.steps(stage, steps, model=model, optimiser=optimiser):
        done = (step + 0.5) / steps
        rate_now.fill_(rate * min(1, done / 0.04) * (1 + math.cos(math.pi * done)) / 2)
        for group in optimiser.param_groups:  # a checkpoint brings its own values of these
            group.update(lr=rate_now, capturable=run.device.type == "cuda")
        update()
    optimiser.zero_grad()
    model.eval()
