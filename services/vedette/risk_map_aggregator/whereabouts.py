"""Where each scout last reported, and what scouts have found lately."""

from collections.abc import Sequence

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import MAX_FINDS, SIGHTING, Find
from vedette.site.risk import Scout, source_code

_FIELDS = ["time_ns", "east_m", "north_m", "source"]


class Whereabouts:
    def __init__(self, scouts: Sequence[Scout]) -> None:
        self._ids = {source_code(scout.id): scout.id for scout in scouts}
        self._newest: dict[int, tuple[int, float, float, int]] = {}
        self._finds: list[tuple[int, float, float, int]] = []

    def note(self, rows: Records) -> None:
        rows = rows.compress(rows["kind"] == SIGHTING)
        rows = rows.take(np.lexsort([rows[name] for name in reversed(_FIELDS)])[::-1])
        for newest in rows.take(np.unique(rows["source"], return_index=True)[1])[_FIELDS].tolist():
            if (code := newest[-1]) in self._ids:
                self._newest[code] = max(newest, self._newest.get(code, newest))
        found = (rows["ratio"] > 1) & (rows["blinded"] == 0)
        if finds := rows.compress(found)[_FIELDS][:MAX_FINDS].tolist():
            self._finds = sorted({*self._finds, *finds})[-MAX_FINDS:]

    def places_m(self) -> dict[str, tuple[float, float]]:
        return {
            self._ids[code]: (east_m, north_m) for _, east_m, north_m, code in self._newest.values()
        }

    def finds(self, now_ns: int, half_life_s: float) -> tuple[Find, ...]:
        """Those of the last half-life. Empty looks around one can soon hide it in the risk."""
        return tuple(
            Find(scout_id=self._ids.get(code, ""), time_ns=time_ns, place_m=(east_m, north_m))
            for time_ns, east_m, north_m, code in self._finds
            if 0 <= now_ns - time_ns <= half_life_s * SECOND_NS
        )
