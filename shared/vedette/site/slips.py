"""Slips in typing a latitude and a longitude, which put a thing far away and look quite valid."""

import numpy as np
from numpy.typing import ArrayLike

from vedette.geo import Frame

SITE_M = 2e4
SURE_M = 2e5  # nearer, a real place can look like a slip, as Alexandria does from Cairo
FARTHEST_M = 1e6  # the frame's limit
SWAPPED = "check whether its latitude and longitude are swapped"
_MENDS = (
    "check the sign of its longitude",
    "check the sign of its latitude",
    "check the sign of its longitude and latitude",
    SWAPPED,
)


def slip_in(lat_deg: ArrayLike, lon_deg: ArrayLike, frame: Frame) -> tuple[float, str]:
    """How far the farthest of some points is; and the slip, if one keeps them from the site."""
    lat, lon = np.atleast_1d(lat_deg, lon_deg)
    lats = np.concatenate([lat, lat, -lat, -lat, np.clip(lon, -90, 90)])
    lons = np.concatenate([lon, -lon, lon, -lon, lat])
    ranges_m = np.linalg.norm(frame.to_enu_m(lats, lons, frame.height_m), axis=1).reshape(5, -1)
    farthest = ranges_m[:, ranges_m[0].argmax()]
    away_m = float(farthest[0])
    if away_m > SITE_M and ranges_m.min(axis=0).max() < min(away_m / 4, SITE_M):
        return away_m, _MENDS[farthest[1:].argmin()]
    return away_m, ""


def how_far(away_m: float) -> str:
    return f"is {away_m / 1000:,.0f} km from the site's origin"
