"""Free loopback ports, for a whole mesh on one machine."""

import fcntl
import os
import socket
import tempfile
from contextlib import suppress
from functools import cache
from random import SystemRandom

# Below the range that the kernel gives to outgoing connections, so that none takes one meanwhile.
_PORTS = range(20_000, 32_768)
_given: set[int] = set()


def free_ports(count: int) -> range:
    """In a row, and each free for both TCP and UDP.

    While this process lives, they are given to no other of this user's, nor to it again. So they
    may be bound late, and stay a node's own while it is down.
    """
    claims = _claims()
    for first in SystemRandom().sample(_PORTS[:-count], len(_PORTS) - count):
        ports = range(first, first + count)
        if _given.isdisjoint(ports):
            with suppress(OSError):
                fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, count, first)
                _given.update(ports)
                for port in ports:
                    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                        with socket.socket(type=kind) as trial:
                            trial.bind(("127.0.0.1", port))
                return ports
    raise OSError("too few loopback ports are free")


def free_port() -> int:
    return free_ports(1)[0]


def free_addresses(count: int) -> list[str]:
    return [f"127.0.0.1:{port}" for port in free_ports(count)]


@cache
def _claims() -> int:
    """An empty file, in which a lock on byte N claims port N."""
    path = f"{tempfile.gettempdir()}/vedette-{os.getuid()}.ports"
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
