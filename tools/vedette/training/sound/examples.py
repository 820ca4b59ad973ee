"""Training examples: a sound, its way to the microphone, a background, and the microphone.

All but the first are drawn alike for drones and for other sounds, so none gives the class away.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, rfft
from scipy.ndimage import uniform_filter1d
from scipy.signal import resample

from vedette.sensor_ingest.sound.spectra import (
    BIN_HZ,
    BINS,
    HEARD_FRAMES,
    Samples,
    hop,
    levels,
    power,
    spectra,
)
from vedette.training.sound import confusers
from vedette.training.sound.multirotor import multirotor
from vedette.training.sound.waves import OCTAVES, RATE_HZ, Waves, low_pass_db, unit

HEARD = (HEARD_FRAMES + 1) * hop(RATE_HZ)
MADE, KEPT = 24_576, 20_480  # the start is cut off, since filters wrap around
AUDIBLE, AUDIBLE_BINS = slice(10, 400), 40
_BIN_OCTAVES = np.log2(np.maximum(np.arange(BINS), 1) * BIN_HZ)

Maker = Callable[[Waves], Samples]


def carried(w: Waves, sound: Samples) -> Samples:
    """Over the ground, through the air, and perhaps between walls. Its rumble sets no level."""
    if w.chance(0.4):
        lag = (
            w.about(0.3e-3, 12e-3) * RATE_HZ * (1 + w.about(0.01, 0.4) * w.within(-1, 1) * w.time_s)
        )
        index = np.arange(w.samples, dtype=np.float32)
        echo = np.interp(index - w.smooth(lag), index, sound).astype(np.float32)
        sound = sound + echo * w.level(-9, -1)
    shape_db = w.shape_db(w.within(-2, 2), 3)
    if w.chance(0.35):
        shape_db -= w.about(0.5, 25) * (2**OCTAVES / 6000) ** 1.5
    spectrum = rfft(sound) * np.interp(w.bin_octaves, OCTAVES, 10 ** (shape_db / 20)).astype("f")
    if w.chance(0.45):
        age_s = np.arange(w.samples, dtype=np.float32) / RATE_HZ
        tail = w.white() * np.exp(np.maximum(age_s * (-6.9 / w.about(0.12, 1.2)), -20))
        spectrum *= 1 + rfft(unit(tail)) * (w.level(-12, 6) / w.samples**0.5)
    useful = power(spectrum[w.samples * 150 // RATE_HZ :]).sum() + 1e-4 * power(spectrum).sum()
    return np.asarray(irfft(spectrum) * np.float32(w.samples / np.sqrt(2 * useful + 1e-20)))


def replayed(clips: Sequence[Samples], slowest: float, fastest: float) -> Maker:
    """A piece of a recording at another speed, as of a larger or smaller machine."""

    def make(w: Waves) -> Samples:
        clip = clips[int(w.rng.integers(len(clips)))]
        speed = w.about(slowest, fastest) if w.chance(0.6) else w.about(0.9, 1.1)
        size = round(w.samples * speed / 512) * 512
        clip = np.pad(clip, (0, max(size - len(clip), 0)), "symmetric")
        start = w.rng.integers(len(clip) - size + 1)
        return unit(resample(clip[start : start + size], w.samples))

    return make


def smeared(recorded: Maker) -> Maker:
    """Noise with a recording's broad spectrum, which teaches that this alone makes no drone."""

    def make(w: Waves) -> Samples:
        powers = power(rfft(recorded(w)))
        broad = uniform_filter1d(
            np.log(powers + 1e-9), round(w.about(400, 900) * w.samples / RATE_HZ)
        )
        return unit(irfft(rfft(w.white()) * np.exp(broad / 2)) * w.swell(w.within(0, 4), 2))

    return make


class Examples:
    """Sounds are dear to make and cheap to mix, so batches are mixed from a stock."""

    def __init__(
        self,
        rng: np.random.Generator,
        drones: Sequence[Samples],
        others: Sequence[Samples],
        sounds: int,
    ) -> None:
        w = Waves(rng, MADE)

        def stock(count: int, makers: dict[Maker, float]) -> NDArray[np.float16]:
            listed, shares = list(makers), np.array(list(makers.values()))
            made = np.empty((max(count, 4), KEPT), np.float16)
            for row, which in enumerate(
                rng.choice(len(listed), len(made), p=shares / shares.sum())
            ):
                made[row] = carried(w, listed[which](w))[-KEPT:]
            return made

        def with_recorded(
            makers: dict[Maker, float], clips: Sequence[Samples], share: float, fastest: float
        ) -> dict[Maker, float]:
            weight = sum(makers.values()) * share / (1 - share)
            return makers | ({replayed(clips, 0.75, fastest): weight} if clips else {})

        beds: dict[Maker, float] = {confusers.ambience: 3, confusers.wind: 1, confusers.clatter: 1}
        self._drones = stock(sounds * 2 // 5, with_recorded({multirotor: 1}, drones, 0.22, 1.45))
        alike = confusers.CONFUSERS | ({smeared(replayed(drones, 0.75, 1.45)): 8} if drones else {})
        self._others = stock(sounds // 2, with_recorded(alike, others, 0.15, 1.6))
        self._beds = stock(sounds // 12, with_recorded(beds, others, 0.4, 1.3))
        self._rumbles = np.array([confusers.rumble(w)[-KEPT:] for _ in range(sounds // 60 + 1)])
        self._hiss = rng.standard_normal((1, 64 * KEPT), np.float32)
        self._agile = stock(sounds // 12, {partial(multirotor, agile=True): 1})
        self._talk = stock(sounds // 20, {confusers.talk: 1})
        self._knocks = stock(sounds // 50, {confusers.knocks: 1})

    def batch(
        self, rng: np.random.Generator, size: int, hard: bool = True
    ) -> tuple[Samples, NDArray[np.int64]]:
        """Levels, as the classifier takes them, and 1 for each that holds a drone.

        Hard ones also have drones that manoeuvre, and far louder sounds in front.
        """
        w, labels = Waves(rng, 0), np.arange(size) % 2
        return np.stack([self._example(w, bool(label), hard) for label in labels]), labels

    def _example(self, w: Waves, drone: bool, hard: bool) -> Samples:
        def piece(stock: NDArray[np.float16] | Samples) -> Samples:
            start = w.rng.integers(stock.shape[1] - HEARD)
            return stock[w.rng.integers(len(stock)), start : start + HEARD].astype(np.float32)

        drones = self._agile if hard and w.chance(0.2) else self._drones
        sound = piece(drones if drone else self._others)
        if drone and w.chance(0.05):
            sound += piece(self._drones) * w.level(-10, 0)
        rest = piece(self._hiss) * (w.level(-40, 0) if w.chance(0.5) else w.level(-70, -40))
        if w.chance(0.3):
            rest += piece(self._others) * w.level(-20, 5)
        if w.chance(0.75):
            rest += piece(self._beds) * w.level(-25, 6)
        if w.chance(0.3):
            rest += piece(self._rumbles) * w.level(-10, 20)
        if hard and w.chance(0.3):
            rest += piece(self._talk) * w.level(3, 22)
        if hard and w.chance(0.08):
            rest += piece(self._others) * w.level(3, 15)
        # A drone that nobody could hear would teach that any noise may be one.
        sound += rest * min(np.float32(1), _headroom(sound, rest))
        if hard and w.chance(0.18):
            sound += piece(self._knocks) * w.level(0, 22)
        if w.chance(0.06):
            limit = np.abs(sound).max() * w.level(-12, -3)
            sound = sound.clip(-limit, limit)
        if w.chance(0.05):  # it starts or stops
            cut = w.rng.integers(HEARD // 2 if drone else HEARD)
            sound[:: w.rng.choice([-1, 1])][:cut] *= w.level(-80, -15)
        shape_db = w.shape_db(w.within(-1.5, 1.5), 2.5)
        shape_db -= w.within(0, 15) * np.maximum(np.log2(w.about(40, 400)) - OCTAVES, 0)
        if w.chance(0.15):
            shape_db += low_pass_db(w.within(3000, 7000), w.about(10, 100))
        response = np.interp(_BIN_OCTAVES, OCTAVES, 10 ** (shape_db / 10)).astype(np.float32)
        heard = spectra(sound, RATE_HZ)
        if w.chance(0.12):  # a lossy codec drops what is faint
            patches = w.rng.random((HEARD_FRAMES // 2, BINS // 4)) < w.about(0.01, 0.2)
            holes = patches.repeat(2, axis=0).repeat(4, axis=1)
            heard[holes & (np.arange(BINS) > w.within(50, 400))] *= 0.1
        return levels(power(heard) * response)


def _headroom(sound: Samples, rest: Samples) -> np.float32:
    """The gain of `rest` at which `sound` is still the louder in a part of the band."""
    own, other = (
        power(spectra(each[HEARD // 4 : -HEARD // 4], RATE_HZ))[:, AUDIBLE].mean(axis=0)
        for each in (sound, rest)
    )
    return np.float32(np.sqrt(np.sort(own / (other + 1e-20))[-AUDIBLE_BINS] / 2))
