"""Repair after a restart, a rejoin or lost news: who asks for checkpoints, and who answers.

A node that gets looks for a track it does not know keeps them, waits a moment in case the start is
on its way, then asks the node that sent them. When a node joins or starts, the first of the
others also offers every track, so that slow sensors need not report first.
"""

import numpy as np

from vedette.estimator.bank import ENDED, UNKNOWN
from vedette.estimator.track_list import TrackList
from vedette.messages.base import Message
from vedette.messages.fusion import NO_SEEDS, TrackEnds, TrackQuery, TrackStarts

START_GRACE_S = 0.09
END_GRACE_S = 0.29
AGAIN_S = 0.5
FORGET_S = 15.0
TELLINGS = 4  # a merged label that is still in use after these was wrongly merged here
OFFER_AGAIN_S = 0.2
MAX_WANTED = 4096


class CatchUp:
    def __init__(self, tracks: TrackList, node_id: str, sensor_nodes: tuple[str, ...]) -> None:
        self._tracks, self._node_id = tracks, node_id
        self._nodes = [sensor_nodes[sensor] for sensor in tracks.bank.channels["sensor"]]
        self._act_s: dict[int, float] = {}
        self._tellings: dict[int, int] = {}
        self._offered_s: dict[int, float] = {}

    def strangers(self, now_s: float) -> list[Message]:
        """Deals with the labels, met since the last call, that are not those of our tracks.

        If one stays in use, either we have missed its start or its user has missed its end,
        or has refused our merge.
        """
        status, roster = self._tracks.bank.status[0], self._tracks.roster
        met = dict(status["stranger"][: status["strangers"]].tolist())
        status["strangers"] = 0
        self._act_s = {k: s for k, s in self._act_s.items() if s > now_s - FORGET_S}
        self._tellings = {k: n for k, n in self._tellings.items() if k in self._act_s}
        wanted: dict[str, list[int]] = {}
        merged, ghosts = [], []
        for label, channel in met.items():
            row = roster.row(label)
            if roster.labels.get(row) == label:
                continue
            if label not in self._act_s and len(self._act_s) < MAX_WANTED:
                self._act_s[label] = now_s + (START_GRACE_S if row == UNKNOWN else END_GRACE_S)
            if self._act_s.get(label, np.inf) > now_s:
                continue
            self._act_s[label] = now_s + AGAIN_S
            if row >= 0:
                self._tellings[label] = self._tellings.get(label, 0) + 1
                if self._tellings[label] > TELLINGS:
                    del self._tellings[label]
                    roster.drop(label)
                    row = UNKNOWN
            if row == UNKNOWN:
                wanted.setdefault(self._nodes[channel], []).append(label)
            elif row == ENDED:
                ghosts.append(label)
            else:
                merged.append((label, roster.labels[row]))
        out: list[Message] = [
            TrackQuery(origin=self._node_id, asked=node, labels=tuple(labels))
            for node, labels in wanted.items()
        ]
        if merged or ghosts:
            out.append(TrackEnds(origin=self._node_id, merged=tuple(merged), ghosts=tuple(ghosts)))
        return out

    def answer(self, query: TrackQuery, reachable: tuple[str, ...], now_s: float) -> list[Message]:
        if not query.asked:
            return self.offer(tuple(n for n in reachable if n != query.origin), now_s)
        if query.asked != self._node_id:
            return []
        roster = self._tracks.roster
        rows = {label: row for label in query.labels if (row := roster.row(label)) >= 0}
        merged = tuple(
            (k, roster.labels[row]) for k, row in rows.items() if k != roster.labels[row]
        )
        out = self._send(sorted(set(rows.values())), now_s)
        return [*out, TrackEnds(origin=self._node_id, merged=merged)] if merged else out

    def offer(self, peers: tuple[str, ...], now_s: float) -> list[Message]:
        """`peers` are the nodes that already share this one's picture."""
        first = self._node_id == min((*peers, self._node_id))
        return self._send(self._tracks.rows.tolist(), now_s) if first else []

    def _send(self, rows: list[int], now_s: float) -> list[Message]:
        """Everyone hears an answer, so one will do for several who ask together."""
        self._offered_s = {k: s for k, s in self._offered_s.items() if s > now_s - OFFER_AGAIN_S}
        rows = [row for row in rows if row not in self._offered_s]
        self._offered_s |= dict.fromkeys(rows, now_s)
        if not rows:
            return []
        starts = self._tracks.checkpoints(rows)
        return [TrackStarts(origin=self._node_id, starts=starts, seeds=NO_SEEDS)]
