"""A busy site's traffic in each format, sent over its real link by a process of its own."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import zmq
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from vedette.bench import feeds_speakers as say
from vedette.site.addresses import split_address

AIRCRAFT, BROADCASTS_PER_S = 500, 200
_MOTION = {"speed": "12.5 m/s", "vert_speed": "0.5 m/s", "direction": 90}
_AIRCRAFT = {"flight": "KLM1234 ", "alt_baro": 3800, "alt_geom": 3975, "gs": 191.6, "track": 338.2}
_AIRCRAFT |= {"geom_rate": 896, "squawk": "1200", "emergency": "none", "category": "A3", "nic": 8}
_AIRCRAFT |= {"rc": 186, "version": 2, "nac_p": 9, "nac_v": 1, "sil": 3, "sil_type": "perhour"}
_AIRCRAFT |= {"gva": 2, "sda": 2, "mlat": [], "tisb": [], "messages": 731, "seen": 0.2, "rssi": -19}
_DRONE = [{"type": "Air Vehicle", "sub_class": [{"type": "UAV Rotary Wing", "level": 1}]}]


class Traffic(NamedTuple):
    link: str
    per_s: float  # messages, at a busy site
    speak: Callable[[int, int, int], bytes]  # from its number, the time and the load's multiple
    pages: bool = False  # the load is in each message's size, and not in their rate


def _lat_deg(aircraft: int) -> float:
    """One in ten is within reach of the site's sensors."""
    return 52 + (aircraft % 997) * 3e-5 + (aircraft % 10 > 0) * 0.5


def _aircraft_json(_: int, now_ns: int, times: int) -> bytes:
    ages_s = ({"lat": _lat_deg(n), "seen_pos": n % 9 / 10} for n in range(AIRCRAFT * times))
    return say.line(say.aircraft_json(now_ns, *(_AIRCRAFT | each for each in ages_s)))


def _sbs(number: int, now_ns: int, times: int) -> bytes:
    aircraft = number // 2 % (AIRCRAFT * times)
    address, clock = (
        f"{aircraft:06X}",
        f"00:{now_ns // 10**9 // 60 % 60:02}:{now_ns / 1e9 % 60:06.3f}",
    )
    if number % 2:
        return say.sbs(address, 4, clock, speed=191, track=338, climb=896)
    return say.sbs(address, 3, clock, altitude=3800, lat=round(_lat_deg(aircraft), 5))


def _remote_id(number: int, now_ns: int, times: int) -> bytes:
    """Each drone is heard four times a second, with all its blocks as text."""
    drone = number % (BROADCASTS_PER_S * times // 4)
    stamp = f"{now_ns // 10**9 // 60 % 60} min {now_ns // 10**8 % 600 / 10} s"
    place = {"lat": f"{52 + drone * 3e-5:.7f}", "lon": "4.0000000", "geodetic_altitude": "99.5 m"}
    blocks = say.remote_id(f"1581F{drone:015}", f"{drone:017}", timestamp=stamp, **place, **_MOTION)
    pilot = {"System Message": {"latitude": "52.0010000", "longitude": "4.0010000"}}
    return say.line([*blocks, pilot, {"Self-ID Message": {"text": "Survey"}}])


def _sapient(number: int, now_ns: int, _: int) -> bytes:
    place = say.DEGREES | {"x": 4, "y": 52 + number % 200 * 1e-4, "z": 99}
    return say.detection(now_ns, location=place, classification=_DRONE, object_id="0" * 26)


def _kraken(_: int, now_ns: int, times: int) -> bytes:
    return b"".join(say.kraken(now_ns, 20 * n, hertz=n) for n in range(16))


TRAFFIC = {
    "aircraft-json": Traffic("file", 1, _aircraft_json, pages=True),
    "sbs": Traffic("connect", 4 * AIRCRAFT, _sbs),  # two positions and two velocities a second
    "remote-id": Traffic("zmq", BROADCASTS_PER_S, _remote_id),
    "sapient": Traffic("listen", BROADCASTS_PER_S, _sapient),
    "asterix": Traffic(
        "udp", BROADCASTS_PER_S, lambda n, t, _: say.asterix(t / 1e9 % 86_400, 900, n)
    ),
    "mavlink": Traffic(
        "udp", BROADCASTS_PER_S, lambda n, t, _: say.mavlink(t // 10**6 % 2**31, n % 20)
    ),
    "odas": Traffic("listen", 125, lambda _, t, __: say.odas(t // 8_000_000)),
    "kraken": Traffic("file", 1, _kraken),
    "gpsd": Traffic(
        "connect", 10, lambda *_: say.line({"class": "TPV", "mode": 3, "lat": 52, "lon": 4})
    ),
    "presence": Traffic("mqtt", 10, lambda n, *_: say.line({"drone_detected": n % 2 == 0})),
}


@contextmanager
def _sender(link: str, where: str) -> Iterator[Callable[[bytes], object]]:
    if link == "file":
        scratch = Path(f"{where}.new")
        yield lambda page: (scratch.write_bytes(page), scratch.replace(where))
        return
    address = split_address(where)
    if link == "zmq":
        with zmq.Context() as context, context.socket(zmq.PUB) as publisher:
            publisher.linger = 0
            publisher.bind(f"tcp://{where}")
            yield publisher.send
    elif link == "mqtt":
        client = Client(CallbackAPIVersion.VERSION2)
        client.reconnect_delay_set(1, 1)
        client.connect_async(*address)
        client.loop_start()
        yield lambda payload: client.publish("feed", payload)
        client.disconnect()
    elif link == "udp":
        with socket.socket(type=socket.SOCK_DGRAM) as port:
            yield lambda datagram: port.sendto(datagram, address)
    elif link == "connect":
        with socket.create_server(address) as server, server.accept()[0] as peer:
            yield peer.sendall
    else:
        with socket.create_connection(address) as peer:
            yield peer.sendall


def send(name: str, where: str, times: int, go_on: Callable[[], bool]) -> None:
    """Each message is sent by itself, a few hundred times a second or as they fall due."""
    traffic = TRAFFIC[name]
    per_s = traffic.per_s * (1 if traffic.pages else times)
    with suppress(ConnectionError), _sender(traffic.link, where) as write:
        began_s, sent = time.monotonic(), 0
        while go_on():
            due = int((time.monotonic() - began_s) * per_s) + 1
            for number in range(sent, due):
                write(traffic.speak(number, time.time_ns(), times))
            sent = due
            time.sleep(0.002)
