"""An export's site and table: a pair in which no correction is applied a second time."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vedette.errors import InputError
from vedette.files import read_whole
from vedette.site.model import Site
from vedette.site.sensor import DEFAULTS_BY_KIND, Sensor
from vedette.tables.observations import Recording

VERSION = 2  # in 1, site.yaml kept the feeds' bearing offsets, which its table already has
_SPELT_OUT = {"tracking", "threat"}  # what a replay is likeliest to try otherwise


def export_version(folder: Path) -> int | None:
    """None if the folder is no export."""
    path = folder / "manifest.json"
    with suppress(OSError, InputError, ValueError, LookupError, TypeError, RecursionError):
        if "vedette" in (manifest := json.loads(read_whole(path))):
            return int(str(manifest["version"]))
    if path.exists() and (folder / "settings.yaml").exists():
        # Taken for raw ones, its observations would be corrected twice.
        raise InputError(f"{path}: it is damaged; copy the export again")
    return None


def levelled(site: Site) -> Site:
    """With no mountings or offsets, and no outputs, so that nothing run from it sends.

    A heading also says where a sensor of limited view looks, so such a sensor keeps it.
    """

    def zeros(sensor: Sensor) -> dict[str, Any]:
        turned = () if sensor.fov_deg else ("heading_deg",)
        return dict.fromkeys((*turned, "pitch_deg", "roll_deg", "clock_offset_s"), 0.0)

    alerts = site.alerts.model_copy(update={"outputs": ()})
    return _changed(without_offsets(site), zeros, alerts=alerts)


def without_offsets(site: Site) -> Site:
    def zero(sensor: Sensor) -> dict[str, Any]:
        if sensor.feed is None or not sensor.feed.bearing_offset_deg:
            return {}
        return {"feed": sensor.feed.model_copy(update={"bearing_offset_deg": 0.0})}

    return _changed(site, zero)


def _changed(site: Site, change: Callable[[Sensor], dict[str, Any]], **sections: Any) -> Site:
    nodes = [
        node.model_copy(
            update={"sensors": tuple(s.model_copy(update=change(s)) for s in node.sensors)}
        )
        for node in site.nodes
    ]
    fields = {name: getattr(site, name) for name in Site.model_fields}
    return Site(**fields | sections | {"nodes": nodes})


def for_replay(site: Site, recording: Recording) -> tuple[Site, Recording]:
    """`recording` is in the site's frame. Azimuths are turned back by the headings that stay."""
    site, rows = _brief(levelled(site)), recording.rows.copy()
    headings_deg = np.array([sensor.heading_deg for sensor in site.sensors])
    rows["azimuth_deg"] = (rows["azimuth_deg"] - headings_deg[rows["sensor"]]) % 360 % 360
    return site, replace(recording, rows=rows)


def _brief(site: Site) -> Site:
    """An equal site in which few defaults count as set, so that its file is short to edit."""
    given = site.model_dump(by_alias=True, exclude_defaults=True)
    for node, its in zip(site.nodes, given["nodes"], strict=True):
        for sensor, own in zip(node.sensors, its.get("sensors", ()), strict=True):
            own |= sensor.model_dump(include=set(DEFAULTS_BY_KIND[sensor.kind]))
    return Site.model_validate(given | site.model_dump(by_alias=True, include=_SPELT_OUT))
