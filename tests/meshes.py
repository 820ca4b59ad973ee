"""Small sites and messages, for the tests of the mesh and the shell."""

import asyncio
from contextlib import asynccontextmanager, suppress

from vedette.bench.waiting import until
from vedette.messages.base import SECOND_NS, Shared, Topic
from vedette.messages.fusion import TrackEnds
from vedette.runtime import clock
from vedette.runtime.addresses import free_addresses
from vedette.runtime.core import Core
from vedette.runtime.edge import Place
from vedette.runtime.folders import node_folders
from vedette.runtime.shell import Shell
from vedette.site.model import Site

MS = SECOND_NS // 1000


class Note(Shared):
    topic = Topic("note", 900, "mesh")

    number: int
    filling: bytes = b""


class Level(Note):
    topic = Topic("level", 901, "mesh", "latest")


class Deed(Note):
    topic = Topic("deed", 902, "mesh", "durable")


class Whisper(Note):
    topic = Topic("whisper", 903, "neighbours")


class Speaker(Core):
    """Publishes whatever it is fed."""

    def on_message(self, now_ns, message):
        return [message]


class Listener(Core):
    subscribes = (TrackEnds,)

    def __init__(self, *given):
        super().__init__(*given)
        self.heard = []

    def on_message(self, now_ns, message):
        self.heard.append(message.ghosts[0])
        return ()


def numbered(number, origin="n0", size=1):
    """A message of a real topic, for tests in which it is decoded."""
    return TrackEnds(origin=origin, ghosts=(number, *[2**62] * (size // 9)))


def make_site(shape, count, *, live=False, link_kbps=None, **sections):
    """Nodes n0, n1 and so on in a line or a ring, or fully linked; each with one camera."""
    near = {
        "line": lambda i: [i + 1] if i + 1 < count else [],
        "ring": lambda i: [(i + 1) % count],
        "full": lambda i: [],
    }[shape]
    addresses = free_addresses(count) if live else [None] * count
    nodes = [
        {
            "id": f"n{i}",
            "address": addresses[i],
            "link_kbps": link_kbps,
            "neighbours": [f"n{j}" for j in near(i)],
            "sensors": [{"id": f"cam{i}", "kind": "camera", "position_m": [50 * i, 0, 2]}],
        }
        for i in range(count)
    ]
    origin = {"lat_deg": 52, "lon_deg": 4, "height_m": 0}
    return Site.model_validate({"version": 1, "origin": origin, "nodes": nodes, **sections})


@asynccontextmanager
async def in_background(work, seconds=None):
    """Runs a coroutine beside the body, which may take so many seconds."""
    task = asyncio.create_task(work)
    try:
        async with asyncio.timeout(seconds):
            yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def running(site, node_id, site_dir, parts, remote=(), **options):
    folders = node_folders(site_dir / "site.yaml", node_id)
    folders.create()
    shell = Shell(Place(site, node_id, site_dir, *folders, clock.now_ns), parts, remote, **options)
    task = asyncio.create_task(shell.run())
    try:
        await until(lambda: shell.ready.is_set() or task.done())
        if task.done():
            task.result()
        yield shell
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
