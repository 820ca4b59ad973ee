"""Finds and reads a scenario, and the site and recordings that it names."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from vedette.errors import InputError, suggestion
from vedette.messages.base import SECOND_NS
from vedette.sim import scenario_checks
from vedette.sim.built_in import BUILT_IN, FOLDER
from vedette.sim.flights import Recorded
from vedette.sim.ring import build_ring
from vedette.sim.scenario import MAX_RING_NODES, Scenario
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.tables.paths import read_truth
from vedette.yamlfile import Location, Problem, load_model

Loaded = TypeVar("Loaded")


class Setting(NamedTuple):
    scenario: Scenario
    site: Site
    recordings: dict[str, Recorded]  # by the name that the scenario gives
    source: str  # what messages call it


def load_scenario(name_or_path: str | Path) -> Scenario:
    """For code that alters a scenario, with `model_copy`, before simulating it."""
    return load_model(_find(name_or_path), Scenario)


def load_setting(
    source: str | Path | Scenario, nodes: int | None, random: np.random.Generator
) -> Setting:
    """A scenario that came from no file has its own files looked for in the working folder."""
    path = None if isinstance(source, Scenario) else _find(source)
    scenario = source if isinstance(source, Scenario) else load_scenario(source)
    folder, name = (path.parent, str(source)) if path else (Path(), "scenario")
    problems: list[Problem] = []

    def read(location: Location, reader: Callable[[Path], Loaded], file: str) -> Loaded | None:
        try:
            return reader(folder / file)
        except InputError as error:
            problems.extend((location, line) for line in str(error).splitlines())
        except OSError as error:
            problems.append((location, f"{error.filename}: {error.strerror}"))
        return None

    if nodes is not None and (scenario.site or not 1 <= nodes <= MAX_RING_NODES):
        raise InputError(f"{name}: only a ring takes a number of nodes, from 1 to {MAX_RING_NODES}")
    site: Site | None
    if scenario.site:
        site = read(("site",), load_site, scenario.site)
    else:
        ring = scenario.ring.model_copy(update={"nodes": nodes or scenario.ring.nodes})
        site = build_ring(ring, scenario.name, random)
    recordings: dict[str, Recorded] = {}
    for index, target in enumerate(scenario.targets):
        for number, leg in enumerate(target.path):
            if leg.file and leg.file not in recordings:
                found = read(("targets", index, "path", number), _read_recorded, leg.file)
                recordings |= {} if found is None else {leg.file: found}
    problems += scenario_checks.problems(scenario, site, recordings) if site else ()
    if problems or site is None:
        raise _refusal(path, problems)
    return Setting(scenario, site, recordings, name)


def _find(name_or_path: str | Path) -> Path:
    path = Path(name_or_path)
    if path.exists() and not path.is_dir():
        return path
    if (name := str(name_or_path).casefold()) in BUILT_IN:
        return FOLDER / f"{name}.yaml"
    hint = suggestion(name, BUILT_IN) or f"; those are {', '.join(BUILT_IN)}"
    raise InputError(f"{name_or_path}: no such file, and no built-in scenario of that name{hint}")


def _read_recorded(path: Path) -> Recorded:
    truth = read_truth(path)
    if truth.tally.rejected:
        raise InputError("\n".join(truth.tally.describe(limit=5)).replace("skipped: ", ""))
    rows = np.column_stack([truth.time_ns / SECOND_NS, truth.position_m])
    return {name: rows[truth.name == index] for index, name in enumerate(truth.names)}


def _refusal(path: Path | None, problems: Iterable[Problem]) -> InputError:
    if path:
        load_model(path, Scenario, [lambda _: problems])  # raises, with the line of each
    lines = (f"scenario: {'.'.join(map(str, location))}: {text}" for location, text in problems)
    return InputError("\n".join(dict.fromkeys(lines)))
