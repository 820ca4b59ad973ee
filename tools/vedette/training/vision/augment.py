"""Varies a cut-out so that neither its sky nor its camera gives the class away."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import Floats, Picture, cut
from vedette.training.vision.labelled import Shot

_NOISE = np.random.default_rng(0).standard_normal((512, 512, 1), np.float32).repeat(3, axis=2)
_GREY = np.full((3, 3), 1 / 3, np.float32)


def shares(shots: Sequence[Shot]) -> Array:
    """How often to draw each shot, so that a long video does not outweigh many short clips."""
    counts = Counter(shot.clip for shot in shots)
    weights = np.array([counts[shot.clip] ** -0.65 for shot in shots])
    return np.asarray(weights / weights.sum())


def pose(rng: Generator, step: float, turn_deg: float = 12) -> Array:
    """For `cut`: about `step` pixels of the picture to one, turned, stretched, perhaps mirrored."""
    turn, stretch = np.radians(rng.normal(0, turn_deg)), np.exp(rng.normal(0, 0.07))
    across, down = step * stretch * (1 if rng.random() < 0.5 else -1), step / stretch
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([[cos * across, -sin * down], [sin * across, cos * down]])


def scenery(rng: Generator, shots: Sequence[Shot], step: float, side_px: int) -> Picture | None:
    """A piece of some other picture with nothing flying in it."""
    shot = shots[int(rng.integers(len(shots)))]
    x, y = rng.random(2) * shot.picture.shape[1::-1]
    clear = np.abs(shot.boxes[:, :2] - (x, y)) - shot.boxes[:, 2:] / 2
    if (clear.max(axis=1) < 0.8 * step * side_px).any():
        return None
    return cut(shot.picture, x, y, pose(rng, step), side_px)


def vary(rng: Generator, square: Picture, other: Picture | None, contrast: float) -> Picture:
    """Adds `other`'s clutter, and noise, in step with the object's `contrast` in grey levels."""
    side = len(square)
    chance, amount = rng.random(7), rng.random(7).tolist()
    values: Floats = square.astype(np.float32)
    if chance[0] < 0.15:
        values = np.asarray(cv2.GaussianBlur(values, (0, 0), 0.4 + 0.6 * amount[0]), np.float32)
    if other is not None:
        mean, spread = cv2.meanStdDev(other)
        gain = min(1.2, (0.05 + 0.25 * amount[1]) * contrast / (float(spread.max()) + 0.1))
        values += gain * (other.astype(np.float32) - float(mean.mean()))
    if chance[2] < 0.35:
        row, column = rng.integers(512 - side, size=2)
        noise = _NOISE[row : row + side, column : column + side]
        if chance[3] < 0.3:  # a thermal sensor's columns
            noise = noise + 0.6 * noise[:1]
        values += noise * (0.14 * amount[2] ** 2 * contrast)
    mix = np.diag(1 + 0.4 * (rng.random(3, np.float32) - 0.5))
    mix = _GREY if chance[4] < 0.15 else mix + 0.6 * (amount[4] - 0.5) * (_GREY - mix)
    gain = 0.4 * 3.5 ** amount[5] * (-1 if chance[5] < 0.12 else 1)  # black-hot, or a night sky
    centre = np.array(cv2.mean(values)[:3])
    level = 0.5 * centre + 30 + 70 * amount[6]
    matrix = np.column_stack([gain * mix, level - gain * mix @ centre])
    return cv2.convertScaleAbs(np.maximum(cv2.transform(values, matrix), 0))


def contrast_of(picture: Picture, box: Array) -> float:
    """How far an object stands out from what is around it, in grey levels."""
    square = cut(picture, box[0], box[1], np.eye(2) * box[2:].max() / 32).astype(np.float32)
    return float(np.abs(square[8:24, 8:24] - np.median(square, axis=(0, 1))).max())
