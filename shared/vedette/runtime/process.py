"""The life of a live process: its event loop, its log, and how it stops."""

import asyncio
import logging
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any

import uvloop

from vedette.errors import InputError
from vedette.runtime.blame import blame

STOP_S = 1.5
_EXIT_S = 0.3  # at least, for a process whose services have stopped to end by itself

log = logging.getLogger(__name__)


def run_until_stopped(work: Coroutine[Any, Any, None], *, level: int = logging.INFO) -> None:
    """Until the work ends, SIGTERM or SIGINT, or an exception on the loop that no service owns."""
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    given = os.environ.get("VEDETTE_STOP_S") or str(STOP_S)
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", given):
        work.close()
        raise InputError(f"VEDETTE_STOP_S should be a number of seconds, not {given!r}")
    uvloop.run(_supervise(work, float(given)))


async def _supervise(work: Coroutine[Any, Any, None], stop_s: float) -> None:
    loop = asyncio.get_running_loop()
    task = loop.create_task(work)
    failures: list[BaseException] = []
    stopped = threading.Event()

    def stop() -> None:
        if not task.cancelling():
            task.cancel()
            threading.Thread(target=abandon, daemon=True).start()

    def abandon() -> None:
        """A thread that is compiling or reading cannot be interrupted, only left behind."""
        began_s = time.monotonic()
        if stopped.wait(stop_s):
            time.sleep(max(began_s + STOP_S - time.monotonic(), _EXIT_S))
        else:
            log.error("gave up waiting for the services to stop")
        sys.stdout.flush()
        os._exit(0 if task.cancelled() and not failures else 1)

    def on_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is None or isinstance(error, ConnectionError) or task.cancelling():
            loop.default_exception_handler(context)
        # A forgotten task is reported by whoever happens to collect it.
        elif "future" in context or not (isinstance(error, Exception) and blame(error)):
            failures.append(error)
            stop()

    loop.set_exception_handler(on_error)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    await asyncio.wait([task])
    stopped.set()
    if failures:
        raise failures[0]
    if not task.cancelled():
        task.result()
