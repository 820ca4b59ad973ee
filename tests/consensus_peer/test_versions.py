"""Nodes are upgraded one at a time, so packets of three versions share a mesh."""

import msgpack
import pytest

from tests.meshes import MS, make_site, numbered
from vedette.consensus_peer import frames
from vedette.consensus_peer.core import Peer
from vedette.messages.fusion import TrackEnds
from vedette.services import PEER
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner

S = 1000 * MS
STATES = 1 + frames.Beat._fields.index("states")


def later(fields):
    if fields[0] == 1:
        fields[STATES] = [[*state, "more"] for state in fields[STATES]]
    return [*fields, {"more": 1}]


def earlier(fields):
    if fields[0] == 1:
        fields[STATES] = [state[:4] for state in fields[STATES]]
    return fields[: STATES + 2]


@pytest.mark.parametrize("version", [later, earlier])
def test_a_node_of_another_version_relays_whole_and_split_messages(version):
    class Mixed(Peer):
        def hear(self, now_ns, sender, frame, by_datagram):
            fields = msgpack.unpackb(frames.encode(frame))
            packet = msgpack.packb(version(fields) if sender == 1 else fields)
            return super().hear(now_ns, sender, frames.decode(packet), by_datagram)

    runner = Runner(make_site("line", 3), {PEER: Mixed}, faults=Faults(loss=0.2))
    got = runner.record(TrackEnds)
    said = [numbered(number, size=number * 700) for number in range(1, 30)]
    for number, message in enumerate(said):
        runner.inject(S + number * 100 * MS, "n0", message)
    runner.run(8 * S)
    assert sorted((m for _, node, m in got if node == "n2"), key=lambda m: m.ghosts) == said


def test_the_parts_of_bulk_name_a_class_that_every_version_knows():
    parts = frames.split(frames.make_data(0, 1, 1, numbered(1, size=5000)), "bulk")

    assert {frames.decode(part.packet).part.traffic for part in parts} == {"live"}
