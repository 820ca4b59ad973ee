"""What cameras and codecs do to a picture, so that neither gives the class away.

Squares are floats from 0 to 255, [square, colour, row, column], with sides that are multiples of 8.
"""

import math
from typing import Any

import torch
from torch.nn import functional

from vedette.sensor_ingest.vision.pixels import RELIEF_KNEE, RELIEF_PX, STANDARD_FLOOR


def vary(squares: Any, contrast: Any) -> Any:
    """Harm is kept in step with `contrast`, how far the faintest thing in each stands out."""
    count, device = len(squares), squares.device
    dice = iter(torch.rand(24, count, 1, 1, 1, device=device))
    contrast = contrast.view(-1, 1, 1, 1)

    def sometimes(chance: float) -> Any:
        """From 0 to 1 that often, and otherwise 0."""
        return (1 - next(dice) / chance).clamp(min=0)

    soft = _blurred(squares, 3, 3)
    squares = squares.lerp(soft, (1.5 * sometimes(0.25)).clamp(max=1) - 1.2 * sometimes(0.2))
    squares = squares.lerp(_blurred(squares, 1, 5), sometimes(0.08))  # a pan
    noise = torch.randn_like(squares[:, :1])
    noise = noise + 1.5 * sometimes(0.3) * noise[:, :, :1]  # a thermal sensor's columns
    squares = squares + noise * (0.15 * sometimes(0.45) ** 2 * contrast)

    grey = squares.mean(dim=1, keepdim=True)
    level = grey.mean(dim=(2, 3), keepdim=True)
    colour = (0.4 + next(dice)) * (next(dice) > 0.2)
    tint = 1 + 0.3 * colour * (torch.rand(count, 3, 1, 1, device=device) - 0.5)
    gain = (0.4 * 3.5 ** next(dice)).maximum((8 / contrast).clamp(max=1))
    signed = gain.copysign(next(dice) - 0.15)  # black-hot, or a night sky
    squares = (grey.lerp(squares, colour) - level) * (signed * tint)
    squares = (squares + (0.5 * level + 30 + 70 * next(dice)) * tint).clamp(0, 255)
    quantum = 0.35 * gain * contrast * sometimes(0.6)
    return compressed(squares, quantum.clamp(0.3, 24)).clamp(0, 255).round()


def _blurred(squares: Any, rows: int, columns: int) -> Any:
    """As cv2.blur. On a CPU this is far quicker than torch's pooling."""
    padded = functional.pad(squares, (columns // 2, columns // 2, rows // 2, rows // 2), "reflect")
    return padded.unfold(2, rows, 1).mean(dim=4).unfold(3, columns, 1).mean(dim=4)


def compressed(squares: Any, quantum: Any) -> Any:
    """As JPEG and H.264: colour in less detail, and each block's cosines rounded."""
    grey = squares.mean(dim=1, keepdim=True)
    colour = _blurred(squares - grey, 3, 3)
    order = torch.arange(8, device=squares.device)
    cosines = torch.cos(order[:, None] * (order + 0.5) * math.pi / 8)
    cosines = functional.normalize(cosines)
    blocks = grey.unflatten(2, (-1, 8)).unflatten(4, (-1, 8)).transpose(3, 4)[:, 0]
    steps = quantum[..., None] * (0.5 + (order[:, None] + order) / 5)
    both = torch.kron(cosines, cosines)
    waves = (blocks.flatten(3) @ both.T).unflatten(3, (8, 8))
    blocks = ((waves / steps).round() * steps).flatten(3) @ both
    return colour + blocks.unflatten(3, (8, 8)).transpose(2, 3).reshape(grey.shape)


def relief(squares: Any) -> Any:
    """As `pixels.relief`: [square, row, column, colour]."""
    steps = (squares - _blurred(squares, RELIEF_PX, RELIEF_PX).round()).clamp(-128, 127)
    scale = (torch.arange(-128, 128, device=squares.device) / RELIEF_KNEE).asinh()
    table = (128 - 127 * scale / scale[0]).round()
    return table.take(steps.long() + 128).permute(0, 2, 3, 1)


def standardise(squares: Any) -> Any:
    """As `pixels.standardise`."""
    values = squares - squares.mean(dim=(2, 3), keepdim=True)
    values = values / (values.square().mean(dim=(1, 2, 3), keepdim=True) + STANDARD_FLOOR).sqrt()
    return values.contiguous(memory_format=torch.channels_last)
