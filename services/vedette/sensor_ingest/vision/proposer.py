"""Searches one picture for anything that flies. It compares no frames, so the camera may move."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.vision.pixels import CELL_PX, Floats, Picture, relief

MAX_BOXES = 64
SMALLEST_LEVEL_PX = 160
# Below this size a level is too coarse to be any camera's own, and is searched for near things.
WHOLE_LEVEL_PX, NEAR_PX = 480, 44


class Proposer:
    def __init__(self, model: Callable[[Picture], Floats]) -> None:
        self._model = model

    def search(self, picture: Picture, threshold: float) -> tuple[Array, Array]:
        """Boxes and their scores, from the picture and each of its halvings."""
        found = []
        for depth, level in enumerate(_halvings(picture)):
            boxes, scores = self.search_level(level, threshold)
            near = boxes[:, 2:].max(axis=1) >= NEAR_PX
            used = near | (depth == 0 or max(level.shape) >= WHOLE_LEVEL_PX)
            ranks = scores * np.where(near, 1, 0.9**depth)  # a finer level frames a speck better
            scale = np.divide(picture.shape[1::-1], level.shape[1::-1])
            found.append((boxes[used] * np.tile(scale, 2), scores[used], ranks[used]))
        boxes, scores, ranks = map(np.concatenate, zip(*found, strict=True))
        kept = distinct(boxes, ranks)
        return boxes[kept], scores[kept]

    def search_level(self, picture: Picture, threshold: float) -> tuple[Array, Array]:
        """At one scale. Boxes may repeat."""
        height, width = picture.shape[:2]
        pad = (0, -height % 16, 0, -width % 16)
        said = self._model(cv2.copyMakeBorder(relief(picture), *pad, cv2.BORDER_REPLICATE)[None])[0]
        heat = np.ascontiguousarray(said[0])
        peaks = heat >= cv2.dilate(heat, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(peaks & (heat > np.log(threshold / (1 - threshold))))
        logit, right, down, *sides = said[:, rows, columns].astype(float)
        centres = np.column_stack([columns + right, rows + down]) * CELL_PX + CELL_PX / 2
        sizes = 32 * np.exp(np.clip(np.column_stack(sides), -2, 2))
        boxes = np.column_stack([np.clip(centres, 0, (width, height)), sizes])
        return boxes, 1 / (1 + np.exp(-logit))


def _halvings(picture: Picture) -> Iterator[Picture]:
    yield picture
    while max(picture.shape) >= 2 * SMALLEST_LEVEL_PX and min(picture.shape[:2]) >= 32:
        yield (picture := cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def overlapping(boxes: Array, box: Array) -> Array:
    """Which of `boxes` are `box` again: the centre of one is well inside the other."""
    reach = 0.45 * np.maximum(boxes[:, 2:], box[2:])
    return np.asarray((np.abs(boxes[:, :2] - box[:2]) <= reach).all(axis=1))


def distinct(boxes: Array, scores: Array) -> Ints:
    """The best box of each object, best first, and MAX_BOXES at most."""
    left, kept = np.argsort(-scores, kind="stable"), list[int]()
    while len(left) and len(kept) < MAX_BOXES:
        kept.append(left[0])
        left = left[1:][np.logical_not(overlapping(boxes[left[1:]], boxes[left[0]]))]
    return np.array(kept, np.int64)
