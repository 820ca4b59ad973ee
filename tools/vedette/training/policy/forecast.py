"""A central critic that is worked out, not learned: the reward that a choice earns on average.

A lost track is rare, and costs thousands of times the compute that one choice can save. So sampled
rewards say little about a choice. Instead each track is taken as a renewal process: fixes come at a
rate that follows from the true chances, shares and levels; a gap of COAST_S ends it; and a run of
hits starts it again. A choice is paid for the rates that it gives now, at the prices that follow if
the policy's own choice then stands. Only a learner uses this. Scores come from `dynamics`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Record, Records
from vedette.jit import kernel
from vedette.training.policy import dynamics
from vedette.training.policy.dynamics import COAST_S, MOST_ODDS, UNDECIDED_S, State
from vedette.training.policy.tables import ABSENT, INSIDE, OBJECTS, UNTASKED, Tables
from vedette.training.policy.worlds import DURATION_S
from vedette.twin_controller.view import LEVEL, SHARE, STEP_S

HORIZON_S = 20  # by then a faint drone has come nearer, or gone
MEMORY_S = -STEP_S / math.log(dynamics.FADE)  # of a track's labels
ODDS_GRID = np.arange(-MOST_ODDS + 1.5, MOST_ODDS, 3.0)
EXPLAINED_ODDS = (dynamics.BIRD_ODDS + dynamics.UNEXPLAINED_ODDS) / 2

# What one node gives one object. The first three come twice: to hold a track, and to start one.
RANGED, BEARINGS, STEADY, HOLD, START, DRIFT, LABELS, RATES = 0, 1, 2, 0, 3, 6, 7, 8


@kernel
def _rates(sensors: Records, chances: Array, node: int, kinds: Array, rates: Array) -> None:
    """Fixes and labels a second; and the chance that the node has a bearing to cross with."""
    rates[:] = 0.0
    for index in range(len(sensors)):
        sensor = sensors[index]
        if sensor.node != node or chances[index] < 1e-4:
            continue
        scans_hz, sharp = sensor.rate_hz, 1.0
        if sensor.kind != UNTASKED:
            scans_hz *= kinds[SHARE, sensor.kind]
            sharp = dynamics.GAINS[int(kinds[LEVEL, sensor.kind])]
        hit = min(dynamics.chance_at(chances[index], sharp), 0.999)
        follows = 1 - (1 - hit) ** (dynamics.RUN_GAP_SCANS - 0.25 + scans_hz * STEP_S / 2)
        more = dynamics.hits_needed(dynamics.clutter_at(sensor.clutter, sharp)) - 1
        way = RANGED if sensor.ranged else BEARINGS
        holding_hz = max(scans_hz, dynamics.COAST_SCANS / COAST_S)
        rates[HOLD + way] -= holding_hz * math.log(1 - (hit if sensor.ranged else hit * follows))
        rates[START + way] += scans_hz * hit * follows**more / (1 + more * follows)
        rates[HOLD + STEADY] += (1 - rates[HOLD + STEADY]) * follows**2
        rates[START + STEADY] += (1 - rates[START + STEADY]) * follows ** (more + 1)
        if sensor.labels:
            rates[DRIFT] += scans_hz * hit * dynamics.LABEL_ODDS * (1 - 2 * sensor.label_error)
            rates[LABELS] += scans_hz * hit


@kernel
def _fixes_hz(rates: Array, at: int) -> float:
    """From all nodes. A bearing needs another node's."""
    none, total = 1.0, 1e-6
    for own in rates:
        none *= 1 - 0.999 * own[at + STEADY]
    for own in rates:
        total += own[at + RANGED] + own[at + BEARINGS] * (1 - none / (1 - 0.999 * own[at + STEADY]))
    return total


@kernel
def _unexplained(rates: Array, drone: bool) -> float:
    """The share of time that labels leave it a threat. Its odds drift, fade, and are bounded."""
    drift = rates[:, DRIFT].sum() * (1 if drone else -1)
    spread = dynamics.LABEL_ODDS**2 * rates[:, LABELS].sum() + 0.1
    above, total = 0.0, 0.0
    for odds in ODDS_GRID:
        density = math.exp((2 * drift - odds / MEMORY_S) * odds / spread)
        above, total = above + density * (odds > EXPLAINED_ODDS), total + density
    return above / total


@kernel
def _prices(
    track: Record, rates: Array, drone: bool, now_s: float, entry_s: float
) -> tuple[float, float, float]:
    """Seconds of warning that are gained by a fix, by a unit of odds, and by being unexplained."""
    hold_hz, dead_s = min(_fixes_hz(rates, HOLD), 50), 1 / (_fixes_hz(rates, START) + 1 / HORIZON_S)
    life_s, heeded = math.expm1(hold_hz * COAST_S) / hold_hz, _unexplained(rates, drone)
    sure_odds, drift = MOST_ODDS - dynamics.LABEL_ODDS, rates[:, DRIFT].sum() * drone + 1e-6
    settle_s = min(sure_odds / drift, UNDECIDED_S)
    soon = heeded * math.exp(-max(entry_s - settle_s, 0) / dead_s)
    if not track.alive:
        return soon * dead_s * (life_s - settle_s) / (dead_s + life_s), 0.0, 0.0
    longer_s = math.expm1(hold_hz * max(now_s + COAST_S - track.ends_s, 0)) / hold_hz
    undecided_s, odds_s = track.born_s + UNDECIDED_S - now_s, 0.0
    if drone and not track.warned and entry_s < undecided_s:
        odds_s = 1 / (drift + max(sure_odds - track.odds, 1) / undecided_s)
        odds_s *= math.exp(-((entry_s / settle_s) ** 2))
    fix_s = soon * longer_s * (dead_s + settle_s) / (dead_s + life_s)
    return fix_s, odds_s, math.exp(-entry_s / MEMORY_S)


@kernel
def _entry_s(standing: NDArray[np.int8], now_s: float) -> float:
    for second in range(int(now_s), min(int(now_s) + HORIZON_S, DURATION_S)):
        if standing[second] == INSIDE:
            return max(second - now_s, 0.0)
    return np.inf


@kernel
def forecast(tables: Tables, state: State, orders: Records, weights: Array) -> Array:
    """Reward a second, up to a constant, if one node alone leaves the policy's own choice.

    `orders` and the result are [try, episode, node]. Try 0 is that choice.
    """
    tries, count, nodes = orders.shape
    earned, rates = np.zeros(orders.shape), np.zeros((nodes, RATES))
    kinds, kept = np.zeros((tries, *state.kinds.shape[1:])), np.zeros(RATES)
    for at in range(count):
        step, sky, sensors = state.clock[at].step, tables.sky[at, 0], tables.sensors[at]
        now_s, second = step * STEP_S, step // 10
        for tried in range(tries):
            kinds[tried] = state.kinds[at]
            for node in range(nodes):
                order = orders[tried, at, node]
                used = dynamics.obey(kinds[tried, node], order) / nodes
                earned[tried, at, node] = -weights[2] * dynamics.COMPUTE * used
                if dynamics.can_advise(state, at, node, order.response - 1):
                    worth = dynamics.try_advice(tables, state, at, node, order.response - 1)[1]
                    earned[tried, at, node] += weights[1] * worth / HORIZON_S
        for which in range(OBJECTS):
            entry_s = _entry_s(tables.standing[at, :, which], now_s)
            if tables.standing[at, second, which] == ABSENT or entry_s == np.inf:
                continue
            track, drone = state.tracks[at, which], sky.drone[which] > 0
            chances = tables.chance[at, second, which]
            for node in range(nodes):
                _rates(sensors, chances, node, kinds[0, node], rates[node])
            fix_s, odds_s, heeded = _prices(track, rates, drone, now_s, entry_s)
            pay = weights[0] * (sky.miss_cost if drone else -dynamics.FALSE_ALARM)
            for node in range(nodes):
                kept[:] = rates[node]
                for tried in range(tries):
                    _rates(sensors, chances, node, kinds[tried, node], rates[node])
                    warned = fix_s * _fixes_hz(rates, HOLD if track.alive else START)
                    if track.alive:
                        warned += odds_s * rates[node, DRIFT] + heeded * _unexplained(rates, drone)
                    earned[tried, at, node] += pay * warned
                rates[node] = kept
    return earned
