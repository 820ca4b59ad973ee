"""Injected mis-association under `relay`: the paper's tables 7 and 8."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vedette.bench.fusion_runs import RELAY, percent, pooled, seeds, with_targets
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.bench.threat_mixed import Heard, Scene, judge, mixed_scene
from vedette.bench.threat_mixed import pooled as pooled_verdicts
from vedette.bench.threat_rules import peak_scores, roc
from vedette.services import ESTIMATOR
from vedette.sim.misassociation import misassociating
from vedette.sim.scoring import Score, score
from vedette.sim.simulation import Simulated, simulate

PAPER_RMSE_M = {0.0: 1.38, 0.05: 1.45, 0.1: 1.58, 0.2: 1.95}
# Targets in formation and the share spoiled; the paper's RMSE and switches a minute with JPDA.
PAPER_SWARMS = {(3, 0.0): (1.30, 0.2), (5, 0.1): (1.42, 1.5), (8, 0.2): (1.65, 3.8)}


def _spoiled(made: Simulated, share: float, seed: int) -> tuple[Score, Heard]:
    heard, cores = Heard(), {ESTIMATOR: misassociating(share, seed)}
    run = RELAY.run(made.site, made.observations, cores=cores, watch=heard.listen)
    return score(run.tracks, made.truth), heard


def by_share(options: Options) -> Iterator[Measure]:
    """Tracking is over M2 to M4. Threats are over M4, which alone has harmless targets."""
    mixed = [mixed_scene(options.data("paths/bird"), {}, seed) for seed in seeds(options)]
    hostile = np.concatenate([scene.hostile for scene in mixed]).astype(float)
    others = [(simulate(name, seed=s), s) for name in ("m2", "m3") for s in seeds(options)]
    rows, errors_m = [], []
    for share, paper_m in PAPER_RMSE_M.items():
        scores, scenes = [_spoiled(made, share, seed)[0] for made, seed in others], list[Scene]()
        for seed, scene in enumerate(mixed):
            scored, heard = _spoiled(scene.world, share, seed)
            scores.append(scored)
            scenes.append(replace(scene, heard=heard))
        found, verdicts = pooled(scores), pooled_verdicts([judge(scene) for scene in scenes])
        false, true = roc(np.concatenate([peak_scores(scene)[1, 0] for scene in scenes]), hostile)
        area, name = float(np.trapezoid(true, false)), f"{share:.0%} mis-associated"
        yield Measure.at_most(f"{name}: RMSE", found.rmse_m, "m", paper_m)
        yield Measure(f"{name}: tracked", found.tracked, "%")
        yield Measure(f"{name}: ghosts", found.ghosts, "%")
        yield Measure(f"{name}: threat AUC", area, "")
        yield Measure(f"{name}: harmless targets warned of", verdicts.others_pct, "%")
        errors_m.append(found.rmse_m)
        shares = map(percent, (found.tracked, found.ghosts))
        warned = map(percent, (verdicts.hostile_pct, verdicts.others_pct))
        rows.append([f"{share:.0%}", found.rmse_m, paper_m, *shares, area, *warned])
    header = ["mis-associated", "RMSE m", "paper's", "tracked", "ghosts", "threat AUC"]
    header += ["hostile warned of in time", "harmless warned of"]
    write_table(options.out_dir / "fusion-mismatch.md", header, rows)
    with plot(options.out_dir / "fusion-mismatch.png") as axes:
        shares_pct = [100 * share for share in PAPER_RMSE_M]
        axes.plot(shares_pct, errors_m, "o-", label="relay")
        axes.plot(shares_pct, PAPER_RMSE_M.values(), "o--", label="the paper, in its own scenes")
        axes.set(title="Error on M2 to M4", xlabel="observations mis-associated, %")
        axes.set(ylabel="RMSE, m", xticks=shares_pct, ylim=(0, None))
        axes.legend()


def by_density(options: Options) -> Iterator[Measure]:
    rows = []
    for (count, share), (paper_m, paper_switches) in PAPER_SWARMS.items():
        scenario = with_targets("swarm", count)
        found = pooled(_spoiled(simulate(scenario, seed=s), share, s)[0] for s in seeds(options))
        name, switches = f"swarm of {count}, {share:.0%} mis-associated", found.switches_per_min
        yield Measure.at_most(f"{name}: RMSE", found.rmse_m, "m", paper_m)
        yield Measure.at_most(f"{name}: identity switches", switches, "/min", paper_switches)
        shares = map(percent, (found.tracked, found.ghosts))
        rows.append(
            [count, f"{share:.0%}", found.rmse_m, paper_m, switches, paper_switches, *shares]
        )
    header = ["drones", "mis-associated", "RMSE m", "paper's JPDA", "switches/min", "paper's JPDA"]
    write_table(options.out_dir / "fusion-density.md", [*header, "tracked", "ghosts"], rows)
