"""Streams tracks to a SAPIENT middleware (BSI Flex 335 v2.0), as a fusion node. It takes no tasks.

Apex refuses a message stamped over 0.9 s before it arrives, and a detection stamped less than 80 ms
after the one before, unless at the very same instant. So all the detections of a scene share its
stamp, and a scene is skipped if it is too soon, too old, or would wait behind another.
"""

import asyncio
from collections.abc import AsyncIterator
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from ulid import ULID

from vedette import sapient
from vedette.alert_broker.outputs.scene import Marker, Scene
from vedette.alert_broker.outputs.sender import SendError
from vedette.alert_broker.outputs.stream import Stream
from vedette.framing import Damage
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import born_second

STATUS_S = 5
APART_NS = 85_000_000
FRESH_NS = SECOND_NS // 2
MODE = "Default"
_DEGREES = {
    "coordinate_system": "LOCATION_COORDINATE_SYSTEM_LAT_LNG_DEG_M",
    "datum": "LOCATION_DATUM_WGS84_E",
}
_LOCATION_TYPE = {
    "location_units": _DEGREES["coordinate_system"],
    "location_datum": _DEGREES["datum"],
}
# vedette cannot tell a rotor from a wing, so the two sub-classes share their class's confidence.
_CLASSES = {
    "drone": (sapient.AIR_VEHICLE, sapient.DRONES),
    "bird": (sapient.ANIMAL, (sapient.BIRD,)),
    "aircraft": (sapient.AIR_VEHICLE, sapient.AIRCRAFT),
}
_INFO = {
    "affiliation": "unknown, friendly, hostile",
    "threatLevel": "advisory, warning, response",
    "name": "text",
}


class SapientStream(Stream):
    async def serve(self) -> None:
        assert self.output.sapient is not None
        site, settings = self.place.site, self.output.sapient
        # Every node of the site is the same SAPIENT node, so a take-over changes nothing there.
        self._id = sapient.node_uuid(site.name, site.origin.frame, "fusion")
        self._pictured_ns = self._stamp_ns = 0
        async with asyncio.timeout(self.timeout_s):
            reader, self._writer = await asyncio.open_connection(settings.host, settings.port)
        messages = _messages(reader)
        try:
            self._send(registration=registration(site.name))
            async with asyncio.timeout(self.timeout_s):
                await _accepted(messages)
            async with asyncio.TaskGroup() as group:
                chores = [
                    group.create_task(c) for c in (self._answer(messages), self._keep_status())
                ]
                async for scene in self.scenes():
                    await self._send_scene(scene)
                for chore in chores:
                    chore.cancel()
        finally:
            self._writer.transport.abort()

    def _send(self, **content: Any) -> None:
        if self._writer.is_closing():
            raise SendError("it closed the connection")
        self._writer.write(sapient.frame(self.place.now_ns(), self._id, **content))

    async def _drain(self) -> None:
        async with asyncio.timeout(self.timeout_s):
            await self._writer.drain()

    async def _send_scene(self, scene: Scene) -> None:
        self._pictured_ns = time_ns = scene.time_ns
        if time_ns - self._stamp_ns < APART_NS:
            return
        reports = [detection(self._id, time_ns, marker) for marker in scene.markers]
        framed = b"".join(sapient.frame(time_ns, self._id, detection_report=r) for r in reports)
        if self.place.now_ns() - time_ns < FRESH_NS and not self._writer.is_closing():
            self._stamp_ns = time_ns
            self._writer.write(framed)
            await self._drain()

    async def _keep_status(self) -> None:
        """A node with no picture must not pass for one that sees an empty sky."""
        origin = self.place.site.origin
        place = {"x": origin.lon_deg, "y": origin.lat_deg, "z": origin.height_m, **_DEGREES}
        blind_ns = (2 + 2 / self.output.rate_hz) * SECOND_NS
        while True:
            seeing = self.place.now_ns() - self._pictured_ns < blind_ns
            status = {
                "report_id": str(ULID()),
                "system": "SYSTEM_OK" if seeing else "SYSTEM_ERROR",
                "info": "INFO_NEW",
                "mode": MODE,
                "node_location": place,
                "status": [] if seeing else [{"status_type": "STATUS_TYPE_NOT_DETECTING"}],
            }
            self._send(status_report=status)
            await self._drain()
            await asyncio.sleep(STATUS_S if seeing else 1)

    async def _answer(self, messages: AsyncIterator[SapientMessage]) -> None:
        async for message in messages:
            if message.HasField("task"):
                ack = {
                    "task_id": message.task.task_id,
                    "task_status": "TASK_STATUS_REJECTED",
                    "reason": ["vedette takes no tasks"],
                }
                self._send(destination_id=message.node_id, task_ack=ack)
                await self._drain()
            elif message.HasField("error"):
                raise SendError(f"it refuses messages: {_reasons(message.error.error_message)}")


def registration(site_name: str) -> dict[str, Any]:
    classes: dict[str, list[dict[str, Any]]] = {}
    for kind, sub_classes in _CLASSES.values():
        classes.setdefault(kind, []).extend({"type": each, "level": 1} for each in sub_classes)
    speeds = {"east_north_rate_units": "SPEED_UNITS_MS", "up_rate_units": "SPEED_UNITS_MS"}
    detections = {
        "location_type": _LOCATION_TYPE,
        "velocity_type": {"enu_velocity_units": speeds, "location_datum": _DEGREES["datum"]},
        "geometric_error": {
            "type": "Standard Deviation",
            "units": "metres",
            "variation_type": "Stated in each report",
        },
        "detection_report": [
            {"category": "DETECTION_REPORT_CATEGORY_OBJECT", "type": name, "units": units}
            for name, units in _INFO.items()
        ],
        "detection_class_definition": [
            {
                "confidence_definition": "CONFIDENCE_DEFINITION_SINGLE_CLASS",
                "class_definition": [{"type": k, "sub_class": v} for k, v in classes.items()],
            }
        ],
    }
    region = {"region_type": ["REGION_TYPE_AREA_OF_INTEREST"], "region_area": [_LOCATION_TYPE]}
    mode = {
        "mode_name": MODE,
        "mode_type": "MODE_TYPE_DEFAULT",
        "settle_time": {"units": "TIME_UNITS_SECONDS", "value": 1},
        "tracking_type": "TRACKING_TYPE_TRACK",
        "detection_definition": [detections],
        "task": {"concurrent_tasks": 0, "region_definition": region},
    }
    return {
        "node_definition": [{"node_type": "NODE_TYPE_FUSION_NODE"}],
        "icd_version": "BSI Flex 335 v2.0",
        "name": site_name,
        "short_name": "vedette",
        "capabilities": [{"category": "Fusion", "type": "Air tracks"}],
        "status_definition": {
            "status_interval": {"units": "TIME_UNITS_SECONDS", "value": STATUS_S},
            "location_definition": _LOCATION_TYPE,
        },
        "mode_definition": [mode],
        "config_data": [
            {"manufacturer": "vedette", "model": "vedette", "software_version": version("vedette")}
        ],
    }


def detection(node_id: str, time_ns: int, marker: Marker) -> dict[str, Any]:
    error_m = marker.sigma_level_m
    location = {"x": marker.lon_deg, "y": marker.lat_deg, "x_error": error_m, "y_error": error_m}
    velocity = dict(zip(("east_rate", "north_rate"), marker.velocity_mps, strict=False))
    if marker.height_m is not None:
        location |= {"z": marker.height_m, "z_error": marker.sigma_up_m}
        velocity["up_rate"] = marker.velocity_mps[2]
    info = marker.affiliation, marker.threat.level if marker.threat else "", marker.label
    report: dict[str, Any] = {
        "report_id": _ulid(time_ns // 1_000_000, node_id, marker.name),
        "object_id": _ulid(1000 * born_second(marker.track_id), node_id, marker.track_id),
        "location": location | _DEGREES,
        "enu_velocity": velocity,
        "id": marker.identity or None,
        "object_info": [{"type": k, "value": v} for k, v in zip(_INFO, info, strict=True) if v],
    }
    if marker.kind:
        kind, sub_classes = _CLASSES[marker.kind]
        sure = marker.class_probability[list(_CLASSES).index(marker.kind)]
        inner = [
            {"type": each, "level": 1, "confidence": sure / len(sub_classes)}
            for each in sub_classes
        ]
        report["classification"] = [{"type": kind, "confidence": sure, "sub_class": inner}]
    return report


def _ulid(time_ms: int, *names: object) -> str:
    """The same at every node."""
    return str(ULID(time_ms.to_bytes(6) + sha256(repr(names).encode()).digest()[:10]))


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[SapientMessage]:
    framer = sapient.frames()
    while data := await reader.read(65_536):
        for message in framer.split(data, last=False):
            if not isinstance(message, Damage):
                yield message
        await asyncio.sleep(0.01)  # a flood must not hold the loop
    raise SendError("it closed the connection")


async def _accepted(messages: AsyncIterator[SapientMessage]) -> None:
    async for message in messages:
        ack = message.registration_ack
        if ack.acceptance:
            return
        if message.HasField("registration_ack") or message.HasField("error"):
            reasons = _reasons(ack.ack_response_reason or message.error.error_message)
            raise SendError(f"it refused the registration: {reasons}")


def _reasons(given: Any) -> str:
    return "".join(filter(str.isprintable, "; ".join(given)[:120])) or "it gave no reason"
