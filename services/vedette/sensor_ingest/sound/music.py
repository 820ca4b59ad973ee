"""Wideband MUSIC (Schmidt, 1986), for up to three sources, each with its covariance.

In each chosen bin k, Q_k projects onto the signal subspace of the channels' covariance. A source in
direction d has a steering vector a_k(d) inside that subspace, so its fit a'Qa is 1, and MUSIC's
null spectrum, 1 - a'Qa, is 0. We minimise the bins' weighted mean of that. Written over pairs of
microphones, the mean is a sum of one function of delay for each pair, so a whole grid costs one
small product and a look-up. Newton's method then leaves the grid. Each source is projected out of
the bins that it fits before the next is sought, so its side lobes are not taken for another.

A flat array sees only the part of a direction that lies in its plane, so that is what it fits.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Ints
from vedette.sensor_ingest.sound.bands import Band, choose_band
from vedette.sensor_ingest.sound.bends import Bends
from vedette.sensor_ingest.sound.spectra import BIN_HZ, BINS, Spectra

FINEST_STEP, COARSEST_STEP = np.radians(2.5), np.radians(5.0)
# Wind and temperature change sound's slowness by about this share, which no data can show.
SLOWNESS_ERROR = 0.01
NEIGHBOURS = 1.9  # bins under a Hann window that share one error
SELF_CHOSEN = 1.5  # bins are weighted by their own fit, so they agree more than they should
DOUBT = 3.0  # and for that reason a likelihood ratio is taken to this root
LEAST_Z = 4.5  # a source's fit over that of noise, in standard errors
LEAST_SHARE = 0.06  # of the band, for a second or third source
AROUND = np.r_[np.ones(20), np.zeros(3), np.ones(20)] / 40
SETTLED = np.radians(0.5)
APART = np.radians(12)
FLAT = 0.005
# Sound bends around an array's body, so real delays can be longer than its size allows.
SLOWEST = 1.3
REMEMBERED = 50  # directions, from which a flat array's misfit is judged
THIN = 0.3  # an array with less depth than this, for its width, may take a source for its mirror


class Peak(NamedTuple):
    direction: Array  # a unit vector: right, forward, up
    covariance: Array  # 3 by 3, of that vector
    mirror: Array | None  # another direction that fits as well
    slowness: Array  # what a beam is steered by

    def widened(self, error: Array) -> "Peak":
        """`error` is a further one, as a vector or as a row for each of its independent parts."""
        parts = np.atleast_2d(error)
        return self._replace(covariance=self.covariance + parts.T @ parts)


def sphere(step: float) -> Array:
    """Evenly spread unit vectors, on a Fibonacci spiral."""
    count = round(4 * np.pi / step**2)
    up = 1 - (2 * np.arange(count) + 1) / count
    turn, across = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - up**2)
    return np.stack([across * np.sin(turn), across * np.cos(turn), up], axis=1)


def _disc(step: float) -> Array:
    count = round(np.pi * (SLOWEST / step) ** 2)
    turn, radius = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(np.arange(count) / count)
    return np.stack([SLOWEST * radius * np.sin(turn), SLOWEST * radius * np.cos(turn)], axis=1)


class Music:
    def __init__(self, positions_m: Array, speed_mps: float, band_hz: tuple[float, float]) -> None:
        """The microphones must not lie on one line."""
        self.positions_s = (positions_m - positions_m.mean(axis=0)) / speed_mps
        self._size = len(positions_m)
        self._first, self._second = np.triu_indices(self._size, 1)
        self._spans_s = self.positions_s[self._first] - self.positions_s[self._second]
        _, extents, axes = np.linalg.svd(self.positions_s)
        self._normal = axes[2] if extents[2] < THIN * extents[1] else None
        self._plane = axes[:2] if extents[2] < FLAT * extents[1] else None
        self.bends = Bends(self.positions_s, 3 if self._plane is None else 2)
        self._misfits = deque[float](maxlen=REMEMBERED)
        # The grid must not step over a main lobe, so a wide array keeps to low frequencies.
        widest_s = float(np.linalg.norm(self._spans_s, axis=1).max())
        self._step = float(np.clip(0.5 / (widest_s * band_hz[1]), FINEST_STEP, COARSEST_STEP))
        top_hz = max(min(band_hz[1], 0.5 / (widest_s * self._step)), band_hz[0] + 200)
        self.bins = range(round(band_hz[0] / BIN_HZ), min(round(top_hz / BIN_HZ), BINS))
        self.grid = sphere(self._step) if self._plane is None else _disc(self._step) @ self._plane
        reach = int(SLOWEST * widest_s * 10 * top_hz) + 1
        self.lags_s = lags_s = np.arange(-reach, reach + 1) / (10 * top_hz)
        turns = np.outer(np.arange(BINS) * BIN_HZ, lags_s)
        self._to_lags = np.exp(-2j * np.pi * turns).astype(np.complex64)
        nearest = np.rint(self._spans_s @ self.grid.T * 10 * top_hz).astype(np.intp) + reach
        self._look_up = nearest + len(lags_s) * np.arange(len(nearest))[:, None]

    def steering(self, direction: Array, bins: Ints) -> Spectra:
        """Bin, then microphone. Each row has length one."""
        phase = np.outer(2 * np.pi * BIN_HZ * bins, self.positions_s @ direction).astype(np.float32)
        return np.asarray((np.cos(phase) + 1j * np.sin(phase)) / np.float32(self._size**0.5))

    def find(self, frames: Spectra, weights: Array, most: int) -> list[Peak]:
        """`frames` is frame, microphone, bin; `weights` is for each frame. The clearest first."""
        within = self.bends.trusted(self.bins)
        band = choose_band(frames, weights, within, min(most, self._size - 1))
        if not band.weights.any():
            return []
        left, claims = band.subspace, list[tuple[Array, Array, float]]()
        while len(claims) < most:
            direction = self.grid[self._over_grid(band.bins, left, band.weights).argmax()]
            direction = self._climb(direction, band.bins, left, band.weights, steps=1)
            steering = self.steering(direction, band.bins)
            if not self._is_source(band, left, steering, len(claims)):
                break
            whole = _fit(band.subspace, steering)
            mean_fit = min(float(np.average(whole, weights=band.weights)), 1)
            claims.append((direction, _fit(left, steering) / np.maximum(whole, 1e-6), mean_fit))
            taken = np.clip(2.5 * whole - 1, 0, 1).astype(np.float32)[:, None, None]
            outside = np.eye(self._size, dtype=np.float32) - taken * (
                steering[:, :, None] * steering[:, None, :].conj()
            )
            left = outside @ left @ outside
        if len(claims) == 1:
            [(direction, _, mean_fit)] = claims
            return [self._alone(direction, mean_fit, within, band.covariance, len(frames))]
        peaks: list[Peak] = []
        for direction, unclaimed, mean_fit in claims:
            fit = np.minimum(_fit(band.subspace, self.steering(direction, band.bins)), 1)
            # The others' bins must not pull at it.
            weights = band.weights * np.minimum(unclaimed, 1) * fit**2 / (1.1 - fit)
            peak = self._settle(direction, mean_fit, band.bins, band.subspace, weights)
            if not any(np.linalg.norm(peak.slowness - p.slowness) < APART for p in peaks):
                peaks.append(peak)
        return peaks

    def correlations(self, frames: Spectra) -> tuple[Array, float]:
        """For each pair and lag, and their sum in the best direction, which is at most one."""
        bins = np.arange(self.bins.start, self.bins.stop)
        by_bin = np.ascontiguousarray(frames[..., bins].T)
        by_bin /= np.linalg.norm(by_bin, axis=2, keepdims=True) + np.float32(1e-30)
        pairs = (by_bin @ by_bin.conj().transpose(0, 2, 1))[:, self._first, self._second]
        pairs *= np.abs(pairs) ** 2 * bins[:, None]  # coherent and high bins say most
        by_lag = (pairs.T @ self._to_lags[bins]).real / (np.abs(pairs).sum() + 1e-30)
        return by_lag, float(by_lag.take(self._look_up).sum(axis=0).max())

    def _over_grid(self, bins: Ints, subspace: Spectra, weights: Array) -> Array:
        """The weighted fit in each direction, less a constant."""
        pairs = subspace[:, self._first, self._second] * weights[:, None].astype(np.float32)
        by_lag = (pairs.T @ self._to_lags[bins]).real * (2 / self._size)
        return np.asarray(by_lag.take(self._look_up).sum(axis=0))

    def _alone(
        self, direction: Array, mean_fit: float, within: range, covariance: Spectra, snapshots: int
    ) -> Peak:
        """With no other source to resolve, the likelihood over every bin is the better judge."""
        size, bins = self._size, np.arange(within.start, within.stop)
        fit = _fit(covariance, self.steering(direction, bins))
        own = np.minimum((size * fit - 1) / (size - 1), 1)  # the share of a bin that is the source
        chance = 3 / np.sqrt((size - 1) * (size * snapshots + 1))
        # A faint bin goes by its neighbours, since its own noise would vote for the first guess.
        around = np.convolve(np.minimum(own, chance), AROUND)[len(AROUND) // 2 :][: len(own)]
        share = np.maximum(np.where(own > chance, own - chance**2 / (own + 1e-9), 0), around).clip(
            1e-6
        )
        weights = share / (1 + (size - 1) * share) / (1.02 - share)
        fits = self._over_grid(bins, covariance, weights)
        if np.linalg.norm((best := self.grid[fits.argmax()]) - direction) > 2 * self._step:
            direction = best
        peak = self._settle(direction, mean_fit, bins, covariance, weights)
        # In deep noise another lobe may be the true one, which no curvature shows.
        odds = np.exp((fits - fits.max()) * (snapshots * size**2 / NEIGHBOURS / DOUBT))
        gaps = self.grid - peak.slowness
        if peak.mirror is not None and self._plane is None:
            odds[self.grid @ peak.mirror > self.grid @ peak.direction] = 0
        far = gaps * (np.vecdot(gaps, gaps) > (2 * self._step) ** 2)[:, None]
        return peak._replace(
            covariance=peak.covariance + (far.T * odds) @ far / (odds.sum() + 1e-30)
        )

    def _is_source(self, band: Band, left: Spectra, steering: Spectra, found: int) -> bool:
        size, energy = self._size, np.einsum("kmm->k", left).real
        room = size - 0.5 * found  # some bins have lost a dimension to each source
        excess = band.weights @ (_fit(left, steering) - energy / room)
        scatter = np.linalg.norm(band.weights * np.minimum(energy, 1))
        scatter *= np.sqrt(NEIGHBOURS * (size - 1) / (size + 1)) / size
        if not found:  # three microphones fit few directions, and no fit can be far over chance
            return bool(excess > min(LEAST_Z * scatter, 0.6 * band.weights.sum()))
        return bool(excess > max(LEAST_Z * scatter, LEAST_SHARE * band.weights.sum()))

    def _slopes(
        self, direction: Array, bins: Ints, subspace: Spectra, weights: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Two axes across the ray, and on them each bin's gradient and the inverse curvature.

        Last, how the gradient changes with the slowness vector.
        """
        steering, omega = self.steering(direction, bins), 2 * np.pi * BIN_HZ * bins
        first, second = self._first, self._second
        terms = subspace[:, first, second] * steering[:, first].conj() * steering[:, second]
        gradients = (2 * weights * omega)[:, None] * (terms.imag @ self._spans_s)
        bend = (self._spans_s.T * (2 * weights * omega**2 @ terms.real)) @ self._spans_s
        if (axes := self._plane) is None:
            x, y, z = direction
            axes = np.eye(3)[:2] - np.outer((x, y), (x, y, z + np.copysign(1, z))) / (1 + abs(z))
        values, vectors = np.linalg.eigh(axes @ bend @ axes.T)
        values = np.maximum(values, 1e-4 * np.abs(values).max() + 1e-12)
        return axes, gradients @ axes.T, (vectors / values) @ vectors.T, axes @ bend

    def _climb(
        self, direction: Array, bins: Ints, subspace: Spectra, weights: Array, steps: int
    ) -> Array:
        for _ in range(steps):
            axes, gradients, inverse, _ = self._slopes(direction, bins, subspace, weights)
            step = inverse @ gradients.sum(axis=0)
            direction = direction + step @ axes * (self._step / max(np.hypot(*step), self._step))
            if self._plane is None:
                direction /= np.sqrt(direction @ direction)
            if np.hypot(*step) < SETTLED:
                break
        return direction

    def _settle(
        self, direction: Array, mean_fit: float, bins: Ints, subspace: Spectra, weights: Array
    ) -> Peak:
        direction, mirror = self._climb(direction, bins, subspace, weights, steps=5), None
        if self._plane is None and self._normal is not None:
            mirror = direction - 2 * (direction @ self._normal) * self._normal
            mirror = self._climb(mirror, bins, subspace, weights, steps=2)
            fits = [_fit(subspace, self.steering(each, bins)) for each in (direction, mirror)]
            lead = np.sqrt(weights) * (fits[0] - fits[1])
            if abs(lead.sum()) > 3 * np.sqrt(NEIGHBOURS * len(lead)) * lead.std():
                direction, mirror = (direction if lead.sum() > 0 else mirror), None
        axes, gradients, inverse, bend = self._slopes(direction, bins, subspace, weights)
        # The sandwich estimate: how far the bins disagree, whether by noise, echo or motion.
        count = weights.sum() ** 2 / (weights @ weights + 1e-30) / NEIGHBOURS
        scatter = SELF_CHOSEN * NEIGHBOURS * gradients.T @ gradients * count / max(count - 2, 0.5)
        covariance = inverse @ (scatter + SLOWNESS_ERROR**2 * bend @ bend.T) @ inverse
        across_s = self.positions_s @ axes.T
        covariance += self.bends.variance_s2(mean_fit) * np.linalg.inv(across_s.T @ across_s)
        if self._plane is not None:
            normal, misfit = np.cross(*self._plane), self._misfit(direction)
            return _lifted(direction, axes.T @ covariance @ axes, normal, misfit)
        return Peak(direction, axes.T @ covariance @ axes, mirror, direction)

    def _misfit(self, slowness: Array) -> float:
        """Slowness beyond one shows that a flat array is not as the site says, by that much.

        Only a low source can show it, but it spoils all directions, so it is remembered.
        """
        self._misfits.append(own := max(float(np.linalg.norm(slowness)) - 1, 0))
        return max(own, sorted(self._misfits)[3 * (len(self._misfits) - 1) // 4])


def _lifted(slowness: Array, covariance: Array, normal: Array, misfit: float) -> Peak:
    """From a flat array's plane to both sides of it. The slowness there is cos(elevation)."""
    length = max(float(np.linalg.norm(slowness)), 1e-9)
    outward, cosine = slowness / length, min(length, 1)
    spread = 2 * np.sqrt(outward @ covariance @ outward) + misfit
    highest, rise, lowest = np.arccos(np.clip(cosine + np.array([-spread, 0, spread]), -1, 1))
    level, up = cosine * outward, np.sin(rise) * normal
    across, upward = np.cross(normal, outward), cosine * normal - np.sin(rise) * outward
    side = across @ covariance @ across + (misfit / 2) ** 2  # as if stretched on one axis only
    covariance = side * np.outer(across, across)
    covariance += max(((highest - lowest) / 4) ** 2, side) * np.outer(upward, upward)
    return Peak(level + up, covariance, level - up, slowness)


def _fit(subspace: Spectra, steering: Spectra) -> Array:
    projected = (subspace @ steering[:, :, None])[:, :, 0]
    return np.asarray(np.vecdot(steering, projected).real, np.float64)
