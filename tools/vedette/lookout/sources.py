"""Runs a `Watch` on a video and its flight log, or on a live camera and its vehicle's feed."""

import asyncio
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from vedette.errors import InputError
from vedette.lookout.logged import read_flight
from vedette.lookout.telemetry import READERS
from vedette.lookout.watch import Watch
from vedette.messages.base import SECOND_NS
from vedette.runtime.edge import Place
from vedette.runtime.secrets import reveal
from vedette.sensor_ingest.source import Outlet, SourceError
from vedette.sensor_ingest.sources import keep_running
from vedette.sensor_ingest.vision.capture import live_frames
from vedette.sensor_ingest.vision.video import Cadence, open_recording
from vedette.site.mesh import Node
from vedette.site.model import Site

SAME_LENGTH_S = 0.5
RETRY_S, ACCOUNT_S = 2.0, 60.0

Say = Callable[[str], None]


def watch_video(watch: Watch, path: Path, log_path: Path, start_s: float | None, say: Say) -> None:
    """`start_s` is how far into the log the video begins."""
    watch.poses, from_ns, until_ns, remarks = read_flight(log_path, watch.site, watch.camera)
    for remark in remarks:
        say(remark)
    cadence, logged_s = Cadence(watch.camera.rate_hz), (until_ns - from_ns) / SECOND_NS
    with open_recording(path) as video:
        if start_s is None and abs(video.duration_s - logged_s) > SAME_LENGTH_S:
            raise InputError(
                f"{path}: it lasts {video.duration_s:.1f} s and its log {logged_s:.1f} s, "
                "so say with --start how many seconds into the log it begins"
            )
        for time_s, frame in video.timed():
            if cadence.takes(time_s):
                time_ns = from_ns + round((time_s + (start_s or 0)) * SECOND_NS)
                watch.take(time_ns, video.picture(frame))
    watch.finish()


async def watch_camera(watch: Watch, site_path: Path, say: Say) -> None:
    """Until it is interrupted. Whatever fails is tried again, and clears nothing meanwhile."""
    camera, sensor, folder = watch.camera, watch.sensor, site_path.parent
    if camera.device is None or camera.feed is None:
        raise InputError(f"{site_path}: scout {sensor.id}: camera: give its device and its feed")
    if camera.feed.format == "mavlink" and watch.site.origin.geoid_separation_m is None:
        cause = "mavlink gives heights above sea level, so `origin` needs geoid_separation_m"
        raise InputError(f"{site_path}: scout {sensor.id}: {cause}")
    device = camera.device if isinstance(camera.device, str) else reveal(camera.device, folder)
    # To the readers, the scout is a node with one sensor.
    sensor = sensor.model_copy(update={"feed": camera.feed})
    site = Site(version=1, origin=watch.site.origin, nodes=(Node(id=sensor.id, sensors=(sensor,)),))
    place = Place(site, sensor.id, folder, folder, folder, time.time_ns)
    outlet, stop = Outlet(place, sensor, lambda _: None, Counter()), threading.Event()
    reader = READERS[camera.feed.format](outlet, watch.poses, camera.mount == "gimbal")
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    reading = asyncio.create_task(keep_running(reader))
    try:
        await asyncio.to_thread(_look, watch, device, outlet, stop, say)
    finally:
        stop.set()
        reading.cancel()


def _look(watch: Watch, device: str, outlet: Outlet, stop: threading.Event, say: Say) -> None:
    telling, told = Cadence(1 / ACCOUNT_S), ""
    telling.takes(outlet.now_ns() / SECOND_NS - 0.6 * ACCOUNT_S)  # the first comes in about 10 s
    while not stop.is_set():
        cadence, problem = Cadence(watch.camera.rate_hz), "its pictures have ended"
        try:
            with closing(live_frames(device, "its device", outlet, stop)) as frames:
                for time_ns, frame, video in frames:
                    if stop.is_set():
                        break
                    if cadence.takes(time_ns / SECOND_NS):
                        watch.take(time_ns, video.picture(frame))
                    if telling.takes(time_ns / SECOND_NS):
                        say(watch.account())
        except (SourceError, InputError) as error:
            problem = str(error)
        watch.finish()
        if problem != told and not stop.is_set():
            say(f"camera: {(told := problem)}; trying again")
        stop.wait(RETRY_S)
