"""Which sender serves which kind of output."""

from collections.abc import Callable
from pkgutil import resolve_name

from vedette.alert_broker.outputs.sender import Sender
from vedette.messages.base import Message
from vedette.runtime.edge import Place

SENDERS = {
    "mqtt": "vedette.alert_broker.outputs.mqtt:MqttSender",
    "webhook": "vedette.alert_broker.outputs.webhook:WebhookSender",
    "apprise": "vedette.alert_broker.outputs.messaging:AppriseSender",
    "tak": "vedette.alert_broker.outputs.tak:TakStream",
    "geojson": "vedette.alert_broker.outputs.geojson:GeoJsonStream",
    "sapient": "vedette.alert_broker.outputs.sapient:SapientStream",
}


def make_senders(place: Place, feed: Callable[[Message], None]) -> dict[str, Sender]:
    """For the outputs that this node may send to."""
    return {
        output.name: resolve_name(sender)(place, output, feed)
        for output in place.site.alerts.outputs
        for kind, sender in SENDERS.items()
        if getattr(output, kind) and place.node_id in (output.nodes or (place.node_id,))
    }
