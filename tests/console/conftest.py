from itertools import count

import pytest

from vedette.alert_broker import recorder
from vedette.bench.waiting import PATIENCE_S
from vedette.console import guard, viewers
from vedette.record import control
from vedette.runtime import clock


@pytest.fixture(autouse=True)
def _unhurried(monkeypatch):
    """However long a test takes, no alert in this process lapses, and nothing is given up on."""
    monkeypatch.setattr(clock, "now_ns", count(1_800_000_000 * 10**9, 1000).__next__)
    limits = {recorder: "HUNG_S", control: "PATIENCE_S", guard: "BODY_S", viewers: "STALL_S"}
    for module, name in limits.items():
        monkeypatch.setattr(module, name, 2 * PATIENCE_S)
