"""Puts a site's plan together: maps, approaches, other conditions, losses and one more node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from vedette.arrays import Array
from vedette.errors import InputError, suggestion
from vedette.site.model import Site
from vedette.site.zone import Zone
from vedette.survey import ground, siting, watch
from vedette.survey.rating import Course, Intruder, Rating
from vedette.survey.watch import Conditions

USUAL_HEIGHT_M, LOW_HEIGHT_M = 60.0, 15.0
LEAST_TRACKED = 0.5  # below this chance of a track, there is no error to speak of
WEATHER = {
    "At night (1 lux)": {"light_lux": 1.0},
    "In fog (200 m)": {"visibility_m": 200.0},
    "In heavy rain (20 mm/h)": {"rain_mm_per_h": 20.0},
    "In wind (12 m/s)": {"wind_mps": 12.0},
}


class Coverage(NamedTuple):
    """At each of some places. Errors are RMS, and NaN where there is no track or no height."""

    places_m: Array
    p_detect: Array
    p_track: Array
    error_m: Array
    level_error_m: Array
    weaving_error_m: Array
    weaving_level_error_m: Array


class Map(NamedTuple):
    grid: ground.Grid
    coverage: Coverage


@dataclass(frozen=True)
class Plan:
    site: Site
    intruder: Intruder
    zones: list[Zone]  # those in reach
    course: Course
    rating: Rating
    near: Map  # the watched area
    wide: Map  # all that the sensors reach; `near` itself if that is little more
    otherwise: dict[str, Rating]  # in other conditions
    losses: list[siting.Loss]  # the worst first
    addition: siting.Addition
    notes: list[str]


def coverage(site: Site, places_m: Array, conditions: Conditions) -> Coverage:
    sums = watch.sums_of(site, site.sensors, places_m, conditions)
    p_track = watch.track_chance(sums)
    held, errors_m = p_track >= LEAST_TRACKED, np.full((4, len(places_m)), np.nan)
    errors_m[:, held] = np.concatenate(watch.errors_m(sums[held], watch.STEADY, watch.WEAVING))
    return Coverage(places_m, watch.detection_chance(sums), p_track, *errors_m)


def ground_m(site: Site) -> float:
    """The ten metres at or under the lowest sensor."""
    return 10.0 * (min((sensor.enu_m[2] for sensor in site.sensors), default=0) // 10)


def plan(
    site: Site,
    intruder: Intruder,
    *,
    cell_m: float | None = None,
    like: str | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Plan:
    """The site must have a sensor that `watches`."""
    notes = []
    watching = list(filter(watch.watches, site.sensors))
    if listeners := [sensor.id for sensor in watching if not intruder.conditions.counts(sensor)]:
        if len(listeners) == len(watching):
            intruder = _under(intruder, broadcasting=True)
            notes.append(
                "Every sensor reports positions, so the drone is taken to broadcast its own."
            )
        else:
            notes.append(
                f"Left out, since an intruder need not broadcast its position: {_some(listeners)}. "
                "To count them, give --broadcasting."
            )
    equipped = {node.id: node for node in site.nodes if node.sensors}
    if like is not None and like not in equipped:
        raise InputError(
            f"--like: no node with sensors is called {like!r}{suggestion(like, equipped)}"
        )
    model = equipped[like] if like else siting.usual_node(site, intruder.conditions.counts)
    zones = ground.zones_in_reach(site, site.sensors)
    notes += _zone_notes(site, zones)

    progress("Mapping")
    course = Course(site, zones, intruder)
    places = shapely.MultiPoint([sensor.enu_m[:2] for sensor in site.sensors])
    near_bounds = course.area.union(places).buffer(course.margin_m / 10).bounds
    near = _map(site, intruder, ground.grid_over(near_bounds, cell_m))
    whole = course.sums(site.sensors)
    if not (rating := course.rate(whole)).tracked:
        notes.append(
            "Nothing is tracked. A track needs a sensor that gives a range or a position, "
            "or bearings from two masts, within reach of a drone at this height."
        )
    progress("Trying other conditions")
    otherwise = {}
    for name, other in _others(site, intruder):
        its = Course(site, zones, other)
        otherwise[name] = its.rate(its.sums(site.sensors))
    losses = []
    for loss in siting.losses(site, course, whole):
        progress(f"Trying without {loss.node_id}")
        losses.append(loss)
    progress("Placing one more node")
    rough = Course(site, zones, intruder, rough=True)
    return Plan(
        site,
        intruder,
        zones,
        course,
        rating,
        near,
        _wide_map(site, intruder, near),
        otherwise,
        sorted(losses, key=lambda loss: loss.rating.score),
        siting.best_addition(site, zones, model, rough, course),
        notes,
    )


def _map(site: Site, intruder: Intruder, grid: ground.Grid) -> Map:
    return Map(grid, coverage(site, grid.places_m(intruder.up_m), intruder.conditions))


def _wide_map(site: Site, intruder: Intruder, near: Map) -> Map:
    """A rough look finds how far the sensors reach."""
    sensors = list(filter(intruder.conditions.counts, site.sensors))
    places_m = np.array([sensor.enu_m[:2] for sensor in sensors])
    reach_m = ground.REACH * np.array([[sensor.max_range_m] for sensor in sensors])
    bounds_m = (places_m - reach_m).min(axis=0), (places_m + reach_m).max(axis=0)
    grid, rough = _map(site, intruder, ground.grid_over(bounds_m, across=40))
    inner_m = near.coverage.places_m[[0, -1], :2]
    seen_m = rough.places_m[(rough.p_track >= 0.1) | (rough.p_detect >= 0.5), :2]
    seen_m = np.vstack([seen_m - grid.cell_m, seen_m + grid.cell_m, inner_m])
    if np.ptp(seen_m, axis=0).max() < 1.1 * np.ptp(inner_m, axis=0).max():
        return near
    return _map(site, intruder, ground.grid_over([seen_m.min(axis=0), seen_m.max(axis=0)]))


def _under(intruder: Intruder, **changes: object) -> Intruder:
    return replace(intruder, conditions=replace(intruder.conditions, **changes))  # type: ignore[arg-type]


def _others(site: Site, intruder: Intruder) -> Iterator[tuple[str, Intruder]]:
    conditions = intruder.conditions
    for name, weather in WEATHER.items():
        yield name, _under(intruder, environment=conditions.environment._replace(**weather))  # type: ignore[arg-type]
    if (low_m := ground_m(site) + LOW_HEIGHT_M) < intruder.up_m:
        yield f"Flying low ({low_m:g} m up)", replace(intruder, up_m=low_m)
    if any(sensor.kind == "rf" for sensor in site.sensors):
        silent = conditions.signature._replace(radio_duty=0.0)
        yield "With its radio off", _under(intruder, signature=silent, broadcasting=False)
    if not all(map(conditions.counts, filter(watch.watches, site.sensors))):
        yield "Broadcasting its position", _under(intruder, broadcasting=True)


def _zone_notes(site: Site, zones: list[Zone]) -> Iterator[str]:
    kept = set(map(id, zones))
    if beyond := [zone.name for zone in site.zones if id(zone) not in kept]:
        yield f"Beyond every sensor's reach, and left out of the figures: {_some(beyond)}."
    if not site.zones:
        yield "The site has no zones, so approaches are to the ground among its sensors."
    if unflown := [zone.name for zone in zones[ground.MAX_APPROACHED :]]:
        yield f"Approaches are flown to {ground.MAX_APPROACHED} zones, and not to {_some(unflown)}."


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
