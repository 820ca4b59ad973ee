"""`vedette bench picture`: a turned sensor, a crowd of broadcasts, and the cost of a stream."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vedette.alert_broker.outputs.cot import CotWriter
from vedette.alert_broker.outputs.scene import Board
from vedette.arrays import Array
from vedette.bench.fusion_runs import between
from vedette.bench.harness import Measure, Options
from vedette.bench.tracking_scenes import rmse_m
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import Tracks
from vedette.messages.sensing import CLASSES, blank_observations
from vedette.services import ESTIMATOR, INGEST, PEER
from vedette.sim.replaying import Fusion, Replayed, replay
from vedette.sim.runner import Runner
from vedette.sim.scoring import score
from vedette.sim.simulation import Simulated, simulate
from vedette.site.load import load_site
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.tables.observations import Recording

WATCHING = (PEER, INGEST, ESTIMATOR, "threat-assessor", "alert-broker")
TURN_DEG, KNOCK_S = 7.0, 5.0
CROWD, CROWD_HZ = 500, 200


def run(options: Options) -> Iterator[Measure]:
    flights = [options.data("camera-flights"), options.data("radar-flights")]
    yield from _turned_camera(range(10 if options.full else 2))
    folders = [path.parent for top in flights for path in sorted(top.glob("*/site.yaml"))]
    named = 0
    for folder in folders:
        site = load_site(folder / "site.yaml")
        fusion: Fusion | None = None if options.full else "central"
        run = replay(site, folder / "observations.csv", fusion=fusion, services=WATCHING)
        named += len(named_s(run))
    yield Measure.at_most(f"{len(folders)} real flights: sensors named", named, "sensors", 0)
    yield from _crowds()


def turned(made: Simulated, sensor_id: str, turn_deg: float, from_s: float = 0) -> Recording:
    rows = made.observations.rows.copy()
    own = rows["sensor"] == made.site.sensor_index[sensor_id]
    rows["azimuth_deg"][own & (rows["time_ns"] >= from_s * SECOND_NS)] += turn_deg
    rows["azimuth_deg"] %= 360
    return replace(made.observations, rows=rows)


def named_s(run: Replayed) -> dict[str, float]:
    """For each sensor that is said to be wrong, when the last node said so."""
    return {
        row.alert_id.partition("-dissent-")[2]: row.time_ns / SECOND_NS
        for row in run.alerts
        if "-dissent-" in row.alert_id and row.level == "advisory"
    }


def _turned_camera(seeds: range) -> Iterator[Measure]:
    for scene in ("s-turn", "trio", "swarm"):
        delays_s, others, before, after = [], 0, [], []
        for seed in seeds:
            made = simulate(scene, seed=seed)
            camera = [s.id for s in made.site.sensors if s.kind == "camera"][seed % 5]
            sound = replay(made.site, made.observations, services=WATCHING)
            run = replay(made.site, turned(made, camera, TURN_DEG, KNOCK_S), services=WATCHING)
            named, end_s = named_s(run), run.span_ns[1] / SECOND_NS
            at_s = named.pop(camera, math.inf)
            delays_s.append(at_s - KNOCK_S)
            others += len(named) + len(named_s(sound))
            truth = between(made.truth, min(at_s + 3, end_s - 1), end_s)
            before.append(rmse_m(score(sound.tracks, truth, settle_s=0)))
            after.append(rmse_m(score(run.tracks, truth, settle_s=0)))
        name = f"{scene}, a camera turned by {TURN_DEG:g} degrees"
        yield Measure.at_most(f"{name}: named after", max(delays_s), "s", 30)
        yield Measure.at_most(f"{name}: sound sensors named", others, "sensors", 0)
        yield Measure(f"{name}: RMSE once named", float(np.mean(after)), "m")
        yield Measure(
            f"{scene}, no camera turned: RMSE over that time", float(np.mean(before)), "m"
        )


def _crowds() -> Iterator[Measure]:
    """One intruder, under 500 transmitters that only one receiver hears."""
    made = simulate("s-turn")
    fields = {name: getattr(made.site, name) for name in Site.model_fields}
    *others, last = made.site.nodes
    receiver = Sensor(id="receiver", kind="position", position_m=(0, 0, 0))
    last = last.model_copy(update={"sensors": (*last.sensors, receiver)})
    site = Site(**fields | {"nodes": (*others, last)})
    random = np.random.default_rng(0)
    airways = random.uniform((-6e4, -6e4, 1e3), (6e4, 6e4, 1e4), (CROWD, 3))
    nearby = random.uniform((-800, -800, 20), (800, 800, 120), (CROWD, 3))
    pictures: list[Tracks] = []

    def watch(runner: Runner) -> None:
        runner.tap(Tracks, lambda _, __, packet: pictures.__setitem__(slice(None), [packet]))

    for name, kind, places_m, speed_mps in (
        ("no broadcasts", "drone", nearby[:0], 0),
        (f"{CROWD} aircraft", "aircraft", airways, 200),
        (f"{CROWD} invented drones", "drone", nearby, 3),
    ):
        recording = _with_crowd(made, len(site.sensors) - 1, kind, places_m, speed_mps)
        start_s = time.process_time()
        run = replay(site, recording, services=WATCHING, watch=watch)
        node_s = len(site.nodes) * (run.span_ns[1] - run.span_ns[0]) / SECOND_NS
        used = 100 * (time.process_time() - start_s) / node_s
        scored = score(run.tracks, made.truth)
        warned_s = min(r.time_ns for r in run.alerts if r.track_id and r.level == "warning") / 1e9
        yield Measure(f"{name}: CPU time for each node", used, "% core")
        yield Measure(f"{name}: busiest link", run.summary["link_bytes_per_s"] / 1e3, "kB/s")
        yield Measure(f"{name}: tracks at the end", len(pictures[0].tracks), "tracks")
        yield Measure.at_least(f"{name}: intruder tracked", 100 * scored.tracked, "%", 99)
        yield Measure(f"{name}: its RMSE", rmse_m(scored), "m")
        yield Measure(f"{name}: its warning", warned_s, "s")
        lasting = {row.alert_id: row.level for row in run.alerts if row.alert_id.startswith("A-")}
        alerts = sum(level != "superseded" for level in lasting.values())
        yield Measure.at_most(f"{name}: alerts", alerts, "alerts", 1 + (places_m is nearby))
    yield _stream(site, pictures[0])


def _with_crowd(
    made: Simulated, sensor: int, kind: str, places_m: Array, speed_mps: float
) -> Recording:
    """They take turns, at CROWD_HZ in all."""
    own = made.observations.rows
    if not len(places_m):
        return made.observations
    time_s = np.arange(0, own["time_ns"].max() / SECOND_NS, 1 / CROWD_HZ)
    who, random = np.arange(len(time_s)) % len(places_m), np.random.default_rng(1)
    heading = random.uniform(0, 2 * np.pi, len(places_m))[who]
    moved_m = speed_mps * time_s * np.array([np.sin(heading), np.cos(heading), 0 * heading])
    at_m = places_m[who].T + moved_m + random.normal(0, 3, moved_m.shape)
    rows = blank_observations(len(time_s))
    rows["time_ns"], rows["sensor"] = np.rint(time_s * SECOND_NS), sensor
    rows["east_m"], rows["north_m"], rows["up_m"] = at_m
    rows["class_index"], rows["confidence"] = CLASSES.index(kind), 0.95
    rows = np.concatenate([own, rows])
    order = np.lexsort((rows["sensor"], rows["time_ns"]))
    sources = enumerate((order - len(own)).tolist())
    return Recording(rows[order], {at: f"{who[k]:06X}" for at, k in sources if k >= 0})


def _stream(site: Site, picture: Tracks) -> Measure:
    board, writer, repeats = Board(site), CotWriter(site, 1), 20
    board.take(picture.time_ns, picture)
    scene = board.scene(picture.time_ns)
    assert scene is not None
    start_s = time.process_time()
    for _ in range(repeats):
        writer.events(board.scene(picture.time_ns) or scene)
    each_s = (time.process_time() - start_s) / repeats / len(scene.markers)
    return Measure("Cursor-on-Target: CPU time for each marker", 1e6 * each_s, "µs")
