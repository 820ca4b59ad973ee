"""A user's own ONNX detector. It takes one picture, and gives one of these:

- [4 + classes, boxes], as YOLOv8 and YOLO11 do: centre, size, then each class's score;
- [boxes, 5 + classes], as YOLOv5 and YOLOv7 do: centre, size, objectness, then the classes;
- [boxes, 6], as end-to-end exports do: two corners, score, class;
- three outputs named for boxes (two corners), scores and labels.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.messages.sensing import CLASSES
from vedette.sensor_ingest.inference import open_model
from vedette.sensor_ingest.vision.finder import Found
from vedette.sensor_ingest.vision.labels import class_index
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.sensor_ingest.vision.proposer import distinct

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
FREE_SIDE_PX, PAD_GREY = 640, 114


class ForeignFinder:
    pixels_per_s = np.inf

    def __init__(self, path: Path, names: Sequence[str], threads: int = 1) -> None:
        self._path, self._session = path, open_model(path, threads)
        said = self._session.get_modelmeta().custom_metadata_map
        if "vedette" in said:
            raise self._refusal("this is one part of a vedette model; name its folder instead")
        given, *others = self._session.get_inputs() or [None]
        shape = [side if isinstance(side, int) else 0 for side in given.shape] if given else []
        first = len(shape) == 4 and shape[1] in (1, 3)
        last = len(shape) == 4 and shape[3] in (1, 3)
        if others or not (first or last) or shape[0] > 1 or given.type not in TYPES:
            takes = " and ".join(f"{i.type} {i.shape}" for i in self._session.get_inputs())
            raise self._refusal(f"it takes {takes}, not one picture such as [1, 3, 640, 640]")
        self._input, self._type, self._first = given.name, TYPES[given.type], first
        self._grey = shape[1 if first else 3] == 1
        height, width = (side or FREE_SIDE_PX for side in (shape[2:] if first else shape[1:3]))
        self._size = width, height
        self.sharp_px, self.window_px = max(self._size), min(self._size)
        self._names = list(names) or self._names_in(said.get("names", "[drone]"))
        self._kinds = np.array([class_index(name) for name in self._names])
        if 0 not in self._kinds:
            listed = ", ".join(self._names[:8])
            raise self._refusal(f"none of its classes ({listed}) is a drone; list them in classes")
        self.search(np.zeros((height, width, 3), np.uint8), 0.5)  # refused now, not at a drone

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._path}: {cause}")

    def _names_in(self, text: str) -> list[str]:
        try:
            names = yaml.safe_load(text)  # Ultralytics writes {0: 'drone', 1: 'bird'}
            return [str(name) for name in (names.values() if isinstance(names, dict) else names)]
        except (yaml.YAMLError, TypeError):
            raise self._refusal("its class names cannot be read; list them in classes") from None

    def search(self, picture: Picture, threshold: float) -> Found:
        given, scale, corner = self._letterbox(picture)
        try:
            outputs = self._session.run(None, {self._input: given})
        except Exception as error:  # onnxruntime's own exceptions have no other common base
            raise self._refusal(f"it fails on a picture: {str(error)[-200:]}") from None
        boxes, scores, labels = self._read(outputs)
        if scores.max(initial=0) > 1.001 or scores.min(initial=0) < -0.001:
            raise self._refusal("its scores are not from 0 to 1; export it with its last layer")
        if np.abs(boxes).max(initial=0) <= 2:  # shares of the picture
            boxes = boxes * np.tile(self._size, 2)
        boxes = (boxes - (*corner, 0, 0)) / np.tile(scale, 2)
        good = (scores >= threshold) & (self._kinds[labels] >= 0) & (boxes[:, 2:] > 0).all(axis=1)
        good &= ((boxes[:, :2] >= 0) & (boxes[:, :2] <= picture.shape[1::-1])).all(axis=1)
        good &= np.isfinite(boxes).all(axis=1)
        boxes, scores, kinds = boxes[good], np.minimum(scores[good], 1), self._kinds[labels[good]]
        right = np.maximum(scores, 0.51)[:, None]  # so that its class always stands
        classes = np.where(np.eye(len(CLASSES))[kinds], right, (1 - right) / 2)
        return Found(boxes, scores, classes).pick(distinct(boxes, scores))

    def _letterbox(self, picture: Picture) -> tuple[Picture, Array, tuple[int, int]]:
        own = np.array(picture.shape[1::-1])
        width, height = np.maximum(np.round(own * min(self._size / own)), 1).astype(int).tolist()
        left, top = (self._size[0] - width) // 2, (self._size[1] - height) // 2
        given = np.full((*self._size[::-1], 3), PAD_GREY, np.uint8)
        given[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
        batch = (cv2.cvtColor(given, cv2.COLOR_RGB2GRAY)[..., None] if self._grey else given)[None]
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if self._first else batch)
        batch = batch if self._type == np.uint8 else (batch / np.float32(255)).astype(self._type)
        return batch, np.divide((width, height), own), (left, top)

    def _read(self, outputs: list[Any]) -> tuple[Array, Array, Any]:
        count, named = len(self._names), [out.name.lower() for out in self._session.get_outputs()]
        three = [
            [out for name, out in zip(named, outputs, strict=True) if any(w in name for w in words)]
            for words in (["box"], ["score"], ["label", "class"])
        ]
        table = np.asarray(outputs[0], float)
        if all(three) and three[0][0].size == 4 * three[1][0].size == 4 * three[2][0].size:
            columns = three[0][0].reshape(-1, 4), three[1][0].ravel(), three[2][0].ravel()
            return self._by_corners(np.column_stack(columns).astype(float))
        if table.ndim == 3 and len(table) == 1:
            table = np.nan_to_num(table[0])
            whole = table.shape[1] == 6 and not (table[:, 5] % 1).any()
            # Corners are in order, but for a few of the junk rows that fill the table up.
            order = np.sign((table[:, 2:4] - table[:, :2]).min(axis=1))
            if whole and order.sum() >= 0:
                return self._by_corners(table)
            for rows in (table.T, table) if table.shape[1] > len(table) else (table, table.T):
                if (extra := rows.shape[1] - 4 - count) == 0 or (extra == 1 and rows is table):
                    each = rows[:, 4 + extra :] * (rows[:, 4:5] if extra else 1)
                    return rows[:, :4], each.max(axis=1), each.argmax(axis=1)
        shapes = " and ".join(str(list(np.shape(out))) for out in outputs)
        raise self._refusal(
            f"it gives {shapes}, where a detector of {', '.join(self._names[:8])} gives "
            f"[1, {4 + count}, N], [1, N, {5 + count}] or [1, N, 6]; "
            "if it has other classes, list them all in classes"
        )

    def _by_corners(self, rows: Array) -> tuple[Array, Array, Any]:
        rows = rows[rows[:, 4] > 0]
        labels = rows[:, 5].astype(int)
        if len(unknown := labels[(labels < 0) | (labels >= len(self._names))]):
            raise self._refusal(f"it gives class {unknown[0]}; list all its classes in classes")
        boxes = np.column_stack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]])
        return boxes, rows[:, 4], labels

    def judge(self, picture: Picture, boxes: Array) -> None:
        return None

    def centre(self, picture: Picture, box: Array) -> Array:
        return box[:2]
