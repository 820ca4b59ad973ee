"""An episode as arrays: where everything flies, and what the simulator expects each sensor to find.

Nothing that a policy does moves a target, so all of it is worked out once, second by second.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Records
from vedette.jit import kernel
from vedette.sensing.environment import Signature
from vedette.sim.flight_plans import Target
from vedette.sim.outlook import Outlook
from vedette.sim.simulation import fly_targets
from vedette.training.policy.worlds import DURATION_S, MAX_BIRDS, MAX_DRONES, Episode
from vedette.twin_controller import view
from vedette.twin_controller.gates import weather_problem
from vedette.zones.geometry import pack, to_prism

OBJECTS = MAX_DRONES + MAX_BIRDS
ABSENT, OUTSIDE, INSIDE = range(3)
UNTASKED = len(view.KINDS)
MISS_COSTS = (5.0, 10.0, 20.0)  # by category

SENSOR = np.dtype(
    [("node", "i8"), ("kind", "i8"), ("ranged", "?"), ("labels", "?"), ("place_m", "f8", (3,))]
    + [(name, "f8") for name in ("rate_hz", "clutter", "label_error", "error_rad", "error_m")]
)
NODE = np.dtype(
    [("frame", "f8", (6,)), ("loads", "f8", (4,)), ("reaches_m", "f8", (4,)), ("light_lux", "f8")]
)
OPTION = np.dtype(
    [("radio", "?"), ("centre_m", "f8", (2,))]
    + [(name, "f8") for name in ("reach_m", "delay_s", "success", "cost", "busy_s")]
)
SKY = np.dtype(
    [("drone", "i1", (OBJECTS,)), ("transmits", "i1", (OBJECTS,))]
    + [(name, "f8") for name in ("miss_cost", "wind_mps", "min_confidence", "min_success")]
    + [("hidden", "f8", (3,))]  # terrain, haze and rain, which only a critic is told
)


class Tables(NamedTuple):
    """Of one episode; or of many, with one more axis in front."""

    motion: NDArray[np.float32]  # [second, object, position then velocity]
    standing: NDArray[np.int8]  # [second, object]: ABSENT, OUTSIDE or INSIDE a zone
    chance: NDArray[np.float32]  # [second, object, sensor], at medium sensitivity
    sensors: Records  # a spare row has a rate of 0
    nodes: Records
    options: Records
    sky: Records


@kernel
def inside_zones(prisms: Records, edges: Array, places_m: Array) -> NDArray[np.bool_]:
    inside = np.zeros(len(places_m), np.bool_)
    for row, at in enumerate(places_m):
        for prism in prisms:
            east, north, up = to_prism(prism, edges, at[0], at[1], at[2], 0.0)
            inside[row] |= east == 0 and north == 0 and up == 0
    return inside


def tabulate(episode: Episode, sensor_rows: int) -> Tables:
    scenario, site = episode.setting.scenario, episode.setting.site
    flights = fly_targets(episode.setting, episode.seed)
    motion = np.zeros((DURATION_S + 1, OBJECTS, 6), np.float32)
    standing = np.zeros(motion.shape[:2], np.int8)
    for index, flight in enumerate(flights):
        flown = np.arange(int(np.ceil(flight.start_s)), int(flight.end_s) + 1)
        motion[flown, index] = np.hstack([flight.place_m(flown), flight.place_m(flown, 1)])
        standing[flown, index] = OUTSIDE
    second, which = standing.nonzero()
    places_m = motion[second, which, :3].astype(float)
    standing[second, which] += inside_zones(*pack(site.zones), places_m)
    signatures = np.array([flight.signature for flight in flights])
    signature = Signature(*signatures[which].T)

    chance = np.zeros((*standing.shape, sensor_rows), np.float32)
    sensors, nodes = np.zeros(sensor_rows, SENSOR), np.zeros(len(site.nodes), NODE)
    node_ids = [node.id for node in site.nodes]
    for index, stated in enumerate(site.sensors):
        outlook, offset_m = Outlook(scenario, site, stated), places_m - stated.enu_m
        if not outlook.behaviour.broadcasts_only:  # intruders broadcast no identity
            found = outlook.chance(second.astype(float), offset_m, signature)
            chance[second, which, index] = found * outlook.sees(offset_m)
        node = node_ids.index(site.sensor_nodes[index])
        kind = view.KINDS.index(stated.kind) if stated.kind in view.KINDS else UNTASKED
        sensors[index] = (node, kind, *_habits(outlook))
        if kind != UNTASKED:
            nodes["loads"][node, kind] += episode.loads[index]
    weather = scenario.weather[0]
    for row, node_id in zip(nodes, node_ids, strict=True):
        row["frame"], row["reaches_m"] = view.frame_of(site, node_id), view.reaches_m(site, node_id)
        row["light_lux"] = view.useful_lux(site, node_id, weather.light_lux)

    options = np.zeros(len(site.twin.options), OPTION)
    for index, o in enumerate(site.twin.options):
        success = 0 if weather_problem(o, weather.wind_mps, weather.light_lux) else o.success
        reach = ("radio" in o.needs, o.centre_m, o.reach_m or np.inf)
        options[index] = (*reach, o.delay_s, success, o.cost, o.busy_s)
    sky = np.zeros(1, SKY)
    sky["drone"][0, : len(flights)] = [flight.target.class_ == "drone" for flight in flights]
    sky["transmits"][0, : len(flights)] = Signature(*signatures.T).radio_duty > 0
    sky["miss_cost"], sky["wind_mps"] = MISS_COSTS[episode.category], weather.wind_mps
    sky["min_confidence"], sky["min_success"] = site.twin.min_confidence, site.twin.min_success
    sky["hidden"] = (
        episode.seed // 3 % 3 / 2,
        500 / weather.visibility_m,
        weather.rain_mm_per_h / 20,
    )
    return Tables(motion, standing, chance, sensors, nodes, options, sky)


def _habits(outlook: Outlook) -> tuple[Any, ...]:
    """The rest of a SENSOR. An episode's weather does not change, so its start stands for all."""
    sensor, behaviour, start_s = outlook.sensor, outlook.behaviour, np.zeros(1)
    measures = behaviour.measurements(sensor)
    error_deg = np.hypot(outlook.sigma_deg(start_s)[0], np.mean(behaviour.bias_azimuth_deg))
    error_m = np.hypot(sensor.sigma_range_m, np.mean(behaviour.bias_range_m))
    return (
        bool(measures & {"range", "position"}),
        "class" in measures,
        sensor.enu_m,
        sensor.rate_hz,
        outlook.clutter(start_s)[0],
        np.mean(outlook.label_error(start_s, Target.model_fields["label_error"].default)),
        0 if "position" in measures else np.radians(error_deg),
        sensor.sigma_m if "position" in measures else error_m * ("range" in measures),
    )
