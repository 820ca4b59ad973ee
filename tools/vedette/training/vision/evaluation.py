"""Scores the models as a node runs them, on labelled clips."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.messages.twin import SensorTask
from vedette.sensor_ingest.vision.eye import Eye
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.pixels import FOLLOW_SPAN, crops
from vedette.site.sensor import Sensor
from vedette.training.vision.labelled import Item
from vedette.training.vision.scoring import HIT_PX, Tally, outside_px

FRAMES_HZ = 30
FOLLOW_EVERY, FOLLOW_FRAMES = 3, 30  # ten looks a second, for a second after each detection


class Scores(NamedTuple):
    drones: dict[str, Tally]  # by clip
    suspects: Tally  # drones, and things with no class, which the mesh takes for drones
    anything: Tally  # whatever its class
    cpu_s: dict[tuple[int, ...], list[float]]  # of each frame, by size; decoding included

    def total(self, prefix: str = "") -> Tally:
        return sum((t for clip, t in self.drones.items() if clip.startswith(prefix)), Tally())


def score_detector(items: Iterable[Item], folder: Path, every: int = 1, **seeing: object) -> Scores:
    """One frame in `every` of a video is a scan. Each still stands alone."""
    given = {"id": "camera", "kind": "camera", "position_m": (0, 0, 0), "fov_deg": 40}
    sensor = Sensor.model_validate(given | {"seeing": {"model": str(folder), **seeing}})
    eye, task = Eye(sensor, 0, Path()), SensorTask(sensor_id=sensor.id)
    drones, cpu_s = defaultdict[str, Tally](Tally), defaultdict(list)
    suspects = anything = Tally()
    for count, item in enumerate(items):
        start_ns, began_s = count * 10**6 * SECOND_NS, time.process_time()
        for at, (picture, marks) in enumerate(item.frames(every)):
            look = eye.look(start_ns + at * every * SECOND_NS // FRAMES_HZ, picture, task)
            cpu_s[picture.shape[1::-1]].append(time.process_time() - began_s)
            places, marked = look.boxes[:, :2], marks.boxes[marks.classes == 0]
            labels = np.array([thing.label for thing in look.seen], str)
            drones[item.clip] += Tally.of(places[labels == "drone"], marked)
            suspects += Tally.of(places[np.isin(labels, ("drone", ""))], marked)
            anything += Tally.of(places, marks.boxes)
            began_s = time.process_time()
    return Scores(dict(drones), suspects, anything, dict(cpu_s))


def score_followers(
    items: Iterable[Item], followers: Sequence[Follower | None]
) -> tuple[Array, Array]:
    """Starts each on a labelled box, and leaves it to itself for a second. None stays put.

    For each: the share of looks that are hits, and the mean distance from the box's centre.
    """
    misses = []
    for item in items:
        if not item.moves or any(len(marks.boxes) > 1 for marks in item.marks.values()):
            continue
        boxes = looks = None
        for at, (picture, marks) in enumerate(item.frames(FOLLOW_EVERY)):
            if not len(marks.boxes):
                boxes = None
            elif boxes is None or looks is None or at % (FOLLOW_FRAMES // FOLLOW_EVERY) == 0:
                boxes = marks.boxes.repeat(len(followers), axis=0)
                looks = crops(picture, marks.boxes, FOLLOW_SPAN)
            else:
                for row, follower in enumerate(followers):
                    if follower:
                        boxes[row] = follower.follow(looks, picture, boxes[row, None])[0][0]
                apart = np.linalg.norm(boxes[:, :2] - marks.boxes[0, :2], axis=1)
                misses.append((outside_px(boxes[:, :2], marks.boxes)[:, 0] <= HIT_PX, apart))
    hits, apart = np.mean(misses, axis=0) if misses else np.full((2, len(followers)), np.nan)
    return hits, apart
