"""The identities that observations, at any node, have claimed for tracks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from vedette.estimator.roster import Roster
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import GENERATION_BITS
from vedette.messages.picture import Claim

MEMORY_NS = 10 * SECOND_NS
MAX_CLAIMS = 16_384
MAX_ON_A_TRACK = 32
RIVALRY_NS = 3 * SECOND_NS  # identities heard this close together were both in the air


@dataclass(slots=True)
class Run:
    """One sensor's word, again and again, that one track has one identity."""

    identity: str
    sensor_id: str
    first_ns: int
    last_ns: int
    claim: Claim | None = None  # as last published


class Claims:
    def __init__(self, roster: Roster, counts: Counter[str]) -> None:
        self._roster, self._counts = roster, counts
        self._runs: dict[int, dict[tuple[str, str], Run]] = {}  # by label
        self._labels: dict[str, set[int]] = {}
        self._count = 0

    def add(self, label: int, identity: str, sensor_id: str, time_ns: int) -> None:
        runs = self._runs.get(label, {})
        if run := runs.get((identity, sensor_id)):
            run.last_ns, run.claim = max(run.last_ns, time_ns), None
        elif self._count >= MAX_CLAIMS or len(runs) >= MAX_ON_A_TRACK:
            self._counts["claims_refused"] += 1
        else:
            runs[identity, sensor_id] = Run(identity, sensor_id, time_ns, time_ns)
            self._runs[label], self._count = runs, self._count + 1
            self._labels.setdefault(identity, set()).add(label)

    def rename(self, old: str, new: str) -> None:
        for label in self._labels.pop(old, ()):
            runs = self._runs[label]
            for run in [runs.pop(key) for key in list(runs) if key[0] == old]:
                self._count -= 1
                self.add(label, new, run.sensor_id, run.first_ns)
                self.add(label, new, run.sensor_id, run.last_ns)

    def labels(self, identity: str) -> set[int]:
        """Those that it has been claimed for, whether or not their tracks still live."""
        return self._labels.get(identity, set())

    def rows(self, identity: str) -> set[int]:
        return {row for label in self.labels(identity) if (row := self._roster.row(label)) >= 0}

    def rival(self, row: int, identity: str, sensor_id: str, since_ns: int) -> Run | None:
        """Another identity that this sensor put on the track first, and has heard since a time."""
        runs = [run for run in self._of(row) if run.sensor_id == sensor_id]
        own_ns = min((run.first_ns for run in runs if run.identity == identity), default=2**63)
        others = (run for run in runs if run.identity != identity and run.last_ns > since_ns)
        return next((run for run in others if run.first_ns < own_ns), None)

    def distinct(self, row: int, other: int) -> bool:
        """Whether some sensor hears two tracks as two aircraft."""
        pairs = [(one, two) for one in self._of(row) for two in self._of(other)]
        return all(one.identity != two.identity for one, two in pairs) and any(
            one.sensor_id == two.sensor_id and abs(one.last_ns - two.last_ns) < RIVALRY_NS
            for one, two in pairs
        )

    def forget(self, now_ns: int) -> None:
        for label, runs in list(self._runs.items()):
            for key in [key for key, run in runs.items() if run.last_ns <= now_ns - MEMORY_NS]:
                identity, self._count = runs.pop(key).identity, self._count - 1
                if all(run.identity != identity for run in runs.values()):
                    self._labels[identity].discard(label)
                    if not self._labels[identity]:
                        del self._labels[identity]
            if not runs:
                del self._runs[label]

    def current(self) -> tuple[Claim, ...]:
        if not self._runs:
            return ()
        newest: dict[tuple[int, str], Run] = {}
        for label, runs in self._runs.items():
            if (row := self._roster.row(label)) >= 0:
                track_id = self._roster.labels[row] >> GENERATION_BITS
                for run in runs.values():
                    if run.last_ns > newest.setdefault((track_id, run.identity), run).last_ns:
                        newest[track_id, run.identity] = run
        return tuple(_claim(run, track_id) for (track_id, _), run in newest.items())

    def _of(self, row: int) -> Iterator[Run]:
        for label in self._roster.held(row):
            if runs := self._runs.get(label):
                yield from runs.values()


def _claim(run: Run, track_id: int) -> Claim:
    if run.claim is None or run.claim.track_id != track_id:
        run.claim = Claim(
            track_id=track_id, identity=run.identity, sensor_id=run.sensor_id, time_ns=run.last_ns
        )
    return run.claim
