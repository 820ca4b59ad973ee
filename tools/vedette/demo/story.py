"""The demo's site, and what is said and done as the scenario `demo` plays.

The captions are a narrator's. No service hears them, and no alert depends on them.
"""

from vedette.site.console import ConsoleSettings
from vedette.site.model import Site
from vedette.site.risk import RiskMap, Scout
from vedette.site.twin import TwinSettings

MAP_FILE = "map.geojson"
NODES = ("north", "east", "gate", "river", "west")
FAILING, FAILS_S, RETURNS_S = "west", 68, 102
PATROL, PILOT_M, TAKES_OFF_S = "PATROL", (128.0, -168.0), 7
CAPTIONS = {
    0: "A crow crosses the site. It is tracked, and wakes nobody.",
    8: "The site's own drone takes off. Its broadcast agrees with the sensors, so it is a friend.",
    16: "An unknown drone comes from the north-east. When the warning sounds, acknowledge it.",
    42: "It dashes in. Every node's console shows the same alert, and whatever you do about it.",
    56: "It leaves. History has the incident, its playback and its evidence.",
    FAILS_S: f"The node {FAILING} loses power. Silence is a fault, and never an all-clear.",
    80: "Three drones come from that side. The other four nodes still track them.",
    RETURNS_S: f"The node {FAILING} is back, and catches up from the others.",
    114: "The story starts again.",
}
_RECORD_MB = 20  # for each node; the temporary folder may be in memory
_OPTIONS = (
    {"name": "call security", "delay_s": 20, "success": 0.8, "cost": 0.05},
    {"name": "clear the yard", "delay_s": 8, "needs": ["lead"], "success": 0.95, "cost": 0.3},
)
_SCOUTS = (
    {"id": "patrol-drone", "footprint_m": 60, "base_m": PILOT_M, "speed_mps": 6},
    {"id": "van", "kind": "ground", "footprint_m": 40, "speed_mps": 4, "base_m": (-170, 60)},
)


def caption_at(time_s: float) -> str:
    return CAPTIONS[max(at_s for at_s in CAPTIONS if at_s <= max(time_s, 0))]


def dressed(site: Site, addresses: list[str]) -> Site:
    """The scenario's ring, with names, addresses, a map, scouts and options."""
    names = dict(zip(site.neighbours, NODES, strict=True))
    nodes = [
        node.model_copy(
            update={
                "id": names[node.id],
                "address": address,
                "neighbours": tuple(names[other] for other in node.neighbours),
                "sensors": tuple(
                    sensor.model_copy(update={"id": sensor.id.replace(node.id, names[node.id], 1)})
                    for sensor in node.sensors
                ),
            }
        )
        for node, address in zip(site.nodes, addresses, strict=True)
    ]
    record = site.alerts.record.model_copy(update={"max_mb": _RECORD_MB})
    more = {
        "nodes": nodes,
        "alerts": site.alerts.model_copy(update={"record": record}),
        "console": ConsoleSettings(map_file=MAP_FILE, map_credit="An invented place"),
        "twin": TwinSettings.model_validate({"options": _OPTIONS}),
        "risk_map": RiskMap(extent_m=(-900, -900, 900, 900), cell_m=40, prior=0.3),
        "scouts": tuple(map(Scout.model_validate, _SCOUTS)),
    }
    return Site(**{name: getattr(site, name) for name in Site.model_fields} | more)
