"""Draws made-up things that fly, from any side, and masts, twigs and captions, which do not.

Real clips show few kinds of each, and a classifier that has only those calls any new shape with
limbs a drone. A figure is strokes in three dimensions: forward, sideways and up, about 1 across.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import CLASSIFY_SPAN, CROP_PX, NOTHING, Floats, Picture

Stroke = tuple[
    Sequence[tuple[float, float, float]], float
]  # a line or a filled outline; its thickness
CANVAS_PX = 96
THERMAL_SHARE, CAPTION_SHARE = 0.45, 0.1
_LETTERS = list("ABCDEFGHIJKLMNOPRSTUVWXYZabcdeghmnoprstu" + 4 * "0123456789" + ":::///--  ")


def _mirrored(strokes: list[Stroke]) -> list[Stroke]:
    return strokes + [([(x, -y, z) for x, y, z in points], wide) for points, wide in strokes]


def _multicopter(rng: Generator) -> list[Stroke]:
    pick, arms = rng.uniform, int(rng.choice((4, 4, 4, 6)))
    arm, rise, leg, long = pick(0.04, 0.08), pick(0, 0.07), pick(0.04, 0.24), pick(0.02, 0.16)
    strokes: list[Stroke] = [([(-long, 0, 0), (long, 0, 0)], pick(0.13, 0.24))]
    hip, blade = pick(0.08, 0.42), pick(0.1, 0.18)
    for angle in (np.arange(arms) + 0.5) * 2 * np.pi / arms:
        x, y, spin = np.cos(angle), np.sin(angle), pick(0, np.pi)
        tip, along = (0.45 * x, 0.45 * y), (blade * np.cos(spin), blade * np.sin(spin))
        ends = [(tip[0] + s * along[0], tip[1] + s * along[1], rise + 0.08) for s in (-1, 1)]
        strokes += [
            ([(0, 0, 0), (*tip, rise)], arm),
            ([(*tip, rise - 0.03), (*tip, rise + 0.06)], 0.08),
            ([(hip * x, hip * y, 0), (1.2 * hip * x, 1.2 * hip * y, -leg)], 0.03),
            (ends, 0.01),
        ]
    return strokes


def _bird(rng: Generator) -> list[Stroke]:
    pick = rng.uniform
    flap, chord, sweep, tail = pick(-0.7, 1.1), pick(0.1, 0.22), pick(0, 0.2), pick(0.18, 0.32)
    y, z, droop = 0.24 * np.cos(flap), 0.24 * np.sin(flap), flap - pick(0, 0.8)
    tip = (-sweep, y + 0.28 * np.cos(droop), z + 0.28 * np.sin(droop))
    wing = [(0.07, 0, 0), (0.1, y, z), tip, (0.1 - chord, y, z), (0.07 - chord, 0, 0)]
    fan = [(-0.1, 0, 0), (-tail, pick(0.02, 0.08), 0), (-tail, 0, 0)]
    body: list[Stroke] = [
        ([(-0.09, 0, 0), (0.08, 0, 0)], pick(0.08, 0.13)),
        ([(0, 0, 0), (pick(0.15, 0.27), 0, 0.01)], 0.055),
    ]
    return body + _mirrored([(wing, 0.025), (fan, 0.02)])


def _aeroplane(rng: Generator) -> list[Stroke]:
    pick, jet = rng.uniform, rng.random() < 0.45
    nose, root, z = pick(0.3, 0.45), pick(0.1, 0.2), pick(-0.04, 0.05)
    tail, back, chord = nose - pick(0.7, 1), root - jet * pick(0.15, 0.3), pick(0.12, 0.18)
    tip_z = z + pick(0, 0.06)
    wing = [(root, 0, z), (back, 0.5, tip_z), (back - 0.08, 0.5, tip_z), (root - chord, 0, z)]
    plane = [(tail + 0.12, 0, 0.02), (tail + 0.05, 0.18, 0.02), (tail, 0.18, 0.02), (tail, 0, 0.02)]
    fin = [(tail + 0.16, 0, 0), (tail + 0.04, 0, 0.19), (tail - 0.02, 0, 0.19), (tail, 0, 0)]
    engine = [(root + 0.02, 0.17, z - 0.04), (root - 0.07, 0.17, z - 0.04)]
    under = (engine, 0.055) if jet else ([(root, 0.04, 0), (root, 0.12, -0.12)], 0.025)
    body: list[Stroke] = [
        ([(nose, 0, 0), (tail / 2 * jet, 0, 0)], pick(0.09, 0.13)),
        ([(0, 0, 0), (tail, 0, 0.02)], 0.05),
        (fin, 0.015),
    ]
    return body + _mirrored([(wing, 0.02), (plane, 0.015), under])


def _helicopter(rng: Generator) -> list[Stroke]:
    pick, blades, spin = rng.uniform, int(rng.integers(2, 6)), rng.uniform(0, np.pi)
    strokes: list[Stroke] = [
        ([(0.3, 0, -0.03), (pick(0, 0.15), 0, 0)], pick(0.17, 0.26)),
        ([(0.2, 0, 0.09), (0.05, 0, 0.09)], 0.12),
        ([(0, 0, 0.04), (-0.45, 0, 0.07)], pick(0.035, 0.07)),
        ([(-0.43, 0, 0), (-0.5, 0, 0.2)], pick(0.03, 0.09)),
        ([(-0.33, -0.1, 0.07), (-0.33, 0.1, 0.07)], 0.02),
        ([(0.15, 0, 0), (0.15, 0, 0.2)], 0.035),
    ]
    for angle in spin + np.arange(blades) * 2 * np.pi / blades * (rng.random() < 0.7):
        tip = (0.15 + 0.48 * np.cos(angle), 0.48 * np.sin(angle), 0.22)
        strokes.append(([(0.15, 0, 0.2), tip], 0.012))
    skid = [(0.33, 0.1, -0.17), (0, 0.1, -0.17)]
    return strokes + _mirrored([(skid, 0.015), ([(0.15, 0.05, 0), (0.15, 0.1, -0.17)], 0.015)])


def _fixture(rng: Generator) -> list[Stroke]:
    """A mast, a lamp or a twig. It reaches out of the crop, as nothing that flies does."""
    pick, twig = rng.uniform, rng.random() < 0.4
    lean = pick(0, 2 * np.pi) if twig else rng.normal(0, 0.05)
    along = np.array([0, np.sin(lean), -np.cos(lean)])
    strokes: list[Stroke] = [([tuple(-pick(0, 0.4) * along), tuple(30 * along)], pick(0.03, 0.14))]
    for _ in range(rng.integers(1, 7 if twig else 4)):
        root, arm = pick(-0.1, 0.6) * along, rng.normal(0, 0.3, 3) * (1, 1, 1 if twig else 0.1)
        ends = [tuple(root + arm), tuple(root - arm * (not twig and rng.random() < 0.7))]
        strokes.append((ends, pick(0.02, 0.06 if twig else 0.2)))
    return strokes


# Each with its class.
KINDS = ((_multicopter, 0), (_bird, 1), (_aeroplane, 2), (_helicopter, 2), (_fixture, NOTHING))
KIND_SHARES = (0.27, 0.19, 0.25, 0.18, 0.11)


def _view(rng: Generator) -> Array:
    """From a figure's frame to right and down in the picture, seen mostly from a little below."""
    yaw, below, roll = rng.uniform(0, 2 * np.pi), rng.exponential(0.35), rng.normal(0, 0.2)
    right = np.array([np.cos(yaw), np.sin(yaw), 0])
    down = np.array([-np.sin(yaw) * np.sin(below), np.cos(yaw) * np.sin(below), -np.cos(below)])
    cos, sin = np.cos(roll), np.sin(roll)
    return np.array([cos * right - sin * down, sin * right + cos * down])


def _paint(
    rng: Generator, strokes: list[Stroke], span_px: float, tones: Array, whole: bool
) -> Picture:
    """A canvas of tone, and of how much is covered. `whole` centres all of the figure on it."""
    flat = np.array([point for points, _ in strokes for point in points]) @ _view(rng).T * span_px
    middle = (flat.min(axis=0) + flat.max(axis=0)) / 2 if whole else 0
    flat += CANVAS_PX / 2 - middle + rng.normal(0, 3, 2)
    corners, at = (flat * 8).astype(np.int32), 0
    canvas = np.zeros((CANVAS_PX, CANVAS_PX, 2), np.uint8)
    for (points, wide), shade in zip(strokes, tones.tolist(), strict=True):
        outline = corners[at : (at := at + len(points))]
        cv2.fillPoly(canvas, [outline], (shade, 255), shift=3)
        cv2.polylines(canvas, [outline], True, (shade, 255), max(1, round(wide * span_px)), shift=3)
    return canvas


def _caption(rng: Generator, tone: float) -> Picture:
    """A canvas with what a camera stamps on its pictures, such as its name or the time."""
    text = "".join(rng.choice(_LETTERS, rng.integers(3, 10)))
    font, thick, whole = int(rng.integers(5)), int(rng.integers(1, 3)), rng.random() < 0.6
    (width, height), _ = cv2.getTextSize(text, font, 1, thick)
    fitted = rng.uniform(0.45, 1) / max(width, 2 * height)
    size = CANVAS_PX * (fitted if whole else rng.uniform(0.12, 0.5) / max(height, 1))
    x = CANVAS_PX / 2 - size * width * rng.normal(0.5, 0.05 if whole else 0.2)
    y = CANVAS_PX / 2 + size * height / 2 + rng.normal(0, 5)
    cover = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    for line in range(1 + (rng.random() < 0.3)):
        corner = int(x), int(y - 1.4 * line * size * height)
        cv2.putText(cover, text[line:], corner, font, size, 255, thick)
    return np.dstack([(cover * (tone / 255)).astype(np.uint8), cover])


def _blurred(values: Picture, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_px), np.float32)


def _film(
    rng: Generator, canvas: Picture, side_px: int, behind: Picture | None, thermal: bool
) -> tuple[Picture, float]:
    """The crop and its contrast, from a camera that has `side_px` pixels across the canvas."""
    pick, size = rng.uniform, (min(side_px, CROP_PX),) * 2
    soft, pixel = _blurred(canvas, pick(0.4, 1) * CANVAS_PX / side_px), size[0] / side_px
    ink = np.asarray(cv2.resize(soft, size, interpolation=cv2.INTER_AREA), np.float32)
    sky = pick(90, 170) + pick(0, 55) * np.array([-1, -0.1, 1], np.float32)
    back = np.full((*size, 3), sky) if behind is None else cv2.resize(behind, size)
    if thermal:  # what is hot burns out to a fat white shape, in a dark ring
        back = back.mean(axis=2, keepdims=True).repeat(3, axis=2) * pick(0.2, 0.8)
        heat = ink[..., 0] * 0.5 * 7 ** rng.random()
        square = back + (heat - pick(0, 0.5) * _blurred(heat, pick(1.5, 4) * pixel))[..., None]
    else:
        ink *= pick(0.45, 1)  # haze
        square = back * (1 - ink[..., 1:] / 255) + ink[..., :1]
        square += pick(0, 1.2) * (square - _blurred(square, 1.2 * pixel))  # sharpening
    square = square.clip(0, 255)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))
    packed = cv2.imencode(".jpg", square.astype(np.uint8), quality)[1]
    crop = cv2.resize(np.asarray(cv2.imdecode(packed, 1)), (CROP_PX, CROP_PX))
    return crop, float(np.abs(square - back).max())


def draw_figure(rng: Generator, behind: Picture | None) -> tuple[Picture, int, float]:
    """A crop as a camera would give it, its class, and its contrast. Without `behind`, sky."""
    thermal = rng.random() < THERMAL_SHARE
    span_px = 8 * 6 ** (rng.random() ** 1.5) if thermal else 10 * 7 ** rng.random()
    loose_px = rng.uniform(3, 10 if thermal else 18)  # as labelled boxes are
    side_px = round(CLASSIFY_SPAN * (span_px + loose_px))
    tone, spread = (35, 20) if not thermal and rng.random() < 0.55 else (235, 25)
    if rng.random() < CAPTION_SHARE:
        label, side_px, canvas = NOTHING, side_px + 16, _caption(rng, tone)
    else:
        make, label = KINDS[rng.choice(len(KINDS), p=KIND_SHARES)]
        strokes = make(rng)
        tones = np.clip(rng.normal(tone, spread * rng.uniform(0.1, 3), len(strokes)), 0, 255)
        canvas = _paint(rng, strokes, CANVAS_PX * span_px / side_px, tones, label != NOTHING)
    crop, contrast = _film(rng, canvas, side_px, behind, thermal)
    return crop, label, contrast
