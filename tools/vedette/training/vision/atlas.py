"""Pictures of any size in one tensor, so that a whole batch is cut from them at once."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch.nn import functional

from vedette.sensor_ingest.vision.pixels import Picture

LEVELS = 5  # each picture and its halvings, or thin parts would vanish from a wide cut


class Atlas:
    def __init__(self, pictures: Sequence[Picture], device: Any) -> None:
        """RGB or RGBA bytes."""
        whole = np.array([picture.shape[1::-1] for picture in pictures])
        sizes = -(-whole[:, None] // 2 ** np.arange(LEVELS)[:, None])
        areas = sizes.prod(axis=2)
        starts = areas.cumsum().reshape(areas.shape) - areas
        pixels = np.empty((areas.sum(), 4), np.uint8)
        for level, its_sizes, its_starts in zip(pictures, sizes.tolist(), starts, strict=True):
            level = cv2.cvtColor(level, cv2.COLOR_RGB2RGBA) if level.shape[2] == 3 else level
            for size, start in zip(its_sizes, its_starts, strict=True):
                level = cv2.resize(level, size, interpolation=cv2.INTER_AREA)
                pixels[start : start + size[0] * size[1]] = level.reshape(-1, 4)
        self._pixels = torch.from_numpy(pixels.view(np.int32)[:, 0]).to(device)
        self._sizes = torch.from_numpy(sizes).to(device)
        self._starts = torch.from_numpy(starts).to(device)

    def cut(self, which: Any, centres: Any, onto: Any, side_px: int) -> Any:
        """As `pixels.cut`, for many: floats, [square, RGBA, row, column]."""
        count, device = len(which), which.device
        level = (onto[:, :, 0].norm(dim=1).log2() + 0.4).clamp(0, LEVELS - 1).long()
        sizes = self._sizes[which, level]
        scale = sizes / self._sizes[which, 0]
        onto, centres = onto * scale[:, :, None], centres * scale - 0.5
        # Copy the window that each square lies in, and let grid_sample do the rest.
        wide = int(1.7 * side_px) + 2
        corners = centres.round().long() - wide // 2
        places = (corners[:, :, None] + torch.arange(wide, device=device)).clamp(min=0)
        columns, rows = places.minimum(sizes[:, :, None] - 1).unbind(1)
        rows = self._starts[which, level, None] + rows * sizes[:, :1]
        window = self._pixels.take(rows[:, :, None] + columns[:, None])
        window = window.view(torch.uint8).view(count, wide, wide, 4).permute(0, 3, 1, 2)
        return resample(window.float(), centres - corners + 0.5, onto, side_px)


def resample(squares: Any, centres: Any, onto: Any, side_px: int) -> Any:
    """A smaller square from each, about its own centre and with its own 2 x 2 step."""
    steps = torch.arange(side_px, device=squares.device) - (side_px - 1) / 2
    scale = 2 / squares.shape[-1]
    across, down = (scale * onto[:, None, None]).unbind(4)
    grid = (scale * centres - 1)[:, None, None] + steps[:, None] * across
    grid = grid + steps[:, None, None] * down
    return functional.grid_sample(squares, grid, padding_mode="border", align_corners=False)


def pose(steps: Any, turn_deg: Any) -> Any:
    """For `cut`: about `steps` pixels of a picture to one, turned, stretched, perhaps mirrored."""
    turn, stretch, side = torch.randn(3, len(steps), device=steps.device)
    turn, stretch = torch.deg2rad(turn * turn_deg), (0.07 * stretch).exp()
    across, down = (steps * stretch).copysign(side), steps / stretch
    cos, sin = turn.cos(), turn.sin()
    return torch.stack([cos * across, -sin * down, sin * across, cos * down], 1).view(-1, 2, 2)


def along(onto: Any, steps: Any) -> Any:
    """Steps in each square, [square, step, 2], as steps in its picture."""
    return (onto[:, None] * steps[:, :, None]).sum(dim=3)


def inverse(onto: Any) -> Any:
    a, b, c, d = onto.flatten(1).unbind(1)
    return (torch.stack([d, -b, -c, a], 1) / (a * d - b * c)[:, None]).view(-1, 2, 2)
