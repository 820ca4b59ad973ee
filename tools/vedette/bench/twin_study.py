"""Retrains every method on one budget, then the reward-weight sweep and 2, 4 and 8 nodes.

Each run keeps its checkpoint in the output folder, so a study that was stopped carries on.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vedette.arrays import Array, Records
from vedette.bench.harness import Measure
from vedette.bench.plots import plot, write_table
from vedette.bench.twin_scores import HEADINGS, cells, gain
from vedette.training.policy.evaluate import UNSEEN, evaluate, figures
from vedette.training.policy.results import smoothed
from vedette.training.policy.rule_search import tune_rule
from vedette.training.policy.settings import PRESETS, Method, Settings
from vedette.training.policy.train import train
from vedette.training.policy.worlds import CATEGORIES, TERRAIN_NAMES, World, airspace
from vedette.twin_controller.policy import Rule

METHODS: dict[Method, str] = {
    "mappo": "MAPPO",
    "ippo": "IPPO",
    "cloud": "central PPO, cloud delay",
    "uncalibrated": "MAPPO, uncalibrated",
    "maddpg": "MADDPG",
}
SEEDS = (0, 42, 123, 456, 789)
CPU_STEPS = 5_000_000
DETECTION_WEIGHTS = (0.2, 0.5, 1.0, 1.5)
BRIEF = ("missed_pct", "false_pct", "advice_s", "compute_pct", "return")


class Result(NamedTuple):
    runs: list[Records]  # a seed's tallies on the unseen episodes
    curves: list[Array]


def run(out_dir: Path) -> Iterator[Measure]:
    world = airspace()
    yield from compare(out_dir, world, tune_rule([world]))


def compare(out_dir: Path, world: World, rule: Rule) -> Iterator[Measure]:
    on_gpu = torch.cuda.is_available()
    settings = PRESETS["paper"] if on_gpu else replace(PRESETS["sampled"], steps=CPU_STEPS)
    seeds = SEEDS if on_gpu else SEEDS[:3]
    few = seeds if on_gpu else seeds[:1]
    yield Measure("study: steps of each run", settings.updates * settings.batch * settings.hold, "")

    def learn(name: str, where: World, chosen: Settings, seeds: Sequence[int]) -> Result:
        result = Result([], [])
        for seed in seeds:
            trained = train([where], chosen, seed, out_dir / "twin-runs" / f"{name}-{seed}")
            cloud = chosen.method == "cloud"
            result.runs.append(evaluate(trained.network, [where], UNSEEN, seed, cloud=cloud))
            result.curves.append(trained.curve)
        return result

    results = {"tuned rule": Result([evaluate(rule, [world], UNSEEN, seed) for seed in seeds], [])}
    for method, name in METHODS.items():
        started_s = time.process_time()
        results[name] = learn(method, world, replace(settings, method=method), seeds)
        yield Measure(
            f"study: {name}, CPU a seed", (time.process_time() - started_s) / len(seeds), "s"
        )
        _write(out_dir, results)
    for name, result in results.items():
        yield Measure(f"study: {name}, return", figures(np.concatenate(result.runs))["return"], "")

    nominal, brief = results["MAPPO"].runs[: len(few)], [HEADINGS[name] for name in BRIEF]
    rows = []
    for weight in DETECTION_WEIGHTS:
        chosen = replace(settings, weights=(weight, *settings.weights[1:]))
        runs = nominal if chosen == settings else learn(f"weight{weight}", world, chosen, few).runs
        rows.append([weight, *cells(runs, BRIEF)])
    write_table(out_dir / "twin-weights.md", ["detection's weight", *brief], rows)
    rows = []
    for nodes in (2, 4, 8):
        ring = world if nodes == 4 else airspace(nodes)
        runs = nominal if nodes == 4 else learn(f"nodes{nodes}", ring, settings, few).runs
        ruled = [evaluate(rule, [ring], UNSEEN, seed) for seed in few]
        rows.append([nodes, *cells(runs, BRIEF), gain(runs, ruled)])
    write_table(out_dir / "twin-nodes.md", ["nodes", *brief, "over the rule"], rows)


def _write(out_dir: Path, results: dict[str, Result]) -> None:
    ruled = results["tuned rule"].runs
    rows = [[name, *cells(runs), gain(runs, ruled)] for name, (runs, _) in results.items()]
    write_table(out_dir / "twin-methods.md", ["method", *HEADINGS.values(), "over the rule"], rows)
    seeds = np.array(UNSEEN)
    groups = {f"category {name}": seeds % 3 == at for at, name in enumerate(CATEGORIES)}
    groups |= {name: seeds // 3 % 3 == at for at, name in enumerate(TERRAIN_NAMES)}
    rows = [
        [group, name, *cells([tallies[kept] for tallies in runs])]
        for group, kept in groups.items()
        for name, (runs, _) in results.items()
    ]
    write_table(out_dir / "twin-groups.md", ["episodes", "method", *HEADINGS.values()], rows)
    with plot(out_dir / "twin-curves.png") as axes:
        for name, (_, curves) in results.items():
            if curves:
                curve = np.concatenate(curves)
                axes.plot(*(smoothed(curve[curve[:, 0].argsort()], 8) / (1e6, 1)).T, label=name)
        axes.set(xlabel="million steps", ylabel="return, exploring on its own sensors")
        axes.legend()
