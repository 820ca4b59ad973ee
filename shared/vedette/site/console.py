"""The site's `console` section."""

from ipaddress import ip_address
from pathlib import PurePath
from typing import Self

from pydantic import Field, field_validator, model_validator

from vedette.site.base import Metres, Section
from vedette.site.paths import PrivateFile, PublicFile

FIRST_PORT = 8400
PICTURES = (".png", ".jpg", ".jpeg", ".webp")
MAPS = (".mbtiles", ".geojson", ".json", *PICTURES)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Tls(Section):
    cert_file: PrivateFile = Field(
        description="The certificate chain, as PEM, relative to the site file."
    )
    key_file: PrivateFile = Field(description="Its private key, as PEM with no passphrase.")


class ConsoleSettings(Section):
    """The operator's page, which every node serves."""

    host: str = Field(
        "127.0.0.1", description="The IP address to listen on. Any but loopback requires login."
    )
    port: int | None = Field(
        None,
        ge=1,
        le=64_000,
        description=f"For a host's first node; the next takes the next. Without it, {FIRST_PORT}, "
        "or any port if that one is taken.",
    )
    login: bool = Field(False, description="Require login on loopback too, as behind a proxy.")
    session_hours: float = Field(
        12, ge=0.1, le=8760, description="A login ends once no page has used it for this long."
    )
    tls: Tls | None = Field(None, description="Serve HTTPS.")
    map_file: PublicFile | None = Field(
        None, description="Raster MBTiles, GeoJSON, or a picture; relative to the site file."
    )
    map_extent_m: tuple[Metres, Metres, Metres, Metres] | None = Field(
        None, description="A picture's edges: west, south, east, north."
    )
    map_credit: str = Field("", max_length=200, description="Shown in a corner of the map.")

    @field_validator("host")
    @classmethod
    def _an_address(cls, host: str) -> str:
        return "127.0.0.1" if host.lower() == "localhost" else str(ip_address(host))

    @model_validator(mode="after")
    def _a_known_map(self) -> Self:
        suffix = PurePath(self.map_file or "").suffix.lower()
        if suffix in (".pmtiles", ".pbf", ".mvt"):
            raise ValueError(
                "map_file: PMTiles and vector tiles are not read; export the map as MBTiles with "
                "PNG, JPEG or WebP tiles, or as GeoJSON"
            )
        if self.map_file is not None and suffix not in MAPS:
            raise ValueError(f"map_file must end in one of {', '.join(MAPS)}")
        if (suffix in PICTURES) != (self.map_extent_m is not None):
            raise ValueError("a picture needs map_extent_m, and no other map takes it")
        if (edges := self.map_extent_m) and not (edges[0] < edges[2] and edges[1] < edges[3]):
            raise ValueError("map_extent_m is west, south, east, north, so the last two are larger")
        return self

    @property
    def needs_login(self) -> bool:
        return self.login or not is_loopback(self.host)
