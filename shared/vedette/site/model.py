"""The site file as a whole."""

from functools import cached_property
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from vedette.geo import Frame
from vedette.site.alerts import AlertSettings
from vedette.site.base import Latitude, Longitude, Metres, Section
from vedette.site.console import ConsoleSettings
from vedette.site.mesh import Mesh, Node
from vedette.site.obstacle import Obstacle
from vedette.site.risk import RiskMap, Scout
from vedette.site.sensor import Sensor
from vedette.site.threat import ThreatSettings
from vedette.site.tracking import Tracking
from vedette.site.twin import TwinSettings
from vedette.site.zone import Zone


class Origin(Section):
    lat_deg: Latitude = Field(description="Latitude.")
    lon_deg: Longitude = Field(description="Longitude.")
    height_m: Metres = Field(description="Height above the WGS 84 ellipsoid.")
    geoid_separation_m: float | None = Field(
        None, ge=-110, le=90, description="Sea level's height above the ellipsoid, at the site."
    )

    @property
    def frame(self) -> Frame:
        return Frame(self.lat_deg, self.lon_deg, self.height_m)


class Site(Section):
    version: Literal[1] = Field(description="The format of this file.")
    name: str = Field("Site", max_length=200, description="What reports call it.")
    origin: Origin = Field(description="Where east, north and up are zero.")
    zones: tuple[Zone, ...] = Field((), description="What is protected.")
    obstacles: tuple[Obstacle, ...] = Field(
        (), max_length=100, description="What blocks sight and sound."
    )
    nodes: tuple[Node, ...] = Field(min_length=1, max_length=1000, description="The mesh.")
    tracking: Tracking = Field(default_factory=Tracking)
    mesh: Mesh = Field(default_factory=Mesh)
    threat: ThreatSettings = Field(default_factory=ThreatSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    twin: TwinSettings = Field(default_factory=TwinSettings)
    risk_map: RiskMap | None = Field(None, description="The heat map; without it there is none.")
    scouts: tuple[Scout, ...] = Field((), description="Those who report sightings.")

    @field_validator("nodes")
    @classmethod
    def _place_sensors(cls, nodes: tuple[Node, ...], info: ValidationInfo) -> tuple[Node, ...]:
        origin: Origin | None = info.data.get("origin")

        def placed(sensor: Sensor) -> Sensor:
            lat, lon, height = sensor.lat_deg, sensor.lon_deg, sensor.height_m
            if origin is None or lat is None or lon is None or height is None:
                return sensor
            enu_m = tuple(origin.frame.to_enu_m(lat, lon, height).tolist())
            unset = {"lat_deg": None, "lon_deg": None, "height_m": None}
            return sensor.model_copy(update={"position_m": enu_m, **unset})

        return tuple(n.model_copy(update={"sensors": tuple(map(placed, n.sensors))}) for n in nodes)

    @cached_property
    def sensors(self) -> tuple[Sensor, ...]:
        """In file order. Inside a node, rows name a sensor by its index here."""
        return tuple(sensor for node in self.nodes for sensor in node.sensors)

    @cached_property
    def sensor_index(self) -> dict[str, int]:
        return {sensor.id: index for index, sensor in enumerate(self.sensors)}

    @cached_property
    def sensor_nodes(self) -> tuple[str, ...]:
        """The id of each sensor's node."""
        return tuple(node.id for node in self.nodes for _ in node.sensors)

    @cached_property
    def neighbours(self) -> dict[str, tuple[str, ...]]:
        """Each node's links, both ways and sorted."""
        ids = [node.id for node in self.nodes]
        listed = any(node.neighbours for node in self.nodes)
        links: dict[str, set[str]] = {node_id: set() for node_id in ids}
        for node in self.nodes:
            for other in node.neighbours if listed else ids:
                links[node.id].add(other)
                links[other].add(node.id)
        return {node_id: tuple(sorted(near - {node_id})) for node_id, near in links.items()}

    def node(self, node_id: str) -> Node:
        return {node.id: node for node in self.nodes}[node_id]
