"""Where a node keeps its data and its local sockets. Every command finds them the same way."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from vedette.errors import InputError

# A Unix socket's whole path may have about 100 bytes, and its own name takes up to 30.
_MAX_SOCKET_DIR_BYTES = 70


class Folders(NamedTuple):
    data_dir: Path
    socket_dir: Path

    def create(self) -> None:
        """Only their owner may enter: whoever reaches a local socket speaks for the node."""
        for folder in self:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.socket_dir.lstat().st_uid != os.getuid():
            raise InputError(f"{self.socket_dir}: this socket folder belongs to another user")
        self.socket_dir.chmod(0o700)


def node_folders(site_path: Path, node_id: str, data_dir: Path | None = None) -> Folders:
    """The data is in `data/NODE` beside the site file, unless the user named another folder."""
    data_dir = (data_dir or site_path.parent / "data" / node_id).resolve()
    socket_dir = data_dir / "sockets"
    if len(bytes(socket_dir)) > _MAX_SOCKET_DIR_BYTES:
        socket_dir = Path("/tmp", f"vedette-{hashlib.sha256(bytes(data_dir)).hexdigest()[:16]}")
    return Folders(data_dir, socket_dir)


def remove_socket_folders(root: Path) -> None:
    """Those in /tmp, of the stopped nodes whose data is under a temporary folder."""
    for folder, _, _ in os.walk(root):
        data_dir, socket_dir = node_folders(root, "", Path(folder))
        if socket_dir.parent != data_dir:
            shutil.rmtree(socket_dir, ignore_errors=True)
