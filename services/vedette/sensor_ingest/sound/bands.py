"""Chooses the bins in which to look for directions, and finds their signal subspaces.

Half go to the lines that stand highest over their neighbours, which is where a rotor's harmonics
outdo traffic and wind. The rest go to bins that are more coherent than their neighbours. That
spreads them out: bins that crowd together share their side lobes, which then pass for sources.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.spectra import Spectra

CHOSEN = 96
FLOOR_BINS = 25  # 400 Hz


class Band(NamedTuple):
    bins: Ints
    weights: Array
    subspace: Spectra  # for each bin, a projection onto all the eigenvectors that hold sound
    covariance: Spectra  # of every bin that might have been chosen, with a trace of one


def choose_band(frames: Spectra, weights: Array, within: range, most_rank: int) -> Band:
    """`frames` is frame, microphone, bin; `weights` is for each frame."""
    size, snapshots = frames.shape[1], weights.sum() ** 2 / (weights @ weights)
    taper = np.sqrt(weights).astype(np.float32)
    by_bin = np.multiply(frames[..., within.start : within.stop].T, taper, order="C")
    by_bin /= np.abs(by_bin).max() + np.float32(1e-30)
    covariance = by_bin @ by_bin.conj().transpose(0, 2, 1)
    total = np.einsum("kmm->k", covariance).real + 1e-15
    chance = min((size + snapshots) / (size * snapshots + 1), 0.95)
    flat = covariance.reshape(len(total), -1)
    coherence = np.clip((np.vecdot(flat, flat).real / total**2 - chance) / (1 - chance), 0, 1)
    # A bin's information grows with its signal-to-noise ratio, until echoes are what limit it.
    worth = coherence / (1.25 - np.sqrt(coherence))
    level = np.log(total)
    height = np.clip(level - uniform_filter1d(level, FLOOR_BINS), 0, 3)
    bins = np.arange(within.start, within.stop)
    lines = np.argsort(-height * np.sqrt(worth * bins))[: CHOSEN // 2]
    merit = worth / (uniform_filter1d(worth, FLOOR_BINS) + 1e-6)
    merit[lines] = np.inf
    chosen = np.sort(np.argsort(-merit)[:CHOSEN])

    values, vectors = np.linalg.eigh(covariance[chosen])
    values, vectors = np.maximum(values[:, ::-1], 1e-20), vectors[:, :, ::-1][:, :, :most_rank]
    # How surely each eigenvector is a source: well over the next ones, and no trace of the first.
    sure = np.ones((len(chosen), most_rank), np.float32)
    for rank in range(1, most_rank):
        rest = values[:, rank + 1 :].sum(axis=1) / max(min(size, snapshots) - rank - 1, 1)
        over_noise = np.clip(values[:, rank] / rest / 8 - 0.5, 0, 1)
        sure[:, rank] = over_noise * np.minimum(16 * values[:, rank] / values[:, 0], 1)
    adjoint = vectors.conj().transpose(0, 2, 1)
    subspace = (vectors * sure[:, None, :]) @ adjoint
    covariance *= (1 / total)[:, None, None]
    return Band(bins[chosen], worth[chosen].astype(np.float64), subspace, covariance)
