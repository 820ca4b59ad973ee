"""Questions that association, birth and upkeep share: is this a fix, and are these two the same?"""

import math

from vedette.arrays import Array, Record
from vedette.estimator.small import distance2
from vedette.jit import kernel
from vedette.messages.fusion import UNKNOWN_HEIGHT_SIGMA_M

SAME_PLACE = 20.0  # squared Mahalanobis distances, in three and in six states
SAME_STATE = 26.0
GRADE = 25.0  # a sensor with this many times less information than the best is a minor witness
HOLD_SHARE = 0.4  # of its range: the largest one-look error with which a track is still fixed
ADRIFT_S, ADRIFT_M = 1.2, 5.0


@kernel
def level_sigma_m(A: Array) -> float:
    """The level error of a position, from the information in one look by each sensor."""
    uu = A[2, 2] + UNKNOWN_HEIGHT_SIGMA_M**-2
    ee, nn = A[0, 0] - A[0, 2] ** 2 / uu + 1e-12, A[1, 1] - A[1, 2] ** 2 / uu + 1e-12
    en = A[0, 1] - A[0, 2] * A[1, 2] / uu
    return math.sqrt((ee + nn) / max(ee * nn - en * en, 1e-30))


@kernel
def rays_fix(A: Array, rays: int, total_m: float) -> bool:
    """Whether rays with this information, and these ranges in all, keep a track in place."""
    return rays > 1 and level_sigma_m(A) < HOLD_SHARE * total_m / rays


@kernel
def adrift(track: Record, P: Array, time_s: float) -> bool:
    """Whether it has coasted until any bearing would fit it, and would carry it off.

    A sensor that has lost it can then get it back only by a position, or by a new birth.
    """
    return bool(time_s - track.fixed_s > ADRIFT_S and P[0, 0] + P[1, 1] > ADRIFT_M**2)


@kernel
def apart2(x1: Array, P1: Array, x2: Array, P2: Array, states: int, linear: Record) -> float:
    """The squared Mahalanobis distance between two estimates, never surer than a drone is wide."""
    for i in range(states):
        linear.v[i] = x1[i] - x2[i]
        for j in range(i + 1):
            linear.S[i, j] = P1[i, j] + P2[i, j]
        linear.S[i, i] += 0.05 if i < 3 else 4.0
    return distance2(linear.S, linear.v, states)[0]
