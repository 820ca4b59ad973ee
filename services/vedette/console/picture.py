"""The air picture, as the API gives it: tracks with what is known of each, and their trails."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from vedette.arrays import Records
from vedette.console.items import Item, rounded, seconds
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import BROADCASTERS_LAST_NS, Broadcasters
from vedette.messages.picture import Tracks, track_name
from vedette.messages.sensing import CLASSES
from vedette.messages.threat import Threats
from vedette.site.model import Site

TRAIL_S = 30
SURE = 0.6  # of a class, before it is named
CLAIM_NS = 10 * SECOND_NS
EXPLAINED_NS = 3 * SECOND_NS  # it is said every second


class Picture:
    """Taking a message only keeps it, so a console with no viewer costs almost nothing."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.tracks: Tracks | None = None
        self._explained: tuple[int, Sequence[tuple[str, str, str]]] = 0, ()
        self._broadcasters: dict[str, tuple[int, Broadcasters]] = {}
        self._past: deque[tuple[int, Records, Records]] = deque(maxlen=TRAIL_S)

    def on_tracks(self, picture: Tracks) -> None:
        self.tracks = picture
        if not self._past or abs(picture.time_ns - self._past[-1][0]) >= SECOND_NS:
            rows = picture.tracks
            self._past.append(
                (picture.time_ns, rows["track_id"].copy(), rows["state"][:, :2].copy())
            )

    def on_threats(self, now_ns: int, message: Threats) -> None:
        if message.explanations is not None:
            self._explained = now_ns, message.explanations

    def on_broadcasters(self, now_ns: int, message: Broadcasters) -> None:
        if message.origin in self._site.neighbours:
            self._broadcasters[message.origin] = now_ns, message

    def item(self, now_ns: int) -> Item:
        picture = self.tracks
        if picture is None:
            return {"type": "picture", "time_s": None, "tracks": [], "bearings": [], "pilots": []}
        told_ns, told = self._explained
        explained = {
            subject: {"kind": kind, "name": name}
            for subject, kind, name in (told if now_ns - told_ns < EXPLAINED_NS else ())
        }
        heard = {
            each.identity: each
            for at_ns, message in self._broadcasters.values()
            if now_ns - at_ns < BROADCASTERS_LAST_NS
            for each in message.heard
        }
        rows, covariance = picture.tracks, picture.tracks["covariance"]
        identities = {
            claim.track_id: claim.identity
            for claim in picture.claims
            if picture.time_ns - claim.time_ns <= CLAIM_NS
        }
        chances = rows["class_probability"]
        columns = zip(
            rows["track_id"].tolist(),
            rounded(rows["state"][:, :6]),
            rounded(covariance[:, [0, 0, 1, 2], [0, 1, 1, 2]], 2),
            np.where(chances.max(axis=1) > SURE, chances.argmax(axis=1), -1).tolist(),
            strict=True,
        )
        tracks = []
        for track_id, state, spread, kind in columns:
            track = {
                "track_id": (name := track_name(track_id)),
                "position_m": state[:3],
                "velocity_mps": state[3:],
                "covariance_m2": spread,
                "class": CLASSES[kind] if kind >= 0 else "unknown",
            }
            if track_id in identities:
                identity = track["identity"] = identities[track_id]
                track["name"] = heard[identity].name if identity in heard else ""
            if name in explained:
                track["explained"] = explained[name]
            tracks.append(track)
        strays = picture.strays
        bearings = [
            {"sensor_id": self._site.sensors[sensor].id, "azimuth_deg": azimuth_deg}
            for sensor, azimuth_deg in zip(
                strays["sensor"].tolist(), rounded(strays["azimuth_deg"]), strict=True
            )
            if 0 <= sensor < len(self._site.sensors)
        ]
        return {
            "type": "picture",
            "time_s": seconds(picture.time_ns),
            "tracks": tracks,
            "bearings": bearings,
            "pilots": [
                {"identity": identity, "position_m": rounded(each.pilot_m)}
                for identity, each in heard.items()
                if each.pilot_m
            ],
        }

    def trails(self) -> Item:
        """So that a page which has just been opened shows where each track came from."""
        alive = self.tracks.tracks["track_id"].tolist() if self.tracks else []
        trails: dict[int, list[list[float]]] = {track_id: [] for track_id in alive}
        for time_ns, ids, places_m in self._past:
            time_s = seconds(time_ns)
            for track_id, place_m in zip(ids.tolist(), rounded(places_m), strict=True):
                if track_id in trails:
                    trails[track_id].append([time_s, *place_m])
        return {"type": "trails", "trails": {track_name(i): past for i, past in trails.items()}}
