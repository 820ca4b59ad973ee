"""`vedette` in a process of its own."""

import signal
import subprocess
from contextlib import contextmanager

from tests.deploy.rig import VEDETTE


@contextmanager
def process(*arguments, **options):
    with subprocess.Popen([VEDETTE, *arguments], **options) as started:
        try:
            yield started
        finally:
            started.kill()


def stop_cleanly(*processes, by=signal.SIGTERM):
    for each in processes:
        each.send_signal(by)
    assert [each.wait() for each in processes] == [0] * len(processes)
