"""The shipped models, on rendered pictures."""

import cv2
import numpy as np
import pytest

from tests.footage import picture, pixel_of
from tests.sensor_ingest.vision.rig import TASK, camera, watch
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Tracks
from vedette.sensor_ingest.vision import stereo
from vedette.sensor_ingest.vision.cues import Cues
from vedette.sensor_ingest.vision.exposure import light_of
from vedette.sensor_ingest.vision.lens import Lens, ray_of

SIZE = (320, 256)


def tracks_at(place_m, velocity_mps=(0, 0, 0), sensor=1):
    rows, support = np.zeros(1, TRACK), np.zeros(1, SUPPORT)
    rows["state"][0, :6], support["sensor"] = (*place_m, *velocity_mps), sensor
    return Tracks(time_ns=0, tracks=rows, support=support, strays=np.zeros(0, STRAY))


@pytest.mark.parametrize(
    ("size", "span_px", "thermal"),
    [
        (SIZE, 14, True),
        ((641, 483), 24, False),
        ((1280, 720), 120, False),
        ((2304, 1296), 30, False),
    ],
)
def test_a_drone_is_found_once_in_its_place_at_any_size(size, span_px, thermal):
    place = pixel_of(11, 6, 40, size)
    [look] = watch([picture([place], size, span_px, thermal=thermal)])
    [seen] = look.seen
    assert seen.label == "drone"
    assert np.hypot(*(look.boxes[0, :2] - place)) < 1 + 0.06 * span_px
    assert (seen.azimuth_deg, seen.elevation_deg) == pytest.approx((11, 6), abs=0.25)


def test_a_shaking_camera_loses_nothing_and_an_empty_sky_shows_nothing():
    wide = picture([(200, 170)], (420, 356))
    corners = np.random.default_rng(0).integers(100, size=(10, 2))
    looks = watch(wide[y : y + 256, x : x + 320] for x, y in corners)
    assert np.concatenate([look.boxes[:, :2] for look in looks]) == pytest.approx(
        (200, 170) - corners, abs=2
    )
    assert not any(look.seen for look in watch(picture(seed=at) for at in range(10)))


def test_what_the_edge_cuts_is_not_reported_until_it_is_in_view():
    looks = watch(picture([(x, 100)], span_px=40, seed=x) for x in (4, 5, 40, 42, 44, 46))
    assert [len(look.seen) for look in (*looks[:2], looks[-1])] == [0, 0, 1]


@pytest.mark.parametrize("text", ["CAM 1", "2027-01-02 19:40:06", "PTZ 04"])
@pytest.mark.parametrize(("size", "tone"), [(0.4, 255), (0.6, 0), (1, 255)])
def test_a_cameras_caption_is_not_reported_and_hides_no_drone(text, size, tone):
    frame = picture([(200, 170)], (400, 256))
    cv2.putText(frame, text, (30, 50), cv2.FONT_HERSHEY_SIMPLEX, size, (tone,) * 3, 2)
    [look] = watch([frame])
    assert look.boxes[:, :2] == pytest.approx(np.array([(200, 170)]), abs=2)


def test_the_follower_carries_a_drone_between_searches_and_lets_go_when_it_leaves():
    path = [(60 + 5 * at, 120 + 15 * np.sin(at / 4)) for at in range(14)]
    frames = [picture(path[at : at + 1], seed=at) for at in range(17)]
    looks = watch(frames, seeing={"search_hz": 1})
    assert np.concatenate([look.boxes[:, :2] for look in looks[:14]]) == pytest.approx(
        np.array(path), abs=2
    )
    assert not any(look.seen for look in looks[14:])


def test_a_cue_finds_a_drone_before_the_next_search_unless_it_is_the_cameras_own():
    frames = [picture(), picture([pixel_of(10, 5, 40, SIZE)], seed=1)]
    for sensor, count in ((1, 1), (0, 0)):
        tracks = tracks_at(200 * ray_of(100, 5), sensor=sensor)
        looks = watch(frames, tracks=tracks, heading_deg=90, seeing={"search_hz": 1})
        assert [len(look.seen) for look in looks] == [0, count]


def test_a_cue_allows_for_the_mounting_and_for_time_and_goes_stale():
    sensor = camera(heading_deg=90, pitch_deg=30, roll_deg=180, position_m=(5, 0, 0))
    cues, lens = Cues(sensor, 0), Lens(sensor, *SIZE)
    tracks = tracks_at(200 * ray_of(90, 35) + (5, -20, 0), (0, 20, 0))
    [cue] = cues.at(10**9, tracks, lens)
    assert cue[:2] == pytest.approx(pixel_of(0, -5, 40, SIZE))
    assert not cues.at(5 * 10**9, tracks, lens)
    assert not cues.at(0, tracks_at(200 * ray_of(270, -30)), lens)


def test_higher_sensitivity_finds_fainter_drones():
    sky, drone = picture().astype(float), picture([(160, 120)], span_px=10)
    fading = [np.uint8(sky + share * (drone - sky)) for share in np.geomspace(0.03, 0.15, 20)]

    def found(sensitivity):
        task = TASK.model_copy(update={"sensitivity": sensitivity})
        return sum(len(look.seen) for look in watch(fading, task))

    assert found("high") > found("low") > 0


@pytest.mark.parametrize(("range_m", "slack"), [(20, 0.02), (100, 0.05), (5000, None)])
def test_a_stereo_pair_gives_range_until_it_cannot_tell(range_m, slack):
    right, ahead, up = range_m * ray_of(10, 5)
    focal_px = 160 / np.tan(np.radians(20))
    places = [(160 + focal_px * (right - x) / ahead, 128 - focal_px * up / ahead) for x in (0, 1)]
    frame = np.hstack([picture([places[0]]), picture([np.add(places[1], (-4, 1))], seed=1)])
    [[seen]] = [
        look.seen
        for look in watch([frame], baseline_m=1, seeing={"stereo": True, "disparity_px": 4})
    ]
    assert seen.azimuth_deg == pytest.approx(10, abs=0.2)
    assert seen.range_m == pytest.approx(range_m, rel=slack) if slack else np.isnan(seen.range_m)


@pytest.mark.parametrize("others", [[], [(190, 100), (150, 100)]])
def test_no_match_or_two_give_no_range(others):
    views, box = (picture([(200, 100)]), picture(others, seed=1)), np.array([200.0, 100, 30, 24])
    assert np.isnan(stereo.range_m(*views, box, Lens(camera(), *SIZE), 1, 0))


def test_a_frozen_picture_is_a_fault_even_under_a_ticking_clock_and_shows_no_stale_drone():
    frames = [picture([(100, 100)], seed=0 if at < 14 else at) for at in range(16)]
    for at, frame in enumerate(frames):
        frame[4:12, at : at + 4] = 255
    looks = watch(frames, seeing={"frozen_s": 0.5})
    assert [look.problem for look in looks] == [""] * 10 + ["its picture is frozen"] * 4 + [""] * 2
    assert all(bool(look.seen) != bool(look.problem) for look in looks)


@pytest.mark.parametrize(("level", "problem"), [(0, "black"), (248, "washed out")])
def test_a_covered_or_dazzled_camera_is_a_fault(level, problem):
    noise = np.random.default_rng(0).integers(8, size=(12, 64, 64, 3), dtype=np.uint8)
    assert watch(noise + level, seeing={"frozen_s": 0.5})[-1].problem == f"its picture is {problem}"


def test_light_is_read_from_visible_pictures_only():
    day = picture()
    assert light_of(day) == (10_000, False)
    assert light_of(day // 8).lux < 3
    day[:60] = 255
    assert watch([day])[0].light.backlit
    assert watch([day], band="thermal")[0].light is None
