"""`relay`: every shared message reaches every other node, exactly once.

Each origin numbers its messages, in one stream for the mesh and one for its neighbours. A node
asks for each stream from the one neighbour that is nearest to its origin, so a message crosses a
shortest-path tree and nothing is flooded. It asks in every beat, saying what it has and lacks:
that one list is the subscription, the acknowledgement, and the request for repair after a loss or
a change of route. Messages are passed on as they come, and held a while for such repairs. Repairs
only answer beats, so a dead link builds no backlog.
"""

import zlib
from collections.abc import Sequence

from vedette.consensus_peer import clocks, frames
from vedette.consensus_peer.budget import flow_of, rank_of
from vedette.consensus_peer.frames import HEADER_BYTES, Beat, Data, Heard, Purge, Send
from vedette.consensus_peer.link import Link
from vedette.consensus_peer.reach import Reach
from vedette.consensus_peer.repair import repair, waits
from vedette.consensus_peer.stream import Stream
from vedette.consensus_peer.throttle import Throttle
from vedette.consensus_peer.topology import Topology
from vedette.messages.base import SECOND_NS, Message, Shared, Traffic
from vedette.messages.mesh import MeshView
from vedette.runtime.core import NEVER_NS, Core
from vedette.site.model import Site
from vedette.wire import WireError

_SILENT_BEATS = 3.5  # then a link is down
_SETTLE_NS = 2_000_000  # changes this close together are passed on as one
_BEAT_BYTES = 170  # usually, with headers


def _mesh_stream(node: int) -> int:
    return 2 * node


def _neighbour_stream(node: int) -> int:
    return 2 * node + 1


class Peer(Core):
    subscribes = (Shared,)

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        self._ids = [node.id for node in site.nodes]
        self._me = self._ids.index(node_id)
        self._epoch = zlib.crc32(f"{node_id} {now_ns}".encode()) or 1
        near = sorted(map(self._ids.index, site.neighbours[node_id]))
        self._links = {node: Link(node, Throttle(now_ns, self._stated(node))) for node in near}
        self._topology = Topology(self._me, self._epoch)
        self._streams: dict[int, Stream] = {}
        self._retired: dict[int, Stream] = {}
        self._open_streams(self._me, self._epoch)
        self._parents: dict[int, int] = {}  # by origin: the neighbour that we ask
        self._asked: dict[int, list[int]] = {node: [] for node in near}  # by neighbour: streams
        self._reach = Reach.alone(self._me, self._epoch)
        self._thinned: tuple[str, ...] = ()

        self._period_ns = round(site.mesh.beat_s * SECOND_NS)
        self._beat_due_ns = now_ns if near else NEVER_NS
        self._view_due_ns = self._changed_ns = self._timer_ns = now_ns
        self._settle_due_ns = NEVER_NS

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        if type(message) is Heard:
            return self.hear(now_ns, message.sender, message.frame, message.by_datagram)
        topic = message.topic
        if topic is None or topic.reach == "node" or not self._links:
            return ()
        own = _mesh_stream(self._me) if topic.reach == "mesh" else _neighbour_stream(self._me)
        stream = self._streams[own]
        data = frames.make_data(own, self._epoch, stream.top + 1, message)
        if len(data.packet) > frames.MAX_PACKET_BYTES:
            self.counts["too_large"] += 1
            return ()
        self.counts["shared"] += 1
        parts = [data]
        # A scan stays whole if it can, so that it is thinned whole.
        if len(data.packet) > frames.MAX_WHOLE_BYTES and (
            len(data.packet) > frames.MAX_COPIED_BYTES or flow_of(data) is None
        ):
            parts = frames.split(data, topic.traffic)
        stream.top += len(parts)
        if topic.traffic == "latest":
            stream.supersede(type(message), range(data.number, stream.top + 1))
        out: list[Message] = []
        for part in parts:
            self._pass_on(now_ns, stream, part, topic.traffic, out)
        return out

    def hear(
        self, now_ns: int, sender: int, frame: Beat | Data, by_datagram: bool
    ) -> Sequence[Message]:
        """Takes a neighbour's packet."""
        if isinstance(frame, Beat):
            return self._on_beat(now_ns, self._links[sender], frame, by_datagram)
        stream_id, epoch, number, _, message, packet, part = frame
        link = self._links[sender]
        link.heard_bytes += len(packet) + HEADER_BYTES
        stream = self._streams.get(stream_id)
        if stream is None or stream.epoch != epoch or stream_id >> 1 == self._me:
            self.counts["wrong_epoch"] += 1
            return ()
        if not stream.admit(now_ns, number):
            self.counts["duplicates"] += 1
            return ()
        link.heard_ns = now_ns

        traffic: Traffic = "live"
        if part is not None:
            traffic = part.traffic
            try:
                message = stream.assembly.add(now_ns, frame, part)
            except WireError:
                message = None
                self.counts["unreadable"] += 1
        if message is None or message.topic is None:
            # It is passed on all the same, for nodes that can read it.
            if part is None:
                self.counts["unreadable"] += 1
            message = None
        elif getattr(message, "origin", None) != self._ids[stream_id >> 1]:
            self.counts["wrong_origin"] += 1
            return ()
        else:
            traffic = message.topic.traffic
            if traffic == "latest":
                first, total = (number - part.place, part.total) if part else (number, 1)
                if not stream.supersede(type(message), range(first, first + total)):
                    return ()
        out: list[Message] = []
        if not stream_id & 1:  # first, so that the next hop never waits for this node's services
            self._pass_on(now_ns, stream, frame, traffic, out)
        if message is not None:
            if (offset_ns := stream.offset_ns) is None:
                self.counts["refused_for_clock"] += 1
            else:
                out.append(clocks.corrected(message, offset_ns) if offset_ns else message)
        return out

    def _pass_on(
        self, now_ns: int, stream: Stream, data: Data, traffic: Traffic, out: list[Message]
    ) -> None:
        if crowded_out := stream.hold(now_ns, data, traffic):
            self.counts["crowded_out"] += crowded_out
        if data.part is not None and waits(data):
            return
        routes = stream.routes
        for node in stream.thin:
            link, flow = self._links[node], flow_of(data)
            budget = link.throttle.budget
            assert budget is not None
            if flow is None:
                copies = budget.offer(now_ns, data, rank_of(data, traffic), link.copies_wanted())
                if not copies:  # so it goes as soon as there is room
                    link.repeats[data.stream, data.number] = now_ns, 0
            elif not (copies := budget.offer_scan(now_ns, data, flow, link.copies_wanted())):
                self.counts["thinned"] += 1
            if copies:
                routes += (link.thin_route(copies),)
        if routes:
            out.append(Send(frame=data, routes=routes))

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        out: list[Message] = []
        to_beat: set[int] = set()
        if now_ns >= self._beat_due_ns:
            # After a stall of our own, their beats are waiting unread: judge at the next one.
            if now_ns - self._beat_due_ns < self._period_ns:
                self._drop_silent_links(now_ns)
            # The phase is the node's own, so that nodes started together do not beat together.
            self._beat_due_ns = now_ns + self._period_ns - (now_ns - self._epoch) % self._period_ns
            to_beat.update(self._links)
        view = None
        if now_ns >= self._settle_due_ns:
            self._settle_due_ns = NEVER_NS
            view = self._settle(to_beat)
        if now_ns >= self._view_due_ns:
            self._view_due_ns = now_ns + SECOND_NS
            links = self._links.items()
            self._thinned = tuple(self._ids[n] for n, link in links if link.is_thinning(now_ns))
            view = view or self._view(())
            for stream in self._streams.values():
                if missed := stream.forget(now_ns):
                    self.counts["missed"] += missed
        for node in sorted(to_beat):
            link = self._links[node]
            out.append(self._beat(now_ns, link, link.beat, link.beat_ns))
        if view is not None:
            out.append(view)
        self._timer_ns = min(self._beat_due_ns, self._view_due_ns, self._settle_due_ns)
        return out

    def next_timer_ns(self) -> int:
        return self._timer_ns

    def gauges(self) -> dict[str, float]:
        reach, up = self._reach, [link for link in self._links.values() if link.up]
        levels: dict[str, float] = {
            "links_up": len(up),
            "reachable_nodes": len(reach.reachable),
            "held_bytes": sum(stream.held_bytes for stream in self._streams.values()),
            "worst_loss": max((link.loss() for link in up), default=0),
            "links_without_datagrams": sum(not link.takes_datagrams for link in up),
            "worst_round_trip_s": max((link.round_trip_us for link in up), default=0) / 1e6,
            "worst_clock_offset_s": max((abs(link.clock_offset_us) for link in up), default=0)
            / 1e6,
            "links_thinned": len(self._thinned),
            "clock_wrong": self._me in reach.wrong_ms,
            "nodes_left_out": len(reach.linked) - len(reach.reachable),
        }
        for node, link in self._links.items():
            label = f"{{neighbour={self._ids[node]}}}"
            levels |= {name + label: level for name, level in link.gauges().items()}
        return levels

    def _stated(self, node: int) -> float | None:
        """What the site file leaves for data on a link, in bytes a second."""
        stated = [kbps for end in (self._me, node) if (kbps := self.site.nodes[end].link_kbps)]
        if not stated:
            return None
        whole = min(stated) * 125
        return max(whole - _BEAT_BYTES / self.site.mesh.beat_s, whole / 4)

    def _beat(self, now_ns: int, link: Link, theirs: Beat | None, heard_ns: int) -> Send:
        streams, route = self._streams, link.datagram_route()
        known = self._topology.states
        beat = Beat(
            self._epoch,
            theirs.epoch if theirs else 0,
            link.stamp_us(now_ns),
            theirs.stamp_us if theirs else 0,
            (now_ns - heard_ns) // 1000 if theirs else 0,
            link.probes_sent,
            link.loss_permille(),
            self._topology.digest,
            tuple([known[node] for node in sorted(link.owed_states)]),
            tuple([(s, streams[s].top, streams[s].lacks()) for s in self._asked[link.node]]),
            link.heard_bytes,
            tuple(link.owed_skips),
        )
        link.owed_skips.clear()
        link.owed_states.clear()
        link.probes_sent += route.copies
        return Send(frame=beat, routes=(route,))

    def _on_beat(self, now_ns: int, link: Link, beat: Beat, by_datagram: bool) -> list[Message]:
        knows_us = beat.your_epoch == self._epoch
        is_news = knows_us and link.is_news(beat)
        restarted = link.beat is not None and link.beat.epoch != beat.epoch
        if is_news:
            if restarted:
                link.throttle.restart()
            link.take(now_ns, beat)
        if by_datagram:
            link.count_probe()
        if not is_news:
            return [] if knows_us else self._greet(now_ns, link, beat)

        clock_moved = link.revise_offset()
        if restarted or not link.up:
            link.up, link.wanted_since_ns = True, {}
            link.owed_states.update(self._topology.states)
            self.counts["links_gained"] += 1
            self._report_links(now_ns)
        elif clock_moved:
            self._report_links(now_ns)
        for state in beat.states:
            if self._topology.learn(state):
                self._spread(now_ns, state.node, told_by=link)
        if beat.digest != self._topology.digest and now_ns - self._changed_ns > self._period_ns:
            link.owed_states.update(self._topology.states)  # one of us has missed a change

        since = link.wanted_since_ns
        wanted = {s: since.get(s, now_ns) for s, _, _ in beat.wants}
        if link.reroute(beat) or wanted != since or restarted:
            if wanted != since:
                link.throttle.interrupt()
            link.wanted_since_ns = wanted
            self._route_streams()
        out = self._measure(now_ns, link, beat) if beat.stamp_us >= link.throttle.closes_us else []
        for stream_id, ranges in beat.skips:
            # They answer our last beat, which asked about the life of the origin that we knew.
            if stream_id in self._asked[link.node] and beat.digest == self._topology.digest:
                self._streams[stream_id].skip(now_ns, ranges)
        return out + self._repair(now_ns, link, beat)

    def _greet(self, now_ns: int, link: Link, beat: Beat) -> list[Message]:
        """Answers a beat that does not know us yet. It may be a replay, so it changes nothing."""
        if now_ns - link.answered_ns < self._period_ns // 2:
            return []
        link.answered_ns = now_ns
        link.owed_states.update(self._topology.states)
        answer = self._beat(now_ns, link, beat, now_ns)
        return [answer.model_copy(update={"routes": (answer.routes[0]._replace(over_tcp=True),)})]

    def _repair(self, now_ns: int, link: Link, beat: Beat) -> list[Message]:
        wants = [
            (stream, want)
            for want in beat.wants
            if (stream := self._streams.get(want[0])) is not None
            and (want[1] < stream.top or want[2])
            and (not want[0] & 1 or want[0] == _neighbour_stream(self._me))
        ]
        if not wants:
            link.repeats = {}
            return []
        out = repair(now_ns, link, beat, wants)
        if out:
            self.counts["repairs"] += len(out)
        return out

    def _measure(self, now_ns: int, link: Link, beat: Beat) -> list[Message]:
        throttle, streams = link.throttle, self._streams
        budget = throttle.budget
        said = sum([streams[s].carried_bytes for s in link.wanted_since_ns if s in streams])
        throttle.close_window(now_ns, beat, said, link.route.copies)
        if throttle.budget is budget:
            return []
        self._route_streams()
        return [Purge(node=link.node)] if throttle.budget and link.takes_datagrams else []

    def _drop_silent_links(self, now_ns: int) -> None:
        for link in self._links.values():
            if link.up and now_ns - link.heard_ns > _SILENT_BEATS * self._period_ns:
                link.up, link.wanted_since_ns, link.repeats = False, {}, {}
                self.counts["links_lost"] += 1
                self._report_links(now_ns)
                self._route_streams()
                self._settle_due_ns = now_ns

    def _report_links(self, now_ns: int) -> None:
        up = {node: link.reported_offset_ms for node, link in self._links.items() if link.up}
        self._topology.report(tuple(up), tuple(entry for entry in up.items() if entry[1]))
        self._spread(now_ns, self._me, told_by=None)

    def _spread(self, now_ns: int, node: int, told_by: Link | None) -> None:
        """Owes a node's new state to each neighbour that will not hear it at first hand."""
        for link in self._links.values():
            if link.up and (
                node == self._me
                or not (
                    link is told_by or link.node == node or self._topology.hears(node, link.node)
                )
            ):
                link.owed_states.add(node)
        self._changed_ns = now_ns
        self._settle_due_ns = min(self._settle_due_ns, now_ns + _SETTLE_NS)
        self._timer_ns = min(self._timer_ns, self._settle_due_ns)

    def _settle(self, to_beat: set[int]) -> MeshView | None:
        """Follows a change in the topology, and adds the neighbours that must hear at once."""
        hops = {n: hop for n, hop in self._topology.first_hops().items() if n < len(self._ids)}
        linked = {node: self._topology.states[node].epoch for node in (self._me, *hops)}
        before, limit_ms = self._reach, self.site.mesh.max_clock_offset_s * 1000
        self._reach = reach = before.then(self._me, linked, self._topology.states, limit_ms)
        for node in (fresh := before.fresh(linked)):
            self._open_streams(node, linked[node])
        for node in linked:
            for stream_id in (_mesh_stream(node), _neighbour_stream(node)):
                self._streams[stream_id].offset_ns = reach.offset_ns(node)
        # A lost origin keeps its parent, which may hold the last things that it said.
        self._parents |= hops
        asked: dict[int, list[int]] = {node: [] for node in self._links}
        for origin, parent in sorted(self._parents.items()):
            asked[parent].append(_mesh_stream(origin))
            if origin in asked:
                asked[origin].append(_neighbour_stream(origin))
        for node, link in self._links.items():
            if link.up and (link.owed_states or fresh or asked[node] != self._asked[node]):
                to_beat.add(node)
        self._asked = asked
        self._route_streams()
        if not reach.differs(before):
            return None
        return self._view([n for n, at in reach.reachable.items() if before.reachable.get(n) != at])

    def _open_streams(self, node: int, epoch: int) -> None:
        for stream_id in (_mesh_stream(node), _neighbour_stream(node)):
            current, retired = self._streams.get(stream_id), self._retired.get(stream_id)
            if current is not None and current.epoch == epoch:
                continue
            # Old news of a node's last life can outbid the present one for a moment. What we
            # have seen of the present one must outlast that, or it would be published twice.
            resumed = retired is not None and retired.epoch == epoch
            self._streams[stream_id] = retired if retired and resumed else Stream(epoch)
            if current is not None:
                current.held, current.held_bytes = {}, 0
                self._retired[stream_id] = current

    def _route_streams(self) -> None:
        routes: dict[int, list[frames.Route]] = {}
        thin: dict[int, list[int]] = {}
        for link in self._links.values():
            for stream_id in link.wanted_since_ns:
                if link.throttle.budget is None:
                    routes.setdefault(stream_id, []).append(link.route)
                else:
                    thin.setdefault(stream_id, []).append(link.node)
        for stream_id, stream in self._streams.items():
            stream.routes = tuple(routes.get(stream_id, ()))
            stream.thin = tuple(thin.get(stream_id, ()))

    def _view(self, joined: Sequence[int]) -> MeshView:
        reach, ids = self._reach, self._ids
        return MeshView(
            reachable=tuple(sorted(ids[node] for node in reach.reachable)),
            joined=tuple(sorted(ids[node] for node in joined)),
            left_out=tuple(sorted(ids[n] for n in reach.linked if n not in reach.reachable)),
            wrong_clocks=tuple(sorted((ids[n], ms / 1000) for n, ms in reach.wrong_ms.items())),
            clocks_tied=reach.tied,
            thinned=self._thinned,
            links=tuple((ids[a], ids[b]) for a, b in self._topology.links(reach.linked)),
            clocks_s=tuple((ids[n], ms / 1000) for n, ms in reach.offsets_ms.items() if ms),
            near=tuple(
                (ids[link.node], link.round_trip_us / 1e6, link.loss())
                for link in self._links.values()
                if link.up
            ),
        )
