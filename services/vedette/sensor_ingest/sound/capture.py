"""Samples as they happen: from an ALSA device, or from a file played at its own pace."""

import os
import threading
import time
from collections.abc import Generator
from pathlib import Path

import av
import numpy as np

from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.sensor_ingest.source import SourceError

BLOCKS_A_SECOND = 32

_logging = threading.Lock()


def from_alsa(device: str, rate_hz: int, channels: int) -> Generator[Samples, None, None]:
    with _open(device, rate_hz, channels) as opened:
        if (given_hz := opened.streams.audio[0].rate) != rate_hz:
            raise SourceError(f"{device} samples at {given_hz} Hz; set hearing.sample_rate_hz so")
        gathered, size = bytearray(), 2 * channels * (rate_hz // BLOCKS_A_SECOND)
        try:
            for packet in opened.demux():  # a packet may be as short as a millisecond
                gathered += memoryview(packet)
                while len(gathered) >= size:
                    whole = np.frombuffer(gathered[:size], np.int16).reshape(-1, channels)
                    del gathered[:size]
                    yield whole.astype(np.float32) / np.float32(32768)
        except av.FFmpegError as error:
            raise SourceError(f"{device} can no longer be read; is it unplugged?") from error


def _open(device: str, rate_hz: int, channels: int) -> av.container.InputContainer:
    os.environ.setdefault("ALSA_CONFIG_PATH", str(Path(__file__).with_name("alsa.conf")))
    options = {"sample_rate": str(rate_hz), "ch_layout": f"{channels}C"}
    # Whatever is wrong, FFmpeg returns one code, and gives the cause only to its log.
    with _logging, av.logging.Capture() as lines:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            return av.open(device, format="alsa", options=options)
        except av.FFmpegError as error:
            cause = lines[-1][2].strip() if lines else error.strerror
            raise SourceError(f"ALSA refuses {device}: {cause}") from error
        finally:
            av.logging.set_level(level)


def from_file(path: Path) -> Generator[Samples, None, None]:
    with SoundFile(path) as file:
        due_s, size = time.monotonic(), file.rate_hz // BLOCKS_A_SECOND
        rest = np.zeros((0, file.channels), np.float32)
        for block in file.blocks():
            rest = np.concatenate([rest, block])
            while len(rest) >= size:
                due_s += size / file.rate_hz
                time.sleep(max(due_s - time.monotonic(), 0))
                yield rest[:size]
                rest = rest[size:]
