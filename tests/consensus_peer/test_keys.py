"""Keys change while the mesh runs."""

import shutil
import socket
from contextlib import AsyncExitStack

import msgpack
import zmq
from click.testing import CliRunner

from tests.consensus_peer.test_edge import PARTS, live_site, meshed
from tests.meshes import numbered, running
from vedette.bench.waiting import until
from vedette.cli.keys import command
from vedette.consensus_peer import frames
from vedette.keys import read_public, read_secret
from vedette.services import PEER
from vedette.site.addresses import split_address
from vedette.site.load import dump_site


def keys(folder, *arguments):
    done = CliRunner().invoke(command, [arguments[0], str(folder / "site.yaml"), *arguments[1:]])
    assert done.exit_code == 0, done.exception
    return done.output


async def test_a_revoked_node_is_cut_off_and_comes_back_only_with_a_new_key(tmp_path, unhurried):
    site = live_site(tmp_path, 3)
    (tmp_path / "site.yaml").write_text(dump_site(site))
    shutil.copytree(tmp_path, own := tmp_path / "own", ignore=shutil.ignore_patterns("own"))
    async with AsyncExitStack() as stack:
        a, b, c = shells = [
            await stack.enter_async_context(running(site, node, folder, PARTS))
            for node, folder in (("n0", tmp_path), ("n1", tmp_path), ("n2", own))
        ]
        await meshed(shells)
        peer, heard = b.services[PEER], b.services["listener"].core.heard

        assert "to the hosts of: n1" in keys(tmp_path, "revoke", "n2")
        shutil.copy(own / "keys/n2.public", tmp_path / "keys")  # an old copy does not undo it
        await until(lambda: peer.edge.counts["key_changes"])
        c.feed("speaker", numbered(2, origin="n2"))
        a.feed("speaker", numbered(1))
        await until(lambda: heard and peer.edge.counts["strangers"])
        await until(lambda: not peer.core.gauges()["link_up{neighbour=n2}"])
        assert heard == [1]
        assert "revoked" in keys(tmp_path, "list").splitlines()[2]

        keys(own, "replace", "n2")
        shutil.copy(own / "keys/n2.public", tmp_path / "keys")
        await until(lambda: peer.core.gauges()["link_up{neighbour=n2}"])
        c.feed("speaker", numbered(3, origin="n2"))
        await until(lambda: 3 in a.services["listener"].core.heard)


async def test_oversized_and_later_packets_are_counted(tmp_path):
    site = live_site(tmp_path, 2)
    async with running(site, "n0", tmp_path, PARTS) as shell:
        counts, secret = shell.services[PEER].edge.counts, read_secret(tmp_path, "n1")
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.sendto(bytes(5000), split_address(site.nodes[0].address))
        with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
            dealer.linger, dealer.curve_serverkey = 0, read_public(tmp_path, "n0")
            dealer.curve_secretkey, dealer.curve_publickey = secret, zmq.curve_public(secret)
            dealer.connect(f"tcp://{site.nodes[0].address}")
            dealer.send(msgpack.packb([99, "of a later version"]))
            dealer.send(bytes(frames.MAX_PACKET_BYTES + 1))
            await until(lambda: (counts["oversized"], counts["later_packets"]) == (2, 1))
            dealer.send(bytes(3 * frames.MAX_PACKET_BYTES))
            await until(lambda: counts["connections_ended"])
        assert counts["bytes_received"] == 0
