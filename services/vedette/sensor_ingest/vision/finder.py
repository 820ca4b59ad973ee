"""vedette's own detector: the proposer marks what might fly, and the classifier names it."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.sensor_ingest.inference import open_model
from vedette.sensor_ingest.vision.pixels import (
    CLASSIFY_SPAN,
    NOTHING,
    Floats,
    Picture,
    crops,
    cut,
    standardise,
)
from vedette.sensor_ingest.vision.proposer import Proposer

SHIPPED = Path(__file__).with_name("models")
MODEL_VERSION = "1"


class Found(NamedTuple):
    boxes: Array
    scores: Array  # that something flies there
    classes: Array  # for each, the chance of each of CLASSES

    def pick(self, rows: Any) -> "Found":
        return Found(self.boxes[rows], self.scores[rows], self.classes[rows])


NONE_FOUND = Found(np.zeros((0, 4)), np.zeros(0), np.zeros((0, NOTHING)))


class Finder(Protocol):
    sharp_px: int  # a picture with a longer side is searched at less than its full detail
    window_px: int  # the least side of a window that is worth searching
    pixels_per_s: float  # how much to search, unless the site says

    def search(self, picture: Picture, threshold: float) -> Found: ...

    def judge(self, picture: Picture, boxes: Array) -> Found | None:
        """What is in boxes that the follower chose, if this finder can tell."""

    def centre(self, picture: Picture, box: Array) -> Array: ...


class Net:
    """One of the three models that `vedette train vision` writes."""

    def __init__(self, folder: Path, role: str, threads: int = 1) -> None:
        path = folder / f"{role}.onnx"
        self._session = open_model(path, threads, accelerate=False)
        said = self._session.get_modelmeta().custom_metadata_map
        if (said.get("vedette"), said.get("version")) != (role, MODEL_VERSION):
            raise InputError(f"{path}: not a {role} from this version of `vedette train vision`")

    def __call__(self, given: Picture) -> Floats:
        return np.asarray(self._session.run(None, {"input": given})[0])


class OwnFinder:
    sharp_px, window_px, pixels_per_s = 2048, 96, 12e6

    def __init__(self, folder: Path = SHIPPED, threads: int = 1) -> None:
        self._proposer = Proposer(Net(folder, "proposer", threads))
        self._classifier = Net(folder, "classifier")

    def search(self, picture: Picture, threshold: float) -> Found:
        scale = min(1, self.sharp_px / max(picture.shape))
        small = picture
        if scale < 1:
            small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        boxes, scores = self._proposer.search(small, threshold)
        if not len(boxes):
            return NONE_FOUND
        found = self.judge(picture, boxes / scale)
        # What the edge cuts may be a twig or a mast. It can go on with a trail, but starts none.
        inside = np.minimum(boxes[:, :2], small.shape[1::-1] - boxes[:, :2])
        whole = (inside >= 0.3 * boxes[:, 2:]).all(axis=1)
        return found._replace(scores=scores * found.scores * np.where(whole, 1, 0.2))

    def judge(self, picture: Picture, boxes: Array) -> Found:
        squares = crops(picture, boxes, CLASSIFY_SPAN)
        logits = self._classifier(standardise(np.concatenate([squares, squares[:, :, ::-1]])))
        odds = np.exp(logits.astype(float).reshape(2, len(boxes), -1).mean(axis=0))
        flying = odds[:, :NOTHING].sum(axis=1)
        return Found(boxes, flying / odds.sum(axis=1), odds[:, :NOTHING] / flying[:, None])

    def centre(self, picture: Picture, box: Array) -> Array:
        """Against plain sky, the middle of what stands out is truer than the middle of the box."""
        step = box[2:].max() / 32
        square = cut(picture, box[0], box[1], np.eye(2) * step).astype(np.float32)
        rim = np.concatenate([square[0], square[-1], square[:, 0], square[:, -1]])
        stands = np.abs(square - np.median(rim, axis=0)).sum(axis=2)
        edge = max(stands[[0, -1]].max(), stands[:, [0, -1]].max())
        if edge >= 0.6 * stands.max():
            return box[:2]
        mass = cv2.moments(np.maximum(stands - max(edge, 0.2 * stands.max()), 0))
        return np.asarray(
            box[:2] + (np.divide((mass["m10"], mass["m01"]), mass["m00"]) - 15.5) * step
        )
