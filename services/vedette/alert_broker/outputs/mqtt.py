"""MQTT 5: notices as events, and each node's state, availability and Home Assistant entities.

paho runs the connection on a thread of its own, and its callbacks only hand over to the loop.
"""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from vedette.alert_broker.ledger import make_key
from vedette.alert_broker.local import Condition
from vedette.alert_broker.outputs.content import VERSION, as_json
from vedette.alert_broker.outputs.sender import Sender, SendError
from vedette.messages.alerts import LEVELS, RANK, AlertView, Notice
from vedette.messages.base import Message
from vedette.runtime.edge import Place
from vedette.runtime.secrets import client_tls, reveal
from vedette.site.alerts import Output

KEEPALIVE_S = 10
DOWN_S = 30  # disconnected this long is a fault, even with nothing to send
STATE_GAP_S = 0.1
MAX_UNACKNOWLEDGED = 64
MAX_LISTED = 20

# Home Assistant's entities: each one's component, and its own part of the announcement.
ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    "level": (
        "sensor",
        {
            "name": "Threat level",
            "device_class": "enum",
            "options": ["quiet", *LEVELS],
            "value_template": "{{ value_json.level }}",
        },
    ),
    "warning": (
        "binary_sensor",
        {
            "name": "Drone warning",
            "device_class": "safety",
            "value_template": "{{ 'ON' if value_json.warnings else 'OFF' }}",
        },
    ),
    "fault": (
        "binary_sensor",
        {
            "name": "Fault",
            "device_class": "problem",
            "value_template": "{{ 'ON' if value_json.faults else 'OFF' }}",
        },
    ),
}


def _level(view: AlertView) -> str:
    if view.fault:
        return "fault"
    return "warning" if view.awaits_approval else view.level


class MqttSender(Sender):
    def __init__(self, place: Place, output: Output, feed: Callable[[Message], None]) -> None:
        super().__init__(place, output, feed)
        assert output.mqtt is not None
        self._settings = output.mqtt
        self._base = f"{output.mqtt.prefix}/{place.node_id}"
        self._id = f"vedette-{make_key(place.site.name, self._base)[:12]}"
        client_id = f"{self._id}-{output.name}"
        self._client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        self._views: dict[str, AlertView] = {}
        self._stale = asyncio.Event()
        self._connected = asyncio.Event()
        self._refusal = "no connection could be made or kept"
        self._awaited: dict[int, asyncio.Future[ReasonCode]] = {}

    async def start(self) -> None:
        settings, client = self._settings, self._client
        if settings.tls:
            client.tls_set_context(client_tls(settings.ca_file, self.place.site_dir))
        if settings.username is not None:
            password = reveal(settings.password, self.place.site_dir) if settings.password else None
            client.username_pw_set(settings.username, password)
        later = asyncio.get_running_loop().call_soon_threadsafe
        client.on_connect = lambda _c, _u, _f, reason, _p: later(self._on_connect, reason)  # type: ignore[assignment]
        client.on_disconnect = lambda *_: later(self._connected.clear)  # type: ignore[assignment]
        client.on_publish = lambda _c, _u, mid, reason, _p: later(self._on_ack, mid, reason)  # type: ignore[assignment]
        client.suppress_exceptions = True  # the loop may close before the thread's last word
        client.will_set(f"{self._base}/availability", "offline", qos=1, retain=True)
        client.max_queued_messages_set(MAX_UNACKNOWLEDGED)
        client.reconnect_delay_set(1, 8)
        port = settings.port or (8883 if settings.tls else 1883)
        client.connect_async(settings.host, port, KEEPALIVE_S)
        client.loop_start()

    async def run(self) -> None:
        await asyncio.gather(super().run(), self._keep_state(), self._watch())

    async def send(self, notice: Notice) -> None:
        # Only while connected: paho would keep a copy of every attempt, and send them all later.
        if not await self._connects(self.timeout_s / 2):
            raise SendError(self._refusal)
        body = as_json(self.place.site, notice)
        info = self._client.publish(f"{self._settings.prefix}/events", body, qos=1)
        self._awaited = {info.mid: asyncio.get_running_loop().create_future()}
        if (reason := await self._awaited[info.mid]).is_failure:
            raise SendError(f"it refused the message: {reason}")

    def on_news(self, message: Message) -> None:
        if isinstance(message, AlertView):
            if message.is_open:
                self._views[message.alert_id] = message
            else:
                self._views.pop(message.alert_id, None)
            self._stale.set()

    async def stop(self) -> None:
        # With this reason the broker publishes the will, so a clean stop shows as offline too.
        self._client.disconnect(ReasonCode(14, "Disconnect with will message"))
        await asyncio.to_thread(self._client.loop_stop)

    def _on_connect(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._refusal = f"it refused the connection: {reason}"
            return
        self._refusal = "no connection could be made or kept"
        if self._settings.discovery_prefix is not None:
            self._announce(self._settings.discovery_prefix)
        self._publish_state()
        self._client.publish(f"{self._base}/availability", "online", retain=True)
        self._connected.set()

    def _on_ack(self, mid: int, reason: ReasonCode) -> None:
        if (awaited := self._awaited.pop(mid, None)) and not awaited.done():
            awaited.set_result(reason)

    async def _connects(self, within_s: float) -> bool:
        try:
            await asyncio.wait_for(self._connected.wait(), within_s)
        except TimeoutError:
            return False
        return True

    async def _watch(self) -> None:
        node_id, name = self.place.node_id, self.output.name
        while True:
            up = await self._connects(DOWN_S)
            problem = "" if up else f"Node {node_id} cannot reach output {name}: {self._refusal}."
            self.feed(Condition(subject=f"{node_id}/mqtt/{name}", problem=problem))
            await asyncio.sleep(1)

    async def _keep_state(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            if self._connected.is_set():
                self._publish_state()
            await asyncio.sleep(STATE_GAP_S)

    def _publish_state(self) -> None:
        alerts = [
            {
                "alert_id": view.alert_id,
                "level": _level(view),
                "status": view.status,
                "awaits_approval": view.awaits_approval,
                "zone": view.threat.zone,
                "reason": view.threat.reason,
            }
            for view in self._views.values()
        ]
        alerts.sort(key=lambda alert: -RANK.get(str(alert["level"]), -1))
        levels = [alert["level"] for alert in alerts]
        state = {
            "version": VERSION,
            "level": levels[0] if levels and levels[0] != "fault" else "quiet",
            "warnings": levels.count("warning") + levels.count("response"),
            "faults": levels.count("fault"),
            "alerts": alerts[:MAX_LISTED],
        }
        self._client.publish(f"{self._base}/state", json.dumps(state), retain=True)

    def _announce(self, prefix: str) -> None:
        name = f"{self.place.site.name} {self.place.node_id}"
        for key, (component, own) in ENTITIES.items():
            config = own | {
                "unique_id": f"{self._id}-{key}",
                "state_topic": f"{self._base}/state",
                "availability_topic": f"{self._base}/availability",
                "device": {"identifiers": [self._id], "name": name, "model": "vedette node"},
            }
            topic = f"{prefix}/{component}/{self._id}/{key}/config"
            self._client.publish(topic, json.dumps(config), retain=True)
