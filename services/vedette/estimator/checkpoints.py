"""A track's whole past as one state: how tracks are born, repaired and caught up with."""

import math

import numpy as np

from vedette.arrays import Array, Records
from vedette.estimator.bank import NEVER_S, NO_SLOT, Bank
from vedette.estimator.geometry import apart2
from vedette.estimator.history import believe, restart, roll_back, slot_of
from vedette.estimator.imm import MODES, SLOT_S, coast
from vedette.estimator.small import clear
from vedette.estimator.triangulate import ACCELERATION_SIGMA_MPS2
from vedette.jit import kernel
from vedette.messages.fusion import UNKNOWN_HEIGHT_SIGMA_M

SLOT_NS = round(SLOT_S * 1e9)


@kernel
def _write(x: Array, P: Array, time_ns: int, starts: Records) -> None:
    """As a Cholesky factor, which stays a valid covariance whatever is rounded or received."""
    start, at = starts[0], 0
    start.time_ns = time_ns
    for i in range(9):
        start.state[i] = x[i]
        for j in range(i + 1):
            total = P[i, j]
            for k in range(j):
                total -= P[i, k] * P[j, k]
            P[i, j] = math.sqrt(max(total, 1e-9)) if i == j else total / P[j, j]
            start.root[at] = P[i, j]
            at += 1


@kernel
def _read(starts: Records, x: Array, P: Array) -> None:
    start = starts[0]
    for i in range(9):
        x[i] = start.state[i]
        for j in range(i + 1):
            total = 1e-9 if i == j else 0.0
            for k in range(j + 1):
                total += float(start.root[i * (i + 1) // 2 + k]) * start.root[j * (j + 1) // 2 + k]
            P[i, j] = P[j, i] = total


@kernel
def from_guess(guesses: Records, at: int, epoch_ns: int, starts: Records) -> None:
    """A fitted steady flight, carried to its newest look with the doubt that a turn adds."""
    guess, x, P = guesses[at], np.zeros(9), np.zeros((9, 9))
    for i in range(6):
        x[i] = guess.x[i]
        for j in range(6):
            P[i, j] = guess.P[i, j]
    P[6, 6] = P[7, 7] = ACCELERATION_SIGMA_MPS2**2
    P[8, 8] = ACCELERATION_SIGMA_MPS2**2 / 4
    number = slot_of(guess.newest_s)
    coast(x, P, number * SLOT_S - guess.time_s)
    _write(x, P, epoch_ns + number * SLOT_NS, starts)
    for mode in range(MODES):
        starts[0].mode_probability[mode] = 1.0 / MODES


@kernel
def from_track(bank: Bank, row: int, epoch_ns: int, starts: Records) -> None:
    track, start, x, P = bank.tracks[row], starts[0], np.empty(9), np.empty((9, 9))
    roll_back(track)
    number = max(track.newest, track.first)
    slot = believe(bank, row, number * SLOT_S, x, P)
    _write(x, P, epoch_ns + number * SLOT_NS, starts)
    start.label = track.label
    start.born_ns = epoch_ns + round(track.born_s * 1e9)
    start.expires_ns = epoch_ns + round(track.expires_s * 1e9)
    for mode in range(MODES):
        start.mode_probability[mode] = slot.mu[mode]


@kernel
def compare(bank: Bank, row: int, epoch_ns: int, starts: Records) -> tuple[float, float]:
    """A track against a start: their squared Mahalanobis distance, and ratio of variances."""
    x, P, mine_x, mine_P = np.empty(9), np.empty((9, 9)), np.empty(9), np.empty((9, 9))
    _read(starts, x, P)
    believe(bank, row, (starts[0].time_ns - epoch_ns) * 1e-9, mine_x, mine_P)
    ratio = (mine_P[0, 0] + mine_P[1, 1] + mine_P[2, 2]) / (P[0, 0] + P[1, 1] + P[2, 2])
    return apart2(x, P, mine_x, mine_P, 3, bank.linear[0]), ratio


@kernel
def take_up(bank: Bank, row: int, epoch_ns: int, starts: Records, fresh: bool) -> None:
    """Adopts a start's state. It shares history with ours, so it replaces and is never added."""
    track, start, x, P = bank.tracks[row], starts[0], np.empty(9), np.empty((9, 9))
    status, time_s = bank.status[0], (start.time_ns - epoch_ns) * 1e-9
    expires_s = (start.expires_ns - epoch_ns) * 1e-9
    _read(starts, x, P)
    if fresh:
        for slot in bank.slots[row]:
            slot.number = -NO_SLOT
        for seen in bank.seen[row]:
            seen.scan_s = seen.heard_s = seen.stored_s = NEVER_S
            seen.sure, seen.refused, seen.labels = 0, 0, 0.0
            for k in range(4):
                seen.residual[k] = seen.class_evidence[min(k, 2)] = 0.0
        clear(track.persistent_m2)
        track.first = track.newest = -NO_SLOT
        track.hearsay, track.aloof, track.sensed_s = 0, 0, NEVER_S
        track.crossed = track.ranged = 0
        track.started_s = status.now_s
        track.seen_s, track.fixed_s = time_s, min(status.now_s, expires_s - status.coast_s)
        track.height_s = time_s if P[2, 2] < (UNKNOWN_HEIGHT_SIGMA_M / 2) ** 2 else NEVER_S
        track.born_s, track.expires_s = (start.born_ns - epoch_ns) * 1e-9, NEVER_S
    track.expires_s = max(track.expires_s, expires_s)
    if slot_of(time_s) >= track.first:
        mu = np.empty(MODES)
        for mode in range(MODES):
            mu[mode] = start.mode_probability[mode]
        restart(bank, row, slot_of(time_s), x, P, mu)
