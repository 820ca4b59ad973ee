"""The proposer: a small convolutional net that marks whatever flies, in one frame.

For each cell of 8 x 8 pixels it gives five numbers: the logit of an object there, the offset to
its centre in cells, and the logarithms of its width and height over 32 pixels.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import CELL_PX
from vedette.training.fitting import fit
from vedette.training.run import Run
from vedette.training.vision.atlas import along, pose
from vedette.training.vision.camera import relief
from vedette.training.vision.scenes import Pieces, Scenes

PATCH_PX, MOST_PX, STRAY_PX = 112, 96, 40


def _layer(given: int, made: int, size: int = 3, stride: int = 1) -> Any:
    convolution = nn.Conv2d(given, made, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU(inplace=True))


class Proposer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 4, 2), _layer(16, 32, 3, 2), _layer(32, 48, 3, 2), _layer(48, 48)
        )
        self.wide = nn.Sequential(
            _layer(48, 96, 3, 2), _layer(96, 96), _layer(96, 48), nn.Upsample(scale_factor=2)
        )
        self.mix = _layer(48, 48)
        self.head = nn.Conv2d(48, 5, 1)
        self.head.bias.data[:1] = -4

    def forward(self, reliefs: Any) -> Any:
        """Bytes, [picture, row, column, colour], with sides that are multiples of 16."""
        fine = self.fine((reliefs.permute(0, 3, 1, 2).float() - 128) / 32)
        return self.head(self.mix(fine + self.wide(fine)))


def draw_patches(scenes: Scenes, count: int) -> Pieces:
    pieces = scenes.draw(count, PATCH_PX, MOST_PX, STRAY_PX)
    return pieces._replace(squares=relief(pieces.squares))


def _centres(said: Any) -> Any:
    """[cell, 2], in pixels."""
    places = (torch.arange(said.shape[-1], device=said.device) + 0.5) * CELL_PX
    return torch.stack(torch.meshgrid(places, places, indexing="xy"), 2).flatten(0, 1)


def _loss(said: Any, pieces: Pieces) -> Any:
    """A focal loss (Lin and others, 2017) for where, and absolute errors for the box.

    Cells near a thing's centre must mark it, and in a ring around those either answer will do.
    """
    offsets = pieces.boxes[:, None, :, :2] - _centres(said)[:, None]  # [piece, cell, box, 2]
    apart, nearest = (offsets.norm(dim=3) + 1e4 * ~pieces.flying[:, None]).min(dim=2)
    boxes = pieces.boxes.gather(1, nearest[:, :, None].expand(-1, -1, 4))
    sides = boxes[:, :, 2:].amax(dim=2)
    near = (0.17 * sides).clamp(min=6)
    on, off = (apart < near).float(), apart > near + (0.2 * sides).clamp(min=4)
    shifts, sizes = (boxes[:, :, :2] - _centres(said)) / CELL_PX, boxes[:, :, 2:].clamp(min=4) / 32
    cells = said.float().flatten(2).transpose(1, 2)
    logits = cells[:, :, 0]
    surprise = functional.binary_cross_entropy_with_logits(logits, on, reduction="none")
    focal = surprise * (logits.sigmoid() - on).abs() * (on + off)
    box = (cells[:, :, 1:] - torch.cat([shifts, sizes.log()], 2)).abs().sum(dim=2) * on
    return (focal.sum() + 0.4 * box.sum()) / on.sum().clamp(min=len(said) / 2)


def train_proposer(
    run: Run, stage: str, steps: int, batch: int, model: Proposer, scenes: Scenes
) -> None:
    def loss_of() -> Any:
        pieces = draw_patches(scenes, batch)
        with run.autocast():
            said = model(pieces.squares)
        return _loss(said, pieces)

    fit(run, stage, steps, model, 4e-3, loss_of)


@torch.no_grad()
def alarms(run: Run, model: Proposer, scenes: Scenes, rounds: int, batch: int) -> tuple[Array, ...]:
    """The best mark in each of many patches: its picture's number and box, and its score."""
    found = []
    for _ in range(rounds):
        spots = scenes.anywhere.draw(batch)
        steps = 0.4 * 6 ** torch.rand(batch, device=run.device)
        onto = pose(steps, 5)
        squares = scenes.atlas.cut(spots[:, 0].long(), spots[:, 1:3], onto, PATCH_PX)[:, :3]
        with run.autocast():
            said = model(relief(squares.round())).float()
        logits, cell = said[:, 0].flatten(1).max(dim=1)
        best = said.flatten(2).gather(2, cell[:, None, None].expand(-1, 5, 1))[:, :, 0]
        strays = _centres(said)[cell] + best[:, 1:3] * CELL_PX - PATCH_PX / 2
        centres = spots[:, 1:3] + along(onto, strays[:, None])[:, 0]
        sizes = 32 * best[:, 3:].clamp(-2, 2).exp() * steps[:, None]
        found.append(torch.cat([spots[:, :1], centres, sizes, logits.sigmoid()[:, None]], 1))
    rows = torch.cat(found).cpu().double().numpy()
    return rows[:, :5], rows[:, 5]
