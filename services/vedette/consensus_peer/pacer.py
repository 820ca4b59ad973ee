"""How much backlog a link of unknown width is given at a time.

A link that has just returned may be far thinner than it was. So backlog goes a burst at a time, as
in TCP's slow start: the next waits until a beat sent behind the last has been echoed, and is larger
only if that beat met no queue. What is happening now is never held back by this.
"""

MOST_BYTES = 64 * 2**10
_LEAST_BYTES = 2 * 2**10
_QUEUE_US = 80_000


class Pacer:
    def __init__(self) -> None:
        self._bytes = _LEAST_BYTES
        self._sent_us: int | None = None  # of a full burst, until it is known to have crossed

    def room_bytes(self, echo_us: int, queue_us: int) -> int:
        """`echo_us` is the stamp of our newest beat that they have, and `queue_us` its wait."""
        if self._sent_us is not None:
            if echo_us < self._sent_us and self._bytes < MOST_BYTES:
                return 0
            self._sent_us = None
            grown = self._bytes // 2 if queue_us > _QUEUE_US else self._bytes * 4
            self._bytes = min(max(grown, _LEAST_BYTES), MOST_BYTES)
        return self._bytes

    def filled(self, now_us: int) -> None:
        self._sent_us = now_us
