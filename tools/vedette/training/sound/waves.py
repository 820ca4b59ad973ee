"""What synthesised sounds are made of: wandering curves, harmonic tones and shaped noise.

Sounds are made a batch at a time, in torch, on any device. A batch shares its recipe, which the
host draws (`chance`, `pick`, `times`). Each row has its own numbers, which the device draws as a
column (`within`, `about`, `level`). So nothing waits for the device.
"""

from collections.abc import Sequence
from functools import cache
from math import log2, pi
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from torch.fft import irfft, rfft
from torch.nn.functional import interpolate

from vedette.training.sound.labelled import RATE_HZ

Rows: TypeAlias = Any  # a tensor with a row for each sound, or a number that serves them all
T = TypeVar("T")

STEP = 64  # samples between the points of a curve
CURVE_HZ = RATE_HZ / STEP
TABLE = 8192  # points in one turn of a tone
HIGHEST_HZ = 7900
LOWEST_OCTAVE, HIGHEST_OCTAVE, SHAPE_POINTS = log2(30), log2(8000), 256


def gain(level_db: Rows) -> Rows:
    return torch.exp(level_db * (np.log(10) / 20))


def unit(wave: Rows) -> Rows:
    return wave * (wave.shape[1] ** 0.5 / (wave.norm(dim=1, keepdim=True) + 1e-10))


def stretched(points: Rows, count: int) -> Rows:
    return interpolate(points[:, None], count, mode="linear", align_corners=True)[:, 0]


def read_at(wave: Rows, index: Rows) -> Rows:
    """Each row between its samples."""
    index = index.clamp(0, wave.shape[1] - 2)
    whole = index.long()
    return torch.lerp(wave.gather(1, whole), wave[:, 1:].gather(1, whole), index.frac())


@cache
def _places(samples: int, device: Any) -> Any:
    """Where each bin of a spectrum falls among the points of a shape."""
    octaves = torch.fft.rfftfreq(samples, 1 / RATE_HZ, device=device).clamp(min=30).log2()
    return (octaves - LOWEST_OCTAVE) * ((SHAPE_POINTS - 1) / (HIGHEST_OCTAVE - LOWEST_OCTAVE))


class Waves:
    """Makes `rows` waves of one length. Curves are slow, and cheap; shapes are spectra in dB."""

    def __init__(self, rng: np.random.Generator, rows: int, samples: int, device: Any) -> None:
        assert samples % STEP == 0
        self.rng, self.rows, self.samples, self.device = rng, rows, samples, device
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        self._drawn = {"generator": generator, "device": device}
        self.time_s = self.count(samples // STEP + 1).expand(rows, -1) / CURVE_HZ
        self.octaves = torch.linspace(LOWEST_OCTAVE, HIGHEST_OCTAVE, SHAPE_POINTS, device=device)
        self._ramp = self.count(STEP) / STEP

    def count(self, count: int, first: int = 0) -> Any:
        return torch.arange(first, first + count, dtype=torch.float32, device=self.device)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, choices: Sequence[T], shares: Sequence[float] | None = None) -> T:
        odds = None if shares is None else np.divide(shares, sum(shares))
        return choices[self.rng.choice(len(choices), p=odds)]

    def times(self, *counts: int) -> range:
        return range(self.pick(counts))

    def some(self, probability: float) -> Rows:
        """True for that share of the rows."""
        return self.within(0, 1) < probability

    def within(self, low: float, high: float, columns: int = 1) -> Rows:
        return torch.empty(self.rows, columns, device=self.device).uniform_(
            low, high, generator=self._drawn["generator"]
        )

    def about(self, low: float, high: float, columns: int = 1) -> Rows:
        """Evenly in the logarithm."""
        return self.within(np.log(low), np.log(high), columns).exp_()

    def level(self, low_db: float, high_db: float) -> Rows:
        return self.about(10 ** (low_db / 20), 10 ** (high_db / 20))

    def normal(self, columns: int = 1) -> Rows:
        return torch.randn(self.rows, columns, **self._drawn)

    def below(self, count: int) -> Any:
        """A whole number for each row."""
        return torch.randint(count, (self.rows,), **self._drawn)

    def wander(self, corner_hz: Rows) -> Rows:
        """A curve with a spread of one, and little that is quicker than the corner."""
        bins = self.samples // STEP + 1
        ratio = (self.count(bins) * (CURVE_HZ / 2 / (bins - 1)) / corner_hz).square()
        shape = ((1 + ratio) * (1 + ratio / self.about(4, 100))).rsqrt()
        kicks = self.normal(2 * bins).view(self.rows, bins, 2)
        kicks[:, :: bins - 1, 1] = 0  # the ends are real, which cuFFT takes on trust
        return irfft(torch.view_as_complex(kicks) * (unit(shape) * (bins**0.5)))[:, :bins]

    def swell(self, spread_db: Rows, corner_hz: Rows) -> Rows:
        return self.smooth(gain(spread_db * self.wander(corner_hz)))

    def step(self, lasting_s: Rows) -> Rows:
        """A curve from 0 to 1, at some moment."""
        return torch.sigmoid((self.time_s - self.within(0, self.samples / RATE_HZ)) * 4 / lasting_s)

    def stairs(self, rate_hz: Rows) -> Rows:
        """A curve that jumps so often to a new value between 0 and 1."""
        index = (self.time_s * rate_hz + self.within(0, 1)).long()
        return self.within(0, 1, 64).gather(1, index % 64)

    def smooth(self, curve: Rows) -> Rows:
        return torch.addcmul(curve[:, :-1, None], curve.diff()[..., None], self._ramp).flatten(1)

    def cycle(self, frequency_hz: Rows, table: Rows) -> Rows:
        """Goes round each row's table. The frequency is a curve, or a column."""
        turns = frequency_hz.expand_as(self.time_s)[:, 1:] / CURVE_HZ
        begun = (turns.double().cumsum(1) - turns + self.within(0, 1)).frac().float()
        index = torch.addcmul(begun[..., None] * TABLE, turns[..., None] * TABLE, self._ramp)
        return table.expand(self.rows, -1).gather(1, index.flatten(1).long() & (TABLE - 1))

    def tone(self, frequency_hz: Rows, harmonics_db: Rows) -> Rows:
        order = self.count(harmonics_db.shape[1], 1)
        heard = (order * frequency_hz.mean(1, keepdim=True) < HIGHEST_HZ) | (order == 1)
        series = torch.polar(gain(harmonics_db) * heard, self.within(0, 2 * pi, len(order)))
        return self.cycle(frequency_hz, unit(irfft(torch.nn.functional.pad(series, (1, 0)), TABLE)))

    def sine(self, frequency_hz: Rows) -> Rows:
        return self.cycle(frequency_hz.clamp(max=HIGHEST_HZ), self._sine())

    def pulses(self, frequency_hz: Rows, sharpness: Rows) -> Rows:
        """An envelope that peaks once a turn."""
        return self.cycle(frequency_hz, unit(torch.exp(sharpness * self._sine())))

    def _sine(self) -> Rows:
        return 2**0.5 * torch.sin(self.count(TABLE) * (2 * pi / TABLE))[None]

    def harmonics_db(self, count: int, slope_db: Rows, scatter_db: Rows) -> Rows:
        """Falling by `slope_db` an octave."""
        return scatter_db * self.normal(count) - slope_db * self.count(count, 1).log2()

    def white(self) -> Rows:
        return self.within(-(3**0.5), 3**0.5, self.samples)

    def shape_db(self, slope_db: Rows, ripple_db: Rows, points: int = 8) -> Rows:
        ripple = ripple_db * stretched(self.normal(points), SHAPE_POINTS)
        return ripple - slope_db * (self.octaves - 7).relu()

    def hump_db(self, centre_hz: Rows, fall_db: Rows) -> Rows:
        """A band, falling by `fall_db` an octave on each side."""
        return -fall_db * ((self.octaves - centre_hz.log2()).square() + 0.25).sqrt()

    def low_pass_db(self, corner_hz: Rows, fall_db: Rows) -> Rows:
        return -fall_db * (self.octaves - corner_hz.log2()).relu()

    def gains(self, shape_db: Rows, samples: int) -> Rows:
        """A shape at the bins of a transform of that length."""
        return read_at(gain(shape_db), _places(samples, self.device).expand(self.rows, -1))

    def filtered(self, wave: Rows, shape_db: Rows) -> Rows:
        return unit(irfft(rfft(wave) * self.gains(shape_db, self.samples)))

    def noise(self, shape_db: Rows) -> Rows:
        return self.filtered(self.white(), shape_db)


def convolved(wave: Rows, response: Rows) -> Rows:
    """What runs past the end comes round to the start."""
    return irfft(rfft(wave) * rfft(response, wave.shape[1]), wave.shape[1])
