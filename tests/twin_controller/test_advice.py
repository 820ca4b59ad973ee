import numpy as np
import pytest

from tests.threat_assessor.pictures import Flyer
from tests.twin_controller.scenes import OPTIONS, Node, twin_site
from vedette import wire
from vedette.messages.alerts import AlertView
from vedette.messages.sensing import Conditions
from vedette.messages.twin import MAX_ADVISED, Advice, Decision
from vedette.site.twin import Option
from vedette.twin_controller import advice
from vedette.twin_controller.lookahead import START_STEP_S, TURN_MPS, in_time

INBOUND = Flyer((0, 400, 50), (0, -15, 0))  # enters at 20 s
HOVERING = Flyer((0, 50, 50))


def latest(node, index=0):
    return node.sent(Advice)[-1].tracks[index]


def by_name(track):
    return {estimate.option: estimate for estimate in track.options}


def test_options_are_ranked_and_one_that_needs_a_lead_runs_out():
    node = Node(twin_site(options=OPTIONS)).play(6, INBOUND)
    early, at_s = latest(node), node.sent(Advice)[-1].time_ns / 1e9
    assert [e.option for e in early.options] == [
        "clear the yard",
        "call security",
        "hold departures",
    ]
    assert all(e.advised for e in early.options)
    assert early.confidence > 0.7
    assert 10.5 < at_s + early.options[0].time_left_s < 12  # doubt takes a little off 20 - 8
    assert early.options[1].time_left_s is None
    assert wire.decode(wire.encode(node.log[-1])) == node.log[-1]

    late = latest(node.play(9, INBOUND)).options[-1]
    assert (late.option, late.advised, late.time_left_s) == ("clear the yard", False, 0)
    assert late.success < 0.1


def test_advice_is_repeated_each_second_and_withdrawn_when_the_track_ends():
    node = Node(twin_site(options=OPTIONS)).play(10, HOVERING)
    assert 9 <= len(node.sent(Advice)) <= 12
    assert node.play(1).sent(Advice)[-1].tracks == ()
    assert node.twin.next_timer_ns() is None


def test_a_track_that_only_passes_gets_none_and_sets_no_timer():
    node = Node(twin_site(options=OPTIONS)).play(5, Flyer((500, 0, 50), (0, 15, 0)))
    assert (node.log, node.twin.next_timer_ns()) == ([], None)


@pytest.mark.parametrize("stopped", ["pictures", "assess"])
def test_withheld_when_a_service_stops(stopped):
    node = Node(twin_site(options=OPTIONS)).play(4, HOVERING)
    assert latest(node).options
    track = latest(node.play(3.2, HOVERING, **{stopped: False}))
    assert (track.withheld, track.options) == (advice.STALE, ())
    assert node.play(31, HOVERING, **{stopped: False}).twin.next_timer_ns() is None


def test_withheld_from_a_coasting_track():
    node = Node(twin_site(options=OPTIONS)).play(4, HOVERING)
    node.play(0.2, HOVERING, edit=lambda tracks: tracks["seen_ns"].fill(0))
    assert latest(node).withheld == advice.UNSEEN


@pytest.mark.parametrize(
    ("at_m", "v_mps", "near"),
    [
        ((0, 700, 300), (60, 0, 0), True),
        ((0, 3000, 300), (0, -60, 0), True),
        ((0, 3000, 300), (0, 60, 0), False),
        ((0, 0, 9000), (0, 200, 0), False),
    ],
)
def test_withheld_near_a_crewed_aircraft(at_m, v_mps, near):
    def label(tracks):
        tracks["class_probability"][1] = 0.03, 0.02, 0.95

    node = Node(twin_site(options=OPTIONS)).play(3, HOVERING, Flyer(at_m, v_mps, id=2), edit=label)
    assert latest(node).withheld == (advice.AIRCRAFT_NEAR if near else "")
    assert bool(latest(node).options) != near


def test_withheld_once_a_track_proves_friendly():
    site = twin_site({"friends": [{"identity": "OURS"}]}, options=OPTIONS)
    node = Node(site).play(5, HOVERING)
    assert latest(node).options
    friend = Flyer(HOVERING.at_m, claims="OURS", seen_by=(*HOVERING.seen_by, "rid1"))
    track = latest(node.play(1, friend))
    assert "OURS" in track.withheld
    assert track.options == ()


@pytest.mark.parametrize("verdict", ["friendly", "false_alarm"])
def test_withheld_while_a_persons_mark_stands(verdict):
    node = Node(twin_site(options=OPTIONS)).play(3, HOVERING)
    [standing] = node.twin.mirror.warnings.values()
    alert = {"alert_id": "A", "fault": False, "opened_ns": 0, "threat": standing.threat}
    node.give(AlertView(level="cleared", status="cleared", verdict=verdict, **alert))
    for seconds in (0.1, 3):
        track = latest(node.play(seconds, HOVERING))
        assert ("marked" in track.withheld, track.options) == (True, ())
    node.give(AlertView(level="response", status="open", verdict="hostile", **alert))
    assert latest(node.play(0.1, HOVERING)).options


def test_withheld_under_the_confidence_gate():
    def doubt(tracks):
        tracks["class_probability"] = 0.38, 0.6, 0.02

    track = latest(Node(twin_site(options=OPTIONS)).play(4, HOVERING, edit=doubt))
    assert track.withheld == advice.UNSURE
    assert 0.5 < track.confidence < 0.7


def test_each_need_and_gate_is_applied_and_named():
    options = [
        *({"name": need, "needs": [need]} for need in ("radio", "light", "calm")),
        {"name": "weak", "success": 0.59},
        {"name": "enough", "success": 0.6},
        {"name": "short", "reach_m": 150},
        {"name": "elsewhere", "reach_m": 150, "centre_m": [2000, 0]},
    ]
    node = Node(twin_site(options=options)).play(5, INBOUND)
    assert {e.option for e in latest(node).options if e.advised} == {"light", "calm", "enough"}
    node.give(Conditions(origin="n1", time_ns=0, wind_mps=15, light_lux=1))
    estimates = by_name(latest(node.play(1, INBOUND)))
    assert [name for name, e in estimates.items() if e.advised] == ["enough"]
    for name, word in {"light": "dark", "calm": "windy", "short": "in reach in 1"}.items():
        assert word in estimates[name].note


def test_an_option_that_was_taken_is_busy_for_its_time():
    node = Node(twin_site(options=OPTIONS)).play(3, HOVERING)
    taken = {"advice": latest(node), "option": "call security", "by": "gate"}
    node.give(Decision(origin="n2", time_ns=node.now_ns, **taken))
    assert "in use" in by_name(latest(node.play(0.1, HOVERING)))["call security"].note
    assert by_name(latest(node.play(61, HOVERING)))["call security"].advised


def test_of_a_crowd_the_most_urgent_are_advised_on():
    crowd = [Flyer((k, 300, 50), (0, -15, 0), id=k + 2) for k in range(MAX_ADVISED + 5)]
    node = Node(twin_site(options=OPTIONS)).play(4, *crowd, HOVERING)
    assert len(node.sent(Advice)[-1].tracks) == MAX_ADVISED
    assert latest(node).track_id == HOVERING.id
    assert node.twin.counts["warnings_past_the_limit"]


def test_a_track_that_is_not_numbers_gets_no_advice():
    node = Node(twin_site(options=OPTIONS)).play(3, HOVERING)
    node.play(1.1, HOVERING, edit=lambda tracks: tracks["covariance"].fill(np.nan))
    assert latest(node).withheld


@pytest.mark.parametrize("seed", range(5))
def test_the_look_ahead_agrees_with_many_flights(seed):
    random = np.random.default_rng(seed)
    motion = np.array([[0, 400, 50, *random.normal((0, -15), 2), 0]])
    root = random.normal(size=(9, 9)) * np.array([15, 15, 5, 1, 1, 1, 0, 0, 0])[:, None] / 3
    option = Option(name="x", reach_m=150, delay_s=4)
    shares = in_time(motion, (root @ root.T)[None], np.array([20.0]), [option])[0, 0]

    flights = motion + (random.normal(size=(20_000, 9)) @ root.T)[:, :6]
    flights[:, 3:] += random.normal(0, TURN_MPS, (20_000, 3))
    for start in range(0, len(shares), 6):
        then_m = flights[:, :2] + flights[:, 3:5] * (start * START_STEP_S + 4)
        assert shares[start] == pytest.approx((np.hypot(*then_m.T) < 150).mean(), abs=0.11)
    assert shares.max() > 0.5
