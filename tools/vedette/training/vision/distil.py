"""SIKD and its baselines: what each adds to a student's task loss.

The teacher sees a fixed pool of inputs once. Its `Lessons` then serve every method and seed.
Each stage's features are kept in their leading principal components: the student's 1 x 1
projection has too low a rank to follow many more, and they take a tenth of the memory.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

COMPONENTS = (32, 64, 96, 128)
TEMPERATURE = 4.0


class Lessons(NamedTuple):
    logits: Any
    features: list[Any]  # for each stage: [input, component, row, column], of unit mean variance
    attention: list[Any]

    @classmethod
    def of(cls, logits: Any, stages: list[Any]) -> "Lessons":
        """From one batch, for a teacher that is small enough to run beside its student."""
        centred = [stage - stage.mean(dim=(0, 2, 3), keepdim=True) for stage in stages]
        features = [stage / (stage.std() + 1e-6) for stage in centred]
        return cls(logits.float(), features, list(map(_attention, stages)))

    @classmethod
    def blank(cls, count: int) -> "Lessons":
        """For a student with no teacher."""
        return cls(torch.zeros(count, 0), [], [])

    @property
    def widths(self) -> list[int]:
        return [stage.shape[1] for stage in self.features]

    def pick(self, rows: Any, device: Any) -> "Lessons":
        features = [stage[rows].to(device) for stage in self.features]
        attention = [stage[rows].to(device) for stage in self.attention]
        return Lessons(self.logits[rows].to(device), features, attention)


@torch.no_grad()
def take_lessons(outputs: Iterable[tuple[Any, list[Any]]]) -> Lessons:
    """From batches of a teacher's logits and stages. The first batch sets the components."""
    axes: list[Callable[[Any], Any]] = []
    kept = []
    for logits, stages in outputs:
        axes = axes or list(map(_principal, stages, COMPONENTS))
        features = (onto(stage).bfloat16() for onto, stage in zip(axes, stages, strict=True))
        kept.append([part.cpu() for part in (logits.float(), *features, *map(_attention, stages))])
    logits, *parts = map(torch.cat, zip(*kept, strict=True))
    return Lessons(logits, parts[: len(axes)], parts[len(axes) :])


def _principal(stage: Any, count: int) -> Callable[[Any], Any]:
    with torch.autocast(stage.device.type, enabled=False), torch.random.fork_rng():
        torch.manual_seed(0)
        rows = stage.permute(0, 2, 3, 1).flatten(0, 2).float()
        _, strengths, axes = torch.pca_lowrank(rows, count)
        axes = axes.T / (strengths.square().mean() / len(rows)).sqrt()
        shift = -axes @ rows.mean(dim=0)
    return lambda stage: functional.conv2d(stage, axes[:, :, None, None], shift)


class Distiller(nn.Module):
    """Train its parameters with the student's, and drop it afterwards."""

    def __init__(self, method: str, widths: Sequence[int], taught: Sequence[int]) -> None:
        super().__init__()
        self.method = method
        pairs = zip(widths, taught, strict=True) if method == "sikd" else ()
        self.projections = nn.ModuleList(nn.Conv2d(own, its, 1) for own, its in pairs)

    def forward(self, logits: Any, stages: list[Any], labels: Any, taught: Lessons) -> Any:
        logits = logits.float()
        match self.method:
            case "kd":  # Hinton, Vinyals and Dean, 2015
                return soft_labels(logits, taught.logits)
            case "dkd":  # Zhao and others, 2022
                return decoupled(logits, taught.logits, labels)
            case "at":  # Zagoruyko and Komodakis, 2017
                pairs = zip(map(_attention, stages), taught.attention, strict=True)
                return 4 * sum((own - its).square().sum(dim=1).mean() for own, its in pairs)
            case "irg":  # Liu and others, 2019
                return _relations(logits, stages, taught)
            case "sikd":
                each = zip(self.projections, stages, taught.features, strict=True)
                inter = sum(functional.mse_loss(onto(own), its) for onto, own, its in each)
                return 0.5 * inter + soft_labels(logits, taught.logits)
        return 0.0


def soft_labels(logits: Any, taught: Any) -> Any:
    """T^2 KL(teacher || student), both softened by the temperature T."""
    own, its = ((each / TEMPERATURE).log_softmax(dim=1) for each in (logits, taught))
    return TEMPERATURE**2 * (its.exp() * (its - own)).sum(dim=1).mean()


def decoupled(logits: Any, taught: Any, labels: Any) -> Any:
    """Soft labels for right against wrong, and twice those among the wrong classes."""
    right = functional.one_hot(labels, logits.shape[1]).bool()
    both, wrong = [], []
    for each in (logits, taught):
        wrong.append(each[~right].view(len(each), -1))
        any_wrong = TEMPERATURE * (wrong[-1] / TEMPERATURE).logsumexp(dim=1)
        both.append(torch.stack([each[right], any_wrong], dim=1))
    return soft_labels(*both) + 2 * soft_labels(*wrong)


def _attention(stage: Any) -> Any:
    return functional.normalize(stage.square().mean(dim=1).flatten(1).float())


def _relations(logits: Any, stages: list[Any], taught: Lessons) -> Any:
    """The batch as a graph: logits are its vertices, and distances in a stage are its edges.

    The last term is how the edges change from the third stage to the fourth.
    """

    def edges(stage: Any) -> Any:
        squared = torch.cdist(*[stage.flatten(1).float()] * 2).square()
        return squared / squared.max()

    third, fourth = (edges(stages[at]) - edges(taught.features[at]) for at in (-2, -1))
    vertices = functional.mse_loss(logits, taught.logits)
    return 0.1 * vertices + 5 * fourth.square().mean() + 5 * (fourth - third).square().mean()
