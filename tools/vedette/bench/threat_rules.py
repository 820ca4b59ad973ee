"""The rules that ours is compared with, each as a score from 0 to 1 for a threshold to act on.

printed      the published rule that ours grew from: an index of distance and closing speed, added
             to a Beta posterior once for each node at each tick, and never forgotten
fuzzy only   our fuzzy index, with no memory
Bayes only   our fading posterior, fed yes or no: does straight flight enter within the horizon?
"""

from collections import defaultdict

import numpy as np
from scipy.special import betaincinv

from vedette.arrays import Array
from vedette.bench.threat_mixed import Scene, assessed
from vedette.messages.base import SECOND_NS
from vedette.threat_assessor.case import QUIET
from vedette.threat_assessor.posterior import interval
from vedette.threat_assessor.rule import HALF_LIFE_S
from vedette.threat_assessor.weights import LOOKS_HZ

RULES = ("vedette", "printed", "fuzzy only", "Bayes only")
PRINTED_BOUND = 0.9


def printed_index(state: Array) -> float:
    """The asset is at the origin, with a perimeter of 100 m."""
    distance_m = float(np.linalg.norm(state[:3]))
    nearness = 1 / (1 + (max(distance_m - 100, 0) / 2) ** 2 * 1e-4)
    closing_mps = -float(state[:3] @ state[3:6]) / max(distance_m, 1e-9)
    return 0.6 * nearness + 0.4 * min(max(closing_mps / 40, 0), 1)


def peak_scores(scene: Scene) -> Array:
    """Each target's highest score at one node; a hostile's only before it enters.

    The axes are: each rule by itself, or all told of birds and friends by ours; rule; target.
    """
    horizon_s, tick_hz = scene.world.site.threat.horizon_s, scene.world.site.tracking.publish_hz
    printed: dict[int, Array] = defaultdict(lambda: np.zeros(2))
    crisp: dict[int, Array] = defaultdict(lambda: np.zeros(2))
    rows, before_s = [], 0.0
    for picture, assessor, _ in assessed(scene, next(iter(scene.heard))):
        time_s = picture.time_ns / SECOND_NS
        step_s, before_s = min(max(time_s - before_s, 0), 1), time_s
        for track, case in zip(picture.tracks, assessor.cases, strict=True):
            state, track_id, nodes = track["state"], track["track_id"], case["nodes"]
            index, enters = printed_index(state), float(case["entry_s"] <= horizon_s)
            # By time: pictures come faster after a birth, which would overweigh a far-off start.
            printed[track_id] += nodes * tick_hz * step_s * np.array([index, 1 - index])
            crisp[track_id] *= 0.5 ** (step_s / HALF_LIFE_S)
            crisp[track_id] += nodes * LOOKS_HZ * step_s * np.array([enters, 1 - enters])
            gated = case["sigma_m"] < 1 and nodes >= 2
            scores = (
                interval(1 + case["evidence_for"], 1 + case["evidence_against"])[0],
                betaincinv(*(1 + printed[track_id]), 0.025) * gated,
                case["fuzzy_index"],
                interval(*(1 + crisp[track_id]))[0],
            )
            rows.append((time_s, *state[:3], case["level"] != QUIET, *scores))
    table = np.array(rows).reshape(-1, 5 + len(RULES))
    flight = scene.whose(table)
    counts = (flight >= 0) & ~(scene.hostile[flight] & (table[:, 0] >= scene.entry_s[flight]))
    peaks = np.zeros((2, len(scene.hostile), len(RULES)))
    for peak, kept in zip(peaks, (counts, counts & (table[:, 4] > 0)), strict=True):
        np.maximum.at(peak, flight[kept], table[kept, 5:])
    peaks[0, :, 0] = peaks[1, :, 0]  # explaining is part of our rule
    return peaks.transpose(0, 2, 1)


def roc(scores: Array, hostile: Array) -> tuple[Array, Array]:
    """The shares of others and of hostiles over each threshold, from (0, 0) to (1, 1)."""
    over = scores >= np.r_[np.inf, np.unique(scores)[::-1]][:, None]
    return over[:, hostile == 0].mean(axis=1), over[:, hostile == 1].mean(axis=1)
