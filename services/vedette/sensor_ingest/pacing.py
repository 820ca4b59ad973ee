"""How one sensor follows the twin's tasking, and what its detector costs. It reads no clock."""

from vedette.messages.base import SECOND_NS
from vedette.messages.twin import TASKING_LASTS_NS, SensorTask, Tasking
from vedette.site.sensor import Sensor

_SMOOTHING = 0.05


class Pacer:
    def __init__(self, sensor: Sensor) -> None:
        self.load = 0.0  # the cores that its detector would need to process every scan
        self._rate_hz = sensor.rate_hz
        self._default = SensorTask(sensor_id=sensor.id)
        self._told = self._default, 0  # one value, since another thread may read it
        self._credit = 0.0
        self._asked_ns: int | None = None

    def on_tasking(self, now_ns: int, tasking: Tasking) -> None:
        own = (task for task in tasking.sensors if task.sensor_id == self._default.sensor_id)
        self._told = next(own, self._default), now_ns + TASKING_LASTS_NS

    def task(self, now_ns: int) -> SensorTask:
        task, until_ns = self._told
        return task if now_ns < until_ns else self._default

    def turn(self, now_ns: int) -> SensorTask | None:
        """Ask once for each scan: the task to process it under, or None to skip it unreported."""
        task = self.task(now_ns)
        # A share is of `rate_hz`, as the load is. So scans that never came, from a slow device or
        # while the detector was busy, count as skipped.
        since_ns, self._asked_ns = 0 if self._asked_ns is None else now_ns - self._asked_ns, now_ns
        self._credit += task.share * max(round(since_ns * self._rate_hz / SECOND_NS), 1)
        if self._credit < 1 - 1e-9:
            return None
        self._credit = min(self._credit - 1, task.share)
        return task

    def spent(self, cpu_s: float) -> None:
        """Takes what one processed scan cost."""
        load = cpu_s * self._rate_hz
        self.load += (load - self.load) * _SMOOTHING if self.load else load
