"""Fits one steady flight to a set of strands, and scores the claim that they are one target."""

import math
from typing import NamedTuple

import numpy as np

from vedette.arrays import Record, Records
from vedette.estimator.bank import AZIMUTH, ELEVATION, HEIGHT, PLACE, Bank, record
from vedette.estimator.channels import range_m
from vedette.estimator.imm import UNKNOWN_CLIMB_SIGMA_MPS
from vedette.estimator.measure import linearise
from vedette.estimator.small import clear, invert, norm
from vedette.jit import kernel
from vedette.messages.fusion import UNKNOWN_HEIGHT_SIGMA_M

MAX_MEMBERS = 64
ACCELERATION_SIGMA_MPS2 = 4.0
SPEED_SIGMA_MPS = 35.0
CLIMB_SIGMA_MPS = 8.0
USUAL_HEIGHT_M = 60.0  # above the sensor; only the middle of a wide prior
AIRSPACE_M3 = 1e8
TAIL = 6.0  # degrees of freedom of the Student's t that a strand's misfit is judged by
WORST_SIGMAS = 3.0

# A hypothesis that some strands, one for each channel at most, are one target.
GUESS = record(
    count="i8",
    members=("i2", MAX_MEMBERS),
    information=("f4", MAX_MEMBERS),
    gain=("f4", MAX_MEMBERS),
    key=("u1", MAX_MEMBERS),  # the members that decide where it is
    time_s="f8",
    spread_s2="f8",  # knots this far from time_s, squared, lie on the path even if it bends
    newest_s="f8",
    x=("f8", 6),
    P=("f8", (6, 6)),
    A=("f8", (3, 3)),  # the information in one look by each member
    range_m="f8",
    spare="i8",  # measurements beyond those that a position needs
    score="f8",  # log odds against the strands being unrelated
    misfit="f8",
    worth="f8",  # the score from key members alone
    packed="i8",
    incumbent="i8",  # the track that holds these strands now, or -1
    twin="i8",  # a track that is in the same place, or -1
    verdict="i8",
)


class Pool(NamedTuple):
    strands: Records
    knots: Records  # strand, knot
    guesses: Records


@kernel
def linearise_knot(bank: Bank, guess: Record, knot: Record) -> None:
    """The knot's rows about the guess's own position and velocity, into `bank.linear`."""
    channel, linear = bank.channels[knot.channel], bank.linear[0]
    dt_s = knot.scan_s - guess.time_s
    for _ in range(2 if channel.slowness_spm > 0.0 else 0):
        for p in range(3):
            linear.x[p] = guess.x[p] + dt_s * guess.x[p + 3]
        dt_s = knot.scan_s - guess.time_s - channel.slowness_spm * range_m(channel, linear.x)
    for p in range(3):
        linear.x[p], linear.x[p + 3] = guess.x[p] + dt_s * guess.x[p + 3], guess.x[p + 3]
    bend_m = 0.5 * ACCELERATION_SIGMA_MPS2 * (dt_s**2 - guess.spread_s2)
    linearise(knot, channel, linear.x, bend_m, linear)
    for k in range(linear.count):
        for p in range(3):
            linear.H[k, p + 3] += dt_s * linear.H[k, p]


@kernel
def _iterate(bank: Bank, pool: Pool, guess: Record) -> float:
    """One Gauss-Newton step. Scores the state that it started from; returns its size squared."""
    linear, P, x = bank.linear[0], guess.P, guess.x
    pull, H = linear.w, linear.H
    for i in range(6):
        pull[i] = 0.0
        for j in range(6):
            P[i, j] = 0.0
    clear(guess.A)
    guess.score, guess.misfit, guess.range_m, guess.spare = 0.0, 0.0, 0.0, 0
    guess.newest_s, forms, worst = -np.inf, 0, 0.0
    for member in range(guess.count):
        strand = pool.strands[guess.members[member]]
        channel, chi2, noise = bank.channels[strand.channel], 0.0, 1.0
        for at in range(strand.knots):
            knot = pool.knots[guess.members[member], at]
            linearise_knot(bank, guess, knot)
            noise = knot.noise
            for k in range(linear.count):
                chi2 += linear.y[k] ** 2
                for i in range(6):
                    pull[i] += H[k, i] * linear.y[k]
                    for j in range(6):
                        P[i, j] += H[k, i] * H[k, j]
        guess.information[member] = 0.0
        for k in range(linear.count):
            for i in range(3):
                guess.information[member] += H[k, i] ** 2 * noise
                for j in range(3):
                    guess.A[i, j] += H[k, i] * H[k, j] * noise
        rows = linear.count * strand.knots
        cost = 0.5 * (TAIL + rows) * math.log(1.0 + chi2 / TAIL)
        reach = linear.range_m / channel.max_range_m
        guess.gain[member] = math.log(linear.cells / strand.peers) - 0.92 * linear.count - cost
        guess.score += guess.gain[member]
        guess.score -= 3.0 * min(max(reach - 1.1, 0.0) * 10.0, 1.0)
        guess.misfit = max(guess.misfit, chi2 / rows)
        worst = max(worst, chi2 / rows * min(noise, 1.0) / WORST_SIGMAS**2)
        guess.range_m += linear.range_m / guess.count
        guess.spare += linear.count
        guess.newest_s = max(guess.newest_s, strand.last_s - channel.slowness_spm * linear.range_m)
        forms |= strand.form

    has_height = forms & (ELEVATION | HEIGHT) != 0
    guess.spare -= 3 if has_height else 2
    climb_mps = CLIMB_SIGMA_MPS if has_height else UNKNOWN_CLIMB_SIGMA_MPS
    for p in range(3):
        weight = (climb_mps if p == 2 else SPEED_SIGMA_MPS) ** -2
        P[p, p] += 1e-9
        P[p + 3, p + 3] += weight
        pull[p + 3] -= weight * x[p + 3]
        guess.score -= 0.5 * weight * x[p + 3] ** 2 if guess.count > 1 else 0.0
    if not has_height:
        usual_m = bank.channels[pool.strands[guess.members[0]].channel].position_m[2]
        P[2, 2] += UNKNOWN_HEIGHT_SIGMA_M**-2
        pull[2] += (usual_m + USUAL_HEIGHT_M - x[2]) * UNKNOWN_HEIGHT_SIGMA_M**-2
    if math.isnan(invert(P)):
        return np.nan

    size2, move = 0.0, linear.v
    for i in range(6):
        move[i] = 0.0
        for j in range(6):
            move[i] += P[i, j] * pull[j]
        size2 += move[i] * pull[i]
    stride = min(0.6 * guess.range_m / max(norm(move[0], move[1], move[2]), 1e-9), 1.0)
    for i in range(6):
        x[i] += stride * move[i]
    volume = (
        P[0, 0] * (P[1, 1] * P[2, 2] - P[1, 2] ** 2)
        - P[0, 1] * (P[0, 1] * P[2, 2] - P[1, 2] * P[0, 2])
        + P[0, 2] * (P[0, 1] * P[1, 2] - P[1, 1] * P[0, 2])
    )
    guess.score += 0.5 * math.log(max(volume, 1e-30)) + 2.76 - math.log(AIRSPACE_M3)
    if worst > 1.0:
        guess.score -= 1e3
    return size2


@kernel
def fit(bank: Bank, pool: Pool, guess: Record) -> bool:
    """Refines the guess from where it stands. False if its members cannot be one target."""
    for _ in range(12):
        size2 = _iterate(bank, pool, guess)
        if not size2 >= 0.3:
            return bool(size2 >= 0.0 and guess.score > -500.0)
    return False


@kernel
def middle_s(pool: Pool, index: int) -> float:
    strand = pool.strands[index]
    return float(strand.first_s + strand.t / strand.looks)


@kernel
def place(bank: Bank, pool: Pool, index: int, distance_m: float, guess: Record) -> None:
    """Starts a guess with one member: where it says, or at a distance along its ray."""
    knot, last = pool.knots[index, 0], pool.knots[index, pool.strands[index].knots - 1]
    channel = bank.channels[knot.channel]
    guess.count, guess.members[0], guess.incumbent, guess.twin = 1, index, -1, -1
    guess.spread_s2 = pool.strands[index].spread_s2
    guess.time_s = middle_s(pool, index) - channel.slowness_spm * distance_m
    for p in range(3):
        guess.x[p], guess.x[p + 3] = channel.position_m[p], 0.0
        if knot.form & AZIMUTH:
            guess.x[p] += distance_m * (knot.ray[p] + last.ray[p]) / 2
        elif knot.form & PLACE and (p < 2 or knot.form & HEIGHT):
            guess.x[p] = (knot.z[p] + last.z[p]) / 2
    if not knot.form & (ELEVATION | HEIGHT):
        guess.x[2] += USUAL_HEIGHT_M


@kernel
def _ray(pool: Pool, index: int, time_s: float, level: bool) -> tuple[float, float, float, float]:
    """A strand's direction at a time, and for how long it was carried with no known rate."""
    a, b = pool.knots[index, 0], pool.knots[index, pool.strands[index].knots - 1]
    share = (time_s - a.scan_s) / (b.scan_s - a.scan_s) if b.scan_s > a.scan_s else 0.0
    share = min(max(share, -1.0), 2.0)
    east, north = (
        a.ray[0] + share * (b.ray[0] - a.ray[0]),
        a.ray[1] + share * (b.ray[1] - a.ray[1]),
    )
    up = 0.0 if level else a.ray[2] + share * (b.ray[2] - a.ray[2])
    length = max(norm(east, north, up), 1e-9)
    stale_s = abs(time_s - a.scan_s - share * (b.scan_s - a.scan_s))
    return east / length, north / length, up / length, stale_s


@kernel
def crossing_m(bank: Bank, pool: Pool, a: int, b: int) -> float:
    """How far along strand a's ray it meets b's, or 0 if they pass too far apart or never meet."""
    one, two = pool.knots[a, 0], pool.knots[b, 0]
    first, second = bank.channels[one.channel], bank.channels[two.channel]
    level = not one.form & two.form & ELEVATION
    time_s = max(middle_s(pool, a), middle_s(pool, b))
    ue, un, uu, stale_a_s = _ray(pool, a, time_s, level)
    ve, vn, vu, stale_b_s = _ray(pool, b, time_s, level)
    de, dn = second.position_m[0] - first.position_m[0], second.position_m[1] - first.position_m[1]
    du = 0.0 if level else second.position_m[2] - first.position_m[2]
    cos, ud, vd = (
        ue * ve + un * vn + uu * vu,
        ue * de + un * dn + uu * du,
        ve * de + vn * dn + vu * du,
    )
    sin2 = max(1.0 - cos * cos, 1e-12)
    a_m, b_m = (ud - cos * vd) / sin2, (cos * ud - vd) / sin2
    if not (1.0 < a_m < 4.0 * first.max_range_m and 1.0 < b_m < 4.0 * second.max_range_m):
        return 0.0
    miss_m = norm(a_m * ue - b_m * ve - de, a_m * un - b_m * vn - dn, a_m * uu - b_m * vu - du)
    lag_s = abs(first.slowness_spm * a_m - second.slowness_spm * b_m) + stale_a_s + stale_b_s
    allowed_m = 4.5 * norm(one.sigma_rad * a_m, two.sigma_rad * b_m, 0.1) + 30.0 * lag_s
    if miss_m > allowed_m:
        return 0.0
    return float(a_m / max(norm(one.ray[0], one.ray[1], 0.0), 0.05) if level else a_m)
