"""Turns an array's samples into scans. It reads no clock: times are seconds of samples.

Scan n is at n / rate_hz, and its directions come from the quarter of a second around that time.
Its class comes from the second up to then, or from the first second.
"""

from collections import deque
from itertools import islice
from math import ceil, floor, inf
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.sensing.sound import speed_mps
from vedette.sensor_ingest.sound import channels
from vedette.sensor_ingest.sound.bearings import Bearings, distinct
from vedette.sensor_ingest.sound.classifier import SHIPPED, Classifier
from vedette.sensor_ingest.sound.music import Music
from vedette.sensor_ingest.sound.spectra import HEARD_FRAMES, Samples, Spectra, hop, spectra
from vedette.sensor_ingest.sound.voices import Voices
from vedette.sensor_ingest.sound.wiring import MISFIT, Wiring
from vedette.sensor_ingest.source import Seen
from vedette.site.sensor import Sensor

REACH_FRAMES = 4.5  # on each side of a scan
KEPT_FRAMES = 3 * HEARD_FRAMES  # so `add` takes up to a second between scans
CHECK_EVERY_S = 0.5
FAULT_AFTER_S = 2.0
MENDED_AFTER_S = 60.0  # some faults show only while there is sound to hear
UNPLACED_AFTER_S = 1.0  # a drone that had a bearing just now is not also reported without one
WIDEST_M = 5.0
STRAIGHT = 0.03  # an array's breadth for its length

DEAF = "its microphones give only silence"
COPIES = "its channels are all copies of one"
TOO_FEW = "too few of its microphones work to tell a direction"


def _gaps_m(sensor: Sensor) -> Array:
    positions_m = np.array(sensor.microphones_m).reshape(-1, 3)
    return np.asarray(np.linalg.norm(positions_m[:, None] - positions_m, axis=2))


def load_classifier(sensor: Sensor, site_dir: Path) -> Classifier:
    """Also refuses an array that cannot be right."""
    gaps_m, picked = _gaps_m(sensor), sensor.hearing.channels
    if gaps_m.max(initial=0) > WIDEST_M:
        raise InputError(
            f"microphones_m spans {gaps_m.max():.3g} m, and the most is {WIDEST_M:g}; "
            "give metres from the array's own centre"
        )
    if len(twins := np.argwhere(np.triu(gaps_m < 1e-3, 1))):
        raise InputError("microphones {} and {} are in the same place".format(*twins[0] + 1))
    if picked and len(gaps_m) not in (0, len(picked)):
        raise InputError(f"hearing.channels lists {len(picked)}, microphones_m {len(gaps_m)}")
    return Classifier(site_dir / sensor.hearing.model if sensor.hearing.model else SHIPPED)


def pick_channels(sensor: Sensor, count: int) -> list[int]:
    """Which of a stream's channels are the microphones. With no array, the first is."""
    picked, size = sensor.hearing.channels, len(sensor.microphones_m)
    has = f"has {count} channel{'s' * (count != 1)}"
    if max(picked, default=0) > count:
        raise InputError(f"{has}, but sensor {sensor.id} uses channel {max(picked)}")
    if not picked and size not in (0, count):
        hint = "; hearing.channels picks among them" if count > size else ""
        raise InputError(f"{has}, but sensor {sensor.id} has {size} microphones{hint}")
    return ([each - 1 for each in picked] or list(range(count)))[: size or 1]


class Ears:
    def __init__(self, sensor: Sensor, rate_hz: int, count: int, classifier: Classifier) -> None:
        self._sensor, self._rate_hz, self._hop = sensor, rate_hz, hop(rate_hz)
        self._picked, self._gaps_m = pick_channels(sensor, count), _gaps_m(sensor)
        self._voices, self._bearings = Voices(classifier), Bearings(sensor)
        self._wiring = Wiring()
        self._rest = np.zeros((0, len(self._picked)), np.float32)
        self._frames: deque[Spectra] = deque(maxlen=KEPT_FRAMES)
        self._samples = self._framed = self._scans = 0
        self._checked_s = self._placed_s = -inf
        self._fault, self._fault_s = "", 0.0
        self.working: NDArray[np.bool_] = np.ones(len(self._picked), bool)
        self._worked_s = np.zeros(len(self._picked))
        self._failed_s = np.full(len(self._picked), -inf)
        self._trims: Samples = np.ones((1, 1), np.float32)
        self._music = self._array(self.working)
        self.directional = self._music is not None
        self.problem = ""  # why it cannot be relied on, once that has lasted
        self.rumble: float | None = None  # the power of the wind on the microphones

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        self._rest = np.concatenate([self._rest, samples[:, self._picked]])
        if len(self._rest) >= 2 * self._hop:
            frames = spectra(self._rest, self._rate_hz)
            self._frames.extend(frames)
            self._framed += len(frames)
            self._rest = self._rest[len(frames) * self._hop :]

    def due(self, ended: bool = False) -> list[float]:
        """The times of the scans that have become possible. Any may be left out."""
        if self._framed < (1 if ended else HEARD_FRAMES):
            return []
        until = self._samples if ended else (self._framed + 1 - REACH_FRAMES) * self._hop
        first, rate_hz = self._scans, self._sensor.rate_hz
        self._scans = max(first, ceil(until / self._rate_hz * rate_hz - 1e-9))
        return [index / rate_hz for index in range(first, self._scans)]

    def scan(self, time_s: float, threshold: float) -> list[Seen]:
        """The drones heard then. One with no azimuth was heard, but cannot be placed."""
        centre = time_s * self._rate_hz / self._hop - 1  # a frame's middle is a hop after its start
        stop = min(ceil(centre + REACH_FRAMES), self._framed)
        heard = min(max(stop, HEARD_FRAMES), self._framed)
        if time_s - self._checked_s >= CHECK_EVERY_S:
            self._check(time_s, self._between(heard - HEARD_FRAMES, heard))
        if self._fault == DEAF:
            return []
        most = self._sensor.hearing.max_sources
        peaks, music = [], None if self._fault else self._music
        if music:
            start = max(floor(centre - REACH_FRAMES) + 1, 0)
            weights = np.minimum(REACH_FRAMES - np.abs(np.arange(start, stop) - centre), 1)
            frames = self._trimmed(start, stop)
            peaks = music.find(frames, weights, min(most + 1, 3))  # the clearest may be an echo
        peaks = self._bearings.without_images(peaks, self._voices.missed(time_s, peaks))
        found = self._voices.follow(time_s, peaks)
        if self._voices.due(time_s, found):
            second = self._trimmed(heard - HEARD_FRAMES, heard)
            self._voices.judge(time_s, found, second, channels.cleanest(self._trims), music)
            if music and self._voices.score() >= threshold:
                self._voices.find_echoes(time_s, found, second, music)
        drones = [
            self._bearings.seen(peak)._replace(label="drone", confidence=round(score, 3))
            for peak, score in self._voices.drones(found, threshold)
        ]
        placed = distinct(drones)[:most]
        if placed:
            self._placed_s = time_s
        elif self._voices.score() >= threshold > 0 and time_s - self._placed_s > UNPLACED_AFTER_S:
            return [Seen(label="drone", confidence=round(self._voices.score(), 3))]
        return placed

    def notes(self) -> list[str]:
        """What is wrong with the array now."""
        if self.problem:
            return [self.problem]
        if self._fault.startswith(MISFIT):  # it already withholds bearings
            return [self._fault]
        dead = np.flatnonzero(~self.working) if self.working.any() else ()
        return [f"microphone {index + 1} does not work, and is left out" for index in dead]

    def defect(self) -> str:
        """Which microphones have lately been left out for more than a moment."""
        numbers = np.flatnonzero(self._checked_s < self._failed_s + MENDED_AFTER_S) + 1
        subject = "microphones {} do" if len(numbers) > 1 else "microphone {} does"
        return f"{subject.format(', '.join(map(str, numbers)))} not work" if len(numbers) else ""

    def _between(self, start: int, stop: int) -> Spectra:
        oldest = self._framed - len(self._frames)
        return np.stack(list(islice(self._frames, max(start - oldest, 0), stop - oldest)))

    def _trimmed(self, start: int, stop: int) -> Spectra:
        return self._between(start, stop)[:, self.working] * self._trims

    def _array(self, working: NDArray[np.bool_]) -> Music | None:
        """A straight array knows only a cone about its line, which is no bearing."""
        if working.sum() < 3:
            return None
        positions_m, hearing = np.array(self._sensor.microphones_m)[working], self._sensor.hearing
        extents = np.linalg.svd(positions_m - positions_m.mean(axis=0), compute_uv=False)
        if extents[1] < STRAIGHT * extents[0]:
            return None
        return Music(positions_m, float(speed_mps(hearing.temperature_c)), hearing.band_hz)

    def _check(self, time_s: float, frames: Spectra) -> None:
        working, self._checked_s = channels.working(frames, self._gaps_m), time_s
        if (working != self.working).any():
            self.working, self._music = working, self._array(working)
        frames, fault = frames[:, working], ""
        if working.any():
            self._trims = channels.trims(frames)
        if not working.any():
            fault = DEAF
        elif self.directional and self._music is None:
            fault = TOO_FEW
        elif self.directional and (frames[-1] == frames[-1, 0]).all() and frames[-1].any():
            fault = COPIES
        elif self._music and working.sum() > 3:
            self._wiring.check(self._music, frames, np.flatnonzero(working) + 1)
            fault = self._wiring.fault
        if fault != self._fault:
            self._fault, self._fault_s = fault, time_s
        self._worked_s[working | bool(fault)] = time_s  # the whole array's fault says it all
        self._failed_s[time_s - self._worked_s >= FAULT_AFTER_S] = time_s
        if time_s - self._fault_s >= FAULT_AFTER_S:
            self.problem = fault
        self.rumble = channels.rumble(frames) if working.sum() > 1 and not fault else None
