"""The air picture that the estimator publishes inside its node. Topic codes 10 and 16."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from vedette.arrays import Records
from vedette.messages.base import Message, Name, Part, Rows, TimeNs, Topic

PREDICTION_S = 0.3
CLASS_HALF_LIFE_S = 3.0
VAGUE_HEIGHT_SIGMA_M = 50.0  # a track whose height is less sure than this has none to show

TRACK = np.dtype(
    [
        ("track_id", "<i8"),
        ("born_ns", "<i8"),
        ("seen_ns", "<i8"),  # its newest observation
        ("state", "<f8", (9,)),  # east, north, up in m; then m/s; then m/s^2
        ("covariance", "<f8", (9, 9)),
        ("mode_probability", "<f8", (3,)),  # cruising, turning, hard manoeuvre
        ("predicted_m", "<f8", (3,)),  # PREDICTION_S later
        ("class_probability", "<f8", (3,)),  # drone, bird, aircraft; equal with no evidence
    ]
)

# One row for each track and each sensor, of any node, that has seen it lately. Sorted by track.
SUPPORT = np.dtype(
    [
        ("seen_ns", "<i8"),
        ("track_row", "<i4"),  # index in the same message's tracks
        ("sensor", "<i4"),  # index in the site's sensors
        ("class_evidence", "<f4", (3,)),  # its labels' log likelihoods, summed, and fading
        ("labels", "<f4"),  # how many labels that sum holds, faded likewise
        ("residual", "<f4"),  # its mean miss on this track, in its own sigmas
        ("gives_position", "<i4"),  # 1 if it measures a range or a position
    ]
)

# A bearing of one of this node's sensors that has persisted for a second with no partner.
STRAY = np.dtype(
    [
        ("stray_id", "<i8"),
        ("since_ns", "<i8"),
        ("azimuth_deg", "<f4"),
        ("elevation_deg", "<f4"),  # NaN if not measured
        ("class_probability", "<f4", (3,)),
        ("sensor", "<i4"),
    ]
)


def make_track_id(second: int, node_index: int, serial: int) -> int:
    """Unique across nodes and restarts, and lower for an older track."""
    return (second % 2**32) << 21 | node_index << 11 | serial % 2048


def born_second(track_id: int) -> int:
    """The second in which its track began, modulo 2**32."""
    return track_id >> 21


def track_name(track_id: int) -> str:
    """A track's id as tables and people see it."""
    return f"T{born_second(track_id)}-{track_id >> 11 & 1023}-{track_id & 2047}"


class Claim(Part):
    """An identity that came with an observation which joined a track. It is not proof."""

    track_id: int
    identity: str = Field(max_length=64)
    sensor_id: Name
    time_ns: TimeNs


class Impaired(Message):
    """A sensor of this node is having reports thrown away or discounted, so it may miss a target.

    Sent once a second while that lasts.
    """

    topic = Topic("impaired", 16)

    sensor_id: Name
    cause: Literal["flooded", "mistimed", "turned"]
    late_s: float = Field(0, description="How late a mistimed report came; negative if early.")
    turn_deg: float = Field(0, description="How far clockwise a turned sensor's bearings are.")


class Tracks(Message):
    """The state packet: every confirmed track, as this node believes it to be at `time_ns`.

    Sent at the site's rate while there is anything to show, faster just after a track starts, and
    once a second under an empty sky. A track that is missing has ended, unless `merged` names it.
    """

    topic = Topic("tracks", 10)

    time_ns: TimeNs
    tracks: Annotated[Records, Rows(TRACK, 4096)]
    support: Annotated[Records, Rows(SUPPORT, 2**20)]
    strays: Annotated[Records, Rows(STRAY, 4096)]
    merged: tuple[tuple[int, int], ...] = Field(
        (), description="Ids given up in the last few seconds, each with the id that replaced it."
    )
    claims: tuple[Claim, ...] = Field((), description="The newest of each track and identity.")
