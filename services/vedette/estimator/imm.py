"""One step of the nine-state interacting multiple model filter.

Bar-Shalom, Li and Kirubarajan, Estimation with Applications to Tracking and Navigation (2001),
section 11.6. A state is east, north, up in m, then their rates, then their accelerations. The
modes are cruising, turning and hard manoeuvre.

Time is cut into slots. Whatever is observed in a slot is folded, as it arrives, into six rows
[R | z] that say R x = z + unit noise about position and velocity. So a step costs the same
however many sensors saw the target, and replaying it for a late one is cheap.
"""

import math

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.jit import kernel
from vedette.messages.fusion import UNKNOWN_HEIGHT_SIGMA_M

SLOT_S = 0.05
MODES = 3
TURNING = 1
UNKNOWN_CLIMB_SIGMA_MPS = 3.0

# For each mode: how soon an acceleration fades, in s; white jerk, in m^2/s^5; white acceleration,
# in m^2/s^3; and the share of both that is vertical. Fitted to real and simulated flights at once.
MOTION = ((0.2, 0.02, 0.004, 0.3), (1.2, 11.0, 0.003, 0.035), (1.1, 110.0, 0.05, 0.18))
SWITCH_S = ((np.inf, 15, 200), (200, np.inf, 30), (200, 4, np.inf))  # mean wait: from, to
# Above this speed, the turning mode loses this share of its noise along the path.
STEADY_MPS, STEADY_SHARE = 8.0, 0.95

SLOT = np.dtype(
    [
        ("number", "i8"),
        ("rows", "f8", (6, 7)),
        ("mean", "f8", (9,)),
        ("mu", "f8", (MODES,)),
        ("x", "f8", (MODES, 9)),
        ("P", "f8", (MODES, 9, 9)),
    ]
)

MODEL = np.dtype(
    [
        ("switch", "f8", (MODES, MODES)),  # from, to
        ("F", "f8", (MODES, 3, 3, 3)),  # mode, axis, then position, rate, acceleration twice
        ("Q", "f8", (MODES, 9, 9)),
        ("turning_Q", "f8", (3, 3)),  # of one level axis
        ("gain", "f8", (9,)),  # scratch
        ("fit", "f8", (MODES,)),  # scratch
    ]
)


def singer(fade_s: float, jerk_m2ps5: float, push_m2ps3: float) -> tuple[Array, Array]:
    """F and Q of one axis over a slot, for an acceleration that fades, and white noise on it
    and on the rate. Van Loan's method, with the exponential as a series, since a slot is short."""
    A = np.array([[0, 1, 0], [0, 0, 1], [0, 0, -1 / fade_s]])
    M = np.block([[-A, np.diag([0, push_m2ps3, jerk_m2ps5])], [np.zeros((3, 3)), A.T]]) * SLOT_S
    E = term = np.eye(6)
    for order in range(1, 16):
        term = term @ M / order
        E = E + term
    F = E[3:, 3:].T
    return F, F @ E[:3, 3:]


def make_model() -> Records:
    """The motion model, as an array of one record."""
    model = np.zeros(1, MODEL)
    for mode, (fade_s, jerk_m2ps5, push_m2ps3, vertical_share) in enumerate(MOTION):
        F, Q = singer(fade_s, jerk_m2ps5, push_m2ps3)
        model["F"][0, mode] = F
        model["Q"][0, mode] = np.kron(Q, np.diag([1, 1, vertical_share]))
    model["turning_Q"] = model["Q"][0, TURNING, ::3, ::3]
    leave = SLOT_S / np.array(SWITCH_S)
    model["switch"][0] = leave + np.diag(1 - leave.sum(axis=1))
    return model


@kernel
def add_row(slot: Record, row: Array) -> None:
    """Folds in one measurement, row[:6] . x = row[6] + unit noise, by Givens rotations."""
    R = slot.rows
    for k in range(6):
        if row[k] != 0.0:
            length = math.sqrt(R[k, k] ** 2 + row[k] ** 2)
            if length == 0.0:
                continue
            cos, sin = R[k, k] / length, row[k] / length
            for j in range(k, 7):
                R[k, j], row[j] = cos * R[k, j] + sin * row[j], cos * row[j] - sin * R[k, j]


@kernel
def set_turn(model: Record, x: Array) -> None:
    """Makes the turning mode swing the level acceleration round at the rate that x is turning.

    A slow drone darts any way, but a fast one mostly turns. Its braking is left to the hard mode.
    """
    speed2 = x[3] ** 2 + x[4] ** 2
    rate = abs(x[3] * x[7] - x[4] * x[6]) / (speed2 + 9.0)  # calm in a hover
    rate = min(max(rate, 1e-3), 3.0)
    sin, cos = math.sin(rate * SLOT_S), math.cos(rate * SLOT_S)
    for axis in range(2):
        F = model.F[TURNING, axis]
        F[0, 1], F[0, 2] = sin / rate, (1.0 - cos) / rate**2
        F[1, 1], F[1, 2] = cos, sin / rate
        F[2, 1], F[2, 2] = -rate * sin, cos * model.F[TURNING, 2, 2, 2]  # it fades as a climb does
    steady = STEADY_SHARE * speed2**3 / (speed2**4 + STEADY_MPS**8)  # a soft step, over speed2
    for p in range(2):
        for q in range(2):
            share = (p == q) - steady * x[3 + p] * x[3 + q]
            for i in range(3):
                for j in range(3):
                    model.Q[TURNING, p + 3 * i, q + 3 * j] = share * model.turning_Q[i, j]


@kernel
def _mix(model: Record, before: Record, slot: Record, mode: int) -> None:
    w0 = model.switch[0, mode] * before.mu[0]
    w1 = model.switch[1, mode] * before.mu[1]
    w2 = model.switch[2, mode] * before.mu[2]
    total = slot.mu[mode] = w0 + w1 + w2
    w0, w1, w2 = w0 / total, w1 / total, w2 / total
    xs, Ps, x, P = before.x, before.P, slot.x, slot.P
    for i in range(9):
        x[mode, i] = w0 * xs[0, i] + w1 * xs[1, i] + w2 * xs[2, i]
    for i in range(9):
        d0, d1, d2 = xs[0, i] - x[mode, i], xs[1, i] - x[mode, i], xs[2, i] - x[mode, i]
        for j in range(i + 1):
            P[mode, i, j] = P[mode, j, i] = (
                w0 * (Ps[0, i, j] + d0 * (xs[0, j] - x[mode, j]))
                + w1 * (Ps[1, i, j] + d1 * (xs[1, j] - x[mode, j]))
                + w2 * (Ps[2, i, j] + d2 * (xs[2, j] - x[mode, j]))
            )


@kernel
def _predict(model: Record, slot: Record, mode: int) -> None:
    """x = F x, P = F P F' + Q. F never couples axes, and its first column is (1, 0, 0)."""
    x, P, F = slot.x, slot.P, model.F
    for p in range(3):
        v, a = p + 3, p + 6
        pv, pa, vv, va = F[mode, p, 0, 1], F[mode, p, 0, 2], F[mode, p, 1, 1], F[mode, p, 1, 2]
        av, aa = F[mode, p, 2, 1], F[mode, p, 2, 2]
        s, t = x[mode, v], x[mode, a]
        x[mode, p] += pv * s + pa * t
        x[mode, v], x[mode, a] = vv * s + va * t, av * s + aa * t
        for j in range(9):
            s, t = P[mode, v, j], P[mode, a, j]
            P[mode, p, j] += pv * s + pa * t
            P[mode, v, j], P[mode, a, j] = vv * s + va * t, av * s + aa * t
        for j in range(9):
            s, t = P[mode, j, v], P[mode, j, a]
            P[mode, j, p] += pv * s + pa * t
            P[mode, j, v], P[mode, j, a] = vv * s + va * t, av * s + aa * t
    for i in range(9):
        for j in range(9):
            P[mode, i, j] += model.Q[mode, i, j]


@kernel
def _correct(model: Record, slot: Record, mode: int, y: float, s: float) -> None:
    """A scalar update, given the residual y, its variance s, and P h' in `model.gain`."""
    x, P, g = slot.x, slot.P, model.gain
    inverse = 1.0 / s
    for i in range(9):
        k = g[i] * inverse
        x[mode, i] += k * y
        for j in range(9):
            P[mode, i, j] -= k * g[j]


@kernel
def _update(model: Record, slot: Record, mode: int) -> float:
    """Applies the slot's rows; returns their log likelihood, less a constant."""
    R, x, P, g = slot.rows, slot.x, slot.P, model.gain
    miss, volume = 0.0, 1.0
    for k in range(6):
        if R[k, k] == 0.0:
            continue
        y, s = R[k, 6], 1.0
        for i in range(9):
            total = 0.0
            for j in range(6):
                total += P[mode, j, i] * R[k, j]
            g[i] = total
        for j in range(6):
            y -= R[k, j] * x[mode, j]
            s += R[k, j] * g[j]
        s = max(s, 1.0)
        _correct(model, slot, mode, y, s)
        miss += y * y / s
        volume *= s
    return -0.5 * (miss + math.log(volume))


@kernel
def _bound(model: Record, slot: Record, mode: int, state: int, sigma: float) -> None:
    """Holds one state's variance at sigma^2, and leaves its value alone."""
    variance = slot.P[mode, state, state]
    if variance > sigma**2:
        for i in range(9):
            model.gain[i] = slot.P[mode, i, state]
        _correct(model, slot, mode, 0.0, variance**2 / (variance - sigma**2))


@kernel
def step(model: Record, before: Record, slot: Record, heightless: bool) -> None:
    """Mixes, predicts and updates, from the slot `before` into `slot`.

    If no sensor measures the track's height, it stays as uncertain as the airspace is deep.
    """
    set_turn(model, before.mean)
    best = -np.inf
    for mode in range(MODES):
        _mix(model, before, slot, mode)
        _predict(model, slot, mode)
        model.fit[mode] = _update(model, slot, mode)
        best = max(best, model.fit[mode])
        if heightless:
            _bound(model, slot, mode, 5, UNKNOWN_CLIMB_SIGMA_MPS)
            _bound(model, slot, mode, 2, UNKNOWN_HEIGHT_SIGMA_M)
    total = 0.0
    for mode in range(MODES):
        slot.mu[mode] *= math.exp(model.fit[mode] - best)
        total += slot.mu[mode]
    for mode in range(MODES):
        slot.mu[mode] /= total
    for i in range(9):
        slot.mean[i] = (
            slot.mu[0] * slot.x[0, i] + slot.mu[1] * slot.x[1, i] + slot.mu[2] * slot.x[2, i]
        )


@kernel
def combine(slot: Record, P: Array) -> None:
    """The covariance over all modes, of as many leading states as P has room for."""
    for i in range(len(P)):
        for j in range(i + 1):
            total = 0.0
            for mode in range(MODES):
                spread = (slot.x[mode, i] - slot.mean[i]) * (slot.x[mode, j] - slot.mean[j])
                total += slot.mu[mode] * (slot.P[mode, i, j] + spread)
            P[i, j] = P[j, i] = total


@kernel
def coast(x: Array, P: Array, dt_s: float) -> None:
    """Moves a state and its covariance by a short time, either way, with no process noise."""
    levels = len(P) // 3
    for level in range(levels - 1):
        for p in range(3 * level, 3 * level + 3):
            factor = 1.0
            for order in range(1, levels - level):
                factor *= dt_s / order
                source = p + 3 * order
                x[p] += factor * x[source]
                for j in range(len(P)):
                    P[p, j] += factor * P[source, j]
                for j in range(len(P)):
                    P[j, p] += factor * P[j, source]
