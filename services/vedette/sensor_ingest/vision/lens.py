"""Pixels to rays and back. A ray is a unit vector: right, ahead and up in the camera's frame."""

import cv2
import numpy as np

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.site.sensor import Sensor

_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)


def check_lens(sensor: Sensor) -> None:
    if obstacle := sensor.seeing.obstacle(sensor.fov_deg, sensor.baseline_m):
        raise InputError(obstacle)
    Lens(sensor, 640, 360)


class Lens:
    """`fov_deg` is the true angle from the left edge to the right, so any size of picture fits."""

    def __init__(self, sensor: Sensor, width: int, height: int) -> None:
        assert sensor.fov_deg is not None
        seeing, self.size = sensor.seeing, (width, height)
        self._fisheye = seeing.lens == "fisheye"
        self._terms = np.pad(seeing.distortion, (0, 8 - len(seeing.distortion))).astype(float)
        self._centre = np.multiply(seeing.centre, self.size)
        self.focal_px = self._focal_px(np.radians(sensor.fov_deg))
        corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
        self._least_ahead = self.rays(corners)[:, 1].min()

    def _focal_px(self, fov_rad: float) -> float:
        """Tries each way to share the view out between left and right of the axis."""
        limit = np.pi if self._fisheye else np.radians(89)
        angles = np.linspace(max(0, fov_rad - limit), min(fov_rad, limit), 2001)
        right, left = (
            np.abs(self._flatten(np.column_stack([np.sin(a), np.cos(a), 0 * a]))[:, 0])
            for a in (angles, angles - fov_rad)
        )
        share = self._centre[0] / self.size[0]
        at = int(np.argmin(np.abs(left / (left + right) - share)))
        if (np.diff(right[: at + 1]) <= 0).any() or (np.diff(left[at:]) >= 0).any():
            raise InputError("its distortion folds the picture over within fov_deg; check both")
        return float(self.size[0] / (left[at] + right[at]))

    def _flatten(self, rays: Array) -> Array:
        """Where they meet the picture, in focal lengths right of and below the axis."""
        seen = rays[:, (0, 2, 1)] * (1, -1, 1)
        if self._fisheye:
            off = np.hypot(seen[:, 0], seen[:, 1])
            radius = self._bend(np.arctan2(off, seen[:, 2]))
            return np.asarray(seen[:, :2] * (radius / np.maximum(off, 1e-12))[:, None])
        still = np.zeros(3)
        flat = cv2.projectPoints(np.ascontiguousarray(seen), still, still, np.eye(3), self._terms)
        return np.asarray(flat[0], float).reshape(-1, 2)

    def _bend(self, angle: Array) -> Array:
        return np.asarray(angle * np.polyval([*self._terms[3::-1], 1], angle**2))

    def rays(self, pixels: Array) -> Array:
        flat = (pixels - self._centre) / self.focal_px
        if self._fisheye:
            radius, angles = np.hypot(*flat.T), np.linspace(0, np.pi, 2001)
            angle = np.interp(radius, np.maximum.accumulate(self._bend(angles)), angles)
            flat, ahead = flat * (np.sin(angle) / np.maximum(radius, 1e-12))[:, None], np.cos(angle)
        else:
            if self._terms.any():
                straight = cv2.undistortPoints(flat, np.eye(3), self._terms, criteria=_UNTIL)
                flat = np.asarray(straight, float).reshape(-1, 2)
            ahead = np.ones(len(flat))
        rays = np.column_stack([flat[:, 0], ahead, -flat[:, 1]])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))

    def pixels(self, rays: Array) -> Array:
        """NaN for a ray that is out of view."""
        pixels = self._flatten(rays) * self.focal_px + self._centre
        inside = ((pixels >= 0) & (pixels <= self.size)).all(axis=1)
        pixels[~inside | (rays[:, 1] < self._least_ahead)] = np.nan  # distortion folds those back
        return pixels


def bearings_deg(rays: Array) -> tuple[Array, Array]:
    right, ahead, up = rays.T
    return np.degrees(np.arctan2(right, ahead)) % 360 % 360, np.degrees(np.arcsin(up))


def ray_of(azimuth_deg: float, elevation_deg: float) -> Array:
    azimuth, elevation = np.radians((azimuth_deg, elevation_deg))
    level = np.cos(elevation)
    return np.array([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)])
