"""How a camera's pictures are read, and turned into bearings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vedette.site.base import Section
from vedette.site.clips import ClipSettings
from vedette.site.paths import PublicFile

Side = Annotated[int, Field(ge=16, le=8192)]
Share = Annotated[float, Field(ge=0, le=1)]


class Seeing(Section):
    size_px: tuple[Side, Side] | None = Field(
        None, description="Width and height to ask of a V4L2 device; otherwise as it is set."
    )
    frames_hz: float | None = Field(
        None, ge=1, le=1000, description="The frame rate to ask of a V4L2 device."
    )
    pixel_format: str | None = Field(
        None, max_length=20, description="To ask of a V4L2 device: mjpeg, yuyv422, gray16le..."
    )
    lens: Literal["pinhole", "fisheye"] = Field(
        "pinhole", description="A fisheye's angles are in proportion to distance in the picture."
    )
    centre: tuple[Share, Share] = Field(
        (0.5, 0.5), description="Where the lens's axis is, as shares of the width and height."
    )
    distortion: tuple[float, ...] = Field(
        (), description="OpenCV's: k1, k2, p1, p2, k3 for a pinhole; k1 to k4 for a fisheye."
    )
    stereo: bool = Field(
        False, description="Each frame is a left and a right view, side by side. Needs baseline_m."
    )
    disparity_px: float = Field(
        0, ge=-500, le=500, description="A very far thing's x in the left view, less in the right."
    )
    model: PublicFile | None = Field(
        None,
        description="Your own ONNX detector, or a folder from `vedette train vision`; "
        "relative to the site file.",
    )
    classes: tuple[str, ...] = Field(
        (), max_length=2000, description="Your detector's classes in order, if its file names none."
    )
    threshold: float | None = Field(
        None, ge=0.02, le=0.98, description="The score that a detection needs; by default 0.4."
    )
    search_hz: float | None = Field(
        None,
        ge=1,
        le=1000,
        description="Searches of the whole picture a second; objects are followed in between. "
        "By default, 12 million pixels' worth, or every scan with your own detector.",
    )
    threads: int = Field(1, ge=1, le=64, description="Cores that a search may use.")
    frozen_s: float = Field(
        8, ge=0.5, le=600, description="A picture that is frozen or blank this long is a fault."
    )
    clips: ClipSettings | None = Field(None, description="Keep evidence clips; off without it.")

    @model_validator(mode="after")
    def _distortion_fits_the_lens(self) -> Self:
        if len(self.distortion) > (most := 4 if self.lens == "fisheye" else 8):
            raise ValueError(f"distortion takes at most {most} numbers for a {self.lens} lens")
        return self

    def obstacle(self, fov_deg: float | None, baseline_m: float | None) -> str:
        """Why a camera with these keys cannot have its pictures read, if it cannot."""
        if fov_deg is None:
            return "give fov_deg, the width of its view, to turn pixels into bearings"
        if self.lens == "pinhole" and fov_deg > 160:
            return f"fov_deg {fov_deg:g} is too wide for a pinhole; set seeing's lens to fisheye"
        if self.stereo and baseline_m is None:
            return "stereo needs baseline_m, the distance between the two lenses"
        return ""
