"""Notices channels that are not where `microphones_m` says, which would give false bearings.

One source reaches each microphone with a delay of its own. Those delays can be measured without
knowing the array, and should lie on a plane. An order that only turns or mirrors the array keeps
them on one, so no sound can show it. With three microphones, every order is such.
"""

from itertools import combinations

import numpy as np

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.music import Music
from vedette.sensor_ingest.sound.spectra import Spectra

CLEAR = 0.5  # the share of the coherent sound that one set of delays must explain
WORSE = 0.9  # and the best direction explains less than this share of that
BENT = 0.1  # and the delays are off their plane by this share of the array's radius
SURE, SUREST = 4, 60  # checks

MISFIT = "sound does not fit microphones_m: a position is wrong, or the channels are out of order"


class Wiring:
    def __init__(self) -> None:
        self._doubt = 0  # checks that found a misfit, less those that did not
        self.fault = ""

    def check(self, music: Music, frames: Spectra, numbers: Ints) -> None:
        """`frames` is a second of the microphones with these numbers. Quiet clears no fault."""
        delays_s, share = _wavefront(music, frames)
        if share < WORSE and _bend(music.positions_s, delays_s) > BENT:
            self._doubt = min(self._doubt + 1, SUREST)
            self.fault = self.fault or MISFIT + _swapped(music.positions_s, delays_s, numbers)
        elif not np.isnan(share) or self._doubt < SURE:
            self._doubt = max(self._doubt - 1, 0)
            self.fault = self.fault if self._doubt else ""


def _wavefront(music: Music, frames: Spectra) -> tuple[Array, float]:
    """Each microphone's delay, and how well a direction fits beside them: NaN if none is clear."""
    by_lag, best = music.correlations(frames)
    size = frames.shape[1]
    first, second = np.triu_indices(size, 1)
    apart_s = np.zeros((size, size))
    apart_s[first, second] = music.lags_s[by_lag.argmax(axis=1)]
    delays_s = (apart_s - apart_s.T).mean(axis=1)
    # Pairs that hear different sources give delays that do not add up, and so fit badly here.
    lags = np.abs(music.lags_s - (delays_s[first] - delays_s[second])[:, None]).argmin(axis=1)
    free = by_lag[np.arange(len(lags)), lags].sum()
    return delays_s, float(best / free) if free > CLEAR else np.nan


def _bend(positions_s: Array, delays_s: Array) -> float:
    slowness = np.linalg.lstsq(positions_s, delays_s, rcond=0.01)[0]
    return float(np.linalg.norm(positions_s @ slowness - delays_s) / np.linalg.norm(positions_s))


def _swapped(positions_s: Array, delays_s: Array, numbers: Ints) -> str:
    """A hint, if just one swap would mend it."""
    mending = []
    for one, other in combinations(range(len(delays_s)), 2):
        swapped_s = delays_s.copy()
        swapped_s[[one, other]] = delays_s[[other, one]]
        if _bend(positions_s, swapped_s) < BENT / 3:
            mending.append(
                f" (perhaps microphones {numbers[one]} and {numbers[other]} are swapped)"
            )
    return mending[0] if len(mending) == 1 else ""
