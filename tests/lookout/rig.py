"""A scout that drives east at 2 m/s with a camera that looks straight up, at a level 12 m above."""

from pathlib import Path

import numpy as np

from tests.footage import picture
from tests.meshes import make_site
from vedette.lookout.poses import attitude
from vedette.lookout.watch import Watch
from vedette.scouting.reports import blank_reports

START_NS, STEP_NS = 1_800_000_000 * 10**9, 10**9 // 5
SIZE, FOCAL_PX = (320, 256), 160 / np.tan(np.radians(15))
CAMERA = {"fov_deg": 30, "mount": "fixed", "pitch_deg": 90, "error_m": 0.1, "error_deg": 0.5}


def scout_site(grid=None, camera=None, **sections):
    grid = {"extent_m": [0, -6, 30, 6], "cell_m": 2, "target_up_m": 12, **(grid or {})}
    scout = {"id": "car", "link_kbps": 1000, "camera": CAMERA | (camera or {})}
    return make_site("line", 1, risk_map=grid, scouts=[scout], **sections)


def east_m(step):
    return 3 + 0.4 * step


def view(step, drone_m=None):
    """It heads east, so the picture's right is south, and its bottom is east."""
    offsets = [(-drone_m[1], drone_m[0] - east_m(step))] if drone_m else []
    pixels = [np.divide(SIZE, 2) + FOCAL_PX * np.array(each) / 12 for each in offsets]
    return picture(pixels, SIZE, span_px=0.35 * FOCAL_PX / 12, seed=step)


def drive(pictures, site=None, fixes=None, attitudes=None):
    """The reports, and the account. `fixes` and `attitudes` are the steps that have one."""
    site, reports, steps = site or scout_site(), [blank_reports(0)], range(-1, len(pictures) + 1)
    watch = Watch(site, site.scouts[0], Path("site.yaml"), reports.append)
    for step in steps if fixes is None else fixes:
        watch.poses.places.add(START_NS + step * STEP_NS, np.array([east_m(step), 0, 0]))
    for step in steps if attitudes is None else attitudes:
        watch.poses.attitudes.add(START_NS + step * STEP_NS, attitude((90, 0, 0)).as_quat())
    for step, each in enumerate(pictures):
        watch.take(START_NS + step * STEP_NS, each)
    watch.finish()
    return np.concatenate(reports), watch.account()


def cleared(reports):
    return set(reports[reports["found"] == 0][["east_m", "north_m"]].tolist())
