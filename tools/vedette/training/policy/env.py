"""The vectorised training environment."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Records
from vedette.training.policy import dynamics
from vedette.training.policy.forecast import forecast
from vedette.training.policy.settings import WEIGHTS
from vedette.training.policy.tables import Tables, tabulate
from vedette.training.policy.worlds import World, draw_episode
from vedette.twin_controller.policy import Choice
from vedette.twin_controller.view import VIEW_SIZE

FIRST_UNSEEN = 9 * 2**32  # training and tuning draw only lower seeds
KEPT = 2000  # episodes whose tables are remembered


class Seen(NamedTuple):
    views: NDArray[np.float32]  # [episode, node, VIEW_SIZE]
    secrets: NDArray[np.float32]  # [episode, SECRETS]


@lru_cache(KEPT)
def _tables(world: World, seed: int, stage: int, sensor_rows: int) -> Tables:
    return tabulate(draw_episode(world, seed, stage), sensor_rows)


class Airspace:
    """Many episodes, stepped together. Its worlds have equal numbers of nodes, and take turns."""

    def __init__(
        self,
        worlds: Sequence[World],
        seeds: Sequence[int],
        random: np.random.Generator,
        *,
        weights: Sequence[float] = WEIGHTS,
        cloud: bool = False,
        stage: int = 2,
    ) -> None:
        self.worlds, self.random, self.stage = worlds, random, stage
        self.count, self.nodes = len(seeds), len(worlds[0].site.nodes)
        self._weights, self._cloud = np.array(weights, float), cloud
        self._sensors = max(len(world.site.sensors) for world in worlds)
        first = _tables(worlds[0], seeds[0], stage, self._sensors)
        self.tables = Tables(*(np.zeros((self.count, *a.shape), a.dtype) for a in first))  # type: ignore[arg-type]
        self.state = dynamics.blank_state(self.count, self.nodes, self._sensors)
        self.episodes = np.zeros((self.count, 2), np.int64)  # the seed and stage of each
        self._orders = np.zeros((self.count, self.nodes), dynamics.ORDER)
        for at, seed in enumerate(seeds):
            self.reset(at, seed)

    def reset(self, at: int, seed: int, stage: int | None = None) -> None:
        stage = self.stage if stage is None else stage
        world = self.worlds[seed // 9 % len(self.worlds)]
        for name, one in _tables(world, seed, stage, self._sensors)._asdict().items():
            getattr(self.tables, name)[at] = one
        self.episodes[at] = seed, stage
        dynamics.restart(self.state, at, self.tables.nodes[at])

    def step(self, choice: Choice, hold: int = 1) -> Array:
        """Each episode's reward, summed over `hold` steps. One that has ended stands still."""
        orders, rewards = self._orders, np.empty(self.count)
        orders["split"], orders["levels"], orders["response"] = choice
        setting = (hold, self._cloud, self._weights, self.random)
        dynamics.advance(self.tables, self.state, orders, *setting, rewards)
        return rewards

    def forecast(self, tries: Choice) -> Array:
        """For choices with one more axis in front. Nothing changes."""
        orders = np.empty(tries.response.shape, dynamics.ORDER)
        orders["split"], orders["levels"], orders["response"] = tries
        return forecast(self.tables, self.state, orders, self._weights)

    def observe(self) -> Seen:
        views = np.empty((self.count, self.nodes, VIEW_SIZE), np.float32)
        seen = Seen(views, np.empty((self.count, dynamics.SECRETS), np.float32))
        dynamics.observe(self.tables, self.state, self.random, *seen)
        return seen

    @property
    def ended(self) -> NDArray[np.bool_]:
        return np.asarray(self.state.clock["step"] >= dynamics.STEPS)

    @property
    def tallies(self) -> Records:
        return self.state.clock.copy()
