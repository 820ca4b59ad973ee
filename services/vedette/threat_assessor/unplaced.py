"""Drones that are heard but give no position: one advisory for each sensor, however many."""

from collections.abc import Iterable

from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import Broadcaster, Broadcasters
from vedette.messages.picture import Tracks
from vedette.messages.threat import Direction, Threat
from vedette.site.model import Site
from vedette.threat_assessor import wording

POSITION_WAIT_NS = 2 * SECOND_NS  # an identity and its position come in separate frames


class Unplaced:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.subjects: dict[str, str] = {}  # by sensor, while it hears a drone

    def review(
        self, picture: Tracks, rolls: Iterable[Broadcasters], threats: list[Threat], lost: list[str]
    ) -> None:
        """Adds to `threats` and `lost`."""
        tracked = {claim.identity for claim in picture.claims}
        heard: dict[str, list[Broadcaster]] = {}
        for message in rolls:
            for one in message.heard:
                waited = picture.time_ns - one.since_ns >= POSITION_WAIT_NS or not one.identity
                unplaced = one.kind == "drone" and not one.placed and one.identity not in tracked
                if waited and unplaced and one.sensor_id in self._site.sensor_index:
                    heard.setdefault(one.sensor_id, []).append(one)
        lost += [subject for sensor_id, subject in self.subjects.items() if sensor_id not in heard]
        self.subjects = {
            sensor_id: self.subjects.get(sensor_id)
            or f"H{ones[0].since_ns // SECOND_NS}-{sensor_id}"
            for sensor_id, ones in heard.items()
        }
        for sensor_id, ones in heard.items():
            node_id = self._site.sensor_nodes[self._site.sensor_index[sensor_id]]
            names = [one.identity for one in ones if one.identity]
            threats.append(
                Threat(
                    subject=self.subjects[sensor_id],
                    track_id=None,
                    level="advisory",
                    reason=wording.of_heard(sensor_id, node_id, names),
                    sensor_ids=(sensor_id,),
                    packet=None,
                    direction=Direction(sensor_id=sensor_id, azimuth_deg=None, elevation_deg=None),
                )
            )
