"""Where a scout's camera was and how it pointed, between two readings and never beyond them."""

import threading
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.site.risk import ScoutCamera

PLACE_GAP_NS, ATTITUDE_GAP_NS = 5 * SECOND_NS // 4, 3 * SECOND_NS // 5
_KEPT = 4096  # live readings, which is 20 s of the fastest stream


class UnknownPoseError(Exception):
    """The text says what is lacking."""


class Pose(NamedTuple):
    place_m: Array
    turn: Rotation  # from the camera's right, ahead and up to east, north and up


def attitude(degrees: ArrayLike) -> Rotation:
    """Heading clockwise about up, then pitch nose up, then roll right side down."""
    return Rotation.from_euler("ZXY", np.multiply(degrees, (-1, 1, 1)), degrees=True)


class Series:
    """Readings in order of time. One thread may add them while another asks."""

    def __init__(self, gap_ns: int, lack: str) -> None:
        self._gap_ns, self._lack, self._lock = gap_ns, lack, threading.Lock()
        self._times_ns: list[int] = []
        self._values: list[Array] = []

    def fill(self, times_ns: ArrayLike, values: Array) -> None:
        distinct_ns, firsts = np.unique(times_ns, return_index=True)
        self._times_ns, self._values = distinct_ns.tolist(), list(values[firsts])

    def add(self, time_ns: int, value: Array) -> None:
        if np.isfinite(value).all():
            with self._lock:
                at = bisect_left(self._times_ns, time_ns)  # short of the end if the clock went back
                self._times_ns[at:], self._values[at:] = [time_ns], [value]
                del self._times_ns[:-_KEPT], self._values[:-_KEPT]

    def about(self, time_ns: int) -> tuple[Array, Array, float]:
        """The readings before and after, and the share of the way from one to the other."""
        with self._lock:
            at = max(bisect_left(self._times_ns, time_ns), 1)
            times_ns, values = self._times_ns[at - 1 : at + 1], self._values[at - 1 : at + 1]
        if (
            len(values) < 2
            or not times_ns[0] <= time_ns <= times_ns[1] <= times_ns[0] + self._gap_ns
        ):
            raise UnknownPoseError(self._lack)
        return values[0], values[1], (time_ns - times_ns[0]) / (times_ns[1] - times_ns[0])


class Poses:
    def __init__(self, camera: ScoutCamera) -> None:
        whose = "gimbal's" if camera.mount == "gimbal" else "vehicle's"
        self.places = Series(PLACE_GAP_NS, "there was no fresh 3D fix")
        self.attitudes = Series(ATTITUDE_GAP_NS, f"the {whose} attitude was missing or stale")
        self._mounting = attitude((camera.heading_deg, camera.pitch_deg, camera.roll_deg))

    def at(self, time_ns: int) -> Pose:
        before_m, after_m, share = self.places.about(time_ns)
        place_m = before_m + share * (after_m - before_m)
        *quaternions, share = self.attitudes.about(time_ns)
        turn = Rotation.from_quat(np.array(quaternions)).mean([1 - share, share])
        return Pose(place_m, turn * self._mounting)
