"""Reads a live camera as fast as it sends, so that no queue of frames can form."""

import stat
import threading
from collections.abc import Callable, Generator
from math import inf
from pathlib import Path
from typing import Any

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.source import Outlet, SourceError
from vedette.sensor_ingest.vision import video
from vedette.sensor_ingest.vision.video import Video

LATE_S = 0.5  # behind by more, we stop decoding until a key frame comes on time
GIVE_UP_S = 4.0
DRIFT = 0.002  # how much slower than ours a camera's clock may run

Frames = Generator[tuple[int, Any, Video], None, None]  # each with the time when it was taken


def live_frames(device: str, name: str, outlet: Outlet, stop: threading.Event) -> Frames:
    if device.lower().startswith(video.STREAM_SCHEMES):
        opening, paced = video.open_stream(device), False
    else:
        path = outlet.place.site_dir / Path(device).expanduser()
        try:
            paced = not stat.S_ISCHR(path.stat().st_mode)
        except OSError as error:
            raise SourceError(f"{name}: {error.strerror}") from None
        seeing = outlet.sensor.seeing
        opening = video.open_recording(path) if paced else video.open_device(path, seeing)
    with opening as opened:
        if paced:
            yield from _played(opened, outlet.now_ns, stop)
        else:
            yield from streamed(opened, outlet.now_ns, lambda: outlet.count("frames_dropped"))


def _played(opened: Video, now_ns: Callable[[], int], stop: threading.Event) -> Frames:
    """A file, at its own speed."""
    start_ns = now_ns()
    for time_s, frame in opened.timed():
        late_s = (now_ns() - start_ns) / SECOND_NS - time_s
        if abs(late_s) > GIVE_UP_S:
            start_ns, late_s = start_ns + round(late_s * SECOND_NS), 0
        if stop.wait(-late_s):
            return
        if late_s < LATE_S:
            yield start_ns + round(time_s * SECOND_NS), frame, opened


def streamed(opened: Video, now_ns: Callable[[], int], dropped: Callable[[], None]) -> Frames:
    """Stamps follow the camera's clock, set by the frame that came quickest: jitter is left out."""
    start_ns, offset_s, last_s, timely_s, skipping = now_ns(), inf, 0.0, 0.0, False
    for packet in opened.packets():
        now_s, ticks = (now_ns() - start_ns) / SECOND_NS, packet.dts
        late_s = 0.0
        if ticks is not None:
            took_s = now_s - float(ticks * packet.time_base)
            offset_s = min(offset_s + DRIFT * abs(now_s - last_s), took_s)
            late_s, last_s = took_s - offset_s, now_s
        if late_s <= LATE_S:
            timely_s = now_s
        elif now_s - timely_s > GIVE_UP_S:
            raise SourceError(f"{opened.name} runs {late_s:.0f} s late")
        if skipping := late_s > LATE_S or (skipping and not packet.is_keyframe):
            dropped()
            continue
        for frame in opened.decode(packet):
            taken_s = now_s if frame.time is None else min(frame.time + offset_s, now_s)
            yield start_ns + round(taken_s * SECOND_NS), frame, opened
