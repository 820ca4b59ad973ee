"""The site's `risk_map` and `scouts`."""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vedette.errors import suggestion
from vedette.site.addresses import Address
from vedette.site.base import Id, Metres, Section
from vedette.site.feeds import Feed
from vedette.site.paths import DeviceName, Secret
from vedette.site.seeing import Seeing
from vedette.site.sensor import Sensor
from vedette.yamlfile import Problem, entries

MAX_CELLS = 4_000_000
MAX_SCOUTS = 1000
MAX_FOOTPRINT_M, MAX_FOOTPRINT_CELLS = 5000, 100

Point = tuple[Metres, Metres]
Prior = Annotated[float, Field(gt=0, lt=1)]


class Area(Section):
    """A circle or a polygon with a prior of its own."""

    prior: Prior = Field(description="The risk of its cells, with no sighting.")
    centre_m: Point | None = Field(None, description="A circle's centre: east and north.")
    radius_m: float | None = Field(None, gt=0, le=1e6, description="A circle's radius.")
    polygon_m: tuple[Point, ...] = Field((), max_length=1000, description="Or else its corners.")

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        circle = [self.centre_m is not None, self.radius_m is not None]
        if not (len(self.polygon_m) >= 3 and not any(circle)) and (
            self.polygon_m or not all(circle)
        ):
            raise ValueError("give centre_m and radius_m, or a polygon_m of three corners or more")
        return self


class Gateway(Section):
    """A node that scouts report to."""

    node: Id = Field(description="Its id.")
    address: Address = Field(description="HOST:PORT at which scouts reach it, by UDP.")
    listen: Address | None = Field(None, description="Where it listens, if not at its address.")


class RiskMap(Section):
    extent_m: tuple[Metres, Metres, Metres, Metres] = Field(description="West, south, east, north.")
    cell_m: float = Field(50, ge=0.001, le=1e7, description="The side of a cell.")
    prior: Prior = Field(0.5, description="The risk of a cell with no sighting.")
    areas: tuple[Area, ...] = Field(
        (), max_length=200, description="Places with another prior. A later one wins."
    )
    half_life_s: float = Field(300, gt=0, description="How fast risk returns to the prior.")
    late_s: float | None = Field(
        None,
        ge=120,
        le=86_400,
        description="How late a node takes a sighting: 12 half-lives, within 1 and 24 hours.",
    )
    target_up_m: Metres = Field(50, description="The height at which sensors' coverage is judged.")
    patrol_s: float = Field(300, ge=10, le=3600, description="How long a suggested route takes.")
    gateways: tuple[Gateway, ...] = Field((), description="With none, no node listens for scouts.")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        west_m, south_m, east_m, north_m = self.extent_m
        if east_m <= west_m or north_m <= south_m:
            raise ValueError("extent_m is west, south, east, north, so the last two must be larger")
        if (cells := math.prod(self.shape)) > MAX_CELLS:
            sizes = (round(n * 10.0**power, 3) for power in range(-3, 4) for n in range(1, 10))
            fit_m = next(size for size in sizes if math.prod(self._shape(size)) <= MAX_CELLS)
            raise ValueError(
                f"its {cells:,} cells are over the limit of {MAX_CELLS:,}; "
                f"cell_m: {fit_m:g} would fit"
            )
        return self

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns. The last of each may reach past the extent."""
        return self._shape(self.cell_m)

    @property
    def latest_s(self) -> float:
        return self.late_s or min(max(12 * self.half_life_s, 3600), 86_400)

    def _shape(self, cell_m: float) -> tuple[int, int]:
        west_m, south_m, east_m, north_m = self.extent_m
        rows, columns = (
            max(math.ceil(round(side_m / cell_m, 6)), 1)
            for side_m in (north_m - south_m, east_m - west_m)
        )
        return rows, columns


class ScoutCamera(Section):
    """For `vedette scout` with `--camera` or `--video`."""

    fov_deg: float = Field(gt=0, le=360, description="The width of its view.")
    mount: Literal["fixed", "gimbal"] = Field(
        description="Whether it turns with the vehicle's attitude, or with its gimbal's."
    )
    heading_deg: float = Field(0, ge=-360, le=360, description="On its mount: clockwise.")
    pitch_deg: float = Field(0, ge=-90, le=90, description="Then nose up: -90 looks down.")
    roll_deg: float = Field(0, ge=-180, le=180, description="Then right side down.")
    target_up_m: Metres | None = Field(
        None, description="The level that it searches; by default the risk map's."
    )
    max_range_m: float = Field(
        600, ge=1, le=MAX_FOOTPRINT_M, description="Caps the range that its pixels allow."
    )
    max_clutter: float | None = Field(
        None,
        gt=0,
        le=255,
        description="The busiest background that its detector copes with, in grey levels: "
        "5 with the shipped models, and any with your own.",
    )
    error_m: float = Field(2, ge=0, le=100, description="How far out its place may be.")
    error_deg: float = Field(2, ge=0, le=30, description="How far out its attitude may be.")
    rate_hz: float = Field(5, ge=1, le=60, description="Pictures searched in a second.")
    clock_offset_s: float = Field(0, ge=-10, le=10, description="Added to each picture's time.")
    band: Literal["visible", "thermal"] = Field("visible", description="Its band.")
    baseline_m: float | None = Field(None, ge=0.01, le=1e3, description="A stereo pair's spacing.")
    seeing: Seeing = Field(default_factory=Seeing, description="Its lens and its detector.")
    device: DeviceName | Secret | None = Field(
        None, description="With `--camera`: the camera; or where that name is kept."
    )
    feed: Feed | None = Field(
        None, description="With `--camera`: its place and attitude, by mavlink or gpsd."
    )

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if obstacle := self.seeing.obstacle(self.fov_deg, self.baseline_m):
            raise ValueError(obstacle)
        if isinstance(self.device, str) and "://" in self.device and "@" in self.device:
            raise ValueError("a login is secret: for device, use {env: NAME} or {file: PATH}")
        formats = ("mavlink",) if self.mount == "gimbal" else ("mavlink", "gpsd")
        if self.feed and self.feed.format not in formats:
            raise ValueError(f"a {self.mount} camera's feed is {' or '.join(formats)}")
        return self

    def sensor(self, scout_id: str) -> Sensor:
        """As the code for a node's cameras takes it."""
        shared = ("fov_deg", "max_range_m", "rate_hz", "band", "baseline_m", "seeing")
        keys = {name: getattr(self, name) for name in shared}
        return Sensor(id=scout_id, kind="camera", position_m=(0, 0, 0), **keys)


class Scout(Section):
    id: Id = Field(description="What its sightings call it.")
    kind: Literal["aerial", "ground"] = Field("aerial", description="Named beside its route.")
    p_detect: float = Field(0.9, gt=0, le=1, description="The chance that it detects a target.")
    p_correct: float = Field(0.95, gt=0, le=1, description="The chance that it names it rightly.")
    p_false: float = Field(0.01, gt=0, lt=1, description="The chance of a false sighting.")
    footprint_m: float = Field(
        0,
        ge=0,
        le=MAX_FOOTPRINT_M,
        description="The radius that it has searched when it finds nothing. 0 is one cell.",
    )
    speed_mps: float = Field(10, ge=0.1, le=200, description="For suggested routes.")
    base_m: Point | None = Field(
        None, description="Where its route starts until it reports; or else the map's centre."
    )
    link_kbps: float = Field(2, ge=0.1, le=1e6, description="Its link's rate, which paces it.")
    camera: ScoutCamera | None = Field(None, description="If vedette is to read its pictures.")


def source_code(source_id: str) -> int:
    """Names a scout or a sensor in four bytes, wherever it stands in the site file."""
    return zlib.crc32(source_id.casefold().encode())


def check_scouts(data: dict[str, Any]) -> Iterator[Problem]:
    """For `load_site`: what spans more than one entry."""
    seen: dict[int, str] = {}
    risk_map = data["risk_map"] if isinstance(data.get("risk_map"), dict) else {}
    for index, scout in entries(data, "scouts"):
        if index == MAX_SCOUTS:
            yield ("scouts",), f"more than the limit of {MAX_SCOUTS:,} scouts"
        with suppress(TypeError, ValueError):  # the model reports those
            cell_m = float(risk_map.get("cell_m", RiskMap.model_fields["cell_m"].default))
            if float(scout.get("footprint_m", 0)) > MAX_FOOTPRINT_CELLS * cell_m > 0:
                text = (
                    f"over the limit of {MAX_FOOTPRINT_CELLS} cells; use a larger risk_map.cell_m"
                )
                yield ("scouts", index, "footprint_m"), text
        if (name := scout.get("id")) is not None:
            if (code := source_code(str(name))) in seen:
                yield ("scouts", index, "id"), f"duplicate id: another scout has {seen[code]!r}"
            seen[code] = str(name)
    nodes = [str(node.get("id")) for _, node in entries(data, "nodes")]
    used = set()
    for index, gateway in entries(risk_map, "gateways"):
        if gateway.get("node") is None:
            continue
        name, location = str(gateway["node"]), ("risk_map", "gateways", index, "node")
        if name not in nodes:
            yield location, f"no node is called {name!r}{suggestion(name, nodes)}"
        elif name in used:
            yield location, f"{name} is a gateway already"
        used.add(name)
