"""Damage that gets past a format's first check: one value, however deep, is changed."""

import math
import os
import struct

import msgpack
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

EDGES = [0, 1, -1, 2, 255, 999, 2**31, 2**32 - 1, 2**53 - 1, 2**62 - 1, -(2**62), 2**63 - 1]
NUMBERS = [*EDGES, 2**64 - 1, 0.5, 1e-320, 1e308, -1e308, math.inf, math.nan]
WORDS = ["", "n0", "n1", "nobody", "A-T" + "9" * 190, "\0", "²", "x" * 5000]
SHAPES = [None, True, b"", [], [[]], {}, [0] * 50]
numbers, words = st.sampled_from(NUMBERS), st.sampled_from(WORDS)
values = numbers | numbers | words | st.sampled_from(SHAPES)
picks = st.integers(0, 9999)


def seeded(examples):
    """VEDETTE_FUZZ=100 tries a hundred times as many, and new ones on each run."""
    more = int(os.environ.get("VEDETTE_FUZZ", 0))
    return settings(
        max_examples=examples * (more or 1),
        derandomize=not more,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def _places(tree):
    for key in range(len(tree)) if isinstance(tree, list) else tree:
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from _places(tree[key])


def change(tree, pick, value):
    """In place. Bytes are damaged within, if the value is a number."""
    places = list(_places(tree))
    parent, key = places[pick % len(places)]
    old = parent[key]
    if isinstance(old, bytes) and len(old) >= 8 and type(value) in (int, float):
        at = pick // len(places) * 4 % (len(old) - 7)
        new = (
            struct.pack("<d", value)
            if type(value) is float
            else (value % 2**64).to_bytes(8, "little")
        )
        value = old[:at] + new + old[at + 8 :]
    parent[key] = value
    return tree


def change_packet(packet, pick, value, whole):
    """Mostly inside the message, if the packet carries a whole one."""
    fields = msgpack.unpackb(packet)
    inner = [at for at, field in enumerate(fields) if isinstance(field, bytes) and whole]
    if inner and pick % 5:
        fields[inner[0]] = msgpack.packb(
            change(msgpack.unpackb(fields[inner[0]]), pick // 5, value)
        )
        return msgpack.packb(fields)
    return msgpack.packb(change(fields, pick // 5, value))
