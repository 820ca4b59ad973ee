"""How a live process stops. Each sends itself the signal."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import asyncio, signal, threading
from vedette.runtime import process

async def work():
    signal.raise_signal(signal.SIGTERM)
    try:
        await asyncio.to_thread(threading.Event().wait)  # a thread that never ends
    finally:
        await asyncio.sleep({saving_s})
        print("saved")

process.STOP_S = 0.1
process.run_until_stopped(work())
"""


@pytest.mark.parametrize(
    ("stop_s", "saving_s", "code", "words"),
    [
        ("9999", 0.3, 0, "saved"),
        ("", 9999, 1, "gave up waiting"),
        ("soon", 0, 1, "InputError: VEDETTE_STOP_S should be a number of seconds, not 'soon'"),
    ],
)
def test_services_get_their_time_to_stop_and_a_stuck_thread_none(stop_s, saving_s, code, words):
    command = [sys.executable, "-c", SCRIPT.format(saving_s=saving_s)]
    environment = os.environ | {"VEDETTE_STOP_S": stop_s}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == code and words in done.stdout + done.stderr
