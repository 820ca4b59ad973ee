"""`vedette bench mesh`: real nodes on bad links, and random faults in virtual time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from vedette.bench import (
    fusion_modes,
    fusion_scale,
    mesh_footprint,
    mesh_intruders,
    mesh_latency,
    mesh_outages,
    mesh_seeded,
)
from vedette.bench.harness import Measure, Options
from vedette.bench.mesh_hosts import obstacle
from vedette.errors import InputError
from vedette.services import SERVICES

Part = Callable[[Options], Iterator[Measure]]


def _listed(part: Part, options: Options) -> list[Measure]:
    return list(part(options))


def run(options: Options) -> Iterator[Measure]:
    if reason := obstacle():
        raise InputError(f"the mesh bench makes network namespaces, so it {reason}")
    for service in SERVICES.values():
        service.load_core().prepare()  # or each node would compile the same kernels at once
    # Milliseconds count in these, so they have the machine to themselves.
    yield from mesh_latency.run(options)
    yield from mesh_intruders.run(options)
    parts: list[Part] = [
        mesh_outages.blackout,
        mesh_outages.thinning,
        mesh_outages.kills,
        mesh_footprint.idle,
        fusion_modes.by_loss,
        mesh_seeded.run,
    ]
    if options.full:
        parts += [fusion_scale.memory, mesh_footprint.soak]
    with ProcessPoolExecutor(len(parts), get_context("spawn")) as pool:
        for measures in pool.map(_listed, parts, [options] * len(parts)):
            yield from measures
