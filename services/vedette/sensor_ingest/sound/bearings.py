"""Says no more of a direction than the array can tell."""

from math import atan2, degrees, hypot, isnan, nan

import numpy as np

from vedette.arrays import Array
from vedette.geo import signed_deg
from vedette.sensor_ingest.mounting import Mounting
from vedette.sensor_ingest.sound.music import Peak
from vedette.sensor_ingest.source import Seen
from vedette.site.sensor import Sensor

UP = np.array([0.0, 0, 1])
LOWEST_DEG = -5.0  # of a direction and its mirror, one further below the horizon is not the source
VAGUEST_DEG = 20.0
IMAGE_DEG = 25.0
LOW_DEG, PUSH = 15.0, np.radians(3)  # a source this low and its image push each other's peaks


def _angles_deg(direction: Array) -> tuple[float, float]:
    right, forward, up = direction.tolist()
    return degrees(atan2(right, forward)) % 360 % 360, degrees(atan2(up, hypot(right, forward)))


def _between_deg(one_deg: float, other_deg: float) -> float:
    return abs(signed_deg(one_deg - other_deg))


def distinct(bearings: list[Seen]) -> list[Seen]:
    """Those that have a direction. Two bare azimuths within their error are one, told twice."""
    kept: list[Seen] = []
    for seen in bearings:
        if not isnan(seen.azimuth_deg) and not any(
            isnan(seen.elevation_deg)
            and isnan(other.elevation_deg)
            and _between_deg(seen.azimuth_deg, other.azimuth_deg) < other.sigma_deg + seen.sigma_deg
            for other in kept
        ):
            kept.append(seen)
    return kept


class Bearings:
    def __init__(self, sensor: Sensor) -> None:
        self._sensor, self._mounting = sensor, Mounting(sensor)
        self._tilted = max(abs(sensor.pitch_deg), abs(sensor.roll_deg)) > 3

    def without_images(self, peaks: list[Peak], missed: list[Peak]) -> list[Peak]:
        """The ground reflects a source to the same azimuth, as far below the horizon.

        A scan may find the image alone, so the sources that it `missed` count too.
        """
        true = [self._mounting.turn(*_angles_deg(peak.direction)) for peak in peaks + missed]
        azimuths, rises = np.reshape(true, (-1, 2)).T[..., None]
        apart_deg = np.hypot(signed_deg(azimuths - azimuths.T), rises + rises.T)
        images = (rises < 0) & (rises.T > 0) & (apart_deg < IMAGE_DEG)  # image, then its source
        pushed = images.any(axis=0) & (rises[:, 0] < LOW_DEG)
        return [
            peak.widened(PUSH * UP) if pushed[index] else peak
            for index, peak in enumerate(peaks)
            if not images[index].any()
        ]

    def seen(self, peak: Peak) -> Seen:
        """An azimuth and an elevation, an azimuth alone, or neither."""
        direction, covariance, mirror, _ = peak
        if mirror is not None:
            standings = self._standing(direction), self._standing(mirror)
            if standings[1] > standings[0]:
                normal = (direction - mirror) / np.linalg.norm(direction - mirror)
                flip = np.eye(3) - 2 * np.outer(normal, normal)
                direction, covariance, mirror = mirror, flip @ covariance @ flip, direction
            gap = direction - mirror
            if standings[0] == standings[1]:  # either may be right, so the error spans both
                covariance = covariance + np.outer(gap, gap)
            # Near the array's own plane its error is far from Gaussian, and larger than it seems.
            elif 64 * (gap @ covariance @ gap) > (gap @ gap) ** 2:
                covariance = covariance + np.outer(gap, gap) / 4
        azimuth_deg, elevation_deg = _angles_deg(direction)
        turn, rise = np.radians(azimuth_deg), np.radians(elevation_deg)
        sideways = np.array([np.cos(turn), -np.sin(turn), 0])
        side_deg = degrees(np.sqrt(sideways @ covariance @ sideways))
        whole_deg = degrees(np.sqrt(np.trace(covariance)))
        # One sigma serves both angles, so a far vaguer elevation would throw away a good azimuth.
        sharp = whole_deg <= min(max(4 * side_deg, 2 * self._sensor.sigma_deg), VAGUEST_DEG)
        # One that is its own mirror was only cut off at the array's plane.
        if sharp and (mirror is None or (direction != mirror).any()):
            return Seen(azimuth_deg, elevation_deg, sigma_deg=self._floored(whole_deg / 2**0.5))
        sigma_deg = side_deg / max(np.cos(rise), 1e-3)
        if self._tilted:  # it will be taken to lie in the sensor's own plane, which is not level
            level = self._mounting.turn(azimuth_deg, nan)[0]
            off_deg = (elevation_deg, min(abs(elevation_deg) + whole_deg, 89))
            turned = (self._mounting.turn(azimuth_deg, each)[0] for each in off_deg)
            sigma_deg = hypot(sigma_deg, max(_between_deg(level, each) for each in turned))
        if not sigma_deg <= VAGUEST_DEG:
            return Seen()
        return Seen(azimuth_deg, sigma_deg=self._floored(sigma_deg))

    def _floored(self, sigma_deg: float) -> float:
        return round(max(float(sigma_deg), self._sensor.hearing.least_sigma_deg), 2)

    def _standing(self, direction: Array) -> tuple[bool, bool]:
        """Whether a source could be there: over the ground, and in the sensor's field of view."""
        azimuth_deg, elevation_deg = _angles_deg(direction)
        return (
            self._mounting.turn(azimuth_deg, elevation_deg)[1] > LOWEST_DEG,
            _between_deg(azimuth_deg, 0) <= (self._sensor.fov_deg or 360) / 2,
        )
