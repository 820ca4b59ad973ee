"""Fetches from neighbours whatever evidence this node lacks, however it came to lack it.

Every few seconds a node asks one neighbour whether their ledgers agree. If not, the answer cuts the
span into pieces, each with a digest, and the node asks again about those that differ, newest first,
until a piece is small enough to come whole. One question is out at a time, so a long backlog never
puts more than one small message into a link's queue. The node that answers remembers nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView
from vedette.messages.risk import MAX_ROWS, SPAN, EvidenceQuery, EvidenceReply
from vedette.risk_map_aggregator.ledger import PAGE_NS, Ledger, joined
from vedette.runtime.core import NEVER_NS

ROUND_NS = 5 * SECOND_NS
_PATIENCE_NS = 4 * SECOND_NS
_TRIES = 3
_PAUSE_NS = 30_000_000
_IN_FLIGHT_NS = 3 * SECOND_NS  # what is newer may be on its way already
_PIECES = 16


def answer(ledger: Ledger, query: EvidenceQuery) -> EvidenceReply:
    from_ns, until_ns = query.from_ns, query.until_ns
    pages = list(ledger.pages(from_ns, until_ns))
    if sum(page.digest for page in pages) % 2**64 == query.digest:
        pages = []
    pieces = []
    if sum(len(page.rows) for page in pages) > MAX_ROWS:
        if len(pages) > 1:
            step = math.ceil(len(pages) / _PIECES)
            cuts_ns = [int(page.rows["time_ns"][0]) for page in pages[step::step]]
            digests = [
                sum(page.digest for page in pages[at : at + step]) % 2**64
                for at in range(0, len(pages), step)
            ]
        else:
            step = MAX_ROWS * math.ceil(len(pages[0].rows) / MAX_ROWS / _PIECES)
            cuts_ns = np.unique(pages[0].keys_ns()[step::step]).tolist()
            digests = list(map(ledger.digest, [from_ns, *cuts_ns], [*cuts_ns, until_ns]))
        pages = []
        pieces = list(zip([from_ns, *cuts_ns], [*cuts_ns, until_ns], digests, strict=True))
    return EvidenceReply(
        origin=query.to,
        to=query.origin,
        from_ns=from_ns,
        until_ns=until_ns,
        rows=joined([page.rows for page in pages]),
        pieces=np.array(pieces, SPAN),
    )


class CatchUp:
    def __init__(self, node_id: str, neighbours: Sequence[str], ledger: Ledger) -> None:
        self._node_id, self._neighbours, self._ledger = node_id, neighbours, ledger
        self.due_ns = NEVER_NS
        self._turns: list[str] = []  # neighbours in reach, the next to be asked first
        self._partner = ""
        self._spans: list[tuple[int, int]] = []  # the last is being asked about
        self._tries = 0

    def on_view(self, now_ns: int, view: MeshView) -> None:
        near = [node for node in self._neighbours if node in view.reachable]
        fresh = [node for node in near if node in view.joined or node not in self._turns]
        self._turns = fresh + [node for node in self._turns if node in near and node not in fresh]
        if self._partner not in near:
            self._spans = []
        if fresh and not self._spans:
            # Not at once: what else was missed matters more, and the link is yet to be measured.
            self.due_ns = min(self.due_ns, now_ns + _IN_FLIGHT_NS)

    def on_timer(self, now_ns: int) -> list[Message]:
        if self._tries >= _TRIES or not self._spans:
            if not self._turns:
                self._spans, self.due_ns = [], NEVER_NS
                return []
            self._partner, self._tries = self._turns.pop(0), 0
            self._turns.append(self._partner)
            # Nodes do not raise their floors at quite the same moment.
            self._spans = [(self._ledger.floor_ns + PAGE_NS, now_ns - _IN_FLIGHT_NS)]
        (from_ns, until_ns), self.due_ns = self._spans[-1], now_ns + _PATIENCE_NS
        self._tries += 1
        digest = self._ledger.digest(from_ns, until_ns)
        query = EvidenceQuery(
            origin=self._node_id,
            to=self._partner,
            from_ns=from_ns,
            until_ns=until_ns,
            digest=digest,
        )
        return [query]

    def on_reply(self, now_ns: int, reply: EvidenceReply) -> None:
        """After its rows have been taken."""
        span = reply.from_ns, reply.until_ns
        if reply.origin != self._partner or self._spans[-1:] != [span] or not self._tries:
            return
        self._spans.pop()
        for from_ns, until_ns, digest in reply.pieces.tolist():
            inside = span[0] <= from_ns < until_ns <= span[1] and (from_ns, until_ns) != span
            if inside and digest != self._ledger.digest(from_ns, until_ns):
                self._spans.append((from_ns, until_ns))
        self._tries, self.due_ns = 0, now_ns + (_PAUSE_NS if self._spans else ROUND_NS)
