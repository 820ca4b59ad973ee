"""Turns a scenario's targets into smooth flights, with a place and velocity at any time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy.interpolate import Akima1DInterpolator, CubicSpline

from vedette.arrays import Array
from vedette.sensing.environment import SIGNATURES, Signature
from vedette.sim.flight_plans import Leg, Target

STEP_S = 0.05
CORNER_S = 0.6  # corners are rounded over this time: a right angle at 15 m/s pulls 1.4 g

Random = np.random.Generator
Recorded = Mapping[str, Array]  # each target's rows of time, east, north, up


@dataclass(frozen=True)
class Flight:
    id: str
    target: Target
    identity: str | None
    start_s: float
    end_s: float
    place_m: CubicSpline  # of time; `place_m(time_s, 1)` is its velocity

    @property
    def signature(self) -> Signature:
        own = self.target.model_dump(include=set(Signature._fields), exclude_none=True)
        return SIGNATURES[self.target.class_]._replace(**own)


class _Stretch(NamedTuple):
    """What one leg is flown with."""

    start_m: Array
    time_s: Array  # from zero, for as long as it may last
    last: bool
    member: int
    flock: int
    random: Random


def fly(
    target: Target, duration_s: float, seed: list[int], recordings: Mapping[str, Recorded]
) -> Iterator[Flight]:
    """Members of a formation share every random draw; those of a scatter have their own."""
    heights_m = np.random.default_rng([*seed, 0]).normal(0, target.stagger_m, target.count)
    for member, suffix in enumerate(target.suffixes):
        random = np.random.default_rng([*seed, 1 + member * (target.formation == "scatter")])
        start_s = random.uniform(*target.start_s)
        longest_s = min(target.end_s, duration_s) - start_s
        path_m = _path(target, member, max(longest_s, STEP_S), random, recordings)
        path_m = _in_formation(path_m, target, member) + np.array([0, 0, heights_m[member]])
        time_s = start_s + STEP_S * np.arange(len(path_m))
        identity = target.identity and target.identity + suffix
        end_s = min(time_s[-1], start_s + longest_s)
        yield Flight(
            target.id + suffix, target, identity, start_s, end_s, CubicSpline(time_s, path_m)
        )


def _turned(places_m: Array, angle_rad: float) -> Array:
    """Clockwise about up."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.asarray(places_m @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]))


def _path(
    target: Target,
    member: int,
    longest_s: float,
    random: Random,
    recordings: Mapping[str, Recorded],
) -> Array:
    start_m = np.array([0, random.uniform(*target.range_m), random.uniform(*target.up_m)])
    start_m = _turned(start_m, np.radians(random.uniform(*target.azimuth_deg)))
    pieces = [np.array([target.from_m or start_m], float)]
    steps_left = int(np.ceil(longest_s / STEP_S))
    for number, leg in enumerate(target.path, 1):
        wanted = max(round(random.uniform(*leg.for_s) / STEP_S), 1) if leg.for_s else steps_left
        time_s = np.arange(min(wanted, steps_left) + 1, dtype=float) * STEP_S
        stretch = _Stretch(
            pieces[-1][-1], time_s, number == len(target.path), member, target.flock, random
        )
        if leg.file:
            moves_m = _recorded(leg, stretch, recordings[leg.file])
        else:
            moves_m = _SHAPES.get(leg.kind, _steered)(leg, stretch)
        pieces[-1:] = pieces[-1][:-1], stretch.start_m + moves_m
        steps_left -= len(moves_m) - 1
        if not steps_left:
            break
    path_m = np.concatenate(pieces)
    if len(target.path) == 1 and not target.path[0].waypoints_m:
        return path_m
    margin = int(5 * CORNER_S / STEP_S)  # mirrored through each end, which so keeps its velocity
    padded_m = np.pad(path_m, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    rounded_m = scipy.ndimage.gaussian_filter1d(padded_m, CORNER_S / STEP_S, axis=0)
    return np.asarray(rounded_m[margin:-margin])


def _until(time_s: Array, end_s: float) -> Array:
    return time_s[: max(int(end_s / STEP_S), 1) + 1]


def _steered(leg: Leg, stretch: _Stretch) -> Array:
    """Straight, zigzag and loiter: a steady speed, and a heading that varies with time."""
    time_s, draw = stretch.time_s, stretch.random.uniform
    speed_mps = draw(*leg.speed_mps)
    aim_m = leg.towards_m - stretch.start_m[:2]
    distance_m = np.hypot(*aim_m)
    if not (stretch.last or leg.for_s):
        time_s = _until(time_s, distance_m / speed_mps)
    heading = np.full_like(time_s, np.arctan2(*aim_m) + np.radians(draw(*leg.turn_deg)))
    if leg.kind == "zigzag":
        phase = np.radians(draw(*leg.phase_deg) + stretch.member * leg.lag_deg)
        swing = np.sin(2 * np.pi * time_s / draw(*leg.period_s) + phase)
        heading += np.radians(draw(*leg.weave_deg)) * swing
    elif leg.kind == "loiter":
        heading += speed_mps * time_s / (leg.radius_m or max(distance_m, 1)) - np.pi / 2
    climb_mps = np.full_like(time_s, draw(*leg.climb_mps))
    velocity_mps = np.c_[speed_mps * np.sin(heading), speed_mps * np.cos(heading), climb_mps]
    return np.asarray(scipy.integrate.cumulative_trapezoid(velocity_mps, time_s, axis=0, initial=0))


def _hover(leg: Leg, stretch: _Stretch) -> Array:
    return np.zeros((len(stretch.time_s), 3))


def _chaotic(leg: Leg, stretch: _Stretch) -> Array:
    """Unrelated waves on each axis: it never repeats, and never strays far from its start."""
    waves, random = 6, stretch.random
    period_s = random.uniform(*leg.period_s) * 4 ** random.uniform(-0.5, 1, (waves, 3))
    phase = random.uniform(0, 2 * np.pi, (waves, 3))
    peak_mps = random.uniform(*leg.speed_mps) / np.sqrt(waves) * np.array([1, 1, 0.2])
    rate = 2 * np.pi / period_s
    swing = np.sin(rate * stretch.time_s[:, None, None] + phase) - np.sin(phase)
    return np.asarray((peak_mps / rate * swing).sum(axis=1))


def _waypoints(leg: Leg, stretch: _Stretch) -> Array:
    moves_m = np.vstack([stretch.start_m, leg.waypoints_m]) - stretch.start_m
    lengths_m = np.linalg.norm(np.diff(moves_m, axis=0), axis=1)
    reached_s = np.r_[0, lengths_m.cumsum()] / stretch.random.uniform(*leg.speed_mps)
    time_s = _until(stretch.time_s, reached_s[-1])
    return np.column_stack([np.interp(time_s, reached_s, axis) for axis in moves_m.T])


_SHAPES = {"hover": _hover, "chaotic": _chaotic, "waypoints": _waypoints}


def recorded_targets(leg: Leg, recording: Recorded, flock: int) -> list[Array]:
    """The rows of those that a leg flies, leader first."""
    names = sorted(recording, key=lambda name: name != leg.target_id)
    return [recording[name] for name in names[:flock]]


def shared_span_s(targets: list[Array]) -> tuple[float, float]:
    return max(rows[0, 0] for rows in targets), min(rows[-1, 0] for rows in targets)


def _recorded(leg: Leg, stretch: _Stretch, recording: Recorded) -> Array:
    """Akima's curve, unlike a spline, does not overshoot across a gap in the record."""
    targets = recorded_targets(leg, recording, stretch.flock)
    first_s, last_s = shared_span_s(targets)
    first_s += stretch.random.uniform(*leg.skip_s)
    leader, own = (
        Akima1DInterpolator(rows[:, 0] - first_s, rows[:, 1:], method="makima", extrapolate=True)
        for rows in (targets[0], targets[stretch.member % stretch.flock])
    )
    moves_m = own(_until(stretch.time_s, last_s - first_s)) - leader(0)
    return _turned(moves_m, np.radians(stretch.random.uniform(*leg.turn_deg)))


def _in_formation(path_m: Array, target: Target, member: int) -> Array:
    """A formation's rows lie across the line from its start to what it first heads for."""
    match target.formation:
        case "fan":
            return _turned(path_m, 2 * np.pi * member / target.count)
        case "line":
            right, back = member - (target.count - 1) / 2, 0
        case "grid":
            columns = int(np.ceil(np.sqrt(2 * target.count)))
            right, back = member % columns - (columns - 1) / 2, member // columns
        case "wedge":
            back = (member + 1) // 2
            right = back * (-1) ** member
        case _:
            return path_m
    leg = target.path[0]
    aim_m = (leg.waypoints_m[0][:2] if leg.waypoints_m else leg.towards_m) - path_m[0, :2]
    return path_m + _turned(target.spacing_m * np.array([right, -back, 0]), np.arctan2(*aim_m))
