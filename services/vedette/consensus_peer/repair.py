"""The answer to a beat: what the neighbour lacks is sent again, or it is told not to wait."""

from collections.abc import Iterator
from itertools import islice

from vedette.consensus_peer import frames
from vedette.consensus_peer.budget import Rank, flow_of, rank_of, wire_bytes
from vedette.consensus_peer.frames import MAX_HOLES, Beat, Data, Holes, Send, Want
from vedette.consensus_peer.link import Link
from vedette.consensus_peer.pacer import MOST_BYTES
from vedette.consensus_peer.stream import KEEP_NS, Stream
from vedette.messages.base import SECOND_NS, Message

_EAGER_PARTS = 64  # of a live message
_GRACE_NS = 40_000_000  # for a packet's later copies, and jitter, before it counts as lost
_GRACE_NS_PER_BYTE = 4000  # and for a long one to cross a 2 Mbit/s link
_FRESH_NS = SECOND_NS // 2
_SKIPPING_NS = 5 * SECOND_NS


def waits(data: Data) -> bool:
    """Most parts of long messages wait to be asked for, so that others can go between."""
    part = data.part
    return part is not None and (part.traffic != "live" or part.place >= _EAGER_PARTS)


def repair(now_ns: int, link: Link, beat: Beat, wants: list[tuple[Stream, Want]]) -> list[Message]:
    """Nothing is sent again while it may still be on its way."""
    # Whatever we sent before this moment had time to arrive before that beat was made.
    # On a thin link it may still be queued, unless a beat that was sent behind it has come.
    budget = link.throttle.budget
    horizon_ns = (beat.echo_us + (0 if budget else beat.held_us)) * 1000
    if budget is None and not link.repeats:
        for stream, (stream_id, top, holes) in wants:
            oldest = None if holes else stream.held.get(top + 1)
            sent_by_ns = max(link.wanted_since_ns[stream_id], horizon_ns - _GRACE_NS)
            if not oldest or oldest[1] <= sent_by_ns or waits(oldest[0]):
                break
        else:
            return []  # the usual case: all that it lacks has only just been sent
    tight = budget is not None and budget.is_tight(now_ns)
    earlier, link.repeats, link.owed_skips = link.repeats, {}, []
    told = link.told_skips = {
        k: at_ns for k, at_ns in link.told_skips.items() if at_ns > horizon_ns
    }
    due = []
    for stream, (stream_id, top, holes) in wants:
        thinned_ns = max(stream.skipped_ns, budget.thinned_ns) if budget else stream.skipped_ns
        thinned = holes and now_ns - thinned_ns < _SKIPPING_NS
        if thinned:
            untold = (
                span for span in _skips(stream, holes, tight) if (stream_id, span) not in told
            )
            if skips := tuple(islice(untold, MAX_HOLES)):
                link.owed_skips.append((stream_id, skips))
                told |= {(stream_id, span): now_ns for span in skips}
        since_ns = link.wanted_since_ns[stream_id]
        for first, end in (*holes, (top + 1, stream.top + 1)):
            for number in stream.held_between(first, end):
                data, came_ns, expires_ns, traffic = stream.held[number]
                waited = waits(data)
                sent_ns, tries = came_ns, int(came_ns > since_ns and not waited)
                if (key := (stream_id, number)) in earlier:
                    sent_ns, tries = link.repeats[key] = earlier[key]
                if expires_ns > now_ns and (
                    not tries or sent_ns + _grace_ns(data, tries, link) < horizon_ns
                ):
                    rank = rank_of(data, traffic)
                    # What piled up in a blackout must not hold up what is happening now.
                    age_ns = now_ns - came_ns + data.age_ms * 1_000_000
                    if rank < Rank.SCAN and age_ns > _FRESH_NS:
                        rank = Rank.BACKLOG if age_ns > KEEP_NS["live"] else Rank.DURABLE
                    due.append((rank, came_ns, key, tries, data, waited or age_ns > _FRESH_NS))

    out: list[Message] = []
    left, room = MOST_BYTES, link.pacer.room_bytes(beat.echo_us, link.queue_us)
    for rank, came_ns, key, tries, data, is_backlog in sorted(due, key=lambda entry: entry[:3]):
        if left <= 0:
            break
        if budget is None:
            if is_backlog and room <= 0:
                continue
            if is_backlog and (room := room - wire_bytes(data)) <= 0:
                link.pacer.filled(now_ns // 1000)
            alone = (tries or (is_backlog and link.route.copies)) and link.fits_datagrams(data)
            route = link.datagram_route() if alone else link.route
        elif tight and rank is Rank.SCAN:
            continue
        else:
            # An old scan only fills a gap.
            rank = Rank.LONG if rank is Rank.SCAN else rank
            if not (copies := budget.offer(now_ns, data, rank, link.copies_wanted())):
                break
            route = link.thin_route(copies)
        left -= len(data.packet)
        link.repeats[key] = (now_ns, tries + 1)
        data = frames.aged(data, (now_ns - came_ns) // 1_000_000)
        out.append(Send(frame=data, routes=(route,)))
    return out


def _skips(stream: Stream, holes: Holes, tight: bool) -> Iterator[tuple[int, int]]:
    """Ranges that touch its holes, in which we neither await nor hold anything for it."""
    low, high = min(holes)[0], min(max(hole[1] for hole in holes), stream.top + 1)
    kept = [hole[:2] for hole in stream.holes if hole[0] < high and hole[1] > low]
    for number in stream.held_between(low, high):
        if not tight or flow_of(stream.held[number][0]) is None:
            kept.append((number, number + 1))
    for first, end in sorted([*kept, (high, high)]):
        if low < first and any(hole[0] < first and low < hole[1] for hole in holes):
            yield low, first
        low = max(low, end)


def _grace_ns(data: Data, tries: int, link: Link) -> int:
    """Doubles with each try, so that repeats cannot choke a link that is merely slow."""
    grace_ns = _GRACE_NS + _GRACE_NS_PER_BYTE * len(data.packet)
    if not link.fits_datagrams(data):
        grace_ns += SECOND_NS // 2  # TCP repeats by itself, and loses only when it reconnects
    return grace_ns << min(max(tries - 2, 0), 4)
