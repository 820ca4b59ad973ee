"""`vedette bench fusion`: the ways of sharing, outages, wrong associations, and scale."""

import gc
from collections.abc import Iterator

from vedette.bench import fusion_mismatch, fusion_modes, fusion_resilience, fusion_scale
from vedette.bench.harness import Measure, Options

PARTS = (
    fusion_modes.relay_beside_rounds,
    fusion_modes.by_rounds,
    fusion_modes.by_network,
    fusion_modes.by_loss,
    fusion_modes.naivety,
    fusion_resilience.catch_up,
    fusion_resilience.during_partition,
    fusion_resilience.node_failure,
    fusion_mismatch.by_share,
    fusion_mismatch.by_density,
    fusion_scale.busy_node,
    fusion_scale.growth,
    fusion_scale.memory,
)


def run(options: Options) -> Iterator[Measure]:
    for needed in ("scenes", "paths/bird"):
        options.data(needed)  # so that a missing one shows now, and not after minutes
    for part in PARTS:
        for measure in part(options):
            gc.collect()  # a finished run is a cycle of few objects and large arrays, so it lingers
            yield measure
