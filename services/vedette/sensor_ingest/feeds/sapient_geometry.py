"""SAPIENT's ways of giving a place or a direction, turned into ours."""

from functools import cached_property
from math import degrees, nan, radians, sin

import utm
from sapient_msg.bsi_flex_335_v2_0 import location_pb2 as location
from sapient_msg.bsi_flex_335_v2_0 import range_bearing_pb2 as polar

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.broadcasts import BroadcastReader, is_place
from vedette.sensor_ingest.feeds.reader import UnusableError
from vedette.sensor_ingest.feeds.values import number
from vedette.sensor_ingest.mounting import Mounting
from vedette.sensor_ingest.source import Seen

_UNITS = {  # to degrees, and to metres
    polar.RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_M: (1, 1),
    polar.RANGE_BEARING_COORDINATE_SYSTEM_RADIANS_M: (degrees(1), 1),
    polar.RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_KM: (1, 1000),
    polar.RANGE_BEARING_COORDINATE_SYSTEM_RADIANS_KM: (degrees(1), 1000),
}
_YEAR_S = 365.2425 * 86_400


class Converter:
    def __init__(self, reader: BroadcastReader) -> None:
        self._reader, self._mounting = reader, Mounting(reader.sensor)
        self.zone = ""  # of UTM, as the sensor registered it

    def place(self, given: location.Location) -> tuple[float, float, float]:
        """Latitude, longitude and ellipsoid height."""
        x, y = (getattr(given, axis) if given.HasField(axis) else nan for axis in ("x", "y"))
        match given.coordinate_system:
            case location.LOCATION_COORDINATE_SYSTEM_LAT_LNG_DEG_M:
                lat_deg, lon_deg = y, x
            case location.LOCATION_COORDINATE_SYSTEM_LAT_LNG_RAD_M:
                lat_deg, lon_deg = degrees(y), degrees(x)
            case location.LOCATION_COORDINATE_SYSTEM_UTM_M if 1e5 <= x < 1e6 and 0 <= y <= 1e7:
                # The zone's letter is a band to some and a hemisphere to others, so it is not read.
                own_deg = self._reader.lat_deg
                northern = y < 5e6 if abs(own_deg) < 5 else own_deg > 0
                zone = self._zone(given.utm_zone)
                lat_deg, lon_deg = map(float, utm.to_latlon(x, y, zone, northern=northern))
            case _:
                lat_deg = lon_deg = nan
        if not is_place(lat_deg, lon_deg):
            raise UnusableError("a location is no place on Earth")
        height_m = number(given.z, -999, 1e5) if given.HasField("z") else nan
        if given.datum == location.LOCATION_DATUM_WGS84_G:
            height_m = self._reader.ellipsoid_m(height_m)
        elif given.datum != location.LOCATION_DATUM_WGS84_E:
            height_m = nan
        return lat_deg, lon_deg, height_m

    def direction(self, given: polar.RangeBearing) -> Seen:
        """From true north."""
        if given.coordinate_system not in _UNITS:
            raise UnusableError("a bearing has no units")
        to_deg, to_m = _UNITS[given.coordinate_system]
        azimuth_deg = given.azimuth * to_deg if given.HasField("azimuth") else nan
        elevation_deg = given.elevation * to_deg if given.HasField("elevation") else nan
        range_m = given.range * to_m if given.range else nan
        if not abs(azimuth_deg) <= 360 or abs(elevation_deg) > 90:
            raise UnusableError("a bearing has no azimuth, or an impossible angle")
        match given.datum:
            case polar.RANGE_BEARING_DATUM_TRUE:
                pass
            case polar.RANGE_BEARING_DATUM_MAGNETIC:
                azimuth_deg += self._declination_deg
            case polar.RANGE_BEARING_DATUM_GRID:
                from_meridian_deg = self._reader.lon_deg - (6 * self._zone("") - 183)
                azimuth_deg += from_meridian_deg * sin(radians(self._reader.lat_deg))
            case polar.RANGE_BEARING_DATUM_PLATFORM:
                return Seen(*self._mounting.turn(azimuth_deg, elevation_deg), range_m)
            case _:
                raise UnusableError("a bearing does not say which north it is from")
        return Seen(azimuth_deg + self._reader.feed.bearing_offset_deg, elevation_deg, range_m)

    def _zone(self, stated: str) -> int:
        if digits := "".join(filter(str.isdecimal, (stated or self.zone)[:3])):
            return int(digits)
        return int(utm.latlon_to_zone_number(self._reader.lat_deg, self._reader.lon_deg))

    @cached_property
    def _declination_deg(self) -> float:
        """By the World Magnetic Model."""
        from pygeomag import GeoMag

        reader, year = self._reader, 1970 + self._reader.now_ns / SECOND_NS / _YEAR_S
        field = GeoMag().calculate(reader.lat_deg, reader.lon_deg, 0, year, True)
        return float(field.d)
