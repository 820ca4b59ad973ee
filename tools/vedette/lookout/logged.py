"""A scout's poses from the flight log beside a video."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette.errors import InputError
from vedette.lookout.poses import Poses, attitude
from vedette.site.model import Site
from vedette.site.risk import ScoutCamera
from vedette.survey.flight_log import read_columns, read_flight_log
from vedette.tables.cells import NO_TIME

# Heading, pitch and roll, as the table reader folds them: our own, Airdata's, and DJI's.
ANGLES = {
    "fixed": (
        ("heading_deg", "pitch_deg", "roll_deg"),
        ("compass_heading_degrees", "pitch_degrees", "roll_degrees"),
        ("osd_yaw", "osd_pitch", "osd_roll"),
    ),
    "gimbal": (
        ("gimbal_heading_deg", "gimbal_pitch_deg", "gimbal_roll_deg"),
        ("gimbal_heading_degrees", "gimbal_pitch_degrees", "gimbal_roll_degrees"),
        ("gimbal_yaw", "gimbal_pitch", "gimbal_roll"),
    ),
}
SATELLITES, LEAST_SATELLITES = ("satellites", "osd_gpsnum"), 5


class Flight(NamedTuple):
    poses: Poses
    from_ns: int
    until_ns: int
    remarks: list[str]


def read_flight(path: Path, site: Site, camera: ScoutCamera) -> Flight:
    log, choices = read_flight_log(path, site), ANGLES[camera.mount]
    lack = InputError(f"{path}: a {camera.mount} camera's log needs {', '.join(choices[0])}")
    if path.suffix.lower() == ".gpx":
        raise lack
    if not log.dated:
        raise InputError(f"{path}: it has no dates, and a node needs to know when a look was")
    if len(log.paths.names) > 1:
        raise InputError(f"{path}: it holds {len(log.paths.names)} flights; give the scout's alone")
    if log.datum == "sea" and site.origin.geoid_separation_m is None:
        cause = "its heights are above sea level, so the site's `origin` needs geoid_separation_m"
        raise InputError(f"{path}: {cause}")
    # A wrong height clears cells that were out of view or range, so no guess at one will do.
    places_m = log.paths.position_m - (0, 0, log.raised_m)
    if log.raised_m > 0 and log.datum != "ellipsoid":
        cause = f"its heights go down to an `up` of {places_m[:, 2].min():,.0f} m"
        raise InputError(f"{path}: {cause}; give height_m, above the WGS 84 ellipsoid")
    table, times_ns = read_columns(path, [*SATELLITES, *(n for names in choices for n in names)])
    table.refuse_if_all_rejected()
    columns = table.columns
    if not (names := next((n for n in choices if columns.keys() >= set(n)), None)):
        raise lack
    degrees = np.column_stack([columns[name] for name in names])
    known = table.good & (times_ns != NO_TIME) & (abs(degrees) <= 360).all(axis=1)
    if not known.any():
        raise lack
    # With no fix, a logger goes on writing its last place.
    lost_ns = [times_ns[columns[n] < LEAST_SATELLITES] for n in SATELLITES if n in columns]
    fixed = ~np.isin(log.paths.time_ns, np.concatenate([[NO_TIME], *lost_ns]))
    poses = Poses(camera)
    poses.places.fill(log.paths.time_ns[fixed], places_m[fixed])
    poses.attitudes.fill(times_ns[known], attitude(degrees[known]).as_quat())
    timed_ns = times_ns[times_ns != NO_TIME]
    return Flight(poses, int(timed_ns.min()), int(timed_ns.max()), log.remarks)
