"""The site's sensors as the kernels see them."""

import math
from itertools import permutations
from typing import Any

import numpy as np

from vedette.arrays import Array, Record, Records
from vedette.estimator.bank import (
    AZIMUTH,
    CHANNEL,
    ELEVATION,
    NEVER_S,
    PATH,
    PLACE,
    RANGE,
    RECENT_SCANS,
)
from vedette.estimator.small import norm
from vedette.jit import kernel
from vedette.messages.fusion import LIGHT_MPS, SOUND_MPS
from vedette.site.model import Site

SLOWEST_PERIOD_S = 10.0
SAME_SWEEP = 0.4  # of a period: a turning radar stamps each report of one sweep with its own time
USUAL_FORM = {
    "camera": AZIMUTH | ELEVATION,
    "acoustic": AZIMUTH | ELEVATION,
    "radar": AZIMUTH | RANGE,
    "rf": AZIMUTH,
    "position": PLACE,
}


def channel_names(site: Site) -> list[tuple[str, str]]:
    """Each channel's sensor and reference. Sensors come first, so their indices carry over."""
    radios = [sensor.id for sensor in site.sensors if sensor.kind == "rf"]
    return [(sensor.id, "") for sensor in site.sensors] + list(permutations(radios, 2))


def make_channels(site: Site, node_id: str) -> Records:
    names = channel_names(site)
    channels = np.zeros(len(names), CHANNEL)
    for channel, (sensor_id, reference_id) in zip(channels, names, strict=True):
        index = site.sensor_index[sensor_id]
        sensor = site.sensors[index]
        values: dict[str, Any] = {
            "sensor": index,
            "own": site.sensor_nodes[index] == node_id,
            "usual_form": PATH if reference_id else USUAL_FORM[sensor.kind],
            "position_m": sensor.enu_m,
            "reference_m": site.sensors[site.sensor_index[reference_id or sensor_id]].enu_m,
            "sigma_rad": math.radians(sensor.sigma_deg),
            "sigma_range_m": sensor.sigma_range_m,
            "sigma_rate_mps": sensor.sigma_range_rate_mps,
            "sigma_m": sensor.sigma_m,
            "sigma_path_m": sensor.sigma_tdoa_s * LIGHT_MPS,
            "baseline_m": sensor.baseline_m or 0,
            "max_range_m": sensor.max_range_m,
            "slowness_spm": (sensor.kind == "acoustic") / SOUND_MPS,
            "heading_deg": sensor.heading_deg,
            "fov_deg": sensor.fov_deg or 360,
            "stated_period_s": 1 / sensor.rate_hz,
            "period_s": 1 / sensor.rate_hz,
            "gaps_s": SLOWEST_PERIOD_S,
            "scan_s": NEVER_S,
            "scatter": 1,
            "jitter": 0.5,
        }
        for name, value in values.items():
            channel[name] = value
        for sector, (from_deg, to_deg) in enumerate(sensor.blind_deg):
            channel["blind_deg"][sector] = from_deg, (to_deg - from_deg) % 360
    return channels


@kernel
def range_m(channel: Record, x: Array) -> float:
    at = channel.position_m
    return norm(x[0] - at[0], x[1] - at[1], x[2] - at[2])


@kernel
def covers(channel: Record, x: Array) -> bool:
    """Whether the site file says that it can see this place."""
    if range_m(channel, x) > 1.1 * channel.max_range_m:
        return False
    if channel.fov_deg >= 360.0 and channel.blind_deg[0, 1] == 0.0:
        return True
    at = channel.position_m
    azimuth_deg = math.degrees(math.atan2(x[0] - at[0], x[1] - at[1]))
    for sector in range(len(channel.blind_deg)):
        if (azimuth_deg - channel.blind_deg[sector, 0]) % 360.0 < channel.blind_deg[sector, 1]:
            return False
    off_deg = abs((azimuth_deg - channel.heading_deg + 180.0) % 360.0 - 180.0)
    return bool(off_deg <= channel.fov_deg / 2 + 2.0)


@kernel
def note_scan(channel: Record, scan_s: float) -> None:
    """Learns the real period, so that a wrong `rate_hz` cannot blind us.

    The shortest recent gap is used, since many sensors are silent when they see nothing.
    """
    if scan_s <= channel.scan_s:
        return
    channel.gaps_s[channel.scans % RECENT_SCANS] = scan_s - channel.scan_s
    channel.scans += 1
    channel.scan_s = scan_s
    shortest_s = SLOWEST_PERIOD_S
    for index in range(RECENT_SCANS):
        shortest_s = min(shortest_s, channel.gaps_s[index])
    channel.turning = shortest_s < SAME_SWEEP * channel.stated_period_s
    slower = 1.5 * channel.stated_period_s < shortest_s < SLOWEST_PERIOD_S
    channel.period_s = shortest_s if slower else channel.stated_period_s
    channel.slow_ms = int(1000 * shortest_s) if slower else 0


@kernel
def recent_s(channel: Record) -> float:
    """How long after its last look a channel still counts as seeing something."""
    return float(max(0.4, 2.5 * channel.period_s + 0.15))
