"""Messages as each kind of equipment writes them, for a site at 52 N, 4 E."""

import json
import time
from typing import Any

from pymavlink.dialects.v20 import common

from vedette import sapient

MAC = "02:00:00:00:00:01"
NODE = "a8654cdf-4328-47de-81fa-c495589e30c9"
SERIAL = "Serial Number (ANSI/CTA-2063-A)"
DEGREES = {"coordinate_system": 1, "datum": 1}
Triple = tuple[float, float, float]


def line(message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


def remote_id(
    serial: str | None = "TEST-A", mac: str = MAC, lat: Any = 52.001, lon: Any = 4.0, **more: Any
) -> list[dict[str, Any]]:
    blocks = [{"Basic ID": {"id": serial, "id_type": SERIAL, "MAC": mac}}] if serial else []
    return [
        *blocks,
        {"Location/Vector Message": {"latitude": lat, "longitude": lon, **more}, "MAC": mac},
    ]


def aircraft_json(now_ns: int, *aircraft: dict[str, Any]) -> dict[str, Any]:
    near = {"lat": 52.01, "lon": 4.0, "seen_pos": 0}
    listed = [{"hex": f"{0xABC000 + n:x}", **near, **keys} for n, keys in enumerate(aircraft)]
    return {"now": now_ns / 1e9, "aircraft": listed}


def sbs(address: str = "ABC001", kind: int = 3, clock: str = "00:00:00.000", **given: Any) -> bytes:
    names = ["callsign", "altitude", "speed", "track", "lat", "lon", "climb"]
    values = ({"lat": 52.01, "lon": 4.0} if kind == 3 else {}) | given
    middle = ",".join(str(values.get(name, "")) for name in names)
    stamp, ground = f"2027/01/01,{clock}", given.get("ground", 0)
    return f"MSG,{kind},1,1,{address},1,{stamp},{stamp},{middle},,,,,{ground}\r\n".encode()


def kraken(time_ns: int, bearing: float, heading: float = 0, hertz: int = 2_437_000_000) -> bytes:
    fields = [time_ns // 10**6, bearing, 4.2, -48.1, hertz, "UCA", 436, "NOCALL", 52.0, 4.0]
    fields += [heading, heading, "GPS", *"RRRR", *["1.25"] * 360]
    return ", ".join(map(str, fields)).encode() + b" \n"


def odas(hops: int, direction: Triple = (0.612, 0.612, 0.5)) -> bytes:
    slot = '{{ "id": {}, "tag": "{}", "x": {:.3f}, "y": {:.3f}, "z": {:.3f}, "activity": {} }}'
    slots = [slot.format(7, "dynamic", *direction, 0.9), *[slot.format(0, "", 0, 0, 0, 0.0)] * 3]
    listed = ",\n".join(f"        {each}" for each in slots)
    return f'{{\n    "timeStamp": {hops},\n    "src": [\n{listed}\n    ]\n}}\n'.encode()


def mavlink(
    boot_ms: int = 1000,
    system: int = 1,
    lat: float = 52.001,
    lon: float = 4.0,
    alt: int = 100_000,
    velocity: Triple = (0, 0, 0),
    v1: bool = False,
) -> bytes:
    place = round(lat * 1e7), round(lon * 1e7), alt, 0
    message = common.MAVLink_global_position_int_message(boot_ms, *place, *velocity, 65535)
    return bytes(message.pack(common.MAVLink(None, system, 1), force_mavlink1=v1))


def asterix(
    day_s: float, range_m: float = 1852, azimuth_deg: float = 90, radar: tuple[int, int] = (1, 2)
) -> bytes:
    """A primary plot: items 010, 140, 020 and 040."""
    polar = round(range_m / 1852 * 256) << 16 | round(azimuth_deg % 360 / 360 * 65536) % 65536
    record = bytes([0xF0, *radar]) + int(day_s * 128).to_bytes(3) + b"\x20" + polar.to_bytes(4)
    return b"\x30" + (3 + len(record)).to_bytes(2) + record


def registration(time_ns: int | None = None, node: str = NODE, status_s: float = 5) -> bytes:
    interval = {"status_interval": {"units": "TIME_UNITS_SECONDS", "value": status_s}}
    body = {"icd_version": "BSI Flex 335 v2.0", "status_definition": interval}
    return sapient.frame(time_ns or time.time_ns(), node, registration=body)


def detection(time_ns: int, node: str = NODE, **report: Any) -> bytes:
    if "location" not in report:
        report["range_bearing"] = DEGREES | report.get("range_bearing", {"azimuth": 30})
    return sapient.frame(time_ns, node, detection_report=report)
