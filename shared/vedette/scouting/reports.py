"""A scout's report of one look, and the values that it may have."""

import numpy as np

from vedette.arrays import Records
from vedette.site.risk import MAX_FOOTPRINT_M

# NaN: not given.
REPORT = np.dtype(
    [
        ("time_ns", "<i8"),
        ("east_m", "<f8"),
        ("north_m", "<f8"),
        ("radius_m", "<f8"),
        ("p_detect", "<f8"),
        ("p_correct", "<f8"),
        ("p_false", "<f8"),
        ("confidence", "<f8"),
        ("scout", "<i4"),  # index in the site's scouts
        ("found", "<i2"),
        ("class_index", "<i2"),  # index in CLASSES, or -1
    ]
)

LIMITS = {
    "east_m": (-2e7, 2e7),
    "north_m": (-2e7, 2e7),
    "radius_m": (0, MAX_FOOTPRINT_M),
    "p_detect": (0, 1),
    "p_correct": (0, 1),
    "p_false": (1e-9, 0.999),
    "confidence": (0, 1),
}


def blank_reports(count: int) -> Records:
    return np.full(count, np.array((0, *[np.nan] * len(LIMITS), 0, 0, -1), REPORT))
