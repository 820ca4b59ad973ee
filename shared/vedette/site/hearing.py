"""A microphone array's `hearing` section."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vedette.site.base import Section
from vedette.site.clips import ClipSettings
from vedette.site.paths import PublicFile


class Hearing(Section):
    """How sound becomes observations."""

    sample_rate_hz: int = Field(48_000, ge=16_000, le=48_000, description="Asked of the device.")
    channels: tuple[Annotated[int, Field(ge=1, le=64)], ...] = Field(
        (),
        max_length=16,
        description="Each microphone's channel, from 1; without it, all channels in order.",
    )
    device_channels: int | None = Field(
        None, ge=1, le=64, description="Asked of the device; without it, the highest one used."
    )
    threshold: float = Field(
        0.5, ge=0, lt=1, description="The score that a drone needs. At 0, any sound is reported."
    )
    max_sources: int = Field(3, ge=1, le=3, description="Directions in one scan.")
    band_hz: tuple[float, float] = Field(
        (150, 7400), description="Directions are found between these frequencies."
    )
    least_sigma_deg: float = Field(
        1, ge=0.01, le=45, description="No bearing claims less; for errors of build and mounting."
    )
    temperature_c: float = Field(20, ge=-50, le=60, description="Of the air; sets sound's speed.")
    wind_dbfs: float | None = Field(
        -40,
        ge=-120,
        le=0,
        description="The rumble that 5 m/s of wind makes in the microphones; null for none.",
    )
    model: PublicFile | None = Field(
        None, description="Your own classifier from `vedette train sound`, beside the site file."
    )
    clips: ClipSettings | None = Field(None, description="Keep evidence; `{}` for the defaults.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low_hz, high_hz = self.band_hz
        if not 50 <= low_hz <= high_hz - 200 <= 7300:
            raise ValueError("band_hz must span 200 Hz or more, between 50 and 7500")
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one channel twice")
        if self.device_channels and max(self.channels, default=0) > self.device_channels:
            raise ValueError("channels names one beyond device_channels")
        return self
