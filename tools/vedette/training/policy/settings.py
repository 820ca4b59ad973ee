"""What a training run is set to, and the presets."""

from dataclasses import dataclass, replace
from typing import Literal

Method = Literal["mappo", "ippo", "maddpg", "cloud", "uncalibrated"]
WEIGHTS = (1.0, 0.8, 0.1, 0.3)  # of detection, response, compute and confirmation


@dataclass(frozen=True)
class Settings:
    """The defaults are those published for this method, as EdgeTwin-DRL."""

    method: Method = "mappo"
    steps: int = 5_000_000  # of the environment, a tenth of a second each
    episodes: int = 64  # flown side by side
    pool: int = 2**32  # how many different episodes there are to draw from
    curriculum: bool = True
    hold: int = 1  # in training, a choice stands for this many steps
    batch: int = 4096  # choices between updates
    minibatch: int = 512
    epochs: int = 15
    hidden: tuple[int, ...] = (256, 128, 64)
    shared: bool = False  # one actor for all nodes
    concentration: float = 5  # of the Dirichlet head: more is less noise
    tries: int = 0  # choices that `forecast` scores for each view; with none, a critic is learned
    learning_rate: float = 3e-4
    anneal: bool = False
    gamma: float = 0.99  # for one step
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy: float = 0.01
    value: float = 0.5
    max_norm: float = 0.5
    weights: tuple[float, ...] = WEIGHTS

    @property
    def updates(self) -> int:
        return max(round(self.steps / self.hold / self.batch), 1)

    @property
    def turns(self) -> int:
        """Of all the episodes, between updates."""
        return self.batch // self.episodes

    def rate(self, update: int) -> float:
        return self.learning_rate * (1 - self.anneal * update / self.updates)

    def stage(self, update: int) -> int:
        """Category I for a fifth of the run, II for two fifths, and then all three."""
        done = update / self.updates
        return (done >= 0.2) + (done >= 0.6) if self.curriculum else 2


PRESETS = {
    "fast": Settings(
        steps=50_000_000,
        episodes=512,
        curriculum=False,
        hold=21,  # flights start on whole seconds, which views must not favour
        batch=2048,
        minibatch=512,
        epochs=1,
        hidden=(64, 64),
        shared=True,
        concentration=20,
        tries=4,
        learning_rate=3e-3,
        anneal=True,
        entropy=0.003,
        value=0.05,
        max_norm=100,
    ),
    "sampled": Settings(
        steps=90_000_000,
        episodes=128,
        pool=1800,
        curriculum=False,
        hold=30,
        minibatch=1024,
        epochs=2,
        hidden=(64, 64),
        shared=True,
        learning_rate=2e-3,
        anneal=True,
        gae_lambda=0.7,
        entropy=0.0005,
        max_norm=100,  # clipping would mute the rare misses that matter most
    ),
    "paper": Settings(),
}


def settings_for(preset: str, method: Method) -> Settings:
    """IPPO and MADDPG are defined by the critics that they learn, so they take no forecast."""
    own_critic = preset == "fast" and method in ("ippo", "maddpg")
    return replace(PRESETS["sampled" if own_critic else preset], method=method)
