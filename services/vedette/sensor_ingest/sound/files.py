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
UNKNOWN_BYTES = 0x7FFF0000  # a recorder that writes to a pipe promises this much, or more


class SoundFile:
    """A context manager. A fault is an `InputError`, or in `notes` if the file can be read."""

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
            self.notes = _cut_short(path, self.duration_s)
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


def _cut_short(path: Path, duration_s: float) -> list[str]:
    """FFmpeg reads such a WAV file to its end, and gives that as its length."""
    if not path.is_file():  # a pipe cannot be read twice
        return []
    with path.open("rb") as file:
        kind, promised = file.read(4), int.from_bytes(file.read(4), "little")
    # Some programs count the header wrongly, by a few bytes.
    if kind != b"RIFF" or not path.stat().st_size + 64 < promised < UNKNOWN_BYTES:
        return []
    share = path.stat().st_size / promised
    return [f"cut short: only the first {duration_s:.1f} s of {duration_s / share:.1f} s are there"]
