"""Which links of the mesh are up, and through which neighbour each node is nearest.

Link-state routing, after OSPF (RFC 2328, sections 13.4 and 16.1): a link counts only if both ends
report it, and a restarted node that meets its own old report outbids it. Epochs are never compared
for age, so a wrong clock cannot lock a node out.
"""

from collections.abc import Collection
from hashlib import sha256

from vedette.consensus_peer.frames import LinkState


class Topology:
    def __init__(self, me: int, epoch: int) -> None:
        self._me = me
        self.states: dict[int, LinkState] = {}
        self._hears: dict[int, frozenset[int]] = {}
        self.digest = 0
        self._store(LinkState(me, 1, epoch, ()))

    def report(
        self, hears: tuple[int, ...], offsets_ms: tuple[tuple[int, int], ...] = (), above: int = 0
    ) -> None:
        """Replaces this node's own state."""
        own = self.states[self._me]
        self._store(LinkState(self._me, max(own.version, above) + 1, own.epoch, hears, offsets_ms))

    def learn(self, state: LinkState) -> bool:
        """Takes a state that a neighbour passed on, and says whether it changed anything."""
        known = self.states.get(state.node)
        if known is not None and (state.version, state.epoch) <= (known.version, known.epoch):
            return False
        if state.node == self._me:
            own = self.states[self._me]
            self.report(own.hears, own.offsets_ms, above=state.version)
        else:
            self._store(state)
        return True

    def hears(self, node: int, other: int) -> bool:
        return other in self._hears[node]

    def links(self, among: Collection[int]) -> list[tuple[int, int]]:
        """Each once, with the lower end first."""
        pairs = ((one, other) for one in among for other in self.states[one].hears if one < other)
        return [(one, other) for one, other in pairs if other in among and self.hears(other, one)]

    def first_hops(self) -> dict[int, int]:
        """For each other node in reach, the neighbour that starts a shortest path to it."""
        hops: dict[int, int] = {}
        unseen = self._hears.keys() - {self._me}
        frontier = [self._me]
        for node in frontier:
            for other in sorted(self._hears[node] & unseen):
                if node in self._hears[other]:
                    hops[other] = hops.get(node, other)
                    unseen.remove(other)
                    frontier.append(other)
        return hops

    def _store(self, state: LinkState) -> None:
        for changed in (self.states.get(state.node), state):
            if changed is not None:
                # Not a CRC: that is linear, so like changes to two states would cancel out.
                self.digest ^= int.from_bytes(sha256(repr(changed[:3]).encode()).digest()[:4])
        self.states[state.node] = state
        self._hears[state.node] = frozenset(state.hears)
