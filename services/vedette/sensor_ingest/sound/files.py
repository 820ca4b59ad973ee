"""Reads sound files: WAV, FLAC and whatever else FFmpeg decodes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import numpy as np

from vedette.errors import InputError
from vedette.sensor_ingest.sound.spectra import Samples

LEAST_RATE_HZ, MOST_RATE_HZ = 16_000, 192_000
MAX_CHANNELS = 64


class SoundFile:
    """A context manager. Every fault of the file is an `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # A playlist must not lead to the network.
            self._file = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"{path}: cannot be read as sound: {error.strerror}") from error
        stream = next(iter(self._file.streams.audio), None)
        if stream is None or stream.codec_context is None or not stream.rate:
            problem = "holds no sound"
        elif not LEAST_RATE_HZ <= stream.rate <= MOST_RATE_HZ:
            problem = f"sampled at {stream.rate:,} Hz; 16,000 to 192,000 Hz is needed"
        elif stream.channels > MAX_CHANNELS:
            problem = f"has {stream.channels} channels; the most is {MAX_CHANNELS}"
        else:
            self.rate_hz: int = stream.rate
            self.channels: int = stream.channels
            self.duration_s = (self._file.duration or 0) / av.time_base  # 0 if it does not say
            return
        self._file.close()
        raise InputError(f"{path}: {problem}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def blocks(self) -> Iterator[Samples]:
        to_float, done = av.AudioResampler("flt"), 0
        try:
            for coded in self._file.decode(audio=0):
                for frame in to_float.resample(coded):
                    block = np.asarray(frame.to_ndarray(), np.float32).reshape(-1, self.channels)
                    if not np.abs(block).max(initial=0) < 1e10:
                        raise ValueError("a sample is not a number")
                    done += len(block)
                    yield block
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            at_s = done / self.rate_hz
            raise InputError(f"{self.path}: damaged after {at_s:.1f} s: {cause}") from error
