"""Rows that say "a drone" and measure nothing, as a lone microphone's do."""

from math import isnan

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import Broadcast, Heard
from vedette.messages.sensing import CLASSES
from vedette.site.model import Site
from vedette.tables.rules import GEOMETRY

DRONE = CLASSES.index("drone")
PERSISTS_NS = 2 * SECOND_NS


class Unplaced:
    """Once such rows persist, their sensor is said to hear a drone, once a second."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._runs: dict[int, tuple[int, int]] = {}  # when it last said so, and is next believed

    def heard(self, now_ns: int, rows: Records) -> list[Heard]:
        # Nearly every scan ends here, and cheaply.
        classes = rows["class_index"].tolist()
        if DRONE not in classes or not any(map(isnan, rows["azimuth_deg"].tolist())):
            return []
        told = []
        for index, kind, *measures in rows[["sensor", "class_index", *GEOMETRY]].tolist():
            if kind != DRONE or not all(map(isnan, measures)):
                continue
            sensor = self._site.sensors[index]
            last_ns, due_ns = self._runs.get(index, (-(2**62), 0))
            if now_ns - last_ns > SECOND_NS * max(1, 1.5 / sensor.rate_hz):
                due_ns = now_ns + PERSISTS_NS
            if now_ns >= due_ns:
                due_ns = now_ns + SECOND_NS
                told.append(Broadcast(sensor_id=sensor.id, identity=""))
            self._runs[index] = now_ns, due_ns
        return [Heard(broadcasts=tuple(told))] if told else []
