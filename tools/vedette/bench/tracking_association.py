"""Stone Soup's trackers of many targets: JPDA for accuracy, nearest neighbours for speed.

Both are handed each target's true start, and never have to start or end a track.
"""

from collections.abc import Iterator
from time import process_time
from typing import Any

import numpy as np
from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
from stonesoup.dataassociator.probability import JPDA
from stonesoup.functions import gm_reduce_single
from stonesoup.hypothesiser.distance import DistanceHypothesiser
from stonesoup.hypothesiser.probability import PDAHypothesiser
from stonesoup.measures import Mahalanobis
from stonesoup.types.array import StateVector, StateVectors
from stonesoup.types.state import GaussianState
from stonesoup.types.track import Track
from stonesoup.updater.kalman import ExtendedKalmanUpdater

from vedette.arrays import Records
from vedette.bench.tracking_peer import bearing_model, cruising, detection, estimate, stamp
from vedette.bench.tracking_tables import as_paths, scans
from vedette.sim.observing import CLUTTER_TOP_DEG
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import Simulated
from vedette.tables.paths import STEP_NS, Paths

P_DETECT, CLUTTER_PER_SCAN, FOV_DEG = 0.8, 5, 60
JPDA_PSD_M2PS3 = 3.0  # the best of 0.3, 1, 3 and 10 on this scene

# Four drones weave through each other's lanes, where a bearing is good to about 1.5 m.
CLUTTERED = Scenario.model_validate(
    {
        "version": 1,
        "duration_s": 20,
        "model": "plain",
        "ring": {
            "nodes": 3,
            "radius_m": 300,
            "facing": "inward",
            "sensors": [{"kind": "camera", "sigma_deg": 0.3, "rate_hz": 10, "fov_deg": FOV_DEG}],
        },
        "sensors": [
            {
                "measures": ["azimuth", "elevation"],
                "p_detect": P_DETECT,
                "clutter_per_scan": CLUTTER_PER_SCAN,
            }
        ],
        "targets": [
            {
                "id": "drone",
                "count": 4,
                "formation": "line",
                "spacing_m": 8,
                "stagger_m": 4,
                "range_m": 100,
                "path": {"kind": "zigzag", "speed_mps": 10, "weave_deg": 20, "lag_deg": 90},
            }
        ],
    }
)


def _true_starts(scene: Simulated) -> list[Any]:
    states = (np.c_[flight.place_m(0), flight.place_m(0, 1)].ravel() for flight in scene.flights)
    return [Track([GaussianState(StateVector(x), np.eye(6), stamp(0))]) for x in states]


def _detections(scene: Simulated) -> Iterator[tuple[int, set[Any]]]:
    """Rows are in the sensor's own frame, and these sensors are turned only in heading."""
    models = [bearing_model(sensor) for sensor in scene.site.sensors]
    rows: Records = scene.observations.rows.copy()
    rows["azimuth_deg"] += np.array([s.heading_deg for s in scene.site.sensors])[rows["sensor"]]
    for scan in scans(rows[np.isfinite(rows["azimuth_deg"])]):
        yield int(scan["time_ns"][0]), {detection(row, models[row["sensor"]]) for row in scan}


def jpda_tracks(scene: Simulated) -> Paths:
    """It is also told the true chance of detection and density of clutter."""
    predictor, updater = cruising(JPDA_PSD_M2PS3), ExtendedKalmanUpdater(None)
    density = CLUTTER_PER_SCAN / np.radians(FOV_DEG) / np.radians(CLUTTER_TOP_DEG["camera"])
    associator = JPDA(PDAHypothesiser(predictor, updater, density, P_DETECT, prob_gate=0.999))
    tracks, estimates, due_ns = _true_starts(scene), [], 0
    for now_ns, seen in _detections(scene):
        while due_ns < now_ns:
            ahead = (predictor.predict(track.state, timestamp=stamp(due_ns)) for track in tracks)
            estimates += [estimate(state, due_ns, index) for index, state in enumerate(ahead)]
            due_ns += STEP_NS
        for track, options in associator.associate(set(tracks), seen, stamp(now_ns)).items():
            states = [updater.update(each) if each else each.prediction for each in options]
            x, P = gm_reduce_single(
                StateVectors([state.state_vector for state in states]),
                np.stack([state.covar for state in states], axis=2),
                np.array([float(each.probability) for each in options]),
            )
            track.append(GaussianState(x, P, stamp(now_ns)))
    return as_paths(estimates)


def nearest_neighbour_scan_s(scene: Simulated, count: int) -> float:
    """The median CPU time to predict, associate and update, over the first scans."""
    updater = ExtendedKalmanUpdater(None)
    associator = GNNWith2DAssignment(DistanceHypothesiser(cruising(3), updater, Mahalanobis(), 4))
    tracks, costs_s = set(_true_starts(scene)), []
    for _, (now_ns, seen) in zip(range(count), _detections(scene), strict=False):
        began_s = process_time()
        for track, chosen in associator.associate(tracks, seen, stamp(now_ns)).items():
            track.append(updater.update(chosen) if chosen else chosen.prediction)
        costs_s.append(process_time() - began_s)
    return float(np.median(costs_s))
