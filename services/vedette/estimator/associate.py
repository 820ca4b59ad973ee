"""This node's own scans: tracks claim what they can, and chains follow the rest."""

import math

import numpy as np

from vedette.arrays import Array, Ints, Record, Records
from vedette.estimator.absorb import absorb, on_time
from vedette.estimator.bank import LOOK, Bank
from vedette.estimator.chains import CLUTTER_SCANS, ESTABLISHED, follow, prune, scan_clutter
from vedette.estimator.channels import SAME_SWEEP, covers, note_scan, recent_s
from vedette.estimator.geometry import adrift
from vedette.estimator.history import believe, emitted_s
from vedette.estimator.matching import match
from vedette.estimator.measure import (
    clearly_off,
    gives_position,
    linearise,
    log_ratio,
    pack_pull,
    surprise,
    unpack,
)
from vedette.estimator.noise import learn_from_misses
from vedette.jit import kernel
from vedette.messages.fusion import CARTESIAN, PATH_DIFFERENCE, POLAR

GATE_SIGMAS = 12.0
HELD_ODDS = 4.0  # that a sensor which holds a track sees it in one scan
UNSTATED_CONFIDENCE = 0.8
HEARSAY_POWER = 0.35  # of the odds of a track of hearsay: it beats clutter, but no sensed track


@kernel
def pack_report(row: Record, paired: bool, report: Record) -> None:
    values = report.values
    values[1] = values[2] = values[3] = np.nan
    if paired:
        report.kind, values[0] = PATH_DIFFERENCE, row.tdoa_s
    elif not math.isnan(row.east_m):
        report.kind, values[0], values[1], values[2] = CARTESIAN, row.east_m, row.north_m, row.up_m
        values[3] = row.sigma_m
    else:
        report.kind, values[0], values[1] = POLAR, row.azimuth_deg, row.elevation_deg
        values[2], values[3] = row.range_m, row.range_rate_mps
    stated = report.kind == POLAR and row.sigma_deg > 0
    report.sigma_mdeg = int(min(max(row.sigma_deg * 1000, 1.0), 65e3)) if stated else 0
    confidence = row.confidence if 0.0 <= row.confidence <= 1.0 else UNSTATED_CONFIDENCE
    report.class_index, report.confidence = row.class_index, int(confidence * 250 + 0.5)
    report.label, report.weight, report.evidence = 0, 255, 0


@kernel
def _sharpened(channel: Record) -> float:
    """The share of its stated variance that a sensor's looks are gated with."""
    return float(min(max(1.5 * channel.scatter, 0.2), 1.0))


@kernel
def _gate(bank: Bank, index: int, looks: Records, clutter: float) -> int:
    """Lists in `bank.edges` each look that each track could have made. Returns how many."""
    channel, linear, edges = bank.channels[index], bank.linear[0], bank.edges
    scan_s, x, P, count = looks[0].scan_s, linear.x, linear.P, 0
    for row in range(bank.status[0].top):
        track, seen_s = bank.tracks[row], bank.seen[row, index].scan_s
        if track.label == 0 or track.aloof or seen_s == scan_s:
            continue
        believe(bank, row, emitted_s(bank, row, channel, scan_s), x, P)
        if track.hearsay and not covers(channel, x):
            continue
        # The odds that it is detected: high while this sensor holds it, and never quite nil.
        holds = scan_s - seen_s < recent_s(channel)
        odds = HELD_ODDS if holds else 0.5 if covers(channel, x) else 0.01
        closed = not holds and adrift(track, P, scan_s)
        if channel.turning:  # its true look may well come later in the sweep
            odds = min(odds, 0.3)
        if abs(scan_s - seen_s) < SAME_SWEEP * channel.stated_period_s:
            odds = 0.005
        spread_m2 = P[0, 0] + P[1, 1] + P[2, 2] + 0.01
        for at, look in enumerate(looks):
            if count == len(edges) or clearly_off(look, channel, x, spread_m2, GATE_SIGMAS):
                continue
            if closed and not gives_position(look.form):
                continue
            look.noise = _sharpened(channel)
            linearise(look, channel, x, 0.0, linear)
            look.noise = 1.0
            for k in range(4):
                edges[count].y[k] = linear.y[k] if k < linear.count else 0.0
            d2, log_det = surprise(linear, P)
            weight = odds * math.exp(log_ratio(d2, log_det, linear.count, linear.cells / clutter))
            if track.hearsay and weight > 1.0:
                weight **= HEARSAY_POWER
            if weight > 0.05 and d2 < GATE_SIGMAS**2:
                edges[count].claimant, edges[count].look, edges[count].weight = row, at, weight
                edges[count].d2 = d2
                count += 1
    return count


@kernel
def _weight_of(edges: Records, near: int, look: int) -> float:
    """Of the pairing of one edge's claimant with a look. A claimant's edges lie together."""
    for step in (-1, 1):
        at = near
        while 0 <= at < len(edges) and edges[at].claimant == edges[near].claimant:
            if edges[at].look == look:
                return float(edges[at].weight)
            at += step
    return 0.0


@kernel
def _hedge(edges: Records, winners: Ints, winner: int, pull: Array) -> float:
    """The share of a look's information that its track gets. Fills in the pull of its other looks.

    Doubt between two looks matters as much as they differ; doubt that it was seen at all, fully.
    Share and pull together move the track as JPDA would, by each look times its chance. Without
    the pull, two tracks that meet would each take the nearer look, and bounce apart.
    """
    edge, first, seen, spread = edges[winner], winner, 0.0, 0.0
    while first > 0 and edges[first - 1].claimant == edge.claimant:
        first -= 1
    total, pull[:] = 0.0, 0.0
    for other in edges[first:]:
        if other.claimant != edge.claimant:
            break
        seen, chance, holder = seen + other.chance, other.chance, winners[other.look]
        if holder >= 0 and holder != winner:
            # Belief propagation is far too sure which of two tracks made which of two looks.
            swapped = other.weight * _weight_of(edges, holder, edge.look)
            chance = max(chance, edge.chance * swapped / (edge.weight * edges[holder].weight))
        total += chance
        for k in range(4):
            spread += chance * (other.y[k] - edge.y[k]) ** 2
            pull[k] += chance * (other.y[k] - edge.y[k])
    blur = 1.0 + 0.5 * spread / total
    for k in range(4):
        pull[k] = (edge.y[k] + pull[k] / total) * blur - edge.y[k]
    return min(seen, 1.0) / blur


@kernel
def _label(bank: Bank, index: int, looks: Records) -> Records:
    """Gives each look of one scan a track or a chain; or no label, if it is to be left out.

    Returns the looks that neither a track nor an established chain explains.
    """
    channel, status, scan_s = bank.channels[index], bank.status[0], looks[0].scan_s
    periods = max(scan_s - channel.scan_s, 0.0) / channel.period_s
    channel.clutter *= math.exp(-periods / CLUTTER_SCANS)
    note_scan(channel, scan_s)
    if not channel.turning:  # a flood that has ended is soon forgotten
        channel.clutter = min(channel.clutter, 3.0 * len(looks) + 10.0)
    established = prune(bank, index, scan_s)

    count = _gate(bank, index, looks, scan_clutter(channel, len(looks) - status.top - established))
    winners = match(bank.edges[:count], status.top, len(looks))
    pull = np.empty(4)
    loose, places, spare = np.empty(len(looks), LOOK), np.empty(len(looks), np.int64), 0
    for at, look in enumerate(looks):
        if winners[at] >= 0:
            edge = bank.edges[winners[at]]
            share = _hedge(bank.edges[:count], winners, winners[at], pull)
            look.label = bank.tracks[edge.claimant].label
            look.evidence = pack_pull(pull, math.sqrt(_sharpened(channel)))
            if channel.clutter > 1.0 or count > len(looks):  # a far look may well be another's
                share /= max(1.0, edge.d2 / (8.0 if channel.clutter > 1.0 else 5.0))
            look.noise = 255.0 / max(math.floor(share * 255.0 + 0.5), 1)
        else:
            loose[spare], places[spare] = looks[at], at
            spare += 1
    if spare > 0:
        follow(bank, index, loose[:spare], established)
    strays = 0
    for at in range(spare):
        looks[places[at]] = loose[strays] = loose[at]
        strays += loose[at].evidence < ESTABLISHED
    return loose[:strays]


@kernel
def take_scans(
    bank: Bank, now_s: float, epoch_ns: int, rows: Records, reports: Records, notes: Ints
) -> int:
    """Associates and absorbs observations whose `sensor` is a channel of this node.

    Fills `reports` with what other nodes need, and `notes` with the observation that each came
    from and the end of its scan among the reports. Returns how many there are.
    """
    status, looks = bank.status[0], np.empty(len(rows), LOOK)
    status.now_s, start, shared = now_s, 0, 0
    while start < len(rows):
        index, time_ns, end = int(rows[start].sensor), rows[start].time_ns, start
        while end < len(rows) and rows[end].sensor == index and rows[end].time_ns == time_ns:
            end += 1
        scan_s, count, first, strays = (time_ns - epoch_ns) * 1e-9, 0, shared, looks[:0]
        if not (0 <= index < len(bank.channels) and bank.channels[index].own):
            status.unusable += end - start
        elif on_time(status, bank.channels[index], scan_s, end - start):
            channel = bank.channels[index]
            for at in range(start, end):
                pack_report(rows[at], index != channel.sensor, reports[first + count])
                if unpack(reports[first + count], channel, looks[count]):
                    looks[count].channel, looks[count].scan_s = index, scan_s
                    looks[count].heard_s = now_s
                    notes[first + count, 0] = at
                    count += 1
            if count > 0:
                strays = _label(bank, index, looks[:count])
            else:
                note_scan(channel, scan_s)
        for at in range(count):
            if looks[at].label != 0:
                reports[shared], notes[shared, 0] = reports[first + at], notes[first + at, 0]
                report, look = reports[shared], looks[at]
                report.label, report.evidence = look.label, int(look.evidence)
                report.weight = int(255.0 / look.noise + 0.5)
                absorb(bank, looks, at)
                shared += 1
        if len(strays):
            learn_from_misses(bank, index, strays, scan_clutter(bank.channels[index], len(strays)))
        for at in range(first, shared):
            notes[at, 1] = shared
        start = end
    return shared
