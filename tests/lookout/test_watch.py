"""What a scout's camera may claim, with the shipped detector on rendered pictures."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.footage import picture, write_video
from tests.lookout.rig import START_NS, cleared, drive, scout_site, view
from vedette.lookout.poses import Pose, attitude
from vedette.lookout.shots import LEAST_SPAN_PX, SHIPPED_CLUTTER, Shooter, Shot, Thing
from vedette.lookout.sweep import Sweep
from vedette.sensor_ingest.mounting import Mounting
from vedette.sensor_ingest.vision.lens import Lens, ray_of
from vedette.sensor_ingest.vision.video import open_recording

SKY = [view(step) for step in range(30)]


def lanes(*easts_m):
    return {(east_m, north_m) for east_m in easts_m for north_m in (-1, 1)}


def test_a_drone_is_placed_once_and_only_whole_cells_without_it_are_cleared():
    reports, account = drive([view(step, (9, 1)) for step in range(30)])
    [find] = reports[reports["found"] > 0]
    assert (find["east_m"], find["north_m"]) == pytest.approx((9, 1), abs=0.1)
    assert lanes(3, 5) | {(11, -1)} <= cleared(reports) <= lanes(3, 5, 7, 9, 11) - {(9, 1)}
    assert not reports["radius_m"][reports["found"] == 0].any()
    assert account.startswith("30 pictures, to a range of 17 m. Finds: 1.")


def test_a_thing_in_one_picture_is_no_find_but_its_cell_is_not_cleared():
    reports, _ = drive([*SKY[:10], view(10, (9, 1)), *SKY[11:]])
    assert not reports["found"].any() and (9, 1) not in cleared(reports)


@pytest.mark.parametrize(
    ("lack", "why"), [("fixes", "no fresh 3D fix"), ("attitudes", "attitude was missing or stale")]
)
def test_nothing_is_cleared_once_a_fix_or_the_attitude_stops(lack, why):
    reports, account = drive(SKY, **{lack: [*range(-1, 6), 30]})
    assert cleared(reports) == lanes(3, 5) and why in account


def _recompressed(pictures, tmp_path):
    with open_recording(write_video(tmp_path / "v.mp4", pictures, 5, g="10")) as video:
        return [video.picture(frame) for _, frame in video.timed()]


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda _: SKY[12], "frozen"),
        (lambda sky: sky // 16, "black"),
        (lambda sky: sky // 5, "dark"),
        (
            lambda sky: sky + np.random.default_rng(0).integers(40, size=(256, 320, 1), dtype="u1"),
            "busy",
        ),
    ],
)
def test_nothing_is_cleared_by_pictures_in_which_a_drone_would_be_missed(spoil, why, tmp_path):
    reports, account = drive(_recompressed([*SKY[:13], *map(spoil, SKY[13:])], tmp_path))
    assert lanes(3) <= cleared(reports) <= lanes(3, 5, 7) and why in account


def test_nothing_is_cleared_out_of_range_or_behind_an_obstacle():
    assert not cleared(drive(SKY[:12], scout_site(camera={"target_up_m": 18}))[0])
    wall = {"polygon_m": [[0, 0.5], [30, 0.5]], "top_m": 8}
    assert cleared(drive(SKY[:14], scout_site(obstacles=[wall]))[0]) == {(3, -1), (5, -1)}


@pytest.mark.parametrize("seed", range(12))
def test_every_point_of_a_cleared_cell_is_in_the_picture_and_no_such_cell_is_left_out(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform((-180, -90, -40), (180, -30, 40))
    keys = dict(zip(("heading_deg", "pitch_deg", "roll_deg"), angles.tolist(), strict=True))
    exact = {"fov_deg": 70, "error_m": 0, "error_deg": 0, "target_up_m": 0}
    site = scout_site({"extent_m": [-60, -60, 60, 60], "cell_m": 5}, exact)
    camera = site.scouts[0].camera
    sensor, place_m = camera.sensor("car"), np.array([1.0, 2.0, 25.0])
    shot = Shot(START_NS, [], Lens(sensor, 640, 480), 50, np.zeros((31, 41), int), False, "")
    seen = shot, Pose(place_m, attitude(angles))
    got = cleared(Sweep(site, camera).empties(seen, seen))

    turn = Mounting(sensor.model_copy(update=keys)).turn
    axes = np.array([ray_of(*turn(*axis)) for axis in ((90, 0), (0, 0), (0, 90))])
    half = np.tan(np.radians(35))

    def shows(east_m, north_m):
        right, ahead, up = offset_m = axes @ ((east_m, north_m, 0) - place_m)
        return abs(right) < half * ahead > abs(up) / 0.75 and np.linalg.norm(offset_m) <= 50

    centres_m, edges_m = np.arange(-57.5, 60, 5).tolist(), (-2.5, 2.5)
    assert got and got == {
        (x, y)
        for x in centres_m
        for y in centres_m
        if all(shows(x + right, y + up) for right in edges_m for up in edges_m)
    }


def test_a_thing_in_the_first_picture_keeps_its_cell_from_being_cleared():
    assert (3, 1) in cleared(drive(SKY[:12])[0])
    assert (3, 1) not in cleared(drive([view(0, (3, 1)), *SKY[1:12]])[0])


def looking_down(things=(), error_m=0, **sections):
    """The cells that are cleared from 25 m above the middle of the grid."""
    keys = {"fov_deg": 90, "error_m": error_m, "error_deg": 0, "target_up_m": 0}
    site = scout_site({"extent_m": [-10, -10, 10, 10], "cell_m": 1}, keys, **sections)
    sweep, lens = (
        Sweep(site, site.scouts[0].camera),
        Lens(site.scouts[0].camera.sensor("c"), 64, 64),
    )
    shot = Shot(START_NS, things, lens, 50, np.zeros((5, 5), int), False, "")
    seen = shot, Pose(np.array([0.2, 0.2, 25]), attitude((0, -90, 0)))
    sweep.withhold(seen)
    return cleared(sweep.empties(seen, seen))


def test_no_cell_is_cleared_within_the_error_of_a_thing():
    bird = Thing(np.array([0.0, 1, 0]), np.nan, 25, "bird", 1, False)
    withheld = looking_down(error_m=4) - looking_down([bird], error_m=4)
    assert withheld == {(x + 0.5, y + 0.5) for x in range(-4, 5) for y in range(-4, 5)}


def test_nothing_under_a_roof_is_cleared_from_above():
    hangar = {"polygon_m": [[-5, -5], [5, -5], [5, 5], [-5, 5]], "top_m": 5}
    got = looking_down(obstacles=[hangar])
    assert (8.5, 0.5) in got and all(max(map(abs, cell)) > 5 for cell in got)


def ground(seed, clutter):
    """Grey, with detail of every size."""
    rng = np.random.default_rng(seed)
    layers = (rng.normal(size=(256 // side + 1, 320 // side + 1)) for side in (2, 6, 20, 60))
    rough = sum(cv2.resize(each, (320, 256), interpolation=cv2.INTER_CUBIC) for each in layers)
    return 130 + rough[..., None].repeat(3, 2) * clutter / (rough - cv2.blur(rough, (17, 17))).std()


def test_the_shipped_detector_mostly_finds_a_drone_at_the_limits_that_are_claimed_for_it():
    camera, hits = scout_site().scouts[0].camera, 0
    shooter = Shooter(camera, 100, Path())
    for seed in range(30):
        sky = picture(seed=seed).astype(float)
        cover = (sky - picture([(60 + 7 * seed, 128)], span_px=LEAST_SPAN_PX, seed=seed)) / (
            sky - 40
        )
        behind = ground(seed, 0.75 * SHIPPED_CLUTTER)  # so that its roughest patches just pass
        shot = shooter.shoot(seed * 10**10, (behind + cover * (40 - behind)).astype("u1"))
        hits += any(t.label in ("drone", "") and not t.in_clutter for t in shot.things)
    assert hits >= 21


def test_a_wood_gives_neither_finds_nor_empty_cells():
    wood = np.clip(ground(3, 30), 0, 255).astype("u1")
    reports, account = drive([np.roll(wood, -20 * step, 0) for step in range(12)])
    assert not len(reports) and "too busy" in account


def test_a_drone_in_a_frozen_picture_is_not_carried_along(tmp_path):
    reports, _ = drive(_recompressed([view(min(step, 8), (7, 1)) for step in range(40)], tmp_path))
    assert reports["east_m"][reports["found"] > 0].max() < 9
