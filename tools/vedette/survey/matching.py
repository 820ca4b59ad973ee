"""Finds one sensor's mounting and clock against known curves, from however far off.

Every row votes, with every curve then in the air, for the turn that would put the one on the
other, at each of many lags. Clutter and wrong pairings scatter, and the truth piles up. The
highest peaks are refined, and the best is tested against what chance would give.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from vedette.arrays import Array
from vedette.geo import signed_deg
from vedette.sensing.sight import angles_rad
from vedette.survey.adjusting import Adjustment, Prior
from vedette.survey.curves import Curves, runs
from vedette.survey.looks import (
    CLOCK,
    CURVE_CLOCK,
    CURVE_EAST,
    CURVE_UP,
    HEADING,
    LEAST_ROWS,
    PITCH,
    RANGE_BIAS,
    ROLL,
    Looks,
    pair_up,
    site_rays,
    travel_s,
)

SPREADS = {HEADING: 20.0, PITCH: 10.0, ROLL: 10.0, CLOCK: 2.0, RANGE_BIAS: 30.0}
NEAR_LAGS_S = np.arange(-3, 3.1, 0.2)
ZONE_STEP_S = 900.0  # time zones differ by multiples of this
MOST_TILT_DEG = 50.0  # of change
MOST_VOTES = 500_000
SAMPLE = 1200  # pairs with which a guess is refined and judged
SPELL_S = 2.0
BLUNT_DEG = 3.0
# A clock this far out, or such a tilt, is believed only on a long match.
ODD_LAG_S, ODD_TILT_DEG, LONG_S = 4.0, 10.0, 16.0


class Fit(NamedTuple):
    values: Array
    score: float  # about the number of rows that agree
    rate: float  # the same, for each chance to agree
    share: float  # of the spells with a chance, those in which some row does
    seconds: float
    pairs: int


class Matcher:
    """`worth` weighs each control point as evidence. Only `known` ones can move a sensor."""

    def __init__(
        self, looks: Looks, curves: Curves, worth: Array, known: Array, loose_deg: float = 0
    ) -> None:
        self._looks, self._curves, self._loose_deg = looks, curves, loose_deg
        self._worth, self._known = worth, worth * known

    def match(self, values: Array, lags_s: Sequence[float] = (), up_m: float = 0) -> Fit | None:
        """`lags_s` are other sensors' lags. The curves' heights may be off by `up_m`."""
        guesses = [self.judge(values)]
        if self._known.any():
            guesses.append(self._refined(values, 16 if up_m > 10 else 1, up_m))
            for lags, step_s in self._searches(values, lags_s):
                best = max(guesses, key=lambda fit: self._merit(fit, values))
                if best.rate > 0.4 and self.believable(best, values):
                    break
                if step_s > 0.2 and best.share > 0.5 and self.believable(best, values):
                    break
                for start, loose_deg in self._peaks(values, lags, step_s):
                    guesses.append(self._refined(start, loose_deg, up_m))
        guesses.sort(key=lambda fit: -self._merit(fit, values))
        return next((fit for fit in guesses[:3] if self.believable(fit, values)), None)

    def judge(self, values: Array) -> Fit:
        looks = self._looks
        found = pair_up(looks, self._curves, values, self._loose_deg, SAMPLE, self._worth)
        agreement = np.exp(-(found.misses.z**2).mean(axis=1) / 4)
        score = found.stride * float(agreement @ self._worth[found.misses.knot + 1])
        scans = np.searchsorted(looks.scans_s, np.unique(found.offered_s))
        chances = min(len(found.offered_s), np.diff(looks.scan_rows)[scans].sum())
        spells = [
            len(np.unique(at_s // SPELL_S))
            for at_s in (looks.time_s[found.pairs.row], found.offered_s)
        ]
        rate, share = agreement.sum() / max(chances, 1), spells[0] / max(spells[1], 1)
        return Fit(values, score, rate, share, spells[0] * SPELL_S, len(agreement))

    def believable(self, fit: Fit, stated: Array) -> bool:
        looks, change = self._looks, np.abs(fit.values - stated)[self._looks.columns]
        tilt_deg = np.hypot(change[PITCH], change[ROLL])
        odd = change[CLOCK] > ODD_LAG_S or tilt_deg > ODD_TILT_DEG
        if fit.pairs < LEAST_ROWS or fit.share < 0.25 or tilt_deg > MOST_TILT_DEG:
            return False
        if odd and (fit.seconds < LONG_S or fit.share < 0.6):
            return False
        sigma_deg = np.hypot(looks.sensor.sigma_deg, self._loose_deg)
        aside = looks.columns[HEADING], np.clip(8 * sigma_deg, 6, 90)
        if looks.rays is None:
            aside = CURVE_EAST, 20 + 8 * looks.sensor.sigma_m
        chance = np.mean([self._moved(fit, aside[0], way * aside[1]).score for way in (-1, 1)])
        scale = fit.score / max(fit.pairs, 1)  # a score counts rows that were not tried too
        if fit.score - chance < max(0.3 * fit.score, 4 * np.sqrt(chance * scale)):
            return False
        if looks.ranged or looks.sensor.sigma_deg < BLUNT_DEG:
            return True
        # A blunt bearing that stares one way fits any flight in that quarter, at any time.
        span_s = float((self._curves.end_s - self._curves.start_s).max())
        other = [
            self._moved(fit, looks.columns[CLOCK], part * span_s) for part in (-0.3, 0.15, 0.4)
        ]
        return bool(fit.rate > 1.15 * np.mean([each.rate for each in other]))

    def _moved(self, fit: Fit, column: int, by: float) -> Fit:
        values = fit.values.copy()
        values[column] += by
        return self.judge(values)

    def _merit(self, fit: Fit, stated: Array) -> float:
        """Of fits that are alike, the smaller change wins."""
        change = np.abs(fit.values - stated)[self._looks.columns]
        sizes = (
            change[HEADING] / 3,
            np.hypot(change[PITCH], change[ROLL]),
            2 * min(change[CLOCK], 60),
        )
        size = np.log1p(sizes).sum()
        return float(fit.score / (1 + 0.05 * size))

    def _refined(self, values: Array, loose_deg: float, up_m: float) -> Fit:
        spread = np.zeros(len(values))
        spread[self._looks.columns[: len(SPREADS)]] = list(SPREADS.values())
        spread[CURVE_UP] = up_m
        steps_deg = [*(loose_deg / 2 ** np.arange(np.log2(loose_deg) + 3)), 0]
        adjustment = Adjustment([self._looks], self._curves, values, True, self._known)
        adjustment.settle(Prior(values, spread), np.hypot(steps_deg, self._loose_deg), 0)
        return self.judge(adjustment.values)

    def _searches(self, values: Array, hints_s: Sequence[float]) -> Iterator[tuple[Array, float]]:
        """Lags to try, and their spacing: near those expected, then by time zones, then any."""
        now_s, curves, time_s = values[self._looks.columns[CLOCK]], self._curves, self._looks.time_s
        expected_s = np.unique(np.round([now_s, *hints_s], 0))
        yield np.unique((expected_s[:, None] + NEAR_LAGS_S).round(1)), 0.2
        low_s = curves.start_s.min() + values[CURVE_CLOCK] - time_s[-1]
        high_s = curves.end_s.max() + values[CURVE_CLOCK] - time_s[0]
        zones_s = np.arange(-56, 57)[:, None] * ZONE_STEP_S + np.arange(-40, 40, 0.5)
        zones_s = zones_s[(zones_s > low_s) & (zones_s < high_s)]
        if len(zones_s):
            yield zones_s, 0.5
        step_s = max(0.5, (high_s - low_s) / 4000)
        yield np.arange(low_s, high_s, step_s), step_s

    def _peaks(self, values: Array, lags_s: Array, step_s: float) -> Iterator[tuple[Array, float]]:
        """Guesses, each with how loosely to start from it."""
        looks, curves = self._looks, self._curves
        aloft = (curves.end_s - curves.start_s).sum() / np.ptp([curves.start_s, curves.end_s])
        strangers = 2 * (len(looks.time_s) / len(looks.scans_s) - aloft) if step_s <= 0.2 else 0
        blunt_deg = max(self._looks.sensor.sigma_deg, self._loose_deg, 0.8)
        for votes, loose_deg in zip(self._votes(values, lags_s, step_s), (1, 16), strict=True):
            if loose_deg > 2 and not self._looks.has_height:
                return
            votes = gaussian_filter1d(votes, blunt_deg, axis=1, mode="wrap")
            votes -= votes.mean(axis=1, keepdims=True)
            # Each of a formation that is not in the log makes a peak of its own.
            for _ in range(int(np.clip(strangers, 2, 10)) if loose_deg < 2 else 2):
                lag, turn_deg = np.unravel_index(votes.argmax(), votes.shape)
                if votes[lag, turn_deg] <= 0:
                    break
                start = values.copy()
                start[self._looks.columns[HEADING]] += signed_deg(turn_deg)
                start[self._looks.columns[CLOCK]] = lags_s[lag]
                yield start, loose_deg
                near = np.abs(signed_deg(np.arange(360) - turn_deg)) < 2.5 * blunt_deg
                votes[np.ix_(np.abs(lags_s - lags_s[lag]) < 5 * step_s, near)] = 0

    def _votes(self, values: Array, lags_s: Array, step_s: float) -> Array:
        """By lag and degree of turn: of pairs whose elevations agree, then of those that a tilt
        could part."""
        looks, curves = self._looks, self._curves
        window_s = step_s if looks.sensor.rate_hz < 4 else 1 / looks.sensor.rate_hz
        crowd = len(looks.time_s) * window_s / max(np.ptp(looks.time_s), 1)
        count = int(np.clip(MOST_VOTES / len(lags_s) / max(crowd, 0.3), 60, 600 / min(crowd, 1)))
        random = np.random.default_rng(0)
        knots = random.choice(len(self._known), count, p=self._known / self._known.sum())
        curve = np.searchsorted(curves.first, knots, "right") - 1
        along = (knots - curves.first[curve] + random.random(count)) / np.diff(curves.first)[curve]
        left_s = curves.start_s[curve] + along * (curves.end_s - curves.start_s)[curve]
        offset_m = curves.blend(*curves.basis(curve, left_s)[:2]) - looks.sensor.enu_m
        offset_m += values[CURVE_EAST:CURVE_CLOCK]
        heard_s = left_s + values[CURVE_CLOCK] + travel_s(looks, offset_m)
        read_s = (heard_s - lags_s[:, None]).ravel()
        both, row = runs(
            *np.searchsorted(looks.time_s, [read_s - window_s / 2, read_s + window_s / 2])
        )
        lag, sample = np.divmod(both, count)
        doubt_m = 10 + 15 * step_s + curves.blur_m[knots, 0][sample]
        if looks.places_m is not None:
            miss_m = np.hypot(
                *(looks.places_m[row, :2] - looks.sensor.enu_m[:2] - offset_m[sample, :2]).T
            )
            turn_deg, weights = (
                0 * row,
                [np.exp(-((miss_m / (doubt_m + 3 * looks.sensor.sigma_m)) ** 2))] * 2,
            )
        else:
            rows, again = np.unique(row, return_inverse=True)
            seen_deg = np.degrees(angles_rad(site_rays(looks, rows, values)))[:, again]
            turn_deg, tilt_deg = np.degrees(angles_rad(offset_m))[:, sample] - seen_deg
            range_m = np.linalg.norm(offset_m[:, : 2 + looks.has_height], axis=1)[sample]
            level_deg = 1.5 + 2 * np.hypot(looks.sensor.sigma_deg, self._loose_deg)
            level_deg += np.degrees(curves.blur_m[knots, 1][sample] / (range_m + 1))
            weights = [
                np.exp(-((looks.has_height * tilt_deg / each) ** 2)) for each in (level_deg, 35)
            ]
            if looks.range_m is not None:
                miss = (looks.range_m[row] - range_m) / (doubt_m + 3 * looks.sensor.sigma_range_m)
                weights = [each * np.exp(-(miss**2)) for each in weights]
        cell = lag * 360 + np.rint(turn_deg).astype(int) % 360
        votes = [np.bincount(cell, each, len(lags_s) * 360) for each in weights]
        return np.reshape(votes, (2, -1, 360)).astype(float)
