"""The follower: a Siamese tracker (Bertinetto and others, 2016) on the classifier's backbone.

It turns a crop into a map of 16 x 16 descriptors. The middle of an earlier crop's map is slid over
a later one's, and the best match is where the object went. The teacher is the ResNet-50 that
learnt to classify, frozen, under a neck of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vedette.sensor_ingest.vision.pixels import CROP_PX, FOLLOW_SPAN, PLACES_PX, TEMPLATE
from vedette.training.vision import camera
from vedette.training.vision.atlas import along, pose
from vedette.training.vision.resnet import ResNet
from vedette.training.vision.scenes import Scenes, Table, cluttered

DEPTH = 16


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
        self.backbone, self.neck, self.widths = backbone, Neck(backbone.widths), backbone.widths

    def stages(self, squares: Any) -> list[Any]:
        return self.backbone.stages(squares)

    def answer(self, stages: list[Any]) -> Any:
        """From the earlier crops and then the later ones: a logit for each pair and place."""
        earlier, later = self.neck(stages).chunk(2)
        templates = earlier[:, :, TEMPLATE, TEMPLATE]
        side = templates.shape[-1]
        windows = later.unfold(2, side, 1).unfold(3, side, 1)
        return torch.einsum("ncyxij,ncij->nyx", windows, templates).flatten(1)

    def forward(self, squares: Any) -> Any:
        return self.neck(self.stages(squares))


class Pairs:
    """Two frames of a video with one thing in it, or else two views of one still."""

    def __init__(self, scenes: Scenes) -> None:
        things, shots = scenes.things, scenes.shots
        later = things.copy()
        for row, at in enumerate(things[:-1, 0].astype(int)):
            both = shots[at : at + 2]
            if all(s.moves and len(s.boxes) == 1 and s.clip == both[0].clip for s in both):
                later[row] = things[row + 1]
        self._pairs = Table([scenes.weighed(np.hstack([things, later]), 1)], scenes.device)
        self._atlas, self._clear = scenes.atlas, scenes.anywhere
        self._places = torch.tensor(PLACES_PX).float().to(scenes.device)

    def draw(self, count: int) -> tuple[Any, Any]:
        """The crops, and for each pair the chance of each of the 11 x 11 places."""
        first, later = self._pairs.draw(count).chunk(2, dim=1)
        sides, contrast = first[:, 3:5].amax(dim=1), first[:, 6]
        onto = pose(sides * FOLLOW_SPAN / CROP_PX * (0.12 * torch.randn_like(sides)).exp(), 12)
        shifts = 16 * torch.rand_like(first[:, :2]) - 8
        moved = later[:, 1:3] - along(onto, shifts[:, None])[:, 0]
        clear = self._clear.draw(count)
        behind = clear[:, 1:3] + 6 * torch.randn_like(shifts)
        views = (first, first[:, 1:3]), (later, moved), (clear, clear[:, 1:3]), (clear, behind)
        cuts = [self._atlas.cut(at[:, 0].long(), to, onto, CROP_PX)[:, :3] for at, to in views]
        # A pair is varied as one tall picture, so that both crops come from one camera.
        squares = cluttered(torch.cat(cuts[:2], 2), torch.cat(cuts[2:], 2), contrast)
        squares = torch.cat(camera.vary(squares, contrast).chunk(2, dim=2))
        across, down = (-(self._places - shifts.T[:, :, None]).square() / (2 * 1.3**2)).softmax(2)
        return camera.standardise(squares), (down[:, :, None] * across[:, None]).flatten(1)
