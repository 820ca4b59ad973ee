"""A sensor in the site file: where it stands, how it is mounted, and how well it measures."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from vedette.site.base import Id, Latitude, Longitude, Metres, Section
from vedette.site.feeds import Feed
from vedette.site.hearing import Hearing
from vedette.site.paths import DeviceName, Secret
from vedette.site.seeing import Seeing

SensorKind = Literal["camera", "acoustic", "radar", "rf", "position"]

DEFAULTS_BY_KIND: dict[str, dict[str, float]] = {
    "camera": {"sigma_deg": 0.1, "max_range_m": 600, "rate_hz": 20},
    "acoustic": {"sigma_deg": 2, "max_range_m": 300, "rate_hz": 10},
    "radar": {"sigma_deg": 1.5, "max_range_m": 3000, "rate_hz": 1},
    "rf": {"sigma_deg": 5, "max_range_m": 3000, "rate_hz": 1},
    "position": {"sigma_deg": 1, "max_range_m": 5000, "rate_hz": 1},
}


class Sensor(Section):
    id: Id = Field(description="Unique in the site; observations name it.")
    kind: SensorKind = Field(description="What it senses. Sets the defaults of the keys below.")
    position_m: tuple[Metres, Metres, Metres] | None = Field(
        None, description="East, north and up from the origin; or give the next three keys."
    )
    lat_deg: Latitude | None = Field(None, description="Latitude.")
    lon_deg: Longitude | None = Field(None, description="Longitude.")
    height_m: Metres | None = Field(None, description="Height above the WGS 84 ellipsoid.")
    sigma_deg: float = Field(1, ge=1e-4, le=90, description="A bearing's error, across the ray.")
    sigma_range_m: float = Field(10, ge=1e-3, le=1e4, description="A range's error.")
    sigma_range_rate_mps: float = Field(1, ge=1e-3, le=1e3, description="A range rate's error.")
    sigma_m: float = Field(5, ge=1e-3, le=1e4, description="A position's error, on each axis.")
    sigma_tdoa_s: float = Field(
        3e-8, ge=1e-11, le=1e-4, description="The error of a time difference of arrival."
    )
    baseline_m: float | None = Field(
        None,
        ge=0.01,
        le=1e3,
        description="The spacing of a stereo pair. Its range error then grows with range squared.",
    )
    max_range_m: float = Field(600, ge=1, le=5e5, description="How far it can detect a drone.")
    rate_hz: float = Field(1, ge=0.1, le=1000, description="Scans a second.")
    heading_deg: float = Field(0, ge=-360, le=360, description="Mounting: clockwise about up.")
    pitch_deg: float = Field(0, ge=-90, le=90, description="Mounting: then nose up.")
    roll_deg: float = Field(0, ge=-180, le=180, description="Mounting: then right side down.")
    clock_offset_s: float = Field(0, description="Added to every time that it reports.")
    fov_deg: float | None = Field(
        None, gt=0, le=360, description="Width of view about its heading; without it, all round."
    )
    blind_deg: tuple[tuple[float, float], ...] = Field(
        (), max_length=8, description="Sectors that it cannot see: true azimuths, from and to."
    )
    band: Literal["visible", "thermal"] = Field("visible", description="A camera's band.")

    microphones_m: tuple[tuple[Metres, Metres, Metres], ...] = Field(
        (), max_length=16, description="An array's microphones: right, forward, up."
    )
    device: DeviceName | Secret | None = Field(
        None,
        description="The microphones or camera that the node reads; or where that name is kept.",
    )
    hearing: Hearing = Field(default_factory=Hearing, description="For kind `acoustic`.")
    seeing: Seeing = Field(default_factory=Seeing, description="For kind `camera`.")
    feed: Feed | None = Field(None, description="Equipment that makes its own detections.")

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_its_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return DEFAULTS_BY_KIND.get(str(given.get("kind")), {}) | given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.device is not None and self.feed is not None:
            raise ValueError("give a device or a feed, not both")
        if self.device is not None and self.kind not in ("acoustic", "camera"):
            raise ValueError(f"device is for kinds acoustic and camera; {self.kind} takes a feed")
        camera = self.device is not None and self.kind == "camera"
        if camera and (obstacle := self.seeing.obstacle(self.fov_deg, self.baseline_m)):
            raise ValueError(obstacle)
        for key, kind in (("hearing", "acoustic"), ("seeing", "camera")):
            if self.kind != kind and getattr(self, key).model_dump(exclude_defaults=True):
                raise ValueError(f"{key} is for kind {kind}")
        return self

    @property
    def enu_m(self) -> tuple[float, float, float]:
        """Where it stands. A `Site` fills this in for sensors given by latitude and longitude."""
        assert self.position_m is not None
        return self.position_m
