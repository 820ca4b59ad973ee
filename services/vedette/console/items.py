"""Messages and the site, as the JSON that the API gives. docs/api.md lists the fields."""

from typing import Any, TypeAlias

import numpy as np

from vedette.messages.alerts import Action, AlertView, Remark
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import RiskView
from vedette.messages.threat import Threat
from vedette.record.words import tag
from vedette.sensing.sight import in_view
from vedette.site.model import Site
from vedette.site.sensor import Sensor

Item: TypeAlias = dict[str, Any]


def seconds(time_ns: int) -> float:
    return round(time_ns / SECOND_NS, 3)


def rounded(values: Any, decimals: int = 1) -> Any:
    return np.asarray(values, float).round(decimals).tolist()


def _sectors(sensor: Sensor) -> list[list[int]]:
    """The azimuths that it covers, each from and to, clockwise."""
    seen = in_view(sensor, np.linspace(0.5, 359.5, 360))
    if seen.all():
        return [[0, 360]]
    first = int(seen.argmin())
    edges = np.flatnonzero(np.diff(np.r_[False, np.roll(seen, -first), False])) + first
    sectors: list[list[int]] = edges.reshape(-1, 2).tolist()
    return sectors


def of_site(site: Site, node_id: str) -> Item:
    return {
        "type": "site",
        "name": site.name,
        "node_id": node_id,
        "origin": site.origin.model_dump(include={"lat_deg", "lon_deg", "height_m"}),
        "zones": [zone.model_dump(exclude={"file", "geoid_separation_m"}) for zone in site.zones],
        "obstacles": [obstacle.model_dump() for obstacle in site.obstacles],
        "nodes": [
            {
                "node_id": node.id,
                "position_m": node.sensors[0].enu_m if node.sensors else None,
                "sensors": [
                    {
                        "sensor_id": sensor.id,
                        "kind": sensor.kind,
                        "position_m": sensor.enu_m,
                        "max_range_m": sensor.max_range_m,
                        "sectors_deg": _sectors(sensor),
                    }
                    for sensor in node.sensors
                ],
            }
            for node in site.nodes
            if not node.retired
        ],
    }


def of_deed(deed: Action | Remark) -> Item:
    fields = deed.model_dump(include={"verb", "by", "note", "node_id"})
    return {"time_s": seconds(deed.time_ns), **fields}


def of_alert(view: AlertView, threat: Threat) -> Item:
    """`threat` is the view's own, or a newer one."""
    packet = threat.packet
    return {
        "type": "alert",
        "alert_id": view.alert_id,
        "tag": tag(view.alert_id),
        "level": view.level,
        "status": view.status,
        "fault": view.fault,
        "opened_s": seconds(view.opened_ns),
        "by": view.by,
        "until_s": view.until_ns and seconds(view.until_ns),
        "awaits_approval": view.awaits_approval,
        "unseen": view.unseen,
        "verdict": view.verdict,
        "verdict_by": view.verdict_by,
        "remarks": [of_deed(remark) for remark in view.remarks],
        "subject": threat.subject,
        "zone": threat.zone,
        "priority": threat.priority,
        "inside": threat.inside,
        "entry_at_s": None
        if packet is None or threat.entry_s is None
        else round(packet.time_ns / SECOND_NS + threat.entry_s, 3),
        "reason": threat.reason,
        "sensor_ids": threat.sensor_ids,
        "position_m": packet and [round(value, 1) for value in packet.position_m],
        "velocity_mps": packet and [round(value, 1) for value in packet.velocity_mps],
        "direction": threat.direction,
    }


def of_risk(view: RiskView) -> Item:
    cells = view.cells
    return {
        "type": "risk",
        "time_s": seconds(view.time_ns),
        **view.model_dump(include={"west_m", "south_m", "cell_m", "columns", "patrols"}),
        "finds": [
            {"scout_id": find.scout_id, "time_s": seconds(find.time_ns), "position_m": find.place_m}
            for find in view.finds
        ],
        "risk": rounded(cells["risk"], 2),
        "age_s": rounded(cells["age_s"], 0),
        "watched": cells["watched"].tolist(),
    }
