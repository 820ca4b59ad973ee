"""Synthesised sound, arrays and files for tests."""

import wave
from functools import cache

import numpy as np
import yaml
from scipy.signal import butter, lfilter

from vedette.sim.array_sound import from_afar, quadcopter, ring, towards, with_hiss
from vedette.training.sound.labelled import RATE_HZ

RING = ring(6, 0.1)
SOLID = 0.1 * np.vstack([np.eye(3), -np.eye(3)])


@cache
def drone(seconds=2, blade_hz=200, seed=0):
    return 0.05 * quadcopter(np.random.default_rng(seed), seconds, RATE_HZ, blade_hz)


def engine(seconds=2):
    rng, turns = np.random.default_rng(1), np.arange(seconds * RATE_HZ) * 2 * np.pi * 47 / RATE_HZ
    tone = sum(np.sin(k * turns + 7 * rng.random()) / k**0.67 for k in range(1, 100))
    sound = tone + rng.standard_normal(len(turns)) * np.exp(np.sin(turns))
    return (0.05 * sound / sound.std()).astype(np.float32)


def rumble(seed, seconds=2):
    white = np.random.default_rng(seed).standard_normal(seconds * RATE_HZ)
    sound = lfilter(*butter(2, 70, fs=RATE_HZ), white)
    return (sound / sound.std()).astype(np.float32)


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
