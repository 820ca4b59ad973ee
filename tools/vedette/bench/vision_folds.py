"""Drone F1 on every clip, each scored by models that were trained without it or its neighbours."""

from collections.abc import Iterator

from vedette.bench.harness import Measure, Options
from vedette.training.run import Run
from vedette.training.vision import labelled
from vedette.training.vision.command import STEPS
from vedette.training.vision.evaluation import score_detector
from vedette.training.vision.folds import folds
from vedette.training.vision.recipe import Recipe
from vedette.training.vision.scoring import Tally, f1_interval

EVERY_FRAMES = 3  # ten scans a second


def cross_validate(options: Options, items: list[labelled.Item]) -> Iterator[Measure]:
    """To keep it to minutes, a fold's models have half the updates, and no teacher."""
    drones: dict[str, dict[str, Tally]] = {"videos": {}, "stills": {}}
    suspects = dict.fromkeys(drones, Tally())
    for number, fold in enumerate(folds(items), 1):
        folder, shots = options.out_dir / "vision" / f"fold-{number}", labelled.load(fold, "train")
        run = Run(folder, 0, "cpu", {"data": labelled.fingerprint(shots)})
        Recipe(run, shots, STEPS // 2).write("none")
        for name, moves in (("videos", True), ("stills", False)):
            tests = [item for item in fold if item.split == "test" and item.moves == moves]
            scores = score_detector(tests, folder, EVERY_FRAMES)
            yield Measure(f"drone F1, fold {number}, {name}", scores.total().f1, "")
            drones[name] |= scores.drones
            suspects[name] += scores.suspects
    for name, clips in drones.items():
        total, (low, high) = sum(clips.values(), Tally()), f1_interval(clips.values())
        yield Measure.at_least(f"drone F1 over the folds, {name}", total.f1, "", 0.9)
        yield Measure(f"its 95% interval over {len(clips)} clips, {name}: from", low, "")
        yield Measure(f"its 95% interval over {len(clips)} clips, {name}: to", high, "")
        yield Measure(f"drone precision over the folds, {name}", total.precision, "")
        yield Measure(f"drone recall over the folds, {name}", total.recall, "")
        yield Measure(f"drone F1 if no class means a drone, {name}", suspects[name].f1, "")
