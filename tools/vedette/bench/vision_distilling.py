"""SIKD against no distillation and four baselines, on drones, on CIFAR-10, and for the follower.

Within a comparison every student has the same batches, the same updates and the same
starting weights for a seed. Checkpoints go to `--out`, so a bench that is stopped resumes.
"""

import copy
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from vedette.bench.harness import Measure, Options
from vedette.sensor_ingest.vision.finder import SHIPPED, Net
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.pixels import CROP_PX, NOTHING, standardise
from vedette.training.run import Run
from vedette.training.vision import camera, command, follower, labelled, resnet
from vedette.training.vision.atlas import pose, resample
from vedette.training.vision.classifier import Crops, draw_crops, labelled_crops, logits_of
from vedette.training.vision.command import METHODS
from vedette.training.vision.evaluation import score_followers
from vedette.training.vision.recipe import Recipe, settings_of
from vedette.training.vision.scoring import accuracy
from vedette.training.vision.teaching import Draw, train_alone, train_students

SEEDS = (0, 1, 2)


class Budget(NamedTuple):
    steps: int  # of `vedette train vision`, for the drones' teacher
    batch: int
    student_steps: int
    student_batch: int


GPU = Budget(command.GPU_STEPS, command.GPU_BATCH, 2000, 256)
CPU = Budget(command.STEPS, command.BATCH, 300, 64)


def speeds() -> Iterator[Measure]:
    """In torch, as floats, on one thread. Weights make no difference to this."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    models = resnet.make_teacher(NOTHING + 1).eval(), resnet.make_student(NOTHING + 1).eval()
    for count in (1, 16):
        given = torch.randn(count, 3, CROP_PX, CROP_PX)
        teacher_s, student_s = (min(_cpu_s(model, given) for _ in range(7)) for model in models)
        name = f"student's speed over its teacher's, {count} at a time"
        yield Measure.at_least(name, teacher_s / student_s, "times", 10)
    torch.set_num_threads(threads)


def _cpu_s(model: Any, given: Any) -> float:
    began_s = time.process_time()
    with torch.inference_mode():
        model(given)
    return time.process_time() - began_s


def compare(options: Options, items: list[labelled.Item]) -> Iterator[Measure]:
    """A GPU gets a far larger budget than a CPU."""
    folder, shots = options.out_dir / "vision", labelled.load(items, "train")
    budget = GPU if torch.cuda.is_available() else CPU
    yield Measure("each student's updates", budget.student_steps, "")
    yield Measure("each student's batch", budget.student_batch, "")
    run = Run(folder, 0, settings=settings_of(shots, budget.batch))
    recipe = Recipe(run, shots, budget.steps, budget.batch)
    tests = [item for item in items if item.split == "test"]
    yield from on_drones(recipe, budget, tests)
    yield from on_following(recipe, budget, tests)
    yield from on_cifar(folder / "cifar10", budget, options.data("cifar10/images.zip"))


def on_drones(recipe: Recipe, budget: Budget, tests: list[labelled.Item]) -> Iterator[Measure]:
    test = labelled_crops([s for split in labelled.SPLITS for s in labelled.load(tests, split)])
    teacher = accuracy(logits_of(recipe.teacher, test.squares), test.labels)
    shipped = accuracy(Net(SHIPPED, "classifier")(standardise(test.squares)), test.labels)
    yield Measure("drone crops: teacher", teacher, "%")
    yield Measure.at_most("teacher's lead over the shipped student", teacher - shipped, "points", 2)
    draw = partial(draw_crops, recipe.scenes, budget.student_batch)
    for method, models in _students(recipe.run, budget, recipe.teacher, draw).items():
        rights = [accuracy(logits_of(model, test.squares), test.labels) for model in models]
        yield from _over_seeds(f"drone crops: {method}", rights, "%")


def on_cifar(folder: Path, budget: Budget, archive: Path) -> Iterator[Measure]:
    run, (train, test) = Run(folder, 0), _cifar(archive)
    squares = torch.from_numpy(train.squares).permute(0, 3, 1, 2).float().to(run.device)
    draw = partial(_shifted, squares, torch.tensor(train.labels).to(run.device), budget)
    teacher = resnet.make_teacher(10, resnet.pretrained(resnet.TEACHER_WEIGHTS))
    train_alone(run, "teacher", budget.student_steps, teacher, teacher, 1e-3, draw)
    for name, models in ({"teacher": [teacher]} | _students(run, budget, teacher, draw)).items():
        said = [logits_of(model, test.squares) for model in models]
        for top in (1, 3, 5):
            rights = [accuracy(logits, test.labels, top) for logits in said]
            yield from _over_seeds(f"CIFAR-10: {name}, top {top}", rights, "%")


def on_following(recipe: Recipe, budget: Budget, tests: list[labelled.Item]) -> Iterator[Measure]:
    draw = partial(recipe.pairs.draw, budget.student_batch // 2)
    half = budget._replace(student_steps=budget.student_steps // 2)
    trained = _students(recipe.run, half, recipe.following_teacher, draw)
    followers = [Follower(_on_arrays(model)) for models in trained.values() for model in models]
    hits, apart_px = np.reshape(score_followers(tests, followers), (2, len(trained), len(SEEDS)))
    for at, method in enumerate(trained):
        yield from _over_seeds(f"follower, {method}: hits", 100 * hits[at], "%")
        yield from _over_seeds(f"follower, {method}: from the centre", apart_px[at], "px")


def _on_arrays(model: Any) -> Callable[[Any], Any]:
    model.cpu().requires_grad_(False)
    return lambda given: model(torch.from_numpy(given)).numpy()


def _students(taught: Run, budget: Budget, teacher: Any, draw: Draw) -> dict[str, list[Any]]:
    """For each method, a student from each seed, which does what the teacher does."""
    weights, follows = resnet.pretrained(resnet.STUDENT_WEIGHTS), hasattr(teacher, "neck")
    trained: dict[str, list[Any]] = {way: [] for way in (("none", "sikd") if follows else METHODS)}
    for seed in SEEDS:
        run = Run(taught.out_dir / f"seed-{seed}", seed)
        first = resnet.make_student(1 if follows else teacher.fc.out_features, weights)
        first = follower.Follower(first) if follows else first
        students = {method: copy.deepcopy(first) for method in trained}
        stage = "followers" if follows else "classifiers"
        train_students(run, stage, budget.student_steps, students, teacher, draw)
        for method, model in students.items():
            trained[method].append(model)
    return trained


def _over_seeds(name: str, values: Any, unit: str) -> Iterator[Measure]:
    yield Measure(name, float(np.mean(values)), unit)
    if len(values) > 1:
        yield Measure(f"{name}, standard deviation", float(np.std(values, ddof=1)), unit)


def _cifar(archive: Path) -> tuple[Crops, Crops]:
    """Every fifth picture is for the test."""
    with zipfile.ZipFile(archive) as held:
        names = sorted(name for name in held.namelist() if name.endswith(".jpg"))
        files = (np.frombuffer(held.read(name), np.uint8) for name in names)
        squares = np.array([cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files])
    labels = np.unique([Path(name).parent.name for name in names], return_inverse=True)[1]
    test = np.arange(len(names)) % 5 == 0
    return Crops(squares[~test], labels[~test]), Crops(squares[test], labels[test])


def _shifted(squares: Any, labels: Any, budget: Budget) -> tuple[Any, Any]:
    """Moved, scaled, turned and mirrored."""
    rows = torch.randint(len(labels), (budget.student_batch,), device=labels.device)
    dice = torch.rand(len(rows), 3, device=labels.device) - 0.5
    onto = pose((0.4 * dice[:, 0]).exp(), 6)
    moved = resample(squares[rows], CROP_PX / 2 + 8 * dice[:, 1:], onto, CROP_PX)
    return camera.standardise(moved), labels[rows]
