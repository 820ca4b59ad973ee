"""The `targets` section of a scenario file: what flies, from where, and along what path."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vedette.site.base import Id, Metres, Section

DAY_S = 86_400


def listed(given: Any) -> Any:
    """Lets one entry stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def _span(given: Any) -> Any:
    try:
        low, high = given if isinstance(given, list | tuple) else (given, given)
        return float(low), float(high)
    except (TypeError, ValueError):
        text = f"should be a number, or [lowest, highest] to draw one, not {str(given)[:60]!r}"
        raise ValueError(text) from None


def rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("the lower number comes first")
    return span


# A number, or [lowest, highest] for one that the seed picks.
Draw = Annotated[tuple[Metres, Metres], BeforeValidator(_span), AfterValidator(rising)]


def within(low: float, high: float) -> AfterValidator:
    def check(draw: tuple[float, float]) -> tuple[float, float]:
        if draw[0] < low or draw[1] > high:
            raise ValueError(f"must be from {low:g} to {high:g}")
        return draw

    return AfterValidator(check)


Identity = Annotated[str, Field(max_length=56), AfterValidator(lambda text: " ".join(text.split()))]
Seconds = Annotated[Draw, within(0, DAY_S)]

_AIMED = {"speed_mps", "towards_m", "turn_deg", "climb_mps"}
KEYS_BY_PATH = {
    "straight": _AIMED,
    "zigzag": _AIMED | {"weave_deg", "period_s", "phase_deg", "lag_deg"},
    "loiter": _AIMED | {"radius_m"},
    "hover": set(),
    "chaotic": {"speed_mps", "period_s"},
    "waypoints": {"speed_mps", "waypoints_m"},
    "recorded": {"file", "target_id", "skip_s", "turn_deg"},
}


class Leg(Section):
    kind: Literal["straight", "zigzag", "loiter", "hover", "chaotic", "waypoints", "recorded"] = (
        Field("straight", description="Its shape.")
    )
    for_s: Seconds | None = Field(None, description="How long it lasts.")
    speed_mps: Annotated[Draw, within(0.1, 300)] = Field((15, 15), description="Its speed.")
    towards_m: tuple[Metres, Metres] = Field((0, 0), description="What it heads for, or circles.")
    turn_deg: Draw = Field((0, 0), description="Turns the leg clockwise about its start.")
    climb_mps: Annotated[Draw, within(-100, 100)] = Field((0, 0), description="Rate of climb.")
    weave_deg: Annotated[Draw, within(0, 180)] = Field((40, 40), description="Swing to each side.")
    period_s: Annotated[Draw, within(1, 3600)] = Field((8, 8), description="Of one full swing.")
    phase_deg: Draw = Field((0, 0), description="Where in a swing it starts.")
    lag_deg: float = Field(0, description="Added to the phase for each member of a group.")
    radius_m: float | None = Field(None, ge=1, le=1e5, description="Circle here, at this radius.")
    waypoints_m: tuple[tuple[Metres, Metres, Metres], ...] = Field(
        (), max_length=1000, description="East, north and up of each place to visit."
    )
    file: str | None = Field(None, description="A truth table, relative to the scenario file.")
    target_id: str | None = Field(None, description="Which of its targets; else the first.")
    skip_s: Annotated[Draw, within(0, 1e6)] = Field((0, 0), description="Left off its start.")

    @model_validator(mode="after")
    def _keys_suit_its_kind(self) -> Self:
        taken = KEYS_BY_PATH[self.kind] | {"kind", "for_s"}
        if unused := sorted(self.model_fields_set - taken):
            raise ValueError(
                f"a {self.kind} path has no {unused[0]}; it takes {', '.join(sorted(taken))}"
            )
        for needed in sorted(taken & {"waypoints_m", "file"}):
            if not getattr(self, needed):
                raise ValueError(f"a {self.kind} path needs {needed}")
        return self


class Target(Section):
    """One target, or a group of them."""

    id: Id = Field(description="Its name in the truth. Members of a group get -1, -2 and so on.")
    class_: Literal["drone", "bird", "aircraft"] = Field(
        "drone", alias="class", description="What it really is."
    )
    friendly: bool = Field(False, description="Marks a drone that should raise no warning.")
    identity: Identity | None = Field(None, description="What it broadcasts.")
    broadcast_offset_m: tuple[Metres, Metres, Metres] = Field(
        (0, 0, 0), description="How far from the truth position sensors put it."
    )
    label_error: float = Field(0.2, ge=0, le=1, description="The share of wrong class labels.")
    size_m: float | None = Field(None, gt=0, le=100, description="Else that of its class.")
    rcs_m2: float | None = Field(None, gt=0, le=1e3, description="Its radar cross-section.")
    sound_db: float | None = Field(None, ge=-99, le=99, description="Louder than a small drone.")
    radio_duty: float | None = Field(None, ge=0, le=1, description="Share of time transmitting.")

    from_m: tuple[Metres, Metres, Metres] | None = Field(
        None, description="Where it starts; or give the next three keys."
    )
    azimuth_deg: Draw = Field((0, 360), description="Where it starts, as seen from the origin.")
    range_m: Annotated[Draw, within(0, 1e5)] = Field((300, 300), description="Over the ground.")
    up_m: Draw = Field((60, 60), description="Its height at the start.")
    start_s: Seconds = Field((0, 0), description="When it appears.")
    end_s: float = Field(DAY_S, gt=0, description="When it vanishes, if its path has not ended.")
    path: Annotated[tuple[Leg, ...], BeforeValidator(listed)] = Field(
        default_factory=lambda: (Leg(),), min_length=1, max_length=100, description="Its legs."
    )

    count: int = Field(1, ge=1, le=2000, description="How many there are.")
    formation: Literal["scatter", "line", "grid", "wedge", "fan", "flock"] = Field(
        "scatter", description="How a group flies."
    )
    spacing_m: float = Field(10, gt=0, le=1e4, description="Between neighbours in a formation.")
    stagger_m: float = Field(0, ge=0, le=1e3, description="The spread of the members' heights.")

    @property
    def suffixes(self) -> list[str]:
        """What each member adds to the id and the identity."""
        return [f"-{n + 1}" for n in range(self.count)] if self.count > 1 else [""]

    @property
    def flock(self) -> int:
        """How many of a recording's targets fly."""
        return self.count if self.formation == "flock" else 1

    def surely_flying_s(self, duration_s: float) -> float:
        """The least that its members fly together, as far as is known without flying them."""
        last = self.path[-1]
        if last.kind in ("waypoints", "recorded"):
            return 0
        left_s = min(self.end_s, duration_s) - self.start_s[1]
        return self.count * min(left_s, last.for_s[0] if last.for_s else left_s)

    @model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        if self.from_m and self.model_fields_set & {"azimuth_deg", "range_m", "up_m"}:
            raise ValueError("give from_m, or azimuth_deg, range_m and up_m, but not both")
        if self.end_s <= self.start_s[1]:
            raise ValueError("end_s must be after start_s")
        for leg in self.path[:-1]:
            if leg.for_s is None and leg.kind in ("loiter", "hover", "chaotic"):
                raise ValueError(f"a {leg.kind} leg needs for_s, or the next would never start")
        if self.formation == "flock" and self.path[0].kind != "recorded":
            raise ValueError("a flock needs a recorded path, with a target for each member")
        return self
