"""The one table of services. A core or an edge is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from vedette.runtime.core import Core
    from vedette.runtime.edge import Edge

INGEST, ESTIMATOR, PEER = "sensor-ingest", "estimator", "consensus-peer"
RISK = "risk-map-aggregator"


class Service(NamedTuple):
    core: str
    edge: str | None = None

    def load_core(self) -> "type[Core]":
        core: type[Core] = resolve_name(self.core)
        return core

    def load_edge(self) -> "type[Edge] | None":
        return resolve_name(self.edge) if self.edge else None


# A message reaches a node's services in this order, so the next hop never waits for the others.
# Its place here also sets a container's port, so add new ones at the end.
SERVICES = {
    PEER: Service("vedette.consensus_peer.core:Peer", "vedette.consensus_peer.edge:PeerEdge"),
    INGEST: Service("vedette.sensor_ingest.core:Ingest", "vedette.sensor_ingest.edge:IngestEdge"),
    ESTIMATOR: Service("vedette.estimator.core:Estimator"),
    "threat-assessor": Service("vedette.threat_assessor.core:Assessor"),
    "alert-broker": Service(
        "vedette.alert_broker.core:Broker", "vedette.alert_broker.edge:BrokerEdge"
    ),
    "console": Service("vedette.console.core:Console", "vedette.console.edge:ConsoleEdge"),
    RISK: Service(
        "vedette.risk_map_aggregator.core:Aggregator",
        "vedette.risk_map_aggregator.edge:AggregatorEdge",
    ),
    "twin-controller": Service(
        "vedette.twin_controller.core:Twin", "vedette.twin_controller.edge:TwinEdge"
    ),
}
