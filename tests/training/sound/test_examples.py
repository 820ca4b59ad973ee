import numpy as np
import pytest

from tests import needs
from tests.sounds import drone
from vedette.sensor_ingest.sound import spectra


@pytest.fixture
def torch():
    needs.torch()
    import torch

    return torch


def test_training_sees_the_levels_that_a_node_does(torch):
    from vedette.training.sound.examples import HEARD, levels, powers

    sound = drone()[:HEARD]
    ours = levels(powers(torch.from_numpy(sound)[None]))[0].numpy()
    assert ours == pytest.approx(
        spectra.levels(spectra.power(spectra.spectra(sound, 16_000))), abs=0.01
    )


def test_every_maker_gives_sounds_that_differ_and_fit_the_stock(torch):
    from vedette.training.sound import stock
    from vedette.training.sound.waves import Waves

    w, recorded = Waves(np.random.default_rng(0), 2, stock.MADE, "cpu"), stock.replayed([drone()])
    for make in [*[stock.multirotor] * 10, *stock.OTHERS, recorded, stock.smeared(recorded)]:
        sounds = stock.carried(w, make(w)).half().float()
        assert sounds.isfinite().all() and (sounds.std(1) > 0.9).all(), make
        assert torch.corrcoef(sounds)[0, 1].abs() < 0.5, make


def test_a_tone_has_its_pitch_and_nothing_folds_back_from_over_the_band(torch):
    from vedette.training.sound.waves import Waves

    w = Waves(np.random.default_rng(0), 1, 16_000, "cpu")
    powers = torch.fft.rfft(w.tone(torch.tensor([[1700.0]]), torch.zeros(1, 9)))[0].abs() ** 2
    assert (powers > 1e-3 * powers.max()).nonzero()[:, 0].tolist() == [1700, 3400, 5100, 6800]


def test_a_batch_does_not_depend_on_where_a_run_was_resumed(torch):
    from vedette.training.sound.examples import USES, Examples

    def last(*done):
        examples = Examples([0], [], [], 10, "cpu")
        return [examples.batch(np.random.default_rng(0), 4, each)[0] for each in done][-1]

    assert torch.equal(last(0, 10 * USES + 4), last(10 * USES + 4))
