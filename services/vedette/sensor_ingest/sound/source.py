"""A live microphone array.

One thread only reads and dates blocks. Another takes all that have come and makes the newest
scan that is due, so a node that is short of time drops scans and is never behind.
"""

import asyncio
import logging
import threading
import time
import wave
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from vedette.errors import InputError
from vedette.runtime.secrets import reveal
from vedette.sensor_ingest.clips import Clips
from vedette.sensor_ingest.sound.capture import BLOCKS_A_SECOND, from_alsa, from_file
from vedette.sensor_ingest.sound.channels import wind_mps
from vedette.sensor_ingest.sound.clock import SampleClock
from vedette.sensor_ingest.sound.ears import Ears, load_classifier, pick_channels
from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.sensor_ingest.source import Outlet, Source

WIND_EVERY_S = 5.0

log = logging.getLogger(__name__)


class Reader(threading.Thread):
    """A daemon, since a driver that hangs in a read must not keep the node from stopping."""

    def __init__(
        self, blocks: Generator[Samples, None, None], outlet: Outlet, rate_hz: int
    ) -> None:
        super().__init__(name="microphones", daemon=True)
        self.clock, self.stopping = SampleClock(rate_hz), False
        self._blocks, self._now_ns = blocks, outlet.now_ns
        self._waiting: deque[tuple[int, Samples]] = deque(maxlen=BLOCKS_A_SECOND)
        self._news = threading.Event()
        self._error: Exception | None = None

    def run(self) -> None:
        samples = 0
        try:
            with closing(self._blocks):
                for block in self._blocks:
                    if self.stopping:
                        break
                    self.clock.arrived(self._now_ns(), samples + len(block))
                    self._waiting.append((samples, block))
                    self._news.set()
                    samples += len(block)
        except Exception as error:
            self._error = error
        self.stop()

    def stop(self) -> None:
        self.stopping = True
        self._news.set()

    def batches(self) -> Generator[list[tuple[int, Samples]], None, None]:
        """All that has come since the last, but a second at most; each with its first sample."""
        while not self.stopping:
            self._news.wait()
            self._news.clear()
            yield [self._waiting.popleft() for _ in range(len(self._waiting))]
        if self._error:
            raise self._error


class Microphones(Source):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        sensor, hearing, site_dir = self.sensor, self.sensor.hearing, self.place.site_dir
        assert sensor.device is not None
        device = (
            sensor.device if isinstance(sensor.device, str) else reveal(sensor.device, site_dir)
        )
        self._classifier = load_classifier(sensor, site_dir)
        if "/" in device or device.lower().endswith((".wav", ".flac")):
            with SoundFile(site_dir / device) as file:
                self._rate_hz, self._channels = file.rate_hz, file.channels
            for note in file.notes:
                log.warning("%s: %s", device, note)
            self._blocks = partial(from_file, site_dir / device)
        else:
            used = max(hearing.channels, default=len(sensor.microphones_m) or 1)
            self._rate_hz, self._channels = hearing.sample_rate_hz, hearing.device_channels or used
            self._blocks = partial(from_alsa, device, self._rate_hz, self._channels)
        try:
            self._picked = pick_channels(sensor, self._channels)
        except InputError as error:
            raise InputError(f"{device}: {error}") from None
        self._worker = ThreadPoolExecutor(1, "hearing")
        self._notes: list[str] = []

    async def run(self) -> None:
        reader = Reader(self._blocks(), self.outlet, self._rate_hz)
        reader.start()
        try:
            await asyncio.wrap_future(self._worker.submit(self._listen, reader))
        finally:
            reader.stop()

    def _listen(self, reader: Reader) -> None:
        ears = Ears(self.sensor, self._rate_hz, self._channels, self._classifier)
        outlet, hearing, clock = self.outlet, self.sensor.hearing, reader.clock
        expected, lost_s, wind_s, found = 0, 0.0, 0.0, False
        with ExitStack() as stack:
            clips = hearing.clips and stack.enter_context(
                closing(Clips(outlet, hearing.clips, ".wav", self._write))
            )
            for batch in reader.batches():
                for first, block in batch:
                    lost_s += (first - expected) / self._rate_hz
                    expected = first + len(block)
                    ears.add(block)
                    if clips:
                        whole = np.rint(block[:, self._picked] * 32768).clip(-32768, 32767)
                        time_ns = clock.time_ns(first / self._rate_hz)
                        clips.add(time_ns, whole.astype("<i2").tobytes(), found)
                if not (due := ears.due()):
                    continue
                # Those of the first second only waited for the classifier's window to fill.
                if len(due) > 1 and due[0] > 0:
                    outlet.count("scans_dropped", len(due) - 1)
                if (task := outlet.turn()) is None:
                    continue
                began_s, time_ns = time.thread_time(), clock.time_ns(due[-1] + lost_s)
                heard = ears.scan(due[-1], task.threshold(hearing.threshold))
                outlet.spent(time.thread_time() - began_s)
                outlet.scan(time_ns, heard)
                found = bool(heard)
                self._tell_health(ears)
                if ears.rumble is not None and hearing.wind_dbfs is not None and due[-1] >= wind_s:
                    wind_s = due[-1] + WIND_EVERY_S
                    outlet.conditions(time_ns, wind_mps=wind_mps(ears.rumble, hearing.wind_dbfs))

    def _tell_health(self, ears: Ears) -> None:
        self.outlet.degraded(ears.problem)
        self.outlet.worn(ears.defect())
        notes = ears.notes()
        for note in set(notes) - set(self._notes):
            self.outlet.count("microphone_faults")
            log.warning("sensor %s: %s", self.sensor.id, note)
        self._notes = notes

    def _write(self, path: Path, blocks: list[tuple[int, bytes]]) -> None:
        with path.open("wb") as file, wave.open(file, "wb") as clip:
            clip.setparams((len(self._picked), 2, self._rate_hz, 0, "NONE", ""))
            clip.writeframes(b"".join(block for _, block in blocks))
