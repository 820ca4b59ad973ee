"""What twin-controller publishes, and what a person decides. Topic codes 100 to 109."""

from typing import Literal

from pydantic import Field

from vedette.messages.base import SECOND_NS, Message, Name, Part, Shared, TimeNs, Topic

Sensitivity = Literal["low", "medium", "high"]

# The score that a detection needs, for a detector whose own threshold is one half.
THRESHOLDS: dict[Sensitivity, float] = {"low": 0.8, "medium": 0.5, "high": 0.3}
MIN_SHARE = 0.2
TASKING_LASTS_NS = 3 * SECOND_NS
ADVICE_LASTS_NS = 3 * SECOND_NS
MAX_OPTIONS = 16
MAX_ADVISED = 32


class SensorTask(Part):
    """The defaults are what a sensor does with no twin."""

    sensor_id: Name
    share: float = Field(
        1, ge=MIN_SHARE, le=1, description="The share of its scans to process, evenly spaced."
    )
    sensitivity: Sensitivity = "medium"

    def threshold(self, own: float = 0.5) -> float:
        """A detector's own threshold on a score from 0 to 1, moved in odds. Medium keeps it."""
        asked = THRESHOLDS[self.sensitivity]
        return own * asked / (own * asked + (1 - own) * (1 - asked))


class Tasking(Message):
    """For this node's sensors. Sent when it changes, and each second unless all is at default.

    A sensor that it does not name works on defaults, as all do TASKING_LASTS_NS after it came.
    """

    topic = Topic("tasking", 100)

    time_ns: TimeNs
    sensors: tuple[SensorTask, ...] = Field(max_length=1000)


class Estimate(Part):
    """One option, tried on one track in the twin. These are a model's figures, not measurements."""

    option: str = Field(max_length=80, description="Its name in the site file.")
    success: float = Field(ge=0, le=1, description="Its chance, if started now.")
    cost: float = Field(ge=0, le=1)
    time_left_s: float | None = Field(
        description="How long its chance stays over the gate. None: beyond the look-ahead."
    )
    advised: bool = Field(description="It passes the gates.")
    note: str = Field("", max_length=200, description="Why it does not, in plain words.")


class TrackAdvice(Part):
    subject: str = Field(max_length=80, description="The track's name, as its threat gives it.")
    track_id: int
    confidence: float = Field(ge=0, le=1, description="That it is a drone, and a threat.")
    options: tuple[Estimate, ...] = Field(
        max_length=MAX_OPTIONS, description="Advised ones first, best first. Empty if withheld."
    )
    withheld: str = Field("", max_length=200, description="Why there is none, in plain words.")


class Advice(Message):
    """All standing advice, most urgent track first. Each one replaces the last, whole.

    Sent when a ranking changes, and each second while any stands. Show none older than
    ADVICE_LASTS_NS.
    """

    topic = Topic("advice", 101)

    time_ns: TimeNs
    tracks: tuple[TrackAdvice, ...] = Field(max_length=MAX_ADVISED)


class Decision(Shared):
    """What a person chose. It is recorded, and starts nothing."""

    topic = Topic("decision", 102, "mesh", "durable")

    time_ns: TimeNs
    advice: TrackAdvice = Field(description="What they were shown.")
    option: str = Field(max_length=80, description="The one taken; empty if they declined all.")
    by: str = Field(max_length=200)
    note: str = Field("", max_length=500)


class TwinFault(Message):
    """The twin cannot use its policy, and follows the rule. Sent each second while that lasts."""

    topic = Topic("twin-fault", 103)

    reason: str = Field(max_length=400, description="A whole sentence, for the health alert.")
