"""The instruments themselves: a link that was kinder than it says would flatter every figure."""

import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

import numpy as np
import pytest

from tests import needs
from vedette.bench.mesh_hosts import Host, Link, has_netem
from vedette.bench.mesh_link import QUEUE_S, Radio, Way

NETEM = Path(__file__).parents[2] / "deploy" / "netem"
PROFILES = {
    "clean": Radio(),
    "loss-5": Radio(loss=0.05),
    "loss-10": Radio(loss=0.1),
    "loss-30": Radio(loss=0.3),
    "bursts": Radio(loss=0.1, burst_ms=50),
    "thin": Radio(kbit_per_s=64),
    "blackout": Radio(loss=1),
}


@pytest.mark.parametrize(("burst_ms", "run_ms"), [(0, 1 / 0.9), (50, 50)])
def test_loss_has_its_share_and_its_bursts_their_length(burst_ms, run_ms):
    way = Way(Radio(loss=0.1, burst_ms=burst_ms), Random(0))
    lost = np.array([way.arrival_s(ms / 1000, 100) is None for ms in range(400_000)])

    assert lost.mean() == pytest.approx(0.1, rel=0.1)
    assert lost.sum() / (lost[1:] & ~lost[:-1]).sum() == pytest.approx(run_ms, rel=0.1)


def test_a_thin_link_queues_and_then_drops():
    way = Way(Radio(kbit_per_s=64), Random(0))
    arrivals_s = [at_s for _ in range(100) if (at_s := way.arrival_s(0, 800)) is not None]

    assert np.diff(arrivals_s) == pytest.approx(0.1)
    assert arrivals_s[-1] == pytest.approx(QUEUE_S + 0.125, abs=0.11)


def test_real_packets_are_delayed_and_lost_under_cubic():
    needs.namespaces()
    with ExitStack() as stack:
        one, other = Host(0, stack), Host(1, stack)
        link = Link(one, other, stack)
        sender, receiver = (
            stack.enter_context(host.call(socket.socket, type=socket.SOCK_DGRAM))
            for host in (one, other)
        )
        receiver.bind((other.address, 7400))
        receiver.settimeout(60)
        with (
            other.call(socket.create_server, (other.address, 7400)),
            one.call(socket.create_connection, (other.address, 7400)) as tcp,
        ):
            assert tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).startswith(
                b"cubic"
            )

        link.set(Radio(loss=0.5))
        began_s = time.monotonic()
        for _ in range(200):
            sender.sendto(b"lossy", (other.address, 7400))
        for _ in range(60):  # the link keeps order, so whichever of these arrives is the end
            sender.sendto(b"end", (other.address, 7400))
        assert receiver.recv(9) == b"lossy" and time.monotonic() - began_s >= 0.025
        arrived = 1 + len(list(iter(lambda: receiver.recv(9), b"end")))
        assert 60 < arrived < 140


def test_the_shipped_profiles_are_the_benchs_links():
    shipped = {path.stem: path.read_text().strip() for path in NETEM.glob("*.netem")}
    assert shipped == {name: radio.netem() for name, radio in PROFILES.items()}


@pytest.mark.parametrize("name", PROFILES)
def test_tc_takes_each_profile(name):
    """Without netem, tc still parses it, and only then does the kernel refuse."""
    needs.namespaces()
    with ExitStack() as stack:
        command = [NETEM / "apply", "lo", name]
        done = Host(0, stack).call(subprocess.run, command, capture_output=True, text=True)
    assert done.returncode == 0 if has_netem() else "qdisc kind is unknown" in done.stderr
