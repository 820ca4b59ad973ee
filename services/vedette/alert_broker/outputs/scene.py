"""The live picture as streams see it: each track with its place on the Earth and its standing."""

import math
import zlib
from typing import Literal, NamedTuple

import numpy as np

from vedette.messages.alerts import AlertView
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import BROADCASTERS_LAST_NS, Broadcaster, Broadcasters
from vedette.messages.picture import VAGUE_HEIGHT_SIGMA_M, Tracks, track_name
from vedette.messages.sensing import CLASSES
from vedette.messages.threat import Threat, Threats
from vedette.site.model import Site

Affiliation = Literal["unknown", "friendly", "hostile"]

STALE_NS = 3 * SECOND_NS  # even an empty sky is pictured once a second
SETTLE_NS = SECOND_NS // 2  # by then the nodes agree on a new track's id
SURE = 0.9


class Marker(NamedTuple):
    name: str  # the track's, and the same at every node
    track_id: int
    lat_deg: float
    lon_deg: float
    height_m: float | None  # above the ellipsoid; None if unknown
    up_m: float | None
    velocity_mps: tuple[float, float, float]  # east, north, up
    sigma_level_m: float  # along the worst direction
    sigma_up_m: float
    class_probability: tuple[float, float, float]  # drone, bird, aircraft
    kind: str  # one of those, or empty while it is in doubt
    affiliation: Affiliation
    identity: str  # what it claims to be, or empty
    label: str  # a friend's name in the site file, or its call sign, or empty
    pilot: tuple[float, float] | None  # latitude and longitude, as it claims
    threat: Threat | None

    @property
    def speed_mps(self) -> float:
        """Over the ground."""
        return math.hypot(*self.velocity_mps[:2])

    @property
    def course_deg(self) -> float:
        return round(math.degrees(math.atan2(*self.velocity_mps[:2])), 1) % 360


class Pilot(NamedTuple):
    """Of a drone that is heard, but gives no position of its own."""

    name: str  # the same at every node
    identity: str  # the drone's, or empty
    place: tuple[float, float]  # latitude and longitude


class Scene(NamedTuple):
    time_ns: int  # every marker is predicted to this instant
    markers: tuple[Marker, ...]
    pilots: tuple[Pilot, ...] = ()


class Board:
    """Keeps the newest of what the services say, and does no work until a scene is asked for."""

    def __init__(self, site: Site) -> None:
        self._frame = site.origin.frame
        self._picture: Tracks | None = None
        self._threats: dict[str, Threat] = {}
        self._explanations: dict[str, tuple[str, str]] = {}
        self._verdicts: dict[str, AlertView] = {}  # by alert
        self._broadcasters: dict[str, tuple[int, Broadcasters]] = {}

    def take(self, now_ns: int, message: Message) -> None:
        match message:
            case Tracks():
                self._picture = message
            case Threats():
                self._threats |= {threat.subject: threat for threat in message.threats}
                for subject in (*message.lost, *dict(message.explained), *dict(message.merged)):
                    self._threats.pop(subject, None)
                if message.explanations is not None:
                    self._explanations = {s: (why, name) for s, why, name in message.explanations}
            case Broadcasters():
                self._broadcasters[message.origin] = now_ns + BROADCASTERS_LAST_NS, message
            case AlertView():
                self._verdicts.pop(message.alert_id, None)
                if message.verdict and message.level != "superseded":
                    self._verdicts[message.alert_id] = message

    def scene(self, now_ns: int) -> Scene | None:
        """None if this node has no picture, which is not the same as an empty sky."""
        picture = self._picture
        if picture is None or abs(now_ns - picture.time_ns) > STALE_NS:
            return None
        tracks = picture.tracks[picture.tracks["born_ns"] <= now_ns - SETTLE_NS]
        broadcasters = [
            one
            for until_ns, message in self._broadcasters.values()
            if until_ns > now_ns
            for one in message.heard
        ]
        pilots = self._lone_pilots(broadcasters, picture)
        if not len(tracks):
            return Scene(now_ns, (), pilots)
        state, covariance = tracks["state"], tracks["covariance"]
        enu_m = state[:, :3] + (now_ns - picture.time_ns) / SECOND_NS * state[:, 3:6]
        columns = (
            tracks["track_id"],
            self._frame.to_geodetic(enu_m),
            enu_m[:, 2],
            state[:, 3:6],
            np.sqrt(np.linalg.eigvalsh(covariance[:, :2, :2])[:, 1]),
            np.sqrt(covariance[:, 2, 2]),
            tracks["class_probability"],
        )
        verdicts = {view.threat.subject: view.verdict for view in self._verdicts.values()}
        claims = _claims(broadcasters, picture)
        markers = []
        for track_id, place, up_m, velocity, level_m, sigma_up_m, classes in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            name = track_name(track_id)
            why, friend = self._explanations.get(name, ("", ""))
            if why == "grouped":
                continue
            identity, heard = claims.get(track_id, ("", None))
            has_height = sigma_up_m <= VAGUE_HEIGHT_SIGMA_M
            markers.append(
                Marker(
                    name=name,
                    track_id=track_id,
                    lat_deg=place[0],
                    lon_deg=place[1],
                    height_m=place[2] if has_height else None,
                    up_m=up_m if has_height else None,
                    velocity_mps=(velocity[0], velocity[1], velocity[2] * has_height),
                    sigma_level_m=level_m,
                    sigma_up_m=sigma_up_m,
                    class_probability=tuple(classes),
                    kind=why if why in CLASSES else "drone" if classes[0] > SURE else "",
                    affiliation=_affiliation(verdicts.get(name, ""), why),
                    identity=identity,
                    label=friend or (heard.name if heard else ""),
                    pilot=self._pilot(heard),
                    threat=self._threats.get(name),
                )
            )
        return Scene(now_ns, tuple(markers), pilots)

    def _lone_pilots(self, broadcasters: list[Broadcaster], picture: Tracks) -> tuple[Pilot, ...]:
        tracked, pilots = {claim.identity for claim in picture.claims}, {}
        for one in broadcasters:
            if not (one.placed or one.identity in tracked) and (place := self._pilot(one)):
                name = f"H{zlib.crc32((one.identity or one.sensor_id).encode()):08x}"
                pilots[name] = Pilot(name, one.identity, place)
        return tuple(pilots.values())

    def _pilot(self, heard: Broadcaster | None) -> tuple[float, float] | None:
        if heard is None or heard.pilot_m is None:
            return None
        lat_deg, lon_deg, _ = self._frame.to_geodetic((*heard.pilot_m, 0.0)).tolist()
        return lat_deg, lon_deg


def _claims(
    broadcasters: list[Broadcaster], picture: Tracks
) -> dict[int, tuple[str, Broadcaster | None]]:
    """For each track, one identity: the one that more is known of, or else the first."""
    heard = {one.identity: one for one in broadcasters}
    claims = sorted(picture.claims, key=lambda c: (c.identity not in heard, c.identity))
    return {c.track_id: (c.identity, heard.get(c.identity)) for c in reversed(claims)}


def _affiliation(verdict: str, explanation: str) -> Affiliation:
    if verdict == "hostile":
        return "hostile"
    return "friendly" if verdict == "friendly" or explanation == "friend" else "unknown"
