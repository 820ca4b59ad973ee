"""One run of any learned method."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.training.policy.maddpg import train_maddpg
from vedette.training.policy.ppo import train_ppo
from vedette.training.policy.practice import Practice
from vedette.training.policy.settings import Settings
from vedette.training.policy.worlds import World
from vedette.training.run import Run
from vedette.twin_controller.policy import Network


class Trained(NamedTuple):
    network: Network
    curve: Array  # rows of the steps so far, and the return of an episode that ended then
    leads: bool  # of several processes, this is the one to write files


def train(
    worlds: Sequence[World], settings: Settings, seed: int, out_dir: Path, device: str = "auto"
) -> Trained:
    """Resumes from a checkpoint in `out_dir`, if there is one."""
    described = repr(
        [(world.site.model_dump(exclude_defaults=True), world.sensors) for world in worlds]
    )
    stated = asdict(settings) | {"site": hashlib.sha256(described.encode()).hexdigest()[:8]}

    def upgrade(path: Path, saved: dict[str, Any], fresh: dict[str, Any]) -> None:
        # Its digest covered the site's defaults, which change, so that cannot be checked.
        saved["settings"] |= {"concentration": 5, "tries": 0, "site": stated["site"]}
        for name, part in fresh.items():
            if "param_groups" in part:  # an optimiser's rate is now a tensor
                saved["state"][name]["param_groups"] = part["param_groups"]

    with Run(out_dir, seed, device, stated, upgrade) as run:
        practice = Practice(worlds, settings, [seed, run.rank])
        network = (train_maddpg if settings.method == "maddpg" else train_ppo)(
            run, practice, settings
        )
    curve = np.array(practice.returns).reshape(-1, 2) * (settings.batch * settings.hold, 1)
    return Trained(network, curve, run.leads)
