"""What the broker's core and its outputs say to each other. None of it leaves the process."""

from pydantic import Field

from vedette.messages.alerts import Notice
from vedette.messages.base import Message


class Send(Message):
    """Try once to deliver this. The edge answers with `Sent`."""

    output: str
    notice: Notice


class Sent(Message):
    output: str
    notice_key: str
    error: str = Field("", description="Empty if the receiver accepted it.")


class Condition(Message):
    """Something that the edge looks after has broken or recovered."""

    subject: str
    problem: str = Field(description="Empty once it works.")
