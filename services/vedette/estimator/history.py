"""Each track's recent past, and rollback and replay over it.

A late look goes into the slot in which it happened and marks it dirty; the filter replays from
there when the track is next read. Sound is a second late, so replays that deep wait for upkeep.
"""

import math

from vedette.arrays import Array, Record
from vedette.estimator.bank import NO_SLOT, Bank
from vedette.estimator.channels import range_m
from vedette.estimator.imm import MODES, SLOT_S, add_row, coast, combine, step
from vedette.jit import kernel

SHALLOW_SLOTS = 5
HEIGHT_MEMORY_S = 10.0


@kernel
def slot_of(time_s: float) -> int:
    return math.floor(time_s / SLOT_S + 0.5)


@kernel
def _open(track: Record, slot: Record, number: int, length: int) -> None:
    """Gives a place in the ring to a new slot."""
    if slot.number != number:
        slot.number = number
        for i in range(6):
            for j in range(7):
                slot.rows[i, j] = 0.0
        track.first = max(track.first, number - length + 1)


@kernel
def advance(bank: Bank, row: int, number: int) -> None:
    """Brings a track's states up to date, as far as one slot."""
    track, slots, model = bank.tracks[row], bank.slots, bank.model[0]
    length = slots.shape[1]
    while track.valid < number:
        before = slots[row, track.valid % length]
        track.valid += 1
        slot = slots[row, track.valid % length]
        _open(track, slot, track.valid, length)
        step(model, before, slot, track.valid * SLOT_S > track.height_s + HEIGHT_MEMORY_S)
    track.reached = max(track.reached, track.valid)


@kernel
def roll_back(track: Record) -> None:
    """Lets the next read replay for the looks that came very late."""
    track.valid = max(min(track.valid, track.late - 1), track.first)
    track.late = NO_SLOT


@kernel
def restart(bank: Bank, row: int, number: int, x: Array, P: Array, mu: Array) -> None:
    """Gives a track a state that stands for all of its past, up to one slot."""
    track, length = bank.tracks[row], bank.slots.shape[1]
    slot = bank.slots[row, number % length]
    _open(track, slot, number, length)
    track.first = track.valid = track.reached = number
    track.newest, track.late = max(track.newest, number), NO_SLOT
    for mode in range(MODES):
        slot.mu[mode] = mu[mode]
        for i in range(9):
            slot.x[mode, i] = slot.mean[i] = x[i]
            for j in range(9):
                slot.P[mode, i, j] = P[i, j]


@kernel
def nearest_slot(bank: Bank, row: int, time_s: float) -> Record:
    """The closest slot that has a state, even a stale one."""
    track = bank.tracks[row]
    number = min(max(slot_of(time_s), track.first), track.reached)
    return bank.slots[row, number % bank.slots.shape[1]]


@kernel
def guess(slot: Record, time_s: float, x: Array) -> None:
    """Position and velocity at a time near a slot."""
    dt_s = time_s - slot.number * SLOT_S
    push_s = min(max(dt_s, -0.5), 0.5)  # an acceleration does not last
    for p in range(3):
        x[p] = slot.mean[p] + dt_s * (slot.mean[p + 3] + 0.5 * push_s * slot.mean[p + 6])
        x[p + 3] = slot.mean[p + 3] + push_s * slot.mean[p + 6]


@kernel
def variance_along(slot: Record, at: int, east: float, north: float, up: float) -> float:
    """Of position if `at` is 0, and of velocity if it is 3."""
    total, P, e, n, u = 0.0, slot.P, at, at + 1, at + 2
    for m in range(MODES):
        square = east**2 * P[m, e, e] + north**2 * P[m, n, n] + up**2 * P[m, u, u]
        cross = east * (north * P[m, e, n] + up * P[m, e, u]) + north * up * P[m, n, u]
        total += slot.mu[m] * (square + 2.0 * cross)
    return float(total)


@kernel
def emitted_s(bank: Bank, row: int, channel: Record, scan_s: float) -> float:
    """When the signal that reached a sensor at `scan_s` left the track."""
    time_s, x = scan_s, bank.linear[0].x
    if channel.slowness_spm > 0.0:
        for _ in range(3):
            guess(nearest_slot(bank, row, time_s), time_s, x)
            time_s = scan_s - channel.slowness_spm * range_m(channel, x)
    return time_s


@kernel
def believe(bank: Bank, row: int, time_s: float, x: Array, P: Array) -> Record:
    """Fills in a track's six or nine states at a time, replaying if need be. Returns the slot."""
    advance(bank, row, slot_of(time_s))
    slot = nearest_slot(bank, row, time_s)
    combine(slot, P)
    for i in range(len(P)):
        x[i] = slot.mean[i]
    coast(x, P, time_s - slot.number * SLOT_S)
    return slot


@kernel
def inform(bank: Bank, row: int, time_s: float, measurement: Array) -> None:
    """Adds one row, about position and velocity at `time_s`, to the slot that holds that time."""
    track, length, number = bank.tracks[row], bank.slots.shape[1], slot_of(time_s)
    if number <= track.first:
        return
    if number - track.valid >= length:
        advance(bank, row, number - 1)
    slot = bank.slots[row, number % length]
    _open(track, slot, number, length)
    for p in range(3):
        measurement[p + 3] += (time_s - number * SLOT_S) * measurement[p]
    add_row(slot, measurement)
    track.newest = max(track.newest, number)
    if track.valid - number < SHALLOW_SLOTS and track.reached - number < 2 * SHALLOW_SLOTS:
        track.valid = min(track.valid, number - 1)
    elif number <= track.valid:
        track.late = min(track.late, number)
