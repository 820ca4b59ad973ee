"""Follows the sources that an array hears, and judges which are drones.

Each source gets a beam with nulls on the others, so a lorry beside a drone is not called one. One
microphone is judged as well, since a drone may be heard before it can be placed. An echo is
followed like any source, so that it can be nulled, but only its origin is reported.
"""

from collections import deque
from dataclasses import dataclass, field
from math import exp, inf

import numpy as np
from scipy.special import expit, logit

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.echoes import origins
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
COMPARE_EVERY_S, ECHO_LASTS_S = 0.5, 1.5
FLICKER_S = 0.45  # echoes blend into false sources, most of which are gone by then
PULL = np.radians(1.5)  # of a wall's echoes on a bearing; all bins agree on it, so none shows it
LOADING = 0.03  # limits the noise that nulls let in, where the array is small for the wavelength
BEHIND = 4.0  # log-odds: a beam that trails the best by more only holds what leaks from it
NO_DRONE = -1.5  # log-odds, under which a drone's direct sound hardly ever falls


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
    first_s: float
    found_s: float
    odds: Odds
    scans: int = 0
    course: deque[tuple[float, Array]] = field(default_factory=lambda: deque(maxlen=COURSE))
    compared_s: float = -inf
    echo_of: "Voice | None" = None
    echoed_s: float = -inf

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
                peak = peak.widened(leap)
        self.course.append((time_s, direction))
        self.peak, self.found_s, self.scans = peak, time_s, self.scans + 1


def _nearer_side(peak: Peak, to: Array) -> Array:
    mirrored = peak.mirror is not None and peak.mirror @ to > peak.direction @ to
    return np.asarray(peak.mirror if mirrored else peak.direction)


def _nearness(peak: Peak, to: Peak) -> float:
    return float(_nearer_side(peak, to.direction) @ to.direction)


def _pulled(peak: Peak) -> Peak:
    return peak.widened(PULL * (np.eye(3) - np.outer(peak.direction, peak.direction)))


def _beams(voices: list[Voice], frames: Spectra, music: Music) -> Spectra:
    """Voice, frame, bin."""
    steering = np.stack([music.steering(v.peak.slowness, np.arange(BINS)) for v in voices], axis=1)
    overlap = steering.conj() @ steering.transpose(0, 2, 1)
    weights = np.linalg.solve(overlap + LOADING * np.eye(len(voices)), steering.conj())
    weights /= np.einsum("kvm,kvm->kv", weights, steering)[..., None]
    beams = weights.astype(np.complex64) @ np.ascontiguousarray(frames.T)
    return np.asarray(beams.transpose(1, 2, 0))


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
            nearness = [_nearness(peak, voice.peak) for voice in free]
            if nearness and max(nearness) > SAME:
                voice = free.pop(int(np.argmax(nearness)))
            else:
                voice = Voice(peak, time_s, time_s, Odds())
            voice.add(time_s, peak)
            found.append(voice)
        self._voices = (found + free)[:MAX_VOICES]
        first = not self._lasting(time_s)
        return [voice for at, voice in enumerate(found) if voice.scans > 1 or (at == 0 and first)]

    def missed(self, time_s: float, peaks: list[Peak]) -> list[Peak]:
        """The known sources that none of these peaks goes on from."""
        return [
            known
            for known in self._lasting(time_s)
            if all(_nearness(peak, known) <= SAME for peak in peaks)
        ]

    def _lasting(self, time_s: float) -> list[Peak]:
        """Where sources were last found, if they are more than a flicker and are not yet gone."""
        return [v.peak for v in self._voices if v.scans > 2 and time_s - v.found_s <= LASTS_S]

    def due(self, time_s: float, found: list[Voice]) -> bool:
        new = any(voice.odds.weight == 0 for voice in found)
        return new or time_s - self._odds.time_s >= JUDGE_EVERY_S

    def judge(
        self, time_s: float, found: list[Voice], frames: Spectra, lone: Ints, music: Music | None
    ) -> None:
        """`frames` is the last second: frame, microphone, bin. `lone` are those to judge alone."""
        known = [v for v in self._voices if v in found or v.scans > 2] if music else []
        sounds = frames[:, lone].transpose(1, 0, 2)
        if music and known:
            sounds = np.concatenate([_beams(known, frames, music), sounds])
        odds = np.clip(self._classifier.log_odds(power(sounds)), -SUREST, SUREST).tolist()
        for voice, own in zip(known, odds, strict=False):
            voice.odds.add(time_s, own)
        # The best of several judgements errs high, so beside beams the lone microphone counts less.
        beams, alone = odds[: len(known)], odds[len(known) :]
        self._odds.add(time_s, max([*beams, max(alone) - bool(known)]))

    def find_echoes(self, time_s: float, found: list[Voice], frames: Spectra, music: Music) -> None:
        voices = [v for v in self._voices if v.found_s == time_s or v.scans > 2]
        if len(voices) < 2 or all(time_s - v.compared_s < COMPARE_EVERY_S for v in found):
            return
        leads_s = np.array([music.positions_s @ voice.peak.slowness for voice in voices])
        for late, early in origins(frames, _beams(voices, frames, music), leads_s).items():
            voices[late].echo_of, voices[late].echoed_s = voices[early], time_s
            if voices[early].echo_of is voices[late]:
                voices[early].echo_of = None
        for voice in voices:
            voice.compared_s = time_s

    def _origin(self, voice: Voice) -> Voice:
        """Itself, unless it is an echo of one that is still heard. That may be an echo too.

        An engine's echo sounds no more like a drone than the engine does, unless one is there too.
        """
        least = min(voice.odds.value - BEHIND / 2, NO_DRONE)
        for _ in self._voices:
            if voice.echo_of not in self._voices or self._scan_s - voice.echoed_s > ECHO_LASTS_S:
                break
            if voice.echo_of.odds.weight and voice.echo_of.odds.value < least:
                break
            voice = voice.echo_of
        return voice

    def score(self) -> float:
        """That there is a drone, wherever it is."""
        return float(expit(self._odds.value))

    def drones(self, found: list[Voice], threshold: float) -> list[tuple[Peak, float]]:
        """Those of this scan's sources that are drones, each with its score."""
        scores = dict[Voice, float]()
        for voice, score in self._scored(found, threshold):
            if (origin := self._origin(voice)).found_s == self._scan_s:
                scores[origin] = max(score, scores.get(origin, 0))
        echoed = {origin for voice in self._voices if (origin := self._origin(voice)) is not voice}
        return [
            (_pulled(voice.peak) if voice in echoed else voice.peak, score)
            for voice, score in scores.items()
            if not echoed or voice in echoed or self._scan_s - voice.first_s > FLICKER_S
        ]

    def _scored(self, found: list[Voice], threshold: float) -> list[tuple[Voice, float]]:
        if threshold == 0:
            return [(voice, float(expit(voice.odds.value))) for voice in found]
        if self.score() < threshold or not found:
            return []
        best = max(voice.odds.value for voice in self._voices)
        least = max(best - BEHIND, logit(threshold))
        return [
            (voice, self.score() if own == best else min(self.score(), float(expit(own))))
            for voice in found
            if (own := voice.odds.value) >= least or own == best >= self._odds.value - BEHIND / 2
        ]
