"""One origin's numbered messages, as one node knows them: what it has seen, and what it holds."""

from collections.abc import Iterable

from vedette.consensus_peer.frames import HEADER_BYTES, MAX_HOLES, Data, Route
from vedette.consensus_peer.parts import Assembly
from vedette.messages.base import SECOND_NS, Traffic

KEEP_NS: dict[Traffic, int] = {
    "live": 3 * SECOND_NS,
    "bulk": 3 * SECOND_NS,
    "durable": 60 * SECOND_NS,
    "latest": 2**63,
}
MAX_HELD_BYTES = 8 * 2**20
MAX_HELD = 16_384
_MAX_AWAITED = 1024  # holes


class Stream:
    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.top = 0  # the highest number seen; numbers start at 1
        self.holes: list[tuple[int, int, int]] = []  # unseen from, unseen until, noticed when
        self.held: dict[int, tuple[Data, int, int, Traffic]] = {}  # with when it came, and expires
        self.held_bytes = 0
        self.carried_bytes = 0  # ever, with headers
        self.assembly = Assembly()
        self.newest: dict[type, range] = {}  # the numbers of each `latest` topic's last message
        self.offset_ns: int | None = 0  # its origin's clock, less ours; None while it is left out
        self.routes: tuple[Route, ...] = ()  # to the neighbours that want this stream
        self.thin: tuple[int, ...] = ()  # and those that want it over a thin link
        self.skipped_ns = -(2**62)  # when it last came thinned
        self._turn = 0
        self._joined_at = 0  # what came before was not missed: this node was not listening yet

    def admit(self, now_ns: int, number: int) -> bool:
        """Marks a number as seen, and says whether it was new."""
        if number > self.top:
            if number > self.top + 1:
                self._joined_at = self._joined_at if self.top else number
                self.holes.append((self.top + 1, number, now_ns))
            self.top = number
            return True
        for place, (first, end, noticed_ns) in enumerate(self.holes):
            if first <= number < end:
                sides = ((first, number, noticed_ns), (number + 1, end, noticed_ns))
                self.holes[place : place + 1] = [side for side in sides if side[0] < side[1]]
                return True
        return False

    def lacks(self) -> tuple[tuple[int, int], ...]:
        """As many holes as a beat carries: the newest always, and the others by turns."""
        holes, half = self.holes, MAX_HOLES // 2
        if len(holes) > MAX_HOLES:
            self._turn = self._turn + half if self._turn + 2 * half < len(holes) else 0
            holes = holes[:-half][self._turn : self._turn + half] + holes[-half:]
        return tuple([hole[:2] for hole in holes]) if holes else ()

    def skip(self, now_ns: int, ranges: Iterable[tuple[int, int]]) -> None:
        """Stops waiting for what a neighbour has thinned."""
        self.skipped_ns = now_ns
        for low, high in (span for span in ranges if span[0] < span[1]):
            self.holes = [
                side
                for first, end, noticed_ns in self.holes
                for side in (
                    (first, min(end, low), noticed_ns),
                    (max(first, high), end, noticed_ns),
                )
                if side[0] < side[1]
            ]

    def supersede(self, kind: type, numbers: range) -> bool:
        """Makes this the newest of its topic, unless a newer one has come."""
        before = self.newest.get(kind, range(0))
        is_newer = numbers.start >= before.start
        if is_newer:
            self.newest[kind] = numbers
        for number in before if is_newer else numbers:
            if number in self.held:
                self._release(number)
        return is_newer

    def hold(self, now_ns: int, data: Data, traffic: Traffic) -> int:
        """Keeps it for neighbours that turn out to lack it. Returns how many that pushed out."""
        expires_ns = now_ns + KEEP_NS[traffic] - data.age_ms * 1_000_000
        self.held[data.number] = (data, now_ns, expires_ns, traffic)
        self.held_bytes += (size := len(data.packet))
        self.carried_bytes += size + HEADER_BYTES
        if self.held_bytes <= MAX_HELD_BYTES and len(self.held) <= MAX_HELD:
            return 0
        # Oldest first, and the short-lived first. A quarter goes, so that this sort is rare.
        count = len(self.held)
        for number in sorted(self.held, key=lambda number: KEEP_NS[self.held[number][3]]):
            if self.held_bytes <= MAX_HELD_BYTES * 0.75 and len(self.held) <= MAX_HELD * 0.75:
                break
            self._release(number)
        return count - len(self.held)

    def held_between(self, first: int, end: int) -> Iterable[int]:
        held = self.held
        if end - first <= len(held):
            return [number for number in range(first, end) if number in held]
        return [number for number in held if first <= number < end]

    def forget(self, now_ns: int) -> int:
        """Drops what has expired. Returns how many messages it has now given up waiting for."""
        for number in [number for number, entry in self.held.items() if entry[2] <= now_ns]:
            self._release(number)
        self.assembly.forget(now_ns - KEEP_NS["durable"])
        missed = 0
        while self.holes and (
            now_ns - self.holes[0][2] > KEEP_NS["durable"] or len(self.holes) > _MAX_AWAITED
        ):
            first, end, _ = self.holes.pop(0)
            missed += end - first if first > self._joined_at else 0
        return missed

    def _release(self, number: int) -> None:
        self.held_bytes -= len(self.held.pop(number)[0].packet)
