"""The reference on simulated scenes: a central IMM that is told which observation is whose.

It is FilterPy's, and shares no code with the estimator. It starts each target at its true place,
and its data is 50 ms old, as if it had crossed two hops. Its settings are those that came nearest
to the stated references of the fixed scenes, all four at once.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import IMMEstimator, KalmanFilter
from scipy.linalg import block_diag

from vedette.arrays import Array, Ints, Records
from vedette.bench.tracking_tables import Estimate, as_paths
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import SOUND_MPS
from vedette.sensing.sight import direction
from vedette.site.model import Site
from vedette.tables.paths import STEP_NS, Paths

SLOT_NS = SECOND_NS // 20
SLOT_S = SLOT_NS / SECOND_NS
# Cruising has white acceleration, in m^2/s^3; the others white jerk, in m^2/s^5.
NOISE = (0.05, 4.0, 55.0)
STAY = 0.987  # in one mode, for one slot


def _moved(dt_s: Array) -> Array:
    """For each time step, what maps a state to its position then: (steps, 3, 9)."""
    return np.kron(np.c_[np.ones_like(dt_s), dt_s, dt_s**2 / 2][:, None], np.eye(3))


def _imm(place_m: Array) -> Any:
    dt, modes = SLOT_S, []
    for mode, psd in enumerate(NOISE):
        if mode:
            F = np.array([[1, dt, dt**2 / 2], [0, 1, dt], [0, 0, 1]])
            Q = Q_continuous_white_noise(3, dt, psd)
        else:
            F = np.array([[1, dt, 0], [0, 1, 0], [0, 0, 0]])
            Q = block_diag(Q_continuous_white_noise(2, dt, psd), psd * dt)
        kalman = KalmanFilter(9, 2)
        kalman.F, kalman.Q = np.kron(F, np.eye(3)), np.kron(Q, np.eye(3))
        kalman.x, kalman.P = np.r_[place_m, [0] * 6], np.diag(np.repeat([30.0, 20, 3], 3) ** 2)
        modes.append(kalman)
    switches = np.where(np.eye(3), STAY, (1 - STAY) / 2)
    return IMMEstimator(modes, np.ones(3), switches)


def _follow(
    site: Site, rows: Records, target: int, time_ns: Ints, start_m: Array
) -> Iterator[Estimate]:
    """Each bearing says that the target is on its ray: two zero offsets across it."""
    sensors = [site.sensors[index] for index in rows["sensor"]]
    from_m = np.array([sensor.enu_m for sensor in sensors])
    sigma_rad = np.radians([sensor.sigma_deg for sensor in sensors])
    slowness = np.array([sensor.kind == "acoustic" for sensor in sensors]) / SOUND_MPS
    rays = direction(np.radians(rows["azimuth_deg"]), np.radians(rows["elevation_deg"]))
    imm, done = _imm(start_m), 0
    for now_ns in range(time_ns[0] // SLOT_NS * SLOT_NS, time_ns[-1], SLOT_NS):
        imm.predict()
        new = slice(done, done := int(np.searchsorted(rows["time_ns"], now_ns, "right")))
        if new.stop > new.start:
            ago_s = dt_s = (rows["time_ns"][new] - now_ns) / SECOND_NS
            for _ in range(3):
                offset_m = _moved(dt_s) @ imm.x - from_m[new]
                range_m = np.linalg.norm(offset_m, axis=1)
                dt_s = ago_s - range_m * slowness[new]
            ahead = offset_m / range_m[:, None]
            across = np.linalg.svd(ahead[:, None])[2][:, 1:]
            across *= 1 / (sigma_rad[new] * range_m)[:, None, None]
            H = (across @ _moved(dt_s)).reshape(-1, 9)
            z = (across @ (from_m[new] + rays[new] * range_m[:, None])[:, :, None]).ravel()
            for kalman in imm.filters:
                kalman.dim_z, kalman.H, kalman.R = len(z), H, np.eye(len(z))
            imm.update(z)
        if (now_ns + SLOT_NS) % STEP_NS == 0 and done:
            [later] = _moved(np.array([SLOT_S]))
            sigma_m = np.sqrt(np.trace(later @ imm.P @ later.T))
            yield Estimate(now_ns + SLOT_NS, target, later @ imm.x, sigma_m)


def reference_tracks(site: Site, rows: Records, true_target: Ints, truth: Paths) -> Paths:
    """For bearings from sensors with no mounting or clock offset."""
    estimates: list[Estimate] = []
    for target in range(len(truth.names)):
        own = truth.name == target
        seen = rows[true_target == target]
        estimates += _follow(site, seen, target, truth.time_ns[own], truth.position_m[own][0])
    return as_paths(estimates)


def nearest_target(site: Site, rows: Records, truth: Paths) -> Ints:
    """Whose each bearing is, or -1, for a scene that does not say: the nearest within 4 sigma."""
    rays = direction(np.radians(rows["azimuth_deg"]), np.radians(rows["elevation_deg"]))
    sigmas = np.full((len(rows), len(truth.names)), np.inf)
    for index, sensor in enumerate(site.sensors):
        own = rows["sensor"] == index
        for target in range(len(truth.names)):
            offset_m = truth.position_m[truth.name == target] - sensor.enu_m
            range_m = np.linalg.norm(offset_m, axis=1)
            travel_ns = (sensor.kind == "acoustic") * range_m / SOUND_MPS * SECOND_NS
            heard_ns = truth.time_ns[truth.name == target] + travel_ns
            true = [
                np.interp(rows["time_ns"][own], heard_ns, axis) for axis in offset_m.T / range_m
            ]
            miss_rad = np.linalg.norm(rays[own] - np.transpose(true), axis=1)
            sigmas[own, target] = miss_rad / np.radians(sensor.sigma_deg)
    return np.where(sigmas.min(axis=1) < 4, sigmas.argmin(axis=1), -1)
