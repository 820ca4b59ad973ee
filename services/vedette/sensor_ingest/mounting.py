"""Turns a bearing from a sensor's own frame into the site's."""

from math import atan2, cos, degrees, hypot, isnan, radians, sin

from vedette.site.sensor import Sensor


def turned_deg(sensor: Sensor) -> float:
    """All that is added to its azimuths: its heading, and its feed's correction."""
    return sensor.heading_deg + (sensor.feed.bearing_offset_deg if sensor.feed else 0)


class Mounting:
    """Heading clockwise about up, then pitch nose up, then roll right side down.

    Plain floats, since most scans have a row or two and numpy would cost ten times as much.
    """

    def __init__(self, sensor: Sensor) -> None:
        self._heading_deg = turned_deg(sensor)
        self._tilted = bool(sensor.pitch_deg or sensor.roll_deg)
        self._pitch = cos(radians(sensor.pitch_deg)), sin(radians(sensor.pitch_deg))
        self._roll = cos(radians(sensor.roll_deg)), sin(radians(sensor.roll_deg))

    def turn(self, azimuth_deg: float, elevation_deg: float) -> tuple[float, float]:
        """With no elevation, the bearing is taken in the sensor's own plane, and still has none."""
        if self._tilted:
            (cos_pitch, sin_pitch), (cos_roll, sin_roll) = self._pitch, self._roll
            flat = isnan(elevation_deg)
            azimuth, elevation = radians(azimuth_deg), 0.0 if flat else radians(elevation_deg)
            right, ahead = cos(elevation) * sin(azimuth), cos(elevation) * cos(azimuth)
            up = sin(elevation)
            # Each turn is about an axis that earlier ones moved, so the last applies first.
            right, up = right * cos_roll + up * sin_roll, up * cos_roll - right * sin_roll
            ahead, up = ahead * cos_pitch - up * sin_pitch, up * cos_pitch + ahead * sin_pitch
            azimuth_deg = degrees(atan2(right, ahead))
            if not flat:
                elevation_deg = degrees(atan2(up, hypot(right, ahead)))
        # Twice, because a tiny negative angle first comes out as exactly 360.
        return (azimuth_deg + self._heading_deg) % 360 % 360, elevation_deg
