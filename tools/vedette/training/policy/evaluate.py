"""Flies a policy through episodes, and turns the tallies into figures."""

from collections.abc import Sequence

import numpy as np

from vedette.arrays import Records
from vedette.training.policy.env import FIRST_UNSEEN, Airspace
from vedette.training.policy.worlds import DURATION_S, World
from vedette.twin_controller.policy import Policy
from vedette.twin_controller.view import LOAD

# One episode's return varies by about 50 from flight to flight, so a gain of 5 needs thousands.
MANY_UNSEEN = range(FIRST_UNSEEN, FIRST_UNSEEN + 3600)
UNSEEN = MANY_UNSEEN[:100]
AT_ONCE = 200


def evaluate(
    policy: Policy,
    worlds: Sequence[World],
    episodes: Sequence[int] = UNSEEN,
    seed: int = 0,
    *,
    cloud: bool = False,
    hold: int = 1,
    unlimited: bool = False,
) -> Records:
    """A row of tallies for each episode, always under the nominal reward.

    With `unlimited`, detectors cost nothing and process every scan: a bound on any tasking.
    """
    random, tallies = np.random.default_rng([seed, 1]), []
    for first in range(0, len(episodes), AT_ONCE):
        env = Airspace(worlds, episodes[first : first + AT_ONCE], random, cloud=cloud)
        if unlimited:
            env.state.kinds[:, :, LOAD] *= 1e-9
        while not env.ended.all():
            env.step(policy(env.observe().views), hold)
        tallies.append(env.tallies)
    return np.concatenate(tallies)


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
