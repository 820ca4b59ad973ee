"""Which sensors stand together. Bearings from one mast do not cross."""

import math
from collections.abc import Iterable

from vedette.site.sensor import Sensor

ONE_MAST_M = 5.0


def mast_numbers(sensors: Iterable[Sensor]) -> list[int]:
    """For each sensor. Masts are numbered from zero, as they first come."""
    places_m: list[tuple[float, float, float]] = []
    numbers = []
    for sensor in sensors:
        near = (at for at, m in enumerate(places_m) if math.dist(m, sensor.enu_m) < ONE_MAST_M)
        numbers.append(next(near, len(places_m)))
        if numbers[-1] == len(places_m):
            places_m.append(sensor.enu_m)
    return numbers


def masts_of(sensors: Iterable[Sensor]) -> list[list[Sensor]]:
    masts: dict[int, list[Sensor]] = {}
    for sensor, number in zip(listed := list(sensors), mast_numbers(listed), strict=True):
        masts.setdefault(number, []).append(sensor)
    return list(masts.values())
