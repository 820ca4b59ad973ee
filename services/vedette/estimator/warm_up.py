"""Runs every kernel once, so that nothing is compiled or loaded while a drone is coming."""

from functools import cache

from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import TrackEnds, TrackQuery, TrackStarts
from vedette.messages.sensing import Observations, blank_observations
from vedette.runtime.core import Core
from vedette.site.model import Site


@cache
def warm_up(estimator: type[Core]) -> None:
    sensor = {"id": "s", "kind": "position", "position_m": (0, 0, 0), "rate_hz": 10}
    site = Site.model_validate(
        {
            "version": 1,
            "origin": {"lat_deg": 0, "lon_deg": 0, "height_m": 0},
            "nodes": [{"id": "a", "sensors": [sensor]}, {"id": "b"}],
            "tracking": {"max_tracks": 2, "fusion": "rounds", "rounds": 1},
        }
    )
    seeing, listening = estimator(site, "a", 0), estimator(site, "b", 0)
    for now_ns in range(0, SECOND_NS + 1, SECOND_NS // 10):
        rows = blank_observations(2)
        rows["time_ns"], rows["east_m"], rows["north_m"], rows["up_m"] = now_ns, 100, 100, 50
        rows["east_m"][1] = 900
        scan = Observations(rows=rows, identities=((1, "broadcast"),))
        said = [*seeing.on_message(now_ns, scan), *seeing.on_timer(now_ns)]
        for message in (*said, *seeing.on_message(now_ns, TrackQuery(origin="b"))):
            listening.on_message(now_ns, message)
            if isinstance(message, TrackStarts) and len(message.starts) == 2:
                one, other = message.starts["label"].tolist()
                seeing.on_message(now_ns, TrackEnds(origin="b", merged=((one, other),)))
