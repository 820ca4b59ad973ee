"""Reads a file of zones, and places them in the site's frame.

The frame is flat and the Earth is not: 10 km away, the ground is 8 m below `up` zero. A zone's
floor and ceiling are converted at its nearest point to the origin, where the sensors see it.
"""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import shapely

from vedette.arrays import Array
from vedette.geo import Frame
from vedette.site.zone import MAX_CORNERS, MAX_NAME, Zone
from vedette.zones.drawn import MAX_BYTES, Drawn, Height, blaming
from vedette.zones.geojson import read_geojson
from vedette.zones.kml import read_kml, read_kmz

READERS: dict[str, Callable[[bytes], Iterator[Drawn]]] = {
    ".kml": read_kml,
    ".kmz": read_kmz,
    ".geojson": read_geojson,
    ".json": read_geojson,
}
MAX_ZONES = 20_000
MAX_FILE_CORNERS = 1_000_000
FARTHEST_M = 1e6  # the frame's limit
NEAR_M = 1e5
SITE_M = 2e4
SIGNS = {"longitude": (-1, 1), "latitude": (1, -1), "longitude and latitude": (-1, -1)}
STEP_DEG = 0.05  # an edge that is straight in degrees bends by under a metre in this length
EARTH_RADIUS_M = 6.371e6

log = logging.getLogger(__name__)


def read_zone_file(entry: Zone, path: Path, frame: Frame) -> list[Zone]:
    """At least one zone, or an `InputError` that names the file, the placemark and the cause."""
    with blaming(path):
        if (read := READERS.get(path.suffix.lower())) is None:
            raise ValueError(f"a zone file's name ends in one of {', '.join(READERS)}")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MB")
        zones, corners, left_out = [], 0, ""
        whereabouts = []
        for count, drawn in enumerate(read(content), 1):
            with blaming(drawn.place):
                placed = _place(drawn, entry, frame, f"{entry.name or path.stem} {count}")
            whereabouts.append((drawn.place, drawn.rings_deg[0][0], placed))
            if isinstance(placed, str):
                left_out = left_out or f": {drawn.place} {placed}"
            else:
                zones.append(placed)
                corners += len(placed.polygon_m or ()) + sum(map(len, placed.holes_m))
            if count > MAX_ZONES or corners > MAX_FILE_CORNERS:
                raise ValueError(
                    f"more than the limit of {MAX_ZONES:,} shapes or {MAX_FILE_CORNERS:,} corners"
                )
        _check_signs(whereabouts, frame)
        if not zones:
            raise ValueError(f"holds no zone{left_out}")
        if far := [f"{place} {why}" for place, _, why in whereabouts if isinstance(why, _Far)]:
            others = f", and so are {len(far) - 1} more" * (len(far) > 1)
            log.warning("%s: %s. It is left out%s.", path, far[0], others)
        return zones


class _Far(str):
    """Why a zone that the frame cannot hold is left out."""


def _check_signs(whereabouts: list[tuple[str, Array, Zone | str]], frame: Frame) -> None:
    """Refuses a far shape that a change of sign would bring to the site.

    A national file has such shapes by chance, but then it has others that are about as far.
    """
    if not whereabouts:
        return
    corners_deg = np.array([corner_deg for _, corner_deg, _ in whereabouts])
    away_m = np.linalg.norm(_enu_m(corners_deg, frame), axis=1)
    mirrored_m = np.array(
        [np.linalg.norm(_enu_m(corners_deg * signs, frame), axis=1) for signs in SIGNS.values()]
    )
    suspect = (away_m > SITE_M) & (mirrored_m.min(axis=0) < np.minimum(away_m / 4, SITE_M))
    rest_m = min(away_m[~suspect].max(initial=0), FARTHEST_M / 2)
    for at in np.flatnonzero(suspect & (away_m > 2 * rest_m))[:1]:
        raise ValueError(
            f"{whereabouts[at][0]}: is {away_m[at] / 1000:,.0f} km from the site's origin; check "
            f"the sign of its {list(SIGNS)[mirrored_m[:, at].argmin()]}"
        )


def _enu_m(ring_deg: Array, frame: Frame) -> Array:
    return frame.to_enu_m(ring_deg[:, 1], ring_deg[:, 0], frame.height_m)


def _corners_m(ring_deg: Array, frame: Frame) -> list[list[float]]:
    line = shapely.LineString(np.unwrap([*ring_deg, ring_deg[0]], period=360, axis=0))
    if line.length / STEP_DEG > MAX_CORNERS:
        raise ValueError("its outline is too long")
    ring_deg = shapely.get_coordinates(line.segmentize(STEP_DEG))[:-1]
    corners_m: list[list[float]] = _enu_m(ring_deg, frame)[:, :2].round(3).tolist()
    return corners_m


def _up_m(height: Height | None, entry: Zone, frame: Frame, away_m: float) -> float | None:
    if height is None:
        return None
    up_m = height.value_m - away_m**2 / (2 * EARTH_RADIUS_M)
    if height.above == "sea level":
        if entry.geoid_separation_m is None:
            raise ValueError(
                "its heights are above sea level; beside `file`, give geoid_separation_m (the "
                "height of sea level above the WGS 84 ellipsoid), or floor_m and ceiling_m"
            )
        up_m += entry.geoid_separation_m
    return round(up_m if height.above == "ground" else up_m - frame.height_m, 3)


def _place(drawn: Drawn, entry: Zone, frame: Frame, spare_name: str) -> Zone | str:
    """The zone, or why it is left out."""
    outline_deg = drawn.rings_deg[0]
    if len(outline_deg) == 1 and drawn.radius_m is None and drawn.floor is drawn.ceiling is None:
        return "is a point with no radius"
    outline_m = _enu_m(outline_deg, frame)
    ranges_m = np.linalg.norm(outline_m, axis=1)
    if ranges_m.max() > FARTHEST_M:
        if np.linalg.norm(_enu_m(outline_deg[:, ::-1], frame), axis=1).min() < NEAR_M:
            raise ValueError("has latitude before longitude; the longitude must come first")
        around = len(outline_deg) > 2 and shapely.contains_xy(
            shapely.Polygon(outline_deg), frame.lon_deg, frame.lat_deg
        )
        if around or ranges_m.min() < NEAR_M:
            raise ValueError(f"has a corner over {FARTHEST_M / 1000:,.0f} km from the origin")
        return _Far(f"is {ranges_m.min() / 1000:,.0f} km from the site's origin")

    shape: dict[str, object]
    if len(outline_deg) == 1:
        shape = {"centre_m": outline_m[0, :2].round(3).tolist(), "radius_m": drawn.radius_m}
        away_m = max(ranges_m[0] - (drawn.radius_m or 0), 0)
    else:
        polygon_m, *holes_m = (_corners_m(ring_deg, frame) for ring_deg in drawn.rings_deg)
        shape = {"polygon_m": polygon_m} | ({"holes_m": holes_m} if holes_m else {})
        away_m = shapely.Polygon(polygon_m).distance(shapely.Point(0, 0))

    floor_m, ceiling_m = entry.floor_m, entry.ceiling_m
    # A floor at the surface is no floor: the terrain is unknown, and may lie lower than the origin.
    if floor_m is None and drawn.floor and drawn.floor.value_m > 0:
        floor_m = _up_m(drawn.floor, entry, frame, away_m)
    if ceiling_m is None:
        ceiling_m = _up_m(drawn.ceiling, entry, frame, away_m)
    limited = (entry.floor_m, entry.ceiling_m) != (None, None)
    if limited and floor_m is not None and ceiling_m is not None and floor_m >= ceiling_m:
        return "lies wholly outside the floor_m and ceiling_m given for the file"
    limits = {"floor_m": floor_m, "ceiling_m": ceiling_m, "priority": entry.priority or None}
    given = {key: value for key, value in limits.items() if value is not None}
    return Zone.model_validate({"name": (drawn.name or spare_name)[:MAX_NAME], **shape, **given})
