"""Gradient steps on minibatches, which a GPU replays as one CUDA graph.

A step of these small networks is some hundreds of tiny kernels, and launching them one by one would
take ten times as long as running them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from vedette.training.policy.networks import Tensor
from vedette.training.run import Run


def adam(run: Run, model: Any, eps: float = 1e-8) -> Any:
    """Its rate is set by `set_rate`."""
    rate, on_gpu = torch.zeros((), device=run.device), run.device.type == "cuda"
    return torch.optim.Adam(model.parameters(), rate, eps=eps, fused=True, capturable=on_gpu)


def set_rate(run: Run, optimiser: Any, rate: float) -> None:
    """In place, so that a graph sees it. A resumed optimiser's rate starts on the CPU."""
    group = optimiser.param_groups[0]
    group["lr"] = group["lr"].to(run.device).fill_(rate)


class Descent:
    """Calls `step` with a batch and the indices of each minibatch. Their shapes never change."""

    def __init__(self, run: Run, step: Callable[[Sequence[Tensor], Tensor], None]) -> None:
        self._device = run.device
        self._kept: list[Tensor] = []  # a graph reads the same memory each time
        self._step = run.graphed(lambda: step(self._kept[1:], self._kept[0]))

    def __call__(self, batch: Sequence[Tensor], minibatches: Tensor) -> None:
        if not self._kept:
            self._kept = [each.to(self._device, copy=True) for each in (minibatches[0], *batch)]
        for kept, column in zip(self._kept[1:], batch, strict=True):
            kept.copy_(column)
        for at in minibatches.to(self._device):
            self._kept[0].copy_(at)
            self._step()
