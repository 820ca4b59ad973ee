"""A baseline: covariance intersection with each neighbour, twenty times a second.

Each node filters its own looks, and blends its estimate with its neighbours' as if their errors
might be the same (Julier and Uhlmann, 1997). Births and association are the product's own.
"""

import numpy as np

from vedette.arrays import Array, Record
from vedette.estimator.core import Estimator
from vedette.estimator.history import believe, slot_of
from vedette.estimator.information import apply_information, witness
from vedette.estimator.rounds import Rounds, Values
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.fusion import CLASSES, RoundStep

LOWER = np.tril_indices(9)
ESTIMATE = 9 + 45  # a state and its covariance's Cholesky factor
SHARES = np.linspace(0.05, 0.95, 10)[:, None, None]


class Intersection(Rounds):
    """A row holds the estimate, class evidence, and how long ago each sensor saw the track."""

    cycle_ns = SECOND_NS // 20

    @property
    def width(self) -> int:
        return ESTIMATE + 4 + len(self.tracks.bank.channels)

    def time_s(self, cycle_ns: int) -> float:
        return self.tracks.seconds(cycle_ns)

    def begin(self, now_ns: int, cycle_ns: int) -> list[Message]:
        if cycle_ns <= self.begun_ns:
            return []
        own, bank, time_s = self.own_values(cycle_ns), self.tracks.bank, self.time_s(cycle_ns)
        rows, x, P = np.zeros((len(own.labels), self.width)), np.empty(9), np.empty((9, 9))
        for at, row in enumerate(self.tracks.rows.tolist()):
            apply_information(bank, row, time_s, own.sums[at])
            believe(bank, row, time_s, x, P)
            age_s = np.minimum(time_s - bank.seen["scan_s"][row], 1e6)
            root = np.linalg.cholesky(P + 1e-9 * np.eye(9))
            rows[at] = np.r_[x, root[LOWER], own.sums[at, CLASSES:], age_s]
        saw = rows[:, ESTIMATE + 4 :] < 1e6
        return [self.pack(cycle_ns, 0, Values(own.labels, rows, saw, own.nodes))]

    def on_step(self, now_ns: int, step: RoundStep) -> list[Message]:
        values, bank, time_s = self.unpack(step), self.tracks.bank, self.time_s(step.cycle_ns)
        assert values is not None
        for label, theirs, saw in zip(values.labels.tolist(), values.sums, values.saw, strict=True):
            if (row := self.row(label, saw)) < 0:
                continue
            age_s = theirs[ESTIMATE + 4 :]
            heard_s = np.where(saw, time_s - age_s - 1e-3, -np.inf)
            witness(bank, row, heard_s, theirs[ESTIMATE : ESTIMATE + 4])
            slot = believe(bank, row, time_s, np.empty(9), np.empty((9, 9)))
            number = int(slot["number"])
            if number == slot_of(time_s):
                _intersect(bank.slots[row, number % bank.slots.shape[1]], theirs)
                for name in ("first", "valid"):
                    bank.tracks[name][row] = number
        return []


def _intersect(slot: Record, theirs: Array) -> None:
    """Each mode is blended, with the share that leaves the least doubt about the position."""
    root = np.zeros((9, 9))
    root[LOWER] = theirs[9:ESTIMATE]
    J, mine = np.linalg.inv(root @ root.T), np.linalg.inv(slot["P"])
    blends = np.linalg.inv(SHARES * np.tensordot(slot["mu"], mine, 1) + (1 - SHARES) * J)
    share = SHARES[blends[:, :3, :3].trace(axis1=1, axis2=2).argmin(), 0, 0]
    P = np.linalg.inv(share * mine + (1 - share) * J)
    slot["x"] += (1 - share) * np.einsum("mij,jk,mk->mi", P, J, theirs[:9] - slot["x"])
    slot["P"], slot["mean"] = (P + P.swapaxes(1, 2)) / 2, slot["mu"] @ slot["x"]


class IntersectionEstimator(Estimator):
    averaging = Intersection
