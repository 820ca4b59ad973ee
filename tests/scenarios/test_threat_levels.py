"""What a guard is told of one flight, through every core of five nodes."""

import math

import pytest

from vedette.bench.threat_flights import CIRCLING_S, empty_sky, fly
from vedette.messages.alerts import Action, AlertChange, Learned, Notice, Request
from vedette.messages.base import SECOND_NS
from vedette.sim import replay, simulate
from vedette.sim.scenario import Scenario


@pytest.mark.parametrize("seed", range(3))
def test_a_dash_warns_within_three_tenths_of_a_second(seed):
    assert fly("dash", seed).warned_s <= 0.3


def test_a_creeping_drone_warns_fifteen_seconds_ahead():
    flown = fly("creep", 0)

    assert 15 <= flown.entry_s - flown.warned_s < 25


def test_circling_is_an_advisory_until_it_turns_in():
    flown = fly("circle", 0)

    assert flown.advised_s < CIRCLING_S <= flown.earliest_warning_s
    assert flown.warned_s <= CIRCLING_S + 3


def test_hovering_in_the_zone_is_one_alert_and_a_response():
    flown = fly("hover", 0)

    assert flown.response_s <= 3 and flown.alerts == 1


@pytest.mark.parametrize("name", ["pass", "leave"])
def test_passing_or_leaving_is_only_an_advisory(name):
    flown = fly(name, 0)

    assert math.isfinite(flown.advised_s) and flown.warnings == 0


def test_a_bird_through_the_zone_wakes_nobody():
    flown = fly("bird", 0)

    assert math.isfinite(flown.entry_s) and flown.warnings == 0


def test_a_drone_with_the_bird_s_label_errors_warns_eight_seconds_ahead():
    flown = fly("mislabelled", 0)

    assert 8 <= flown.entry_s - flown.warned_s < math.inf


def test_tenfold_clutter_wakes_nobody():
    assert empty_sky(30, 0).warnings == 0


@pytest.mark.parametrize("seed", range(2))
def test_a_drone_at_the_edge_with_a_gap_is_one_incident_told_twice(seed):
    zones = [
        {"name": "outer", "centre_m": [0, 0], "radius_m": 100},
        {"name": "inner", "centre_m": [0, 0], "radius_m": 30},
    ]
    to_and_fro = [[97, 0, 40], [103, 0, 40]] * 5
    path = [{"kind": "waypoints", "waypoints_m": to_and_fro, "speed_mps": 1}, {"speed_mps": 6}]
    scenario = Scenario(
        version=1,
        duration_s=73,
        model="plain",
        ring={"zones": zones},
        sensors=[{"occluded_s": [[20, 28]]}],
        targets=[{"id": "drone", "from_m": [103, 0, 40], "path": path}],
    )
    world, entries = simulate(scenario, seed=seed), {}

    def guard(runner):
        def acknowledge(now_ns, node_id, change):
            if node_id == "n0" and change.level == "response" and now_ns < 45 * SECOND_NS:
                request = Request(verb="ack", alert_id=change.alert_id, by="guard")
                runner.inject(45 * SECOND_NS, "n0", request, to="alert-broker")

        def note(now_ns, node_id, learned):
            entries.update({entry.key: entry for entry in learned.entries})

        runner.tap(AlertChange, acknowledge)
        runner.tap(Learned, note)

    alerts = replay(world.site, world.observations, seed=seed, watch=guard).alerts

    notices = [entry for entry in entries.values() if isinstance(entry, Notice)]
    assert any(isinstance(entry, Action) for entry in entries.values())
    told = [(notice.cause, notice.threat.zone) for notice in notices]
    assert told == [("raised", "outer"), ("escalated", "inner")]
    assert len({notice.alert_id for notice in notices}) == 1
    assert "cleared" not in {change.level for change in alerts if change.track_id}
