"""Follows what one sensor sees that no track has claimed.

One bearing cannot start a track, but it can be followed from scan to scan in the sensor's own
terms: a constant-rate filter on each *feature* (the ray's three parts, the range and its rate; or
a position; or a path difference). A chain gathers log odds against being clutter as it goes.
"""

import math

import numpy as np

from vedette.arrays import Array, Ints, Record, Records
from vedette.estimator.absorb import CHAIN_EVIDENCE, FULL_EVIDENCE, absorb, row_of, weigh_class
from vedette.estimator.bank import (
    AZIMUTH,
    ELEVATION,
    FEATURES,
    HEIGHT,
    LOOK,
    MAX_CHAINS,
    PATH,
    PLACE,
    RANGE,
    RATE,
    UNKNOWN,
    Bank,
)
from vedette.estimator.channels import SAME_SWEEP
from vedette.estimator.matching import match
from vedette.estimator.measure import gives_position, log_ratio, range_sigma_m, view_volume
from vedette.estimator.small import norm
from vedette.jit import kernel

SPEED_SIGMA_MPS = 25.0
PUSH_M2PS3 = 100.0
ESTABLISHED = 8.0  # log odds from which a chain's looks are not counted as clutter
MAX_NEW = 300  # chains started in one scan; the rest of a flood is shed
LEAST_CLUTTER = 0.1  # false looks a scan
QUIET_CLUTTER = 0.5  # below this, even a first sighting is worth sharing
CLUTTER_SCANS = 10.0  # the memory of a channel's mean
VALUE, VARIANCE, SCALE = range(3)


@kernel
def features(look: Record, channel: Record, out: Array) -> None:
    """Each feature's value, its variance (0 if not measured), and its change for a metre flown."""
    form = look.form
    for i in range(FEATURES):
        out[VALUE, i], out[VARIANCE, i], out[SCALE, i] = 0.0, 0.0, 1.0
    if form & PLACE:
        for i in range(3 if form & HEIGHT else 2):
            out[VALUE, i], out[VARIANCE, i] = look.z[i], look.sigma_m**2
    if form & PATH:
        out[VALUE, 0], out[VARIANCE, 0] = look.z[0], look.sigma_m**2
    if form & AZIMUTH:
        range_m = max(look.z[2], 5.0) if form & RANGE else max(channel.max_range_m / 8, 60.0)
        for i in range(3 if form & ELEVATION else 2):
            out[VALUE, i], out[VARIANCE, i] = look.ray[i], look.sigma_rad**2
            out[SCALE, i] = 1.0 / range_m
    if form & RANGE:
        out[VALUE, 3] = look.z[2]
        out[VARIANCE, 3] = range_sigma_m(look, channel, look.z[2]) ** 2
    if form & RATE:
        out[VALUE, 4], out[VARIANCE, 4], out[SCALE, 4] = look.z[3], look.sigma_mps**2, 0.2


@kernel
def set_features(look: Record, value: Array) -> None:
    """The inverse of `features`."""
    if look.form & (AZIMUTH | RANGE | RATE):
        length = max(norm(value[0], value[1], value[2]), 1e-9)
        for i in range(3):
            look.ray[i] = value[i] / length
        look.z[2], look.z[3] = value[3], value[4]
    else:
        for i in range(3):
            look.z[i] = value[i]


@kernel
def _ahead(chain: Record, i: int, dt_s: float, scale: float) -> tuple[float, float, float]:
    """One feature's predicted covariance: value, cross, rate."""
    pp, pv, vv = chain.cov[i, 0], chain.cov[i, 1], chain.cov[i, 2]
    q = PUSH_M2PS3 * scale**2 * min(abs(dt_s), math.sqrt(0.25 * abs(dt_s)))  # no push lasts
    return pp + dt_s * (2 * pv + dt_s * (vv + q / 3)), pv + dt_s * (vv + q / 2), vv + q


@kernel
def _fit(chain: Record, f: Array, dt_s: float, volume: float) -> float:
    d2, spread, count = 0.0, 1.0, 0
    for i in range(FEATURES):
        if f[VARIANCE, i] > 0.0:
            s = _ahead(chain, i, dt_s, f[SCALE, i])[0] + f[VARIANCE, i]
            d2 += (f[VALUE, i] - chain.value[i] - dt_s * chain.rate[i]) ** 2 / s
            if d2 > 60.0:
                return -np.inf
            if i > 0 or not chain.form & AZIMUTH:  # a unit vector has a part to spare
                spread, count = spread * s, count + 1
    return log_ratio(d2, math.log(spread), count, volume)


@kernel
def _extend(chain: Record, f: Array, dt_s: float) -> None:
    for i in range(FEATURES):
        if f[VARIANCE, i] > 0.0:
            pp, pv, vv = _ahead(chain, i, dt_s, f[SCALE, i])
            s, predicted = pp + f[VARIANCE, i], chain.value[i] + dt_s * chain.rate[i]
            chain.value[i] = predicted + pp / s * (f[VALUE, i] - predicted)
            chain.rate[i] += pv / s * (f[VALUE, i] - predicted)
            chain.cov[i, 0], chain.cov[i, 1] = pp - pp * pp / s, pv - pp * pv / s
            chain.cov[i, 2] = vv - pv * pv / s


@kernel
def _begin(chain: Record, look: Record, f: Array, label: int) -> None:
    chain.label, chain.form = label, look.form
    chain.since_s = chain.scan_s = look.scan_s
    chain.hits, chain.told, chain.evidence, chain.labels = 0, False, 0.0, 0.0
    for i in range(FEATURES):
        chain.value[i], chain.rate[i] = f[VALUE, i], 0.0
        chain.cov[i, 0], chain.cov[i, 1] = f[VARIANCE, i], 0.0
        chain.cov[i, 2] = (SPEED_SIGMA_MPS * f[SCALE, i]) ** 2
    for kind in range(3):
        chain.class_evidence[kind] = 0.0


@kernel
def prune(bank: Bank, index: int, scan_s: float) -> int:
    """Ends a channel's chains that have lapsed or become tracks. Returns how many are firm."""
    channel, chains, established, at = bank.channels[index], bank.chains[index], 0, 0
    while at < channel.chains:
        chain = chains[at]
        # A chain beside a track has gaps: when that target is missed, the track takes its look.
        # Positions are given no such grace, since one chain of them is enough for a false track.
        patient = chain.hits > 1 and not gives_position(chain.form)
        patience_s = (4.5 if patient else 2.5) * channel.period_s
        if chain.evidence >= ESTABLISHED:
            patience_s = max(4.5 * channel.period_s, 1.0)
        if scan_s - chain.scan_s > patience_s or row_of(bank.labels, chain.label) != UNKNOWN:
            channel.chains -= 1
            chains[at] = chains[channel.chains]
        else:
            established += chain.evidence >= ESTABLISHED
            at += 1
    return established


@kernel
def scan_clutter(channel: Record, unexplained: int) -> float:
    """A sudden flood must not be believed while the running mean catches up."""
    return float(max(LEAST_CLUTTER, channel.clutter, unexplained - 3.0))


@kernel
def _pair(bank: Bank, index: int, looks: Records, clutter: float, stride: int) -> Ints:
    """For each look, the edge in `bank.edges` of the chain that it goes on, or -1."""
    channel, chains = bank.channels[index], bank.chains[index]
    scan_s, edges, count = looks[0].scan_s, bank.edges, 0
    f = np.empty((3, FEATURES))
    for at, look in enumerate(looks):
        features(look, channel, f)
        volume = view_volume(channel, look.form) / clutter
        for claimant in range(channel.chains):
            chain = chains[claimant]
            if chain.form != look.form or chain.scan_s == scan_s or count == len(edges):
                continue
            if stride > 4 and chain.evidence < ESTABLISHED:
                continue
            misses = max((scan_s - chain.scan_s) / channel.period_s - 1.0, 0.0)
            ratio = _fit(chain, f, scan_s - chain.scan_s, volume) - min(misses, 3.0)
            if abs(scan_s - chain.scan_s) < SAME_SWEEP * channel.stated_period_s:
                ratio -= 4.0
            if ratio > -2.0:
                edge = edges[count]
                edge.claimant, edge.look, edge.log_ratio = claimant, at, ratio
                edge.weight = math.exp(ratio + min(chain.evidence, 4.0))
                count += 1
    return match(edges[:count], channel.chains, len(looks))


@kernel
def _recall(bank: Bank, chain: Record, looks: Records, at: int) -> None:
    """Stores the first look of a chain that was kept back, so that two looks give a speed."""
    first = np.empty(1, LOOK)
    first[0] = looks[at]
    first[0].label, first[0].scan_s, first[0].class_index = chain.label, chain.scan_s, -1
    set_features(first[0], chain.value)
    if chain.form & PLACE:  # it may have stated another sigma than the second look
        first[0].sigma_m = math.sqrt(chain.cov[0, 0])
    elif chain.form & AZIMUTH:
        first[0].sigma_rad = math.sqrt(chain.cov[0, 0])
    absorb(bank, first, 0)


@kernel
def follow(bank: Bank, index: int, looks: Records, established: int) -> None:
    """Puts a scan's unclaimed looks on chains, and labels those that are worth sharing.

    Each is given its chain's evidence. `established` is the count from `prune`.
    """
    channel, chains, status = bank.channels[index], bank.chains[index], bank.status[0]
    scan_s, f = looks[0].scan_s, np.empty((3, FEATURES))
    stride = (len(looks) + MAX_NEW - 1) // MAX_NEW
    feared = scan_clutter(channel, len(looks) - established)
    winners = _pair(bank, index, looks, feared, stride)
    # Many new targets look like a burst of clutter, until their second looks show otherwise.
    for winner in winners:
        edge = bank.edges[winner]
        if winner >= 0 and chains[edge.claimant].hits == 1 and edge.log_ratio >= ESTABLISHED:
            established += 1
            channel.clutter = max(channel.clutter - 1.0 / CLUTTER_SCANS, 0.0)
    clutter = min(scan_clutter(channel, len(looks) - established), feared)

    for at, look in enumerate(looks):
        features(look, channel, f)
        if winners[at] >= 0:
            edge = bank.edges[winners[at]]
            chain, gain = chains[edge.claimant], edge.log_ratio
            if chain.hits == 1 and gain >= ESTABLISHED:
                gain += math.log(feared / clutter)
                if not chain.told:
                    _recall(bank, chain, looks, at)
            _extend(chain, f, scan_s - chain.scan_s)
            chain.evidence = min(max(chain.evidence + gain, 0.0), FULL_EVIDENCE)
        elif channel.chains < MAX_CHAINS and stride <= 4 and at % stride == 0:
            chain = chains[channel.chains]
            channel.chains += 1
            status.chain_serial += 1
            _begin(chain, look, f, -status.chain_serial)
        else:
            channel.shedding = True
            status.shed += 1
            channel.clutter += 1.0 / CLUTTER_SCANS
            continue
        elapsed_s = scan_s - chain.scan_s
        chain.labels = weigh_class(chain.class_evidence, chain.labels, look, elapsed_s)
        chain.scan_s, chain.hits = scan_s, chain.hits + 1
        look.evidence = math.floor(chain.evidence)
        channel.clutter += (chain.evidence < ESTABLISHED) / CLUTTER_SCANS
        if chain.evidence >= CHAIN_EVIDENCE or clutter < QUIET_CLUTTER:
            look.label, chain.told = chain.label, True
