"""Turns a scenario and a seed into a site, what its sensors report, and the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from vedette.arrays import Ints, Records
from vedette.errors import InputError
from vedette.messages.sensing import CONDITION, OBSERVATION
from vedette.sim.faults import Faults
from vedette.sim.flights import Flight, fly
from vedette.sim.observing import SimulatedSensor
from vedette.sim.outlook import Outlook
from vedette.sim.scenario import Scenario
from vedette.sim.scenario_files import Setting, load_setting
from vedette.site.load import dump_site
from vedette.site.model import Site
from vedette.tables.observations import Recording, write_observations
from vedette.tables.paths import Paths, make_truth, write_truth
from vedette.tables.rules import clock_offsets_ns
from vedette.tables.table import Tally, sort_distinct
from vedette.tables.writer import TableWriter, text_cell

MAX_ROWS = 12_000_000
MAX_FLYING_S = 250_000
MAX_OBSTACLES = 100  # as in a site file

# Each part has its own random stream, so adding a target leaves the layout and the others alone.
_LAYOUT, _TARGET, _SENSOR = range(3)


@dataclass(frozen=True)
class Simulated:
    site: Site
    observations: Recording
    truth: Paths
    faults: Faults | None
    flights: Sequence[Flight]  # in the order of `truth.names`
    # For reference trackers only: each observation's index in `flights`, or -1.
    true_target: Ints

    def write(self, out_dir: Path | str) -> None:
        out = Path(out_dir)
        out.mkdir(parents=True, exist_ok=True)
        with TableWriter(out / "targets.csv", ["target_id", "class", "friendly"]) as writer:
            writer.write(
                [text_cell(f.id), f.target.class_, str(int(f.target.friendly))]
                for f in self.flights
            )
        (out / "site.yaml").write_text(dump_site(self.site), encoding="utf-8")
        write_observations(out / "observations.csv", self.site, self.observations)
        write_truth(out / "truth.csv", self.truth)
        # Always written, so that an earlier run's faults cannot pass for this one's.
        faults = (self.faults or Faults()).model_dump(mode="json", exclude_none=True)
        (out / "faults.yaml").write_text(yaml.safe_dump(faults, sort_keys=False), encoding="utf-8")


def simulate(
    scenario: str | Path | Scenario,
    out_dir: Path | str | None = None,
    *,
    seed: int = 0,
    nodes: int | None = None,
) -> Simulated:
    """`scenario` may be a file or a built-in name. `nodes` overrides the size of its ring."""
    setting = load_setting(scenario, nodes, np.random.default_rng([seed, _LAYOUT]))
    if out_dir is not None:
        folder = Path() if isinstance(scenario, Scenario) else Path(scenario).parent
        named = setting.scenario.site
        _spare_others_files(Path(out_dir), folder / named if named else None)
    simulated = simulate_setting(setting, seed)
    if out_dir is not None:
        simulated.write(out_dir)
    return simulated


def simulate_setting(setting: Setting, seed: int) -> Simulated:
    setting = setting._replace(site=_with_obstacles(setting))
    flights = fly_targets(setting, seed)
    _check_size(setting, flights)
    observations, true_target = _observations(setting, flights, seed)
    truth = _truth(flights, setting.scenario.truth_hz)
    faults = setting.scenario.network
    return Simulated(setting.site, observations, truth, faults, flights, true_target)


def _with_obstacles(setting: Setting) -> Site:
    """A scenario's obstacles join the site's, so that the written site has them."""
    obstacles = tuple(dict.fromkeys([*setting.site.obstacles, *setting.scenario.obstacles]))
    if len(obstacles) > MAX_OBSTACLES:
        raise InputError(
            f"{setting.source}: obstacles: with the site's, they are over the limit of "
            f"{MAX_OBSTACLES}"
        )
    return setting.site.model_copy(update={"obstacles": obstacles}) if obstacles else setting.site


def _spare_others_files(out: Path, site_path: Path | None) -> None:
    """Only an earlier simulation's files are replaced, and never the site that this one reads."""
    simulated = (out / "targets.csv").exists()
    for path in (out / name for name in ("site.yaml", "observations.csv", "truth.csv")):
        if path.exists() and (not simulated or (site_path and path.samefile(site_path))):
            raise InputError(f"{path}: the output would overwrite it; choose another folder")


def fly_targets(setting: Setting, seed: int) -> list[Flight]:
    def limit(flying_s: float) -> None:
        if flying_s > MAX_FLYING_S:
            raise InputError(
                f"{setting.source}: targets: together they fly for over the limit of "
                f"{MAX_FLYING_S:,} s; have fewer, or end them with for_s or end_s"
            )

    scenario, flights, flown_s = setting.scenario, [], 0.0
    limit(sum(target.surely_flying_s(scenario.duration_s) for target in scenario.targets))
    for index, target in enumerate(scenario.targets):
        for flight in fly(target, scenario.duration_s, [seed, _TARGET, index], setting.recordings):
            flights.append(flight)
            limit(flown_s := flown_s + flight.end_s - flight.start_s)
    return sorted(flights, key=lambda flight: flight.id)


def _check_size(setting: Setting, flights: Sequence[Flight]) -> None:
    scenario = setting.scenario
    flying_s = sum(flight.end_s - flight.start_s for flight in flights)
    rows = flying_s * scenario.truth_hz
    changes_s = np.array([0.0, *(spell.from_s for spell in scenario.weather)])
    for sensor in setting.site.sensors:
        per_scan = max(1, Outlook(scenario, setting.site, sensor).clutter(changes_s).max())
        rows += sensor.rate_hz * (flying_s + scenario.duration_s * per_scan)
        if rows > MAX_ROWS:
            raise InputError(
                f"{setting.source}: it could make over the limit of {MAX_ROWS:,} rows; "
                "lower duration_s, rate_hz, the clutter, or the number of targets or nodes"
            )


def _observations(setting: Setting, flights: Sequence[Flight], seed: int) -> tuple[Recording, Ints]:
    site, none = setting.site, np.zeros(0, np.int64)
    parts = [(np.zeros(0, OBSERVATION), none, none, np.zeros(0, CONDITION))]
    for index in range(len(site.sensors)):
        random = np.random.default_rng([seed, _SENSOR, index])
        sensor = SimulatedSensor(setting.scenario, site, index, flights, random)
        rows, targets = sensor.observe()
        parts.append((rows, targets, sensor.identities(targets), sensor.conditions()))
    rows, targets, named, conditions = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    order = _reading_order(site, rows, "sensor")
    named = named[order]
    identities = {int(row): str(flights[named[row]].identity) for row in np.flatnonzero(named >= 0)}
    conditions = conditions[_reading_order(site, conditions)]
    tally = Tally(setting.source, read=len(order) + len(conditions))
    return Recording(rows.take(order), identities, None, conditions, tally), targets[order]


def _reading_order(site: Site, rows: Records, *leading: str) -> Ints:
    """As the table's reader sorts. Within a scan that is by content, so it betrays no target."""
    site_ns = rows["time_ns"] + clock_offsets_ns(site)[rows["sensor"]]
    keys = [site_ns, *(rows[name] for name in (*leading, *(rows.dtype.names or ())))]
    order, repeats = sort_distinct(keys, np.ones(len(rows), bool))
    return order[~repeats]


def _truth(flights: Sequence[Flight], rate_hz: float) -> Paths:
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 3)))]
    for index, flight in enumerate(flights):
        time_s = np.arange(np.ceil(flight.start_s * rate_hz), flight.end_s * rate_hz) / rate_hz
        time_ns = np.rint(time_s * 1e6).astype(np.int64) * 1000
        parts.append((time_ns, np.full(len(time_s), index), flight.place_m(time_s).round(4)))
    time_ns, target, place_m = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(time_ns, kind="stable")
    return make_truth(time_ns[order], target[order], [f.id for f in flights], place_m[order])
