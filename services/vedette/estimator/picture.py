"""Writes out what the node believes: tracks, what supports them, and stray bearings."""

import math

import numpy as np

from vedette.arrays import Array, Ints, Records
from vedette.estimator.bank import AZIMUTH, ELEVATION, Bank
from vedette.estimator.history import believe
from vedette.estimator.measure import gives_position
from vedette.estimator.small import add, norm
from vedette.estimator.triangulate import ACCELERATION_SIGMA_MPS2
from vedette.jit import kernel
from vedette.messages.fusion import GENERATION_BITS
from vedette.messages.picture import CLASS_HALF_LIFE_S, PREDICTION_S

INDEPENDENT_LABELS = 8.0  # a sensor's further labels only repeat what it has said
SUPPORT_MEMORY_S = 10.0
TURN_S = 3.0  # the longest that an acceleration is taken to last
STRAY_S = 1.0
STRAY_EVIDENCE = 25.0


@kernel
def _share(labels: float) -> float:
    return INDEPENDENT_LABELS / max(labels, INDEPENDENT_LABELS)


@kernel
def _classify(evidence: Array, share: float, chance: Array) -> None:
    """Softmax. It may write over the evidence."""
    top, total = max(evidence[0], evidence[1], evidence[2]), 0.0
    for kind in range(3):
        chance[kind] = math.exp(share * (evidence[kind] - top))
        total += chance[kind]
    for kind in range(3):
        chance[kind] /= total


@kernel
def _allow_for_a_turn(P: Array, unfixed_s: float) -> None:
    """Widens the level states to hold a turn that began when the track was last fixed.

    After steady flight the filter gives that a small chance, which is right on average, and far
    too sure of a drone that turns as it goes out of sight.
    """
    turn_s = min(unfixed_s, TURN_S)
    swerve_m = ACCELERATION_SIGMA_MPS2 * turn_s * (unfixed_s - turn_s / 2)
    factor = swerve_m * math.sqrt(2.0 / (P[0, 0] + P[1, 1]))
    for i in range(9 if factor > 1.0 else 0):
        for j in range(9):
            P[i, j] *= (1.0 if i % 3 == 2 else factor) * (1.0 if j % 3 == 2 else factor)


@kernel
def _strays(bank: Bank, epoch_ns: int, out: Records) -> int:
    count = 0
    for index, channel in enumerate(bank.channels):
        for chain in bank.chains[index, : channel.chains]:
            lasting = chain.evidence >= STRAY_EVIDENCE and chain.scan_s - chain.since_s >= STRAY_S
            if not (lasting and chain.form & AZIMUTH and count < len(out)):
                continue
            stray, ray, count = out[count], chain.value, count + 1
            stray.stray_id, stray.sensor = -chain.label, channel.sensor
            stray.since_ns = epoch_ns + round(chain.since_s * 1e9)
            stray.azimuth_deg = math.degrees(math.atan2(ray[0], ray[1])) % 360.0
            elevation = math.atan2(ray[2], norm(ray[0], ray[1], 0.0))
            stray.elevation_deg = math.degrees(elevation) if chain.form & ELEVATION else np.nan
            _classify(chain.class_evidence, _share(chain.labels), stray.class_probability)
    return count


@kernel
def draw(
    bank: Bank,
    now_s: float,
    epoch_ns: int,
    rows: Ints,
    tracks: Records,
    support: Records,
    strays: Records,
) -> tuple[int, int]:
    """Fills one of `tracks` for each of `rows`. Returns how much of the other two it filled."""
    count = 0
    for at, row in enumerate(rows):
        track, out = bank.tracks[row], tracks[at]
        slot = believe(bank, row, now_s, out.state, out.covariance)
        out.track_id = track.label >> GENERATION_BITS
        out.born_ns = epoch_ns + round(track.born_s * 1e9)
        out.seen_ns = epoch_ns + round(track.seen_s * 1e9)
        for p in range(3):
            rate = out.state[p + 3] + 0.5 * PREDICTION_S * out.state[p + 6]
            out.predicted_m[p] = out.state[p] + PREDICTION_S * rate
            out.mode_probability[p] = slot.mu[p]
        _allow_for_a_turn(out.covariance, now_s - min(track.fixed_s, track.seen_s))
        add(out.covariance, track.persistent_m2, 1.0)
        evidence = out.class_probability
        evidence[:] = 0.0
        for index, channel in enumerate(bank.channels):
            seen = bank.seen[row, index]
            stale = now_s - seen.scan_s > max(SUPPORT_MEMORY_S, 4 * channel.period_s)
            if stale or count == len(support):
                continue
            entry, count = support[count], count + 1
            fade = 0.5 ** (max(now_s - seen.scan_s, 0.0) / CLASS_HALF_LIFE_S)
            entry.seen_ns = epoch_ns + round(seen.scan_s * 1e9)
            entry.track_row, entry.sensor, entry.labels = at, channel.sensor, fade * seen.labels
            entry.residual = norm(seen.residual[0], seen.residual[1], seen.residual[2])
            entry.gives_position = gives_position(seen.form)
            for kind in range(3):
                entry.class_evidence[kind] = fade * seen.class_evidence[kind]
                evidence[kind] += fade * _share(seen.labels) * seen.class_evidence[kind]
        _classify(evidence, 1.0, out.class_probability)
    return count, _strays(bank, epoch_ns, strays)
