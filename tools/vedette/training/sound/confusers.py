"""Sounds that are not drones, above all those that hum, buzz or whine like one."""

from collections.abc import Callable

import numpy as np

from vedette.arrays import Array
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.training.sound.waves import RATE_HZ, Waves, gain, hump_db, low_pass_db, unit


def _steady(w: Waves, low: float = 1e-4, high: float = 2.5e-3) -> Array:
    return np.exp(w.about(low, high) * w.wander(w.about(0.1, 2)))


def _passing(w: Waves) -> Array:
    """Doppler's shift."""
    return np.asarray(_steady(w) * (1 - w.about(0.002, 0.15) * w.step(w.about(1, 5))))


def _insect(w: Waves, wings_hz: float) -> Samples:
    pitch = w.about(0.004, 0.05) * w.wander(w.about(1, 15)) + w.about(0.003, 0.06) * w.wander(0.7)
    tone = w.tone(wings_hz * np.exp(pitch), w.harmonics_db(60, w.within(3, 13), w.within(1, 5)))
    return np.asarray(tone * w.swell(w.within(1, 8), w.about(0.4, 5)))


def insects(w: Waves) -> Samples:
    wings_hz = w.about(100, 280) if w.chance(0.75) else w.about(280, 750)
    sound = _insect(w, wings_hz)
    for _ in range(w.rng.choice(3, p=(0.65, 0.25, 0.1))):
        sound += _insect(w, wings_hz * w.about(0.7, 1.4)) * w.level(-20, -3)
    shape_db = low_pass_db(w.about(600, 6000), w.within(0, 14)) + w.shape_db(w.within(-3, 0), 3)
    return w.filtered(sound, shape_db)


def hive(w: Waves) -> Samples:
    wings_hz, spread = w.about(170, 290), w.within(0.05, 0.15)
    bees = [_insect(w, wings_hz * w.rng.lognormal(0, spread)) for _ in range(w.rng.integers(5, 11))]
    return w.filtered(np.sum(bees, axis=0), low_pass_db(w.about(300, 1500), w.within(2, 10)))


def _two_stroke(w: Waves) -> Samples:
    revs = w.about(0.004, 0.1) * w.wander(w.about(0.2, 2))
    revs += w.about(0.001, 0.015) * w.wander(w.about(8, 40))
    if w.chance(0.4):
        revs += w.within(-0.6, 0.4) * w.step(w.about(0.15, 1.2))
    firing_hz = (w.about(110, 240) if w.chance(0.7) else w.about(35, 110)) * np.exp(revs)
    series_db = w.harmonics_db(240, w.within(1, 8), w.within(2, 5))
    series_db[::2] -= w.within(8, 45)  # misfires
    rasp = w.noise(hump_db(w.about(700, 5000), w.within(1, 6))) * w.pulses(
        firing_hz, w.within(0, 2)
    )
    sound = w.tone(firing_hz / 2, series_db) * w.swell(w.within(0, 3), 40) + rasp * w.level(-22, 3)
    return np.asarray(sound * w.smooth(np.exp(w.within(0, 3) * revs)))


def saw(w: Waves) -> Samples:
    """Chain saws, strimmers, mopeds and mowers."""
    sound = _two_stroke(w)
    if w.chance(0.15):
        sound += _two_stroke(w) * w.level(-15, -3)
    return w.filtered(sound * w.swell(w.within(0, 4), 2), w.shape_db(0, 4, 20))


def engine(w: Waves) -> Samples:
    cycle_hz, cylinders = w.about(5, 45) * _steady(w, 5e-4, 0.04), w.rng.choice([1, 2, 3, 4, 6, 8])
    if w.chance(0.25):
        cycle_hz *= np.exp(w.within(-0.4, 0.4) * w.step(w.about(0.4, 2)))
    series_db = w.harmonics_db(600, w.within(2, 9), 5)
    series_db[cylinders - 1 :: cylinders] += w.within(3, 20)
    knock = w.noise(w.shape_db(w.within(-1, 6), 5, 16))
    knock *= w.pulses(cycle_hz * cylinders, w.within(0, 2))
    sound = w.tone(cycle_hz, series_db) + knock * w.level(-20, 5)
    if w.chance(0.3):
        sound += w.sine(cycle_hz / cycle_hz[0] * w.about(600, 6000)) * w.level(-30, -8)
    return unit(sound)


def motor(w: Waves) -> Samples:
    """Vacuum cleaners, fans, pumps, drills and transformers: each holds its speed, or has one."""
    sound = w.noise(hump_db(w.about(200, 4000), w.within(0, 6)) + w.shape_db(0, 3, 30))
    sound *= w.level(-22, 8)
    for index in range(w.rng.choice([1, 2, 3], p=(0.55, 0.3, 0.15))):
        shaft_hz = w.about(60, 800) * _steady(w)
        if index == 0 and w.chance(0.3):  # under load, or starting
            shaft_hz *= _steady(w, 0.002, 0.03) * np.exp(w.within(-0.4, 0.4) * w.step(1) ** 2)
        series_db = w.harmonics_db(130, w.within(0, 9), w.within(3, 10))
        vanes = w.rng.integers(3, 13)
        series_db[vanes - 1 :: vanes] += w.within(0, 18)
        tone = w.tone(shaft_hz, series_db) * w.swell(w.within(0, 3), w.about(1, 15))
        sound += tone * w.level(-12, 0)
    if w.chance(0.3):
        sound += w.sine(w.about(1000, 7500) * _steady(w)) * w.level(-25, 0)
    if w.chance(0.4):
        mains_hz = np.full_like(w.time_s, w.rng.choice([50, 60, 100, 120]))
        sound += w.tone(mains_hz, w.harmonics_db(100, w.within(2, 10), 6)) * w.level(-20, 3)
    return unit(sound)


def helicopter(w: Waves) -> Samples:
    speed, main_hz = _passing(w), w.about(10, 36)
    slap = w.noise(hump_db(w.about(150, 1500), w.within(2, 8)))
    sound = slap * w.pulses(main_hz * speed, w.within(0, 2.5))
    sound += w.tone(main_hz * speed, w.harmonics_db(80, w.within(4, 10), 3)) * w.level(-10, 8)
    tail_hz = w.about(55, 140) if w.chance(0.8) else w.about(400, 1000)  # open, or shrouded
    tail = w.tone(tail_hz * speed, w.harmonics_db(60, w.within(2, 10), 4))
    sound += tail * w.swell(3, 3) * w.level(-18, 3)
    for _ in range(w.rng.integers(4)):
        whine_hz = w.about(900, 7500) * speed
        for _ in range(w.rng.integers(1, 3)):  # turbines
            sound += w.sine(whine_hz * w.rng.lognormal(0, 0.01)) * w.swell(3, 5) * w.level(-32, -8)
    return unit(sound)


def aeroplane(w: Waves) -> Samples:
    speed = _passing(w)
    sound = w.noise(hump_db(w.about(100, 1500), w.within(2, 9))) * w.swell(w.within(0, 3), 3)
    if w.chance(0.5):
        blade_hz, series_db = w.about(45, 135), w.harmonics_db(100, w.within(2, 10), 4)
        sound *= w.level(-20, 0)
        for _ in range(w.rng.choice([1, 1, 2, 4])):
            own_hz = blade_hz * w.rng.lognormal(0, 0.008) * speed
            sound += w.tone(own_hz, series_db) * w.swell(2, 3)
        return unit(sound)
    speed *= np.exp(w.within(-0.1, 0.1) * w.time_s) * _steady(w, 0.001, 0.02)
    if w.chance(0.3):
        speed *= _steady(w, 0.02, 0.08)
    fan_hz = w.about(500, 5000)
    for _ in range(w.rng.integers(1, 4)):
        whine = w.tone(fan_hz * w.rng.lognormal(0, 0.03) * speed, w.harmonics_db(3, 10, 5))
        sound += whine * w.swell(4, 10) * w.level(-25, 0)
    if w.chance(0.3):  # a fan whose tips are supersonic
        sound += w.tone(w.about(40, 110) * speed, w.harmonics_db(50, 1, 5)) * w.level(-15, 0)
    return unit(sound)


def siren(w: Waves) -> Samples:
    sound, pitch_hz = np.zeros(w.samples, np.float32), w.about(300, 1300)
    for _ in range(w.rng.choice([1, 1, 2, 3])):
        swing = np.sin(2 * np.pi * (w.about(0.08, 5) * w.time_s + w.rng.random()))
        swing = np.tanh(w.about(0.5, 20) * swing) if w.chance(0.3) else swing
        own_hz = pitch_hz * w.about(0.75, 1.3) * np.exp(w.within(0.08, 0.45) * swing)
        series_db = w.harmonics_db(20, w.within(4, 14), 4)
        series_db[1::2] -= w.within(0, 20)
        sound += w.tone(own_hz, series_db) * w.swell(2, 4) * w.level(-10, 0)
        if w.chance(0.3):  # a second row of ports
            sound += w.tone(own_hz * 1.2, series_db) * w.level(-10, 0)
    return unit(sound)


def wail(w: Waves) -> Samples:
    """Mechanical sirens near and far, each winding up or running down."""
    sound, pitch_hz = np.zeros(w.samples, np.float32), w.about(250, 900)
    for index in range(w.rng.integers(1, 7)):
        settling = w.within(-0.5, 0) * np.exp(-(w.time_s + w.within(0, 2)) / w.about(0.3, 1.5))
        glide = settling if w.chance(0.5) else w.within(-0.25, 0.1) * w.time_s
        own_hz = pitch_hz * w.about(0.7, 1.3) * np.exp(glide)
        tone = w.tone(own_hz, w.harmonics_db(30, w.within(4, 14), 4))
        sound += tone * w.swell(2, 4) * w.level(-15 * bool(index), 0)
    return unit(sound)


def horn(w: Waves) -> Samples:
    """One reed, or two or three about a third apart. Their pitch is rough, but goes nowhere."""
    sound, pitch_hz, drift = np.zeros(w.samples, np.float32), w.about(220, 520), _passing(w)
    for _ in range(w.rng.choice([1, 2, 2, 2, 3])):
        rough = np.exp(w.about(0.0005, 0.015) * w.wander(w.about(15, 60)))
        sound += w.tone(pitch_hz * rough * drift, w.harmonics_db(40, w.within(0, 6), 4))
        pitch_hz *= w.within(1.14, 1.33)
    if w.chance(0.5):
        sound *= w.smooth(np.clip(20 * w.wander(w.about(0.3, 1.5)) + 10, 0.01, 1))
    return w.filtered(sound, low_pass_db(w.about(2000, 5000), w.within(0, 20)))


def chord(w: Waves) -> Samples:
    """Whistles and music."""
    sound, root_hz = np.zeros(w.samples, np.float32), w.about(100, 700)
    vibrato = w.chance(0.3) * w.about(0.002, 0.02) * np.sin(2 * np.pi * w.within(4, 7) * w.time_s)
    for semitones in w.rng.choice([0, 0.1, 2, 3, 4, 5, 7, 9, 12], w.rng.integers(1, 5), False):
        melody = w.chance(0.3) * w.rng.integers(-5, 6) * w.step(0.02)
        pitch_hz = root_hz * 2 ** ((semitones + melody) / 12) * np.exp(vibrato) * _steady(w)
        note = w.tone(pitch_hz, w.harmonics_db(60, w.within(1, 12), 4))
        sound += note * w.smooth(w.step(0.03) + 0.01) if w.chance(0.3) else note
    return unit(sound)


def bells(w: Waves) -> Samples:
    sound = np.zeros(w.samples, np.float32)
    for _ in range(w.rng.integers(1, 4)):
        age_s, prime_hz = (w.time_s + w.within(0, 3)) % w.about(0.4, 3), w.about(200, 1200)
        for ratio in (0.5, 1, 1.2, 1.5, 2, 2.6, 3, 4.1, 5.4, 6.8):
            partial = w.sine(np.full_like(age_s, prime_hz * ratio * w.rng.lognormal(0, 0.02)))
            sound += partial * w.smooth(np.exp(-age_s * w.about(0.3, 2) * ratio)) * w.level(-15, 0)
    return unit(sound)


def voices(w: Waves) -> Samples:
    """People, dogs, crows and cattle."""
    sound = np.zeros(w.samples, np.float32)
    for _ in range(w.rng.choice([1, 1, 1, 2, 4])):
        pitch = w.about(0.02, 0.2) * w.wander(w.about(0.5, 3)) + w.about(0.002, 0.03) * w.wander(30)
        pitch_hz = w.about(85, 280) if w.chance(0.55) else w.about(280, 900)
        voice = w.tone(pitch_hz * np.exp(pitch), w.harmonics_db(80, w.within(2, 9), 2))
        voice += w.white() * w.level(-35, -6)
        for _ in range(2):
            syllables = np.clip(w.wander(w.about(0.7, 5)) + w.within(-0.5, 1), 0.003, 1)
            sound += w.filtered(voice, w.shape_db(w.within(-2, 3), 8, 22)) * w.smooth(syllables)
    return unit(sound)


def chirps(w: Waves) -> Samples:
    """Birds, crickets, frogs and squeaks."""
    sound = np.zeros(w.samples, np.float32)
    for _ in range(w.rng.integers(1, 5)):
        pitch_hz = w.about(1200, 6500) * np.exp(w.about(0.003, 0.25) * w.wander(w.about(1, 20)))
        call = w.tone(np.minimum(pitch_hz, 7900), w.harmonics_db(4, 15, 5))
        if w.chance(0.5):
            call *= w.pulses(w.about(10, 150) * _steady(w, 0.002, 0.03), w.within(0.3, 3))
        if w.chance(0.75):
            call *= w.smooth(np.clip(3 * w.wander(w.about(1, 8)) - w.within(0, 2), 0.003, 1))
        sound += call * w.level(-15, 0)
    return unit(sound)


def wind(w: Waves) -> Samples:
    gusts = w.wander(w.about(0.2, 2))
    sound = w.noise(w.shape_db(w.within(2, 12), 4)) * w.swell(w.within(0, 5), w.about(2, 20))
    if w.chance(0.5):  # it howls in wires and gaps
        drift, howl_hz = np.exp(w.about(0.02, 0.2) * gusts), w.about(200, 3000)
        for _ in range(w.rng.integers(1, 8)):
            rough = np.exp(w.about(0.003, 0.06) * w.wander(60))
            howl = w.sine(howl_hz * w.about(0.6, 3) * drift * rough)
            sound += howl * w.swell(4, 20) * w.level(-22, 6)
    return unit(sound * w.smooth(gain(w.within(0, 5) * gusts)))


def clatter(w: Waves) -> Samples:
    """Rain, steps, rails and doors."""
    decay = np.exp(-np.arange(len(w.time_s)) / w.about(0.5, 40))
    hits = (w.rng.random(len(decay)) < w.about(0.005, 0.5)) * w.rng.lognormal(0, 1, len(decay))
    envelope = np.convolve(hits, decay)[: len(decay)] + w.about(0.003, 1)
    return w.filtered(w.white() * w.smooth(envelope), w.shape_db(w.within(-2, 7), 5, 30))


def ambience(w: Waves) -> Samples:
    shape_db = w.shape_db(w.within(-1, 8), w.within(1, 6), int(w.rng.integers(5, 30)))
    return unit(w.noise(shape_db) * w.swell(w.within(0, 3), w.about(0.3, 4)))


def rush(w: Waves) -> Samples:
    """Water, tyres, spray and blowers: as bright as a rotor's wash, with no rotor in it."""
    shape_db = hump_db(w.about(400, 6000), w.within(0, 6)) + w.shape_db(0, w.within(1, 4), 50)
    return unit(w.noise(shape_db) * w.swell(w.within(0, 3), w.about(0.3, 30)))


def rumble(w: Waves) -> Samples:
    """Wind or downwash on the microphone itself."""
    shape_db = low_pass_db(w.about(30, 150), w.within(9, 18))
    return w.filtered(w.white() * w.swell(w.within(2, 8), w.about(2, 25)), shape_db)


def talk(w: Waves) -> Samples:
    """People beside the microphone."""
    return w.filtered(voices(w), low_pass_db(w.about(500, 2000), w.within(6, 18)))


def knocks(w: Waves) -> Samples:
    """A few bangs, or one gush, with quiet between."""
    envelope = np.full_like(w.time_s, 1e-3)
    for _ in range(w.rng.integers(1, 4)):
        age_s = w.time_s - w.within(0, w.time_s[-1])
        envelope += (age_s > 0) * np.exp(-np.abs(age_s) / w.about(0.008, 0.15))
    return w.filtered(w.white() * w.smooth(envelope), w.shape_db(w.within(0, 9), 4))


def beeps(w: Waves) -> Samples:
    tone = w.tone(w.about(400, 4000) * _steady(w), w.harmonics_db(15, w.within(3, 15), 6))
    on = np.arange(w.samples) / RATE_HZ * w.about(0.8, 8) % 1 < w.within(0.3, 1)
    return unit(tone * on)


# Each with how often it is made.
CONFUSERS: dict[Callable[[Waves], Samples], float] = {
    insects: 15,
    hive: 3,
    saw: 15,
    engine: 8,
    motor: 15,
    helicopter: 6,
    aeroplane: 8,
    siren: 4,
    wail: 3,
    horn: 4,
    chord: 4,
    bells: 2,
    voices: 7,
    chirps: 4,
    wind: 6,
    clatter: 3,
    ambience: 4,
    rush: 6,
    beeps: 1,
}
