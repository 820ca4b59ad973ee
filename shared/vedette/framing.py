"""Cuts a stream of bytes into messages, and finds its place again after damage.

A framer keeps what is incomplete, up to its limit. For each stretch that it has to give up, it
yields a `Damage` in place of a message.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

# Each search for a new start may read far, so after this many in one piece the rest is given up.
MAX_SEARCHES = 64
_NEWEST_BYTES = 4096


class Damage(NamedTuple):
    reason: str


CUT = Damage("a message is cut short")
_NOT_JSON = Damage("it is not JSON")
_NOT_FRAMED = Damage("it is not in this format")


def _too_long(limit: int) -> Damage:
    return Damage(f"a message is over the limit of {limit:,} bytes")


class Framer:
    """As it stands, each piece is one message."""

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def split(self, data: bytes, last: bool) -> Iterator[Any]:
        """`last` says that nothing follows: the end of a datagram, a file or a connection."""
        yield data if len(data) <= self.limit else _too_long(self.limit)


class Lines(Framer):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._partial = b""
        self._skipping = False

    def split(self, data: bytes, last: bool) -> Iterator[bytes | Damage]:
        lines = (self._partial + data).split(b"\n")
        self._partial = lines.pop()
        if last and self._partial:
            lines.append(self._partial)
            self._partial = b""
        if lines and self._skipping:
            del lines[0]
            self._skipping = False
        for line in lines:
            yield line if len(line) <= self.limit else _too_long(self.limit)
        if len(self._partial) > self.limit:
            if not self._skipping:
                yield _too_long(self.limit)
            self._partial, self._skipping = b"", True


class JsonValues(Framer):
    """Objects and lists, on one line or many, with or without anything between them."""

    _BLANK = re.compile(r"[\s\0\ufeff]*")
    # A value's own inner brackets are indented, or follow a comma or a colon.
    _START = re.compile(r"\n(?=[\[{])|\}(?=\{)")
    _decode = staticmethod(json.JSONDecoder(strict=False).raw_decode)

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._text = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial = ""
        self._lost = False

    def split(self, data: bytes, last: bool) -> Iterator[Any]:
        text, at, searches = self._partial + self._text.decode(data, last), 0, 0
        self._partial = ""
        if self._lost and data.strip() and not self._START.search(text):
            yield _NOT_JSON  # again, or endless nonsense would count as one mishap
        while True:
            if self._lost:
                searches += 1
                if searches > MAX_SEARCHES or not (start := self._START.search(text, at)):
                    self._partial, self._lost = "" if last else text[-1:], not last
                    return
                at, self._lost = start.end(), False
            at = self._BLANK.match(text, at).end()  # type: ignore[union-attr]
            if at == len(text):
                return
            value, end = self._value(text, at)
            if value is CUT and not last:
                self._partial = text[at:]
                return
            at, self._lost = end, isinstance(value, Damage)
            yield value

    def _value(self, text: str, at: int) -> tuple[Any, int]:
        if text[at] not in "{[":
            return _NOT_JSON, at
        try:
            value, end = self._decode(text, at)
        except json.JSONDecodeError as error:
            # No token spans a line, so an error in the last line may be just the end of the data.
            if text.find("\n", error.pos) >= 0 or self._START.search(text, error.pos):
                return _NOT_JSON, at
            return CUT if len(text) - at <= self.limit else _too_long(self.limit), at
        except (RecursionError, ValueError):
            return Damage("its JSON is nested too deeply, or has an endless number"), at
        return (value, end) if end - at <= self.limit else (_too_long(self.limit), end - 1)


class Frames(Framer):
    """Binary frames that state their length.

    `header` matches what a frame can start with, in at most `header_bytes`; `size` reads its whole
    length from that; `decode` makes a message of the frame, or raises ValueError. It gives
    None for a frame of a kind that it cannot check, which is passed over.
    """

    def __init__(
        self,
        limit: int,
        header: re.Pattern[bytes],
        header_bytes: int,
        size: Callable[[bytes], int],
        decode: Callable[[bytes], Any],
    ) -> None:
        super().__init__(limit)
        self._header, self._header_bytes = header, header_bytes
        self._size, self._decode = size, decode
        self._partial = b""
        self._lost = False

    def split(self, data: bytes, last: bool) -> Iterator[Any]:
        data, at, searches = self._partial + data, 0, 0
        self._partial, told, newest = b"", False, None
        while len(data) - at >= self._header_bytes:
            message, size = self._frame(data, at)
            if message is CUT and not last:
                # A false length must not leave it waiting while whole frames pile up behind.
                newest = self._newest(data, at) if newest is None else newest
                if newest < at:
                    yield from [_NOT_FRAMED] * (self._lost and not told)
                    break
            if message is None and self._lost:
                message = _NOT_FRAMED
            if not isinstance(message, Damage):
                at, self._lost, told = at + size, False, False
                if message is not None:
                    yield message
                continue
            if not told:
                yield message
            # A frame that was cut short has swallowed the next, so look inside it.
            searches, self._lost, told = searches + 1, True, True
            found = self._header.search(data, at + 1) if searches <= MAX_SEARCHES else None
            at = found.start() if found else len(data) - self._header_bytes + 1
        if not last:
            self._partial = data[at:]
        elif at < len(data) and not self._lost:
            yield CUT

    def _newest(self, data: bytes, after: int) -> int:
        """Where a sound frame starts that ends just where the data does, or -1."""
        at = max(after, len(data) - _NEWEST_BYTES)
        while found := self._header.search(data, at + 1):
            at = found.start()
            if at + self._size(found[0]) == len(data):
                message, size = self._frame(data, at)
                return at if size and message is not None else -1
        return -1

    def _frame(self, data: bytes, at: int) -> tuple[Any, int]:
        if not (header := self._header.match(data, at)):
            return _NOT_FRAMED, 0
        if (size := self._size(header[0])) > self.limit:
            return _too_long(self.limit), 0
        if at + size > len(data):
            return CUT, 0
        try:
            return self._decode(data[at : at + size]), size
        except ValueError as error:
            return Damage(str(error)), 0
