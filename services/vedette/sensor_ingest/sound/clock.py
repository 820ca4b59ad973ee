"""Dates samples by counting them, and keeps that count on the node's clock.

A block can come late but never early, so the block that was least late shows when sample zero
was. Taking that over the last seconds only follows a crystal's drift, and samples that were lost.
"""

from collections import deque

from vedette.messages.base import SECOND_NS

MEMORY_NS = 2 * SECOND_NS


class SampleClock:
    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._least: deque[tuple[int, int]] = deque()  # age, and zero's time; both rising
        self._age_ns = self._zero_ns = 0
        self._last_ns = 0, 0

    def arrived(self, now_ns: int, samples: int) -> None:
        """`samples` is how many have come in all."""
        counted_ns, least = samples * SECOND_NS // self._rate_hz, self._least
        # Age passes only while both clocks do, so no stall or backlog is taken for a loss.
        self._age_ns += max(min(now_ns - self._last_ns[0], counted_ns - self._last_ns[1]), 0)
        self._last_ns = now_ns, counted_ns
        while least and least[-1][1] >= now_ns - counted_ns:
            least.pop()
        least.append((self._age_ns, now_ns - counted_ns))
        while self._age_ns - least[0][0] > MEMORY_NS:
            least.popleft()
        self._zero_ns = least[0][1]

    def time_ns(self, sample_s: float) -> int:
        return self._zero_ns + round(sample_s * SECOND_NS)
