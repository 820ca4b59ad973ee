import json
from pathlib import Path

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette import proto, wire
from vedette.consensus_peer import frames
from vedette.messages.mesh import MeshView
from vedette.messages.topics import TOPICS

PROTO = Path(__file__).parents[1] / "proto"
PACKETS = [wire.encode(proto.example(kind)) for kind in TOPICS]
BEAT = frames.Beat(1, 2, 3, 4, 5, 6, 7, 8, (frames.LinkState(0, 1, 2, (1,)),), ((0, 9, ((1, 3),)),))
FRAMES = [frames.encode(BEAT), frames.make_data(0, 1, 2, MeshView(reachable=())).packet]

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@st.composite
def damaged(draw, packets):
    packet = draw(st.sampled_from(packets))
    if draw(st.booleans()):
        at = draw(st.integers(0, min(len(packet), 80)))
        return packet[:at] + draw(st.binary(max_size=3)) + packet[at + draw(st.integers(0, 3)) :]
    fields = msgpack.unpackb(packet)
    fields[draw(st.integers(0, len(fields) - 1))] = draw(values)
    return msgpack.packb(fields)


@pytest.mark.parametrize("kind", TOPICS)
def test_every_topic_comes_back_as_it_went(kind):
    message = proto.example(kind)
    back = wire.decode(wire.encode(message))
    assert type(back) is kind
    assert back.model_dump() == message.model_dump()


def test_no_two_topics_share_a_code_or_a_name():
    assert len({t.code for t in TOPICS.values()}) == len(TOPICS)
    assert len({t.name for t in TOPICS.values()}) == len(TOPICS)


def test_fields_added_later_are_skipped_and_those_added_since_take_their_defaults():
    view = MeshView(reachable=("a",), joined=("b",))
    assert wire.decode(msgpack.packb([*msgpack.unpackb(wire.encode(view)), "new"])) == view
    assert wire.decode(msgpack.packb([61, 1, ["a"]])) == MeshView(reachable=("a",))
    assert frames.decode(msgpack.packb([*msgpack.unpackb(FRAMES[0]), "new"])) == BEAT
    beat = msgpack.unpackb(FRAMES[0])[:11]
    for state in ([0, 1, 2, [1]], [0, 1, 2, [1], [], "new"]):
        assert frames.decode(msgpack.packb([*beat[:9], [state], beat[10]])) == BEAT


@pytest.mark.parametrize(
    "packet",
    [b"", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", b"\x92\x90\x01", b"\x93\x3d\x02\x90", b"\x01"],
)
def test_bad_bytes_raise_the_one_error(packet):
    for decode in (wire.decode, frames.decode):
        with pytest.raises(wire.WireError):
            decode(packet)


def test_a_packet_over_the_limit_is_refused():
    with pytest.raises(wire.WireError, match="at most"):
        frames.decode(bytes(frames.MAX_PACKET_BYTES + 1))


def test_a_message_of_a_later_version_can_still_be_passed_on():
    packet = msgpack.packb([2, 0, 1, 2, 0, msgpack.packb([999, 1])])
    assert frames.decode(packet) == frames.Data(0, 1, 2, 0, None, packet)


@settings(max_examples=400)
@given(damaged(PACKETS), damaged(FRAMES))
def test_damage_gives_a_valid_message_or_the_one_error(message, frame):
    for codec, packet in ((wire, message), (frames, frame)):
        try:
            once = codec.encode(codec.decode(packet))
        except wire.WireError:
            continue
        assert codec.encode(codec.decode(once)) == once


def test_proto_has_not_drifted():
    found = {str(p.relative_to(PROTO)): p.read_bytes() for p in PROTO.glob("*/*")}
    wanted = proto.generate()
    drifted = [name for name in found | wanted if found.get(name) != wanted.get(name)]
    assert not drifted, "run `make proto`"


@pytest.mark.parametrize("topic", TOPICS.values(), ids=lambda topic: topic.name)
def test_another_language_can_read_an_example_by_its_schema(topic):
    schema = json.loads((PROTO / f"schemas/{topic.name}.json").read_text())
    code, version, *fields = msgpack.unpackb(
        (PROTO / f"examples/{topic.name}.msgpack").read_bytes()
    )
    assert (code, version) == (schema["x-topic"]["code"], schema["x-topic"]["version"])
    assert len(fields) == len(schema["x-order"])
