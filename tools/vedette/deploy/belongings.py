"""Gathers the files and secrets that a site file points to, and points it at the copies.

Each goes in the folder of the one service that may read it; what is no secret goes in `files`.
"""

import os
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vedette.console.users import users_path
from vedette.deploy.containers import FILES, Document
from vedette.errors import InputError
from vedette.files import read_whole
from vedette.runtime.secrets import reveal
from vedette.site.mesh import Node
from vedette.site.model import Site
from vedette.site.paths import Named, Role, named_files
from vedette.site.twin import BUILT_IN_POLICIES


class Belonging(NamedTuple):
    path: str  # in a node's folder
    content: bytes
    nodes: Sequence[str]  # those that get it; if none, all do


class _Owner(NamedTuple):
    """A part of the site file."""

    title: str  # for messages
    folder: str
    name: str
    nodes: Sequence[str] = ()


def gather(site: Site, settings: Document, site_dir: Path) -> Iterator[Belonging]:
    """Changes `settings`, which is the site as plain data, in place."""
    for named in named_files(site):
        if owner := _owner(site, named):
            section: Document = reduce(getitem, named.keys[:-1], settings)  # type: ignore[arg-type]
            try:
                yield from _take(owner, named, section, site_dir)
            except InputError as error:
                raise InputError(f"{site_dir}: {owner.title}: {error}") from None
    if (users := users_path(site_dir)).exists():
        yield Belonging(users.relative_to(site_dir).as_posix(), read_whole(users), ())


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


def _owner(site: Site, named: Named) -> _Owner | None:
    """None for what belongs to a retired node, or stays on a scout."""
    match named.keys:
        case ("scouts", *_):
            return None
        case ("alerts", "outputs", int(index), *_):
            output = site.alerts.outputs[index]
            return _Owner(f"alerts: output {output.name}", "secrets", output.name, output.nodes)
        case ("nodes", int(at), "sensors", int(index), *_):
            node, name = site.nodes[at], site.nodes[at].sensors[index].id
            return None if node.retired else _Owner(f"sensor {name}", "sensors", name, [node.id])
    name = str(named.keys[0])
    return _Owner(name, name, name)


def _is_recording(device: object, site_dir: Path) -> bool:
    if not isinstance(device, str) or "://" in device or device.startswith("/dev/"):
        return False
    return (site_dir / device).is_file() or (":" not in device and bool(Path(device).suffix))


def _take(owner: _Owner, named: Named, section: Document, site_dir: Path) -> Iterator[Belonging]:
    key, role, given = str(named.keys[-1]), named.role, named.value
    private = f"{owner.folder}/{owner.name}.{key}.secret"
    # A stream's address may hold a login, and every host gets the site file.
    login = role is Role.DEVICE and "://" in given and ("@" in given or "?" in given)
    if role is Role.SECRET or login:
        section[key] = {"file": private}
        yield Belonging(
            private, os.fsencode(given if login else reveal(given, site_dir)), owner.nodes
        )
    elif role is Role.PRIVATE:
        section[key] = private
        yield Belonging(private, read_whole(site_dir / given), owner.nodes)
    elif role is Role.WRITTEN and PurePosixPath(given).is_absolute():
        cause = "a container can write only in its data folder, so give a relative path"
        raise InputError(f"{named.keys[-2]}: {key}: {cause}")
    elif (role is Role.PUBLIC and given not in BUILT_IN_POLICIES) or (
        role is Role.DEVICE and _is_recording(given, site_dir)
    ):
        source = site_dir / Path(given).expanduser()
        section[key] = copy = f"{FILES}/{owner.name}.{key}{source.suffix}"
        if source.is_dir():
            for path in sorted([*source.glob("*.onnx"), *source.glob("*.json")]):
                yield Belonging(f"{copy}/{path.name}", path.read_bytes(), owner.nodes)
        else:
            yield Belonging(copy, source.read_bytes(), owner.nodes)
