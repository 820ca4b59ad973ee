"""Sites drawn at random, and what the real tracker makes of simulated flights through them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.sim.replaying import Fusion, replay
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import simulate
from vedette.site.load import dump_site
from vedette.site.model import Site

# What each node has, and what the first has besides.
KITS = {
    "cameras and microphones": (("camera", "acoustic"), ()),
    "cameras": (("camera",), ()),
    "microphones": (("acoustic",), ()),
    "narrow cameras": (("narrow", "acoustic"), ()),
    "a radar": ((), ("radar",)),
    "radars": (("radar",), ()),
    "a radar and cameras": (("camera",), ("radar",)),
    "radio bearings": (("rf",), ()),
}
ZONE_M = 80.0
SETTLE_S = 3.0  # a new track is not yet as good as the place allows


class Flown(NamedTuple):
    """One flight, at each tenth of a second, as the first node saw it."""

    time_s: Array
    place_m: Array
    miss_m: Array  # of the nearest track, on each axis; NaN if there was none
    alerts: list[tuple[float, str]]

    @property
    def settled(self) -> Any:
        held = np.isfinite(self.miss_m[:, 0])
        run = round(SETTLE_S * 10)
        return np.convolve(held, np.ones(run))[: len(held)] >= run


def draw_site(kit: str, seed: int, count: int | None = None) -> Site:
    """Uneven rings of 3 to 7 nodes, with their sensors' figures drawn too, and two buildings."""
    random = np.random.default_rng([seed, list(KITS).index(kit)])
    each, first = KITS[kit]
    few = kit in ("radars", "a radar")
    count = count or (2 if few else int(random.integers(3, 8)))
    radius_m = random.uniform(90, 220) * (2 if kit == "radio bearings" else 1)
    figures = {
        "camera": (random.uniform(0.05, 0.3), random.uniform(400, 800), random.choice([10, 20])),
        "acoustic": (random.uniform(1, 4), random.uniform(250, 450), random.choice([5, 10])),
        "radar": (random.uniform(0.5, 2), random.uniform(900, 1500), random.choice([1, 2, 4])),
        "rf": (random.uniform(2, 5), random.uniform(900, 1500), random.choice([1, 2, 5])),
    }
    nodes = []
    for index in range(count):
        azimuth = 2 * np.pi * (index + random.uniform(-0.3, 0.3)) / count
        east_m, north_m = radius_m * random.uniform(0.7, 1.3) * _towards(azimuth)
        sensors = []
        for name in (*each, *(first if index == 0 else ())):
            kind = "camera" if name == "narrow" else name
            sensor = dict(zip(("sigma_deg", "max_range_m", "rate_hz"), figures[kind], strict=True))
            if name == "narrow":
                sensor |= {"fov_deg": 110, "heading_deg": (np.degrees(azimuth) + 180) % 360}
            place_m = (east_m, north_m, random.uniform(3, 10))
            sensors.append({"id": f"n{index}-{kind}", "kind": kind, "position_m": place_m} | sensor)
        nodes.append({"id": f"n{index}", "sensors": sensors})
    corners_m = np.array([(-20, -15), (20, -15), (20, 15), (-20, 15)])
    obstacles = [
        {"polygon_m": (corners_m + at_m).tolist(), "top_m": random.uniform(15, 30)}
        for at_m in 0.4 * radius_m * _towards(random.uniform(0, 2 * np.pi, 2)).T
    ]
    return Site.model_validate(
        {
            "version": 1,
            "name": kit,
            "origin": {"lat_deg": 46.5, "lon_deg": 7.5, "height_m": 600},
            "zones": [{"name": "core", "centre_m": (0, 0), "radius_m": ZONE_M}],
            "obstacles": obstacles,
            "nodes": nodes,
        }
    )


def _towards(azimuth_rad: Any) -> Array:
    return np.array([np.sin(azimuth_rad), np.cos(azimuth_rad)])


def fly(
    site: Site,
    target: dict[str, Any],
    duration_s: float,
    seed: int,
    work_dir: Path,
    services: Collection[str],
    fusion: Fusion = "relay",
) -> Flown:
    """`target` is as in a scenario. All else is the simulator's default."""
    path = work_dir / "planned.yaml"
    path.write_text(dump_site(site), encoding="utf-8")
    given = {"version": 1, "duration_s": duration_s, "site": str(path)}
    scenario = Scenario.model_validate(given | {"targets": [{"id": "drone"} | target]})
    simulated = simulate(scenario, seed=seed)
    replayed = replay(site, simulated.observations, services=services, fusion=fusion)
    time_s = np.arange(round(duration_s * 10)) / 10
    place_m, tracks = simulated.flights[0].place_m(time_s), replayed.tracks
    step = np.rint(tracks.time_ns / SECOND_NS * 10).astype(int)
    rows = np.flatnonzero((tracks.node == 0) & (step >= 0) & (step < len(time_s)))
    offset_m = tracks.position_m[rows] - place_m[step[rows]]
    level_m = np.linalg.norm(offset_m[:, :2], axis=1)
    # Any track nearer the drone than half its range is taken to be of it, however poor.
    near = level_m < 50 + 0.5 * np.linalg.norm(place_m[step[rows]], axis=1)
    order = np.flatnonzero(near)[np.argsort(-level_m[near])]
    miss_m = np.full((len(time_s), 3), np.nan)
    miss_m[step[rows][order]] = offset_m[order]
    alerts = [(c.time_ns / SECOND_NS, str(c.level)) for c in replayed.alerts if c.track_id]
    return Flown(time_s, place_m, miss_m, alerts)
