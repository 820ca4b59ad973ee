"""Every kind of measurement, as rows of a linear model about a predicted state.

A bearing is compared with the predicted ray in the plane across that ray, so north and overhead
are not special. Whatever a look does not measure has no row, and so stays as uncertain as it was.
"""

import math

from vedette.arrays import Array, Record
from vedette.estimator.bank import (
    ANGLES,
    AZIMUTH,
    ELEVATION,
    HEIGHT,
    LENGTHS,
    PATH,
    PLACE,
    RANGE,
    RATE,
    RATES,
)
from vedette.estimator.small import distance2, norm
from vedette.jit import kernel
from vedette.messages.fusion import (
    CARTESIAN,
    LIGHT_MPS,
    PATH_DIFFERENCE,
    POLAR,
    PULL_STEP,
    TARGET_SIZE_M,
)

NEAREST_M = 0.5
FARTHEST_M = 1e7


@kernel
def _widening(channel: Record, kind: int) -> float:
    return float(10.0 ** (channel.told_db[kind] / 20.0)) if channel.told_db[kind] else 1.0


@kernel
def unpack(report: Record, channel: Record, look: Record) -> bool:
    """Fills in what a look measures. False if that is nothing, or cannot be right."""
    a, b, c, d = report.values[0], report.values[1], report.values[2], report.values[3]
    form, stated_m = 0, channel.sigma_range_m
    for i in range(4):
        look.z[i] = report.values[i]
    if report.kind == POLAR:
        form |= AZIMUTH if abs(a) <= 720.0 else 0
        form |= ELEVATION if form and abs(b) <= 90.0 else 0
        form |= RANGE if 0.0 <= c < FARTHEST_M else 0
        form |= RATE if form and abs(d) < 1e4 else 0
        azimuth = math.radians(look.z[0]) if form & AZIMUTH else 0.0
        elevation = math.radians(look.z[1]) if form & ELEVATION else 0.0
        look.ray[0] = math.sin(azimuth) * math.cos(elevation)
        look.ray[1] = math.cos(azimuth) * math.cos(elevation)
        look.ray[2] = math.sin(elevation)
    elif report.kind == CARTESIAN and abs(a) < FARTHEST_M and abs(b) < FARTHEST_M:
        form = PLACE | (HEIGHT if abs(c) < FARTHEST_M else 0)
        stated_m = min(d, FARTHEST_M) if d > channel.sigma_m else channel.sigma_m
    elif report.kind == PATH_DIFFERENCE and abs(a) < 1e-2:
        form, stated_m = PATH, channel.sigma_path_m
        look.z[0] *= LIGHT_MPS
    look.form, look.label, look.applied = form, report.label, 0
    stated_rad = math.radians(report.sigma_mdeg / 1000) or channel.sigma_rad
    look.sigma_rad = stated_rad * _widening(channel, ANGLES)
    look.sigma_m = stated_m * _widening(channel, LENGTHS)
    look.sigma_mps = channel.sigma_rate_mps * _widening(channel, RATES)
    look.noise = 255.0 / max(report.weight, 1)
    look.evidence = report.evidence
    look.class_index = report.class_index if 0 <= report.class_index < 3 else -1
    look.confidence = report.confidence / 250
    return form != 0


@kernel
def pack_pull(pull: Array, sigmas: float) -> int:
    """Into a report's `evidence`. `sigmas` is the unit of `pull`."""
    packed = 0
    for k in range(2):
        packed |= (min(max(round(pull[k] * sigmas / PULL_STEP), -7), 7) & 15) << 4 * k
    return packed


@kernel
def pull_on(look: Record, k: int) -> float:
    """What the filter adds to the residual of a look's row k."""
    steps = ((int(look.evidence) >> 4 * k & 15) ^ 8) - 8 if look.label > 0 else 0
    return steps * PULL_STEP / math.sqrt(look.noise)


@kernel
def gives_position(form: int) -> bool:
    return form & PLACE != 0 or form & (AZIMUTH | RANGE) == AZIMUTH | RANGE


@kernel
def range_sigma_m(look: Record, channel: Record, range_m: float) -> float:
    if channel.baseline_m > 0.0:
        return float(max(range_m, 1.0) ** 2 * math.sqrt(2.0) * look.sigma_rad / channel.baseline_m)
    return float(look.sigma_m)


@kernel
def view_volume(channel: Record, form: int) -> float:
    """The size of the space that a false look of this form can fall in, in its own units."""
    volume = math.radians(channel.fov_deg) if form & AZIMUTH else 1.0
    volume *= min(1.0, math.radians(channel.fov_deg)) if form & ELEVATION else 1.0
    volume *= channel.max_range_m if form & (RANGE | PATH) else 1.0
    volume *= 60.0 if form & RATE else 1.0
    volume *= math.pi * channel.max_range_m**2 if form & PLACE else 1.0
    return float(volume * (300.0 if form & HEIGHT else 1.0))


@kernel
def _row(
    out: Record, kind: int, y: float, east: float, north: float, up: float, variance: float
) -> None:
    k, scale = out.count, 1.0 / math.sqrt(variance)
    out.kind[k], out.y[k] = kind, y * scale
    out.H[k, 0], out.H[k, 1], out.H[k, 2] = east * scale, north * scale, up * scale
    out.H[k, 3] = out.H[k, 4] = out.H[k, 5] = 0.0
    out.cells *= scale
    out.count += 1


@kernel
def linearise(look: Record, channel: Record, x: Array, blur_m: float, out: Record) -> None:
    """The look's rows about position and velocity x. `blur_m` is doubt about x that P lacks."""
    form, at, ray, noise = look.form, channel.position_m, look.ray, look.noise
    east, north, up = x[0] - at[0], x[1] - at[1], x[2] - at[2]
    slant_m = out.range_m = max(norm(east, north, up), NEAREST_M)
    level_m = math.sqrt(east * east + north * north)
    if level_m < 1e-6:  # overhead, any level direction will do
        east, north, level_m = 0.0, 1e-6, 1e-6
    sin, cos = east / level_m, north / level_m
    blur_m2 = blur_m**2 + TARGET_SIZE_M**2
    out.count, out.cells = 0, view_volume(channel, form)

    if form & PLACE:
        variance = look.sigma_m**2 * noise + blur_m2
        _row(out, LENGTHS, look.z[0] - x[0], 1.0, 0.0, 0.0, variance)
        _row(out, LENGTHS, look.z[1] - x[1], 0.0, 1.0, 0.0, variance)
        if form & HEIGHT:
            _row(out, LENGTHS, look.z[2] - x[2], 0.0, 0.0, 1.0, variance)
        return
    if form & PATH:
        other = channel.reference_m
        de, dn, du = x[0] - other[0], x[1] - other[1], x[2] - other[2]
        other_m = max(norm(de, dn, du), NEAREST_M)
        de, dn, du = (
            east / slant_m - de / other_m,
            north / slant_m - dn / other_m,
            up / slant_m - du / other_m,
        )
        variance = look.sigma_m**2 * noise + blur_m2
        _row(out, LENGTHS, look.z[0] - slant_m + other_m, de, dn, du, variance)
        return

    # Without an elevation, the sensor's world is flat.
    rho = slant_m if form & ELEVATION else max(level_m, NEAREST_M)
    rise = up / slant_m if form & ELEVATION else 0.0
    run = math.sqrt(max(1.0 - rise * rise, 0.0))
    if form & AZIMUTH:
        ahead = ray[0] * sin + ray[1] * cos
        # Stereographic: the angle itself when small, and ever larger up to the opposite ray.
        stretch = 2.0 / max(1.0 + ahead * run + ray[2] * rise, 1e-9)
        variance = look.sigma_rad**2 * noise + blur_m2 / rho**2
        across = (ray[0] * cos - ray[1] * sin) * stretch if stretch < 1e6 else 1e3
        _row(out, ANGLES, across, cos / rho, -sin / rho, 0.0, variance)
        if form & ELEVATION:
            above = (ray[2] * run - ahead * rise) * stretch
            _row(out, ANGLES, above, -sin * rise / rho, -cos * rise / rho, run / rho, variance)
    ue, un = sin * run, cos * run
    if form & RANGE:
        variance = range_sigma_m(look, channel, rho) ** 2 * noise + blur_m2
        _row(out, LENGTHS, look.z[2] - rho, ue, un, rise, variance)
    if form & RATE:
        rate = x[3] * ue + x[4] * un + x[5] * rise
        variance = look.sigma_mps**2 * noise + 4.0 * blur_m2
        if not form & ELEVATION:  # the true line of sight climbs, by an angle that we do not know
            shrink, climb_mps = min(0.5 * (100.0 / rho) ** 2, 0.5), min(300.0 / rho, 3.0)
            variance += (rate * shrink) ** 2 + climb_mps**2
        side_up = (x[5] - rate * rise) / rho if form & ELEVATION else 0.0
        side_east, side_north = (x[3] - rate * ue) / rho, (x[4] - rate * un) / rho
        _row(out, RATES, look.z[3] - rate, side_east, side_north, side_up, variance)
        k, scale = out.count - 1, 1.0 / math.sqrt(variance)
        out.H[k, 3], out.H[k, 4], out.H[k, 5] = ue * scale, un * scale, rise * scale


@kernel
def surprise(linear: Record, P: Array) -> tuple[float, float]:
    """The squared Mahalanobis distance of the rows, and log det (H P H' + I). Overwrites y."""
    H, S = linear.H, linear.S
    for a in range(linear.count):
        for b in range(a + 1):
            S[a, b] = 1.0 if a == b else 0.0
        for j in range(6):
            total = 0.0
            for i in range(6):
                total += H[a, i] * P[i, j]
            for b in range(a + 1):
                S[a, b] += total * H[b, j]
    return distance2(S, linear.y, linear.count)


@kernel
def clearly_off(look: Record, channel: Record, x: Array, spread_m2: float, sigmas: float) -> bool:
    """A quick test that spares most pairs `linearise`. `spread_m2` is x's variance, summed."""
    at, ray = channel.position_m, look.ray
    if look.form & PLACE:
        miss_m2 = (look.z[0] - x[0]) ** 2 + (look.z[1] - x[1]) ** 2
        return bool(miss_m2 > sigmas**2 * (spread_m2 + look.sigma_m**2))
    if not look.form & AZIMUTH:
        return False
    east, north = x[0] - at[0], x[1] - at[1]
    up = x[2] - at[2] if look.form & ELEVATION else 0.0
    range_m2 = east * east + north * north + up * up
    along_m = max(east * ray[0] + north * ray[1] + up * ray[2], 0.0)
    return bool(range_m2 - along_m**2 > sigmas**2 * (spread_m2 + look.sigma_rad**2 * range_m2))


@kernel
def log_ratio(d2: float, log_det: float, count: int, cells: float) -> float:
    """Log of a look's density under a prediction, over that of one false look.

    Real errors have heavier tails than a Gaussian: one look in fifty is taken to be 3 times off.
    """
    density = 0.98 * math.exp(-0.5 * d2) + 0.02 * math.exp(-d2 / 18.0) / 3.0**count
    return math.log(density * cells + 1e-300) - 0.5 * (log_det + count * math.log(2.0 * math.pi))
