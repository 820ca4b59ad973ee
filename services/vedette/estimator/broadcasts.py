"""Positions that aircraft broadcast, each with an identity. The identity does the association.

A broadcast stays with the track that has its identity, for as long as it fits. A new identity
joins the track that it fits best, unless the same sensor hears another identity there. Otherwise
it starts a track at once. Tracks of hearsay get half of the site's tracks at most, and in a flood
an identity must be heard twice, so invented ones cannot crowd out what sensors see.
"""

import math
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.estimator.bank import AIRCRAFT, DRONE, LOOK
from vedette.estimator.claims import MEMORY_NS, Claims
from vedette.estimator.founder import Founder
from vedette.estimator.hearsay import give_broadcast, read_broadcast
from vedette.estimator.imm import UNKNOWN_CLIMB_SIGMA_MPS
from vedette.estimator.roll import Roll
from vedette.estimator.track_list import TrackList
from vedette.estimator.triangulate import CLIMB_SIGMA_MPS, USUAL_HEIGHT_M
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import FLOOD, MAX_BROADCASTS, Broadcast, identity_key
from vedette.messages.fusion import (
    NO_SEEDS,
    REPORT,
    UNKNOWN_HEIGHT_SIGMA_M,
    Contribution,
    TrackStarts,
)
from vedette.messages.sensing import CLASSES, Observations
from vedette.site.model import Site

CLASS_NAMES = dict(enumerate(CLASSES))
JOIN_D2 = 16.0
JOIN_VAGUE_M = 50.0
OVERDUE_SCANS = 2.5
FLOOD_WEIGHT = 4  # of 255
MOST_PLACES = 3  # for one identity; two show that it is duplicated
SPEED_SIGMA_MPS = {"drone": 25.0, "bird": 25.0, "aircraft": 150.0, "": 60.0}
# For each kind: its share of the site's tracks. Half of that is kept for those this near a zone.
ROOM = {DRONE: (3 / 8, 1000.0), AIRCRAFT: (1 / 8, 5000.0)}


class Fix(NamedTuple):
    sensor: int
    time_ns: int
    east_m: float
    north_m: float
    up_m: float
    identity: str
    class_name: str

    @property
    def kind(self) -> int:
        return AIRCRAFT if self.class_name == "aircraft" else DRONE


class Broadcasts:
    def __init__(
        self,
        site: Site,
        node_id: str,
        tracks: TrackList,
        claims: Claims,
        founder: Founder,
        counts: Counter[str],
    ) -> None:
        self._site, self._node_id, self._counts = site, node_id, counts
        self._tracks, self._claims, self._founder = tracks, claims, founder
        self.roll = Roll(site, node_id, claims, counts)
        self._listed = {identity_key(friend.identity) for friend in site.threat.friends}
        self._receivers = {
            site.sensor_index[sensor.id]
            for sensor in site.node(node_id).sensors
            if sensor.kind == "position"
        }
        self._bounds_m = _bounds_m(site)
        self._look = np.zeros(1, LOOK)
        self._fits = np.zeros((site.tracking.max_tracks, 4))
        self._hearsay = tracks.bank.status["hearsay"][0]
        # When each sensor first and last heard an identity where it has no track.
        self._loose: dict[tuple[int, str], tuple[int, int]] = {}
        self._untracked: set[str] = set()
        self._starts: list[Records] = []

    def take(self, now_ns: int, message: Observations) -> tuple[Observations, list[Message], bool]:
        """Returns the rows that are left, what to tell the others, and whether a track began."""
        rows, named = message.rows, dict(message.identities)
        columns = rows[["sensor", "time_ns", "east_m", "north_m", "up_m", "class_index"]].tolist()
        fixes = {}
        for at, identity in sorted(named.items()):
            if not 0 <= at < len(rows) or not identity:
                continue
            *where, class_index = columns[at]
            fix = Fix._make([*where, identity, CLASS_NAMES.get(class_index, "")])
            if fix.sensor in self._receivers and not math.isnan(fix.east_m):
                fixes[at] = fix
            elif _measures_nothing(rows[at]) and 0 <= fix.sensor < len(self._site.sensors):
                self.roll.note(now_ns, self._unplaced(fix))
        if not fixes:
            return message, [], False
        out: list[Message] = []
        for _, scan in groupby(fixes.items(), key=lambda item: item[1][:2]):
            out += self._scan(now_ns, rows, list(scan))
        if began := bool(self._starts):
            # After the scans, so that no node meets such a track without knowing what it is.
            starts, self._starts = np.concatenate(self._starts), []
            out.append(TrackStarts(origin=self._node_id, starts=starts, seeds=NO_SEEDS))
        self.roll.count_untracked(len(self._untracked), self._flooded())
        kept = [at for at in range(len(rows)) if at not in fixes]
        identities = tuple((new, named[at]) for new, at in enumerate(kept) if at in named)
        return Observations(rows=rows[kept], identities=identities), out, began

    def forget(self, now_ns: int) -> None:
        if self._loose or self._untracked:
            self._loose = {k: v for k, v in self._loose.items() if v[1] > now_ns - MEMORY_NS}
            loose = {identity for _, identity in self._loose}
            self._untracked = {i for i in self._untracked & loose if not self._claims.rows(i)}
            self.roll.count_untracked(len(self._untracked), self._flooded())

    def _unplaced(self, fix: Fix) -> Broadcast:
        return Broadcast(
            sensor_id=self._site.sensors[fix.sensor].id,
            identity=fix.identity,
            kind="aircraft" if fix.kind == AIRCRAFT else "drone",
        )

    def _flooded(self) -> bool:
        return bool(self._hearsay[DRONE] + len(self._untracked) > FLOOD)

    def _scan(self, now_ns: int, rows: Records, scan: list[tuple[int, Fix]]) -> list[Contribution]:
        tracks, (sensor, time_ns, *_) = self._tracks, scan[0][1]
        sensor_id, reports, count = self._site.sensors[sensor].id, np.empty(len(scan), REPORT), 0
        tracks.note_relay(sensor)
        times_s = tracks.seconds(now_ns), tracks.seconds(time_ns)
        labels: dict[tuple[float, float], int] = {}  # one aircraft may send two identities
        claimed = []
        for at, fix in scan:
            label = labels.get((fix.east_m, fix.north_m))
            if not label:
                report = reports[count:]
                fits = read_broadcast(
                    tracks.bank, *times_s, rows[at:], report, self._look, self._fits
                )
                label = self._label(now_ns, fix, self._fits[:fits]) if fits >= 0 else 0
                if not label:
                    continue
                if self._only_names(label, fix):
                    report["weight"][0], self._look["noise"] = FLOOD_WEIGHT, 255 / FLOOD_WEIGHT
                give_broadcast(tracks.bank, report, self._look, label)
                labels[fix.east_m, fix.north_m], count = label, count + 1
            self._claims.add(label, fix.identity, sensor_id, time_ns)
            claimed.append((label, fix.identity))
        if not claimed or not self._site.neighbours[self._node_id]:
            return []
        contribution = Contribution(
            origin=self._node_id,
            sensor_id=sensor_id,
            time_ns=time_ns,
            rows=reports[: count * (self._site.tracking.fusion == "relay")],
            late_ms=max(now_ns - time_ns, 0) // 1_000_000,
            period_ms=int(tracks.bank.channels["slow_ms"][sensor]),
            identities=tuple(claimed[:MAX_BROADCASTS]),
        )
        return [contribution]

    def _only_names(self, label: int, fix: Fix) -> bool:
        """In a flood, invented drones lie on real tracks by chance, and must not steer them."""
        if not self._flooded() or identity_key(fix.identity) in self._listed:
            return False
        track = self._tracks.bank.tracks[self._tracks.roster.row(label)]
        return bool(not track["hearsay"] and not track["aloof"])

    def _label(self, now_ns: int, fix: Fix, fits: Array) -> int:
        """The label of its track, which may be new; or 0."""
        roster, claims, key = self._tracks.roster, self._claims, (fix.sensor, fix.identity)
        sensor_id, own = self._site.sensors[fix.sensor].id, claims.rows(fix.identity)
        period_s = float(self._tracks.bank.channels["period_s"][fix.sensor])
        overdue_ns = fix.time_ns - round(max(OVERDUE_SCANS * period_s, 1.5) * SECOND_NS)
        free, rivals_ns = [], []
        for _, place, d2, level_m in sorted(fits.tolist()):
            row = int(place)
            if row in own or (d2 < JOIN_D2 and level_m < JOIN_VAGUE_M):
                if rival := claims.rival(row, fix.identity, sensor_id, overdue_ns):
                    rivals_ns.append(rival.last_ns)
                elif row in own:
                    return roster.labels[row]
                else:
                    free.append(roster.labels[row])

        listed = identity_key(fix.identity) in self._listed
        first_ns, last_ns = self._loose.pop(key, (fix.time_ns, overdue_ns))
        # One stray fix is a glitch. Nor does a flood's one-off identity deserve a track.
        doubted = (own and last_ns <= overdue_ns) or (
            first_ns == fix.time_ns and fix.kind == DRONE and not listed and self._flooded()
        )
        label = 0
        if not doubted and free:
            label = free[0]
        # Until its rival is heard again, this may be that aircraft under a new name.
        elif not doubted and min(rivals_ns, default=first_ns) >= first_ns:
            label = self._start(now_ns, fix) if self._has_room(fix, own, listed) else 0
        if label:
            self._untracked.discard(fix.identity)
            return label
        self._counts["broadcasts_untracked"] += 1
        if len(self._loose) >= MAX_BROADCASTS:
            oldest = next(iter(self._loose))
            del self._loose[oldest]
            self._untracked.discard(oldest[1])
        self._loose[key] = fix.time_ns if own and doubted else first_ns, fix.time_ns
        if fix.kind == DRONE and not own:
            self._untracked.add(fix.identity)
        return 0

    def _has_room(self, fix: Fix, own: set[int], listed: bool) -> bool:
        most = self._site.tracking.max_tracks
        if len(own) >= MOST_PLACES or len(self._tracks.rows) >= most:
            return False
        share, near_m = ROOM[fix.kind]
        west_m, south_m, east_m, north_m = self._bounds_m
        away_m = max(
            west_m - fix.east_m, fix.east_m - east_m, south_m - fix.north_m, fix.north_m - north_m
        )
        return listed or bool(self._hearsay[fix.kind] < most * share / (1 + (away_m > near_m)))

    def _start(self, now_ns: int, fix: Fix) -> int:
        tracks, sensor = self._tracks, self._site.sensors[fix.sensor]
        level_m, speed_mps = self._look["sigma_m"][0], SPEED_SIGMA_MPS[fix.class_name]
        up = fix.up_m, level_m, CLIMB_SIGMA_MPS
        if math.isnan(fix.up_m):
            up = sensor.enu_m[2] + USUAL_HEIGHT_M, UNKNOWN_HEIGHT_SIGMA_M, UNKNOWN_CLIMB_SIGMA_MPS
        start = self._founder.from_fix(
            now_ns,
            fix.time_ns,
            fix.sensor,
            np.array([fix.east_m, fix.north_m, up[0], 0, 0, 0]),
            np.array([level_m, level_m, up[1], speed_mps, speed_mps, up[2]]),
            self._claims.labels(fix.identity),
        )
        if not tracks.take_starts(start, NO_SEEDS, tracks.seconds(now_ns)):
            return 0
        tracks.settle()
        self._starts.append(start)
        self._hearsay[fix.kind] += 1
        self._counts["births"] += 1
        return int(start["label"][0])


def _measures_nothing(row: Record) -> bool:
    return all(math.isnan(row[name]) for name in ("east_m", "azimuth_deg", "range_m", "tdoa_s"))


def _bounds_m(site: Site) -> list[float]:
    """West, south, east and north of all zones; or of the origin."""
    corners_m = [corner for zone in site.zones for corner in zone.polygon_m or ()]
    for zone in site.zones:
        if zone.centre_m and zone.radius_m:
            (east_m, north_m), radius_m = zone.centre_m, zone.radius_m
            corners_m += [(east_m + r, north_m + r) for r in (-radius_m, radius_m)]
    easts_m, norths_m = zip(*corners_m or [(0.0, 0.0)], strict=True)
    return [min(easts_m), min(norths_m), max(easts_m), max(norths_m)]
