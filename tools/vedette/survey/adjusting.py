"""Robust least squares over the sensors' unknowns and, if nobody logged them, the curves too.

That is a bundle adjustment. The curves' normal equations are banded, so they are eliminated
first, which leaves a small dense system in the sensors' unknowns.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import maximum_filter1d

from vedette.arrays import Array, Ints
from vedette.survey.curves import KNOT_S, Curves, band_rows, solve_band
from vedette.survey.looks import (
    CLOCK,
    CURVE_CLOCK,
    HEADING,
    LEAST_ROWS,
    PITCH,
    ROLL,
    Looks,
    Misses,
    Pairs,
    misses,
    of_kind,
    pair_up,
)
from vedette.survey.masts import mast_numbers

MOST_PAIRS = 50_000  # of all sensors together
HELD = 1e14  # the precision of a prior that holds an unknown where it is told
BLOCKS = 10
TOGETHER_S = 1.2  # looks this close in time can check each other
LARGEST_STEP_M = 100.0  # keeps the curves' equations solvable where nothing sees them
MOST_SCATTER = 4.0


class Prior(NamedTuple):
    centre: Array
    spread: Array  # zero holds an unknown at the centre

    def precision(self, values: Array) -> Array:
        """Cauchy's for what may be grossly wrong, so that it yields to that; else Gauss's."""
        heavy = of_kind(len(values), HEADING, PITCH, ROLL, CLOCK, CURVE_CLOCK)
        variance = self.spread**2 + heavy * (values - self.centre) ** 2
        return np.where(self.spread > 0, 1 / np.maximum(variance, 1 / HELD), HELD)


class Normal(NamedTuple):
    """H step = g, from all the data and then from all but each of BLOCKS spells. No prior."""

    H: Array
    g: Array


def mast_of(members: Sequence[Looks]) -> Ints:
    return np.array(mast_numbers(looks.sensor for looks in members), int)


def masts(members: Sequence[Looks]) -> int:
    return len(set(mast_of(members)))


class Support:
    """Which sensors see each control point."""

    def __init__(self, members: Sequence[Looks], knots: Sequence[Ints], count: int) -> None:
        seen = np.zeros((len(members), count), np.uint8)
        for each, knot in zip(seen, knots, strict=True):
            each[knot + 1] = 1
        self._seen = maximum_filter1d(seen, 1 + 2 * round(TOGETHER_S / KNOT_S), axis=1) > 0
        self._members, self._mast = members, mast_of(members)

    def masts(self, without: Looks | None = None) -> Array:
        seen = self._others(without)
        each = [seen[self._mast == at].any(axis=0) for at in set(self._mast)]
        return np.asarray(np.sum(each, axis=0), float)

    def fixed(self, without: Looks | None = None) -> Any:
        ranged = [looks.ranged for looks in self._members]
        return self._others(without)[ranged].any(axis=0) | (self.masts(without) >= 2)

    def checked(self) -> Any:
        """Where more is measured than a position takes, so that sensors can disagree."""
        measured = [len(looks.scatter) for looks in self._members] @ self._seen
        high = self._seen[[looks.has_height for looks in self._members]].any(axis=0)
        return self.fixed() & (measured > 2 + high)

    def _others(self, without: Looks | None) -> Any:
        own = [without is not None and looks.index == without.index for looks in self._members]
        return self._seen & ~np.array(own)[:, None]


@dataclass
class Adjustment:
    members: list[Looks]
    curves: Curves
    values: Array
    logged: bool  # the curves are given, and not to be solved for
    worth: Array  # of each control point; see `pair_up`

    def pair(self, loose_deg: float, most: int = MOST_PAIRS) -> None:
        """Also drops sensors that have too little to go on."""
        each = min(max(most // len(self.members), 600), 6000)
        found = [
            pair_up(looks, self.curves, self.values, loose_deg, each, self.worth)
            for looks in self.members
        ]
        self.pairs = [pairing.pairs for pairing in found]
        self._misses: list[Misses] | None = [pairing.misses for pairing in found]
        if not self.logged:
            knots = [pairing.misses.knot for pairing in found]
            checked = Support(self.members, knots, len(self.worth)).checked()
            self.pairs = [
                Pairs(*(a[checked[knot + 1]] for a in pairs))
                for pairs, knot in zip(self.pairs, knots, strict=True)
            ]
            self._misses = None
        self._loose_deg = loose_deg

    @property
    def paired(self) -> list[Looks]:
        both = zip(self.members, self.pairs, strict=True)
        return [looks for looks, pairs in both if len(pairs.row) >= LEAST_ROWS]

    def misses(self) -> list[Misses]:
        if self._misses is None:
            self._misses = [
                misses(looks, self.curves, self.values, pairs, self._loose_deg)
                for looks, pairs in zip(self.members, self.pairs, strict=True)
            ]
        return self._misses

    def settle(self, prior: Prior, loose_deg: Iterable[float], most: int = MOST_PAIRS) -> None:
        """Pairs and steps at each looseness in turn."""
        for each_deg in loose_deg:
            self.pair(each_deg, most)
            for _ in range(1 if self.logged else 2):
                self.step(prior)

    def learn_scatter(self) -> None:
        """Solved curves take up part of the errors, so then none may seem better than stated."""
        for looks, found in zip(self.members, self.misses(), strict=True):
            if len(found.z) >= LEAST_ROWS:
                scatter = looks.scatter * 1.48 * np.median(np.abs(found.z), axis=0)
                looks.scatter = scatter.clip(0.1 if self.logged else 1, MOST_SCATTER)
        self._misses = None

    def step(self, prior: Prior) -> None:
        *_, moves, H, g = self._linearise()
        precision = prior.precision(self.values)
        H, g = H + np.diag(precision), g + precision * (prior.centre - self.values)
        scale = np.diag(H) ** -0.5
        step = scale * np.linalg.solve(H * scale * scale[:, None], scale * g)
        self.values = np.where(prior.spread > 0, self.values + step, prior.centre)
        if moves is not None:
            self.curves.points_m += (moves[:, -1] - moves[:, :-1] @ step).reshape(-1, 3)
            self.curves.delay(step[self.members[0].columns[CLOCK]])
        self._misses = None

    def normal(self) -> Normal:
        """Each sensor's pairs are cut into spells apart, so that a brief one is in them all."""
        z, A, B, moves, H, g = self._linearise()
        spells = np.concatenate(
            [np.arange(each.z.size) * BLOCKS // max(each.z.size, 1) for each in self.misses()]
        )
        Hs, gs = [H], [g]
        for spell in range(BLOCKS):
            at = np.flatnonzero(spells == spell)
            part = np.column_stack([A[at].toarray(), z[at]])
            part -= 0 if moves is None else B[at] @ moves
            both = part[:, :-1].T @ part
            Hs.append(H - both[:, :-1])
            gs.append(g - both[:, -1])
        return Normal(np.array(Hs), np.array(gs))

    def _linearise(self) -> tuple[Array, Any, Any, Array | None, Array, Array]:
        """Misses z; their Jacobians A, by the unknowns, and B, by the points; how the points
        follow each unknown, and then z; and what is left of the normal equations."""
        count, zs, As, Bs = len(self.values), [], [], []
        for looks, found in zip(self.members, self.misses(), strict=True):
            root = (1 + (found.z**2).mean(axis=1) / 6)[:, None] ** -0.5  # Cauchy's weight
            columns = looks.columns
            zs.append((root * found.z).ravel())
            by_unknown = (root[..., None] * found.by_unknown).reshape(-1, len(looks.columns))
            if not self.logged:
                # Solved curves keep the first sensor's time. Otherwise all clocks could drift
                # together, after whatever makes the curves a little smoother.
                columns[CURVE_CLOCK] = self.members[0].columns[CLOCK]
            columns = np.tile(columns % count, len(by_unknown))
            starts = np.arange(len(by_unknown) + 1) * len(looks.columns)
            As.append(
                sparse.csr_array((by_unknown.ravel(), columns, starts), (len(starts) - 1, count))
            )
            if not self.logged:
                by_point = found.by_place[:, :, None] * (root * found.weights)[:, None, :, None]
                first = np.repeat(3 * found.knot, found.z.shape[1])
                Bs.append(band_rows(first, by_point.reshape(-1, 12), self.curves.points_m.size))
        z, A = np.concatenate(zs), sparse.vstack(As, format="csr")
        H, g = (A.T @ A).toarray(), A.T @ z
        if self.logged:
            return z, A, None, None, H, g
        B, D = (
            sparse.vstack(Bs, format="csr"),
            sparse.kron(self.curves.roughness(), np.eye(3), "csr"),
        )
        stiffness = B.T @ B + D.T @ D + sparse.eye_array(B.shape[1]) / LARGEST_STEP_M**2
        pull = B.T @ z - D.T @ (D @ self.curves.points_m.ravel())
        coupling = (B.T @ A).toarray()
        moves = solve_band(stiffness, 12, np.column_stack([coupling, pull]))
        return z, A, B, moves, H - coupling.T @ moves[:, :-1], g - coupling.T @ moves[:, -1]
