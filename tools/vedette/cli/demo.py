"""`vedette demo`."""

import logging
import os
import sys
import threading
import webbrowser

import click

from vedette.cli.options import Finite


@click.command("demo")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=8080,
    show_default=True,
    help="For the console, metrics and health, on loopback; 0 takes any that is free.",
)
@click.option(
    "--seconds",
    type=Finite(0, min_open=True),
    help="Stop this long after the mesh is up.  [default: run until stopped]",
)
@click.option(
    "--open/--no-open",
    "opens",
    default=None,
    help="Open the console in a browser.  [default: from a terminal on a desktop]",
)
def command(port: int, seconds: float | None, opens: bool | None) -> None:
    """Run five live nodes and their consoles here: real sockets and keys, simulated sensors."""
    from vedette.demo.mesh import run_demo
    from vedette.runtime.process import run_until_stopped

    def on_listening(url: str) -> None:
        # With no desktop, the browser would be one that takes over this terminal.
        desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if opens or (opens is None and desktop and sys.stdout.isatty()):
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    run_until_stopped(run_demo(port, seconds, on_listening), level=logging.ERROR)
