"""Trains a teacher, and students beside it, to name crops or to follow things.

A model here has `widths`, `stages(inputs)` and `answer(stages)`, which gives logits.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from vedette.training.fitting import fit
from vedette.training.run import Run
from vedette.training.vision.distil import Distiller, Lessons

SMOOTHING = 0.03
Draw = Callable[[], tuple[Any, Any]]  # a batch of inputs, and their classes or chances of each


def _task(logits: Any, targets: Any) -> Any:
    smoothing = SMOOTHING if targets.ndim == 1 else 0.0
    return functional.cross_entropy(logits.float(), targets, label_smoothing=smoothing)


def train_alone(
    run: Run, stage: str, steps: int, model: Any, part: Any, rate: float, draw: Draw
) -> None:
    """Only `part` of the model learns. Afterwards none of it does."""

    def loss_of() -> Any:
        inputs, targets = draw()
        with run.autocast():
            return _task(model.answer(model.stages(inputs)), targets)

    fit(run, stage, steps, part, rate, loss_of)
    model.requires_grad_(False)


def train_students(
    run: Run,
    stage: str,
    steps: int,
    students: Mapping[str, Any],
    teacher: Any,
    draw: Draw,
    every: int = 1,
) -> None:
    """One for each method. They share every batch, and the teacher's one look at it.

    With `every`, the teacher looks at only one input in so many.
    """
    distillers = [Distiller(way, model.widths, teacher.widths) for way, model in students.items()]

    def loss_of() -> Any:
        inputs, targets = draw()
        labels = targets if targets.ndim == 1 else targets.argmax(dim=1)
        losses, lesson = [], None
        with run.autocast():
            if set(students) != {"none"}:
                stages = teacher.stages(inputs[::every])
                lesson = Lessons.of(teacher.answer(stages), stages)
            for model, distiller in zip(students.values(), distillers, strict=True):
                logits = model.answer(stages := model.stages(inputs))
                taught = logits[::every], [each[::every] for each in stages], labels[::every]
                losses.append(_task(logits, targets) + distiller(*taught, lesson) / every)
        return torch.stack(losses).sum()

    fit(run, stage, steps, nn.ModuleList([*students.values(), *distillers]), 4e-3, loss_of)
