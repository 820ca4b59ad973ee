"""The risk paper's six scouts on its 1,144 cells, made 10 m wide so that 150 s sweeps them once.

Whatever its route, a scout looks at the cell below it each time that it has gone a cell's width.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Records
from vedette.bench.harness import Measure, Options
from vedette.bench.risk_rig import START_NS, make_reports, make_site
from vedette.messages.base import SECOND_NS
from vedette.risk_map_aggregator.belief import Belief
from vedette.risk_map_aggregator.grid import Grid
from vedette.risk_map_aggregator.patrols import suggest
from vedette.risk_map_aggregator.reports import Judge
from vedette.risk_map_aggregator.timeline import Timeline
from vedette.risk_map_aggregator.view import make_view
from vedette.risk_map_aggregator.work import finish
from vedette.riskmap.fitting import fit
from vedette.site.model import Site

SIZE_M, CELL_M = np.array([440.0, 260.0]), 10
TARGETS = 12
LEG_S = 30  # a node suggests routes this often
LONGEST_S = 1500  # a target not found by then counts as found then, which flatters slow routes
RMSE_S = 600
AERIAL = {"kind": "aerial", "speed_mps": 10, "p_detect": 0.9, "p_correct": 0.95}
GROUND = {"kind": "ground", "speed_mps": 15, "p_detect": 0.8, "p_correct": 0.85}
ROUTES = ("suggested", "random", "lawn-mower")
NEVER_S = 1e12  # a half-life


class Search(NamedTuple):
    found_s: Array  # of each target
    rmse: dict[str, list[float]]  # by map, at 0 s and after each leg up to RMSE_S


def _site(**risk_map: Any) -> Site:
    grid = {"extent_m": [0, 0, *SIZE_M], "cell_m": CELL_M, "patrol_s": LEG_S + 5, **risk_map}
    return make_site(grid, ({"id": f"s{i}", **[AERIAL, GROUND][i % 2]} for i in range(6)))


def _along(route_m: Array, gone_m: Array) -> Array:
    so_far_m = np.append(0, np.linalg.norm(np.diff(route_m, axis=0), axis=1).cumsum())
    return np.column_stack([np.interp(gone_m, so_far_m, axis) for axis in route_m.T])


def _random_routes(starts_m: Array, rng: Generator) -> list[Array]:
    """Straight from one random point to the next."""
    return [np.vstack([start_m, rng.random((600, 2)) * SIZE_M]) for start_m in starts_m]


def _mower_routes(site: Site, starts_m: Array) -> list[Array]:
    """Each has a stretch of one long sweep, in proportion to its speed, and near its start."""
    columns, rows = (SIZE_M // CELL_M).astype(int)
    sweep = [(x if y % 2 else columns - 1 - x, y) for y in range(rows) for x in range(columns)]
    sweep_m, order = (np.array(sweep) + 0.5) * CELL_M, np.argsort(starts_m[:, 1]).tolist()
    shares = list(accumulate((site.scouts[index].speed_mps for index in order), initial=0.0))
    routes = {}
    for index, (low, high) in zip(order, pairwise(shares), strict=True):
        own_m = sweep_m[
            round(low / shares[-1] * len(sweep)) : round(high / shares[-1] * len(sweep))
        ]
        if np.linalg.norm(own_m[0] - starts_m[index]) > np.linalg.norm(own_m[-1] - starts_m[index]):
            own_m = own_m[::-1]
        routes[index] = np.vstack([starts_m[index], *[own_m] * 12])
    return [routes[index] for index in range(len(routes))]


class _Team:
    """Scouts that fly a leg at a time, and the map that they feed."""

    def __init__(self, site: Site, routes: str, rng: Generator) -> None:
        self._site, self._rng, self.time_s = site, rng, 0
        self.timeline = Timeline(site, START_NS)
        self.grid = self.timeline.field.grid
        self.judge = Judge(self.grid, site.scouts)
        self._places_m = rng.random((len(site.scouts), 2)) * SIZE_M
        self._fixed = None
        if routes == "random":
            self._fixed = _random_routes(self._places_m, rng)
        elif routes == "lawn-mower":
            self._fixed = _mower_routes(site, self._places_m)

    def fly(self, occupied: Callable[[Array, Ints], NDArray[np.bool_]]) -> tuple[Records, Ints]:
        """One leg's reports, with their cells. `occupied` is the truth, by time and cell."""
        routes, since_s = (self._fixed, self.time_s) if self._fixed else (self._suggested(), 0)
        parts = []
        for index, (scout, route_m) in enumerate(zip(self._site.scouts, routes, strict=True)):
            gone_m = np.arange(CELL_M, LEG_S * scout.speed_mps + 1, CELL_M, dtype=float)
            places_m = _along(route_m, gone_m + since_s * scout.speed_mps)
            self._places_m[index], time_s = places_m[-1], self.time_s + gone_m / scout.speed_mps
            there = occupied(time_s, self.grid.cells_at(*places_m.T))
            chance = np.where(there, scout.p_detect * scout.p_correct, scout.p_false)
            found = self._rng.random(len(chance)) < chance
            parts.append(make_reports(time_s, index, places_m[:, 0], places_m[:, 1], found))
        self.time_s += LEG_S
        reports = np.concatenate(parts)
        return reports, self.grid.cells_at(reports["east_m"], reports["north_m"])

    def read(self, reports: Records) -> Array:
        self.timeline.add(self.judge.evidence(reports))
        finish(self.timeline.advance(int(reports["time_ns"].max()) + 10**6))
        return self.timeline.risk()

    def _suggested(self) -> list[Array]:
        timeline, scouts = self.timeline, self._site.scouts
        view = finish(make_view(timeline.field, timeline.risk_of, timeline.now_ns))
        places_m = {s.id: (x, y) for s, (x, y) in zip(scouts, self._places_m.tolist(), strict=True)}
        patrols = finish(suggest(view, self.grid.settings, scouts, places_m))
        return [np.array(patrol.waypoints_m) for patrol in patrols]


def _other_maps(team: _Team, site: Site, reports: Records) -> dict[str, Array]:
    """What else could be made of the same looks. Only the last is told anything of the truth."""
    reports, grid = np.sort(reports, order="time_ns"), team.grid
    rows, cells = team.judge.evidence(reports), grid.cells_at(reports["east_m"], reports["north_m"])

    def mapped(prior: float, half_life_s: float) -> Array:
        belief = Belief.blank(np.full(grid.size, prior), half_life_s)
        belief.look(cells, rows["time_ns"], rows["ratio"])
        return belief.risk(team.timeline.now_ns)

    # The paper's equation 7. Its decay diverges, so there is none, which suits still targets.
    by_paper, fitted = grid.prior.copy(), fit(grid, rows)
    missing = [(1 - scout.p_correct) / (1 - scout.p_detect) for scout in site.scouts]
    for cell, (scout, found) in zip(cells, reports[["scout", "found"]].tolist(), strict=True):
        by_paper[cell] = 1 if found else by_paper[cell] * missing[scout]
    return {
        "by the paper's update": by_paper,
        "with no decay": mapped(grid.settings.prior, NEVER_S),
        "with --fit": mapped(fitted.prior, fitted.half_life_s),
        "told the true prior": mapped(TARGETS / grid.size, NEVER_S),
    }


def _rmse(risk: Array, truth: NDArray[np.bool_]) -> float:
    return float(np.sqrt(np.mean((risk - truth) ** 2)))


def _without_travel(seed: int) -> list[float]:
    """Better than any route: each look is at the empty cell of highest risk, wherever that is."""
    site, rng = _site(), np.random.default_rng(seed)
    assert site.risk_map is not None
    grid = Grid(site.risk_map)
    belief, truth = (
        Belief.blank(grid.prior, grid.settings.half_life_s),
        np.arange(grid.size) < TARGETS,
    )
    rmse = [_rmse(grid.prior, truth)]
    turns = sorted(
        (round(n * CELL_M / s.speed_mps * SECOND_NS), s.p_detect * s.p_correct, s.p_false)
        for s in site.scouts
        for n in range(1, round(LEG_S * s.speed_mps / CELL_M) + 1)
    )
    for start_ns in range(0, RMSE_S * SECOND_NS, LEG_S * SECOND_NS):
        for after_ns, d, f in turns:
            cell = (belief.risk(start_ns + after_ns) * ~truth).argmax(0, keepdims=True)
            ratio = d / f if rng.random() < f else (1 - d) / (1 - f)
            belief.look_once(cell, start_ns + after_ns, np.array([ratio]))
        rmse.append(_rmse(belief.risk(start_ns + LEG_S * SECOND_NS), truth))
    return rmse


def run_search(routes: str, seed: int, *, prior: bool, rmse_s: int = 0) -> Search:
    """With a prior, three circles are forty times as likely to hold a target as the rest."""
    rng = np.random.default_rng(seed)
    circles = [{"centre_m": c, "radius_m": 35, "prior": 0.08} for c in rng.random((3, 2)) * SIZE_M]
    site = _site(prior=0.002, areas=circles) if prior else _site()
    team = _Team(site, routes, rng)
    odds, world = team.grid.prior, np.random.default_rng([seed, 1])
    targets = world.choice(len(odds), TARGETS, replace=False, p=odds / odds.sum())
    truth, found_s = np.isin(np.arange(len(odds)), targets), np.full(len(odds), float(LONGEST_S))
    rmse, so_far = defaultdict[str, list[float]](lambda: [_rmse(odds, truth)]), []
    while team.time_s < min(max(found_s[targets].max(), rmse_s), LONGEST_S):
        reports, cells = team.fly(lambda _, cells: truth[cells])
        hit = reports["found"] > 0
        np.minimum.at(found_s, cells[hit], (reports["time_ns"][hit] - START_NS) / SECOND_NS)
        if team.time_s <= rmse_s:
            so_far.append(reports)
            maps = {routes: team.read(reports)}
            if routes != "lawn-mower":
                others = _other_maps(team, site, np.concatenate(so_far))
                maps |= {f"{routes}, {how}": risk for how, risk in others.items()}
            for name, risk in maps.items():
                rmse[name].append(_rmse(risk, truth))
        elif routes == "suggested":
            team.read(reports)
    return Search(found_s[targets], rmse)


def search(options: Options) -> Iterator[Measure]:
    from vedette.bench.plots import plot

    seeds = range(200 if options.full else 40)
    runs = {
        (routes, prior): [
            run_search(routes, seed, prior=prior, rmse_s=0 if prior or seed % 4 else RMSE_S)
            for seed in seeds
        ]
        for routes in ROUTES
        for prior in (False, True)
    }
    for prior, scene in ((False, "no prior"), (True, "with a prior")):
        mean_s = {r: float(np.mean([run.found_s for run in runs[r, prior]])) for r in ROUTES}
        for routes in ROUTES:
            yield Measure(f"{scene}: mean time to find a target, {routes}", mean_s[routes], "s")
        ratio = mean_s["suggested"] / mean_s["random"]
        yield Measure.at_most("  suggested over random", ratio, "x", 0.5)
        ratio = mean_s["suggested"] / mean_s["lawn-mower"]
        yield Measure("  suggested over lawn-mower", ratio, "x", 1 if prior else None)
    curves = {
        name: np.mean([run.rmse[name] for run in runs[routes, False][::4]], axis=0)
        for routes in ROUTES
        for name in runs[routes, False][0].rmse
    }
    curves["no travel"] = np.mean([_without_travel(seed) for seed in seeds[::4]], axis=0)
    for routes, curve in curves.items():
        yield Measure(f"RMSE at 150 s, {routes}", curve[150 // LEG_S], "")
        yield Measure(f"RMSE from 300 s on, {routes}", curve[300 // LEG_S :].mean(), "")

    with plot(options.out_dir / "risk-search.png", columns=3) as (left, *others):
        for name in (*ROUTES, "no travel", "suggested, with --fit"):
            left.plot(np.arange(len(curves[name])) * LEG_S, curves[name], label=name)
        left.plot([150, 450], [0.18, 0.15], "kx", label="the paper, on another scene")
        left.set(title="The map's RMSE", xlabel="s", ylim=(0, 0.7))
        left.legend()
        for axes, prior in zip(others, (False, True), strict=True):
            for routes in ROUTES:
                axes.ecdf(np.ravel([run.found_s for run in runs[routes, prior]]))
            title = f"Share of targets found, {'with a' if prior else 'no'} prior"
            axes.set(title=title, xlabel="s", xlim=(0, 600))


def decay_and_calibration(options: Options) -> Iterator[Measure]:
    """Targets come and go, in 5% of cells, so that the world forgets with a half-life of 300 s."""
    from vedette.bench.plots import plot

    half_lives_s, seconds, share = (10, 30, 100, 300, 1000, 3000, 30_000), 1800, 0.05
    maps: dict[int, list[Array]] = {half_life_s: [] for half_life_s in half_lives_s}
    truths, fits = [], []
    for seed in range(10 if options.full else 2):
        rng = np.random.default_rng(seed)
        team = _Team(_site(half_life_s=3000), "random", rng)  # wrong, for the fit to mend
        readers = {h: _Team(_site(prior=share, half_life_s=h), "suggested", rng) for h in maps}
        world = rng.random((seconds + 1, team.grid.size)) < share
        for second in range(seconds):
            kept = rng.random(team.grid.size) < 0.5 ** (1 / 300)
            world[second + 1, kept] = world[second, kept]
        so_far = []
        while team.time_s < seconds:
            reports, _ = team.fly(lambda time_s, cells, w=world: w[time_s.astype(int), cells])  # type: ignore[misc]
            truths.append(world[team.time_s])
            for half_life_s, reader in readers.items():
                maps[half_life_s].append(reader.read(reports))
            so_far.append(reports)
        fits.append(
            fit(team.grid, team.judge.evidence(np.sort(np.concatenate(so_far), order="time_ns")))
        )
    truth = np.ravel(truths)
    errors = [float(np.sqrt(np.mean((np.ravel(maps[h]) - truth) ** 2))) for h in half_lives_s]
    for half_life_s, error in zip(half_lives_s, errors, strict=True):
        yield Measure(f"a changing world: RMSE with half_life_s {half_life_s:,}", error, "")
    yield Measure("  --fit's prior (0.05)", float(np.mean([each.prior for each in fits])), "")
    yield Measure("  --fit's half-life (300)", float(np.mean([f.half_life_s for f in fits])), "s")
    risk = np.ravel(maps[300])
    bins = np.minimum(risk * 10, 9).astype(int)
    counts, said, seen = (np.bincount(bins, weights, 10) for weights in (None, risk, truth))
    yield Measure("calibration: mean gap over ten bins", abs(said - seen).sum() / len(risk), "")
    yield Measure("calibration: worst bin's gap", (abs(said - seen) / counts).max(), "")

    with plot(options.out_dir / "risk-decay.png", columns=2) as (left, right):
        left.semilogx(half_lives_s, errors, "o-")
        left.set(title="RMSE in a world that halves in 300 s", xlabel="half_life_s")
        right.plot([0, 1], [0, 1], "k:")
        right.plot(said / counts, seen / counts, "o-")
        right.set(title="Calibration", xlabel="risk", ylabel="share of cells with a target")
