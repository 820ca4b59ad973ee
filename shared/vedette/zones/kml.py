"""Reads KML and KMZ.

KML has no volumes, so airspace is drawn in two ways, and both are read: an extruded polygon, which
reaches from the ground to its height; and a solid of top, bottom and walls. Any other polygon has
no floor or ceiling, since its heights say only where to paint it.
"""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from io import BytesIO
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from vedette.arrays import Array
from vedette.zones.drawn import (
    MAX_BYTES,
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

MAX_TAGS = 1_000_000
ABOVE: dict[str, Level] = {"relativetoground": "ground", "absolute": "sea level"}


class _Face(NamedTuple):
    rings: list[Array]
    lowest: Height
    highest: Height
    extruded: bool


def read_kmz(content: bytes) -> Iterator[Drawn]:
    documents, room = {}, MAX_BYTES
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            for member in archive.infolist():
                name = member.filename
                if not name.lower().endswith(".kml") or name.startswith("__MACOSX/"):
                    continue
                # Only these two are unpacked a piece at a time, so that a limit can stop them.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError(f"{one_line(name)} is packed in a way that KMZ does not allow")
                with archive.open(member) as file:
                    documents[name] = file.read(room + 1)
                if (room := room - len(documents[name])) < 0:
                    raise ValueError(f"unpacks to more than the limit of {MAX_BYTES:,} bytes")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"not a KMZ archive that can be read: {error}") from None
    if not documents:
        raise ValueError("the archive holds no .kml file")
    for document in documents.values():
        yield from read_kml(document, documents)


def read_kml(content: bytes, beside: Collection[str] = ()) -> Iterator[Drawn]:
    if max(content.count(b"<"), content.count(b"=")) > MAX_TAGS:
        raise ValueError(f"more than the limit of {MAX_TAGS:,} tags, or as many attributes")
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, LookupError) as error:
        raise ValueError(f"not well-formed XML: {error}") from None
    except DefusedXmlException:
        raise ValueError("XML entities are not allowed") from None
    for link in root.iterfind(".//{*}NetworkLink/*/{*}href"):
        if (href := one_line(link.text)) not in beside:
            raise ValueError(
                f"links to {href[:100]!r}, which is not fetched; save its zones instead"
            )
    for number, placemark in enumerate(root.iterfind(".//{*}Placemark"), 1):
        name = one_line(placemark.findtext("{*}name", ""))
        place = place_of("placemark", number, name)
        with blaming(place):
            yield from _placemark(placemark, place, name)


def _positions(element: Element) -> Array:
    # Even with spaces round its commas, a position is under seven pieces.
    pieces = element.findtext("{*}coordinates", "").split(maxsplit=7 * MAX_POSITIONS)
    listed = re.sub(r" ?, ?", ",", " ".join(pieces[: 7 * MAX_POSITIONS])).split()
    if len(listed) > MAX_POSITIONS:
        raise ValueError(f"an outline is over the limit of {MAX_POSITIONS:,} positions")
    words = [word.rstrip(",").split(",", 3) for word in listed]
    if any(len(word) > 3 for word in words):
        raise ValueError("a position has more than three numbers; decimals need a point")
    return positions(words)


def _face(shape: Element, rings: list[Array]) -> _Face:
    lowest = highest = Height(0, "ground")
    if above := ABOVE.get(shape.findtext("{*}altitudeMode", "").strip().lower()):
        lowest, highest = (Height(float(pick(rings[0][:, 2])), above) for pick in (min, max))
    extruded = shape.findtext("{*}extrude", "").strip().lower() in ("1", "true")
    return _Face([ring[:, :2] for ring in rings], lowest, highest, extruded)


def _placemark(placemark: Element, place: str, name: str) -> Iterator[Drawn]:
    if placemark.find(".//{*}Placemark") is not None:
        raise ValueError("holds another placemark")
    faces, markers = [], []
    for shape in placemark.iter():
        kind = shape.tag.rpartition("}")[2]
        if kind == "Polygon":
            outer = shape.findall("{*}outerBoundaryIs/{*}LinearRing")
            if len(outer) != 1:
                raise ValueError("a polygon needs one outerBoundaryIs with a LinearRing")
            rings = [*outer, *shape.iterfind("{*}innerBoundaryIs/{*}LinearRing")]
            faces.append(_face(shape, [_positions(ring) for ring in rings]))
        elif kind == "LineString":
            faces.append(_face(shape, [closed(_positions(shape))]))
        elif kind == "Point":
            markers.append(Drawn(place, name, [_positions(shape)[:1, :2]]))
        elif kind in ("Placemark", "MultiGeometry"):
            faces += [_face(ring, [_positions(ring)]) for ring in shape.iterfind("{*}LinearRing")]
    if not faces and not markers:
        raise ValueError("has no polygon")
    yield from markers

    # Seen from above, a wall has two corners, and a top has the same ones as its bottom.
    by_corners = defaultdict(list)
    for face in faces:
        by_corners[frozenset(map(tuple, face.rings[0].tolist()))].append(face)
    solids = [alike for corners, alike in by_corners.items() if len(corners) > 2]
    if faces and not solids:
        raise ValueError("a polygon needs at least three different corners")
    for alike in solids:
        floor, tops = min(face.lowest for face in alike), {face.highest for face in alike}
        if any(face.extruded for face in alike) and max(tops).value_m > 0:
            yield Drawn(place, name, alike[0].rings, ceiling=max(tops))
        elif len(tops) > 1:
            yield Drawn(place, name, alike[0].rings, floor=floor, ceiling=max(tops))
        else:
            yield Drawn(place, name, alike[0].rings)
