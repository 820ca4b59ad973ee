"""Measures every node's tracks against the truth, at each multiple of 0.1 s that the truth covers.

Tracks and targets are matched one to one by the assignment that GOSPA uses, with p = 2 and
alpha = 2: Rahmathullah, García-Fernández and Svensson, "Generalized optimal sub-pattern
assignment metric" (2017).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.tables.paths import STEP_NS, Paths, read_tracks, read_truth

_ON_TIME_NS = SECOND_NS // 1000
_PAIRS_AT_ONCE = 200_000
_TRACK_GAP_NS = 1.5 * STEP_NS
_TRUTH_GAP_NS = (0.25 * SECOND_NS, 60 * SECOND_NS)  # the least and the most that is bridged


@dataclass(frozen=True)
class Measures:
    """Shares run from 0 to 1. None means that there was nothing to measure it on."""

    rmse_m: float | None
    tracked: float
    ghosts: float
    switches_per_min: float
    within_two_sigma: float | None
    gospa_m: float


@dataclass(frozen=True)
class Score(Measures):
    """Over all nodes together, and for each."""

    same_id: float
    scored_s: float
    targets: int
    nodes: dict[str, Measures]


class _Samples(NamedTuple):
    """Paths at whole steps, sorted by step."""

    step: Ints
    node: Ints
    name: Ints
    position_m: Array
    sigma_m: Array


class _Sums(NamedTuple):
    """One node's totals, which add up across nodes."""

    nodes: float
    matched: float
    squared_error_m2: float
    ghosts: float
    switches: float
    with_sigma: float
    within_two_sigma: float
    gospa_m: float


def score(
    tracks: Paths | Path | str,
    truth: Paths | Path | str,
    *,
    match_m: float = 10,
    settle_s: float = 2,
    nodes: Sequence[str] = (),
) -> Score:
    """`settle_s` counts from the truth's start. `nodes` adds nodes that may have no rows at all."""
    tracks = tracks if isinstance(tracks, Paths) else read_tracks(tracks)
    truth = truth if isinstance(truth, Paths) else read_truth(truth)
    targets, believed = _sample(truth, None), _sample(tracks, _TRACK_GAP_NS)
    steps, moment, present = np.unique(targets.step, return_inverse=True, return_counts=True)
    start_ns = truth.time_ns.min(initial=2**62) + round(settle_s * SECOND_NS)
    settled = steps * STEP_NS >= start_ns
    if not settled.any():
        source = truth.tally.source or "the truth"
        raise InputError(f"{source}: nothing to score after the first {settle_s:g} s")
    scored = settled[moment]
    unseen = _in_a_gap(targets, steps)

    def measures(sums: _Sums) -> Measures:
        return Measures(
            rmse_m=(sums.squared_error_m2 / sums.matched) ** 0.5 if sums.matched else None,
            tracked=sums.matched / sums.nodes / int(scored.sum()),
            ghosts=sums.ghosts / sums.nodes / len(scored),
            switches_per_min=sums.switches / sums.nodes / (scored_s / 60),
            within_two_sigma=sums.within_two_sigma / sums.with_sigma if sums.with_sigma else None,
            gospa_m=sums.gospa_m / sums.nodes / int(settled.sum()),
        )

    scored_s = int(settled.sum()) * STEP_NS / SECOND_NS
    node_index = {node_id: index for index, node_id in enumerate(tracks.nodes)}
    named = [node_id for node_id in tracks.nodes if node_id or len(tracks.time_ns)]
    covered = np.isin(believed.step, steps)
    by_node: dict[str, _Sums] = {}
    agreed, first_ids = scored.copy(), None
    for node_id in [""] if named == [""] else list(dict.fromkeys([*named, *nodes])) or [""]:
        chosen = covered & (believed.node == node_index.get(node_id, -1))
        own = _Samples(*(column[chosen] for column in believed))
        own_moment = np.searchsorted(steps, own.step)
        track_of = _match(targets.position_m, present, own.position_m, own_moment, match_m)
        hit = track_of >= 0
        rows = track_of[hit]
        error_m = np.linalg.norm(own.position_m[rows] - targets.position_m[hit], axis=1)
        matched = np.bincount(moment[hit], minlength=len(steps))
        # A track may be following a target that the truth has lost for now.
        false = np.maximum(np.bincount(own_moment, minlength=len(steps)) - matched - unseen, 0)
        squared_m2 = np.bincount(moment[hit], error_m**2, len(steps))
        gospa_m = np.sqrt(squared_m2 + match_m**2 / 2 * (present - matched + false))

        ids = np.full(len(hit), -1)
        ids[hit] = own.name[rows]
        first_ids = ids if first_ids is None else first_ids
        agreed &= hit & (ids == first_ids)
        error_m, sigma_m = error_m[scored[hit]], own.sigma_m[rows][scored[hit]]
        by_node[node_id] = _Sums(
            nodes=1,
            matched=len(error_m),
            squared_error_m2=float(np.sum(error_m**2)),
            ghosts=int(false.sum()),
            switches=_switches(targets.name[hit & scored], ids[hit & scored]),
            with_sigma=int(np.sum(~np.isnan(sigma_m))),
            within_two_sigma=int(np.sum(error_m <= 2 * sigma_m)),
            gospa_m=float(gospa_m[settled].sum()),
        )
    return Score(
        **vars(measures(_Sums(*map(sum, zip(*by_node.values(), strict=True))))),
        same_id=float(agreed.sum() / scored.sum()),
        scored_s=scored_s,
        targets=len(np.unique(targets.name)),
        nodes={node_id: measures(sums) for node_id, sums in by_node.items()},
    )


def _sample(paths: Paths, gap_ns: float | None) -> _Samples:
    """Interpolates between rows up to `gap_ns` apart; if None, 1.5 times each path's usual step."""
    order = np.lexsort((paths.time_ns, paths.name, paths.node))
    time_ns, node, name = paths.time_ns[order], paths.node[order], paths.name[order]
    values = np.column_stack([paths.position_m, paths.sigma_m])[order]
    path = np.cumsum(np.diff(node, prepend=0) | np.diff(name, prepend=0) != 0)
    apart_ns = np.diff(time_ns, append=time_ns[-1:])
    joined = (np.diff(path, append=-1) == 0) & (apart_ns > 0)
    joined &= apart_ns <= (_usual_gap_ns(apart_ns, path, joined) if gap_ns is None else gap_ns)

    # A joined row gives the steps from its time up to the next row's.
    first = -(-time_ns // STEP_NS)
    counts = np.where(joined, -(-(time_ns + apart_ns) // STEP_NS) - first, 0)
    row = np.repeat(np.arange(len(order)), counts)
    step = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    share = ((step * STEP_NS - time_ns[row]) / apart_ns[row])[:, None]
    between = np.where(share, values[row] + share * (values[row + 1] - values[row]), values[row])

    # The rows at either end of a run count too, if they fall on a step.
    nearest = (time_ns + STEP_NS // 2) // STEP_NS
    off_ns = time_ns - nearest * STEP_NS
    ends = np.flatnonzero(np.where(off_ns > 0, ~np.roll(joined, 1), ~joined))
    ends = ends[abs(off_ns[ends]) <= _ON_TIME_NS]
    row, step = np.append(row, ends), np.append(step, nearest[ends])
    by_step = np.lexsort((row, step))
    row, step, sampled = row[by_step], step[by_step], np.vstack([between, values[ends]])[by_step]
    return _Samples(step, node[row], name[row], sampled[:, :3], sampled[:, 3])


def _usual_gap_ns(apart_ns: Ints, path: Ints, joined: NDArray[np.bool_]) -> Array:
    usual_ns = np.zeros(len(path) + 2)
    paths, starts = np.unique(path[joined], return_index=True)
    for index, part in zip(paths, np.split(apart_ns[joined], starts[1:]), strict=False):
        # Flight logs come at uneven times, so the median alone would make gaps of half of them.
        median_ns, long_ns = np.percentile(part, [50, 90], method="lower")
        usual_ns[index] = min(long_ns, 2 * median_ns)
    gap_ns: Array = np.clip(1.5 * usual_ns[path], *_TRUTH_GAP_NS)
    return gap_ns


def _in_a_gap(targets: _Samples, steps: Ints) -> Ints:
    """At each step, how many targets have been seen and will be again, but are not now."""
    _, first = np.unique(targets.name, return_index=True)
    _, last = np.unique(targets.name[::-1], return_index=True)
    begun = np.searchsorted(np.sort(targets.step[first]), steps, "right")
    ended = np.searchsorted(np.sort(targets.step[::-1][last]), steps, "left")
    return begun - ended - np.unique(targets.step, return_counts=True)[1]


def _match(targets_m: Array, present: Ints, tracks_m: Array, moment: Ints, match_m: float) -> Ints:
    """For each target at each moment, the row of its track, or -1."""
    held = np.bincount(moment, minlength=len(present))
    first_target, first_track = np.cumsum(present) - present, np.cumsum(held) - held
    track_of = np.full(len(targets_m), -1)
    for targets, tracks in np.unique(np.c_[present, held][held > 0], axis=0).tolist():
        alike = np.flatnonzero((present == targets) & (held == tracks))
        for some in np.array_split(alike, len(alike) * targets * tracks // _PAIRS_AT_ONCE + 1):
            target, first = first_target[some, None] + np.arange(targets), first_track[some, None]
            miss_m = targets_m[target][:, :, None] - tracks_m[first + np.arange(tracks)][:, None]
            chosen = _assign(np.einsum("...k,...k", miss_m, miss_m), match_m**2)
            track_of[target] = np.where(chosen >= 0, first + chosen, -1)
    return track_of


def _assign(cost: Array, most: float) -> Ints:
    """By moment and target, a track or -1. The nearest are the best, unless two share one."""
    chosen = np.where(cost.min(axis=2) <= most, cost.argmin(axis=2), -1)
    ordered = np.sort(chosen)
    for at in np.flatnonzero(((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)).any(axis=1)):
        from scipy.optimize import linear_sum_assignment  # takes longer than most scoring

        rows, columns = linear_sum_assignment(np.minimum(cost[at], most))
        chosen[at] = -1
        chosen[at, rows] = np.where(cost[at, rows, columns] <= most, columns, -1)
    return chosen


def _switches(target: Ints, track: Ints) -> int:
    order = np.argsort(target, kind="stable")
    return int(np.sum((np.diff(target[order]) == 0) & (np.diff(track[order]) != 0)))
