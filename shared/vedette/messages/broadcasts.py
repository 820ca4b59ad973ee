"""What aircraft say of themselves, beside their positions. Topic codes 20 to 29.

A position travels as an observation of a `position` sensor, with its identity. The rest is here.
None of it is proof.
"""

import unicodedata
from typing import Annotated, Literal

from pydantic import Field

from vedette.messages.base import Message, Name, Part, Shared, TimeNs, Topic

Identity = Annotated[str, Field(max_length=64)]
Kind = Literal["drone", "aircraft"]
MAX_BROADCASTS = 4096
MAX_BROADCASTERS = 48
BROADCASTERS_LAST_NS = 5_000_000_000
FLOOD = 16  # more drones than this, which no sensor sees, are treated as one group


def identity_key(identity: str) -> str:
    """The form in which an identity is compared with the site's list."""
    return unicodedata.normalize("NFC", identity.strip(" \0").casefold())


class Broadcast(Part):
    """What one sensor now knows of one transmitter, or that it senses a drone and no more."""

    sensor_id: Name
    identity: Identity = Field(description="As on its observations. Empty for presence only.")
    kind: Kind = "drone"
    placed: bool = Field(False, description="It gives its position, as observations.")
    name: Identity = Field("", description="A call sign, or its own description.")
    pilot_m: tuple[float, float] | None = Field(None, description="Its pilot: east and north.")
    formerly: Identity = Field("", description="Its identity until now, such as a radio address.")


class Heard(Message):
    """From sensor-ingest: transmitters heard just now. Once a second for each is enough."""

    topic = Topic("heard", 20)

    broadcasts: tuple[Broadcast, ...] = Field(max_length=MAX_BROADCASTS)


class Broadcaster(Broadcast):
    since_ns: TimeNs = Field(description="When it was first heard.")
    heard_ns: TimeNs


class Broadcasters(Shared):
    """From each node's estimator: who it hears that has a pilot, a name, or no position.

    Sent once a second while there is any, then once empty. It replaces its origin's last, and
    lapses after BROADCASTERS_LAST_NS. The claims in `Tracks` tie an identity to its track.
    """

    topic = Topic("broadcasters", 21, "mesh", "latest")

    time_ns: TimeNs
    heard: tuple[Broadcaster, ...] = Field(max_length=MAX_BROADCASTERS)
    untracked: int = Field(0, ge=0, description="Drones that give a position but have no track.")
