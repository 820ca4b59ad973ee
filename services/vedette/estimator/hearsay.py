"""Kernels for broadcast positions, and for tracks of hearsay: those that only broadcasts fix.

Anyone can broadcast anything. So a track of hearsay only borrows a sensor's bearings: they do not
steer it, and can still start another track, which then has the better right to them. It takes none
at all while it is vague or one of a flood. What sensors see then starts a track of its own, and the
two merge if they fly together.
"""

import numpy as np

from vedette.arrays import Array, Records
from vedette.estimator.absorb import absorb, on_time
from vedette.estimator.associate import pack_report
from vedette.estimator.bank import AIRCRAFT, DRONE, NEVER_S, OPEN, VAGUE, Bank
from vedette.estimator.channels import note_scan, range_m, recent_s
from vedette.estimator.geometry import rays_fix
from vedette.estimator.history import believe, guess, nearest_slot
from vedette.estimator.measure import gives_position, linearise, surprise, unpack
from vedette.estimator.small import add, clear, norm
from vedette.jit import kernel

SENSED_S = 10.0  # a track that sensors have not fixed for this long is hearsay
FRESH_S = 0.3  # one fix has no speed, so it places a track only for this long
LOOSE = 3.0  # a fix that states this many times its sensor's sigma would fit any target nearby
REACH_M = 3000.0
KEEP_D2 = 36.0  # squared Mahalanobis distance within which a broadcast stays with its track


@kernel
def weigh_hearsay(bank: Bank, row: int) -> None:
    """Sets a track's `hearsay` and `aloof`, and counts it."""
    track, status = bank.tracks[row], bank.status[0]
    placed, relayed, lead, rays, total_m, A = False, False, 0.0, 0, 0.0, bank.linear[0].S
    clear(A)
    for index, channel in enumerate(bank.channels):
        seen = bank.seen[row, index]
        age_s = status.now_s - seen.stored_s
        if channel.relays and seen.scan_s > NEVER_S:
            relayed, lead = True, lead + seen.class_evidence[2] - seen.class_evidence[0]
            lasts_s = recent_s(channel) if seen.sure > 1 or seen.steady else FRESH_S
            placed |= (
                age_s < lasts_s and seen.information[0, 0] * (LOOSE * channel.sigma_m) ** 2 >= 1
            )
        elif age_s < recent_s(channel) and gives_position(seen.form):
            track.sensed_s = status.now_s
        elif age_s < recent_s(channel) and seen.steady:
            rays, total_m = rays + 1, total_m + range_m(channel, track.mean)
            add(A, seen.information, 1.0)
    if rays_fix(A, rays, total_m):
        track.sensed_s = status.now_s
    sensed = status.now_s - track.sensed_s < SENSED_S or not relayed
    track.hearsay = 0 if sensed else AIRCRAFT if lead > 0.0 else DRONE
    track.aloof = VAGUE if track.hearsay and not placed else OPEN
    status.hearsay[track.hearsay] += 1


@kernel
def read_broadcast(
    bank: Bank,
    now_s: float,
    scan_s: float,
    rows: Records,
    reports: Records,
    looks: Records,
    fits: Array,
) -> int:
    """Reads the first row into the first report and look. Returns -1 if it cannot be used.

    Otherwise it returns how many tracks could have sent it, and lists them in `fits`: a cost, the
    track's row, the squared Mahalanobis distance, and the level distance if either is vague.
    """
    status, channel, look = bank.status[0], bank.channels[rows[0].sensor], looks[0]
    linear, count = bank.linear[0], 0
    status.now_s = now_s
    if not on_time(status, channel, scan_s, 1):
        return -1
    note_scan(channel, scan_s)
    pack_report(rows[0], False, reports[0])
    if not unpack(reports[0], channel, look):
        status.unusable += 1
        return -1
    look.channel, look.scan_s, look.heard_s = rows[0].sensor, scan_s, now_s
    x, P, stated_m = linear.x, linear.P, look.sigma_m
    held_m = min(stated_m, LOOSE * channel.sigma_m)  # against a track that sensors see
    for row in range(status.top):
        track = bank.tracks[row]
        if track.label == 0:
            continue
        guess(nearest_slot(bank, row, scan_s), scan_s, x)
        if not norm(look.z[0] - x[0], look.z[1] - x[1], 0.0) < REACH_M:
            continue
        believe(bank, row, scan_s, x, P)
        add(P, track.persistent_m2, 1.0)
        look.sigma_m = stated_m if track.aloof or track.hearsay else held_m
        linearise(look, channel, x, 0.0, linear)
        look.sigma_m = stated_m
        d2, log_det = surprise(linear, P)
        if d2 < KEEP_D2:
            vague = track.aloof == VAGUE or (track.hearsay and stated_m > held_m)
            level_m = np.hypot(look.z[0] - x[0], look.z[1] - x[1]) if vague else 0.0
            fit, count = fits[count], count + 1
            fit[0], fit[1], fit[2], fit[3] = d2 + log_det, row, d2, level_m
    return count


@kernel
def give_broadcast(bank: Bank, reports: Records, looks: Records, label: int) -> None:
    reports[0].label = looks[0].label = label
    absorb(bank, looks, 0)
