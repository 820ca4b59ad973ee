"""What reading and sending SAPIENT (BSI Flex 335 v2.0) have in common: frames and class names."""

import re
from hashlib import sha256
from typing import Any
from uuid import UUID

from google.protobuf.message import DecodeError
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage

from vedette.framing import Frames

MAX_FRAME_BYTES = 2**20
AIR_VEHICLE, ANIMAL, BIRD = "Air Vehicle", "Animal", "Bird"
DRONES = ("UAV Rotary Wing", "UAV Fixed Wing")
AIRCRAFT = ("Manned Fixed Wing", "Manned Rotary Wing")
PILOT = "UAS Control Station"

# A little-endian length, then the start of the envelope's timestamp, which is its first field.
_HEADER = re.compile(rb"[\0-\xff]{3}\0\x0a(?:[\x02-\x11][\x08\x10]|\0[\0-\xff])")


def frames() -> Frames:
    return Frames(MAX_FRAME_BYTES, _HEADER, 7, _size, _decode)


def frame(time_ns: int, node_id: str, **content: Any) -> bytes:
    """One message as it is sent. `content` is its body, by name, and any `destination_id`."""
    seconds, nanos = divmod(time_ns, 1_000_000_000)
    stamp = {"seconds": seconds, "nanos": nanos}
    body: bytes = SapientMessage(timestamp=stamp, node_id=node_id, **content).SerializeToString()
    return len(body).to_bytes(4, "little") + body


def node_uuid(*names: object) -> str:
    """The same for the same names, and of version 4, since middleware refuses any other."""
    return str(UUID(bytes=sha256(repr(names).encode()).digest()[:16], version=4))


def _size(header: bytes) -> int:
    return 4 + int.from_bytes(header[:4], "little")


def _decode(framed: bytes) -> SapientMessage:
    try:
        message = SapientMessage.FromString(framed[4:])
    except DecodeError:
        raise ValueError("it is not a message of BSI Flex 335 v2.0") from None
    if message.WhichOneof("content") is None:
        raise ValueError("a message has no body of BSI Flex 335 v2.0")
    return message
