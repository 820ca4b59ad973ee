"""What `vedette detect` writes of a recording's scans, whether of sound or of pictures."""

from collections.abc import Iterable

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import CLASSES, blank_observations
from vedette.sensor_ingest.source import Seen

Scan = tuple[float, list[Seen]]  # with its time in seconds


def stamp_ns(time_s: float) -> int:
    """To the microsecond."""
    return round(time_s * 1e6) * (SECOND_NS // 10**6)


def rows_of(scans: Iterable[Scan], sensor_index: int) -> Records:
    """An empty scan is one row, which says that the sensor looked."""
    found = [(stamp_ns(time_s), thing) for time_s, seen in scans for thing in seen or [Seen()]]
    rows = blank_observations(len(found))
    rows["time_ns"], rows["sensor"] = [time_ns for time_ns, _ in found], sensor_index
    for name in ("azimuth_deg", "elevation_deg", "range_m", "sigma_deg", "confidence"):
        rows[name] = np.round([getattr(thing, name) for _, thing in found], 4)
    rows["azimuth_deg"] %= 360
    rows["class_index"] = [CLASSES.index(thing.label) if thing.label else -1 for _, thing in found]
    return rows
