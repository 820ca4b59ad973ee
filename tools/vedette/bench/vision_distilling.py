"""SIKD against no distillation and four baselines, on drones, on CIFAR-10, and for the follower.

Within a comparison every student has the same pool of inputs, the same updates and the same
starting weights for a seed. Checkpoints go to `--out`, so a bench that is stopped resumes.
"""

import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from vedette.bench.harness import Measure, Options
from vedette.sensor_ingest.vision.finder import SHIPPED, Net
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.pixels import CROP_PX, NOTHING, standardise
from vedette.training.run import Run
from vedette.training.vision import classifier, follower, labelled, resnet
from vedette.training.vision.classifier import Crops
from vedette.training.vision.command import METHODS, STEPS
from vedette.training.vision.distil import Lessons
from vedette.training.vision.evaluation import score_followers
from vedette.training.vision.recipe import Recipe
from vedette.training.vision.scoring import accuracy

SEEDS, TOPS = (0, 1, 2), (1, 3, 5)
STUDENT_STEPS, FOLLOWER_STEPS, CIFAR_TEACHER_STEPS = 300, 200, 300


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
    folder, shots = options.out_dir / "vision", labelled.load(items, "train")
    run = Run(folder, 0, "cpu", {"data": labelled.fingerprint(shots)})
    recipe = Recipe(run, shots, STEPS)
    yield from on_drones(recipe, items)
    yield from on_following(recipe, items)
    yield from on_cifar(folder / "cifar10", options.data("cifar10/images.zip"))


def on_drones(recipe: Recipe, items: list[labelled.Item]) -> Iterator[Measure]:
    test = recipe.sightings_in(labelled.load(items, "test")).plain()
    teacher = accuracy(classifier.logits_of(recipe.run, recipe.teacher, test.squares), test.labels)
    shipped = accuracy(Net(SHIPPED, "classifier")(standardise(test.squares)), test.labels)
    yield Measure("drone crops: teacher", teacher, "%")
    yield Measure.at_most("teacher's lead over the shipped student", teacher - shipped, "points", 2)
    yield from _students("drone crops", recipe.run.out_dir, *recipe.pool, test)


def on_cifar(folder: Path, archive: Path) -> Iterator[Measure]:
    train, test = _cifar(archive)
    run = Run(folder, 0, "cpu")
    teacher = resnet.make_teacher(10, resnet.pretrained(resnet.TEACHER_WEIGHTS))
    classifier.train_teacher(run, "teacher", CIFAR_TEACHER_STEPS, teacher, partial(_shifted, train))
    said = classifier.logits_of(run, teacher, test.squares)
    for top in TOPS:
        yield Measure(f"CIFAR-10: teacher, top {top}", accuracy(said, test.labels, top), "%")
    pool = _shifted(train, np.random.default_rng(0), len(train.labels))
    lessons = classifier.lessons_of(run, teacher, pool.squares)
    yield from _students("CIFAR-10", folder, pool, lessons, test, TOPS)


def on_following(recipe: Recipe, items: list[labelled.Item]) -> Iterator[Measure]:
    methods, followers = ("none", "sikd"), list[Follower | None]()
    for method in methods:
        for seed in SEEDS:
            run = Run(recipe.run.out_dir / f"seed-{seed}", seed, "cpu")
            model = follower.Follower(resnet.make_student(1, recipe.student_weights))
            stage = f"follower-{method}"
            follower.train_follower(run, stage, FOLLOWER_STEPS, model, method, *recipe.pairs)
            followers.append(Follower(_on_arrays(model)))
    scores = score_followers([item for item in items if item.split == "test"], followers)
    hits, apart_px = np.reshape(scores, (2, len(methods), len(SEEDS)))
    for at, method in enumerate(methods):
        yield from _over_seeds(f"follower, {method}: hits", 100 * hits[at], "%")
        yield from _over_seeds(f"follower, {method}: from the centre", apart_px[at], "px")


def _on_arrays(model: Any) -> Callable[[Any], Any]:
    return lambda given: torch.no_grad()(model)(torch.from_numpy(given)).numpy()


def _students(
    name: str, folder: Path, pool: Crops, lessons: Lessons, test: Crops, tops: Sequence[int] = (1,)
) -> Iterator[Measure]:
    weights = resnet.pretrained(resnet.STUDENT_WEIGHTS)
    for method in METHODS:
        said = []
        for seed in SEEDS:
            run = Run(folder / f"seed-{seed}", seed, "cpu")
            model = resnet.make_student(lessons.logits.shape[1], weights)
            classifier.train_student(run, method, STUDENT_STEPS, model, method, pool, lessons)
            said.append(classifier.logits_of(run, model, test.squares))
        for top in tops:
            rights = [accuracy(logits, test.labels, top) for logits in said]
            yield from _over_seeds(f"{name}: {method}, top {top}", rights, "%")


def _over_seeds(name: str, values: Any, unit: str) -> Iterator[Measure]:
    yield Measure(name, float(np.mean(values)), unit)
    yield Measure(f"{name}, standard deviation over seeds", float(np.std(values, ddof=1)), unit)


def _cifar(archive: Path) -> tuple[Crops, Crops]:
    """Every fifth picture is for the test."""
    with zipfile.ZipFile(archive) as held:
        names = sorted(name for name in held.namelist() if name.endswith(".jpg"))
        files = (np.frombuffer(held.read(name), np.uint8) for name in names)
        squares = np.array([cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files])
    labels = np.unique([Path(name).parent.name for name in names], return_inverse=True)[1]
    test = np.arange(len(names)) % 5 == 0
    return Crops(squares[~test], labels[~test]), Crops(squares[test], labels[test])


def _shifted(crops: Crops, rng: np.random.Generator, count: int) -> Crops:
    rows = rng.choice(len(crops.labels), count, replace=False)
    padded = np.pad(crops.squares[rows], ((0, 0), (3, 3), (3, 3), (0, 0)), "reflect")
    moves = zip(padded, *rng.integers(7, size=(2, count)), rng.choice((1, -1), count), strict=True)
    squares = [each[y : y + CROP_PX, x : x + CROP_PX][:, ::way] for each, x, y, way in moves]
    return Crops(np.stack(squares), crops.labels[rows])
