"""Finds an object again near where it was, by its looks, for a fraction of a search's cost."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import (
    CROP_PX,
    FOLLOW_SPAN,
    PLACES_PX,
    TEMPLATE,
    Floats,
    Picture,
    crops,
    standardise,
)

_GRID = np.stack(np.meshgrid(PLACES_PX, PLACES_PX), axis=-1).reshape(-1, 2)


class Follower:
    def __init__(self, model: Callable[[Floats], Floats]) -> None:
        self._model = model

    def follow(self, earlier: Picture, picture: Picture, boxes: Array) -> tuple[Array, Array]:
        """Moves each box to the best match for its `earlier` crop. Also gives how sure that is."""
        later = crops(picture, boxes, FOLLOW_SPAN)
        templates, maps = np.split(self._model(standardise(np.concatenate([earlier, later]))), 2)
        templates = templates[:, :, TEMPLATE, TEMPLATE]
        windows = sliding_window_view(maps, templates.shape[2:], axis=(2, 3))
        logits = np.einsum("ncyxij,ncij->nyx", windows, templates).reshape(len(boxes), -1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        near = odds * (np.abs(_GRID - _GRID[logits.argmax(axis=1), None]).max(axis=2) <= 2)
        shifts = near @ _GRID / near.sum(axis=1, keepdims=True)
        moved = boxes.copy()
        moved[:, :2] += shifts * boxes[:, 2:].max(axis=1, keepdims=True) * FOLLOW_SPAN / CROP_PX
        return moved, near.sum(axis=1) / odds.sum(axis=1)
