"""What risk-map-aggregator's core and edge say to each other."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import InstanceOf

from vedette.arrays import Array, Ints, Records
from vedette.messages.base import Message, Rows
from vedette.messages.risk import EVIDENCE
from vedette.scouting.reports import REPORT

AnyEvidence = Annotated[Records, Rows(EVIDENCE, 2**31)]


@dataclass(frozen=True)
class Settled:
    """The map from everything before `until_ns`."""

    until_ns: int
    odds: Array
    at_ns: Ints
    scouted_ns: Ints
    sensed_ns: Ints


class Reported(Message):
    """A scout's batch."""

    ticket: int
    reports: Annotated[Records, Rows(REPORT, 2**16)]


class Judged(Message):
    """Its answer, to be sent once all that has been `Learned` is on disk."""

    ticket: int
    refused: dict[str, int] | None  # by cause. None: no answer, so that the scout tries again


class Learned(Message):
    rows: AnyEvidence
    reported: bool  # by a scout, to this node


class Checkpoint(Message):
    """Once this is on disk, older rows need not be."""

    until_ns: int
    packed: tuple[bytes, ...]  # the arrays of a `Settled`, each compressed by zlib


class Restored(Message):
    """What was on disk at the start."""

    settled: InstanceOf[Settled] | None
    rows: AnyEvidence
