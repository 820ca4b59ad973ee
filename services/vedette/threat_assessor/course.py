"""Where a track stands against the zones, and its chance of being in one within the horizon.

The chance is the share of 64 straight flights that get in. They are a fixed, even sample of the
track's horizontal position and velocity, so the answer has no noise, suits any outline, and counts
neighbouring zones as one. Height is not sampled but given the benefit of the doubt: a track that
may be under a ceiling is taken to be, or a radar that measures no height would never warn.
"""

import math

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.jit import kernel
from vedette.zones.geometry import between_limits_s, entry_s, to_outline, to_prism

FLIGHTS = 64
HEIGHT_SIGMAS = 3.0
MOVING_SIGMAS = 3.5
CLOSING_SIGMAS = 3.0
SPREAD_SIGMAS = 3.2  # no sample lies farther out


def _spiral() -> Array:
    """Standard normal points in four dimensions: a golden-angle spiral in each plane."""
    k = np.arange(FLIGHTS)
    radius = np.sqrt(-2 * np.log1p(-(k + 0.5) / FLIGHTS))
    plane = radius * np.exp(1j * np.pi * (3 - np.sqrt(5)) * k)
    other = plane[(k * 27 + 11) % FLIGHTS]  # a shuffle that leaves the planes uncorrelated
    return np.ascontiguousarray(np.stack([plane.real, plane.imag, other.real, other.imag], axis=1))


UNIT_SAMPLE = _spiral()


@kernel
def _draw_flights(track: Record, flights: Array) -> None:
    """Rows of east, north, their rates, and 0 for not yet entered. L is the Cholesky factor."""
    order = (3, 4, 0, 1)  # velocity first: it matters most, so it gets the unshuffled plane
    L = np.zeros((4, 4))
    for i in range(4):
        for j in range(i + 1):
            rest = track.covariance[order[i], order[j]]
            for k in range(j):
                rest -= L[i, k] * L[j, k]
            L[i, j] = math.sqrt(max(rest, 1e-12)) if i == j else rest / L[j, j]
    for row in range(FLIGHTS):
        flights[row, 4] = 0.0
        for i in range(4):
            value = track.state[order[i]]
            for j in range(i + 1):
                value += L[i, j] * UNIT_SAMPLE[row, j]
            flights[row, (i + 2) % 4] = value


@kernel
def height_doubt_m(track: Record) -> float:
    return HEIGHT_SIGMAS * math.sqrt(max(track.covariance[2, 2], 0.0))


@kernel
def _span_s(track: Record, prism: Record, horizon_s: float) -> tuple[float, float]:
    # Only as much of a climb as is measured: noise must not carry a track over a ceiling.
    rate_mps = track.state[5]
    sure_mps = max(abs(rate_mps) - math.sqrt(max(track.covariance[5, 5], 0.0)), 0.0)
    climb_mps = math.copysign(sure_mps, rate_mps)
    return between_limits_s(prism, track.state[2], climb_mps, height_doubt_m(track), horizon_s)


@kernel
def gap(track: Record, prism: Record, edges: Array) -> tuple[float, float]:
    """A track's distance from a zone, and how fast it closes. Both are zero inside."""
    x = track.state
    east_m, north_m, up_m = to_prism(prism, edges, x[0], x[1], x[2], height_doubt_m(track))
    distance_m = math.sqrt(east_m**2 + north_m**2 + up_m**2)
    return distance_m, (east_m * x[3] + north_m * x[4] + up_m * x[5]) / max(distance_m, 1e-9)


@kernel
def surely_closing(track: Record, prism: Record, edges: Array) -> bool:
    """Whether its level speed towards a zone is more than noise."""
    x, P = track.state, track.covariance
    e, n, _ = to_prism(prism, edges, x[0], x[1], x[2], height_doubt_m(track))
    variance = e * e * P[3, 3] + 2 * e * n * P[3, 4] + n * n * P[4, 4]
    return bool(e * x[3] + n * x[4] > CLOSING_SIGMAS * math.sqrt(max(variance, 0.0)))


@kernel
def arrival_s(track: Record, prism: Record, edges: Array, horizon_s: float) -> float:
    """When its likeliest flight enters a zone, or infinity."""
    x = track.state
    from_s, until_s = _span_s(track, prism, horizon_s)
    return entry_s(prism, edges, (x[0], x[1], x[3], x[4]), from_s, until_s)


@kernel
def adrift(track: Record, prism: Record, edges: Array, horizon_s: float) -> bool:
    """Whether its speed may be noise, and the zone lies behind it too, as it does in a hole."""
    P, ve, vn = track.covariance, track.state[3], track.state[4]
    along = ve * ve * P[3, 3] + 2 * ve * vn * P[3, 4] + vn * vn * P[4, 4]
    if (ve * ve + vn * vn) ** 2 > MOVING_SIGMAS**2 * along:
        return False
    backwards = (track.state[0], track.state[1], -ve, -vn)
    return bool(0 < entry_s(prism, edges, backwards, 0.0, horizon_s) < np.inf)


@kernel
def nearest_zone(track: Record, prisms: Records, edges: Array, guess: int) -> int:
    """A good guess lets most zones be passed over unmeasured."""
    east_m, north_m = track.state[0], track.state[1]
    best, best_m = guess, gap(track, prisms[guess], edges)[0]
    for index in range(len(prisms)):
        if best_m == 0:
            break
        prism = prisms[index]
        range_m2 = (prism.east_m - east_m) ** 2 + (prism.north_m - north_m) ** 2
        if range_m2 < (best_m + prism.radius_m) ** 2 and index != guess:
            distance_m = gap(track, prism, edges)[0]
            if distance_m < best_m:
                best, best_m = index, distance_m
    return best


@kernel
def chance_of_entry(
    track: Record,
    prisms: Records,
    edges: Array,
    nearest: int,
    horizon_s: float,
    likely: float,
    flights: Array,
) -> tuple[float, int]:
    """The chance of being in any zone, and the zone that matters most, or -1.

    Among zones that it is in or `likely` to enter, that is the one of highest priority, then the
    smallest that it is in, then the soonest. Failing those it is the likeliest. `flights` is
    scratch space of FLIGHTS rows of five.
    """
    P = track.covariance
    east_m, north_m, ve, vn = track.state[0], track.state[1], track.state[3], track.state[4]
    blur_m = SPREAD_SIGMAS * math.sqrt(P[0, 0] + P[1, 1])
    blur_mps = SPREAD_SIGMAS * math.sqrt(P[3, 3] + P[4, 4])
    speed_mps = math.hypot(ve, vn)
    spread_m = blur_m + blur_mps * horizon_s
    reach_m = speed_mps * horizon_s + spread_m
    # The nearest zone goes first, since a good answer spares work on the rest.
    drawn, inside, entered, best, best_rank = False, False, 0, -1, (0.0, 0.0, 0.0)
    for turn in range(len(prisms)):
        index = nearest if turn == 0 else turn - (turn <= nearest)
        prism = prisms[index]
        e, n = prism.east_m - east_m, prism.north_m - north_m
        if e * e + n * n > (reach_m + prism.radius_m) ** 2:
            continue
        along_s = min(max((e * ve + n * vn) / (speed_mps**2 + 1e-18), 0.0), horizon_s)
        if (e - ve * along_s) ** 2 + (n - vn * along_s) ** 2 > (spread_m + prism.radius_m) ** 2:
            continue
        outside_m = math.sqrt(e * e + n * n) - prism.radius_m
        soonest_s = max(outside_m - blur_m, 0.0) / (speed_mps + blur_mps + 1e-9)
        may_lead = (2.0 + prism.priority, 1.0 * (outside_m <= 0), -soonest_s) > best_rank
        from_s, until_s = _span_s(track, prism, horizon_s)
        if from_s > until_s or (not may_lead and (inside or entered == FLIGHTS)):
            continue
        within, step_e, step_n = to_outline(prism, edges, east_m, north_m)
        if within and from_s == 0:
            inside, rank = True, (2.0 + prism.priority, 1.0, -prism.radius_m)
        elif not within and step_e**2 + step_n**2 > reach_m**2:
            continue
        else:
            if not drawn:
                _draw_flights(track, flights)
                drawn = True
            may_lead = (2.0 + prism.priority, 0.0, -soonest_s) > best_rank
            hits, total_s = 0, 0.0
            for k in range(FLIGHTS):
                if may_lead or not (inside or flights[k, 4]):
                    flight = (flights[k, 0], flights[k, 1], flights[k, 2], flights[k, 3])
                    time_s = entry_s(prism, edges, flight, from_s, until_s)
                    if time_s < np.inf:
                        hits, total_s = hits + 1, total_s + time_s
                        entered, flights[k, 4] = entered + (flights[k, 4] == 0), 1.0
            rank = (2.0 + prism.priority, 0.0, -total_s / max(hits, 1))
            if hits < likely * FLIGHTS:
                rank = (hits / FLIGHTS, 0.0, 0.0)
        if rank > best_rank:
            best, best_rank = index, rank
    return 1.0 if inside else entered / FLIGHTS, best
