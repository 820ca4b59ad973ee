"""Reasons in plain words: where, which zone, how soon, why, and which sensors agree."""

import math
from collections.abc import Sequence

from vedette.messages.picture import VAGUE_HEIGHT_SIGMA_M
from vedette.messages.threat import Direction
from vedette.site.zone import Zone
from vedette.threat_assessor.case import BIRD, FRIEND, RESPONSE, WARNING, Case
from vedette.threat_assessor.friends import Standing

POINTS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
MOST_SENSORS_NAMED = 6
MAY_ENTER = 0.25
MOVING_MPS = 1.5


def _compass(azimuth_deg: float) -> str:
    return POINTS[round(azimuth_deg / 45) % 8]


def _towards(east: float, north: float) -> str:
    return _compass(math.degrees(math.atan2(east, north)))


def _listed(sensor_ids: Sequence[str]) -> str:
    names = list(sensor_ids[:MOST_SENSORS_NAMED])
    if len(sensor_ids) > len(names):
        names.append(f"{len(sensor_ids) - len(names)} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _against_zones(case: Case, zones: Sequence[Zone]) -> str:
    if not zones:
        return "is in the air, and the site has no zones"
    nearest, named = zones[case.nearest].name, zones[case.zone].name
    away = f"is {case.distance_m:.0f} m from {nearest}"
    if case.level < WARNING:
        if case.distance_m == 0:
            return f"appears to be inside {nearest}"
        trend = "closing" if case.closing_mps > 1 else "leaving" if case.closing_mps < -1 else ""
        return f"{away} and {trend}" if trend else away
    if case.inside:
        return f"is {'inside' if case.entry_s == 0 else 'at the edge of'} {named}"
    here = f"is inside {nearest}" if case.distance_m == 0 else away
    there = "it" if case.zone == case.nearest else named
    if math.isfinite(case.entry_s):
        return f"{here} and on course to enter {there} in {max(case.entry_s, 1):.0f} s"
    return f"{here} and {'no longer on course for' if _turned_away(case) else 'may enter'} {there}"


def _turned_away(case: Case) -> bool:
    return not (case.inside or math.isfinite(case.entry_s) or case.chance >= MAY_ENTER)


def _motion(v_east_mps: float, v_north_mps: float, v_up_mps: float) -> str:
    if (speed_mps := math.hypot(v_east_mps, v_north_mps)) >= MOVING_MPS:
        return f"flying {_towards(v_east_mps, v_north_mps)} at {speed_mps:.0f} m/s"
    if abs(v_up_mps) >= MOVING_MPS:
        return f"{'climbing' if v_up_mps > 0 else 'descending'} at {abs(v_up_mps):.0f} m/s"
    return "hovering"


def of_track(
    case: Case,
    state: Sequence[float],
    sigma_up_m: float,
    drone_probability: float,
    zones: Sequence[Zone],
    sensor_ids: Sequence[str],
    standing: Standing | None,
) -> str:
    east_m, north_m, up_m = state[:3]
    sure = 0.5 if standing else 0.9  # one that names itself needs no more than its own word
    what = "A drone" if drone_probability > sure else "A possible drone"
    height = "height unknown" if sigma_up_m > VAGUE_HEIGHT_SIGMA_M else f"{round(up_m)} m up"
    motion = _motion(state[3], state[4], state[5] if sigma_up_m <= VAGUE_HEIGHT_SIGMA_M else 0)
    sentences = [
        f"{what} {_against_zones(case, zones)}.",
        f"It is {math.hypot(east_m, north_m):.0f} m {_towards(east_m, north_m)} of the site's "
        f"origin, {height}, {motion}.",
    ]
    if case.level >= WARNING and _turned_away(case):
        sentences.append("The level is held for now, in case it turns back.")
    else:
        if case.level >= WARNING and not case.inside:
            sentences.append(f"The chance of entry is {min(case.chance, 0.99):.0%}.")
        if case.level == RESPONSE:
            sentences.append(f"The threat is confirmed, and located to {case.sigma_m:.1f} m.")
    if case.doubtful:
        sentences.append("In these conditions it may be a bird, so a warning waits a little.")
    if standing:
        unproven = "which is listed, but no other sensor confirms that position"
        remark = unproven if standing.permitted else standing.remark
        sentences.append(f"It claims to be {standing.identity}, {remark}.")
    sentences.append(f"Seen by {_listed(sensor_ids)}." if sensor_ids else "No sensor sees it now.")
    return " ".join(sentences)


def of_explained(explanation: int, sensor_ids: Sequence[str], standing: Standing | None) -> str:
    seen = f", seen by {_listed(sensor_ids)}" if sensor_ids else ""
    if explanation == FRIEND and standing:
        return f"The friendly flight {standing.remark}, within its area and time{seen}."
    return f"{'A bird' if explanation == BIRD else 'An aircraft'}{seen}."


def of_stray(direction: Direction, lasted_s: float) -> str:
    where = f"near {direction.sensor_id}"
    if direction.azimuth_deg is not None:
        bearing = f"bearing {round(direction.azimuth_deg) % 360:03d}°"
        if direction.elevation_deg is not None:
            bearing += f", {round(direction.elevation_deg)}° up"
        where = f"{_compass(direction.azimuth_deg)} of {direction.sensor_id} ({bearing})"
    return (
        f"A possible drone has been {where} for {lasted_s:.0f} s. "
        "No other sensor has it, so its distance is unknown."
    )


def of_heard(sensor_id: str, node_id: str, identities: Sequence[str]) -> str:
    claim = f" It claims to be {_listed(identities)}." if identities else ""
    return (
        f"A drone is heard near node {node_id}, by {sensor_id}.{claim} "
        "It gives no position, so its direction and distance are unknown."
    )


def of_flood(count: int, sensor_ids: Sequence[str], zone: Zone | None) -> str:
    where = f" At least one says that it is in {zone.name}, or about to be." if zone else ""
    heard = f" Heard by {_listed(sensor_ids)}." if sensor_ids else ""
    return (
        f"Uncorroborated broadcasts: {count} drones announce themselves, and no sensor sees any of "
        f"them.{where} They may be invented. Any that a sensor sees gets its own alert.{heard}"
    )
