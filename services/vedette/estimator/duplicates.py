"""Finds two tracks of one target: close together, and never seen as two in one scan."""

import numpy as np

from vedette.arrays import Record
from vedette.estimator.bank import RECENT_SCANS, VAGUE, Bank
from vedette.estimator.geometry import GRADE, SAME_STATE, apart2
from vedette.estimator.small import trace
from vedette.jit import kernel

SETTLE_S = 0.3
CLEARLY_NEARER = 6.0  # in squared Mahalanobis distance


@kernel
def seen_as_two(channel: Record, one: Record, two: Record) -> int:
    """In how many recent scans each of two tracks had a look of its own."""
    count = 0
    for i in range(min(one.sure, RECENT_SCANS)):
        for j in range(min(two.sure, RECENT_SCANS)):
            count += abs(one.sure_s[i] - two.sure_s[j]) < 0.1 * channel.stated_period_s
    return count


@kernel
def distinct(bank: Bank, a: int, b: int) -> bool:
    """Whether their sharpest sensors have seen them as two. Blunt ones mix up neighbours."""
    scans, best = 0, 0.0
    for seen in bank.seen[a]:
        best = max(best, trace(seen.information) if seen.sure else 0.0)
    for index, channel in enumerate(bank.channels):
        if trace(bank.seen[a, index].information) * GRADE >= best:
            scans += seen_as_two(channel, bank.seen[a, index], bank.seen[b, index])
    return scans >= 2


@kernel
def _distance2(one: Record, two: Record, linear: Record) -> float:
    gap_m2 = 0.0
    for p in range(3):
        gap_m2 += (one.mean[p] - two.mean[p]) ** 2
    if two.label == 0 or max(one.aloof, two.aloof) == VAGUE:
        return np.inf
    if gap_m2 > 2.0 * SAME_STATE * (trace(one.cov) + trace(two.cov) + 0.15):
        return np.inf
    return apart2(one.mean, one.cov, two.mean, two.cov, 6, linear)


@kernel
def _contested(bank: Bank, a: int, b: int, d2: float) -> bool:
    """Whether a fits some other target about as well as it fits b."""
    for other in range(bank.status[0].top):
        if other == a or other == b:  # noqa: SIM109 (numba would compile a tuple's search)
            continue
        near = _distance2(bank.tracks[a], bank.tracks[other], bank.linear[0]) < d2 + CLEARLY_NEARER
        if near and distinct(bank, other, b):
            return True
    return False


@kernel
def original_of(bank: Bank, row: int) -> int:
    """The older track that this one repeats, or its own row."""
    track, status, best, least = bank.tracks[row], bank.status[0], row, SAME_STATE
    for older in range(status.top):
        other = bank.tracks[older]
        if not 0 < other.label < track.label:
            continue
        d2 = _distance2(track, other, bank.linear[0])
        # A new track has had no time to be seen beside the other.
        new = status.now_s - max(track.started_s, other.started_s) < SETTLE_S
        if d2 < (min(least, SAME_STATE / 3) if new else least) and not distinct(bank, row, older):
            best, least = older, d2
    if best == row or _contested(bank, row, best, least) or _contested(bank, best, row, least):
        return row
    return best
