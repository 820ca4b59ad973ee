"""What to expect of one sensor in one scenario. The simulator and the twin both draw from this."""

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array
from vedette.sensing import detection, sensitivity, sight
from vedette.sensing.environment import Signature, Values
from vedette.sim.scenario import Scenario
from vedette.sim.weather import LocalWeather
from vedette.site.model import Site
from vedette.site.sensor import Sensor


class Outlook:
    """Offsets are rows of east, north and up from the sensor, one for each time."""

    def __init__(self, scenario: Scenario, site: Site, stated: Sensor) -> None:
        self.behaviour = scenario.behaviour(stated)
        self.sensor = self.behaviour.really(stated)
        self.weather = LocalWeather(scenario, stated)
        self._physical = scenario.model == "physical"
        self._gain = sensitivity.gain(self.behaviour.sensitivity)
        self._prisms = [sight.Prism(np.array(o.polygon_m), o.top_m) for o in site.obstacles]

    def signal(self, time_s: Array, offset_m: Array, signature: Signature) -> Array:
        """The chance that enough of a target's signal reaches it."""
        sensor, range_m = self.sensor, np.linalg.norm(offset_m, axis=1)
        if not self._physical:
            audible = signature.radio_duty > 0 if sensor.kind == "rf" else True
            return np.asarray((range_m <= sensor.max_range_m) & audible, float)
        elevation_deg = np.degrees(sight.angles_rad(offset_m)[1])
        weather = self.weather.at(time_s)
        return detection.detection_probability(sensor, range_m, elevation_deg, signature, weather)

    def chance(self, time_s: Array, offset_m: Array, signature: Signature) -> Array:
        """That a scan finds a target in plain view."""
        chance = self.behaviour.p_detect * self.signal(time_s, offset_m, signature)
        return np.asarray(sensitivity.moved_chance(chance, self._gain))

    def sees(self, offset_m: Array) -> NDArray[np.bool_]:
        sensor = self.sensor
        in_view = sight.in_view(sensor, np.degrees(sight.angles_rad(offset_m)[0]))
        return in_view & ~sight.hidden(sensor, offset_m + sensor.enu_m, self._prisms)

    def clutter(self, time_s: Array) -> Array:
        """The mean number of false observations in a scan."""
        expected = np.full(len(time_s), self.behaviour.clutter(self.sensor))
        if self._physical:
            expected *= detection.false_alarm_factor(self.sensor, self.weather.at(time_s))
        return np.asarray(sensitivity.moved_clutter(expected, self._gain))

    def sigma_deg(self, time_s: Array) -> Array:
        sigma_deg = np.full(len(time_s), self.sensor.sigma_deg)
        if self._physical:
            sigma_deg *= detection.error_factor(self.sensor, self.weather.at(time_s))
        return sigma_deg

    def label_error(self, time_s: Array, at_best: Values) -> Values:
        if not self._physical:
            return at_best
        return detection.label_error(self.sensor, self.weather.at(time_s), at_best)
