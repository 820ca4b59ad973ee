"""The ways in which looks reach the tracks: from this node's sensors, and from other nodes."""

from collections import Counter

import numpy as np

from vedette.arrays import Ints, Records
from vedette.estimator.absorb import take_reports
from vedette.estimator.associate import take_scans
from vedette.estimator.channels import channel_names
from vedette.estimator.claims import Claims
from vedette.estimator.track_list import TrackList
from vedette.messages.base import Message
from vedette.messages.fusion import REPORT, Contribution
from vedette.messages.picture import Impaired
from vedette.messages.sensing import Observations
from vedette.site.model import Site

MAX_WAITING = 256
DROPS = ("too_old", "too_new", "unusable", "implausible", "shed")
MISTIMED_SHARE = 0.3


class Inlet:
    def __init__(self, site: Site, node_id: str, tracks: TrackList, counts: Counter[str]) -> None:
        self._node_id, self._tracks, self._counts = node_id, tracks, counts
        self.claims = Claims(tracks.roster, counts)
        self.names = channel_names(site)
        self._ids = [sensor.id for sensor in site.sensors]
        self._channels = {
            (site.sensor_nodes[site.sensor_index[name[0]]], *name): index
            for index, name in enumerate(self.names)
        }
        self._receivers = {i for i, sensor in enumerate(site.sensors) if sensor.kind == "position"}
        self._alone = not site.neighbours[node_id]
        self._relays = site.tracking.fusion == "relay"
        self._crowded = tracks.bank.status["crowded"]
        self._slow_ms = tracks.bank.channels["slow_ms"]
        self._told_db = tracks.bank.channels["told_db"]
        self._heard_db: list[tuple[int, ...]] = [()] * len(self.names)
        self._drops = tracks.bank.status[list(DROPS)]
        self._counted: object = None
        self.count_drops()
        self._reports: list[bytes] = []
        self._scans: list[float] = []

    def hold(self, now_ns: int, scan: Contribution) -> bool:
        """Keeps another node's scan until something reads the tracks. False if it is time to."""
        channel = self._channels.get((scan.origin, scan.sensor_id, scan.reference_id))
        if channel is None:
            self._counts["contributions_from_unknown_sensors"] += 1
            return True
        if scan.noisier_db != self._heard_db[channel]:
            self._heard_db[channel] = scan.noisier_db
            self._told_db[channel] = (*scan.noisier_db, 0, 0, 0)[:3]
        self._reports.append(scan.rows.tobytes())
        scan_s = self._tracks.seconds(scan.time_ns)
        self._scans += channel, scan_s, len(scan.rows), scan.late_ms / 1e3, scan.period_ms / 1e3
        if scan.identities and channel in self._receivers:
            self._tracks.note_relay(channel)
        for label, identity in scan.identities:
            self.claims.add(label, identity, scan.sensor_id, min(scan.time_ns, now_ns))
        return len(self._reports) < MAX_WAITING

    def drain(self, now_ns: int) -> float:
        """Applies all the held scans in one kernel call. Returns the time as kernels count it."""
        now_s = self._tracks.seconds(now_ns)
        if self._scans:
            reports = np.frombuffer(b"".join(self._reports), REPORT)
            take_reports(self._tracks.bank, now_s, reports, np.array(self._scans))
            self._reports, self._scans = [], []
        if self._crowded[0]:
            self._tracks.make_room()
        return now_s

    def observe(self, now_ns: int, message: Observations) -> list[Message]:
        """Associates this node's scans. Returns their contributions."""
        now_s, rows, identities = self.drain(now_ns), message.rows, dict(message.identities)
        if len(self.names) > len(self._ids):
            rows = self._with_pairs(rows, identities)
        reports, notes = np.empty(len(rows), REPORT), np.empty((len(rows), 2), np.int64)
        count = take_scans(self._tracks.bank, now_s, self._tracks.epoch_ns, rows, reports, notes)
        if count < len(rows):
            self.count_drops()
        out: list[Message] = []
        start = 0
        while start < count and (identities or not self._alone):
            source, end = notes[start].tolist()
            time_ns, channel = int(rows["time_ns"][source]), rows["sensor"][source]
            (sensor_id, reference_id), scan = self.names[channel], reports[start:end]
            claimed = _claimed(scan, notes[start:end], identities) if identities else ()
            for label, identity in claimed:
                self.claims.add(label, identity, sensor_id, time_ns)
            if not self._relays:
                scan = scan[scan["label"] < 0]
            if len(scan) or claimed:
                out.append(
                    Contribution(
                        origin=self._node_id,
                        sensor_id=sensor_id,
                        time_ns=time_ns,
                        rows=scan,
                        late_ms=max(now_ns - time_ns, 0) // 1_000_000,
                        period_ms=int(self._slow_ms[channel]),
                        reference_id=reference_id,
                        identities=claimed,
                        noisier_db=tuple(self._told_db[channel].tobytes().rstrip(b"\0")),
                    )
                )
            start = end
        return out

    def count_drops(self) -> None:
        if (drops := self._drops.item()) != self._counted:
            self._counted = drops
            for name, count in zip(DROPS, drops, strict=True):
                self._counts[f"observations_{name}"] = count

    def impairments(self) -> list[Impaired]:
        """This node's sensors that have had reports thrown away since the last call."""
        channels, out = self._tracks.bank.channels, []
        for index in (channels["shedding"] | (channels["late_s"] != 0)).nonzero()[0]:
            channel, sensor_id = channels[index], self.names[index][0]
            if channel["shedding"]:
                out.append(Impaired(sensor_id=sensor_id, cause="flooded"))
            elif channel["own"] and channel["mistimed"] > MISTIMED_SHARE:
                out.append(
                    Impaired(sensor_id=sensor_id, cause="mistimed", late_s=channel["late_s"])
                )
            channel["shedding"] = channel["late_s"] = 0
        return out

    def _with_pairs(self, rows: Records, identities: dict[int, str]) -> Records:
        """Repeats each row that has a time difference, under the channel of its two sensors."""
        paired = np.flatnonzero(rows["reference"] >= 0)
        if not len(paired):
            return rows
        extra = rows[paired]
        extra["sensor"] = [
            self._channels.get((self._node_id, self._ids[sensor], self._ids[reference]), -1)
            for sensor, reference in extra[["sensor", "reference"]].tolist()
        ]
        order = np.lexsort((extra["sensor"], extra["time_ns"]))
        for at, row in enumerate(paired[order].tolist()):
            if row in identities:
                identities[len(rows) + at] = identities[row]
        return np.concatenate([rows, extra[order]])


def _claimed(scan: Records, notes: Ints, identities: dict[int, str]) -> tuple[tuple[int, str], ...]:
    pairs = zip(scan["label"].tolist(), notes[:, 0].tolist(), strict=True)
    return tuple(
        (label, identities[row]) for label, row in pairs if label > 0 and row in identities
    )
