"""`vedette detect` for a video."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.messages.sensing import CONDITION, blank_observations
from vedette.messages.twin import SensorTask
from vedette.sensor_ingest.source import Seen
from vedette.sensor_ingest.vision.exposure import FROZEN
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.labels import class_index
from vedette.sensor_ingest.vision.video import Cadence, open_recording
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.tables.observations import Recording
from vedette.tables.table import Tally

DAYLIGHT_LUX = 1000


def detect(
    site: Site, sensor: Sensor, path: Path, progress: Callable[[float], None], site_dir: Path
) -> Recording:
    index, task = site.sensor_index[sensor.id], SensorTask(sensor_id=sensor.id)
    try:
        eye = Eye(sensor, index, site_dir)
    except InputError as error:
        raise InputError(f"{site_dir}: sensor {sensor.id}: {error}") from None
    cadence, scans, lights, notes = Cadence(sensor.rate_hz), [], [], dict[str, str]()
    with open_recording(path) as video:
        for time_s, frame in video.timed():
            if not cadence.takes(time_s):
                continue
            time_ns = round(time_s * 1e6) * 1000
            look = eye.look(time_ns, video.picture(frame), task)
            if look.problem:
                left_out = "; frozen frames give no scans" * (look.problem == FROZEN)
                notes.setdefault(look.problem, f"at {time_s:.1f} s: {look.problem}{left_out}")
            if look.problem != FROZEN:
                scans.append(_rows(time_ns, index, look.seen))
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
    return Recording(np.concatenate(scans), conditions=conditions, tally=tally)


def _rows(time_ns: int, index: int, seen: list[Seen]) -> Records:
    rows = blank_observations(max(1, len(seen)))
    rows["time_ns"], rows["sensor"] = time_ns, index
    if seen:
        for name in ("azimuth_deg", "elevation_deg", "range_m", "sigma_deg", "confidence"):
            rows[name] = np.round([getattr(thing, name) for thing in seen], 4)
        rows["azimuth_deg"] %= 360
        rows["class_index"] = [class_index(thing.label) for thing in seen]
    return rows
