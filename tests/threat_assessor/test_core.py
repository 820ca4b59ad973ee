import math
from dataclasses import replace

import numpy as np
import pytest

from tests.threat_assessor.pictures import CAMERAS, CORE, MICS, Flyer, Watch, make_site, picture
from vedette.messages.picture import track_name
from vedette.messages.sensing import Conditions

DASH = Flyer((0, -300, 60), (0, 40, 0))
HOVER = Flyer((20, 0, 60))
LABEL = math.log(8)  # what one label of confidence 0.8 is worth


def labelled(flyer, sensors, drone=0, bird=0, aircraft=0):
    said = (np.array([drone, bird, aircraft]) * LABEL, drone + bird + aircraft)
    return replace(flyer, says=flyer.says | dict.fromkeys(sensors, said))


def report(watch, nodes=range(5), **reading):
    for k in nodes:
        watch.core.on_message(0, Conditions(origin=f"n{k}", time_ns=0, **reading))
    return watch


def test_a_dash_warns_in_its_first_picture_and_says_why():
    watch = Watch().play(3, DASH)

    first = watch.threats()[0]
    assert watch.levels() == ["warning", "response"] and watch.first_s("warning") == 0
    assert (first.zone, first.inside, first.entry_s) == ("core", False, pytest.approx(5))
    assert first.reason == (
        "A possible drone is 200 m from core and on course to enter it in 5 s. It is 300 m south "
        "of the site's origin, 60 m up, flying north at 40 m/s. The chance of entry is 99%. "
        "Seen by cam0, cam1, cam2, cam3 and cam4."
    )
    assert first.sensor_ids == CAMERAS and first.packet.predicted_m == (0, -288, 60)
    assert watch.threats()[-1].packet.interval[0] > 0.9 > first.packet.interval[0]


@pytest.mark.parametrize("flyer", [HOVER, Flyer((0, -250, 60), (0, 6, 0))])
def test_the_rate_of_pictures_changes_nothing(flyer):
    slow, fast = (Watch(rate_hz=rate_hz).play(12, flyer) for rate_hz in (10, 400))

    assert slow.levels() == fast.levels() and slow.levels()[-1] == "response"
    for level in slow.levels():
        assert slow.first_s(level) == pytest.approx(fast.first_s(level), abs=0.2)
    assert len(slow.log) == len(fast.log) <= 15


@pytest.mark.parametrize(
    "flyer",
    [
        Flyer((-200, 250, 60), (20, 0, 0)),
        Flyer((0, 130, 60), (0, 15, 0)),
        Flyer((-200, 0, 200), (20, 0, 0)),
        Flyer((0, 160, 60)),
    ],
    ids=["passing", "leaving", "over the ceiling", "hovering outside"],
)
def test_what_stays_out_is_an_advisory(flyer):
    watch = Watch().play(20, flyer)

    assert watch.levels() == ["advisory"] and watch.threats()[0].zone == ""


def test_a_glance_towards_the_zone_is_not_a_warning_while_there_is_time():
    towards, past = Flyer((0, -300, 60), (0, 15, 0)), Flyer((0, -300, 60), (15, 0, 0))

    assert Watch().play(0.7, towards).play(5, past).levels() == ["advisory"]
    assert Watch().play(2, towards).first_s("warning") == pytest.approx(0.9, abs=0.11)


def test_in_a_hole_only_a_measured_speed_warns_at_once():
    site = make_site([CORE | {"holes_m": [[[-40, -40], [40, -40], [40, 40], [-40, 40]]]}])
    newborn = Flyer((0, 0, 60), (15, 0, 0), sigma_mps=15)

    hover = Watch(site).play(0.2, newborn).play(5, Flyer((0, 0, 60)))
    dash = Watch(site).play(0.2, replace(newborn, sigma_mps=2))

    assert hover.levels() == ["advisory"] and dash.first_s("warning") == 0


def test_a_level_that_is_only_held_says_so():
    last = Watch().play(3, DASH).play(2, Flyer((0, -120, 60), (0, -20, 0))).threats()[-1]

    assert last.level == "response" and "The level is held" in last.reason
    assert "confirmed" not in last.reason and "0%" not in last.reason


def test_a_descent_through_the_ceiling_is_foreseen():
    [first] = Watch().play(0.1, Flyer((0, 0, 180), (0, 0, -5), sigma_mps=0.1)).threats()

    assert first.level == "warning" and first.entry_s == pytest.approx(6, abs=0.2)
    assert "descending at 5 m/s" in first.reason


@pytest.mark.parametrize("up_m", [-50, 100, 400])
def test_an_unknown_height_does_not_escape_through_a_ceiling(up_m):
    site = make_site([CORE | {"floor_m": 0, "ceiling_m": 120}])
    flyer = Flyer((0, -300, up_m), (0, 20, 2), sigma_m=(9, 9, 100), sigma_mps=2, seen_by=["radar"])

    watch = Watch(site).play(12, flyer)

    assert watch.levels()[-1] == "warning" and watch.first_s("warning") < 2
    assert "height unknown" in watch.threats()[-1].reason


def test_a_poorly_located_track_inside_a_small_zone_warns():
    site = make_site([CORE | {"radius_m": 5}])
    flyer = Flyer((1, 0, 50), sigma_m=(30, 30, 30), sigma_mps=5, seen_by=["radar"])

    assert Watch(site).play(5, flyer).levels() == ["warning"]


@pytest.mark.parametrize(
    "change",
    [
        {"seen_by": ("cam0", "mic0", "radar")},
        {"sigma_m": (4, 4, 4)},
        {"seen_by": ("rid1", "rid2"), "claims": "X"},
    ],
    ids=["one node", "poorly located", "one broadcast heard twice"],
)
def test_each_gate_holds_back_a_response(change):
    site = make_site(response_bound=0.7)

    assert Watch(site).play(20, HOVER).levels()[-1] == "response"
    assert Watch(site).play(20, replace(HOVER, **change)).levels()[-1] == "warning"


def test_a_long_loiter_does_not_delay_the_response_to_a_dash():
    watch = Watch().play(60, Flyer((0, -300, 60))).play(4, Flyer((0, -2700, 60), (0, 40, 0)))

    assert watch.first_s("warning") == 60 and watch.first_s("response") < 62.5


def test_a_track_that_nothing_sees_any_more_does_not_start_a_warning():
    assert Watch().play(2, replace(HOVER, unseen_s=1)).levels() == ["advisory"]


def test_a_blurred_track_of_bearings_warns_only_once_it_has_lasted():
    sharp = replace(HOVER, seen_by=("cam3", "mic3"))

    watch = Watch().play(1, replace(sharp, sigma_m=(20, 20, 10))).play(7, sharp)

    assert watch.levels() == ["advisory", "warning"]
    assert watch.first_s("warning") == pytest.approx(5, abs=0.2)


def test_wobbling_about_the_edge_is_one_rise_and_leaving_is_one_fall():
    watch = Watch()
    for k in range(60):
        watch.play(1, Flyer((100 + 3 * math.sin(k), 0, 60)))
    rises = len(watch.changes())
    watch.play(20, Flyer((200, 0, 60)))

    assert watch.levels()[:rises] in (["warning"], ["warning", "response"])
    assert all(threat.inside for threat in watch.threats()[:50])
    [(level, time_s)] = watch.changes()[rises:]
    assert level == "advisory" and 65 <= time_s <= 68


def test_the_graver_zone_is_named_at_once_on_entry():
    inner = {"name": "inner", "centre_m": [0, 0], "radius_m": 10, "priority": 2}
    watch = Watch(make_site([inner, CORE])).play(3, Flyer((60, 0, 60)))
    outer = watch.threats()[-1]

    now = watch.play(0.1, Flyer((5, 0, 60))).threats()[-1]

    assert (outer.zone, outer.priority, outer.inside) == ("core", 0, True)
    assert (now.zone, now.priority, now.inside) == ("inner", 2, True)


def test_neighbouring_zones_do_not_split_the_chance():
    strips = [{"polygon_m": [[x, 0], [x + 9, 0], [x + 9, 9], [x, 9]]} for x in range(-90, 90, 9)]
    flyer = Flyer((0, -140, 60), (0, 20, 0), sigma_mps=2)

    assert Watch(make_site(strips)).play(0.1, flyer).levels() == ["warning"]


def test_without_zones_a_track_is_an_advisory():
    assert Watch(make_site([])).play(5, DASH).levels() == ["advisory"]


def test_a_bird_born_on_course_is_never_a_threat_even_if_its_first_labels_are_wrong():
    bird = Flyer((0, -150, 60), (0, 12, 0))
    watch = Watch().play(0.2, labelled(bird, CAMERAS[:3], drone=1))

    watch.play(10, labelled(bird, CAMERAS, drone=2, bird=8))

    assert watch.levels() == ["explained"]
    assert watch.log[0].explained[0][1].startswith("A bird, seen by cam0")


def test_labels_that_say_drone_cause_no_wait_and_undecided_ones_a_short_one():
    assert Watch().play(1, labelled(DASH, CAMERAS, drone=2)).first_s("warning") == 0
    assert Watch().play(3, labelled(DASH, CAMERAS, drone=2, bird=2)).changes()[0][1] <= 2.1


def test_one_mistaken_camera_cannot_explain_what_two_others_call_a_drone():
    flyer = labelled(labelled(HOVER, ["cam0"], bird=80), ["cam1", "cam2"], drone=10)

    assert Watch().play(8, flyer).levels()[-1] == "response"


def test_hovering_in_a_zone_is_not_excused_by_one_camera_or_as_an_aircraft():
    assert Watch().play(8, labelled(HOVER, ["cam0"], bird=80)).levels()[-1] == "response"
    assert Watch().play(8, labelled(HOVER, CAMERAS, aircraft=10)).levels()[-1] == "response"
    assert Watch().play(8, labelled(HOVER, CAMERAS, bird=10)).levels() == ["explained"]


def test_an_explanation_ends_when_contradicted_or_long_unsupported():
    bird = labelled(HOVER, CAMERAS, bird=10)

    contradicted = Watch().play(3, bird).play(1, labelled(HOVER, CAMERAS, drone=6, bird=4))
    crossing = Flyer((-85, 0, 60), (4, 0, 0))
    unsupported = Watch().play(30, labelled(crossing, CAMERAS, bird=10)).play(12, crossing)
    fleeting = Watch().play(1.5, bird).play(12, HOVER)

    assert contradicted.changes()[1] == ("response", 3)
    assert unsupported.changes()[1] == ("response", pytest.approx(40, abs=0.2))
    assert fleeting.changes()[1][1] == pytest.approx(2.5, abs=0.2)


def test_nothing_at_40_metres_a_second_is_a_bird():
    assert Watch().play(3, labelled(DASH, CAMERAS, bird=10)).levels() == ["response"]


def test_a_broadcast_explains_an_airliner_but_not_a_hovering_drone():
    heard = {"seen_by": ("rid1", "radar"), "claims": "KLM123"}
    airliner = labelled(Flyer((0, -900, 100), (0, 75, 0), **heard), ["rid1"], aircraft=4)
    drone = labelled(replace(HOVER, **heard), ["rid1"], aircraft=4)

    assert Watch().play(10, airliner).levels() == ["explained"]
    assert Watch().play(10, drone).levels() == ["warning"]


@pytest.mark.parametrize(
    ("sensors", "harms", "spares"),
    [
        (MICS, {"wind_mps": 16}, {"light_lux": 0}),
        (CAMERAS, {"light_lux": 0}, {"wind_mps": 16}),
        (CAMERAS, {"backlit": CAMERAS}, {"light_lux": 5e4}),
    ],
)
def test_wind_weakens_sound_and_bad_light_weakens_cameras(sensors, harms, spares):
    def response_s(reading):
        watch = report(Watch(make_site(response_bound=0.8)), **reading)
        return watch.play(15, replace(HOVER, seen_by=sensors)).first_s("response")

    assert response_s(harms) > 3 * response_s({}) and response_s(spares) == response_s({})


@pytest.mark.parametrize("flyer", [HOVER, Flyer((0, -300, 60), (0, 12, 0))])
def test_two_slow_cameras_in_the_dark_still_warn(flyer):
    watch = report(Watch(make_site(camera_hz=0.5)), light_lux=0)

    assert watch.play(5, replace(flyer, seen_by=CAMERAS[:2])).first_s("warning") <= 3.1


CROSSING, RACING = Flyer((-90, 0, 60), (6, 0, 0)), Flyer((0, -300, 60), (0, 24, 0))


def test_weak_labels_add_up_to_a_bird_and_wake_nobody_meanwhile():
    watch = report(Watch(), light_lux=0.2).play(25, labelled(CROSSING, CAMERAS, drone=40, bird=45))

    assert watch.levels() == ["advisory", "explained"]
    assert "may be a bird" in watch.threats()[-1].reason


def test_a_chance_run_of_a_few_weak_labels_explains_nothing():
    far = labelled(Flyer((0, -400, 60), (0, 15, 0)), CAMERAS, drone=4, bird=8)

    assert "explained" not in report(Watch(), light_lux=0.2).play(3, far).levels()


@pytest.mark.parametrize(
    ("flyer", "by_s"),
    [
        pytest.param(labelled(CROSSING, CAMERAS, drone=55, bird=40), 1.5, id="labelled a drone"),
        pytest.param(labelled(HOVER, CAMERAS, drone=40, bird=40), 2.1, id="hovering"),
        pytest.param(labelled(RACING, CAMERAS, drone=40, bird=40), 2.1, id="too fast"),
        pytest.param(labelled(CROSSING, CAMERAS[:1], drone=20, bird=21), 2.1, id="too few labels"),
        pytest.param(
            labelled(Flyer((0, -180, 60), (0, 10, 0)), CAMERAS, drone=40, bird=40),
            6.2,
            id="about to enter",
        ),
        pytest.param(labelled(CROSSING, CAMERAS, drone=40, bird=40), 10.1, id="never decided"),
        pytest.param(labelled(CROSSING, CAMERAS, drone=42, bird=40), 6.8, id="inside, leaning"),
    ],
)
def test_the_wait_for_weak_labels_ends(flyer, by_s):
    warned_s = report(Watch(), light_lux=0.2).play(11, flyer).first_s("warning")

    assert by_s - 0.3 < warned_s <= by_s


@pytest.mark.parametrize("light_lux", [0.2, 5e4])
@pytest.mark.parametrize("bird", [40, 60])
def test_what_broadcasts_that_it_is_a_drone_is_no_bird_whatever_cameras_say(bird, light_lux):
    seen = replace(CROSSING, seen_by=(*CAMERAS, "rid1"), claims="X")
    flyer = labelled(labelled(seen, CAMERAS, drone=40, bird=bird), ["rid1"], drone=1)

    watch = report(Watch(), light_lux=light_lux).play(11, flyer)

    assert "explained" not in watch.levels() and watch.first_s("warning") < 0.4


@pytest.mark.parametrize(("sigma_mps", "warns"), [(1.8, True), (2.2, False)])
def test_a_newborn_track_warns_at_once_if_it_plainly_closes(sigma_mps, warns):
    flyer = Flyer((0, -155, 60), (0, 6, 0), sigma_mps=sigma_mps)

    assert ("warning" in Watch().play(0.2, flyer).levels()) == warns


def test_one_light_meter_serves_the_site_and_darkness_spares_thermal_cameras():
    visible = report(Watch(), nodes=[3], light_lux=0).play(5, HOVER)
    thermal = report(Watch(make_site(band="thermal")), light_lux=0).play(5, HOVER)

    assert visible.levels()[-1] == "warning" and thermal.levels()[-1] == "response"


def test_an_old_reading_is_forgotten_and_a_stranger_is_counted():
    watch = report(Watch(rate_hz=1), nodes=[0, 9], light_lux=0).play(601).play(4, HOVER)

    assert watch.levels()[-1] == "response"
    assert watch.core.counts == {"conditions_of_unknown_node": 1}


def test_nodes_on_one_mast_count_as_one():
    def bound(site, sensors):
        return Watch(site).play(5, replace(HOVER, seen_by=sensors)).threats()[-1].packet.interval[0]

    one = bound(make_site(), ["cam3"])

    assert bound(make_site(ring_m=0.5), CAMERAS) == pytest.approx(one, abs=0.02)
    assert bound(make_site(), CAMERAS) > one + 0.1


def test_the_conservative_profile_is_later():
    creeper = Flyer((0, -250, 60), (0, 6, 0), sigma_mps=1)

    usual, wary = (
        Watch(make_site(profile=p)).play(25, creeper) for p in ("balanced", "conservative")
    )

    assert all(usual.first_s(level) < wary.first_s(level) for level in ("warning", "response"))


def test_a_merge_hands_over_the_level_and_an_end_is_reported_once():
    watch = Watch().play(3, replace(HOVER, id=7))

    watch.play(1, replace(HOVER, id=2), merged=[(7, 5), (5, 2)]).play(2)

    assert watch.changes(2) == [("response", 3)]
    assert [pair for m in watch.log for pair in m.merged] == [(track_name(7), track_name(2))]
    assert [subject for m in watch.log for subject in m.lost] == [track_name(2)]
    assert len(watch.core.cases) == 0


def test_cases_follow_their_tracks_when_the_order_changes():
    far = Flyer((900, 0, 60), id=2)

    watch = Watch().play(3, HOVER, far).play(3, far, HOVER)

    assert watch.levels(1) == ["warning", "response"] and watch.levels(2) == ["advisory"]


def test_a_broken_track_is_counted_and_harms_no_other():
    watch = Watch().play(1, Flyer((math.nan, 0, 0), id=2), HOVER)

    assert watch.levels(1) == ["warning"] and watch.levels(2) == []
    assert watch.core.counts["unusable_rows"] == 10


def test_a_clock_that_steps_does_not_stop_restatements():
    watch = Watch()
    times_s = [k / 10 + (0 if k < 20 else -86_400) for k in range(60)]

    sent = [watch.core.on_message(0, picture(watch.site, t, [HOVER])) for t in times_s]

    assert sum(map(len, sent[20:])) >= 3


def test_a_stray_is_an_advisory_with_a_direction_and_no_position():
    unknown, bird = (4, 0, 44.6, math.nan, [1 / 3] * 3, 1), (5, 0, 90, 10, (0.01, 0.98, 0.01), 0)

    watch = Watch().play(2.5, strays=[unknown, bird]).play(0.1)

    threats = watch.threats(None)
    assert len(threats) == 3 and {(t.level, t.packet) for t in threats} == {("advisory", None)}
    assert threats[-1].direction.elevation_deg is None
    assert "north-east of mic0 (bearing 045°) for 2 s" in threats[-1].reason
    assert [why for m in watch.log for _, why in m.explained] == ["A bird, seen by cam0."]
    assert threats[0].subject in watch.log[-1].lost


def test_a_stray_is_named_as_briefly_as_a_track():
    stray = (3 << 50 | 2**48 + 5, 1_798_885_257 * 10**9, 45, 10, [1 / 3] * 3, 1)

    assert Watch().play(1, strays=[stray]).threats(None)[0].subject == "S1798885257-0-5"


def test_it_asks_for_quick_pictures_just_before_a_level_rises_and_never_for_long():
    seen = Watch().play(30, Flyer((0, 350, 60), (0, -10, 0)))
    asked_s = [brink.until_ns / 1e9 - 0.15 for brink in seen.brinks]

    for _, rise_s in seen.changes()[1:]:
        assert any(0 < rise_s - at_s < 0.11 for at_s in asked_s)
    assert len(seen.changes()) == 3 and len(asked_s) < 15
