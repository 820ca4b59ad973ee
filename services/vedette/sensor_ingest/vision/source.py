"""A live camera. One thread reads, another looks, and only the newest frame lies between them."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import Empty, Queue
from typing import Any

from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.runtime.secrets import reveal
from vedette.sensor_ingest.clips import Clips
from vedette.sensor_ingest.source import Outlet, Source, SourceError
from vedette.sensor_ingest.vision.capture import live_frames
from vedette.sensor_ingest.vision.evidence import compress, write_clip
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.video import STREAM_SCHEMES, Cadence, Video

Newest = Queue[tuple[int, Any, Video]]


class Camera(Source):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        device = self.sensor.device
        assert device is not None
        self._device = device if isinstance(device, str) else reveal(device, self.place.site_dir)
        self._name = device if isinstance(device, str) and "@" not in device else "its device"
        if "://" in self._device and not self._device.lower().startswith(STREAM_SCHEMES):
            raise InputError("its device is not a V4L2 device, an rtsp:// address or a file")
        self._eye = Eye(self.sensor, outlet.index, self.place.site_dir)
        self._threads: list[Future[None]] = []

    async def run(self) -> None:
        if not all(thread.done() for thread in self._threads):
            raise SourceError("the camera does not answer")
        newest, stop = Newest(1), threading.Event()
        self._threads = [_start(work, newest, stop) for work in (self._read, self._look)]
        ends = [asyncio.wrap_future(thread) for thread in self._threads]
        try:
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            stop.set()
            await asyncio.wait(ends, timeout=1)
            for end in ends:
                _ = end.cancel() or end.exception()

    def _read(self, newest: Newest, stop: threading.Event) -> None:
        cadence, last_ns = Cadence(self.sensor.rate_hz), 0
        with closing(live_frames(self._device, self._name, self.outlet, stop)) as frames:
            for time_ns, frame, video in frames:
                if stop.is_set():
                    return
                if time_ns < last_ns - SECOND_NS:  # the node's clock was set back
                    cadence = Cadence(self.sensor.rate_hz)
                if cadence.takes(time_ns / SECOND_NS):
                    with suppress(Empty):
                        newest.get_nowait()
                        self.outlet.count("frames_dropped")
                    newest.put((last_ns := time_ns, frame, video))

    def _look(self, newest: Newest, stop: threading.Event) -> None:
        outlet, settings = self.outlet, self.sensor.seeing.clips
        clips = Clips(outlet, settings, ".mp4", write_clip) if settings else None
        if (self.place.site_dir / self._device).is_file():
            self._eye.blindness.forget()
        try:
            while not stop.is_set():
                try:
                    time_ns, frame, video = newest.get(timeout=0.2)
                except Empty:
                    continue
                if (task := outlet.turn()) is None:
                    continue
                began_s, picture = time.thread_time(), video.picture(frame)
                look = self._eye.look(time_ns, picture, task, outlet.tracks)
                outlet.degraded(look.problem)
                outlet.scan(time_ns, look.seen)
                if look.light:
                    outlet.conditions(time_ns, light_lux=look.light.lux, backlit=look.light.backlit)
                if clips:
                    drone = any(thing.label in ("drone", "") for thing in look.seen)
                    clips.add(time_ns, compress(picture), drone)
                outlet.spent((time.thread_time() - began_s) * self.sensor.seeing.threads)
        finally:
            if clips:
                clips.close()


def _start(work: Callable[..., None], *arguments: Any) -> Future[None]:
    """On a daemon, since a driver's read cannot be interrupted and must not hold up a stop."""
    end = Future[None]()
    end.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work(*arguments)
        except Exception as error:
            end.set_exception(error)
        else:
            end.set_result(None)

    threading.Thread(target=run, name="camera", daemon=True).start()
    return end
