"""What synthesised sounds are made of: wandering curves, harmonic tones and shaped noise."""

from functools import cached_property

import numpy as np
from scipy.fft import irfft, rfft
from scipy.signal import lfilter

from vedette.arrays import Array
from vedette.sensor_ingest.sound.spectra import Samples

RATE_HZ = 16_000
STEP = 64  # samples between the points of a curve
CURVE_HZ = RATE_HZ / STEP
TABLE = 8192
OCTAVES = np.linspace(np.log2(30), np.log2(8000), 64)  # where a spectrum's shape is given


def gain(level_db: float | Array) -> Array:
    return np.asarray(10 ** (level_db / 20))


def unit(wave: Samples) -> Samples:
    return np.asarray(wave / np.float32(np.sqrt(wave @ wave / len(wave)) + 1e-12))


class Waves:
    """Makes waves of one length, from one random generator. Curves are slow, and cheap."""

    def __init__(self, rng: np.random.Generator, samples: int) -> None:
        assert samples % STEP == 0
        self.rng, self.samples = rng, samples
        self.time_s = np.arange(samples // STEP + 1) / CURVE_HZ

    @cached_property
    def bin_octaves(self) -> Array:
        return np.asarray(np.log2(np.maximum(np.fft.rfftfreq(self.samples, 1 / RATE_HZ), 1)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def within(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def about(self, low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def level(self, low_db: float, high_db: float) -> np.float32:
        return np.float32(10 ** (self.within(low_db, high_db) / 20))

    def wander(self, corner_hz: float) -> Array:
        """A curve with a spread of one, and little that is quicker than the corner."""
        pole, count = np.exp(-2 * np.pi * corner_hz / CURVE_HZ), len(self.time_s)
        kicks = self.rng.standard_normal(count + 32) * np.sqrt(1 - pole**2)
        kicks[0] = self.rng.standard_normal()
        rough, quick = lfilter([1], [1, -pole], kicks), min(pole**4, 0.85)
        return np.asarray(lfilter([1 - quick], [1, -quick], rough, zi=rough[:1] * quick)[0][32:])

    def swell(self, spread_db: float, corner_hz: float) -> Samples:
        return self.smooth(gain(spread_db * self.wander(corner_hz)))

    def step(self, lasting_s: float) -> Array:
        """A curve from 0 to 1, at some moment."""
        return np.asarray(
            0.5 + 0.5 * np.tanh((self.time_s - self.within(0, self.time_s[-1])) * 2 / lasting_s)
        )

    def smooth(self, curve: Array) -> Samples:
        points = curve.astype(np.float32)[:, None]
        ramp = np.arange(STEP, dtype=np.float32) / STEP
        return np.asarray((points[:-1] + (points[1:] - points[:-1]) * ramp).ravel())

    def turns(self, frequency_hz: Array) -> Array:
        """The phase at each sample, in turns."""
        return np.cumsum(np.repeat(frequency_hz[1:] / RATE_HZ, STEP)) + self.rng.random()

    def tone(self, frequency_hz: Array, harmonics_db: Array) -> Samples:
        count = max(1, min(len(harmonics_db), int(7900 / frequency_hz.max())))
        series = np.zeros(TABLE // 2 + 1, np.complex64)
        series[1 : count + 1] = gain(harmonics_db[:count]) * np.exp(
            2j * np.pi * self.rng.random(count)
        )
        return self.cycle(frequency_hz, unit(irfft(series)))

    def cycle(self, frequency_hz: Array, table: Samples) -> Samples:
        return np.asarray(table[(self.turns(frequency_hz) * TABLE).astype(np.int64) & (TABLE - 1)])

    def sine(self, frequency_hz: Array) -> Samples:
        return self.cycle(np.minimum(frequency_hz, 7950), _SINE)

    def pulses(self, frequency_hz: Array, sharpness: float) -> Samples:
        """An envelope that peaks once a turn."""
        return self.cycle(frequency_hz, unit(np.exp(np.float32(sharpness) * _SINE)))

    def harmonics_db(self, count: int, slope_db: float, scatter_db: float) -> Array:
        """Falling by `slope_db` an octave."""
        order = np.arange(1, count + 1)
        return np.asarray(-slope_db * np.log2(order) + self.rng.normal(0, scatter_db, count))

    def white(self) -> Samples:
        return (self.rng.random(self.samples, np.float32) - np.float32(0.5)) * np.float32(12**0.5)

    def shape_db(self, slope_db: float, ripple_db: float, points: int = 8) -> Array:
        knots = np.linspace(OCTAVES[0], OCTAVES[-1], points)
        ripple = np.interp(OCTAVES, knots, self.rng.normal(0, ripple_db, points))
        return np.asarray(ripple - slope_db * np.maximum(OCTAVES - 7, 0))

    def filtered(self, wave: Samples, shape_db: Array) -> Samples:
        gains = np.interp(self.bin_octaves, OCTAVES, gain(shape_db)).astype(np.float32)
        return unit(irfft(rfft(wave) * gains))

    def noise(self, shape_db: Array) -> Samples:
        return self.filtered(self.white(), shape_db)


def hump_db(centre_hz: float, fall_db: float) -> Array:
    """A band, falling by `fall_db` an octave on each side."""
    return np.asarray(-fall_db * np.hypot(OCTAVES - np.log2(centre_hz), 0.5))


def low_pass_db(corner_hz: float, fall_db: float) -> Array:
    return np.asarray(-fall_db * np.maximum(OCTAVES - np.log2(corner_hz), 0))


_SINE = (2**0.5 * np.sin(2 * np.pi * np.arange(TABLE) / TABLE)).astype(np.float32)
