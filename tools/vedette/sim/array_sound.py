"""What a microphone array records of sounds that come from given directions or fly given paths."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal import resample_poly

from vedette.arrays import Array
from vedette.sensing.sound import speed_mps
from vedette.sensor_ingest.sound.spectra import Samples

SPEED_MPS = float(speed_mps(20.0))
FINER = 8  # samples are interpolated from this many times the rate


def towards(azimuth_deg: float, elevation_deg: float) -> Array:
    """A unit vector: right, forward, up."""
    turn, rise = np.radians([azimuth_deg, elevation_deg])
    return np.array([np.sin(turn) * np.cos(rise), np.cos(turn) * np.cos(rise), np.sin(rise)])


def ring(count: int, radius_m: float) -> Array:
    return radius_m * np.array([towards(360 * index / count, 0) for index in range(count)])


def quadcopter(
    rng: np.random.Generator, seconds: float, rate_hz: int, blade_hz: float = 200
) -> Samples:
    """A plain one of unit power, made apart from the synthesiser that trains the classifier."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    knots_s, turn = np.arange(0, seconds + 0.2, 0.2), np.linspace(0, 1, 4096)
    order = np.arange(1, min(7500 // blade_hz, 40))[:, None]
    sound = 0.4 * rng.standard_normal(len(time_s))
    for trim in (0.96, 0.985, 1.01, 1.04):
        speed = np.interp(time_s, knots_s, rng.normal(trim, 0.012, len(knots_s)))
        harmonics = np.sin(2 * np.pi * (order * turn + rng.random(order.shape)))
        wave = (harmonics * rng.lognormal(0, 0.25, order.shape) / order**0.83).sum(axis=0)
        sound += np.interp(np.cumsum(blade_hz * speed / rate_hz) % 1, turn, wave / wave.std())
    return np.asarray(sound / sound.std(), np.float32)


def from_afar(sound: Samples, rate_hz: int, microphones_m: Array, direction: Array) -> Samples:
    size = next_fast_len(len(sound) + rate_hz // 50, real=True)
    turns = np.outer(np.fft.rfftfreq(size, 1 / rate_hz), microphones_m @ direction / SPEED_MPS)
    shifted = rfft(sound, size)[:, None] * np.exp(2j * np.pi * turns)
    return np.asarray(irfft(shifted, size, axis=0)[: len(sound)], np.float32)


def in_flight(
    sound: Samples, rate_hz: int, microphones_m: Array, path_s: Array, path_m: Array
) -> Samples:
    """`sound` is as heard a metre away. Travel time, and so Doppler's shift, are in the result."""
    fine = resample_poly(sound, FINER, 1)
    fine_s, time_s = np.arange(len(fine)) / (FINER * rate_hz), np.arange(len(sound)) / rate_hz
    heard = []
    for microphone_m in microphones_m:
        range_m = np.linalg.norm(path_m - microphone_m, axis=1)
        travelled_m = np.interp(time_s, path_s + range_m / SPEED_MPS, range_m)
        heard.append(
            np.interp(time_s - travelled_m / SPEED_MPS, fine_s, fine, left=0) / travelled_m
        )
    return np.stack(heard, axis=1).astype(np.float32)


def with_hiss(samples: Samples, snr_db: float, rng: np.random.Generator) -> Samples:
    """Adds white noise of its own to each microphone."""
    level = np.float32(samples.std() * 10 ** (-snr_db / 20))
    return samples + level * rng.standard_normal(samples.shape, np.float32)
