"""Numbers and times as equipment writes them."""

from math import inf, nan
from typing import Any

from vedette.messages.base import SECOND_NS

FOOT_M = 0.3048
MILE_M = 1852
KNOT_MPS = MILE_M / 3600
# By Remote ID's code of horizontal accuracy. ADS-B's NACp is the same, as far as 11.
BOUNDS_M: dict[float, float] = dict(
    enumerate((18_520, 7408, 3704, 1852, 926, 555.6, 185.2, 92.6, 30, 10, 3, 1), 1)
)
LATE_NS = 2 * SECOND_NS  # the estimator can use anything this late, at any site
_SLACK_NS = SECOND_NS // 20


def number(value: Any, low: float, high: float) -> float:
    """NaN unless it is a number within the limits, or text that starts with one."""
    kind = type(value)
    if kind is str:
        try:
            value = float(value.partition(" ")[0])
        except ValueError:
            return nan
    elif kind is not float and kind is not int:
        return nan
    return float(value) if low <= value <= high else nan


def text(value: Any) -> str:
    """With no padding, and nothing if it is not text."""
    return value[:200].strip(" \0") if type(value) is str else ""


def in_cycle(now_ns: int, seconds: float, cycle_s: int) -> int:
    """The Unix time nearest to now that is so many seconds into its hour, say, or its day."""
    cycle_ns = cycle_s * SECOND_NS
    ahead_ns = (round(seconds * 1e6) * 1000 - now_ns + cycle_ns // 2) % cycle_ns - cycle_ns // 2
    return now_ns + ahead_ns


def stated_or_now(now_ns: int, seconds: float, cycle_s: int) -> int:
    """A transmitter's wrong or unknown clock must not hide it, so then its arrival counts."""
    if (
        seconds == seconds
        and 0 <= now_ns - (time_ns := in_cycle(now_ns, seconds, cycle_s)) < LATE_NS
    ):
        return time_ns
    return now_ns


class Uptime:
    """Dates a clock that counts from its equipment's start, by the quickest arrival of late."""

    def __init__(self) -> None:
        self._start_ns: int | None = None
        self._uptime_ns = self._window_ns = 0
        self._least_ns = inf  # of the delays since the window opened

    def note(self, now_ns: int, uptime_ns: int) -> None:
        """Takes each reading's own time as it arrives."""
        if self._start_ns is None or uptime_ns < self._uptime_ns - SECOND_NS:
            self._start_ns, self._window_ns, self._least_ns = now_ns - uptime_ns, now_ns, inf
        self._uptime_ns, delay_ns = uptime_ns, now_ns - uptime_ns - self._start_ns
        self._least_ns = min(self._least_ns, delay_ns)
        if delay_ns < -_SLACK_NS or delay_ns > LATE_NS or now_ns - self._window_ns > LATE_NS:
            step_ns = delay_ns if delay_ns > LATE_NS else int(self._least_ns)
            self._start_ns += step_ns if abs(step_ns) > _SLACK_NS else 0
            self._window_ns, self._least_ns = now_ns, inf

    def unix_ns(self, uptime_ns: int) -> int:
        assert self._start_ns is not None
        return self._start_ns + uptime_ns
