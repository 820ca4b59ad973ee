"""What alert-broker publishes and shares. Topic codes 40 to 59."""

from typing import Annotated, Literal

from pydantic import Field

from vedette.messages.base import SECOND_NS, Message, Name, Part, Shared, TimeNs, Topic
from vedette.messages.threat import Level, Threat

AlertId = Annotated[str, Field(max_length=200)]
Verb = Literal["ack", "snooze", "clear", "approve"]
Cause = Literal["raised", "escalated", "approval", "reminder", "cleared"]
RemarkVerb = Literal["note", "decision", "hostile", "friendly", "false_alarm", "unmark"]
Verdict = Literal["", "hostile", "friendly", "false_alarm"]
Shown = Literal["advisory", "warning", "response", "cleared", "superseded"]
Status = Literal["open", "acknowledged", "snoozed", "cleared"]

LEVELS: tuple[Level, ...] = ("advisory", "warning", "response")
RANK: dict[str, int] = {level: rank for rank, level in enumerate(LEVELS)}
MAX_ENTRIES = 64
MAX_SNOOZE_S = 86_400
KEEP_NS = 3600 * SECOND_NS  # an alert's entries, after it last mattered
GIVE_UP_NS = 86_400 * SECOND_NS  # on delivering a notice


class AlertChange(Message):
    """An alert's level changed at this node: one row of `alerts.csv`."""

    topic = Topic("alert-change", 40)

    time_ns: TimeNs
    node_id: Name
    alert_id: str
    track_id: str = Field(description="The track's name; empty for an alert without a track.")
    level: Shown
    zone: str
    reason: str


class Entry(Part):
    """A fact about an alert. Facts are only ever added, so nodes merge them in any order."""

    key: str = Field(max_length=32, description="Entries with one key are one fact.")
    alert_id: AlertId
    time_ns: TimeNs
    node_id: Name = Field(description="Where it was made.")


class Notice(Entry):
    """A notification. Its key is the idempotency key that receivers see."""

    kind: Literal["notice"] = "notice"
    spell: int = Field(ge=0, description="Rises when a track that had gone calm threatens again.")
    serial: int = Field(ge=0, description="Its place among the alert's notices.")
    cause: Cause
    level: Level = Field(description="The threat's, but `warning` while approval is awaited.")
    fault: bool = Field(description="It is about the system, not the sky.")
    threat: Threat
    audience: tuple[Name, ...] = Field(description="`operator`, and the names of outputs.")


class Action(Entry):
    """What a person did, and how bad things were known to be when they did it."""

    kind: Literal["action"] = "action"
    spell: int = Field(ge=0)
    verb: Verb
    by: str = Field(max_length=200)
    note: str = Field(max_length=500)
    level: Level
    zones: tuple[str, ...]
    until_ns: TimeNs | None = Field(description="The end of a snooze.")


class Link(Entry):
    """Another alert turned out to be this one."""

    kind: Literal["link"] = "link"
    other_id: AlertId


class Delivery(Entry):
    """A receiver accepted a notice."""

    kind: Literal["delivery"] = "delivery"
    notice_key: str = Field(max_length=32)
    output: Name


class Remark(Entry):
    """What a person said of an alert. By itself it changes no status; an `Action` does that."""

    kind: Literal["remark"] = "remark"
    verb: RemarkVerb
    by: str = Field(max_length=200)
    note: str = Field(max_length=500)


AnyEntry = Annotated[Notice | Action | Link | Delivery, Field(discriminator="kind")]
Fact = Annotated[Notice | Action | Link | Delivery | Remark, Field(discriminator="kind")]


class Entries(Shared):
    """New facts; or all that still matter, for a node that may have missed some."""

    topic = Topic("alert-entries", 41, "mesh", "durable")

    entries: tuple[AnyEntry, ...] = Field(max_length=MAX_ENTRIES)


class Remarks(Shared):
    """As `Entries`, but apart: a node that predates them would refuse a message that held one."""

    topic = Topic("alert-remarks", 43, "mesh", "durable")

    entries: tuple[Remark, ...] = Field(max_length=MAX_ENTRIES)


class Fault(Part):
    alert_id: AlertId
    subject: str = Field(max_length=120, description="What is broken, such as north/sensor/cam.")
    reason: str = Field(max_length=500)


class BrokerBeat(Shared):
    """A node's alert-broker is running. Sent every five seconds, and when its faults change."""

    topic = Topic("broker-beat", 42, "mesh", "latest")

    time_ns: TimeNs
    started_ns: TimeNs = Field(description="A new value asks the others for their entries.")
    faults: tuple[Fault, ...] = Field((), max_length=2048, description="Those it sees itself.")


class AlertView(Message):
    """An alert as it stands. Sent when its level, zone, subject, status or remarks change."""

    topic = Topic("alert-view", 44)

    alert_id: str
    level: Shown
    status: Status
    fault: bool
    opened_ns: int
    threat: Threat
    by: str = Field("", description="Who gave it this status.")
    until_ns: int | None = Field(None, description="The end of a snooze.")
    awaits_approval: bool = False
    explained: bool = Field(False, description="Cleared, but its track is there and may turn.")
    unseen: str = Field("", description="Why it is not being updated, if it is not.")
    verdict: Verdict = Field("", description="What a person says it is, while it is there.")
    verdict_by: str = ""
    remarks: tuple[Remark, ...] = Field((), description="The last few, oldest first.")

    @property
    def is_open(self) -> bool:
        return self.level not in ("cleared", "superseded")


class Learned(Message):
    """Facts that are new to this node, for the disk."""

    entries: tuple[Fact, ...]


class Restored(Message):
    """What was on disk at the start."""

    entries: tuple[Fact, ...]
    alerts: tuple[AlertView, ...]


class Request(Message):
    """A person's command."""

    request_id: int = 0
    verb: Verb | RemarkVerb | Literal["list"]
    alert_id: str = Field("", max_length=200)
    by: str = Field("", max_length=200)
    note: str = Field("", max_length=500)
    for_s: float = Field(600, ge=1, le=MAX_SNOOZE_S, description="The length of a snooze.")
    token: str = Field("", max_length=64, description="Requests with one token are done once.")
    seen: tuple[Level, Annotated[str, Field(max_length=200)]] | None = Field(
        None, description="The level and zone that the person saw. It covers nothing worse."
    )
    recorded: bool = Field(
        False, description="The record holds this alert, so a remark is kept even if it is over."
    )
    marked: bool = Field(False, description="List also what a person's verdict has cleared.")


class Reply(Message):
    request_id: int = 0
    alerts: tuple[AlertView, ...] = ()
    refusal: str = Field("", description="Why nothing was done.")
    unsaved: str = Field("", description="Why what was done is not on this node's disk.")

    @property
    def is_brokers(self) -> bool:
        """Otherwise it stands in for an answer that never came, and nothing may have been done."""
        return self.request_id != 0
