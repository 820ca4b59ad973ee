from vedette.bench.twin_loop import fly
from vedette.sim.flight_plans import Target
from vedette.training.policy.worlds import airspace, draw_episode
from vedette.twin_controller.policy import Rule


def test_tasking_changes_what_the_real_services_find():
    episode = draw_episode(airspace(2), 0, stage=0)
    faint = Target(id="d", from_m=(1600, 0, 200), rcs_m2=0.02, radio_duty=0, path={"kind": "hover"})
    scenario = episode.setting.scenario.model_copy(update={"targets": (faint,), "duration_s": 30})
    episode = episode._replace(setting=episode.setting._replace(scenario=scenario))
    tuned, starved = (
        fly(episode, rule, 30)[0] for rule in (Rule(), Rule(spare=1, levels=(0,) * 4))
    )
    assert starved["compute_s"] < 0.7 * tuned["compute_s"] < 0.7 * 32
    assert tuned["missed_s"] + 5 < starved["missed_s"]
    assert tuned["wait_s"] < 10
