"""The map file that a site may supply. One that cannot be used is said so, and stops nothing."""

import json
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from vedette.console.items import Item
from vedette.site.console import PICTURES, ConsoleSettings

MAX_GEOJSON_MB = 10
_TILE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"RIFF": "image/webp"}

log = logging.getLogger(__name__)


def picture_type(content: bytes) -> str | None:
    return next((kind for start, kind in _TILE_TYPES.items() if content.startswith(start)), None)


class Basemap:
    """Every call blocks."""

    def __init__(self, settings: ConsoleSettings, site_dir: Path) -> None:
        self.path = site_dir / (settings.map_file or "")
        self.item: Item = {"kind": "none"}
        if settings.map_file is None:
            return
        try:
            self.item = self._describe(settings) | {"credit": settings.map_credit}
        except (OSError, ValueError, RecursionError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self.item["problem"] = f"The map {self.path.name} cannot be used: {cause}."
            log.error("%s", self.item["problem"])

    def tile(self, zoom: int, column: int, row: int) -> bytes | None:
        query = "SELECT tile_data FROM tiles WHERE zoom_level=? AND tile_column=? AND tile_row=?"
        with self._open() as db:  # MBTiles counts rows from the south
            found = db.execute(query, (zoom, column, 2**zoom - 1 - row)).fetchone()
        return found[0] if found else None

    def _open(self) -> closing[sqlite3.Connection]:
        uri = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
        return closing(sqlite3.connect(uri, uri=True))

    def _describe(self, settings: ConsoleSettings) -> Item:
        suffix, size = self.path.suffix.lower(), self.path.stat().st_size
        if suffix in PICTURES:
            with self.path.open("rb") as file:
                if picture_type(file.read(4)) is None:
                    raise ValueError("it is not a PNG, JPEG or WebP picture")
            return {"kind": "picture", "extent_m": settings.map_extent_m}
        if suffix == ".mbtiles":
            with self._open() as db:
                first = db.execute("SELECT tile_data FROM tiles LIMIT 1").fetchone()
                zooms = db.execute("SELECT min(zoom_level), max(zoom_level) FROM tiles").fetchone()
            if first is None or not isinstance(first[0], bytes) or picture_type(first[0]) is None:
                raise ValueError("it has no PNG, JPEG or WebP tiles, and vector tiles are not read")
            return {"kind": "tiles", "zooms": zooms}
        if size > MAX_GEOJSON_MB * 1e6:
            raise ValueError(f"it is over the limit of {MAX_GEOJSON_MB} MB")
        drawn = json.loads(self.path.read_text(encoding="utf-8-sig"))
        if not isinstance(drawn, dict) or drawn.get("type") not in ("FeatureCollection", "Feature"):
            raise ValueError("it is not a GeoJSON Feature or FeatureCollection")
        system = json.dumps(drawn.get("crs") or "CRS84")
        if "CRS84" not in system and "4326" not in system:
            raise ValueError("it is not in longitude and latitude; export it as EPSG:4326")
        return {"kind": "geojson"}
