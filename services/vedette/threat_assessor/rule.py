"""The threat rule: one kernel call judges every track of a message.

Two layers. Fuzzy attributes say how threatening a track looks now: nearness to a zone, speed of
approach, and the chance of being in a zone within the horizon. Their index is then evidence in a
Beta posterior. Evidence is counted per second of independent observation and fades, and every
other memory here also runs on elapsed time, so the rate of messages changes nothing.
"""

import math

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.jit import kernel
from vedette.site.threat import ThreatSettings
from vedette.threat_assessor.case import ADVISORY, QUIET, RESPONSE, UNEXPLAINED, WARNING
from vedette.threat_assessor.course import (
    FLIGHTS,
    adrift,
    arrival_s,
    chance_of_entry,
    gap,
    nearest_zone,
    surely_closing,
)
from vedette.threat_assessor.explain import explain
from vedette.threat_assessor.posterior import GATE_STEP
from vedette.threat_assessor.weights import LOOKS_HZ

HALF_NEAR_M = 200.0  # nearness is one half this far from a zone
NEARNESS_SHARE = 0.6
HALF_LIFE_S = 3.0
OVERTAKEN_HALF_LIFE_S = 0.5  # of evidence against, once entry is certain
COURSE_HALF_LIFE_S = 1.0
CERTAIN, IMMINENT_S = 0.98, 8.0  # an entry this sure and this soon warns with no wait
# A filter's first speeds are too low and too blurred, so a newborn track that closes needs less.
NEWBORN_S, NEWBORN_CHANCE, NEWBORN_IMMINENT_S = 0.5, 0.9, 10.0
FIRM_LOOKS, FIRM_S = 2.5, 2.0  # bearings can cross by chance, but not so often or for so long
VAGUE_M = 20.0  # a track that was ever this blurred may have fed on clutter, and needs more:
VAGUE_LOOKS, VAGUE_S = 15.0, 6.0
LEAST_WATCHED = 1 / 3  # so that slow or weakened sensors delay a warning, but never prevent it
SETTLING_S = 0.25  # several nodes start the same track, and take this long to agree on its id
HEARSAY_SETTLING_S = 1.0  # long enough for a flood of broadcasts to show as one
BRINK_S = 0.15  # a rise within this long should not wait for the estimator's tick
STIRRING = 0.1  # a chance of entry that could be certain a moment later
HOLD_S = 5.0  # a level stands this long after its cause has gone
EDGE_M = 5.0  # with two sigmas, how far out a track must go to have left a zone
RESTATE_S = 1.0
AGREEING_SIGMAS = 3.0

RULE = np.dtype(
    [(name, "f8") for name in ThreatSettings.model_fields if name not in ("profile", "friends")]
)


def pack_rule(settings: ThreatSettings) -> Records:
    return np.array([tuple(getattr(settings, name) for name in RULE.names or ())], RULE)


@kernel
def _count_looks(
    case: Record, support: Records, witnesses: Records, shared: Array, time_ns: int, nodes: Array
) -> tuple[float, bool, bool]:
    """Independent looks a second; whether a sensor gives a position; whether broadcasts agree.

    Leaves each supporting node's spatial discount in the second row of `nodes`.
    """
    nodes[:] = 0.0
    positioned, agrees = False, True
    for k in range(case.first_support, case.end_support):
        row = support[k]
        witness = witnesses[row.sensor]
        nodes[1, witness.node] = 1.0
        if (time_ns - row.seen_ns) * 1e-9 <= witness.fresh_s:
            positioned |= row.gives_position != 0
            if witness.relays:
                agrees &= not abs(row.residual) > AGREEING_SIGMAS
            else:
                nodes[0, witness.node] += witness.weight * witness.looks_hz
    looks_hz, case.nodes = 0.0, 0
    for i in range(len(shared)):
        if nodes[1, i] > 0:
            crowd = 1.0
            for j in range(len(shared)):
                if j != i and nodes[0, j] > 0:
                    crowd += shared[i, j]
            nodes[1, i] = 1 / crowd
            looks_hz += min(nodes[0, i], LOOKS_HZ) / crowd
            case.nodes += nodes[0, i] > 0
    return looks_hz, positioned, agrees


@kernel
def fuzzy_index(distance_m: float, closing_mps: float, chance: float, rule: Record) -> float:
    """Near and closing, or else about to enter: a probabilistic OR, so inside a zone it is 1."""
    nearness = 1 / (1 + (max(distance_m - rule.margin_m, 0.0) / HALF_NEAR_M) ** 2)
    approach = min(max(closing_mps / rule.reference_speed_mps, 0.0), 1.0)
    posture = NEARNESS_SHARE * nearness + (1 - NEARNESS_SHARE) * approach
    return float(1 - (1 - posture) * (1 - chance))


@kernel
def _faded(total: float, rate_hz: float, half_life_s: float, step_s: float) -> float:
    """Solves d(total)/dt = rate - total / life exactly, so two half steps equal a whole one."""
    life_s = half_life_s / math.log(2)
    kept = math.exp(-step_s / life_s)
    return total * kept + rate_hz * life_s * (1 - kept)


@kernel
def _passes(case: Record, rule: Record, gate: Array, gain: float) -> bool:
    """The three gates of a response, with `gain` more evidence."""
    if case.sigma_m >= rule.response_sigma_m or case.nodes < rule.response_nodes:
        return False
    place = min(math.log1p(case.evidence_against) / GATE_STEP, len(gate) - 2.0)
    k = int(place)
    return bool(1 + case.evidence_for + gain > gate[k] + (place - k) * (gate[k + 1] - gate[k]))


@kernel
def _follow_zone(
    case: Record, track: Record, prisms: Records, edges: Array, zone: int, step_s: float
) -> None:
    """Names another zone only on entering one that matters more, or after it has led a while."""
    if zone < 0 or zone == case.zone:
        case.other_zone_s = 0.0
        return
    case.other_zone_s += step_s
    new, old = prisms[zone], prisms[case.zone]
    entered = gap(track, new, edges)[0] == 0
    if new.priority != old.priority:
        graver = new.priority > old.priority
    else:
        graver = not case.inside or (entered and new.radius_m < old.radius_m)
    wait_s = HOLD_S if not graver else 0.0 if entered else 1.0
    if case.level < WARNING or case.other_zone_s >= wait_s:
        case.zone, case.other_zone_s, case.inside = zone, 0.0, 0


@kernel
def _incoming(case: Record, track: Record, prism: Record, edges: Array, rule: Record) -> bool:
    sure = case.chance >= CERTAIN and case.entry_s <= IMMINENT_S
    if not sure and case.age_s < NEWBORN_S and case.entry_s <= NEWBORN_IMMINENT_S:
        likely = case.chance >= max(NEWBORN_CHANCE, rule.warning_probability)
        sure = likely and surely_closing(track, prism, edges)
    return bool(sure and not adrift(track, prism, edges, 3 * rule.horizon_s))


@kernel
def _place(
    case: Record,
    track: Record,
    prisms: Records,
    edges: Array,
    rule: Record,
    flights: Array,
    step_s: float,
) -> None:
    """Updates where it stands against the zones."""
    case.nearest = nearest_zone(track, prisms, edges, case.nearest)
    case.chance, zone = chance_of_entry(
        track, prisms, edges, case.nearest, rule.horizon_s, rule.warning_probability, flights
    )
    case.distance_m, case.closing_mps = gap(track, prisms[case.nearest], edges)
    case.fuzzy_index = fuzzy_index(case.distance_m, case.closing_mps, case.chance, rule)
    _follow_zone(case, track, prisms, edges, zone, step_s)
    named = prisms[case.zone]
    outside_m = gap(track, named, edges)[0]
    case.inside = outside_m <= (EDGE_M + 2 * min(case.sigma_m, 10.0) if case.inside else 0.0)
    case.entry_s = arrival_s(track, named, edges, 3 * rule.horizon_s)
    case.imminent = case.distance_m == 0 or _incoming(case, track, named, edges, rule)


@kernel
def _firm(case: Record) -> bool:
    """Whether a track made of bearings alone is more than a coincidence."""
    needed, needed_s = (VAGUE_LOOKS, VAGUE_S) if case.was_vague else (FIRM_LOOKS, FIRM_S)
    looks = case.evidence_for + case.evidence_against
    return bool(looks >= needed or (case.nodes > 0 and case.age_s >= needed_s))


@kernel
def _grade(case: Record, rule: Record, gate: Array, firm: bool, step_s: float) -> None:
    """A level rises at once. It falls when even a weaker cause has been absent for HOLD_S."""
    level = ADVISORY
    if firm and not case.doubtful and (case.imminent or case.on_course >= rule.warning_probability):
        level = RESPONSE if _passes(case, rule, gate, 0.0) else WARNING
    at_edge = case.inside or case.distance_m < EDGE_M
    lingers = at_edge or case.on_course >= rule.warning_probability / 2
    if level >= case.level or lingers:
        case.level, case.hold_s = max(level, case.level), HOLD_S
    else:
        case.hold_s -= step_s
        if case.hold_s <= 0:
            case.level = level


@kernel
def _on_brink(case: Record, rule: Record, gate: Array, looks_hz: float) -> bool:
    """Whether its level may well rise within BRINK_S."""
    if case.level == WARNING:
        return _passes(case, rule, gate, looks_hz * case.fuzzy_index * BRINK_S)
    course = case.on_course + (1 - case.on_course) * (1 - 0.5 ** (BRINK_S / COURSE_HALF_LIFE_S))
    return bool(
        case.level == ADVISORY
        and not case.doubtful
        and (
            min(course, case.chance) >= rule.warning_probability
            or (case.chance > STIRRING and case.entry_s <= IMMINENT_S + 2 * BRINK_S)
            or case.distance_m <= 0.5 + 2 * BRINK_S * case.closing_mps
        )
    )


@kernel
def assess(
    time_ns: int,
    elapsed_s: float,
    tracks: Records,
    support: Records,
    cases: Records,
    prisms: Records,
    edges: Array,
    witnesses: Records,
    shared: Array,
    rules: Records,
    gate: Array,
) -> tuple[int, int, bool]:
    """Updates each track's case in place.

    Returns how many are due, how many rows were bad, and whether a level is about to rise.
    """
    rule = rules[0]
    flights, nodes = np.empty((FLIGHTS, 5)), np.empty((2, len(shared)))
    due, bad, end, brink = 0, 0, 0, False
    for k in range(len(support)):
        if not 0 <= support[k].sensor < len(witnesses):
            bad += 1
    usable = 0 if bad else len(support)
    for row in range(len(tracks)):
        track, case = tracks[row], cases[row]
        case.first_support, case.due = end, 0
        while end < usable and support[end].track_row <= row:
            end += 1
        case.end_support = end
        total = 0.0
        for i in range(6):
            total += track.state[i] + math.sqrt(track.covariance[i, i]) + track.predicted_m[i % 3]
        if not math.isfinite(total):
            bad += 1
            continue

        before = (case.level, case.explanation, case.zone, case.inside)
        step_s = elapsed_s
        if case.known:
            case.age_s += step_s
        else:
            case.known, case.age_s = 1, max((time_ns - track.born_ns) * 1e-9, 0.0)
            step_s = 1 / LOOKS_HZ  # the observations that started it are one look
        P = track.covariance
        case.sigma_m = math.sqrt(P[0, 0] + P[1, 1] + P[2, 2])
        case.was_vague |= case.sigma_m > VAGUE_M
        looks_hz, positioned, agrees = _count_looks(
            case, support, witnesses, shared, time_ns, nodes
        )
        case.sensed |= case.nodes > 0
        undecided, doubtful = explain(case, track, support, witnesses, nodes[1], agrees, step_s)
        case.doubtful = doubtful and case.level < WARNING
        if len(prisms):
            _place(case, track, prisms, edges, rule, flights, step_s)
        else:
            case.distance_m = np.inf

        against_s = OVERTAKEN_HALF_LIFE_S if case.chance >= CERTAIN else HALF_LIFE_S
        case.evidence_for = _faded(
            case.evidence_for, looks_hz * case.fuzzy_index, HALF_LIFE_S, step_s
        )
        case.evidence_against = _faded(
            case.evidence_against, looks_hz * (1 - case.fuzzy_index), against_s, step_s
        )
        # A course is learnt as fast as it is watched, and a coasting track teaches nothing.
        watched = min(
            max(looks_hz / (2 * LOOKS_HZ), LEAST_WATCHED * (looks_hz > 0), positioned), 1.0
        )
        case.on_course += (case.chance - case.on_course) * (
            1 - 0.5 ** (watched * step_s / COURSE_HALF_LIFE_S)
        )

        incoming = case.imminent and case.distance_m > 0
        settling = case.age_s < SETTLING_S and case.level == QUIET and not incoming
        settling |= (
            positioned
            and not case.sensed
            and case.age_s < HEARSAY_SETTLING_S
            and case.level == QUIET
        )
        if settling or case.explanation != UNEXPLAINED:
            case.level = QUIET
        elif case.permitted and agrees and case.level < WARNING:
            case.level = ADVISORY  # only its broadcast is heard, as at take-off
        elif case.level != QUIET or not undecided:
            _grade(case, rule, gate, positioned or _firm(case), step_s)
            brink |= case.sensed and _on_brink(case, rule, gate, looks_hz)

        case.restate_s -= step_s
        changed = case.level != before[0] or case.explanation != before[1]
        moved = case.level >= WARNING and (case.zone != before[2] or case.inside != before[3])
        if changed or moved or (case.level != QUIET and case.restate_s <= 1e-6):
            case.due, case.restate_s = 1, RESTATE_S
            due += 1
    return due, bad, brink
