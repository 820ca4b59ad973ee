"""What risk-map-aggregator publishes. Topic codes 90 to 99."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from vedette.arrays import Records
from vedette.messages.base import Message, Name, Part, Rows, Shared, TimeNs, Topic

SIGHTING, QUIET, TRACKED = range(3)
MAX_ROWS = 44  # so that a message of them is never split into parts
MAX_SIDE = 200
MAX_FINDS = 100

# One thing that was seen, or not. Rows with the same bytes are the same thing, and count once.
EVIDENCE = np.dtype(
    [
        ("time_ns", "<i8"),
        ("east_m", "<f8"),
        ("north_m", "<f8"),
        ("ratio", "<f8"),  # what a sighting multiplies the odds by
        ("radius_m", "<f4"),  # of a sighting's footprint
        ("source", "<u4"),  # the CRC-32 of the scout's or sensor's id; 0 for a track
        ("kind", "<u2"),  # 0 a scout's sighting, 1 a quiet and healthy sensor, 2 a track
        ("wind_mps", "<u2"),  # this and the next: at a quiet sensor
        ("darkness", "<u2"),  # how many times the light has halved from full daylight
        ("blinded", "<u2"),  # a camera by the sun; or a scout, if a target makes a find no likelier
    ]
)

# A span of time, and the sum of the hashes of the rows that a node holds in it.
SPAN = np.dtype([("from_ns", "<i8"), ("until_ns", "<i8"), ("digest", "<u8")])

# In a block of several cells: the highest risk and prior, the oldest age, and watched if all are.
CELL = np.dtype(
    [
        ("risk", "<f4"),
        ("prior", "<f4"),  # what its risk returns to
        ("age_s", "<f4"),  # since it was last looked at; NaN if never
        ("watched", "<i4"),  # 1 or 0. With 0, a low risk must never be shown as safe
    ]
)


class Evidence(Shared):
    """Rows that have just entered the mesh at this node."""

    topic = Topic("evidence", 90, "mesh", "bulk")

    rows: Annotated[Records, Rows(EVIDENCE, MAX_ROWS)]


class EvidenceQuery(Shared):
    """Asks a neighbour what it holds in a span, if that is not what this node holds."""

    topic = Topic("evidence-query", 91, "neighbours", "bulk")

    to: Name
    from_ns: TimeNs
    until_ns: TimeNs
    digest: int = Field(ge=0, lt=2**64)


class EvidenceReply(Shared):
    """The span's rows if they are few, or else its pieces; neither if the two nodes agree."""

    topic = Topic("evidence-reply", 92, "neighbours", "bulk")

    to: Name
    from_ns: TimeNs
    until_ns: TimeNs
    rows: Annotated[Records, Rows(EVIDENCE, MAX_ROWS)]
    pieces: Annotated[Records, Rows(SPAN, 64)]


class Patrol(Part):
    """A route that the operator may give a scout. vedette commands no vehicle."""

    scout_id: Name
    kind: Literal["aerial", "ground"]
    waypoints_m: tuple[tuple[float, float], ...] = Field(
        description="East and north, from where the scout last reported."
    )
    duration_s: float
    information_bits: float = Field(description="What its looks are expected to tell.")


class Find(Part):
    """A scout has found something."""

    scout_id: Name
    time_ns: TimeNs
    place_m: tuple[float, float] = Field(description="East and north.")


class RiskView(Message):
    """The risk map as of `time_ns`, every five seconds. A site with no `risk_map` sends none.

    A grid of more than 200 cells a side is given in square blocks of cells.
    """

    topic = Topic("risk-view", 93)

    time_ns: TimeNs
    west_m: float
    south_m: float
    cell_m: float = Field(gt=0, description="The side of a cell, or of a block.")
    columns: int = Field(ge=1, le=MAX_SIDE)
    cells: Annotated[Records, Rows(CELL, MAX_SIDE**2)] = Field(
        description="Row by row from the south, each from the west."
    )
    patrols: tuple[Patrol, ...] = ()
    finds: tuple[Find, ...] = Field(
        (), max_length=MAX_FINDS, description="The newest of the last half-life, oldest first."
    )
