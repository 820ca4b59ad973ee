"""Opens a file, a V4L2 device or an RTSP stream, and turns its frames into pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from vedette.errors import InputError
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.site.seeing import Seeing

MAX_PIXELS, MIN_SIDE_PX = 8192 * 4608, 16
TIMEOUT_S = 5.0
STREAM_SCHEMES = ("rtsp://", "rtsps://")


class Video:
    def __init__(self, container: Any, name: str) -> None:
        """`name` goes into messages, so it never holds an address, which may hold a password."""
        self.name, self._container = name, container
        if (stream := container.streams.best("video")) is None:
            raise InputError(f"{name}: it holds no video")
        if stream.codec_context is None:
            raise InputError(f"{name}: its video is in a codec that cannot be decoded")
        self._stream, self._scaler = stream, av.video.reformatter.VideoReformatter()
        self._check(stream.width or MIN_SIDE_PX, stream.height or MIN_SIDE_PX)
        stream.codec_context.thread_count = 1  # more would hold frames back
        self.rate_hz = float(stream.guessed_rate or stream.average_rate or 25)
        self.duration_s = (container.duration or 0) / av.time_base
        self.stated_frames: int = stream.frames
        self.packets_read = self.damaged = 0

    def packets(self) -> Iterator[Any]:
        for packet in self._container.demux(self._stream):
            self.packets_read += packet.size > 0
            yield packet

    def decode(self, packet: Any) -> list[Any]:
        try:
            return list(packet.decode())
        except av.InvalidDataError:
            self.damaged += 1
            return []

    def frames(self) -> Iterator[Any]:
        return (frame for packet in self.packets() for frame in self.decode(packet))

    def timed(self) -> Iterator[tuple[float, Any]]:
        """A recording's frames, each with its time from the first. Time never goes back."""
        origin_s, time_s = None, -1 / self.rate_hz
        for frame in self.frames():
            if frame.time is None:
                time_s += 1 / self.rate_hz
            else:
                if origin_s is None or frame.time - origin_s <= time_s:
                    origin_s = frame.time - time_s - 1 / self.rate_hz
                time_s = max(frame.time - origin_s, 0)
            yield time_s, frame

    def picture(self, frame: Any) -> Picture:
        """Upright, and with square pixels."""
        width = round(frame.width * (self._stream.sample_aspect_ratio or 1))
        self._check(width, frame.height)
        deep = len(frame.format.components) == 1 and frame.format.components[0].bits > 8
        layout = "gray16le" if deep else "rgb24"
        picture = self._scaler.reformat(frame, width, frame.height, layout, threads=1).to_ndarray()
        picture = _stretch(picture) if deep else picture
        return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))

    def _check(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS or min(width, height) < MIN_SIDE_PX:
            limits = f"{MIN_SIDE_PX} pixels a side to {MAX_PIXELS / 1e6:.0f} million in all"
            raise InputError(f"{self.name}: its pictures are {width} x {height}; we take {limits}")


def _stretch(counts: Picture) -> Picture:
    """A raw thermal picture uses a narrow band of its 16 bits."""
    low, high = np.percentile(counts[::4, ::4], (1, 99))
    span = max(1.3 * (high - low), 200)  # with room above for what is hot
    grey = np.clip((counts - np.float32(low)) * np.float32(235 / span) + 20, 0, 255)
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)


@contextmanager
def _opened(place: str, name: str, kind: str | None, options: dict[str, str]) -> Iterator[Video]:
    try:
        with av.open(
            place, format=kind, options=options, timeout=TIMEOUT_S, metadata_errors="ignore"
        ) as container:
            yield Video(container, name)
    except av.ExitError:
        raise InputError(f"{name}: no answer for {TIMEOUT_S:g} s") from None
    except av.FFmpegError as error:
        raise InputError(f"{name}: cannot be read as video: {error.strerror}") from None


def open_recording(path: Path) -> Any:
    """A context that gives a `Video`. A playlist in a file can reach no network."""
    return _opened(f"file:{path}", str(path), None, {"protocol_whitelist": "file"})


def open_stream(address: str) -> Any:
    scheme, _, rest = address.partition(":")
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
    return _opened(f"{scheme.lower()}:{rest}", "its stream", "rtsp", options)


def open_device(path: Path, seeing: Seeing) -> Any:
    asked = {
        "video_size": seeing.size_px and "{}x{}".format(*seeing.size_px),
        "framerate": seeing.frames_hz,
        "input_format": seeing.pixel_format,
    }
    return _opened(str(path), str(path), "v4l2", {k: str(v) for k, v in asked.items() if v})


class Cadence:
    """Picks frames at a rate. Each keeps its own time."""

    def __init__(self, rate_hz: float) -> None:
        self._period_s, self._due_s = 1 / rate_hz, -np.inf

    def takes(self, time_s: float) -> bool:
        if time_s < self._due_s - 0.25 * self._period_s:  # frames' times are rounded, and jitter
            return False
        behind = time_s - self._due_s >= self._period_s
        self._due_s = (time_s if behind else self._due_s) + self._period_s
        return True
