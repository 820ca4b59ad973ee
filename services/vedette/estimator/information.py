"""Looks as information matrices and vectors, the form in which `rounds` averages them."""

import math

import numpy as np

from vedette.arrays import Array, Ints
from vedette.estimator.absorb import (
    linearise_on,
    measurement_row,
    note_geometry,
    row_of,
    weigh_class,
)
from vedette.estimator.bank import LOOK, PATH, PLACE, Bank
from vedette.estimator.history import advance, guess, inform, nearest_slot, slot_of
from vedette.estimator.measure import gives_position, linearise
from vedette.estimator.triangulate import ACCELERATION_SIGMA_MPS2
from vedette.jit import kernel
from vedette.messages.fusion import CLASSES, LABELS, VECTOR


@kernel
def collect(bank: Bank, since: int, time_s: float, places: Ints, values: Array, saw: Array) -> None:
    """Sums what this node's looks, from serial number `since`, say about each track at `time_s`.

    `places` gives each track's row in `values` and in `saw`, which marks the channels.
    """
    status, linear, then, back = bank.status[0], bank.linear[0], np.empty(6), np.empty(6)
    for serial in range(max(since, status.oldest), status.stored):
        look = bank.looks[serial % len(bank.looks)]
        row, channel = row_of(bank.labels, look.label), bank.channels[look.channel]
        if row < 0 or not channel.own:
            continue
        look_s = linearise_on(bank, row, look)
        out, dt_s = values[places[row]], look_s - time_s
        guess(nearest_slot(bank, row, time_s), time_s, then)
        guess(nearest_slot(bank, row, time_s), look_s, back)
        for k in range(linear.count):
            h = measurement_row(linear, k, channel, look)
            y, reach2 = h[6], 0.0
            for i in range(6):
                y -= h[i] * back[i]
            for p in range(3):
                h[p + 3] += dt_s * h[p]
                reach2 += h[p] ** 2
            # Sound is old, and the target may have turned since.
            weight = 1.0 / (1.0 + reach2 * (0.5 * ACCELERATION_SIGMA_MPS2 * dt_s**2) ** 2)
            for i in range(6):
                y += h[i] * then[i]
            at = 0
            for i in range(6):
                out[VECTOR + i] += weight * h[i] * y
                for j in range(i, 6):
                    out[at] += weight * h[i] * h[j]
                    at += 1
        out[LABELS] = weigh_class(out[CLASSES:LABELS], out[LABELS], look, 0.0)
        saw[places[row], look.channel] = 1.0


@kernel
def apply_information(bank: Bank, row: int, time_s: float, values: Array) -> None:
    """Factors a matrix and vector back into rows, by Cholesky, and adds them to a track."""
    J, pull, x, h = np.empty((6, 6)), np.empty(6), np.empty(6), np.empty(7)
    advance(bank, row, slot_of(time_s) - 1)
    guess(nearest_slot(bank, row, time_s), time_s, x)
    at = 0
    for i in range(6):
        for j in range(i, 6):
            J[i, j] = J[j, i] = values[at]
            at += 1
    least = 1e-5 * (J[0, 0] + J[1, 1] + J[2, 2])  # below this lies the rounding of float32
    if J[2, 2] > 0.0:
        bank.tracks[row].height_s = time_s
    for i in range(6):
        pull[i] = values[VECTOR + i]
        for j in range(6):
            pull[i] -= J[i, j] * x[j]
    for k in range(6):
        if not J[k, k] > least > 0.0:
            continue
        root = math.sqrt(J[k, k])
        y = h[6] = pull[k] / root
        for i in range(6):
            h[i] = J[k, i] / root if i >= k else 0.0
            h[6] += h[i] * x[i]
        for i in range(k + 1, 6):
            pull[i] -= h[i] * y
            for j in range(k + 1, 6):
                J[i, j] -= h[i] * h[j]
        inform(bank, row, time_s, h)


@kernel
def witness(bank: Bank, row: int, heard_s: Array, evidence: Array) -> None:
    """Notes when other nodes' channels last saw a track, and shares class evidence among them."""
    look, linear, track, count = np.zeros(1, LOOK)[0], bank.linear[0], bank.tracks[row], 0
    for index in range(len(bank.channels)):
        count += heard_s[index] > bank.seen[row, index].scan_s or (
            bank.channels[index].own and heard_s[index] > -np.inf
        )
    for index, channel in enumerate(bank.channels):
        seen = bank.seen[row, index]
        if channel.own or not heard_s[index] > seen.scan_s:
            continue
        look.form, look.sigma_rad, look.noise = channel.usual_form, channel.sigma_rad, 1.0
        look.sigma_m = channel.sigma_m if look.form == PLACE else channel.sigma_range_m
        look.sigma_m = channel.sigma_path_m if look.form == PATH else look.sigma_m
        look.class_index = -1
        guess(nearest_slot(bank, row, heard_s[index]), heard_s[index], linear.x)
        linearise(look, channel, linear.x, 0.0, linear)
        note_geometry(seen, look, linear)
        faded = weigh_class(seen.class_evidence, seen.labels, look, heard_s[index] - seen.scan_s)
        seen.labels = faded + evidence[3] / count
        for kind in range(3):
            seen.class_evidence[kind] += evidence[kind] / count
        seen.form, seen.steady = PLACE if gives_position(look.form) else 0, True
        seen.scan_s = seen.heard_s = heard_s[index]
        seen.stored_s, track.seen_s = bank.status[0].now_s, max(track.seen_s, heard_s[index])
