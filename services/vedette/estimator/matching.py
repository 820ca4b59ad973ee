"""Who gets which look, when each claimant and each look can have only one partner.

Loopy belief propagation gives each pairing's chance over all joint events, as JPDA does, in time
linear in the number of pairings: Williams and Lau, Approximate evaluation of marginal association
probabilities with belief propagation (2014).
"""

import numpy as np

from vedette.arrays import Ints, Records
from vedette.jit import kernel


@kernel
def match(edges: Records, claimants: int, looks: int) -> Ints:
    """Sets each edge's `chance` from its `weight`, the odds of that pairing against none.

    Returns, for each look, the edge that wins it or -1.
    """
    by_claimant, by_look = np.empty(claimants), np.empty(looks)
    for edge in edges:
        edge.back = 1.0
    for _ in range(60):
        by_claimant[:] = 1.0
        by_look[:] = 1.0
        for edge in edges:
            by_claimant[edge.claimant] += edge.weight * edge.back
        for edge in edges:
            others = max(by_claimant[edge.claimant] - edge.weight * edge.back, 1.0)
            edge.to_look = edge.weight / others
            by_look[edge.look] += edge.to_look
        change = 0.0
        for edge in edges:
            back = 1.0 / max(by_look[edge.look] - edge.to_look, 1.0)
            change = max(change, abs(back / edge.back - 1.0))
            edge.back, edge.chance = back, edge.to_look / by_look[edge.look]
        if change < 1e-2:
            break
    for look in range(looks):
        by_look[look] = 1.0 - 1.0 / by_look[look]

    # The likeliest pairings first, in bands of chance, which needs no sort.
    winners, left = np.full(looks, -1), len(edges)
    for band in range(19, 0, -1):
        for index, edge in enumerate(edges):
            if band <= 20.0 * edge.chance and edge.back > 0.0:
                edge.back, left = 0.0, left - 1
                free = winners[edge.look] < 0 and by_claimant[edge.claimant] > 0.0
                if free and by_look[edge.look] > 0.5:
                    winners[edge.look], by_claimant[edge.claimant] = index, 0.0
        if left == 0:
            break
    return winners
