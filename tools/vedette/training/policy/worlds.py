"""The sites that a policy is trained on, and the scenarios drawn for them.

An episode is an ordinary scenario of the simulator, so the full simulator can fly the same one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.sensing.environment import TERRAINS, TerrainName
from vedette.sim import scenario_checks
from vedette.sim.ring import build_ring
from vedette.sim.scenario import MEASUREMENTS, Behaviour, Ring, Scenario
from vedette.sim.scenario_files import Setting
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.site.twin import Option, TwinSettings
from vedette.twin_controller.view import KINDS
from vedette.yamlfile import load_model
from vedette.zones.geometry import pack

DURATION_S = 300
CATEGORIES = ("I", "II", "III")
TERRAIN_NAMES: tuple[TerrainName, ...] = tuple(TERRAINS)
MAX_DRONES, MAX_BIRDS = 5, 3
MAX_NODES, MAX_SENSORS = 32, 128
RELATIVE_LOADS = {"radar": 0.6, "camera": 1.0, "rf": 0.3, "acoustic": 0.2}
DEMAND = (1.2, 3.0)  # what a node's detectors would need at share 1, over what it has
KMH = 1 / 3.6

# Abstract rows. Reach is for a geofence of 2 km, and is scaled with the site's.
_OPTIONS = (
    Option(name="A", reach_m=2500, delay_s=2, needs=("radio",), success=0.85, cost=0.3, busy_s=10),
    Option(name="B", delay_s=5, success=0.7, cost=0.5, busy_s=10),
    Option(
        name="C",
        reach_m=1000,
        delay_s=15,
        needs=("light", "calm"),
        success=0.9,
        cost=0.6,
        busy_s=30,
    ),
    Option(name="D", reach_m=1500, delay_s=8, success=0.95, cost=1, busy_s=30),
)


@dataclass(frozen=True, eq=False)
class World:
    site: Site
    sensors: tuple[Behaviour, ...]
    centre_m: Array  # these two are a circle round all its zones
    radius_m: float
    calibrated: bool = True  # else each sensor has one chance out to its range, in any weather


class _Fitted(Scenario):
    """What `vedette fit` writes: a scenario that has only `version` and `sensors`."""

    duration_s: float = DURATION_S


class Episode(NamedTuple):
    setting: Setting
    seed: int
    category: int
    loads: Array  # of each sensor, over what its node has
    world: World


def world_of(site: Site, sensors: Sequence[Behaviour] = (), source: str = "site") -> World:
    if not site.zones:
        raise InputError(f"{source}: zones: training needs a zone for drones to fly at")
    if not any(sensor.kind in KINDS for sensor in site.sensors):
        raise InputError(f"{source}: training needs a sensor to task: {', '.join(KINDS)}")
    if len(site.nodes) > MAX_NODES or len(site.sensors) > MAX_SENSORS:
        raise InputError(
            f"{source}: training takes at most {MAX_NODES} nodes and {MAX_SENSORS} sensors"
        )
    prisms, _ = pack(site.zones)
    centres_m = np.column_stack([prisms["east_m"], prisms["north_m"]])
    centre_m = centres_m[np.lexsort((prisms["radius_m"], prisms["priority"]))[-1]]
    radius_m = float((np.linalg.norm(centres_m - centre_m, axis=1) + prisms["radius_m"]).max())
    options = [
        option.model_copy(
            update={
                "centre_m": tuple(centre_m.tolist()),
                "reach_m": option.reach_m and option.reach_m * radius_m / 2000,
            }
        )
        for option in _OPTIONS
    ]
    twin = TwinSettings(options=options, cores=1, max_sensitivity="high")
    return World(site.model_copy(update={"twin": twin}), tuple(sensors), centre_m, radius_m)


def load_world(site_path: Path, sensors_path: Path | None) -> World:
    site = load_site(site_path)
    if sensors_path is None:
        return world_of(site, source=str(site_path))
    fitted = load_model(sensors_path, _Fitted)
    if problems := list(scenario_checks.problems(fitted, site, {})):
        load_model(sensors_path, _Fitted, [lambda _: problems])  # raises, with the line of each
    return world_of(site, fitted.sensors, str(site_path))


def airspace(nodes: int = 4) -> World:
    """5 km square, with a geofence of 2 km. Every other camera is thermal."""
    sensors = [
        {"kind": "radar", "max_range_m": 1500, "rate_hz": 10},
        {"kind": "camera", "max_range_m": 800, "rate_hz": 10},
        {"kind": "rf", "max_range_m": 1500, "rate_hz": 5},
        {"kind": "acoustic", "max_range_m": 200, "rate_hz": 5},
    ]
    data = _ring(nodes, 1000, 2000, sensors).model_dump(exclude_unset=True)
    for node in data["nodes"][1::2]:
        node["sensors"][1]["band"] = "thermal"
    usual = MEASUREMENTS["radar"][: MEASUREMENTS["radar"].index(None)]
    radar = Behaviour(match="radar", measures=(*usual, "class"), clutter_per_scan=0.2)
    return world_of(Site.model_validate(data), [radar])


def yard(nodes: int = 4) -> World:
    """What most nodes really have: a camera and microphones, at their defaults."""
    return world_of(_ring(nodes, 150, 300, [{"kind": "camera"}, {"kind": "acoustic"}]))


def _ring(nodes: int, ring_m: float, zone_m: float, sensors: list[dict[str, Any]]) -> Site:
    zone = {"name": "geofence", "centre_m": (0, 0), "radius_m": zone_m, "ceiling_m": 500}
    ring = Ring(nodes=nodes, radius_m=ring_m, up_m=10, turn_deg=0, sensors=sensors, zones=[zone])
    return build_ring(ring, "Training site", np.random.default_rng(0))


def draw_episode(world: World, seed: int, stage: int = 2) -> Episode:
    """Any nine seeds in a row hold each category on each terrain.

    The curriculum's stage 0 has only category I, in good weather, and stage 1 only category II.
    """
    random = np.random.default_rng([seed, 7])
    category = seed % 3 if stage == 2 else stage
    weather = {
        "wind_mps": random.uniform(0, 40 * KMH),
        "visibility_m": random.uniform(500, 10_000),
        "rain_mm_per_h": random.choice([0.0, 2.0, 20.0]),
        "light_lux": random.choice([10_000, 10, 0.2]),
    }
    scenario = Scenario(
        version=1,
        duration_s=DURATION_S,
        model="physical" if world.calibrated else "plain",
        terrain=TERRAIN_NAMES[seed // 3 % 3],
        weather=weather if stage else {},
        sensors=world.sensors,
        targets=[*_drones(world, category, random), *_birds(world, random)],
    )
    loads = _loads(world.site, random)
    if world.calibrated:
        scenario = scenario.model_copy(update={"sensors": _varied(world.site, scenario, random)})
    return Episode(Setting(scenario, world.site, {}, "episode"), seed, category, loads, world)


def _loads(site: Site, random: np.random.Generator) -> Array:
    loads = []
    for node in site.nodes:
        own = np.array([RELATIVE_LOADS.get(sensor.kind, 0.0) for sensor in node.sensors])
        own *= random.uniform(0.7, 1.3, len(own))
        loads.append(own * random.uniform(*DEMAND) / (own.sum() or 1))
    return np.concatenate(loads)


def _varied(site: Site, scenario: Scenario, random: np.random.Generator) -> tuple[Behaviour, ...]:
    """Domain randomisation, about each sensor's fitted or stated values."""
    varied = []
    for stated in site.sensors:
        behaviour = scenario.behaviour(stated)
        sensor = behaviour.really(stated)
        reach, noise, clutter = (1 + random.uniform(-1, 1, 3) * (0.15, 0.2, 0.3)).tolist()
        changes = {
            "match": (sensor.id,),
            "max_range_m": sensor.max_range_m * reach,
            "sigma_deg": sensor.sigma_deg * noise,
            "sigma_range_m": sensor.sigma_range_m * noise,
            "clutter_per_scan": behaviour.clutter(sensor) * clutter,
        }
        varied.append(behaviour.model_copy(update=changes))
    return tuple(varied)


def _place_m(world: World, azimuth: float, range_m: float) -> Array:
    return np.asarray(world.centre_m + range_m * np.array([np.sin(azimuth), np.cos(azimuth)]))


def _height_m(world: World, random: np.random.Generator) -> float:
    ceiling_m = max(zone.ceiling_m or 500 for zone in world.site.zones)
    ground_m = min(sensor.enu_m[2] for sensor in world.site.sensors)
    top_m = min(ceiling_m - ground_m, 500, world.radius_m / 2)
    return float(ground_m + top_m * random.uniform(0.05, 0.8))


def _drones(world: World, category: int, random: np.random.Generator) -> list[dict[str, Any]]:
    """I is slow, transmits and circles. II flies straight in. III weaves in from all sides."""
    draw, centre_m = random.uniform, world.centre_m.tolist()
    count = int(random.integers(*((1, 3), (1, 4), (3, MAX_DRONES + 1))[category]))
    first_azimuth, together_s, silent = draw(0, 2 * np.pi), draw(0, 100), draw() < 0.3
    drones = []
    for index in range(count):
        azimuth = first_azimuth + 2 * np.pi * (index + draw(-0.3, 0.3)) / count
        azimuth = azimuth if category == 2 else draw(0, 2 * np.pi)
        range_m = world.radius_m + max(world.radius_m / 4, 100) * draw(0.2, 1)
        speed_mps = draw(*((10, 30), (40, 80), (30, 80))[category]) * KMH * draw(0.85, 1.15)
        leg = {"speed_mps": speed_mps, "towards_m": centre_m, "for_s": range_m / speed_mps}
        if category == 0:
            inward_s = (range_m - world.radius_m * draw(0.6, 0.9)) / speed_mps
            path = [leg | {"for_s": inward_s}, leg | {"kind": "loiter", "for_s": DURATION_S}]
        else:
            path = [leg | ({"kind": "zigzag", "period_s": draw(6, 20)} if category == 2 else {})]
        drones.append(
            {
                "id": f"drone{index}",
                "from_m": (*_place_m(world, azimuth, range_m), _height_m(world, random)),
                "start_s": together_s if category == 2 else draw(0, 100),
                "rcs_m2": 10 ** draw(-3, -1) * draw(0.75, 1.25),
                "radio_duty": 0 if category and silent else draw(0.5, 1),
                "path": path,
            }
        )
    return drones


def _birds(world: World, random: np.random.Generator) -> list[dict[str, Any]]:
    draw = random.uniform
    return [
        {
            "id": f"bird{index}",
            "class": "bird",
            "from_m": (
                *_place_m(world, draw(0, 2 * np.pi), world.radius_m * draw(0.3, 1.2)),
                _height_m(world, random),
            ),
            "start_s": draw(0, DURATION_S - 60),
            "path": {
                "kind": "zigzag",
                "speed_mps": draw(6, 16),
                "towards_m": world.centre_m.tolist(),
                "turn_deg": draw(-90, 90),
                "weave_deg": 20,
                "for_s": draw(30, 120),
            },
        }
        for index in range(random.integers(MAX_BIRDS + 1))
    ]
