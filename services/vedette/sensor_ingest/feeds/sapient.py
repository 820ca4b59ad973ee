"""One SAPIENT sensor (BSI Flex 335 v2.0), which connects to us or is read through a middleware."""

from collections import defaultdict
from math import dist, inf, nan
from typing import Any

from sapient_msg.bsi_flex_335_v2_0.alert_ack_pb2 import AlertAck
from sapient_msg.bsi_flex_335_v2_0.detection_report_pb2 import DetectionReport
from sapient_msg.bsi_flex_335_v2_0.location_pb2 import Location
from sapient_msg.bsi_flex_335_v2_0.registration_pb2 import Registration
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from sapient_msg.bsi_flex_335_v2_0.status_report_pb2 import StatusReport

from vedette import sapient
from vedette.framing import Framer
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader
from vedette.sensor_ingest.feeds.reader import ForeignError, UnusableError
from vedette.sensor_ingest.feeds.sapient_geometry import Converter
from vedette.sensor_ingest.feeds.values import number
from vedette.sensor_ingest.source import Outlet, Seen

MISSED_STATUSES = 3
REPLAYED_NS = 5 * SECOND_NS
MISPLACED_M = 100
UNSTATED_CONFIDENCE = 0.8
GROUND_CONFIDENCE = 0.75  # a less certain "person" or "car" may yet be a low drone
_SECONDS = dict(enumerate((1e-9, 1e-6, 1e-3, 1, 60, 3600, 86_400), 1))  # in each of TimeUnits
_LABELS = {
    name.casefold(): label
    for label, names in {
        "drone": (*sapient.DRONES, "UAV", "UAS", "Drone"),
        "aircraft": (*sapient.AIRCRAFT, "Aircraft"),
        "bird": (sapient.BIRD,),
        "pilot": (sapient.PILOT,),
        "ground": ("Human", "Land Vehicle", "Sea Vessel"),
    }.items()
    for name in names
}


class Sapient(BroadcastReader):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self.from_north, self._convert = True, Converter(self)
        site = self.place.site
        self._own_id = sapient.node_uuid(site.name, site.origin.frame, "sensor", self.sensor.id)
        self._node_id = (self.feed.node_id or "").lower()
        self._node_ns = 0  # when that node last spoke
        self._node_reply = self.reply
        self._refused: dict[str, None] = {}

    def framer(self) -> Framer:
        return sapient.frames()

    def read(self, message: SapientMessage) -> None:
        sender, content = message.node_id[:40].lower(), message.WhichOneof("content")
        if content == "registration":
            self._register(sender, message.registration)
        if sender in self._refused or (self.feed.node_id and sender != self._node_id):
            raise ForeignError
        self._node_ns, time_ns = self.now_ns, message.timestamp.ToNanoseconds()
        late_ns = self.now_ns - time_ns - self.outlet.offset_ns
        # A middleware plays a newcomer the last words of a node, however long dead.
        if self.feed.connect and content != "detection_report" and late_ns > REPLAYED_NS:
            raise ForeignError
        try:
            if content == "detection_report":
                self._detection(time_ns, message.detection_report)
            elif content == "status_report":
                self.timely(time_ns)  # so that a wrong clock shows before there is a drone
                self._status(message.status_report)
            elif content == "alert":
                status = AlertAck.ALERT_ACK_STATUS_ACCEPTED
                ack = {"alert_id": message.alert.alert_id, "alert_ack_status": status}
                self._answer(sender, alert_ack=ack)
        except UnusableError as error:
            packet = message.SerializeToString()[:1024]
            self._answer(sender, error={"packet": packet, "error_message": [str(error)]})
            raise

    def disconnected(self) -> None:
        if self.reply is self._node_reply:
            self._node_ns = 0

    def _answer(self, sender: str, **content: Any) -> None:
        """A middleware answers for itself."""
        if self.feed.listen:
            self.reply(sapient.frame(self.now_ns, self._own_id, destination_id=sender, **content))

    def _register(self, sender: str, registration: Registration) -> None:
        """A bearing means nothing without its origin, so one port serves one node."""
        left = self.now_ns - self._node_ns > (self.quiet_s or 0) * SECOND_NS
        if sender != self._node_id and (self.feed.node_id or not left):
            self._refused = dict.fromkeys([*list(self._refused)[-63:], sender])
            reason = f"this port is for the node of sensor {self.sensor.id}"
            self._answer(
                sender, registration_ack={"acceptance": False, "ack_response_reason": [reason]}
            )
            if self.feed.listen:
                raise UnusableError("a second node registers; give each sensor its own port")
            return
        self._node_id, self._node_reply = sender, self.reply
        self._refused.pop(sender, None)
        interval = registration.status_definition.status_interval
        interval_s = number(interval.value * _SECONDS.get(interval.units, nan), 0, 3600)
        self.quiet_s = max(5, MISSED_STATUSES * interval_s) if interval_s > 0 else 30
        zones = [
            definition.location_type.zone
            for mode in registration.mode_definition
            for definition in mode.detection_definition
        ]
        self._convert.zone = next(filter(None, zones), "")
        self.trouble("status", "")
        self._answer(sender, registration_ack={"acceptance": True})

    def _status(self, status: StatusReport) -> None:
        kinds = {each.status_type for each in status.status}
        if status.system == StatusReport.SYSTEM_GOODBYE:
            self._node_ns = 0
            self.trouble("status", "it has said goodbye")
        elif status.system == StatusReport.SYSTEM_ERROR:
            self.trouble("status", "it reports an error")
        elif StatusReport.STATUS_TYPE_NOT_DETECTING in kinds:
            self.trouble("status", "it reports that it is not detecting")
        elif status.info != StatusReport.INFO_UNCHANGED:
            self.trouble("status", "")
        if status.HasField("node_location"):
            self._check_place(status.node_location)

    def _check_place(self, given: Location) -> None:
        try:
            lat_deg, lon_deg, _ = self._convert.place(given)
        except UnusableError:  # it has no fix of its own
            return
        origin = self.place.site.origin
        place_m = origin.frame.to_enu_m(lat_deg, lon_deg, origin.height_m)
        moved = dist(place_m[:2], self.sensor.enu_m[:2]) > MISPLACED_M
        self.trouble("place", f"it says it is over {MISPLACED_M} m from its given place" * moved)

    def _detection(self, time_ns: int, report: DetectionReport) -> None:
        confidence, label = _classify(report.classification)
        if report.state.casefold() == "lost":
            return
        if label == "ground" and confidence >= GROUND_CONFIDENCE:
            self.outlet.count("ground_objects")
            return
        placed = report.HasField("location")
        if not placed and not report.HasField("range_bearing"):
            raise UnusableError("a detection has no location and no bearing")
        # A tail number or a serial is known only to a sensor that reads broadcasts.
        identity = report.id if self.sensor.kind in ("position", "rf") else ""
        place = self._convert.place(report.location) if placed else None
        if place and not self.in_reach(*place[:2]):
            self.outlet.count("beyond_reach")
        elif label == "pilot":
            self.timely(time_ns)
            self.hear("").pilot = place and place[:2]
        elif place:
            self.add_place(
                time_ns, *place, Seen(confidence=confidence, label=label, identity=identity)
            )
        else:
            seen = self._convert.direction(report.range_bearing)
            self.add(time_ns, Seen(*seen[:8], confidence, label, identity))


def _classify(classes: Any, above: float = inf) -> tuple[float, str]:
    """The likeliest class that we have a word for. A sub-class is no surer than its parent."""
    totals = defaultdict[str, float](float)  # rotary and fixed wings are both drones
    for each in classes:
        sure = min(above, number(each.confidence, 0, 1)) if each.HasField("confidence") else above
        label = _LABELS.get(each.type.casefold(), "")
        if label != "ground" and (inner := _classify(each.sub_class, sure))[1]:
            totals[inner[1]] += inner[0]
        elif label:
            totals[label] += sure if sure <= 1 else UNSTATED_CONFIDENCE
    return max(((min(sure, above, 1), label) for label, sure in totals.items()), default=(0.0, ""))
