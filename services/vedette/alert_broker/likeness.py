"""Whether two threats, seen at different times, can be one thing."""

import math

from vedette.geo import signed_deg
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import born_second
from vedette.messages.threat import StatePacket, Threat

# How far from its last or its extrapolated place a lost track may be found again.
REFIND_M = 15.0
REFIND_MPS = 3.0
REFIND_SIGMAS_M = 60.0
REFIND_DEG = 20.0  # the same for a bearing with no position
# What a person has answered passes to a new track only if that flies as the old one did.
ANSWERED_MPS = 1.0
ANSWERED_TURN_MPS = 7.0
OVERLAP_S = 4  # a successor can start while the old track still coasts
UNSEEN_NS = 4 * SECOND_NS  # in longer than this, another drone could have taken its place


def apart_deg(one_deg: float | None, other_deg: float | None) -> float:
    """A sensor that reports presence only cannot tell any two things apart."""
    if one_deg is None or other_deg is None:
        return 0.0
    return abs(signed_deg(one_deg - other_deg))


def apart(was: StatePacket, now: StatePacket, drift_mps: float = REFIND_MPS) -> float:
    """At most 1 if it could have got there."""
    gap_s = abs(now.time_ns - was.time_ns) / SECOND_NS
    ahead_m = [p + v * gap_s for p, v in zip(was.position_m, was.velocity_mps, strict=True)]
    miss_m = min(math.dist(now.position_m, was.position_m), math.dist(now.position_m, ahead_m))
    blur_m = min(2 * (was.sigma_m + now.sigma_m), REFIND_SIGMAS_M)
    return miss_m / (REFIND_M + drift_mps * gap_s + blur_m)


def born_by(threat: Threat, time_ns: int) -> bool:
    """Whether it is a track that began in that second, or earlier."""
    if threat.track_id is None:
        return False
    return (time_ns // SECOND_NS - born_second(threat.track_id)) % 2**32 < 2**31


def miss(old: Threat, new: Threat, answered: bool, max_gap_s: float) -> float:
    """How far `new` is from where `old` could be; at most 1 if they can be one thing."""
    if old.identity and new.identity and old.identity != new.identity:
        return math.inf
    if old.direction and new.direction and old.direction.sensor_id == new.direction.sensor_id:
        return apart_deg(old.direction.azimuth_deg, new.direction.azimuth_deg) / REFIND_DEG
    if old.packet is None or new.packet is None:
        return math.inf
    was, now = old.packet, new.packet
    if born_by(new, was.time_ns - (OVERLAP_S + 1) * SECOND_NS):  # the two were tracked side by side
        return math.inf
    # An alert outlasts such a gap only if its node could not see meanwhile.
    if abs(now.time_ns - was.time_ns) / SECOND_NS > max_gap_s:
        return math.inf
    if not answered:
        return apart(was, now)
    turn_mps = math.dist(was.velocity_mps[:2], now.velocity_mps[:2])
    slack_mps = min(was.sigma_m + now.sigma_m, REFIND_SIGMAS_M) / 4
    return apart(was, now, ANSWERED_MPS) if turn_mps <= ANSWERED_TURN_MPS + slack_mps else math.inf


def replaceable(last_seen: Threat, time_ns: int) -> bool:
    """Whether what is seen at this time may be another drone, however alike the two are."""
    return last_seen.packet is not None and time_ns - last_seen.packet.time_ns > UNSEEN_NS
