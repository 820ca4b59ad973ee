"""A sensor's observations beside curves of flight: which belong to which, and how far they miss.

All the unknowns are one vector. Each sensor has PER_SENSOR of them, and the SHARED ones come last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from vedette.arrays import Array, Ints, Records
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import SOUND_MPS
from vedette.sensing.detection import range_sigma_m
from vedette.sensing.sight import direction
from vedette.sensor_ingest.mounting import turned_deg
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.survey.curves import Curves, runs
from vedette.tables.rules import clock_offsets_ns

# Angles are as in the site file, the heading with its feed's offset.
# The clock is what to add to the site file's offset.
HEADING, PITCH, ROLL, CLOCK, RANGE_BIAS, PLACE = range(6)
PER_SENSOR = 8  # the last three are how far it stands from its stated place
# What to add to the curves' places and times, and to sound's travel time as a share of it.
CURVE_EAST, CURVE_NORTH, CURVE_UP, CURVE_CLOCK, SLOWNESS = range(-5, 0)
SHARED = 5
GATE_SIGMAS = 4.5
RIVAL_SIGMAS = 3.0
LEAST_ROWS = 12


@dataclass
class Looks:
    """Those of one sensor's rows that measure the same things, in time order."""

    index: int
    sensor: Sensor
    time_s: Array  # on the site's clock, as the site file has it
    scans_s: Array
    scan_rows: Ints  # where each scan starts, and then the number of rows
    rays: Array | None  # in its own frame
    sigma_rad: Array
    range_m: Array | None
    places_m: Array | None
    has_height: bool
    scatter: Array  # for each thing measured, its real error over the stated one

    @property
    def columns(self) -> Ints:
        """Its own unknowns, then the shared ones."""
        return np.append(self.index * PER_SENSOR + np.arange(PER_SENSOR), np.arange(-SHARED, 0))

    @property
    def ranged(self) -> bool:
        return self.range_m is not None or self.places_m is not None


class Pairs(NamedTuple):
    row: Ints
    curve: Ints


class Misses(NamedTuple):
    """By pair and thing measured, in sigmas: the miss, and how each unknown would reduce it."""

    z: Array
    by_place: Array
    by_unknown: Array  # in the order of `Looks.columns`
    knot: Ints
    weights: Array  # of the four control points from `knot`


class Pairing(NamedTuple):
    pairs: Pairs
    misses: Misses
    offered_s: Array  # the time of each chance that there was to pair
    stride: int  # one scan in so many was tried


def site_values(site: Site) -> Array:
    mounted = [(turned_deg(s), s.pitch_deg, s.roll_deg, 0, 0, 0, 0, 0) for s in site.sensors]
    return np.append(mounted, np.zeros(SHARED))


def of_kind(count: int, *unknowns: int) -> NDArray[np.bool_]:
    """Which of `count` columns hold those unknowns, of any sensor or shared."""
    kinds = np.r_[np.arange(count - SHARED) % PER_SENSOR, -SHARED:0]
    return np.isin(kinds, unknowns)


def site_times_ns(site: Site, rows: Records) -> Ints:
    return np.asarray(rows["time_ns"] + clock_offsets_ns(site)[rows["sensor"]])


def gather(site: Site, rows: Records, epoch_ns: int) -> list[Looks]:
    """The sharpest first. Time differences and bare ranges are not used."""
    time_s = (site_times_ns(site, rows) - epoch_ns) / SECOND_NS
    has = {name: np.isfinite(rows[name]) for name in rows.dtype.names or ()}
    placed = has["east_m"]
    high = np.where(placed, has["up_m"], has["elevation_deg"])
    form = 8 * rows["sensor"].astype(int) + 4 * placed + 2 * (has["range_m"] & ~placed) + high
    usable, found = placed | has["azimuth_deg"], []
    for each in np.unique(form[usable]):
        at = np.flatnonzero(usable & (form == each))
        if len(at) >= LEAST_ROWS:
            at = at[np.argsort(time_s[at], kind="stable")]
            found.append(_looks(site, rows[at], time_s[at], bool(high[at[0]])))
    return sorted(found, key=lambda looks: (looks.rays is not None) * looks.sensor.sigma_deg)


def _looks(site: Site, rows: Records, time_s: Array, has_height: bool) -> Looks:
    index = int(rows["sensor"][0])
    sensor, (scans_s, starts) = site.sensors[index], np.unique(time_s, return_index=True)
    sigma_deg = np.nan_to_num(rows["sigma_deg"].astype(float), nan=sensor.sigma_deg)
    rays = range_m = places_m = None
    if np.isfinite(rows["east_m"][0]):
        places_m = np.column_stack([rows["east_m"], rows["north_m"], rows["up_m"]])
        places_m = places_m[:, : 2 + has_height]
    else:
        rays = direction(*np.radians([rows["azimuth_deg"], np.nan_to_num(rows["elevation_deg"])]))
        range_m = rows["range_m"] if np.isfinite(rows["range_m"][0]) else None
    count = 1 + has_height + (range_m is not None or places_m is not None)
    return Looks(
        index,
        sensor,
        time_s,
        scans_s,
        np.r_[starts, len(rows)],
        rays,
        np.radians(sigma_deg),
        range_m,
        places_m,
        has_height,
        np.ones(count),
    )


def axes(angles_deg: Array) -> Array:
    """Columns: a sensor's right, forward and up, from its heading, pitch and roll."""
    return np.asarray(Rotation.from_euler("ZXY", angles_deg * (-1, 1, 1), degrees=True).as_matrix())


def site_rays(looks: Looks, row: Ints, values: Array) -> Array:
    assert looks.rays is not None
    rays = looks.rays[row] @ axes(values[looks.columns[:3]]).T
    return rays if looks.has_height else _unit(rays * (1, 1, 0))[0]


def travel_s(looks: Looks, offset_m: Array) -> Array:
    slow = looks.sensor.kind == "acoustic" and looks.rays is not None
    return np.asarray(np.linalg.norm(offset_m, axis=1) * slow / SOUND_MPS)


def _unit(offset_m: Array) -> tuple[Array, Array]:
    range_m = np.maximum(np.sqrt(np.einsum("ij,ij->i", offset_m, offset_m)), 1e-6)
    return offset_m / range_m[:, None], range_m


def _source(
    looks: Looks, curves: Curves, values: Array, time_s: Array, curve: Ints
) -> tuple[Array, Array, Ints, Array, Array]:
    """When each signal left its curve, and from where, seen from the sensor; then the basis."""
    left_s = heard_s = time_s + values[looks.columns[CLOCK]] - values[CURVE_CLOCK]
    shift_m = values[CURVE_EAST:CURVE_CLOCK] - looks.sensor.enu_m
    shift_m -= values[looks.columns[PLACE:PER_SENSOR]]
    for _ in range(3 if looks.sensor.kind == "acoustic" else 0):
        within_s = left_s.clip(curves.start_s[curve], curves.end_s[curve])
        offset_m = curves.blend(*curves.basis(curve, within_s)[:2]) + shift_m
        left_s = heard_s - travel_s(looks, offset_m) * (1 + values[SLOWNESS])
    knot, weights, rates = curves.basis(curve, left_s)
    return left_s, curves.blend(knot, weights) + shift_m, knot, weights, rates


def misses(looks: Looks, curves: Curves, values: Array, pairs: Pairs, loose_deg: float) -> Misses:
    """`loose_deg` is doubt about the mounting, which widens every sigma."""
    sensor, own, (row, curve) = looks.sensor, values[looks.columns], pairs
    _, offset_m, knot, weights, rates = _source(looks, curves, values, looks.time_s[row], curve)
    ray, range_m = _unit(offset_m if looks.has_height else offset_m * (1, 1, 0))
    range_m = np.maximum(range_m, 0.5)[:, None]
    blur_m = np.hypot(curves.blur_m[knot + 1], np.radians(loose_deg) * np.maximum(range_m, 100))
    by_unknown = np.zeros((len(row), len(looks.scatter), PER_SENSOR + SHARED))
    if looks.places_m is not None:
        count = looks.places_m.shape[1]
        miss = looks.places_m[row] - (offset_m + sensor.enu_m)[:, :count]
        by_place = np.broadcast_to(np.eye(3)[:count], (len(row), count, 3))
        sigma = np.hypot(sensor.sigma_m, blur_m[:, [0, 0, 1][:count]])
    else:
        count, seen = 1 + looks.has_height, site_rays(looks, row, values)
        right = _unit(ray[:, [1, 0, 2]] * (1, -1, 0))[0]
        across = np.stack([right, np.cross(right, ray)][:count], axis=1)
        sine = np.einsum("ijk,ik->ij", across, seen)
        miss = np.arcsin(sine.clip(-1, 1))
        miss[:, 0] = np.arctan2(sine[:, 0], np.einsum("ij,ij->i", ray, seen))
        by_place = across / range_m[:, None]
        sigma = np.hypot(looks.sigma_rad[row, None], blur_m[:, :count] / range_m)
        # Turning a ray about an axis moves it right by -axis . above, and up by axis . right.
        swing = np.stack([np.cross(right, ray), -right][:count], axis=1)
        pivots = np.array([(0, 0, -1), axes(own[:3] * (1, 0, 0))[:, 0], axes(own[:3])[:, 1]])
        turns = 3 if looks.has_height else 1
        by_unknown[:, :count, :turns] = np.radians(swing @ pivots[:turns].T)
        if looks.range_m is not None:
            miss = np.hstack([miss, looks.range_m[row, None] - range_m - own[RANGE_BIAS]])
            by_place = np.concatenate([by_place, ray[:, None]], axis=1)
            sigma = np.hstack([sigma, np.hypot(range_sigma_m(sensor, range_m), blur_m[:, :1])])
            by_unknown[:, -1, RANGE_BIAS] = 1
    by_time = np.einsum(
        "ijk,ik->ij", by_place, curves.blend(knot, rates * curves.moving[knot + 1, None])
    )
    by_unknown[:, :, CLOCK], by_unknown[:, :, CURVE_CLOCK] = by_time, -by_time
    by_unknown[:, :, CURVE_EAST:CURVE_CLOCK] = by_place
    by_unknown[:, :, PLACE:PER_SENSOR] = -by_place
    by_unknown[:, :, SLOWNESS] = -by_time * travel_s(looks, offset_m)[:, None]
    sigma = (sigma * looks.scatter)[..., None]
    return Misses(miss / sigma[..., 0], by_place / sigma, by_unknown / sigma, knot, weights)


def pair_up(
    looks: Looks, curves: Curves, values: Array, loose_deg: float, most: int, worth: Array
) -> Pairing:
    """Gives each curve the nearest row of each scan, within a gate. A row goes to one curve.

    At most about `most` are tried, and none where a control point's `worth` is zero.
    """
    lag_s = values[looks.columns[CLOCK]] - values[CURVE_CLOCK]
    spans = (
        np.searchsorted(looks.scans_s, at_s - lag_s) for at_s in (curves.start_s, curves.end_s)
    )
    curve, scan = runs(*spans)
    stride = len(scan) // most + 1
    curve, scan = curve[scan % stride == 0], scan[scan % stride == 0]
    left_s, offset_m, knot, _, _ = _source(looks, curves, values, looks.scans_s[scan], curve)
    kept = (left_s >= curves.start_s[curve]) & (worth[knot + 1] > 0)
    curve, scan, offset_m, knot = curve[kept], scan[kept], offset_m[kept], knot[kept]
    pairs = Pairs(scan, curve)
    if len(scan):
        doubt_m = float(np.median(curves.blur_m[knot + 1, 0]))
        pairs = Pairs(_nearest(looks, values, scan, offset_m, doubt_m, loose_deg), curve)
    found = misses(looks, curves, values, pairs, loose_deg)
    distance2 = (found.z**2).sum(axis=1)
    # Of two curves on one ray, the one that more sensors vouch for is likelier to be real.
    order = np.argsort(distance2 - 4 * worth[knot + 1], kind="stable")
    order = order[distance2[order] < GATE_SIGMAS**2]
    order = order[np.unique(pairs.row[order], return_index=True)[1]]
    pairs, found = Pairs(*(a[order] for a in pairs)), Misses._make(a[order] for a in found)
    return Pairing(pairs, found, looks.scans_s[scan], stride)


def confusion(looks: Looks, curves: Curves, values: Array, pairs: Pairs) -> float:
    """The share of pairs in whose scan another row would have done as well.

    Among targets that a sensor cannot tell apart, some row fits whatever its mounting is.
    """
    some = Pairs(*(each[:: len(each) // 500 + 1] for each in pairs))
    scan = np.searchsorted(looks.scan_rows, some.row, "right") - 1
    pair, row = runs(looks.scan_rows[scan], looks.scan_rows[scan + 1])
    pair, row = pair[row != some.row[pair]], row[row != some.row[pair]]
    z = misses(looks, curves, values, Pairs(row, some.curve[pair]), 0).z
    return len(np.unique(pair[(z**2).sum(axis=1) < RIVAL_SIGMAS**2])) / max(len(some.row), 1)


def _nearest(
    looks: Looks, values: Array, scan: Ints, offset_m: Array, doubt_m: float, loose_deg: float
) -> Ints:
    scans, sensor = np.unique(scan), looks.sensor
    which, row = runs(looks.scan_rows[scans], looks.scan_rows[scans + 1])
    if len(row) == len(scans):
        return looks.scan_rows[scan]
    if looks.places_m is not None:
        seen = looks.places_m[row] - sensor.enu_m[: looks.places_m.shape[1]]
        expected = offset_m[:, : seen.shape[1]]
    else:
        seen = site_rays(looks, row, values)
        expected, range_m = _unit(offset_m if looks.has_height else offset_m * (1, 1, 0))
        if looks.range_m is not None:
            usual_m = float(np.median(range_m))
            doubt_m += np.radians(loose_deg) * usual_m
            across = np.hypot(np.radians(sensor.sigma_deg), doubt_m / usual_m)
            per_m = across / np.hypot(range_sigma_m(sensor, usual_m), doubt_m)
            seen = np.column_stack([seen, looks.range_m[row] * per_m])
            expected = np.column_stack([expected, range_m * per_m])
    apart = 4 * (np.abs(seen).max() + np.abs(expected).max())  # so that no scan is near another
    tree = KDTree(np.column_stack([scans[which] * apart, seen]), balanced_tree=False)
    return np.asarray(row[tree.query(np.column_stack([scan * apart, expected]))[1]])
