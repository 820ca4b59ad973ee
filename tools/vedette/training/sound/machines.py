"""Machines that are not drones, above all those that hum, buzz or whine like one."""

from math import pi

import torch

from vedette.training.sound.waves import Rows, Waves, unit


def steady(w: Waves, low: float = 1e-4, high: float = 2.5e-3) -> Rows:
    """A speed of nearly one."""
    return torch.exp(w.about(low, high) * w.wander(w.about(0.1, 2)))


def _passing(w: Waves) -> Rows:
    """Doppler's shift."""
    return steady(w) * (1 - w.about(0.002, 0.15) * w.step(w.about(1, 5)))


def _two_stroke(w: Waves) -> Rows:
    revs = w.about(0.004, 0.1) * w.wander(w.about(0.2, 2))
    revs += w.about(0.001, 0.015) * w.wander(w.about(8, 40))
    revs += w.some(0.4) * w.within(-0.6, 0.4) * w.step(w.about(0.15, 1.2))
    firing_hz = torch.where(w.some(0.7), w.about(110, 250), w.about(35, 110)) * revs.exp()
    series_db = w.harmonics_db(240, w.within(1, 8), w.within(2, 5))
    series_db[:, ::2] -= w.within(8, 45)  # misfires
    rasp = w.noise(w.hump_db(w.about(700, 5000), w.within(1, 6)))
    rasp *= w.pulses(firing_hz, w.within(0, 2)) * w.level(-22, 3)
    sound = w.tone(firing_hz / 2, series_db) * w.swell(w.within(0, 3), 40) + rasp
    return sound * w.smooth(torch.exp(w.within(0, 3) * revs))


def saw(w: Waves) -> Rows:
    """Chain saws, strimmers, mopeds and mowers."""
    sound = _two_stroke(w)
    if w.chance(0.15):
        sound += _two_stroke(w) * w.level(-15, -3)
    return w.filtered(sound * w.swell(w.within(0, 4), 2), w.shape_db(0, 4, 20))


def engine(w: Waves) -> Rows:
    cycle_hz, cylinders = w.about(5, 65) * steady(w, 5e-4, 0.04), w.pick([1, 2, 3, 4, 4, 6, 8])
    cycle_hz *= torch.exp(w.some(0.25) * w.within(-0.4, 0.4) * w.step(w.about(0.4, 2)))
    series_db = w.harmonics_db(600, w.within(2, 9), 5)
    series_db[:, cylinders - 1 :: cylinders] += w.within(3, 20)
    knock = w.noise(w.shape_db(w.within(-1, 6), 5, 16))
    knock *= w.pulses(cycle_hz * cylinders, w.within(0, 2))
    sound = w.tone(cycle_hz, series_db) + knock * w.level(-20, 5)
    for _ in w.times(0, 0, 0, 1, 2):  # gears, belts and the turbocharger
        whine_hz = cycle_hz / cycle_hz[:, :1] * w.about(400, 6000)
        sound += w.tone(whine_hz, w.harmonics_db(6, 9, 5)) * w.level(-30, -6)
    return unit(sound)


def traffic(w: Waves) -> Rows:
    sound = w.noise(w.hump_db(w.about(500, 1400), w.within(3, 9))) * w.swell(w.within(0, 4), 0.4)
    for _ in w.times(1, 2, 3):
        sound += engine(w) * w.swell(3, 0.4) * w.level(-15, 6)
    return unit(sound)


def motor(w: Waves) -> Rows:
    """Vacuum cleaners, pumps, shavers and transformers: each holds its speed, or has one."""
    sound = w.noise(w.hump_db(w.about(200, 4000), w.within(0, 6)) + w.shape_db(0, 3, 30))
    sound *= w.level(-22, 10)
    for index in w.times(1, 1, 1, 2, 2, 3):
        shaft_hz = w.about(40, 800) * steady(w)
        if index == 0 and w.chance(0.35):  # under load, or starting
            shaft_hz *= steady(w, 0.002, 0.03) * torch.exp(w.within(-0.4, 0.4) * w.step(1) ** 2)
        series_db = w.harmonics_db(130, w.within(0, 9), w.within(3, 10))
        vanes = w.pick(range(3, 13))
        series_db[:, vanes - 1 :: vanes] += w.within(0, 18)
        tone = w.tone(shaft_hz, series_db) * w.swell(w.within(0, 3), w.about(1, 15))
        sound += tone * w.level(-12, 0)
    if w.chance(0.3):
        sound += w.sine(w.about(1000, 7500) * steady(w)) * w.level(-25, 0)
    if w.chance(0.4):
        mains_hz = w.pick([50, 60, 100, 120]) * w.within(0.998, 1.002)
        sound += w.tone(mains_hz, w.harmonics_db(100, w.within(2, 10), 6)) * w.level(-20, 3)
    return unit(sound)


def fans(w: Waves) -> Rows:
    """Chillers and cooling towers: several like rotors, but no controller stirs them."""
    blade_hz, spread = w.about(30, 500), w.about(0.002, 0.05)
    series_db = w.harmonics_db(40, w.within(5, 14), 4)
    sound = w.noise(w.shape_db(w.within(1, 7), 3, 20)) * w.level(-5, 15)
    for _ in w.times(2, 3, 4, 6):
        own_hz = blade_hz * torch.exp(spread * w.normal()) * steady(w, 5e-5, 6e-4)
        sound += w.tone(own_hz, series_db) * w.swell(w.within(0, 3), w.about(1, 10))
    return unit(sound)


def tool(w: Waves) -> Rows:
    """Drills, grinders, blowers, spin dryers and trams: one shaft, and all that is geared to it."""
    speed = steady(w, 0.002, 0.08) * steady(w, 1e-4, 0.01)
    speed *= torch.exp(w.some(0.5) * w.within(-0.5, 0.4) * w.step(w.about(0.2, 4)))
    sound = w.noise(w.hump_db(w.about(500, 6000), w.within(0, 6)) + w.shape_db(0, 4, 40))
    sound *= w.swell(w.within(0, 4), w.about(1, 30)) * w.level(-18, 8)
    sound += w.tone(w.about(15, 600) * speed, w.harmonics_db(130, w.within(0, 8), w.within(3, 9)))
    for _ in w.times(0, 1, 2, 3):
        mesh = w.tone(w.about(300, 6000) * speed, w.harmonics_db(8, w.within(3, 12), 5))
        sound += mesh * w.pulses(w.about(8, 120) * speed, w.within(0, 1)) * w.level(-18, 3)
    return unit(sound)


def helicopter(w: Waves) -> Rows:
    speed, main_hz = _passing(w), w.about(10, 36)
    slap = w.noise(w.hump_db(w.about(150, 1500), w.within(2, 8)))
    sound = slap * w.pulses(main_hz * speed, w.within(0, 2.5))
    sound += w.tone(main_hz * speed, w.harmonics_db(80, w.within(4, 10), 3)) * w.level(-10, 8)
    tail_hz = torch.where(w.some(0.8), w.about(55, 140), w.about(400, 1000))  # open, or shrouded
    tail = w.tone(tail_hz * speed, w.harmonics_db(60, w.within(2, 10), 4))
    sound += tail * w.swell(3, 3) * w.level(-18, 3)
    for _ in w.times(0, 1, 2, 3):
        whine_hz = w.about(900, 7500) * speed
        for _ in w.times(1, 2):  # turbines
            sound += w.sine(whine_hz * w.about(0.985, 1.015)) * w.swell(3, 5) * w.level(-32, -8)
    return unit(sound)


def aeroplane(w: Waves) -> Rows:
    speed = _passing(w)
    sound = w.noise(w.hump_db(w.about(100, 1500), w.within(2, 9))) * w.swell(w.within(0, 3), 3)
    if w.chance(0.5):
        blade_hz, series_db = w.about(45, 135), w.harmonics_db(100, w.within(2, 10), 4)
        sound *= w.level(-20, 0)
        for _ in w.times(1, 1, 2, 4):
            sound += w.tone(blade_hz * w.about(0.987, 1.013) * speed, series_db) * w.swell(2, 3)
        return unit(sound)
    speed *= torch.exp(w.within(-0.1, 0.1) * w.time_s) * steady(w, 0.001, 0.02)
    if w.chance(0.3):
        speed *= steady(w, 0.02, 0.08)
    fan_hz = w.about(500, 5000)
    for _ in w.times(1, 2, 3):
        whine = w.tone(fan_hz * w.about(0.95, 1.05) * speed, w.harmonics_db(3, 10, 5))
        sound += whine * w.swell(4, 10) * w.level(-25, 0)
    if w.chance(0.3):  # a fan whose tips are supersonic
        sound += w.tone(w.about(40, 110) * speed, w.harmonics_db(50, 1, 5)) * w.level(-15, 0)
    return unit(sound)


def siren(w: Waves) -> Rows:
    sound, pitch_hz = 0, w.about(300, 1300)
    for _ in w.times(1, 1, 2, 3):
        swing = torch.sin(2 * pi * (w.about(0.08, 5) * w.time_s + w.within(0, 1)))
        swing = torch.where(w.some(0.3), torch.tanh(w.about(0.5, 20) * swing), swing)
        own_hz = pitch_hz * w.about(0.75, 1.3) * torch.exp(w.within(0.08, 0.45) * swing)
        series_db = w.harmonics_db(20, w.within(4, 14), 4)
        series_db[:, 1::2] -= w.within(0, 20)
        sound += w.tone(own_hz, series_db) * w.swell(2, 4) * w.level(-10, 0)
        if w.chance(0.3):  # a second row of ports
            sound += w.tone(own_hz * 1.2, series_db) * w.level(-10, 0)
    return unit(sound)


def wail(w: Waves) -> Rows:
    """Mechanical sirens near and far, each winding up or running down."""
    sound, pitch_hz = 0, w.about(250, 900)
    for index in w.times(1, 2, 3, 4, 5, 6):
        settling = w.within(-0.5, 0) * torch.exp(-(w.time_s + w.within(0, 2)) / w.about(0.3, 1.5))
        glide = torch.where(w.some(0.5), settling, w.within(-0.25, 0.1) * w.time_s)
        own_hz = pitch_hz * w.about(0.7, 1.3) * glide.exp()
        tone = w.tone(own_hz, w.harmonics_db(30, w.within(4, 14), 4))
        sound += tone * w.swell(2, 4) * w.level(-15 * bool(index), 0)
    return unit(sound)


def horn(w: Waves) -> Rows:
    """One reed, or several about a third apart. Their pitch is rough, but goes nowhere."""
    sound, pitch_hz, drift = 0, w.about(160, 520), _passing(w)
    for _ in w.times(1, 2, 2, 2, 3, 5):
        rough = torch.exp(w.about(0.0005, 0.015) * w.wander(w.about(15, 60)))
        sound += w.tone(pitch_hz * rough * drift, w.harmonics_db(40, w.within(0, 6), 4))
        pitch_hz *= w.within(1.14, 1.33)
    if w.chance(0.5):
        sound *= w.smooth((20 * w.wander(w.about(0.3, 1.5)) + 10).clamp(0.01, 1))
    return w.filtered(sound, w.low_pass_db(w.about(2000, 5000), w.within(0, 20)))


def beeps(w: Waves) -> Rows:
    """Alarms, telephones and reversing lorries."""
    rate_hz = w.about(0.8, 16)
    pitch_hz = w.about(300, 4000) * steady(w) * (1 + w.some(0.4) * 0.3 * w.stairs(rate_hz).round())
    on = (w.time_s * rate_hz + w.within(0, 1)).frac() < w.within(0.3, 1.2)
    return unit(w.tone(pitch_hz, w.harmonics_db(20, w.within(1, 15), 6)) * w.smooth(on.float()))
