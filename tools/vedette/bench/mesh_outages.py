"""Real nodes through a blackout of their link, its thinning, and the death of any two of five."""

import cmath
import math
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.bench.mesh_drones import GIVE_UP_S, Drones
from vedette.bench.mesh_link import Radio
from vedette.bench.mesh_rig import SCAN_HZ, ZONE_M, Rig, make_site, running
from vedette.bench.plots import write_table
from vedette.messages.fusion import Contribution
from vedette.services import ESTIMATOR, PEER

BLACKOUT_S = 60
THIN, THIN_S = Radio(kbit_per_s=64), 10
CROWD_M = [cmath.rect(1.5 * ZONE_M, turn / 4) for turn in range(25)]  # too far off to threaten
_EVERY = SCAN_HZ // 4  # scans from one drone to the next
_EVERY_PAIR = (0, 1, 2, 3, 4, 0, 2, 4, 1, 3, 0)  # each two of five stand side by side here once


class Healing(NamedTuple):
    leaked: int  # scans that crossed during the blackout
    flowing_s: float  # from its end to the far node's first warning of a drone that came afterwards
    oldest_s: float  # of the scans that then arrived, the greatest age when it ended


def thin_out(rig: Rig, drones: Drones, wait_s: float) -> tuple[Array, Array]:
    """A busy link turns thin, unstated. Each glimpsed drone's delay at n0, and then at n1."""
    drones.fly("n0", 2, SCAN_HZ, 0, CROWD_M)
    rig.set_links(THIN)
    trials = drones.fly("n0", THIN_S, SCAN_HZ, also_m=CROWD_M)
    return drones.delays_ms(trials, "n0"), drones.delays_ms(trials, "n1", wait_s)


def black_out(
    rig: Rig, drones: Drones, seconds: float, after: Radio | None = None, wait_s: float = GIVE_UP_S
) -> Healing:
    """Drones keep coming at n0, so that there is a backlog to build."""
    made, scans = rig.listen("n0", ESTIMATOR, Contribution), rig.listen("n1", PEER, Contribution)
    rig.wait_for_listeners()
    rig.set_links(Radio(loss=1))
    cut_ns = time.time_ns()
    drones.fly("n0", round(seconds * SCAN_HZ / _EVERY), _EVERY)
    leaked, healed_ns = sum(scan.time_ns > cut_ns for _, scan in scans[:]), time.time_ns()
    rig.set_links(after or Radio())
    trials = drones.fly("n0", 3 * SCAN_HZ // _EVERY, _EVERY)
    decided_s = [(trial.decided_ns - healed_ns) / 1e9 for trial in trials]
    flowing_s = (drones.delays_ms(trials, "n1", wait_s) / 1000 + decided_s).min()
    # A scan's life in the mesh starts when it is shared, on a busy host well after its time.
    late = {scan.time_ns for at_ns, scan in scans[:] if at_ns > healed_ns}
    ages_s = [(healed_ns - at_ns) / 1e9 for at_ns, scan in made[:] if scan.time_ns in late]
    return Healing(leaked, flowing_s, max(ages_s, default=math.nan))


def blackout(options: Options) -> Iterator[Measure]:
    with running(make_site(2), options.work_dir / "blackout") as rig:
        leaked, flowing_s, oldest_s = black_out(rig, Drones(rig), BLACKOUT_S)
    name = f"{BLACKOUT_S} s blackout"
    measures = [
        Measure.at_most(f"{name}: scans that crossed during it", leaked, "", 0),
        Measure.at_most(f"{name}: a new warning crosses after", flowing_s, "s", 2),
        # Live traffic is repaired for 3 s, on purpose.
        Measure.at_most(f"{name}: oldest scan then delivered", oldest_s, "s", GIVE_UP_S + 0.5),
    ]
    rows = [(each.name, each.value, each.unit) for each in measures]
    write_table(options.out_dir / "mesh-blackout.md", ["what", "value", "unit"], rows)
    yield from measures


def thinning(options: Options) -> Iterator[Measure]:
    with running(make_site(2), options.work_dir / "thinning") as rig:
        _, far_ms = thin_out(rig, drones := Drones(rig), THIN_S)
        healing = black_out(rig, drones, BLACKOUT_S, THIN)
    name = "a busy link turns 64 kbit/s"
    measures = [
        Measure.at_least(f"{name}: glimpses warned of", 100 * np.isfinite(far_ms).mean(), "%", 100),
        Measure(f"{name}: slowest", far_ms.max() / 1000, "s"),
        Measure.at_most(f"{name}, then a blackout: a new warning after", healing.flowing_s, "s", 2),
    ]
    rows = [(each.name, each.value, each.unit) for each in measures]
    write_table(options.out_dir / "mesh-thinning.md", ["what", "value", "unit"], rows)
    yield from measures


def linked_groups(rig: Rig) -> list[list[str]]:
    groups: list[list[str]] = []
    for node_id in sorted(rig.processes):
        near = [group for group in groups if set(group) & set(rig.site.neighbours[node_id])]
        groups = [group for group in groups if group not in near]
        groups.append([node_id, *(member for group in near for member in group)])
    return groups


def survivors_ms(rig: Rig, drones: Drones, wait_s: float = GIVE_UP_S) -> Sequence[float]:
    """Each running node sees a drone for a second. The delays at nodes linked to it."""
    flown = [
        (drones.fly(n, 1, SCAN_HZ, SCAN_HZ), group) for group in linked_groups(rig) for n in group
    ]
    return [drones.delays_ms(trials, n, wait_s)[0] for trials, group in flown for n in group]


def kills(options: Options) -> Iterator[Measure]:
    """Drones come at once after each SIGKILL, before any node knows of it."""
    rows, every_ms = [], list[float]()
    with running(make_site(5, ring=True), options.work_dir / "kills") as rig:
        drones, order = Drones(rig), [f"n{number}" for number in _EVERY_PAIR]
        rig.kill(order[0])
        for dead, dying in pairwise(order):
            rig.start([n for n in rig.hosts if n != dead and n not in rig.processes])
            rig.kill(dying)
            delays_ms = survivors_ms(rig, drones)
            groups = "; ".join(" ".join(sorted(group)) for group in linked_groups(rig))
            warned = f"{np.isfinite(delays_ms).sum()} of {len(delays_ms)}"
            rows.append([f"{dead} {dying}", groups, warned, f"{max(delays_ms):.0f}"])
            every_ms += delays_ms
    header = ["dead", "still linked", "warnings", "slowest ms"]
    write_table(options.out_dir / "mesh-kills.md", header, rows)
    name = "any two of five killed"
    yield Measure.at_least(f"{name}: warnings given", 100 * np.isfinite(every_ms).mean(), "%", 100)
    yield Measure(f"{name}: slowest", max(every_ms), "ms")
