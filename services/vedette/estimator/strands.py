"""Boils the last moments of each chain, or of each sensor on a track, down to two looks.

A straight line is fitted to each feature. Two points on it, one standard deviation either side of
the mean time, carry all that the looks say about a steady flight. They are called knots.
"""

import math

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.estimator.absorb import FULL_EVIDENCE, first_stored_since, row_of
from vedette.estimator.bank import AZIMUTH, FEATURES, UNKNOWN, Bank, record
from vedette.estimator.chains import VALUE, VARIANCE, features, set_features
from vedette.estimator.channels import recent_s
from vedette.jit import kernel

MAX_STRANDS = 4096
SPAN_S = 1.0
WORST_NOISE = 5.0  # a look that was claimed with more doubt than this is left out
BIAS_SHARE = 0.15  # of a sensor's sigma, which averaging does not remove

STRAND = record(
    label="i8",  # a chain's is negative
    owner="i8",  # the track that it was taken from, or UNKNOWN
    channel="i8",
    form="i8",
    looks="i8",
    knots="i8",
    peers="i8",  # strands of its channel
    spread_s2="f8",  # the variance of its looks' times
    evidence="f8",
    first_s="f8",
    last_s="f8",
    stored_s="f8",
    t="f8",  # sums, of times from first_s
    tt="f8",
    f=("f8", FEATURES),
    ft=("f8", FEATURES),
    ff=("f8", FEATURES),
    variance=("f8", FEATURES),
    angle_rad2="f8",  # of its looks' variances, since each may state its own
    length_m2="f8",
)


@kernel
def _begin(strand: Record, look: Record, label: int, owner: int) -> None:
    strand.label, strand.owner, strand.channel, strand.form = label, owner, look.channel, look.form
    strand.first_s = strand.last_s = look.scan_s
    strand.looks, strand.evidence, strand.t, strand.tt = 0, 0.0, 0.0, 0.0
    strand.angle_rad2 = strand.length_m2 = 0.0
    for i in range(FEATURES):
        strand.f[i] = strand.ft[i] = strand.ff[i] = strand.variance[i] = 0.0


@kernel
def _add(strand: Record, look: Record, f: Array) -> None:
    t = look.scan_s - strand.first_s
    strand.looks += 1
    strand.t += t
    strand.tt += t * t
    strand.angle_rad2 += look.sigma_rad**2
    strand.length_m2 += look.sigma_m**2
    strand.last_s, strand.stored_s = max(strand.last_s, look.scan_s), look.stored_s
    strand.evidence = max(strand.evidence, look.evidence) if strand.label < 0 else FULL_EVIDENCE
    for i in range(FEATURES):
        strand.f[i] += f[VALUE, i]
        strand.ft[i] += f[VALUE, i] * t
        strand.ff[i] += f[VALUE, i] ** 2
        strand.variance[i] += f[VARIANCE, i]


@kernel
def _tie(strand: Record, knots: Records, value: Array) -> None:
    """Turns the sums into knots, which start as copies of one of the strand's looks."""
    n = strand.looks
    mean_s = strand.t / n
    spread_s2 = strand.spread_s2 = max(strand.tt / n - mean_s**2, 0.0)
    strand.knots = 2 if spread_s2 > 1e-8 else 1
    for k in range(strand.knots):
        knot, offset_s = knots[k], (2 * k - 1) * math.sqrt(spread_s2)
        scatter, measured = 0.0, 0
        for i in range(FEATURES):
            mean = strand.f[i] / n
            slope = (strand.ft[i] / n - mean * mean_s) / spread_s2 if strand.knots == 2 else 0.0
            value[i] = mean + slope * offset_s
            if strand.variance[i] > 0.0:
                scatter += (strand.ff[i] - n * (mean**2 + slope**2 * spread_s2)) / strand.variance[
                    i
                ]
                measured += 1 if i > 0 or not strand.form & AZIMUTH else 0
        # Scatter beyond the sensor's noise means that the line is a poor summary.
        excess = max(scatter / measured - 1.5, 0.0)
        knot.noise = strand.knots / n + BIAS_SHARE**2 + excess
        knot.sigma_rad = math.sqrt(strand.angle_rad2 / n)
        knot.sigma_m = math.sqrt(strand.length_m2 / n)
        knot.scan_s = strand.first_s + mean_s + offset_s
        set_features(knot, value)


@kernel
def gather(bank: Bank, suspects: Array, strands: Records, knots: Records) -> int:
    """Makes a strand of each live chain, and of each channel on each suspect track."""
    status, count = bank.status[0], 0
    first = first_stored_since(bank, status.now_s - status.memory_s)
    table = np.full(2 * min(status.stored - first, MAX_STRANDS) + 1, -1)
    f = np.empty((3, FEATURES))
    for serial in range(first, status.stored):
        look = bank.looks[serial % len(bank.looks)]
        channel = bank.channels[look.channel]
        stale = look.scan_s < channel.scan_s - max(SPAN_S, 2.5 * channel.period_s)
        if stale or look.noise > WORST_NOISE:
            continue
        label, owner = look.label, row_of(bank.labels, look.label)
        if owner >= 0 and suspects[owner]:
            label = owner * len(bank.channels) + look.channel
        elif owner >= 0 and bank.tracks[owner].hearsay and look.form & AZIMUTH:
            label, owner = owner * len(bank.channels) + look.channel, UNKNOWN  # it is only borrowed
        elif owner != UNKNOWN or label > 0:
            continue
        place = label * 7919 % len(table)
        while table[place] >= 0 and strands[table[place]].label != label:
            place = (place + 1) % len(table)
        if table[place] < 0:
            if count == MAX_STRANDS:
                continue
            table[place] = count
            _begin(strands[count], look, label, owner)
            knots[count, 0] = look
            count += 1
        if strands[table[place]].form == look.form:
            features(look, channel, f)
            _add(strands[table[place]], look, f)

    kept, peers = 0, np.zeros(len(bank.channels), np.int64)
    for index in range(count):
        if status.now_s - strands[index].stored_s < recent_s(bank.channels[strands[index].channel]):
            strands[kept] = strands[index]
            knots[kept, 0] = knots[index, 0]
            knots[kept, 1] = knots[index, 0]
            _tie(strands[kept], knots[kept], f[VALUE])
            peers[strands[kept].channel] += 1
            kept += 1
    for index in range(kept):
        strands[index].peers = peers[strands[index].channel]
    return kept
