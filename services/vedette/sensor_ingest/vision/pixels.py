"""What the models are shown. Training calls the same functions.

Pictures are RGB bytes, [row, column, colour]. The top left corner of the top left pixel is at
(0, 0), so that pixel's centre is at (0.5, 0.5). A box is its centre's x and y, width and height.
"""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array

Picture: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]

CELL_PX = 8  # the proposer gives one answer for each square of this side
CROP_PX = 32
NOTHING = 3  # the classifier's class after those of CLASSES
CLASSIFY_SPAN = 1.1  # a crop's side over the longer side of its box
FOLLOW_SPAN = 1.8
TEMPLATE = slice(5, 11)  # the middle of the follower's 16 x 16 map
PLACES_PX = np.arange(-5, 6) * 2.0  # where that can lie in another crop, from its centre

cv2.setNumThreads(1)  # its pool would take every core, and spin

_STEPS = np.arange(256) - 128
_COMPRESS = np.uint8(128 + np.round(127 * np.arcsinh(_STEPS / 4) / np.arcsinh(32)))


def relief(picture: Picture) -> Picture:
    """Each pixel against its surroundings, on a scale that keeps both a speck and a tree."""
    around = cv2.blur(picture, (17, 17))
    return cv2.LUT(cv2.addWeighted(picture, 1, around, -1, 128), np.asarray(_COMPRESS))


def cut(picture: Picture, x: float, y: float, onto: Array, side_px: int = CROP_PX) -> Picture:
    """A square about (x, y). `onto` (2 x 2) takes a step in the square to one in the picture."""
    step = float(np.hypot(*onto[:, 0]))
    finer = min(int(step + 0.5), 4) if step > 1.5 else 1  # sampled finer, or thin parts vanish
    onto, size = onto / finer, side_px * finer
    corner = np.array([x, y]) - 0.5 - onto.sum(axis=1) * (size - 1) / 2
    square = cv2.warpAffine(
        picture,
        np.column_stack([onto, corner]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if finer == 1:
        return square
    return cv2.resize(square, (side_px, side_px), interpolation=cv2.INTER_AREA)


def crops(picture: Picture, boxes: Array, span: float) -> Picture:
    steps = boxes[:, 2:].max(axis=1) * span / CROP_PX
    squares = zip(boxes[:, 0], boxes[:, 1], steps, strict=True)
    return np.stack([cut(picture, x, y, np.eye(2) * step) for x, y, step in squares])


def standardise(squares: Picture) -> Floats:
    """[crop, colour, row, column], with no trace of the sky's colour or the exposure."""
    values = np.ascontiguousarray(squares.transpose(0, 3, 1, 2), np.float32)
    values -= values.mean(axis=(2, 3), keepdims=True)
    values /= np.sqrt(np.square(values).mean(axis=(1, 2, 3), keepdims=True) + 4)
    return values
