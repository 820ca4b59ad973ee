"""Real `vedette node` processes on loopback, a radar that sees scripted drones, and a browser."""

import json
import math
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vedette.bench.harness import VEDETTE
from vedette.bench.waiting import fetch, wait_for
from vedette.console.edge import URL_FILE
from vedette.deploy.simulator import Feed
from vedette.errors import InputError
from vedette.keys import write_keys
from vedette.runtime.addresses import free_addresses, free_ports
from vedette.runtime.folders import node_folders
from vedette.site.load import dump_site
from vedette.site.model import Site

if TYPE_CHECKING:
    from playwright.sync_api import Browser

SCAN_HZ = 5
ZONE_M = 400
SIGMA_DEG, SIGMA_RANGE_M = 0.1, 1.0

Flight = Callable[[float], tuple[float, float, float]]  # a place, by Unix time


def straight(from_m: tuple[float, float], velocity_mps: tuple[float, float] = (0, 0)) -> Flight:
    began_s = time.time()
    return lambda now_s: (
        from_m[0] + velocity_mps[0] * (now_s - began_s),
        from_m[1] + velocity_mps[1] * (now_s - began_s),
        60.0,
    )


def make_site(node_ids: list[str], name: str = "Site", zone: str = "yard") -> Site:
    """The first node has the radar."""
    radar = {"id": "radar", "kind": "radar", "position_m": [0, 0, 5], "rate_hz": SCAN_HZ}
    radar |= {"sigma_deg": SIGMA_DEG, "sigma_range_m": SIGMA_RANGE_M}
    nodes: list[dict[str, Any]] = [
        {"id": node_id, "address": address}
        for node_id, address in zip(node_ids, free_addresses(len(node_ids)), strict=True)
    ]
    nodes[0]["sensors"] = [radar]
    # Not the usual ports: while a node is down, any other on this machine could take its own.
    consoles = free_ports(len(node_ids))
    return Site.model_validate(
        {
            "version": 1,
            "name": name,
            "origin": {"lat_deg": 52, "lon_deg": 4, "height_m": 0},
            "zones": [{"name": zone, "centre_m": [0, 0], "radius_m": ZONE_M}],
            "nodes": nodes,
            "alerts": {"refind_s": 1},
            "console": {"port": consoles[0]},
        }
    )


def sum_of(metrics: str, name: str, holding: str = "") -> float:
    """Of a metric's samples whose labels hold these words."""
    samples = [line for line in metrics.splitlines() if line.startswith((f"{name} ", f"{name}{{"))]
    return sum(float(line.split()[-1]) for line in samples if holding in line)


class Rig:
    def __init__(self, site: Site, folder: Path, stack: ExitStack) -> None:
        self.site, self.site_path, self._stack = site, folder / "site.yaml", stack
        folder.mkdir(parents=True, exist_ok=True)
        self.site_path.write_text(dump_site(site), encoding="utf-8")
        write_keys(folder, site.neighbours)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.flights: list[Flight] = []

    def start(self, node_id: str) -> None:
        self._url_file(node_id).unlink(missing_ok=True)
        log = self._stack.enter_context(self.site_path.with_name(f"{node_id}.log").open("a"))
        process = subprocess.Popen([*VEDETTE, "node", self.site_path, node_id], stderr=log)
        self.processes[node_id] = self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def url(self, node_id: str) -> str:
        """Waits until its console is up."""

        def written() -> str:
            if self.processes[node_id].poll() is not None:
                raise RuntimeError(self.site_path.with_name(f"{node_id}.log").read_text())
            path = self._url_file(node_id)
            return path.read_text().strip() if path.exists() else ""

        return wait_for(written)

    def metric(self, node_id: str, name: str, holding: str = "") -> float:
        listing = node_folders(self.site_path, node_id).data_dir / "metrics" / "node.json"
        text = wait_for(lambda: listing.exists() and listing.read_text())
        address = json.loads(str(text))[0]["targets"][0]
        return sum_of(fetch(f"http://{address}/metrics"), name, holding)

    def scan(self, stop: threading.Event) -> None:
        socket_dir = node_folders(self.site_path, self.site.nodes[0].id).socket_dir
        feed, random = Feed(socket_dir / "observations.sock"), np.random.default_rng(0)
        # Not quite at its rate, so that scans do not keep one phase with the node's timers.
        while not stop.wait(0.97 / SCAN_HZ):
            now_s, rows = time.time(), []
            for east_m, north_m, up_m in [flight(now_s) for flight in self.flights]:
                level_m, errors = math.hypot(east_m, north_m), random.normal(size=3).tolist()
                angles = math.atan2(east_m, north_m), math.atan2(up_m - 5, level_m)
                rows.append(
                    {
                        "azimuth_deg": (math.degrees(angles[0]) + SIGMA_DEG * errors[0]) % 360,
                        "elevation_deg": math.degrees(angles[1]) + SIGMA_DEG * errors[1],
                        "range_m": math.hypot(level_m, up_m - 5) + SIGMA_RANGE_M * errors[2],
                        "class": "drone",
                    }
                )
            scan = [row | {"sensor_id": "radar", "time_s": now_s} for row in rows or [{}]]
            feed.send(json.dumps(scan).encode() + b"\n")

    def _url_file(self, node_id: str) -> Path:
        return node_folders(self.site_path, node_id).data_dir / URL_FILE


@contextmanager
def running(site: Site, folder: Path) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig, stop = Rig(site, folder, stack), threading.Event()
        for node in site.nodes:
            rig.start(node.id)
        threading.Thread(target=rig.scan, args=(stop,), daemon=True).start()
        stack.callback(stop.set)
        yield rig


@contextmanager
def chromium() -> Iterator["Browser"]:
    """It can resolve no name, so nothing can leave the machine."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise InputError("this needs the program chromium")
    from playwright.sync_api import sync_playwright

    arguments = [
        "--disable-gpu",
        "--disable-background-networking",
        "--autoplay-policy=no-user-gesture-required",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments)
