"""The prior and the half-life under which scouts' sightings are likeliest.

Before a look the map says that a cell's risk is p, so the look's answer has a likelihood in
proportion to p x ratio + 1 - p. Those are multiplied over all looks, for each pair of values on a
grid. Where scouts chose to look does not bias that, even if they chose by the map.
"""

import numpy as np

from vedette.arrays import Array, Ints, Records
from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import SIGHTING
from vedette.risk_map_aggregator.grid import Grid
from vedette.site.risk import RiskMap

PRIORS = np.array(
    [0.9, 0.7, *(p / 10**n for n in range(5) for p in (0.5, 0.3, 0.2, 0.15, 0.1, 0.07))]
)
HALF_LIVES_S = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)
MAX_LOOKS, MAX_LOOKS_AT_A_CELL = 50_000, 200  # the newest
_AS_LIKELY = 2.0  # in the logarithm: a 95% interval


def fit(grid: Grid, rows: Records) -> RiskMap:
    """`rows` are in order of time. Cells of `areas` keep their priors, and have no say.

    The site's half-life stays unless the looks speak against it; then it goes no further than they
    demand, since a long one keeps stale cells watched.
    """
    settings = grid.settings
    half_lives_s = np.array([settings.half_life_s, *HALF_LIVES_S])
    cells, time_ns, ratio = _looks(grid, rows)
    if not len(cells):
        raise InputError("--fit: no scout's look, outside the `areas`, is there to learn from")
    # As if one more cell had held a target, and one had not: no finds never mean no risk.
    scores = _log_likelihoods(cells, time_ns, ratio, half_lives_s) + np.log(PRIORS * (1 - PRIORS))
    likely = np.flatnonzero(scores.max(axis=1) >= scores.max() - _AS_LIKELY)
    chosen = likely[abs(np.log(half_lives_s[likely] / settings.half_life_s)).argmin()]
    prior = float(f"{PRIORS[scores[chosen].argmax()]:.2g}")
    return settings.model_copy(update={"prior": prior, "half_life_s": half_lives_s.item(chosen)})


def _looks(grid: Grid, rows: Records) -> tuple[Ints, Ints, Array]:
    """By cell, and in each by time."""
    rows = rows.compress((rows["kind"] == SIGHTING) & (rows["blinded"] == 0))[::-1][:MAX_LOOKS]
    pairs = np.zeros((2, 0), np.int64)
    for index, cells in grid.footprints(rows):
        pairs = np.hstack(
            [pairs, np.array([index, cells])[:, grid.prior[cells] == grid.settings.prior]]
        )
        if pairs.shape[1] >= MAX_LOOKS:
            break
    index, cells = pairs[:, np.lexsort((-pairs[0], pairs[1]))]
    return cells, rows["time_ns"][index], rows["ratio"][index]


def _log_likelihoods(cells: Ints, time_ns: Ints, ratio: Array, half_lives_s: Array) -> Array:
    """By half-life and prior. Every cell's first look is taken at once, then its second."""
    _, starts, counts = np.unique(cells, return_index=True, return_counts=True)
    starts, counts = (
        starts + np.maximum(counts - MAX_LOOKS_AT_A_CELL, 0),
        np.minimum(counts, MAX_LOOKS_AT_A_CELL),
    )
    totals = np.zeros((len(half_lives_s), len(PRIORS)))
    for total, half_life_s in zip(totals, half_lives_s, strict=True):
        risk = np.tile(PRIORS, (len(starts), 1))
        for turn in range(counts.max()):
            own = np.flatnonzero(counts > turn)
            looks = starts[own] + turn
            waited_s = (time_ns[looks] - time_ns[looks - (turn > 0)]) / SECOND_NS
            before = PRIORS + (risk[own] - PRIORS) * np.exp2(-waited_s / half_life_s)[:, None]
            found = before * ratio[looks, None]
            likelihood = np.maximum(found + (1 - before), 1e-300)
            risk[own] = found / likelihood
            total += np.log(likelihood).sum(axis=0)
    return totals
