"""Reads observations to align by, which at a live site come from `vedette export`.

An export's are already mounted and on the site's clock. Taken for raw ones, they would have every
sensor's mounting "corrected" to zero, so the settings that were in force are taken off again.
"""

from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.export.replayable import export_version, levelled
from vedette.sensing.sight import angles_rad, direction
from vedette.sensor_ingest.mounting import turned_deg
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.survey.aligning import names_north
from vedette.survey.looks import axes
from vedette.tables.observations import Recording, read_observations
from vedette.tables.rules import clock_offsets_ns


def read_raw(path: Path, site: Site) -> Recording:
    """Observations as the sensors gave them."""
    if not export_version(path.parent):
        return read_observations(path, site)
    then = load_site(path.with_name("settings.yaml"))
    level = levelled(then)
    if list(map(_mounting, site.sensors)) == list(map(_mounting, level.sensors)):
        then = level  # the export's own site, which suits its table as it is
    recording = read_observations(path, levelled(site))
    rows, offsets_ns = recording.rows, clock_offsets_ns(then)
    for index, sensor in enumerate(site.sensors):
        if (at := then.sensor_index.get(sensor.id)) is None:
            continue
        own, was = rows[rows["sensor"] == index], then.sensors[at]
        own["time_ns"] -= offsets_ns[at]
        own["azimuth_deg"] += level.sensors[at].heading_deg
        if names_north(sensor):  # its mounting was never applied, but the solver will apply it
            own["azimuth_deg"] += _offset_deg(sensor) - _offset_deg(was)
            was = sensor
        _unmount(own, was)
        rows[rows["sensor"] == index] = own
    return recording


def _mounting(sensor: Sensor) -> tuple[float, ...]:
    return turned_deg(sensor), sensor.pitch_deg, sensor.roll_deg, sensor.clock_offset_s


def _offset_deg(sensor: Sensor) -> float:
    return turned_deg(sensor) - sensor.heading_deg


def _unmount(rows: Records, sensor: Sensor) -> None:
    turn, flat = axes(np.array(_mounting(sensor)[:3])), np.isnan(rows["elevation_deg"])
    rays = direction(*np.radians([rows["azimuth_deg"], np.nan_to_num(rows["elevation_deg"])]))
    rays[flat, 2] = -rays[flat, :2] @ turn[:2, 2] / turn[2, 2]  # into the sensor's own plane
    azimuth_deg, elevation_deg = np.degrees(angles_rad(rays @ turn))
    rows["azimuth_deg"] = azimuth_deg % 360
    rows["elevation_deg"] = np.where(flat, np.nan, elevation_deg)
