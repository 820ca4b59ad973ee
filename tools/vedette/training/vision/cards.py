"""Scores a run's models on the test clips, and writes their cards."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vedette.sensor_ingest.vision.finder import Net
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.pixels import standardise
from vedette.training.card import write_card
from vedette.training.vision.classifier import logits_of
from vedette.training.vision.evaluation import score_detector, score_followers
from vedette.training.vision.labelled import SPLITS, Item, load
from vedette.training.vision.recipe import Recipe
from vedette.training.vision.resnet import ResNet
from vedette.training.vision.scoring import accuracy

PRETRAINED = "Starting weights: timm's resnet18.a1_in1k, and resnet50.a1_in1k for the teacher "
PRETRAINED += "(Ross Wightman, Apache 2.0, trained on ImageNet-1k)."
FIGURES = "Drones, birds and aircraft that training draws itself."
LIMITS = (
    "It knows only the drones, cameras and skies of its data. Test it on your own site.",
    "A thing of a few pixels, or in front of trees or buildings, is often missed or misnamed.",
    "The split is by clip, so test clips may share a day, a place and a drone with training.",
)


def write_cards(
    recipe: Recipe,
    student: ResNet,
    items: Sequence[Item],
    folders: Sequence[Path],
    method: str,
    command: str,
) -> dict[str, str]:
    """Gives all the scores."""
    folder, tests = recipe.run.out_dir, [item for item in items if item.split == "test"]
    whole = _whole_path(tests, folder) or {"scores": "none: no clip is split off to test"}
    naming, following = {}, {}
    shots = load(tests, "test")
    if any(len(shot.boxes) for shot in shots):
        squares, labels = recipe.sightings_in(shots).plain()
        said: dict[str, Any] = {
            "teacher": logits_of(recipe.run, recipe.teacher, squares),
            "student": logits_of(recipe.run, student, squares),
            "int8 student": Net(folder, "classifier")(standardise(squares)),
        }
        for name, logits in said.items():
            naming[f"{name}, {len(labels):,} test crops"] = f"{accuracy(logits, labels):.1f}% right"
    [hits], [apart_px] = score_followers(tests, [Follower(Net(folder, "follower"))])
    if not np.isnan(hits):
        following["left alone for 1 s"] = f"{hits:.1%} hits, {apart_px:.1f} px from the centre"
    taught = "with no teacher" if method == "none" else f"from ResNet-50 by {method.upper()}"
    about = {
        "proposer": ("Marks whatever flies in one visible or thermal picture.", whole),
        "classifier": (
            f"Names a crop: drone, bird, aircraft or nothing. A slim ResNet-10, trained {taught}.",
            naming | whole,
        ),
        "follower": (
            f"Finds an object again in a later frame. The same backbone, trained {taught}.",
            following,
        ),
    }
    clips = [f"{len({i.clip for i in items if i.split == s}):,} {s}" for s in SPLITS]
    data = [f"Clips: {', '.join(clips)}.", *dict.fromkeys(c for f in folders for c in _credit(f))]
    for role, (text, scores) in about.items():
        write_card(
            folder / f"{role}.onnx",
            title=f"The {role}",
            about=f"{text} int8 ONNX.",
            data=data + [FIGURES, PRETRAINED] * (role != "proposer"),
            command=command,
            scores=scores,
            limits=LIMITS,
        )
    return whole | naming | following


def _whole_path(tests: list[Item], folder: Path) -> dict[str, str]:
    scores = {}
    for name, moves in (("videos", True), ("stills", False)):
        if chosen := [item for item in tests if item.moves == moves]:
            tally = score_detector(chosen, folder).total()
            scores[f"the three models together, drones in {len(chosen):,} test {name}"] = (
                f"F1 {tally.f1:.3f}, precision {tally.precision:.3f}, recall {tally.recall:.3f}"
            )
    return scores


def _credit(folder: Path) -> list[str]:
    """The `Credit:` lines of the folder's SOURCE.md."""
    path = folder / "SOURCE.md"
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    lines = [line.lstrip("-* ") for line in text.splitlines()]
    credit = [line for line in lines if line.casefold().startswith("credit:")]
    return credit or [f"The folder {folder.name}, which gives no credit in a SOURCE.md."]
