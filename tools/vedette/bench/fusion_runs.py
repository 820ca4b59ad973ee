"""What the tracking and fusion benches share: scenes, the ways of sharing, and pooled scores."""

import gc
import math
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from vedette.bench.harness import Options
from vedette.messages.base import SECOND_NS
from vedette.services import ESTIMATOR, INGEST, PEER
from vedette.sim.replaying import Fusion, Replayed, replay
from vedette.sim.scenario import Behaviour, Scenario
from vedette.sim.scenario_files import load_scenario
from vedette.sim.scoring import Measures
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.tables.observations import Recording, read_observations
from vedette.tables.paths import Paths, make_truth, read_truth

TRACKING = (INGEST, ESTIMATOR, PEER)


class Mode(NamedTuple):
    name: str
    fusion: Fusion
    rounds: int = 5
    estimator: str = ""

    def run(self, site: Site, observations: Recording, **options: Any) -> Replayed:
        tracking = site.tracking.model_copy(update={"rounds": self.rounds})
        site = site.model_copy(update={"tracking": tracking})
        if self.estimator:
            options["cores"] = {ESTIMATOR: resolve_name(self.estimator)}
        gc.collect()  # a finished run is a cycle of few objects and large arrays, so it lingers
        return replay(site, observations, fusion=self.fusion, services=TRACKING, **options)


CENTRAL, RELAY = Mode("central", "central"), Mode("relay", "relay")
ROUNDS, INTERSECTION = Mode("rounds", "rounds"), Mode("intersection", "intersection")
NAIVE = Mode("rounds without naivety handling", "rounds", 5, "vedette.sim.baselines:NaiveEstimator")


class Pooled(NamedTuple):
    """Several scores as one. Shares are in per cent."""

    rmse_m: float
    tracked: float
    ghosts: float
    switches_per_min: float
    within_two_sigma: float


def pooled(scores: Iterable[Measures]) -> Pooled:
    rows = [
        (s.tracked, s.ghosts, s.switches_per_min, (s.rmse_m or 0) ** 2, s.within_two_sigma or 0)
        for s in scores
    ]
    tracked, ghosts, switches, squared_m2, honest = np.array(rows).T
    if not tracked.any():
        return Pooled(math.nan, 0.0, 100 * ghosts.mean(), 0.0, math.nan)
    return Pooled(
        math.sqrt(np.average(squared_m2, weights=tracked)),
        100 * tracked.mean(),
        100 * ghosts.mean(),
        switches.mean(),
        100 * np.average(honest, weights=tracked),
    )


def seeds(options: Options) -> range:
    return range(1, 9 if options.full else 3)


def fixed_scene(options: Options, name: str) -> tuple[Site, Recording, Paths]:
    """One that another generator made: its site, observations and truth."""
    folder = options.data(f"scenes/{name}")
    site = load_site(folder / "site.yaml")
    observations = read_observations(folder / "observations.csv.gz", site)
    return site, observations, read_truth(folder / "truth.csv")


def between(truth: Paths, from_s: float, until_s: float) -> Paths:
    """A stretch of the truth, for scoring only that."""
    kept = (truth.time_ns >= from_s * SECOND_NS) & (truth.time_ns <= until_s * SECOND_NS)
    return make_truth(truth.time_ns[kept], truth.name[kept], truth.names, truth.position_m[kept])


def occluded(scene: str, nodes: Iterable[str]) -> Scenario:
    """These nodes still scan and report clutter, but never see a target."""
    scenario, names = load_scenario(scene), tuple(f"{node}-*" for node in nodes)
    blind = Behaviour(match=names, occluded_s=((0, scenario.duration_s),))
    return scenario.model_copy(update={"sensors": (*scenario.sensors, blind)})


def with_targets(scene: str, count: int, **changes: Any) -> Scenario:
    scenario = load_scenario(scene)
    [group] = scenario.targets
    targets = (group.model_copy(update={"count": count}),)
    return scenario.model_copy(update={"targets": targets, **changes})


def percent(value: float) -> str:
    return f"{value:.1f}%"
