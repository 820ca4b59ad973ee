"""What is remembered of a track from one message to the next."""

from typing import NamedTuple

import numpy as np

QUIET, ADVISORY, WARNING, RESPONSE = range(4)
UNEXPLAINED, BIRD, AIRCRAFT, FRIEND = range(4)  # BIRD and AIRCRAFT index class evidence too


class Case(NamedTuple):
    """Kernels keep these as rows of CASE. A new one is all zeros."""

    known: int
    age_s: float
    level: int
    hold_s: float  # left before the level may fall
    explanation: int
    explained_s: float  # left before the explanation lapses
    faded_odds: float  # of a bird: what weak labels said, and the estimator has let fade
    doubtful: int  # it may be a bird, and weak labels have yet to tell
    outran_drones: int
    hovered_s: float  # in a zone
    named: int  # set by the core: it claims an identity
    permitted: int  # set by the core: it claims an identity that may be here now
    expected: int  # set by the core: born where a friend may fly, and has yet to say who it is
    sensed: int  # some sensor has seen it, and not just heard it broadcast
    due: int  # set for the core: it has changed, or should be restated
    restate_s: float

    first_support: int  # its rows in the message's support
    end_support: int
    nodes: int  # that see it now
    sigma_m: float
    was_vague: int

    nearest: int  # the nearest zone, which the next two are measured to
    distance_m: float
    closing_mps: float
    zone: int  # the zone that a warning names, which the next two are about
    inside: int
    entry_s: float
    other_zone_s: float  # how long another zone has mattered more

    chance: float  # of being in any zone within the horizon
    imminent: int  # it is in a zone, or so surely and so soon will be that a warning cannot wait
    on_course: float  # that chance, averaged over the last second or two
    fuzzy_index: float
    evidence_for: float  # the Beta posterior is (1 + for, 1 + against)
    evidence_against: float


CASE = np.dtype(list(Case.__annotations__.items()))
