"""A live camera behind the real edge."""

import asyncio
import threading
import time

import numpy as np
import pytest

from tests.footage import film, picture, write_video
from tests.sensor_ingest.feeds.rig import ingesting
from tests.sensor_ingest.vision.rig import site_keys
from tests.sensor_ingest.vision.rtsp import RtspCamera
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.twin import SensorTask, Tasking
from vedette.sensor_ingest import sources
from vedette.sensor_ingest.source import SourceError
from vedette.sensor_ingest.vision.capture import streamed
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.video import open_recording
from vedette.site.model import Site


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(sources, "GRACE_S", 0.2)


def endless(path, flown):
    """It outlasts every deadline, so a test on a busy host does not meet the file's end."""
    path.write_bytes(film(path, flown, 40, 10).read_bytes() * (3000 // len(flown)))
    return path


@pytest.fixture(scope="module")
def hover(tmp_path_factory):
    return endless(tmp_path_factory.mktemp("film") / "hover.h264", [(10, 5)] * 10)


def live(device, **keys):
    patient = {"sensor_silent_s": 300}  # or a busy host would be a fault of its own
    return ingesting(Site.model_validate(site_keys(patient, device=str(device), **keys)))


async def test_a_dropped_stream_is_a_fault_that_hides_the_password_and_it_is_retried(hover, caplog):
    served = RtspCamera(hover.read_bytes())
    async with await asyncio.start_server(served.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with live(f"rtsp://me:hunter2@127.0.0.1:{port}/a", heading_deg=90) as node:
            await until(lambda: len(node.rows) >= 3)
            assert node.rows["azimuth_deg"] == pytest.approx(100, abs=0.2)
            served.refusing = True
            await until(lambda: node.health.health == "failed" and "stream" in node.health.problem)
            assert "hunter2" not in node.health.problem + caplog.text
            served.refusing, before = False, len(node.rows)
            await until(lambda: node.health.health == "ok" and len(node.rows) > before)
        served.refusing = True


async def test_an_unplugged_device_is_a_fault_until_it_is_back_and_leaves_no_clips(tmp_path, hover):
    async with live(tmp_path / "video0") as node:
        await until(lambda: "video0: No such file" in node.health.problem)
        (tmp_path / "video0").symlink_to("/dev/null")  # a device, and so V4L2, but no camera
        await until(lambda: "cannot be read as video" in node.health.problem)
        (tmp_path / "video0").unlink()
        (tmp_path / "video0").symlink_to(hover)
        await until(lambda: node.health.health == "ok" and len(node.rows))
        assert not list(node.place.data_dir.rglob("*.mp4"))


async def test_a_camera_that_repeats_one_frame_is_degraded_while_its_scans_go_on(tmp_path):
    path = endless(tmp_path / "v.h264", [(10, 5)])
    async with live(path, seeing={"frozen_s": 0.5}) as node:
        await until(lambda: node.health.health == "degraded")
        assert node.health.problem == "its picture is frozen" and len(node.rows)
        scans = len(node.scans)
        await until(lambda: len(node.scans) > scans + 2)
        assert np.isnan(node.scans[scans + 1]["azimuth_deg"]).all()


async def test_a_file_that_is_played_round_and_round_is_not_frozen(tmp_path, monkeypatch):
    real, problems = Eye.look, []

    def noting(*given):
        problems.append((look := real(*given)).problem)
        return look

    monkeypatch.setattr(Eye, "look", noting)
    path = film(tmp_path / "v.mp4", [(10, 5)] * 4, 40, 10)
    async with live(path, seeing={"frozen_s": 0.5}):
        await until(lambda: len(problems) > 11)
    assert not any(problems)


async def test_overload_drops_frames_and_the_next_look_is_at_the_newest(hover, monkeypatch):
    free, real, times_ns = threading.Event(), Eye.look, []

    def stalled(self, time_ns, *rest):
        times_ns.append(time_ns)
        free.wait(60)
        return real(self, time_ns, *rest)

    monkeypatch.setattr(Eye, "look", stalled)
    async with live(hover) as node:
        await until(lambda: times_ns)
        dropped = node.count("frames_dropped")
        await until(lambda: node.count("frames_dropped") >= dropped + 6)
        free.set()
        await until(lambda: len(times_ns) > 1)
    assert times_ns[1] - times_ns[0] >= 0.2e9


async def test_the_twin_thins_the_scans_while_it_runs(hover):
    async with live(hover, rate_hz=10) as node:
        await until(lambda: node.health.load > 0)
        task = SensorTask(sensor_id="s", share=0.2)
        node.edge.on_message(Tasking(time_ns=time.time_ns(), sensors=(task,)))
        told_ns = time.time_ns()
        await until(lambda: sum(scan["time_ns"][0] > told_ns for scan in node.scans) >= 6)
        assert time.time_ns() - told_ns > 1e9  # 0.6 s if not thinned; a busy host only adds to it


async def test_an_evidence_clip_can_be_played(tmp_path):
    path = endless(tmp_path / "v.h264", [(10, 5)] * 10 + [None] * 10)
    async with live(path, seeing={"clips": {"after_s": 0.2}}) as node:
        await until(lambda: node.count("clips"))
        with open_recording(min(node.place.data_dir.glob("clips/s/*Z.mp4"))) as video:
            first, *later = (video.picture(frame) for frame in video.frames())
    assert later
    assert np.abs(first[-20:] - picture()[-20:].astype(int)).mean() < 6


async def test_another_kind_of_address_is_refused_at_the_start():
    with pytest.raises(InputError, match="not a V4L2 device"):
        async with live("gopher://127.0.0.1/"):
            pass


def arrivals(tmp_path, delays_s):
    """Each frame's number and stamp, if frames taken every 0.1 s arrive with these delays."""
    frames = (picture(size=(32, 32), seed=at) for at in range(len(delays_s)))
    path = write_video(tmp_path / "v.mp4", frames, 10, g="10")
    times_ns = [0, *(round((at / 10 + late) * 1e9) for at, late in enumerate(delays_s)), 10**10]
    with open_recording(path) as video:
        stamped = streamed(video, iter(times_ns).__next__, lambda: None)
        return {round(frame.time * 10): time_ns / 1e9 for time_ns, frame, _ in stamped}


def test_a_backlog_is_skipped_to_a_key_frame_and_stamps_leave_out_the_jitter(tmp_path):
    stamps_s = arrivals(tmp_path, [0, 0.05, 0.08, 0, *np.arange(1.0, 0, -0.1), *[0.03] * 8])
    assert list(stamps_s) == [0, 1, 2, 3, *range(10, 22)]
    assert list(stamps_s.values()) == pytest.approx(np.array(list(stamps_s)) / 10, abs=0.01)


def test_a_stream_that_stays_late_is_opened_afresh(tmp_path):
    with pytest.raises(SourceError, match="runs 2 s late"):
        arrivals(tmp_path, [0] + [2] * 30)
