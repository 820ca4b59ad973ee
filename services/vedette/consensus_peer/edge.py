"""consensus-peer's sockets: ZeroMQ under CURVE, and sealed datagrams on the same port number.

A node sends on one DEALER for each neighbour and receives on one ROUTER. A sender is known only by
the key that it proved, never by a routing id. The core has its own beats and acknowledgements, so
ZeroMQ's are off, and a connection that stalls is dropped along with all that is queued on it.
When the keys on disk change, every socket is opened anew, which cuts whoever has lost theirs.
"""

import asyncio
import logging
import os
import socket
import struct
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import zmq
from zmq.utils import z85
from zmq.utils.monitor import parse_monitor_message

from vedette.consensus_peer import frames
from vedette.consensus_peer.access import Access, read_access
from vedette.consensus_peer.datagrams import Sealer
from vedette.consensus_peer.frames import Beat, Heard, LaterVersionError, Purge, Send
from vedette.errors import InputError
from vedette.keys import folder_signature
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.mesh import MeshView
from vedette.runtime.edge import Edge, Place
from vedette.runtime.sockets import BATCH, Reader, Socket
from vedette.wire import WireError

_OPTIONS = {
    zmq.LINGER: 0,
    zmq.HANDSHAKE_IVL: 3000,
    # A neighbour that loses power closes nothing, and its connections would stay for ever.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 5,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_MAXRT: 2000,
}
_ROUTER_OPTIONS = {
    zmq.CURVE_SERVER: 1,
    zmq.ZAP_ENFORCE_DOMAIN: 1,  # with no authenticator, refuse everyone
    # Beyond this, ZeroMQ cuts the connection without saying why, so it cannot be told apart.
    zmq.MAXMSGSIZE: 2 * frames.MAX_PACKET_BYTES + 64,
    zmq.RCVHWM: 1000,
}
_DEALER_OPTIONS = {
    zmq.IMMEDIATE: 1,
    zmq.CONNECT_TIMEOUT: 1000,
    zmq.RECONNECT_IVL: 50,
    zmq.SNDHWM: frames.MAX_UNSENT,
    zmq.RCVHWM: 1,
    zmq.MAXMSGSIZE: 4096,
}
_LOOKUP_S, _LOOKUP_AGAIN_S = 1, 30
_KEYS_S = 0.25
_MAX_DATAGRAM_BYTES = 1500
_TCP_EVENTS = {
    zmq.EVENT_DISCONNECTED: "connections_ended",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "bad_handshakes",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "bad_handshakes",
}
_LOG_EVERY_NS = 10 * SECOND_NS

log = logging.getLogger(__name__)


class PeerEdge(Edge):
    subscribes = (Send, Purge, MeshView)

    def __init__(self, place: Place, feed: Callable[[Message], None]) -> None:
        super().__init__(place, feed)
        self._access = read_access(place.site, place.node_id, place.site_dir, strict=False)
        self._ids = [node.id for node in place.site.nodes]
        self._sent = [f"link_bytes{{neighbour={node_id},way=sent}}" for node_id in self._ids]
        self._heard = [key.replace("way=sent", "way=received") for key in self._sent]
        self._opened = ExitStack()
        self._dealers: dict[int, Socket] = {}
        self._addresses: dict[int, tuple[Any, ...]] = {}
        self._found: list[Any] = []  # where it listens
        self._signature: object = None  # of the keys folder
        self._connections: dict[int, int] = {}  # each dealer's last file descriptor
        self._epoch = 0
        self._reachable: tuple[str, ...] = (place.node_id,)
        self._logged_ns: dict[str, int] = {}

    async def start(self) -> None:
        if (access := self._access) is None:
            return
        self._loop = asyncio.get_running_loop()
        for reason in access.shut_out:
            log.warning("%s shuts a neighbour out: %s", self.place.node_id, reason)
        publics = {node: neighbour.public_key for node, neighbour in access.neighbours.items()}
        self._members = {z85.decode(key): str(node).encode() for node, key in publics.items()}
        self._sealer = Sealer(access.me, access.secret_key, publics)
        host, port = access.listen
        with ExitStack() as stack:
            try:
                if not self._found:
                    self._found = await self._loop.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
                self._listen(access, self._found[0][0], self._found[0][4], stack)
            except (OSError, zmq.ZMQError) as error:
                cause = str(error.strerror).partition(" (")[0].lower()
                where = f"node {self.place.node_id} cannot listen at {host}:{port}"
                raise InputError(f"{where}: {cause}") from None
            self._opened = stack.pop_all()

    async def run(self) -> None:
        while (access := self._access) is not None:
            async with asyncio.TaskGroup() as group:
                neighbours = access.neighbours.items()
                lookups = [
                    group.create_task(self._follow(i, n.host, n.port)) for i, n in neighbours
                ]
                while self._access == access:
                    await asyncio.sleep(_KEYS_S)
                    self._access = await asyncio.to_thread(self._read_keys, access.secret_key)
                for lookup in lookups:
                    lookup.cancel()
            log.info("%s takes the changed keys", self.place.node_id)
            self.counts["key_changes"] += 1
            self._opened.close()
            self._dealers, self._addresses = {}, {}
            await self.start()

    def _read_keys(self, secret_key: bytes) -> Access | None:
        site, node_id, folder = self.place.site, self.place.node_id, self.place.site_dir
        before, self._signature = self._signature, folder_signature(folder)
        if before is not None and before == self._signature:
            return self._access
        return read_access(site, node_id, folder, strict=False, secret_key=secret_key)

    def on_message(self, message: Message) -> None:
        if isinstance(message, Send):
            self._send(message)
        elif isinstance(message, Purge):
            self._purge(message.node)
        elif isinstance(message, MeshView):
            node_id = self.place.node_id
            if lost := sorted(set(self._reachable) - set(message.reachable)):
                log.warning("%s can no longer reach %s", node_id, ", ".join(lost))
            if message.joined:
                log.info("%s now reaches %s", node_id, ", ".join(message.joined))
            self._reachable = message.reachable

    async def stop(self) -> None:
        self._opened.close()

    def _listen(
        self, access: Access, family: int, address: tuple[Any, ...], stack: ExitStack
    ) -> None:
        self._udp = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        self._udp.setblocking(False)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
        self._udp.bind(address)
        self._loop.add_reader(self._udp.fileno(), self._on_datagrams)
        stack.callback(self._loop.remove_reader, self._udp.fileno())

        # A context has one authenticator, and one process may hold many nodes.
        context: zmq.Context[Socket] = zmq.Context()
        stack.callback(context.destroy, 0)

        def open_socket(kind: int, options: dict[zmq.SocketOption, Any]) -> Socket:
            opened = stack.enter_context(context.socket(kind))
            for option, value in {
                **_OPTIONS,
                zmq.IPV6: family == socket.AF_INET6,
                **options,
            }.items():
                opened.set(option, value)
            return opened

        self._zap = open_socket(zmq.REP, {})
        self._zap.bind("inproc://zeromq.zap.01")
        stack.callback(Reader(self._zap, self._authenticate).close)
        keys = {zmq.CURVE_SECRETKEY: access.secret_key}
        router = open_socket(zmq.ROUTER, {**keys, **_ROUTER_OPTIONS, zmq.ZAP_DOMAIN: b"mesh"})
        _monitor(router, sum(_TCP_EVENTS), self._on_tcp_event, stack)
        router.bind(_endpoint(address))
        stack.callback(Reader(router, self._on_tcp, copy=False).close)
        keys[zmq.CURVE_PUBLICKEY] = zmq.curve_public(access.secret_key)
        for node, neighbour in access.neighbours.items():
            options = {**keys, **_DEALER_OPTIONS, zmq.CURVE_SERVERKEY: neighbour.public_key}
            self._dealers[node] = open_socket(zmq.DEALER, options)
            _monitor(
                self._dealers[node], zmq.EVENT_CONNECTED, partial(self._on_connected, node), stack
            )

    def _on_connected(self, node: int, parts: list[bytes]) -> None:
        self._connections[node] = int(parse_monitor_message(parts)["value"])

    def _purge(self, node: int) -> None:
        """Resets the connection. After a plain close, the kernel would go on sending it all."""
        with suppress(OSError, KeyError), ExitStack() as stack:
            stack.callback(os.close, descriptor := os.dup(self._connections.pop(node)))
            stack.callback((connection := socket.socket(fileno=descriptor)).detach)
            # The number may have been used again.
            if connection.getpeername() == self._addresses[node]:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                connection.shutdown(socket.SHUT_RDWR)  # ZeroMQ drops its queue, and connects anew

    async def _follow(self, node: int, host: str, port: int) -> None:
        """Looks a neighbour up here, since a slow name server would hold ZeroMQ's one thread."""
        while True:
            try:
                family, kind = self._udp.family, socket.SOCK_DGRAM
                found = await self._loop.getaddrinfo(host, port, family=family, type=kind)
            except OSError as error:
                self._refuse("lookups_failed", f"cannot find {host}: {error.strerror}")
            else:
                known = self._addresses.get(node)
                if known not in [entry[4] for entry in found]:
                    if known is not None:
                        self._purge(node)  # a disconnect alone leaves the connection open
                        self._dealers[node].disconnect(_endpoint(known))
                    self._addresses[node] = found[0][4]
                    self._dealers[node].connect(_endpoint(found[0][4]))
            reached = self.place.site.nodes[node].id in self._reachable
            await asyncio.sleep(_LOOKUP_AGAIN_S if reached else _LOOKUP_S)

    def _authenticate(self, request: list[bytes]) -> None:
        """ZeroMQ RFC 27. By now the client has proved that it holds the key's secret."""
        version, request_id, _, address, _, mechanism, *credentials = request
        member = self._members.get(credentials[0]) if mechanism == b"CURVE" else None
        if member is None:
            self._refuse("strangers", f"refused a key from {address.decode()}: not a neighbour's")
        status = b"400" if member is None else b"200"
        self._zap.send_multipart([version, request_id, status, b"", member or b"", b""])

    def _on_tcp_event(self, parts: list[bytes]) -> None:
        if name := _TCP_EVENTS.get(zmq.Event(parse_monitor_message(parts)["event"])):
            self.counts[name] += 1

    def _on_tcp(self, parts: list[zmq.Frame]) -> None:
        sender = int(parts[-1].get("User-Id"))
        self._take(sender, parts[1].bytes if len(parts) == 2 else b"", None)

    def _on_datagrams(self) -> None:
        for _ in range(BATCH):
            try:
                datagram, source = self._udp.recvfrom(_MAX_DATAGRAM_BYTES + 1)
            except OSError:
                return
            if len(datagram) > _MAX_DATAGRAM_BYTES:
                self.counts["oversized"] += 1
            try:
                opened = self._sealer.open(datagram)
            except WireError as error:
                self._refuse("bad_datagrams", f"refused a datagram from {source[0]}: {error}")
                continue
            if opened is not None:
                self._take(opened.sender, opened.packet, opened.epoch)

    def _take(self, sender: int, packet: bytes, datagram_epoch: int | None) -> None:
        try:
            frame = frames.decode(packet)
        except LaterVersionError:
            self._refuse("later_packets", f"is behind {self._ids[sender]}, and needs an upgrade")
            return
        except WireError:
            if len(packet) > frames.MAX_PACKET_BYTES:
                self.counts["oversized"] += 1
            self._refuse("bad_packets", f"cannot read a packet from {self._ids[sender]}")
            return
        self.counts[self._heard[sender]] += len(packet)
        self.counts["bytes_received"] += len(packet)
        # A beat proves its own freshness, and the first ones cannot know our epoch.
        if isinstance(frame, Beat) or datagram_epoch in (None, self._epoch):
            self.feed(Heard(sender=sender, frame=frame, by_datagram=datagram_epoch is not None))
        else:
            self.counts["old_datagrams"] += 1

    def _send(self, send: Send) -> None:
        if isinstance(send.frame, Beat):
            self._epoch = send.frame.epoch
        packet = frames.encode(send.frame)
        for route in send.routes:
            node, epoch, over_tcp, copies = route.for_size(len(packet))
            if node not in self._dealers:  # it is shut out
                continue
            sent = 0
            if over_tcp:
                try:
                    self._dealers[node].send(packet, zmq.DONTWAIT)
                    sent += len(packet)
                except zmq.Again:  # not connected, or full; the core repeats what matters
                    self.counts["tcp_unsent"] += 1
            if copies and node in self._addresses:
                self._send_copies(node, self._sealer.seal(node, epoch, packet), copies)
                sent += len(packet) * copies
            self.counts["bytes_sent"] += sent
            self.counts[self._sent[node]] += sent

    def _send_copies(self, node: int, datagrams: list[bytes], copies: int) -> None:
        try:
            for datagram in datagrams:
                self._udp.sendto(datagram, self._addresses[node])
        except (OSError, KeyError):  # no route, a full buffer, or the sockets have been closed
            self.counts["datagrams_unsent"] += 1
        if copies > 1:
            gap_s = frames.COPY_GAP_NS / SECOND_NS
            self._loop.call_later(gap_s, self._send_copies, node, datagrams, copies - 1)

    def _refuse(self, event: str, text: str) -> None:
        """Counts each, and logs few, so that a flood cannot fill the disk."""
        self.counts[event] += 1
        if (now_ns := self.place.now_ns()) >= self._logged_ns.get(event, 0) + _LOG_EVERY_NS:
            self._logged_ns[event] = now_ns
            log.warning("%s %s", self.place.node_id, text)


def _monitor(
    watched: Socket, events: int, take: Callable[[list[bytes]], None], stack: ExitStack
) -> None:
    told = stack.enter_context(watched.get_monitor_socket(events))
    stack.callback(Reader(told, take).close)
    stack.callback(watched.disable_monitor)  # first, or ZeroMQ's thread would wait to tell it


def _endpoint(address: tuple[Any, ...]) -> str:
    host, port = address[:2]
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
