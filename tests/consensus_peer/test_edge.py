"""The peer on real sockets."""

import shutil
import socket
from contextlib import AsyncExitStack, suppress

import pytest
import zmq

from tests.meshes import Listener, Speaker, make_site, numbered, running
from vedette.bench.waiting import until
from vedette.consensus_peer import frames
from vedette.consensus_peer.access import read_access
from vedette.consensus_peer.core import Peer
from vedette.consensus_peer.datagrams import Sealer
from vedette.consensus_peer.edge import PeerEdge
from vedette.errors import InputError
from vedette.keys import read_public, read_secret, write_keys
from vedette.messages.mesh import MeshView
from vedette.services import PEER
from vedette.site.addresses import split_address
from vedette.wire import WireError

pytestmark = pytest.mark.usefixtures("unhurried")

PARTS = {PEER: (Peer, PeerEdge), "speaker": (Speaker, None), "listener": (Listener, None)}


def live_site(folder, count):
    site = make_site("line", count, live=True)
    write_keys(folder, site.neighbours)
    return site


def sealer(folder, me, other):
    return Sealer(me, read_secret(folder, f"n{me}"), {other: read_public(folder, f"n{other}")})


async def meshed(shells):
    cores = [shell.services[PEER].core for shell in shells]
    await until(lambda: all(core.gauges()["reachable_nodes"] == len(cores) for core in cores))


@pytest.mark.parametrize("udp", [True, False])
async def test_messages_cross_two_hops_once_and_a_restart_is_noticed(tmp_path, monkeypatch, udp):
    if not udp:
        monkeypatch.setattr(PeerEdge, "_send_copies", lambda *_: None)
    site, joined = live_site(tmp_path, 3), []
    async with AsyncExitStack() as stack:
        rest = [
            await stack.enter_async_context(running(site, node, tmp_path, PARTS))
            for node in ("n1", "n2")
        ]
        rest[1].tap(MeshView, lambda view: joined.extend(view.joined))
        heard = rest[1].services["listener"].core.heard
        for life in (1, 2):
            async with running(site, "n0", tmp_path, PARTS) as first:
                await meshed([first, *rest])
                await until(lambda: "n0" in joined)
                for number in range(50 * life - 49, 50 * life + 1):
                    first.feed("speaker", numbered(number, size=number * 300))
                await until(lambda life=life: len(heard) >= 50 * life)
            joined.clear()
    assert sorted(heard) == list(range(1, 101))


async def test_datagrams_alone_carry_a_long_message(tmp_path, monkeypatch):
    monkeypatch.setattr(PeerEdge, "_on_tcp", lambda *_: None)
    site = live_site(tmp_path, 2)
    async with running(site, "n0", tmp_path, PARTS) as a, running(site, "n1", tmp_path, PARTS) as b:
        await meshed([a, b])
        a.feed("speaker", numbered(7, size=20_000))
        await until(lambda: b.services["listener"].core.heard == [7])


async def test_tcp_works_again_after_its_queue_is_purged(tmp_path, monkeypatch):
    monkeypatch.setattr(PeerEdge, "_send_copies", lambda *_: None)
    site = live_site(tmp_path, 2)
    async with running(site, "n0", tmp_path, PARTS) as a, running(site, "n1", tmp_path, PARTS) as b:
        await meshed([a, b])
        purge, counts = frames.Purge(node=1), b.services[PEER].edge.counts
        await until(lambda: counts["connections_ended"] or a.services[PEER].edge.on_message(purge))
        await until(lambda: a.feed("speaker", numbered(7)) or b.services["listener"].core.heard)


async def test_a_stranger_gets_nothing_in_and_is_counted(tmp_path):
    site = live_site(tmp_path, 2)
    write_keys(tmp_path / "stranger", ["n1"])
    shutil.copy(tmp_path / "keys/n0.public", tmp_path / "stranger/keys")
    async with (
        running(site, "n0", tmp_path, PARTS) as member,
        running(site, "n1", tmp_path / "stranger", PARTS) as stranger,
    ):
        stranger.feed("speaker", numbered(1, origin="n1"))
        peer = member.services[PEER]
        with zmq.Context() as context, context.socket(zmq.DEALER) as keyless:
            keyless.set(zmq.LINGER, 0)
            keyless.connect(f"tcp://{site.nodes[0].address}")
            with suppress(zmq.Again):  # it has been refused already
                keyless.send(frames.make_data(2, 1, 1, numbered(1, "n1")).packet, zmq.DONTWAIT)
            counts = peer.edge.counts
            await until(lambda: counts["strangers"] and counts["bad_datagrams"] > 5)
        assert counts["bytes_received"] == peer.core.gauges()["links_up"] == 0
        assert not member.services["listener"].core.heard
        assert stranger.services[PEER].edge.counts["bytes_received"] == 0


async def test_rubbish_or_an_old_datagram_from_a_member_is_counted_and_does_no_harm(tmp_path):
    site = live_site(tmp_path, 2)
    async with running(site, "n0", tmp_path, PARTS) as shell:
        counts, secret = shell.services[PEER].edge.counts, read_secret(tmp_path, "n1")
        with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
            dealer.linger, dealer.curve_serverkey = 0, read_public(tmp_path, "n0")
            dealer.curve_secretkey, dealer.curve_publickey = secret, zmq.curve_public(secret)
            dealer.connect(f"tcp://{site.nodes[0].address}")
            dealer.send(b"\xc1")
            dealer.send_multipart([b"a", b"b"])
            await until(lambda: counts["bad_packets"] == 2)
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            packet = frames.make_data(2, 1, 1, numbered(1, origin="n1")).packet
            [datagram] = sealer(tmp_path, 1, 0).seal(0, 12345, packet)
            udp.sendto(datagram, split_address(site.nodes[0].address))
            await until(lambda: counts["old_datagrams"] == 1)
        async with running(site, "n1", tmp_path, PARTS) as other:
            await meshed([shell, other])


def test_a_datagram_cannot_be_altered_cut_or_bounced_back(tmp_path):
    write_keys(tmp_path, ["n0", "n1"])
    sender, receiver = sealer(tmp_path, 0, 1), sealer(tmp_path, 1, 0)
    [datagram] = sender.seal(1, 9, b"packet")
    assert receiver.open(datagram) == (0, 9, b"packet")
    for at in range(len(datagram)):
        altered = datagram[:at] + bytes([datagram[at] ^ 1]) + datagram[at + 1 :]
        for bad in (altered, datagram[:at]):
            with pytest.raises(WireError):
                receiver.open(bad)
    with pytest.raises(WireError):
        sender.open(b"\1\0\1" + datagram[3:])


def test_pieces_of_different_copies_make_one_packet(tmp_path):
    write_keys(tmp_path, ["n0", "n1"])
    packet, receiver = bytes(range(256)) * 12, sealer(tmp_path, 1, 0)
    first, second, third = pieces = sealer(tmp_path, 0, 1).seal(1, 9, packet)
    assert max(map(len, pieces)) <= 1232  # IPv6's least MTU, less its headers
    assert [receiver.open(piece) for piece in (third, first, third)] == [None] * 3
    assert receiver.open(second).packet == packet


async def test_what_is_missing_or_taken_is_named(tmp_path):
    async def refused(site, words):
        with pytest.raises(InputError, match=words) as caught:
            async with running(site, "n0", tmp_path, PARTS):
                pass
        assert "\n" not in str(caught.value)

    await refused(make_site("line", 2), "node n0 has no address")
    await refused(make_site("line", 2, live=True), r"n0\.secret: this key is missing")
    site = live_site(tmp_path, 2)
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        with socket.socket(type=kind) as taken:
            taken.bind(split_address(site.nodes[0].address))
            await refused(site, "cannot listen at 127.0.0.1:[0-9]+: address already in use$")
    shutil.copy(tmp_path / "keys/n0.public", tmp_path / "keys/n1.public")
    with pytest.raises(InputError, match="n1 and n0 have the same key"):
        read_access(site, "n0", tmp_path)
    (tmp_path / "keys/n1.public").write_text("hello")
    with pytest.raises(InputError, match=r"n1\.public: not a key"):
        read_access(site, "n0", tmp_path)
    assert not read_access(site, "n0", tmp_path, strict=False).neighbours
