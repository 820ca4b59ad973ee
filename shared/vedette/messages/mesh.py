"""What consensus-peer and the shell publish. Topic codes 60 to 79."""

from pydantic import Field

from vedette.messages.base import Message, Name, Topic


class Pulse(Message):
    """A service is running. Whatever runs its core sends this once a second."""

    topic = Topic("pulse", 60)

    service: Name
    failures: int = Field(0, ge=0, description="How often it has died in the last five minutes.")
    deployed: tuple[Name, ...] = Field(
        (), description="Every service of its node, in this process or another. Empty in a replay."
    )


class MeshView(Message):
    """Which nodes this one can reach. Sent at once on a change, and once a second."""

    topic = Topic("mesh-view", 61)

    reachable: tuple[Name, ...] = Field(description="Sorted, and with this node among them.")
    joined: tuple[Name, ...] = Field(
        (), description="Those that have just come back or restarted, and may have missed things."
    )
    left_out: tuple[Name, ...] = Field(
        (), description="Linked, but not reachable: their clocks are too far from this node's."
    )
    wrong_clocks: tuple[tuple[Name, float], ...] = Field(
        (), description="Those outvoted, perhaps this one, and how many seconds ahead each is."
    )
    clocks_tied: bool = Field(
        False, description="No group is the largest, so `wrong_clocks` is only this node's view."
    )
    thinned: tuple[Name, ...] = Field(
        (), description="Neighbours whose link is too thin for all the scans that it should carry."
    )
    links: tuple[tuple[Name, Name], ...] = Field(
        (), description="Links that both ends report as up, among the nodes linked to this one."
    )
    clocks_s: tuple[tuple[Name, float], ...] = Field(
        (), description="How far ahead of this node's each clock is, where that is measurable."
    )
    near: tuple[tuple[Name, float, float], ...] = Field(
        (), description="Each neighbour that is up, its round trip in seconds and its loss ratio."
    )
