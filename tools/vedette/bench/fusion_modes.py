"""Error and bytes of each way of sharing: by delay, rounds, loss, and nodes that see nothing."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from vedette.bench.fusion_runs import (
    CENTRAL,
    INTERSECTION,
    NAIVE,
    RELAY,
    ROUNDS,
    Mode,
    Pooled,
    fixed_scene,
    occluded,
    percent,
    pooled,
    seeds,
)
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.sim.faults import Bursts, Faults
from vedette.sim.scoring import Score, score
from vedette.sim.simulation import simulate

NOMINAL, SLOW = Faults(), Faults(delay_ms=56)  # the paper's hop, and the time of its rounds
NETWORKS = {
    "no loss": NOMINAL,
    "5% loss": Faults(loss=0.05),
    "10% in bursts": Faults(bursts=Bursts(share=0.1)),
}
LOSS_RISE_PCT = {0.1: 10, 0.3: 25}
RING_SIZES, ROUND_COUNTS = (3, 5, 8, 12), (1, 3, 5)
OCCLUDED = ("n5", "n6", "n7")


class Run(NamedTuple):
    score: Score
    link_kbps: float  # kilobytes a second on the busiest link


@cache
def _run(options: Options, scene: str, seed: int, mode: Mode, faults: Faults, nodes: int) -> Run:
    """Seed 0 is the fixed scene."""
    if seed:
        made = simulate(scene, seed=seed, nodes=nodes)
        site, observations, truth = made.site, made.observations, made.truth
    else:
        site, observations, truth = fixed_scene(options, scene)
    replayed = mode.run(site, observations, faults=faults, seed=seed)
    return Run(score(replayed.tracks, truth), replayed.summary["link_bytes_per_s"] / 1000)


def _runs(options: Options, scene: str, mode: Mode, faults: Faults = NOMINAL) -> list[Run]:
    """On five nodes: the fixed scene, then the other layouts."""
    return [_run(options, scene, seed, mode, faults, 5) for seed in (0, *seeds(options))]


def _pooled(runs: list[Run]) -> Pooled:
    return pooled(run.score for run in runs)


def _worst_ratio(runs: list[Run], others: list[Run]) -> float:
    pairs = zip(runs, others, strict=True)
    return float(np.max([_pooled([a]).rmse_m / _pooled([b]).rmse_m for a, b in pairs]))


def relay_beside_rounds(options: Options) -> Iterator[Measure]:
    rows = []
    for scene in ("s-turn", "trio", "swarm")[: 3 if options.full else 2]:
        central, relay, slow_relay, rounds, slow_rounds = runs = [
            _runs(options, scene, CENTRAL),
            *(_runs(options, scene, m, net) for m in (RELAY, ROUNDS) for net in (NOMINAL, SLOW)),
        ]
        rows.append([scene, *(_pooled(each).rmse_m for each in runs)])
        for what, ratio, target in (
            ("relay over central", _worst_ratio(relay, central), None),
            ("relay over rounds", _worst_ratio(relay, rounds), 0.8),
            ("relay over rounds of 56 ms", _worst_ratio(relay, slow_rounds), 0.5),
            ("relay over rounds, both at 56 ms", _worst_ratio(slow_relay, slow_rounds), None),
        ):
            yield Measure(f"{scene}, worst of {len(relay)}: {what}", ratio, "times", target)
    header = ["RMSE m", "central", "relay 25 ms", "relay 56 ms", "rounds 25 ms", "rounds 56 ms"]
    write_table(options.out_dir / "fusion-delay.md", header, rows)


def by_rounds(options: Options) -> Iterator[Measure]:
    """The paper's table 3, on s-turn."""
    modes = [*(ROUNDS._replace(rounds=count) for count in ROUND_COUNTS), RELAY, CENTRAL]
    names = [f"rounds, K = {m.rounds}" if m.fusion == "rounds" else m.name for m in modes]
    errors_m, rows = np.zeros((len(RING_SIZES), len(modes))), []
    for error_m, nodes in zip(errors_m, RING_SIZES, strict=True):
        cells = []
        for at, mode in enumerate(modes):
            runs = [_run(options, "s-turn", seed, mode, NOMINAL, nodes) for seed in seeds(options)]
            error_m[at], tracked, *_ = _pooled(runs)
            lost = f" ({tracked:.0f}% tracked)" if tracked < 99 else ""
            cells.append(f"{error_m[at]:.3f}{lost}")
            yield Measure(f"s-turn, {nodes} nodes: RMSE of {names[at]}", error_m[at], "m")
        rows.append([nodes, *cells])
    write_table(options.out_dir / "fusion-rounds.md", ["nodes", *names], rows)
    with plot(options.out_dir / "fusion-rounds.png") as axes:
        for name, error_m in zip(names, errors_m.T, strict=True):
            axes.plot(RING_SIZES, error_m, "o--" if "K" in name else "o-", label=name)
        axes.set(title="Error on s-turn", xlabel="nodes in the ring", ylabel="RMSE, m")
        axes.set(xticks=RING_SIZES, ylim=(0, None))
        axes.figure.legend(loc="outside lower center", ncols=3)


def by_network(options: Options) -> Iterator[Measure]:
    """The paper's table 5, on trio."""
    rows: list[list[object]] = []
    with plot(options.out_dir / "fusion-network.png") as axes:
        central = _pooled(_runs(options, "trio", CENTRAL))
        axes.axhline(central.rmse_m, color="grey", linewidth=1, label="central, no network")
        rows.append(["central", "none", central.rmse_m, percent(central.tracked), ""])
        for mode in (INTERSECTION, ROUNDS, RELAY):
            points = []
            for name, network in NETWORKS.items():
                runs = _runs(options, "trio", mode, network)
                found, link_kbps = _pooled(runs), max(run.link_kbps for run in runs)
                points.append((link_kbps, found.rmse_m))
                rows.append([mode.name, name, found.rmse_m, percent(found.tracked), link_kbps])
                target = 12 if (mode, network) == (RELAY, NOMINAL) else None
                yield Measure(f"trio, {mode.name}, {name}: RMSE", found.rmse_m, "m")
                yield Measure(f"trio, {mode.name}, {name}: busiest link", link_kbps, "KB/s", target)
            [line] = axes.plot(*points[0], "o", markersize=7, label=mode.name)
            for point, marker in zip(points[1:], "x^", strict=True):
                axes.plot(*point, marker, markersize=6, color=line.get_color())
        axes.set(title="Trio: no loss ●, 5% loss ✕, bursts ▲", xlabel="busiest link, KB/s")
        axes.set(ylabel="RMSE, m", xlim=(0, None), ylim=(0, None))
        axes.legend(loc="lower right", ncols=2)
    header = ["mode", "network", "RMSE m", "tracked", "busiest link KB/s"]
    write_table(options.out_dir / "fusion-network.md", header, rows)


def by_loss(options: Options) -> Iterator[Measure]:
    clean, rows = _runs(options, "s-turn", RELAY), []
    for loss, target in LOSS_RISE_PCT.items():
        runs = _runs(options, "s-turn", RELAY, Faults(loss=loss))
        rise, name = 100 * (_worst_ratio(runs, clean) - 1), f"s-turn, {loss:.0%} loss"
        tracked = 100 * min(run.score.tracked for run in runs)
        yield Measure.at_most(f"{name}, worst of {len(runs)}: rise in RMSE", rise, "%", target)
        yield Measure.at_least(f"{name}, worst of {len(runs)}: tracked", tracked, "%", 99)
        rows.append([f"{loss:.0%}", percent(rise), percent(tracked), max(r[1] for r in runs)])
    header = ["loss a hop", "rise in RMSE", "tracked", "busiest link KB/s"]
    write_table(options.out_dir / "fusion-loss.md", header, rows)


def naivety(options: Options) -> Iterator[Measure]:
    """Three neighbours among eight nodes never see the drone."""
    scenes = [simulate(occluded("s-turn", OCCLUDED), seed=s, nodes=8) for s in seeds(options)]
    rows = []
    for mode in (CENTRAL, RELAY, ROUNDS, NAIVE):
        scores = [score(mode.run(s.site, s.observations).tracks, s.truth) for s in scenes]
        by_node = [entry for each in scores for entry in each.nodes.items()]
        every, blind = pooled(scores), [each for node, each in by_node if node in OCCLUDED]
        seeing_m = pooled(each for node, each in by_node if node not in OCCLUDED).rmse_m
        shares = map(percent, (every.tracked, every.within_two_sigma))
        rows.append([mode.name, seeing_m, pooled(blind).rmse_m if blind else "", *shares])
        yield Measure(f"3 of 8 occluded: RMSE of {mode.name}", every.rmse_m, "m")
    header = ["mode", "RMSE m, seeing nodes", "RMSE m, occluded nodes", "tracked", "within 2 sigma"]
    write_table(options.out_dir / "fusion-naivety.md", header, rows)
