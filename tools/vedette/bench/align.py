"""How well `vedette align` finds mountings and clocks, and whether it knows how well."""

from collections.abc import Iterator

import numpy as np

from vedette.bench.align_scenes import Scene, hard_scenes, scene, shifted
from vedette.bench.harness import VEDETTE, Measure, Options, cost_of
from vedette.sensor_ingest.mounting import Mounting
from vedette.site.load import load_site
from vedette.site.sensor import Sensor
from vedette.survey.aligning import align
from vedette.survey.flight_log import read_flight_log
from vedette.tables.observations import read_observations
from vedette.tables.paths import read_truth

FIRST_SEED = 100  # lower ones were used in development
MODES = {"with a log": True, "with no log": False}
TURN_DEG, LATE_S = 7.0, 0.4


def run(options: Options) -> Iterator[Measure]:
    yield from two_faults(options)
    yield from hard(options)
    yield from real_cameras(options)
    yield from real_radar(options)


def two_faults(options: Options) -> Iterator[Measure]:
    faults = {"n1-camera": {"heading_deg": TURN_DEG}, "n3-camera": {"clock_offset_s": LATE_S}}
    seeds = range(FIRST_SEED, FIRST_SEED + (20 if options.full else 5))
    scenes = [scene(faults, seed, options.work_dir) for seed in seeds]
    for mode, logged in MODES.items():
        errors = [error for each in scenes for error in each.errors(each.aligned(logged))]
        name = f"five nodes, {mode}, worst of {len(scenes)}"
        yield from _solved(
            name, [(i, key, error, changed) for i, key, error, _, changed in errors], faults
        )


def _solved(
    name: str, errors: list[tuple[str, str, float, bool]], faults: dict[str, dict[str, float]]
) -> Iterator[Measure]:
    def worst(wanted: str) -> float:
        return max(abs(e) for i, key, e, _ in errors if key == wanted and key in faults.get(i, {}))

    moved = sum(changed and key not in faults.get(i, {}) for i, key, _, changed in errors)
    yield Measure.at_most(f"{name}: 7 degrees, missed by", worst("heading_deg"), "deg", 0.1)
    yield Measure.at_most(f"{name}: 0.4 s, missed by", 1000 * worst("clock_offset_s"), "ms", 20)
    yield Measure.at_most(f"{name}: other values changed", moved, "", 0)


def hard(options: Options) -> Iterator[Measure]:
    """A scene is solved if every value is known, and within four of its sigmas of the truth."""
    seeds = range(FIRST_SEED, FIRST_SEED + (8 if options.full else 2))
    scenes: list[tuple[str, Scene]] = [
        each for seed in seeds for each in hard_scenes(seed, options.work_dir)
    ]
    for mode, logged in MODES.items():
        sigmas, unsolved, cameras_deg = [], [], []
        for name, each in scenes:
            errors = list(each.errors(each.aligned(logged)))
            sigmas += [
                abs(error) / sigma for _, _, error, sigma, changed in errors if changed and sigma
            ]
            cameras_deg += [
                abs(e) for i, key, e, *_ in errors if "camera" in i and key == "heading_deg"
            ]
            if any(sigma is None or abs(error) > 4 * sigma for _, _, error, sigma, _ in errors):
                unsolved.append(name)
        yield Measure(
            f"hard scenes, {mode}: solved, of {len(scenes)}", len(scenes) - len(unsolved), ""
        )
        for name in sorted(set(unsolved)):
            yield Measure(f"  not solved: {name}", unsolved.count(name), "")
        yield Measure(f"hard scenes, {mode}: worst camera heading", max(cameras_deg), "deg")
        within = 100 * float(np.mean(np.array(sigmas) <= 2))
        yield Measure.at_least(
            f"hard scenes, {mode}: {len(sigmas)} changes within two sigma", within, "%", 90
        )


def real_cameras(options: Options) -> Iterator[Measure]:
    """Their bearings were calibrated against the truth, so the site file is spoilt instead."""
    for flight in ("flight1", "flight3"):
        folder = options.data(f"camera-flights/{flight}")
        faults = {"cam1": {"heading_deg": TURN_DEG}, "cam2": {"clock_offset_s": LATE_S}}
        site = shifted(load_site(folder / "site.yaml"), faults)
        recording = read_observations(folder / "observations.csv", site)
        for mode, logged in MODES.items():
            log = read_flight_log(folder / "truth.csv", site) if logged else None
            errors = [
                (finding.sensor.id, key, figure.value, figure.verdict == "changed")
                for finding in align(site, recording, log).findings
                for key, figure in finding.figures.items()
            ]
            yield from _solved(f"real {flight}, {mode}", errors, faults)


def real_radar(options: Options) -> Iterator[Measure]:
    first, second = (options.data(f"radar-flights/scenario_1_{n}") for n in (1, 3))
    out = options.work_dir / "aligned.yaml"
    inputs = first / "site.yaml", first / "observations.csv", "--flight", first / "truth.csv"
    cost = cost_of(*VEDETTE, "align", *inputs, "--out", out)
    site, truth = load_site(second / "site.yaml"), read_truth(second / "truth.csv")
    rows = read_observations(second / "observations.csv", site).rows
    rows = rows[rows["sensor"] == site.sensor_index["alvira"]]

    def error_m(radar: Sensor) -> float:
        turn = Mounting(radar).turn
        azimuth = np.radians([turn(each, np.nan)[0] for each in rows["azimuth_deg"]])
        seen_m = rows["range_m"] * [np.sin(azimuth), np.cos(azimuth)] + np.c_[list(radar.enu_m[:2])]
        time_ns = rows["time_ns"] + 1e9 * radar.clock_offset_s
        true_m = [np.interp(time_ns, truth.time_ns, axis) for axis in truth.position_m.T[:2]]
        return float(np.sqrt(((seen_m - true_m) ** 2).sum(axis=0).mean()))

    before, after = (each.sensors[each.sensor_index["alvira"]] for each in (site, load_site(out)))
    yield Measure("real 2D radar on scenario_1_3: horizontal RMSE", error_m(before), "m")
    yield Measure.at_most("the same, aligned on scenario_1_1", error_m(after), "m", 16)
    yield Measure("aligning on scenario_1_1: CPU time of the command", cost.cpu_s, "s")
