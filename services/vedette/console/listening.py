"""Where a node's console listens."""

import errno
import os
import socket
import ssl
import zlib
from pathlib import Path

from vedette.errors import InputError
from vedette.site.addresses import split_address
from vedette.site.console import FIRST_PORT, Tls, is_loopback
from vedette.site.mesh import Node
from vedette.site.model import Site

SPARE_PORTS = range(61_000, 65_000)  # above those that Linux gives to outgoing connections


def _host_of(node: Node) -> str:
    host = split_address(node.address)[0].lower() if node.address else "localhost"
    return "localhost" if is_loopback(host) else host


def port_of(site: Site, node_id: str) -> int:
    """Nodes that share a host take a port each, in the order of the site file."""
    host = _host_of(site.node(node_id))
    beside = [node.id for node in site.nodes if _host_of(node) == host]
    return (site.console.port or FIRST_PORT) + beside.index(node_id)


def spare_port(data_dir: Path) -> int:
    """The same at each start, so that an open page finds its node again."""
    return SPARE_PORTS[zlib.crc32(bytes(data_dir)) % len(SPARE_PORTS)]


def listen(host: str, port: int, *spares: int, advice: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        if spares and error.errno == errno.EADDRINUSE:
            return listen(host, *spares, advice=advice)
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"{host}:{port}: {cause}; {advice}") from None


def url_of(listener: socket.socket, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http{'s' * secure}://{f'[{host}]' if ':' in host else host}:{port}/"


def server_tls(tls: Tls, site_dir: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    cert, key = site_dir / tls.cert_file, site_dir / tls.key_file
    try:
        for path in (cert, key):
            path.open("rb").close()
        context.load_cert_chain(cert, key, password="")  # or OpenSSL would wait at a prompt
    except ssl.SSLError:
        raise InputError(
            f"console.tls: {cert} and {key} must be a PEM certificate and its unencrypted key"
        ) from None
    except OSError as error:
        raise InputError(f"console.tls: {error.filename}: {error.strerror}") from None
    return context
