"""`vedette train`."""

from importlib import import_module

from vedette.cli.lazy import Commands

MODELS = {
    "policy": "Train the twin's policy for tasking sensors.",
    "sound": "Train the classifier that tells a drone by its sound.",
    "vision": "Train the detector of drones, birds and aircraft in pictures.",
}


command = Commands(
    "train",
    MODELS,
    lambda name: import_module(f"vedette.training.{name}.command").command,
    help="Train a model, and export it for nodes.",
)
