"""What sensor-ingest publishes. Topic codes 1 to 9."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from vedette.arrays import Records
from vedette.messages.base import Message, Name, Part, Rows, Shared, TimeNs, Topic

CLASSES = ("drone", "bird", "aircraft")
MAX_OBSERVATIONS = 65_536

# In the site's frame and clock. A row that measures nothing says that its sensor looked.
OBSERVATION = np.dtype(
    [
        ("time_ns", "<i8"),  # when the signal reached the sensor
        ("azimuth_deg", "<f8"),
        ("elevation_deg", "<f8"),
        ("range_m", "<f8"),  # horizontal if there is no elevation
        ("range_rate_mps", "<f8"),
        ("east_m", "<f8"),
        ("north_m", "<f8"),
        ("up_m", "<f8"),
        ("tdoa_s", "<f8"),  # arrival here, less arrival at the reference
        # One slot with two names, since version 1 has no room for another: `sigma_m` on each level
        # axis if the row has a position, and else `sigma_deg`. NaN: the sensor's own.
        (("sigma_m", "sigma_deg"), "<f4"),
        ("confidence", "<f4"),  # that the class is right
        ("sensor", "<i2"),  # index in the site's sensors
        ("reference", "<i2"),  # the other sensor of a time difference, or -1
        ("class_index", "<i4"),  # index in CLASSES, or -1
    ]
)

# What a sensor says of the wind and light where it stands.
CONDITION = np.dtype(
    [
        ("time_ns", "<i8"),
        ("wind_mps", "<f8"),
        ("light_lux", "<f8"),
        ("sensor", "<i4"),  # index in the site's sensors
        ("backlit", "<i4"),  # 1, 0, or -1 if not said
    ]
)


def blank_observations(count: int) -> Records:
    """Rows with nothing measured."""
    return np.full(count, np.array((0, *[np.nan] * 10, 0, -1, -1), OBSERVATION))


class Observations(Message):
    """Whole scans of this node's sensors, sorted by time, then sensor."""

    topic = Topic("observations", 1)

    rows: Annotated[Records, Rows(OBSERVATION, MAX_OBSERVATIONS)]
    identities: tuple[tuple[int, Annotated[str, Field(max_length=64)]], ...] = Field(
        (), description="A row's index, and the identity that it claims."
    )


class Readings(Message):
    """Whole scans as their sensors gave them: each in its own frame and clock.

    Sorted by the site's time, then sensor. The edge or a replay hands these to sensor-ingest.
    """

    rows: Annotated[Records, Rows(OBSERVATION, MAX_OBSERVATIONS)]
    identities: tuple[tuple[int, str], ...] = ()
    conditions: Annotated[Records, Rows(CONDITION, MAX_OBSERVATIONS)] | None = None
    from_north: bool = False  # these bearings are already the site's, so no mounting turns them


class Conditions(Shared):
    """The wind and light at a node."""

    topic = Topic("conditions", 2, "mesh", "latest")

    time_ns: TimeNs
    wind_mps: float | None = Field(None, ge=0)
    light_lux: float | None = Field(None, ge=0)
    backlit: tuple[Name, ...] = Field((), description="Its cameras that look into the sun.")


Health = Literal["ok", "degraded", "failed"]


class SourceHealth(Message):
    """The edge tells the core how a sensor's device or feed is doing."""

    sensor: int
    health: Health = "ok"
    problem: str = ""
    load: float = 0


class SensorState(Part):
    sensor_id: Name
    scanned_ns: TimeNs | None = Field(description="When its last scan came, on the node's clock.")
    health: Health = Field(
        "ok", description="Degraded: it runs, but is not to be relied on. Failed: it is not read."
    )
    problem: str = Field("", max_length=200, description="Why, as a clause: it is frozen.")
    load: float = Field(0, ge=0, description="The cores its detector needs to process every scan.")


class SensorStatus(Message):
    """This node's sensors, once a second."""

    topic = Topic("sensor-status", 3)

    sensors: tuple[SensorState, ...]
