"""The sounds of insects, animals and people."""

from math import pi

import torch

from vedette.training.sound.machines import steady
from vedette.training.sound.waves import Rows, Waves, unit


def _insect(w: Waves, wings_hz: Rows) -> Rows:
    pitch = w.about(0.004, 0.05) * w.wander(w.about(1, 15)) + w.about(0.003, 0.06) * w.wander(0.7)
    tone = w.tone(wings_hz * pitch.exp(), w.harmonics_db(60, w.within(3, 13), w.within(1, 5)))
    return tone * w.swell(w.within(1, 8), w.about(0.4, 5))


def insects(w: Waves) -> Rows:
    wings_hz = torch.where(w.some(0.75), w.about(100, 280), w.about(280, 750))
    sound = _insect(w, wings_hz)
    for _ in w.times(0, 0, 0, 0, 0, 1, 1, 2):
        sound += _insect(w, wings_hz * w.about(0.7, 1.4)) * w.level(-20, -3)
    shape_db = w.low_pass_db(w.about(600, 6000), w.within(0, 14)) + w.shape_db(w.within(-3, 0), 3)
    return w.filtered(sound, shape_db)


def hive(w: Waves) -> Rows:
    wings_hz, spread = w.about(170, 290), w.within(0.05, 0.15)
    bees = sum(_insect(w, wings_hz * torch.exp(spread * w.normal())) for _ in w.times(5, 7, 10))
    return w.filtered(bees, w.low_pass_db(w.about(300, 1500), w.within(2, 10)))


def chirps(w: Waves) -> Rows:
    """Birds, crickets, frogs and squeaks."""
    sound = 0
    for _ in w.times(1, 2, 3, 4, 6):
        pitch_hz = w.about(900, 6500) * torch.exp(w.about(0.003, 0.25) * w.wander(w.about(1, 20)))
        call = w.tone(pitch_hz.clamp(max=7900), w.harmonics_db(4, 15, 5))
        if w.chance(0.5):
            call *= w.pulses(w.about(10, 250) * steady(w, 0.002, 0.03), w.within(0.3, 3))
        if w.chance(0.75):
            call *= w.smooth((3 * w.wander(w.about(1, 8)) - w.within(0, 2)).clamp(0.003, 1))
        sound += call * w.level(-15, 0)
    return unit(sound)


def _voice(w: Waves, pitch_hz: Rows, syllables_hz: Rows) -> Rows:
    """A throat, heard through one vowel after another, with hisses and pauses between."""
    pitch = w.about(0.02, 0.2) * w.wander(w.about(0.5, 3)) + w.about(0.002, 0.03) * w.wander(30)
    series_db = w.harmonics_db(160, w.within(2, 9), 2)
    series_db[:, ::2] -= w.within(12, 70)  # a hoarse voice has half-tones
    throat = w.tone(pitch_hz / 2 * pitch.exp(), series_db) + w.white() * w.level(-35, -6)
    turn, size, sound = w.stairs(syllables_hz), w.about(0.85, 1.4), 0
    for vowel in range(3):
        shape_db = w.shape_db(w.within(-2, 3), 3, 22)
        for formant_hz in (w.about(280, 850), w.about(850, 2300), w.about(2300, 3300)):
            away = (w.octaves - (size * formant_hz).log2()) / w.about(0.08, 0.3)
            shape_db += w.within(8, 22) / (1 + away.square())
        sound += w.filtered(throat, shape_db) * _eased(w, (turn * 4).floor() == vowel)
    hiss = w.noise(w.hump_db(w.about(2500, 7000), 10)) * _eased(w, turn > 0.88)
    return (sound + hiss * w.level(-25, -5)) * w.swell(w.within(1, 6), syllables_hz)


def _eased(w: Waves, on: Rows) -> Rows:
    return w.smooth(torch.nn.functional.avg_pool1d(on.float(), 11, 1, 5) + 0.003)


def talk(w: Waves) -> Rows:
    """One person, or a crowd."""
    people = w.times(1, 1, 1, 1, 2, 2, 3, 6)
    sound = sum(_voice(w, w.about(80, 300), w.about(3, 9)) * w.level(-8, 0) for _ in people)
    return w.filtered(sound, w.low_pass_db(w.about(500, 3000), w.within(0, 14)))


def cries(w: Waves) -> Rows:
    """Babies, shouts, dogs, cats, cocks, crows and cattle."""
    return unit(sum(_voice(w, w.about(90, 1000), w.about(0.7, 6)) for _ in w.times(1, 1, 1, 2, 4)))


def music(w: Waves) -> Rows:
    """Notes of one scale, held or struck, by one player each or by a section."""
    sound, root_hz, beat_hz = 0, w.about(60, 500), w.about(0.3, 6)
    players, struck = w.times(1, 1, 1, 2, 3), w.some(0.4) * w.about(1, 12)
    for _ in w.times(1, 2, 3, 4):
        notes = w.stairs(beat_hz * w.pick([0.25, 0.5, 1, 1, 2]))
        pitch_hz = root_hz * 2 ** (((notes * 14).floor() * 12 / 7).round() / 12)
        series_db = w.harmonics_db(60, w.within(2, 14), 4)
        envelope = w.smooth(torch.exp(-struck * (w.time_s * beat_hz).frac() / beat_hz))
        depth = w.some(0.4) * w.about(0.002, 0.025)
        for _ in players:
            vibrato = depth * torch.sin(2 * pi * (w.within(4, 7) * w.time_s + w.within(0, 1)))
            own_hz = pitch_hz * w.about(0.995, 1.005) * vibrato.exp() * steady(w)
            sound += w.tone(own_hz, series_db) * envelope * w.level(-8, 0)
    return unit(sound)
