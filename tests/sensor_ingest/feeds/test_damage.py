"""Seeded damage to every format: nothing raises, nothing impossible passes, the stream goes on."""

import json
from random import Random

import numpy as np
import pytest

from tests.sensor_ingest.feeds.rig import Bench, S
from vedette.bench import feeds_speakers as say
from vedette.framing import Damage, JsonValues, Lines
from vedette.tables.rules import LIMITS

PACK = (
    "f01902"
    + "0212"
    + b"X1".hex().ljust(46, "0")
    + "12200000001093fe1e005a62020000f0080000000005000000"
)


def at(now_ns):
    return f"{now_ns // S // 60 % 60} min {now_ns // S % 60}.0 s"


def day_s(now_ns):
    return now_ns / S % 86_400


def gpsd(now_ns):
    time = f"{np.datetime64(now_ns, 'ns').astype('datetime64[ms]')}Z"
    return {
        "class": "TPV",
        "mode": 3,
        "time": time,
        "lat": 52.0,
        "lon": 4.0,
        "altHAE": 99,
        "eph": 3,
    }


# Each gives a message for now, as bytes or as JSON's data.
SPEAKERS = {
    "remote-id": lambda t: [
        *say.remote_id(timestamp=at(t), geodetic_altitude="99 m", speed=3, direction=7),
        {"System Message": {"latitude": 52, "longitude": 4}, "Self-ID Message": {"text": "x"}},
    ],
    "remote-id/packs": lambda t: {"DroneID": {say.MAC: {"AdvData": PACK}}},
    "remote-id/mapper": lambda t: {"mac": "1", "drone_lat": 52, "drone_long": 4, "basic_id": "A"},
    "aircraft-json": lambda t: say.aircraft_json(t, {"alt_geom": 900, "gs": 99, "flight": "A"}),
    "sbs": lambda t: say.sbs(altitude="900H"),
    "asterix": lambda t: say.asterix(day_s(t)),
    "kraken": lambda t: say.kraken(t, 30)[:150] + b"\n",
    "odas": lambda t: say.odas(t // 8_000_000 % 10**9),
    "odas/data": lambda t: json.loads(say.odas(t // 8_000_000 % 10**9)),
    "mavlink": lambda t: say.mavlink(t // 10**6 % 10**9),
    "gpsd": gpsd,
    "sapient": lambda t: say.registration(t) + say.detection(t, id="A"),
    "sapient/place": lambda t: say.detection(t, location=say.DEGREES | {"x": 4, "y": 52, "z": 9}),
    "presence": lambda t: {"drone_detected": True, "event": "alarm", "detector_id": 1},
}
SETTINGS = {"gpsd": {"identity": "OURS"}, "asterix": {"radar": (1, 2)}}
ODD = [
    None,
    True,
    [],
    {},
    [[1]],
    "",
    "nan",
    "1e999 m",
    "\ud800\0<",
    "x" * 999,
    -1,
    0,
    1e308,
    10**400,
]
ODD += [float("nan"), float("inf"), 2**63, 0.5]


def as_bytes(message):
    return message if isinstance(message, bytes) else say.line(message)


def twisted(value, random):
    if isinstance(value, dict) and value and random.random() < 0.9:
        key = random.choice(list(value))
        return value | {key: twisted(value[key], random)}
    if isinstance(value, list) and value and random.random() < 0.9:
        index = random.randrange(len(value))
        return [*value[:index], twisted(value[index], random), *value[index + 1 :]]
    return random.choice(ODD)


def damaged(message, random):
    if not isinstance(message, bytes) and random.random() < 0.7:
        return as_bytes(twisted(message, random))
    data = bytearray(as_bytes(message))
    start, end = sorted(random.randrange(len(data) + 1) for _ in range(2))
    match random.randrange(4):
        case 0:
            del data[start:]
        case 1:
            data[start:end] = random.randbytes(random.randrange(40))
        case 2:
            data[start:start] = data[start:end] * 3
        case _:
            data[start % len(data)] = random.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("name", SPEAKERS)
async def test_damage_is_counted_and_the_stream_goes_on(name):
    format, random, speak = name.partition("/")[0], Random(name), SPEAKERS[name]
    node = Bench(format, SETTINGS.get(format))
    for _ in range(400):
        node.now_ns += S
        data = damaged(speak(node.now_ns), random)
        cut = random.randrange(len(data) + 1)
        if random.random() < 0.5:
            node.send(data)
        else:
            node.stream(data[:cut])
            node.stream(data[cut:])
        node.reader.each_second()
    assert node.count("messages_rejected") > 30
    rows = node.rows
    for column in LIMITS.keys() & rows.dtype.names:
        low, high = LIMITS[column]
        assert not ((rows[column] < low) | (rows[column] > high)).any()
    assert (abs(rows["time_ns"] - node.now_ns) < 500 * S).all()
    assert all(len(text.encode()) <= 256 and "\0" not in text for text in node.identities)

    before = len(node.rows) + len(node.heard)
    for _ in range(7):
        node.now_ns += S
        node.stream(as_bytes(speak(node.now_ns)))
        node.reader.each_second()
    assert len(node.rows) + len(node.heard) >= before + 5


@pytest.mark.parametrize("name", [name for name in SPEAKERS if name not in ("presence", "kraken")])
@pytest.mark.parametrize("harm", ["cut", "oversized"])
async def test_one_bad_message_costs_at_most_the_next(name, harm):
    format, speak = name.partition("/")[0], SPEAKERS[name]
    node = Bench(format, SETTINGS.get(format))
    if harm == "cut":
        node.stream(as_bytes(speak(node.now_ns))[:-9])
    else:
        node.stream(b'{"a": "')
        for _ in range(9):
            node.stream(b"x" * (2**20 if format == "aircraft-json" else 40_000))
    for _ in range(6):
        node.now_ns += S
        node.stream(as_bytes(speak(node.now_ns)))
    assert len(node.rows) >= 5 and node.count("messages_rejected")


@pytest.mark.parametrize("format", ["remote-id", "sbs", "asterix", "mavlink", "sapient"])
async def test_a_stream_of_nonsense_does_not_pass_for_an_empty_sky(format):
    node = Bench(format)
    for _ in range(10):
        node.stream(b"GET / HTTP/1.1\r\nHost: somewhere\r\n\r\n")
        node.wait(1)
    assert "most of what it sends is unusable" in node.problem


def split(framer, pieces):
    found = [message for piece in pieces for message in framer.split(piece, False)]
    return [None if isinstance(m, Damage) else m for m in (*found, *framer.split(b"", True))]


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_json_is_the_same_however_it_is_cut(piece):
    values = [{"a": "é}{\n[", "b": [1.5e-3, True, None]}, [{"c": {}}], {"d": -12}]
    spellings = [
        json.dumps(v, indent=i, ensure_ascii=False) for v in values[1:] for i in (None, 0, 2)
    ]
    data = (
        "\ufeff" + "".join(spellings) + "\r\n" + json.dumps(values[0]).replace("}{", "")
    ).encode()
    pieces = [data[at : at + piece] for at in range(0, len(data), piece)]
    expected = [values[1]] * 3 + [values[2]] * 3 + [values[0] | {"a": "é\n["}]
    assert split(JsonValues(999), pieces) == expected


def test_limits_hold_whether_a_message_comes_whole_or_in_pieces():
    for pieces in ([b"x" * 20 + b"\nok\n"], [b"x" * 20, b"x" * 20, b"\nok"]):
        assert split(Lines(10), pieces) == [None, b"ok"]
    for long in (b'["' + b"x" * 20 + b'"]', b"[" * 10**5, b"[" + b"1" * 5000 + b"]"):
        assert split(JsonValues(10), [long + b"\n[1]"]) == [None, [1]]
    assert len(split(JsonValues(10**6), [b"\n[" * 30_000])) <= 65
