"""What one consensus-peer says to the next: beats, and data. Each is safe to receive twice.

A packet is a msgpack array that starts with its kind, which also serves as its version. Fields
may be added at the end, of a link state too. Nodes are named by their index in the site file.
"""

from functools import cache
from typing import Annotated, Literal, NamedTuple

import msgpack
from pydantic import Field, SkipValidation, TypeAdapter

from vedette import wire
from vedette.messages.base import Message, Traffic
from vedette.wire import WireError

MAX_PACKET_BYTES = 4 * 2**20
MAX_HOLES = 32
MAX_UNSENT = 256  # packets waiting for one TCP connection

# A datagram stays under any usual MTU, tunnels included, so a longer packet goes in pieces.
PIECE_BYTES = 1100
MAX_PIECES = 64
MAX_COPIED_BYTES = PIECE_BYTES * MAX_PIECES
COPY_GAP_NS = 10_000_000
HEADER_BYTES = 85  # what the seal, TCP or UDP, and IP add to a packet

# A longer message goes in parts. Each has a number, so each is paced and repaired by itself.
MAX_WHOLE_BYTES = 2 * PIECE_BYTES
_PART_BYTES = PIECE_BYTES - 50

_BEAT, _DATA, _PART = 1, 2, 3
_pack = msgpack.Packer().pack

Index = Annotated[int, Field(ge=0, lt=1000)]
StreamId = Annotated[int, Field(ge=0, lt=2000)]
Epoch = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Micros = Annotated[int, Field(gt=-(2**53), lt=2**53)]
Holes = Annotated[tuple[tuple[Count, Count], ...], Field(max_length=MAX_HOLES)]
Millis = Annotated[int, Field(gt=-(2**50), lt=2**50)]


class LaterVersionError(WireError):
    """A well-formed packet of a kind that this version does not know."""


class LinkState(NamedTuple):
    """A node's word on which neighbours it hears. The highest version, then epoch, holds."""

    node: Index
    version: Count
    epoch: Epoch
    hears: Annotated[tuple[Index, ...], Field(max_length=1000)]
    # Those whose clocks differ measurably from its own, and how far ahead they are.
    offsets_ms: Annotated[tuple[tuple[Index, Millis], ...], Field(max_length=1000)] = ()


# A stream that the sender wants from us, its highest number there, and the ranges that it lacks.
Want = tuple[StreamId, Count, Holes]


class Beat(NamedTuple):
    """A heartbeat, which also subscribes, acknowledges, and measures the link."""

    epoch: Epoch
    your_epoch: Epoch  # 0 until known
    stamp_us: Micros
    echo_us: Micros  # your newest stamp
    held_us: Count  # how long ago that came
    probes: Count  # datagrams that carried earlier beats to you
    loss_permille: Annotated[int, Field(ge=0, le=1000)] | None  # of yours; None if none arrive
    digest: Count  # of all the link states that the sender knows
    states: Annotated[tuple[LinkState, ...], Field(max_length=1000)]
    wants: Annotated[tuple[Want, ...], Field(max_length=2000)]
    heard_bytes: Count | None = None  # of your data, with copies and headers
    # Ranges of your streams that were thinned, and are not worth asking for.
    skips: Annotated[tuple[tuple[StreamId, Holes], ...], Field(max_length=2000)] = ()


class Part(NamedTuple):
    """Which part of a long message this is. They have consecutive numbers."""

    place: Annotated[int, Field(ge=0)]
    total: Annotated[int, Field(ge=2, le=MAX_PACKET_BYTES // _PART_BYTES + 1)]
    traffic: Literal["live", "latest", "durable"]


class Data(NamedTuple):
    """One shared message, or a part of one. It is encoded once, and passed on as it came."""

    stream: int
    epoch: int
    number: int
    age_ms: int  # how long it has waited in nodes on its way
    message: Message | None  # None if only a later version can read it, or it came as a part
    packet: bytes
    part: Part | None = None


class Route(NamedTuple):
    """How to reach one neighbour, just now."""

    node: int
    epoch: int  # the neighbour's, which dates a datagram
    over_tcp: bool
    copies: int  # datagrams, COPY_GAP_NS apart

    def for_size(self, size: int) -> "Route":
        return self if size <= MAX_COPIED_BYTES else self._replace(over_tcp=True, copies=0)


class Send(Message):
    """From the core to the network."""

    frame: SkipValidation[Beat | Data]
    routes: SkipValidation[tuple[Route, ...]]


class Purge(Message):
    """From the core: what is waiting for this neighbour's TCP connection is only in the way."""

    node: int


class Heard(Message):
    """From the network to the core, once the sender has been authenticated."""

    sender: int
    frame: SkipValidation[Beat | Data]
    by_datagram: bool


def make_data(stream: int, epoch: int, number: int, message: Message) -> Data:
    packet = _pack((_DATA, stream, epoch, number, 0, wire.encode(message)))
    return Data(stream, epoch, number, 0, message, packet)


def payload_of(data: Data) -> bytes:
    payload: bytes = msgpack.unpackb(data.packet, use_list=False)[5]
    return payload


def split(data: Data, traffic: Traffic) -> list[Data]:
    """Its parts, numbered on from its own number."""
    payload, parts = payload_of(data), []
    if traffic == "bulk":  # earlier versions refuse that word, and it is held as long as live
        traffic = "live"
    starts = range(0, len(payload), _PART_BYTES)
    for place, at in enumerate(starts):
        part, number = Part(place, len(starts), traffic), data.number + place
        header = _PART, data.stream, data.epoch, number, 0
        packet = _pack((*header, payload[at : at + _PART_BYTES], *part))
        parts.append(data._replace(number=number, packet=packet, part=part))
    return parts


def aged(data: Data, waited_ms: int) -> Data:
    fields = msgpack.unpackb(data.packet)
    fields[4] = age_ms = min(data.age_ms + waited_ms, 2**32)
    return data._replace(age_ms=age_ms, packet=_pack(fields))


def encode(frame: Beat | Data) -> bytes:
    packet: bytes = frame.packet if type(frame) is Data else _pack((_BEAT, *frame))
    return packet


@cache
def _checks() -> tuple[
    TypeAdapter[Beat], TypeAdapter[tuple[int, int, int, int, bytes]], TypeAdapter[Part]
]:
    data = TypeAdapter(tuple[StreamId, Epoch, Count, Count, bytes])
    return TypeAdapter(Beat), data, TypeAdapter(Part)


def decode(packet: bytes) -> Beat | Data:
    if len(packet) > MAX_PACKET_BYTES:
        raise WireError(f"a packet may have at most {MAX_PACKET_BYTES} bytes")
    beat_check, data_check, part_check = _checks()
    try:
        kind, *fields = msgpack.unpackb(packet, use_list=False)
        if kind == _BEAT:
            at = Beat._fields.index("states")
            fields[at] = [tuple(state)[: len(LinkState._fields)] for state in fields[at]]
            return beat_check.validate_python(fields[: len(Beat._fields)])
        if kind not in (_DATA, _PART):
            raise LaterVersionError(f"kind {kind:d} is unknown")
        stream, epoch, number, age_ms, payload = data_check.validate_python(fields[:5])
        if kind == _PART:
            part = part_check.validate_python(fields[5:8])
            if part.place >= min(part.total, number):
                raise ValueError("it is a part of nothing")
            return Data(stream, epoch, number, age_ms, None, packet, part)
    except LaterVersionError:
        raise
    except (ValueError, TypeError, IndexError, msgpack.UnpackException) as error:
        raise WireError(f"not a packet: {error}") from error
    try:
        return Data(stream, epoch, number, age_ms, wire.decode(payload), packet)
    except WireError:
        return Data(stream, epoch, number, age_ms, None, packet)
