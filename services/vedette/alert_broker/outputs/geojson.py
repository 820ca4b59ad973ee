"""Keeps the live picture as a GeoJSON feature collection (RFC 7946), on HTTP or in a file."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from vedette.alert_broker.outputs.content import VERSION
from vedette.alert_broker.outputs.scene import Marker, Scene
from vedette.alert_broker.outputs.stream import Stream
from vedette.record.words import iso_time
from vedette.site.model import Site


class GeoJsonStream(Stream):
    async def serve(self) -> None:
        settings = self.output.geojson
        assert settings is not None
        async with AsyncExitStack() as stack:
            if settings.port:
                await self._listen(stack, settings.host, settings.port)
            async for scene in self.scenes():
                if settings.file:
                    content = as_geojson(self.place.site, scene)
                    await asyncio.to_thread(_replace, self.place.data_dir / settings.file, content)

    async def _listen(self, stack: AsyncExitStack, host: str, port: int) -> None:
        from aiohttp import web

        from vedette.runtime import http

        async def answer(_: web.Request) -> web.Response:
            if (scene := self.scene) is None:
                raise web.HTTPServiceUnavailable(text="This node has no picture.")
            return web.Response(
                body=as_geojson(self.place.site, scene),
                content_type="application/geo+json",
                headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
            )

        routes = [web.get(path, answer) for path in ("/", "/tracks.geojson")]
        await stack.enter_async_context(http.serving(routes, host, port))


def _replace(path: Path, content: bytes) -> None:
    """A reader sees the old picture or the new, never half of one."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)


def as_geojson(site: Site, scene: Scene) -> bytes:
    time = iso_time(scene.time_ns)
    features = [feature for marker in scene.markers for feature in _features(marker, time)]
    for name, identity, place in scene.pilots:
        properties = {"kind": "pilot", "track": None, "time": time, "identity": identity or None}
        features.append(_point(f"{name}-pilot", *place, [], properties))
    collection = {
        "type": "FeatureCollection",
        "version": VERSION,
        "site": site.name,
        "time": time,
        "features": features,
    }
    return json.dumps(collection, separators=(",", ":")).encode()


def _features(marker: Marker, time: str) -> Iterator[dict[str, Any]]:
    threat, height = marker.threat, [] if marker.height_m is None else [round(marker.height_m, 1)]
    common = {"track": marker.name, "time": time, "identity": marker.identity or None}
    properties = {
        "kind": marker.kind or "unknown",
        **common,
        "name": marker.label or None,
        "affiliation": marker.affiliation,
        "up_m": None if marker.up_m is None else round(marker.up_m, 1),
        "speed_mps": round(marker.speed_mps, 1),
        "course_deg": marker.course_deg,
        "sigma_m": round(marker.sigma_level_m, 1),
        "level": threat and threat.level,
        "zone": (threat and threat.zone) or None,
        "reason": threat and threat.reason,
    }
    yield _point(marker.name, marker.lat_deg, marker.lon_deg, height, properties)
    if marker.pilot:
        yield _point(f"{marker.name}-pilot", *marker.pilot, [], {"kind": "pilot", **common})


def _point(
    name: str, lat_deg: float, lon_deg: float, height_m: list[float], properties: dict[str, Any]
) -> dict[str, Any]:
    geometry = {"type": "Point", "coordinates": [round(lon_deg, 7), round(lat_deg, 7), *height_m]}
    return {"type": "Feature", "id": name, "geometry": geometry, "properties": properties}
