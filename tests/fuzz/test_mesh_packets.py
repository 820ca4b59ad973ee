"""Whatever a member sends, the decoders raise their one error, and no core raises any."""

from collections import Counter
from contextlib import suppress
from functools import cache
from random import Random

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.public import Box, PrivateKey, PublicKey
from zmq.utils import z85

from tests.fuzz.damage import NUMBERS, SHAPES, WORDS, change, change_packet, picks, seeded, values
from vedette import proto, wire
from vedette.consensus_peer import clocks, frames
from vedette.consensus_peer.core import Peer
from vedette.consensus_peer.datagrams import Sealer
from vedette.messages.alerts import AlertChange, Request
from vedette.messages.base import SECOND_NS, Message, Shared
from vedette.messages.fusion import TrackEnds
from vedette.messages.topics import TOPICS
from vedette.services import PEER, SERVICES
from vedette.sim.replaying import replay
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import simulate
from vedette.wire import WireError

KINDS = (
    *("Beat", "Contribution", "RoundStep", "TrackStarts", "TrackEnds", "TrackQuery"),
    *("Entries", "BrokerBeat", "Conditions", "Part"),
)


@cache
def scene():
    """Short, but with every kind of packet in it."""
    ring = {
        "nodes": 3,
        "sensors": [{"kind": "camera", "rate_hz": 10}],
        "zones": [{"name": "core", "centre_m": [0, 0], "radius_m": 500}],
    }
    drone = {"id": "drone", "from_m": [150, 0, 60], "path": {"kind": "loiter", "speed_mps": 10}}
    return simulate(
        Scenario(version=1, duration_s=4, ring=ring, targets=[drone], weather=[{"wind_mps": 2}])
    )


def garbled(damage, fusion):
    """Each damage is a kind of packet, which of those it hits, and a change. Counts the kinds."""
    seen, made = Counter(), scene()

    class Garbled(Peer):
        def hear(self, now_ns, sender, frame, by_datagram):
            kind = type(getattr(frame, "part", None) or getattr(frame, "message", frame)).__name__
            seen[kind] += 1
            for hit, every, pick, value in damage:
                if hit == kind and seen[kind] % every == 0:
                    try:
                        frame = frames.decode(
                            change_packet(frames.encode(frame), pick, value, kind != "Part")
                        )
                    except WireError:
                        return ()
                    break
            return super().hear(now_ns, sender, frame, by_datagram)

    def watch(runner):
        def acknowledge(now_ns, node_id, change):
            ack = Request(verb="ack", alert_id=change.alert_id[:200])
            runner.inject(now_ns + SECOND_NS // 2, node_id, ack, to="alert-broker")

        runner.tap(AlertChange, acknowledge)
        for at_s, count in ((1, 1), (2, 400)):
            ends = TrackEnds(origin="n0", merged=((2**40, 2**41),), ghosts=(2**42,) * count)
            runner.inject(at_s * SECOND_NS, "n0", ends)
        runner.tap(Message, lambda _ns, _node, message: message.topic and wire.encode(message))

    replay(made.site, made.observations, fusion=fusion, cores={PEER: Garbled}, watch=watch)
    return seen


def test_the_scene_has_every_kind_of_packet():
    assert set(KINDS) <= garbled([], "relay").keys() | garbled([], "rounds").keys()


@seeded(40)
@given(
    st.lists(
        st.tuples(st.sampled_from(KINDS), st.sampled_from([1, 2, 7]), picks, values),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["relay", "rounds"]),
)
def test_no_damaged_packet_stops_a_node(damage, fusion):
    assert garbled(damage, fusion)["Beat"] > 20


def plausible(value, name=""):
    """A schema's example, with the scene's names and times, so that no core ignores it."""
    if isinstance(value, dict):
        return {key: plausible(inner, key) for key, inner in value.items()}
    if isinstance(value, tuple):
        return tuple(plausible(inner, name) for inner in value)
    if isinstance(value, np.ndarray):
        value = value.copy()
        for column in value.dtype.names:
            if column.endswith("_ns") or column == "ratio":
                value[column] = plausible(1, column)
        return value
    known = {"origin": "n0", "to": "n1", "sensor_id": scene().site.sensors[0].id, "ratio": 3}
    known |= {"from_ns": 0, "until_ns": 60 * SECOND_NS}
    return known.get(name, SECOND_NS if name.endswith("_ns") else value)


@seeded(1)
@given(st.integers())
def test_no_damaged_message_of_any_shared_topic_stops_any_service(seed):
    random, taken = Random(seed), Counter()
    kinds = [kind for kind in TOPICS if issubclass(kind, Shared)]
    packets = [wire.encode(kind(**plausible(proto.example(kind).model_dump()))) for kind in kinds]

    def watch(runner):
        runner.tap(Message, lambda _ns, _node, message: message.topic and wire.encode(message))
        for packet in packets * 200:
            value = random.choice(NUMBERS + WORDS + SHAPES)
            fields = change(msgpack.unpackb(packet), random.randrange(9999), value)
            with suppress(WireError):
                message = wire.decode(msgpack.packb(fields))
                if getattr(message, "origin", "") == "n0":  # as the peer insists
                    taken[type(message)] += 1
                    message = clocks.corrected(message, random.choice([0, 130_000_000]))
                    runner.inject(random.randrange(SECOND_NS, 3 * SECOND_NS), "n1", message)

    replay(scene().site, scene().observations, services=SERVICES, watch=watch)
    assert min(taken[kind] for kind in kinds) > 5


@seeded(200)
@given(st.lists(st.tuples(st.integers(0, 60), st.binary(max_size=2), st.integers(0, 1300))))
def test_a_datagram_that_a_member_sealed_badly_gives_a_packet_or_the_one_error(damage):
    secrets = [PrivateKey(bytes([number]) * 32) for number in (8, 16)]
    sender, receiver = (
        Sealer(
            me,
            z85.encode(bytes(secrets[me])),
            {1 - me: z85.encode(bytes(secrets[1 - me].public_key))},
        )
        for me in (0, 1)
    )
    box = Box(secrets[0], PublicKey(bytes(secrets[1].public_key)))
    pieces = sender.seal(1, 9, bytes(3000))
    for at, put, length in damage:
        piece = pieces[at % len(pieces)]
        plain, at = box.decrypt(piece[3:]), at % 14
        plain = (plain[:at] + put + plain[at + len(put) :]).ljust(length, b"\0")[:length]
        try:
            opened = receiver.open(piece[:3] + box.encrypt(plain))
        except WireError:
            continue
        assert opened is None or (
            opened.sender == 0 and 0 < len(opened.packet) <= frames.MAX_COPIED_BYTES
        )
        with pytest.raises(WireError):
            receiver.open(piece[:3] + plain)
    whole = [receiver.open(piece) for piece in sender.seal(1, 9, b"x" * 3000)][-1]
    assert whole.packet == b"x" * 3000
