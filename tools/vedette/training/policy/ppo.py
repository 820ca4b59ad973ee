"""MAPPO (Yu and others, 2022), and the baselines that differ from it in one thing.

`ippo` gives each node a critic of its own view. `cloud` has one actor for all nodes, whose choices
arrive late. `uncalibrated` practises on sensors with a fixed chance, range and noise.
"""

import torch
from torch import nn

from vedette.training.policy.dynamics import SECRETS
from vedette.training.policy.networks import Actor, Stack, Tensor, as_choice
from vedette.training.policy.practice import Practice
from vedette.training.policy.settings import Settings
from vedette.training.run import Run
from vedette.twin_controller.policy import Network
from vedette.twin_controller.view import VIEW_SIZE


def train_ppo(run: Run, practice: Practice, settings: Settings) -> Network:
    nodes, local, central = (
        practice.env.nodes,
        settings.method == "ippo",
        settings.method == "cloud",
    )
    actor = Actor(nodes, settings.hidden, settings.shared, central)
    inputs = VIEW_SIZE if local else nodes * VIEW_SIZE + SECRETS
    critic = Stack(
        nodes if local and not settings.shared else 1, (inputs, *settings.hidden, 1), 0.1
    )
    model = nn.ModuleList([actor, critic]).to(run.device)
    optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate, eps=1e-5, fused=True)

    def look() -> tuple[Tensor, Tensor]:
        views, state = practice.observe()
        return views, views if local else state

    def log_prob(odds: Tensor, choice: list[Tensor]) -> Tensor:
        each = odds.log_prob(*choice)
        return each.sum(1, keepdim=True) if central else each

    kept = {"model": model, "optimiser": optimiser, "practice": practice}
    for update, random in run.steps("policy", settings.updates, **kept):
        practice.begin(update, random)
        if settings.anneal:
            optimiser.param_groups[0]["lr"] = settings.learning_rate * (
                1 - update / settings.updates
            )
        with torch.no_grad():
            steps = []
            for _ in range(max(settings.batch // settings.episodes, 1)):
                views, state = look()
                choice = actor.odds(views).sample()
                steps.append((views, state, *choice, *practice.step(as_choice(*choice))))
            *rows, rewards, going = map(torch.stack, zip(*steps, strict=True))
            views, states, *choices = (column.flatten(0, 1) for column in rows)
            before = log_prob(actor.odds(views), choices)
            values = critic(torch.cat([states, look()[1]]))[..., 0].unflatten(
                0, (-1, rewards.shape[1])
            )
            gains = advantages(rewards, going, values, settings)
            targets, gains = (gains + values[:-1]).flatten(0, 1), gains.flatten(0, 1)
            gains = (gains - gains.mean()) / (gains.std() + 1e-8)

        for _ in range(settings.epochs):
            for at in torch.randperm(len(views)).to(run.device).split(settings.minibatch):
                odds, gain = actor.odds(views[at]), gains[at]
                ratio = (log_prob(odds, [part[at] for part in choices]) - before[at]).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                loss = -torch.minimum(ratio * gain, clipped * gain).mean()
                loss += settings.value * (critic(states[at])[..., 0] - targets[at]).square().mean()
                loss -= settings.entropy * odds.entropy().mean()
                run.update(loss, optimiser, settings.max_norm)
    return actor.export()


def advantages(rewards: Tensor, going: Tensor, values: Tensor, settings: Settings) -> Tensor:
    """GAE. `rewards` and `going` are [time, episode]; `values` is [time + 1, episode, critic]."""
    discount = settings.gamma**settings.hold * going[..., None]
    gains = rewards[..., None] + discount * values[1:] - values[:-1]
    for time in reversed(range(len(gains) - 1)):
        gains[time] += discount[time] * settings.gae_lambda * gains[time + 1]
    return gains
