"""`vedette detect` for a video."""

from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vedette.errors import InputError
from vedette.messages.sensing import CONDITION
from vedette.messages.twin import SensorTask
from vedette.sensor_ingest.recorded import Scan, rows_of, stamp_ns
from vedette.sensor_ingest.vision.exposure import FROZEN
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.video import Cadence, open_recording
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.tables.observations import Recording
from vedette.tables.table import Tally

DAYLIGHT_LUX = 1000


def detect(
    site: Site, sensor: Sensor, path: Path, progress: Callable[[float], None], site_path: Path
) -> Recording:
    index, task = site.sensor_index[sensor.id], SensorTask(sensor_id=sensor.id)
    try:
        eye = Eye(sensor, index, site_path.parent)
    except InputError as error:
        raise InputError(f"{site_path}: sensor {sensor.id}: {error}") from None
    cadence, lights, notes = Cadence(sensor.rate_hz), [], dict[str, str]()
    scans, problem = list[Scan](), ""
    with open_recording(path) as video:
        for time_s, frame in video.timed():
            if not cadence.takes(time_s):
                continue
            time_ns = stamp_ns(time_s)
            look = eye.look(time_ns, video.picture(frame), task)
            scans.append((time_s, look.seen))
            if look.problem:
                # A fault shows only once it has lasted, so at first it reaches back to its start.
                since_s = time_s - sensor.seeing.frozen_s * (look.problem != problem)
                _withdraw(scans, since_s, look.problem)
                note = f"from {since_s:.1f} s, {look.problem}; it is not written as an empty sky"
                notes.setdefault(look.problem, note)
            problem = look.problem
            if look.light:
                lights.append((time_ns, np.nan, look.light.lux, index, look.light.backlit))
            progress(time_s / (video.duration_s or np.inf))
    if not scans:
        raise InputError(f"{path}: none of its frames can be decoded")
    if video.damaged:
        notes["damaged"] = f"{video.damaged:,} damaged frames were left out"
    if video.packets_read < video.stated_frames - 2:
        notes["cut"] = f"it is cut short: {video.packets_read:,} of {video.stated_frames:,} frames"
    conditions = np.array(lights, CONDITION)
    if (conditions["light_lux"] >= DAYLIGHT_LUX).all() and not conditions["backlit"].any():
        conditions = conditions[:0]  # good light is what a replay assumes
    tally = Tally(str(path), notes=tuple(notes.values()))
    return Recording(rows_of(scans, index), conditions=conditions, tally=tally)


def _withdraw(scans: list[Scan], since_s: float, problem: str) -> None:
    """A blind camera's empty scans would say that it looked. A frozen one's bearings are stale."""
    first = bisect_left(scans, since_s, lo=1, key=lambda scan: scan[0])
    scans[first:] = [scan for scan in scans[first:] if scan[1] and problem != FROZEN]
