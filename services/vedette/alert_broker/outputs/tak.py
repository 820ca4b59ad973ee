"""Streams tracks to a TAK server or device, over TLS, TCP or UDP."""

import asyncio
import socket

from vedette.alert_broker.outputs.certificates import tak_context
from vedette.alert_broker.outputs.cot import CotWriter
from vedette.alert_broker.outputs.sender import SendError
from vedette.alert_broker.outputs.stream import Stream
from vedette.site.alerts import TAK_PORTS

# Small, so that a server which stops reading shows soon, and little that is old waits for it.
SEND_BUFFER_BYTES = 16_384


class TakStream(Stream):
    timeout_s = 5.0

    async def start(self) -> None:
        tak = self.output.tak
        assert tak is not None
        self._tak, self._address = tak, (tak.host, tak.port or TAK_PORTS[tak.protocol])
        self._cot = CotWriter(self.place.site, self.output.rate_hz)
        self._tls = tak_context(tak, self.place.site_dir) if tak.protocol == "tls" else None

    async def serve(self) -> None:
        await (self._by_datagram() if self._tak.protocol == "udp" else self._by_stream())

    async def _by_datagram(self) -> None:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)
        family, kind, _, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        with socket.socket(family, kind) as sender:
            sender.setblocking(False)
            sender.connect(address)
            async for scene in self.scenes():
                for event in self._cot.events(scene):
                    async with asyncio.timeout(self.timeout_s):
                        await loop.sock_sendall(sender, event)

    async def _by_stream(self) -> None:
        async with asyncio.timeout(self.timeout_s):
            reader, writer = await asyncio.open_connection(
                *self._address, ssl=self._tls, server_hostname=self._tak.server_name
            )
        try:
            self._tune(writer)
            async with asyncio.TaskGroup() as group:
                discarding = group.create_task(_discard(reader))
                async for scene in self.scenes():
                    writer.write(b"".join(self._cot.events(scene)))
                    async with asyncio.timeout(self.timeout_s):
                        await writer.drain()
                discarding.cancel()
        finally:
            writer.transport.abort()

    def _tune(self, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(SEND_BUFFER_BYTES)
        link = writer.get_extra_info("socket")
        link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        # Under an empty sky nothing is sent, and a dead link must show all the same.
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        seconds = round(self.timeout_s)
        for name, value in (
            ("TCP_KEEPIDLE", seconds),
            ("TCP_KEEPINTVL", seconds),
            ("TCP_USER_TIMEOUT", 3000 * seconds),
        ):
            if hasattr(socket, name):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def _discard(reader: asyncio.StreamReader) -> None:
    """A server sends everyone else's events, and stalls if they are not read."""
    while await reader.read(65_536):
        pass
    raise SendError("it closed the connection")
