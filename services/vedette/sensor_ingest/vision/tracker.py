"""Keeps each object from one scan to the next, in pixels.

One frame of a speck says little of its class, so scores and classes are averaged along a trail.
A trail that a search misses, or that falls between searches, is carried by the follower.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vedette.arrays import Array
from vedette.sensor_ingest.vision.finder import Finder, Found
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.pixels import FOLLOW_SPAN, Picture, crops
from vedette.sensor_ingest.vision.proposer import MAX_BOXES, overlapping

CLASS_MEMORY_S, SCORE_MEMORY_S = 2.0, 0.25
LOST_S = 1.2  # with no search finding it
SWING_PER_S = 1.0  # how far an object or the camera may move unforeseen, in picture widths
LEAST_SURE = 0.5


@dataclass(eq=False)
class Trail:
    box: Array
    looks: Picture  # its crop when a search last found it
    found_s: float
    placed_s: float
    score: float
    classes: Array  # summed with fading, so not of sum 1
    finds: int = 1
    velocity: Array = field(default_factory=lambda: np.zeros(2))

    def expected(self, time_s: float) -> Array:
        moved = self.velocity * min(time_s - self.placed_s, 0.3)
        return np.concatenate([self.box[:2] + moved, self.box[2:]])

    def place(self, time_s: float, box: Array) -> None:
        gap_s = max(time_s - self.placed_s, 1e-3)
        self.velocity += 0.5 * ((box[:2] - self.box[:2]) / gap_s - self.velocity)
        self.classes = self.classes * np.exp(-gap_s / CLASS_MEMORY_S)
        self.box, self.placed_s = box, time_s

    def rate(self, score: float, gap_s: float) -> None:
        self.score += (score - self.score) * max(
            1 / self.finds, 1 - np.exp(-gap_s / SCORE_MEMORY_S)
        )


class Tracker:
    def __init__(self, finder: Finder, follower: Follower) -> None:
        self._finder, self._follower = finder, follower
        self._trails: list[Trail] = []
        self._searched_s = 0.0

    def update(
        self,
        time_s: float,
        picture: Picture,
        found: Found,
        searched: bool,
        needs: Callable[[Array], float],
    ) -> list[Trail]:
        """The trails to report. `needs` gives the score that a box must have, where it is."""
        self._trails = [trail for trail in self._trails if time_s - trail.found_s <= LOST_S]
        known = self._pair(time_s, found.boxes, max(picture.shape))
        missed = [trail for trail in self._trails if trail not in known.values()]
        looks = crops(picture, found.boxes, FOLLOW_SPAN) if len(found.boxes) else ()
        for at, (box, score, classes) in enumerate(zip(*found, strict=True)):
            if (trail := known.get(at)) is None:
                self._trails.append(Trail(box, looks[at], time_s, time_s, score, score * classes))
                continue
            trail.place(time_s, box)
            trail.finds += 1
            trail.rate(score, time_s - trail.found_s)
            trail.looks, trail.found_s = looks[at], time_s
            trail.classes += score * classes
        if searched:
            for trail in missed:
                trail.rate(0, time_s - self._searched_s)
            self._searched_s = time_s
        self._follow(time_s, picture, [t for t in missed if t.score >= needs(t.box)])
        self._trails = sorted(self._trails, key=lambda trail: -trail.score)[: 2 * MAX_BOXES]
        return [t for t in self._trails if t.placed_s == time_s and t.score >= needs(t.box)]

    def _pair(self, time_s: float, boxes: Array, width_px: int) -> dict[int, Trail]:
        """Nearest first. A trail that has missed scans yields to one that has not."""
        if not self._trails or not len(boxes):
            return {}
        expected = np.array([trail.expected(time_s) for trail in self._trails])
        gaps_s = np.array([time_s - trail.placed_s for trail in self._trails])
        sides, own = expected[:, 2:].max(axis=1), boxes[:, 2:].max(axis=1, keepdims=True)
        apart = np.linalg.norm(boxes[:, None, :2] - expected[:, :2], axis=2)
        allowed = apart < sides + np.minimum(gaps_s, 0.1) * SWING_PER_S * width_px
        costs = apart / sides + np.abs(np.log(own / sides)) + gaps_s
        costs -= [trail.score for trail in self._trails]
        pairs: dict[int, Trail] = {}
        for at, row in np.argwhere(allowed)[np.argsort(costs[allowed])].tolist():
            if at not in pairs and self._trails[row] not in pairs.values():
                pairs[at] = self._trails[row]
        return pairs

    def _follow(self, time_s: float, picture: Picture, trails: list[Trail]) -> None:
        if not trails:
            return
        expected = np.array([trail.expected(time_s) for trail in trails])
        boxes, sure = self._follower.follow(np.stack([t.looks for t in trails]), picture, expected)
        judged = self._finder.judge(picture, boxes)
        good = (sure >= LEAST_SURE) & (judged.scores >= LEAST_SURE if judged else True)
        good &= ((boxes[:, :2] >= 0) & (boxes[:, :2] <= picture.shape[1::-1])).all(axis=1)
        for at in np.flatnonzero(good):
            taken = np.array([t.box for t in self._trails if t.placed_s == time_s]).reshape(-1, 4)
            if not overlapping(taken, boxes[at]).any():
                trails[at].place(time_s, boxes[at])
                if judged:
                    trails[at].classes += trails[at].score * judged.classes[at]
