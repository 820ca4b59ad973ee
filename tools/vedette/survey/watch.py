"""What sensors can be expected to make of a drone at each of many places.

Everything that a mast adds is a sum, so a site with a node more or less costs one addition.
Position error is the steady state of a constant-velocity Kalman filter, along each principal axis
of the information. The constants stand for the real tracker, and were fitted to its replays of
simulated flights; `vedette bench plan` checks them on other layouts.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from vedette.arrays import Array, Records
from vedette.messages.fusion import FIX_SHARE, TARGET_SIZE_M, UNKNOWN_HEIGHT_SIGMA_M
from vedette.sensing import detection, sight, sound
from vedette.sensing.environment import DRONE, REFERENCE, Environment, Signature
from vedette.sim.scenario import Behaviour
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.survey.masts import masts_of

LEAST_CHANCE = 0.002  # in a scan; less is none
# A sensor follows a drone if it found it in so many of so many scans. Sharp ones need fewer.
FOLLOWS = {"camera": (2, 8), "acoustic": (3, 7), "radar": (2, 5), "rf": (3, 5), "position": (2, 5)}


class Motion(NamedTuple):
    """What a way of flying does to the tracker, whose modes stiffen or loosen with the evidence."""

    push_m2ps3: float  # the equivalent white acceleration, given unit information a second
    vertical_share: float
    own_power: float  # the push goes as an axis's information to this power,
    best_power: float  # and as the best axis's to this: a sharp one shows which mode is right
    factor: float
    rate_worth: float  # of a range rate's information
    age_worth: float  # of sound's travel time
    lag_s: float  # how far ahead of its evidence the filter acts as if it were


STEADY = Motion(0.0355, 0.127, -0.764, 0.0135, 0.686, 2.74, 1.13, 1.28)
WEAVING = Motion(2.12, 0.034, -0.102, -0.206, 1.29, 1.03, 2.05, 0.0)

SUMS = np.dtype(
    [
        ("log_unseen", "f8"),  # log chance that one scan by each sensor misses it
        ("looks_hz", "f8"),
        ("log_unranged", "f8"),  # that no sensor which gives a position follows it
        ("log_no_ray", "f8"),  # that no mast follows its bearing
        ("ray_odds", "f8"),  # each mast's odds of doing so
        ("rays", "f8"),  # the sensors expected to follow its bearing
        ("rays_m", "f8"),  # their ranges
        ("look", "f8", (3, 3)),  # information in one look by each of those
        ("place", "f8", (3, 3)),  # information a second about its position
        ("aged", "f8", (3, 3)),  # the same, times how old it is on arrival
        ("rate", "f8", (3, 3)),  # information a second about its velocity
        ("heights", "f8"),  # the sensors expected to follow its height
    ]
)
_USUAL = Behaviour()
_WIDTH = SUMS.itemsize // 8


@dataclass(frozen=True)
class Conditions:
    environment: Environment = REFERENCE
    signature: Signature = DRONE
    broadcasting: bool = False  # whether sensors of kind `position` hear of it

    def counts(self, sensor: Sensor) -> bool:
        senses = sensor.kind != "position" or _format(sensor) == "sapient"
        return watches(sensor) and (senses or self.broadcasting)


def watches(sensor: Sensor) -> bool:
    """False if it reports only the site's own vehicles, or its own place."""
    return _format(sensor) not in ("mavlink", "gpsd")


def _format(sensor: Sensor) -> str:
    return sensor.feed.format if sensor.feed else ""


def sums_of(site: Site, sensors: Iterable[Sensor], places_m: Array, under: Conditions) -> Array:
    """One row of SUMS for each place, as plain numbers that add."""
    total = np.zeros((len(places_m), _WIDTH))
    sums, prisms = (
        _named(total),
        [sight.Prism(np.array(o.polygon_m), o.top_m) for o in site.obstacles],
    )
    for mast in masts_of(filter(under.counts, sensors)):
        no_ray = np.ones(len(places_m))
        for sensor in mast:
            chance = _scan_chance(sensor, places_m, prisms, under)
            at = np.flatnonzero(chance >= LEAST_CHANCE)
            own = _sensor_sums(sensor, chance[at], places_m[at] - sensor.enu_m, under.environment)
            total[at] += own
            no_ray[at] *= 1 - _named(own)["rays"]
        no_ray = np.maximum(no_ray, 1e-6)
        sums["log_no_ray"] += np.log(no_ray)
        sums["ray_odds"] += 1 / no_ray - 1
    return total


def _named(total: Array) -> Records:
    return total.view(SUMS)[:, 0]


def _scan_chance(
    sensor: Sensor, places_m: Array, prisms: Sequence[sight.Prism], under: Conditions
) -> Array:
    offset_m, chance = places_m - sensor.enu_m, np.zeros(len(places_m))
    azimuth_deg, elevation_deg = np.degrees(sight.angles_rad(offset_m))
    at = np.flatnonzero(sight.in_view(sensor, azimuth_deg))
    range_m = np.linalg.norm(offset_m[at], axis=1)
    chance[at] = _USUAL.p_detect * detection.detection_probability(
        sensor, range_m, elevation_deg[at], under.signature, under.environment
    )
    at = np.flatnonzero(chance >= LEAST_CHANCE)
    chance[at[sight.hidden(sensor, places_m[at], prisms)]] = 0
    return chance


def _sensor_sums(sensor: Sensor, chance: Array, offset_m: Array, weather: Environment) -> Array:
    """All but the two that go by the mast."""
    own = np.zeros((len(chance), _WIDTH))
    sums = _named(own)
    sums["log_unseen"] = np.log1p(-chance)
    if _format(sensor) == "presence":
        return own
    flat = _format(sensor) == "asterix"
    measures = _USUAL.measurements(sensor) - ({"elevation", "range_rate"} if flat else set())
    hits, scans = FOLLOWS[sensor.kind]
    follows = np.minimum(bdtrc(hits - 1, scans, chance), 1 - 1e-9)
    range_m = np.maximum(np.linalg.norm(offset_m, axis=1), 1)
    look, rate = _information(sensor, measures, offset_m, range_m, weather)
    looks_hz = (follows * chance * sensor.rate_hz)[:, None, None]

    sums["looks_hz"] = chance * sensor.rate_hz
    sums["place"] = looks_hz * look
    if rate is not None:
        sums["rate"] = looks_hz * rate
    if sensor.kind == "acoustic":
        travel_s = range_m / sound.speed_mps(weather.temperature_c)
        sums["aged"] = looks_hz * travel_s[:, None, None] * look
    if measures & {"elevation", "height"}:
        sums["heights"] = follows
    if measures & {"range", "position"}:
        sums["log_unranged"] = np.log1p(-follows)
    else:
        sums["rays"] = follows
        sums["rays_m"] = follows * range_m
        sums["look"] = follows[:, None, None] * look
    return own


def _information(
    sensor: Sensor, measures: Set[object], offset_m: Array, range_m: Array, weather: Environment
) -> tuple[Array, Array | None]:
    """H' R^-1 H of one look, about position and about velocity."""
    if "position" in measures:
        return np.broadcast_to(np.eye(3) / sensor.sigma_m**2, (len(range_m), 3, 3)), None
    sigma_rad = np.radians(sensor.sigma_deg * detection.error_factor(sensor, weather))
    ray = offset_m / range_m[:, None]
    along = ray[:, :, None] * ray[:, None, :]
    if "elevation" in measures:
        look = (np.eye(3) - along) / ((sigma_rad * range_m) ** 2 + TARGET_SIZE_M**2)[:, None, None]
    else:
        level_m2 = np.maximum(offset_m[:, 0] ** 2 + offset_m[:, 1] ** 2, 1)
        across = offset_m[:, [1, 0, 2]] * (1, -1, 0) / (sigma_rad * level_m2)[:, None]
        look = across[:, :, None] * across[:, None, :]
    if "range" in measures:
        look += along / detection.range_sigma_m(sensor, range_m)[:, None, None] ** 2
    return look, along / sensor.sigma_range_rate_mps**2 if "range_rate" in measures else None


def detection_chance(total: Array) -> Array:
    """That it is found when each sensor scans once."""
    return np.asarray(1 - np.exp(_named(total)["log_unseen"])).clip(0, 1)


def track_chance(total: Array) -> Array:
    """That one sensor follows its position, or two masts follow bearings that fix it."""
    sums = _named(total)
    two_rays = 1 - np.exp(sums["log_no_ray"]) * (1 + sums["ray_odds"])
    # Given that two follow it, however unlikely, it is their whole looks that count.
    rays = np.maximum(sums["rays"], 1e-9)
    A = sums["look"] * np.maximum(2 / rays, 1)[:, None, None]
    uu = A[:, 2, 2] + UNKNOWN_HEIGHT_SIGMA_M**-2
    ee, nn, en = (A[:, i, j] - A[:, i, 2] * A[:, j, 2] / uu for i, j in ((0, 0), (1, 1), (0, 1)))
    level_m2 = (np.abs(ee + nn) + 1e-12) / np.maximum(ee * nn - en**2, 1e-30)
    allowed_m2 = (FIX_SHARE * sums["rays_m"] / rays) ** 2 + 1e-9
    crossed = two_rays.clip(0, 1) / (1 + (level_m2 / allowed_m2) ** 4)
    return np.asarray(1 - np.exp(sums["log_unranged"]) * (1 - crossed)).clip(0, 1)


def errors_m(total: Array, *motions: Motion) -> list[tuple[Array, Array]]:
    """For each motion, a track's RMS error in space and over the ground.

    The first is NaN where nothing measures height.
    """
    sums = _named(total)
    heightless = sums["heights"] < 0.1
    place = sums["place"].copy()
    place[heightless, 2, :] = place[heightless, :, 2] = 0
    place[heightless, 2, 2] = 1e9
    a, axes = np.linalg.eigh(place)
    a = np.maximum(a, 1e-9)
    rate, aged = (
        np.maximum((axes * (sums[key] @ axes)).sum(axis=1), 0) for key in ("rate", "aged")
    )
    travel_s, upright = np.minimum(aged / a, 5), axes[:, 2, :] ** 2
    best = np.where(heightless, a[:, 1], a[:, 2])[:, None]
    found = []
    for motion in motions:
        # The Riccati equation, with information rates a on position and b on velocity, is
        # 2 pv = a pp^2 + b pv^2, vv = pv (a pp + b vv), q = a pv^2 + b vv^2.
        q = motion.push_m2ps3 * (1 - upright * (1 - motion.vertical_share))
        q *= a**motion.own_power * best**motion.best_power
        b, age_s = motion.rate_worth * rate, motion.lag_s + motion.age_worth * travel_s
        g = np.sqrt(q / a)
        pv = g / (1 + b * g)
        pp = np.sqrt(pv * (2 - b * pv) / a)
        variance = motion.factor**2 * (pp + age_s * (2 * pv + age_s * (a * pp * g + age_s * q / 3)))
        whole_m = np.where(heightless, np.nan, np.sqrt(variance.sum(axis=1)))
        found.append((whole_m, np.sqrt((variance * (1 - upright)).sum(axis=1))))
    return found


def confirmation_s(total: Array) -> Array:
    """From coming within reach to being a track: the signal's travel, and a few looks."""
    sums = _named(total)
    information = np.maximum(np.trace(sums["place"], axis1=1, axis2=2), 1e-12)
    travel_s = np.trace(sums["aged"], axis1=1, axis2=2) / information
    return np.asarray(1 + travel_s.clip(0, 5) + 1 / np.maximum(sums["looks_hz"], 0.02))


def best_known_m(whole_m: Array, level_m: Array) -> Array:
    return np.where(np.isnan(whole_m), level_m, whole_m)
