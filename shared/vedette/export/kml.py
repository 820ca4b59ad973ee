"""An incident for a globe or a GIS: zones, sensors, timed tracks, and where each alert rose."""

import html
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapely
from numpy.typing import ArrayLike

from vedette.export.incident import Incident
from vedette.geo import Frame
from vedette.record.words import iso_time
from vedette.site.zone import Zone

# Lines, then fills, as alpha, blue, green, red.
STYLES = {"zone": ("ff2d41c2", "302d41c2"), "track": ("ffd66f1d", "00000000")}
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(parent: Element, path: str, text: str | None = None) -> Element:
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.text = text and _NOT_XML.sub("", text)
    return parent


def _named(parent: Element, tag: str, name: str, description: str = "") -> Element:
    feature = _add(parent, tag)
    # A viewer reads a description as HTML, and some put the name in their balloons as it is.
    _add(feature, "name", name.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}"))
    if description:
        _add(feature, "description", html.escape(description))
    return feature


def _coordinates(frame: Frame, enu_m: ArrayLike) -> str:
    places = frame.to_geodetic(enu_m).reshape(-1, 3).tolist()
    return " ".join(f"{lon:.8f},{lat:.8f},{height:.2f}" for lat, lon, height in places)


def _add_zone(folder: Element, frame: Frame, zone: Zone) -> None:
    limits = {"Floor": zone.floor_m, "Ceiling": zone.ceiling_m}
    words = [f"{name} {up_m:g} m above the origin." for name, up_m in limits.items() if up_m]
    placemark = _named(folder, "Placemark", zone.name, " ".join(words))
    _add(placemark, "styleUrl", "#zone")
    shell = zone.polygon_m or shapely.Point(zone.centre_m).buffer(zone.radius_m).exterior
    area = shapely.orient_polygons(shapely.Polygon(shell, zone.holes_m))
    polygon = _add(placemark, "Polygon")
    for side, rings in (("outer", [area.exterior]), ("inner", area.interiors)):
        for ring in rings:
            corners = _coordinates(frame, np.pad(np.array(ring.coords), ((0, 0), (0, 1))))
            _add(polygon, f"{side}BoundaryIs/LinearRing/coordinates", corners)


def _add_aloft(placemark: Element, frame: Frame, enu_m: ArrayLike) -> None:
    """KML's absolute heights are above the geoid, which a site does not know; `up` it does."""
    points_m = np.reshape(enu_m, (-1, 3))
    shape = _add(placemark, "Point" if len(points_m) == 1 else "LineString")
    _add(shape, "altitudeMode", "relativeToGround")
    _add(shape, "coordinates", _coordinates(frame._replace(height_m=0), points_m))


def write_kml(path: Path, incident: Incident) -> None:
    site, tracks, frame = incident.site, incident.tracks, incident.site.origin.frame
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = _named(root, "Document", site.name, "Heights are above the site's origin.")
    for name, (line, fill) in STYLES.items():
        style = SubElement(document, "Style", id=name)
        line_style = _add(style, "LineStyle")
        _add(line_style, "color", line)
        _add(line_style, "width", "2")
        _add(style, "PolyStyle/color", fill)

    folder = _named(document, "Folder", "Zones")
    for zone in site.zones:
        _add_zone(folder, frame, zone)
    folder = _named(document, "Folder", "Sensors")
    for sensor in site.sensors:
        _add_aloft(_named(folder, "Placemark", sensor.id, sensor.kind), frame, sensor.enu_m)

    folder = _named(document, "Folder", "Tracks")
    order = np.argsort(tracks.name, kind="stable")
    ends = np.flatnonzero(np.diff(tracks.name[order])) + 1
    rows_of = dict(zip(tracks.names, np.split(order, ends), strict=False))
    for name, rows in rows_of.items():
        placemark = _named(folder, "Placemark", name)
        span = _add(placemark, "TimeSpan")
        _add(span, "begin", iso_time(int(tracks.time_ns[rows[0]])))
        _add(span, "end", iso_time(int(tracks.time_ns[rows[-1]])))
        _add(placemark, "styleUrl", "#track")
        _add_aloft(placemark, frame, tracks.position_m[rows])

    folder = _named(document, "Folder", "Alerts")
    for change in incident.changes:
        if change.track_id in rows_of and change.level != "superseded":
            rows = rows_of[change.track_id]
            nearest = rows[abs(tracks.time_ns[rows] - change.time_ns).argmin()]
            placemark = _named(folder, "Placemark", change.level, change.reason)
            _add(placemark, "TimeStamp/when", iso_time(change.time_ns))
            _add_aloft(placemark, frame, tracks.position_m[nearest])
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
