"""Flies a policy through episodes, and turns the tallies into figures."""

from collections.abc import Sequence

import numpy as np

from vedette.arrays import Records
from vedette.training.policy.env import FIRST_UNSEEN, Airspace
from vedette.training.policy.worlds import DURATION_S, World
from vedette.twin_controller.policy import Policy

UNSEEN = range(FIRST_UNSEEN, FIRST_UNSEEN + 100)


def evaluate(
    policy: Policy,
    worlds: Sequence[World],
    episodes: Sequence[int] = UNSEEN,
    seed: int = 0,
    *,
    cloud: bool = False,
    hold: int = 1,
) -> Records:
    """A row of tallies for each episode, always under the nominal reward."""
    env = Airspace(worlds, episodes, np.random.default_rng([seed, 1]), cloud=cloud)
    while not env.ended.all():
        env.step(policy(env.observe().views), hold)
    return env.tallies


def figures(tallies: Records) -> dict[str, float]:
    """Pooled over episodes. A frame is a tenth of a second of one intruder, or of an empty zone."""
    total = {name: float(tallies[name].sum()) for name in tallies.dtype.names or ()}
    wrong_s, right_s = total["missed_s"] + total["false_s"], total["drone_s"] - total["missed_s"]

    def ratio(part: float, whole: float) -> float:
        return part / whole if whole else float("nan")

    return {
        "accuracy_pct": 100 - 100 * ratio(wrong_s, total["drone_s"] + total["empty_s"]),
        "f1_pct": 100 * ratio(2 * right_s, 2 * right_s + wrong_s),
        "missed_pct": 100 * ratio(total["missed_s"], total["drone_s"]),
        "false_pct": 100 * ratio(total["false_s"], total["empty_s"]),
        "success_pct": 100 * ratio(total["success"], total["drones"]),
        "advice_s": ratio(total["wait_s"], total["drones"]),
        "compute_pct": 100 * total["compute_s"] / len(tallies) / DURATION_S,
        "return": total["reward"] / len(tallies),
    }


def verdict(tallies: Records, ruled: Records) -> str:
    """Over the same episodes. Returns vary so much that a higher mean alone shows nothing."""
    gains = tallies["reward"] - ruled["reward"]
    gain, margin = gains.mean(), 1.96 * gains.std() / np.sqrt(len(gains))
    word = "beats" if gain > margin else "falls short of" if gain < -margin else "ties with"
    return (
        f"{word} the rule's return on {len(gains)} unseen episodes: "
        f"{gain:+.1f}, with a 95% interval of {gain - margin:+.1f} to {gain + margin:+.1f}"
    )
