"""`rounds`: multi-target information consensus (MTIC), after Kamal, Farrell and Roy-Chowdhury.

Ten times a second each node sums the information in its own new looks, for each track. It then
averages that with its neighbours for K rounds, and adds the average, times the number of nodes
that took part, to its track. A node or a sensor that saw nothing contributes zero, and still
passes values on. Cycles overlap, so K sets the delay and not the rate. Births are relayed as ever.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.estimator.bank import UNKNOWN
from vedette.estimator.imm import SLOT_S
from vedette.estimator.information import apply_information, collect, witness
from vedette.estimator.track_list import TrackList
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.fusion import CLASSES, CYCLE_NS, LABEL, VALUES, RoundStep
from vedette.site.model import Site

ROUND_WAIT_NS = SECOND_NS // 4  # then a round goes on without the neighbours that are late
SILENT_NS = SECOND_NS // 2  # a neighbour that has not answered for this long is not waited for
OLDEST_NS = 4 * SECOND_NS


class Values(NamedTuple):
    labels: Ints  # sorted
    sums: Array
    saw: NDArray[np.bool_]  # label, channel
    nodes: NDArray[np.bool_]


@dataclass
class Cycle:
    values: Values
    due_ns: int
    step: int = 0
    inbox: dict[tuple[int, str], Values] = field(default_factory=dict)


class Rounds:
    cycle_ns = CYCLE_NS

    def __init__(self, site: Site, node_id: str, tracks: TrackList, counts: Counter[str]) -> None:
        self.site, self.node_id, self.tracks, self.counts = site, node_id, tracks, counts
        self._me = np.array([node.id == node_id for node in site.nodes])
        links = site.neighbours
        # Metropolis weights, which average truly on any connected mesh.
        self._weights = {
            n: 1 / (1 + max(len(links[n]), len(links[node_id]))) for n in links[node_id]
        }
        self._asked_ns: dict[str, int] = {}  # the first message that each has left unanswered
        self._cycles: dict[int, Cycle] = {}
        self.begun_ns = -(2**62)
        self._collected = 0
        tracks.bank.status["direct"] = 0

    @property
    def width(self) -> int:
        return VALUES

    def next_timer_ns(self, now_ns: int) -> int | None:
        due = [cycle.due_ns for cycle in self._cycles.values()]
        if len(self.tracks.rows):
            due.append(max(self.begun_ns + self.cycle_ns, now_ns + -now_ns % self.cycle_ns))
        return min(due, default=None)

    def on_timer(self, now_ns: int) -> list[Message]:
        cycle_ns = now_ns - now_ns % self.cycle_ns
        out = self.begin(now_ns, cycle_ns) if len(self.tracks.rows) else []
        for key in [key for key, cycle in self._cycles.items() if cycle.due_ns <= now_ns]:
            self.counts["rounds_cut_short"] += 1
            out += self._go_on(now_ns, key)
        return out

    def on_step(self, now_ns: int, step: RoundStep) -> list[Message]:
        values = self.unpack(step)
        if values is None or not -self.cycle_ns < now_ns - step.cycle_ns < OLDEST_NS:
            self.counts["rounds_refused"] += 1
            return []
        self._asked_ns.pop(step.origin, None)
        out = self.begin(now_ns, step.cycle_ns)
        cycle = self._cycles.get(step.cycle_ns)
        if cycle is None or not cycle.step <= step.step < self.site.tracking.rounds:
            return out
        cycle.inbox[step.step, step.origin] = values
        return out + self._go_on(now_ns, step.cycle_ns)

    def begin(self, now_ns: int, cycle_ns: int) -> list[Message]:
        if cycle_ns <= self.begun_ns:
            return []
        cycle = self._cycles[cycle_ns] = Cycle(self.own_values(cycle_ns), now_ns + ROUND_WAIT_NS)
        return [self._send(now_ns, cycle_ns, cycle), *self._go_on(now_ns, cycle_ns)]

    def own_values(self, cycle_ns: int) -> Values:
        tracks, bank = self.tracks, self.tracks.bank
        places = np.zeros(len(bank.tracks), np.int64)
        places[tracks.rows] = np.arange(len(tracks.rows))
        sums, saw = (
            np.zeros((len(tracks.rows), VALUES)),
            np.zeros((len(tracks.rows), len(bank.channels))),
        )
        collect(bank, self._collected, self.time_s(cycle_ns), places, sums, saw)
        self.begun_ns, self._collected = cycle_ns, int(bank.status["stored"][0])
        return Values(bank.tracks["label"][tracks.rows], sums, saw > 0, self._me)

    def time_s(self, cycle_ns: int) -> float:
        """The time that a cycle's information is about: the middle of what it collected."""
        return self.tracks.seconds(cycle_ns) - SLOT_S

    def _go_on(self, now_ns: int, cycle_ns: int) -> list[Message]:
        cycle, out = self._cycles[cycle_ns], list[Message]()
        awaited = [n for n in self._weights if self._asked_ns.get(n, now_ns) > now_ns - SILENT_NS]
        while now_ns >= cycle.due_ns or all((cycle.step, n) in cycle.inbox for n in awaited):
            heard = [n for n in self._weights if (cycle.step, n) in cycle.inbox]
            shares = [(self._weights[n], cycle.inbox.pop((cycle.step, n))) for n in heard]
            cycle.values = _average([(1 - sum(w for w, _ in shares), cycle.values), *shares])
            cycle.step, cycle.due_ns = cycle.step + 1, now_ns + ROUND_WAIT_NS
            if cycle.step == self.site.tracking.rounds:
                self._finish(cycle_ns, self._cycles.pop(cycle_ns).values)
                break
            out.append(self._send(now_ns, cycle_ns, cycle))
        return out

    def scale(self, values: Values) -> Array:
        """What turns each track's average back into a sum."""
        return np.full(len(values.labels), float(values.nodes.sum()))

    def _finish(self, cycle_ns: int, values: Values) -> None:
        bank, time_s = self.tracks.bank, self.time_s(cycle_ns)
        sums, heard_s = (
            values.sums * self.scale(values)[:, None],
            np.where(values.saw, time_s, -np.inf),
        )
        for at, label in enumerate(values.labels.tolist()):
            row = self.row(label, values.saw[at])
            if row >= 0:
                apply_information(bank, row, time_s, sums[at])
                witness(bank, row, heard_s[at], sums[at, CLASSES:])

    def row(self, label: int, saw: NDArray[np.bool_]) -> int:
        row = self.tracks.roster.row(label)
        if row == UNKNOWN and saw.any():
            self.tracks.note_stranger(label, int(saw.argmax()))
        return row

    def _send(self, now_ns: int, cycle_ns: int, cycle: Cycle) -> RoundStep:
        for neighbour in self._weights:
            self._asked_ns.setdefault(neighbour, now_ns)
        return self.pack(cycle_ns, cycle.step, cycle.values)

    def pack(self, cycle_ns: int, step: int, values: Values) -> RoundStep:
        told = values.saw.any(axis=1)  # the rest is all zeros
        return RoundStep(
            origin=self.node_id,
            cycle_ns=cycle_ns,
            step=step,
            labels=values.labels[told].view(LABEL),
            values=values.sums[told].astype("<f4").tobytes(),
            witnesses=np.packbits(values.saw[told], axis=1).tobytes(),
            nodes=np.packbits(values.nodes).tobytes(),
        )

    def unpack(self, step: RoundStep) -> Values | None:
        labels, channels = step.labels["label"], len(self.tracks.bank.channels)
        row_bytes = (channels + 7) // 8
        sizes = (4 * self.width * len(labels), row_bytes * len(labels), (len(self._me) + 7) // 8)
        if step.origin not in self._weights or sizes != (
            len(step.values),
            len(step.witnesses),
            len(step.nodes),
        ):
            return None
        sums = np.frombuffer(step.values, "<f4").reshape(-1, self.width).astype(float)
        if not (np.abs(sums) < 1e20).all() or (np.diff(labels, prepend=0) <= 0).any():
            return None
        bits = np.frombuffer(step.witnesses, np.uint8).reshape(len(labels), row_bytes)
        nodes = np.unpackbits(np.frombuffer(step.nodes, np.uint8), count=len(self._me))
        return Values(labels, sums, np.unpackbits(bits, axis=1, count=channels) > 0, nodes > 0)


def _average(shares: list[tuple[float, Values]]) -> Values:
    labels, first = np.unique(np.concatenate([each.labels for _, each in shares])), shares[0][1]
    sums, saw = np.zeros((len(labels), VALUES)), np.zeros((len(labels), first.saw.shape[1]), bool)
    nodes = first.nodes
    for weight, each in shares:
        at = slice(None) if len(each.labels) == len(labels) else labels.searchsorted(each.labels)
        sums[at] += weight * each.sums
        saw[at] |= each.saw
        nodes = nodes | each.nodes
    return Values(labels, sums, saw, nodes)
