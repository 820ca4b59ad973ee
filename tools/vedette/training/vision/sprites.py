"""Things to paste over other pictures: figures that are drawn, and real ones that are cut out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import Picture, cut
from vedette.training.vision.figures import SPINNING, make_figure
from vedette.training.vision.labelled import Shot

SIDE_PX, FIGURE_PX = 80, 64


class Sprite(NamedTuple):
    square: Picture  # RGBA, with the colours already multiplied by the cover
    size: Array  # of its box, which is in the middle
    label: int
    most_px: float  # the largest that it may be shown


def _view(rng: Generator) -> Array:
    """From a figure's frame to right and down in the picture, seen mostly from a little below."""
    yaw, below, roll = rng.uniform(0, 2 * np.pi), rng.exponential(0.4) - 0.08, rng.normal(0, 0.13)
    right = np.array([np.cos(yaw), np.sin(yaw), 0])
    down = np.array([-np.sin(yaw) * np.sin(below), np.cos(yaw) * np.sin(below), -np.cos(below)])
    cos, sin = np.cos(roll), np.sin(roll)
    return np.array([cos * right - sin * down, sin * right + cos * down])


def drawn(rng: Generator) -> Sprite:
    strokes, label = make_figure(rng)
    flat = np.array([point for points, _ in strokes for point in points]) @ _view(rng).T
    extent = np.ptp(flat, axis=0) + 0.08
    scale = FIGURE_PX / extent.max()
    flat = (flat - (flat.min(axis=0) + flat.max(axis=0)) / 2) * scale + SIDE_PX / 2 - 0.5
    outlines = np.split((flat * 8).astype(np.int32), np.cumsum([len(p) for p, _ in strokes])[:-1])
    main = rng.uniform(10, 80) if rng.random() < 0.55 else rng.uniform(150, 255)
    trim = rng.uniform(0, 255) + rng.normal(0, 40, 3) * (rng.random() < 0.4)
    trimmed = rng.random((len(strokes), 1)) < rng.choice((0, 0.15, 0.4))
    paints = np.where(trimmed, trim, main) + rng.normal(0, rng.uniform(3, 25), trimmed.shape)
    paints = np.column_stack([paints.clip(0, 255), np.full(len(strokes), 255)])
    canvas, through = np.zeros((SIDE_PX, SIDE_PX, 4), np.uint8), rng.uniform(0.05, 0.4)
    for at in sorted(range(len(strokes)), key=lambda at: strokes[at][1] != SPINNING):
        wide, outline = strokes[at][1], [outlines[at]]
        paint = (paints[at] * (through if wide == SPINNING else 1)).tolist()
        cv2.fillPoly(canvas, outline, paint, shift=3)
        cv2.polylines(canvas, outline, True, paint, max(1, round(wide * scale)), shift=3)
    light = rng.uniform(0, 0.7) * np.clip(np.arange(SIDE_PX) - SIDE_PX / 2 + 6, 0, 12) / 12
    canvas[..., :3] = canvas[..., :3] * (1 - light * (rng.random() < 0.5))[:, None, None]
    soft = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 1))
    loose = FIGURE_PX * rng.uniform(0.05, 0.7)  # as people's boxes are
    return Sprite(soft, extent * scale + loose, label, np.inf)


def cut_out(shots: Iterable[Shot]) -> Iterator[tuple[Shot, Sprite]]:
    """Each labelled thing that has plain sky all round it. What differs from the sky covers it."""
    inward = np.minimum(np.arange(SIDE_PX), np.arange(SIDE_PX)[::-1])
    for shot in shots:
        for box, label in zip(shot.boxes, shot.classes, strict=True):
            step = box[2:].max() / 56
            square = cut(shot.picture, box[0], box[1], np.eye(2) * step, SIDE_PX).astype(np.float32)
            across, down = np.clip((inward - SIDE_PX / 2 + box[2:, None] / step / 2 + 8) / 4, 0, 1)
            within = (down[:, None] * across)[..., None]
            rim = square[(within[..., 0] > 0) & (within[..., 0] < 1)]
            apart = square - (sky := np.median(rim, axis=0))
            stands, noise = np.abs(apart).max(axis=2, keepdims=True), np.abs(rim - sky).max()
            if stands.max() > max(20, 3.5 * noise):
                cover = np.clip((stands - noise / 2) / (0.75 * stands.max()), 0, 1) * within
                colours = apart * np.minimum(8 * cover, 1) + cover * sky
                both = np.dstack([colours, 255 * cover]).clip(0, 255).round().astype(np.uint8)
                yield shot, Sprite(both, box[2:] / step, int(label), 1.5 * box[2:].max())
