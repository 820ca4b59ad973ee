"""Waiting for real processes and sockets, in benches and tests, with room for a busy host."""

import asyncio
import time
import urllib.request
from collections.abc import Callable
from typing import TypeVar

PATIENCE_S = 300  # a first start compiles kernels

Result = TypeVar("Result")


def wait_for(
    condition: Callable[[], Result],
    meanwhile: Callable[[], object] = lambda: None,
    *,
    seconds: float = PATIENCE_S,
    every_s: float = 0.05,
) -> Result:
    """The condition's first true value. `meanwhile` is called after each false one."""
    deadline_s = time.monotonic() + seconds
    while not (result := condition()):
        meanwhile()
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"waited {seconds:g} s in vain")
        time.sleep(every_s)
    return result


async def until(
    condition: Callable[[], Result],
    meanwhile: Callable[[], object] | None = None,
    *,
    seconds: float = 120,
) -> Result:
    """The same, on an event loop. `meanwhile` may send something, so then it tries less often."""
    async with asyncio.timeout(seconds):
        while not (result := condition()):
            if meanwhile:
                meanwhile()
            await asyncio.sleep(0.05 if meanwhile else 0.01)
    return result


def fetch(url: str) -> str:
    """Never through a proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE_S) as reply:
        return str(reply.read().decode())
