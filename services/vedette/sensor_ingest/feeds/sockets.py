"""Feeds over TCP, as its client or its server, and over UDP."""

import asyncio
import socket
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from typing import Any

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.feeds.link import CONNECT_S, MAX_PACKETS, PIECE_BYTES, Link, readable
from vedette.sensor_ingest.feeds.reader import Reader
from vedette.sensor_ingest.source import SourceError
from vedette.site.addresses import split_address

MAX_CLIENTS = 8
ALONE_NS = 10 * SECOND_NS  # with no client for this long, the sensor has failed
# A peer that loses power sends no goodbye, and some feeds are rightly silent for hours.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 3}


class _Sockets(Link):
    async def _look_up(self, address: str | None, kind: int) -> list[tuple[Any, ...]]:
        host, port = split_address(str(address))
        try:
            return list(await asyncio.get_running_loop().getaddrinfo(host, port, type=kind))
        except socket.gaierror:
            raise SourceError("its host name is not known") from None

    def _allowed(self, sender: tuple[str, ...]) -> bool:
        if self.feed.senders and ip_address(sender[0]) not in self.feed.senders:
            self.reader.outlet.count("senders_refused")
            return False
        return True

    async def _read(self, peer: socket.socket) -> None:
        reader, framer = self.reader, self.reader.framer()
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                peer.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        reply = partial(self._send, peer)
        reader.connected()
        if reader.greeting:
            reply(reader.greeting)
        try:
            while data := await asyncio.get_running_loop().sock_recv(peer, PIECE_BYTES):
                async with self.batch():
                    reader.reply = reply
                    reader.take(data, framer)
        finally:
            reader.reply = reply
            reader.take(b"", framer, last=True)
            reader.flush()
            reader.disconnected()

    def _send(self, peer: socket.socket, data: bytes) -> None:
        """A peer that never reads its answers gets no more of them, and is still read."""
        with suppress(OSError):
            if peer.send(data) == len(data):
                return
        with suppress(OSError):
            peer.shutdown(socket.SHUT_WR)
        self.reader.outlet.count("answers_dropped")


class Connect(_Sockets):
    async def serve(self) -> None:
        with await self._connect() as peer:
            self.up = True
            try:
                await self._read(peer)
            finally:
                self.up = False
        raise SourceError("it closed the connection")

    async def _connect(self) -> socket.socket:
        failure: Exception = SourceError("it does not answer")
        for family, kind, *_, address in await self._look_up(self.feed.connect, socket.SOCK_STREAM):
            with socket.socket(family, kind) as peer:
                peer.setblocking(False)
                try:
                    async with asyncio.timeout(CONNECT_S):
                        await asyncio.get_running_loop().sock_connect(peer, address)
                    return peer.dup()
                except TimeoutError:
                    continue
                except OSError as error:
                    failure = error
        raise failure


class Listen(_Sockets):
    passive = True

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self._clients: list[asyncio.Task[None]] = []
        self._alone_ns = reader.outlet.now_ns()

    async def serve(self) -> None:
        [(family, *_, address), *_] = await self._look_up(self.feed.listen, socket.SOCK_STREAM)
        with socket.create_server(address[:2], family=family) as server:
            server.setblocking(False)
            try:
                while True:
                    await readable(server.fileno())
                    async with self.batch():
                        with suppress(BlockingIOError, ConnectionError):
                            self._admit(*server.accept())
            finally:
                for client in self._clients:
                    client.cancel()
                await asyncio.gather(*self._clients, return_exceptions=True)

    def absence(self, now_ns: int) -> str | None:
        if self._clients:
            return None
        return "it is not connected" if now_ns - self._alone_ns > ALONE_NS else ""

    def _admit(self, peer: socket.socket, sender: tuple[str, ...]) -> None:
        if not self._allowed(sender):
            peer.close()
            return
        if len(self._clients) >= MAX_CLIENTS:  # the oldest is likeliest to be a dead one
            self.reader.outlet.count("clients_dropped")
            self._clients[0].cancel()
        peer.setblocking(False)
        client = asyncio.create_task(self._read(peer))
        self._clients.append(client)
        client.add_done_callback(partial(self._left, peer))

    def _left(self, peer: socket.socket, client: asyncio.Task[None]) -> None:
        peer.close()
        self._clients.remove(client)
        self._alone_ns = self.reader.outlet.now_ns()
        if not client.cancelled():
            with suppress(OSError):
                client.result()  # anything else is the loop's to log


class Udp(_Sockets):
    passive = True

    async def serve(self) -> None:
        [(family, kind, *_, address), *_] = await self._look_up(self.feed.udp, socket.SOCK_DGRAM)
        with socket.socket(family, kind) as port:
            port.setblocking(False)
            port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**21)
            if (group := ip_address(address[0])).is_multicast:
                port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                interface = self.feed.interface.packed if self.feed.interface else bytes(4)
                port.setsockopt(
                    socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group.packed + interface
                )
            port.bind(address)
            self.up = True
            try:
                while True:
                    await readable(port.fileno())
                    async with self.batch():
                        self._drain(port)
            finally:
                self.up = False

    def _drain(self, port: socket.socket) -> None:
        room = 4 * PIECE_BYTES
        with suppress(BlockingIOError):
            while room > 0:
                data, sender = port.recvfrom(PIECE_BYTES)
                room -= max(len(data), 4 * PIECE_BYTES // MAX_PACKETS)
                if self._allowed(sender):
                    self.reader.take(data)
