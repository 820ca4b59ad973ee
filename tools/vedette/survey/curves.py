"""Stretches of flight as uniform cubic B-splines, all in one array of control points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.ndimage import morphological_gradient

from vedette.arrays import Array, Ints
from vedette.messages.base import SECOND_NS
from vedette.tables.paths import Paths

KNOT_S = 0.4
JERK_M2PS5 = 50.0  # white jerk: a drone flown briskly
LEAST_S = 2.0
ROAM_KNOTS = 11
_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_RATES = _BASIS[1:] * [[1], [2], [3]] / KNOT_S


@dataclass
class Curves:
    start_s: Array
    end_s: Array
    first: Ints  # each curve's first control point, and then their number
    points_m: Array  # east, north and up
    blur_m: Array  # at each point, how far off it may be: level, and in height
    moving: Array  # at each point, 1 or 0: the wobble of a hover must not pass for a clock

    def __len__(self) -> int:
        return len(self.start_s)

    def delay(self, by_s: float) -> None:
        self.start_s, self.end_s = self.start_s + by_s, self.end_s + by_s

    def basis(self, curve: Ints, time_s: Array) -> tuple[Ints, Array, Array]:
        """The first of the four points in play, and their weights for place and for velocity."""
        knots = (time_s - self.start_s[curve]) / KNOT_S
        whole = np.floor(knots).clip(0, np.diff(self.first)[curve] - 4)
        part = knots - whole
        powers = np.array([np.ones(len(part)), part, part * part, part * part * part]).T
        return self.first[curve] + whole.astype(np.int64), powers @ _BASIS, powers[:, :3] @ _RATES

    def blend(self, knot: Ints, weights: Array) -> Array:
        points_m = self.points_m.take(knot[:, None] + np.arange(4), axis=0)
        return np.asarray(weights[:, None] @ points_m)[:, 0]

    def roughness(self) -> Any:
        """The matrix that takes one axis of the points to jerks, in sigmas."""
        knot = runs(self.first[:-1], self.first[1:] - 3)[1]
        weights = np.array([-1, 3, -3, 1]) / np.sqrt(JERK_M2PS5 * KNOT_S**5)
        return band_rows(knot, np.tile(weights, (len(knot), 1)), self.first[-1])


def band_rows(first: Ints, values: Array, width: int) -> Any:
    """A sparse matrix whose every row has its values side by side, from its `first` column."""
    columns = first[:, None] + np.arange(values.shape[1])
    starts = np.arange(len(first) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(first), width))


def solve_band(matrix: Any, reach: int, right: Array) -> Array:
    """`matrix` is positive definite, and zero from `reach` off its diagonal."""
    band = [np.pad(matrix.diagonal(k), (0, k)) for k in range(reach)]
    return np.asarray(solveh_banded(band, right, lower=True))


def runs(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every index from each start to its end, and before that, which run it is in."""
    counts = np.maximum(ends - starts, 0)
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(counts.sum()) + (starts - np.cumsum(counts) + counts)[run]


def fit_curves(
    paths: Paths, epoch_ns: int, noise_m: float, blur_m: Array, gap_s: float, most_s: float
) -> Curves:
    """A curve for each unbroken stretch, the longest first until there are `most_s` of them.

    `blur_m` has a level and a vertical figure for each row.
    """
    order = np.lexsort((paths.time_ns, paths.name))
    time_s = (paths.time_ns[order] - epoch_ns) / SECOND_NS
    breaks = (np.diff(paths.name[order]) != 0) | (np.diff(time_s) > gap_s)
    edges = np.r_[0, np.flatnonzero(breaks) + 1, len(order)] if len(order) else np.zeros(1, int)
    starts, ends = edges[:-1], edges[1:]
    length_s = time_s[ends - 1] - time_s[starts]
    kept = np.argsort(-length_s, kind="stable")
    kept = kept[(length_s[kept] >= LEAST_S) & (ends - starts >= 3)[kept]]
    kept = kept[np.cumsum(length_s[kept]) - length_s[kept] < most_s]
    first = np.r_[0, np.cumsum(np.ceil(length_s[kept] / KNOT_S).astype(np.int64) + 3)]
    blank_m = np.zeros((first[-1], 3))
    spans_s = time_s[starts[kept]], time_s[ends[kept] - 1]
    curves = Curves(*spans_s, first, blank_m, blank_m[:, :2], blank_m[:, 0])
    if not len(kept):
        return curves
    curve, row = runs(starts[kept], ends[kept])
    knot, weights, _ = curves.basis(curve, time_s[row])
    B, D = band_rows(knot, weights / noise_m, first[-1]), curves.roughness()
    curves.points_m = solve_band(B.T @ B + D.T @ D, 4, B.T @ paths.position_m[order[row]] / noise_m)
    nearest = np.searchsorted(knot, np.arange(first[-1])).clip(max=len(row) - 1)
    curves.blur_m = blur_m[order[row[nearest]]]
    roams_m = np.concatenate(
        [
            np.linalg.norm(morphological_gradient(points_m, (ROAM_KNOTS, 1)), axis=1)
            for points_m in np.split(curves.points_m, first[1:-1])
        ]
    )
    curves.moving = (roams_m > (3 * curves.blur_m[:, 0]).clip(1.5, 15)).astype(float)
    return curves
