"""Renders a quadcopter over a noisy sky, at known pixels or known bearings."""

from fractions import Fraction

import av
import cv2
import numpy as np

FINER = 8
# Strokes from one point to another, with a thickness, in shares of the drone's width.
STROKES = [
    ((-0.09, 0.0), (0.09, 0.0), 0.15),
    ((-0.38, -0.05), (0.38, -0.05), 0.06),
    ((-0.22, -0.01), (0.22, -0.01), 0.06),
    *(((x, -0.13), (x, 0.06), 0.07) for x in (-0.38, 0.38)),
    *(((x, 0.0), (1.2 * x, 0.16), 0.035) for x in (-0.2, 0.2)),
    *(((x - 0.13, -0.14), (x + 0.13, -0.14), 0.015) for x in (-0.38, 0.38)),
]
_NOISE = np.random.default_rng(0).normal(0, 2, (2400, 2400, 1)).round().astype(np.int16)


def pixel_of(azimuth_deg, elevation_deg, fov_deg, size):
    """A pinhole, in the camera's own frame. NaN behind it."""
    azimuth, elevation = np.radians((azimuth_deg, elevation_deg))
    focal = size[0] / 2 / np.tan(np.radians(fov_deg) / 2) if np.cos(azimuth) > 0 else np.nan
    x, y = np.tan(azimuth), -np.tan(elevation) / np.cos(azimuth)
    return size[0] / 2 + focal * x, size[1] / 2 + focal * y


def picture(drones=(), size=(320, 256), span_px=20, seed=0, thermal=False):
    """RGB, with a drone centred on each (x, y). The same seed gives the same noise."""
    width, height = size
    top, bottom = ((95,) * 3, (110,) * 3) if thermal else ((95, 135, 195), (140, 170, 205))
    sky = np.linspace(top, bottom, height).astype(np.int16)[:, None].repeat(width, axis=1)
    for x, y in drones:
        if 0 <= x < width and 0 <= y < height:
            left, up = max(0, int(x - span_px)), max(0, int(y - span_px))
            patch = sky[up : int(y + span_px), left : int(x + span_px)]
            mask = np.zeros(np.multiply(patch.shape[:2], FINER), np.uint8)
            for *ends, thickness in STROKES:
                ends = np.round((np.array(ends) * span_px + (x - left, y - up)) * FINER - 0.5)
                cv2.line(mask, *ends.astype(int), 255, max(1, round(thickness * span_px * FINER)))
            cover = cv2.resize(mask, patch.shape[1::-1], interpolation=cv2.INTER_AREA) / 255
            cover = cv2.GaussianBlur(cover, (0, 0), 0.6)[..., None]
            patch[:] = patch + cover * ((250 if thermal else 40) - patch)
    row, column = np.random.default_rng(seed).integers(2400 - np.array([height, width]))
    return np.clip(sky + _NOISE[row : row + height, column : column + width], 0, 255).astype("u1")


def write_video(path, pictures, rate_hz=30, codec="libx264", **options):
    quick = {"preset": "ultrafast", "crf": "18", "threads": "1"} if codec == "libx264" else {}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(str(rate_hz)), options=quick | options)
        for at, each in enumerate(pictures):
            if at == 0:
                stream.height, stream.width = each.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(each, "rgb24")))
        container.mux(stream.encode())
    return path


def film(path, bearings_deg, fov_deg, rate_hz=30, size=(320, 256), **looks):
    """One frame for each (azimuth, elevation) in the camera's own frame; None for an empty sky."""
    places = ([pixel_of(*each, fov_deg, size)] if each is not None else [] for each in bearings_deg)
    frames = (picture(drones, size, seed=at, **looks) for at, drones in enumerate(places))
    return write_video(path, frames, rate_hz)
