"""What each feed costs, from its link to observations, at a busy site and at ten times that."""

import asyncio
import getpass
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import uvloop

from vedette.bench.feeds_traffic import TRAFFIC, send
from vedette.bench.harness import Measure, Options
from vedette.runtime.addresses import free_addresses
from vedette.runtime.edge import Place
from vedette.runtime.shell import Shell
from vedette.sensor_ingest.core import Ingest
from vedette.sensor_ingest.edge import IngestEdge
from vedette.site.addresses import split_address
from vedette.site.feeds import FORMATS
from vedette.site.model import Site

MEASURED_S = 4
_ORIGIN = {"lat_deg": 52, "lon_deg": 4, "height_m": 43.6, "geoid_separation_m": 43.6}


def run(options: Options) -> Iterator[Measure]:
    orders, theirs = multiprocessing.Pipe()
    sender = multiprocessing.get_context("spawn").Process(target=_obey, args=(theirs,))
    with ExitStack() as stack:
        sender.start()
        stack.callback(sender.kill)
        broker = _mosquitto(options.work_dir, stack)
        for name, traffic in TRAFFIC.items():
            for times in (1, 10) if broker or traffic.link != "mqtt" else ():
                places = {"file": str(options.work_dir / f"{name}-{times}"), "mqtt": broker}
                where = places.get(traffic.link) or free_addresses(1)[0]
                cores, per_s = uvloop.run(_measure(name, where, times, orders))
                label = f"{name}, {'ten times ' * (times > 1)}a busy site"
                sent_per_s = traffic.per_s * (1 if traffic.pages else times)
                sent_per_s *= 16 if name == "kraken" else 1  # lines in a page
                # Or a reader could be cheap by falling behind.
                kept_up = per_s > (0.7 if traffic.link == "file" else 0.95) * sent_per_s
                share = 100 * cores if kept_up else float("nan")
                yield Measure.at_most(f"{label}: {sent_per_s:,g} messages/s", share, "% core", 10)


def _obey(orders: Connection) -> None:
    while True:
        send(*orders.recv(), go_on=lambda: not orders.poll())  # type: ignore[misc]
        orders.recv()


def _mosquitto(folder: Path, stack: ExitStack) -> str | None:
    if not (program := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")):
        return None
    [address], settings = free_addresses(1), folder / "mosquitto.conf"
    host, port = split_address(address)
    settings.write_text(f"listener {port} {host}\nallow_anonymous true\nuser {getpass.getuser()}\n")
    broker = subprocess.Popen([program, "-c", settings], stderr=subprocess.DEVNULL)
    stack.enter_context(broker)
    stack.callback(broker.kill)
    return address


def _site(name: str, where: str, times: int) -> Site:
    link: Any = where
    if TRAFFIC[name].link == "mqtt":
        host, port = split_address(where)
        link = {"host": host, "port": port, "tls": False, "topics": ["feed"]}
    sensor: dict[str, Any] = {"id": "s", "kind": FORMATS[name].kinds[-1], "position_m": (0, 0, 0)}
    sensor |= {"feed": {"format": name, TRAFFIC[name].link: link}}
    sensor |= {"rate_hz": times} if name == "kraken" else {}
    nodes = [{"id": "a", "sensors": [sensor]}]
    return Site.model_validate({"version": 1, "origin": _ORIGIN, "nodes": nodes})


async def _measure(name: str, where: str, times: int, orders: Connection) -> tuple[float, float]:
    """The cores that this process uses, with all its threads, and the messages read a second."""
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket
        here = Path(folder)
        place = Place(_site(name, where, times), "a", here, here, here, time.time_ns)
        shell = Shell(place, {"sensor-ingest": (Ingest, IngestEdge)})
        work = asyncio.create_task(shell.run())
        await asyncio.wait(
            [work, asyncio.create_task(shell.ready.wait())], return_when="FIRST_COMPLETED"
        )
        await asyncio.sleep(0.2)
        edge = shell.services["sensor-ingest"].edge
        assert edge is not None

        def mark() -> tuple[float, float, float]:
            return time.monotonic(), time.process_time(), edge.counts["source_messages{sensor=s}"]

        orders.send((name, where, times))
        async with asyncio.timeout(60):
            while not mark()[2]:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        await asyncio.sleep(1)
        before = mark()
        await asyncio.sleep(MEASURED_S)
        wall_s, cpu_s, messages = (b - a for a, b in zip(before, mark(), strict=True))
        orders.send(None)
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
    return cpu_s / wall_s, messages / wall_s
