"""MAPPO (Yu and others, 2022), and the baselines that differ from it in one thing.

`ippo` gives each node a critic of its own view. `cloud` has one actor for all nodes, whose choices
arrive late. `uncalibrated` practises on sensors with a fixed chance, range and noise.

Episodes are flown on the CPU, by a copy of the actor: a GPU would spend each step waiting.
"""

import copy
from collections.abc import Sequence

import torch
from torch import nn

from vedette.training.policy.descent import Descent, adam, set_rate
from vedette.training.policy.dynamics import SECRETS
from vedette.training.policy.networks import Actor, Odds, Stack, Tensor, as_choice
from vedette.training.policy.practice import Practice
from vedette.training.policy.settings import Settings
from vedette.training.run import Run
from vedette.twin_controller.policy import Network
from vedette.twin_controller.view import LAST_CHOICE, VIEW_SIZE

USUAL_GAIN = 0.01  # of reward a second
EVENING = 0.75  # at 1, every view would count alike, whatever is at stake


def train_ppo(run: Run, practice: Practice, settings: Settings) -> Network:
    nodes, central = practice.env.nodes, settings.method == "cloud"
    actor = Actor(nodes, settings.hidden, settings.shared, central)
    model = nn.ModuleList([actor, _critic(nodes, settings)])
    if settings.tries:
        actor.weights[0].data.unflatten(1, (-1, VIEW_SIZE))[:, :, LAST_CHOICE] = 0
    flier = copy.deepcopy(model).requires_grad_(False)
    optimiser = adam(run, model.to(run.device), eps=1e-5)

    def log_prob(odds: Odds, choices: Sequence[Tensor]) -> Tensor:
        each = odds.log_prob(*choices)
        return each.sum(-1, keepdim=True) if central and not settings.tries else each

    def step(batch: Sequence[Tensor], at: Tensor) -> None:
        before, gains, *choices, views, states, targets = (each[:, at] for each in batch)
        odds = actor.odds(views[0], settings.concentration)
        ratio = (log_prob(odds, choices) - before).exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        loss = -torch.minimum(ratio * gains, clipped * gains).mean()
        loss -= settings.entropy * (odds.openness() if settings.tries else odds.entropy()).mean()
        judged = model[1](states[0])[..., 0]
        # The logarithm of a mean is fitted by Poisson's likelihood, which a rare outlier suits.
        error = judged.exp() - targets * judged if settings.tries else (judged - targets).square()
        loss += settings.value * error.mean()
        run.update(loss, optimiser, settings.max_norm)

    descend, fly = Descent(run, step), _by_forecast if settings.tries else _by_critic
    kept = {"model": model, "optimiser": optimiser, "practice": practice}
    for update, random in run.steps("policy", settings.updates, **kept):
        practice.begin(update, random)
        set_rate(run, optimiser, settings.rate(update))
        flier.load_state_dict(model.state_dict())
        batch = fly(practice, settings, *flier)  # the columns of `step`, as [try, view, ...]
        before = log_prob(flier[0].odds(batch[4][0], settings.concentration), batch[1:4])
        orders = [torch.randperm(settings.batch) for _ in range(settings.epochs)]
        descend([before, *batch], torch.cat(orders).view(-1, settings.minibatch))
    return actor.export()


def _critic(nodes: int, settings: Settings) -> Stack:
    if settings.tries:
        return Stack(1, (VIEW_SIZE, 32, 1), 0.1)
    if settings.method == "ippo":
        return Stack(1 if settings.shared else nodes, (VIEW_SIZE, *settings.hidden, 1), 0.1)
    return Stack(1, (nodes * VIEW_SIZE + SECRETS, *settings.hidden, 1), 0.1)


def _by_forecast(
    practice: Practice, settings: Settings, actor: Actor, stakes: Stack
) -> list[Tensor]:
    """Each node's tries are scored against one another, and the episode goes on without noise.

    Gains in the dark are a hundred times those by day, and their noise would drown the rest. To
    scale them by their own spread would mute the rare miss that a view hides. So they are scaled by
    the spread that `stakes` expects of the view, which leaves the best choice for it as it was.
    """
    steps = []
    for _ in range(settings.turns):
        views = practice.observe()[0]
        views[..., LAST_CHOICE] = 0  # it means one thing after a hold, and another after 0.1 s
        odds = actor.odds(views, settings.concentration)
        best, tries = odds.best(), odds.sample(settings.tries)
        both = (torch.cat([one[None], more]) for one, more in zip(best, tries, strict=True))
        earned = torch.from_numpy(practice.env.forecast(as_choice(*both))[1:])
        gains = (earned - earned.mean(0)).float() / USUAL_GAIN
        scaled = gains / (stakes(views)[..., 0].clamp(min=-2) * EVENING).exp()
        steps.append((scaled, *tries, views[None], views[None], gains.abs().mean(0)[None]))
        practice.step(as_choice(*best))
    return [torch.cat(column, 1) for column in zip(*steps, strict=True)]


def _by_critic(practice: Practice, settings: Settings, actor: Actor, critic: Stack) -> list[Tensor]:
    def look() -> tuple[Tensor, Tensor]:
        views, state = practice.observe()
        return views, views if settings.method == "ippo" else state

    steps = []
    for _ in range(settings.turns):
        views, state = look()
        choice = [part[0] for part in actor.odds(views, settings.concentration).sample(1)]
        steps.append((*choice, views, state, *practice.step(as_choice(*choice))))
    *rows, rewards, going = map(torch.stack, zip(*steps, strict=True))
    values = critic(torch.cat([*rows[-1], look()[1]]))[..., 0].unflatten(0, (-1, settings.episodes))
    gains = advantages(rewards, going, values, settings)
    scaled = (gains - gains.mean()) / (gains.std() + 1e-8)
    return [column.flatten(0, 1)[None] for column in (scaled, *rows, gains + values[:-1])]


def advantages(rewards: Tensor, going: Tensor, values: Tensor, settings: Settings) -> Tensor:
    """GAE. `rewards` and `going` are [time, episode]; `values` is [time + 1, episode, critic]."""
    discount = settings.gamma**settings.hold * going[..., None]
    gains = rewards[..., None] + discount * values[1:] - values[:-1]
    for time in reversed(range(len(gains) - 1)):
        gains[time] += discount[time] * settings.gae_lambda * gains[time + 1]
    return gains
