"""Gets each notice to each of its outputs at least once, from whichever node can.

Every node holds every undelivered notice, since the ledger is shared and kept on disk. The nodes
that are up stand in line. The first tries at once; each other waits its turn, and stands down on
hearing of a delivery. So a sender that dies, hangs or has lost its uplink needs no detecting.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from vedette.alert_broker.ledger import Ledger, make_key
from vedette.alert_broker.local import Send, Sent
from vedette.messages.alerts import GIVE_UP_NS, Delivery, Notice
from vedette.messages.base import SECOND_NS
from vedette.site.model import Site

MAX_WAITING = 1000  # for each output
MAX_BACKOFF_S = 60
FAILURES_FOR_FAULT = 3


def delivery_key(notice_key: str, output: str) -> str:
    return make_key("delivery", notice_key, output)


@dataclass(slots=True)
class Letter:
    notice: Notice
    queued_ns: int
    retry_ns: int
    tries: int = 0

    @property
    def minor(self) -> bool:
        return self.notice.level == "advisory"


@dataclass(slots=True)
class Queue:
    senders: tuple[str, ...]
    letters: dict[str, Letter] = field(default_factory=dict)
    sending: Notice | None = None
    served_ns: int = -(2**62)  # when another node last delivered to this output
    failures: int = 0  # here, since any node last delivered to it
    failing_ns: int = 0  # the first of them
    error: str = ""


class Outbox:
    def __init__(
        self,
        site: Site,
        node_id: str,
        ledger: Ledger,
        is_up: Callable[[str], bool],
        counts: Counter[str],
    ) -> None:
        self._node_id = node_id
        self._ledger = ledger
        self._is_up = is_up
        self._counts = counts
        self.takeover_ns = round(site.alerts.takeover_s * SECOND_NS)
        everyone = tuple(node.id for node in site.nodes)
        self._queues = {
            output.name: Queue(output.nodes or everyone)
            for output in site.alerts.notified
            if node_id in (output.nodes or everyone)
        }
        self.wake_ns: int | None = None

    def __len__(self) -> int:
        return sum(len(queue.letters) for queue in self._queues.values())

    def on_notice(self, now_ns: int, notice: Notice, not_before_ns: int) -> None:
        for output in notice.audience:
            queue = self._queues.get(output)
            if queue is None or notice.time_ns < now_ns - GIVE_UP_NS:
                continue
            if self._ledger.holds(notice.alert_id, delivery_key(notice.key, output)):
                continue
            queue.letters[notice.key] = Letter(notice, now_ns, not_before_ns)
            if len(queue.letters) > MAX_WAITING:
                least = max(queue.letters.values(), key=lambda letter: letter.minor)
                del queue.letters[least.notice.key]
                self._counts["notices_dropped"] += 1
            self.wake_ns = now_ns

    def on_delivery(self, now_ns: int, delivery: Delivery) -> None:
        queue = self._queues.get(delivery.output)
        if queue is not None and delivery.notice_key in queue.letters:
            del queue.letters[delivery.notice_key]
            self.wake_ns = now_ns
            queue.failures = 0
            if delivery.node_id != self._node_id:
                queue.served_ns = now_ns

    def on_sent(self, now_ns: int, sent: Sent) -> Delivery | None:
        queue = self._queues[sent.output]
        notice, queue.sending = queue.sending, None
        assert notice is not None
        self.wake_ns = now_ns
        if not sent.error:
            self._counts["deliveries"] += 1
            for waiting in queue.letters.values():
                if waiting.tries:  # the receiver is back
                    waiting.retry_ns = now_ns
            return Delivery(
                key=delivery_key(notice.key, sent.output),
                alert_id=notice.alert_id,
                time_ns=now_ns,
                node_id=self._node_id,
                notice_key=notice.key,
                output=sent.output,
            )
        self._counts["delivery_failures"] += 1
        if letter := queue.letters.get(notice.key):
            queue.failing_ns = queue.failing_ns if queue.failures else now_ns
            queue.failures, queue.error = queue.failures + 1, sent.error
            letter.retry_ns = now_ns + min(2**letter.tries, MAX_BACKOFF_S) * SECOND_NS
            letter.tries += 1
        return None

    def alert_ids(self) -> list[str]:
        """Those with a notice still to deliver."""
        return [w.notice.alert_id for q in self._queues.values() for w in q.letters.values()]

    def problems(self, now_ns: int) -> dict[str, str]:
        """For each output, what is wrong or nothing. It is a fault once all have had their turn."""
        return {
            name: f"Output {name} is not accepting notifications: {queue.error}"
            if queue.failures >= FAILURES_FOR_FAULT
            and now_ns - queue.failing_ns > (len(queue.senders) + 1) * self.takeover_ns
            else ""
            for name, queue in self._queues.items()
        }

    def poll(self, now_ns: int) -> list[Send]:
        """At most one attempt at a time for each output, warnings first, then oldest first."""
        sends, wakes_ns = [], []
        for name, queue in self._queues.items():
            if queue.sending is not None or not queue.letters:
                continue
            ahead = queue.senders[: queue.senders.index(self._node_id)]
            turn_ns = sum(map(self._is_up, ahead)) * self.takeover_ns
            ready, begun = [], set()
            for key, letter in list(queue.letters.items()):
                due_ns = max(letter.retry_ns, max(letter.queued_ns, queue.served_ns) + turn_ns)
                if now_ns - letter.queued_ns > GIVE_UP_NS:
                    del queue.letters[key]
                    self._counts["notices_expired"] += 1
                elif letter.notice.cause == "cleared" and letter.notice.alert_id in begun:
                    continue  # an end must not overtake its beginning
                elif due_ns <= now_ns:
                    ready.append(letter)
                else:
                    wakes_ns.append(due_ns)
                begun.add(letter.notice.alert_id)
            if ready:
                first = min(ready, key=lambda r: (r.minor, r.tries, r.notice.time_ns))
                queue.sending = first.notice
                sends.append(Send(output=name, notice=first.notice))
        self.wake_ns = min(wakes_ns, default=None)
        return sends
