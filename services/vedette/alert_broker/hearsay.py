"""A warning that another node gave, of a drone that this node has missed or heard of too late.

Each node judges the shared tracks for itself. But scans are thinned, and expire, where notices do
neither. So a notice that has no warning here to match it opens one, until this node sees better.
"""

from vedette.alert_broker.episodes import Episodes
from vedette.alert_broker.policy import WARNING
from vedette.messages.alerts import RANK, Fact, Notice
from vedette.messages.base import SECOND_NS

GRACE_NS = SECOND_NS // 2  # when a link returns, the track may be just behind its notice
FRESH_NS = 30 * SECOND_NS  # older than this, it is history, and only recorded


class Hearsay:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._waiting: list[tuple[int, Notice]] = []  # emptied every second

    def hear(self, now_ns: int, news: list[Fact]) -> None:
        notices = [entry for entry in news if isinstance(entry, Notice)]
        ends = {notice.alert_id: notice for notice in notices if notice.cause == "cleared"}

        def stands(notice: Notice) -> bool:
            return notice.alert_id not in ends or ends[notice.alert_id].time_ns < notice.time_ns

        if ends:
            self._waiting = [waiting for waiting in self._waiting if stands(waiting[1])]
        for entry in notices:
            # One that is dated in the future came from a wrong clock, at any time in the past.
            fresh = abs(now_ns - (entry.threat.packet or entry).time_ns) < FRESH_NS
            if (
                fresh
                and RANK[entry.level] >= WARNING
                and entry.cause != "cleared"
                and stands(entry)
            ):
                self._episodes.believe(now_ns, entry.alert_id, entry.threat)
                self._waiting.append((now_ns + GRACE_NS, entry))

    def on_tick(self, now_ns: int) -> None:
        waiting, self._waiting = self._waiting, []
        for due_ns, notice in waiting:
            if due_ns > now_ns:
                self._waiting.append((due_ns, notice))
            elif not self._episodes.believe(now_ns, notice.alert_id, notice.threat):
                self._episodes.open_on_hearsay(now_ns, notice.alert_id, notice.threat)
