"""The nodes' and scouts' CURVE keys, in the `keys` folder beside the site file.

A node needs its own `NODE.secret` and its neighbours' `NODE.public`. Each file is one line: the
format's name, then the key in ZeroMQ's Z85 text. `NODE.revoked` has such a line for each public key
that is no longer the node's, so that copying an old file back cannot let one in again.
"""

import os
import re
import struct
from codecs import BOM_UTF8
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

import zmq
from zmq.utils import z85

from vedette.errors import InputError
from vedette.files import read_whole

_FORMAT = "vedette-key-1"
_LINE = re.compile(
    rf"\s*{_FORMAT} ([-0-9a-zA-Z.:+=^!/*?&<>()\[\]{{}}@%$#]{{40}})( revoked)?\s*".encode()
)


def key_path(site_dir: Path, node_id: str, kind: str) -> Path:
    return site_dir / "keys" / f"{node_id}.{kind}"


def scout_key_name(scout_id: str) -> str:
    """Stands where a node's id does, in everything here."""
    return f"scout.{scout_id}"


def write_keys(site_dir: Path, node_ids: Iterable[str]) -> None:
    """Makes a pair for each node that has none. A key that exists is never replaced."""
    for node_id in node_ids:
        public, secret = (key_path(site_dir, node_id, kind) for kind in ("public", "secret"))
        if public.exists():
            continue
        if not secret.exists():
            _write(secret, [zmq.curve_keypair()[1]])
        _write(public, [zmq.curve_public(_read(secret))])


def replace_key(site_dir: Path, node_id: str) -> None:
    """Makes a new pair, and revokes the old one."""
    revoke_key(site_dir, node_id)
    public, secret = zmq.curve_keypair()
    _write(key_path(site_dir, node_id, "secret"), [secret])
    _write(key_path(site_dir, node_id, "public"), [public])


def revoke_key(site_dir: Path, node_id: str) -> None:
    keys = {*_revoked(site_dir, node_id), read_public(site_dir, node_id)}
    _write(key_path(site_dir, node_id, "revoked"), sorted(keys))
    # Marked too, so that a copy of this file alone shuts the key out.
    _write(key_path(site_dir, node_id, "public"), [read_public(site_dir, node_id) + b" revoked"])


def is_revoked(site_dir: Path, node_id: str) -> bool:
    listed = read_public(site_dir, node_id) in _revoked(site_dir, node_id)
    return listed or _content(key_path(site_dir, node_id, "public")).split()[2:] == [b"revoked"]


def read_public(site_dir: Path, node_id: str) -> bytes:
    return _read(key_path(site_dir, node_id, "public"))


def read_secret(site_dir: Path, node_id: str) -> bytes:
    return _read(key_path(site_dir, node_id, "secret"))


def folder_signature(site_dir: Path) -> list[tuple[object, ...]] | None:
    """Changes whenever a key does, and is far quicker than reading them. None if it is unsure."""
    try:
        with os.scandir(site_dir / "keys") as entries:
            found = [(entry.name, entry.stat()) for entry in entries]
    except OSError:
        return None
    return [(name, status.st_ino, status.st_ctime_ns, status.st_size) for name, status in found]


def fingerprint(public_key: bytes) -> str:
    """For a person to compare between hosts."""
    return sha256(public_key).digest()[:8].hex("-", 2)


def _revoked(site_dir: Path, node_id: str) -> set[bytes]:
    path = key_path(site_dir, node_id, "revoked")
    if not path.exists():
        return set()
    # A list that is being copied is empty for a moment, and that must not let a key in.
    lines = [line for line in _content(path).splitlines() if line.strip()]
    return {_parse(path, line) for line in lines or [b""]}


def _read(path: Path) -> bytes:
    if not path.exists():
        raise InputError(f"{path}: this key is missing; `vedette init` makes a site's keys")
    return _parse(path, _content(path))


def _content(path: Path) -> bytes:
    return read_whole(path).removeprefix(BOM_UTF8)


def _parse(path: Path, text: bytes) -> bytes:
    line = _LINE.fullmatch(text)
    # Five characters stand for four bytes, and some stand for more than fit.
    if line is None or not _is_z85(line[1]):
        raise InputError(f"{path}: not a key; expected `{_FORMAT}` and 40 characters, as UTF-8")
    return line[1]


def _is_z85(key: bytes) -> bool:
    try:
        z85.decode(key)
    except struct.error:
        return False
    return True


def _write(path: Path, keys: Iterable[bytes]) -> None:
    """All at once, since a running node may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, mode = path.with_name(f".{path.name}.new"), 0o600 if path.suffix == ".secret" else 0o644
    draft.unlink(missing_ok=True)
    with open(draft, "x", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(f"{_FORMAT} {key.decode()}\n" for key in keys)
    draft.replace(path)
