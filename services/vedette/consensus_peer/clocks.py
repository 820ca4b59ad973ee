"""Whose clock is wrong, and by how much.

Each node's link state gives its neighbours' offsets, so every node can add them up along a path to
any other. All then hold the same vote, and the node that is wrong knows it.
"""

from bisect import bisect_right
from collections.abc import Mapping

from vedette.consensus_peer.frames import LinkState
from vedette.messages.base import Message
from vedette.messages.fusion import Contribution, RoundStep, TrackStarts

_START_TIMES = ("time_ns", "born_ns", "expires_ns")


def offsets_ms(states: Mapping[int, LinkState], me: int, limit_ms: float) -> dict[int, int]:
    """Each node's clock, less ours. It leaves out those behind a link whose ends disagree."""
    said = {node: dict.fromkeys(s.hears, 0) | dict(s.offsets_ms) for node, s in states.items()}
    offsets, frontier = {me: 0}, [me]
    for node in frontier:
        for other, there in said[node].items():
            back = said.get(other, {}).get(node)
            if other in offsets or back is None:
                continue
            # After a step, one end's report is newer than the other's for a moment.
            if max(abs(there), abs(back)) <= limit_ms or abs(there + back) <= limit_ms:
                offsets[other] = offsets[node] + round((there - back) / 2)
                frontier.append(other)
    return offsets


def vote(offsets: Mapping[int, int], limit_ms: float) -> tuple[dict[int, int], bool]:
    """The nodes outside the largest group that agrees, with their errors; and if it is a tie.

    In a tie, they are those that disagree with this node.
    """
    ranked = sorted(offsets.values())
    groups = [
        ranked[at : bisect_right(ranked, low + limit_ms)]
        for at, low in enumerate(ranked)
        if at == 0 or low > ranked[at - 1]
    ]
    most = max(map(len, groups))
    middles = [group[most // 2] for group in groups if len(group) == most]
    tied = middles[-1] - middles[0] > limit_ms
    right = 0 if tied else middles[0]
    return {n: at - right for n, at in offsets.items() if abs(at - right) > limit_ms}, tied


def corrected(message: Message, offset_ns: int) -> Message:
    """With the times that a filter depends on moved from its origin's clock to ours."""
    if isinstance(message, Contribution):
        return message.model_copy(update={"time_ns": message.time_ns - offset_ns})
    if isinstance(message, TrackStarts):
        starts = message.starts.copy()
        for name in _START_TIMES:
            starts[name] -= offset_ns
        return message.model_copy(update={"starts": starts})
    return message.retimed(offset_ns) if isinstance(message, RoundStep) else message
