"""Follows the sources that an array hears, and judges which are drones.

Each source gets a beam with nulls on the others, so a lorry beside a drone is not called one. One
microphone is judged as well, since a drone may be heard before it can be placed.
"""

from collections import deque
from dataclasses import dataclass, field
from math import exp, inf

import numpy as np
from scipy.special import expit, logit

from vedette.arrays import Array
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.music import Music, Peak
from vedette.sensor_ingest.sound.spectra import BINS, Spectra, power

JUDGE_EVERY_S = 0.25
MEMORY_S = 1.0  # of the mean of the classifier's log-odds
SUREST = 5.0  # so that a drone that has gone is soon forgotten
HELD, FALL_PER_S, GONE = 1.6, 0.4, -3.0  # so a hidden drone is held for up to four seconds
LASTS_S = 0.7  # a source that is not found again
SAME = np.cos(np.radians(20))
COURSE = 7  # scans
LEAP = np.radians(6)
MAX_VOICES = 4
LOADING = 0.03  # limits the noise that nulls let in, where the array is small for the wavelength
BEHIND = 4.0  # log-odds: a beam that trails the best by more only holds what leaks from it


@dataclass
class Odds:
    """A fading mean of log-odds, which is a plain one while it is young.

    Its `value` falls more slowly than the mean, since a shout or a bang hides a drone for a moment.
    """

    value: float = -inf
    mean: float = 0.0
    weight: float = 0.0
    time_s: float = -inf

    def add(self, time_s: float, odds: float) -> None:
        passed_s, self.time_s = time_s - self.time_s, time_s
        self.weight = self.weight * exp(-passed_s / MEMORY_S) + 1
        self.mean += (odds - self.mean) / self.weight
        held = min(self.value, HELD) - FALL_PER_S * passed_s
        self.value = max(self.mean, held) if self.mean > GONE else self.mean


@dataclass(eq=False)
class Voice:
    peak: Peak
    found_s: float
    odds: Odds
    scans: int = 0
    course: deque[tuple[float, Array]] = field(default_factory=lambda: deque(maxlen=COURSE))

    def add(self, time_s: float, peak: Peak) -> None:
        """A peak that leaps from the course may be a blend of two sources, so its error widens."""
        direction = _nearer_side(peak, self.course[-1][1]) if self.course else peak.direction
        if self.course and time_s - self.found_s <= LASTS_S:
            times_s, before = (np.array(each) for each in zip(*self.course, strict=True))
            rates = np.diff(before, axis=0) / np.diff(times_s)[:, None]
            rate = np.median(rates, axis=0) if len(rates) else 0
            leap = direction - np.median(before + (time_s - times_s)[:, None] * rate, axis=0)
            size = leap @ leap
            if size > LEAP**2 and size**2 > 4 * leap @ peak.covariance @ leap:  # two sigma
                peak = peak._replace(covariance=peak.covariance + np.outer(leap, leap))
        self.course.append((time_s, direction))
        self.peak, self.found_s, self.scans = peak, time_s, self.scans + 1


def _nearer_side(peak: Peak, to: Array) -> Array:
    mirrored = peak.mirror is not None and peak.mirror @ to > peak.direction @ to
    return np.asarray(peak.mirror if mirrored else peak.direction)


class Voices:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._voices: list[Voice] = []
        self._odds, self._scan_s = Odds(), -inf

    def follow(self, time_s: float, peaks: list[Peak]) -> list[Voice]:
        """This scan's sources. A new one waits a scan, unless it is the clearest and the first."""
        since_s, self._scan_s = min(time_s - LASTS_S, self._scan_s), time_s  # scans may be rare
        free, found = [voice for voice in self._voices if voice.found_s >= since_s], []
        for peak in peaks:
            nearness = [_nearer_side(peak, v.peak.direction) @ v.peak.direction for v in free]
            if nearness and max(nearness) > SAME:
                voice = free.pop(int(np.argmax(nearness)))
            else:
                voice = Voice(peak, time_s, Odds())
            voice.add(time_s, peak)
            found.append(voice)
        self._voices = (found + free)[:MAX_VOICES]
        first = not any(v.scans > 2 and time_s - v.found_s <= LASTS_S for v in self._voices)
        return [voice for at, voice in enumerate(found) if voice.scans > 1 or (at == 0 and first)]

    def due(self, time_s: float, found: list[Voice]) -> bool:
        new = any(voice.odds.weight == 0 for voice in found)
        return new or time_s - self._odds.time_s >= JUDGE_EVERY_S

    def judge(
        self, time_s: float, found: list[Voice], frames: Spectra, music: Music | None
    ) -> None:
        """`frames` is the last second: frame, microphone, bin."""
        known = [v for v in self._voices if v in found or v.scans > 2] if music else []
        sounds = frames[None, :, 0]
        if music and known:
            bins = np.arange(BINS)
            steering = np.stack([music.steering(v.peak.slowness, bins) for v in known], axis=1)
            overlap = steering.conj() @ steering.transpose(0, 2, 1)
            weights = np.linalg.solve(overlap + LOADING * np.eye(len(known)), steering.conj())
            weights /= np.einsum("kvm,kvm->kv", weights, steering)[..., None]
            beams = weights.astype(np.complex64) @ np.ascontiguousarray(frames.T)
            sounds = np.concatenate([beams.transpose(1, 2, 0), sounds])
        odds = np.clip(self._classifier.log_odds(power(sounds)), -SUREST, SUREST).tolist()
        for voice, own in zip(known, odds, strict=False):
            voice.odds.add(time_s, own)
        # The best of several judgements errs high, so beside beams the lone microphone counts less.
        self._odds.add(time_s, max([*odds[:-1], odds[-1] - bool(known)]))

    def score(self) -> float:
        """That there is a drone, wherever it is."""
        return float(expit(self._odds.value))

    def drones(self, found: list[Voice], threshold: float) -> list[tuple[Peak, float]]:
        """Those of this scan's sources that are drones, each with its score."""
        if threshold == 0:
            return [(voice.peak, float(expit(voice.odds.value))) for voice in found]
        if self.score() < threshold or not found:
            return []
        best = max(voice.odds.value for voice in self._voices)
        least = max(best - BEHIND, logit(threshold))
        return [
            (voice.peak, self.score() if own == best else min(self.score(), float(expit(own))))
            for voice in found
            if (own := voice.odds.value) >= least or own == best >= self._odds.value - BEHIND / 2
        ]
