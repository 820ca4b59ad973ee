"""One tenth of a second in the training environment, for many episodes at once.

Scans are drawn one by one from the tables. The estimator and the threat rule are too slow to train
on, so a sketch of each stands in: a run of hits starts a track, a fix keeps it alive, and labels
explain a bird away. Advice is scored against the true flight, and changes nothing in the air.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints, Record, Records
from vedette.jit import kernel
from vedette.sensing.environment import Values
from vedette.sensing.sensitivity import gain, moved_chance, moved_clutter
from vedette.training.policy.tables import ABSENT, INSIDE, OBJECTS, UNTASKED, Tables
from vedette.training.policy.worlds import DURATION_S
from vedette.twin_controller import view
from vedette.twin_controller.gates import RADIO_S, worth
from vedette.twin_controller.view import LEVEL, LOAD, MEDIUM, REACH_M, SHARE, STEP_S

STEPS = round(DURATION_S / STEP_S)
GAINS = np.array([gain(level) for level in view.LEVELS])
RF = view.KINDS.index("rf")
SECRETS = 12

# The reward's constants. Misses, false alarms and compute are charged by the second.
EARLY, FALSE_ALARM, COMPUTE, CONFIRMED = 10.0, 2.0, 0.5, 3.0
CONFIRM_S = 2.0

# The sketch of the estimator and the threat rule.
RUN_HITS = 2
RUN_GAP_SCANS = 2.5
COAST_S, COAST_SCANS = 2.0, 4.0
GATE = 0.0005  # the share of a ranged sensor's clutter that falls where a run expects a hit
LABEL_ODDS, MOST_ODDS, BIRD_ODDS, UNEXPLAINED_ODDS = 2.0, 12.0, -5.0, -1.0
UNDECIDED_S = 2.0
FADE = 0.5 ** (STEP_S / 3)

TRACK = np.dtype(
    [(name, "?") for name in ("alive", "explained", "warned", "found", "advised")]
    + [(name, "f8") for name in ("born_s", "ends_s", "odds", "error_m", "inside_s")]
    + [("kind_s", "f8", (UNTASKED + 1,)), ("confirmed", "i1", (UNTASKED + 1,))]
)
RUN = np.dtype([("hit_s", "f8"), ("steady_s", "f8"), ("hits", "i8")])
TALLIES = ("reward", "drone_s", "missed_s", "empty_s", "false_s", "drones", "success", "wait_s")
CLOCK = np.dtype(
    [("step", "i8"), ("ghost_s", "f8"), ("free_s", "f8", (view.RESPONSES - 1,))]
    + [(name, "f8") for name in (*TALLIES, "compute_s")]
)
ORDER = np.dtype(
    [
        ("split", "f8", (UNTASKED + 1,)),
        ("levels", "i8", (UNTASKED,)),
        ("response", "i8"),
    ]
)


class State(NamedTuple):
    """The first axis of each is the episode."""

    clock: Records
    tracks: Records  # [object]
    runs: Records  # [object, sensor]
    credit: Array  # [sensor]: scans that are due
    kinds: Array  # [node], as the view has them
    orders: Records  # [step modulo 3, node]: choices on their way from the cloud
    awaiting: Ints  # [node]: the object that its view asked about, or -1
    passes: NDArray[np.bool_]  # [node, option]: whether it passed the gates then


chance_at, clutter_at = kernel(moved_chance), kernel(moved_clutter)
_fill_view, _fill_shares = kernel(view.fill_view), kernel(view.fill_shares)
_worth = kernel(worth)


def blank_state(count: int, nodes: int, sensors: int) -> State:
    return State(
        np.zeros(count, CLOCK),
        np.zeros((count, OBJECTS), TRACK),
        np.zeros((count, OBJECTS, sensors), RUN),
        np.zeros((count, sensors)),
        np.zeros((count, nodes, 4, UNTASKED)),
        np.zeros((count, 3, nodes), ORDER),
        np.zeros((count, nodes), np.int64),
        np.zeros((count, nodes, view.RESPONSES - 1), bool),
    )


def restart(state: State, at: int, nodes: Records) -> None:
    for array in state:
        array[at] = np.zeros((), array.dtype)
    state.tracks["kind_s"][at] = state.runs["hit_s"][at] = state.runs["steady_s"][at] = -1e9
    state.orders["split"][at, ..., :UNTASKED], state.orders["levels"][at] = 1 / UNTASKED, MEDIUM
    state.kinds[at, :, LOAD], state.kinds[at, :, REACH_M] = nodes["loads"], nodes["reaches_m"]
    state.kinds[at, :, SHARE], state.kinds[at, :, LEVEL], state.awaiting[at] = 1, MEDIUM, -1


@kernel
def hits_needed(clutter: Values) -> int:
    """In more clutter a hit proves less, and a run needs more of them."""
    return RUN_HITS + int(clutter > 2)


@kernel
def _scan(tables: Tables, state: State, at: int, random: np.random.Generator) -> None:
    clock, tracks, runs = state.clock[at], state.tracks[at], state.runs[at]
    now_s, second = clock.step * STEP_S, clock.step // 10
    standing, chances = tables.standing[at, second], tables.chance[at, second]
    for index in range(tables.sensors.shape[1]):
        sensor = tables.sensors[at, index]
        share, sharp = 1.0, 1.0
        if sensor.kind != UNTASKED:
            share = state.kinds[at, sensor.node, SHARE, sensor.kind]
            sharp = GAINS[int(state.kinds[at, sensor.node, LEVEL, sensor.kind])]
        state.credit[at, index] += sensor.rate_hz * share * STEP_S + 1e-9
        while state.credit[at, index] >= 1:
            state.credit[at, index] -= 1
            period_s, clutter = 1 / (sensor.rate_hz * share), clutter_at(sensor.clutter, sharp)
            needed = hits_needed(clutter)
            if sensor.ranged and random.random() < clutter * (GATE * clutter) ** 2:
                clock.ghost_s = now_s + COAST_S
            for which in range(OBJECTS):
                if standing[which] == ABSENT or chances[which, index] < 1e-4:
                    continue
                if random.random() >= chance_at(chances[which, index], sharp):
                    continue
                track, run = tracks[which], runs[which, index]
                gap_s = RUN_GAP_SCANS * period_s + STEP_S / 2
                run.hits = run.hits + 1 if now_s - run.hit_s <= gap_s else 1
                run.hit_s = now_s
                if run.hits >= needed or (track.alive and run.hits > 1):
                    run.steady_s = now_s + gap_s
                fixed = sensor.ranged and (track.alive or run.steady_s > now_s)
                if not sensor.ranged and run.steady_s > now_s:
                    for other in range(runs.shape[1]):
                        apart = tables.sensors[at, other].node != sensor.node
                        fixed |= apart and runs[which, other].steady_s > now_s
                if fixed:
                    if not track.alive:
                        track.alive, track.born_s, track.odds = True, now_s, 0.0
                    track.ends_s = max(track.ends_s, now_s + max(COAST_S, COAST_SCANS * period_s))
                    place = tables.motion[at, second, which]
                    range_m = math.hypot(place[0] - sensor.place_m[0], place[1] - sensor.place_m[1])
                    track.error_m = math.hypot(range_m * sensor.error_rad, sensor.error_m)
                if track.alive:
                    track.kind_s[sensor.kind] = now_s
                    if sensor.labels:
                        wrong = random.random() < sensor.label_error
                        said = (
                            LABEL_ODDS
                            if tables.sky[at, 0].drone[which] != int(wrong)
                            else -LABEL_ODDS
                        )
                        track.odds = min(max(track.odds + said, -MOST_ODDS), MOST_ODDS)


@kernel
def _judge(track: Record, now_s: float) -> None:
    track.alive &= now_s <= track.ends_s
    track.odds *= FADE
    bar = UNEXPLAINED_ODDS if track.explained else BIRD_ODDS
    track.explained = track.alive and track.odds < bar
    settled = now_s - track.born_s >= UNDECIDED_S or track.odds > MOST_ODDS - LABEL_ODDS
    track.warned = track.alive and not track.explained and (track.warned or settled)


@kernel
def _confirmations(track: Record, now_s: float) -> int:
    """How many more kinds have now agreed with another. Each kind counts once for a drone."""
    fresh, before, after = 0, 0, 0
    for kind in range(UNTASKED + 1):
        fresh += now_s - track.kind_s[kind] <= CONFIRM_S
    for kind in range(UNTASKED + 1):
        before += track.confirmed[kind]
        track.confirmed[kind] |= fresh > 1 and now_s - track.kind_s[kind] <= CONFIRM_S
        after += track.confirmed[kind]
    return max(after - 1, 0) - max(before - 1, 0)


@kernel
def _reaches(option: Record, east_m: float, north_m: float) -> bool:
    return bool(
        math.hypot(east_m - option.centre_m[0], north_m - option.centre_m[1]) <= option.reach_m
    )


@kernel
def can_advise(state: State, at: int, node: int, choice: int) -> bool:
    """Choice -1 is to keep watching. A drone is paid for once."""
    clock, which = state.clock[at], state.awaiting[at, node]
    if choice < 0 or which < 0 or not state.passes[at, node, choice]:
        return False
    return clock.step * STEP_S >= clock.free_s[choice] and not state.tracks[at, which].advised


@kernel
def try_advice(
    tables: Tables, state: State, at: int, node: int, choice: int
) -> tuple[float, float]:
    """Its success and worth. Advice about a bird costs as much, and earns nothing."""
    which, sky, option = state.awaiting[at, node], tables.sky[at, 0], tables.options[at, choice]
    then = min(int(state.clock[at].step * STEP_S + option.delay_s), DURATION_S)
    place, there = tables.motion[at, then, which], tables.standing[at, then, which] != ABSENT
    suits = there and sky.drone[which] and (sky.transmits[which] or not option.radio)
    success = option.success * (suits and _reaches(option, place[0], place[1]))
    return success, _worth(success, option.cost)


@kernel
def obey(kinds: Array, order: Record) -> float:
    """Sets a node's shares and levels. Returns the part of its compute that they use."""
    _fill_shares(kinds, order.split)
    used = 0.0
    for kind in range(UNTASKED):
        kinds[LEVEL, kind] = order.levels[kind] if kinds[LOAD, kind] > 0 else MEDIUM
        used += kinds[LOAD, kind] * kinds[SHARE, kind]
    return used


@kernel
def _step(
    tables: Tables, state: State, at: int, lag: int, weights: Array, random: np.random.Generator
) -> float:
    clock, sky = state.clock[at], tables.sky[at, 0]
    now_s, nodes = clock.step * STEP_S, state.kinds.shape[1]
    detection, response, used, confirmed = 0.0, 0.0, 0.0, 0
    for node in range(nodes):
        order = state.orders[at, (clock.step - lag) % 3, node]
        used, choice = used + obey(state.kinds[at, node], order) / nodes, order.response - 1
        if can_advise(state, at, node, choice):
            success, earned = try_advice(tables, state, at, node, choice)
            state.tracks[at, state.awaiting[at, node]].advised = True
            clock.free_s[choice] = now_s + tables.options[at, choice].busy_s
            clock.success, response = clock.success + success, response + earned
    _scan(tables, state, at, random)
    intruders, false = 0, int(now_s < clock.ghost_s)
    for which in range(OBJECTS):
        track = state.tracks[at, which]
        _judge(track, now_s)
        if tables.standing[at, clock.step // 10, which] != INSIDE:
            continue
        if not sky.drone[which]:
            false += track.warned
            continue
        intruders += 1
        clock.drones += track.inside_s == 0
        track.inside_s += STEP_S
        clock.wait_s += STEP_S * (not track.advised)
        confirmed += _confirmations(track, now_s)
        if not track.warned:
            detection -= sky.miss_cost * STEP_S
            clock.missed_s += STEP_S
        elif not track.found:
            track.found = True
            detection += EARLY / max(track.inside_s, 1.0)
    detection -= FALSE_ALARM * false * STEP_S
    clock.drone_s += intruders * STEP_S
    clock.empty_s += (intruders == 0) * STEP_S
    clock.false_s += (intruders == 0 and false > 0) * STEP_S
    clock.compute_s += used * STEP_S
    reward = weights[0] * detection + weights[1] * response - weights[2] * COMPUTE * used * STEP_S
    reward += weights[3] * CONFIRMED * confirmed
    clock.reward += reward
    clock.step += 1
    return float(reward)


@kernel
def advance(
    tables: Tables,
    state: State,
    orders: Records,
    hold: int,
    cloud: bool,
    weights: Array,
    random: np.random.Generator,
    rewards: Array,
) -> None:
    """Holds each episode's orders for some steps. Through the cloud they take 50 to 200 ms."""
    for at in range(len(orders)):
        clock, rewards[at] = state.clock[at], 0.0
        for held in range(min(hold, STEPS - clock.step)):
            for node in range(orders.shape[1]):
                state.orders[at, clock.step % 3, node] = orders[at, node]
                state.orders[at, clock.step % 3, node].response *= held == 0
            lag = math.ceil(random.uniform(0.05, 0.2) / STEP_S) if cloud else 0
            rewards[at] += _step(tables, state, at, lag, weights, random)


@kernel
def _sector(nodes: Records, east_m: float, north_m: float) -> int:
    best, best_m2 = 0, np.inf
    for index in range(len(nodes)):
        frame = nodes[index].frame
        range_m2 = (east_m - frame[0]) ** 2 + (north_m - frame[1]) ** 2
        if range_m2 < best_m2:
            best, best_m2 = index, range_m2
    return best


@kernel
def _offer(
    tables: Tables, state: State, at: int, node: int, which: int, row: Array, seen: NDArray[Any]
) -> None:
    """Puts a track that awaits advice in a node's view, with the options that pass the gates."""
    clock = state.clock[at]
    now_s = clock.step * STEP_S
    heard = now_s - state.tracks[at, which].kind_s[RF] <= RADIO_S
    for choice in range(tables.options.shape[1]):
        option = tables.options[at, choice]
        near = _reaches(option, row[0] + row[3] * option.delay_s, row[1] + row[4] * option.delay_s)
        usable = near and now_s >= clock.free_s[choice] and (heard or not option.radio)
        passes = usable and option.success >= tables.sky[at, 0].min_success
        state.passes[at, node, choice], seen[view.CHANCES + choice] = (
            passes,
            option.success * passes,
        )
        if passes:
            state.awaiting[at, node], seen[view.AWAITING] = which, 1.0


@kernel
def _tell_critic(tables: Tables, state: State, at: int, second: int, secrets: NDArray[Any]) -> None:
    sky = tables.sky[at, 0]
    secrets[:] = 0.0
    secrets[0], secrets[1], secrets[2:5] = second / DURATION_S, sky.miss_cost / 20, sky.hidden
    for which in range(OBJECTS):
        track, weight = state.tracks[at, which], sky.miss_cost / 20
        if not sky.drone[which]:
            secrets[5] += track.warned and tables.standing[at, second, which] == INSIDE
            continue
        soon = min(second + 5, DURATION_S)
        faint = math.exp(-5 * tables.chance[at, soon, which].max())
        if tables.standing[at, second, which] == INSIDE:
            secrets[6] += weight * (not track.warned)
            secrets[7] += weight * (not track.warned) * faint
            secrets[8] += 0.5 * (not track.advised)
        if tables.standing[at, soon, which] == INSIDE:
            secrets[9] += weight * faint
            secrets[10] += weight * faint**4
            secrets[11] += 0.5 * (not track.found)


@kernel
def observe(
    tables: Tables,
    state: State,
    random: np.random.Generator,
    views: NDArray[np.float32],
    secrets: NDArray[np.float32],
) -> None:
    """Each node's view of the sketched tracks; and what only a central critic is told."""
    rows, behind = np.zeros((OBJECTS, view.TRACK_COLUMNS)), np.zeros(OBJECTS, np.int64)
    for at in range(len(views)):
        step, sky, count = state.clock[at].step, tables.sky[at, 0], 0
        now_s, second = step * STEP_S, step // 10
        for which in range(OBJECTS):
            track, motion = state.tracks[at, which], tables.motion[at, second, which]
            if not track.alive or tables.standing[at, second, which] == ABSENT:
                continue
            for axis in range(3):
                error_m = track.error_m * random.standard_normal() / 2  # filtering halves it
                rows[count, axis] = motion[axis] + motion[axis + 3] * (now_s - second) + error_m
                rows[count, axis + 3] = motion[axis + 3] + error_m / 10
            rows[count, view.LIKENESS] = math.exp(min(track.odds, 0.0))
            rows[count, view.WARNED] = track.warned and tables.standing[at, second, which] == INSIDE
            behind[count], count = which, count + 1
        for node in range(views.shape[1]):
            own, seen = tables.nodes[at, node], views[at, node]
            rows[:count, view.SEEN :] = 0.0
            for index in range(tables.sensors.shape[1]):
                sensor = tables.sensors[at, index]
                if sensor.node == node and sensor.kind != UNTASKED:
                    for row in range(count):
                        if now_s - state.runs[at, behind[row], index].hit_s <= view.SEEN_S:
                            rows[row, view.SEEN + sensor.kind] = 1.0
            kinds = state.kinds[at, node]
            _fill_view(seen, own.frame, kinds, sky.wind_mps, own.light_lux, rows[:count])
            state.awaiting[at, node] = -1
            for row in range(count):
                sure = rows[row, view.WARNED] and rows[row, view.LIKENESS] >= sky.min_confidence
                wanted = sure and not state.tracks[at, behind[row]].advised
                if wanted and _sector(tables.nodes[at], rows[row, 0], rows[row, 1]) == node:
                    _offer(tables, state, at, node, behind[row], rows[row], seen)
                    if state.awaiting[at, node] >= 0:
                        break
        _tell_critic(tables, state, at, second, secrets[at])
