"""Simulated recordings from sensors that are not mounted or timed as the site file says."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vedette.geo import signed_deg
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import Simulated, simulate
from vedette.site.load import dump_site
from vedette.site.model import Site
from vedette.survey.aligning import Alignment, align
from vedette.survey.flight_log import FlightLog

Faults = Mapping[str, Mapping[str, float]]  # by sensor and key: the truth, less what is stated

WEAVE = {"id": "drone", "path": {"kind": "zigzag"}}
TRIO = {
    "id": "trio",
    "count": 3,
    "up_m": (40, 90),
    "path": {"kind": "zigzag", "turn_deg": (-20, 20)},
}
SWARM = {"id": "swarm", "count": 8, "formation": "grid", "spacing_m": 15, "stagger_m": 5} | {
    "path": WEAVE["path"]
}
CAMERA, MICROPHONE = {"kind": "camera"}, {"kind": "acoustic"}


class Scene(NamedTuple):
    stated: Site
    simulated: Simulated  # with the true site

    def aligned(self, logged: bool) -> Alignment:
        log = FlightLog("truth", self.simulated.truth, [], True) if logged else None
        return align(self.stated, self.simulated.observations, log)

    def errors(self, alignment: Alignment) -> Iterator[tuple[str, str, float, float | None, bool]]:
        """Each figure's sensor, key, remaining error, claimed sigma, and whether it was changed."""
        for finding, true in zip(alignment.findings, self.simulated.site.sensors, strict=True):
            for key, figure in finding.figures.items():
                error = figure.value - getattr(true, key)
                error = signed_deg(error) if key.endswith("_deg") else error
                yield true.id, key, error, figure.sigma, figure.verdict == "changed"


def shifted(site: Site, faults: Faults) -> Site:
    data = site.model_dump(mode="json", exclude_unset=True)
    for node in data["nodes"]:
        for sensor in node["sensors"]:
            for key, by in faults.get(sensor["id"], {}).items():
                value = sensor.get(key, 0) + by
                sensor[key] = value % 360 if key == "heading_deg" else value
    return Site.model_validate(data)


def scene(
    faults: Faults, seed: int, work_dir: Path, ring: dict[str, Any] | None = None, **more: Any
) -> Scene:
    """By default five nodes, each with a camera and microphones, and one drone weaving past."""
    given = {"version": 1, "duration_s": 40, "targets": [WEAVE]} | more
    layout = {"ring": {"jitter_deg": 15, "radius_m": (100, 140)} | (ring or {})}
    stated = simulate(
        Scenario.model_validate({"version": 1, "duration_s": 1} | layout), seed=seed
    ).site
    path = work_dir / "true-site.yaml"
    path.write_text(dump_site(shifted(stated, faults)), encoding="utf-8")
    return Scene(stated, simulate(Scenario.model_validate(given | {"site": str(path)}), seed=seed))


def hard_scenes(seed: int, work_dir: Path) -> Iterator[tuple[str, Scene]]:
    random = np.random.default_rng(seed)

    def turn(least_deg: float, most_deg: float) -> dict[str, float]:
        return {"heading_deg": random.choice([-1, 1]) * random.uniform(least_deg, most_deg)}

    def tilt(most_deg: float) -> dict[str, float]:
        return {key: random.uniform(-most_deg, most_deg) for key in ("pitch_deg", "roll_deg")}

    def late(most_s: float) -> dict[str, float]:
        return {"clock_offset_s": random.choice([-1, 1]) * random.uniform(0.2, 1) * most_s}

    cameras, radar = {"sensors": [CAMERA]}, {"kind": "radar", "sigma_deg": 0.7, "rate_hz": 2}
    every = [f"n{index}-camera" for index in range(5)]
    cases: dict[str, tuple[Faults, dict[str, Any]]] = {
        "three drones in clutter": (
            {"n1-camera": turn(3, 20) | tilt(3), "n3-camera": late(1), "n2-acoustic": turn(5, 30)},
            {"targets": [TRIO], "sensors": [{"clutter_per_scan": 2}]},
        ),
        "a formation of eight": (
            {"n0-camera": turn(2, 10), "n2-camera": late(1)},
            {"targets": [SWARM], "ring": cameras, "duration_s": 30},
        ),
        "turned right round, clock 18 s out": (
            {"n0-camera": turn(90, 180), "n2-camera": turn(30, 90) | {"clock_offset_s": 18}},
            {"ring": cameras, "duration_s": 60},
        ),
        "every camera a little off": (
            {name: turn(1, 5) | tilt(2) for name in every},
            {"ring": cameras},
        ),
        "every heading unknown": ({name: turn(0, 180) for name in every}, {"ring": cameras}),
        "microphones only": (
            {"n1-acoustic": turn(7, 40), "n3-acoustic": late(1.5)},
            {"ring": {"sensors": [MICROPHONE]}, "weather": {"temperature_c": 5}},
        ),
        "radars and cameras": (
            {"n0-radar": turn(5, 60), "n1-camera": turn(3, 10), "n2-radar": late(2)},
            {"ring": {"nodes": 3, "sensors": [CAMERA, radar]}, "targets": [TRIO]},
        ),
        "errors that wander": (
            {"n1-camera": turn(3, 10)},
            {"ring": cameras, "sensors": [{"drift_deg": 0.1, "drift_s": 2}]},
        ),
        "narrow cameras, already offset": (
            {"n1-camera": turn(3, 10), "n4-camera": late(1)},
            {
                "ring": {
                    "facing": "inward",
                    "sensors": [CAMERA | {"fov_deg": 120, "pitch_deg": 15, "clock_offset_s": -2.5}],
                }
            },
        ),
    }
    for name, (faults, more) in cases.items():
        yield name, scene(faults, seed, work_dir, **more)
