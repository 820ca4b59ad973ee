"""What a policy sees of its node, and what its choice means for the sensors.

A node runs these functions as they are, and the training environment compiles them. So they keep
to loops and arrays, and this module imports no compiler.
"""

import math
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.messages.twin import MIN_SHARE, Sensitivity
from vedette.site.model import Site

Floats = NDArray[np.floating[Any]]

STEP_S = 0.1
KINDS = ("radar", "camera", "rf", "acoustic")
LEVELS: tuple[Sensitivity, ...] = get_args(Sensitivity)
MEDIUM = LEVELS.index("medium")
RESPONSES = 5  # the first is to keep watching
DAYLIGHT_LUX = 10_000.0
TRACK_SLOTS = 10
SEEN_S = 1.0  # a sensor counts as seeing a track for this long

# Rows of a node's `kinds`, which has a column for each of KINDS. LOAD is what the detectors would
# need at share 1, over what the node has; it is 0 for a kind that is not tasked.
LOAD, SHARE, LEVEL, REACH_M = range(4)
# Columns of `tracks`, after position and velocity. From SEEN on, whether this node's kinds see it.
LIKENESS, WARNED, SEEN = 6, 7, 8
TRACK_COLUMNS = SEEN + len(KINDS)

# Where each part of a view starts.
WIND, LIGHT, USED, DEMAND, TRACKED, WARNINGS, AWAITING = range(20, 27)
CHANCES = AWAITING + 1
SLOTS = CHANCES + RESPONSES - 1
VIEW_SIZE = SLOTS + 8 * TRACK_SLOTS
LAST_CHOICE = [*range(1, WIND, 5), *range(2, WIND, 5), USED]  # its shares, levels and their cost


def frame_of(site: Site, node_id: str) -> Array:
    """A node's east, north and up; the east and north of a step away from the site's middle; and
    its sensors' longest reach."""
    own = site.node(node_id).sensors
    if not own:
        return np.array([0.0, 0, 0, 0, 1, 1])
    place_m = np.mean([sensor.enu_m for sensor in own], axis=0)
    east_m, north_m, _ = place_m - np.mean([sensor.enu_m for sensor in site.sensors], axis=0)
    azimuth, reach_m = math.atan2(east_m, north_m), max(sensor.max_range_m for sensor in own)
    return np.array([*place_m, math.sin(azimuth), math.cos(azimuth), reach_m])


def reaches_m(site: Site, node_id: str) -> list[float]:
    own = site.node(node_id).sensors
    return [max((s.max_range_m for s in own if s.kind == kind), default=0.0) for kind in KINDS]


def useful_lux(site: Site, node_id: str, light_lux: float) -> float:
    """To thermal cameras it is always day."""
    bands = {sensor.band for sensor in site.node(node_id).sensors if sensor.kind == "camera"}
    return light_lux if "visible" in bands else DAYLIGHT_LUX


def fill_view(
    view: Floats, frame: Array, kinds: Array, wind_mps: float, light_lux: float, tracks: Array
) -> None:
    """All but the options. It is in the node's own frame and scale, to suit any site."""
    view[:] = 0.0
    view[WIND], view[LIGHT] = min(wind_mps / 10, 2.0), min(math.log10(1 + light_lux) / 4, 1.0)
    east, north = tracks[:, 0] - frame[0], tracks[:, 1] - frame[1]
    ranges_m = np.sqrt(east * east + north * north)
    nearest = np.argsort(ranges_m)[:TRACK_SLOTS]
    for kind in range(kinds.shape[1]):
        at, load, reach_m = 5 * kind, kinds[LOAD, kind], kinds[REACH_M, kind]
        view[at], view[at + 1] = min(load, 3.0), kinds[SHARE, kind] * (reach_m > 0)
        view[at + 2] = kinds[LEVEL, kind] - MEDIUM
        if len(nearest):
            view[at + 3] = reach_m / (reach_m + ranges_m[nearest[0]] + 1)
        view[USED] += min(load * kinds[SHARE, kind], 1.0)
        view[DEMAND] += min(load, 3.0) / 3
    for slot in range(len(nearest)):
        row, at = nearest[slot], SLOTS + 8 * slot
        track, e, n = tracks[row], east[row] / frame[5], north[row] / frame[5]
        view[at], view[at + 1] = e * frame[3] + n * frame[4], e * frame[4] - n * frame[3]
        view[at + 2] = (track[2] - frame[2]) / frame[5]
        view[at + 3] = (track[3] * frame[3] + track[4] * frame[4]) / 20
        view[at + 4] = (track[3] * frame[4] - track[4] * frame[3]) / 20
        view[at + 5], view[at + 6], view[at + 7] = track[5] / 20, track[LIKENESS], 1.0
        for column in range(at, at + 6):
            view[column] = min(max(view[column], -4.0), 4.0)
        view[TRACKED] += 0.2
        view[WARNINGS] += 0.2 * track[WARNED]
        for kind in range(kinds.shape[1]):
            view[5 * kind + 4] += track[SEEN + kind] / 3


def fill_shares(kinds: Array, split: Array) -> None:
    """Every kind has MIN_SHARE first, whatever the policy says, and even if that is too much.

    `split` then divides what is left: a part for each kind, and last a part to leave unused. What
    a kind cannot use goes to the others.
    """
    left, count = 1.0, kinds.shape[1]
    for kind in range(count):
        kinds[SHARE, kind] = MIN_SHARE if kinds[LOAD, kind] > 0 else 1.0
        left -= MIN_SHARE * kinds[LOAD, kind]
    left *= 1 - float(split[count])
    for _ in range(count):
        total, offered = 0.0, left
        for kind in range(count):
            total += (split[kind] + 1e-4) * (kinds[SHARE, kind] < 1)
        if left < 1e-9 or total == 0:
            return
        for kind in range(count):
            if kinds[SHARE, kind] < 1:
                more = offered * (split[kind] + 1e-4) / total / kinds[LOAD, kind]
                share = min(kinds[SHARE, kind] + more, 1.0)
                left -= (share - kinds[SHARE, kind]) * kinds[LOAD, kind]
                kinds[SHARE, kind] = share
