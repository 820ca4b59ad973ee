"""From simulated sensors to notifications, through every real core."""

import numpy as np
import pytest

from vedette.messages.alerts import Action, AlertChange, Learned, Notice, Request
from vedette.messages.base import SECOND_NS
from vedette.sim.replaying import replay
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import simulate

ZONES = [
    {"name": "perimeter", "centre_m": [0, 0], "radius_m": 100},
    {"name": "inner", "centre_m": [0, 0], "radius_m": 30},
]


def play(seed, hover_s):
    """A drone drifts across the edge, is hidden for 8 s, is acknowledged, and then flies in."""
    drift = [[103 if lap % 2 else 97, 0, 40] for lap in range(hover_s // 12)]
    target = {
        "id": "drone",
        "from_m": [103, 0, 40],
        "label_error": 0.1,
        "path": [
            {"kind": "waypoints", "waypoints_m": drift, "speed_mps": 0.5},
            {"speed_mps": 8, "for_s": 12},
        ],
    }
    scene = Scenario(
        version=1,
        duration_s=hover_s + 12,
        model="plain",
        ring={"nodes": 3, "zones": ZONES},
        sensors=[{"occluded_s": [[hover_s / 2, hover_s / 2 + 8]]}],
        targets=[target],
    )
    made, entries, rows = simulate(scene, seed=seed), {}, []

    def watch(runner):
        def on_change(_ns, _node, change):
            if change.level == "warning" and not rows:
                ack = Request(verb="ack", alert_id=change.alert_id, by="guard")
                runner.inject((hover_s - 3) * SECOND_NS, "n1", ack, to="alert-broker")
                rows.append(change)

        def on_learned(_ns, _node, learned):
            entries.update({entry.key: entry for entry in learned.entries})

        runner.tap(AlertChange, on_change)
        runner.tap(Learned, on_learned)

    return replay(made.site, made.observations, seed=seed, watch=watch), list(entries.values())


@pytest.mark.parametrize(("seed", "hover_s"), [(0, 300), (1, 48), (2, 48)])
def test_a_hover_with_a_gap_is_one_incident_and_two_notifications(seed, hover_s):
    replayed, entries = play(seed, hover_s)

    notices = [entry for entry in entries if isinstance(entry, Notice)]
    assert any(isinstance(entry, Action) for entry in entries)
    assert "cleared" not in {change.level for change in replayed.alerts if change.track_id}
    assert [(notice.cause, notice.threat.zone) for notice in notices] == [
        ("raised", "perimeter"),
        ("escalated", "inner"),
    ]
    assert notices[1].time_ns > hover_s * SECOND_NS
    assert np.diff(replayed.tracks.time_ns).max() > 4 * SECOND_NS  # the track did end meanwhile
    for node in replayed.site.nodes:
        last = {c.alert_id: c.level for c in replayed.alerts if c.node_id == node.id and c.track_id}
        assert [i for i, level in last.items() if level != "superseded"] == [notices[0].alert_id]
