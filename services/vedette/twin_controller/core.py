"""twin-controller's core: mirrors the site, tasks this node's sensors, and advises.

It ticks at 20 Hz only while it has sensors to task or warnings to advise on. Otherwise it keeps the
newest messages, and sets no timer.
"""

from collections.abc import Sequence
from typing import Any

from vedette.messages.alerts import AlertView
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.messages.sensing import Conditions, SensorStatus
from vedette.messages.threat import Threats
from vedette.messages.twin import Advice, Decision, SensorTask, Tasking, TwinFault
from vedette.runtime.core import NEVER_NS, Core
from vedette.site.model import Site
from vedette.twin_controller.advice import Adviser
from vedette.twin_controller.mirror import Mirror
from vedette.twin_controller.tasking import Tasker
from vedette.twin_controller.view import STEP_S

TICK_NS = SECOND_NS // 20
DECIDE_NS = round(STEP_S * SECOND_NS)


class Equipped(Message):
    """What the edge found. Until then, and with no policy, the twin follows the rule."""

    policy: Any = None
    cores: float | None = None
    fault: str = ""


class Twin(Core):
    subscribes = (Tracks, Threats, Conditions, SensorStatus, Decision, AlertView)

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        self.mirror = Mirror(site, node_id, now_ns)
        self._tasker, self._adviser = Tasker(site, node_id), Adviser(site)
        self._due_ns: int | None = None
        self._decide_ns = self._tasked_ns = self._advised_ns = self._fault_ns = now_ns - SECOND_NS
        self._tasks: tuple[SensorTask, ...] = ()
        self._reviewed: tuple[Tracks, bool] | None = None
        self._verdicts: dict[str, str] = {}

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        if isinstance(message, Tracks):
            self.mirror.picture = message
        elif isinstance(message, SensorStatus):
            self._tasker.on_status(now_ns, message)
            if self._tasker.active(now_ns):
                self._wake(now_ns + TICK_NS)
        elif isinstance(message, Threats):
            if self.site.twin.options or self._tasker.demand:
                self.mirror.on_threats(now_ns, message)
                self._reviewed = None
                if self.mirror.warnings:
                    self._wake(now_ns)
        elif isinstance(message, Conditions):
            self.mirror.on_conditions(now_ns, message)
        elif isinstance(message, Decision):
            self.mirror.on_decision(now_ns, message)
            self._advised_ns = now_ns - SECOND_NS
        elif isinstance(message, AlertView):
            self.mirror.on_alert(message)
            self._reviewed = None
        elif isinstance(message, Equipped):
            self._equip(now_ns, message)
        return ()

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        if self._due_ns is None or now_ns < self._due_ns:
            return ()
        published = [*self._task(now_ns), *self._advise(now_ns)]
        fault = self._tasker.fault
        if fault and now_ns >= self._fault_ns + SECOND_NS:
            self._fault_ns = now_ns
            published.append(
                TwinFault(reason=f"{fault[-340:]}. The twin follows its rule instead.")
            )
        if self._tasks or self._verdicts:
            self._due_ns += ((now_ns - self._due_ns) // TICK_NS + 1) * TICK_NS
        else:
            self._due_ns = self._fault_ns + SECOND_NS if fault else None
        return published

    def next_timer_ns(self) -> int | None:
        return self._due_ns

    def gauges(self) -> dict[str, float]:
        return {
            "compute_demand": self._tasker.demand,
            "least_share": min((task.share for task in self._tasks), default=1),
            "tracks_advised": sum(not withheld for withheld in self._verdicts.values()),
        }

    def _wake(self, at_ns: int) -> None:
        if not (self._tasks or self._verdicts):  # else it is ticking already
            self._due_ns = min(NEVER_NS if self._due_ns is None else self._due_ns, at_ns)

    def _equip(self, now_ns: int, equipped: Equipped) -> None:
        self._tasker.cores = self.site.twin.cores or equipped.cores or self._tasker.cores
        self._tasker.fault = equipped.fault
        if equipped.policy is not None:
            self._tasker.use(equipped.policy)
        if self._tasker.fault:
            self._wake(now_ns)

    def _task(self, now_ns: int) -> list[Message]:
        if not self._tasker.active(now_ns):
            tasks: tuple[SensorTask, ...] = ()
        elif now_ns >= self._decide_ns + DECIDE_NS - TICK_NS // 2 or not self._tasks:
            self._decide_ns, tasks = now_ns, self._tasker.decide(now_ns, self.mirror)
            self.counts["decisions"] += 1
        else:
            return []
        if tasks == self._tasks and not (tasks and now_ns >= self._tasked_ns + SECOND_NS):
            return []
        self._tasks, self._tasked_ns = tasks, now_ns
        return [Tasking(time_ns=now_ns, sensors=tasks)]

    def _advise(self, now_ns: int) -> list[Message]:
        """The gates are checked on every new picture, and the options tried once a second."""
        mirror, due = self.mirror, now_ns >= self._advised_ns + SECOND_NS
        if due:
            mirror.forget(now_ns)
        if not self.site.twin.options or not (mirror.warnings or self._verdicts):
            return []
        stale, last = self._adviser.stale(now_ns, mirror), self._reviewed
        if not due and last and last[0] is mirror.picture and last[1] == stale:
            return []
        self._reviewed, cases = (mirror.picture, stale), self._adviser.review(now_ns, mirror)
        verdicts = {case.standing.threat.subject: case.withheld for case in cases}
        if not due and verdicts == self._verdicts:
            return []
        self._verdicts, self._advised_ns = verdicts, now_ns
        self.counts["advice"] += 1
        if left_out := len(mirror.warnings) - len(cases):
            self.counts["warnings_past_the_limit"] += left_out
        return [Advice(time_ns=now_ns, tracks=self._adviser.advise(now_ns, mirror, cases))]
