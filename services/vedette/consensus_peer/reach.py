"""Which nodes are linked to this one, and which of those it takes data from.

A node whose clock is far from ours is as if cut off, though packets pass through it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from vedette.consensus_peer import clocks
from vedette.consensus_peer.frames import LinkState

_REJOIN = 0.8  # of the largest offset, so that a clock at the limit does not come and go


class Reach(NamedTuple):
    linked: dict[int, int]  # each node's epoch
    reachable: dict[int, int]  # those of them whose clocks agree with ours
    wrong_ms: dict[int, int]  # the clocks that are outvoted, with their errors
    tied: bool
    offsets_ms: dict[int, int]

    @classmethod
    def alone(cls, me: int, epoch: int) -> "Reach":
        return cls({me: epoch}, {me: epoch}, {}, False, {me: 0})

    def fresh(self, linked: Mapping[int, int]) -> list[int]:
        """Those that were not linked before, or have started again."""
        return [node for node, epoch in linked.items() if self.linked.get(node) != epoch]

    def then(
        self, me: int, linked: dict[int, int], states: Mapping[int, LinkState], limit_ms: float
    ) -> "Reach":
        """What it becomes, with these nodes linked."""
        fresh, offsets = self.fresh(linked), dict.fromkeys(linked, 0)
        if any(state.offsets_ms for state in states.values()):
            offsets = {node: at for node, at in self.offsets_ms.items() if node not in fresh}
            offsets |= clocks.offsets_ms(states, me, limit_ms)
            offsets = {node: at for node, at in offsets.items() if node in linked}
        reachable = {}
        for node, epoch in linked.items():
            was_out = node not in fresh and node not in self.reachable
            if node in offsets and abs(offsets[node]) <= limit_ms * _REJOIN**was_out:
                reachable[node] = epoch
        apart = len(reachable) < len(offsets)
        wrong_ms, tied = clocks.vote(offsets, limit_ms * _REJOIN) if apart else ({}, False)
        return Reach(linked, reachable, wrong_ms, tied, offsets)

    def offset_ns(self, node: int) -> int | None:
        """Its clock, less ours; None while it is left out."""
        return self.offsets_ms[node] * 1_000_000 if node in self.reachable else None

    def differs(self, other: "Reach") -> bool:
        """In more than the offsets, which move all the time."""
        return self._replace(offsets_ms=other.offsets_ms) != other
