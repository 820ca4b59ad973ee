"""How fast the environment steps, and how long a node takes to decide and to advise."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from vedette.bench.harness import Measure
from vedette.messages.picture import STRAY, SUPPORT, TRACK, Tracks, track_name
from vedette.messages.sensing import SensorState, SensorStatus
from vedette.messages.threat import StatePacket, Threat, Threats
from vedette.site.twin import Option
from vedette.training.policy.dynamics import STEPS
from vedette.training.policy.env import Airspace
from vedette.training.policy.worlds import airspace
from vedette.twin_controller.advice import Adviser
from vedette.twin_controller.mirror import Mirror
from vedette.twin_controller.policy import Policy, Rule
from vedette.twin_controller.tasking import Tasker

EPISODES, TRACKS = 64, 10


def environment() -> Measure:
    """Whole episodes, from drawing them to their last view."""
    random, warm = np.random.default_rng(0), Airspace([airspace()], [0], np.random.default_rng(0))
    warm.step(Rule()(warm.observe().views))
    started_s = time.process_time()
    env = Airspace([airspace()], range(EPISODES), random)
    choice = Rule()(env.observe().views)
    for _ in range(STEPS):
        env.step(choice)
        env.observe()
    rate = EPISODES * STEPS / (time.process_time() - started_s)
    return Measure.at_least("environment, four agents, on one core", rate, "steps/s", 90_000)


def node(policy: Policy) -> Iterator[Measure]:
    site = airspace().site
    options = (*site.twin.options, Option(name="E", delay_s=5, needs=("lead",)))
    site = site.model_copy(update={"twin": site.twin.model_copy(update={"options": options})})
    mirror, tasker, adviser = Mirror(site, "n0", 0), Tasker(site, "n0"), Adviser(site)
    mirror.picture, threats = _crowd(len(site.sensors))
    mirror.on_threats(0, threats)
    states = [SensorState(sensor_id=s.id, scanned_ns=0, load=0.5) for s in site.nodes[0].sensors]
    tasker.on_status(0, SensorStatus(sensors=states))
    tasker.use(policy)

    def advise() -> int:
        tracks = adviser.advise(0, mirror, adviser.review(0, mirror))
        return sum(len(track.options) for track in tracks)

    assert advise() == TRACKS * len(options)
    yield Measure.at_most("a decision, ten tracks", _ms(lambda: tasker.decide(0, mirror)), "ms", 1)
    yield Measure.at_most("five options on ten tracks", _ms(advise), "ms", 10)


def _ms(work: Callable[[], object], times: int = 300) -> float:
    started_s = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started_s) / times * 1000


def _crowd(sensors: int) -> tuple[Tracks, Threats]:
    random = np.random.default_rng(0)
    tracks, support = np.zeros(TRACKS, TRACK), np.zeros(TRACKS * sensors, SUPPORT)
    tracks["track_id"], tracks["class_probability"] = np.arange(TRACKS), 1 / 3
    tracks["state"][:, :6] = random.normal(0, (1000, 1000, 50, 15, 15, 1), (TRACKS, 6))
    tracks["covariance"] = np.eye(9) * 9
    support["track_row"], support["sensor"] = np.divmod(np.arange(len(support)), sensors)
    nowhere = dict.fromkeys(("position_m", "velocity_mps", "predicted_m"), (0, 0, 0))
    packet = StatePacket(time_ns=0, sigma_m=5, index=1, interval=(0.9, 1), **nowhere)
    same = {"level": "warning", "entry_s": 15, "reason": "", "sensor_ids": (), "packet": packet}
    threats = [Threat(subject=track_name(k), track_id=k, **same) for k in range(TRACKS)]
    picture = Tracks(time_ns=0, tracks=tracks, support=support, strays=np.zeros(0, STRAY))
    return picture, Threats(time_ns=0, threats=threats)
