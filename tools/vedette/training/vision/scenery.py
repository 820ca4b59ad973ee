"""Draws made-up places with nothing flying in them: clouds, trees, buildings, masts and lamps.

The public clips are mostly open sky over a few fields, and a site has much else in view.
"""

import string
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from vedette.arrays import Array
from vedette.sensor_ingest.vision.pixels import Picture

SIDE_PX = 512  # it is drawn at this size, and halved


def _colour(rng: Generator, tinted: float = 18) -> Array:
    return rng.uniform(10, 235) + rng.normal(0, tinted, 3)


def _line(canvas: Picture, points: Any, colour: Array, wide: float) -> None:
    lines = list(np.asarray(points, np.int32))
    cv2.polylines(canvas, lines, False, colour.tolist(), max(1, int(wide)))


def _block(canvas: Picture, x: float, y: float, wide: float, high: float, colour: Array) -> None:
    cv2.rectangle(canvas, (int(x), int(y), int(wide) + 1, int(high) + 1), colour.tolist(), -1)


def _fractal(rng: Generator, roughness: float) -> Picture:
    """Noise at every scale, of unit spread."""
    field, flat = np.zeros((2, 2), np.float32), rng.choice((1, 2, 4))
    for octave in range(2, 8):
        size = max(2, 2**octave // flat), 2**octave
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC).astype(np.float32)
        field += roughness**octave * rng.standard_normal(field.shape, np.float32)
    field /= field.std()
    return cv2.resize(field, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _sky(rng: Generator) -> Picture:
    top = rng.uniform(20, 210) + rng.uniform(0, 55) * np.array([-1, -0.1, 1])
    fade = np.linspace(top, top + rng.normal(20, 25) + rng.normal(0, 8, 3), SIDE_PX)
    clear = np.tile(fade.clip(0, 255).astype(np.uint8)[:, None], (1, SIDE_PX, 1))
    cloud = (_fractal(rng, rng.uniform(0.45, 0.75)) - rng.uniform(-1, 2)) * rng.uniform(0.2, 1.5)
    cover = cloud.clip(0, 0.9).astype(np.float32)
    return cv2.blendLinear(clear, np.full_like(clear, rng.integers(110, 256)), 1 - cover, cover)


def _tree(rng: Generator, canvas: Picture, x: float, y: float) -> None:
    long, bark, spread = rng.uniform(20, 110), _colour(rng, 8) * 0.6, rng.uniform(0.25, 0.7)
    tips, ways = np.array([x + 1j * y]), np.array([-1j])
    for depth in range(rng.integers(4, 9)):
        ends = tips + ways * long * 0.75**depth * rng.uniform(0.5, 1.3, len(tips))
        limbs = np.column_stack([tips, ends]).view(float).reshape(-1, 2, 2)
        _line(canvas, limbs, bark, long / 9 * 0.65**depth)
        tips = ends.repeat(2)
        ways = ways.repeat(2) * np.exp(1j * rng.normal(0, spread, len(tips)))
    green, leaf = rng.uniform(25, 140) * rng.normal((0.8, 1, 0.55), 0.1), rng.uniform(2, 8)
    for _ in range(rng.choice((0, 3, 8))):
        places = tips.view(float).reshape(-1, 1, 2) + rng.normal(0, 2.5 * leaf, (len(tips), 1, 2))
        leaves = places + rng.normal(0, leaf / 2, (len(tips), 2, 2))
        _line(canvas, leaves, green * rng.uniform(0.5, 1.5), leaf)


def _building(rng: Generator, canvas: Picture, x: float, y: float) -> None:
    wide, high, wall, glass = *rng.uniform(50, 320, 2), _colour(rng), _colour(rng)
    left, top, pitch = x - wide / 2, y - high, rng.uniform(14, 60, 2)
    _block(canvas, left, top, wide, high, wall)
    _block(canvas, left - 3, top, wide + 6, rng.uniform(2, 20), _colour(rng))
    pane, lit = pitch * rng.uniform(0.3, 0.85, 2), rng.choice((0, 0.1, 0.4))
    for across in np.arange(left + 8, left + wide - pane[0], pitch[0]):
        for down in np.arange(top + 24, y - pane[1], pitch[1]):
            _block(canvas, across, down, pane[0], pane[1], glass + 140 * (rng.random() < lit))
    for across in rng.uniform(left, left + wide, rng.integers(4)):  # vents and chimneys
        tall = rng.uniform(4, 30)
        _block(canvas, across, top - tall, rng.uniform(2, 24), tall, _colour(rng))


def _mast(rng: Generator, canvas: Picture, x: float, y: float) -> None:
    """With an aerial's bars, or lamps and cameras on arms."""
    top, steel, wide = y - rng.uniform(60, 380), _colour(rng, 5), rng.uniform(2, 7)
    _line(canvas, [[(x, y), (x, top)]], steel, wide)
    for down in top + rng.exponential(25, rng.integers(1, 4)) * (rng.random() < 0.7):
        reach, head, paint = rng.uniform(6, 36), rng.uniform(0, 14), _colour(rng)
        for end in x + reach * np.array([1, -1][: rng.integers(1, 3)]) * rng.choice((1, -1)):
            _line(canvas, [[(x, down), (end, down - 3)]], steel, 0.7 * wide)
            _block(canvas, end - head / 2, down - head / 2, head, head * rng.uniform(0.4, 1), paint)


def _sign(rng: Generator, canvas: Picture, x: float, y: float) -> None:
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(1, 5)))
    size, top, panel = rng.uniform(0.3, 1.3), y - rng.uniform(10, 120), _colour(rng, 70)
    (wide, high), _ = cv2.getTextSize(text, 0, size, 2)
    _line(canvas, [[(at, y), (at, top)] for at in (x + 4, x + wide)], _colour(rng, 5), 2)
    _block(canvas, x - 3, top - high - 4, wide + 8, high + 9, panel)
    cv2.putText(canvas, text, (int(x), int(top)), 0, size, ((panel + 128) % 256).tolist(), 2)


def _wires(rng: Generator, canvas: Picture, _: float, y: float) -> None:
    across, steel = np.linspace(0, SIDE_PX, 17), _colour(rng, 5)
    sag = y - rng.uniform(20, 300) + rng.normal(0, 0.2) * across - 2e-4 * (across - 256) ** 2
    gap, strands = rng.uniform(6, 30), rng.integers(1, 5)
    _line(canvas, [np.column_stack([across, sag + gap * at]) for at in range(strands)], steel, 1)
    if rng.random() < 0.5:  # a fence
        posts = [[(at, top - 6), (at, top + 140)] for at, top in zip(across, sag, strict=True)]
        _line(canvas, posts[:: rng.integers(1, 4)], steel, rng.uniform(2, 6))


def _litter(rng: Generator, canvas: Picture, x: float, y: float) -> None:
    """On the ground: stones, cars, lights and markings."""
    for _ in range(rng.integers(3, 25)):
        place = rng.normal((x, y + 40), (90, 14)) + rng.normal(0, (9, 2), (1, 2, 2))
        _line(canvas, place, _colour(rng, 30), 2 + rng.exponential(4))


PARTS = (_tree, _tree, _tree, _building, _mast, _sign, _wires, _litter)


def draw_scenery(rng: Generator) -> Picture:
    canvas = _sky(rng)
    if rng.random() < 0.88:
        horizon, grain = rng.uniform(0.3, 1) * SIDE_PX, _fractal(rng, rng.uniform(0.7, 1.1))
        ridge = horizon + rng.uniform(0, 25) * grain[0]
        land = (np.arange(SIDE_PX)[:, None] > ridge).astype(np.uint8)
        soil = np.column_stack([np.full(3, rng.uniform(3, 22)), _colour(rng) * 0.7])
        ground = cv2.convertScaleAbs(cv2.transform(grain, soil))
        cv2.copyTo(ground, land, canvas)
        kinds = rng.choice(len(PARTS), 4)
        for y in np.sort(rng.uniform(horizon, SIDE_PX + 60, rng.integers(3, 22))):
            PARTS[rng.choice(kinds)](rng, canvas, rng.uniform(0, SIDE_PX), y)
    soft = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 1.6))
    return cv2.resize(soft, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
