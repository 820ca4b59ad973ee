"""Broadcast positions join and name what is sensed, and can neither fake a swarm nor hide one."""

import numpy as np
import pytest

from tests.estimator.sky import BEARING, line, observe
from vedette.messages.broadcasts import Broadcast, Broadcasters, Heard, identity_key
from vedette.messages.picture import Tracks
from vedette.messages.sensing import CLASSES, blank_observations
from vedette.sim import replay
from vedette.site.model import Site
from vedette.tables.observations import Recording, read_observations

S = 10**9
PLACE = ("east_m", "north_m", "up_m")
RADAR = (*BEARING, "range_m")
CAM_A, RID, CAM_B, LINK, RADAR_C = range(5)
INBOUND = line((-60, 330, 60), (4, -14, 0))


def make_site(friends=(), **tracking):
    def sensor(name, kind, *position_m):
        return {"id": name, "kind": kind, "position_m": position_m}

    a = [sensor("cam-a", "camera", -150, 0, 4), sensor("rid", "position", -150, 0, 4)]
    b = [sensor("cam-b", "camera", 150, 0, 4), sensor("link", "position", 150, 0, 4)]
    return Site(
        version=1,
        origin={"lat_deg": 52, "lon_deg": 4, "height_m": 43.6},
        zones=[{"name": "core", "centre_m": [0, 0], "radius_m": 100, "ceiling_m": 120}],
        nodes=[
            {"id": "a", "neighbours": ["b"], "sensors": a},
            {"id": "b", "neighbours": ["c"], "sensors": b},
            {"id": "c", "sensors": [sensor("radar", "radar", 0, -150, 4)]},
        ],
        threat={"friends": [{"identity": name} for name in friends]},
        tracking=tracking,
    )


SITE = make_site()


def sensed(path, span_s, *sensors):
    columns = {CAM_A: BEARING, CAM_B: BEARING, RADAR_C: RADAR}
    return [(observe(SITE, index, path, columns[index], span_s), "") for index in sensors]


def broadcast(identity, path, span_s, sensor=RID, seed=0, columns=PLACE, kind="drone"):
    rows = observe(SITE, sensor, path, columns, span_s, seed, noise=0.6)
    rows["class_index"], rows["confidence"] = CLASSES.index(kind), 0.95
    return rows, identity


def fix(identity, time_s, *place_m, sensor=RID):
    row = blank_observations(1)
    row["time_ns"], row["sensor"] = round(time_s * S), sensor
    for name, value in zip(PLACE, place_m, strict=False):
        row[name] = value
    return row, identity


def fly(*parts, site=SITE, heard=(), until_s=None, also=lambda _: None, **options):
    """The replay, with node c's pictures and what it was told of broadcasters."""
    rows = np.concatenate([part for part, _ in parts])
    names = np.concatenate([[name] * len(part) for part, name in parts])
    order = np.lexsort((rows["sensor"], rows["time_ns"]))
    identities = {at: str(name) for at, name in enumerate(names[order]) if name}
    pictures, rolls = [], []

    def watch(runner):
        also(runner)
        runner.tap(Tracks, lambda _, node, packet: node == "c" and pictures.append(packet))
        runner.tap(Broadcasters, lambda _, node, roll: node == "c" and rolls.append(roll))
        for time_s, one in heard:
            runner.inject(round(time_s * S), "a", Heard(broadcasts=[one]))

    until_ns = until_s and until_s * S
    recording = Recording(rows[order], identities)
    run = replay(site, recording, watch=watch, until_ns=until_ns, **options)
    return run, pictures, rolls


def names(run, from_s=0):
    return set(run.tracks.name[run.tracks.time_ns >= from_s * S])


def named(picture):
    """Each identity's positions."""
    places = dict(zip(picture.tracks["track_id"], picture.tracks["state"][:, :3], strict=True))
    return {claim.identity: places[claim.track_id] for claim in picture.claims}


def alerts(run, node_id="c"):
    """By id, without faults: these scenes leave sensors idle."""
    found = {}
    for change in run.alerts:
        if change.node_id == node_id and change.alert_id.startswith("A-"):
            found.setdefault(change.alert_id, []).append(change)
    return found


@pytest.mark.parametrize("fusion", ["relay", "rounds"])
@pytest.mark.parametrize(("sensed_s", "heard_s"), [(0, 0.4), (0, 3), (3, 0)])
def test_two_cameras_a_radar_and_remote_id_make_one_named_track(fusion, sensed_s, heard_s):
    seen = sensed(INBOUND, (sensed_s, 9), CAM_A, CAM_B, RADAR_C)
    run, pictures, _ = fly(*seen, broadcast("X", INBOUND, (heard_s, 9)), fusion=fusion)

    assert len(names(run, 1)) == 1
    assert np.linalg.norm(named(pictures[-1])["X"] - INBOUND(9)) < 3
    assert {RID, CAM_A, CAM_B, RADAR_C} == set(pictures[-1].support["sensor"])
    assert len({change.alert_id for change in run.alerts if change.level == "warning"}) == 1


def test_two_fixes_around_a_gap_are_one_track_that_does_not_jump():
    run, pictures, _ = fly(fix("A", 0, 0, 111, 50), fix("A", 1), fix("A", 3, 0, 122, 50), until_s=4)

    assert len(names(run)) == 1
    assert np.abs(run.tracks.position_m[:, :2] - (0, 118)).max() < 12
    assert abs(named(pictures[-1])["A"][1] - 125) < 4
    assert all("heard near" not in change.reason for change in run.alerts)


def test_a_drone_that_gives_no_position_is_heard_near_its_node_by_all():
    run, _, _ = fly(*[fix("SHY", time_s) for time_s in range(4)], until_s=29)

    assert not len(run.tracks.name)
    for node in SITE.nodes:
        [[raised, cleared]] = alerts(run, node.id).values()
        assert "drone is heard near node a" in raised.reason and "SHY" in raised.reason
        assert (raised.level, raised.track_id, cleared.level) == ("advisory", "", "cleared")
    assert len({change.alert_id for change in run.alerts}) == 1


def test_so_is_one_that_a_table_puts_at_zero_zero(tmp_path):
    lines = [f"{time_s},rid,0,0,0,TEST-A" for time_s in range(6)]
    path = tmp_path / "observations.csv"
    path.write_text("\n".join(["time_s,sensor_id,lat_deg,lon_deg,height_m,identity", *lines]))
    run = replay(SITE, read_observations(path, SITE))

    [[alert]] = alerts(run).values()
    assert "heard near node a" in alert.reason and not names(run)


def test_a_lone_bearing_is_shown_at_every_node():
    run, _, _ = fly(*sensed(INBOUND, (0, 4), CAM_A))

    assert len({change.alert_id for change in run.alerts}) == 1
    assert [change.node_id for change in run.alerts] == ["a", "b", "c"]


@pytest.mark.parametrize("later_s", [0, 0.5])
def test_two_links_give_one_drone_two_identities(later_s):
    hover = line((30, 0, 100), (0, 0, 0))
    both = broadcast("X", hover, (0, 6)), broadcast("mavlink-1", hover, (later_s, 6), LINK)
    run, pictures, _ = fly(*both)

    assert len(names(run, 0.3)) == 1 and named(pictures[-1]).keys() == {"X", "mavlink-1"}
    [[*_, last]] = alerts(run).values()
    assert last.level == "warning" and "inside core" in last.reason


def test_a_height_that_is_not_given_stays_unknown_and_may_be_under_the_ceiling():
    run, _, _ = fly(broadcast("X", line((30, 0, 500), (0, 0, 0)), (0, 15), columns=PLACE[:2]))

    assert run.tracks.sigma_m.min() > 90
    [[*_, last]] = alerts(run).values()
    assert last.level == "warning" and "height unknown" in last.reason


@pytest.mark.parametrize("told", [True, False], ids=["by the feed", "from a table"])
def test_an_address_gains_its_serial_and_keeps_its_track(told):
    here, there = line((0, 400, 50), (5, 0, 0)), line((500, 400, 50), (0, 0, 0))
    serial = Broadcast(sensor_id="rid", identity="A&B<1", placed=True, formerly="02:01")
    run, pictures, rolls = fly(
        broadcast("02:01", here, (0, 2)),
        broadcast("A&B<1", here, (2, 8), seed=1),
        broadcast("02:02", there, (0, 8)),
        heard=[(1.5, serial.model_copy(update={"pilot_m": (7, 8)}))] * told,
    )

    assert len(names(run)) == 2
    assert np.linalg.norm(named(pictures[-1])["A&B<1"] - here(7)) < 15
    if told:
        assert named(pictures[-1]).keys() == {"A&B<1", "02:02"}
        assert [one.pilot_m for one in rolls[-1].heard] == [(7, 8)]


@pytest.mark.parametrize("seed", range(3))
def test_identities_keep_their_tracks_through_a_meeting_and_side_by_side(seed):
    def bouncing(side):
        return lambda t: np.stack([side * (3 + 6 * np.abs(t - 6)), 300 + 0 * t, 50 + 0 * t], -1)

    paths = {"L": bouncing(-1), "R": bouncing(1)}
    paths |= {"P": line((0, 600, 50), (9, 0, 0)), "Q": line((0, 606, 50), (9, 0, 0))}
    parts = [
        broadcast(name, path, (0.2 * k, 13), seed=4 * seed + k)
        for k, (name, path) in enumerate(paths.items())
    ]
    run, pictures, _ = fly(*parts)

    assert len(names(run)) == 4
    assert len({(c.track_id, c.identity) for picture in pictures for c in picture.claims}) == 4
    assert named(pictures[-1])["L"][0] < -25 < 25 < named(pictures[-1])["R"][0]


@pytest.mark.parametrize("lasts_s", [1, 4], ids=["each heard once", "each heard four times"])
def test_a_flood_of_serials_is_one_notice_and_the_real_drone_still_warns(lasts_s):
    places_m = np.random.default_rng(0).uniform((-600, -600, 20), (600, 600, 110), (500, 3))
    flood = [
        broadcast(f"FAKE-{k}", line(place_m, (0, 0, 0)), (2 + k / 50, 1.9 + k / 50 + lasts_s))
        for k, place_m in enumerate(places_m)
    ]
    early = broadcast("EARLY", line((40, 0, 50), (0, 0, 0)), (0, 16))
    run, pictures, _ = fly(*sensed(INBOUND, (5, 16), CAM_A, RADAR_C), early, *flood)

    for node in SITE.nodes:
        found = [rows for rows in alerts(run, node.id).values() if rows[-1].level != "superseded"]
        [group] = [rows for rows in found if "Uncorroborated broadcasts" in rows[0].reason]
        [first] = [rows for rows in found if "EARLY" in rows[0].reason]
        [real] = [rows for rows in found if "radar" in rows[-1].reason and rows[-1].track_id]
        assert first[-1].level == "warning" and real[-1].level in ("warning", "response")
        assert len([rows for rows in found if rows[0].track_id]) == 2 and len(group) <= 2
    last = pictures[-1]
    assert np.linalg.norm(last.tracks["state"][:, :3] - INBOUND(16), axis=1).min() < 15
    assert max(len(picture.tracks) for picture in pictures) <= 194


def test_a_slow_flood_is_grouped_too_and_a_drone_after_it_has_its_own_alert():
    places_m = np.random.default_rng(0).uniform((-600, -600, 20), (600, 600, 110), (30, 3))
    flood = [fix(f"FAKE-{k}", 2 + k, *place_m) for k, place_m in enumerate(places_m)]
    run, _, _ = fly(*flood, broadcast("LATER", line((40, 0, 50), (0, 0, 0)), (55, 58)))

    *early, group, later = (rows[0].reason for rows in alerts(run).values())
    assert len(early) <= 16 and "Uncorroborated broadcasts" in group and "LATER" in later


def test_a_listed_serial_in_two_places_stops_being_a_friend():
    hover = line((20, 30, 60), (0, 0, 0))
    run, _, _ = fly(
        *sensed(hover, (0, 10), CAM_A, CAM_B),
        broadcast("OURS", hover, (0, 10)),
        broadcast("OURS", line((2020, 30, 60), (0, 0, 0)), (5.5, 10)),
        site=make_site(["OURS"]),
    )

    found = list(alerts(run).values())
    assert len(found) == 2 and all(rows[0].time_ns > 5.5 * S for rows in found)
    assert all("another track claims too" in rows[0].reason for rows in found)
    assert {rows[-1].level for rows in found} == {"advisory", "response"}


def test_an_identity_matches_the_list_however_its_accents_were_typed():
    assert identity_key("Mo\u0308we") == identity_key("M\u00d6WE")


def test_one_wild_fix_does_not_unmask_a_friend():
    hover = line((20, 30, 60), (0, 0, 0))
    parts = *sensed(hover, (0, 8), CAM_A, CAM_B), broadcast("OURS", hover, (0, 8))
    run, _, _ = fly(*parts, fix("OURS", 4.5, 700, 30, 60), site=make_site(["OURS"]))

    assert len(names(run, 1)) == 1 and not alerts(run)


@pytest.mark.parametrize("faked_s", [0, 4], ids=["before it comes", "while it is tracked"])
def test_a_friends_serial_placed_on_a_cameras_ray_hides_nothing(faked_s):
    intruder = np.array([20, 30, 60])
    on_ray = line(SITE.sensors[CAM_A].enu_m + 2 * (intruder - SITE.sensors[CAM_A].enu_m), (0, 0, 0))
    seen = sensed(line(intruder, (0, 0, 0)), (2, 12), CAM_A, CAM_B)
    run, pictures, _ = fly(
        *seen, broadcast("OURS", on_ray, (faked_s, 12)), site=make_site(["OURS"])
    )

    assert np.linalg.norm(pictures[-1].tracks["state"][:, :3] - intruder, axis=1).min() < 2
    [warned] = [rows for rows in alerts(run).values() if rows[-1].level in ("warning", "response")]
    assert (
        next(row for row in warned if row.level != "advisory").time_ns < 4.5 * S
    )  # it waits 2 s for a broadcast


def test_an_aircraft_beyond_a_cameras_range_does_not_take_its_bearing():
    drone = np.array([20, 300, 60])
    beyond_m = SITE.sensors[CAM_A].enu_m + 20 * (drone - SITE.sensors[CAM_A].enu_m)
    aircraft = broadcast("400000", line(beyond_m, (0, 0, 0)), (0, 4), LINK, kind="aircraft")
    run, pictures, _ = fly(aircraft, *sensed(line(drone, (0, 0, 0)), (0, 4), CAM_A))

    assert set(pictures[-1].support["sensor"]) == {LINK}
    [[stray]] = alerts(run).values()
    assert "No other sensor has it" in stray.reason


def test_far_aircraft_leave_room_for_a_near_one_and_for_drones():
    starts_m = np.random.default_rng(0).uniform((2e4, 2e4, 3e3), (2e5, 2e5, 1e4), (100, 3))
    far = [
        broadcast(f"{k:06X}", line(start_m, (230, 0, 0)), (k / 100, 6), LINK, kind="aircraft")
        for k, start_m in enumerate(starts_m)
    ]
    near = broadcast("NEAR", line((-400, 0, 100), (70, 0, 0)), (2, 6), LINK, kind="aircraft")
    run, pictures, _ = fly(*far, near, broadcast("DRONE", INBOUND, (2, 6)))

    assert len(names(run)) == 34 and {"NEAR", "DRONE"} <= named(pictures[-1]).keys()
    [[raised, *_]] = alerts(run).values()
    assert "DRONE" in raised.reason


@pytest.mark.parametrize("gap_s", [3, 7, 30])
def test_an_aircraft_that_is_seldom_heard_is_no_drone(gap_s):
    fixes = [fix("4CAAAE", at_s, 3000, 70 * at_s, 500) for at_s in range(1, 25, gap_s)]
    for row, _ in fixes:
        row["class_index"], row["confidence"] = CLASSES.index("aircraft"), 0.95
    run, pictures, _ = fly(*fixes, until_s=35)
    assert any(picture.claims for picture in pictures) and not alerts(run)


@pytest.mark.parametrize("friends", [(), ("X",)])
@pytest.mark.parametrize("gap_s", [0.99, 1.01, 1.08, 2.5])
def test_a_drone_that_announces_itself_is_never_only_a_possible_one(friends, gap_s):
    """The one label of its first broadcast has faded a little when the second is due."""
    for start_s in (0.005, 0.05, 0.095):
        fixes = [fix("X", start_s + k * gap_s, 40, 30, 60) for k in range(3)]
        for row, _ in fixes:
            row["class_index"], row["confidence"] = CLASSES.index("drone"), 0.948
        run, _, _ = fly(*fixes, site=make_site(friends), until_s=6)

        (changes,) = alerts(run, "a").values()
        assert all(change.reason.startswith("A drone ") for change in changes)


@pytest.mark.parametrize("friends", [(), ("OURS",)])
def test_an_unlisted_drone_in_a_zone_waits_only_to_see_if_it_is_part_of_a_flood(friends):
    hover = line((40, 30, 60), (0, 0, 0))
    run, _, _ = fly(broadcast("X", hover, (0, 4)), site=make_site(friends))

    [[first, *_]] = alerts(run).values()
    assert first.level == "warning" and first.time_ns - run.tracks.time_ns.min() < 1.2 * S


def test_a_friend_whose_serial_comes_after_its_position_wakes_nobody():
    hover, address = line((40, 30, 60), (0, 0, 0)), "02:1A:2B:3C:4D:5E"
    serial = Broadcast(sensor_id="rid", identity="OURS", placed=True, formerly=address)
    parts = broadcast(address, hover, (0, 1.5)), broadcast("OURS", hover, (2, 6), seed=1)
    run, _, _ = fly(*parts, heard=[(1.7, serial)], site=make_site(["OURS"]))

    assert {row.level for rows in alerts(run).values() for row in rows} == {"advisory"}
