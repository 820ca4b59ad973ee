"""What a receiver is given: JSON for a program, and a title and text for a person."""

import json
from typing import Any

from vedette.messages.alerts import Notice
from vedette.record.words import event_of, iso_time, one_line
from vedette.site.model import Site

VERSION = 1
_SUFFIXES = {"escalated": " (escalated)", "reminder": " (reminder)", "approval": " (to approve)"}


def _place(site: Site, notice: Notice) -> dict[str, float] | None:
    if notice.threat.packet is None:
        return None
    lat, lon, height = site.origin.frame.to_geodetic(notice.threat.packet.position_m).tolist()
    return {"lat_deg": round(lat, 7), "lon_deg": round(lon, 7), "height_m": round(height, 1)}


def as_json(site: Site, notice: Notice) -> bytes:
    threat = notice.threat
    body: dict[str, Any] = {
        "version": VERSION,
        "key": notice.key,
        "event": event_of(notice),
        "cause": notice.cause,
        "time": iso_time(notice.time_ns),
        "site": site.name,
        "node_id": notice.node_id,
        "alert_id": notice.alert_id,
        "subject": threat.subject,
        "place": _place(site, notice),
        **threat.model_dump(mode="json", exclude={"subject", "track_id", "level"}),
    }
    return json.dumps(body, separators=(",", ":")).encode()


def as_text(site: Site, notice: Notice) -> tuple[str, str]:
    threat = notice.threat
    where = f"{site.name}, {threat.zone}" if threat.zone else site.name
    title = f"{event_of(notice).capitalize()}{_SUFFIXES.get(notice.cause, '')}: {where}"
    lines = [threat.reason]
    if notice.cause == "approval":
        lines.append("It meets the conditions for a response, which waits for a person's approval.")
    if place := _place(site, notice):
        lines.append(f"Position: {place['lat_deg']:.5f}, {place['lon_deg']:.5f}")
    lines += [
        f"Time: {iso_time(notice.time_ns)}",
        f"Alert: {notice.alert_id}",
        f"Notice: {notice.key}",
    ]
    return one_line(title), "\n".join(map(one_line, lines))
