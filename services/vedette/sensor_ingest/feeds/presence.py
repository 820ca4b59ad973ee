"""Detectors that say only whether a drone is there: Batear's JSON, or a bare ON and OFF."""

import json
from math import inf
from typing import Any

from vedette.framing import Framer
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader
from vedette.sensor_ingest.feeds.reader import NO_HEARTBEATS, ForeignError, UnusableError
from vedette.sensor_ingest.source import Outlet

HOLD_NS = 600 * SECOND_NS  # an alarm ends by then even if its `clear` is lost
HEARTBEATS_S = 2 * 3600  # Batear's longest interval is an hour, give or take a tenth
_WORDS = dict.fromkeys((b"on", b"true", b"1", b"alarm"), True)
_WORDS |= dict.fromkeys((b"off", b"false", b"0", b"clear"), False)


class Presence(BroadcastReader):
    quiet_s: float = HEARTBEATS_S
    silence_hint = NO_HEARTBEATS

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._alarms_ns: dict[int, int] = {}  # when each detector's was raised

    def framer(self) -> Framer:
        return Framer(4096)

    def read_retained(self, payload: bytes) -> None:
        """A kept alarm may be days old, but a kept `offline` still holds."""
        if (word := payload.strip().lower()) in (b"online", b"offline"):
            self.trouble("offline", "it is offline" * (word == b"offline"))
            # The broker will tell of its death, though not of a detector's behind a gateway.
            if self.silence_hint and self.feed.detector is None:
                self.quiet_s = inf

    def read(self, message: bytes) -> None:
        word = message.strip().lower()
        if word in (b"online", b"offline"):
            self.read_retained(word)
        elif word in _WORDS:
            self._set(0, _WORDS[word])
        elif word:  # an empty message only removes a retained one
            try:
                self._status(json.loads(message))
            except RecursionError:
                raise UnusableError("its JSON is nested too deeply") from None

    def _status(self, status: dict[str, Any]) -> None:
        detector, event = int(status.get("detector_id", 0)) % 256, status.get("event")
        detected = status.get("drone_detected", {"alarm": True, "clear": False}.get(event or ""))
        if detected not in (True, False):
            raise UnusableError("it says neither `drone_detected` nor an `event`")
        if self.feed.detector not in (None, detector):
            raise ForeignError
        if event == "heartbeat":
            self.quiet_s, self.silence_hint = HEARTBEATS_S, ""
        # A heartbeat only repeats the last state.
        if event != "heartbeat" or not detected:
            self._set(detector, detected)

    def _set(self, detector: int, alarm: bool) -> None:
        self._alarms_ns.pop(detector, None)
        if alarm:
            self._alarms_ns[detector] = self.now_ns
            self.hear("")  # it counts even if it is cleared within the second

    def each_second(self) -> None:
        if any(self.now_ns - at_ns < HOLD_NS for at_ns in self._alarms_ns.values()):
            self.hear("")
        super().each_second()
