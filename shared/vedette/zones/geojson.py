"""Reads GeoJSON (RFC 7946), and EUROCAE ED-318, which adds circles and vertical layers to it.

A position's third number is ignored: it says where the outline lies, and not how high a zone is.
"""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, TypeAdapter

from vedette.zones.drawn import (
    MAX_POSITIONS,
    Drawn,
    Height,
    Level,
    blaming,
    closed,
    one_line,
    place_of,
    positions,
)

MAX_BRACKETS, MAX_VALUES = 2_000_000, 5_000_000
FOOT_M = 0.3048
RADIUS_KEYS = ("radius", "radius_m")
Upper = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)
Datum = Annotated[Literal["AGL", "AMSL", "WGS84"], Upper]
ABOVE: dict[Datum, Level] = {"AGL": "ground", "AMSL": "sea level", "WGS84": "ellipsoid"}
Radius = Annotated[float, Field(gt=0, le=1e6)]

Item = TypeVar("Item")
Listed = Annotated[list[Item], FailFast()]  # or millions of faults would each be described
_Ring = Annotated[Listed[Listed[float]], Field(max_length=MAX_POSITIONS)]

_POLYGON: TypeAdapter[list[_Ring]] = TypeAdapter(
    Annotated[Listed[_Ring], Field(min_length=1, max_length=1001)]
)
_RADIUS: TypeAdapter[float | None] = TypeAdapter(Radius | None)


class _Layer(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    upper: float | None = None
    upperReference: Datum | None = None
    lower: float | None = None
    lowerReference: Datum | None = None
    uom: Annotated[Literal["M", "FT"], Upper] = "M"

    def limits(self) -> Iterator[Height | None]:
        for value, datum in (self.lower, self.lowerReference), (self.upper, self.upperReference):
            if value is None:
                yield None
            elif datum is None:
                raise ValueError("a layer's limit needs its reference: AGL, AMSL or WGS84")
            else:
                yield Height(value * (FOOT_M if self.uom == "FT" else 1), ABOVE[datum])


class _Extent(BaseModel):
    radius: Radius  # metres, whatever the layer's unit


class _Geometry(BaseModel):
    type: Literal[
        "Polygon",
        "MultiPolygon",
        "Point",
        "MultiPoint",
        "LineString",
        "MultiLineString",
        "GeometryCollection",
    ]
    coordinates: list[Any] = []
    geometries: Listed["_Geometry"] = []
    layer: _Layer | None = None
    extent: _Extent | None = None


class _Feature(BaseModel):
    geometry: _Geometry
    properties: dict[str, Any] | None = None


def read_geojson(content: bytes) -> Iterator[Drawn]:
    brackets = content.count(b"[") + content.count(b"{")
    if brackets > MAX_BRACKETS or content.count(b",") > MAX_VALUES:
        raise ValueError(
            f"more than the limit of {MAX_BRACKETS:,} lists and objects, or {MAX_VALUES:,} values"
        )
    try:
        top = json.loads(content)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"not JSON: {error}") from None
    features = top.get("features", [top]) if isinstance(top, dict) else top
    if not isinstance(features, list):
        raise ValueError("not GeoJSON: it has no list of features")
    for number, given in enumerate(features, 1):
        name = _name(given)
        place = place_of("feature", number, name)
        with blaming(place):
            if not isinstance(given, dict):
                raise ValueError("not a GeoJSON object")
            bare = "coordinates" in given or "geometries" in given
            if not bare and not isinstance(given.get("geometry"), dict):
                raise ValueError("has no GeoJSON geometry")
            feature = _Feature.model_validate({"geometry": given} if bare else given)
            properties = feature.properties or {}
            if properties.get("type") != "NO_RESTRICTION":  # ED-318: where drones may fly
                yield from _shapes(feature.geometry, _Layer(), properties, place, name)


def _name(feature: Any) -> str:
    if not isinstance(feature, dict):
        return ""
    given = feature.get("properties")
    properties = {key.lower(): v for key, v in given.items()} if isinstance(given, dict) else {}
    for name in (*map(properties.get, ("name", "title", "identifier")), feature.get("id")):
        if isinstance(name, list) and name and isinstance(name[0], dict):
            name = name[0].get("text")  # ED-318 has one for each language
        if isinstance(name, str | int) and one_line(name):
            return one_line(name)
    return ""


def _shapes(
    geometry: _Geometry, layer: _Layer, properties: dict[str, Any], place: str, name: str
) -> Iterator[Drawn]:
    layer, kind = geometry.layer or layer, geometry.type.removeprefix("Multi")
    if not (geometry.geometries if kind == "GeometryCollection" else geometry.coordinates):
        raise ValueError(f"its {geometry.type} is empty")
    for member in geometry.geometries:
        yield from _shapes(member, layer, properties, place, name)
    if kind == "GeometryCollection":
        return
    parts = [geometry.coordinates] if kind == geometry.type else geometry.coordinates
    radius_m = None
    if kind == "Point":
        # Map editors that draw circles save the radius among the properties.
        saved = (value for key, value in properties.items() if key.lower() in RADIUS_KEYS)
        given = geometry.extent.radius if geometry.extent else next(saved, None)
        with blaming("radius"):
            radius_m, parts = _RADIUS.validate_python(given), [[[point]] for point in parts]
    elif kind == "LineString":
        parts = [[line] for line in parts]
    for part in parts:
        with blaming("coordinates"):
            polygon = _POLYGON.validate_python(part)
        rings = [positions(ring)[:, :2] for ring in polygon]
        if kind == "LineString":
            closed(rings[0])
        if kind == "Polygon" and min(map(len, rings)) < 3:
            raise ValueError("a polygon needs at least three different corners")
        yield Drawn(place, name, rings, radius_m, *layer.limits())
