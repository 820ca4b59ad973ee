"""Air pictures made by hand, for the assessor alone."""

import math
from dataclasses import dataclass, field

import numpy as np

from vedette.messages.base import SECOND_NS
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Claim, Tracks, track_name
from vedette.messages.threat import Brink, Threats
from vedette.site.model import Site
from vedette.threat_assessor.core import Assessor

CORE = {"name": "core", "centre_m": [0, 0], "radius_m": 100, "ceiling_m": 150}
CAMERAS = tuple(f"cam{k}" for k in range(5))
MICS = tuple(f"mic{k}" for k in range(5))


def make_site(zones=(CORE,), ring_m=120, band="visible", camera_hz=20, **threat):
    nodes = []
    for k in range(5):
        at = {"position_m": [ring_m * math.sin(k * 1.257), ring_m * math.cos(k * 1.257), 5]}
        camera = {"id": f"cam{k}", "kind": "camera", "band": band, "rate_hz": camera_hz, **at}
        nodes.append(
            {"id": f"n{k}", "sensors": [camera, {"id": f"mic{k}", "kind": "acoustic", **at}]}
        )
    nodes[0]["sensors"].append({"id": "radar", "kind": "radar", **at})
    for k in (1, 2):
        nodes[k]["sensors"].append({"id": f"rid{k}", "kind": "position", **at})
    origin = {"lat_deg": 52, "lon_deg": 4, "height_m": 43.6}
    return Site(version=1, origin=origin, zones=zones, nodes=nodes, threat=threat)


@dataclass
class Flyer:
    at_m: tuple
    v_mps: tuple = (0, 0, 0)
    id: int = 1
    sigma_m: tuple = (0.2, 0.2, 0.2)
    sigma_mps: float = 0.5
    seen_by: tuple = CAMERAS
    says: dict = field(default_factory=dict)  # sensor: (log likelihoods, labels)
    claims: str = ""
    residual: float = 0.5
    unseen_s: float = 0


def picture(site, time_s, flyers=(), strays=(), **more):
    """Each flyer is where straight flight from time zero puts it."""
    time_ns = round(time_s * SECOND_NS)
    tracks, support, claims = np.zeros(len(flyers), TRACK), [], []
    for row, (track, flyer) in enumerate(zip(tracks, flyers, strict=True)):
        at_m = np.add(flyer.at_m, np.multiply(flyer.v_mps, time_s))
        track["track_id"], track["seen_ns"], track["class_probability"] = flyer.id, time_ns, 1 / 3
        track["state"][:6] = *at_m, *flyer.v_mps
        track["predicted_m"] = at_m + np.multiply(flyer.v_mps, 0.3)
        track["covariance"] = np.diag(np.square([*flyer.sigma_m, *[flyer.sigma_mps] * 6]))
        for sensor in flyer.seen_by:
            evidence, labels = flyer.says.get(sensor, ((0, 0, 0), 0))
            seen = (time_ns - round(flyer.unseen_s * SECOND_NS), row, site.sensor_index[sensor])
            support.append((*seen, evidence, labels, flyer.residual, sensor[0] == "r"))
        if flyer.claims:
            claims.append(
                Claim(track_id=flyer.id, identity=flyer.claims, sensor_id="rid1", time_ns=time_ns)
            )
    return Tracks(
        time_ns=time_ns,
        tracks=tracks,
        support=np.array(support, SUPPORT),
        strays=np.array(list(strays), STRAY),
        claims=claims,
        **more,
    )


class Watch:
    """Plays pictures to an assessor, and keeps what it publishes."""

    def __init__(self, site=None, rate_hz=10):
        self.site, self.rate_hz = site or make_site(), rate_hz
        self.core = Assessor(self.site, "n0", 0)
        self.log, self.brinks, self._step = [], [], 0

    def play(self, seconds, *flyers, **more):
        for _ in range(round(seconds * self.rate_hz)):
            message = picture(self.site, self._step / self.rate_hz, flyers, **more)
            said = self.core.on_message(message.time_ns, message)
            self.log += [each for each in said if isinstance(each, Threats)]
            self.brinks += [each for each in said if isinstance(each, Brink)]
            self._step += 1
        return self

    def threats(self, id=1):
        return [t for m in self.log for t in m.threats if t.track_id == id]

    def changes(self, id=1):
        """Each new level, or "explained", with its time in seconds."""
        found = []
        for message in self.log:
            levels = [t.level for t in message.threats if t.track_id == id]
            levels += ["explained" for subject, _ in message.explained if subject == track_name(id)]
            if levels and (not found or found[-1][0] != levels[0]):
                found.append((levels[0], message.time_ns / SECOND_NS))
        return found

    def levels(self, id=1):
        return [level for level, _ in self.changes(id)]

    def first_s(self, level, id=1):
        return next(time_s for name, time_s in self.changes(id) if name == level)
