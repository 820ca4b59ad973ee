"""The console: how soon it is served and shows an alert, and what its viewers cost a node."""

import base64
import math
import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np

from vedette.bench.console_rig import Flight, Rig, chromium, make_site, running, straight, sum_of
from vedette.bench.harness import VEDETTE, Measure, Options
from vedette.bench.waiting import PATIENCE_S, fetch, wait_for
from vedette.console.viewers import STALL_S
from vedette.runtime.addresses import free_addresses
from vedette.services import SERVICES

if TYPE_CHECKING:
    from playwright.sync_api import Page

NODE = "gate"
TRACKS, VIEWERS = 200, 20
_CPU, _MEMORY = "process_cpu_seconds_total", "process_resident_memory_bytes"

# A time is taken once the frame that holds a change has been drawn.
_WATCH = """async () => {
  const { live } = await import("./page/live.js");
  const drawn = (then) => requestAnimationFrame(() => setTimeout(then));
  const known = new Set(live.alerts.keys());
  Object.assign(window, { live, shown_ms: [], answered_ms: [], lost_ms: [] });
  new MutationObserver(() => {
    for (const { key } of document.querySelectorAll("#alert-list > li")) {
      const alert = live.alerts.get(key);
      if (known.has(key) || alert.fault) continue;
      drawn(() => shown_ms.push(Date.now() - alert.opened_s * 1000));
    }
    for (const key of live.alerts.keys()) known.add(key);
  }).observe(document.querySelector("#alert-list"), { childList: true });
  const headline = document.querySelector("#headline");
  const lost = () => headline.dataset.tone === "lost" && drawn(() => lost_ms.push(Date.now()));
  new MutationObserver(lost).observe(headline, { attributeFilter: ["data-tone"] });
  addEventListener("keydown", ({ timeStamp }) => {
    drawn(() => answered_ms.push(performance.now() - timeStamp));
  });
}"""


def run(options: Options) -> Iterator[Measure]:
    for service in SERVICES.values():
        service.load_core().prepare()
    yield from _demo()
    with running(make_site([NODE]), options.work_dir / "console") as rig, chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        _open(page, rig)
        yield from _alerts(page, rig, "an empty sky", 40 if options.full else 12)
        yield _loss(page, rig)
        page.goto("about:blank")
        crowd = list(map(_circling, range(TRACKS)))
        rig.flights = crowd
        wait_for(lambda: fetch(f"{rig.url(NODE)}api/v1/state").count('"track_id"') >= TRACKS)
        yield from _tracking(rig, 10 if options.full else 3)
        with _viewers(rig, VIEWERS - 1, reading=True):
            _open(page, rig)
            yield from _alerts(page, rig, f"{TRACKS} tracks", 40 if options.full else 12)
            yield from _keys(page)
        page.close()
        yield from _stalled(rig)


def _demo() -> Iterator[Measure]:
    [address] = free_addresses(1)
    command = [*VEDETTE, "demo", "--no-open", "--port", address.partition(":")[2]]

    def served() -> bool:
        with suppress(OSError):
            return '"silent":[]' in fetch(f"http://{address}/api/v1/state")
        return False

    began_s = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as demo:
        try:
            wait_for(served)
            took_s = time.monotonic() - began_s
            cpu_s = sum_of(fetch(f"http://{address}/metrics"), _CPU)
        finally:
            demo.terminate()
    yield Measure.at_most("vedette demo to a page with live data", took_s, "s", 15)
    yield Measure("vedette demo to a page with live data: CPU time", cpu_s, "s")


def _open(page: "Page", rig: Rig) -> None:
    page.set_default_timeout(PATIENCE_S * 1000)
    page.goto(rig.url(NODE))
    page.locator("#headline:not([data-tone=waiting], [data-tone=lost])").wait_for()
    page.evaluate(_WATCH)


def _circling(index: int) -> Flight:
    """On ten rings outside the zone, so that each is an advisory."""
    radius_m, start = 520 + 45 * (index % 10), index // 10 * math.tau / 20 + index % 10
    return lambda now_s: (
        radius_m * math.sin(turn := start + 8 * now_s / radius_m),
        radius_m * math.cos(turn),
        60.0,
    )


def _alerts(page: "Page", rig: Rig, sky: str, trials: int) -> Iterator[Measure]:
    """Each is a new drone in the zone, far from the last, which then vanishes."""
    others = rig.flights
    for trial in range(trials):
        is_shown = partial(page.evaluate, f"shown_ms.length > {page.evaluate('shown_ms.length')}")
        turn = 2.4 * trial
        rig.flights = [*others, straight((300 * math.sin(turn), 300 * math.cos(turn)))]
        wait_for(is_shown)
    rig.flights = others
    shown_ms = page.evaluate("shown_ms")
    yield Measure(f"an alert raised to on screen, {sky}: median", float(np.median(shown_ms)), "ms")
    yield Measure.at_most(f"an alert raised to on screen, {sky}: worst", max(shown_ms), "ms", 100)


def _loss(page: "Page", rig: Rig) -> Measure:
    """A frozen node closes no socket, so the page has only the silence to go by."""
    page.evaluate("lost_ms.length = 0")
    frozen_s = time.time()
    rig.processes[NODE].send_signal(signal.SIGSTOP)
    [lost_ms, *_] = wait_for(lambda: page.evaluate("lost_ms"))
    rig.processes[NODE].send_signal(signal.SIGCONT)
    return Measure.at_most("a frozen node to the banner", lost_ms / 1000 - frozen_s, "s", 3)


def _keys(page: "Page") -> Iterator[Measure]:
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_s() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    began_s, before_s = time.monotonic(), busy_s()
    for key in "jjjjjkkkkk" * 3:
        page.keyboard.press(key)
        time.sleep(0.17)
    share = 100 * (busy_s() - before_s) / (time.monotonic() - began_s)
    slow_ms = float(np.percentile(page.evaluate("answered_ms"), 95))
    yield Measure.at_most(
        f"{TRACKS} tracks: a key to its frame, 95th percentile", slow_ms, "ms", 100
    )
    yield Measure(f"{TRACKS} tracks: the page's main thread, while keys are pressed", share, "%")


@contextmanager
def _viewers(rig: Rig, count: int, *, reading: bool) -> Iterator[None]:
    """They only take the bytes, so that this machine's cores are left to the node."""
    url, stop = urlsplit(rig.url(NODE)), threading.Event()
    request = (
        f"GET /api/v1/live HTTP/1.1\r\nHost: {url.netloc}\r\nUpgrade: websocket\r\n"
        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n"
    )
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        links = [socket.create_connection((url.hostname, url.port or 0)) for _ in range(count)]
        for link in links:
            stack.enter_context(link).sendall(request.encode())
            selector.register(link, selectors.EVENT_READ, link)

        def read() -> None:
            pong_s = 0.0
            while reading and not stop.wait(0.05):
                for key, _ in selector.select(0):
                    key.data.recv(2**20)
                if time.monotonic() > pong_s:
                    pong_s = time.monotonic() + 1
                    for link in links:
                        link.sendall(b"\x8a\x80\0\0\0\0")  # an empty pong, masked with zeros

        (reader := threading.Thread(target=read)).start()
        try:
            yield
        finally:
            stop.set()
            reader.join()


def _tracking(rig: Rig, turns: int) -> Iterator[Measure]:
    """By turns, so that whatever else the machine does falls on both alike."""

    def totals() -> list[float]:
        latency = [f"vedette_latency_seconds_{part}" for part in ("sum", "count")]
        stages = [rig.metric(NODE, name, s) for s in ('"ingest"', '"threat"') for name in latency]
        return [*stages, rig.metric(NODE, _CPU), time.monotonic()]

    spent = np.zeros((2, 6))
    for watched in (0, 1) * turns:
        with _viewers(rig, VIEWERS * watched, reading=True):
            time.sleep(0.5)
            before = totals()
            time.sleep(4)
            spent[watched] += np.subtract(totals(), before)
    scan_ms, threat_ms, cpu = (spent[:, 0::2] / spent[:, 1::2] * (1000, 1000, 100)).T
    for name, (alone_ms, watched_ms) in (
        ("a scan's wait", scan_ms),
        ("tracks to threats", threat_ms),
    ):
        yield Measure(f"{TRACKS} tracks, {name}, no viewer: mean", alone_ms, "ms")
        more = f"{TRACKS} tracks, {name}: added by {VIEWERS} viewers"
        yield Measure.at_most(more, watched_ms - alone_ms, "ms", 1)
    yield Measure(f"{TRACKS} tracks, the node's CPU, no viewer", cpu[0], "%")
    yield Measure(f"{TRACKS} tracks, the node's CPU, {VIEWERS} viewers", cpu[1], "%")


def _stalled(rig: Rig) -> Iterator[Measure]:
    def dropped() -> float:
        return rig.metric(NODE, "vedette_events_total", "viewers_dropped")

    before, dropped_before = rig.metric(NODE, _MEMORY), dropped()
    most, until_s = before, time.monotonic() + 2 * STALL_S
    with _viewers(rig, VIEWERS, reading=False):
        while time.monotonic() < until_s:
            time.sleep(1)
            most = max(most, rig.metric(NODE, _MEMORY))
        gone = dropped() - dropped_before
    yield Measure.at_most("a stalled viewer: memory", (most - before) / VIEWERS / 1e6, "MB", 1)
    yield Measure.at_least(f"stalled viewers dropped within {2 * STALL_S} s", gone, "", VIEWERS)
