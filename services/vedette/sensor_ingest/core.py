"""sensor-ingest's core: puts readings into the site's frame and clock, and watches the sensors."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import Heard
from vedette.messages.sensing import (
    Conditions,
    Observations,
    Readings,
    SensorState,
    SensorStatus,
    SourceHealth,
)
from vedette.runtime.core import Core
from vedette.sensor_ingest.mounting import Mounting, turned_deg
from vedette.sensor_ingest.unplaced import Unplaced
from vedette.site.model import Site
from vedette.tables.rules import clock_offsets_ns

CONDITIONS_LAST_NS = 600 * SECOND_NS


class Ingest(Core):
    """Takes `Readings`. Publishes `Observations` at once, `Conditions`, and `SensorStatus`."""

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        own = {site.sensor_index[sensor.id]: sensor for sensor in site.node(node_id).sensors}
        self._scanned_ns: dict[int, int | None] = dict.fromkeys(own)
        self._offsets_ns: list[int] = clock_offsets_ns(site).tolist()
        self._mountings = {
            index: Mounting(sensor)
            for index, sensor in own.items()
            if turned_deg(sensor) or sensor.pitch_deg or sensor.roll_deg
        }
        self._corrected = {i for i in own if self._offsets_ns[i] or i in self._mountings}
        self._status_ns = now_ns + SECOND_NS
        self._health: dict[int, SourceHealth] = {}
        self._unplaced = Unplaced(site)
        # The newest reading of each kind, with its time.
        self._levels: dict[str, tuple[int, float]] = {}
        self._backlit: dict[int, tuple[int, bool]] = {}
        self._unsent = False
        self._quiet_until_ns = now_ns

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        if not isinstance(message, Readings):
            if isinstance(message, SourceHealth):
                self._health[message.sensor] = message
            return (message,) if isinstance(message, Heard) else ()
        published: list[Message] = []
        if message.conditions is not None:
            self._note(message.conditions)
            published += self._conditions(now_ns)
        rows = message.rows
        if sensors := rows["sensor"].tolist():
            for sensor in sensors:
                self._scanned_ns[sensor] = now_ns
            if not self._corrected.isdisjoint(sensors):
                rows = self._correct(rows, sensors, message.from_north)
            self.counts["observations"] += len(sensors)
            published.append(Observations(rows=rows, identities=message.identities))
            published += self._unplaced.heard(now_ns, rows)
        return published

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        if now_ns < self._status_ns:
            return ()
        self._status_ns += ((now_ns - self._status_ns) // SECOND_NS + 1) * SECOND_NS
        states = tuple(map(self._state, self._scanned_ns))
        return [SensorStatus(sensors=states), *self._conditions(now_ns)]

    def next_timer_ns(self) -> int:
        return self._status_ns

    def _state(self, index: int) -> SensorState:
        sensor_id, scanned_ns = self.site.sensors[index].id, self._scanned_ns[index]
        if (told := self._health.get(index)) is None:
            return SensorState(sensor_id=sensor_id, scanned_ns=scanned_ns)
        return SensorState(
            sensor_id=sensor_id,
            scanned_ns=scanned_ns,
            health=told.health,
            problem=told.problem,
            load=told.load,
        )

    def _correct(self, given: Records, sensors: list[int], from_north: bool) -> Records:
        rows = np.frombuffer(bytearray(given.tobytes()), given.dtype)  # quicker than `copy`
        time_ns, azimuth, elevation = rows["time_ns"], rows["azimuth_deg"], rows["elevation_deg"]
        for row, sensor in enumerate(sensors):
            time_ns[row] = time_ns.item(row) + self._offsets_ns[sensor]
            if not from_north and (mounting := self._mountings.get(sensor)):
                azimuth[row], elevation[row] = mounting.turn(azimuth.item(row), elevation.item(row))
        return rows

    def _note(self, conditions: Records) -> None:
        for own_ns, wind_mps, light_lux, sensor, backlit in conditions.tolist():
            time_ns = own_ns + self._offsets_ns[sensor]
            for name, level in (("wind_mps", wind_mps), ("light_lux", light_lux)):
                if not isnan(level) and time_ns >= self._levels.get(name, (time_ns,))[0]:
                    if name not in self._levels:  # the first of its kind does not wait
                        self._quiet_until_ns = -(2**62)
                    self._levels[name] = time_ns, level
            if backlit >= 0 and time_ns >= self._backlit.get(sensor, (time_ns,))[0]:
                self._backlit[sensor] = time_ns, bool(backlit)
        self._unsent = True

    def _conditions(self, now_ns: int) -> list[Message]:
        """At most once a second, since they cross the mesh and may come with every scan."""
        if not self._unsent or now_ns < self._quiet_until_ns:
            return []
        self._unsent, self._quiet_until_ns = False, now_ns + SECOND_NS
        newest_ns = max(time_ns for time_ns, _ in (*self._levels.values(), *self._backlit.values()))
        # A dead anemometer's last word must not be kept fresh by a live light meter.
        since_ns = newest_ns - CONDITIONS_LAST_NS
        levels = {name: level for name, (at_ns, level) in self._levels.items() if at_ns >= since_ns}
        backlit = [i for i, (at_ns, lit) in self._backlit.items() if lit and at_ns >= since_ns]
        conditions = Conditions(
            origin=self.node_id,
            time_ns=newest_ns,
            wind_mps=levels.get("wind_mps"),
            light_lux=levels.get("light_lux"),
            backlit=tuple(self.site.sensors[index].id for index in sorted(backlit)),
        )
        return [conditions]
