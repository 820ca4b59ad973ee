"""How times, names and notices are written for people and for other programs."""

import hashlib
import re
from datetime import UTC, datetime

from vedette.messages.alerts import Notice
from vedette.messages.base import SECOND_NS

# What a person did, by the verb of an action or a remark.
DONE = {
    "ack": "acknowledged",
    "snooze": "snoozed",
    "clear": "cleared",
    "approve": "approved",
    "hostile": "marked hostile",
    "friendly": "marked friendly",
    "false_alarm": "marked a false alarm",
    "unmark": "unmarked",
    "note": "noted",
    "decision": "decided",
}


def iso_time(time_ns: int) -> str:
    moment = datetime.fromtimestamp(time_ns / SECOND_NS, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def one_line(text: str) -> str:
    """A name must not start a mail header, pass for a line of ours, or drive a terminal."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def tag(alert_id: str) -> str:
    """A short name to say over a radio, the same at every node. One pair in 2,400 shares one."""
    letter, number = divmod(int.from_bytes(hashlib.sha256(alert_id.encode()).digest()) % 2400, 100)
    return f"{'ABCDEFGHJKLMNPQRSTUVWXYZ'[letter]}{number:02}"


def event_of(notice: Notice) -> str:
    """In the words of an output's `events`."""
    return "cleared" if notice.cause == "cleared" else "fault" if notice.fault else notice.level
