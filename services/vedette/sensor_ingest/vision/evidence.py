"""A camera's evidence clips: Motion JPEG, so that each frame stands alone and keeps its time."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vedette.sensor_ingest.vision.pixels import Picture


def compress(picture: Picture) -> bytes:
    colours = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", colours, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


def write_clip(path: Path, frames: list[tuple[int, bytes]]) -> None:
    first = cv2.imdecode(np.frombuffer(frames[0][1], np.uint8), cv2.IMREAD_GRAYSCALE)
    assert first is not None
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg")
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape
        stream.pix_fmt, stream.time_base = "yuvj420p", Fraction(1, 1000)
        time_ms = -1
        for time_ns, jpeg in frames:
            packet = av.Packet(jpeg)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 1000), True
            packet.pts = packet.dts = time_ms = max((time_ns - frames[0][0]) // 10**6, time_ms + 1)
            container.mux(packet)
