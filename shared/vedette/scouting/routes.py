"""Suggested patrols as GeoJSON and KML, for a map or a ground station. They have no heights."""

import json
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from vedette.geo import Frame
from vedette.messages.risk import Patrol


def _lon_lat(patrol: Patrol, frame: Frame) -> list[list[float]]:
    places = frame.to_geodetic(np.pad(np.array(patrol.waypoints_m), ((0, 0), (0, 1))))
    corners: list[list[float]] = places[:, 1::-1].round(8).tolist()
    return corners


def patrols_geojson(patrols: Sequence[Patrol], frame: Frame) -> str:
    features = [
        {
            "type": "Feature",
            "properties": patrol.model_dump(exclude={"waypoints_m"}),
            "geometry": {"type": "LineString", "coordinates": _lon_lat(patrol, frame)},
        }
        for patrol in patrols
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"


def patrols_kml(patrols: Sequence[Patrol], frame: Frame) -> str:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    SubElement(document, "name").text = "Suggested patrols"
    for patrol in patrols:
        placemark = SubElement(document, "Placemark")
        SubElement(placemark, "name").text = patrol.scout_id
        SubElement(placemark, "description").text = (
            f"A suggestion for this {patrol.kind} scout: {patrol.duration_s:.0f} s, "
            f"{patrol.information_bits:.1f} bits expected. It avoids no obstacle or airspace."
        )
        line = SubElement(placemark, "LineString")
        SubElement(line, "tessellate").text = "1"
        corners = (f"{lon:.8f},{lat:.8f}" for lon, lat in _lon_lat(patrol, frame))
        SubElement(line, "coordinates").text = " ".join(corners)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
