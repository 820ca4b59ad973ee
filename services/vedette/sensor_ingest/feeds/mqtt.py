"""A feed from an MQTT broker. paho runs the connection on a thread of its own."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from vedette.runtime.secrets import client_tls, reveal
from vedette.sensor_ingest.feeds.link import CONNECT_S, MAX_PACKETS, PIECE_BYTES, Link
from vedette.sensor_ingest.feeds.reader import Reader
from vedette.sensor_ingest.source import SourceError

KEEPALIVE_S = 10
MAX_WAITING = 2048
_KEPT_BYTES = 3 * PIECE_BYTES  # more than the longest topic, and a payload at the limit


class _Client(Client):
    """Keeps only enough of a long message to refuse it. paho has no limit, so would hold 256 MB.

    MQTT 5's maximum packet size would leave the drop to the broker, and so uncounted.
    """

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][_KEPT_BYTES:]
        return super()._sock_recv(min(bufsize, PIECE_BYTES))


class Mqtt(Link):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        assert self.feed.mqtt is not None
        self._broker, site_dir = self.feed.mqtt, reader.place.site_dir
        self._tls = client_tls(self._broker.ca_file, site_dir) if self._broker.tls else None
        self._password = reveal(self._broker.password, site_dir) if self._broker.password else None

    async def serve(self) -> None:
        broker, session = self._broker, _Session(self)
        client = session.client
        if self._tls:
            client.tls_set_context(self._tls)
        if broker.username is not None:
            client.username_pw_set(broker.username, self._password)
        port = broker.port or (8883 if broker.tls else 1883)
        try:
            await asyncio.to_thread(client.connect, broker.host, port, KEEPALIVE_S)
            client.loop_start()
            while not session.ended:
                await session.news.wait()
                session.news.clear()
                self.up = session.subscribed
                async with self.batch():
                    self._drain(session)
            raise SourceError(session.ended)
        finally:
            self.up = False
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)

    def _drain(self, session: "_Session") -> None:
        for _ in range(min(len(session.waiting), MAX_PACKETS)):
            message = session.waiting.popleft()
            take = self.reader.read_retained if message.retain else self.reader.take
            take(bytes(message.payload))
        if session.waiting:
            session.news.set()


class _Session:
    """One connection. Its callbacks run on paho's thread."""

    def __init__(self, link: Mqtt) -> None:
        assert link.feed.mqtt is not None
        self.news, self.waiting = asyncio.Event(), deque[MQTTMessage]()
        self.subscribed, self.ended = False, ""
        self._loop, self._count = asyncio.get_running_loop(), link.reader.outlet.count
        self._topics = [(topic, 1) for topic in link.feed.mqtt.topics]
        self.client = client = _Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.connect_timeout = CONNECT_S
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_disconnect = lambda *_: self._wake("its broker closed the connection")

    def _wake(self, ended: str = "") -> None:
        self.ended = self.ended or ended
        if not self.news.is_set():
            with suppress(RuntimeError):  # the loop may close before the thread's last word
                self._loop.call_soon_threadsafe(self.news.set)

    def _on_connect(self, client: Client, _u: Any, _f: Any, reason: ReasonCode, _p: Any) -> None:
        if reason.is_failure:
            self._wake(f"its broker refused the connection: {reason}")
        else:
            client.subscribe(self._topics)

    def _on_subscribe(self, _c: Any, _u: Any, _m: Any, reasons: list[ReasonCode], _p: Any) -> None:
        self.subscribed = not any(reason.is_failure for reason in reasons)
        self._wake("" if self.subscribed else "its broker refused a topic")

    def _on_message(self, _c: Any, _u: Any, message: MQTTMessage) -> None:
        if len(message.payload) > PIECE_BYTES:
            self._count("messages_oversized")
        elif len(self.waiting) >= MAX_WAITING:
            self._count("queue_overflow")
        else:
            self.waiting.append(message)
            self._wake()
