"""A feed from a ZeroMQ publisher."""

import asyncio
from contextlib import suppress

import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from vedette.sensor_ingest.feeds.link import CONNECT_S, MAX_PACKETS, PIECE_BYTES, Link
from vedette.sensor_ingest.source import SourceError

_ENDS: dict[int, str] = {
    zmq.EVENT_CONNECT_RETRIED: "no connection can be made",
    zmq.EVENT_DISCONNECTED: "it closed the connection, or is not a ZeroMQ publisher",
}
_OPTIONS = {
    zmq.LINGER: 0,
    zmq.IPV6: 1,
    zmq.MAXMSGSIZE: 2**20,
    zmq.RCVHWM: 128,  # more wait at the publisher
    zmq.CONNECT_TIMEOUT: int(CONNECT_S * 1000),
    zmq.HANDSHAKE_IVL: int(CONNECT_S * 1000),
    # ZeroMQ would hide a publisher that has gone, and a receiver is silent under an empty sky.
    zmq.HEARTBEAT_IVL: 3000,
    zmq.HEARTBEAT_TIMEOUT: 15_000,
}


class ZeroMq(Link):
    async def serve(self) -> None:
        with zmq.asyncio.Context.instance().socket(zmq.SUB) as port:
            for option, value in _OPTIONS.items():
                port.setsockopt(option, value)
            port.subscribe(b"")
            events = port.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | sum(_ENDS))
            port.connect(f"tcp://{self.feed.zmq}")
            chores = [asyncio.create_task(each) for each in (self._watch(events), self._read(port))]
            try:
                await asyncio.gather(*chores)
            finally:
                self.up = False
                for chore in chores:
                    chore.cancel()
                port.disable_monitor()
                events.close(0)

    async def _watch(self, events: zmq.asyncio.Socket) -> None:
        while (event := parse_monitor_message(await events.recv_multipart())["event"]) not in _ENDS:
            self.up = True
            self.reader.connected()
        raise SourceError(_ENDS[event])

    async def _read(self, port: zmq.asyncio.Socket) -> None:
        direct: zmq.Socket[bytes] = zmq.Socket.shadow(port.underlying)
        while True:
            await port.poll()
            async with self.batch():
                room = 4 * PIECE_BYTES
                with suppress(zmq.Again):
                    while room > 0:
                        data = direct.recv(zmq.NOBLOCK)
                        room -= max(len(data), 4 * PIECE_BYTES // MAX_PACKETS)
                        if not direct.getsockopt(zmq.RCVMORE):  # or else it is a topic
                            self.reader.take(data)
