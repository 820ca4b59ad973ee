"""What a guard is told of one flight, through every core of five nodes."""

import math

import pytest

from vedette.bench.threat_flights import CIRCLING_S, empty_sky, fly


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
