"""Weather, water, things that are struck, and sounds of no kind in particular."""

import torch

from vedette.training.sound.waves import Rows, Waves, convolved, gain, unit


def wind(w: Waves) -> Rows:
    gusts = w.wander(w.about(0.2, 2))
    sound = w.noise(w.shape_db(w.within(2, 12), 4)) * w.swell(w.within(0, 5), w.about(2, 20))
    drift, howl_hz = torch.exp(w.about(0.02, 0.2) * gusts), w.about(200, 3000)
    for _ in w.times(0, 0, 0, 1, 2, 3, 5, 7):  # it howls in wires and gaps
        rough = torch.exp(w.about(0.003, 0.06) * w.wander(60))
        howl_db = w.harmonics_db(4, w.within(8, 40), 4)
        howl = w.tone((howl_hz * w.about(0.6, 3) * drift * rough).clamp(max=7900), howl_db)
        sound += howl * w.swell(4, w.about(1, 30)) * w.level(-22, 8)
    return unit(sound * w.smooth(gain(w.within(0, 5) * gusts)))


def rumble(w: Waves) -> Rows:
    """Wind or downwash on the microphone itself."""
    shape_db = w.low_pass_db(w.about(30, 200), w.within(8, 18))
    return w.filtered(w.white() * w.swell(w.within(2, 8), w.about(2, 25)), shape_db)


def ambience(w: Waves) -> Rows:
    shape_db = w.shape_db(w.within(-1, 8), w.within(1, 6), w.pick(range(5, 30)))
    return unit(w.noise(shape_db) * w.swell(w.within(0, 3), w.about(0.3, 4)))


def rush(w: Waves) -> Rows:
    """Water, tyres, spray and ducts: as bright as a rotor's wash, with no rotor in it."""
    shape_db = w.hump_db(w.about(400, 6000), w.within(0, 6))
    shape_db += w.shape_db(0, w.within(1, 6), w.pick([30, 60, 120, 250]))
    return unit(w.noise(shape_db) * w.swell(w.within(0, 3), w.about(0.3, 30)))


def clatter(w: Waves) -> Rows:
    """Rain, fire, applause, steps and rails."""
    points = w.time_s.shape[1]
    hits = (w.within(0, 1, points) < w.about(0.005, 0.5)) * w.normal(points).exp()
    envelope = convolved(hits, torch.exp(-w.time_s / w.about(0.002, 0.16))) + w.about(0.003, 1)
    shape_db = w.shape_db(w.within(-2, 7), w.within(2, 8), w.pick([15, 30, 120]))
    return w.filtered(w.white() * w.smooth(envelope), shape_db)


def knocks(w: Waves) -> Rows:
    """A few bangs, or one gush, with quiet between."""
    envelope = 1e-3
    for _ in w.times(1, 2, 3):
        age_s = w.time_s - w.within(0, 1) * w.time_s[:, -1:]
        envelope += (age_s > 0) * torch.exp(-age_s.abs() / w.about(0.005, 0.2))
    shape_db = w.shape_db(w.within(0, 9), w.within(2, 8), w.pick([8, 30, 120]))
    return w.filtered(w.white() * w.smooth(envelope), shape_db)


def bells(w: Waves) -> Rows:
    """Bells, glass and pipes, whose partials are no harmonics."""
    sound, true = 0, w.about(0.01, 0.2)
    for _ in w.times(1, 2, 3):
        age_s, prime_hz = (w.time_s + w.within(0, 3)) % w.about(0.2, 3), w.about(200, 1600)
        for ratio in (0.5, 1, 1.2, 1.5, 2, 2.6, 3, 4.1, 5.4, 6.8):
            partial = w.sine(prime_hz * ratio * torch.exp(true * w.normal()))
            fading = torch.exp(-age_s * w.about(0.3, 2) * ratio) * w.level(-15, 0)
            sound += partial * w.smooth(fading)
    return unit(sound)


def anything(w: Waves) -> Rows:
    """One thing that vibrates, in any way, so that what has not been thought of is no drone."""
    pitch = w.about(0.001, 0.2) * w.wander(w.about(0.1, 6)) + w.about(1e-4, 0.03) * w.wander(40)
    pitch += w.some(0.25) * w.about(0.02, 0.5) * w.stairs(w.about(1, 15))
    pitch_hz = w.about(20, 2500) * pitch.exp()
    sound = w.tone(pitch_hz, w.harmonics_db(200, w.within(0, 12), w.within(1, 9)))
    if w.chance(0.3):
        sound *= w.pulses(w.about(2, 150) * torch.exp(0.02 * w.wander(1)), w.within(0.2, 2))
    sound += rush(w) * w.pulses(pitch_hz, w.within(0, 1.5)) * w.level(-30, 6)
    sound *= w.swell(w.about(0.5, 12), w.about(0.3, 30))
    return w.filtered(sound, w.shape_db(w.within(-2, 3), w.within(1, 7), w.pick([8, 20, 60])))
