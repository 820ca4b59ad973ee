"""Tunes the rule by grid search, one setting at a time, twice round.

A few hard episodes hold most misses, so a small sample would choose by chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

from vedette.training.policy.evaluate import evaluate
from vedette.training.policy.worlds import World
from vedette.twin_controller.policy import Rule

EPISODES = range(900)
HOLD = 20  # its tasking changes only with the light, so it need not be asked at every step
WEIGHTS = (0.01, 0.05, 0.2, 1)


def _grids() -> Iterator[tuple[str, int | None, Sequence[Any]]]:
    """A setting, which of its entries, and the values to try."""
    for name, values in (("levels", range(3)), ("weights", WEIGHTS)):
        yield from ((name, kind, values) for kind in range(4))
    yield "dark_camera", None, (0.05, 1, 20)
    yield "spare", None, (0, 0.1, 0.3)
    yield "preferred", None, [(1, *rest) for rest in permutations((2, 3, 4))]  # A is worth most


def _changed(rule: Rule, name: str, kind: int | None, value: Any) -> Rule:
    if kind is not None:
        value = tuple(value if at == kind else was for at, was in enumerate(getattr(rule, name)))
    return replace(rule, **{name: value})


def tune_rule(worlds: Sequence[World], episodes: Sequence[int] = EPISODES) -> Rule:
    @cache
    def score(rule: Rule) -> float:
        return float(evaluate(rule, worlds, episodes, hold=HOLD)["reward"].mean())

    best = Rule()
    for name, kind, values in [*_grids()] * 2:
        best = max([best, *(_changed(best, name, kind, value) for value in values)], key=score)
    return best
