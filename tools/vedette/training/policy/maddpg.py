"""MADDPG (Lowe and others, 2017): off-policy, with a critic of every node's view and choice.

All nodes earn the same reward, so they share one critic. Discrete choices are relaxed with
Gumbel-softmax.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from vedette.training.policy.descent import Descent, adam, set_rate
from vedette.training.policy.dynamics import SECRETS
from vedette.training.policy.networks import Actor, Stack, Tensor, about, as_choice
from vedette.training.policy.practice import Practice
from vedette.training.policy.settings import Settings
from vedette.training.run import Run
from vedette.twin_controller.policy import OUTPUTS, Network
from vedette.twin_controller.view import AWAITING, VIEW_SIZE

MEMORY = 1_000_000
FOLLOW = 0.01  # how far the target networks move at each update
LOGIT_PENALTY = 1e-3


class Memory:
    """Rows of state, choices, reward and whether it went on. What follows is `stride` later."""

    def __init__(self, size: int, stride: int, width: int, device: Any) -> None:
        self._rows = torch.zeros(size // stride * stride, width, dtype=torch.half, device=device)
        self._stride, self._added = stride, 0

    def add(self, rows: Tensor) -> None:
        at = (self._added + torch.arange(len(rows))) % len(self._rows)
        self._rows[at], self._added = rows.to(self._rows), self._added + len(rows)

    def draw(self, *shape: int) -> Tensor:
        size = len(self._rows)
        return torch.randint(max(self._added - size, 0), self._added - self._stride, shape) % size

    def recall(self, at: Tensor) -> tuple[Tensor, Tensor]:
        return self._rows[at].float(), self._rows[(at + self._stride) % len(self._rows)].float()

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._rows[: self._added].clone(), "added": self._added}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._rows[: len(saved["rows"])], self._added = saved["rows"], saved["added"]


def _act(actor: Actor, views: Tensor, noise: float = 0) -> tuple[Tensor, list[Tensor], Tensor]:
    """The choices as a critic takes them, the same in three parts, and the size of the logits."""
    split, *logits = actor.heads(views)
    size = sum(each.square().mean() for each in (split.log(), logits[0], logits[1][..., 0]))
    split = about(split, noise).sample() if noise else split
    levels, response = (functional.gumbel_softmax(each, hard=True) for each in logits)
    joined = torch.cat([split, levels.flatten(2), response * views[..., AWAITING, None]], -1)
    return joined.flatten(1), [split, levels.argmax(-1), response.argmax(-1)], size


def train_maddpg(run: Run, practice: Practice, settings: Settings) -> Network:
    nodes = practice.env.nodes
    seen = nodes * VIEW_SIZE + SECRETS
    actor = Actor(nodes, settings.hidden, settings.shared, central=False)
    critic = Stack(1, (seen + nodes * OUTPUTS, *settings.hidden, 1), 0.1)
    flier = copy.deepcopy(actor).requires_grad_(False)
    model = nn.ModuleList([actor, critic]).to(run.device)
    slow_actor, slow_critic = slow = copy.deepcopy(model).requires_grad_(False)
    acting, judging = (adam(run, part) for part in model)
    size = min(MEMORY, settings.updates * settings.batch)
    memory = Memory(size, settings.episodes, seen + nodes * OUTPUTS + 2, run.device)

    def views_of(rows: Tensor) -> Tensor:
        return rows[:, : nodes * VIEW_SIZE].unflatten(1, (nodes, VIEW_SIZE))

    def step(_: Sequence[Tensor], at: Tensor) -> None:
        rows, after = memory.recall(at)
        with torch.no_grad():
            next_choice = _act(slow_actor, views_of(after))[0]
            ahead = slow_critic(torch.cat([after[:, :seen], next_choice], 1)).flatten()
            target = rows[:, -2] + settings.gamma**settings.hold * rows[:, -1] * ahead
        error = critic(rows[:, :-2]).flatten() - target
        run.update(error.square().mean(), judging, settings.max_norm)
        joined, _, size_of_logits = _act(actor, views_of(rows))
        value = critic(torch.cat([rows[:, :seen], joined], 1)).mean()
        run.update(LOGIT_PENALTY * size_of_logits - value, acting, settings.max_norm)
        with torch.no_grad():
            torch._foreach_lerp_(list(slow.parameters()), list(model.parameters()), FOLLOW)

    descend = Descent(run, step)
    kept = {"model": model, "slow": slow, "acting": acting, "judging": judging, "memory": memory}
    for update, random in run.steps("policy", settings.updates, practice=practice, **kept):
        practice.begin(update, random)
        for optimiser in (acting, judging):
            set_rate(run, optimiser, settings.rate(update))
        flier.load_state_dict(actor.state_dict())
        rows = []
        for _ in range(settings.turns):
            views, state = practice.observe()
            joined, choice, _ = _act(flier, views, settings.concentration)
            outcome = torch.stack(practice.step(as_choice(*choice)), 1)
            rows.append(torch.cat([state, joined, outcome], 1))
        memory.add(torch.cat(rows))
        count = settings.epochs * settings.batch // settings.minibatch
        descend([], memory.draw(count, settings.minibatch))
    return actor.export()
