"""Turns the mirror and a policy into a task for each of this node's sensors."""

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import SensorStatus
from vedette.messages.twin import TASKING_LASTS_NS, SensorTask
from vedette.site.model import Site
from vedette.twin_controller import view
from vedette.twin_controller.mirror import Mirror, likeness
from vedette.twin_controller.policy import Policy, Rule
from vedette.twin_controller.view import KINDS, LEVEL, LOAD, REACH_M, SHARE

SHORT = 1.05  # of its cores: tasking starts above this, and stops at 1
LEAST_RATE_HZ = 1.0  # a slow sensor is thinned no further, so that it never seems silent


class Tasker:
    def __init__(self, site: Site, node_id: str) -> None:
        self._site, self._node_id = site, node_id
        self._own = {s.id: s for s in site.node(node_id).sensors if s.kind in KINDS}
        self.cores = site.twin.cores or np.inf  # until the edge has counted them
        self.demand = 0.0
        self.fault = ""
        self._policy: Policy = Rule()
        self._loaded: list[str] = []  # the sensors whose detectors cost anything
        self._until_ns: int | None = None
        self._frame = view.frame_of(site, node_id)
        self._kinds = np.zeros((4, len(KINDS)))
        self._kinds[REACH_M] = view.reaches_m(site, node_id)
        self._kinds[SHARE], self._kinds[LEVEL] = 1, view.MEDIUM
        self._view = np.zeros((1, view.VIEW_SIZE), np.float32)
        self._columns = {site.sensor_index[s.id]: KINDS.index(s.kind) for s in self._own.values()}

    def use(self, policy: Policy) -> None:
        """Tries it at once, so that a fault shows before the node needs it."""
        self._policy, self.fault = policy, ""
        for level in (0, 1):
            self._choose(np.full_like(self._view, level))

    def on_status(self, now_ns: int, status: SensorStatus) -> None:
        loads = {
            state.sensor_id: state.load
            for state in status.sensors
            if state.load > 0 and state.health != "failed" and state.sensor_id in self._own
        }
        # A detector that cannot keep up takes no more than its threads, and starves no other.
        usable = sum(min(load, self._own[name].seeing.threads) for name, load in loads.items())
        self._loaded, self.demand = list(loads), usable / self.cores
        short = self.demand > (1 if self.active(now_ns) else SHORT)
        if not loads or self._site.twin.policy == "off" or not (short or self._site.twin.always):
            self._until_ns = None
            return
        self._until_ns, self._kinds[LOAD] = now_ns + TASKING_LASTS_NS, 0
        for sensor_id, load in loads.items():
            self._kinds[LOAD, KINDS.index(self._own[sensor_id].kind)] += load / self.cores

    def active(self, now_ns: int) -> bool:
        return self._until_ns is not None and now_ns < self._until_ns

    def decide(self, now_ns: int, mirror: Mirror) -> tuple[SensorTask, ...]:
        wind_mps, light_lux = (mirror.weather(now_ns, name) for name in ("wind_mps", "light_lux"))
        light_lux = view.DAYLIGHT_LUX if light_lux is None else light_lux
        light_lux = view.useful_lux(self._site, self._node_id, light_lux)
        kinds, tracks = self._kinds, self._tracks(now_ns, mirror)
        view.fill_view(self._view[0], self._frame, kinds, wind_mps or 0.0, light_lux, tracks)
        split, levels = self._choose(self._view)
        view.fill_shares(kinds, split)
        levels = np.minimum(levels, view.LEVELS.index(self._site.twin.max_sensitivity))
        kinds[LEVEL] = np.where(kinds[LOAD] > 0, levels, view.MEDIUM)
        tasks = []
        for sensor in map(self._own.__getitem__, self._loaded):
            kind = KINDS.index(sensor.kind)
            share = min(max(kinds[SHARE, kind], LEAST_RATE_HZ / sensor.rate_hz), 1)
            level = view.LEVELS[int(kinds[LEVEL, kind])]
            tasks.append(SensorTask(sensor_id=sensor.id, share=round(share, 2), sensitivity=level))
        return tuple(tasks)

    def _choose(self, views: view.Floats) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            choice = self._policy(views)
        if not np.isfinite(choice.split).all():
            self._policy, self.fault = Rule(), "The policy gave values that are not numbers"
            choice = self._policy(views)
        return choice.split[0], choice.levels[0]

    def _tracks(self, now_ns: int, mirror: Mirror) -> Array:
        picture = mirror.picture
        rows = np.zeros((len(picture.tracks), view.TRACK_COLUMNS))
        if not len(rows) or now_ns - picture.time_ns > self._site.twin.stale_s * SECOND_NS:
            return rows[:0]
        rows[:, :6], rows[:, view.LIKENESS] = mirror.motion(now_ns), likeness(picture.tracks)
        inside = {
            s.threat.track_id
            for s in mirror.warnings.values()
            if s.threat.inside and not s.explained
        }
        rows[:, view.WARNED] = [each in inside for each in picture.tracks["track_id"].tolist()]
        fresh = picture.support[now_ns - picture.support["seen_ns"] <= view.SEEN_S * SECOND_NS]
        for row, sensor in zip(fresh["track_row"].tolist(), fresh["sensor"].tolist(), strict=True):
            if sensor in self._columns and 0 <= row < len(rows):
                rows[row, view.SEEN + self._columns[sensor]] = 1
        return np.asarray(rows[np.isfinite(rows).all(axis=1)])
