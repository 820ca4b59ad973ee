"""How far a clear source's delays lie off their plane, on an array that is fit for use.

Microphones that stand a little out of place cause that, and so does a near source. All bins share
the error, so their disagreement does not show it. In high bins it is much of a cycle: there the
source fits no plane wave, and what is left of it would pass for another.
"""

from collections import deque

import numpy as np

from vedette.arrays import Array
from vedette.sensor_ingest.sound.spectra import BIN_HZ

REMEMBERED = 9  # wavefronts
MOST_CYCLES = 0.08  # of error, in a bin that is used
LEAST_BINS = 96
ECHO_S = 20e-6  # as found with speech in simulated rooms


def off_plane_s(positions_s: Array, delays_s: Array) -> float:
    """The length of what the best plane wave leaves of the delays."""
    slowness = np.linalg.lstsq(positions_s, delays_s, rcond=0.01)[0]
    return float(np.linalg.norm(positions_s @ slowness - delays_s))


class Bends:
    def __init__(self, positions_s: Array, dimensions: int) -> None:
        self._positions_s = positions_s
        self._spare = len(positions_s) - 1 - dimensions
        self._offs_s = deque[float](maxlen=REMEMBERED)
        self._off_s = 0.0

    def add(self, delays_s: Array) -> None:
        self._offs_s.append(off_plane_s(self._positions_s, delays_s))
        self._off_s = max(self._offs_s[-1], float(np.median(self._offs_s)))

    def variance_s2(self, fit: float) -> float:
        """Of each delay. Few microphones judge it poorly, so it widens about as Student's t."""
        if not self._spare:  # any delays lie on a plane, so only the source's fit shows an echo
            return ECHO_S**2 * (1 - fit)
        return (self._off_s * (1 + 2 / self._spare)) ** 2 / self._spare

    def trusted(self, bins: range) -> range:
        cycles = BIN_HZ * self._off_s / len(self._positions_s) ** 0.5  # in the first bin
        return bins[: max(int(MOST_CYCLES / (cycles + 1e-9)) - bins.start, LEAST_BINS)]
