"""What a training run leaves behind: the policy, its card, and its learning curve."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vedette.arrays import Array
from vedette.tables.writer import TableWriter
from vedette.training.card import write_card
from vedette.training.policy.dynamics import STEPS
from vedette.training.policy.evaluate import MANY_UNSEEN, UNSEEN, evaluate, figures, verdict
from vedette.training.policy.settings import Settings
from vedette.training.policy.train import Trained
from vedette.training.policy.worlds import World
from vedette.twin_controller.policy import Rule
from vedette.twin_controller.policy_file import save_policy


def smoothed(curve: Array, points: int = 20) -> Array:
    parts = np.array_split(curve, max(min(points, len(curve)), 1))
    return np.array([part.mean(axis=0) for part in parts if len(part)]).reshape(-1, 2)


def write_results(
    out_dir: Path, worlds: Sequence[World], settings: Settings, trained: Trained, command: str
) -> str:
    """Returns a summary to print."""
    path = out_dir / "policy.npz"
    save_policy(path, trained.network)
    with TableWriter(out_dir / "curve.csv", ["steps", "return"]) as writer:
        writer.write([f"{steps:.0f}", f"{reward:.2f}"] for steps, reward in trained.curve)
    figure = Figure((6, 3.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(*(smoothed(trained.curve) / (1e6, 1)).T, marker=".")
    axes.set(xlabel="million steps", ylabel="an episode's return, in practice")
    axes.grid(alpha=0.3)
    figure.savefig(out_dir / "curve.png")

    episodes = MANY_UNSEEN[: max(settings.steps // STEPS // 5, len(UNSEEN))]  # a short run, fewer
    tallies = evaluate(trained.network, worlds, episodes, cloud=settings.method == "cloud")
    ruled = evaluate(Rule(), worlds, episodes)
    learned, rule, outcome = figures(tallies), figures(ruled), verdict(tallies, ruled)
    scores = {name: f"{learned[name]:.2f} (the rule: {rule[name]:.2f})" for name in learned}
    write_card(
        path,
        title="A policy for tasking sensors",
        about="It divides a node's compute among its sensors, and sets their sensitivity. "
        f"Trained with {settings.method} for {settings.steps:,} steps, it {outcome}.",
        data=["Simulated episodes only."],
        command=command,
        scores=scores,
        limits=[
            "It has met only simulated sensors, whose response to sensitivity is assumed.",
            "The scores allow `high` sensitivity, which a node uses only if "
            "`twin.max_sensitivity` does.",
        ],
    )
    lines = [f"{name:<14}{score}" for name, score in scores.items()]
    return "\n".join([*lines, f"{path} {outcome}."])
