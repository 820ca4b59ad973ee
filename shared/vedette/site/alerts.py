"""The site's `alerts` section."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from vedette.site.base import Id, Section
from vedette.site.paths import PrivateFile, Secret, WrittenFile

Event = Literal["advisory", "warning", "response", "fault", "cleared"]

# The audience that every site has: the people who watch a node.
OPERATOR = "operator"
SILENT_SCANS = 5
TAK_PORTS = {"tls": 8089, "tcp": 8087, "udp": 6969}
# Kinds of output: those that are told of alerts, and those that get the live picture.
NOTIFIED = ("mqtt", "webhook", "apprise")
STREAMED = ("tak", "geojson", "sapient")


class Broker(Section):
    host: str = Field(min_length=1, pattern=r"^[^/@\s]+$", description="The MQTT broker.")
    port: int | None = Field(None, ge=1, le=65535, description="8883 with TLS, 1883 without.")
    tls: bool = Field(True, description="Encrypt, and check the broker's certificate.")
    ca_file: PrivateFile | None = Field(None, description="Trust this authority, not the system's.")
    username: str | None = Field(None, description="Who to log in as.")
    password: Secret | None = Field(None, description="Where its password is kept.")

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        if self.password and self.username is None:
            raise ValueError("a password needs a username")
        if self.ca_file and not self.tls:
            raise ValueError("ca_file needs tls")
        return self


class Mqtt(Broker):
    prefix: str = Field(
        "vedette", pattern=r"^[\w-]+(/[\w-]+)*$", description="What every topic starts with."
    )
    discovery_prefix: str | None = Field(
        "homeassistant",
        pattern=r"^[\w-]+(/[\w-]+)*$",
        description="Where Home Assistant looks for devices; null announces none.",
    )


class Webhook(Section):
    url: str | Secret = Field(description="Where to post; or where that address is kept.")
    secret: Secret = Field(description="Where the key that signs each request is kept.")
    ca_file: PrivateFile | None = Field(None, description="Trust this authority, not the system's.")

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | Secret) -> str | Secret:
        if isinstance(url, str):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("must start with http:// or https:// and name a host")
            if parts.username or parts.query:
                raise ValueError(
                    "a login or a query may be secret: use {env: NAME} or {file: PATH}"
                )
        return url


class Tak(Section):
    host: str = Field(
        min_length=1, pattern=r"^[^/@\s]+$", description="A TAK server, device or multicast group."
    )
    protocol: Literal["tls", "tcp", "udp"] = Field("tls", description="Only `tls` is encrypted.")
    port: int | None = Field(
        None, ge=1, le=65535, description="8089 for `tls`, 8087 for `tcp`, 6969 for `udp`."
    )
    ca_file: PrivateFile | None = Field(
        None, description="Trust this authority, not the system's: PEM or PKCS#12."
    )
    cert_file: PrivateFile | None = Field(
        None, description="The client's certificate: PEM or PKCS#12."
    )
    key_file: PrivateFile | None = Field(
        None, description="Its PEM key, unless `cert_file` holds it."
    )
    password: Secret | None = Field(None, description="Where the password of those files is kept.")
    server_name: str | None = Field(
        None, min_length=1, description="The name in the server's certificate, if not `host`."
    )

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        for key in ("ca_file", "cert_file", "key_file", "password", "server_name"):
            if getattr(self, key) and self.protocol != "tls":
                raise ValueError(f"{key} needs protocol: tls")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class GeoJson(Section):
    """It has `port`, `file` or both."""

    port: int | None = Field(None, ge=1, le=65535, description="Serve it over HTTP on this port.")
    host: str = Field(
        "127.0.0.1", min_length=1, description="The address to serve on. There is no login."
    )
    file: WrittenFile | None = Field(
        None, min_length=1, description="Keep it in this file, relative to the node's data folder."
    )

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if self.port is None and self.file is None:
            raise ValueError("geojson needs a port or a file")
        return self


class Sapient(Section):
    host: str = Field(min_length=1, pattern=r"^[^/@\s]+$", description="The SAPIENT middleware.")
    port: int = Field(ge=1, le=65535, description="Its port for BSI Flex 335 v2.0.")


class Output(Section):
    """One receiver: exactly one of `mqtt`, `webhook`, `apprise`, `tak`, `geojson` and `sapient`."""

    name: Id = Field(description="Unique among the outputs.")
    events: tuple[Event, ...] = Field(
        ("warning", "fault"), min_length=1, description="What it is told of."
    )
    nodes: tuple[Id, ...] = Field(
        (), description="The nodes that may send to it, in order; without it, all of them."
    )
    mqtt: Mqtt | None = Field(None, description="An MQTT broker.")
    webhook: Webhook | None = Field(None, description="An HTTP receiver.")
    apprise: Secret | None = Field(
        None, description="Where the Apprise URL of a mail or chat service is kept."
    )

    tak: Tak | None = Field(None, description="Streams tracks as Cursor-on-Target.")
    geojson: GeoJson | None = Field(None, description="Keeps the live picture as GeoJSON.")
    sapient: Sapient | None = Field(None, description="Streams tracks as a SAPIENT fusion node.")
    rate_hz: float = Field(1, ge=0.1, le=10, description="Pictures a second, for those three.")

    @property
    def streams(self) -> bool:
        """Whether it gets the live picture. If so it gets no notifications."""
        return any(getattr(self, kind) for kind in STREAMED)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = (*NOTIFIED, *STREAMED)
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise ValueError(f"an output needs exactly one of {', '.join(kinds)}")
        unused = "events" if self.streams else "rate_hz"
        if getattr(self, unused) != Output.model_fields[unused].default:
            takers = NOTIFIED if self.streams else STREAMED
            raise ValueError(f"{unused} is only for {', '.join(takers)}")
        if set(self.events) == {"cleared"}:
            raise ValueError("cleared follows another event, so list one of those too")
        return self


class Retention(Section):
    days: float = Field(30, gt=0, le=3650, description="How long observations and tracks are kept.")
    alert_days: float = Field(365, gt=0, le=3650, description="The same for alerts and actions.")
    max_mb: float = Field(2000, ge=1, le=1e7, description="The record's size; the oldest goes.")
    track_hz: float = Field(2, gt=0, le=10, description="Recorded states of a track a second.")


class AlertSettings(Section):
    """How alerts are raised, kept and sent."""

    mode: Literal["supervised", "approval"] = Field(
        "supervised", description="Under `approval`, outputs hear of `response` only once approved."
    )
    hold_s: float = Field(0.3, ge=0, le=5, description="The time for news to cross the mesh.")
    refind_s: float = Field(
        12, ge=0, le=120, description="How long an alert waits for its lost track to be found."
    )
    remind_s: float | None = Field(
        600, ge=10, le=86400, description="How often a warning that nobody answers is repeated."
    )
    sensor_silent_s: float = Field(
        30, ge=1, le=86400, description="Time with no scan that is a fault. At least five scans."
    )
    service_silent_s: float = Field(
        5, ge=3, le=600, description="The same for a service, or a node out of reach."
    )
    may_be_absent: tuple[Literal["console", "risk-map-aggregator", "twin-controller"], ...] = Field(
        (), description="Services that some node is run without, so not starting is no fault."
    )
    takeover_s: float = Field(
        5, ge=0.5, le=600, description="How long each node waits for the one before it to deliver."
    )
    outputs: tuple[Output, ...] = Field((), max_length=32, description="Who is told.")
    record: Retention = Field(default_factory=Retention)

    @property
    def notified(self) -> tuple[Output, ...]:
        """The outputs that are told of alerts."""
        return tuple(output for output in self.outputs if not output.streams)

    def silence_s(self, rate_hz: float) -> float:
        """How long a sensor of this rate may go without a scan."""
        return max(self.sensor_silent_s, SILENT_SCANS / rate_hz)

    @field_validator("outputs")
    @classmethod
    def _distinct(cls, outputs: tuple[Output, ...]) -> tuple[Output, ...]:
        names = [OPERATOR]
        for output in outputs:
            if output.name in names:
                raise ValueError(f"the name {output.name} is taken")
            names.append(output.name)
        return outputs
