"""Inputs for every command, at the usual size or larger. No other bench or test uses them."""

import wave
from pathlib import Path
from typing import Any

import av
import numpy as np
import yaml

from vedette.bench.harness import Options
from vedette.bench.mesh_rig import PORT
from vedette.keys import scout_key_name, write_keys
from vedette.runtime.addresses import free_addresses
from vedette.sim.array_sound import from_afar, quadcopter, ring, towards, with_hiss
from vedette.site.model import Site
from vedette.training.sound.labelled import RATE_HZ

SEED = 20_270
_ORIGIN = {"lat_deg": -33.9, "lon_deg": 151.2, "height_m": 30}
_ZONES = [{"name": "yard", "centre_m": [20, -10], "radius_m": 90}]
_ARRAY_M = ring(6, 0.09)


def write_inputs(options: Options, folder: Path, times: int) -> None:
    for name in ("site", "lone"):
        (folder / name).mkdir(parents=True)
    _write(folder / "scenario.yaml", _scenario(times))
    _write(folder / "site" / "site.yaml", _site(times))
    _write(folder / "lone" / "site.yaml", _lone_site(times))
    write_sightings(folder / "sightings.csv", 10_000 * times, 3, 0, 600, 500 * times**0.5)
    _sound(folder / "array.wav", times)
    _video(sorted(options.data("video").glob("V_DRONE*.mp4"))[-times:], folder / "camera.mp4")
    (folder / "clips").mkdir()
    for clip in sorted(options.data("video").glob("*.mp4"))[:: 10 // times]:
        for path in (clip, clip.with_suffix(".csv")):
            (folder / "clips" / path.name).symlink_to(path.resolve())


def _write(path: Path, document: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump({"version": 1, **document}), encoding="utf-8")


def _scenario(times: int) -> dict[str, Any]:
    """Two drones circle over four nodes for half a minute, or longer."""
    path = {"kind": "loiter", "speed_mps": [8, 14]}
    targets = [
        {"id": f"d{i}", "azimuth_deg": 170 * i, "range_m": 150, "up_m": 50 + 30 * i, "path": path}
        for i in range(2)
    ]
    nodes = {"nodes": 4, "jitter_deg": 15, "zones": _ZONES, "origin": _ORIGIN}
    return {"duration_s": 30 * times, "model": "plain", "ring": nodes, "targets": targets}


def _site(times: int) -> dict[str, Any]:
    """Four nodes, or more over more ground, each with a camera and an array."""
    count, side_m = 4 * times, round(500 * times**0.5)
    places_m = np.random.default_rng(SEED).uniform(-side_m / 3, side_m / 3, (count, 2)).round()
    ears = {"kind": "acoustic", "microphones_m": _ARRAY_M.round(4).tolist()}
    eyes = {"kind": "camera", "fov_deg": 90, "rate_hz": 30}
    nodes = [
        {
            "id": f"n{i}",
            "address": f"192.0.2.{i + 1}:{PORT}",
            "neighbours": [f"n{(i + 1) % count}"],
            "sensors": [
                {"id": f"mic{i}", "position_m": [*place_m, 3], **ears},
                {"id": f"cam{i}", "position_m": [*place_m, 3], "heading_deg": 85 * i % 360, **eyes},
            ],
        }
        for i, place_m in enumerate(places_m.tolist())
    ]
    return {
        "origin": _ORIGIN,
        "zones": _ZONES,
        "nodes": nodes,
        "risk_map": {"extent_m": [-side_m, -side_m, side_m, side_m], "cell_m": 10},
        "scouts": [{"id": f"s{i}"} for i in range(3)],
    }


def _lone_site(times: int) -> dict[str, Any]:
    """One node, which needs no address, with the sensors of all those."""
    sensors = [sensor for node in _site(times)["nodes"] for sensor in node["sensors"]]
    return {"origin": _ORIGIN, "zones": _ZONES, "nodes": [{"id": "gate", "sensors": sensors}]}


def with_a_scout(site: Site, folder: Path) -> Site:
    """Also makes the scout's key."""
    write_keys(folder, [scout_key_name("s0")])
    gateways = [{"node": site.nodes[0].id, "address": free_addresses(1)[0]}]
    more = {
        "risk_map": {"extent_m": [-500, -500, 500, 500], "cell_m": 10, "gateways": gateways},
        "scouts": [{"id": "s0", "link_kbps": 1000}],
    }
    return Site.model_validate(site.model_dump(exclude_unset=True) | more)


def write_sightings(
    path: Path, count: int, scouts: int, from_s: float, for_s: float, side_m: float = 500
) -> None:
    places_m = np.random.default_rng(SEED).uniform(-side_m, side_m, (count, 2)) * 0.99
    rows = [
        f"{from_s + row / count * for_s:.2f},s{row % scouts},{east_m:.1f},{north_m:.1f},"
        f"{int(row % 50 == 0)}\n"
        for row, (east_m, north_m) in enumerate(places_m)
    ]
    path.write_text("".join(["time_s,scout_id,east_m,north_m,found\n", *rows]), encoding="utf-8")


def _sound(path: Path, times: int) -> None:
    random = np.random.default_rng(SEED)
    drone = quadcopter(random, 10, RATE_HZ)
    heard = with_hiss(from_afar(drone, RATE_HZ, _ARRAY_M, towards(70, 25)), 15, random)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(_ARRAY_M), 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes((heard / abs(heard).max() * 20_000).astype("<i2").tobytes() * times)


def _video(clips: list[Path], path: Path) -> None:
    """Different clips in turn: one that repeated would pass for a frozen camera."""
    with av.open(str(path), "w") as out:
        shift = 0
        for clip in clips:
            with av.open(str(clip)) as given:
                source = given.streams.video[0]
                if not out.streams.video:
                    out.add_stream_from_template(source)
                for packet in given.demux(source):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = out.streams.video[0]
                        out.mux(packet)
                shift += source.duration or 0
