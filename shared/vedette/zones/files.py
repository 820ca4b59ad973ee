"""Reads a file of zones, and places them in the site's frame.

The frame is flat and the Earth is not: 10 km away, the ground is 8 m below `up` zero. A zone's
floor and ceiling are converted at its nearest point to the origin, where the sensors see it.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from vedette.arrays import Array
from vedette.files import read_whole
from vedette.geo import Frame
from vedette.site.slips import FARTHEST_M, SITE_M, SURE_M, SWAPPED, how_far, slip_in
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
MAX_ZONES, MAX_FILE_CORNERS = 20_000, 1_000_000
FULL_FILES = 5  # a site's zone files hold no more than this many between them
NEAR_M = 1e5
STEP_DEG = 0.05  # an edge that is straight in degrees bends by under a metre in this length
EARTH_RADIUS_M = 6.371e6

log = logging.getLogger(__name__)


@dataclass
class Room:
    """Counts what a zone file holds, or all of a site's."""

    whose: str = "it is"
    files: int = 1
    shapes: int = 0
    corners: int = 0

    @classmethod
    def of_a_site(cls) -> Self:
        return cls("the site's zone files are", FULL_FILES)

    def take(self, shapes: int, corners: int) -> None:
        self.shapes, self.corners = self.shapes + shapes, self.corners + corners
        most_shapes, most_corners = self.files * MAX_ZONES, self.files * MAX_FILE_CORNERS
        if self.shapes > most_shapes or self.corners > most_corners:
            limits = f"{most_shapes:,} shapes or {most_corners:,} corners"
            raise ValueError(f"{self.whose} over the limit of {limits}")


def read_zone_file(entry: Zone, path: Path, frame: Frame, room: Room | None = None) -> list[Zone]:
    """At least one zone, or an `InputError` that names the file, the placemark and the cause."""
    room, own = room or Room.of_a_site(), Room()
    with blaming(path):
        room.take(0, 0)
        if (read := READERS.get(path.suffix.lower())) is None:
            raise ValueError(f"a zone file's name ends in one of {', '.join(READERS)}")
    content = read_whole(path, MAX_BYTES)
    with blaming(path):
        shapes = []
        for drawn in read(content):
            room.take(1, sum(map(len, drawn.rings_deg)))
            own.take(1, 0)  # the corners of what is left out do not count
            shapes.append(drawn)
        for doubt in _slips(shapes, frame)[:1]:
            log.warning("%s: %s.", path, doubt)
        zones, left_out = [], []
        for count, drawn in enumerate(shapes, 1):
            with blaming(drawn.place):
                placed = _place(drawn, entry, frame, f"{entry.name or path.stem} {count}")
            if isinstance(placed, str):
                left_out.append((drawn.place, placed))
            else:
                zones.append(placed)
                corners = len(placed.polygon_m or ()) + sum(map(len, placed.holes_m))
                own.take(0, corners)
                # Long edges have been given more corners.
                room.take(0, max(corners - sum(map(len, drawn.rings_deg)), 0))
        if not zones:
            raise ValueError(": ".join(["holds no zone", *map(" ".join, left_out[:1])]))
    if far := [f"{place} {why}" for place, why in left_out if isinstance(why, _Far)]:
        others = f", and so are {len(far) - 1} more" * (len(far) > 1)
        log.warning("%s: %s. It is left out%s.", path, far[0], others)
    return zones


class _Far(str):
    """Why a zone that the frame cannot hold is left out."""


def _slips(shapes: list[Drawn], frame: Frame) -> list[str]:
    """Refuses what is surely a slip, and returns what may be one.

    A national file has shapes that look like slips by chance, but then others about as far.
    """
    found = [(d, *slip_in(d.rings_deg[0][:, 1], d.rings_deg[0][:, 0], frame)) for d in shapes]
    # A stray pin on the far side of the country makes no national file.
    found = [each for each in found if not each[0].is_pin or each[1] < SURE_M]
    rest_m, doubts = max((away_m for _, away_m, mend in found if not mend), default=0), []
    for drawn, away_m, mend in found:
        if mend and not drawn.is_pin and away_m > min(2 * rest_m, FARTHEST_M):
            doubts.append(f"{drawn.place}: a corner {how_far(away_m)}; {mend}")
            apart = np.linalg.norm(_enu_m(drawn.rings_deg[0], frame), axis=1).min() > SITE_M
            if away_m > SURE_M or (apart and mend != SWAPPED):
                raise ValueError(doubts[-1])
    return doubts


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
    if drawn.is_pin:
        return "is a point with no radius"
    outline_deg = drawn.rings_deg[0]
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
        return _Far(how_far(ranges_m.min()))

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
