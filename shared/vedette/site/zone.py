"""A protected zone in the site file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vedette.site.base import Metres, Section
from vedette.site.paths import PublicFile

MAX_CORNERS = 20_000
MAX_NAME = 200

Ring = Annotated[tuple[tuple[Metres, Metres], ...], Field(min_length=3, max_length=MAX_CORNERS)]


class Zone(Section):
    """A circle or a polygon. Loading a site replaces each `file` entry with the zones in it."""

    name: str = Field("", max_length=MAX_NAME, description="What alerts call it.")
    centre_m: tuple[Metres, Metres] | None = Field(None, description="A circle's east and north.")
    radius_m: float | None = Field(None, gt=0, le=1e6, description="A circle's radius.")
    polygon_m: Ring | None = Field(None, description="A polygon's corners, east and north.")
    holes_m: tuple[Ring, ...] = Field((), max_length=1000, description="Polygons cut out of it.")
    floor_m: Metres | None = Field(None, description="Its lowest `up`; without it, no limit.")
    ceiling_m: Metres | None = Field(None, description="Its highest `up`; without it, no limit.")
    priority: int = Field(0, ge=0, le=1000, description="Where zones meet, the higher is named.")
    file: PublicFile | None = Field(None, description="A file of zones, relative to the site file.")
    geoid_separation_m: float | None = Field(
        None,
        ge=-110,
        le=90,
        description="Sea level's height above the ellipsoid, for a file with sea-level heights.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.centre_m is None) != (self.radius_m is None):
            raise ValueError("a circle needs both centre_m and radius_m")
        if sum(shape is not None for shape in (self.centre_m, self.polygon_m, self.file)) != 1:
            raise ValueError("a zone needs exactly one of: centre_m with radius_m, polygon_m, file")
        floor_m, ceiling_m = self.floor_m, self.ceiling_m
        if floor_m is not None and ceiling_m is not None and floor_m >= ceiling_m:
            raise ValueError("floor_m must be below ceiling_m")
        if self.file is not None:
            if self.holes_m:
                raise ValueError("holes_m cannot be cut out of a file; draw the holes in the file")
            return self
        if self.geoid_separation_m is not None:
            raise ValueError(
                "geoid_separation_m is only for a file; floor_m and ceiling_m are `up`"
            )
        if self.polygon_m or self.holes_m:
            self._check_outline()
        if not self.name.strip():
            east_m, north_m = self.centre_m or (self.polygon_m or ())[0]
            shape = f"{self.radius_m:g} m circle" if self.radius_m else "polygon"
            # The model is frozen to everyone else.
            object.__setattr__(self, "name", f"{shape} at {east_m:.0f}, {north_m:.0f}")
        return self

    def _check_outline(self) -> None:
        import shapely

        shell = self.polygon_m or shapely.Point(self.centre_m).buffer(self.radius_m, 256).exterior
        for outline, problem in (
            (shapely.Polygon(shell), "the corners must go once round an area, without crossing"),
            (shapely.Polygon(shell, self.holes_m), "holes must lie inside it, and not overlap"),
        ):
            if not outline.is_valid:
                raise ValueError(f"{problem}: {shapely.is_valid_reason(outline)}")
