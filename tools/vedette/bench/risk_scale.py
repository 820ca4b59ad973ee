"""The map against a direct calculation, and what it costs with a million cells and 100 scouts."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np

from vedette.arrays import Records
from vedette.bench.harness import Measure, Options, cost_of
from vedette.bench.risk_rig import START_NS, direct, loop_over_cells, make_reports, make_site
from vedette.messages.base import SECOND_NS
from vedette.messages.risk import EVIDENCE, QUIET, Evidence, RiskView
from vedette.risk_map_aggregator.local import Reported, Restored
from vedette.risk_map_aggregator.mapper import Mapper
from vedette.risk_map_aggregator.reports import Judge
from vedette.risk_map_aggregator.timeline import Timeline
from vedette.risk_map_aggregator.work import finish
from vedette.site.model import Site
from vedette.site.risk import source_code

SCOUTS = 100
LIVE_S = 300


def worst_error(seed: int, count: int = 1500, reads: int = 60) -> float:
    """Reports of three hours, each up to 50 minutes late, a third of them twice."""
    rng = np.random.default_rng(seed)
    grid = {"extent_m": [-60, 0, 60, 80], "cell_m": 10, "late_s": 3000}
    grid |= {"prior": rng.choice([0.01, 0.5, 0.9]), "half_life_s": rng.choice([20, 300, 20_000])}
    wide = {"id": "b", "p_detect": 0.8, "p_correct": 0.85, "footprint_m": 17}
    site, span_s = make_site(grid, [{"id": "a"}, wide]), 3 * 3600
    time_s = rng.integers(0, span_s, count) + rng.choice([0, 0.25], count)
    places_m = rng.uniform(-60, 60, count), rng.uniform(0, 80, count)
    reports = make_reports(time_s, rng.integers(0, 2, count), *places_m, rng.random(count) < 0.4)
    sent = np.concatenate([reports, reports[::3]])
    came_ns = sent["time_ns"] + (3000 * rng.random(len(sent)) ** 3 * SECOND_NS).astype(np.int64)
    timeline, last_ns = Timeline(site, START_NS), 0
    rows = Judge(timeline.field.grid, site.scouts).evidence(sent)
    for read_s in [*np.sort(rng.integers(0, span_s + 3001, reads)).tolist(), span_s + 3001]:
        now_ns = START_NS + read_s * SECOND_NS
        timeline.add(rng.permutation(rows[(came_ns > last_ns) & (came_ns <= now_ns)]))
        finish(timeline.advance(last_ns := now_ns))
        timeline.risk()
    return float(abs(timeline.risk() - direct(site, reports, timeline.now_ns)).max())


def exactness() -> Iterator[Measure]:
    worst = max(worst_error(seed, reads=seed % 3 * 60) for seed in range(9))
    yield Measure.at_most("worst error against a direct calculation", worst, "", 1e-9)


def _site(side: int, *, radars: bool = False) -> Site:
    places_m = [(x * side, y * side, 10) for x in (2.5, 7.5) for y in (2.5, 7.5)] * radars
    sensors = ({"id": f"r{i}", "kind": "radar", "position_m": p} for i, p in enumerate(places_m))
    scouts = ({"id": f"s{index}", "footprint_m": 25} for index in range(SCOUTS))
    return make_site({"extent_m": [0, 0, 10 * side, 10 * side], "cell_m": 10}, scouts, sensors)


def _looks(side: int, from_s: int, until_s: int) -> Records:
    """Every scout looks once a second, as it circles at 10 m/s."""
    time_s, scout = (axis.ravel() for axis in np.mgrid[from_s:until_s, :SCOUTS])
    radius_m = side * (0.3 + scout % 7 * 0.03)
    turn = time_s * 10 / radius_m + scout
    east_m = (scout % 10 + 0.5) * side + radius_m * np.cos(turn)
    north_m = (scout // 10 + 0.5) * side + radius_m * np.sin(turn)
    return make_reports(time_s + scout / SCOUTS, scout, east_m, north_m, (time_s + scout) % 97 == 0)


def _cpu_s(call: Callable[[], object]) -> float:
    began_s = time.process_time()
    call()
    return time.process_time() - began_s


def _update_s(side: int, late_s: int) -> float:
    """Of a hundred sightings, from their arrival until they are in the map."""
    site, now_s = _site(side), 900
    timeline = Timeline(site, START_NS)
    judge = Judge(timeline.field.grid, site.scouts)
    timeline.add(judge.evidence(_looks(side, 0, now_s)[::10]))
    finish(timeline.advance(START_NS + now_s * SECOND_NS))

    def update(second: int) -> None:
        timeline.add(judge.evidence(_looks(side, second - late_s, second - late_s + 1)))
        finish(timeline.advance(START_NS + (second + 1) * SECOND_NS))

    return median(_cpu_s(partial(update, second)) for second in range(now_s, now_s + 21))


def _serve(minutes: int) -> None:
    """The whole core. Hours of reports come in bulk; then live ones, and four quiet radars."""
    site, end_s = _site(1000, radars=True), minutes * 60
    quiet = np.zeros(len(site.sensors), EVIDENCE)
    quiet["kind"], quiet["source"] = QUIET, [source_code(sensor.id) for sensor in site.sensors]
    mapper = Mapper(site, "base", START_NS, Counter())
    judge = Judge(mapper.timeline.field.grid, site.scouts)
    for second in range(0, end_s - LIVE_S, 60):
        mapper.timeline.add(judge.evidence(_looks(1000, second, second + 60)))
    finish(mapper.timeline.advance(now_ns := START_NS + (end_s - LIVE_S) * SECOND_NS))
    calls_s = []
    for second in range(end_s - LIVE_S, end_s):
        if second % 5 == 0:
            quiet["time_ns"] = now_ns
            mapper.on_message(now_ns, Evidence(origin="base", rows=quiet.copy()))
        looks = _looks(1000, second - 4, second + 1)
        for scout in range(second % 5, SCOUTS, 5):
            batch = Reported(ticket=0, reports=looks[scout::SCOUTS])
            calls_s.append(_cpu_s(partial(mapper.on_message, now_ns, batch)))
        while (due_ns := mapper.next_timer_ns()) <= START_NS + (second + 1) * SECOND_NS:
            calls_s.append(_cpu_s(partial(mapper.on_timer, now_ns := max(now_ns, due_ns))))
        now_ns = START_NS + (second + 1) * SECOND_NS
    mapper.timeline.risk()
    print(json.dumps([sum(calls_s) / LIVE_S, np.quantile(calls_s, 0.99), max(calls_s)]))


def _restart_s() -> tuple[float, float]:
    """Until the first view, with two hours of scouts and radars on disk: work, and pauses."""
    site, spells = _site(1000, radars=True), np.arange(0, 7200, 5)
    began_ns = now_ns = START_NS + 7200 * SECOND_NS
    mapper = Mapper(site, "base", now_ns, Counter())
    quiet = np.zeros((len(spells), len(site.sensors)), EVIDENCE)
    quiet["kind"], quiet["source"] = QUIET, [source_code(sensor.id) for sensor in site.sensors]
    quiet["time_ns"] = START_NS + spells[:, None] * SECOND_NS
    looks = Judge(mapper.timeline.field.grid, site.scouts).evidence(_looks(1000, 0, 7200))
    restored = Restored(settled=None, rows=np.concatenate([quiet.ravel(), looks]))
    began_s = time.process_time()
    said = mapper.on_message(now_ns, restored)
    while not any(isinstance(message, RiskView) for message in said):
        said = mapper.on_timer(now_ns := max(now_ns, mapper.next_timer_ns()))
    return time.process_time() - began_s, (now_ns - began_ns) / SECOND_NS


def million_cells(options: Options) -> Iterator[Measure]:
    for name, late_s in (("on time", 0), ("10 min late", 600)):
        small_s, large_s = _update_s(200, late_s), _update_s(1000, late_s)
        yield Measure(f"100 sightings {name}, into a million cells", large_s * 1e3, "ms")
        yield Measure.at_most("  over the same into 40,000 cells", large_s / small_s, "x", 2)

    site = _site(1000)
    timeline = Timeline(site, START_NS)
    timeline.add(Judge(timeline.field.grid, site.scouts).evidence(_looks(1000, 0, 120)))
    finish(timeline.advance(START_NS + 120 * SECOND_NS))
    seen_s = np.random.default_rng(0).uniform(0, 120, 10**6).tolist()
    loop = partial(loop_over_cells, timeline.risk().tolist(), seen_s, 120.0, 0.5, 300.0)
    read_s, loop_s = (min(_cpu_s(call) for _ in range(5)) for call in (timeline.risk, loop))
    yield Measure("a full read of a million cells", read_s * 1e3, "ms")
    yield Measure.at_least("  faster than a plain loop over cells", loop_s / read_s, "x", 20)

    cost = cost_of(sys.executable, "-m", __name__, "135")
    share, usual_s, longest_s = json.loads(cost.output)
    yield Measure.at_most("a million cells and 2 h of 100 scouts: memory", cost.peak_mb, "MB", 200)
    yield Measure("  of a core, with views and patrols", 100 * share, "%")
    yield Measure("  99th percentile of one call of the core", usual_s * 1e3, "ms")
    yield Measure("  longest call", longest_s * 1e3, "ms")
    work_s, pauses_s = _restart_s()
    yield Measure("  from a restart to the first view", work_s + pauses_s, "s")
    yield Measure("  of which work", work_s, "s")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
