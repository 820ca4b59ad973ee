"""The sound of a multirotor.

What sets it apart is several rotors at nearly one speed, each of which its controller never stops
correcting. So each harmonic is a bundle of lines that wander, partly together and partly not.
"""

from math import cos, pi, sin
from typing import NamedTuple

from vedette.training.sound.waves import Rows, Waves, unit


class Build(NamedTuple):
    share: float
    blade_hz: tuple[float, float]  # how often a blade passes, in a hover
    blades: tuple[int, ...]
    rotors: tuple[int, ...]
    agile: float  # the chance that it is flown hard
    poles: tuple[int, ...]  # the orders of the shaft at which motors or gears whine


BUILDS = {
    "lifter": Build(9, (55, 130), (2,), (4, 4, 6, 6, 8), 0.1, (24, 28, 36, 40, 42, 48, 84)),
    "camera": Build(33, (125, 270), (2, 2, 2, 2, 3), (4, 4, 4, 4, 4, 6), 0.2, (12, 14, 28, 42, 84)),
    "small": Build(22, (250, 480), (2, 2, 3), (4,), 0.25, (6, 9, 12, 14, 18, 24, 36)),
    "racer": Build(7, (350, 1100), (2, 3, 3, 4), (4,), 0.8, (12, 14, 28, 42)),
    "geared": Build(5, (90, 220), (2,), (4,), 0.4, (7, 8, 35, 48, 56, 64)),
    "toy": Build(21, (460, 1000), (2, 2, 2, 3), (4,), 0.25, (3, 5, 6, 10, 12)),
    "ducted": Build(3, (800, 1800), (3, 4, 5), (4,), 0.5, (6, 9, 12)),
}


def _speeds(w: Waves, rotors: int, agile: bool) -> list[Rows]:
    """The logarithm of each rotor's speed over that of a hover, as it is heard."""
    throttle = w.about(0.002, 0.04) * w.wander(w.about(0.2, 2))
    throttle += w.some(0.15) * w.within(-0.15, 0.15) * w.step(w.about(0.15, 1))
    throttle -= w.some(0.15) * w.about(0.005, 0.1) * w.step(w.about(0.5, 4))  # Doppler's shift
    restless, quick_hz = w.about(0.0025, 0.03), w.about(0.2, 4)
    if agile:
        throttle += w.about(0.01, 0.14) * w.wander(w.about(0.2, 1))
        restless, quick_hz = w.about(0.012, 0.07), w.about(0.3, 2)
    # Leaning speeds up one side, and turning speeds up every other rotor.
    roll, pitch, yaw = (
        w.about(0.003, 0.045) * w.normal() + restless * w.about(0.15, 1) * w.wander(quick_hz)
        for _ in range(3)
    )
    unlike, own, rough = w.about(0.005, 0.04), restless * w.about(0.4, 1), w.about(1e-4, 4e-3)
    return [
        throttle
        + roll * cos(2 * pi * (index + 0.5) / rotors)
        + pitch * sin(2 * pi * (index + 0.5) / rotors)
        + yaw * (-1) ** index
        + unlike * w.normal()
        + own * w.wander(quick_hz)
        + rough * w.wander(25)
        for index in range(rotors)
    ]


def multirotor(w: Waves) -> Rows:
    build = w.pick(list(BUILDS.values()), [each.share for each in BUILDS.values()])
    blades = w.pick(build.blades)
    hover_hz = w.about(*build.blade_hz) / blades
    order = w.count(int(8000 * blades / build.blade_hz[0]), 1)
    slope_db, imbalance_db = w.within(1.5, 11), w.within(2, 30)
    series_db = w.within(1, 4) * w.normal(len(order)) - slope_db * (order / blades).log2().relu()
    for _ in w.times(0, 0, 1, 1, 2):
        poles = w.pick(build.poles)
        series_db[:, poles - 1 :: poles][:, :2] += w.within(6, 30)
    switching_hz = w.within(3000, 7900) if w.chance(0.15) else None  # the speed controllers'

    tones = chop = 0
    flutter_db, flutter_hz, unequal_db = w.within(0.5, 3.5), w.about(1, 20), w.within(0.5, 4)
    switching, sharpness = w.level(-28, -8), w.within(0, 0.9)
    for speed in _speeds(w, w.pick(build.rotors), w.chance(build.agile)):
        shaft_hz = hover_hz * speed.exp()
        own_db = 2.5 * w.normal(len(order)) - (order % blades > 0) * (imbalance_db + 4 * w.normal())
        tone = w.tone(shaft_hz, series_db + own_db)
        if switching_hz is not None:
            tone += w.sine(switching_hz) * w.pulses(14 * shaft_hz, sharpness) * switching
        loudness_db = flutter_db * w.wander(flutter_hz) + unequal_db * w.normal() + 20 * speed
        tones += tone * w.smooth(10 ** (loudness_db / 20))
        chop += w.pulses(shaft_hz * blades, sharpness)
    rush = w.noise(w.hump_db(w.about(500, 6000), w.within(1, 6)) + w.shape_db(0, 2, 12))
    rush *= unit(chop) * w.swell(w.within(0, 2), w.about(1, 20))
    sound = unit(tones) + rush * 10 ** ((w.within(0, 1) * (27 - slope_db) - 18) / 20)
    return unit(sound * w.swell(w.within(0, 3), w.about(0.3, 3)))
