"""Accuracy on synthetic scenes, with `relay` at 25 ms a hop.

Each fixed scene, made by another generator, has a look-alike here whose layout, approach and noise
follow the seed. Over several seeds, the worst one is what counts.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vedette.bench.fusion_runs import TRACKING, fixed_scene, occluded
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.bench.tracking_association import CLUTTERED, jpda_tracks
from vedette.bench.tracking_reference import nearest_target, reference_tracks
from vedette.sim.replaying import Fusion, replay
from vedette.sim.scenario import Ring
from vedette.sim.scoring import Measures, Score, score
from vedette.sim.simulation import simulate
from vedette.site.model import Site
from vedette.tables.observations import Recording
from vedette.tables.paths import Paths


class Bar(NamedTuple):
    """What a scene must show. Shares are in per cent; None is no target."""

    stated_m: float | None = None  # the reference's RMSE on the fixed scene
    times_reference: float = 1.05
    tracked: float = 99
    ghosts: float = 1
    same_id: float | None = 99
    switches: float | None = None
    honest: float | None = 93
    match_m: float = 10
    settle_s: float = 2


BARS = {
    "s-turn": Bar(0.297),
    "sound-only": Bar(2.39, times_reference=1.1, match_m=30),
    "trio": Bar(0.222),
    "swarm": Bar(0.214, switches=1),
    "crowd": Bar(same_id=None, honest=None),
    "entering-swarm": Bar(
        tracked=95, ghosts=5, same_id=None, switches=3.8, honest=None, settle_s=15
    ),
}


class Run(NamedTuple):
    scene: str
    seed: int | None  # None for the fixed scene
    score: Score
    reference_m: float


def tracked_by(site: Site, observations: Recording, fusion: Fusion = "relay") -> Paths:
    return replay(site, observations, fusion=fusion, services=TRACKING).tracks


def rmse_m(measures: Measures) -> float:
    return math.nan if measures.rmse_m is None else measures.rmse_m


def coverage(name: str, scores: Sequence[Measures], bar: Bar) -> Iterator[Measure]:
    """The worst of the scores, on each count."""
    tracked = 100 * min(each.tracked for each in scores)
    yield Measure.at_least(f"{name}: tracked", tracked, "%", bar.tracked)
    yield Measure.at_most(f"{name}: ghosts", 100 * max(s.ghosts for s in scores), "%", bar.ghosts)
    honest = 100 * min(each.within_two_sigma or 0 for each in scores)
    yield Measure(f"{name}: error within two sigma", honest, "%", bar.honest, "at least")
    switches = max(each.switches_per_min for each in scores)
    yield Measure(f"{name}: identity switches", switches, "/min", bar.switches)


def _scored(tracks: Paths, truth: Paths, bar: Bar) -> Score:
    return score(tracks, truth, match_m=bar.match_m, settle_s=bar.settle_s)


def _judged(name: str, runs: Sequence[Run], bar: Bar) -> Iterator[Measure]:
    errors_m = np.array([rmse_m(run.score) for run in runs])
    yield Measure(f"{name}: RMSE", errors_m.max(), "m")
    if bar.stated_m:
        ratio = (errors_m / [run.reference_m for run in runs]).max()
        yield Measure.at_most(f"{name}: RMSE over reference", ratio, "times", bar.times_reference)
    yield from coverage(name, [run.score for run in runs], bar)
    same_id = 100 * min(run.score.same_id for run in runs)
    yield Measure(f"{name}: same id at all nodes", same_id, "%", bar.same_id, "at least")


def _simulated(scene: str, seed: int, bar: Bar) -> Run:
    made, reference_m = simulate(scene, seed=seed), math.nan
    if bar.stated_m:
        told = reference_tracks(made.site, made.observations.rows, made.true_target, made.truth)
        reference_m = rmse_m(_scored(told, made.truth, bar))
    ours = _scored(tracked_by(made.site, made.observations), made.truth, bar)
    return Run(scene, seed, ours, reference_m)


def _seeds(options: Options) -> range:
    return range(1, 11 if options.full else 4)


def fixed_and_simulated(options: Options) -> Iterator[Measure]:
    runs: list[Run] = []
    for scene, bar in BARS.items():
        site, observations, truth = fixed_scene(options, scene)
        ours = _scored(tracked_by(site, observations), truth, bar)
        runs.append(Run(scene, None, ours, bar.stated_m or math.nan))
        yield from _judged(scene, runs[-1:], bar)
        if bar.stated_m:
            # Shows that the reference for other seeds is as hard to match as the stated one.
            rows = observations.rows
            told = reference_tracks(site, rows, nearest_target(site, rows, truth), truth)
            ratio = rmse_m(_scored(told, truth, bar)) / bar.stated_m
            yield Measure(f"{scene}: the bench's reference over the stated one", ratio, "times")
        others = [_simulated(scene, seed, bar) for seed in _seeds(options)]
        yield from _judged(f"{scene}, worst of {len(others)} layouts", others, bar)
        runs += others
    _show(runs, options)


def _show(runs: Sequence[Run], options: Options) -> None:
    columns: dict[str, Callable[[Run], object]] = {
        "scene": lambda run: run.scene,
        "seed": lambda run: "fixed" if run.seed is None else run.seed,
        "RMSE m": lambda run: rmse_m(run.score),
        "reference m": lambda run: "" if math.isnan(run.reference_m) else run.reference_m,
        "tracked": lambda run: f"{run.score.tracked:.1%}",
        "ghosts": lambda run: f"{run.score.ghosts:.1%}",
        "same id": lambda run: f"{run.score.same_id:.1%}",
        "switches/min": lambda run: run.score.switches_per_min,
    }
    rows = ([cell(run) for cell in columns.values()] for run in runs)
    write_table(options.out_dir / "tracking-scenes.md", list(columns), rows)
    with plot(options.out_dir / "tracking-scenes.png", columns=2) as (error, tracked):
        for fixed, label, marker in ((False, "other layouts", "o"), (True, "fixed scene", "x")):
            shown = [run for run in runs if (run.seed is None) == fixed]
            judged = [run for run in shown if BARS[run.scene].stated_m]
            ratios = [rmse_m(run.score) / run.reference_m for run in judged]
            error.plot(ratios, [run.scene for run in judged], marker, label=label, markersize=6)
            shares = [100 * run.score.tracked for run in shown]
            tracked.plot(shares, [run.scene for run in shown], marker, markersize=6)
        error.axvline(1, color="grey", linewidth=1)
        error.set(title="Error", xlabel="RMSE over that of a filter told the association")
        tracked.set(title="Targets tracked", xlabel="%")
        error.figure.legend(loc="outside lower center", ncols=2)


def two_cameras(options: Options) -> Iterator[Measure]:
    """The other three stay in range, report clutter, and never see the drone."""
    scores = []
    ring = Ring.model_validate({"jitter_deg": 10, "sensors": [{"kind": "camera"}]})
    for seed in _seeds(options):
        scenario = occluded("s-turn", ("n2" if seed % 2 else "n1", "n3", "n4"))
        made = simulate(scenario.model_copy(update={"ring": ring}), seed=seed)
        scores.append(score(tracked_by(made.site, made.observations), made.truth))
    name = f"two of five cameras, worst of {len(scores)}"
    yield Measure(f"{name}: RMSE", np.max([rmse_m(each) for each in scores]), "m")
    yield from coverage(name, scores, Bar())


def beside_jpda(options: Options) -> Iterator[Measure]:
    """Both are central. Scoring starts at 5 s, since only vedette must find its targets."""
    theirs, ours = [], []
    for seed in _seeds(options):
        made = simulate(CLUTTERED, seed=seed)
        theirs.append(score(jpda_tracks(made), made.truth, settle_s=5))
        ours.append(
            score(tracked_by(made.site, made.observations, "central"), made.truth, settle_s=5)
        )
    for what, key, unit in (("GOSPA", "gospa_m", "m"), ("switches", "switches_per_min", "/min")):
        peer, own = (float(np.mean([getattr(s, key) for s in each])) for each in (theirs, ours))
        yield Measure(f"close targets in clutter: {what} of Stone Soup's JPDA", peer, unit)
        yield Measure.at_most(f"close targets in clutter: {what} of vedette", own, unit, peer)
