"""The table of commands."""

import gc
import os
import sys
from importlib import import_module

import click

from vedette.cli.lazy import Commands
from vedette.errors import InputError

# Each name has a module here, with a click command called `command`.
COMMANDS = {
    "demo": "Run a live mesh on this machine, with simulated sensors.",
    "init": "Write a starter site file and its keys.",
    "check": "Validate a site file.",
    "keys": "Add, replace and revoke the keys of a running mesh.",
    "users": "Say who may log in to the console.",
    "node": "Run all the services of one node.",
    "service": "Run one service of one node.",
    "replay": "Run the whole mesh over recorded observations, in virtual time.",
    "simulate": "Turn a scenario into a site, observations and truth.",
    "score": "Measure tracks against the truth.",
    "detect": "Turn a recording of sound or video into observations.",
    "align": "Solve each sensor's mounting and clock offset.",
    "plan": "Map where a site will see, how well, and how early.",
    "riskmap": "Work out the risk map, and suggest patrols.",
    "scout": "Forward a scout's sightings over a weak link.",
    "alerts": "List a running node's alerts, or act on one.",
    "export": "Write an incident's evidence.",
    "deploy": "Write compose and k3s files for a site.",
    "fit": "Fit the sensor models to a recorded flight.",
    "train": "Train a model, and export it for nodes.",
    "bench": "Repeat the measurements in the docs.",
}


vedette = Commands(
    "vedette",
    COMMANDS,
    lambda name: import_module(f"vedette.cli.{name}").command,
    help="An early-warning network against drones.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(package_name="vedette")(vedette)


def main() -> None:
    # Our matrices are small, so more threads would only spin, and on a busy node for very long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    try:
        vedette()
    except InputError as error:
        click.echo(error, err=True)
        sys.exit(2)
    except MemoryError:
        click.echo("Out of memory. The manual's limits.md says what large inputs need.", err=True)
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        click.echo(f"{error.filename}: {error.strerror}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would search them all for cycles again as it exits
