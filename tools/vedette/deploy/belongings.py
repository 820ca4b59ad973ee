"""Gathers the files and secrets that a site file points to, and points it at the copies.

Each goes in the folder of the one service that may read it; what is no secret goes in `files`.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from vedette.console.users import users_path
from vedette.deploy.containers import FILES, Document
from vedette.errors import InputError
from vedette.site.mesh import Node
from vedette.site.twin import BUILT_IN_POLICIES

_PRIVATE_FILES = ("ca_file", "cert_file", "key_file")
_PUBLIC_FILES = ("model", "map_file", "policy", "device")


class Belonging(NamedTuple):
    path: str  # in a node's folder
    content: bytes
    nodes: Sequence[str]  # those that get it; if none, all do


class _Owner(NamedTuple):
    """A part of the site file."""

    settings: Document
    title: str  # for messages
    folder: str
    name: str
    nodes: Sequence[str] = ()


def gather(settings: Document, site_dir: Path) -> Iterator[Belonging]:
    """Changes `settings` in place."""
    for owner in _owners(settings):
        for section, key in _places(owner.settings):
            yield from _take(owner, section, key, site_dir)
    if (users := users_path(site_dir)).exists():
        yield Belonging(users.relative_to(site_dir).as_posix(), users.read_bytes(), ())


def host_paths(node: Node, site_dir: Path) -> frozenset[str]:
    """What its sensors need of the host, as `containers.devices` reads it."""
    needed = set()
    for sensor in node.sensors:
        device, feed = sensor.device, sensor.feed
        if isinstance(device, str) and device.startswith("/dev/"):
            needed.add(device)
        elif sensor.kind == "acoustic" and device and not _is_recording(device, site_dir):
            needed.add("microphone")
        if feed and feed.serial:
            needed.add(feed.serial)
        if feed and feed.file:
            # Its folder, since the writer replaces the file.
            if len((folder := PurePosixPath(feed.file).parent).parts) < 3 or not folder.root:
                cause = "give its whole path on the node's host, such as /run/readsb/aircraft.json"
                raise InputError(f"{site_dir}: sensor {sensor.id}: feed: file: {cause}")
            needed.add(str(folder))
    return frozenset(needed)


def _owners(settings: Document) -> Iterator[_Owner]:
    for output in settings.get("alerts", {}).get("outputs", ()):
        name = output["name"]
        yield _Owner(output, f"alerts: output {name}", "secrets", name, output.get("nodes", ()))
    for node in settings["nodes"]:
        for sensor in () if node.get("retired") else node.get("sensors", ()):
            yield _Owner(sensor, f"sensor {sensor['id']}", "sensors", sensor["id"], [node["id"]])
    for name in ("console", "twin"):
        yield _Owner(settings.get(name, {}), name, name, name)


def _places(section: Document) -> Iterator[tuple[Document, str]]:
    for key, value in list(section.items()):
        if isinstance(value, dict) and not _is_secret(key, value):
            yield from _places(value) if key != "options" else ()
        elif value:
            yield section, key


def _is_secret(key: str, value: Any) -> bool:
    named = isinstance(value, dict) and value and value.keys() <= {"env", "file"}
    return bool(named and key != "geojson")


def _is_recording(device: object, site_dir: Path) -> bool:
    if not isinstance(device, str) or "://" in device or device.startswith("/dev/"):
        return False
    return (site_dir / device).is_file() or (":" not in device and bool(Path(device).suffix))


def _take(owner: _Owner, section: Document, key: str, site_dir: Path) -> Iterator[Belonging]:
    given, private = section[key], f"{owner.folder}/{owner.name}.{key}.secret"
    if _is_secret(key, given):
        if given.get("file"):
            where, value = given["file"], (site_dir / given["file"]).read_bytes()
        else:
            where, value = f"the variable {given['env']}", os.getenvb(given["env"].encode(), b"")
        if not value.strip():
            cause = f"{where} should hold its secret, and has nothing"
            raise InputError(f"{site_dir}: {owner.title}: {cause}")
        section[key] = {"file": private}
        yield Belonging(private, value, owner.nodes)
    elif key == "device" and "://" in given and ("@" in given or "?" in given):
        section[key] = {"file": private}  # it may hold a login, and every host gets the site file
        yield Belonging(private, given.encode(), owner.nodes)
    elif key == "file" and owner.folder == "secrets" and PurePosixPath(given).is_absolute():
        cause = "a container can write only in its data folder, so give a relative path"
        raise InputError(f"{site_dir}: {owner.title}: geojson: file: {cause}")
    elif key in _PRIVATE_FILES:
        section[key] = private
        yield Belonging(private, (site_dir / given).read_bytes(), owner.nodes)
    elif key in _PUBLIC_FILES and given not in BUILT_IN_POLICIES:
        if key == "device" and not _is_recording(given, site_dir):
            return
        source = site_dir / Path(given).expanduser()
        section[key] = copy = f"{FILES}/{owner.name}.{key}{source.suffix}"
        if source.is_dir():
            for path in sorted([*source.glob("*.onnx"), *source.glob("*.json")]):
                yield Belonging(f"{copy}/{path.name}", path.read_bytes(), owner.nodes)
        else:
            yield Belonging(copy, source.read_bytes(), owner.nodes)
