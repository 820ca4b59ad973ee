"""risk-map-aggregator's core. At a site with no `risk_map` it loads nothing and sets no timer."""

from collections.abc import Sequence

from vedette.messages.base import Message
from vedette.messages.mesh import MeshView, Pulse
from vedette.messages.picture import Impaired
from vedette.messages.risk import Evidence, EvidenceQuery, EvidenceReply
from vedette.messages.sensing import Conditions, SensorStatus
from vedette.messages.threat import Threats
from vedette.runtime.core import Core
from vedette.site.model import Site


class Aggregator(Core):
    subscribes = (
        *(Evidence, EvidenceQuery, EvidenceReply, MeshView),
        *(Threats, SensorStatus, Impaired, Conditions, Pulse),
    )

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        self.mapper = None
        if site.risk_map is not None:
            from vedette.risk_map_aggregator.mapper import Mapper

            self.mapper = Mapper(site, node_id, now_ns, self.counts)

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        return self.mapper.on_message(now_ns, message) if self.mapper else ()

    def on_timer(self, now_ns: int) -> Sequence[Message]:
        return self.mapper.on_timer(now_ns) if self.mapper else ()

    def next_timer_ns(self) -> int | None:
        return self.mapper.next_timer_ns() if self.mapper else None

    def gauges(self) -> dict[str, float]:
        return self.mapper.gauges() if self.mapper else {}
