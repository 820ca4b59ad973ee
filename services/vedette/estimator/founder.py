"""Turns the search's choices into starts: new tracks, revived ones, and repaired ghosts."""

import math
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.estimator.bank import LOOK, UNKNOWN
from vedette.estimator.checkpoints import from_guess
from vedette.estimator.choose import CHOSEN, search
from vedette.estimator.propose import MAX_GUESSES
from vedette.estimator.strands import MAX_STRANDS, STRAND
from vedette.estimator.track_list import Lost, TrackList
from vedette.estimator.triangulate import GUESS, Pool
from vedette.estimator.upkeep import COAST_SCANS
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import GENERATION_BITS, SEED, START
from vedette.messages.picture import make_track_id

LAST_GENERATION = 2**GENERATION_BITS - 1
REVIVE_S = 10.0
STARVED_S = 0.3
NAMED_REACH = 10.0  # with the same identity, it may be found this many times farther off


class Finding(NamedTuple):
    starts: Records
    seeds: Records
    ghosts: tuple[int, ...] = ()


class Founder:
    def __init__(self, tracks: TrackList) -> None:
        self._tracks, self._serial = tracks, 0
        self._nobody = np.zeros(len(tracks.bank.tracks))
        self._pool = Pool(
            np.zeros(MAX_STRANDS, STRAND),
            np.zeros((MAX_STRANDS, 2), LOOK),
            np.zeros(MAX_GUESSES, GUESS),
        )
        self.effort = 0  # the size of the last search, so that big ones can be spaced out

    def births(self, now_ns: int) -> Finding | None:
        """New targets that one of this node's sensors sees."""
        chosen = [
            at
            for at in self._choose(self._nobody, False)
            if self._pool.guesses["twin"][at] < 0 and self._has_own_chain(at)
        ]
        if not chosen:
            return None
        return self._found(chosen, self._revivals(chosen, self._tracks.seconds(now_ns)), now_ns)

    def repairs(self, suspects: Array, now_ns: int) -> Finding | None:
        """Better ways to share out the suspects' rays. An id goes to the nearest new place."""
        tracks, guesses, owners = self._tracks, self._pool.guesses, self._pool.strands["owner"]
        chosen = self._choose(suspects, True)
        moves = []
        for at in chosen:
            sources = set(owners[self._keys(at)].tolist())
            if guesses["twin"][at] < 0 and len(sources) > 1 and self._improves(at, sources):
                moves.append(at)
        if not moves:
            return None
        standing = {int(guesses["twin"][at]) for at in chosen}
        taken = np.concatenate([owners[self._keys(at)] for at in moves])
        displaced = [
            tracks.as_lost(row, tracks.seconds(now_ns))
            for row, lost in zip(*np.unique(taken[taken >= 0], return_counts=True), strict=True)
            if row not in standing and 2 * lost >= tracks.bank.tracks["precise"][row]
        ]
        heirs = self._pair(moves, displaced, math.inf)
        ghosts = tuple(old.label for old in displaced if old.label not in _labels(heirs))
        return self._found(moves, heirs, now_ns)._replace(ghosts=ghosts)

    def from_fix(
        self, now_ns: int, time_ns: int, channel: int, x: Array, sigmas: Array, had: set[int]
    ) -> Records:
        """The start of a track from one broadcast, whose identity `had` these labels before."""
        tracks, guess, start = self._tracks, self._pool.guesses[0], np.zeros(1, START)
        guess["x"], guess["P"] = x, np.diag(sigmas**2)
        guess["time_s"] = guess["newest_s"] = tracks.seconds(time_ns)
        now_s = tracks.seconds(now_ns)
        lost = [o for o in (tracks.lost if had else ()) if o.label in had]
        heirs = self._pair([0], [o for o in lost if self._revivable(o, now_s)], NAMED_REACH)
        self._write(0, heirs.get(0), tracks.bank.channels["period_s"][channel], now_ns, start)
        return start

    def _choose(self, suspects: Array, repair: bool) -> list[int]:
        strands, count, chosen = search(self._tracks.bank, self._pool, suspects, repair)
        self.effort = strands + count
        if not chosen:
            return []
        guesses = self._pool.guesses[:count]
        found = np.flatnonzero((guesses["verdict"] == CHOSEN) & (guesses["incumbent"] < 0))
        return [int(at) for at in found]

    def _improves(self, at: int, sources: set[int]) -> bool:
        """A guess from one track's rays and loose chains must beat that track, over all sensors."""
        guesses, rows = self._pool.guesses[: at + 1], sources - {UNKNOWN}
        rivals = guesses["score"][guesses["incumbent"] == min(rows)]
        return len(rows) > 1 or not (rivals > guesses["score"][at]).any()

    def _keys(self, at: int) -> Records:
        guess = self._pool.guesses[at]
        keys: Records = guess["members"][: guess["count"]][guess["key"][: guess["count"]] > 0]
        return keys

    def _has_own_chain(self, at: int) -> bool:
        keys = self._pool.strands[self._keys(at)]
        return bool(self._tracks.bank.channels["own"][keys["channel"][keys["label"] < 0]].any())

    def _revivals(self, chosen: list[int], now_s: float) -> dict[int, Lost]:
        """A target that shook off its track, or hid for a moment, gets its id back."""
        tracks, bank = self._tracks, self._tracks.bank
        starved_s = STARVED_S + 2.5 * bank.channels["period_s"][self._pool.strands["channel"]]
        limit_s = now_s - min(starved_s[self._keys(at)].max() for at in chosen)
        lost = [old for old in tracks.lost if self._revivable(old, now_s)]
        starved = tracks.rows[bank.tracks["fixed_s"][tracks.rows] < limit_s]
        return self._pair(chosen, lost + [tracks.as_lost(row, now_s) for row in starved], 1.0)

    def _revivable(self, old: Lost, now_s: float) -> bool:
        roster = self._tracks.roster
        return (
            old.label >> GENERATION_BITS not in roster.by_id
            and roster.row(old.label + 1) == UNKNOWN
            and old.fixed_s > now_s - REVIVE_S
        )

    def _pair(self, chosen: list[int], olds: list[Lost], reach: float) -> dict[int, Lost]:
        """Pairs guesses with old tracks, nearest first, out to `reach` times a plausible miss."""
        misses = sorted(
            (_miss(self._pool.guesses[at], old), at, index)
            for at in chosen
            for index, old in enumerate(olds)
            if old.label & LAST_GENERATION != LAST_GENERATION
        )
        heirs: dict[int, Lost] = {}
        for miss, at, index in misses:
            ids = {label >> GENERATION_BITS for label in _labels(heirs)}
            free = at not in heirs and olds[index].label >> GENERATION_BITS not in ids
            if free and miss <= reach:
                heirs[at] = olds[index]
        return heirs

    def _found(self, chosen: list[int], heirs: dict[int, Lost], now_ns: int) -> Finding:
        tracks, strands = self._tracks, self._pool.strands
        starts, seeds = np.zeros(len(chosen), START), []
        for index, at in enumerate(chosen):
            keys = strands[self._keys(at)]
            period_s = tracks.bank.channels["period_s"][keys["channel"]].max()
            label = self._write(at, heirs.get(at), period_s, now_ns, starts[index:])
            seeds += [(label, chain) for chain in keys["label"][keys["label"] < 0].tolist()]
        return Finding(starts, np.array(seeds, SEED))

    def _write(self, at: int, old: Lost | None, period_s: float, now_ns: int, out: Records) -> int:
        """Makes a guess the first start of `out`. Returns its label."""
        tracks, start = self._tracks, out[0]
        from_guess(self._pool.guesses, at, tracks.epoch_ns, out)
        if old:
            label, born_ns = old.label + 1, tracks.epoch_ns + round(old.born_s * 1e9)
        else:
            self._serial += 1
            track_id = make_track_id(now_ns // SECOND_NS, tracks.node_index, self._serial)
            label, born_ns = track_id << GENERATION_BITS, now_ns
        life_s = max(tracks.bank.status["coast_s"][0], COAST_SCANS * period_s)
        start["label"], start["born_ns"] = label, born_ns
        start["expires_ns"] = now_ns + round(life_s * 1e9)
        return label


def _labels(heirs: dict[int, Lost]) -> set[int]:
    return {old.label for old in heirs.values()}


def _miss(guess: Record, old: Lost) -> float:
    """How far a guess is from where an old track was heading, over how far it could well be."""
    expected_m = old.mean[:3] + (guess["time_s"] - old.time_s) * old.mean[3:]
    blind_s = max(guess["time_s"] - old.fixed_s, 0.0)
    doubt_m = 3 * math.sqrt(guess["P"][:3, :3].trace())
    allowed_m = 5 + doubt_m + blind_s * (3 + 0.5 * float(np.linalg.norm(old.mean[3:])))
    return float(np.linalg.norm(guess["x"][:3] - expected_m)) / allowed_m
