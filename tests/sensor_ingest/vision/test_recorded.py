import av
import numpy as np
import pytest

from tests import needs
from tests.footage import film, picture, pixel_of, write_video
from tests.sensor_ingest.vision.rig import detect
from vedette.errors import InputError
from vedette.sensor_ingest.vision.finder import SHIPPED
from vedette.sensor_ingest.vision.video import Cadence
from vedette.site.load import load_site
from vedette.tables.observations import read_observations
from vedette.training.vision.evaluation import score_detector
from vedette.training.vision.labelled import find_items


def bearings(rows):
    return np.array([(row["azimuth_deg"], row["elevation_deg"]) for row in rows], float)


def test_scans_come_at_the_sensors_rate_in_its_own_frame(tmp_path):
    flown = [None] * 6 + [(350 + at / 5, 5) for at in range(24)]
    result, rows = detect(tmp_path, film(tmp_path / "v.mp4", flown, 40), rate_hz=10, heading_deg=90)
    assert "10 scans, 8 with a drone" in result.output
    assert [float(row["time_s"]) for row in rows] == pytest.approx(np.arange(10) / 10)
    assert [row["class"] for row in rows] == [""] * 2 + ["drone"] * 8
    assert bearings(rows[2:]) == pytest.approx(np.array(flown[6::3]), abs=0.15)


@pytest.mark.parametrize(("frames_hz", "rate_hz"), [(30, 20), (29.97, 30), (25, 60), (30, 30)])
def test_the_cadence_keeps_its_rate_through_jitter(frames_hz, rate_hz):
    times_s = np.arange(300) / frames_hz + np.random.default_rng(0).uniform(0, 0.004, 300)
    taken = sum(map(Cadence(rate_hz).takes, times_s))
    assert taken == pytest.approx(300 * min(1, rate_hz / frames_hz), abs=1)


@pytest.mark.parametrize("form", ["16 bits", "turned"])
def test_raw_thermal_and_a_phones_turned_video_are_read_as_they_look(tmp_path, form):
    scene = picture([pixel_of(10, 5, 40, (320, 256))], thermal=True)
    with av.open(tmp_path / "v.mov", "w") as container:
        stream = container.add_stream("png", 30)
        if form == "turned":
            frame = av.VideoFrame.from_ndarray(np.rot90(scene, -1).copy(), "rgb24")
            stream.set_display_rotation(90)
        else:
            frame = av.VideoFrame.from_ndarray(8000 + 3 * np.uint16(scene[..., 0]), "gray16be")
        stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, frame.format.name
        container.mux([*stream.encode(frame), *stream.encode()])
    _, rows = detect(tmp_path, tmp_path / "v.mov", band="thermal")
    assert bearings(rows) == pytest.approx(np.array([(10, 5)]), abs=0.2)


def test_a_frozen_stretch_does_not_pass_for_an_empty_sky(tmp_path):
    video = write_video(tmp_path / "v.avi", [picture()] * 30, 10, "mpeg4")
    result, rows = detect(tmp_path, video, seeing={"frozen_s": 0.5})
    assert "its picture is frozen" in result.output
    assert len(rows) < 25


def test_a_drone_in_a_frozen_picture_is_not_written_again_and_again(tmp_path):
    stuck = picture([pixel_of(10, 5, 40, (320, 256))])
    frames = [picture(seed=1), picture(seed=2), *[stuck] * 12, picture(seed=3)]
    with av.open(tmp_path / "v.mov", "w") as container:
        stream = container.add_stream("rawvideo", 10)
        (stream.height, stream.width), stream.pix_fmt = stuck.shape[:2], "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
    result, rows = detect(tmp_path, tmp_path / "v.mov", seeing={"frozen_s": 0.75})
    assert [float(row["time_s"]) for row in rows] == [0, 0.1, 0.2, 1.4]
    assert rows[2]["class"] == "drone" and "from 0.2 s, its picture is frozen" in result.output


@pytest.mark.parametrize(("level", "words"), [(0, "black"), (255, "washed out")])
def test_a_covered_or_dazzled_camera_does_not_pass_for_an_empty_sky(tmp_path, level, words):
    video = write_video(tmp_path / "v.avi", [np.full_like(picture(), level)] * 12, 10, "mpeg4")
    result, _ = detect(tmp_path, video, seeing={"frozen_s": 0.5})
    recording = read_observations(tmp_path / "out.csv", load_site(tmp_path / "site.yaml"))
    assert words in result.output and recording.rows["time_ns"].tolist() == [0]


def test_a_camera_without_a_field_of_view_is_refused_by_its_site_file(tmp_path):
    with pytest.raises(InputError, match=r"site\.yaml: sensor s: give fov_deg"):
        detect(tmp_path, write_video(tmp_path / "v.mp4", [picture()]), fov_deg=None)


def test_dusk_is_written_down(tmp_path):
    _, rows = detect(tmp_path, write_video(tmp_path / "v.mp4", [picture() // 5]))
    assert 0 < float(rows[0]["light_lux"]) < 10


def test_a_file_that_is_cut_short_says_so(tmp_path):
    path = write_video(tmp_path / "v.avi", (picture(seed=at) for at in range(20)), 10, "mpeg4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    result, rows = detect(tmp_path, path)
    assert "cut short" in result.output
    assert 0 < len(rows) < 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cannot be read as video"),
        (b"words\n" * 99, "cannot be read as video"),
        (b".snd\0\0\0\x18\0\0\0\x08\0\0\0\x02\0\0\x1f\x40\0\0\0\x01" + bytes(8), "no video"),
        (b"YUV4MPEG2 W4 H4 F30:1 Cmono\nFRAME\n" + bytes(16), "4 x 4"),
    ],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(InputError, match=f"v.mp4: .*{cause}"):
        detect(tmp_path, tmp_path / "v.mp4")


def test_the_shipped_models_on_real_stills_that_they_were_not_trained_on():
    stills = [item for item in find_items([needs.data("images")]) if item.split == "validation"]
    assert score_detector(stills, SHIPPED).total().f1 > 0.9
