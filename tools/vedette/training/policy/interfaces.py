"""The environment behind Gymnasium's interfaces, single and vectorised, and PettingZoo's.

A node's action is a `split` of five parts, which is scaled to add up to 1; four `levels`; and a
`response`. Episodes end by running out of time, so they are truncated and never terminated.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pettingzoo import ParallelEnv

from vedette.training.policy.env import FIRST_UNSEEN, Airspace
from vedette.training.policy.worlds import World, airspace
from vedette.twin_controller.policy import PARTS, Choice
from vedette.twin_controller.view import KINDS, LEVELS, RESPONSES, VIEW_SIZE

Info = dict[str, Any]


def _views(*shape: int) -> spaces.Box:
    return spaces.Box(-4, 4, (*shape, VIEW_SIZE), np.float32)


def _actions(*shape: int) -> spaces.Dict:
    return spaces.Dict(
        split=spaces.Box(0, 1, (*shape, PARTS), np.float32),
        levels=spaces.MultiDiscrete(np.full((*shape, len(KINDS)), len(LEVELS))),
        response=spaces.MultiDiscrete([RESPONSES] * shape[0])
        if shape
        else spaces.Discrete(RESPONSES),
    )


def _choice(action: Mapping[str, Any]) -> Choice:
    """The kernels trust their indices, so they are checked here."""
    split, levels, response = (np.asarray(action[name]) for name in Choice._fields)
    for name, values, end in (("levels", levels, len(LEVELS)), ("response", response, RESPONSES)):
        if not ((values >= 0) & (values < end)).all():
            raise ValueError(f"{name} must be from 0 to {end - 1}")
    if not (np.isfinite(split) & (split >= 0)).all():
        raise ValueError("split must be numbers, none negative")
    split = split.astype(float) + 1e-9
    return Choice(split / split.sum(-1, keepdims=True), levels, response)


def _start(worlds: Sequence[World], count: int, random: np.random.Generator) -> Airspace:
    return Airspace(worlds, random.integers(FIRST_UNSEEN, size=count).tolist(), random)


class SiteEnv(gymnasium.Env[Any, Any]):
    """One agent chooses for every node."""

    def __init__(self, world: World | None = None) -> None:
        self._world = world or airspace()
        nodes = len(self._world.site.nodes)
        self.observation_space, self.action_space = _views(nodes), _actions(nodes)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._env = _start([self._world], 1, self.np_random)
        return self._env.observe().views[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        reward = float(self._env.step(_choice(action))[0])
        return self._env.observe().views[0], reward, False, bool(self._env.ended[0]), {}


class SiteVectorEnv(VectorEnv[Any, Any, Any]):
    """Many of `SiteEnv`, in one compiled step."""

    metadata: ClassVar[Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, num_envs: int = 64, world: World | None = None) -> None:
        self._world, self.num_envs = world or airspace(), num_envs
        nodes = len(self._world.site.nodes)
        self.single_observation_space, self.single_action_space = _views(nodes), _actions(nodes)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._env = _start([self._world], self.num_envs, self.np_random)
        return self._env.observe().views, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        env, over = self._env, self._env.ended
        rewards = env.step(_choice(actions))
        for at in over.nonzero()[0].tolist():
            env.reset(at, int(self.np_random.integers(FIRST_UNSEEN)))
        return env.observe().views, rewards, np.zeros_like(over), env.ended, {}


class NodesEnv(ParallelEnv):
    """One agent a node, named by its id. All earn the same reward."""

    metadata: ClassVar[Info] = {"name": "vedette_nodes_v1", "render_modes": []}
    render_mode = None

    def __init__(self, world: World | None = None) -> None:
        self._world = world or airspace()
        self.possible_agents = [node.id for node in self._world.site.nodes]
        self.observation_spaces = {agent: _views() for agent in self.possible_agents}
        self.action_spaces = {agent: _actions() for agent in self.possible_agents}
        self._random = seeding.np_random()[0]

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Dict:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        if seed is not None:
            self._random = seeding.np_random(seed)[0]
        self._env, self.agents = _start([self._world], 1, self._random), list(self.possible_agents)
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions: Info) -> tuple[Info, Info, Info, Info, Info]:
        agents = self.possible_agents
        joint = {name: [actions[agent][name] for agent in agents] for name in Choice._fields}
        reward, ended = float(self._env.step(_choice(joint))[0]), bool(self._env.ended[0])
        self.agents = [] if ended else self.agents
        rewards, terminated, truncated = (dict.fromkeys(agents, v) for v in (reward, False, ended))
        return self._observe(), rewards, terminated, truncated, {agent: {} for agent in agents}

    def _observe(self) -> Info:
        return dict(zip(self.possible_agents, self._env.observe().views[0], strict=True))
