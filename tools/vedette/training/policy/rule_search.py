"""Tunes the rule by grid search: over all splits, then all levels, and so on, twice round."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations, product
from typing import Any

from vedette.training.policy.evaluate import evaluate
from vedette.training.policy.worlds import World
from vedette.twin_controller.policy import Rule

EPISODES = range(72)
HOLD = 10  # its tasking changes only with the light, so it need not be asked at every step


def _grids() -> Iterator[tuple[str, list[Any]]]:
    yield "levels", list(product(range(3), repeat=4))
    weights = product((0.01, 0.2, 1), repeat=4)
    yield "weights", [each for each in weights if max(each) == 1]
    yield "dark_camera", [0.01, 0.2, 1]
    yield "spare", [0, 0.1, 0.3, 0.6]
    yield "preferred", list(permutations((1, 2, 3, 4)))


def tune_rule(
    worlds: Sequence[World],
    episodes: Sequence[int] = EPISODES,
    on_try: Callable[[], object] = lambda: None,
) -> Rule:
    @cache
    def score(rule: Rule) -> float:
        on_try()
        return float(evaluate(rule, worlds, episodes, hold=HOLD)["reward"].mean())

    best = Rule((1, 1, 1, 1), 1, 0, (1, 1, 1, 1), (1, 2, 3, 4))
    for name, values in [*_grids()] * 2:
        best = max([best, *(replace(best, **{name: value}) for value in values)], key=score)
    return best
