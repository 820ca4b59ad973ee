"""Puts a node's services, or one of them, into a live process."""

import asyncio
import gc
import json
import logging
from collections.abc import Collection, Coroutine
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vedette.consensus_peer.access import read_access
from vedette.errors import InputError
from vedette.keys import key_path
from vedette.messages.picture import Tracks
from vedette.runtime import clock
from vedette.runtime.edge import Place, Playback
from vedette.runtime.folders import node_folders
from vedette.runtime.monitor import HOST, Monitor
from vedette.runtime.scheduling import schedule
from vedette.runtime.shell import Parts, Shell
from vedette.runtime.watch import follow_clock, follow_site
from vedette.services import ESTIMATOR, INGEST, PEER, SERVICES
from vedette.site.addresses import split_address
from vedette.site.load import load_site_of
from vedette.site.model import Site
from vedette.track_file import TrackFile

log = logging.getLogger(__name__)


async def prepare(names: Collection[str], monitor: Monitor) -> dict[str, Parts]:
    """Imports and compiles in a thread, so that health checks and signals are still answered."""

    def load(name: str) -> Parts:
        core = SERVICES[name].load_core()
        core.prepare()
        return core, SERVICES[name].load_edge()

    parts = {}
    for name in names:
        monitor.waiting_for = f"{name} to load; a first run compiles kernels for a minute or two"
        loading = asyncio.ensure_future(asyncio.to_thread(load, name))
        if not (await asyncio.wait([loading], timeout=5))[0]:
            log.info("waiting for %s", monitor.waiting_for)
        parts[name] = await loading
    gc.freeze()  # or each full collection would walk all of numba, and hold up the alert path
    gc.set_threshold(700)  # back to Python's short pauses, now that the imports are done
    monitor.waiting_for = "the services to start"
    return parts


async def serve(
    site_path: Path,
    node_id: str,
    service: str | None,
    *,
    data_dir: Path | None,
    port: int,
    play: Path | None,
    start_at_s: float | None,
    tracks_path: Path | None,
) -> None:
    """Runs one service, or else all, until it is cancelled."""
    site, names = load_site_of(site_path, node_id), [service] if service else list(SERVICES)
    if tracks_path is not None and (site.tracking.publish_hz % 10 or tracks_path.suffix == ".gz"):
        raise InputError(
            f"{tracks_path}: --tracks needs a plain .csv, and tracking.publish_hz a multiple of 10"
        )
    if start_at_s is not None and play is None:
        raise InputError("--start-at needs --play")
    if PEER in names:
        read_access(site, node_id, site_path.parent)  # now, and not after a minute of compiling
        _warn_of_spare_secrets(site, node_id, site_path.parent)
    if INGEST in names or ESTIMATOR in names:
        schedule(site.node(node_id))
    folders = node_folders(site_path, node_id, data_dir)
    folders.create()
    monitor = Monitor()
    node = site.node(node_id)
    shared = site.mesh.share_metrics and (node.listen or node.address)
    async with monitor.serving(port, split_address(shared)[0] if shared else HOST) as address:
        parts = await prepare(names, monitor)
        start_ns = clock.now_ns() if start_at_s is None else round(start_at_s * 1e6) * 1000
        playback = Playback(play, start_ns) if play else None
        place = Place(site, node_id, site_path.parent, *folders, clock.now_ns, playback)
        remote = [name for name in SERVICES if name not in names]
        shell = Shell(place, parts, remote, restarts=service is None)
        monitor.watch(shell)
        with ExitStack() as stack:

            def on_ready() -> None:
                # Only now is it sure that no other process is this service, and has these files.
                if tracks_path is not None and ESTIMATOR in names:
                    shell.tap(Tracks, stack.enter_context(TrackFile(tracks_path, place)).add)
                listing = place.data_dir / "metrics" / f"{service or 'node'}.json"
                listing.parent.mkdir(exist_ok=True)
                listing.write_text(json.dumps([{"targets": [address]}]))
                stack.callback(listing.unlink, missing_ok=True)
                what = f"{service} of {node_id}" if service else f"node {node_id}"
                log.info("%s is ready; see http://%s/metrics", what, address)

            def check(changed: Site) -> None:
                if PEER in names:
                    read_access(changed, node_id, site_path.parent, strict=False)

            await _all(
                shell.run(on_ready),
                follow_clock(shell, clock.CLOCK),
                follow_site(shell, site_path, check),
            )


async def _all(*works: Coroutine[Any, Any, None]) -> None:
    """Unlike a task group, this raises the first failure as it is."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome


def _warn_of_spare_secrets(site: Site, node_id: str, site_dir: Path) -> None:
    hosts = {node.id: split_address(node.address)[0] for node in site.nodes if node.address}
    elsewhere = [other for other, host in hosts.items() if host != hosts.get(node_id)]
    if spare := [other for other in elsewhere if key_path(site_dir, other, "secret").exists()]:
        where = site_dir / "keys"
        log.warning("%s holds the secrets of %s; move each to its host", where, ", ".join(spare))
