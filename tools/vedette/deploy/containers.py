"""What compose and k3s agree on: each service's image, command, port, limits and devices."""

import hashlib
import re
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

import yaml

from vedette.services import ESTIMATOR, INGEST, PEER, SERVICES

Document: TypeAlias = dict[str, Any]

USER = 10001
FIRST_PORT = 7500
PORTS_PER_NODE = 20
SITE_FILE = "/site/site.yaml"
STOP_S = 3
TMP_MB = 16

# The one service that may read each folder of secrets.
READER = {"keys": PEER, "secrets": "alert-broker", "sensors": INGEST, "console": "console"}
FILES = "files"  # models, a map, a policy: no secret, and too large for Kubernetes to hold
_MEMORY_MB = {ESTIMATOR: 1024, INGEST: 2048}  # a camera's frames and models take room


class Device(NamedTuple):
    path: str
    kind: str  # as a Kubernetes hostPath names it
    group: int | None  # as Debian and Jetson Linux number it; None for a folder that is only read


DEVICES = {
    "microphone": Device("/dev/snd", "Directory", 29),
    "camera": Device("/dev/video0", "CharDevice", 44),
}
_SERIAL_GROUP = 20
NVIDIA = "nvidia"
NVIDIA_ENVIRONMENT = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "all"}
NVIDIA_GROUP = 44
EXTRAS = (*DEVICES, NVIDIA)


class Images(NamedTuple):
    # Under `localhost`, a missing image is never fetched from a stranger's account.
    prefix: str = "localhost/vedette"
    tag: str = version("vedette")

    def of(self, name: str) -> str:
        return f"{self.prefix}/{name}:{self.tag}"


def metrics_port(service: str, slot: int = 0) -> int:
    """`slot` tells apart the nodes that share a host."""
    return FIRST_PORT + slot * PORTS_PER_NODE + list(SERVICES).index(service)


def memory_mb(service: str) -> int:
    return _MEMORY_MB.get(service, 512)


def command(service: str | None, node: str, port: int) -> list[str]:
    """Without a service, it runs them all."""
    what = ["service", service] if service else ["node"]
    return ["vedette", *what, SITE_FILE, node, "--data", f"/data/{node}", "--port", str(port)]


def devices(extras: frozenset[str]) -> dict[str, Device]:
    """By a name for its volume. An extra is one of `EXTRAS`, or a path on the host."""
    found = {name: device for name, device in DEVICES.items() if name in extras}
    for path in sorted(extras - {*EXTRAS, *(device.path for device in found.values())}):
        if path.startswith("/dev/") and not f"{path}/".startswith("/dev/shm/"):
            group = DEVICES["camera"].group if path.startswith("/dev/v") else _SERIAL_GROUP
            device = Device(path, "CharDevice", group)
        else:
            device = Device(path, "Directory", None)
        found[f"host-{digest(path.encode())}"] = device
    return found


def groups(extras: frozenset[str]) -> list[int]:
    needed = {device.group for device in devices(extras).values() if device.group}
    return sorted(needed | {NVIDIA_GROUP} if NVIDIA in extras else needed)


def slug(node_id: str) -> str:
    """A node's id as Kubernetes and compose allow a name to be; different for each id."""
    plain = re.sub(r"[^a-z0-9]+", "-", node_id.lower()).strip("-")
    return plain if plain == node_id else f"{plain}-{digest(node_id.encode())[:6]}"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)
