"""A training episode in the full simulator: real services, and sensors that obey their tasking."""

from collections.abc import Iterator

import numpy as np

from vedette.arrays import Array, Records
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.messages.sensing import Readings, SourceHealth, blank_observations
from vedette.messages.threat import Threats
from vedette.messages.twin import Advice, Tasking
from vedette.sensor_ingest.pacing import Pacer
from vedette.services import ESTIMATOR, INGEST, PEER, SERVICES
from vedette.sim.runner import Input, Runner
from vedette.sim.simulation import Simulated, simulate_setting
from vedette.training.policy.dynamics import CLOCK
from vedette.training.policy.tables import inside_zones
from vedette.training.policy.worlds import DURATION_S, Episode
from vedette.twin_controller.core import Equipped, Twin
from vedette.twin_controller.mirror import Mirror
from vedette.twin_controller.policy import Network, Policy
from vedette.twin_controller.view import LEVELS
from vedette.zones.geometry import pack

TWIN = "twin-controller"
FRAME_S = 0.5
COAST_S = 5.0  # a track may outlive its drone by this long, and not be a false alarm
MATCH = 0.075  # of the geofence's radius: a track farther than this from a drone is not that drone


def _at_each_level(episode: Episode) -> dict[str, Simulated]:
    """The same flights and scan times, as the sensors would see them at each sensitivity."""
    scenario, made = episode.setting.scenario, {}
    for level in LEVELS:
        sensors = tuple(b.model_copy(update={"sensitivity": level}) for b in scenario.sensors)
        setting = episode.setting._replace(
            scenario=scenario.model_copy(update={"sensors": sensors})
        )
        made[level] = simulate_setting(setting, episode.seed)
    return made  # type: ignore[return-value]


class _Sources:
    """Stands for the detectors: each scan is skipped, or processed at its tasked sensitivity."""

    def __init__(self, episode: Episode) -> None:
        self._site, self._loads = episode.setting.site, episode.loads
        self._made = _at_each_level(episode)
        self.flights = self._made["medium"].flights
        self._pacers = [Pacer(sensor) for sensor in self._site.sensors]
        self.compute_s = 0.0

    def on_tasking(self, now_ns: int, node_id: str, tasking: Tasking) -> None:
        for pacer, own_node in zip(self._pacers, self._site.sensor_nodes, strict=True):
            if own_node == node_id:
                pacer.on_tasking(now_ns, tasking)

    def inputs(self) -> Iterator[Input]:
        site, none = self._site, blank_observations(0)
        for index, load in enumerate(self._loads.tolist()):
            yield (
                0,
                site.sensor_nodes[index],
                SourceHealth(sensor=index, health="ok", problem="", load=load),
            )
        recording = self._made["medium"].observations
        for index, node_id in enumerate(site.sensor_nodes):
            own = recording.conditions[recording.conditions["sensor"] == index]
            yield (
                0,
                node_id,
                Readings(rows=none, conditions=own[:1]) if len(own) else Readings(rows=none),
            )
        scans = {level: _scans(made.observations.rows) for level, made in self._made.items()}
        for time_ns, index in scans["medium"]:
            if task := self._pacers[index].turn(time_ns):
                self.compute_s += self._loads[index] / site.sensors[index].rate_hz / len(site.nodes)
                rows = self._made[task.sensitivity].observations.rows
                scan = rows[scans[task.sensitivity][time_ns, index]]
                yield time_ns, site.sensor_nodes[index], Readings(rows=scan)


def _scans(rows: Records) -> dict[tuple[int, int], slice]:
    starts = np.flatnonzero(np.r_[True, (np.diff(rows["time_ns"]) | np.diff(rows["sensor"])) != 0])
    keys = zip(rows["time_ns"][starts].tolist(), rows["sensor"][starts].tolist(), strict=True)
    return dict(zip(keys, map(slice, starts.tolist(), [*starts[1:].tolist(), None]), strict=True))


def fly(episode: Episode, policy: Policy, duration_s: float = DURATION_S) -> Records:
    """The training environment's tallies of misses, false alarms, waiting and compute.

    They are those of the first node's operator, from what that node published.
    """
    site, sources = episode.setting.site, _Sources(episode)
    names = (PEER, INGEST, ESTIMATOR, "threat-assessor")
    cores = {name: SERVICES[name].load_core() for name in names} | {TWIN: Twin}
    runner = Runner(site, cores, seed=episode.seed, start_ns=-SECOND_NS)
    for index, node in enumerate(site.nodes):
        own = policy.actor(index) if isinstance(policy, Network) else policy
        runner.inject(-SECOND_NS, node.id, Equipped(policy=own), to=TWIN)
    shown, advised = Mirror(site, site.nodes[0].id, 0), set[int]()

    def show(now_ns: int, node_id: str, message: Message) -> None:
        if node_id != site.nodes[0].id:
            return
        if isinstance(message, Tracks):
            shown.picture = message
        elif isinstance(message, Threats):
            shown.on_threats(now_ns, message)
        elif isinstance(message, Advice):
            advised.clear()
            advised.update(t.track_id for t in message.tracks if t.options and t.options[0].advised)

    for kind in (Tracks, Threats, Advice):
        runner.tap(kind, show)
    runner.tap(Tasking, sources.on_tasking)
    runner.play(sources.inputs())

    zones, match_m = pack(site.zones), MATCH * episode.world.radius_m
    drones = [flight for flight in sources.flights if flight.target.class_ == "drone"]
    start_s, end_s = np.array([(flight.start_s, flight.end_s) for flight in drones]).T
    entered, told = np.zeros((2, len(drones)), bool)
    tally = np.zeros(1, CLOCK)
    for time_s in np.arange(FRAME_S, duration_s, FRAME_S).tolist():
        runner.run(now_ns := round(time_s * SECOND_NS))
        true_m: Array = np.array([flight.place_m(min(time_s, flight.end_s)) for flight in drones])
        inside = (start_s <= time_s) & (time_s <= end_s) & inside_zones(*zones, true_m)
        flying = (start_s <= time_s) & (time_s <= end_s + COAST_S)
        warned = {s.threat.track_id for s in shown.warnings.values() if not s.explained}
        ids = shown.picture.tracks["track_id"].tolist()
        rows = [row for row, track_id in enumerate(ids) if track_id in warned]
        places_m = shown.motion(now_ns)[rows, :3]
        apart_m = np.linalg.norm(true_m[:, None, :2] - places_m[:, :2], axis=2)
        matched = flying[:, None] & (apart_m < match_m)
        entered |= inside
        told |= matched[:, [ids[row] in advised for row in rows]].any(axis=1)
        false = (inside_zones(*zones, np.ascontiguousarray(places_m)) & ~matched.any(axis=0)).any()
        tally["drone_s"] += FRAME_S * inside.sum()
        tally["missed_s"] += FRAME_S * (inside & ~matched.any(axis=1)).sum()
        tally["wait_s"] += FRAME_S * (inside & ~told).sum()
        tally["empty_s"] += FRAME_S * (not inside.any())
        tally["false_s"] += FRAME_S * (false and not inside.any())
    tally["drones"], tally["compute_s"] = entered.sum(), sources.compute_s
    return tally
