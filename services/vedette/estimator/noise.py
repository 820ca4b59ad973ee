"""Learns how noisy a sensor really is.

A sigma stated too large makes a filter lag in a turn, and one too small breaks tracks. Any node can
learn the first from the looks that tracks take. Only the sensor's own node sees the looks that
they miss, so it alone learns the second, and tells the others.
"""

import math

import numpy as np

from vedette.arrays import Record, Records
from vedette.estimator.bank import ANGLES, RATES, Bank
from vedette.estimator.channels import covers
from vedette.estimator.history import believe, emitted_s, variance_along
from vedette.estimator.measure import clearly_off, linearise, surprise
from vedette.jit import kernel
from vedette.messages.fusion import NOISIEST_DB

LEARNING = 0.01
DB = 4.34  # for a small rise, as a share
WIDEN_DB, EASE_DB = 1.0, -0.1  # for a scan in which every track has a near miss, or a plain one
NEAR_SIGMAS = 40.0
CHANCE = 0.02  # the most that a false look may have of falling as near


@kernel
def _raise(channel: Record, kind: int, by_db: float) -> None:
    channel.noisier_db[kind] = min(max(channel.noisier_db[kind] + by_db, 0.0), NOISIEST_DB)
    channel.told_db[kind] = int(channel.noisier_db[kind] + 0.5)


@kernel
def learn_from_hit(bank: Bank, slot: Record, seen: Record, look: Record) -> None:
    """From the misses in `bank.linear`. What changes from scan to scan is noise, and not bias."""
    channel, linear = bank.channels[look.channel], bank.linear[0]
    gain = LEARNING * min(max(10.0 * channel.period_s, 1.0), 8.0)
    for k in range(linear.count):
        kind, miss = linear.kind[k], linear.y[k] * math.sqrt(look.noise)
        change2 = 0.5 * (miss - seen.miss[k]) ** 2
        if kind == ANGLES:
            channel.scatter += gain * (min(miss**2, 9.0) - channel.scatter)
            channel.jitter += gain * (min(change2, 9.0) - channel.jitter)
        if channel.own and not channel.relays:  # one false broadcaster must not blur the others
            at, h = 3 if kind == RATES else 0, linear.H[k]
            doubt = look.noise * variance_along(slot, at, h[at], h[at + 1], h[at + 2])
            _raise(channel, kind, DB * gain * (min(change2 / (1.3 + 1.5 * doubt), 6.0) - 1.0))


@kernel
def learn_from_misses(bank: Bank, index: int, strays: Records, clutter: float) -> None:
    """After a scan, from the tracks that got no look and the looks that nothing explains.

    If those lie nearer to each other than chance would put them, the gate is too narrow.
    """
    channel, linear, scan_s = bank.channels[index], bank.linear[0], strays[0].scan_s
    votes, nearest, expected = np.zeros(3), np.zeros(3), 0
    for row in range(bank.status[0].top):
        track = bank.tracks[row]
        if track.label == 0 or track.hearsay or not covers(channel, track.mean):
            continue
        expected += 1
        if bank.seen[row, index].scan_s == scan_s:
            continue
        x, P, least = linear.x, linear.P, NEAR_SIGMAS**2
        believe(bank, row, emitted_s(bank, row, channel, scan_s), x, P)
        nearest[:] = EASE_DB
        for look in strays:
            if clearly_off(look, channel, x, P[0, 0] + P[1, 1] + P[2, 2], NEAR_SIGMAS):
                continue
            linearise(look, channel, x, 0.0, linear)
            d2, log_det = surprise(linear, P)
            cells = (4.0 * d2) ** (linear.count / 2) * math.exp(log_det / 2)
            if d2 < least and cells * clutter < CHANCE * linear.cells:
                least, nearest[:] = d2, EASE_DB
                for k in range(linear.count):  # as `surprise` has left them
                    if linear.y[k] ** 2 > 9.0 * linear.S[k, k]:
                        nearest[linear.kind[k]] = WIDEN_DB
        for kind in range(3):
            votes[kind] += nearest[kind]
    for kind in range(3 if expected and not channel.relays else 0):
        _raise(channel, kind, votes[kind] / expected)
