"""What this node's own sensors add to the map: where tracks are, and that the rest was quiet.

Each node speaks only for its own sensors, and shares what it says. So all nodes add the same.
"""

import math

import numpy as np

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import Pulse
from vedette.messages.picture import Impaired
from vedette.messages.risk import EVIDENCE, QUIET, TRACKED
from vedette.messages.sensing import Conditions, SensorStatus
from vedette.messages.threat import Threats
from vedette.risk_map_aggregator.grid import Grid
from vedette.risk_map_aggregator.ledger import joined
from vedette.sensing.environment import REFERENCE
from vedette.site.model import Site
from vedette.site.risk import source_code

SPELL_NS = 5 * SECOND_NS
TRACK_RATIO = 10_000.0  # the same spell's quiet takes back a factor of ten at most
_NEEDED = {"estimator", "threat-assessor"}  # without them, no threat would have been heard of


class Watch:
    def __init__(self, site: Site, node_id: str, grid: Grid) -> None:
        self._node_id, self._grid = node_id, grid
        self._sensors = {sensor.id: sensor for sensor in site.node(node_id).sensors}
        self._own: Conditions | None = None
        self._others: Conditions | None = None
        self._begin()

    def on_message(self, now_ns: int, message: Message) -> None:
        match message:
            case Pulse():
                self._running.add(message.service)
            case Threats():
                for threat in message.threats:
                    if threat.packet is None:
                        self._doubted.update(threat.sensor_ids)
                    elif not self._sensors.keys().isdisjoint(threat.sensor_ids):
                        self._tracks_m[threat.subject] = threat.packet.position_m[:2]
            case SensorStatus():
                for state in message.sensors:
                    if (sensor := self._sensors.get(state.sensor_id)) is None:
                        continue
                    lasts_ns = max(2 / sensor.rate_hz, 2) * SECOND_NS
                    if state.health != "ok":
                        self._doubted.add(sensor.id)
                    # A receiver of broadcasts hears only those who choose to be heard.
                    elif sensor.kind != "position" and state.scanned_ns is not None:
                        self._scanning[sensor.id] = now_ns - state.scanned_ns <= lasts_ns
            case Impaired():
                self._doubted.add(message.sensor_id)
            case Conditions() if message.origin == self._node_id:
                self._own = message
            case Conditions():
                self._others = message

    def close_spell(self, time_ns: int) -> Records:
        east_m, north_m = np.reshape(list(self._tracks_m.values()), (-1, 2)).T
        near = self._grid.holds(east_m, north_m)
        # At its cell's centre, so that every node which sees a track gives the very same row.
        cells = np.unique(self._grid.cells_at(east_m[near], north_m[near]))
        tracked = np.zeros(len(cells), EVIDENCE)
        tracked["east_m"], tracked["north_m"] = self._grid.centres_m(cells)
        tracked["kind"], tracked["ratio"] = TRACKED, TRACK_RATIO

        trusted = self._running >= _NEEDED
        ids = [i for i, on in self._scanning.items() if trusted and on and i not in self._doubted]
        quiet = np.zeros(len(ids), EVIDENCE)
        quiet["kind"], quiet["source"] = QUIET, list(map(source_code, ids))
        # Both are rounded toward the worse.
        quiet["wind_mps"] = min(math.ceil(self._level("wind_mps")), 200)
        halvings = math.log2(REFERENCE.light_lux / max(self._level("light_lux"), 1e-6))
        quiet["darkness"] = max(math.ceil(halvings), 0)
        quiet["blinded"] = [self._own is not None and i in self._own.backlit for i in ids]
        rows = joined([tracked, quiet])
        rows["time_ns"] = time_ns
        self._begin()
        return rows

    def _begin(self) -> None:
        self._running: set[str] = set()
        self._doubted: set[str] = set()  # unwell, or pointing at something with no position
        self._scanning: dict[str, bool] = {}
        self._tracks_m: dict[str, tuple[float, float]] = {}

    def _level(self, name: str) -> float:
        """This node's own reading, or else another's."""
        levels = (getattr(each, name, None) for each in (self._own, self._others, REFERENCE))
        return float(next(level for level in levels if level is not None))
