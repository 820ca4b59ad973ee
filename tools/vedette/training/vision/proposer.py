"""The proposer: a small convolutional net that marks whatever flies, in one frame.

For each cell of 8 x 8 pixels it gives five numbers: the logit of an object there, the offset to
its centre in cells, and the logarithms of its width and height over 32 pixels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import CELL_PX, Picture, cut, relief
from vedette.training.run import Run
from vedette.training.vision import augment
from vedette.training.vision.fitting import fit
from vedette.training.vision.labelled import Shot

PATCH_PX, BATCH = 96, 32
_CENTRES = (np.indices((PATCH_PX // CELL_PX,) * 2)[::-1] + 0.5) * CELL_PX


def _layer(given: int, made: int, size: int = 3, stride: int = 1) -> Any:
    convolution = nn.Conv2d(given, made, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU(inplace=True))


class Proposer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 4, 2), _layer(16, 32, 3, 2), _layer(32, 32, 3, 2), _layer(32, 32)
        )
        self.wide = nn.Sequential(
            _layer(32, 48, 3, 2), _layer(48, 48), _layer(48, 32), nn.Upsample(scale_factor=2)
        )
        self.mix = _layer(32, 32)
        self.head = nn.Conv2d(32, 5, 1)
        self.head.bias.data[0] = -4

    def forward(self, reliefs: Any) -> Any:
        """Bytes, [picture, row, column, colour], with sides that are multiples of 16."""
        fine = self.fine((reliefs.permute(0, 3, 1, 2).float() - 128) / 32)
        return self.head(self.mix(fine + self.wide(fine)))


class Patches:
    def __init__(self, shots: Sequence[Shot]) -> None:
        self._shots, self._shares = shots, augment.shares(shots)
        self._contrasts = [
            min((augment.contrast_of(shot.picture, box) for box in shot.boxes), default=60)
            for shot in shots
        ]

    def batch(self, rng: np.random.Generator) -> tuple[Picture, Array]:
        chosen = rng.choice(len(self._shots), BATCH, p=self._shares)
        patches, targets = zip(*(self._one(rng, index) for index in chosen), strict=True)
        return np.stack(patches), np.stack(targets)

    def _one(self, rng: np.random.Generator, index: int) -> tuple[Picture, Array]:
        shot, step = self._shots[index], float(np.exp(rng.normal(0, 0.25)))
        if len(shot.boxes) and rng.random() < 0.55:
            box = shot.boxes[rng.integers(len(shot.boxes))]
            step = max(step, box[2:].max() / 110)
            x, y = box[:2] + rng.uniform(-36, 36, 2) * step
        else:
            x, y = _busy_place(rng, shot.picture)
        onto = augment.pose(rng, step)
        other = augment.scenery(rng, self._shots, step, PATCH_PX) if rng.random() < 0.4 else None
        patch = cut(shot.picture, x, y, onto, PATCH_PX)
        patch = augment.vary(rng, patch, other, self._contrasts[index])
        centres = np.linalg.solve(onto, (shot.boxes[:, :2] - (x, y)).T).T + PATCH_PX / 2
        return relief(patch), _targets(centres, shot.boxes[:, 2:] / step)


def _busy_place(rng: np.random.Generator, picture: Picture) -> Array:
    """The rougher of two places: plain sky teaches little."""
    places = rng.random((2, 2)) * picture.shape[1::-1]
    rough = [picture[y : y + 24 : 3, x : x + 24 : 3, 1].std() for x, y in places.astype(int)]
    return np.asarray(places[np.argmax(rough)])


def _targets(centres: Array, sizes: Array) -> Array:
    """As the net's five outputs, but the first is 1, 0, or -1 where either answer will do."""
    targets = np.zeros((5, *_CENTRES.shape[1:]))
    for centre, size in zip(centres, sizes, strict=True):
        offset = centre[:, None, None] - _CENTRES
        apart, near = np.hypot(*offset), max(6, 0.17 * size.max())
        targets[0, (apart < near + max(4, 0.2 * size.max())) & (targets[0] == 0)] = -1
        on = apart < near
        targets[0, on], targets[1:3, on] = 1, offset[:, on] / CELL_PX
        targets[3:, on] = np.log(size / 32)[:, None]
    return targets


def _loss(said: Any, targets: Any) -> Any:
    """A focal loss (Lin and others, 2017) for where, and absolute errors for the box."""
    on = (targets[:, 0] == 1).float()
    surprise = functional.binary_cross_entropy_with_logits(said[:, 0], on, reduction="none")
    focal = surprise * (said[:, 0].sigmoid() - on).abs() * (targets[:, 0] >= 0)
    box = (said[:, 1:] - targets[:, 1:]).abs().sum(dim=1) * on
    return (focal.sum() + 0.4 * box.sum()) / on.sum().clamp(min=BATCH / 2)


def train_proposer(run: Run, patches: Patches, steps: int) -> Proposer:
    model = Proposer()

    def loss_of(rng: np.random.Generator) -> Any:
        reliefs, targets = (torch.from_numpy(part).to(run.device) for part in patches.batch(rng))
        return _loss(model(reliefs).float(), targets.float())

    fit(run, "proposer", steps, model, 5e-3, loss_of)
    return model
