"""Solves each sensor's mounting and clock, from a flight log or from the sensors' agreement."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.geo import signed_deg
from vedette.messages.base import SECOND_NS
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.survey import blaming
from vedette.survey.adjusting import Adjustment, Prior, mast_of, masts
from vedette.survey.blaming import Blame
from vedette.survey.curves import fit_curves
from vedette.survey.flight_log import FlightLog
from vedette.survey.looks import (
    CLOCK,
    CURVE_CLOCK,
    CURVE_EAST,
    CURVE_UP,
    HEADING,
    PER_SENSOR,
    PITCH,
    PLACE,
    RANGE_BIAS,
    ROLL,
    SHARED,
    SLOWNESS,
    Looks,
    confusion,
    gather,
    of_kind,
    site_times_ns,
    site_values,
)
from vedette.survey.matching import SPREADS, Matcher
from vedette.tables.observations import Recording

KEYS = {HEADING: "heading_deg", PITCH: "pitch_deg", ROLL: "roll_deg", CLOCK: "clock_offset_s"}
LEAST_CHANGE = {HEADING: 0.02, PITCH: 0.02, ROLL: 0.02, CLOCK: 0.003}
MOST_CLOCK_SIGMA_S = 0.5
SOUND_SPREAD = 0.02  # its speed, from frost to a hot day
PLACE_SPREAD_M = 0.1  # a good survey; it also stands for lens errors and the like
MOST_LOG_S = 7200.0
OTHER_CLOCK_S = 600.0  # if every sensor is further than this from a log, the log's clock is wrong
GROSS_CLOCK_S = 10.0
ODD_SCATTER = 2.5
MOST_CONFUSION = 0.5

Progress = Callable[[str], object]


class LogQuality(NamedTuple):
    noise_m: float
    blur_m: float
    level_m: float  # how far off the whole log may be
    up_m: float
    clock_price: float  # its clock is blamed sooner than so many sensors' clocks


SURVEYED, GNSS = LogQuality(0.03, 0.05, 0.0, 0.0, 2.5), LogQuality(0.3, 1.0, 2.0, 60.0, 1.5)


class Figure(NamedTuple):
    stated: float
    value: float  # as it should be written
    sigma: float | None  # None if it is not known
    verdict: Literal["changed", "kept", "reference", "undetermined"]


@dataclass
class Finding:
    sensor: Sensor
    figures: dict[str, Figure] = field(default_factory=dict)
    used: int = 0  # observations
    remarks: list[str] = field(default_factory=list)


class Alignment(NamedTuple):
    findings: list[Finding]
    notes: list[str]


def align(
    site: Site,
    recording: Recording,
    log: FlightLog | None = None,
    progress: Progress = lambda _: None,
) -> Alignment:
    rows, notes = recording.rows, list[str]()
    if log is None:
        from vedette.survey import traffic  # it loads the tracker

        rows = traffic.busiest(site, rows)
    epoch_ns = int(np.median(site_times_ns(site, rows))) if len(rows) else 0
    every, stated = gather(site, rows, epoch_ns), site_values(site)
    each = [*SPREADS.values(), *[PLACE_SPREAD_M] * 3]
    spread = np.r_[np.tile(each, len(site.sensors)), np.zeros(SHARED)]
    spread[SLOWNESS] = SOUND_SPREAD
    if log is None and masts(every) < 2:  # nothing can check a range
        spread[of_kind(len(spread), RANGE_BIAS)] = 0
    prior, prices = Prior(stated.copy(), spread), np.ones(len(stated))
    if log is not None and every:
        found: Adjustment | None = _against(log, every, epoch_ns, prior, prices, progress)
    elif len({looks.index for looks in every}) > 1:
        found = traffic.Traffic(site, rows, epoch_ns, every, prior).agree(progress)
    else:
        found = None
    findings = [Finding(sensor) for sensor in site.sensors]
    confused = _drop_confused(found) if found else set()
    if found is None or len({looks.index for looks in found.members}) < 1 + (log is None):
        notes.append("Too few sensors were seen to follow one target, so nothing was determined.")
    else:
        progress("Weighing the evidence")
        doubt = np.zeros(len(stated))
        if log and not log.surveyed and not prior.spread[CURVE_EAST]:
            doubt[CURVE_EAST:CURVE_UP] = GNSS.level_m
        blame = _settle(found, prior, prices, doubt)
        for looks, pairs in zip(found.members, found.pairs, strict=True):
            # Wrong pairs pull one way, which no count of rows or spells would show.
            mixed = confusion(looks, found.curves, found.values, pairs)
            blame.sigma[looks.columns[:PER_SENSOR]] *= 1 + 2 * mixed / MOST_CONFUSION
            findings[looks.index].used += len(pairs.row)
            findings[looks.index].figures |= _figures(looks, found.values, stated, blame)
            findings[looks.index].remarks += _doubts(looks, found.values, blame)
        notes += _log_notes(found, blame) if log else []
    for index, finding in enumerate(findings):
        why = "it reported too few bearings or positions"
        if index in confused:
            why = "targets flew too close together for it to tell apart"
        elif any(looks.index == index for looks in every):
            whom = "the flight" if log else "a target that other sensors fix"
            why = f"its observations do not follow {whom}"
        _explain(finding, why, log is not None)
    return Alignment(findings, notes)


def _against(
    log: FlightLog,
    every: list[Looks],
    epoch_ns: int,
    prior: Prior,
    prices: Array,
    progress: Progress,
) -> Adjustment:
    """Also sets what `prior` and `prices` say of the log's own errors."""
    quality, time_ns = SURVEYED if log.surveyed else GNSS, log.paths.time_ns
    steps_s = np.diff(np.unique(time_ns)).astype(float) / SECOND_NS
    gap_s = max(2.5, 2.5 * float(np.median(steps_s))) if len(steps_s) else 0
    blur_m = np.full((len(time_ns), 2), quality.blur_m)
    curves = fit_curves(log.paths, epoch_ns, quality.noise_m, blur_m, min(gap_s, 30), MOST_LOG_S)
    if not len(curves):
        raise InputError(f"{log.source}: it holds no flight of more than a few seconds")
    values, anywhere = prior.centre.copy(), np.ones(len(curves.points_m))
    fits, lags_s = {}, list[float]()
    for up_m in (quality.up_m, 3) if quality.up_m else (0,):
        for at, looks in enumerate(every):
            progress(f"Finding the flight in {looks.sensor.id}")
            matcher = Matcher(looks, curves, anywhere, anywhere)
            if fit := matcher.match(values, lags_s, up_m * looks.has_height):
                fits[at] = fit
                values[looks.columns[:PER_SENSOR]] = fit.values[looks.columns[:PER_SENSOR]]
                lags_s.append(fit.values[looks.columns[CLOCK]])
        # Each sensor has had its own say on the log's height. Now they all take the middle one.
        ups_m = [fit.values[CURVE_UP] for at, fit in fits.items() if every[at].has_height]
        values[CURVE_UP] = np.median(ups_m or [0])
    if not fits:
        nearest_m = np.linalg.norm(curves.points_m - every[0].sensor.enu_m, axis=1).min()
        raise InputError(
            f"{log.source}: no sensor's observations follow this flight, at any heading or clock "
            f"offset; it passes {nearest_m:,.0f} m from {every[0].sensor.id}. Is it the right log?"
        )
    members = [every[at] for at in sorted(fits)]
    clocks = np.unique([looks.columns[CLOCK] for looks in members])
    # To one or two sensors, a log that is shifted looks like a sensor that is misplaced.
    level_m = quality.level_m * (masts([looks for looks in members if looks.has_height]) >= 3)
    prior.spread[CURVE_EAST:CURVE_CLOCK] = level_m, level_m, quality.up_m
    prior.spread[CURVE_CLOCK], prices[CURVE_CLOCK] = SPREADS[CLOCK], quality.clock_price
    common_s = np.sort(values[clocks])[len(clocks) // 2]
    most = np.count_nonzero(np.abs(values[clocks] - common_s) < GROSS_CLOCK_S / 2)
    outvoted = abs(common_s) > GROSS_CLOCK_S and most > max(quality.clock_price, len(clocks) / 2)
    if not log.dated or outvoted or np.abs(values[clocks]).min() > OTHER_CLOCK_S:
        values[clocks] -= common_s
        values[CURVE_CLOCK], prices[CURVE_CLOCK] = -common_s, 0
        prior.centre[CURVE_CLOCK] = -common_s
    found = Adjustment(members, curves, values, True, anywhere)
    found.settle(prior, [0.5, 0.2, 0])
    return found


def _drop_confused(found: Adjustment) -> set[int]:
    """Returns the indices of the sensors that it drops."""
    before = {looks.index for looks in found.members}
    found.members = [
        looks
        for looks, pairs in zip(found.members, found.pairs, strict=True)
        if confusion(looks, found.curves, found.values, pairs) < MOST_CONFUSION
    ]
    return before - {looks.index for looks in found.members}


def _settle(found: Adjustment, prior: Prior, prices: Array, doubt: Array) -> Blame:
    """Frees everything, chooses what to blame, and solves for that alone; twice over."""
    suspects, free = np.zeros((2, len(prices)), bool)
    for rank, looks in enumerate(found.members):
        suspects[looks.columns[_solvable(looks)]] = True
        free[looks.columns[RANGE_BIAS]] |= looks.range_m is not None and found.logged | (
            masts(found.members) > 1
        )
        free[looks.columns[PLACE:PER_SENSOR]] = True
        # Between equals, the blunter sensor is blamed. Broadcast positions keep satellite time.
        prices[looks.columns[:PER_SENSOR]] = 1.2 if looks.rays is None else 1 + 0.05 / (1 + rank)
    free[-SHARED:] = prior.spread[-SHARED:] > 0
    suspects[CURVE_CLOCK] = free[CURVE_CLOCK] and prices[CURVE_CLOCK] > 0
    clocks = of_kind(len(prices), CLOCK, CURVE_CLOCK)
    # A gross change is no small step from the stated value, and needs no trial.
    gross = suspects & (np.abs(found.values - prior.centre) > np.where(clocks, GROSS_CLOCK_S, 20))
    prior = Prior(np.where(gross, found.values, prior.centre), prior.spread)
    suspects &= ~gross
    free = (free | gross) & ~suspects
    everything = Prior(prior.centre, prior.spread * (free | suspects))
    found.pair(0)
    for _ in range(2):
        found.learn_scatter()
        found.settle(everything, [0])
    rows = np.zeros(len(prices))
    for looks, pairs in zip(found.members, found.pairs, strict=True):
        rows[looks.columns] += len(pairs.row)
    # A radar's errors are metres anyway, and its mounting should suit its stated place.
    sharp = [looks for looks in found.members if looks.has_height and not looks.ranged]
    own = np.array([looks.columns[PLACE:PER_SENSOR] for looks in sharp])
    mast = mast_of(sharp)
    places = [own[mast == each].ravel() for each in np.unique(mast)]
    roles = blaming.Roles(free, suspects, prices, rows, clocks, doubt, places)
    placed = of_kind(len(prices), *range(PLACE, PER_SENSOR))
    for _ in range(2):
        change, precision = found.values - prior.centre, prior.precision(found.values)
        blame = blaming.blame(found.normal(), change, precision, roles)
        prior.spread[placed] = blame.precision[placed] ** -0.5
        for _ in range(2):
            found.step(Prior(prior.centre, prior.spread * (free | blame.wrong)))
    # The site file keeps its places, so the values must suit those, unless they are far out.
    held = placed & (prior.spread < 1)
    found.step(Prior(prior.centre, prior.spread * ((free | blame.wrong) & ~held)))
    return blame._replace(wrong=blame.wrong | gross)


def _solvable(looks: Looks) -> list[int]:
    if looks.rays is None:
        return [CLOCK]
    return list(KEYS) if looks.has_height and not names_north(looks.sensor) else [HEADING, CLOCK]


def names_north(sensor: Sensor) -> bool:
    """Whether its feed gives bearings from north, so that the mounting is not applied to them."""
    return sensor.feed is not None and sensor.feed.format in ("sapient", "asterix")


def _figures(looks: Looks, values: Array, stated: Array, blame: Blame) -> dict[str, Figure]:
    sensor, figures = looks.sensor, {}
    for unknown in _solvable(looks):
        column, (key, was) = looks.columns[unknown], _setting(sensor, unknown)
        change, sigma = float(values[column] - stated[column]), float(blame.sigma[column])
        most = MOST_CLOCK_SIGMA_S
        if unknown != CLOCK:
            change, most = signed_deg(change), np.clip(sensor.sigma_deg, 1, 5)
        if column == blame.reference:
            figures[key] = Figure(was, was, None, "reference")
        elif sigma > most:
            figures[key] = Figure(was, was, None, "undetermined")
        elif abs(change) < max(2 * sigma, LEAST_CHANGE[unknown]):
            figures[key] = Figure(was, was, float(np.hypot(sigma, change)), "kept")
        else:
            figures[key] = Figure(was, _in_range(key, was + change), sigma, "changed")
    return figures


def _setting(sensor: Sensor, unknown: int) -> tuple[str, float]:
    """The key that corrects an unknown, and its value now."""
    if unknown == HEADING and sensor.feed and names_north(sensor):
        return "feed.bearing_offset_deg", sensor.feed.bearing_offset_deg
    return KEYS[unknown], getattr(sensor, KEYS[unknown])


def _in_range(key: str, value: float) -> float:
    if key == "clock_offset_s":
        return round(value, 4)
    if key == "pitch_deg":
        return round(min(max(value, -90), 90), 3)
    if abs(value) > (360 if key == "heading_deg" else 180):
        value = signed_deg(value)
    return round(value, 3)


def _doubts(looks: Looks, values: Array, blame: Blame) -> Iterator[str]:
    """What seems wrong with it, that no mounting or clock can put right."""
    bias_m, sigma_m = values[looks.columns[RANGE_BIAS]], blame.sigma[looks.columns[RANGE_BIAS]]
    if abs(bias_m) > max(4 * sigma_m, looks.sensor.sigma_range_m / 2):
        yield (
            f"its ranges are off by {bias_m:+.1f} +/- {sigma_m:.1f} m, which the site file cannot "
            "correct; check its place and its own settings"
        )
    if (moved_m := values[looks.columns[PLACE:PER_SENSOR]]).any():
        yield (
            "it seems to stand {:+z.1f} m east, {:+z.1f} m north and {:+z.1f} m up from its stated "
            "place, and its values are for there; survey it, and align again".format(*moved_m)
        )
    if (scatter := looks.scatter.max()) > ODD_SCATTER:
        yield f"it still misses by {scatter:.0f} times its stated error; check its place and sigmas"


def _explain(finding: Finding, why_none: str, logged: bool) -> None:
    """Says why each figure that is missing is missing."""
    sensor, figures = finding.sensor, finding.figures
    if vague := [key for key, figure in figures.items() if figure.verdict == "undetermined"]:
        finding.remarks.append(
            f"{', '.join(vague)} could not be told from other errors; "
            + (
                "fly wider and faster around it"
                if logged
                else "it needs a flight log, or a third node"
            )
        )
    if not figures:
        finding.remarks.append(f"nothing was determined: {why_none}")
    elif "heading_deg" in figures and "pitch_deg" not in figures and not names_north(sensor):
        finding.remarks.append("it measures no elevation, so its tilt was not determined")
    if any(figure.verdict == "reference" for figure in figures.values()):
        finding.remarks.append("no other clock agrees with its own, and they are measured from it")
    turned = [HEADING] if names_north(sensor) else [HEADING, PITCH, ROLL]
    for unknown in [*(turned if sensor.kind != "position" else ()), CLOCK]:
        key, was = _setting(sensor, unknown)
        figures.setdefault(key, Figure(was, was, None, "undetermined"))


def _log_notes(found: Adjustment, blame: Blame) -> list[str]:
    notes, values = [], found.values
    if abs(values[CURVE_CLOCK]) > 0.02:
        notes.append(
            f"The log's times needed {values[CURVE_CLOCK]:+,.2f} s to suit the sensors, "
            "so clocks are measured against each other."
        )
    shift_m, sigma_m = values[CURVE_EAST:CURVE_CLOCK], blame.sigma[CURVE_EAST:CURVE_CLOCK]
    if (np.abs(shift_m) > np.maximum(3 * sigma_m, 0.5)).any():
        notes.append(
            "The log was moved {:+z.1f} m east, {:+z.1f} m north, {:+z.1f} m up.".format(*shift_m)
        )
    return notes
