"""Reads and writes the site file, with the checks that span more than one of its sections."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from vedette.errors import InputError, suggestion
from vedette.site.feeds import ENTRY_POINTS, FORMATS, usual_format
from vedette.site.model import Origin, Site
from vedette.site.risk import check_scouts
from vedette.site.sensor import Sensor
from vedette.site.slips import FARTHEST_M, SURE_M, how_far, slip_in
from vedette.site.zone import Zone
from vedette.yamlfile import CURLY, Location, Model, Problem, entries, load_model

MAX_SENSORS = 32_767  # rows name a sensor in 16 bits
_GEODETIC = ("lat_deg", "lon_deg", "height_m")

log = logging.getLogger(__name__)


class _Dumper(yaml.SafeDumper):
    """Quotes a name that is itself in curly quotes, or loading would take those off."""


_Dumper.add_implicit_resolver("!curly", CURLY, None)


def load_site(path: Path | str) -> Site:
    """Raises `InputError` with every problem and its line. Zone files are read in."""
    site_dir = Path(path).parent
    from_files: dict[int, list[Zone]] = {}

    def read_zone_files(data: dict[str, Any]) -> Iterator[Problem]:
        files = [(i, given) for i, given in entries(data, "zones") if given.get("file") is not None]
        if not files or not (origin := _valid(Origin, data.get("origin"))):
            return
        from vedette.zones.files import Room, read_zone_file

        room = Room.of_a_site()
        for index, given in files:
            if not (entry := _valid(Zone, given)):
                continue
            if entry.geoid_separation_m is None:
                entry = entry.model_copy(update={"geoid_separation_m": origin.geoid_separation_m})
            try:
                file = site_dir / str(entry.file)
                from_files[index] = read_zone_file(entry, file, origin.frame, room)
            except InputError as error:
                yield from ((("zones", index, "file"), line) for line in str(error).splitlines())
            except OSError as error:
                yield ("zones", index, "file"), f"{error.filename}: {error.strerror}"

    site = load_model(Path(path), Site, [*SITE_CHECKS, read_zone_files])
    zones = [zone for i, entry in enumerate(site.zones) for zone in from_files.get(i, [entry])]
    return site.model_copy(update={"zones": tuple(zones)})


def load_site_of(path: Path, node_id: str) -> Site:
    """A site that must have this node."""
    site = load_site(path)
    if node_id not in site.neighbours:
        hint = suggestion(node_id, site.neighbours) or f"; it has {', '.join(site.neighbours)}"
        raise InputError(f"{path}: no node is called {node_id!r}{hint}")
    return site


def dump_site(site: Site) -> str:
    """YAML that loads as an equal site."""
    data = site_data(site)
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def site_data(site: Site) -> dict[str, Any]:
    """The keys that were set, and no others."""
    data = site.model_dump(mode="json", by_alias=True, exclude_unset=True)
    for node in data["nodes"]:
        for sensor in node.get("sensors", ()):
            for key in _GEODETIC:
                sensor.pop(key, None)  # loading made them into position_m
        if not node.get("sensors"):
            node.pop("sensors", None)
    return data


def _valid(model: type[Model], given: Any) -> Model | None:
    """The site's own model reports why not."""
    try:
        return model.model_validate(given)
    except ValidationError:
        return None


def _word(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int | float) else None


def _sensors(data: dict[str, Any]) -> Iterator[tuple[Location, dict[str, Any]]]:
    for n, node in entries(data, "nodes"):
        for s, sensor in entries(node, "sensors"):
            yield ("nodes", n, "sensors", s), sensor


def _unique(data: dict[str, Any]) -> Iterator[Problem]:
    nodes: list[tuple[Location, Any]] = [(("nodes", n), node) for n, node in entries(data, "nodes")]
    sensors = list(_sensors(data))
    for what, key, things in (
        ("node", "id", nodes),
        ("node", "address", nodes),
        ("sensor", "id", sensors),
    ):
        # Case is folded because tables match ids in any case, and some disks name keys so.
        seen: set[str] = set()
        for location, thing in things:
            if (word := _word(thing.get(key))) is not None:
                if word.casefold() in seen:
                    yield (*location, key), f"duplicate {key}: another {what} has {word!r}"
                seen.add(word.casefold())
    if len(sensors) > MAX_SENSORS:
        yield ("nodes",), f"more than the limit of {MAX_SENSORS:,} sensors"


def _placed(data: dict[str, Any]) -> Iterator[Problem]:
    origin = _valid(Origin, data.get("origin"))
    for location, sensor in _sensors(data):
        lacking = [key for key in _GEODETIC if sensor.get(key) is None]
        geodetic = len(lacking) < len(_GEODETIC)
        if sensor.get("position_m") is not None:
            if geodetic:
                yield location, "has two places; give position_m or latitude, not both"
        elif not geodetic:
            yield location, "has no place; give position_m, or lat_deg, lon_deg and height_m"
        elif lacking:
            yield location, f"has half a place; add {' and '.join(lacking)}"
        elif origin and (place := _valid(Origin, {key: sensor[key] for key in _GEODETIC})):
            away_m, mend = slip_in(place.lat_deg, place.lon_deg, origin.frame)
            if away_m <= FARTHEST_M and (not mend or _reaches(sensor, away_m)):
                continue
            text = f"{how_far(away_m)}; {mend or 'check its place'}, and the origin's"
            text += ". If both are right, give position_m"
            if away_m > SURE_M:
                yield location, text
            else:
                log.warning("Sensor %s %s.", sensor.get("id"), text)


def _reaches(given: dict[str, Any], away_m: float) -> bool:
    sensor = _valid(Sensor, given)
    return sensor is not None and sensor.max_range_m >= away_m


def _senders(data: dict[str, Any]) -> Iterator[Problem]:
    known = [word for _, node in entries(data, "nodes") if (word := _word(node.get("id")))]
    alerts = data.get("alerts")
    for index, output in entries(alerts, "outputs") if isinstance(alerts, dict) else ():
        listed = output.get("nodes")
        for at, name in enumerate(map(_word, listed) if isinstance(listed, list) else ()):
            if name is not None and name not in known:
                location = ("alerts", "outputs", index, "nodes", at)
                yield location, f"no node is called {name!r}{suggestion(name, known)}"


def _linked(data: dict[str, Any]) -> Iterator[Problem]:
    nodes = [(n, node, _word(node.get("id"))) for n, node in entries(data, "nodes")]
    links: dict[str | None, set[str | None]] = {node_id: set() for _, _, node_id in nodes}
    sound = None not in links
    for n, node, node_id in nodes:
        listed = node.get("neighbours") or []
        sound &= isinstance(listed, list)
        for index, other in enumerate(map(_word, listed) if isinstance(listed, list) else ()):
            if other in links:
                links[node_id].add(other)
                links[other].add(node_id)
            elif other is not None:
                sound = False
                hint = suggestion(other, filter(None, links))
                yield ("nodes", n, "neighbours", index), f"no node is called {other!r}{hint}"
    # A misspelt link would show as a split too, and mending the one mends the other.
    if not sound or not any(links.values()):
        return
    reached: set[str | None] = set()
    for n, _, node_id in nodes:
        if node_id in reached:
            continue
        if reached:
            text = f"the mesh is not connected: no links lead from {node_id!r} to {nodes[0][2]!r}"
            yield ("nodes", n), text
        frontier = {node_id}
        while frontier:
            reached |= frontier
            frontier = {other for near in frontier for other in links[near]} - reached


def _fed(data: dict[str, Any]) -> Iterator[Problem]:
    origin = data.get("origin")
    levelled = isinstance(origin, dict) and origin.get("geoid_separation_m") is not None
    for location, sensor in _sensors(data):
        if not isinstance(given := sensor.get("feed"), dict) or not _word(given.get("format")):
            continue
        name, location = usual_format(str(given["format"])), (*location, "feed", "format")
        if name not in FORMATS:
            from importlib.metadata import entry_points

            if name not in (known := [*FORMATS, *entry_points(group=ENTRY_POINTS).names]):
                hint = suggestion(name, known) or f"; the formats are {', '.join(known)}"
                yield location, f"no format is called {name[:60]!r}{hint}"
        elif str(sensor.get("kind")).lower() not in FORMATS[name].kinds:
            yield location, f"{name} is for a sensor of kind {' or '.join(FORMATS[name].kinds)}"
        elif name == "mavlink" and not levelled:
            text = "gives heights above sea level, so `origin` needs geoid_separation_m"
            yield location, f"{name} {text}: sea level's height above the ellipsoid"


SITE_CHECKS = (_unique, _placed, _linked, _senders, _fed, check_scouts)
