"""Short-time spectra, the one form in which sound is used.

A frame lasts 64 ms at any sample rate, so bins fall at the same frequencies and nothing is
resampled. That is long enough to part the harmonics of one rotor from those of the next.
"""

from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft

Samples: TypeAlias = NDArray[np.float32]  # time, then channel; full scale is 1
Spectra: TypeAlias = NDArray[np.complex64]

FRAME_S = 0.064
BINS = 480  # up to 7.5 kHz
BIN_HZ = 1 / FRAME_S
HEARD_FRAMES = 30  # what the classifier takes: a second
RUMBLE_BINS = 8  # these set no level
FLOOR = 1e-5


def hop(rate_hz: int) -> int:
    """Samples from one frame to the next, which is half a frame."""
    return round(rate_hz * FRAME_S / 2)


@cache
def window(size: int) -> Samples:
    hann = np.hanning(size + 1)[:-1]
    return np.asarray(hann * np.sqrt(2 / size / np.sum(hann**2)), np.float32)


def spectra(samples: Samples, rate_hz: int) -> Spectra:
    """Frame, the other axes of `samples`, then bin. A frame's powers add up to its mean square."""
    step = hop(rate_hz)
    frames = sliding_window_view(samples, 2 * step, axis=0)[::step]
    return np.asarray(rfft(frames * window(2 * step))[..., :BINS])


def power(values: Spectra) -> Samples:
    return np.asarray(np.square(np.abs(values)))


def levels(powers: Samples) -> Samples:
    """The classifier's input: the log of each power over their mean, so gain does not count."""
    mean = powers[..., RUMBLE_BINS:].mean(axis=(-2, -1), keepdims=True)
    return np.asarray(np.log(powers / (mean + np.float32(1e-30)) + np.float32(FLOOR)))
