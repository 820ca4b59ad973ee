"""Made-up multicopters, birds, aeroplanes and helicopters, and things that only look like them.

Real clips show few kinds of each, and a classifier that has only those calls any new shape with
limbs a drone. A figure is strokes in three dimensions: forward, sideways and up, about 1 across.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from vedette.sensor_ingest.vision.pixels import NOTHING

Point = tuple[float, float, float]
Stroke = tuple[Sequence[Point], float]  # a line or a filled outline, and its thickness
SPINNING = 0.0  # the thickness of a rotor's disc, which the sky shows through


def _mirrored(strokes: list[Stroke]) -> list[Stroke]:
    return strokes + [([(x, -y, z) for x, y, z in points], wide) for points, wide in strokes]


def _circle(x: float, y: float, z: float, radius: float) -> list[Point]:
    turns = np.arange(10) * np.pi / 5
    return [(x + radius * np.cos(turn), y + radius * np.sin(turn), z) for turn in turns]


def _multicopter(rng: Generator) -> list[Stroke]:
    """From a flat folding drone or a racer to a camera drone on legs or a heavy lifter."""
    pick, arms = rng.uniform, int(rng.choice((4, 4, 4, 4, 4, 4, 6, 6, 8)))
    arm, rise, long, fat = pick(0.03, 0.09), pick(-0.02, 0.08), pick(0.02, 0.24), pick(0.1, 0.26)
    blade, stretch, motor = pick(0.14, 0.3) * (4 / arms) ** 0.7, pick(0.8, 1.1), pick(0.05, 0.1)
    gear, leg, hip = rng.integers(4), pick(0.08, 0.34), pick(0.08, 0.22)
    spinning, guarded = rng.random() < 0.55, rng.random() < 0.1
    strokes: list[Stroke] = [([(-long, 0, 0), (long, 0, 0)], fat)]
    for angle in (np.arange(arms) + 0.5) * 2 * np.pi / arms:
        x, y, top = 0.45 * stretch * np.cos(angle), 0.45 * np.sin(angle), rise + 0.08
        along = blade * np.exp(1j * pick(0, np.pi))
        ends = [(x + way * along.real, y + way * along.imag, top) for way in (-1, 1)]
        disc = _circle(x, y, top, blade)
        strokes += [
            ([(0.6 * long * np.cos(angle), 0, 0), (x, y, rise)], arm),
            ([(x, y, rise - 0.02), (x, y, top - 0.03)], motor),
            (disc, SPINNING) if spinning else (ends, pick(0.01, 0.025)),
        ]
        if guarded:
            strokes += [([disc[at - 1], disc[at]], 0.025) for at in range(len(disc))]
        if gear == 0:
            strokes.append(([(x, y, rise), (x, y, rise - 0.5 * leg)], 0.03))
        elif gear == 1:
            strokes.append(([(hip * x, hip * y, 0), (4 * hip * x, 4 * hip * y, -leg)], 0.03))
    if gear == 2:
        struts: list[Stroke] = [([(x, 0.08, 0), (x, hip, -leg)], 0.025) for x in (-0.1, 0.1)]
        strokes += _mirrored([*struts, ([(-hip, hip, -leg), (hip, hip, -leg)], 0.025)])
    if rng.random() < 0.45:  # a camera
        strokes.append(([(long / 2, 0, -0.05), (long / 2, 0, -pick(0.1, 0.2))], pick(0.07, 0.14)))
    if rng.random() < 0.15:  # an aerial
        strokes.append(([(-long, 0, 0), (-long, 0, pick(0.15, 0.28))], 0.025))
    if rng.random() < 0.08:  # a parcel on a line
        low = -pick(0.25, 0.6)
        strokes += [([(0, 0, 0), (0, 0, low)], 0.01), ([(0, 0, low), (0, 0, low - 0.06)], 0.16)]
    return strokes


def _bird(rng: Generator) -> list[Stroke]:
    pick = rng.uniform
    flap, chord, sweep, tail = pick(-0.9, 1.3), pick(0.08, 0.25), pick(0, 0.25), pick(0.15, 0.36)
    reach = 0.08 if rng.random() < 0.1 else pick(0.18, 0.3)  # small birds fold theirs between beats
    y, z, droop = reach * np.cos(flap), reach * np.sin(flap), flap - pick(0, 0.9)
    tip = (-sweep, y + 1.15 * reach * np.cos(droop), z + 1.15 * reach * np.sin(droop))
    trailing = (tip[0] - pick(0, 0.6) * chord, *tip[1:])
    wing = [(0.07, 0, 0), (0.1, y, z), tip, trailing, (0.1 - chord, y, z), (0.07 - chord, 0, 0)]
    fan = [(-0.1, 0, 0), (-tail, pick(0.02, 0.09), 0), (-tail * pick(0.7, 1.1), 0, 0)]
    body: list[Stroke] = [
        ([(-0.09, 0, 0), (0.08, 0, 0)], pick(0.08, 0.15)),
        ([(0, 0, 0), (pick(0.14, 0.34), 0, 0.01)], pick(0.04, 0.07)),
    ]
    return body + _mirrored([(wing, 0.02), (fan, 0.02)])


def _aeroplane(rng: Generator) -> list[Stroke]:
    """A jet, or a light aeroplane with its wing high or low."""
    pick, jet = rng.uniform, rng.random() < 0.45
    nose, root, z = pick(0.3, 0.5), pick(0.1, 0.22), pick(-0.05, 0.07)
    tail, back, chord = nose - pick(0.7, 1.1), root - jet * pick(0.15, 0.3), pick(0.11, 0.2)
    tip_z, high, half = z + pick(0, 0.06), pick(0.14, 0.22), pick(0.42, 0.6)
    wing = [(root, 0, z), (back, half, tip_z), (back - 0.08, half, tip_z), (root - chord, 0, z)]
    up = high if rng.random() < 0.25 else 0.02
    plane = [(tail + 0.11, 0, up), (tail + 0.05, 0.18, up), (tail, 0.18, up), (tail, 0, up)]
    fin = [(tail + 0.17, 0, 0), (tail + 0.04, 0, high), (tail - 0.02, 0, high), (tail, 0, 0)]
    strokes: list[Stroke] = [(wing, 0.02), (plane, 0.015)]
    for y in (0.17, 0.3)[: rng.choice((1, 1, 2) if jet else (0, 0, 1))]:
        strokes.append(([(root + 0.03, y, z - 0.03), (root - 0.07, y, z - 0.03)], 0.055))
    if rng.random() < (0.3 if jet else 0.75):
        for x, y in ((root - 0.1, 0.1), (nose - 0.07, 0)):
            strokes += [([(x, y / 2, 0), (x, y, -0.12)], 0.015), ([(x, y, -0.12)], 0.04)]
    body: list[Stroke] = [
        ([(nose, 0, 0), (tail / 2 * jet, 0, 0)], pick(0.08, 0.14)),
        ([(0, 0, 0), (tail, 0, 0.02)], pick(0.035, 0.06)),
        (fin, 0.015),
    ]
    return body + _mirrored(strokes)


def _helicopter(rng: Generator) -> list[Stroke]:
    pick, blades, spin = rng.uniform, int(rng.integers(2, 6)), rng.uniform(0, np.pi)
    strokes: list[Stroke] = [
        ([(0.3, 0, -0.03), (pick(-0.1, 0.15), 0, 0)], pick(0.15, 0.26)),
        ([(0.2, 0, 0.09), (0.05, 0, 0.09)], 0.12),
        ([(0, 0, 0.04), (-0.45, 0, 0.07)], pick(0.035, 0.08)),
        ([(-0.43, 0, 0), (-0.5, 0, 0.2)], pick(0.03, 0.09)),
        ([(-0.33, -0.1, 0.07), (-0.33, 0.1, 0.07)], 0.02),
        ([(0.15, 0, 0), (0.15, 0, 0.2)], 0.035),
    ]
    if rng.random() < 0.3:
        strokes.append((_circle(0.15, 0, 0.21, 0.5), SPINNING))
    else:
        for angle in spin + np.arange(blades) * 2 * np.pi / blades:
            tip = (0.15 + 0.5 * np.cos(angle), 0.5 * np.sin(angle), 0.22)
            strokes.append(([(0.15, 0, 0.2), tip], 0.012))
    skid = [(0.33, 0.1, -0.17), (0, 0.1, -0.17)]
    skids = _mirrored([(skid, 0.015), ([(0.15, 0.05, 0), (0.15, 0.1, -0.17)], 0.015)])
    return strokes + skids * (rng.random() < 0.7)


def _sign(rng: Generator) -> list[Stroke]:
    """A panel with marks on it, which faces every way but edge on."""
    high = rng.uniform(0.12, 0.4)
    corners = [(-0.5, high), (0.5, high), (0.5, -high), (-0.5, -high)]
    strokes: list[Stroke] = [([(x, 0, z) for x, z in corners], 0.02)]
    strokes.append(([(0, y, z) for y, z in corners], 0.02))
    for x, z, x2, z2 in rng.uniform(-1, 1, (rng.integers(8), 4)) * (0.4, 0.7 * high, 0.1, high / 2):
        strokes.append(([(x, x, z), (x + x2, x + x2, z2)], 0.06))
    return strokes


KINDS = ((_multicopter, 0), (_bird, 1), (_aeroplane, 2), (_helicopter, 2), (_sign, NOTHING))
KIND_SHARES = (0.36, 0.22, 0.24, 0.13, 0.05)


def make_figure(rng: Generator) -> tuple[list[Stroke], int]:
    """With its class."""
    make, label = KINDS[rng.choice(len(KINDS), p=KIND_SHARES)]
    return make(rng), label
