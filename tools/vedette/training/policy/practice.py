"""The environment as a learner meets it: endless, in tensors, and able to be checkpointed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from vedette.training.policy.dynamics import STEPS
from vedette.training.policy.env import Airspace
from vedette.training.policy.networks import Tensor
from vedette.training.policy.settings import Settings
from vedette.training.policy.worlds import World
from vedette.twin_controller.policy import Choice

REWARD_SCALE = 0.02  # keeps returns near 1


class Practice:
    def __init__(self, worlds: Sequence[World], settings: Settings, seed: Sequence[int]) -> None:
        if settings.method == "uncalibrated":
            worlds = [replace(world, calibrated=False) for world in worlds]
        self._settings, random = settings, np.random.default_rng(seed)
        self.env = Airspace(
            worlds,
            random.integers(settings.pool, size=settings.episodes).tolist(),
            random,
            weights=settings.weights,
            cloud=settings.method == "cloud",
            stage=settings.stage(0),
        )
        # The first episodes start part way, so that every batch has some of each phase.
        self.env.state.clock["step"] = random.integers(STEPS // 10, size=settings.episodes) * 10
        self._whole = np.zeros(settings.episodes, bool)
        self.returns: list[tuple[int, float]] = []  # the update at which each episode ended
        self._update = 0

    def begin(self, update: int, random: np.random.Generator) -> None:
        self._update, self.env.random = update, random
        self.env.stage = self._settings.stage(update)

    def observe(self) -> tuple[Tensor, Tensor]:
        """The nodes' views, and the state that a central critic takes."""
        views, secrets = map(torch.from_numpy, self.env.observe())
        return views, torch.cat([views.flatten(1), secrets], 1)

    def step(self, choice: Choice) -> tuple[Tensor, Tensor]:
        """The rewards, and 1 for each episode that goes on. One that has ended is replaced."""
        env = self.env
        rewards, ended = env.step(choice, self._settings.hold) * REWARD_SCALE, env.ended
        for at in ended.nonzero()[0].tolist():
            if self._whole[at]:
                self.returns.append((self._update, float(env.state.clock["reward"][at])))
            env.reset(at, int(env.random.integers(self._settings.pool)))
        self._whole |= ended
        return torch.from_numpy(rewards).float(), torch.from_numpy(~ended).float()

    def state_dict(self) -> dict[str, Any]:
        arrays = [torch.from_numpy(a.view(np.uint8).copy()) for a in (*self.env.state, self._whole)]
        return {"episodes": self.env.episodes.tolist(), "arrays": arrays, "returns": self.returns}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for at, (seed, stage) in enumerate(saved["episodes"]):
            self.env.reset(at, seed, stage)
        for array, kept in zip((*self.env.state, self._whole), saved["arrays"], strict=True):
            array.view(np.uint8)[:] = kept.numpy()
        self.returns = saved["returns"]
