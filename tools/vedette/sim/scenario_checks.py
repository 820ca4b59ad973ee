"""Mistakes that show only when a scenario is set beside its site and its recordings."""

from collections.abc import Iterator, Mapping

from vedette.errors import suggestion
from vedette.sim.faults import misfits
from vedette.sim.flight_plans import DAY_S
from vedette.sim.flights import Recorded, recorded_targets, shared_span_s
from vedette.sim.scenario import MEASUREMENTS, Scenario, matches
from vedette.site.model import Site
from vedette.tables.cells import MAX_TIME_S
from vedette.yamlfile import Location, Problem

MAX_TARGETS = 2000


def problems(
    scenario: Scenario, site: Site, recordings: Mapping[str, Recorded]
) -> Iterator[Problem]:
    yield from _ring(scenario)
    yield from _weather(scenario, site)
    yield from _behaviours(scenario, site)
    yield from _targets(scenario)
    yield from _recorded_legs(scenario, recordings)
    for sensor in site.sensors:
        if abs(sensor.clock_offset_s) > MAX_TIME_S - DAY_S:
            yield ("site" if scenario.site else "ring",), "a clock_offset_s is over a century"
    for location, text in misfits(scenario.network, site) if scenario.network else ():
        yield ("network", *location), text


def _ring(scenario: Scenario) -> Iterator[Problem]:
    ids = [sensor.id.casefold() for sensor in scenario.ring.sensors]
    for index, name in enumerate(ids):
        if name in ids[:index]:
            yield ("ring", "sensors", index), f"a second {name!r}; give it an id of its own"
        if len(name) > 35:
            yield ("ring", "sensors", index, "id"), "should have at most 35 characters"
    for index, zone in enumerate(scenario.ring.zones):
        if zone.file:
            yield ("ring", "zones", index, "file"), "a ring reads no zone files; use a site file"


def _unmatched(location: Location, names: tuple[str, ...], site: Site) -> Iterator[Problem]:
    for name in names:
        if not any(matches(sensor, (name,)) for sensor in site.sensors):
            known = [*site.sensor_index, *(sensor.kind for sensor in site.sensors)]
            yield location, f"no sensor has the id or kind {name!r}{suggestion(name, known)}"


def _weather(scenario: Scenario, site: Site) -> Iterator[Problem]:
    if scenario.model == "plain":
        for key in sorted(scenario.model_fields_set & {"weather", "terrain"}):
            yield (key,), "would have no effect; it needs `model: physical`"
    for index, spell in enumerate(scenario.weather):
        yield from _unmatched(("weather", index, "backlit"), spell.backlit, site)
        if index and spell.from_s <= scenario.weather[index - 1].from_s:
            yield ("weather", index), "needs a from_s later than that of the entry before"


def _behaviours(scenario: Scenario, site: Site) -> Iterator[Problem]:
    radios = [sensor.id for sensor in site.sensors if sensor.kind == "rf"]
    behaviours = {sensor.id: scenario.behaviour(sensor) for sensor in site.sensors}
    for index, entry in enumerate(scenario.sensors):
        here: Location = ("sensors", index)
        yield from _unmatched((*here, "match"), entry.match, site)
        if (name := entry.reference_id) and name not in radios:
            text = f"no rf sensor is called {name!r}{suggestion(name, radios)}"
            yield (*here, "reference_id"), text
            continue
        if entry.measures is None and not entry.reference_id:
            continue
        for sensor in (sensor for sensor in site.sensors if matches(sensor, entry.match)):
            behaviour = behaviours[sensor.id]
            measures = behaviour.measurements(sensor)
            if unable := sorted(map(str, measures - set(MEASUREMENTS[sensor.kind]))):
                yield here, f"{sensor.kind} sensors cannot measure {unable[0]}; narrow `match`"
            elif not measures & {"azimuth", "tdoa", "position"}:
                yield here, "measures must include azimuth, tdoa or position"
            elif "elevation" in measures and "azimuth" not in measures:
                yield here, "measures has elevation without azimuth"
            elif "tdoa" in measures and not behaviour.reference_id:
                yield here, "a time difference needs reference_id"


def _targets(scenario: Scenario) -> Iterator[Problem]:
    if sum(target.count for target in scenario.targets) > MAX_TARGETS:
        yield ("targets",), f"more than the limit of {MAX_TARGETS:,} targets"
        return
    taken: set[str] = set()
    for index, target in enumerate(scenario.targets):
        ids = {(target.id + suffix).casefold() for suffix in target.suffixes}
        if ids & taken:
            yield ("targets", index, "id"), f"another target is called {min(ids & taken)!r}"
        taken |= ids
        if target.start_s[1] >= scenario.duration_s:
            yield ("targets", index, "start_s"), "must be before the scenario's duration_s"


def _recorded_legs(scenario: Scenario, recordings: Mapping[str, Recorded]) -> Iterator[Problem]:
    for index, target in enumerate(scenario.targets):
        for number, leg in enumerate(target.path):
            if leg.file is None or leg.file not in recordings:
                continue
            here: Location = ("targets", index, "path", number)
            recording = recordings[leg.file]
            if (name := leg.target_id) and name not in recording:
                yield here, f"{leg.file} has no target {name!r}{suggestion(name, recording)}"
            elif len(recording) < target.flock:
                yield here, f"{leg.file} has {len(recording)} targets, and {target.flock} must fly"
            else:
                first_s, last_s = shared_span_s(recorded_targets(leg, recording, target.flock))
                if last_s - first_s <= leg.skip_s[1]:
                    text = (
                        f"nothing is left to fly: {leg.file} lasts {max(last_s - first_s, 0):g} s"
                    )
                    yield here, text
