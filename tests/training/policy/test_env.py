import warnings

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

from tests.threat_assessor.pictures import make_site
from vedette.errors import InputError
from vedette.sim.simulation import simulate_setting
from vedette.training.policy import dynamics
from vedette.training.policy.env import WEIGHTS, Airspace
from vedette.training.policy.evaluate import evaluate, figures, verdict
from vedette.training.policy.interfaces import NodesEnv, SiteEnv, SiteVectorEnv
from vedette.training.policy.tables import tabulate
from vedette.training.policy.worlds import airspace, draw_episode, world_of, yard
from vedette.twin_controller.policy import Choice, Rule

WORLD, EPISODES = airspace(), range(18)


def test_gymnasium_accepts_it():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        (env := SiteEnv(WORLD)).action_space.seed(0)
        check_env(env, skip_render_check=True)


def test_pettingzoo_accepts_it():
    env = NodesEnv(yard(2))
    for agent in env.possible_agents:
        env.action_space(agent).seed(0)
    parallel_api_test(env, num_cycles=100)
    parallel_seed_test(lambda: NodesEnv(WORLD), num_cycles=20)


def test_the_vector_env_keeps_to_its_spaces_and_starts_again():
    env = SiteVectorEnv(2, WORLD)
    env.reset(seed=0)
    env.action_space.seed(0)
    action, ends = env.action_space.sample(), []
    for step in range(dynamics.STEPS + 2):
        views, _, _, truncated, _ = env.step(action)
        assert step % 20 or views in env.observation_space
        ends += [step] * truncated.sum()
    assert ends == [dynamics.STEPS - 1] * 2
    with pytest.raises(ValueError, match="levels"):
        env.step(action | {"levels": action["levels"] + 3})


def test_episodes_are_of_their_category_and_the_curriculum_starts_easy():
    for seed in range(27):
        scenario = draw_episode(WORLD, seed).setting.scenario
        drones = [target for target in scenario.targets if target.class_ == "drone"]
        least, most, path = [(1, 2, "loiter"), (1, 3, "straight"), (3, 5, "zigzag")][seed % 3]
        assert least <= len(drones) <= most
        assert {drone.path[-1].kind for drone in drones} == {path}
        easy = draw_episode(WORLD, seed, stage=0)
        assert (easy.category, easy.setting.scenario.weather[0].rain_mm_per_h) == (0, 0)


def test_its_sensors_find_what_the_simulators_do():
    episode = draw_episode(WORLD, 2)
    simulated, tables = simulate_setting(episode.setting, 2), tabulate(episode, 16)
    rows = simulated.observations.rows[simulated.true_target >= 0]
    expected = tables.chance.sum(axis=(0, 1)) * tables.sensors["rate_hz"]
    assert np.bincount(rows["sensor"], minlength=16) == pytest.approx(expected, rel=0.1, abs=40)


def test_compute_and_sensitivity_both_matter():
    starved, even, dull = (
        figures(evaluate(rule, [WORLD], EPISODES, hold=10))
        for rule in (Rule(spare=1), Rule(), Rule(levels=(0, 0, 0, 0)))
    )
    assert starved["compute_pct"] < 50 < even["compute_pct"] < 100.001
    assert even["missed_pct"] < min(starved["missed_pct"], dull["missed_pct"])


def test_unlimited_compute_bounds_the_misses():
    starved, free = (
        figures(evaluate(Rule(spare=0.9), [WORLD], EPISODES, hold=10, unlimited=unlimited))
        for unlimited in (False, True)
    )
    assert free["compute_pct"] < 0.01
    assert free["missed_pct"] < starved["missed_pct"]


def test_the_forecast_foretells_what_less_compute_loses():
    """Its slope, summed half way between two rules, is beside the gap between their returns."""
    episodes, foretold = range(45), 0
    env = Airspace([WORLD], episodes, np.random.default_rng(0))
    while not env.ended.all():
        views = env.observe().views
        tries = [Rule(spare=spare)(views) for spare in (0.5, 0.6)]
        own, other = env.forecast(Choice(*map(np.stack, zip(*tries, strict=True))))
        foretold += 10 * 1.3 * (other - own).sum() / len(episodes)
        env.step(tries[0], 13)
    full, least = (evaluate(Rule(spare=s), [WORLD], episodes, hold=30)["reward"] for s in (0, 1))
    assert 0.3 < foretold / (least - full).mean() < 2
    assert foretold < 0


@pytest.mark.parametrize("option", [1, 2, 3, 4])
def test_advising_at_every_step_is_paid_once_for_each_drone(option):
    env = Airspace([WORLD], range(9), np.random.default_rng(0), weights=(0, 1, 0, 0))
    paid = np.zeros(9, int)
    while not env.ended.all():
        choice = Rule()(env.observe().views)
        paid += env.step(choice._replace(response=np.full((9, 4), option)), 10) > 0
    assert paid.sum() > 0 and (paid <= env.tallies["drones"]).all()


def test_losing_and_finding_a_drone_again_earns_nothing():
    weights = (0, 0, 0, WEIGHTS[3]), (WEIGHTS[0], 0, 0, 0)
    for chosen, most in zip(weights, (3 * dynamics.CONFIRMED, dynamics.EARLY), strict=True):
        env, earned = Airspace([WORLD], range(9), np.random.default_rng(0), weights=chosen), 0
        for turn in range(300):
            rule = Rule(spare=1, levels=(0,) * 4) if turn // 5 % 2 else Rule()
            earned += env.step(rule(env.observe().views), 10).clip(0)
        assert (earned <= most * env.tallies["drones"] + 1e-9).all()
        assert earned.any()


def test_a_choice_from_the_cloud_arrives_one_or_two_steps_late():
    env = Airspace([WORLD], [0] * 30, np.random.default_rng(0), cloud=True)
    choice, arrived = Rule(levels=(0,) * 4)(env.observe().views), []
    for _ in range(3):
        env.step(choice)
        arrived.append((env.state.kinds[:, 0, 2, 0] == 0).mean())
    assert 0 == arrived[0] < arrived[1] < arrived[2] == 1


def test_it_takes_a_users_site():
    found = figures(evaluate(Rule(), [world_of(make_site())], range(3), hold=10))
    assert found["missed_pct"] < 20
    assert found["success_pct"] > 0
    with pytest.raises(InputError, match=r"site\.yaml: zones"):
        world_of(make_site(zones=()), source="site.yaml")


@pytest.mark.parametrize(("gain", "word"), [(4, "ties"), (20, "beats"), (-20, "falls short")])
def test_a_gain_within_its_interval_is_a_tie(gain, word):
    ruled, tallies = np.zeros((2, 100), dynamics.CLOCK)
    tallies["reward"] = gain + np.resize([50, -50], 100)
    assert verdict(tallies, ruled).startswith(word)
