"""Who this node's sensors hear, and what they say beside their positions, for every node."""

from collections import Counter

from vedette.estimator.claims import MEMORY_NS, Claims
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import (
    MAX_BROADCASTERS,
    MAX_BROADCASTS,
    Broadcast,
    Broadcaster,
    Broadcasters,
)
from vedette.site.model import Site

URGENT_GAP_NS = SECOND_NS // 4
MOST_UNPLACED = 4  # for each sensor, so that one flooded receiver hides no other


class Roll:
    def __init__(self, site: Site, node_id: str, claims: Claims, counts: Counter[str]) -> None:
        self._node_id, self._claims, self._counts = node_id, claims, counts
        self._sensor_ids = {sensor.id for sensor in site.node(node_id).sensors}
        self._heard: dict[tuple[str, str], tuple[Broadcast, int, int]] = {}  # first, last
        self._untracked, self._flooded = 0, False
        self._told_ns, self._told_any = -(2**62), False
        self._urgent = False

    def note(self, now_ns: int, broadcast: Broadcast) -> None:
        if broadcast.sensor_id not in self._sensor_ids:
            self._counts["broadcasts_from_unknown_sensors"] += 1
            return
        key = broadcast.sensor_id, broadcast.identity
        known = self._heard.pop(key, None)
        if broadcast.formerly and broadcast.formerly != broadcast.identity:
            self._claims.rename(broadcast.formerly, broadcast.identity)
            known = self._heard.pop((broadcast.sensor_id, broadcast.formerly), known)
        if len(self._heard) >= MAX_BROADCASTS:
            del self._heard[next(iter(self._heard))]
            self._counts["broadcasters_forgotten"] += 1
        self._heard[key] = broadcast, known[1] if known else now_ns, now_ns
        self._urgent |= not (known or broadcast.identity)

    def count_untracked(self, untracked: int, flooded: bool) -> None:
        self._urgent |= flooded and not self._flooded
        self._untracked, self._flooded = untracked, flooded

    def news(self, now_ns: int) -> list[Broadcasters]:
        """What should not wait for the next second."""
        return self.tell(now_ns) if self._urgent and now_ns > self._told_ns + URGENT_GAP_NS else []

    def tell(self, now_ns: int) -> list[Broadcasters]:
        if not (self._heard or self._untracked or self._told_any):
            return []
        self._heard = {k: v for k, v in self._heard.items() if v[2] > now_ns - MEMORY_NS}
        unplaced: Counter[str] = Counter()
        ranked = []
        for broadcast, since_ns, heard_ns in sorted(self._heard.values(), key=lambda v: v[1]):
            tracked, drone = bool(self._claims.rows(broadcast.identity)), broadcast.kind == "drone"
            if drone and not (tracked or broadcast.placed):
                unplaced[broadcast.sensor_id] += 1
                if unplaced[broadcast.sensor_id] <= MOST_UNPLACED:
                    ranked.append((0, broadcast, since_ns, heard_ns))
            elif tracked and (broadcast.pilot_m or broadcast.name or broadcast.formerly):
                ranked.append((1 if drone else 2, broadcast, since_ns, heard_ns))
        heard = tuple(
            Broadcaster(**dict(broadcast), since_ns=since_ns, heard_ns=heard_ns)
            for _, broadcast, since_ns, heard_ns in sorted(ranked, key=lambda entry: entry[0])[
                :MAX_BROADCASTERS
            ]
        )
        told_any, self._told_any = self._told_any, bool(heard or self._untracked)
        self._told_ns, self._urgent = now_ns, False
        if not (told_any or self._told_any):
            return []
        return [
            Broadcasters(
                origin=self._node_id, time_ns=now_ns, heard=heard, untracked=self._untracked
            )
        ]
