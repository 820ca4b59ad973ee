"""Actors and critics in torch. A node runs the same arithmetic in `twin_controller.policy`."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.distributions import Categorical, Dirichlet
from torch.nn import functional

from vedette.twin_controller.policy import BARRED, OUTPUTS, PARTS, Choice, Layer, Network
from vedette.twin_controller.view import (
    AWAITING,
    CHANCES,
    KINDS,
    LEVELS,
    RESPONSES,
    SLOTS,
    VIEW_SIZE,
)

Tensor = Any

# A Dirichlet's concentrations are the least, and the total shared out as the split says.
LEAST_CONCENTRATION = 0.15


def about(split: Tensor, concentration: float) -> Dirichlet:
    return Dirichlet(LEAST_CONCENTRATION + concentration * split, validate_args=False)


class Stack(nn.Module):
    """Several perceptrons side by side: from [batch, copies, inputs] to [batch, copies, outputs].

    A single copy serves any number of rows.
    """

    def __init__(self, copies: int, sizes: Sequence[int], last_gain: float) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for index, (inputs, outputs) in enumerate(pairwise(sizes), 2):
            gain = last_gain if index == len(sizes) else math.sqrt(2)
            starts = [
                nn.init.orthogonal_(torch.empty(inputs, outputs), gain) for _ in range(copies)
            ]
            self.weights.append(torch.stack(starts))
            self.biases.append(torch.zeros(copies, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        batch, (copies, inputs, _) = len(x), self.weights[0].shape
        x = x.reshape(-1, copies, inputs).transpose(0, 1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if index:
                x = functional.layer_norm(x, x.shape[-1:]).relu()
            x = torch.baddbmm(bias, x, weight)
        return x.transpose(0, 1).reshape(batch, -1, x.shape[-1])


class Actor(Stack):
    """A Dirichlet head for the split; a categorical one for each kind's level, and the response."""

    def __init__(self, nodes: int, hidden: Sequence[int], shared: bool, central: bool) -> None:
        joined = nodes if central else 1
        sizes = (VIEW_SIZE * joined, *hidden, OUTPUTS * joined)
        super().__init__(1 if shared or central else nodes, sizes, 0.01)

    def heads(self, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The split, and the logits of the levels and the response."""
        x = self(views).reshape(*views.shape[:2], OUTPUTS)
        levels = x[..., PARTS:-RESPONSES].unflatten(-1, (len(KINDS), len(LEVELS)))
        barred = functional.pad(views[..., CHANCES:SLOTS] <= 0, (1, 0))
        return x[..., :PARTS].softmax(-1), levels, x[..., -RESPONSES:] - BARRED * barred

    def odds(self, views: Tensor, concentration: float) -> "Odds":
        return Odds(*self.heads(views), views[..., AWAITING], concentration)

    def export(self) -> Network:
        pairs = zip(self.weights, self.biases, strict=True)
        return Network(tuple(Layer(*(a.detach().cpu().numpy().copy() for a in p)) for p in pairs))


class Odds:
    """The response counts only where a track awaits advice: elsewhere it does nothing."""

    def __init__(
        self, split: Tensor, levels: Tensor, response: Tensor, asked: Tensor, concentration: float
    ) -> None:
        self._middle, self._split, self._asked = split, about(split, concentration), asked
        self._levels = Categorical(logits=levels, validate_args=False)
        self._response = Categorical(logits=response, validate_args=False)

    def sample(self, tries: int) -> list[Tensor]:
        """Each part has one more axis in front."""
        return [head.sample((tries,)) for head in (self._split, self._levels, self._response)]

    def best(self) -> list[Tensor]:
        """What a node would choose."""
        return [self._middle, self._levels.logits.argmax(-1), self._response.logits.argmax(-1)]

    def log_prob(self, split: Tensor, levels: Tensor, response: Tensor) -> Tensor:
        tasking = self._split.log_prob(split) + self._levels.log_prob(levels).sum(-1)
        return tasking + self._asked * self._response.log_prob(response)

    def openness(self) -> Tensor:
        """Unlike entropy, its gradient does not vanish for a part that has been shut out."""
        return (self._middle + 1e-30).log().sum(-1) + self._levels.logits.mean(-1).sum(-1)

    def entropy(self) -> Tensor:
        tasking = self._split.entropy() + self._levels.entropy().sum(-1)
        return tasking + self._asked * self._response.entropy()


def as_choice(*parts: Tensor) -> Choice:
    return Choice(*(part.cpu().numpy() for part in parts))
