"""The scenario file: a site, how its sensors really behave, the weather, and what flies."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vedette.messages.twin import Sensitivity
from vedette.sensing.environment import TerrainName
from vedette.sim.faults import Faults
from vedette.sim.flight_plans import DAY_S, Draw, Target, listed, rising, within
from vedette.site.alerts import AlertSettings
from vedette.site.base import Id, Section
from vedette.site.model import Origin
from vedette.site.obstacle import Obstacle
from vedette.site.sensor import Sensor
from vedette.site.threat import ThreatSettings
from vedette.site.tracking import Tracking
from vedette.site.twin import TwinSettings
from vedette.site.zone import Zone

Measurement = Literal[
    "azimuth", "elevation", "range", "range_rate", "tdoa", "position", "height", "class", "identity"
]
# What a kind can measure. Unless told otherwise, it measures those before the None.
MEASUREMENTS: dict[str, tuple[Measurement | None, ...]] = {
    "camera": ("azimuth", "elevation", "class", None, "range"),
    "acoustic": ("azimuth", "elevation", None, "class"),
    "radar": ("azimuth", "elevation", "range", "range_rate", None, "class"),
    "rf": ("azimuth", None, "elevation", "tdoa", "class", "identity"),
    "position": ("position", "height", "identity", None, "class"),
}
MAX_RING_NODES = 200

Given = TypeVar("Given", bound=Section)
Names = Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=1000)]
Interval = Annotated[tuple[float, float], AfterValidator(rising)]


def matches(sensor: Sensor, names: tuple[str, ...]) -> bool:
    """A name is a kind, an id, or an id with * and ? in it."""
    return any(name == sensor.kind or fnmatchcase(sensor.id, name) for name in names)


def _at_its_node(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if given.keys() & {"lat_deg", "lon_deg", "height_m"}:
        raise ValueError("a ring places its own sensors; position_m is an offset from the node")
    return {"id": given.get("kind", "sensor"), "position_m": (0, 0, 0)} | given


class Ring(Section):
    """A generated site: nodes n0, n1 and so on, clockwise round the origin."""

    nodes: int = Field(5, ge=1, le=MAX_RING_NODES, description="How many.")
    radius_m: Annotated[Draw, within(0, 1e5)] = Field((120, 120), description="Of each node.")
    up_m: Draw = Field((3, 8), description="The height of each node.")
    turn_deg: Draw = Field((0, 360), description="The azimuth of n0.")
    jitter_deg: float = Field(0, ge=0, le=180, description="How far off even spacing a node is.")
    links: Literal["ring", "line", "all"] = Field("ring", description="Which are neighbours.")
    facing: Literal["north", "outward", "inward"] = Field(
        "north", description="What each sensor's heading_deg is measured from."
    )
    sensors: tuple[Annotated[Sensor, BeforeValidator(_at_its_node)], ...] = Field(
        ({"kind": "camera"}, {"kind": "acoustic"}),
        validate_default=True,
        min_length=1,
        max_length=16,
        description="What each node has, as in a site file, with no need for an id or a place.",
    )
    origin: Origin = Field(
        default_factory=lambda: Origin(lat_deg=46.5, lon_deg=7.5, height_m=600),
    )
    zones: tuple[Zone, ...] = Field(
        ({"name": "core", "centre_m": (0, 0), "radius_m": 100, "ceiling_m": 150},),
        validate_default=True,
    )
    tracking: Tracking = Field(default_factory=Tracking)
    threat: ThreatSettings = Field(default_factory=ThreatSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    twin: TwinSettings = Field(default_factory=TwinSettings)


class Behaviour(Section):
    """What the site file does not say of a sensor. Later entries override earlier ones."""

    match: Names = Field(("*",), description="The sensors that this entry is about.")
    measures: Annotated[tuple[Measurement, ...], BeforeValidator(listed)] | None = Field(
        None, description="What it reports; else what is usual for its kind."
    )
    reference_id: Id | None = Field(None, description="The other sensor of a time difference.")
    broadcasts_only: bool = Field(False, description="It finds only targets with an identity.")
    p_detect: float = Field(0.9, ge=0, le=1, description="Its chance in one scan, at best.")
    clutter_per_scan: float | None = Field(
        None, ge=0, le=1e4, description="False observations; else 0.1, and none for positions."
    )
    phase_s: float | None = Field(None, ge=0, description="Its first scan; else at random.")
    empty_scans: bool = Field(True, description="It reports a scan that finds nothing.")
    bias_azimuth_deg: Draw = Field((0, 0), description="Added to every azimuth.")
    bias_elevation_deg: Draw = Field((0, 0), description="Added to every elevation.")
    bias_range_m: Draw = Field((0, 0), description="Added to every range.")
    drift_deg: float = Field(0, ge=0, le=90, description="The spread of a wandering bias.")
    drift_s: float = Field(5, gt=0, description="How long that bias persists.")
    occluded_s: tuple[Interval, ...] = Field(
        (), max_length=1000, description="From and to: it scans, but sees no target."
    )
    silent_s: tuple[Interval, ...] = Field(
        (), max_length=1000, description="From and to: it reports nothing at all."
    )
    max_range_m: float | None = Field(None, ge=1, le=5e5, description="If not as the site says.")
    sigma_deg: float | None = Field(None, ge=1e-4, le=90, description="If not as the site says.")
    sigma_range_m: float | None = Field(None, ge=1e-3, le=1e4, description="Likewise.")
    sigma_m: float | None = Field(None, ge=1e-3, le=1e4, description="Likewise.")
    sensitivity: Sensitivity = Field("medium", description="High finds more, true and false.")

    def really(self, stated: Sensor) -> Sensor:
        keys = ("max_range_m", "sigma_deg", "sigma_range_m", "sigma_m")
        return stated.model_copy(update={k: getattr(self, k) or getattr(stated, k) for k in keys})

    def clutter(self, sensor: Sensor) -> float:
        usual = 0 if sensor.kind == "position" else 0.1
        return float(usual if self.clutter_per_scan is None else self.clutter_per_scan)

    def measurements(self, sensor: Sensor) -> set[Measurement | None]:
        if self.measures is not None:
            return set(self.measures)
        possible = MEASUREMENTS[sensor.kind]
        usual = set(possible[: possible.index(None)])
        if sensor.baseline_m and sensor.kind == "camera":
            usual.add("range")
        if self.reference_id:
            usual.add("tdoa")
        return usual


class Weather(Section):
    """Each entry changes the keys that it gives, and keeps the rest."""

    from_s: float = Field(0, ge=0, description="When it starts.")
    wind_mps: float = Field(0, ge=0, le=60, description="Wind at the nodes.")
    light_lux: float = Field(10_000, ge=0, le=2e5, description="10 at dusk, 0.2 under a full moon.")
    backlit: Names = Field((), description="Cameras that look into the sun.")
    visibility_m: float = Field(20_000, ge=10, le=1e6, description="The meteorological range.")
    rain_mm_per_h: float = Field(0, ge=0, le=200, description="2 is light, and 20 heavy.")
    temperature_c: float = Field(20, ge=-50, le=60, description="Sets sound's speed and loss.")
    humidity_pct: float = Field(70, ge=0, le=100, description="Relative humidity.")


class Scenario(Section):
    version: Literal[1] = Field(description="The format of this file.")
    name: str = Field("Simulated site", max_length=200, description="Names a generated site.")
    duration_s: float = Field(gt=0, le=DAY_S, description="How long it lasts.")
    site: str | None = Field(None, description="A site file, relative to this one; or give ring.")
    ring: Ring = Field(default_factory=Ring)
    model: Literal["physical", "plain"] = Field(
        "physical", description="Detection by physics, or at one chance out to max_range_m."
    )
    terrain: TerrainName = Field("open", description="Sets noise, clutter and radio loss.")
    weather: Annotated[tuple[Weather, ...], BeforeValidator(listed)] = Field((), max_length=1000)
    obstacles: tuple[Obstacle, ...] = Field((), max_length=100)
    sensors: tuple[Behaviour, ...] = Field((), max_length=1000)
    targets: tuple[Target, ...] = Field((), max_length=2000)
    network: Faults | None = Field(None, description="What replay should do to the mesh.")
    truth_hz: float = Field(20, ge=0.1, le=100, description="Rows a second in the truth table.")

    @model_validator(mode="after")
    def _has_one_site(self) -> Self:
        if self.site and "ring" in self.model_fields_set:
            raise ValueError("give site or ring, but not both")
        return self

    def behaviour(self, sensor: Sensor) -> Behaviour:
        merged = Behaviour()
        for entry in self.sensors:
            if matches(sensor, entry.match):
                merged = overridden(merged, entry)
        return merged


def overridden(earlier: Given, later: Given) -> Given:
    return earlier.model_copy(update={key: getattr(later, key) for key in later.model_fields_set})
