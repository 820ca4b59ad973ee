"""The sound of a multirotor.

What sets it apart is several rotors at nearly one speed, each of which its controller never stops
correcting. So each harmonic is a bundle of lines that wander on their own.
"""

import numpy as np

from vedette.sensor_ingest.sound.spectra import Samples
from vedette.training.sound.waves import Waves, hump_db, unit

# Blade-pass frequencies in hertz, and their shares: lifters, camera drones, small ones, toys.
SIZES = ((75, 140), (140, 280), (280, 480), (480, 1000))
SHARES = (0.1, 0.35, 0.27, 0.28)


def multirotor(w: Waves, agile: bool = False) -> Samples:
    rng = w.rng
    blade_hz = w.about(*SIZES[rng.choice(len(SIZES), p=SHARES)])
    blades = 3 if blade_hz > 250 and w.chance(0.35) else 2
    rotors = 6 if blade_hz < 200 and w.chance(0.3) else 4
    throttle = w.about(0.002, 0.04) * w.wander(w.about(0.2, 2))
    if w.chance(0.15):
        throttle += w.within(-0.15, 0.15) * w.step(w.about(0.15, 1))
    # Rotors that turn the same way share the work of holding the heading.
    trim = rng.normal(0, w.about(0.008, 0.05), rotors)
    trim += w.within(0, 0.045) * (-1) ** np.arange(rotors)
    restless, quick_hz = w.about(0.003, 0.03), w.about(0.2, 3)
    if agile:
        throttle += w.about(0.01, 0.1) * w.wander(w.about(0.2, 1))
        restless, quick_hz = w.about(0.015, 0.07), w.about(0.3, 1.5)

    order = np.arange(1, int(8000 * blades / blade_hz) + 1)
    of_blades = order % blades == 0
    slope_db, imbalance_db = w.within(1.5, 10), w.within(3, 28)
    series_db = -slope_db * np.log2(np.maximum(order / blades, 1)) + rng.normal(0, 3, len(order))
    if w.chance(0.5):  # the motor's poles
        whine = int(rng.choice([6, 12, 14, 18, 24, 28, 36, 42]))
        series_db[whine - 1 :: whine][:2] += w.within(6, 22)

    tones, chop = np.zeros((2, w.samples), np.float32)
    flutter_db = w.within(0.5, 3)
    for offset in trim:
        shaft_hz = blade_hz / blades * np.exp(offset + throttle + restless * w.wander(quick_hz))
        own_db = rng.normal(0, 2.5, len(order)) - ~of_blades * (imbalance_db + rng.normal(0, 4))
        tone = w.tone(shaft_hz, series_db + own_db)
        tones += tone * w.swell(flutter_db, w.about(1, 12)) * w.level(-4, 2)
    chop += w.pulses(shaft_hz * blades, w.within(0, 0.6))
    rush = w.noise(hump_db(w.about(600, 6000), w.within(1, 6)) + w.shape_db(0, 2))
    sound = unit(tones) + rush * chop * w.level(-16, 9 - slope_db)
    if w.chance(0.15):  # the speed controllers' switching
        sound += w.sine(np.full_like(w.time_s, w.within(3000, 7900))) * w.level(-30, -12)
    return unit(sound * w.swell(w.within(0, 2.5), w.about(0.3, 3)))
