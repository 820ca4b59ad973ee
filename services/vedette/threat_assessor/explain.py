"""Whether a track is a bird, an aircraft or a friend, and how long that may take to tell.

A track with no class labels is a drone from its first moment. One whose labels are still
undecided is given a short while, because a bird may be born on course for a zone. So is one
born where a friend may fly, because cameras see a drone before its next broadcast comes. One that
broadcasts that it is a drone is taken at its word.

In poor light a label is little better than a tossed coin, and only hundreds of them can tell. So
there each counts for less, they are remembered for longer, and the wait is longer too: a
sequential test, which ends as soon as they favour a drone.
"""

import math

from vedette.arrays import Array, Record, Records
from vedette.jit import kernel
from vedette.messages.picture import CLASS_HALF_LIFE_S
from vedette.threat_assessor.case import AIRCRAFT, BIRD, FRIEND, UNEXPLAINED, WARNING
from vedette.threat_assessor.weights import LOOKS_HZ

LABEL_LIFE_S = CLASS_HALF_LIFE_S / math.log(2)

# Class evidence, in natural log odds against a drone.
GOOD_ODDS = 5.0
OVERTURN_ODDS = 7.0  # to withdraw a warning
SENSOR_ODDS = 8.0  # a sensor's mistakes persist, so it can say no more than this
STATED_ODDS = 2.0  # of one label that is a plain statement, and no guess
PLAINLY_DRONE_ODDS = -12.0  # with every label counted
UNDECIDED_S, LEANING_S = 2.0, 5.0
FIRST_LABELS_S = 0.5  # the first few labels can all be wrong
EXPLAINED_S = 10.0  # an explanation outlives its evidence by as long as it had it, up to this

# A label's information goes as its weight squared.
WEAK_SHARE = 1.5  # times its weight: the most of a look that one label is worth
TELLING_HZ = 1.2  # with less information a second than this, waiting would settle nothing
LIKELY_DRONE_ODDS = -3.0
CRUISING_BIRD_MPS = 20.0  # recorded pigeons and storks are under this 99% of the time
LAST_MOMENT_S = 2.0  # before it enters a zone

# Hovering in a zone is what drones do: no label excuses it, but "bird" from more than one sensor.
HOVER_MPS, HOVER_S = 3.0, 3.0
FASTEST_BIRD_MPS = 35.0
FASTEST_DRONE_MPS = 50.0
BROADCAST_WAIT_S = 2.0  # identities are sent once a second, and one may be missed
URGENT_MPS = 25.0  # a track this fast is not given that time


@kernel
def _class_odds(
    case: Record, support: Records, witnesses: Records, discounts: Array, kind: int
) -> tuple[float, float, float, float]:
    """Log odds of `kind` against a drone: by independent looks, and by every label.

    Then how many labels there are, and their mean weight.
    """
    most_looks = 1 + LOOKS_HZ * min(case.age_s, LABEL_LIFE_S)
    odds, every, labels, weights = 0.0, 0.0, 0.0, 0.0
    for k in range(case.first_support, case.end_support):
        row = support[k]
        witness = witnesses[row.sensor]
        said = (row.class_evidence[kind] - row.class_evidence[0]) * witness.weight
        # A drone could broadcast that it is an airliner, but could not fly like one.
        doubted = witness.relays and said > 0 and case.nodes > 0 and not case.outran_drones
        if row.labels > 0 and math.isfinite(said) and not doubted:
            independent = said * min(most_looks / row.labels, WEAK_SHARE * witness.weight, 1.0)
            odds += min(max(independent, -SENSOR_ODDS), SENSOR_ODDS) * discounts[witness.node]
            every += said
            labels += row.labels
            weights += row.labels * witness.weight
    return odds, every, labels, weights / labels if labels > 0 else 1.0


@kernel
def _owns_up(case: Record, support: Records, witnesses: Records) -> bool:
    """Whether its own broadcasts say that it is a drone, which no bird does."""
    for k in range(case.first_support, case.end_support):
        row = support[k]
        said = row.class_evidence[0] - max(row.class_evidence[BIRD], row.class_evidence[AIRCRAFT])
        if witnesses[row.sensor].relays and said > STATED_ODDS * row.labels:
            return True
    return False


@kernel
def _remember(case: Record, odds: float, weight: float, step_s: float) -> float:
    """Adds what has faded from `odds`, so that the total fades more slowly by `weight`."""
    gain = (odds * (1 - weight) - case.faded_odds * weight) * step_s / LABEL_LIFE_S
    case.faded_odds = min(max(case.faded_odds + gain, -GOOD_ODDS), GOOD_ODDS)
    return float(odds + case.faded_odds)


@kernel
def _may_be_bird(case: Record, track: Record, odds: float, labels: float, weight: float) -> bool:
    """Whether it flies as birds do, and weak labels have yet to tell but soon will."""
    x, P = track.state, track.covariance
    cruises = math.hypot(x[3], x[4]) - math.sqrt(P[3, 3] + P[4, 4]) < CRUISING_BIRD_MPS
    # In a zone, less and less will do over the second half of the wait.
    left = min(max(2 - 2 * case.age_s * weight / UNDECIDED_S, 0.0), 1.0)
    drone_odds = LIKELY_DRONE_ODDS * (left if case.distance_m == 0 else 1.0)
    if weight >= 1 or odds <= drone_odds or not cruises or case.hovered_s > HOVER_S / 2:
        return False
    span_s = -LABEL_LIFE_S * math.expm1(-case.age_s / LABEL_LIFE_S)
    if labels * weight**2 < TELLING_HZ * span_s:
        return False
    entering = case.distance_m > 0 and case.entry_s < LAST_MOMENT_S
    if entering and odds <= 0:
        return bool(case.age_s < LEANING_S)
    return bool(case.age_s * weight < (LEANING_S if odds > 0 else UNDECIDED_S))


@kernel
def explain(
    case: Record,
    track: Record,
    support: Records,
    witnesses: Records,
    discounts: Array,
    agrees: bool,
    step_s: float,
) -> tuple[bool, bool]:
    """Updates the explanation.

    Returns whether a young track may be about to get one, so that it should raise nothing yet; and
    whether it may be a bird in poor light, so that it should wake nobody yet.
    """
    x, P = track.state, track.covariance
    speed_mps = math.hypot(x[3], x[4])
    least_mps = speed_mps - 2 * math.sqrt(P[3, 3] + P[4, 4])
    case.outran_drones |= least_mps > FASTEST_DRONE_MPS
    odds, every, labels, weight = _class_odds(case, support, witnesses, discounts, AIRCRAFT)
    if not case.sensed and every > STATED_ODDS * labels:  # its next broadcast may be long in coming
        odds = max(odds, GOOD_ODDS)
    bird, every_bird, _, _ = _class_odds(case, support, witnesses, discounts, BIRD)
    bird = _remember(case, bird, weight, step_s)
    kind, could_be_bird = AIRCRAFT, least_mps < FASTEST_BIRD_MPS
    contradicted = (bird if case.explanation == BIRD else odds) < -1
    if could_be_bird:
        every = max(every, every_bird)
        if bird > odds:
            kind, odds = BIRD, bird
    elif case.explanation == BIRD:
        contradicted = True
    hovers = case.inside and speed_mps < HOVER_MPS
    case.hovered_s = case.hovered_s + step_s if hovers else max(case.hovered_s - step_s, 0.0)
    case.hovered_s = min(case.hovered_s, 2 * HOVER_S)
    if case.hovered_s > HOVER_S and (kind == AIRCRAFT or odds - case.faded_odds <= SENSOR_ODDS):
        odds, contradicted = 0.0, True
    owns_up = case.named and not case.permitted and _owns_up(case, support, witnesses)
    if owns_up:
        odds, contradicted = 0.0, True
    if case.explanation == FRIEND:
        contradicted = not (case.permitted and agrees)

    needed = OVERTURN_ODDS if case.level >= WARNING else GOOD_ODDS
    if case.permitted and agrees and case.nodes > 0:
        case.explanation, case.explained_s = FRIEND, EXPLAINED_S
    elif odds >= needed and case.age_s >= FIRST_LABELS_S:
        case.explanation, case.explained_s = kind, min(case.explained_s + step_s, EXPLAINED_S)
    elif contradicted or odds < GOOD_ODDS / 2:
        case.explained_s -= step_s
        if contradicted or case.explained_s <= 0:
            case.explanation, case.explained_s = UNEXPLAINED, 0.0

    awaited = case.expected and case.age_s < BROADCAST_WAIT_S and least_mps < URGENT_MPS
    if owns_up:
        return bool(awaited), False
    patience_s = LEANING_S if odds > 1 else UNDECIDED_S
    undecided = labels > 0 and every > PLAINLY_DRONE_ODDS and case.age_s < patience_s
    return bool(undecided or awaited), _may_be_bird(case, track, bird, labels, weight)
