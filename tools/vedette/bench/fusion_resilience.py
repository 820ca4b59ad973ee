"""The picture during and after partitions, restarts and failures of nodes."""

from collections.abc import Iterator, Sequence

import numpy as np

from vedette.bench.fusion_outages import (
    CUT_OFF,
    SKIES,
    after_estimator_restart,
    after_node_restart,
    after_partition,
    agreed_after_s,
)
from vedette.bench.fusion_runs import RELAY, ROUNDS, between, occluded, percent, pooled, seeds
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.bench.threat_confidence import intervals
from vedette.bench.threat_mixed import Heard
from vedette.messages.base import SECOND_NS
from vedette.sim.faults import Failure, Faults, Partition
from vedette.sim.scoring import Measures, score
from vedette.sim.simulation import Simulated, simulate
from vedette.tables.paths import Paths

OUTAGES = {
    "0.5 s cut": (after_partition, 0.5),
    "10 s cut": (after_partition, 10),
    "10 min cut": (after_partition, 600),
    "node restart": (after_node_restart, 1),
    "estimator restart": (after_estimator_restart, 1),
}
LONG_SKIES = ("a drone appears", "slow radar, one side blind")  # the rest only under --full
CUT_LENGTHS_S = (0.0, 0.2, 0.3, 0.5, 1.0)
CUTS_FROM_S = (4, 8, 12, 16, 20, 24, 28, 32)
FAILED_S = (12, 24)


def catch_up(options: Options) -> Iterator[Measure]:
    cells: dict[str, list[object]] = {name: [name] for name in SKIES}
    for outage, (after, length_s) in OUTAGES.items():
        long, worst_s, tracked, ghosts = length_s > 60, 0.0, 1.0, 0.0
        for name, sky in SKIES.items():
            if long and not options.full and name not in LONG_SKIES:
                cells[name].append("")
                continue
            for_seeds = seeds(options)[: 1 if long else None]
            agreed_s = 0.0
            for recovery in (after(sky, length_s, seed) for seed in for_seeds):
                agreed_s = max(agreed_s, recovery.agreed_s)
                tracked, ghosts = min(tracked, recovery.tracked), max(ghosts, recovery.ghosts)
            cells[name].append(agreed_s)
            worst_s = max(worst_s, agreed_s)
        yield Measure.at_most(f"{outage}, worst case: all agree after", worst_s, "s", 0.5)
        yield Measure.at_least(f"{outage}, worst case: then tracked", 100 * tracked, "%", 99)
        yield Measure.at_most(f"{outage}, worst case: then ghosts", 100 * ghosts, "%", 1)
    write_table(options.out_dir / "fusion-catch-up.md", ["s to agree", *OUTAGES], cells.values())


def _by_node(tracks: Paths, made: Simulated, from_s: float, until_s: float) -> dict[str, Measures]:
    """With a wide match, so that a track which drifts counts as an error and not as missing."""
    return score(tracks, between(made.truth, from_s, until_s), match_m=50, settle_s=0).nodes


def _bounds_in_zone(made: Simulated, heard: Heard, ends_s: Sequence[float]) -> list[float]:
    """Each cut-off node's lower bound as each cut ends, if the drone is then in the zone."""
    [zone], [flight], times_s = made.site.zones, made.flights, np.array(ends_s)
    inside_s = times_s[np.linalg.norm(flight.place_m(times_s)[:, :2], axis=1) <= zone.radius_m]
    bounds = []
    for node_id in CUT_OFF:
        time_s, low, _ = intervals(made.site, node_id, heard).T
        bounds += np.interp(inside_s, time_s, low).tolist()
    return bounds


def during_partition(options: Options) -> Iterator[Measure]:
    """The paper's table 6: two nodes that cannot see the drone are cut off, again and again."""
    scenes = [simulate(occluded("s-turn", CUT_OFF), seed=seed) for seed in seeds(options)]
    rows, shown = [], {}
    for mode in (RELAY, ROUNDS):
        for length_s in CUT_LENGTHS_S:
            spans_s = [(from_s, from_s + length_s) for from_s in CUTS_FROM_S]
            cuts = [Partition(nodes=CUT_OFF, from_s=a, until_s=b) for a, b in spans_s if b > a]
            seeing, blind, agreed_s = list[Measures](), list[Measures](), []
            bounds = []
            for made in scenes:
                heard, faults = Heard(), Faults(partitions=cuts)
                run = mode.run(made.site, made.observations, faults=faults, watch=heard.listen)
                tracks = run.tracks
                bounds += _bounds_in_zone(made, heard, [until_s for _, until_s in spans_s])
                for from_s, until_s in spans_s:
                    agreed_s.append(agreed_after_s(tracks, until_s, until_s + 2))
                    window_s = from_s + 0.05, until_s if cuts else from_s + 1
                    for node, each in _by_node(tracks, made, *window_s).items():
                        (blind if node in CUT_OFF else seeing).append(each)
            shown[mode.name] = tracks
            a, b, name = pooled(seeing), pooled(blind), f"{mode.name}, {length_s:g} s cut"
            honest, worst_s = percent(b.within_two_sigma), max(agreed_s)
            bound = float(np.mean(bounds))
            cells = (a.rmse_m, b.rmse_m, honest, bound, worst_s if cuts else "")
            rows.append([mode.name, length_s, *cells])
            yield Measure(f"{name}: RMSE of the seeing side", a.rmse_m, "m")
            yield Measure(f"{name}: RMSE of the blind side", b.rmse_m, "m")
            yield Measure(f"{name}: the blind side's lower bound on the threat", bound, "")
            if cuts:
                yield Measure.at_most(f"{name}: all agree after", worst_s, "s", 0.5)
    header = ["mode", "cut s", "RMSE m, seeing", "RMSE m, blind", "blind within 2 sigma"]
    header += ["blind side's threat bound", "s to agree"]
    write_table(options.out_dir / "fusion-partition.md", header, rows)
    _show_cuts(shown, scenes[-1], CUTS_FROM_S[2:5], options)


def _show_cuts(
    runs: dict[str, Paths], made: Simulated, cuts_s: Sequence[float], options: Options
) -> None:
    with plot(options.out_dir / "fusion-partition.png", columns=len(runs)) as panels:
        for axes, (name, tracks) in zip(panels, runs.items(), strict=True):
            time_s = tracks.time_ns / SECOND_NS
            error_m = np.linalg.norm(tracks.position_m - made.flights[0].place_m(time_s), axis=1)
            shown = (time_s > cuts_s[0] - 1) & (time_s < cuts_s[-1] + 3)
            seeing, blind = shown & (tracks.node == 3), shown & (tracks.node == 0)
            axes.semilogy(time_s[seeing], error_m[seeing], label="error at a seeing node")
            axes.semilogy(time_s[blind], error_m[blind], label="error at a blind node")
            axes.semilogy(time_s[blind], 2 * tracks.sigma_m[blind], "k:", label="its two sigma")
            for from_s in cuts_s:
                axes.axvspan(from_s, from_s + CUT_LENGTHS_S[-1], color="grey", alpha=0.15, lw=0)
            axes.set(title=f"{name}, with cuts shaded", xlabel="s", ylabel="m", ylim=(0.03, 30))
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def node_failure(options: Options) -> Iterator[Measure]:
    """Up to three neighbours among eight nodes stop dead, with their sensors, and start again."""
    scenes, rows = [simulate("s-turn", seed=seed, nodes=8) for seed in seeds(options)], []
    from_s, until_s = FAILED_S
    for mode in (RELAY, ROUNDS):
        for count in range(4):
            failed = [f"n{index}" for index in range(count)]
            faults = Faults(
                failures=[Failure(node=n, from_s=from_s, until_s=until_s) for n in failed]
            )
            left, agreed_s = [], 0.0
            for made in scenes:
                end_ns = (until_s + 3) * SECOND_NS
                run = mode.run(made.site, made.observations, faults=faults, until_ns=end_ns)
                by_node = _by_node(run.tracks, made, from_s, until_s)
                left += [each for node, each in by_node.items() if node not in failed]
                agreed_s = max(agreed_s, agreed_after_s(run.tracks, until_s, until_s + 3))
            found, name = pooled(left), f"{mode.name}, {count} of 8 nodes failed"
            cells = (found.rmse_m, percent(found.tracked), agreed_s if count else "")
            rows.append([mode.name, count, *cells])
            yield Measure(f"{name}: RMSE of the rest", found.rmse_m, "m")
            if count:
                yield Measure.at_least(f"{name}: tracked by the rest", found.tracked, "%", 99)
                yield Measure.at_most(f"{name}: all agree again after", agreed_s, "s", 0.5)
    header = ["mode", "nodes failed", "RMSE m", "tracked", "s to agree after restart"]
    write_table(options.out_dir / "fusion-failure.md", header, rows)
