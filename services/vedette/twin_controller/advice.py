"""Decides whether a track may be advised on, and ranks the site's options for those that may."""

from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.messages.twin import MAX_ADVISED, Estimate, TrackAdvice
from vedette.site.model import Site
from vedette.site.twin import Option
from vedette.twin_controller.gates import RADIO_S, weather_problem, worth
from vedette.twin_controller.lookahead import START_STEP_S, in_time
from vedette.twin_controller.mirror import Mirror, Standing, likeness

AIRCRAFT_AHEAD_S = 30.0  # beyond the longest delay of any option
RESTATED_S = 1.0  # between a standing threat's messages
STALE = "The air picture is out of date."
UNSEEN = "The track has not been seen lately."
AIRCRAFT_NEAR = "A crewed aircraft is near."
UNSURE = "It is not yet sure enough that this is a threat."


class Case(NamedTuple):
    standing: Standing
    row: int  # in the picture, or -1
    confidence: float
    withheld: str


class Adviser:
    def __init__(self, site: Site) -> None:
        self._site, self._settings = site, site.twin
        self._stale_ns = site.twin.stale_s * SECOND_NS
        self._period_ns = {sensor.id: SECOND_NS / sensor.rate_hz for sensor in site.sensors}
        self._radios = [index for index, s in enumerate(site.sensors) if s.kind == "rf"]
        self._ahead_s = AIRCRAFT_AHEAD_S + max((o.delay_s for o in site.twin.options), default=0)

    def stale(self, now_ns: int, mirror: Mirror) -> bool:
        """The estimator may be set to publish only once a second."""
        period_ns = SECOND_NS / self._site.tracking.publish_hz
        return abs(now_ns - mirror.picture.time_ns) > max(self._stale_ns, 1.5 * period_ns)

    def review(self, now_ns: int, mirror: Mirror) -> list[Case]:
        """The most urgent warnings, each with the reason that it gets no advice, if any."""
        tracks, stale = mirror.picture.tracks, self.stale(now_ns, mirror)
        rows = {track_id: row for row, track_id in enumerate(tracks["track_id"].tolist())}
        like, seen_ns = likeness(tracks).tolist(), tracks["seen_ns"].tolist()
        aircraft = (tracks["class_probability"][:, 2] > 0.5).nonzero()[0]
        motion = mirror.motion(now_ns) if len(aircraft) else None
        marks = dict(mirror.marks.values())
        warnings = (
            standing._replace(explained=marks[subject]) if subject in marks else standing
            for subject, standing in mirror.warnings.items()
        )
        cases = []
        for standing in sorted(warnings, key=_urgency)[:MAX_ADVISED]:
            threat, row = standing.threat, rows.get(standing.threat.track_id, -1)
            assert threat.packet
            confidence = sum(threat.packet.interval) / 2 * (like[row] if row >= 0 else 0)
            confidence = min(confidence, 1.0) if confidence > 0 else 0.0
            period_ns = min((self._period_ns.get(s, 0) for s in threat.sensor_ids), default=0)
            overdue = now_ns - standing.said_ns > self._stale_ns + RESTATED_S * SECOND_NS
            if standing.explained:
                withheld = standing.explained[:200]
            elif stale or overdue or row < 0:
                withheld = STALE
            elif now_ns - seen_ns[row] > self._stale_ns + period_ns:
                withheld = UNSEEN
            elif motion is not None and self._near(motion[aircraft] - motion[row]):
                withheld = AIRCRAFT_NEAR
            else:
                withheld = UNSURE if confidence < self._settings.min_confidence else ""
            cases.append(Case(standing, row, confidence, withheld))
        return cases

    def advise(self, now_ns: int, mirror: Mirror, cases: list[Case]) -> tuple[TrackAdvice, ...]:
        picture, options = mirror.picture, self._settings.options
        motion, covariance = mirror.motion(now_ns), picture.tracks["covariance"]
        usable = np.isfinite(motion).all(axis=1) & np.isfinite(covariance).all(axis=(1, 2))
        cases = [c if c.withheld or usable[c.row] else c._replace(withheld=STALE) for c in cases]
        ranked: dict[int, tuple[Estimate, ...]] = {}
        if tried := [case for case in cases if not case.withheld]:
            rows = [case.row for case in tried]
            entry_s = np.array([self._entry_s(now_ns, case.standing) for case in tried])
            chances = in_time(motion[rows], covariance[rows], entry_s, options)
            chances *= np.array([option.success for option in options])[:, None]
            problems = [self._problem(now_ns, mirror, option) for option in options]
            heard = self._heard(now_ns, mirror)
            for row, own in zip(rows, chances, strict=True):
                estimates = [
                    self._estimate(option, by_start, problem, row in heard)
                    for option, by_start, problem in zip(options, own, problems, strict=True)
                ]
                estimates.sort(key=lambda e: (not e.advised, -worth(e.success, e.cost)))
                ranked[row] = tuple(estimates)
        return tuple(
            TrackAdvice(
                subject=case.standing.threat.subject[:80],
                track_id=case.standing.threat.track_id,
                confidence=round(case.confidence, 3),
                options=() if case.withheld else ranked[case.row],
                withheld=case.withheld,
            )
            for case in cases
        )

    def _near(self, apart: Array) -> bool:
        """Whether any may come within the limit, flying straight."""
        offset_m, rate_mps = apart[:, :3], apart[:, 3:]
        nearest_s = -(offset_m * rate_mps).sum(axis=1) / ((rate_mps**2).sum(axis=1) + 1e-12)
        miss_m = offset_m + rate_mps * nearest_s.clip(0, self._ahead_s)[:, None]
        return not (np.linalg.norm(miss_m, axis=1) >= self._settings.aircraft_m).all()

    def _entry_s(self, now_ns: int, standing: Standing) -> float:
        """A warning whose likeliest flight misses the zone may still enter within the horizon."""
        threat = standing.threat
        entry_s = self._site.threat.horizon_s if threat.entry_s is None else threat.entry_s
        return 0.0 if threat.inside else max(entry_s - (now_ns - standing.said_ns) / SECOND_NS, 0.0)

    def _heard(self, now_ns: int, mirror: Mirror) -> set[int]:
        if not self._radios:
            return set()
        support = mirror.picture.support
        lately = now_ns - support["seen_ns"] <= RADIO_S * SECOND_NS
        return set(support["track_row"][lately & np.isin(support["sensor"], self._radios)].tolist())

    def _problem(self, now_ns: int, mirror: Mirror, option: Option) -> str:
        if (busy_ns := mirror.free_ns.get(option.name, now_ns) - now_ns) > 0:
            return f"It is in use for {-(-busy_ns // SECOND_NS)} s more."
        weather = (mirror.weather(now_ns, name) for name in ("wind_mps", "light_lux"))
        return weather_problem(option, *weather) if option.needs else ""

    def _estimate(self, option: Option, chances: Array, problem: str, heard: bool) -> Estimate:
        if "radio" in option.needs and not heard:
            problem = problem or "No radio sensor hears this track."
        passes = chances >= self._settings.min_success - 1e-9
        advised, left_s = bool(passes[0]) and not problem, None
        if not advised:
            left_s = 0.0
        elif not passes.all():
            left_s = (int(passes.argmin()) - 1) * START_STEP_S
        note = problem
        if not advised and not problem:
            if passes.any():
                note = f"The track should be in reach in {passes.argmax() * START_STEP_S:g} s."
            elif option.success < self._settings.min_success:
                note = "Its chance is too low at best."
            else:
                note = "It would probably come too late, or not reach."
        success = 0.0 if problem else round(float(chances[0]), 3)
        return Estimate(
            option=option.name,
            success=success,
            cost=option.cost,
            time_left_s=left_s,
            advised=advised,
            note=note,
        )


def _urgency(standing: Standing) -> tuple[bool, bool, int, bool, float]:
    threat = standing.threat
    entry_s = 0.0 if threat.inside else np.inf if threat.entry_s is None else threat.entry_s
    lesser = threat.level != "response"
    return bool(standing.explained), not threat.inside, -threat.priority, lesser, entry_s
