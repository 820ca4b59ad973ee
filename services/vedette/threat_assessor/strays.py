"""Bearings that persist with no partner, at any node: advisories with a direction only."""

import math

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks, make_track_id, track_name
from vedette.messages.threat import MAX_SHARED_STRAYS, Direction, StrayBearings, Threat
from vedette.site.model import Site
from vedette.threat_assessor import wording

# Of being a drone. Between the two, a stray stays as it was; with no labels it is a third.
EXPLAINED_BELOW, UNEXPLAINED_ABOVE = 0.05, 0.3
LAPSE_NS = 4 * SECOND_NS
SHARE_GAP_NS = SECOND_NS // 4


def _ids(strays: Records) -> bytes:
    return strays["stray_id"].tobytes()


class Strays:
    def __init__(self, site: Site, node_id: str) -> None:
        self._site, self._node_id = site, node_id
        self._explained: dict[str, bool] = {}  # of every stray in the last review
        self._by_node: dict[str, tuple[int, Records]] = {}  # with when they lapse
        self._ids = self._shared_ids = b""
        self._changed = False
        self._reviewed_ns = self._shared_ns = -(2**62)

    def take(self, now_ns: int, message: StrayBearings) -> bool:
        """Another node's, which can speak only for its own sensors. True if there is news."""
        nodes, strays = self._site.sensor_nodes, message.strays
        own = [
            0 <= s < len(nodes) and nodes[s] == message.origin for s in strays["sensor"].tolist()
        ]
        if message.origin != self._node_id and all(own):
            known = self._by_node.get(message.origin)
            self._changed |= known is None or _ids(known[1]) != _ids(strays)
            self._by_node[message.origin] = now_ns + LAPSE_NS, strays
        return self._changed

    def share(self, picture: Tracks) -> list[Message]:
        """Takes this node's, and tells the others."""
        if not (len(picture.strays) or self._ids or self._shared_ids):
            return []
        ids = _ids(picture.strays)
        self._changed |= ids != self._ids
        self._ids, self._by_node[self._node_id] = ids, (picture.time_ns + LAPSE_NS, picture.strays)
        gap_ns = SECOND_NS if ids == self._shared_ids else SHARE_GAP_NS
        if len(self._site.nodes) == 1 or 0 <= picture.time_ns - self._shared_ns < gap_ns:
            return []
        self._shared_ids, self._shared_ns = ids, picture.time_ns
        likeliest = np.argsort(-picture.strays["class_probability"][:, 0], kind="stable")
        strays = picture.strays[np.sort(likeliest[:MAX_SHARED_STRAYS])]
        return [StrayBearings(origin=self._node_id, strays=strays)]

    def review(self, time_ns: int) -> tuple[list[Threat], list[tuple[str, str]], list[str]]:
        """Threats, newly explained subjects and lost ones; at a change, and once a second."""
        if not (self._changed or self._explained) or (
            not self._changed and 0 <= time_ns - self._reviewed_ns < SECOND_NS
        ):
            return [], [], []
        self._changed, self._reviewed_ns = False, time_ns
        self._by_node = {k: kept for k, kept in self._by_node.items() if kept[0] > time_ns}
        strays = [stray for _, rows in self._by_node.values() for stray in rows.tolist()]
        before, self._explained = self._explained, {}
        threats, explained = [], []
        for stray_id, since_ns, azimuth, elevation, classes, sensor in strays:
            sensor_id = self._site.sensors[sensor].id
            subject = self._name(stray_id, since_ns, sensor)
            was = before.get(subject, False)
            self._explained[subject] = classes[0] < (UNEXPLAINED_ABOVE if was else EXPLAINED_BELOW)
            if not self._explained[subject]:
                direction = Direction(
                    sensor_id=sensor_id,
                    azimuth_deg=azimuth if math.isfinite(azimuth) else None,
                    elevation_deg=elevation if math.isfinite(elevation) else None,
                )
                threats.append(
                    Threat(
                        subject=subject,
                        track_id=None,
                        level="advisory",
                        reason=wording.of_stray(direction, (time_ns - since_ns) * 1e-9),
                        sensor_ids=(sensor_id,),
                        packet=None,
                        direction=direction,
                    )
                )
            elif not was:
                reason = wording.of_explained(int(classes.argmax()), [sensor_id], None)
                explained.append((subject, reason))
        return threats, explained, [subject for subject in before if subject not in self._explained]

    def _name(self, stray_id: int, since_ns: int, sensor: int) -> str:
        """As a track that its node began in that second would be named, with S for T."""
        node_index = list(self._site.neighbours).index(self._site.sensor_nodes[sensor])
        return "S" + track_name(make_track_id(since_ns // SECOND_NS, node_index, stray_id))[1:]
