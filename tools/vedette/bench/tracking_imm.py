"""One step of the estimator's IMM beside FilterPy's, in cost and in value."""

from collections.abc import Iterator
from time import process_time

import numpy as np
from filterpy.kalman import IMMEstimator, KalmanFilter

from vedette.arrays import Array, Records
from vedette.bench.harness import Measure
from vedette.estimator.imm import MODES, SLOT, SLOT_S, add_row, combine, make_model, set_turn, step
from vedette.jit import kernel
from vedette.sim.simulation import simulate

REPEATS = 100


@kernel
def _run_imm(models: Records, slots: Records, places_m: Array, P: Array) -> None:
    """In a kernel, since that is where the estimator takes its steps. Sigma is 1 m."""
    row = np.zeros(7)
    for index in range(len(places_m)):
        slot = slots[index + 1]
        slot.rows[:] = 0.0
        for axis in range(3):
            row[:] = 0.0
            row[axis], row[6] = 1.0, places_m[index, axis]
            add_row(slot, row)
        step(models[0], slots[index], slot, False)
        combine(slot, P)


def _nine(by_axis: Array) -> Array:
    return np.asarray(np.einsum("aij,ab->iajb", by_axis, np.eye(3)).reshape(9, 9))


def imm_step() -> Iterator[Measure]:
    [flight] = simulate("s-turn").flights
    places_m = flight.place_m(np.arange(0, flight.end_s, SLOT_S))
    places_m = np.ascontiguousarray(np.random.default_rng(0).normal(places_m, 1))
    models, slots, P = make_model(), np.zeros(len(places_m) + 1, SLOT), np.zeros((9, 9))
    slots["mean"][0] = slots["x"][0] = np.r_[places_m[0], np.zeros(6)]
    slots["P"][0], slots["mu"][0] = 100 * np.eye(9), 1 / MODES
    _run_imm(models, slots, places_m, P)  # compiles
    began_s = process_time()
    for _ in range(REPEATS):
        _run_imm(models, slots, places_m, P)
    ours_s = (process_time() - began_s) / REPEATS / len(places_m)

    modes = [KalmanFilter(9, 3) for _ in range(MODES)]
    for kalman in modes:
        kalman.x, kalman.P = slots["mean"][0].copy(), 100 * np.eye(9)
        kalman.H = np.eye(3, 9)
    peer, theirs_s, apart = IMMEstimator(modes, slots["mu"][0], models["switch"][0]), 0.0, 0.0
    for place_m, slot in zip(places_m, slots[1:], strict=True):
        set_turn(models[0], peer.x)  # FilterPy has no turning model; it gets ours, untimed
        for kalman, F, Q in zip(modes, models["F"][0], models["Q"][0], strict=True):
            kalman.F, kalman.Q = _nine(F), Q
        began_s = process_time()
        peer.predict()
        peer.update(place_m)
        theirs_s += (process_time() - began_s) / len(places_m)
        apart = np.abs(np.r_[apart, peer.x - slot["mean"], peer.mu - slot["mu"]]).max()
    apart = np.abs(np.append(peer.P - P, apart)).max()
    yield Measure("IMM step: FilterPy", theirs_s * 1e6, "us")
    yield Measure("IMM step: vedette", ours_s * 1e6, "us")
    yield Measure.at_least("IMM step: faster than FilterPy", theirs_s / ours_s, "times", 50)
    yield Measure.at_most("IMM step: largest difference from FilterPy", apart, "SI", 1e-8)
