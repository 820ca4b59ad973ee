"""What threat-assessor publishes. Topic codes 30 to 39."""

from typing import Annotated, Literal

from pydantic import Field

from vedette.arrays import Records
from vedette.messages.base import Message, Name, Part, Rows, Shared, TimeNs, Topic
from vedette.messages.picture import STRAY

MAX_SHARED_STRAYS = 24

Level = Literal["advisory", "warning", "response"]
Explanation = Literal["bird", "aircraft", "friend", "grouped"]
Vector = tuple[float, float, float]


class StatePacket(Part):
    """Where a track is and will be, and how sure the threat is."""

    time_ns: TimeNs
    position_m: Vector
    velocity_mps: Vector
    predicted_m: Vector = Field(description="0.3 s later.")
    sigma_m: float
    index: float = Field(description="The fuzzy threat index, 0 to 1.")
    interval: tuple[float, float] = Field(description="The threat's 95% credible interval.")


class Direction(Part):
    """Where a sensor points at something that has no position."""

    sensor_id: Name
    azimuth_deg: float | None = Field(description="None if the sensor reports only presence.")
    elevation_deg: float | None


class Threat(Part):
    """The judgement of one track, or of one stray bearing."""

    subject: str = Field(description="The track's name, or the stray's; the same while it lasts.")
    track_id: int | None
    level: Level
    zone: str = Field("", description="The zone that it is in, or is heading for.")
    priority: int = Field(0, description="That zone's priority; higher matters more.")
    inside: bool = False
    entry_s: float | None = Field(None, description="Time left before it enters that zone.")
    reason: str = Field(description="In plain words: where, which zone, how soon and why.")
    sensor_ids: tuple[Name, ...] = Field(description="The sensors that agree.")
    packet: StatePacket | None = Field(description="None for a bearing with no position.")
    direction: Direction | None = Field(None, description="Given in place of a packet.")
    identity: str = Field("", max_length=64, description="What it claims to be, if anything.")


class Brink(Message):
    """A track's level is about to rise. For a moment, the estimator does not wait for its tick."""

    topic = Topic("brink", 31)

    until_ns: TimeNs


class StrayBearings(Shared):
    """A node's strays, so that every node shows them. Sent on a change, and once a second."""

    topic = Topic("stray-bearings", 32, "mesh", "latest")

    strays: Annotated[Records, Rows(STRAY, MAX_SHARED_STRAYS)]


class Threats(Message):
    """Changes, sent at once; and each standing threat again about once a second."""

    topic = Topic("threats", 30)

    time_ns: TimeNs
    threats: tuple[Threat, ...]
    explained: tuple[tuple[str, str], ...] = Field(
        (), description="Subjects still tracked but no longer a threat, each with the reason."
    )
    lost: tuple[str, ...] = Field((), description="Subjects that are no longer tracked.")
    merged: tuple[tuple[str, str], ...] = Field(
        (), description="Subjects that were given up, each with the one that replaced it."
    )
    explanations: tuple[tuple[str, Explanation, str], ...] | None = Field(
        None,
        description="Every track that has no threat for a reason: what it is, and a friend's name."
        " A `grouped` one is part of a flood of broadcasts. Null if this message does not say.",
    )
