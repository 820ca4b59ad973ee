"""Alignment with no flight log: the tracker's own tracks stand in for one.

The tracker follows whatever some of the sensors agree on. The others are matched to those tracks,
all are adjusted together, and the tracker runs again on the result. If too few agree at first, it
starts afresh: with blunted sensors, with one radar alone, or with two headings found by search.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Records
from vedette.geo import signed_deg
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import TARGET_SIZE_M
from vedette.services import ESTIMATOR, INGEST
from vedette.sim.replaying import replay
from vedette.site.mesh import Node
from vedette.site.model import Site
from vedette.survey.adjusting import Adjustment, Prior, Support, masts
from vedette.survey.curves import Curves, fit_curves, runs
from vedette.survey.looks import (
    CLOCK,
    HEADING,
    PER_SENSOR,
    SHARED,
    Looks,
    pair_up,
    site_rays,
    site_times_ns,
)
from vedette.survey.matching import SAMPLE, Matcher
from vedette.tables.observations import Recording

MOST_CURVES_S = 1500.0
MOST_ROWS, MOST_S, WINDOW_S = 200_000, 1800.0, 60.0  # of a long recording, the busiest windows
ROUNDS = 3
ENOUGH_MASTS = 3  # that agree, for there to be one answer
MOST_BLUR_M = 15.0  # a larger sigma is that of a height which nothing measures


class Start(NamedTuple):
    values: Array
    members: list[Looks]
    loose_deg: float


def busiest(site: Site, rows: Records) -> Records:
    """Enough of a recording. Windows count for more the more sensors report something in them."""
    rows = rows[np.isfinite(rows["azimuth_deg"]) | np.isfinite(rows["east_m"])]
    _, window = np.unique(
        site_times_ns(site, rows) // int(WINDOW_S * SECOND_NS), return_inverse=True
    )
    counts = np.zeros((window.max(initial=0) + 1, len(site.sensors)))
    np.add.at(counts, (window, rows["sensor"]), 1)
    order = np.argsort(-np.sqrt(counts).sum(axis=1), kind="stable")[: int(MOST_S / WINDOW_S)]
    sizes = counts.sum(axis=1)[order]
    return np.extract(np.isin(window, order[np.cumsum(sizes) - sizes < MOST_ROWS]), rows)


class Traffic:
    def __init__(
        self, site: Site, rows: Records, epoch_ns: int, every: list[Looks], prior: Prior
    ) -> None:
        self._site, self._rows, self._epoch_ns = site, rows, epoch_ns
        self._every, self._prior = every, prior

    def agree(self, progress: Callable[[str], object]) -> Adjustment | None:
        best, most = None, (0, 0)
        for start in self._starts():
            found = None
            for _ in range(ROUNDS):
                progress(f"Tracking with {len(start.members)} of {len(self._every)} sensors")
                if (again := self._round(start)) is None:
                    break
                grown = start.loose_deg or not found or len(again.members) > len(found.members)
                found, start = again, Start(again.values, again.members, 0)
                if not grown:
                    break
            if found is None:
                continue
            size = len(found.members), sum(len(pairs.row) for pairs in found.pairs)
            best, most = (found, size) if size > most else (best, most)
            many = masts(found.members) >= ENOUGH_MASTS and 2 * size[0] > len(self._every)
            if many or size[0] == len(self._every):
                break
        return best

    def _starts(self) -> Iterator[Start]:
        stated, every = self._prior.centre, self._every
        for loose_deg in (0, 2, 6):
            yield Start(stated, every, loose_deg)
        for looks in islice((looks for looks in every if looks.ranged), 3):
            yield Start(stated, [looks], 0)
        bearings = [looks for looks in every if looks.rays is not None and looks.has_height]
        apart = (pair for pair in combinations(bearings[:4], 2) if masts(pair) == 2)
        for pair in islice(apart, 3):
            for values in _headings_of_two(*pair, stated):
                yield Start(values, list(pair), 2)

    def _round(self, start: Start) -> Adjustment | None:
        curves, values = self._tracked(start), start.values.copy()
        if not len(curves):
            return None
        anywhere = np.ones(len(curves.points_m))
        knots = [
            pair_up(looks, curves, values, start.loose_deg, 4 * SAMPLE, anywhere).misses.knot
            for looks in start.members
        ]
        support, members = Support(start.members, knots, len(anywhere)), []
        for looks in self._every:
            worth, known = support.masts(looks).clip(0, 3), support.fixed(looks)
            alone = any(looks is each for each in start.members) and not worth.any()
            matcher = Matcher(looks, curves, worth, known, start.loose_deg)
            if fit := matcher.match(values):
                values = fit.values
            if fit or alone:
                members.append(looks)
        if len({looks.index for looks in members}) < 2:
            return None
        # The tracker kept the time of whichever sensors it followed. Go by most of them instead.
        clocks = np.unique([looks.columns[CLOCK] for looks in members])
        middle = np.sort(values[clocks])[[(len(clocks) - 1) // 2, len(clocks) // 2]]
        common_s = min(middle, key=abs)
        values[clocks] -= common_s
        curves.delay(-common_s)
        found = Adjustment(members, curves, values, False, 1 + support.masts().clip(0, 3))
        found.settle(
            self._prior, [d for d in (6, 3, 1.5) if d <= 1.5 * start.loose_deg] + [0.7], 12_000
        )
        curves.blur_m = np.full_like(curves.blur_m, TARGET_SIZE_M)
        found.settle(self._prior, [0.4, 0.15], 12_000)
        found.pair(0.05)
        judges = (
            (looks, Matcher(looks, curves, anywhere, anywhere, 0.05)) for looks in found.paired
        )
        found.members = [
            looks
            for looks, by in judges
            if by.believable(by.judge(found.values), self._prior.centre)
        ]
        if len({looks.index for looks in found.members}) < 2:
            return None
        found.pair(0.05)
        return found

    def _tracked(self, start: Start) -> Curves:
        sensors = []
        for sensor, own in zip(
            self._site.sensors, start.values[:-SHARED].reshape(-1, PER_SENSOR), strict=True
        ):
            update = dict(zip(("heading_deg", "pitch_deg", "roll_deg"), own.tolist(), strict=False))
            update["clock_offset_s"] = sensor.clock_offset_s + own[CLOCK]
            update["sigma_deg"] = float(np.hypot(sensor.sigma_deg, start.loose_deg))
            sensors.append(sensor.model_copy(update=update | {"feed": None}))
        nodes = (Node.model_construct(id="central", sensors=tuple(sensors)),)
        site = Site.model_construct(version=1, origin=self._site.origin, nodes=nodes)
        rows = self._rows[np.isin(self._rows["sensor"], [looks.index for looks in start.members])]
        rows = rows[np.lexsort((rows["sensor"], site_times_ns(site, rows)))]
        if start.loose_deg:
            rows["sigma_deg"] = np.nan
        tracks = replay(
            site, Recording(rows), fusion="central", services=(INGEST, ESTIMATOR)
        ).tracks
        blur_m = np.column_stack([tracks.sigma_m.clip(0, MOST_BLUR_M), tracks.sigma_m])
        return fit_curves(tracks, self._epoch_ns, 0.5, blur_m, 1.0, MOST_CURVES_S)


def _headings_of_two(one: Looks, other: Looks, stated: Array) -> Iterator[Array]:
    """Rays that meet lie in one plane with the baseline, and converge. Tries every two headings."""
    row = np.linspace(0, len(one.time_s) - 1, 400).astype(int)
    half_s = 0.5 / other.sensor.rate_hz
    spans = np.searchsorted(other.time_s, [one.time_s[row] - half_s, one.time_s[row] + half_s])
    which, partner = runs(*spans)
    some = slice(None, None, len(partner) // 800 + 1)
    along = np.subtract(other.sensor.enu_m, one.sensor.enu_m)
    along = along / np.linalg.norm(along)
    side = np.cross(along, (0, 0, 1))
    turns_deg, planes, leads = np.arange(0, 360, 2.0), [], []
    for looks, rows in ((one, row[which][some]), (other, partner[some])):
        turned = np.tile(stated, (len(turns_deg), 1))
        turned[:, looks.columns[HEADING]] += turns_deg
        rays = np.array([site_rays(looks, rows, values) for values in turned], np.float32)
        planes.append(np.arctan2(rays @ side, rays @ np.cross(side, along)))
        leads.append(rays @ along)
    width = np.radians(1 + np.hypot(one.sensor.sigma_deg, other.sensor.sigma_deg))
    votes = np.array(
        [
            ((lead > leads[1] + 0.02) / (1 + ((plane - planes[1]) / width) ** 2)).sum(axis=1)
            for plane, lead in zip(planes[0], leads[0], strict=True)
        ]
    )
    for _ in range(2 if votes.any() else 0):
        peak, values = np.unravel_index(votes.argmax(), votes.shape), stated.copy()
        chosen_deg = signed_deg(turns_deg[list(peak)])
        values[[one.columns[HEADING], other.columns[HEADING]]] += chosen_deg
        yield values
        votes[np.ix_(*(np.abs(signed_deg(turns_deg - at)) < 20 for at in chosen_deg))] = 0
