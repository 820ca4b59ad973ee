"""Synthesised sound, arrays and files for tests."""

import wave
from functools import cache

import numpy as np
import yaml

from vedette.sim.array_sound import from_afar, ring, towards, with_hiss
from vedette.training.sound.waves import RATE_HZ, Waves, unit

RING = ring(6, 0.1)
SOLID = 0.1 * np.vstack([np.eye(3), -np.eye(3)])


@cache
def drone(seconds=2, blade_hz=200, seed=0):
    """A plain quadcopter, made apart from the synthesiser that trained the model."""
    w = Waves(np.random.default_rng(seed), int(seconds * RATE_HZ))
    rotors = [
        w.tone(blade_hz * trim * (1 + 0.012 * w.wander(1)), w.harmonics_db(40, 5, 2))
        for trim in (0.96, 0.985, 1.01, 1.04)
    ]
    return 0.05 * unit(np.sum(rotors, axis=0) + 0.4 * w.white())


def engine(seconds=2):
    w = Waves(np.random.default_rng(1), int(seconds * RATE_HZ))
    firing_hz = np.full_like(w.time_s, 47)
    knock = w.noise(w.shape_db(2, 0)) * w.pulses(firing_hz, 1)
    return 0.05 * unit(w.tone(firing_hz, w.harmonics_db(100, 4, 3)) + knock)


def heard(array_m, *sources, snr_db=20, seed=0):
    """Each source is a sound, an azimuth and an elevation."""
    mixed = sum(from_afar(sound, RATE_HZ, array_m, towards(*at)) for sound, *at in sources)
    return with_hiss(mixed, snr_db, np.random.default_rng(seed))


def pcm(samples):
    return np.rint(samples * 32767).clip(-32768, 32767).astype("<i2").tobytes()


def write_wav(path, samples, rate_hz=RATE_HZ):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate_hz, 0, "NONE", ""))
        file.writeframes(pcm(samples))
    return path


def site_with(array_m=RING, **keys):
    sensor = {"id": "s", "kind": "acoustic", "position_m": [0, 0, 2]}
    sensor |= {"microphones_m": np.asarray(array_m).tolist(), **keys}
    origin = {"lat_deg": 52, "lon_deg": 4, "height_m": 0}
    return {"version": 1, "origin": origin, "nodes": [{"id": "a", "sensors": [sensor]}]}


def write_site(folder, array_m=RING, **keys):
    (folder / "site.yaml").write_text(yaml.safe_dump(site_with(array_m, **keys)))
    return folder / "site.yaml"
