import numpy as np
import pytest

from tests import needs
from vedette.bench.tracking_association import CLUTTERED, jpda_tracks
from vedette.bench.tracking_flights import followed
from vedette.bench.tracking_peer import track
from vedette.bench.tracking_reference import nearest_target, reference_tracks
from vedette.bench.tracking_scenes import tracked_by
from vedette.bench.tracking_tables import Estimate, as_paths
from vedette.messages.sensing import blank_observations
from vedette.sim.scoring import score
from vedette.sim.simulation import simulate
from vedette.site.load import load_site
from vedette.site.sensor import Sensor
from vedette.tables.observations import read_observations
from vedette.tables.paths import read_truth


@pytest.mark.parametrize(("scene", "stated_m"), [("s-turn", 0.297), ("sound-only", 2.39)])
def test_the_reference_is_as_good_as_the_stated_one(scene, stated_m):
    folder = needs.data(f"scenes/{scene}")
    site, truth = load_site(folder / "site.yaml"), read_truth(folder / "truth.csv")
    rows = read_observations(folder / "observations.csv.gz", site).rows
    tracks = reference_tracks(site, rows, nearest_target(site, rows, truth), truth)
    assert score(tracks, truth, match_m=30).rmse_m == pytest.approx(stated_m, rel=0.02)


def test_the_stone_soup_peer_follows_a_real_flight_to_centimetres():
    folder = needs.data("camera-flights/flight1")
    site, truth = load_site(folder / "site.yaml"), read_truth(folder / "truth-in-view.csv")
    rows = read_observations(folder / "observations.csv", site).rows[:800]
    scored = score(track(site, rows), truth)
    assert scored.tracked > 0.05
    assert scored.rmse_m < 0.045


def test_the_jpda_peer_holds_its_targets_in_clutter():
    scene = simulate(CLUTTERED.model_copy(update={"duration_s": 3}))
    scored = score(jpda_tracks(scene), scene.truth)
    assert scored.tracked == 1
    assert scored.rmse_m < 2


def test_close_drones_in_clutter_are_followed_as_well_as_jpda_follows_them():
    scenes = [simulate(CLUTTERED, seed=seed) for seed in range(1, 11)]
    ours = [
        score(tracked_by(s.site, s.observations, "central"), s.truth, settle_s=5) for s in scenes
    ]
    assert np.mean([each.gospa_m for each in ours]) < 2.58  # JPDA's, which takes a minute to find


def test_a_radars_run_is_judged_from_its_fourth_report_and_by_horizontal_distance():
    def hovering(times_s, place_m):
        return [Estimate(round(t * 1e9), 0, np.array(place_m, float), 1.0) for t in times_s]

    radar = Sensor(id="r", kind="radar", position_m=(0, 0, 0), rate_hz=1)
    times_s = [1, 2, 3, 4, 7, 9, 11, 12, 13, 14, 15]
    rows = blank_observations(len(times_s))
    rows["time_ns"], rows["azimuth_deg"], rows["range_m"] = np.array(times_s) * 10**9, 90, 500
    rows["range_m"][5] = 650  # something else, so it does not join the two runs
    truth = as_paths(hovering([0, 20], (500, 0, 50)))
    tracks = as_paths(hovering([4.1, 14.1], (570, 0, 400)) + hovering([15.1], (580, 0, 50)))
    assert followed(radar, rows, tracks, truth).tolist() == [True, False, True, False]
