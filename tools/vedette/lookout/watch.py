"""Takes a scout's pictures as they come, and hands on the sightings that they bear out."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.lookout.poses import Poses, UnknownPoseError
from vedette.lookout.shots import Shooter, Shot
from vedette.lookout.sweep import Sweep, View
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.site.model import Site
from vedette.site.risk import MAX_FOOTPRINT_CELLS, Scout

# A picture waits this long: for the next fix, and for a freeze to show through compression.
HOLD_NS, HOLD_PICTURES = 3 * SECOND_NS // 2, 7
GAP_NS = 5 * SECOND_NS // 4  # pictures further apart do not bear each other out
FASTEST_DEG_PER_S = 30  # beyond it a picture is smeared, and a small error of time is a large one


class Watch:
    def __init__(
        self, site: Site, scout: Scout, site_path: Path, report: Callable[[Records], None]
    ) -> None:
        if scout.camera is None:
            raise InputError(
                f"{site_path}: scout {scout.id} has no `camera`; see docs/scout-camera.md"
            )
        assert site.risk_map is not None
        self.site, self.camera, self.sensor = site, scout.camera, scout.camera.sensor(scout.id)
        # The work for a picture goes as the square of its range in cells.
        far_m = min(self.camera.max_range_m, MAX_FOOTPRINT_CELLS * site.risk_map.cell_m)
        try:
            self._shooter = Shooter(self.camera, far_m, site_path.parent)
        except InputError as error:
            raise InputError(f"{site_path}: scout {scout.id}: camera: {error}") from None
        self.poses, self._report = Poses(self.camera), report
        self.pictures = self.finds = self.empties = 0
        self._sweep = Sweep(site, self.camera)
        self._held: deque[Shot] = deque()
        self._before: View | None = None
        self._reach_m = 0.0
        self._fault = "", 0  # it spoils this many more: those held, and as many after

    def take(self, time_ns: int, picture: Picture) -> None:
        time_ns += round(self.camera.clock_offset_s * SECOND_NS)
        self._held.append(self._shooter.shoot(time_ns, picture))
        if problem := self._held[-1].problem:
            self._fault = problem, 2 * max(len(self._held), HOLD_PICTURES)
        while len(self._held) > HOLD_PICTURES and abs(time_ns - self._held[0].time_ns) > HOLD_NS:
            problem, left = self._fault
            self._fault = problem * (left > 1), left - 1
            self._use(self._held.popleft(), problem)

    def finish(self) -> None:
        """The pictures have ended, so those still held can give only their finds."""
        while self._held:
            self._use(self._held.popleft(), self._fault[0] or "too few pictures came after")

    def _use(self, shot: Shot, problem: str) -> None:
        before, self._before, notes = self._before, None, self._sweep.notes
        self.pictures += 1
        self._reach_m = max(self._reach_m, shot.reach_m)
        try:
            view = self._before = shot, self.poses.at(shot.time_ns)
        except UnknownPoseError as error:
            notes[f"cleared nothing: {error}"] += 1
            notes["showed something that could not be placed"] += bool(shot.things)
            return
        self._sweep.withhold(view)
        if before is None or not 0 < (gap_ns := shot.time_ns - before[0].time_ns) <= GAP_NS:
            notes["cleared nothing: no picture came just before"] += 1
            return
        turned_deg = np.degrees((view[1].turn * before[1].turn.inv()).magnitude())
        if turned_deg * SECOND_NS > FASTEST_DEG_PER_S * gap_ns:
            problem = "the camera was turning too fast"
        finds = self._sweep.finds(before, view)
        empties = finds[:0] if problem else self._sweep.empties(before, view)
        notes[f"cleared nothing: {problem}"] += bool(problem)
        self.finds, self.empties = self.finds + len(finds), self.empties + len(empties)
        if len(finds) or len(empties):
            self._report(np.concatenate([finds, empties]))

    def account(self) -> str:
        """What came of the pictures so far."""
        lines = [
            f"{self.pictures:,} pictures, to a range of {self._reach_m:.0f} m. "
            f"Finds: {self.finds:,}. Cells seen empty: {self.empties:,}. "
            f"Seen only in part, and not reported: {self._sweep.cells_in_part:,}.",
            *(f"  {count:,} {words}" for words, count in (+self._sweep.notes).most_common()),
        ]
        return "\n".join(lines)
