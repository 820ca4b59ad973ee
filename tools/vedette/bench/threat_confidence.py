"""The threat's credible interval over time, and how it narrows with the number of nodes."""

import math
from collections.abc import Iterator

import numpy as np

from vedette.arrays import Array
from vedette.bench.fusion_runs import TRACKING
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import write_table
from vedette.bench.threat_mixed import Heard
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import Tracks
from vedette.sim.replaying import replay
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import simulate
from vedette.site.model import Site
from vedette.threat_assessor.core import Assessor
from vedette.threat_assessor.posterior import interval

NARROW = 0.1
HOVER_S = 8
RINGS = ((3, 120), (5, 120), (8, 120), (12, 120), (5, 15))  # nodes, and the ring's radius in m


def intervals(site: Site, node_id: str, heard: Heard) -> Array:
    """For each picture: its time, and both ends of the interval of its surest threat.

    With no track, nothing is known: the interval is 0 to 1.
    """
    assessor, rows = Assessor(site, node_id, 0), []
    for at_ns, message in heard[node_id]:
        assessor.on_message(at_ns, message)
        if isinstance(message, Tracks):
            evidence = assessor.cases[["evidence_for", "evidence_against"]].tolist()
            surest = max((interval(1 + a, 1 + b) for a, b in evidence), default=(0.0, 1.0))
            rows.append((message.time_ns / SECOND_NS, *surest))
    return np.array(rows)


def narrowing_s(nodes: int, radius_m: float, seed: int) -> float:
    """From a drone's appearing in the zone until the slowest node's interval is NARROW."""
    scenario = Scenario.model_validate(
        {
            "version": 1,
            "duration_s": HOVER_S,
            "model": "plain",
            "ring": {"nodes": nodes, "radius_m": radius_m, "sensors": [{"kind": "camera"}]},
            "sensors": [{"measures": ["azimuth", "elevation"]}],
            "targets": [{"id": "drone", "range_m": [0, 90], "path": {"kind": "hover"}}],
        }
    )
    world = simulate(scenario, seed=seed)
    heard, slowest_s = Heard(), 0.0
    replay(world.site, world.observations, seed=seed, services=TRACKING, watch=heard.listen)
    for node_id in heard:
        time_s, low, high = intervals(world.site, node_id, heard).T
        slowest_s = max(slowest_s, time_s[high - low < NARROW].min(initial=math.inf))
    return slowest_s


def by_nodes(options: Options, seeds: range) -> Iterator[Measure]:
    rows = []
    for nodes, radius_m in RINGS:
        times_s = [narrowing_s(nodes, radius_m, seed) for seed in seeds]
        rows.append([nodes, radius_m, median_s := float(np.median(times_s)), max(times_s)])
        name = f"{nodes} nodes on a ring of {radius_m} m: interval under {NARROW} wide after"
        yield Measure(name, median_s, "s")
    header = ["nodes", "ring's radius m", "median s", "worst s"]
    write_table(options.out_dir / "threat-confidence.md", header, rows)
