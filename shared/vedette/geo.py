"""The site's frame: east, north, up in metres from an origin on the WGS 84 ellipsoid."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from vedette.arrays import Array

Degrees = TypeVar("Degrees", float, Array)


class Frame(NamedTuple):
    lat_deg: float
    lon_deg: float
    height_m: float

    def to_enu_m(self, lat_deg: ArrayLike, lon_deg: ArrayLike, height_m: ArrayLike) -> Array:
        """East, north and up, along a new last axis."""
        import pymap3d

        place = np.broadcast_arrays(*(np.asarray(v, float) for v in (lat_deg, lon_deg, height_m)))
        return np.stack(pymap3d.geodetic2enu(*place, *self), axis=-1)

    def to_geodetic(self, enu_m: ArrayLike) -> Array:
        """Latitude and longitude in degrees and ellipsoid height, along the last axis."""
        import pymap3d

        east_m, north_m, up_m = np.moveaxis(np.asarray(enu_m, float), -1, 0)
        return np.stack(pymap3d.enu2geodetic(east_m, north_m, up_m, *self), axis=-1)


def signed_deg(angle_deg: Degrees) -> Degrees:
    """The same turn the short way round, from -180 to 180."""
    return (angle_deg + 180) % 360 - 180
