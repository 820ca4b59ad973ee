"""SAPIENT out, against a middleware that holds it to the published schema and to Apex's rules."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

import pytest
from sapient_msg import proto_options_pb2 as options
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage

from tests.meshes import in_background
from tests.sensor_ingest.feeds.rig import ORIGIN, Bench
from vedette.alert_broker.outputs.sapient import SapientStream
from vedette.alert_broker.outputs.scene import Marker, Scene
from vedette.bench.waiting import until
from vedette.runtime.edge import Place
from vedette.site.model import Site

UUID4 = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
ULID = "[0-7][0-9A-HJKMNP-TV-Z]{25}"
PARENT = "a8654cdf-4328-47de-81fa-c495589e30c8"


def faults(message):
    """What breaks the rules that the schema's own options state."""
    for group in message.DESCRIPTOR.oneofs:
        needed = group.GetOptions().Extensions[options.oneof_options].is_mandatory
        if needed and not message.WhichOneof(group.name):
            yield f"no {group.full_name}"
    given = dict(message.ListFields())
    for field in message.DESCRIPTOR.fields:
        rules, value = field.GetOptions().Extensions[options.field_options], given.get(field)
        if value is None:
            yield from [f"no {field.full_name}"] * rules.is_mandatory
        elif field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from faults(part)
        elif (rules.is_uuid or rules.is_ulid) and not re.fullmatch(
            UUID4 if rules.is_uuid else ULID, value
        ):
            yield f"bad {field.full_name}"


class Middleware:
    def __init__(self, accept=True):
        self.accept, self.got, self.faults, self.raw, self.writers = accept, [], [], [], []

    def of(self, content):
        return [getattr(m, content) for m in self.got if m.HasField(content)]

    def send(self, **content):
        message = SapientMessage(node_id=PARENT, **content)
        message.timestamp.GetCurrentTime()
        body = message.SerializeToString()
        self.writers[-1].write(len(body).to_bytes(4, "little") + body)

    async def talk(self, reader, writer):
        self.writers.append(writer)
        last_ns = None
        try:
            while True:
                size = await reader.readexactly(4)
                body = await reader.readexactly(int.from_bytes(size, "little"))
                message = SapientMessage.FromString(body)
                stamp_ns = message.timestamp.ToNanoseconds()
                self.faults += faults(message)
                self.faults += ["ahead"] * (stamp_ns > time.time_ns() + 10**8)
                if message.HasField("registration"):
                    last_ns, reasons = 0, [] if self.accept else ["no\x1b room"]
                    ack = {"acceptance": self.accept, "ack_response_reason": reasons}
                    self.send(registration_ack=ack)
                elif last_ns is None:
                    self.faults.append("unregistered")
                elif message.HasField("detection_report"):
                    self.faults += ["too soon"] * (0 != stamp_ns - last_ns < 80_000_000)
                    last_ns = stamp_ns
                self.got.append(message)
                self.raw.append(size + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


@asynccontextmanager
async def middleware(**keys):
    peer = Middleware(**keys)
    async with await asyncio.start_server(peer.talk, "127.0.0.1", 0) as server:
        peer.port = server.sockets[0].getsockname()[1]
        yield peer


@asynccontextmanager
async def streaming(port, scene, folder, now_ns=time.time_ns):
    output = {"name": "c2", "sapient": {"host": "127.0.0.1", "port": port}, "rate_hz": 10}
    data = {"version": 1, "origin": ORIGIN, "nodes": [{"id": "a"}], "alerts": {"outputs": [output]}}
    site, conditions = Site.model_validate(data), []
    place = Place(site, "a", folder, folder, folder, now_ns)
    stream = SapientStream(place, site.alerts.outputs[0], conditions.append)
    stream._board.scene = scene
    async with in_background(stream.run(), 120):
        yield conditions


def marker(serial, **keys):
    known = dict.fromkeys(Marker._fields) | {
        "name": f"T{serial}",
        "lat_deg": 52.001,
        "lon_deg": 4.0,
    }
    known |= {"track_id": 1_800_000_000 << 21 | serial, "velocity_mps": (3, -4, 1), "kind": ""}
    known |= {"sigma_level_m": 2, "sigma_up_m": 5, "affiliation": "unknown", "identity": ""}
    return Marker(**known | keys)


MARKERS = (
    marker(1, height_m=143.6, kind="drone", class_probability=(0.95, 0.03, 0.02), identity="A&B"),
    marker(2),
)


async def test_tracks_keep_to_the_schema_and_come_back_through_the_reader(tmp_path):
    times_ns = [time.time_ns() - 3600 * 10**9]

    def scene(_):
        times_ns.append(times_ns[-1] + 10**8)
        return Scene(times_ns[-1], MARKERS)

    async with middleware() as peer, streaming(peer.port, scene, tmp_path, lambda: times_ns[-1]):
        await until(lambda: len(peer.of("detection_report")) >= 10 and peer.of("status_report"))
        peer.send(task={"task_id": "01H4R63D7NVN8444Z5M77WEBY7"})
        await until(lambda: peer.of("task_ack"))
        peer.writers[0].close()
        seen = len(peer.got)
        await until(lambda: len(peer.of("registration")) == 2 and len(peer.got) > seen + 4)
    assert not peer.faults and len({message.node_id for message in peer.got}) == 1
    assert peer.of("registration")[0].node_definition[0].node_type == 20
    assert peer.of("task_ack")[0].task_status == 2  # rejected
    reports = peer.of("detection_report")
    assert len({r.object_id for r in reports}) == 2
    assert len({r.report_id for r in reports}) == len(reports)
    drone, unknown = reports[:2]
    assert (drone.enu_velocity.east_rate, drone.enu_velocity.up_rate, drone.id) == (3, 1, "A&B")
    wings = {each.type: each.confidence for each in drone.classification[0].sub_class}
    assert wings == pytest.approx({"UAV Rotary Wing": 0.475, "UAV Fixed Wing": 0.475})
    assert not (unknown.location.HasField("z") or unknown.classification)
    assert [(info.type, info.value) for info in unknown.object_info] == [("affiliation", "unknown")]

    node = Bench("sapient", now_ns=times_ns[0])
    node.now_ns = peer.got[6].timestamp.ToNanoseconds()
    node.stream(b"".join(peer.raw[:6]))
    assert node.places_m[0] == pytest.approx([0, 111.3, 100], abs=0.1)
    assert node.rows["confidence"][0] == pytest.approx(0.95)
    assert node.rows["class_index"][:2].tolist() == [0, -1] and not node.count("messages_rejected")


async def test_scenes_that_apex_would_refuse_are_not_sent(tmp_path):
    now_ns = time.time_ns()
    scenes = [
        Scene(now_ns - age_ms * 10**6, MARKERS[:1]) for age_ms in (1000, 300, 221, 200, 210, 0)
    ]

    def scene(_):
        return scenes.pop(0) if scenes else None

    def ages_ms():
        sent = [m.timestamp.ToNanoseconds() for m in peer.got if m.HasField("detection_report")]
        return [(now_ns - stamp_ns) // 10**6 for stamp_ns in sent]

    async with middleware() as peer, streaming(peer.port, scene, tmp_path, lambda: now_ns):
        await until(lambda: 0 in ages_ms())
    assert ages_ms() == [300, 200, 0] and not peer.faults


async def test_a_node_with_no_picture_says_that_it_is_not_detecting(tmp_path):
    async with middleware() as peer, streaming(peer.port, lambda _: None, tmp_path):
        await until(lambda: peer.of("status_report"))
    assert peer.of("status_report")[0].system == 3 and not peer.faults


async def test_a_refused_registration_is_a_fault_with_its_reason(tmp_path):
    async with middleware(accept=False) as peer, streaming(peer.port, None, tmp_path) as conditions:
        await until(lambda: conditions)
    assert conditions[0].problem.endswith("it refused the registration: no room.")
    assert len(peer.of("registration")) == len(peer.got)
