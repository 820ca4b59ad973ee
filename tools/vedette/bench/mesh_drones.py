"""Trials: a drone appears just outside the zone, flying in, and one node's sensor reports it.

Its second scan raises the warning, and so is the deciding observation. In a timed trial there is no
third, so a lost packet cannot be made good by a later scan. News that is over about 480 ms late
then raises only an advisory, and the warning waits for the source's notice.
"""

import cmath
import json
import math
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.bench.mesh_rig import SCAN_HZ, ZONE_M, Rig
from vedette.bench.waiting import wait_for
from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.threat import Threats
from vedette.sensor_ingest.listener import SOCKET_NAME

SCANS = 2
PLACES, _STRIDE = 1000, 383  # one after another, drones come from far apart
OUTSIDE_M, SPEED_MPS, UP_M = 30, 30, 60
GIVE_UP_S = 3.0  # live traffic is repaired no longer than this


def place_m(trial: int, age_s: float) -> complex:
    """East and north."""
    turn = trial * _STRIDE % PLACES / PLACES
    return cmath.rect(ZONE_M + OUTSIDE_M - SPEED_MPS * age_s, math.tau * turn)


def trial_at(east_m: float, north_m: float) -> int:
    """The trial's number, modulo `PLACES`."""
    place = round(math.atan2(north_m, east_m) / math.tau * PLACES)
    return place * pow(_STRIDE, -1, PLACES) % PLACES


class Trial(NamedTuple):
    number: int
    decided_ns: int  # just before its last scan was written to the socket


def warned_after_ms(
    trials: Sequence[Trial],
    threats: Sequence[tuple[int, Threats]],
    changes: Sequence[tuple[int, AlertChange]],
) -> Array:
    """From one node's changes, by time. A warning counts only for the drone at its place."""
    since_ns = trials[0].decided_ns - SECOND_NS
    numbers = {
        threat.subject: trial_at(*threat.packet.position_m[:2])
        for at_ns, message in threats
        if at_ns > since_ns
        for threat in message.threats
        if threat.packet
    }
    warned_ns = {
        numbers.get(change.track_id): at_ns
        for at_ns, change in reversed(changes)
        if at_ns > since_ns and change.level in ("warning", "response")
    }
    found = np.array([(warned_ns.get(n % PLACES, math.inf) - ns) / 1e6 for n, ns in trials])
    if (found < 0).any():
        raise RuntimeError(
            f"a warning came before scan {SCANS}, which is then not the deciding one"
        )
    return found


class Drones:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._number = rig, 0
        self._alerts = {n: rig.listen(n, "alert-broker", AlertChange) for n in rig.hosts}
        self._threats = {n: rig.listen(n, "threat-assessor", Threats) for n in rig.hosts}
        rig.wait_for_listeners()

    def fly(
        self,
        source: str,
        trials: int,
        every: int = SCANS,
        seen: int = SCANS,
        also_m: Sequence[complex] = (),
    ) -> list[Trial]:
        """In real time: a drone in `every` scans, `seen` in so many. `also_m` are in all scans."""
        flown, began_s = [], time.time()
        with socket.socket(socket.AF_UNIX) as ingest:
            ingest.connect(str(self._rig.folders(source).socket_dir / SOCKET_NAME))
            for scan in range(trials * every):
                time_s, age = began_s + (scan + 1) / SCAN_HZ, scan % every
                self._number += age == 0
                places_m = [place_m(self._number, age / SCAN_HZ)] * (age < seen)
                head = {"sensor_id": f"{source}-feed", "time_s": time_s}
                rows = [
                    head | {"east_m": place.real, "north_m": place.imag, "up_m": UP_M}
                    for place in (*places_m, *also_m)
                ]
                line = json.dumps(rows or [head]).encode() + b"\n"
                time.sleep(max(time_s - time.time(), 0))
                if age == SCANS - 1:
                    flown.append(Trial(self._number, time.time_ns()))
                ingest.sendall(line)
        return flown

    def delays_ms(self, trials: Sequence[Trial], node_id: str, wait_s: float = GIVE_UP_S) -> Array:
        """Waits for that node's warning of each trial. Infinite where none came."""

        def found() -> Array:
            # A node may warn on another's word, with no threat of its own.
            threats = [threat for heard in self._threats.values() for threat in heard[:]]
            return warned_after_ms(trials, threats, self._alerts[node_id][:])

        left_s = trials[-1].decided_ns / 1e9 + wait_s - time.time()
        with suppress(TimeoutError):
            wait_for(lambda: np.isfinite(found()).all(), seconds=left_s, every_s=0.1)
        return found()
