"""M4, the mixed scene, with real birds' paths; and whom the assessor warns of in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.bench.fusion_runs import TRACKING
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.messages.sensing import Conditions
from vedette.messages.threat import Threats
from vedette.sim import replay, simulate
from vedette.sim.flight_plans import Target
from vedette.sim.runner import Runner
from vedette.sim.scenario import Weather
from vedette.sim.scenario_files import load_scenario
from vedette.sim.simulation import Simulated
from vedette.site.model import Site
from vedette.site.threat import ThreatSettings
from vedette.tables.paths import read_truth
from vedette.threat_assessor.core import Assessor

BIRDS = ("pigeons_ff4", "storks_01", "pigeons_hf1", "storks_02", "storks_04", "storks_05")
MATCH_M = 30.0  # a track farther than this from every target is a ghost
# Unlisted drones that weave past, some 40 to 200 m outside the zone. Only motion tells them from
# the hostile ones, whereas all of M4's own harmless targets are told by label or identity.
PASSERS = {
    "id": "passer",
    "count": 3,
    "friendly": True,
    "range_m": 350,
    "up_m": [35, 100],
    "path": {"kind": "zigzag", "speed_mps": [8, 25], "turn_deg": [26, 59], "weave_deg": [0, 20]},
}


def _bird(paths_dir: Path, duration_s: float, seed: int) -> Target:
    """A stretch of a real flight, moved so that it is in the zone half way through."""
    random, file = np.random.default_rng(seed), paths_dir / BIRDS[seed % len(BIRDS)] / "truth.csv"
    recorded = read_truth(file)
    which = int(random.integers(len(recorded.names)))
    time_s, place_m = (
        column[recorded.name == which]
        for column in (recorded.time_ns / SECOND_NS, recorded.position_m)
    )
    skip_s = random.uniform(0, max(time_s[-1] - time_s[0] - duration_s, 0))
    start_m, middle_m = place_m[
        np.searchsorted(time_s - time_s[0], (skip_s, skip_s + duration_s / 2))
    ]
    from_m = random.uniform((-60, -60, 50), (60, 60, 100)) - (middle_m - start_m)
    leg = {
        "kind": "recorded",
        "file": str(file),
        "target_id": recorded.names[which],
        "skip_s": skip_s,
    }
    return Target.model_validate(
        {"id": "bird", "class": "bird", "from_m": from_m.tolist(), "path": leg}
    )


class Heard(dict[str, list[tuple[int, Message]]]):
    """What each node's assessor would be handed, once `listen` has watched a replay."""

    def listen(self, runner: Runner) -> None:
        self.update({node.id: [] for node in runner.site.nodes})
        for kind in (Tracks, Conditions):
            runner.tap(kind, lambda at_ns, node, message: self[node].append((at_ns, message)))


@dataclass(frozen=True)
class Scene:
    """One run of the mesh up to the assessors, kept so that every rule judges the same tracks."""

    world: Simulated
    heard: Heard
    hostile: NDArray[np.bool_]  # for each flight
    entry_s: Array  # when each is first in the zone, or infinity

    def whose(self, rows: Array) -> Ints:
        """For rows that start with time, east, north and up: the nearest flight, or -1."""
        time_s, places_m = rows[:, 0], rows[:, 1:4]
        apart_m = np.array(
            [
                np.linalg.norm(f.place_m(time_s.clip(f.start_s, f.end_s)) - places_m, axis=1)
                for f in self.world.flights
            ]
        )
        return np.where(apart_m.min(axis=0) <= MATCH_M, apart_m.argmin(axis=0), -1)


def in_zone(world: Simulated) -> NDArray[np.bool_]:
    """For each row of the truth."""
    [zone], places_m = world.site.zones, world.truth.position_m
    near = np.linalg.norm(places_m[:, :2], axis=1) <= zone.radius_m
    return np.asarray(near & (places_m[:, 2] <= (zone.ceiling_m or np.inf)))


def mixed_scene(
    paths_dir: Path,
    weather: dict[str, Any],
    seed: int,
    band: str = "visible",
    passers: bool = False,
    mimic: bool = False,
) -> Scene:
    """With `mimic`, a hostile drone flies the bird's path, and the other drones stay away."""
    m4 = load_scenario("m4")
    drones = [target for target in m4.targets if target.class_ != "bird"]
    bird = _bird(paths_dir, m4.duration_s, seed)
    targets = (bird.model_copy(update={"class_": "drone"}),) if mimic else (*drones, bird)
    targets += (Target.model_validate(PASSERS),) * passers
    spells = (Weather.model_validate(weather),)
    sensors = tuple(sensor.model_copy(update={"band": band}) for sensor in m4.ring.sensors)
    changes = {
        "targets": targets,
        "weather": spells,
        "ring": m4.ring.model_copy(update={"sensors": sensors}),
    }
    world = simulate(m4.model_copy(update=changes), seed=seed)
    heard = Heard()
    replay(world.site, world.observations, seed=seed, services=TRACKING, watch=heard.listen)
    truth, inside = world.truth, in_zone(world)
    entry_s = np.full(len(world.flights), np.inf)
    np.minimum.at(entry_s, truth.name[inside], truth.time_ns[inside] / SECOND_NS)
    hostile = [f.target.class_ == "drone" and not f.target.friendly for f in world.flights]
    return Scene(world, heard, np.array(hostile), entry_s)


def assessed(
    scene: Scene, node_id: str, weighted: bool = True, **settings: Any
) -> Iterator[tuple[Tracks, Assessor, list[Threats]]]:
    """Each picture, the assessor just after it, and the threats that it published."""
    site = scene.world.site
    threat = ThreatSettings(friends=site.threat.friends, **settings)
    changed: Site = site.model_copy(update={"threat": threat})
    assessor = Assessor(changed, node_id, 0)
    for at_ns, message in scene.heard[node_id]:
        if isinstance(message, Tracks):
            said = assessor.on_message(at_ns, message)
            yield message, assessor, [each for each in said if isinstance(each, Threats)]
        elif weighted:
            assessor.on_message(at_ns, message)


class Verdicts(NamedTuple):
    """For each target, of one scene or of many."""

    hostile: NDArray[np.bool_]
    lead_s: Array  # from the slowest node's first alert to entry; -infinity if it raised none
    raised: NDArray[np.bool_]  # at any node, at any time
    excused: NDArray[np.bool_]  # explained as harmless, at any node, at any time
    ghosts: Ints  # for each scene, the tracks alerted on that were no target

    @property
    def hostile_pct(self) -> float:
        """Only an alert at every node, before entry, counts."""
        return 100 * float((self.lead_s[self.hostile] > 0).mean())

    @property
    def others_pct(self) -> float:
        return 100 * float(self.raised[~self.hostile].mean())

    @property
    def excused_pct(self) -> float:
        return 100 * float(self.excused[self.hostile].mean())

    @property
    def median_lead_s(self) -> float:
        return float(np.median(self.lead_s[self.hostile].clip(0, 60)))


def judge(
    scene: Scene,
    levels: Sequence[str] = ("warning", "response"),
    weighted: bool = True,
    **settings: Any,
) -> Verdicts:
    first_s = np.full((len(scene.heard), len(scene.hostile)), np.inf)
    excused, ghosts = np.zeros(len(scene.hostile), bool), set()
    for node, node_id in enumerate(scene.heard):
        alerts, excuses = [], []
        for picture, assessor, published in assessed(scene, node_id, weighted, **settings):
            for message in published:
                time_s = message.time_ns / SECOND_NS
                alerts += [
                    (time_s, *threat.packet.position_m, threat.track_id)
                    for threat in message.threats
                    if threat.level in levels and threat.packet
                ]
                if message.explained:
                    states = picture.tracks["state"][assessor.cases["explanation"] > 0]
                    excuses += [(time_s, *state[:3]) for state in states]
        rows = np.array(alerts).reshape(-1, 5)
        flight = scene.whose(rows)
        np.minimum.at(first_s[node], flight[flight >= 0], rows[flight >= 0, 0])
        ghosts |= set(rows[flight < 0, 4].tolist()) - set(rows[flight >= 0, 4].tolist())
        flight = scene.whose(np.array(excuses).reshape(-1, 4))
        excused[flight[flight >= 0]] = True
    raised, slowest_s = np.isfinite(first_s).any(axis=0), first_s.max(axis=0)
    lead_s = np.where(np.isinf(slowest_s), -np.inf, scene.entry_s - slowest_s.clip(max=1e9))
    return Verdicts(scene.hostile, lead_s, raised, excused, np.array([len(ghosts)]))


def pooled(each: Sequence[Verdicts]) -> Verdicts:
    return Verdicts(*map(np.concatenate, zip(*each, strict=True)))
