import pytest

from vedette.consensus_peer.stream import KEEP_NS


@pytest.fixture
def unhurried(monkeypatch):
    """On real sockets, a busy host must not let a live message expire before it is repaired."""
    monkeypatch.setitem(KEEP_NS, "live", KEEP_NS["durable"])
