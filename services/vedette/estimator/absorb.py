"""Takes labelled looks, this node's and the others' alike, into the store and into their tracks."""

import math

import numpy as np

from vedette.arrays import Array, Ints, Record, Records
from vedette.estimator.bank import (
    ANGLES,
    AZIMUTH,
    ELEVATION,
    FUTURE_S,
    HEIGHT,
    LOOK,
    PATH,
    RECENT_SCANS,
    UNKNOWN,
    Bank,
)
from vedette.estimator.channels import recent_s
from vedette.estimator.history import (
    HEIGHT_MEMORY_S,
    emitted_s,
    guess,
    inform,
    nearest_slot,
    variance_along,
)
from vedette.estimator.imm import SLOT_S, coast, combine
from vedette.estimator.measure import gives_position, linearise, pull_on, surprise, unpack
from vedette.estimator.noise import learn_from_hit
from vedette.estimator.small import norm
from vedette.jit import kernel
from vedette.messages.fusion import UNKNOWN_HEIGHT_SIGMA_M
from vedette.messages.picture import CLASS_HALF_LIFE_S

CHAIN_EVIDENCE = 4.0  # log odds from which a chain is worth pairing
FULL_EVIDENCE = 60.0
SURE_NOISE = 3.3  # a look that is claimed with more doubt than this proves nothing
BARE_BEARING_NOISE = 6.0  # a radio bearing is mostly bias, which must not drag a radar's track
RANGE_BLUR = 0.1  # for one look a second
WILD_SIGMAS = 6.0
INSISTENCE = 6
ALIKE_SHARE = 0.25  # of a miss: how much the next may differ, beyond noise
LEAST_SCATTER = 0.1


@kernel
def row_of(labels: Ints, label: int) -> int:
    low, high = 0, labels.shape[1]
    while low < high:
        middle = (low + high) // 2
        if labels[0, middle] < label:
            low = middle + 1
        else:
            high = middle
    return int(labels[1, low]) if low < labels.shape[1] and labels[0, low] == label else UNKNOWN


@kernel
def weigh_class(evidence: Array, labels: float, look: Record, elapsed_s: float) -> float:
    """Fades the sum of log likelihoods and adds the look's label. Returns the faded count."""
    if labels > 0.0 and elapsed_s > 0.0:
        fade = 0.5 ** (elapsed_s / CLASS_HALF_LIFE_S)
        labels *= fade
        for kind in range(3):
            evidence[kind] *= fade
    if look.class_index < 0:
        return labels
    right = min(max(look.confidence, 1 / 3), 0.95)  # no detector is as sure as it says
    for kind in range(3):
        chance = right if kind == look.class_index else (1.0 - right) / 2
        evidence[kind] += math.log(chance) / look.noise
    return float(labels + 1.0 / look.noise)


@kernel
def note_geometry(seen: Record, look: Record, linear: Record) -> None:
    for i in range(3):
        seen.ray[i] = look.ray[i]
        for j in range(3):
            total = 0.0
            for k in range(linear.count):
                total += linear.H[k, i] * linear.H[k, j]
            seen.information[i, j] = total * look.noise


@kernel
def _note(track: Record, seen: Record, look: Record, linear: Record, channel: Record) -> None:
    elapsed_s = look.scan_s - seen.scan_s
    seen.labels = weigh_class(seen.class_evidence, seen.labels, look, elapsed_s)
    gain = min(max(channel.period_s, 0.08), 0.25) / look.noise
    for k in range(linear.count):
        seen.residual[k] += gain * (linear.y[k] - seen.residual[k])
        seen.miss[k] = linear.y[k] * math.sqrt(look.noise)
    if look.noise < SURE_NOISE:
        seen.sure_s[seen.sure % RECENT_SCANS] = look.scan_s
        seen.sure += 1
    if look.form & (ELEVATION | HEIGHT):
        track.height_s = max(track.height_s, look.scan_s)
    track.seen_s = max(track.seen_s, look.scan_s)
    if elapsed_s > 0.0:
        seen.scan_s, seen.form, seen.steady = look.scan_s, look.form, elapsed_s < recent_s(channel)
        seen.heard_s, seen.stored_s = look.heard_s, look.stored_s
        note_geometry(seen, look, linear)


@kernel
def _move_closer(slot: Record, linear: Record) -> None:
    """Moves `linear.x` to where the look would put it, for a second, better linearisation."""
    H, P, x, g, moved = linear.H, linear.P, linear.x, linear.v, linear.w
    combine(slot, P)
    moved[0] = moved[1] = moved[2] = 0.0
    for k in range(linear.count):
        y, s = linear.y[k], 1.0
        for i in range(3):
            g[i] = P[i, 0] * H[k, 0] + P[i, 1] * H[k, 1] + P[i, 2] * H[k, 2]
            y -= H[k, i] * moved[i]
            s += H[k, i] * g[i]
        for i in range(3):
            moved[i] += g[i] * y / s
            for j in range(3):
                P[i, j] -= g[i] * g[j] / s
    for i in range(3):
        x[i] += moved[i]


@kernel
def _blur_m(slot: Record, look: Record, channel: Record, range_m: float) -> float:
    """How much to blunt a bearing that no other as sharp crosses.

    Otherwise each new linearisation invents a little range information, and a camera beside a slow
    radar drags the track in towards itself, where any swerve needs less acceleration.
    """
    along_m = math.sqrt(max(variance_along(slot, 0, look.ray[0], look.ray[1], look.ray[2]), 0.0))
    excess_m = max(along_m - look.sigma_rad * range_m - 0.5, 0.0)
    return float(RANGE_BLUR * excess_m / math.sqrt(max(channel.period_s, 0.01)))


@kernel
def linearise_on(bank: Bank, row: int, look: Record) -> float:
    """Linearises a look about a track, into `bank.linear`. Returns when it left the target."""
    channel, linear = bank.channels[look.channel], bank.linear[0]
    time_s = emitted_s(bank, row, channel, look.scan_s)
    slot = nearest_slot(bank, row, time_s)
    guess(slot, time_s, linear.x)
    linearise(look, channel, linear.x, 0.0, linear)
    if slot.P[1, 0, 0] + slot.P[1, 1, 1] + slot.P[1, 2, 2] > (0.05 * linear.range_m) ** 2:
        _move_closer(slot, linear)
        linearise(look, channel, linear.x, 0.0, linear)
    blunted = look.form & AZIMUTH and not bank.tracks[row].crossed
    linear.blur_m = _blur_m(slot, look, channel, linear.range_m) if blunted else 0.0
    if bank.tracks[row].hearsay and not gives_position(look.form):
        linear.blur_m = np.inf  # the bearing may be of something else, so it does not steer
    if look.form == PATH and time_s > bank.tracks[row].height_s + HEIGHT_MEMORY_S:
        # Receivers on the ground cannot tell height, though a linear model would claim to.
        scale = 1.0 / math.sqrt(1.0 + (linear.H[0, 2] * UNKNOWN_HEIGHT_SIGMA_M) ** 2)
        linear.y[0], linear.H[0, 2] = scale * linear.y[0], 0.0
        linear.H[0, 0], linear.H[0, 1] = scale * linear.H[0, 0], scale * linear.H[0, 1]
    return time_s


@kernel
def measurement_row(linear: Record, k: int, channel: Record, look: Record) -> Array:
    """Row k as h . x = z, in scratch space."""
    out: Array = linear.v
    trust = 1.0
    if linear.kind[k] == ANGLES:
        blur = linear.blur_m * norm(linear.H[k, 0], linear.H[k, 1], linear.H[k, 2])
        trust /= math.sqrt(min(max(channel.scatter, LEAST_SCATTER), 1.0) + blur**2)
    out[6] = trust * (linear.y[k] + pull_on(look, k))
    for i in range(6):
        out[i] = trust * linear.H[k, i]
        out[6] += out[i] * linear.x[i]
    return out


@kernel
def _wild(slot: Record, time_s: float, linear: Record) -> bool:
    y = linear.y
    first, second, third, fourth, miss2 = y[0], y[1], y[2], y[3], 0.0
    for k in range(linear.count):
        miss2 += y[k] ** 2
    if miss2 < WILD_SIGMAS**2:
        return False
    combine(slot, linear.P)
    coast(linear.w, linear.P, time_s - slot.number * SLOT_S)
    d2 = surprise(linear, linear.P)[0]
    y[0], y[1], y[2], y[3] = first, second, third, fourth
    return d2 > WILD_SIGMAS**2


@kernel
def _borne_out(bank: Bank, row: int, look: Record) -> bool:
    """Whether some other sensor of another node still fits this track."""
    for index, channel in enumerate(bank.channels):
        seen = bank.seen[row, index]
        fits = seen.refused == 0 and look.scan_s - seen.scan_s < recent_s(channel)
        if fits and seen.steady and not channel.own and index != look.channel:
            return True
    return False


@kernel
def _insists(bank: Bank, row: int, look: Record) -> bool:
    """Counts a wild look. Mistaken labels scatter, so against a sound track only like ones add."""
    seen, linear = bank.seen[row, look.channel], bank.linear[0]
    miss2 = change2 = 0.0
    for k in range(linear.count):
        miss = linear.y[k] * math.sqrt(look.noise)
        miss2, change2 = miss2 + miss**2, change2 + (miss - seen.miss[k]) ** 2
        seen.miss[k] = miss
    alike = change2 < WILD_SIGMAS**2 + ALIKE_SHARE**2 * miss2
    seen.refused = seen.refused + 1 if alike or not _borne_out(bank, row, look) else 1
    return bool(seen.refused >= INSISTENCE)


@kernel
def _apply(bank: Bank, row: int, look: Record) -> None:
    track, seen, linear = bank.tracks[row], bank.seen[row, look.channel], bank.linear[0]
    look.applied = track.serial
    if seen.scan_s == look.scan_s:  # one look for each scan and track, even across a merge
        return
    if look.form == AZIMUTH and track.ranged:
        look.noise = max(look.noise, BARE_BEARING_NOISE)
    time_s = linearise_on(bank, row, look)
    channel, slot = bank.channels[look.channel], nearest_slot(bank, row, time_s)
    # Another node's label may be a mistake. But if it insists, our own state is the more suspect.
    if not channel.own and _wild(slot, time_s, linear):
        if not _insists(bank, row, look):
            bank.status[0].implausible += 1
            return
    else:
        seen.refused = 0
    follows = 0.0 < look.scan_s - seen.scan_s < 1.5 * channel.period_s
    if follows and look.form == seen.form and look.noise < SURE_NOISE:
        learn_from_hit(bank, slot, seen, look)
    _note(track, seen, look, linear, channel)
    if bank.status[0].direct:
        for k in range(linear.count):
            inform(bank, row, time_s, measurement_row(linear, k, channel, look))


@kernel
def on_time(status: Record, channel: Record, scan_s: float, count: int) -> bool:
    late_s = status.now_s - scan_s
    timely = -FUTURE_S <= late_s <= status.window_s
    channel.mistimed += 0.15 * (1.0 - timely - channel.mistimed)
    if not timely:
        channel.late_s = late_s
        status.too_old += count * (late_s > 0.0)
        status.too_new += count * (late_s < 0.0)
    return bool(timely)


@kernel
def absorb(bank: Bank, looks: Records, index: int) -> None:
    """Stores one look, and applies it if we know its track. If not, `adopt` may later."""
    status = bank.status[0]
    place = status.stored % len(bank.looks)
    if status.stored - status.oldest == len(bank.looks):
        status.oldest += 1
        status.crowded |= bank.looks[place].stored_s > status.now_s - status.memory_s
    status.stored += 1
    bank.looks[place] = looks[index]
    look = bank.looks[place]
    look.stored_s = status.now_s
    row = row_of(bank.labels, look.label)
    if row >= 0:
        _apply(bank, row, look)
    elif look.label < 0:
        status.growing |= CHAIN_EVIDENCE <= look.evidence < FULL_EVIDENCE
    if look.label > 0 and (row < 0 or bank.tracks[row].label != look.label):
        place = status.strangers % len(status.stranger)
        status.stranger[place, 0], status.stranger[place, 1] = look.label, look.channel
        status.strangers += 1


@kernel
def take_reports(bank: Bank, now_s: float, reports: Records, scans: Array) -> None:
    """Other nodes' contributions. `scans` has five numbers for each in turn.

    They are its channel, time and count of reports, its delay at its origin, and its real period.
    """
    status, looks, end = bank.status[0], np.zeros(1, LOOK), 0
    status.now_s = now_s
    for scan in range(0, len(scans), 5):
        channel, scan_s, count = int(scans[scan]), scans[scan + 1], int(scans[scan + 2])
        end += count
        if not on_time(status, bank.channels[channel], scan_s, count):
            continue
        # We hear only some of its scans, so its own node must tell us its period.
        bank.channels[channel].period_s = scans[scan + 4] or bank.channels[channel].stated_period_s
        bank.channels[channel].scan_s = max(bank.channels[channel].scan_s, scan_s)
        looks[0].channel, looks[0].scan_s = channel, scan_s
        looks[0].heard_s = min(scan_s + scans[scan + 3], now_s)
        for index in range(end - count, end):
            if unpack(reports[index], bank.channels[channel], looks[0]):
                absorb(bank, looks, 0)
            else:
                status.unusable += 1


@kernel
def first_stored_since(bank: Bank, since_s: float) -> int:
    """The serial number of the oldest look that arrived after a time."""
    high = bank.status[0].stored
    low = bank.status[0].oldest
    while low < high:
        middle = (low + high) // 2
        if bank.looks[middle % len(bank.looks)].stored_s < since_s:
            low = middle + 1
        else:
            high = middle
    return int(low)


@kernel
def adopt(bank: Bank) -> None:
    """Applies the stored looks whose label has come to mean a track that they are not yet in."""
    status = bank.status[0]
    for serial in range(first_stored_since(bank, status.now_s - status.memory_s), status.stored):
        look = bank.looks[serial % len(bank.looks)]
        row = row_of(bank.labels, look.label)
        if row >= 0 and look.applied != bank.tracks[row].serial:
            _apply(bank, row, look)
