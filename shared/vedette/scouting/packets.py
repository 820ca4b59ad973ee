"""What crosses a scout's link: a batch of sightings one way, and its receipt the other.

Each is one datagram, sealed with libsodium's box under the scout's and the node's CURVE keys, as
the mesh's datagrams are. There is no handshake, which at 2 kbit/s would take seconds after every
outage. A recorded batch that is sent again changes nothing, since a sighting counts once; and a
receipt names the nonce of its batch. docs/scouts.md gives the layout.
"""

from collections.abc import Mapping
from struct import Struct

import numpy as np
from nacl.exceptions import CryptoError
from nacl.public import Box, PrivateKey, PublicKey
from zmq.utils import z85

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.messages.sensing import CLASSES
from vedette.scouting.reports import LIMITS, blank_reports
from vedette.site.risk import source_code
from vedette.wire import WireError

MAX_BATCH = 32
MAX_SPAN_NS = 2**31 * 10**6  # of a batch's times from its first
UDP_IP_BYTES = 28
CAUSES = ("off_grid", "too_wide", "from_future", "too_late")

_VERSION, _BATCH, _RECEIPT = 1, 1, 2
_OUTER = Struct("<BI")
_HEAD = Struct("<Bq")
_ANSWER = Struct(f"<B8s{len(CAUSES)}B")
_ROW = np.dtype(
    [
        *(("after_ms", "<i4"), ("east_m", "<i4"), ("north_m", "<i4")),
        *(("radius_m", "<u2"), ("p_false", "<u2")),
        *(("p_detect", "u1"), ("p_correct", "u1"), ("confidence", "u1"), ("flags", "u1")),
    ]
)
# Steps in one unit. A field's highest value says that it is not given.
_STEPS = {"east_m": 100, "north_m": 100, "radius_m": 10, "p_false": 50_000}
_STEPS |= dict.fromkeys(("p_detect", "p_correct", "confidence"), 200)


def sender_of(datagram: bytes) -> int:
    """The source code of the scout that it claims to be from, or for."""
    return int.from_bytes(datagram[1 : _OUTER.size], "little")


class Channel:
    """Between one scout and one node; each gives its own secret and the other's public key."""

    def __init__(self, scout_id: str, secret_key: bytes, public_key: bytes) -> None:
        self._outer = _OUTER.pack(_VERSION, source_code(scout_id))
        try:
            self._box = Box(PrivateKey(z85.decode(secret_key)), PublicKey(z85.decode(public_key)))
        except CryptoError:
            raise InputError(f"the keys of scout {scout_id} and its gateway make no pair") from None

    def seal_batch(self, reports: Records) -> tuple[bytes, bytes]:
        """The token that its receipt will have, and the datagram."""
        rows, time_ms = np.zeros(len(reports), _ROW), reports["time_ns"] // 10**6
        rows["after_ms"] = time_ms - time_ms[0]
        for name, steps in _STEPS.items():
            # Never rounded past its limits: a false sighting must stay possible.
            low, high = np.ceil(LIMITS[name][0] * steps), np.floor(LIMITS[name][1] * steps)
            value = np.clip(np.rint(reports[name] * steps), low, high)
            rows[name] = np.where(np.isnan(value), np.iinfo(_ROW[name]).max, value)
        rows["flags"] = reports["found"] + 2 * (reports["class_index"] + 1)
        sealed = self._box.encrypt(_HEAD.pack(_BATCH, time_ms[0]) + rows.tobytes())
        return sealed.nonce[:8], self._outer + sealed

    def open_batch(self, datagram: bytes) -> tuple[bytes, Records]:
        plain = self._open(datagram, _BATCH)
        count, odd = divmod(len(plain) - _HEAD.size, _ROW.itemsize)
        if odd or not 0 < count <= MAX_BATCH:
            raise WireError("its length is wrong")
        first_ms, rows = _HEAD.unpack_from(plain)[1], np.frombuffer(plain, _ROW, count, _HEAD.size)
        if abs(first_ms) > 4 * 10**12 or (rows["flags"] >> 1 > len(CLASSES)).any():
            raise WireError("its time or a class is wrong")
        reports = blank_reports(count)
        reports["time_ns"] = (first_ms + rows["after_ms"].astype(np.int64)) * 10**6
        for name, steps in _STEPS.items():
            value = np.where(rows[name] == np.iinfo(_ROW[name]).max, np.nan, rows[name] / steps)
            if ((value < LIMITS[name][0]) | (value > LIMITS[name][1])).any():
                raise WireError(f"its {name} is out of range")
            reports[name] = value
        reports["found"], reports["class_index"] = rows["flags"] & 1, rows["flags"] // 2 - 1.0
        return datagram[_OUTER.size :][:8], reports

    def seal_receipt(self, token: bytes, refused: Mapping[str, int]) -> bytes:
        counts = (refused.get(cause, 0) for cause in CAUSES)
        return self._outer + self._box.encrypt(_ANSWER.pack(_RECEIPT, token, *counts))

    def open_receipt(self, datagram: bytes) -> tuple[bytes, dict[str, int]]:
        plain = self._open(datagram, _RECEIPT)
        if len(plain) < _ANSWER.size:
            raise WireError("its length is wrong")
        _, token, *counts = _ANSWER.unpack_from(plain)
        return token, {cause: count for cause, count in zip(CAUSES, counts, strict=True) if count}

    def _open(self, datagram: bytes, kind: int) -> bytes:
        if not datagram.startswith(self._outer):
            raise WireError("it is of another version, or for another scout")
        try:
            plain = self._box.decrypt(datagram[_OUTER.size :])
        except CryptoError:
            raise WireError("its seal is broken; do both ends have the same keys?") from None
        if plain[:1] != bytes([kind]):
            raise WireError("it is of the wrong kind")
        return plain
