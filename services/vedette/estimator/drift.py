"""Finds a sensor of this node that has been turned, says by how much, and trusts it less.

A turned camera joins no track, so its residuals show nothing. Instead, once a second, each of its
bearings is set against each track that other sensors agree on, and every pair at the right
elevation votes for its difference in azimuth. A sound sensor's votes pile up at zero, a turned
one's at its turn, and chance pairs scatter.
"""

import math

import numpy as np

from vedette.arrays import Array, Ints, Record, Records
from vedette.estimator.absorb import first_stored_since
from vedette.estimator.bank import AZIMUTH, ELEVATION, RANGE, Bank
from vedette.estimator.channels import covers
from vedette.estimator.geometry import GRADE
from vedette.estimator.history import emitted_s, guess, nearest_slot
from vedette.estimator.measure import gives_position, range_sigma_m
from vedette.estimator.small import norm, trace
from vedette.estimator.upkeep import STRONG, supports
from vedette.jit import kernel
from vedette.messages.picture import Impaired
from vedette.messages.sensing import Observations
from vedette.site.model import Site

BIN_DEG, BINS = 0.25, 1440
LEAST_WIDTH_DEG, LEAST_TURN_DEG = 0.5, 1.0  # both are two of the sensor's sigmas, if that is more
STEEPEST = 0.85  # the sine of an elevation above which azimuth says little
GAIN = 0.1  # of a second's votes
ENOUGH = 0.7  # of full exposure: 12 s of traffic
AGREED = 0.35  # of the votes, in one place
CLEAR_LEAD = 3.0
KINDS = ("camera", "acoustic", "radar")  # a radio bearing is mostly bias at the best of times

TALLY = np.dtype(
    [
        ("channel", "i8"),
        ("scan_s", "f8"),  # the last that voted
        ("exposure", "f8"),
        ("turn_deg", "f8"),  # clockwise, of its bearings; 0 while it is sound
        ("votes", "f8", (BINS,)),
    ]
)


@kernel
def _vouched(bank: Bank, row: int, index: int) -> bool:
    """Whether enough other sensors fix a track for a fault of theirs to show among them."""
    others, sharp, best = 0, 0, 0.0
    for other, channel in enumerate(bank.channels):
        if not channel.relays and supports(bank, row, other):
            best = max(best, trace(bank.seen[row, other].information))
    for other, channel in enumerate(bank.channels):
        seen = bank.seen[row, other]
        if other != index and not channel.relays and supports(bank, row, other):
            others += 1
            if trace(seen.information) * GRADE >= best:
                sharp += STRONG if gives_position(seen.form) else 1
    return (others >= 3 and sharp >= 2) or (others >= 2 and sharp >= STRONG)


@kernel
def _offset_deg(look: Record, channel: Record, x: Array, width_deg: float) -> float:
    """How far clockwise of a place a look points; NaN if no turn would make it meet the place."""
    at, ray = channel.position_m, look.ray
    east, north = x[0] - at[0], x[1] - at[1]
    up = x[2] - at[2] if look.form & ELEVATION else 0.0
    range_m = norm(east, north, up)
    if not abs(math.degrees(math.asin(ray[2]) - math.asin(up / range_m))) < 2.0 * width_deg:
        return np.nan
    slack_m = 4.0 * range_sigma_m(look, channel, range_m) + 0.03 * range_m
    if look.form & RANGE and abs(look.z[2] - range_m) > slack_m:
        return np.nan
    return math.degrees(math.atan2(ray[0], ray[1]) - math.atan2(east, north))


@kernel
def _cast(bank: Bank, index: int, width_deg: float, ballot: Array) -> int:
    """The votes of a channel's last scan. Returns the most that one bin could have had."""
    channel, status, x = bank.channels[index], bank.status[0], np.empty(6)
    first = first_stored_since(bank, status.now_s - channel.period_s - 1.0)
    places, looks, tracks = np.empty(status.stored - first, np.int64), 0, 0
    for serial in range(first, status.stored):
        look = bank.looks[serial % len(bank.looks)]
        last = look.channel == index and look.scan_s > channel.scan_s - 0.9 * channel.period_s
        if last and look.form & AZIMUTH and abs(look.ray[2]) < STEEPEST:
            places[looks], looks = serial % len(bank.looks), looks + 1
    for row in range(status.top if looks else 0):
        track, at = bank.tracks[row], channel.position_m
        if track.label == 0 or not covers(channel, track.mean) or not _vouched(bank, row, index):
            continue
        level_m = norm(track.mean[0] - at[0], track.mean[1] - at[1], 0.0)
        if not track.cov[0, 0] + track.cov[1, 1] < (math.radians(width_deg) * level_m) ** 2:
            continue
        tracks += 1
        for place in places[:looks]:
            look = bank.looks[place]
            time_s = emitted_s(bank, row, channel, look.scan_s)
            guess(nearest_slot(bank, row, time_s), time_s, x)
            middle, half = _offset_deg(look, channel, x, width_deg) / BIN_DEG, width_deg / BIN_DEG
            if not math.isnan(middle):
                for k in range(math.ceil(middle - half), math.floor(middle + half) + 1):
                    ballot[k % BINS] += 1.0 - ((k - middle) / half) ** 2
    return min(looks, tracks)


@kernel
def vote(bank: Bank, tallies: Records) -> None:
    """Evidence fades only as new evidence comes, so a verdict outlasts an empty sky."""
    ballot = np.empty(BINS)
    for tally in tallies:
        channel, votes = bank.channels[tally.channel], tally.votes
        if channel.scan_s <= tally.scan_s:
            continue
        tally.scan_s, sigmas_deg = channel.scan_s, min(2.0 * math.degrees(channel.sigma_rad), 45.0)
        ballot[:] = 0.0
        most = _cast(bank, tally.channel, max(sigmas_deg, LEAST_WIDTH_DEG), ballot)
        if most == 0:
            continue
        gain, peak = GAIN * min(max(channel.period_s, 1.0), 2.0), 0
        tally.exposure += gain * (1.0 - tally.exposure)
        for k in range(BINS):
            votes[k] += gain * (ballot[k] / most - votes[k])
            peak = k if votes[k] > votes[peak] else peak
        if tally.exposure < ENOUGH or votes[peak] < AGREED * tally.exposure:
            continue
        turn_deg, least_deg = (
            (peak * BIN_DEG + 180.0) % 360.0 - 180.0,
            max(sigmas_deg, LEAST_TURN_DEG),
        )
        if abs(turn_deg) <= least_deg / 2:
            tally.turn_deg = 0.0
        elif abs(turn_deg) > least_deg and votes[peak] > CLEAR_LEAD * votes[0]:
            tally.turn_deg = turn_deg


class Drift:
    def __init__(self, site: Site, node_id: str) -> None:
        self._sensors = site.sensors
        own = [site.sensor_index[s.id] for s in site.node(node_id).sensors if s.kind in KINDS]
        self._tallies = np.zeros(len(own), TALLY)
        self._tallies["channel"], self._tallies["scan_s"] = own, -np.inf
        self._turns_deg = self._tallies["turn_deg"]
        self.turned: dict[int, float] = {}  # by sensor

    def review(self, bank: Bank, rows: Ints) -> list[Impaired]:
        """Call once a second."""
        if len(rows):
            vote(bank, self._tallies)
            if self.turned or self._turns_deg.any():
                verdicts = self._tallies[["channel", "turn_deg"]].tolist()
                self.turned = {index: turn_deg for index, turn_deg in verdicts if turn_deg}
        return [
            Impaired(sensor_id=self._sensors[index].id, cause="turned", turn_deg=turn_deg)
            for index, turn_deg in self.turned.items()
        ]

    def discount(self, message: Observations) -> Observations:
        """Gives a turned sensor's bearings an error as large as its turn, for every node."""
        rows = message.rows.copy()
        for index, turn_deg in self.turned.items():
            own = (rows["sensor"] == index) & np.isnan(rows["east_m"])
            stated_deg = np.nan_to_num(rows["sigma_deg"][own], nan=self._sensors[index].sigma_deg)
            rows["sigma_deg"][own] = np.hypot(stated_deg, turn_deg)
        return Observations(rows=rows, identities=message.identities)
