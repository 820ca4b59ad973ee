import os

import pytest

from vedette.alert_broker.core import Broker
from vedette.bench import mesh_seeded
from vedette.bench.mesh_seeded import BROKER, broken
from vedette.consensus_peer.stream import Stream
from vedette.estimator.core import Estimator
from vedette.messages.alerts import Entries
from vedette.messages.fusion import TrackEnds, TrackStarts
from vedette.messages.threat import Threats
from vedette.services import ESTIMATOR

BEHIND = 1038  # a node 70 days behind, and alone, makes a notice that closes before it is set


@pytest.mark.parametrize("seed", [*range(50 if os.environ.get("VEDETTE_FAULTS") else 5), BEHIND])
def test_the_invariants_hold(seed):
    assert broken(seed) == []


def test_an_alert_found_again_under_an_older_track_takes_that_ones_acknowledgement():
    assert broken(1492) == []


def test_a_peer_that_takes_a_repeat_is_caught(monkeypatch):
    admit = Stream.admit
    monkeypatch.setattr(Stream, "admit", lambda *given: admit(*given) or given[2] % 50 == 0)
    assert mesh_seeded.TWICE in broken(0)


@pytest.mark.parametrize(
    ("kind", "name"), [(Threats, mesh_seeded.ALERTS), (Entries, mesh_seeded.ACKS)]
)
def test_a_broker_that_loses_messages_is_caught(kind, name):
    class Deaf(Broker):
        def on_message(self, now_ns, message):
            lost = isinstance(message, kind) and self.node_id in ("n1", "n2")
            return () if lost else super().on_message(now_ns, message)

    assert name in broken(0, {BROKER: Deaf})


def test_an_estimator_that_goes_its_own_way_is_caught():
    class Wrong(Estimator):
        def on_message(self, now_ns, message):
            ignored = isinstance(message, TrackStarts | TrackEnds)
            return () if ignored else super().on_message(now_ns, message)

        def picture(self, now_ns):
            picture = super().picture(now_ns)
            picture.tracks["covariance"][:, 8, 8] *= -1
            return picture

    assert {mesh_seeded.CONVERGE, mesh_seeded.COVARIANCES} <= set(broken(0, {ESTIMATOR: Wrong}))
