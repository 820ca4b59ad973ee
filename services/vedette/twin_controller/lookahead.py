"""Rolls tracks forward, and counts the flights on which each option would come in time.

A track becomes 64 straight flights: a fixed sample of its horizontal position and velocity, with
more doubt of the velocity, since it may turn. An option counts on a flight if that is within reach
when the option takes effect and, where it needs a lead, has not yet entered a zone.
"""

from collections.abc import Sequence

import numpy as np

from vedette.arrays import Array
from vedette.site.twin import Option

FLIGHTS = 64
TURN_MPS = 1.5
START_STEP_S = 0.5
STARTS = 121  # so it looks a minute ahead
LEVEL_STATES = [0, 1, 3, 4]


def _unit_sample() -> Array:
    """Mirrored and whitened, so that its mean and covariance are exact."""
    half = np.random.default_rng(0).standard_normal((FLIGHTS // 2, 4))
    sample = np.concatenate([half, -half])
    return np.asarray(sample @ np.linalg.inv(np.linalg.cholesky(sample.T @ sample / FLIGHTS)).T)


_UNIT_SAMPLE = _unit_sample()


def in_time(motion: Array, covariance: Array, entry_s: Array, options: Sequence[Option]) -> Array:
    """The share of flights that count, as [track, option, start], for starts from now on.

    `entry_s` is when each track's likeliest flight enters a zone.
    """
    P = covariance[:, LEVEL_STATES][:, :, LEVEL_STATES] + np.diag([0, 0, 1, 1]) * TURN_MPS**2
    variances, axes = np.linalg.eigh(P)
    off = _UNIT_SAMPLE @ (axes * np.sqrt(variances.clip(0))[:, None]).swapaxes(1, 2)
    place, velocity = motion[:, None, :2] + off[..., :2], motion[:, None, 3:5] + off[..., 2:]
    entries_s = _entries_s(motion[:, 3:5], off[..., :2], velocity, entry_s)

    centre_m = np.array([option.centre_m for option in options])[:, None]
    reach_m, delay_s, lead = np.array(
        [(option.reach_m or np.inf, option.delay_s, "lead" in option.needs) for option in options]
    ).T[..., None]
    offset, velocity = place[:, None] - centre_m, velocity[:, None]
    speed2 = (velocity**2).sum(-1) + 1e-12
    nearest_s = -(offset * velocity).sum(-1) / speed2
    half_s2 = nearest_s**2 + (reach_m**2 - (offset**2).sum(-1)) / speed2
    half_s = np.where(half_s2 < 0, -np.inf, np.sqrt(np.abs(half_s2)))
    until_s = np.minimum(nearest_s + half_s, np.where(lead, entries_s[:, None], np.inf))
    first = np.ceil((nearest_s - half_s - delay_s) / START_STEP_S).clip(0, STARTS)
    end = np.ceil((until_s - delay_s) / START_STEP_S).clip(first, STARTS)

    # Each flight counts for a run of starts: add one where that begins, and take it off at its end.
    rows = (STARTS + 1) * np.arange(first[..., 0].size).reshape(*first.shape[:2], 1)
    begun, ended = (
        np.bincount((rows + at.astype(int)).ravel(), minlength=rows.size * (STARTS + 1))
        for at in (first, end)
    )
    return np.asarray((begun - ended).reshape(*first.shape[:2], -1).cumsum(-1)[..., :-1] / FLIGHTS)


def _entries_s(mean_mps: Array, off_m: Array, velocity: Array, entry_s: Array) -> Array:
    """Each flight enters when it has come as far along the course as the likeliest one must."""
    speed_mps = np.linalg.norm(mean_mps, axis=1, keepdims=True)
    ahead = (mean_mps / (speed_mps + 1e-12))[:, None]
    to_go_m = speed_mps * entry_s[:, None] - (off_m * ahead).sum(-1)
    entries_s = to_go_m.clip(0) / (velocity * ahead).sum(-1).clip(1e-6)
    # One that is inside, or comes from above, has no course to measure along.
    coursed = (speed_mps > 2 * TURN_MPS) & (entry_s[:, None] > 0)
    return np.where(coursed, entries_s, entry_s[:, None])
