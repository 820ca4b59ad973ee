"""Retrains every method on one budget, with the reward-weight sweep and 2, 4 and 8 nodes.

A process on each core takes runs in turn. Each keeps its checkpoint and scores in the output
folder, so a study that was stopped carries on, and the tables hold the runs that have ended.
"""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vedette.arrays import Array, Records
from vedette.bench.harness import Measure
from vedette.bench.plots import plot, write_table
from vedette.bench.twin_scores import BRIEF, HEADINGS, cells, gain
from vedette.training.policy.evaluate import UNSEEN, evaluate, figures
from vedette.training.policy.results import smoothed
from vedette.training.policy.rule_search import tune_rule
from vedette.training.policy.settings import WEIGHTS, Method, Settings, settings_for
from vedette.training.policy.train import train
from vedette.training.policy.worlds import CATEGORIES, TERRAIN_NAMES, airspace, yard

SEEDS = (0, 42, 123, 456, 789)
STEPS = 5_000_000
NODES = (2, 4, 8)
DETECTION_WEIGHTS = (0.2, 0.5, 1.0, 1.5)
METHODS: dict[Method, str] = {
    "mappo": "MAPPO",
    "ippo": "IPPO",
    "cloud": "central PPO, cloud delay",
    "uncalibrated": "MAPPO, uncalibrated",
    "maddpg": "MADDPG",
}


class Row(NamedTuple):
    preset: str = "fast"
    method: Method = "mappo"
    weight: float = WEIGHTS[0]
    nodes: int = 4

    def folder(self, out_dir: Path, seed: int) -> Path:
        return out_dir / "twin-runs" / "-".join(map(str, (*self, seed)))

    @property
    def settings(self) -> Settings:
        settings = settings_for(self.preset, self.method)
        return replace(settings, steps=STEPS, weights=(self.weight, *WEIGHTS[1:]))


COMPARED = [Row(), *(Row("sampled", method) for method in METHODS)]
PAPER = [Row("paper", method) for method in METHODS]  # each takes an hour on a core
WEIGHTED, SIZED = [Row(weight=w) for w in DETECTION_WEIGHTS], [Row(nodes=n) for n in NODES]


class Result(NamedTuple):
    runs: list[Records]  # a seed's tallies on the unseen episodes
    curves: list[Array]


def run(out_dir: Path) -> Iterator[Measure]:
    if torch.cuda.is_available():
        seeds = dict.fromkeys([*COMPARED, *WEIGHTED, *SIZED, *PAPER], 5)
    else:
        seeds = {row: 3 if row in COMPARED else 1 for row in (*COMPARED, *WEIGHTED, *SIZED)}
    cores, fresh = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, fresh, torch.set_num_threads, (1,)) as pool:
        jobs = [pool.submit(score_rule, out_dir)]
        jobs += [pool.submit(learn, out_dir, row, s) for row in seeds for s in SEEDS[: seeds[row]]]
        try:
            for job in as_completed(jobs):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
    yield from report(out_dir)


def _keep(path: Path, **arrays: Array | Records) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(partial := path.with_suffix(".partial.npz"), allow_pickle=False, **arrays)
    partial.replace(path)


def score_rule(out_dir: Path) -> None:
    if not (path := out_dir / "twin-runs" / "rule.npz").exists():
        rule, tallies = tune_rule([airspace(), yard()]), {}
        for nodes in NODES:
            worlds = [airspace(nodes)]
            tallies[str(nodes)] = np.stack([evaluate(rule, worlds, UNSEEN, s) for s in SEEDS])
        _keep(path, rule=np.array(repr(rule)), **tallies)


def learn(out_dir: Path, row: Row, seed: int) -> None:
    folder = row.folder(out_dir, seed)
    if not (folder / "scores.npz").exists():
        worlds = [airspace(row.nodes)]
        trained = train(worlds, row.settings, seed, folder)
        tallies = evaluate(trained.network, worlds, UNSEEN, seed, cloud=row.method == "cloud")
        _keep(folder / "scores.npz", tallies=tallies, curve=trained.curve)
        (folder / "policy.checkpoint").unlink()  # MADDPG's holds a gigabyte


def report(out_dir: Path) -> Iterator[Measure]:
    ruled, results = np.load(out_dir / "twin-runs" / "rule.npz"), {}
    for row in (*COMPARED, *PAPER, *WEIGHTED, *SIZED):
        paths = [row.folder(out_dir, seed) / "scores.npz" for seed in SEEDS]
        if kept := [np.load(path) for path in paths if path.exists()]:
            results[row] = Result([k["tallies"] for k in kept], [k["curve"] for k in kept])

    def line(row: Row) -> list[str]:
        runs = results[row].runs
        return [str(len(runs)), *cells(runs, BRIEF), gain(runs, list(ruled[str(row.nodes)]))]

    brief = ["seeds", *(HEADINGS[name] for name in BRIEF), "over the rule"]
    for name, rows in (("weight", WEIGHTED), ("nodes", SIZED)):
        lines = [[getattr(row, name), *line(row)] for row in rows if row in results]
        write_table(out_dir / f"twin-{name}.md", [name, *brief], lines)
    compared = [row for row in (*COMPARED, *PAPER) if row in results]
    named = {"tuned rule": Result(list(ruled["4"]), [])}
    named |= {f"{METHODS[row.method]}, {row.preset}": results[row] for row in compared}
    _write_methods(out_dir, named)
    for name, result in named.items():
        yield Measure(f"study: {name}, return", figures(np.concatenate(result.runs))["return"], "")


def _write_methods(out_dir: Path, results: dict[str, Result]) -> None:
    ruled = results["tuned rule"].runs
    rows = [
        [name, len(runs), *cells(runs), gain(runs, ruled)] for name, (runs, _) in results.items()
    ]
    header = ["method", "seeds", *HEADINGS.values(), "over the rule"]
    write_table(out_dir / "twin-methods.md", header, rows)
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
        axes.set(xlabel="million steps", ylabel="return in practice, on its own sensors")
        axes.legend(fontsize=6)
