"""Runs every node's cores in virtual time, over a modelled network. One seed gives one run.

It does what the live shell and the peer's edge do, except that work takes no time and messages are
passed along as objects. No other edge runs: tap what a core says to its edge, and inject the reply.
The runner's own times are true; those inside messages are by their node's clock.
"""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any, TypeVar, cast

from vedette.consensus_peer import frames
from vedette.consensus_peer.core import Peer
from vedette.consensus_peer.frames import Beat, Data, Purge, Send
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import Pulse
from vedette.messages.sensing import Readings
from vedette.runtime.clock import LARGE_STEP_NS
from vedette.runtime.core import NEVER_NS, Core
from vedette.services import INGEST, PEER
from vedette.sim.clocks import HostClock, Skewed
from vedette.sim.faults import Faults
from vedette.sim.network import Hop
from vedette.site.model import Site

Kind = TypeVar("Kind", bound=Message)
Tap = Callable[[int, str, Any], object]
Input = tuple[int, str, Message]

_MAX_TIMERS_AT_ONCE = 10_000


class _Slot:
    """One life of one service on one node."""

    __slots__ = ("armed_ns", "core", "fired", "fired_ns", "listeners", "node")

    def __init__(self, node: "_Node", core: Core) -> None:
        self.node, self.core = node, core
        self.armed_ns = self.fired_ns = NEVER_NS
        self.fired = 0
        self.listeners: dict[type[Message], tuple[list[Tap], list[_Slot]]] = {}


class _Node:
    def __init__(self, node_id: str, index: int, faults: Faults) -> None:
        self.id, self.index = node_id, index
        self.clock = HostClock(error for error in faults.clocks if error.node == node_id) or None
        self.slots: dict[str, _Slot] = {}  # empty while it is down
        self.hops: dict[int, tuple[Hop, _Node]] = {}
        self.failures = 0
        self.past_counts: dict[str, Counter[str]] = {}


class Runner:
    """`cores` names each service that runs, and its class. All nodes start at `start_ns`."""

    def __init__(
        self,
        site: Site,
        cores: Mapping[str, type[Core]],
        *,
        faults: Faults | None = None,
        seed: int = 0,
        start_ns: int = 0,
    ) -> None:
        faults = faults or Faults()
        self.site, self.now_ns = site, start_ns
        self._cores = cores
        self._pulses = {name: (Pulse(service=name),) for name in cores}
        self._events: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count().__next__
        self._taps: list[tuple[type[Message], Tap]] = []
        self._inputs: Iterator[Input] = iter(())
        self._next_input: Input | None = None
        self._last_input_ns = self._resume_ns = start_ns
        self._nodes = {node.id: _Node(node.id, at, faults) for at, node in enumerate(site.nodes)}
        for core in cores.values():
            core.prepare()
        for node in self._nodes.values():
            for other in map(self._nodes.__getitem__, site.neighbours[node.id]):
                node.hops[other.index] = Hop(faults, node.id, other.id, seed), other
            self._boot(start_ns, node)
            for at_ns in node.clock.steps_ns(start_ns) if node.clock else ():
                self._schedule(at_ns, self._follow_clock, node)
        for failure in faults.failures:
            for at_ns, change in zip(failure.span_ns, (1, -1), strict=True):
                self._schedule(at_ns, self._fail, self._nodes[failure.node], change)
        self._schedule(start_ns, self._pulse)

    def tap(self, kind: type[Kind], call: Callable[[int, str, Kind], object]) -> None:
        """Calls back with the time, the node and each such message that any core returns."""
        self._taps.append((kind, call))
        for node in self._nodes.values():
            for slot in node.slots.values():
                slot.listeners.clear()

    def record(self, kind: type[Kind]) -> list[tuple[int, str, Kind]]:
        """A list that fills with what `tap` would see."""
        seen: list[tuple[int, str, Kind]] = []
        self.tap(kind, lambda *entry: seen.append(entry))
        return seen

    def inject(self, at_ns: int, node_id: str, message: Message, *, to: str | None = None) -> None:
        """Publishes a message on a node; or hands it `to` one service, as its edge would."""
        self._schedule(at_ns, self._inject, self._nodes[node_id], message, to)

    def play(self, inputs: Iterable[Input]) -> None:
        """Hands each (time, node, message) to sensor-ingest, before all else at that time."""
        self._inputs = iter(inputs)
        self._next_input = next(self._inputs, None)

    def run(self, until_ns: int) -> None:
        """Does everything due up to and at this time."""
        events = self._events
        while True:
            given = self._next_input
            last_ns = until_ns if given is None or given[0] > until_ns else given[0] - 1
            while events and events[0][0] <= last_ns:
                self.now_ns, _, action, arguments = heappop(events)
                action(self.now_ns, *arguments)
            if given is None or given[0] > until_ns:
                break
            self.now_ns = self._last_input_ns = max(self.now_ns, given[0])
            self._inject(self.now_ns, self._nodes[given[1]], given[2], INGEST)
            self._next_input = next(self._inputs, None)
        self.now_ns = max(self.now_ns, until_ns)

    def silence_ns(self) -> tuple[int, int]:
        """The times of the last input and the next. Both are the last, if there is no next."""
        return self._last_input_ns, self._next_input[0] if self._next_input else self._last_input_ns

    def skip(self, until_ns: int) -> None:
        """Stops every node, and starts it with no memory at a later time. Nothing runs between."""
        self._resume_ns = until_ns
        for node in self._nodes.values():
            self._fail(self.now_ns, node, 1)
            self._schedule(until_ns, self._fail, node, -1)
        self.run(until_ns - 1)
        gc.collect()  # dead cores are cycles of few objects and large arrays, so they would pile up
        self.run(until_ns)

    def core(self, node_id: str, service: str) -> Core | None:
        """None while the node is down, or if that service does not run."""
        slot = self._nodes[node_id].slots.get(service)
        if slot is None:
            return None
        return slot.core.core if isinstance(slot.core, Skewed) else slot.core

    def counts(self) -> dict[str, dict[str, dict[str, int]]]:
        """By node and service, over all of a node's lives."""
        totals: dict[str, dict[str, dict[str, int]]] = {}
        for node in self._nodes.values():
            for service in self._cores:
                total = Counter(node.past_counts.get(service))
                total.update(node.slots[service].core.counts if node.slots else ())
                totals.setdefault(node.id, {})[service] = {k: int(total[k]) for k in sorted(total)}
        return totals

    def link_bytes(self) -> dict[tuple[str, str], int]:
        """By sender and receiver: every packet's msgpack bytes, copies and repeats included."""
        nodes = self._nodes.values()
        return {(node.id, to.id): hop.bytes for node in nodes for hop, to in node.hops.values()}

    def _schedule(self, at_ns: int, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._events, (max(at_ns, self.now_ns), self._order(), action, arguments))

    def _boot(self, now_ns: int, node: _Node) -> None:
        skew_ns = node.clock.offset_ns(now_ns) if node.clock else 0
        for service, kind in self._cores.items():
            core = kind(self.site, node.id, now_ns + skew_ns)
            slot = _Slot(node, Skewed(core, now_ns, skew_ns) if node.clock else core)
            node.slots[service] = slot
            self._arm(slot, slot.core.next_timer_ns())

    def _follow_clock(self, now_ns: int, node: _Node) -> None:
        skew_ns = cast(HostClock, node.clock).offset_ns(now_ns)
        for slot in node.slots.values():
            core = cast(Skewed, slot.core)
            if abs(skew_ns - core.skew_ns) >= LARGE_STEP_NS:
                self._fail(now_ns, node, 0)
                return
            core.skew_ns = skew_ns

    def _fail(self, now_ns: int, node: _Node, change: int) -> None:
        node.failures += change
        for service, slot in node.slots.items():
            node.past_counts.setdefault(service, Counter()).update(slot.core.counts)
            slot.armed_ns = NEVER_NS
        node.slots = {}
        if not node.failures:
            self._boot(now_ns, node)

    def _pulse(self, now_ns: int) -> None:
        for node in self._nodes.values():
            for service, slot in node.slots.items():
                self._publish(now_ns, slot, self._pulses[service])
        self._schedule(max(now_ns + SECOND_NS, self._resume_ns), self._pulse)

    def _inject(self, now_ns: int, node: _Node, message: Message, to: str | None) -> None:
        if not node.slots:
            return
        if to is None:
            self._publish(now_ns, _Slot(node, Core(self.site, node.id, now_ns)), (message,))
        else:
            slot = node.slots[to]
            if node.clock is not None and isinstance(message, Readings):
                message = node.clock.stamp(now_ns, message)
            self._finish(now_ns, slot, slot.core.on_message(now_ns, message))

    def _arrive(
        self, now_ns: int, node: _Node, sender: int, frame: Beat | Data, by_datagram: bool
    ) -> None:
        if slot := node.slots.get(PEER):
            peer = cast(Peer, slot.core)
            self._finish(now_ns, slot, peer.hear(now_ns, sender, frame, by_datagram))

    def _arm(self, slot: _Slot, due_ns: int | None) -> None:
        """A timer that is put off is left to ring early, which is cheaper than moving it."""
        if due_ns is not None and due_ns < slot.armed_ns:
            slot.armed_ns = due_ns
            self._schedule(due_ns, self._ring, slot, due_ns)

    def _ring(self, now_ns: int, slot: _Slot, armed_ns: int) -> None:
        if armed_ns != slot.armed_ns:
            return
        slot.armed_ns, due_ns = NEVER_NS, slot.core.next_timer_ns()
        if due_ns is None or due_ns > now_ns:
            self._arm(slot, due_ns)
            return
        slot.fired, slot.fired_ns = slot.fired * (slot.fired_ns == now_ns) + 1, now_ns
        if slot.fired > _MAX_TIMERS_AT_ONCE:
            raise RuntimeError(f"{type(slot.core).__name__}'s timer is stuck at {due_ns} ns")
        self._finish(now_ns, slot, slot.core.on_timer(now_ns))

    def _finish(self, now_ns: int, slot: _Slot, messages: Sequence[Message]) -> None:
        due_ns = slot.core.next_timer_ns()
        if due_ns is not None and due_ns < slot.armed_ns:
            self._arm(slot, due_ns)
        if messages:
            self._publish(now_ns, slot, messages)

    def _publish(self, now_ns: int, first: _Slot, messages: Sequence[Message]) -> None:
        """Breadth first, so that each service gets each other's messages in order."""
        node = first.node
        pending = [(first, messages)]
        for source, messages in pending:
            for message in messages:
                if type(message) is Send:
                    self._transmit(now_ns, node, message)
                    continue
                if type(message) is Purge:
                    self._purge(now_ns, node, message.node)
                kind = type(message)
                taps, takers = source.listeners.get(kind) or self._find_listeners(source, kind)
                for tap in taps:
                    tap(now_ns, node.id, message)
                for slot in takers:
                    if more := slot.core.on_message(now_ns, message):
                        pending.append((slot, more))
                    due_ns = slot.core.next_timer_ns()
                    if due_ns is not None and due_ns < slot.armed_ns:
                        self._arm(slot, due_ns)

    def _find_listeners(self, source: _Slot, kind: type[Message]) -> tuple[list[Tap], list[_Slot]]:
        taps = [call for tapped, call in self._taps if issubclass(kind, tapped)]
        takers = [
            slot
            for service, slot in source.node.slots.items()
            if slot is not source
            and kind.topic
            and issubclass(kind, self._cores[service].subscribes)
        ]
        source.listeners[kind] = taps, takers
        return taps, takers

    def _transmit(self, now_ns: int, node: _Node, send: Send) -> None:
        frame = send.frame
        size = len(frames.encode(frame))
        for route in send.routes:
            hop, to = node.hops[route.node]
            if hop.perfect and route.over_tcp + route.copies == 1:
                hop.bytes += size
                arrival = (to, node.index, frame, not route.over_tcp)
                heappush(
                    self._events, (now_ns + hop.delay_ns, self._order(), self._arrive, arrival)
                )
            else:
                for at_ns, by_datagram in hop.carry(now_ns, size, route):
                    self._schedule(at_ns, self._arrive, to, node.index, frame, by_datagram)

    def _purge(self, now_ns: int, node: _Node, neighbour: int) -> None:
        hop, to = node.hops[neighbour]
        last_ns = hop.purge(now_ns)
        self._events[:] = [
            (at_ns, order, action, arguments)
            for at_ns, order, action, arguments in self._events
            if at_ns <= last_ns
            or arguments[:2] != (to, node.index)
            or action != self._arrive
            or arguments[3]
        ]
        heapify(self._events)
