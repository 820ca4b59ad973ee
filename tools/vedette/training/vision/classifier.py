"""Trains a teacher and its students to name what is in a crop."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.training.run import Run
from vedette.training.vision.distil import Distiller, Lessons, take_lessons
from vedette.training.vision.fitting import as_input, fit
from vedette.training.vision.resnet import ResNet

TEACHER_BATCH, BATCH = 48, 64
SMOOTHING = 0.05


class Crops(NamedTuple):
    squares: Picture
    labels: Ints


Draw = Callable[[np.random.Generator, int], Crops]


def train_teacher(run: Run, stage: str, steps: int, model: ResNet, draw: Draw) -> None:
    def loss_of(rng: np.random.Generator) -> Any:
        squares, labels = draw(rng, TEACHER_BATCH)
        logits = model(as_input(squares, run.device))
        labels = torch.from_numpy(labels).to(run.device)
        return functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)

    fit(run, stage, steps, model, 8e-4, loss_of)


@torch.no_grad()
def _outputs(model: ResNet, squares: Picture) -> Iterator[tuple[Any, list[Any]]]:
    device = model.fc.weight.device
    for start in range(0, len(squares), 128):
        stages = model.stages(as_input(squares[start : start + 128], device))
        yield model.answer(stages), stages


def lessons_of(run: Run, teacher: ResNet, squares: Picture) -> Lessons:
    with run.autocast():
        lessons: Lessons = take_lessons(_outputs(teacher, squares))
    return lessons


def logits_of(run: Run, model: ResNet, squares: Picture) -> Array:
    with run.autocast():
        return np.concatenate([out.float().cpu().numpy() for out, _ in _outputs(model, squares)])


def train_student(
    run: Run,
    stage: str,
    steps: int,
    model: ResNet,
    method: str,
    pool: Crops,
    lessons: Lessons,
    fresh: Draw | None = None,
) -> None:
    """With `fresh`, most of each batch is new crops, which have a label and no lesson."""
    distiller = Distiller(method, model.widths, lessons.widths)
    taught = BATCH // 4 if fresh else BATCH

    def loss_of(rng: np.random.Generator) -> Any:
        rows = rng.integers(len(pool.labels), size=taught)
        parts = [Crops(pool.squares[rows], pool.labels[rows])]
        parts += [fresh(rng, BATCH - taught)] if fresh else []
        squares, named = map(np.concatenate, zip(*parts, strict=True))
        stages = model.stages(as_input(squares, run.device))
        logits, labels = model.answer(stages), torch.from_numpy(named).to(run.device)
        first = [stage[:taught] for stage in stages]
        extra = distiller(logits[:taught], first, labels[:taught], lessons.pick(rows, run.device))
        task = functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)
        return task + extra * taught / BATCH

    fit(run, stage, steps, nn.ModuleList([model, distiller]), 4e-3, loss_of)
