"""`vedette train`."""

from importlib import import_module
from importlib.util import find_spec

import click

from vedette.cli.lazy import Commands
from vedette.errors import InputError

EXTRA = ("torch", "onnx", "gymnasium")
MODELS = {
    "policy": "Train the twin's policy for tasking sensors.",
    "sound": "Train the classifier that tells a drone by its sound.",
    "vision": "Train the detector of drones, birds and aircraft in pictures.",
}


def _load(name: str) -> click.Command:
    if lacking := [package for package in EXTRA if find_spec(package) is None]:
        raise InputError(f"training needs {', '.join(lacking)}; in the checkout, run: make setup")
    found: click.Command = import_module(f"vedette.training.{name}.command").command
    return found


command = Commands("train", MODELS, _load, help="Train a model, and export it for nodes.")
