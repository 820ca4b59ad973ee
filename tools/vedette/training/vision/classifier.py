"""The classifier's crops: made up for training, and as a node would cut them for scoring."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.vision import pixels
from vedette.sensor_ingest.vision.pixels import CLASSIFY_SPAN, CROP_PX, Picture
from vedette.training.vision.atlas import resample
from vedette.training.vision.camera import standardise
from vedette.training.vision.labelled import Shot
from vedette.training.vision.resnet import ResNet
from vedette.training.vision.scenes import Scenes

PIECE_PX, MOST_PX = 56, 42


class Crops(NamedTuple):
    squares: Picture
    labels: Ints


def draw_crops(scenes: Scenes, count: int, harsh: float = 1) -> tuple[Any, Any]:
    """Cut from pieces at a camera's own scale, and framed as loosely as the proposer frames."""
    pieces = scenes.draw(count, PIECE_PX, MOST_PX, 3, harsh)
    centres, sides = pieces.boxes[:, 0, :2], pieces.boxes[:, 0, 2:].amax(dim=1, keepdim=True)
    centres = centres + 0.045 * sides * torch.randn_like(centres)
    steps = sides * CLASSIFY_SPAN / CROP_PX * (0.17 * torch.randn_like(sides)).exp()
    onto = torch.eye(2, device=scenes.device) * steps[:, :, None]
    return standardise(resample(pieces.squares, centres, onto, CROP_PX).round()), pieces.labels


def labelled_crops(shots: Sequence[Shot]) -> Crops:
    marked = [shot for shot in shots if len(shot.boxes)]
    squares = [pixels.crops(shot.picture, shot.boxes, CLASSIFY_SPAN) for shot in marked]
    return Crops(np.concatenate(squares), np.concatenate([shot.classes for shot in marked]))


@torch.no_grad()
def logits_of(model: ResNet, squares: Picture) -> Array:
    inputs = torch.from_numpy(pixels.standardise(squares)).to(model.fc.weight.device)
    return np.asarray(torch.cat([model(part) for part in inputs.split(128)]).cpu().numpy())
