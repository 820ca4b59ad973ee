"""Decides which unknowns are wrong in the site file, and how sure each figure is.

It seeks the fewest changes that explain the data, so a sensor that is right stays put, and a
clock is blamed only if it differs from most. Errors that last make the usual covariance too
small, so it is widened by a jackknife: how much the answer moves as spells of data are left out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.survey.adjusting import Normal

PROOF_SIGMAS = 4.0
# Less proof will do for a change that takes this much off the average row's squared miss.
PLAIN_SIGMAS, PLAIN_GAIN = 2.5, 0.5
MISPLACED_M, MOST_MISPLACED = 5.0, 3
Flags = NDArray[np.bool_]


class Roles(NamedTuple):
    """Of each unknown."""

    free: Flags  # always solved
    suspects: Flags  # solved only if that earns its price
    prices: Array  # in proofs
    rows: Array  # that bear on it
    clocks: Flags
    doubt: Array  # the error of one that is never solved
    places: list[Ints]  # the columns of each mast whose place may be far out


class Blame(NamedTuple):
    wrong: Flags
    sigma: Array  # of each value, be it changed or kept
    reference: int | None  # a clock that the others are measured from, for want of a majority
    precision: Array  # the prior's, loosened for sensors that are misplaced


def blame(normal: Normal, change: Array, precision: Array, roles: Roles) -> Blame:
    """`normal` holds at `change` from the stated values, about which the prior has `precision`."""
    free, suspects, clocks = roles.free, roles.suspects, roles.clocks & roles.suspects
    H, b = normal.H, normal.g + normal.H @ change
    # First all the data count for less, by how far they usually fail to average out.
    ratio = _Cost(H, b, precision).widening(free | suspects, clocks, of_data=True)
    lasting = float(np.median(ratio[suspects])) if suspects.any() else 1.0
    cost = _Cost(H / lasting, b / lasting, precision)
    widened = cost.widening(free | suspects, clocks)
    plain = np.maximum(PLAIN_GAIN * roles.rows, PROOF_SIGMAS**2) / lasting
    prices = roles.prices * np.clip(plain, PLAIN_SIGMAS**2 * widened, PROOF_SIGMAS**2 * widened)
    least, chosen = cost.cheapest(free, suspects, prices)
    # A sensor that stands elsewhere would otherwise have everyone's angles bent to suit it.
    strained = sorted(roles.places, key=lambda at: -(change[at] ** 2) @ precision[at])
    for columns in strained[:MOST_MISPLACED]:
        looser = precision.copy()
        looser[columns] = MISPLACED_M**-2
        other = _Cost(H / lasting, b / lasting, looser)
        total, instead = other.cheapest(free, suspects, prices)
        # It must cost more than the three angles that it could stand in for.
        if total < least - 3.2 * PROOF_SIGMAS**2 * widened[columns].max():
            cost, least, chosen, precision = other, total, instead, looser

    # What was kept may still be off by as much as could hide, and that shifts the rest.
    _, step, variance = cost.each(chosen)
    sigma, kept = np.sqrt(variance * widened + step**2), suspects & ~chosen
    # The best timed of the clocks that were kept is the reference, if nothing else holds time.
    best = int(np.argmax(np.diag(cost.H[0]) * (kept & clocks)))
    adrift = (kept & clocks)[best] and variance[best] > max(20 / cost.H[0, best, best], 0.2**2)
    kept[best] &= not adrift
    covariance = _inverse(cost.H[0][np.ix_(chosen, chosen)])
    shifted = (covariance @ cost.H[0][chosen]) ** 2 @ (kept * sigma**2 + roles.doubt**2)
    widened = np.maximum(widened, cost.widening(chosen, np.zeros_like(chosen)))
    sigma[chosen] = np.sqrt(np.diag(covariance) * widened[chosen] + shifted)
    return Blame(chosen & suspects, sigma, best if adrift else None, precision)


class _Cost:
    """c' H c - 2 c' b of a change c: from all the data, and then with each spell left out."""

    def __init__(self, H: Array, b: Array, precision: Array) -> None:
        self.H, self._b, self._precision = H + np.diag(precision), b, precision

    def widening(self, used: Flags, clocks: Flags, of_data: bool = False) -> Array:
        """The jackknife's variance over the model's, or over the part of it that noise makes."""
        used, ratio = used.copy(), np.ones(len(used))
        held = np.argmax(np.diag(self.H[0]) * clocks)  # lest all drift together
        used[held] &= not clocks.any()
        covariance = _inverse(self.H[:, used][:, :, used])
        changes = np.einsum("bij,bj->bi", covariance[1:], self._b[1:, used])
        variance = np.diag(covariance[0])
        if of_data:
            variance = np.maximum(
                variance - covariance[0] ** 2 @ self._precision[used], 1e-3 * variance
            )
        ratio[used] = changes.var(axis=0) * (len(changes) - 1) / variance
        if (clocks & used).any():
            ratio[held] = np.median(ratio[clocks & used])
        return np.maximum(ratio, 1)

    def each(self, chosen: Flags) -> tuple[float, Array, Array]:
        """The least cost; and each unknown's change and variance, if solved with the chosen."""
        H, b = self.H[0], self._b[0]
        covariance = _inverse(H[np.ix_(chosen, chosen)])
        change = covariance @ b[chosen]
        spare = np.diag(H) - (H[:, chosen] @ covariance * H[:, chosen]).sum(axis=1)
        variance = 1 / np.maximum(spare, self._precision)
        step = variance * (b - H[:, chosen] @ change)
        step[chosen], variance[chosen] = change, np.diag(covariance)
        return float(-change @ b[chosen]), step, variance

    def cheapest(self, free: Flags, suspects: Flags, prices: Array) -> tuple[float, Flags]:
        """What to solve, for the least cost and price together."""
        starts = (self._descend(start, suspects, prices) for start in (free, free | suspects))
        cost, chosen = min(starts, key=lambda found: found[0])
        for column in np.flatnonzero(chosen & suspects):  # would others do the job of this one?
            others = np.arange(len(free)) != column
            trial = self._descend(chosen & others, suspects & others, prices)
            cost, chosen = trial if trial[0] < cost else (cost, chosen)
        return cost, chosen

    def _descend(self, chosen: Flags, suspects: Flags, prices: Array) -> tuple[float, Flags]:
        """Adds or drops whichever one saves most, until none does."""
        chosen = chosen.copy()
        for _ in range(4 * len(chosen)):
            cost, step, variance = self.each(chosen)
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
