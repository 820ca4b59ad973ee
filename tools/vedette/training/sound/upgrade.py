"""Brings a checkpoint of version 1 to today's network, which then gives the same logits."""

from pathlib import Path
from typing import Any

import torch

from vedette.training.run import load_checkpoint

# The head has gained a normalisation, whose shift takes the bias of the layer before it.
_MOVED = {
    "head.1.bias": "head.2.bias",
    "head.3.weight": "head.4.weight",
    "head.3.bias": "head.4.bias",
}


def upgrade(path: Path, saved: dict[str, Any], fresh: dict[str, Any]) -> None:
    """Its optimiser starts afresh, since its moments belong to the old layers."""
    saved["settings"] |= {"batch": 48, "width": 1}
    second_stage = path.with_stem(f"{path.stem}-hard")
    old = (load_checkpoint(second_stage) if second_stage.exists() else saved)["state"]["model"]
    moved = {f"0.{was}": f"0.{now}" for was, now in _MOVED.items()}
    learned = {moved.get(name, name): values for name, values in old.items()}
    model = {
        name: torch.nn.init.dirac_(values.clone()) if values.ndim == 4 else values
        for name, values in fresh["model"].items()
    } | learned  # so a layer that has been added passes on what it is given
    mean = {f"module.{name[2:]}": each for name, each in model.items() if name.startswith("0.")}
    saved["state"] = fresh | {"model": model, "mean": fresh["mean"] | mean}
