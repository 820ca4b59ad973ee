"""The two kinds of policy: a rule, and a trained network as plain arrays.

Each takes views as [..., node, VIEW_SIZE] and gives a `Choice` with the same leading axes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array, Ints
from vedette.twin_controller.view import CHANCES, KINDS, LEVELS, LIGHT, RESPONSES, SLOTS, Floats

PARTS = len(KINDS) + 1
OUTPUTS = PARTS + len(KINDS) * len(LEVELS) + RESPONSES
BARRED = 50.0  # taken off the logit of an option that does not pass the gates
DARK = 0.4  # in a view's units: about 40 lux


class Choice(NamedTuple):
    split: Array  # a part for each kind, then the part left unused; they add up to 1
    levels: Ints  # for each kind, an index in LEVELS
    response: Ints  # scored in training. A node's advice comes from its look-ahead instead


Policy = Callable[[Floats], Choice]


@dataclass(frozen=True)
class Rule:
    """Fixed weights and levels. The defaults are what a grid search found."""

    weights: tuple[float, ...] = (1, 0.2, 0.2, 0.01)
    dark_camera: float = 1  # in the dark, a visible camera's weight is multiplied by this
    spare: float = 0
    levels: tuple[int, ...] = (2, 2, 1, 2)
    preferred: tuple[int, ...] = (1, 2, 4, 3)  # it takes the first option that passes the gates

    def __call__(self, views: Floats) -> Choice:
        shape = views.shape[:-1]
        split = np.tile(np.array([*self.weights, 0.0]), (*shape, 1))
        split[..., KINDS.index("camera")] *= np.where(views[..., LIGHT] < DARK, self.dark_camera, 1)
        split *= (1 - self.spare) / (split.sum(-1, keepdims=True) + 1e-12)
        split[..., -1] = self.spare
        response, chances = np.zeros(shape, np.int64), views[..., CHANCES:SLOTS]
        for option in reversed(self.preferred):
            response[chances[..., option - 1] > 0] = option
        return Choice(split, np.tile(self.levels, (*shape, 1)), response)


class Layer(NamedTuple):
    """Each array's first axis is the actor: one that all nodes share, or one for each."""

    weight: Floats  # [actor, inputs, outputs]
    bias: Floats  # [actor, 1, outputs]


@dataclass(frozen=True)
class Network:
    """Layer normalisation and ReLU between layers. It does not explore."""

    layers: tuple[Layer, ...]

    @property
    def actors(self) -> int:
        return len(self.layers[0].weight)

    def actor(self, index: int) -> "Network":
        one = slice(index % self.actors, index % self.actors + 1)
        return Network(tuple(Layer(weight[one], bias[one]) for weight, bias in self.layers))

    def __call__(self, views: Floats) -> Choice:
        # A central network has one actor, whose input is every node's view.
        x = views.reshape(-1, self.actors, self.layers[0].weight.shape[1]).swapaxes(0, 1)
        for weight, bias in self.layers[:-1]:
            x = x @ weight + bias
            x -= x.mean(-1, keepdims=True)
            x = np.maximum(x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5), 0)
        x = x @ self.layers[-1].weight + self.layers[-1].bias
        x = x.swapaxes(0, 1).reshape(*views.shape[:-1], OUTPUTS).astype(float)
        x[~np.isfinite(x).all(-1)] = np.nan  # a fault in any head must show; argmax would hide it
        strength = np.exp(x[..., :PARTS] - x[..., :PARTS].max(-1, keepdims=True))
        levels = x[..., PARTS:-RESPONSES].reshape(*x.shape[:-1], len(KINDS), len(LEVELS))
        split = strength / strength.sum(-1, keepdims=True)
        x[..., 1 - RESPONSES :] -= BARRED * (views[..., CHANCES:SLOTS] <= 0)
        return Choice(split, levels.argmax(-1), x[..., -RESPONSES:].argmax(-1))
