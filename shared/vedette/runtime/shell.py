"""The shell: runs some or all of one node's services, live, on the running event loop.

Services in one shell hand each other the message objects. Those in other processes, and any other
program, get them over the bus. An exception in a core, an edge or an edge's callback ends that
service's life. The shell then builds it anew, or ends its own `run` with the exception.
"""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import Pulse
from vedette.runtime.blame import OWNER
from vedette.runtime.bus import Publisher, Subscriber
from vedette.runtime.core import NEVER_NS, Core
from vedette.runtime.edge import Edge, Place

Kind = TypeVar("Kind", bound=Message)
Parts = tuple[type[Core], type[Edge] | None]

MAX_PENDING = 10_000
_FAILURE_MEMORY_S = 300
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 10
_RENEW_PAUSE_S = 0.6  # for the node's other processes to have stopped too
_LATE_NS = SECOND_NS // 20

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Hosted:
    """One service in a shell."""

    name: str
    core: Core
    publisher: Publisher
    counts: Counter[str]  # the shell's own, about this service
    told_ns: int  # the last time that its core was given
    timed: Callable[[float], object]  # told the seconds that each call of its core took
    edge: Edge | None = None
    fail: Callable[[Exception], None] | None = None  # ends this life, and no later one
    timer: asyncio.TimerHandle | None = None
    armed_ns: int = NEVER_NS
    kinds: tuple[type[Message], ...] = ()  # what its core or its edge subscribes to
    alive: bool = False
    outcome: asyncio.Future[Exception | None] = field(default_factory=asyncio.Future)  # its life's
    early: list[Callable[[], None]] | None = None  # what has come while it starts
    failures_s: list[float] = field(default_factory=list)  # when, lately


class Shell:
    """The cores must have been prepared. `remote` names the node's services that run elsewhere.

    With `restarts`, a service that fails is started again, after a pause that grows.
    """

    def __init__(
        self,
        place: Place,
        parts: Mapping[str, Parts],
        remote: Collection[str] = (),
        *,
        restarts: bool = False,
    ) -> None:
        self.place = place
        self.services: dict[str, Hosted] = {}
        self.ready = asyncio.Event()
        self.stopwatch: Callable[[str], Callable[[float], object]] = lambda service: float
        self._parts, self._remote, self._restarts = parts, remote, restarts
        self._loop = asyncio.get_running_loop()
        self._failed: asyncio.Future[None] = self._loop.create_future()
        self._taps: list[tuple[type[Message], Callable[[Any], object]]] = []
        self._pending: deque[tuple[Hosted, Message | None]] = deque()  # None: just its timer
        self._renewals = 0
        self._held = True  # while starting, working or stopped, what comes must wait its turn

    def tap(self, kind: type[Kind], call: Callable[[Kind], object]) -> None:
        """Calls back with each such message that a core here returns."""
        self._taps.append((kind, call))

    def feed(self, service: str, message: Message) -> None:
        """Hands a message to a core, as its edge does."""
        hosted = self.services[service]
        if not hosted.alive:
            self._put_off(hosted, partial(self.feed, service, message))
        elif len(self._pending) >= MAX_PENDING:
            hosted.counts["queue_overflow"] += 1
        else:
            self._pending.append((hosted, message))
            self._work()

    def count(self, event: str) -> None:
        """Counts an event that concerns all of its services."""
        for hosted in self.services.values():
            hosted.counts[event] += 1

    def renew(self, place: Place) -> None:
        """Ends every service's life at once, and starts each anew in this place."""
        self.place = place
        self._renewals += 1
        for hosted in self.services.values():
            self._end(hosted, None)

    async def run(self, on_ready: Callable[[], object] = lambda: None) -> None:
        """Until it is cancelled, or a service fails. `on_ready` comes before any message."""
        tasks = []
        with ExitStack() as stack:
            try:
                for name in self._parts:
                    await self._begin(self._host(name, stack))
                for hosted in self.services.values() if self._remote else ():
                    self._subscribe(hosted, stack)
                on_ready()
                tasks += [self._loop.create_task(self._keep(h)) for h in self.services.values()]
                tasks.append(self._loop.create_task(self._pulse()))
                self._held = False
                self._work()
                self.ready.set()
                await asyncio.gather(self._failed, *tasks)
            finally:
                self._held = True
                for task in tasks:
                    task.cancel()
                for hosted in self.services.values():
                    self._end(hosted, None)
                await asyncio.gather(*tasks, return_exceptions=True)
                for hosted in reversed(self.services.values()):
                    await self._stop_edge(hosted)

    def _host(self, name: str, stack: ExitStack) -> Hosted:
        place, (core_class, edge_class) = self.place, self._parts[name]
        counts: Counter[str] = Counter()
        publisher = Publisher(place.socket_dir, name, self._remote, counts)
        stack.callback(publisher.close)
        nobody = Core(place.site, place.node_id, 0)
        hosted = Hosted(name, nobody, publisher, counts, 0, self.stopwatch(name))
        hosted.kinds = (*core_class.subscribes, *(edge_class.subscribes if edge_class else ()))
        self.services[name] = hosted
        return hosted

    async def _begin(self, hosted: Hosted) -> None:
        place, (core_class, edge_class) = self.place, self._parts[hosted.name]
        renewals, hosted.early, hosted.told_ns = self._renewals, [], place.now_ns()
        past, hosted.core = hosted.core, core_class(place.site, place.node_id, hosted.told_ns)
        hosted.counts.update(past.counts)
        stillborn: list[Exception] = []  # from callbacks, while its edge starts
        if edge_class is not None:
            core = hosted.core

            def feed(message: Message) -> None:
                if hosted.core is core:  # a past life's edge may still have a callback to come
                    self.feed(hosted.name, message)

            def fail(error: Exception) -> None:
                if hosted.core is core and hosted.alive:
                    self._end(hosted, error)
                elif hosted.core is core and hosted.early is not None:
                    stillborn.append(error)
                else:
                    log.error("a past life of %s has failed", hosted.name, exc_info=error)

            hosted.fail, token = fail, OWNER.set(fail)
            try:
                edge = edge_class(place, feed)
                await edge.start()
            finally:
                OWNER.reset(token)
            hosted.edge = edge
        hosted.alive, hosted.outcome = True, self._loop.create_future()
        if stillborn or renewals != self._renewals:
            self._end(hosted, stillborn[0] if stillborn else None)
            return
        early, hosted.early = hosted.early, None
        self._arm(hosted)
        held, self._held = self._held, True
        for take in early:
            take()
        self._held = held
        if all(each.alive for each in self.services.values()) and not held:
            self.ready.set()
        self._work()

    async def _keep(self, hosted: Hosted) -> None:
        """Sees a service through its lives."""
        while True:
            error = await self._live(hosted)
            if error is not None and not self._restarts:
                raise error
            await self._stop_edge(hosted)
            while True:
                await asyncio.sleep(self._pause_s(hosted, error))
                try:
                    await self._begin(hosted)
                    break
                except Exception as failure:
                    if not self._restarts:
                        raise
                    error, hosted.early = failure, None

    async def _live(self, hosted: Hosted) -> Exception | None:
        async def run_edge(edge: Edge) -> None:
            OWNER.set(hosted.fail)
            try:
                await edge.run()
            except Exception as error:
                self._end(hosted, error)

        work = [self._loop.create_task(run_edge(hosted.edge))] if hosted.edge else []
        try:
            return await hosted.outcome
        finally:
            for task in work:
                task.cancel()
            await asyncio.gather(*work, return_exceptions=True)

    def _end(self, hosted: Hosted, error: Exception | None) -> None:
        """A core that has failed halfway must not be called again."""
        if not hosted.alive:
            return
        hosted.alive, hosted.early = False, None
        if error is not None:
            error.add_note(f"in {hosted.name} of node {self.place.node_id}")
        if not hosted.outcome.done():
            hosted.outcome.set_result(error)
        if hosted.timer is not None:
            hosted.timer.cancel()
        hosted.timer, hosted.armed_ns = None, NEVER_NS
        self._pending = deque(entry for entry in self._pending if entry[0] is not hosted)
        self.ready.clear()

    async def _stop_edge(self, hosted: Hosted) -> None:
        if (edge := hosted.edge) is None:
            return
        try:
            await edge.stop()
        except Exception:
            if not self._restarts:
                raise
            log.exception("%s of node %s did not stop cleanly", hosted.name, self.place.node_id)
        hosted.edge = None
        hosted.counts.update(edge.counts)

    def _pause_s(self, hosted: Hosted, error: Exception | None) -> float:
        if error is None:
            return _RENEW_PAUSE_S if self._remote else 0
        hosted.counts["restarts"] += 1
        hosted.failures_s.append(self._loop.time())
        pause_s = min(_FIRST_PAUSE_S * 2.0 ** (self._failures(hosted) - 1), _LONGEST_PAUSE_S)
        who = f"{hosted.name} of node {self.place.node_id}"
        log.error("%s has failed, and starts again in %g s", who, pause_s, exc_info=error)
        return pause_s

    def _failures(self, hosted: Hosted) -> int:
        since_s = self._loop.time() - _FAILURE_MEMORY_S
        hosted.failures_s = [at_s for at_s in hosted.failures_s if at_s > since_s]
        return len(hosted.failures_s)

    def _put_off(self, hosted: Hosted, take: Callable[[], None]) -> None:
        if hosted.early is not None and len(hosted.early) < MAX_PENDING:
            hosted.early.append(take)
        else:
            hosted.counts["missed_while_down"] += 1

    def _subscribe(self, hosted: Hosted, stack: ExitStack) -> None:
        def take(message: Message) -> None:
            self._offer(hosted, message)
            self._work()

        socket_dir, name = self.place.socket_dir, hosted.name
        subscriber = Subscriber(socket_dir, name, hosted.kinds, self._remote, take, hosted.counts)
        stack.callback(subscriber.close)

    async def _pulse(self) -> None:
        deployed = (*self._parts, *self._remote)
        while True:
            for hosted in self.services.values():
                if hosted.alive:
                    failures = self._failures(hosted)
                    pulse = Pulse(service=hosted.name, failures=failures, deployed=deployed)
                    self._publish(hosted, (pulse,))
                    if failures:  # the service that reports failures must hear of its own
                        self._offer(hosted, pulse)
            self._work()
            await asyncio.sleep(1)

    def _offer(self, hosted: Hosted, message: Message) -> None:
        if not hosted.alive:
            if isinstance(message, hosted.kinds):
                self._put_off(hosted, partial(self._offer, hosted, message))
            return
        if isinstance(message, hosted.core.subscribes):
            self._pending.append((hosted, message))
        self._tell_edge(hosted, message)

    def _tell_edge(self, hosted: Hosted, message: Message) -> None:
        if hosted.edge is not None and isinstance(message, hosted.edge.subscribes) and hosted.alive:
            token = OWNER.set(hosted.fail)
            try:
                hosted.edge.on_message(message)
            except Exception as error:
                self._end(hosted, error)
            finally:
                OWNER.reset(token)

    def _work(self) -> None:
        if self._held:
            return
        self._held = True
        try:
            while self._pending:
                hosted, message = self._pending.popleft()
                try:
                    said = self._call(hosted, message)
                    self._arm(hosted)
                except Exception as error:
                    self._end(hosted, error)
                else:
                    self._publish(hosted, said)
        except Exception as error:  # the bus or a tap, which no restart would mend
            if not self._failed.done():
                self._failed.set_exception(error)
        else:
            self._held = False

    def _call(self, hosted: Hosted, message: Message | None) -> list[Message]:
        """A due timer rings first and, unless far behind, at its very time, as in replay."""
        core, now_ns, began_s = hosted.core, self.place.now_ns(), time.perf_counter()
        out, due_ns = list[Message](), core.next_timer_ns()
        if due_ns is not None and due_ns <= now_ns:
            on_time = now_ns - due_ns < _LATE_NS
            hosted.told_ns = max(due_ns, hosted.told_ns) if on_time else now_ns
            out += core.on_timer(hosted.told_ns)
        if message is not None:
            hosted.told_ns = now_ns
            out += core.on_message(now_ns, message)
        hosted.timed(time.perf_counter() - began_s)
        return out

    def _publish(self, source: Hosted, messages: Sequence[Message]) -> None:
        for message in messages:
            self._tell_edge(source, message)
            if message.topic is not None:
                source.publisher.publish(message)
                for hosted in self.services.values():
                    if hosted is not source:
                        self._offer(hosted, message)
            for kind, call in self._taps:
                if isinstance(message, kind):
                    call(message)

    def _arm(self, hosted: Hosted) -> None:
        due_ns = hosted.core.next_timer_ns()
        if due_ns is not None and due_ns < hosted.armed_ns:
            if hosted.timer is not None:
                hosted.timer.cancel()
            # uvloop rounds to milliseconds, and would spin on the last half of one.
            wait_s = (due_ns - self.place.now_ns()) / SECOND_NS + 0.0005
            hosted.armed_ns = due_ns
            hosted.timer = self._loop.call_later(max(wait_s, 0), self._ring, hosted)

    def _ring(self, hosted: Hosted) -> None:
        hosted.timer, hosted.armed_ns = None, NEVER_NS
        self._pending.append((hosted, None))
        self._work()
