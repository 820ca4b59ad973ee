"""The follower: a Siamese tracker (Bertinetto and others, 2016) on the classifier's backbone.

It turns a crop into a map of 16 x 16 descriptors. The middle of an earlier crop's map is slid over
a later one's, and the best match is where the object went. The teacher is the ResNet-50 that
learnt to classify, frozen, under a neck of its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vedette.sensor_ingest.vision.pixels import (
    CROP_PX,
    FOLLOW_SPAN,
    PLACES_PX,
    TEMPLATE,
    Floats,
    Picture,
    cut,
)
from vedette.training.run import Run
from vedette.training.vision import augment
from vedette.training.vision.distil import Distiller, Lessons
from vedette.training.vision.fitting import as_input, fit
from vedette.training.vision.labelled import Shot
from vedette.training.vision.resnet import ResNet

BATCH, DEPTH = 24, 16


class Pairs(NamedTuple):
    squares: Picture  # each earlier crop, then its later one
    targets: Floats  # for each pair, the chance of each of the 11 x 11 places


class Neck(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.taps = nn.ModuleList(nn.Conv2d(width, DEPTH, 1, bias=False) for width in widths)
        self.norm = nn.BatchNorm2d(DEPTH)

    def forward(self, stages: list[Any]) -> Any:
        *finer, merged = (tap(stage) for tap, stage in zip(self.taps, stages, strict=True))
        for stage in reversed(finer):
            merged = stage + functional.interpolate(merged, scale_factor=2)
        return self.norm(merged) * 0.2


class Follower(nn.Module):
    def __init__(self, backbone: ResNet) -> None:
        super().__init__()
        self.backbone, self.neck = backbone, Neck(backbone.widths)

    def forward(self, squares: Any) -> Any:
        return self.neck(self.backbone.stages(squares))


def draw_pairs(rng: np.random.Generator, shots: Sequence[Shot], count: int) -> Pairs:
    """From two frames of a video with one object, or else two views of one still."""
    marked = [at for at, shot in enumerate(shots) if len(shot.boxes)]
    squares, shifts = [], rng.uniform(-8, 8, (count, 2))
    for at, shift in zip(rng.choice(marked, count), shifts, strict=True):
        first, later = shots[at], shots[min(at + 1, len(shots) - 1)]
        alone = len(first.boxes) == len(later.boxes) == 1
        if not (alone and first.moves and later.moves and first.clip == later.clip):
            later = first
        which = rng.integers(len(first.boxes))
        contrast = augment.contrast_of(first.picture, first.boxes[which])
        step = first.boxes[which, 2:].max() * FOLLOW_SPAN / CROP_PX * np.exp(rng.normal(0, 0.12))
        onto, look = augment.pose(rng, step), rng.integers(2**63)
        for shot, moved in ((first, np.zeros(2)), (later, shift)):
            x, y = shot.boxes[which, :2] - onto @ moved
            other = augment.scenery(rng, shots, step, CROP_PX) if rng.random() < 0.5 else None
            square = cut(shot.picture, x, y, onto)
            squares.append(augment.vary(np.random.default_rng(look), square, other, contrast))
    across, down = np.exp(-np.square(PLACES_PX - shifts.T[:, :, None]) / (2 * 1.3**2))
    targets = (down[:, :, None] * across[:, None]).reshape(count, -1)
    return Pairs(np.stack(squares), (targets / targets.sum(axis=1, keepdims=True)).astype("f4"))


def responses(maps: Any) -> Any:
    """For each pair, a logit for each place."""
    templates, searched = maps[::2, :, TEMPLATE, TEMPLATE], maps[1::2]
    windows = functional.unfold(searched, templates.shape[-1])
    return (templates.flatten(1)[:, None] @ windows)[:, 0].float()


def _batch(rng: np.random.Generator, pairs: Pairs, device: Any) -> tuple[Any, Any]:
    chosen = rng.integers(len(pairs.targets), size=BATCH)
    rows = (2 * chosen[:, None] + (0, 1)).ravel()
    return rows, torch.from_numpy(pairs.targets[chosen]).to(device)


def teach_following(run: Run, steps: int, pairs: Pairs, lessons: Lessons) -> Lessons:
    """Fits the teacher's neck. Both crops of a pair get its responses for their logits."""
    neck = Neck(lessons.widths)

    def respond(rows: Any) -> Any:
        return responses(neck([stage.float() for stage in lessons.pick(rows, run.device).features]))

    def loss_of(rng: np.random.Generator) -> Any:
        rows, targets = _batch(rng, pairs, run.device)
        return functional.cross_entropy(respond(rows), targets)

    fit(run, "follower-teacher", steps, neck, 1e-2, loss_of)
    with torch.no_grad():
        logits = torch.cat([respond(rows) for rows in torch.arange(len(pairs.squares)).split(256)])
    return lessons._replace(logits=logits.cpu().repeat_interleave(2, dim=0))


def train_follower(
    run: Run, stage: str, steps: int, model: Follower, method: str, pairs: Pairs, lessons: Lessons
) -> None:
    distiller = Distiller(method, model.backbone.widths, lessons.widths)

    def loss_of(rng: np.random.Generator) -> Any:
        rows, targets = _batch(rng, pairs, run.device)
        stages = model.backbone.stages(as_input(pairs.squares[rows], run.device))
        logits, taught = responses(model.neck(stages)), lessons.pick(rows, run.device)
        taught = taught._replace(logits=taught.logits[::2])
        extra = distiller(logits, stages, targets.argmax(dim=1), taught)
        return functional.cross_entropy(logits, targets) + extra

    fit(run, stage, steps, nn.ModuleList([model, distiller]), 4e-3, loss_of)
