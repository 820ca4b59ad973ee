"""What a node must have to join a live mesh: addresses and keys, its own and its neighbours'."""

from pathlib import Path
from typing import NamedTuple

import zmq

from vedette.errors import InputError
from vedette.keys import is_revoked, read_public, read_secret
from vedette.site.addresses import split_address
from vedette.site.model import Site


class Neighbour(NamedTuple):
    node_id: str
    host: str
    port: int
    public_key: bytes


class Access(NamedTuple):
    me: int
    listen: tuple[str, int]
    secret_key: bytes
    neighbours: dict[int, Neighbour]  # by index in the site
    shut_out: tuple[str, ...]  # why each of its other neighbours is not among them


def read_access(
    site: Site, node_id: str, site_dir: Path, *, strict: bool = True, secret_key: bytes = b""
) -> Access | None:
    """None for a node with no neighbours, which needs neither an address nor keys.

    Unless it is `strict`, a neighbour's bad key only shuts that neighbour out. A `secret_key`
    stands in for one that cannot be read just now.
    """
    if not site.neighbours[node_id]:
        return None
    ids, neighbours, shut_out = [node.id for node in site.nodes], {}, []

    def address(of: str) -> str:
        if (given := site.node(of).address) is None:
            raise InputError(
                f"node {of} has no address in the site file; a live mesh needs `address: HOST:PORT`"
            )
        return given

    listen = site.node(node_id).listen or address(node_id)
    try:
        secret_key = read_secret(site_dir, node_id)
    except (InputError, OSError):
        if not secret_key:
            raise
    owners = {zmq.curve_public(secret_key): node_id}
    for other in site.neighbours[node_id]:
        if site.node(other).retired:
            continue
        host, port = split_address(address(other))
        try:
            key = read_public(site_dir, other)
            if owners.setdefault(key, other) != other:
                raise InputError(
                    f"{site_dir / 'keys'}: {other} and {owners[key]} have the same key"
                )
            if is_revoked(site_dir, other):
                shut_out.append(f"{other}'s key is revoked")
            else:
                neighbours[ids.index(other)] = Neighbour(other, host, port, key)
        except (InputError, OSError) as error:
            if strict:
                raise
            shut_out.append(str(error))
    me = ids.index(node_id)
    return Access(me, split_address(listen), secret_key, neighbours, tuple(shut_out))
