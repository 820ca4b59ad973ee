"""Notices channels that are not where `microphones_m` says, which would give false bearings.

One source reaches each microphone with a delay of its own. Those delays can be measured without
knowing the array, and should lie on a plane. An order that only turns or mirrors the array keeps
them on one, so no sound can show it. With three microphones, every order is such.

Other things bend the delays too. A near source, or microphones that stand a few millimetres off,
bend them a little. An echo may bend them a lot, but then they explain less of the sound. So a
slight or unclear misfit is a fault only if a swap of two channels mends it. Else it widens sigma.
"""

from itertools import combinations

import numpy as np

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.bends import off_plane_s
from vedette.sensor_ingest.sound.music import Music
from vedette.sensor_ingest.sound.spectra import Spectra

CLEAR, PLAIN = 0.5, 0.75  # shares of the coherent sound that one set of delays explains
WORSE = 0.9  # in a misfit, the best direction explains less than this share of that
BENT, GROSS = 0.1, 0.16  # the delays are off their plane by these shares of the array's radius
MENDED = 0.2  # of the bend, what is left after a swap that explains it
SURE, SUREST = 4, 60  # checks

MISFIT = "sound does not fit microphones_m: a position is wrong, or the channels are out of order"


class Wiring:
    def __init__(self) -> None:
        self.fault = ""
        self._doubt = 0

    def check(self, music: Music, frames: Spectra, numbers: Ints) -> None:
        """`frames` is a second of the microphones with these numbers. Quiet clears no fault."""
        delays_s, free, best = _wavefront(music, frames)
        bend, swaps = _bend(music.positions_s, delays_s), []
        if misfit := free > CLEAR and best < WORSE * free and bend > BENT:
            swaps = _swaps(music.positions_s, delays_s, MENDED * bend)
        if swaps or (misfit and free > PLAIN and bend > GROSS):
            self._doubt = min(self._doubt + 1, SUREST)
            self.fault = self.fault or MISFIT + _hint(numbers[swaps])
        elif (free > CLEAR and not misfit) or self._doubt < SURE:
            self._doubt = max(self._doubt - 1, 0)
            self.fault = self.fault if self._doubt else ""
        if free > CLEAR and not self.fault:
            music.bends.add(delays_s)


def _wavefront(music: Music, frames: Spectra) -> tuple[Array, float, float]:
    """Each microphone's delay, the share of sound that they explain, and the best direction's."""
    by_lag, best = music.correlations(frames)
    size = frames.shape[1]
    first, second = np.triu_indices(size, 1)
    apart_s = np.zeros((size, size))
    apart_s[first, second] = _peaks_s(by_lag, music.lags_s)
    delays_s = (apart_s - apart_s.T).mean(axis=1)
    # Pairs that hear different sources give delays that do not add up, and so fit badly here.
    lags = np.abs(music.lags_s - (delays_s[first] - delays_s[second])[:, None]).argmin(axis=1)
    return delays_s, float(by_lag[np.arange(len(lags)), lags].sum()), best


def _peaks_s(by_lag: Array, lags_s: Array) -> Array:
    """Each row's highest point, on a parabola through three lags."""
    top = by_lag.argmax(axis=1).clip(1, len(lags_s) - 2)
    before, at, after = np.take_along_axis(by_lag, top[:, None] + [-1, 0, 1], axis=1).T
    shift = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-12)
    return np.asarray(lags_s[top] + shift.clip(-1, 1) * (lags_s[1] - lags_s[0]))


def _bend(positions_s: Array, delays_s: Array) -> float:
    return off_plane_s(positions_s, delays_s) / float(np.linalg.norm(positions_s))


def _swaps(positions_s: Array, delays_s: Array, most_bend: float) -> list[list[int]]:
    """The pairs of microphones whose swap would put the delays on a plane."""
    mending = []
    for one, other in combinations(range(len(delays_s)), 2):
        swapped_s = delays_s.copy()
        swapped_s[[one, other]] = delays_s[[other, one]]
        if _bend(positions_s, swapped_s) < most_bend:
            mending.append([one, other])
    return mending


def _hint(pairs: Ints) -> str:
    if len(pairs) != 1:
        return ""
    return " (perhaps microphones {} and {} are swapped)".format(*pairs[0])
