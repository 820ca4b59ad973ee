"""Scenes as Cursor-on-Target events, after MITRE's base-event and track schemas."""

import re
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from vedette.alert_broker.outputs.scene import Marker, Scene
from vedette.messages.base import SECOND_NS
from vedette.record.words import iso_time, one_line
from vedette.site.model import Site

DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
UNKNOWN = "9999999.0"
LETTERS = {"unknown": "u", "friendly": "f", "hostile": "h"}
TYPES = {"drone": "A-M-H-Q", "aircraft": "A-C"}  # the first is the customary one for any drone
DELETE = "t-x-d-d"
STALE_SCENES, LEAST_STALE_S = 3, 10
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class CotWriter:
    """Remembers what the receiver has been shown, so that it can take it away again."""

    def __init__(self, site: Site, rate_hz: float) -> None:
        # The same at every node, and different for two sites that share a server.
        place = f"{site.name} {site.origin.lat_deg} {site.origin.lon_deg}"
        self._prefix = f"vedette-{zlib.crc32(place.encode()):08x}"
        self._stale_ns = round(max(STALE_SCENES / rate_hz, LEAST_STALE_S) * SECOND_NS)
        self._shown: dict[str, str] = {}  # the type of each uid

    def events(self, scene: Scene) -> list[bytes]:
        times = iso_time(scene.time_ns), iso_time(scene.time_ns + self._stale_ns)
        events = [e for m in scene.markers if m.kind != "bird" for e in self._of_marker(m, times)]
        for name, identity, place in scene.pilots:
            callsign = _plain(identity) or "an unseen drone"
            events.append(_pilot(f"{self._prefix}-{name}", callsign, place, times)[0])
        shown = {event.attrib["uid"]: event.attrib["type"] for event in events}
        gone = [_delete(uid, kind, times) for uid, kind in self._shown.items() if uid not in shown]
        self._shown = shown
        return [DECLARATION + tostring(event, "unicode").encode() for event in gone + events]

    def _of_marker(self, marker: Marker, times: tuple[str, str]) -> Iterator[Element]:
        uid, letter = f"{self._prefix}-{marker.name}", LETTERS[marker.affiliation]
        kind, callsign = f"a-{letter}-{TYPES.get(marker.kind, 'A')}", _callsign(marker)
        point = {"lat": f"{marker.lat_deg:.7f}", "lon": f"{marker.lon_deg:.7f}"}
        point["ce"] = f"{marker.sigma_level_m:.1f}"
        if marker.height_m is not None:
            point |= {"hae": f"{marker.height_m:.1f}", "le": f"{marker.sigma_up_m:.1f}"}
        event, detail = _event(uid, kind, "m-f", times, point)
        SubElement(detail, "contact", callsign=callsign)
        course, speed = f"{marker.course_deg:.1f}", f"{marker.speed_mps:.1f}"
        SubElement(detail, "track", course=course, speed=speed)
        SubElement(detail, "remarks").text = _plain(_remarks(marker))
        yield event
        if marker.pilot:
            event, detail = _pilot(uid, callsign, marker.pilot, times)
            SubElement(detail, "link", uid=uid, type=kind, relation="p-p")
            yield event


def _pilot(
    drone_uid: str, callsign: str, place: tuple[float, float], times: tuple[str, str]
) -> tuple[Element, Element]:
    """The place is only a claim, so whoever stands there is never marked hostile."""
    point = {"lat": f"{place[0]:.7f}", "lon": f"{place[1]:.7f}"}
    event, detail = _event(f"{drone_uid}-pilot", "a-u-G", "m-r", times, point)
    SubElement(detail, "contact", callsign=f"Pilot of {callsign}")
    SubElement(detail, "remarks").text = "Where its pilot is said to be."
    return event, detail


def _plain(text: str) -> str:
    return _NOT_XML.sub("", one_line(text)).strip()


def _callsign(marker: Marker) -> str:
    return _plain(marker.label) or _plain(marker.identity) or marker.name


def _remarks(marker: Marker) -> str:
    if marker.threat:
        return f"{marker.name}, {marker.threat.level}: {marker.threat.reason}"
    return f"{marker.name}. It claims to be {marker.identity}." if marker.identity else marker.name


def _event(
    uid: str, kind: str, how: str, times: tuple[str, str], point: dict[str, str]
) -> tuple[Element, Element]:
    now, stale = times
    event = Element(
        "event", version="2.0", uid=uid, type=kind, how=how, time=now, start=now, stale=stale
    )
    blank = {"lat": "0.0", "lon": "0.0", "hae": UNKNOWN, "ce": UNKNOWN, "le": UNKNOWN}
    SubElement(event, "point", blank | point)
    return event, SubElement(event, "detail")


def _delete(uid: str, kind: str, times: tuple[str, str]) -> Element:
    event, detail = _event(f"{uid}-delete", DELETE, "m-g", times, {})
    SubElement(detail, "link", uid=uid, type=kind, relation="none")
    SubElement(detail, "__forcedelete")
    return event
