"""What a second of all the channels says of the microphones themselves, and of the wind on them."""

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.spectra import BIN_HZ, Samples, Spectra, power

BAND = slice(round(200 / BIN_HZ), round(3000 / BIN_HZ))
RUMBLE = slice(round(30 / BIN_HZ), round(120 / BIN_HZ))
LOW = np.arange(round(100 / BIN_HZ), round(1000 / BIN_HZ))
IN_STEP_HZ_M = 65.0  # up to this frequency times gap, sound comes under a fifth of a cycle apart
SILENCE = 1e-13  # of full scale; the hiss of the best microphone is far more
FAR_OFF = 100.0  # in power, from the others
UNEVEN = 2.0  # in power; echoes and chance give less
MAJORITY = 3  # microphones, of which one can be outvoted
WIND_MPS = 5.0  # at which `wind_dbfs` is given


def _covariance(frames: Spectra) -> NDArray[np.complex128]:
    by_bin = np.ascontiguousarray(frames.T, np.complex128)
    return np.asarray(by_bin @ by_bin.conj().transpose(0, 2, 1) / len(frames))


def working(frames: Spectra, gaps_m: Array) -> NDArray[np.bool_]:
    """A bad microphone is silent, far from the rest in level, deaf to their sound, or reversed."""
    powers = power(frames[..., BAND])
    levels = powers.mean(axis=0).sum(axis=1)
    good: NDArray[np.bool_] = levels > SILENCE
    if good.sum() < MAJORITY:
        return good
    usual = np.sort(levels[good])[-2]  # most may be dead, and one may crackle
    good &= (levels > usual / FAR_OFF) & (levels < usual * FAR_OFF)
    if good.sum() < MAJORITY:
        return good
    level = np.sort(powers[:, good].mean(axis=0), axis=0)[good.sum() // 2]  # not one channel's hum
    loudest = np.argsort(level)[-24:] + BAND.start
    covariance = _covariance(frames[:, good][..., loudest])
    own = np.einsum("kmm->km", covariance).real + SILENCE / 1e6
    coherence = (np.abs(covariance) ** 2 / (own[:, :, None] * own[:, None, :])).mean(axis=0)
    np.fill_diagonal(coherence, 0)
    # Dead ones may share a hum, so the largest group counts. Chance is 1 over the frames.
    linked = np.linalg.matrix_power(np.eye(len(coherence)) + (coherence > 4 / len(frames)), 15) > 0
    group = linked[linked.sum(axis=1).argmax()]
    if group.sum() == 1 and levels.max() >= usual * FAR_OFF:
        return np.asarray(levels >= usual)  # either it crackles or it alone hears: keep one of each
    # Coherence falls with distance, so one that stands far out is not expected to share.
    gaps_m = gaps_m[good][:, good]
    near = gaps_m[group].min(axis=0) <= 1.1 * gaps_m[coherence > 0.5].max(initial=0)
    good[good] = (group | ~near) & ~_reversed(frames[:, good], gaps_m)
    return good


def trims(frames: Spectra) -> Samples:
    """For each microphone and bin, a factor that evens out gains and turns down one's own hum.

    Sound from afar is as loud at each. If it seems not to be, it fits no direction, and what is
    left of it passes for a second source.
    """
    if frames.shape[1] < MAJORITY:
        return np.ones(frames.shape[1:], np.float32)
    powers = power(frames).mean(axis=0) + np.float32(SILENCE / 1e6)
    middle = (len(powers) - 1) // 2
    usual = np.sort(powers, axis=0)[middle]
    loudest = np.argsort(usual[BAND])[-48:] + BAND.start
    gains = np.median(powers[:, loudest] / usual[loudest], axis=1, keepdims=True)
    gains /= np.sort(gains, axis=0)[middle]
    gains[(gains < UNEVEN) & (gains > 1 / UNEVEN)] = 1
    powers /= gains
    usual, totals = np.sort(powers, axis=0)[middle], powers[:, BAND.start :].sum(axis=1)
    # An echo also makes single bins louder at one microphone, but hardly their sum.
    hums = (totals > UNEVEN * np.sort(totals)[middle])[:, None] & (powers > UNEVEN * usual)
    return np.asarray(np.where(hums, usual / powers, 1) / np.sqrt(gains), np.float32)


def cleanest(trimmed_by: Samples) -> Ints:
    """The microphone that needs least trimming. Of two, either may be the bad one, so both."""
    needs = np.abs(np.log(trimmed_by)).sum(axis=1)
    return np.arange(len(needs)) if len(needs) < MAJORITY else needs.argmin(keepdims=True)


def _reversed(frames: Spectra, gaps_m: Array) -> NDArray[np.bool_]:
    """Long waves move near microphones in step, unless one has its wires the wrong way round."""
    covariance = _covariance(frames[..., LOW]).real
    own = np.sqrt(np.einsum("kmm->km", covariance) + SILENCE / 1e6)
    clear = np.abs(covariance) > 0.6 * own[:, :, None] * own[:, None, :]
    clear &= (gaps_m > 0) & (BIN_HZ * LOW[:, None, None] * gaps_m < IN_STEP_HZ_M)
    votes = (np.sign(covariance) * clear).sum(axis=0)  # of each pair, over the bins
    agreement = (np.sign(votes) * (np.abs(votes) >= 3)).sum(axis=1)
    # If half oppose the other half, nothing says which are right. One is kept, to hear with.
    return np.asarray((agreement < 0) & (np.arange(len(agreement)) != agreement.argmax()))


def rumble(frames: Spectra) -> float:
    """The power from 30 to 120 Hz that is not common to the microphones, over their hiss.

    Sound this low reaches all of a small array alike. Gusts do not.
    """

    def apart(bins: slice) -> Array:
        return np.asarray(np.linalg.eigvalsh(_covariance(frames[..., bins]))[:, :-1].mean(axis=1))

    hiss = np.median(apart(slice(BAND.start, BAND.start + 16)))
    return max(float((apart(RUMBLE) - hiss).sum()), 0.0)


def wind_mps(rumble_power: float, wind_dbfs: float) -> float:
    """Wind's pressure goes as its speed squared."""
    return float(WIND_MPS * (rumble_power / 10 ** (wind_dbfs / 10)) ** 0.25)
