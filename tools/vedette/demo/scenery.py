"""An invented map for the demo's site, as the GeoJSON that any site could supply."""

import json
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from vedette.arrays import Array
from vedette.geo import Frame

_TURN_RAD = np.radians(-18)  # of the yard and its roads


def _turned(places_m: ArrayLike) -> Array:
    cos, sin = np.cos(_TURN_RAD), np.sin(_TURN_RAD)
    return np.asarray(np.asarray(places_m, float) @ [[cos, sin], [-sin, cos]])


def _box(east_m: float, north_m: float, width_m: float, depth_m: float) -> Array:
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width_m / 2, depth_m / 2)
    return _turned(corners + np.array([east_m, north_m]))


def _wood(east_m: float, north_m: float, radius_m: float) -> Array:
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    reach_m = radius_m * (1 + 0.16 * np.sin(3 * turn + east_m) + 0.07 * np.sin(5 * turn + north_m))
    return np.column_stack(
        [east_m + 1.4 * reach_m * np.cos(turn), north_m + reach_m * np.sin(turn)]
    )


def _shapes() -> Iterator[tuple[str, str, Array]]:
    """A tag, its value and the corners."""
    for wood in (
        (-430, 300, 130),
        (470, -10, 85),
        (150, 470, 110),
        (-640, -420, 150),
        (820, 420, 170),
    ):
        yield "landuse", "forest", _wood(*wood)
    east_m = np.linspace(-3000, 3000, 400)
    north_m = -290 - 0.3 * east_m + 45 * np.sin(east_m / 170 + 0.6)
    banks = [np.column_stack([east_m, north_m + side_m]) for side_m in (-26, 26)]
    yield "natural", "water", np.vstack([banks[0], banks[1][::-1]])
    yield "highway", "primary", _turned([(270, -3000), (270, 90), (330, 330), (900, 3000)])
    yield "highway", "primary", _turned([(-3000, 420), (-500, 200), (303, 215), (3000, 150)])
    yield "highway", "service", _turned([(270, -110), (135, -110), (75, -62)])
    yield "highway", "service", _turned([(75, -62), (75, 62), (-75, 62), (-75, -62), (75, -62)])
    for column in range(5):
        for row_m in (-8, 28):
            yield "building", "yes", _box(-48 + 24 * column, row_m, 13, 24)
    for building in ((165, -128, 22, 14), (-165, 20, 34, 60), (160, 70, 46, 26), (10, 150, 70, 28)):
        yield "building", "yes", _box(*building)
    for house in range(14):
        yield "building", "yes", _box(380 + 42 * (house // 2), 186 + 52 * (house % 2), 20, 15)


def map_geojson(frame: Frame) -> str:
    features = []
    for tag, value, corners_m in _shapes():
        places = frame.to_geodetic(np.pad(corners_m, ((0, 0), (0, 1))))[:, 1::-1].round(7).tolist()
        kind, coordinates = (
            ("LineString", places) if tag == "highway" else ("Polygon", [[*places, places[0]]])
        )
        geometry = {"type": kind, "coordinates": coordinates}
        features.append({"type": "Feature", "properties": {tag: value}, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features})
