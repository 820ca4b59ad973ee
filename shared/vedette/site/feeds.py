"""A sensor's `feed` section: the format that its equipment speaks, and how it is reached."""

from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, IPvAnyAddress, field_validator, model_validator

from vedette.site.addresses import Address
from vedette.site.alerts import Broker
from vedette.site.base import Id, Section
from vedette.site.paths import HostFile, Secret

ENTRY_POINTS = "vedette.feeds"
LINKS = ("connect", "listen", "udp", "zmq", "mqtt", "serial", "url", "file")
Byte = Annotated[int, Field(ge=0, le=255)]
Identity = Annotated[str, Field(min_length=1, max_length=64)]
Uuid = Annotated[str, Field(pattern=r"^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$")]


class Format(NamedTuple):
    links: tuple[str, ...]
    kinds: tuple[str, ...]  # of sensor
    keys: tuple[str, ...] = ()  # its own


_STREAMS = ("connect", "listen", "udp", "serial")
_ANY_KIND = ("camera", "acoustic", "radar", "rf", "position")
FORMATS = {
    "sapient": Format(("listen", "connect"), _ANY_KIND, ("node_id", "bearing_offset_deg")),
    "remote-id": Format((*_STREAMS, "zmq", "mqtt"), ("position",)),
    "aircraft-json": Format(("url", "file", "connect"), ("position",)),
    "sbs": Format(_STREAMS, ("position",)),
    "asterix": Format(_STREAMS, ("radar",), ("radar", "bearing_offset_deg")),
    "kraken": Format(("url", "file"), ("rf",)),
    "odas": Format(("listen",), ("acoustic",), ("hop_samples", "sample_rate_hz")),
    "presence": Format(("mqtt",), _ANY_KIND, ("detector",)),
    "mavlink": Format(_STREAMS, ("position",), ("vehicles",)),
    "gpsd": Format(("connect",), ("position",), ("identity",)),
}
_OWN_KEYS = {"options"}.union(*(form.keys for form in FORMATS.values()))
_LINK_KEYS = {"senders": ("listen", "udp"), "interface": ("udp",), "baud": ("serial",)}


def usual_format(name: str) -> str:
    """`Remote_ID` and `aircraft.json` can each mean only one thing."""
    usual = name.lower().replace("_", "-").replace(".", "-")
    return usual if usual in FORMATS else name


class Subscription(Broker):
    topics: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] = Field(
        min_length=1, max_length=16, description="What to subscribe to; `+` and `#` match many."
    )

    @field_validator("topics")
    @classmethod
    def _whole_wildcards(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        for topic in topics:
            levels = topic.removesuffix("/#").split("/") if topic != "#" else []
            if any("#" in level or ("+" in level and level != "+") for level in levels):
                raise ValueError(f"in {topic!r}, + must be a whole level, and # the whole last one")
        return topics


class Feed(Section):
    format: Annotated[Id, AfterValidator(usual_format)] = Field(
        description=f"One of {', '.join(FORMATS)}; or another package's."
    )

    connect: Address | None = Field(None, description="HOST:PORT of a TCP server to read.")
    listen: Address | None = Field(None, description="HOST:PORT at which to accept TCP clients.")
    udp: Address | None = Field(None, description="HOST:PORT, or GROUP:PORT, to receive at.")
    zmq: Address | None = Field(None, description="HOST:PORT of a ZeroMQ publisher.")
    mqtt: Subscription | None = Field(None, description="An MQTT broker.")
    serial: HostFile | None = Field(None, min_length=1, description="A serial port's path.")
    url: str | Secret | None = Field(None, description="A page to poll; or where its URL is kept.")
    file: HostFile | None = Field(
        None, min_length=1, description="A file to poll, relative to the site file."
    )
    senders: tuple[IPvAnyAddress, ...] = Field(
        (), description="With `listen` or `udp`: the only addresses that are heard."
    )
    interface: IPvAnyAddress | None = Field(
        None, description="With a multicast `udp`: the address of the interface to join on."
    )
    baud: int = Field(115_200, ge=300, le=4_000_000, description="With `serial`: its speed.")
    quiet_s: float | None = Field(
        None, ge=1, le=1e8, description="Time with no message that is a fault; by format."
    )

    node_id: Uuid | None = Field(None, description="sapient: the one node to read.")
    bearing_offset_deg: float = Field(
        0, ge=-180, le=180, description="sapient, asterix: added to bearings from north."
    )
    radar: tuple[Byte, Byte] | None = Field(None, description="asterix: its SAC and SIC.")
    hop_samples: int = Field(128, ge=1, le=65536, description="odas: its `hopSize`.")
    sample_rate_hz: float = Field(16_000, ge=1000, le=1e6, description="odas: its `fS`.")
    detector: Byte | None = Field(None, description="presence: the one `detector_id` to read.")
    vehicles: dict[Byte, Identity] = Field(
        {}, description="mavlink: each system id's identity, if not `mavlink-ID`."
    )
    identity: Identity | None = Field(
        None, description="gpsd: the drone that carries it. Without it, it checks its own place."
    )
    options: dict[str, Any] = Field({}, description="Settings of another package's format.")

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | Secret | None) -> str | Secret | None:
        if isinstance(url, str):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("must start with http:// or https:// and name a host")
            if parts.username:
                raise ValueError("a login is secret: use {env: NAME} or {file: PATH}")
        return url

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        fields, form = type(self).model_fields, FORMATS.get(self.format)
        given = {key for key in self.model_fields_set if getattr(self, key) != fields[key].default}
        links = [link for link in LINKS if getattr(self, link) is not None]
        if len(links) > 1 or (form and self.link not in form.links):
            allowed = ", ".join(form.links if form else LINKS)
            raise ValueError(f"format {self.format} needs exactly one of {allowed}")
        for key, with_links in _LINK_KEYS.items():
            if key in given and self.link not in with_links:
                raise ValueError(f"{key} goes with {' or '.join(with_links)}")
        if form and (others := sorted(given & _OWN_KEYS - set(form.keys))):
            raise ValueError(f"format {self.format} does not use {others[0]}")
        if self.format == "sapient" and self.connect and not self.node_id:
            raise ValueError("a middleware passes on many nodes: give this sensor's node_id")
        return self

    @property
    def link(self) -> str | None:
        """The key that says how it is reached."""
        return next((link for link in LINKS if getattr(self, link) is not None), None)
