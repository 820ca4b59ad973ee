"""The stock of sounds from which examples are mixed, each as it would reach a microphone.

The way there is drawn alike for drones and for other sounds, so it does not give the class away.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.fft import irfft, rfft
from torch.nn.functional import avg_pool1d

from vedette.sensor_ingest.sound.spectra import Samples
from vedette.training.sound import living, machines, noises
from vedette.training.sound.labelled import RATE_HZ
from vedette.training.sound.multirotor import multirotor
from vedette.training.sound.waves import Rows, Waves, convolved, read_at, stretched, unit

MADE, KEPT = 24_576, 20_480  # the start is cut off, since filters wrap around
RECIPES = 1000  # about so many batches make a stock

Maker = Callable[[Waves], Rows]
Shares = dict[Maker, float]

OTHERS: Shares = {
    living.insects: 14,
    living.hive: 3,
    living.chirps: 4,
    living.talk: 4,
    living.cries: 5,
    living.music: 5,
    machines.saw: 13,
    machines.engine: 7,
    machines.traffic: 2,
    machines.motor: 13,
    machines.fans: 2,
    machines.tool: 6,
    machines.helicopter: 5,
    machines.aeroplane: 8,
    machines.siren: 4,
    machines.wail: 3,
    machines.horn: 4,
    machines.beeps: 2,
    noises.wind: 7,
    noises.ambience: 3,
    noises.rush: 6,
    noises.clatter: 3,
    noises.knocks: 2,
    noises.bells: 2,
    noises.anything: 9,
}
BEDS: Shares = {
    noises.ambience: 5,
    noises.wind: 2,
    noises.clatter: 2,
    machines.traffic: 2,
    living.chirps: 1,
}
RECORDED_DRONES, RECORDED_OTHERS, RECORDED_BEDS = 0.12, 0.15, 0.4  # their shares, if there are any


class Stock(NamedTuple):
    drones: Rows
    others: Rows
    beds: Rows
    talk: Rows
    knocks: Rows
    rumbles: Rows


def make_stock(
    rng: np.random.Generator,
    drones: Sequence[Samples],
    others: Sequence[Samples],
    sounds: int,
    device: Any,
) -> Stock:
    w = Waves(rng, max(sounds // RECIPES, 2), MADE, device)

    def made(share: float, makers: Shares, way: Callable[[Waves, Rows], Rows] = carried) -> Rows:
        """Each maker gets its share of the batches, as nearly as can be."""
        count, edges = max(round(share * sounds / w.rows), 1), np.cumsum(list(makers.values()))
        turns = np.searchsorted(edges, (np.arange(count) + rng.random()) * edges[-1] / count)
        store = torch.empty(count, w.rows, KEPT, dtype=torch.float16, device=device)
        for batch, turn in zip(store, turns, strict=True):
            batch.copy_(way(w, list(makers)[turn](w))[:, -KEPT:])
        return store.flatten(0, 1)

    def with_recorded(makers: Shares, clips: Sequence[Samples], share: float) -> Shares:
        weight = sum(makers.values()) * share / (1 - share)
        return makers | ({replayed(clips): weight} if clips else {})

    alike = OTHERS | ({smeared(replayed(drones)): 8} if drones else {})
    return Stock(
        drones=made(0.38, with_recorded({multirotor: 1}, drones, RECORDED_DRONES)),
        others=made(0.48, with_recorded(alike, others, RECORDED_OTHERS)),
        beds=made(0.07, with_recorded(BEDS, others, RECORDED_BEDS)),
        talk=made(0.04, {living.talk: 4, living.cries: 1, living.music: 1}),
        knocks=made(0.02, {noises.knocks: 1}),
        rumbles=made(0.01, {noises.rumble: 1}, lambda _, sound: sound),
    )


def carried(w: Waves, sound: Rows) -> Rows:
    """Over the ground, through the air, and perhaps between walls. Its rumble sets no level."""
    age_s = w.count(w.samples) / RATE_HZ
    if w.chance(0.45):  # the ground's echo, whose lag changes as the source moves
        lag_s = w.about(0.3e-3, 12e-3) * (1 + w.about(0.01, 0.4) * w.within(-1, 1) * w.time_s)
        sound = sound + read_at(sound, (age_s - w.smooth(lag_s)) * RATE_HZ) * w.level(-9, -1)
    if w.chance(0.3):  # eddies scatter it, so that each harmonic fades by itself
        paths = unit(w.normal(256) * torch.exp(-age_s[:256] / w.about(3e-4, 6e-3))) / 16
        fading = w.smooth(w.wander(w.about(0.5, 8))) * w.level(-12, 0)
        sound = sound + convolved(sound, paths) * fading
    absorbed_db = w.some(0.4) * w.about(0.5, 40) * (2**w.octaves / 6000) ** 1.5
    shape_db = w.shape_db(w.within(-2, 2), 3) - absorbed_db
    spectrum = rfft(sound) * w.gains(shape_db, w.samples)
    if w.chance(0.45):  # a room, or a street, where high notes die first
        tail = w.white() * torch.exp((age_s * -6.9 / w.about(0.1, 1.6)).clamp(min=-20))
        tail = rfft(unit(tail)) * w.gains(w.shape_db(w.within(0, 2), 1), w.samples)
        spectrum *= 1 + tail * (w.level(-12, 12) / w.samples**0.5)
    powers = torch.view_as_real(spectrum).square()
    useful = powers[:, w.samples * 150 // RATE_HZ :].sum((1, 2)) + 1e-4 * powers.sum((1, 2))
    return irfft(spectrum) * (w.samples * (2 * useful[:, None] + 1e-12).rsqrt())


def replayed(clips: Sequence[Samples]) -> Maker:
    """Pieces of recordings at other speeds, as of a larger or smaller machine, some backwards."""

    def piece(w: Waves) -> Samples:
        clip = w.pick(clips)
        start = w.rng.integers(max(len(clip) - w.samples, 0) + 1)
        clip = clip[start : start + 2 * w.samples][:: w.pick([1, 1, 1, -1])]
        return np.pad(clip, (0, 2 * w.samples - len(clip)), "symmetric")

    def make(w: Waves) -> Rows:
        pieces = torch.from_numpy(np.stack([piece(w) for _ in range(w.rows)])).to(w.device)
        speed = torch.where(w.some(0.6), w.about(0.7, 1.6), w.about(0.9, 1.1))
        spectrum = rfft(pieces) * (w.count(w.samples + 1) * speed < w.samples)
        time_s = w.count(w.samples) / RATE_HZ
        time_s = time_s + w.some(0.3) * w.within(-0.02, 0.02) * time_s.square()
        # Four times as finely, so that straight lines between samples will do.
        return unit(read_at(irfft(spectrum, 8 * w.samples), time_s * (4 * RATE_HZ * speed)))

    return make


def smeared(recorded: Maker) -> Maker:
    """Noise with a recording's broad spectrum, which teaches that this alone makes no drone."""

    def make(w: Waves) -> Rows:
        detail = avg_pool1d((rfft(recorded(w)).abs() + 1e-4).log(), 32, ceil_mode=True)
        reach = w.pick(range(10, 22))  # 400 to 900 Hz in all
        broad = avg_pool1d(detail, 2 * reach + 1, 1, reach, count_include_pad=False)
        shape = stretched(broad.exp(), w.samples // 2 + 1)
        return unit(irfft(rfft(w.white()) * shape) * w.swell(w.within(0, 4), 2))

    return make
