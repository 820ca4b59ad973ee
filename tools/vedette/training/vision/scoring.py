"""Scores a detector's drones against labelled boxes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vedette.arrays import Array, Ints

HIT_PX = 8.0


def outside_px(points: Array, boxes: Array) -> Array:
    """[point, box]: how far outside the box, and 0 within it."""
    beyond = np.abs(points[:, None] - boxes[:, :2]) - boxes[:, 2:] / 2
    return np.asarray(np.linalg.norm(np.maximum(beyond, 0), axis=2))


@dataclass(frozen=True)
class Tally:
    hits: int = 0
    said: int = 0
    marked: int = 0

    @classmethod
    def of(cls, points: Array, boxes: Array) -> Self:
        """One frame. A hit is a centre within HIT_PX of a box, and each box has one at most."""
        near = outside_px(points, boxes) <= HIT_PX
        hits = near[linear_sum_assignment(near, maximize=True)].sum()
        return cls(int(hits), len(points), len(boxes))

    def __add__(self, other: Self) -> Self:
        sums = self.hits + other.hits, self.said + other.said, self.marked + other.marked
        return type(self)(*sums)

    @property
    def precision(self) -> float:
        return self.hits / self.said if self.said else np.nan

    @property
    def recall(self) -> float:
        return self.hits / self.marked if self.marked else np.nan

    @property
    def f1(self) -> float:
        return 2 * self.hits / (self.said + self.marked) if self.said + self.marked else np.nan


def f1_interval(clips: Iterable[Tally]) -> tuple[float, float]:
    """95%, by the bootstrap over clips: the frames of one clip are right or wrong together."""
    counts = np.array([(2 * clip.hits, clip.said + clip.marked) for clip in clips])
    drawn = np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))
    right, out_of = counts[drawn].sum(axis=1).T
    low, high = np.percentile(right[out_of > 0] / out_of[out_of > 0], (2.5, 97.5))
    return float(low), float(high)


def accuracy(logits: NDArray[Any], labels: Ints, top: int = 1) -> float:
    """How often the label is among the `top` guesses, in percent."""
    return float(100 * (np.argsort(-logits)[:, :top] == labels[:, None]).any(axis=1).mean())
