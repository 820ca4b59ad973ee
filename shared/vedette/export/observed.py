"""Turns what a node heard, from its own sensors and from other nodes, into one recording."""

from collections import defaultdict

import numpy as np

from vedette import wire
from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import REPORT, Contribution
from vedette.messages.sensing import CONDITION, OBSERVATION, Conditions, Observations
from vedette.record.store import Record, Settings
from vedette.site.model import Site
from vedette.tables.observations import Recording

# The record is indexed by arrival. Weather is reported seldom, and observations can come late.
EARLIER_NS = 600 * SECOND_NS
LATER_NS = 30 * SECOND_NS
SCANS_AT_ONCE = 4096


class _Rows:
    def __init__(self) -> None:
        self.packed = bytearray()
        self.identities: dict[int, str] = {}

    def add(self, rows: Records, identities: dict[int, str]) -> None:
        start = len(self.packed) // OBSERVATION.itemsize
        self.identities |= {start + row: identity for row, identity in identities.items()}
        self.packed += rows.tobytes()

    def add_scans(self, site: Site, scans: list[Contribution]) -> None:
        """Of one sensor, together: converting each alone would take ten times as long."""
        reports = np.frombuffer(b"".join(scan.rows.tobytes() for scan in scans), REPORT)
        rows = scans[0].model_copy(update={"rows": reports}).observations(site.sensor_index)
        rows["time_ns"] = np.repeat([s.time_ns for s in scans], [len(s.rows) for s in scans])
        identities, start = {}, 0
        for scan in scans:
            for label, identity in scan.identities:
                for row in np.flatnonzero(scan.rows["label"] == label).tolist():
                    identities[start + row] = identity
            start += len(scan.rows)
        self.add(rows, identities)
        scans.clear()


def read_observed(record: Record, settings: Settings, span_ns: tuple[int, int]) -> Recording:
    site, (from_ns, until_ns) = settings.site, span_ns
    gathered = _Rows()
    waiting: dict[tuple[str, str], list[Contribution]] = defaultdict(list)
    weather: dict[tuple[int, str], Conditions] = {}
    for packet in record.parts(
        "observations", (from_ns - EARLIER_NS, until_ns + LATER_NS), settings.id
    ):
        match message := wire.decode(packet):
            case Observations():
                gathered.add(message.rows, dict(message.identities))
            case Contribution() if message.sensor_id in site.sensor_index:
                scans = waiting[message.sensor_id, message.reference_id]
                scans.append(message)
                if len(scans) == SCANS_AT_ONCE:
                    gathered.add_scans(site, scans)
            case Conditions() if message.time_ns <= until_ns and message.origin in site.neighbours:
                weather[max(message.time_ns, from_ns), message.origin] = message
    for scans in filter(None, waiting.values()):
        gathered.add_scans(site, scans)

    rows = np.frombuffer(gathered.packed, OBSERVATION)
    order = np.lexsort((rows["sensor"], rows["time_ns"]))
    order = order[(rows["time_ns"][order] >= from_ns) & (rows["time_ns"][order] <= until_ns)]
    claimed = np.flatnonzero(np.isin(order, list(gathered.identities))).tolist()
    conditions = [
        row for (time_ns, _), told in sorted(weather.items()) for row in _rows(site, time_ns, told)
    ]
    return Recording(
        rows[order],
        {row: gathered.identities[order[row]] for row in claimed},
        conditions=np.array(conditions, CONDITION),
    )


def _rows(site: Site, time_ns: int, told: Conditions) -> list[tuple[object, ...]]:
    """A table gives the weather by sensor, so the node's first speaks for its wind and light."""
    levels = [np.nan if level is None else level for level in (told.wind_mps, told.light_lux)]
    rows: list[tuple[object, ...]] = []
    for sensor in site.node(told.origin).sensors:
        backlit = int(sensor.id in told.backlit) if sensor.kind == "camera" else -1
        if backlit >= 0 or not rows:
            given = [np.nan, np.nan] if rows else levels
            rows.append((time_ns, *given, site.sensor_index[sensor.id], backlit))
    return rows
