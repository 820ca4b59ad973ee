"""The classifier's crops: labelled objects as the proposer frames them, and its false alarms."""

from collections.abc import Iterable, Sequence

import numpy as np

from vedette.messages.sensing import CLASSES
from vedette.sensor_ingest.vision.pixels import CLASSIFY_SPAN, CROP_PX, NOTHING, Picture, crops, cut
from vedette.sensor_ingest.vision.proposer import NEAR_PX, Proposer
from vedette.training.vision import augment
from vedette.training.vision.classifier import Crops
from vedette.training.vision.figures import draw_figure
from vedette.training.vision.labelled import Shot
from vedette.training.vision.scoring import outside_px

FALSE_SHARE, FIGURE_SHARE = 0.16, 0.5
BIRD = CLASSES.index("bird")
SIGHTING = np.dtype(
    [
        ("shot", "<i8"),
        ("label", "<i8"),
        ("marked", "<f8", 4),
        ("box", "<f8", 4),
        ("contrast", "<f8"),
        ("weight", "<f8"),
    ]
)


class Sightings:
    def __init__(self, shots: Sequence[Shot], proposer: Proposer) -> None:
        self._shots = shots
        found = [row for at, shot in enumerate(shots) for row in _sight(at, shot, proposer)]
        self.rows = np.array(found, SIGHTING)
        false = self.rows["label"] == NOTHING
        weights = augment.shares(shots)[self.rows["shot"]] * self.rows["weight"]
        weights[false] = FALSE_SHARE * weights[false] / weights[false].sum()
        weights[~false] *= (1 - FALSE_SHARE) / weights[~false].sum()
        self._shares = weights / weights.sum()

    def plain(self) -> Crops:
        """Each labelled object once, as a node would crop it."""
        real = self.rows[self.rows["label"] != NOTHING]
        cuts = [crops(self._shots[r["shot"]].picture, r["box"][None], CLASSIFY_SPAN) for r in real]
        return Crops(np.concatenate(cuts), real["label"].copy())

    def draw(self, rng: np.random.Generator, count: int, stray: bool = False) -> Crops:
        """With `stray`, near objects also appear far off or in part, and birds at any angle."""
        rows = rng.choice(self.rows, count, p=self._shares)
        squares = []
        for shot, label, marked, box, contrast, _ in rows.tolist():
            side = (marked if rng.random() < 0.25 else box)[2:].max()
            step = side * CLASSIFY_SPAN / CROP_PX * np.exp(rng.normal(0, 0.15))
            x, y = box[:2] + rng.normal(0, 0.035 * side, 2)
            if stray and side > NEAR_PX and (chance := rng.random()) < 0.6:
                step *= rng.uniform(1.2, 3) if chance < 0.4 else rng.uniform(0.4, 0.8)
                x, y = (x, y) + rng.normal(0, 0.1, 2) * box[2:] * (chance >= 0.4)
            onto = augment.pose(rng, step, 30 if stray and label in (BIRD, NOTHING) else 12)
            square = cut(self._shots[shot].picture, x, y, onto)
            squares.append(augment.vary(rng, square, self._clutter(rng, step, 0.5), contrast))
        return Crops(np.stack(squares), rows["label"].copy())

    def draw_widely(self, rng: np.random.Generator, count: int) -> Crops:
        """Real crops that stray, and made-up figures."""
        real = self.draw(rng, round(count * (1 - FIGURE_SHARE)), stray=True)
        squares, labels = list(real.squares), list(real.labels)
        while len(labels) < count:
            square, label, contrast = draw_figure(rng, self._clutter(rng, 1.3, 0.25))
            squares.append(augment.vary(rng, square, self._clutter(rng, 1, 0.3), contrast))
            labels.append(label)
        return Crops(np.stack(squares), np.array(labels))

    def _clutter(self, rng: np.random.Generator, step: float, chance: float) -> Picture | None:
        return augment.scenery(rng, self._shots, step, CROP_PX) if rng.random() < chance else None


def _sight(at: int, shot: Shot, proposer: Proposer) -> Iterable[tuple[object, ...]]:
    boxes, scores = proposer.search(shot.picture, 0.12)
    outside = outside_px(boxes[:, :2], shot.boxes)
    for marked, label, apart in zip(shot.boxes, shot.classes, outside.T, strict=True):
        inside = boxes[apart == 0]
        box = inside[np.hypot(*(inside - marked)[:, :2].T).argmin()] if len(inside) else marked
        yield at, label, marked, box, augment.contrast_of(shot.picture, box), 1
    for row in np.flatnonzero((outside > 12).all(axis=1))[:6]:
        box = boxes[row]
        yield at, NOTHING, box, box, augment.contrast_of(shot.picture, box), scores[row] ** 2
