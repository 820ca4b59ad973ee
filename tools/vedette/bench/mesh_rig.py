"""A site of real `vedette node` processes, each on a host of its own, seen only from outside.

Observations go in at the ingest socket. What comes out is read from the local bus and the metrics.
"""

import json
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import zmq
from prometheus_client.parser import text_string_to_metric_families

from vedette import wire
from vedette.bench.harness import VEDETTE
from vedette.bench.mesh_hosts import Host, Link
from vedette.bench.mesh_link import Radio
from vedette.bench.waiting import fetch, wait_for
from vedette.keys import write_keys
from vedette.messages.base import Message
from vedette.messages.mesh import Pulse
from vedette.runtime.folders import Folders, node_folders
from vedette.site.load import dump_site
from vedette.site.model import Site

Kind = TypeVar("Kind", bound=Message)

PORT = 7400
SCAN_HZ = 26  # so that scans fall at every phase of beats and state packets
ZONE_M = 50_000  # so wide that a thousand drones can arrive far apart


def make_site(count: int, *, ring: bool = False, fusion: str = "relay") -> Site:
    """Nodes n0, n1 and so on in a line or a ring. Each has a sensor that reports positions."""
    sensor = {"kind": "position", "sigma_m": 0.2, "rate_hz": SCAN_HZ, "max_range_m": 2 * ZONE_M}
    nodes = [
        {
            "id": f"n{i}",
            "neighbours": [f"n{(i + 1) % count}"] if ring or i + 1 < count else [],
            "sensors": [{"id": f"n{i}-feed", "position_m": (50 * i, 0, 0), **sensor}],
        }
        for i in range(count)
    ]
    return Site.model_validate(
        {
            "version": 1,
            "origin": {"lat_deg": 52, "lon_deg": 4, "height_m": 0},
            "zones": [{"name": "core", "centre_m": (0, 0), "radius_m": ZONE_M}],
            "nodes": nodes,
            "tracking": {"fusion": fusion},
        }
    )


class Rig:
    def __init__(self, site: Site, folder: Path, stack: ExitStack) -> None:
        self.stack, self.site_path = stack, folder / "site.yaml"
        self.hosts = {node.id: Host(number, stack) for number, node in enumerate(site.nodes)}
        self.links = {
            (one, other): Link(self.hosts[one], self.hosts[other], stack)
            for one, near in site.neighbours.items()
            for other in near
            if one < other
        }
        nodes = tuple(
            node.model_copy(update={"address": f"{self.hosts[node.id].address}:{PORT}"})
            for node in site.nodes
        )
        self.site = site.model_copy(update={"nodes": nodes})
        write_keys(folder, self.hosts)
        self.site_path.write_text(dump_site(self.site), encoding="utf-8")
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._listeners: list[tuple[str, threading.Event]] = []  # set once it has subscribed

    def folders(self, node_id: str) -> Folders:
        return node_folders(self.site_path, node_id)

    def set_links(self, radio: Radio) -> None:
        for link in self.links.values():
            link.set(radio)

    def start(self, node_ids: Iterable[str]) -> None:
        """Returns once every running node reaches all the others."""
        for node_id in node_ids:
            self._listing(node_id).unlink(missing_ok=True)
            for listened, joined in self._listeners:
                if listened == node_id:
                    joined.clear()
            with self._log(node_id).open("ab") as log:
                command = *VEDETTE, "node", self.site_path, node_id
                self.processes[node_id] = self.hosts[node_id].start(*command, stderr=log)
        for node_id in self.processes:
            self.wait_for_links(node_id)
        self.wait_for_listeners()

    def wait_for_listeners(self) -> None:
        awaited = [joined for node_id, joined in self._listeners if node_id in self.processes]
        wait_for(lambda: all(joined.is_set() for joined in awaited), self.check_alive)

    def wait_for_links(self, node_id: str) -> None:
        near = self.processes.keys() & self.site.neighbours[node_id]
        wanted = {"reachable_nodes": len(self.processes), "links_up": len(near)}
        wait_for(lambda: wanted.items() <= self.metrics(node_id).items(), self.check_alive)

    def kill(self, node_id: str) -> None:
        process = self.processes.pop(node_id)
        process.kill()
        process.wait()

    def check_alive(self) -> None:
        for node_id, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(
                    f"{node_id} has ended:\n{self._log(node_id).read_text()[-3000:]}"
                )

    def metrics(self, node_id: str) -> Counter[str]:
        """Events and levels by name, over all its services; empty until it is ready."""
        listing, found = self._listing(node_id), Counter[str]()
        if listing.exists() and (text := listing.read_text()):
            address = json.loads(text)[0]["targets"][0]
            page = self.hosts[node_id].call(fetch, f"http://{address}/metrics")
            for family in text_string_to_metric_families(page):
                for name, labels, value, *_ in family.samples:
                    found.update({labels.get("event") or name.removeprefix("vedette_"): value})
        return found

    def listen(self, node_id: str, service: str, kind: type[Kind]) -> list[tuple[int, Kind]]:
        """A list that fills with what a service publishes, each with the Unix time it was read."""
        heard: list[tuple[int, Any]] = []
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        socket = context.socket(zmq.SUB)
        socket.subscribe(prefix := wire.prefix(kind))
        socket.subscribe(wire.prefix(Pulse))
        self._listeners.append((node_id, joined := threading.Event()))
        socket.connect(f"ipc://{self.folders(node_id).socket_dir / service}.pub")

        def read() -> None:
            try:
                while frame := socket.recv():
                    if frame.startswith(prefix):
                        heard.append((time.time_ns(), wire.decode(frame[len(prefix) :])))
                    else:
                        joined.set()
            except zmq.ContextTerminated:
                socket.close(0)

        threading.Thread(target=read, daemon=True).start()
        self.stack.callback(context.term)
        return heard

    def _listing(self, node_id: str) -> Path:
        return self.folders(node_id).data_dir / "metrics" / "node.json"

    def _log(self, node_id: str) -> Path:
        return self.site_path.with_name(f"{node_id}.log")


@contextmanager
def running(site: Site, folder: Path) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig = Rig(site, folder, stack)
        rig.start(rig.hosts)
        yield rig
        rig.check_alive()
