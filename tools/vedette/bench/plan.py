"""`vedette plan` beside the real mesh's replays of simulated flights, and its speed.

The plan's constants were fitted on layouts with seeds under 200, which are not used here.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vedette.arrays import Array
from vedette.bench.harness import VEDETTE, Measure, Options, cost_of
from vedette.bench.plan_flights import KITS, ZONE_M, draw_site, fly
from vedette.services import ESTIMATOR, INGEST, PEER
from vedette.site.load import dump_site
from vedette.site.model import Site
from vedette.survey.planning import coverage
from vedette.survey.rating import Course, Intruder
from vedette.survey.watch import Conditions

FIRST_SEED = 200
TRACKING = (INGEST, ESTIMATOR, PEER)
ALERTING = (*TRACKING, "threat-assessor", "alert-broker")
PATHS = {"steady": "straight", "weaving": "zigzag"}
CROSSINGS = 3  # of each layout, in each way of flying
SURELY_TRACKED = 0.9


def run(options: Options) -> Iterator[Measure]:
    seeds = range(FIRST_SEED, FIRST_SEED + (6 if options.full else 2))
    every, times_s = [], []
    for kit in KITS:
        sites = {seed: draw_site(kit, seed) for seed in seeds}
        for way in PATHS:
            each = [
                squared_ratios(site, way, seed, options.work_dir) for seed, site in sites.items()
            ]
            every += [np.sqrt(ratios.mean()) for ratios in each]
            off = 100 * (np.sqrt(np.concatenate(each).mean()) - 1)
            name = f"{kit}, {way}: real error {'over' if off > 0 else 'under'} the plan's"
            yield Measure.at_most(name, abs(off), "%", 25)
        times_s += [approach_s(site, seed, options.work_dir) for seed, site in sites.items()]
    within = 100 * float(np.mean(np.abs(np.array(every) - 1) <= 0.25))
    yield Measure(f"single layouts within 25%, of {len(every)}", within, "%")
    planned_s, real_s = np.transpose(times_s, (1, 2, 0))
    for name, plan_s, flown_s in zip(("notice", "warning"), planned_s, real_s, strict=True):
        off_s = flown_s - plan_s
        yield Measure(f"{name}: median plan, of {len(off_s)} approaches", np.median(plan_s), "s")
        yield Measure(f"{name}: median miss", np.median(np.abs(off_s)), "s")
        yield Measure(f"{name}: median of real less planned", np.median(off_s), "s")
    for kit in ("cameras and microphones", "narrow cameras"):
        path = options.work_dir / "twelve.yaml"
        path.write_text(dump_site(draw_site(kit, FIRST_SEED, count=12)), encoding="utf-8")
        cost = cost_of(*VEDETTE, "plan", path, "--out", options.out_dir / "plan")
        yield Measure.at_most(f"12 nodes, {kit}: CPU time of the command", cost.cpu_s, "s", 10)


def squared_ratios(site: Site, way: str, seed: int, work_dir: Path) -> Array:
    """Real over planned error, at each moment of flights across the site that the plan tracks."""
    range_m, parts = 0.6 * max(sensor.max_range_m for sensor in site.sensors), []
    path = {"kind": PATHS[way], "turn_deg": (-25, 25)}
    target = {"range_m": range_m, "up_m": (40, 90), "path": path}
    for flight in range(CROSSINGS):
        flown = fly(site, target, 2 * range_m / 15, 10 * seed + flight, work_dir, TRACKING)
        planned = coverage(site, flown.place_m, Conditions())
        whole_m, level_m = planned.error_m, planned.level_error_m
        if way == "weaving":
            whole_m, level_m = planned.weaving_error_m, planned.weaving_level_error_m
        miss_m2 = flown.miss_m**2
        flat, whole = miss_m2[:, :2].sum(axis=1) / level_m**2, miss_m2.sum(axis=1) / whole_m**2
        judged = flown.settled & (planned.p_track > SURELY_TRACKED)
        parts.append(np.where(np.isnan(whole_m), flat, whole)[judged])
    return np.concatenate(parts)


def approach_s(site: Site, seed: int, work_dir: Path) -> Array:
    """Planned, then real: the seconds of notice and of warning on one approach."""
    intruder = Intruder(up_m=60)
    course = Course(site, site.zones, intruder)
    (timing,) = course.rate(course.sums(site.sensors)).timings
    at = np.random.default_rng(seed).integers(len(timing.notice_s))
    out_m = 1.6 * timing.first_track_m.max() + 100
    target = {
        "azimuth_deg": timing.approaches.azimuth_deg[at],
        "range_m": ZONE_M + out_m,
        "path": {"speed_mps": intruder.speed_mps},
    }
    entry_s = out_m / intruder.speed_mps
    alerts = fly(site, target, entry_s, seed, work_dir, ALERTING).alerts
    first_s = min((at_s for at_s, _ in alerts), default=entry_s)
    warned_s = min((at_s for at_s, level in alerts if level == "warning"), default=entry_s)
    planned_s = timing.notice_s[at], timing.warning_s[at]
    return np.array([planned_s, (entry_s - first_s, entry_s - warned_s)])
