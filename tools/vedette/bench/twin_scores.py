"""Figures with intervals, from the tallies of several seeds on the same episodes."""

from collections.abc import Sequence

import numpy as np

from vedette.arrays import Array, Records
from vedette.training.policy.evaluate import figures

HEADINGS = {
    "accuracy_pct": "accuracy %",
    "f1_pct": "F1 %",
    "missed_pct": "missed %",
    "false_pct": "false %",
    "success_pct": "success %",
    "advice_s": "to advice s",
    "compute_pct": "compute %",
    "return": "return",
}
BRIEF = ("missed_pct", "false_pct", "advice_s", "compute_pct", "return")
RESAMPLES = 400


def resampled(runs: Sequence[Records]) -> dict[str, Array]:
    """A bootstrap over seeds and episodes. Every call draws the same episodes, so calls pair up."""
    tallies, episodes, seeds = np.stack(runs), np.random.default_rng(0), np.random.default_rng(1)
    drawn = []
    for _ in range(RESAMPLES):
        rows = seeds.integers(len(runs), size=len(runs))
        columns = episodes.integers(tallies.shape[1], size=tallies.shape[1])
        drawn.append(figures(tallies[np.ix_(rows, columns)].ravel()))
    return {name: np.array([each[name] for each in drawn]) for name in HEADINGS}


def with_interval(value: float, drawn: Array) -> str:
    low, high = np.nanpercentile(drawn, (2.5, 97.5))
    places = 2 if abs(high) < 10 > abs(low) else 1
    return f"{value:.{places}f} ({low:.{places}f} to {high:.{places}f})"


def cells(runs: Sequence[Records], names: Sequence[str] = tuple(HEADINGS)) -> list[str]:
    pooled, drawn = figures(np.concatenate(runs)), resampled(runs)
    return [with_interval(pooled[name], drawn[name]) for name in names]


def gain(runs: Sequence[Records], baseline: Sequence[Records], name: str = "return") -> str:
    """Over a baseline, episode by episode."""
    value = figures(np.concatenate(runs))[name] - figures(np.concatenate(baseline))[name]
    return with_interval(value, resampled(runs)[name] - resampled(baseline)[name])
