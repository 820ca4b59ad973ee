"""Five real nodes on loopback, each with its own keys, sockets and console."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from vedette.console.edge import ConsoleEdge
from vedette.console.listening import listen, url_of
from vedette.demo import story
from vedette.demo.door import console_on, waiting_page
from vedette.demo.scenery import map_geojson
from vedette.demo.screen import Screen
from vedette.keys import write_keys
from vedette.live import prepare
from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import Broadcast, Heard
from vedette.runtime import clock
from vedette.runtime.addresses import free_addresses
from vedette.runtime.edge import Place
from vedette.runtime.folders import node_folders, remove_socket_folders
from vedette.runtime.monitor import HOST, Monitor
from vedette.runtime.shell import Parts, Shell
from vedette.sensor_ingest.stream import deliveries, span_ns
from vedette.services import INGEST, SERVICES
from vedette.site.model import Site
from vedette.tables.observations import Recording

CONSOLE = "console"


class Mesh:
    """Its nodes can be switched off and on. A node that fails by itself ends the demo."""

    def __init__(
        self,
        site: Site,
        folder: Path,
        parts: dict[str, Parts],
        listeners: dict[str, socket.socket],
        monitor: Monitor,
        screen: Screen,
    ) -> None:
        self.site, self._folder, self._parts = site, folder, parts
        self._listeners, self._monitor, self._screen = listeners, monitor, screen
        self.shells: dict[str, Shell] = {}
        self._runs: dict[str, asyncio.Task[None]] = {}

    def switch_on(self, node_id: str) -> None:
        folders = node_folders(self._folder / "site.yaml", node_id)
        folders.create()
        console = console_on(self._listeners[node_id], self._monitor.routes())
        parts = self._parts | {CONSOLE: (self._parts[CONSOLE][0], console)}
        shell = Shell(Place(self.site, node_id, self._folder, *folders, clock.now_ns), parts)
        self._monitor.watch(shell)
        self._screen.watch(shell)
        self.shells[node_id], self._runs[node_id] = shell, asyncio.create_task(shell.run())

    async def switch_off(self, node_id: str) -> None:
        self._monitor.forget(self.shells.pop(node_id))
        run = self._runs.pop(node_id)
        run.cancel()
        await asyncio.wait([run])

    def check(self) -> None:
        for run in self._runs.values():
            if run.done():
                run.result()

    def say(self, caption: str) -> None:
        self._screen.say(caption)
        for shell in self.shells.values():
            hosted = shell.services.get(CONSOLE)
            if hosted is not None and isinstance(hosted.edge, ConsoleEdge):
                hosted.edge.board.caption = caption


async def run_demo(port: int, seconds: float | None, on_listening: Callable[[str], object]) -> None:
    """`seconds` count from when the mesh is up."""
    monitor = Monitor()
    with ExitStack() as stack:
        listeners = {
            node_id: stack.enter_context(
                listen(HOST, 0 if place else port, advice="choose another with --port")
            )
            for place, node_id in enumerate(story.NODES)
        }
        urls = {node_id: url_of(listener, False) for node_id, listener in listeners.items()}
        screen = stack.enter_context(Screen(monitor, urls))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="vedette-")))
        stack.callback(remove_socket_folders, folder)
        showing, mesh = asyncio.create_task(screen.run()), None
        try:
            async with waiting_page(listeners[story.NODES[0]], monitor):
                on_listening(urls[story.NODES[0]])
                monitor.waiting_for = "the simulator"
                site, recording = await asyncio.to_thread(_simulate, folder)
                parts = await prepare(SERVICES, monitor)
            mesh = Mesh(site, folder, parts, listeners, monitor, screen)
            for node_id in story.NODES:
                mesh.switch_on(node_id)
            while not monitor.ready:
                mesh.check()
                await asyncio.sleep(0.02)
            await _play(mesh, recording, seconds, showing)
        finally:
            showing.cancel()
            if mesh is not None:
                await asyncio.gather(*map(mesh.switch_off, list(mesh.shells)))


def _simulate(folder: Path) -> tuple[Site, Recording]:
    from vedette.sim.simulation import simulate

    simulated = simulate("demo")
    site = story.dressed(simulated.site, free_addresses(len(story.NODES)))
    write_keys(folder, site.neighbours)
    (folder / story.MAP_FILE).write_text(map_geojson(site.origin.frame), encoding="utf-8")
    return site, simulated.observations


async def _direct(mesh: Mesh, story_s: int) -> None:
    """What the story does beside the scenario, once a second."""
    mesh.check()
    mesh.say(story.caption_at(story_s))
    powered = not story.FAILS_S <= story_s < story.RETURNS_S
    if powered and story.FAILING not in mesh.shells:
        mesh.switch_on(story.FAILING)
    elif not powered and story.FAILING in mesh.shells:
        await mesh.switch_off(story.FAILING)
    if story_s >= story.TAKES_OFF_S:
        node = mesh.site.nodes[0]
        told = Broadcast(
            sensor_id=node.sensors[-1].id, identity=story.PATROL, placed=True, pilot_m=story.PILOT_M
        )
        mesh.shells[node.id].feed(INGEST, Heard(broadcasts=(told,)))


async def _play(
    mesh: Mesh, recording: Recording, seconds: float | None, showing: asyncio.Task[None]
) -> None:
    """Plays the story over and over."""
    first_ns, _ = span_ns(recording, mesh.site)
    began_ns = clock.now_ns()
    while True:
        start_ns, directed_s = clock.now_ns(), -1
        for due_ns, node_id, readings in deliveries(
            recording, mesh.site, shift_ns=start_ns - first_ns
        ):
            if seconds is not None and due_ns - began_ns >= seconds * SECOND_NS:
                return
            wait_s = (due_ns - clock.now_ns()) / SECOND_NS
            if wait_s < -1:  # after a pause, such as Ctrl-Z, skip to the present
                continue
            await asyncio.sleep(wait_s + 0.0005)
            if (story_s := (due_ns - start_ns) // SECOND_NS) != directed_s:
                await _direct(mesh, directed_s := story_s)
                if showing.done():
                    showing.result()
            if (shell := mesh.shells.get(node_id)) and shell.ready.is_set():
                shell.feed(INGEST, readings)
