"""The site's nodes, and how they reach each other."""

from typing import Annotated

from pydantic import Field

from vedette.site.addresses import Address
from vedette.site.base import Id, Section
from vedette.site.sensor import Sensor


class Node(Section):
    id: Id = Field(description="Unique in the site.")
    address: Address | None = Field(
        None, description="HOST:PORT of its mesh port, TCP and UDP; live meshes only."
    )
    listen: Address | None = Field(
        None, description="Where it listens, if not at its address: behind NAT, say."
    )
    neighbours: tuple[Id, ...] = Field(
        (), description="Links work both ways. If no node lists any, all are linked."
    )
    link_kbps: float | None = Field(
        None, ge=32, le=1e8, description="The most that each of its links carries, if it is known."
    )
    cpus: tuple[Annotated[int, Field(ge=0, lt=4096)], ...] = Field(
        (), description="Pins sensor-ingest and the estimator to these CPUs."
    )
    fifo_priority: int | None = Field(
        None, ge=1, le=98, description="Runs those two under SCHED_FIFO. Needs CAP_SYS_NICE."
    )
    retired: bool = Field(
        False, description="It has left for good. Its row stays, to keep the others' places."
    )
    sensors: tuple[Sensor, ...] = Field((), description="What is attached to it.")


class Mesh(Section):
    """Settings of the links between nodes."""

    beat_s: float = Field(
        0.1,
        ge=0.02,
        le=1,
        description="The time between heartbeats on a link. After 3.5 silent ones it is down.",
    )
    max_clock_offset_s: float = Field(
        0.25,
        ge=0.05,
        le=2,
        description="A node whose clock is further off is left out. A smaller error is corrected.",
    )
    share_metrics: bool = Field(
        False,
        description="Serve metrics and health at each node's address too, with no login or TLS.",
    )
