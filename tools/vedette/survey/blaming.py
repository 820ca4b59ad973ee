"""Decides which unknowns are wrong in the site file, and how sure each figure is.

It seeks the fewest changes that explain the data, so a sensor that is right stays put, and a
clock is blamed only if it differs from most. Errors that last make the usual covariance too
small, so it is widened by a jackknife: how much the answer moves as spells of data are left out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.survey.adjusting import Normal

PROOF_SIGMAS = 4.0
Flags = NDArray[np.bool_]


class Blame(NamedTuple):
    wrong: Flags
    sigma: Array  # of each value, be it changed or kept
    reference: int | None  # a clock that the others are measured from, for want of a majority


class Evidence:
    """A quadratic cost in the change from the stated values: c' H c - 2 c' b."""

    def __init__(self, normal: Normal, change: Array, precision: Array) -> None:
        self._H = normal.H + np.diag(precision)
        self._b = normal.g + normal.H @ change
        self._precision = precision

    def blame(
        self, free: Flags, suspects: Flags, prices: Array, clocks: Flags, doubt: Array
    ) -> Blame:
        """The `free` are always solved. Each of the `suspects` must earn its price, in proofs.

        `doubt` is the error of unknowns that are never solved.
        """
        widened = self._widening(free | suspects, clocks & suspects)
        prices = PROOF_SIGMAS**2 * prices * widened
        cost, chosen = min(
            (self._descend(start, suspects, prices) for start in (free, free | suspects)),
            key=lambda found: found[0],
        )
        for column in np.flatnonzero(chosen & suspects):  # would others do the job of this one?
            others = np.arange(len(free)) != column
            trial = self._descend(chosen & others, suspects & others, prices)
            cost, chosen = trial if trial[0] < cost else (cost, chosen)

        # What was kept may still be off by as much as could hide, and that shifts the rest.
        _, step, variance = self._each(chosen)
        sigma, kept = np.sqrt(variance * widened + step**2), suspects & ~chosen
        reference = self._reference(kept & clocks, variance)
        if reference is not None:
            kept[reference], sigma[reference] = False, 0
        hidden = np.where(kept, sigma**2, 0) + doubt**2
        covariance = _inverse(self._H[0][np.ix_(chosen, chosen)])
        shifted = (covariance @ self._H[0][chosen]) ** 2 @ hidden
        widened = np.maximum(widened, self._widening(chosen, np.zeros_like(chosen)))
        sigma[chosen] = np.sqrt(np.diag(covariance) * widened[chosen] + shifted)
        return Blame(chosen & suspects, sigma, reference)

    def _reference(self, clocks: Flags, variance: Array) -> int | None:
        """The best timed of the clocks that were kept, if nothing else would hold time still."""
        best = int(np.argmax(np.diag(self._H[0]) * clocks))
        adrift = variance[best] > 20 / self._H[0, best, best] and variance[best] > 0.2**2
        return best if clocks[best] and adrift else None

    def _widening(self, used: Flags, clocks: Flags) -> Array:
        """The jackknife's variance over the model's. One clock is held, lest all drift together."""
        used, ratio = used.copy(), np.ones(len(used))
        held = np.argmax(np.diag(self._H[0]) * clocks)
        used[held] &= not clocks.any()
        covariance = _inverse(self._H[:, used][:, :, used])
        changes = np.einsum("bij,bj->bi", covariance[1:], self._b[1:, used])
        ratio[used] = changes.var(axis=0) * (len(changes) - 1) / np.diag(covariance[0])
        if (clocks & used).any():
            ratio[held] = np.median(ratio[clocks & used])
        return np.maximum(ratio, 1)

    def _each(self, chosen: Flags) -> tuple[float, Array, Array]:
        """The least cost; and each unknown's change and variance, if solved with the chosen."""
        H, b = self._H[0], self._b[0]
        covariance = _inverse(H[np.ix_(chosen, chosen)])
        change = covariance @ b[chosen]
        spare = np.diag(H) - (H[:, chosen] @ covariance * H[:, chosen]).sum(axis=1)
        variance = 1 / np.maximum(spare, self._precision)
        step = variance * (b - H[:, chosen] @ change)
        step[chosen], variance[chosen] = change, np.diag(covariance)
        return float(-change @ b[chosen]), step, variance

    def _descend(self, chosen: Flags, suspects: Flags, prices: Array) -> tuple[float, Flags]:
        """Adds or drops whichever one lowers the cost most, until none does."""
        chosen = chosen.copy()
        for _ in range(4 * len(chosen)):
            cost, step, variance = self._each(chosen)
            saving = (step**2 / variance - prices) * np.where(chosen, -1, 1) * suspects
            if saving.max() <= 0:
                break
            chosen[saving.argmax()] ^= True
        return cost + float(prices[chosen & suspects].sum()), chosen


def _inverse(H: Array) -> Array:
    """Scaled first, since the unknowns' units differ by many orders."""
    scale = np.abs(np.diagonal(H, axis1=-2, axis2=-1)) ** -0.5
    scale = scale[..., None] * scale[..., None, :]
    return np.asarray(np.linalg.inv(H * scale) * scale)
