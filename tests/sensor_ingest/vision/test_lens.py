import cv2
import numpy as np
import pytest

from tests.footage import pixel_of
from tests.sensor_ingest.vision.rig import camera
from vedette.errors import InputError
from vedette.sensor_ingest.vision.lens import Lens, bearings_deg, check_lens, ray_of

LENSES = [
    (40, {}),
    (80, {"distortion": (-0.25, 0.08, 0.001, -0.002), "centre": (0.47, 0.52)}),
    (190, {"lens": "fisheye", "distortion": (-0.02, 0.001)}),
]


@pytest.mark.parametrize("bearing", [(0, 0), (15, 10), (345, -8)])
def test_right_is_clockwise_and_up_is_positive(bearing):
    pixel = pixel_of(*bearing, 40, (640, 512))
    found = bearings_deg(Lens(camera(), 640, 512).rays(np.array([pixel])))
    assert np.ravel(found) == pytest.approx(bearing, abs=1e-6)


@pytest.mark.parametrize(("fov_deg", "seeing"), LENSES)
def test_edges_are_fov_apart_and_rays_come_back_to_their_pixels(fov_deg, seeing):
    lens = Lens(camera(fov_deg=fov_deg, seeing=seeing), 640, 360)
    row = 360 * seeing.get("centre", (0.5, 0.5))[1]
    left, right = bearings_deg(lens.rays(np.array([(0, row), (640, row)])))[0]
    assert (right - left) % 360 == pytest.approx(fov_deg, abs=0.02)
    pixels = np.random.default_rng(0).uniform(1, (639, 359), (200, 2))
    assert lens.pixels(lens.rays(pixels)) == pytest.approx(pixels, abs=0.02)
    assert np.isnan(lens.pixels(np.array([ray_of(180, 3), ray_of(130, 0)]))).all()


def test_a_fisheye_takes_opencvs_coefficients():
    terms = (-0.03, 0.004, -0.001, 0.0002)
    lens = Lens(camera(fov_deg=150, seeing={"lens": "fisheye", "distortion": terms}), 640, 480)
    matrix = np.array([(lens.focal_px, 0, 320), (0, lens.focal_px, 240), (0, 0, 1)])
    right, ahead, up = ray = ray_of(50, 20)
    theirs = cv2.fisheye.distortPoints(np.array([[(right, -up)]]) / ahead, matrix, np.array(terms))
    assert lens.pixels(ray[None]) == pytest.approx(theirs[0])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"fov_deg": None}, "give fov_deg"),
        ({"fov_deg": 180}, "fisheye"),
        ({"seeing": {"stereo": True}}, "needs baseline_m"),
        ({"fov_deg": 120, "seeing": {"distortion": (-0.5,)}}, "folds"),
    ],
)
def test_a_lens_that_cannot_be_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        check_lens(camera(**keys))
