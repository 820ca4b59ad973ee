import socket
import subprocess
import sys

import pytest

from vedette.runtime import addresses


def test_no_port_is_given_twice_or_while_it_is_bound_or_to_another_process(monkeypatch):
    ours = addresses.free_ports(3)
    script = f"from vedette.runtime import addresses as a; a._PORTS = {ours}; a.free_port()"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "too few loopback ports are free" in other.stderr

    monkeypatch.setattr(addresses, "_PORTS", ours)
    with pytest.raises(OSError, match="too few"):
        addresses.free_port()
    monkeypatch.setattr(addresses, "_given", set())
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", ours[0]))
        assert addresses.free_port() == ours[1]
