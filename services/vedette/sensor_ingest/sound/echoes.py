"""Tells an echo from a second source: it is a later copy of the same waveform.

Two drones of one model share their pitch, but not their noise or the wander of their rotors. So a
second of each beam is whitened, which leaves a tone no more say than any other bin, and the two are
correlated. A moving source's paths change length at different rates, so that is done over a range
of stretches in time: the wideband ambiguity function.

A beam also leaks what comes from other sides, so a real drone's may hold another's echo. The single
microphones therefore have to show that the copy comes from the beam's own side, and is most of what
does.
"""

from functools import cache
from itertools import combinations

import numpy as np
from scipy.fft import irfft, rfft

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.spectra import BIN_HZ, HEARD_FRAMES, Spectra, window

TOP = 256  # bins, so 4 kHz: higher ones need finer stretches, and do not carry far
RATE_HZ, SIZE = 2 * TOP * BIN_HZ, 32 * TOP  # of the waveforms, which are padded to this
FINER = 4  # spectra are stretched by looking up in one with this many times the bins
HZ = np.fft.rfftfreq(SIZE, 1 / RATE_HZ)
LOWEST_HZ = 150.0
STRETCHES = np.exp(np.arange(-30, 31) / 2000)  # 1.5% is 5 m/s between the two paths
ALIKE = 0.1  # a correlation; chance gives about 0.06
ITS_SIDE = 0.5  # of the microphones' best correlations, what is left when steered to that side
MOST = 0.6  # a copy's strength; what leaks into another drone's beam stays under 0.5


def origins(frames: Spectra, beams: Spectra, leads_s: Array) -> dict[int, int]:
    """For each beam that holds an echo, one that holds the same sound earlier.

    `frames` is frame, microphone, bin; `beams` is beam, frame, bin; `leads_s` is beam, microphone.
    """
    if len(frames) < HEARD_FRAMES // 3:
        return {}
    fine = _whitened(beams[:, None], FINER)[:, 0]
    own, microphones = fine[:, ::FINER], _whitened(frames.transpose(1, 0, 2), 1)
    # What leaks between beams comes no later than sound takes to cross the array.
    near = int(2.5 * np.abs(leads_s).max() * RATE_HZ) + 2
    least, found = ALIKE * np.sqrt(HEARD_FRAMES / len(frames)), dict[int, int]()
    for one, other in combinations(range(len(beams)), 2):
        if one in found and other in found:
            continue
        alike = np.abs(irfft(fine[one].conj().take(_stretched()) * own[other]))
        # Either may hold a copy of the other, if the direct beam has the ground's echo in it too.
        ways = (
            (one, other, alike[:, near : SIZE // 2].max(axis=1)),
            (other, one, alike[::-1, SIZE // 2 : -near].max(axis=1)),
        )
        claims = []
        for early, late, by_stretch in ways:
            if by_stretch.max() > least:
                copy = fine[early].conj().take(_stretched()[by_stretch.argmax()])
                steered = microphones * np.exp(-2j * np.pi * np.outer(leads_s[late], HZ))
                claims.append((_copied(copy, own[late], steered, near), late, early))
        strength, late, early = max(claims, default=(0, 0, 0))
        if strength > MOST:
            found[late] = early
    return found


def _copied(copy: Spectra, beam: Spectra, steered: Spectra, near: int) -> float:
    """The copy's strength in the microphones, over that of all the sound from the beam's side."""
    lags = irfft(copy * beam, 2 * SIZE)[2 * near : SIZE]  # twice as many, so none falls between two
    lag, count = int(np.abs(lags).argmax()), len(steered)
    each = 2 * irfft(copy * steered, 2 * SIZE)[:, lag : lag + 4 * near + 1] * np.sign(lags[lag])
    copied = each[:, 2 * near].mean()
    if copied < ITS_SIDE * np.abs(each).max(axis=1).mean():
        return 0.0
    shared = (np.mean(np.abs(steered.sum(axis=0)) ** 2) / count - 1) / (count - 1)
    return float(copied / max(shared, 1e-3))


def _whitened(frames: Spectra, finer: int) -> Spectra:
    """From channel, frame, bin to one spectrum a channel, whose mean power is one in each bin.

    Time is counted from the middle, which a stretch then leaves in place.
    """
    pieces = irfft(frames[..., :TOP], 2 * TOP)  # Hann windows that overlap by half add up to one
    wave = (pieces[..., 1:, :TOP] + pieces[..., :-1, TOP:]).reshape(*frames.shape[:-2], -1)
    size = wave.shape[-1]
    padded = np.zeros((*wave.shape[:-1], finer * SIZE), np.float32)
    padded[..., :size] = wave * window(size) / (np.abs(wave).max() + np.float32(1e-30))
    whole = rfft(np.roll(padded, -size // 2, axis=-1))
    whole[..., : round(finer * LOWEST_HZ / HZ[1])] = 0
    level = np.sqrt(np.mean(np.abs(whole) ** 2, axis=-2, keepdims=True))
    return np.asarray(whole / (level + np.float32(1e-30)))


@cache
def _stretched() -> Ints:
    """For each stretch and bin, where to look in a finer spectrum."""
    at = np.rint(np.outer(STRETCHES, FINER * np.arange(len(HZ)))).astype(np.intp)
    return np.where(at > FINER * SIZE // 2, 0, at)
