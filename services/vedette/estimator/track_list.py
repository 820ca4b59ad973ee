"""The node's tracks and their identities: starting, merging, ending.

Most nodes start the same target at about the same time, so the rules here give one result
whatever the order of arrival. Starts that share a seed are one track if they agree, and the lowest
id wins; if they disagree, the one with fewer seeds was wrong. A higher generation replaces a lower.
"""

import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Records
from vedette.estimator import checkpoints
from vedette.estimator.absorb import adopt
from vedette.estimator.bank import (
    CHAIN,
    DEAF,
    EDGE,
    ENDED,
    FUTURE_S,
    LINEAR,
    LOOK,
    MAX_CHAINS,
    SEEN,
    STATUS,
    TRACK,
    UNKNOWN,
    Bank,
)
from vedette.estimator.channels import make_channels
from vedette.estimator.duplicates import distinct
from vedette.estimator.imm import SLOT, SLOT_S, make_model
from vedette.estimator.roster import Roster
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import GENERATION_BITS, START
from vedette.site.model import Site

NETWORK_S = 2.0  # of the replay window; sound's travel, or a slow sensor's delay, is added
LEAST_MEMORY_S = 1.5  # for looks: enough for a birth, and for a start that is late
MAX_LOOKS = 2**19
LONGEST_LIFE_S = 120.0
MERGE_NOTICE_S = 3.0
AGREE = 50.0  # squared Mahalanobis distance
BETTER = 4.0  # a checkpoint replaces our state if our variance is this many times larger


class Lost(NamedTuple):
    """A track that timed out, whose id a new one in the right place may take up."""

    label: int
    born_s: float
    fixed_s: float
    time_s: float
    mean: Array


def make_bank(site: Site, node_index: int, now_ns: int) -> Bank:
    """The large arrays cost no memory until their rows are used."""
    channels, tracks = make_channels(site, site.nodes[node_index].id), site.tracking.max_tracks
    sound_s = float((channels["slowness_spm"] * channels["max_range_m"]).max(initial=0))
    slowest_s = float(channels["period_s"].max(initial=0))
    status = np.zeros(1, STATUS)
    window_s = status["window_s"] = NETWORK_S + max(
        1.3 * min(sound_s, 6.0), min(3 * slowest_s, 3.0)
    )
    status["coast_s"], status["blocked_s"], status["direct"] = site.tracking.coast_s, np.inf, 1
    status["chain_serial"] = node_index << 50 | now_ns // 1000 % 2**49  # not reused at a restart
    return Bank(
        status=status,
        model=make_model(),
        linear=np.zeros(1, LINEAR),
        channels=channels,
        tracks=np.zeros(tracks, TRACK),
        slots=np.zeros((tracks, math.ceil((window_s + FUTURE_S + 0.3) / SLOT_S)), SLOT),
        seen=np.zeros((tracks, len(channels)), SEEN),
        looks=np.zeros(MAX_LOOKS, LOOK)[:1024],
        chains=np.zeros((len(channels), MAX_CHAINS), CHAIN),
        edges=np.zeros(2**17, EDGE),
        labels=np.zeros((2, 0), np.int64),
    )


class TrackList:
    def __init__(self, site: Site, node_id: str, now_ns: int, counts: Counter[str]) -> None:
        self.epoch_ns = now_ns - now_ns % SECOND_NS
        self.node_index = [node.id for node in site.nodes].index(node_id)
        self.bank = make_bank(site, self.node_index, now_ns)
        self.roster = Roster(site.tracking.max_tracks)
        self.rows = np.zeros(0, np.int64)  # in order of id
        self.lost: deque[Lost] = deque(maxlen=256)
        self.merges: deque[tuple[float, int, int]] = deque(maxlen=4096)  # when, old id, new id
        self.refuted: list[int] = []  # to be announced, since other nodes may have judged otherwise
        self._seeds: dict[int, int] = {}
        self._serial = 0
        self._counts = counts
        self.tidy(self.seconds(now_ns))

    def seconds(self, time_ns: int) -> float:
        return (time_ns - self.epoch_ns) * 1e-9

    def settle(self) -> None:
        """Tells the kernels what labels now mean, and applies the looks that were waiting."""
        if not self.roster.changed:
            return
        live = self.roster.labels
        self.rows = np.array(sorted(live, key=live.__getitem__), np.int64)
        self.bank = self.bank._replace(labels=self.roster.table())
        self.bank.status["top"] = max(live, default=-1) + 1
        adopt(self.bank)

    def tidy(self, now_s: float) -> None:
        self.roster.forget(now_s)
        self.settle()
        slowest_s = self.bank.channels["period_s"].max(initial=0)
        self.bank.status["memory_s"] = max(LEAST_MEMORY_S, 4 * slowest_s)

    def make_room(self) -> None:
        """Doubles the store of looks, up to its limit."""
        status, looks = self.bank.status, self.bank.looks
        status["crowded"] = 0
        if len(looks) == MAX_LOOKS:
            self._counts["store_overflows"] += 1
            return
        whole, size = np.asarray(looks.base), len(looks)
        whole[size : 2 * size] = looks  # each look is then in its place, whichever half that is
        self.bank = self.bank._replace(looks=whole[: 2 * size])

    def take_starts(self, starts: Records, seeds: Records, now_s: float) -> bool:
        """Ours or another node's. True if the tracks on show have changed."""
        self.bank.status["now_s"] = now_s
        chains: dict[int, list[int]] = {}
        for label, chain in seeds[seeds["chain"] < 0].tolist():
            chains.setdefault(label, []).append(chain)
        age_s = now_s - (starts["time_ns"] - self.epoch_ns) * 1e-9
        life_s = (starts["expires_ns"] - self.epoch_ns) * 1e-9 - now_s
        chances = np.nan_to_num(starts["mode_probability"], nan=-1).clip(-1, 2)
        sound = (
            (starts["label"] > 0)
            & (age_s > -FUTURE_S)
            & (np.maximum(age_s, life_s) < LONGEST_LIFE_S)
            & (np.abs(starts["state"]) < 1e7).all(axis=1)
            & (np.abs(starts["root"]) < 1e6).all(axis=1)
            & (chances >= 0).all(axis=1)
            & (np.abs(chances.sum(axis=1) - 1) < 0.01)
        )
        self._counts["starts_refused"] += int((~sound).sum())
        changes = [
            self._start(starts[at:], chains.get(int(starts["label"][at]), []), now_s)
            for at in np.flatnonzero(sound & (life_s > 0))
        ]
        return any(changes)

    def note_relay(self, channel: int) -> None:
        """A position that comes with an identity was broadcast, and not measured."""
        self.bank.channels["relays"][channel] = self.bank.status["relays"] = 1

    def note_stranger(self, label: int, channel: int) -> None:
        status = self.bank.status[0]
        status["stranger"][status["strangers"] % len(status["stranger"])] = label, channel
        status["strangers"] += 1

    def refute(self, label: int, now_s: float) -> bool:
        """Ends a ghost for good. True if it was on show."""
        row = self.roster.row(label)
        if row == UNKNOWN:
            self.roster.alias(label, ENDED, now_s)
        elif self.roster.labels.get(row) == label:
            self.end(row, ENDED, now_s)
            return True
        return False

    def _start(self, start: Records, seeds: list[int], now_s: float) -> bool:
        roster, label = self.roster, int(start["label"][0])
        row = roster.row(label)
        namesake = roster.by_id.get(label >> GENERATION_BITS)
        if row == ENDED or (namesake is not None and roster.labels[namesake] > label):
            return False
        changed = row == UNKNOWN
        if row >= 0:
            if checkpoints.compare(self.bank, row, self.epoch_ns, start)[1] > BETTER and not seeds:
                checkpoints.take_up(self.bank, row, self.epoch_ns, start, False)
        else:
            if namesake is not None:
                self.end(namesake, ENDED, now_s)
            row = self._place(start, label, seeds, now_s)
        for seed in seeds if row >= 0 else ():
            if roster.row(seed) == UNKNOWN:
                roster.alias(seed, row, now_s)
        return changed

    def _place(self, start: Records, label: int, seeds: list[int], now_s: float) -> int:
        roster = self.roster
        rivals = sorted({row for seed in seeds if (row := roster.row(seed)) >= 0})
        for row in rivals:
            if checkpoints.compare(self.bank, row, self.epoch_ns, start)[0] < AGREE:
                self.merge(max(label, roster.labels[row]), min(label, roster.labels[row]), now_s)
                return row
        if any((self._seeds[row], label) > (len(seeds), roster.labels[row]) for row in rivals):
            roster.alias(label, ENDED, now_s)
            self.refuted.append(label)
            return ENDED
        for row in rivals:
            self.refuted.append(roster.labels[row])
            self.end(row, ENDED, now_s)
        opened = roster.open(label)
        if opened is None:
            self._counts["tracks_refused"] += 1
            return UNKNOWN
        self._serial += 1
        self._seeds[opened] = len(seeds)
        self.bank.tracks["label"][opened], self.bank.tracks["serial"][opened] = label, self._serial
        checkpoints.take_up(self.bank, opened, self.epoch_ns, start, True)
        if not seeds and self.bank.status["relays"][0]:  # until upkeep has seen what it rests on
            self.bank.tracks["aloof"][opened] = DEAF
        return opened

    def merge(self, loser: int, winner: int, now_s: float) -> bool:
        """Makes two labels one track, whichever of them we know. True if that is news."""
        roster = self.roster
        lost, won = roster.row(loser), roster.row(winner)
        if lost == won or ENDED in (lost, won):
            return False
        if UNKNOWN in (lost, won):
            row, other = max(lost, won), loser if lost == UNKNOWN else winner
            if other >> GENERATION_BITS in roster.by_id:  # about another generation
                return False
            loser, winner = max(other, roster.labels[row]), min(other, roster.labels[row])
            if winner == other:
                roster.rename(row, winner, now_s)
                self.bank.tracks["label"][row] = winner
            else:
                roster.alias(loser, row, now_s)
        elif distinct(self.bank, lost, won):
            return False
        else:
            won, lost = sorted((lost, won), key=roster.labels.__getitem__)
            loser, winner = roster.labels[lost], roster.labels[won]
            expires_s = self.bank.tracks["expires_s"]
            expires_s[won] = max(expires_s[won], expires_s[lost])
            self.end(lost, won, now_s)
        self.merges.append((now_s, loser >> GENERATION_BITS, winner >> GENERATION_BITS))
        return True

    def end(self, row: int, heir: int, now_s: float) -> None:
        """`heir` is the row it merges into, ENDED for a decision, or UNKNOWN for a time-out."""
        if heir == UNKNOWN:
            self.lost.append(self.as_lost(row, now_s))
        self.bank.tracks["label"][row] = 0
        self.roster.close(row, heir, now_s)

    def as_lost(self, row: int, now_s: float) -> Lost:
        track = self.bank.tracks[row]
        born_s, fixed_s = float(track["born_s"]), float(track["fixed_s"])
        return Lost(int(track["label"]), born_s, fixed_s, now_s, track["mean"].copy())

    def checkpoints(self, rows: list[int]) -> Records:
        starts = np.zeros(len(rows), START)
        for at, row in enumerate(rows):
            checkpoints.from_track(self.bank, row, self.epoch_ns, starts[at:])
        return starts

    def recent_merges(self, now_s: float) -> tuple[tuple[int, int], ...]:
        while self.merges and self.merges[0][0] < now_s - MERGE_NOTICE_S:
            self.merges.popleft()
        heirs = {old: new for _, old, new in self.merges}
        for old in heirs:
            while heirs[old] in heirs:  # ends, since every merge lowers the id
                heirs[old] = heirs[heirs[old]]
        return tuple(heirs.items())
