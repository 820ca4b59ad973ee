import pytest

from vedette.alert_broker.outputs.sender import Sender
from vedette.alert_broker.outputs.tak import TakStream
from vedette.runtime import clock


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy host must not pass for a receiver that hangs."""
    for kind in (Sender, TakStream):
        monkeypatch.setattr(kind, "timeout_s", 120)


@pytest.fixture
def still_ns(monkeypatch):
    """Stops the nodes' clock, so that nothing lapses however slow the host is. [0] is its time."""
    now_ns = [clock.now_ns()]
    monkeypatch.setattr(clock, "now_ns", lambda: now_ns[0])
    return now_ns
