"""Training examples: a sound, what else is heard, and the microphone and recorder.

All but the first are drawn alike for drones and for other sounds, so none gives the class away.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import avg_pool1d, avg_pool2d, interpolate

from vedette.sensor_ingest.sound.spectra import (
    BINS,
    FLOOR,
    HEARD_FRAMES,
    RUMBLE_BINS,
    Samples,
    hop,
    window,
)
from vedette.training.sound.labelled import RATE_HZ
from vedette.training.sound.stock import KEPT, Stock, make_stock
from vedette.training.sound.waves import Rows, Waves, stretched

HOP = hop(RATE_HZ)
HEARD = (HEARD_FRAMES + 1) * HOP
USES = 12  # examples for each sound of a stock, before it is made anew
# A drone that nobody could hear would teach that any noise may be one. So in at least this many
# bins, its power is at least this share of the rest's.
AUDIBLE_BINS, AUDIBLE_RATIO = 40, 2.0
# What hides a sound starts so much quieter, and grows over so many examples. Else learning is slow.
EASED_DB, EASED_EXAMPLES = 20, 400_000


class Examples:
    """Sounds are dear to make and cheap to mix, so batches are mixed from a stock."""

    def __init__(
        self,
        seeds: Sequence[int],
        drones: Sequence[Samples],
        others: Sequence[Samples],
        sounds: int,
        device: Any,
    ) -> None:
        self._seeds, self._recorded = seeds, (drones, others)
        self._sounds, self._device = sounds, device
        self._stocks: dict[int, Stock] = {}

    def batch(self, rng: np.random.Generator, size: int, done: int) -> tuple[Rows, Any]:
        """Levels, as the classifier takes them, and 1 for each that holds a drone.

        `done` is how many examples came before, which decides the stock and how hard they are.
        """
        if (turn := done // (USES * self._sounds)) not in self._stocks:
            self._stocks.clear()
            own = np.random.default_rng([*self._seeds, turn])
            self._stocks[turn] = make_stock(own, *self._recorded, self._sounds, self._device)
        w = Waves(rng, size, HEARD, self._device)
        drone = w.count(size) < size // 2
        eased_db = EASED_DB * max(1 - done / EASED_EXAMPLES, 0)
        return levels(_recorded(w, _mixed(w, self._stocks[turn], drone, eased_db))), drone.long()


@cache
def _window(device: Any) -> Any:
    return torch.tensor(window(2 * HOP), device=device)


def powers(sound: Rows, step: int = HOP) -> Rows:
    """As a node works them out: sound, frame, bin."""
    spectra = torch.fft.rfft(sound.unfold(1, 2 * HOP, step) * _window(sound.device))[..., :BINS]
    return spectra.real.square() + spectra.imag.square()


def levels(heard: Rows) -> Rows:
    return torch.log(heard / (heard[..., RUMBLE_BINS:].mean((1, 2), keepdim=True) + 1e-30) + FLOOR)


def _mixed(w: Waves, stock: Stock, drone: Any, eased_db: float) -> Rows:
    def pieces(sounds: Rows, count: int) -> Rows:
        which, starts = w.below(len(sounds))[:count], w.below(KEPT - HEARD)[:count]
        return sounds.unfold(1, HEARD, 1)[which, starts].float()

    def add(into: Rows, sounds: Rows, share: float, low_db: float, high_db: float) -> None:
        rows = w.within(0, 1)[:, 0].argsort()[: w.rng.binomial(w.rows, share)]
        into.index_add_(0, rows, pieces(sounds, len(rows)) * w.level(low_db, high_db)[rows])

    half = w.rows // 2
    sound = torch.cat([pieces(stock.drones, half), pieces(stock.others, w.rows - half)])
    sound[: half // 20] += pieces(stock.drones, half // 20) * w.level(-10, 0)[: half // 20]
    rest = w.white() * torch.where(w.some(0.5), w.level(-40, 0), w.level(-70, -40))
    add(rest, stock.others, 0.3, -20, 5)
    add(rest, stock.others, 0.1, 3, 15)
    add(rest, stock.beds, 0.65, -25, 6)
    add(rest, stock.beds, 0.15, 3, 18)
    add(rest, stock.rumbles, 0.3, -10, 25)
    add(rest, stock.talk, 0.25, 0, 22)
    own, other = (powers(each, 2 * HOP)[..., 10:400].mean(1) for each in (sound, rest))
    ratio = (own / (other + 1e-20)).topk(AUDIBLE_BINS).values[:, -1:]
    sound.addcmul_(rest, (ratio / AUDIBLE_RATIO).sqrt().clamp(max=1), value=10 ** (-eased_db / 20))
    add(sound, stock.knocks, 0.18, -eased_db, 22 - eased_db)

    # It starts or stops. A drone is there for at least half the time.
    place = (w.count(HEARD) / HEARD - w.some(0.5).float()).abs()
    cut = w.some(0.06) * w.within(0, 1) * torch.where(drone, 0.5, 1.1)[:, None]
    return torch.where(place < cut, sound * w.level(-120, -15), sound)


def _recorded(w: Waves, sound: Rows) -> Rows:
    """The powers that a cheap microphone, and the programs behind it, make of a sound."""
    limit = sound.abs().amax(1, keepdim=True) * torch.where(w.some(0.08), w.level(-14, -3), 1)
    heard = powers(sound.clamp(-limit, limit))

    shape_db = w.shape_db(w.within(-1.5, 1.5), w.within(1, 4))
    shape_db += w.shape_db(0, w.some(0.3) * w.within(0, 4), 50)  # its housing rings
    shape_db -= w.within(0, 15) * (w.about(40, 400).log2() - w.octaves).relu()
    shape_db += w.low_pass_db(w.within(3000, 7000), w.some(0.15) * w.about(10, 200))
    heard *= w.gains(shape_db, 2 * HOP)[:, None, :BINS].square()

    # A noise suppressor turns down what is no louder than its neighbours usually are.
    usual = avg_pool1d(heard.mean(1), 31, 1, 15, count_include_pad=False)[:, None] + 1e-30
    least = torch.where(w.some(0.06), w.level(-20, -4), 1)[..., None]
    heard *= torch.maximum(heard / (heard + usual), least).square()

    # A lossy codec drops patches that are faint, above some frequency.
    patches = avg_pool2d((heard / usual)[:, None], (2, 4))
    drawn = w.within(0, 1, patches[0].numel()).view_as(patches)
    holes = drawn * patches < (w.some(0.15) * w.about(0.005, 0.2))[..., None, None]
    holes = interpolate(holes.float(), scale_factor=(2, 4))[:, 0]
    heard *= 1 - holes * ((w.count(BINS) > w.within(50, 400)) * (1 - w.level(-60, -16)))[:, None]

    # Gain control follows the loudness, and a hand on the microphone does as it likes.
    loudness = avg_pool1d(heard.mean(2), 5, 1, 2, count_include_pad=False)
    loudness = loudness / (loudness.mean(1, keepdim=True) + 1e-30) + 1e-3
    handled = stretched(w.normal(8), HEARD_FRAMES) * w.some(0.15) * w.within(0, 1.2)
    return heard * (loudness ** (w.some(0.15) * w.within(-1, 0)) * handled.exp())[..., None]
