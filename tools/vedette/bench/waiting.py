"""Waiting for real processes and sockets, in benches and tests, with room for a busy host."""

import asyncio
import inspect
import subprocess
import time
import urllib.request
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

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
    condition: Callable[[], Awaitable[Result] | Result],
    meanwhile: Callable[[], object] | None = None,
    *,
    seconds: float = PATIENCE_S,
    every_s: float | None = None,
) -> Result:
    """The same, on an event loop, where the condition may be a coroutine function.

    `meanwhile` may send something, so then it tries less often.
    """
    async with asyncio.timeout(seconds):
        while True:
            if inspect.iscoroutine(result := condition()):
                result = await result
            if result:
                return cast(Result, result)
            if meanwhile:
                meanwhile()
            await asyncio.sleep(every_s or (0.05 if meanwhile else 0.01))


def alive(*processes: subprocess.Popen[Any]) -> Callable[[], None]:
    """A `meanwhile` that ends the wait as soon as one of them has ended."""

    def check() -> None:
        for process in processes:
            if process.poll() is not None:
                raise RuntimeError(f"{process.args!r} has ended with {process.returncode}")

    return check


def fetch(url: str) -> str:
    """Never through a proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE_S) as reply:
        return str(reply.read().decode())
