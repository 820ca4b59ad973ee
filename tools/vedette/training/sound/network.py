"""The classifier's network: a second of levels in, the logits of other and drone out.

One tower reads the spectrogram less its envelope, where rotors are bundles of wandering lines.
The other reads that spectrogram's cosine transform, where all of a rotor's harmonics add up to one
ridge, which shows when each alone is too faint.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from vedette.sensor_ingest.sound.spectra import BIN_HZ, BINS

LAGS = 224
FINE_BINS = 288  # above these, bins are taken in pairs


def _stage(inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]) -> Any:
    padding = ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _tower(widths: list[int], deep: bool) -> Any:
    kernels, strides = [(4, 6), (3, 3), (3, 3), (3, 5)], [(2, 2), (2, 2), (2, 2), (1, 2)]
    stages = nn.ModuleList(map(_stage, [2, *widths], widths, kernels, strides))
    for stage, width in zip(stages[1:], widths[1:], strict=True):
        stage.extend(_stage(width, width, (3, 3), (1, 1)) if deep else nn.Sequential())
    return stages


class Network(nn.Module):
    def __init__(self, width: int = 1) -> None:
        super().__init__()
        frequency_hz = np.arange(BINS) * BIN_HZ
        knots_hz = np.r_[0, 150, np.arange(400, 7700, 400)]
        hats = np.array([np.interp(frequency_hz, knots_hz, row) for row in np.eye(len(knots_hz))])
        cosines = np.cos(2 * np.pi * np.outer(frequency_hz, np.arange(12, 12 + LAGS) / 16_000))
        low = np.clip((3000 - frequency_hz) / 1000, 0, 1)[:, None]
        fixed = {
            "to_bands": (hats / hats.sum(1, keepdims=True)).T,
            "from_bands": hats,
            "to_lags": np.hstack([cosines * low, cosines * (1 - low)]) / 12,
        }
        for name, values in fixed.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.widths = [width * each for each in (16, 32, 48, 64)]
        self.lines = _tower(self.widths, width > 1)
        self.ridges = _tower([width * each for each in (16, 16, 32, 32)], width > 1)
        self.squeeze_lines = _stage(128 * width, 32 * width, (1, 3), (1, 2))
        self.squeeze_ridges = _stage(64 * width, 32 * width, (1, 3), (1, 2))
        self.head = nn.Sequential(
            nn.Dropout(0.15),
            nn.Linear(32 * width * (12 + 7), 64, bias=False),
            nn.BatchNorm1d(64),
            nn.ReLU(),
            nn.Linear(64, 2),
        )

    def staged(self, levels: Any) -> tuple[list[Any], Any]:
        """The four stages of the first tower, for distillation, and the logits."""
        envelope = levels @ self.to_bands @ self.from_bands
        detail = (levels - envelope).clamp(-1.5, 8)  # the depth of a null is only chance
        lines = torch.stack([detail, (envelope - envelope.mean((1, 2), keepdim=True)) / 3], 1)
        pairs = (lines[..., FINE_BINS::2] + lines[..., FINE_BINS + 1 :: 2]) / 2
        lines = torch.cat([lines[..., :FINE_BINS], pairs], 3)
        ridges = torch.stack((detail @ self.to_lags).split(LAGS, 2), 1)
        stages, summaries = [], []
        towers = (lines, self.lines, self.squeeze_lines), (ridges, self.ridges, self.squeeze_ridges)
        for maps, tower, squeeze in towers:
            maps = maps.contiguous(memory_format=torch.channels_last)
            for stage in tower:
                maps = stage(maps)
                stages.append(maps)
            over_time = torch.cat([maps.mean(2, keepdim=True), maps.amax(2, keepdim=True)], 1)
            summaries.append(squeeze(over_time).flatten(1))
        return stages[:4], self.head(torch.cat(summaries, 1))

    def forward(self, levels: Any) -> Any:
        return self.staged(levels)[1]
