"""The site's `twin` section: how sensors are tasked, and the options that a person could take."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vedette.messages.twin import MAX_OPTIONS
from vedette.site.base import Metres, Section
from vedette.site.paths import PublicFile

Need = Literal["lead", "radio", "light", "calm"]
LEARNED = "learned"
BUILT_IN_POLICIES = ("default", "rule", LEARNED, "off")  # any other names a file


class Option(Section):
    """An abstract row. vedette knows nothing of how an option works, and starts none."""

    name: str = Field(min_length=1, max_length=80, description="What advice calls it.")
    reach_m: float | None = Field(
        None, gt=0, le=1e6, description="It works only on a track this near; without it, on any."
    )
    centre_m: tuple[Metres, Metres] = Field((0, 0), description="Where reach is measured from.")
    delay_s: float = Field(0, ge=0, le=600, description="From the decision until it takes effect.")
    needs: tuple[Need, ...] = Field(
        (),
        max_length=4,
        description="lead: to take effect before the track enters a zone. radio: a track that a "
        "radio sensor hears. light: over 10 lux. calm: wind under 10 m/s.",
    )
    success: float = Field(0.9, ge=0, le=1, description="Its chance when all that holds.")
    cost: float = Field(0, ge=0, le=1, description="The disruption that it causes, from 0 to 1.")
    busy_s: float = Field(
        0, ge=0, le=86_400, description="Once a person takes it, it is not advised for this long."
    )


class TwinSettings(Section):
    policy: PublicFile = Field(
        "default",
        min_length=1,
        max_length=1000,
        description="What tasks the sensors: default, rule, learned, off, or a file from "
        "`vedette train policy`, relative to the site file.",
    )
    cores: float | None = Field(
        None,
        gt=0,
        le=4096,
        description="What a node's detectors may use together; else 3/4 of the node's cores.",
    )
    always: bool = Field(False, description="Follow the policy even with compute to spare.")
    max_sensitivity: Literal["medium", "high"] = Field(
        "medium",
        description="high lets tasking lower a detector's threshold, for several times the false "
        "reports.",
    )
    options: tuple[Option, ...] = Field(
        (), max_length=MAX_OPTIONS, description="What a person could do about a drone."
    )
    min_confidence: float = Field(
        0.7, ge=0.5, le=0.99, description="No advice unless this sure that a track is a threat."
    )
    min_success: float = Field(
        0.6, ge=0.05, le=0.99, description="An option with less chance is not advised."
    )
    stale_s: float = Field(
        2, ge=0.2, le=60, description="No advice on a picture this old, or a track this overdue."
    )
    aircraft_m: float = Field(
        1000, ge=0, le=1e5, description="No advice if a crewed aircraft is, or will be, this near."
    )

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [option.name for option in self.options]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two options are called {name!r}")
        return self
