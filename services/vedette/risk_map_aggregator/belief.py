"""The arithmetic of a cell: Bayes' rule at each look, and decay toward the prior in between.

A cell holds its odds just after its last look, and the time of that. Reading changes nothing.
On the vector (risk, 1 - risk), which matters only up to scale, both steps are linear:

    a look:  [[ratio, 0], [0, 1]]
    decay:   [[k + (1 - k) p, (1 - k) p], [(1 - k) q, k + (1 - k) q]]

where p is the prior, q = 1 - p, and k = 2^(-elapsed / half-life). They do not commute, but they
associate. So a cell's looks are multiplied together in pairs, which takes a few passes however many
there are; and no term is negative, so no digits cancel.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.messages.base import SECOND_NS

LONG_AGO_NS = -(2**62)
_MAX_LOG_RATIO = 200.0  # beyond certainty, and short of overflow
_MAX_ODDS = 1e100
_FORGOTTEN = 200.0  # half-lives. Beyond them, a power of two is slow, and changes nothing


class Belief(NamedTuple):
    """Of some cells, or of all."""

    odds: Array
    at_ns: Ints
    prior: Array
    half_life_s: float

    @classmethod
    def blank(cls, prior: Array, half_life_s: float) -> Self:
        return cls(prior / (1 - prior), np.full(len(prior), LONG_AGO_NS), prior, half_life_s)

    def part(self, cells: Ints | slice) -> "Belief":
        return Belief(self.odds[cells], self.at_ns[cells], self.prior[cells], self.half_life_s)

    def put(self, cells: Ints | slice, part: "Belief") -> None:
        self.odds[cells], self.at_ns[cells] = part.odds, part.at_ns

    def extremes(self, time_ns: int) -> tuple["Belief", "Belief"]:
        """The least and the most that these cells could hold at that time."""
        low, high = (
            self._replace(
                odds=np.full_like(self.odds, odds), at_ns=np.full_like(self.at_ns, time_ns)
            )
            for odds in (0, _MAX_ODDS)
        )
        return low, high

    def risk(self, now_ns: int) -> Array:
        kept = np.exp2(self._halvings(now_ns - self.at_ns))
        risk = self.odds / (1 + self.odds)
        risk -= self.prior
        risk *= kept
        risk += self.prior
        return risk

    def look_once(self, cells: Ints, time_ns: int, ratio: Array) -> None:
        """One look at each of these cells."""
        odds = self.odds[cells]
        a, b, c, d = self._decay(time_ns - self.at_ns[cells], self.prior[cells])
        self.odds[cells] = np.minimum(ratio * (a * odds + b) / (c * odds + d), _MAX_ODDS)
        self.at_ns[cells] = time_ns

    def look(self, cells: Ints, time_ns: Ints, ratio: Array) -> None:
        """Any number of looks at each, in order of time, and none before the cell's last."""
        if not len(cells):
            return
        order = np.argsort(cells, kind="stable")
        cells, time_ns = cells[order], time_ns[order]
        moments = np.flatnonzero(_changes(cells) | _changes(time_ns))
        with np.errstate(divide="ignore"):  # a scout that never misses has a ratio of 0
            log_ratio = np.add.reduceat(np.log(ratio[order]), moments)
        ratio = np.exp(np.clip(log_ratio, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        cells, time_ns = cells[moments], time_ns[moments]

        first = _changes(cells)
        before_ns = np.where(first, self.at_ns[cells], np.roll(time_ns, 1))
        steps = np.array(self._decay(time_ns - before_ns, self.prior[cells]))
        steps[:2] *= ratio
        a, b, c, d = _products(steps, first)
        cells, odds = cells[first], self.odds[cells[first]]
        self.odds[cells] = np.minimum((a * odds + b) / (c * odds + d), _MAX_ODDS)
        self.at_ns[cells] = time_ns[np.roll(first, -1)]

    def _halvings(self, elapsed_ns: Ints) -> Array:
        """The power of two that is kept."""
        # With no decay at all, a long run of finds and then of misses would come to 0 / 0.
        half_life_ns = min(max(self.half_life_s * SECOND_NS, 1e-3), 1e50)
        power = np.multiply(elapsed_ns, -1 / half_life_ns, dtype=np.float64)
        return np.clip(power, -_FORGOTTEN, 0, out=power)

    def _decay(self, elapsed_ns: Ints, prior: Array) -> tuple[Array, Array, Array, Array]:
        lost = -np.expm1(self._halvings(elapsed_ns) * math.log(2))
        rise, fall = lost * prior, lost * (1 - prior)
        return 1 - fall, rise, fall, 1 - rise


def _changes(values: Ints) -> NDArray[np.bool_]:
    return np.append(True, values[1:] != values[:-1])


def _products(steps: Array, first: NDArray[np.bool_]) -> Array:
    """Each run's product. A column of `steps` is a matrix, and `first` marks where runs start."""
    place = np.arange(len(first))
    place -= np.maximum.accumulate(np.where(first, place, 0))
    while len(later := np.flatnonzero(place & 1)):
        (a, b, c, d), (e, f, g, h) = steps[:, later], steps[:, later - 1]
        product = np.array([a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h])
        steps[:, later - 1] = product / product.max(axis=0)
        even = np.flatnonzero(~place & 1)
        steps, place = steps[:, even], place[even] >> 1
    return steps
