"""The stages of `vedette train vision`. Each trains, or resumes, when it is first asked for."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from vedette.sensor_ingest.vision.finder import Net
from vedette.sensor_ingest.vision.pixels import NOTHING, standardise
from vedette.sensor_ingest.vision.proposer import Proposer
from vedette.training.run import Run
from vedette.training.vision import classifier, follower, proposer, resnet
from vedette.training.vision.distil import Lessons
from vedette.training.vision.exporting import export
from vedette.training.vision.labelled import Shot
from vedette.training.vision.sightings import Sightings

# For each update of the classifier.
BUDGET = {"proposer": 8 / 3, "teacher": 0.15, "follower": 0.1, "pool": 2, "pairs": 0.4}
MOST = {"pool": 40_000, "pairs": 10_000}  # a crop's lessons take 30 kB


class Recipe:
    def __init__(
        self, run: Run, shots: Sequence[Shot], steps: int, weights_dir: Path | None = None
    ) -> None:
        self.run, self._shots, self._steps = run, shots, steps
        self.teacher_weights = resnet.pretrained(resnet.TEACHER_WEIGHTS, weights_dir)
        self.student_weights = resnet.pretrained(resnet.STUDENT_WEIGHTS, weights_dir)

    def _count(self, what: str, least: int = 1) -> int:
        return int(np.clip(round(BUDGET[what] * self._steps), least, MOST.get(what)))

    def _rng(self, purpose: int) -> np.random.Generator:
        """Also seeds new weights, so that they do not depend on what was resumed."""
        torch.manual_seed(self.run.seed + purpose)
        return np.random.default_rng([self.run.seed, purpose])

    def _export_proposer(self, folder: Path) -> Path:
        rng, patches = self._rng(0), proposer.Patches(self._shots)
        model = proposer.train_proposer(self.run, patches, self._count("proposer"))
        typical = np.concatenate([patches.batch(rng)[0] for _ in range(8)])
        return export(model, "proposer", folder, typical)

    @cached_property
    def _proposer(self) -> tuple[Proposer, bytes]:
        with TemporaryDirectory() as own:  # every process needs it, and one writes to --out
            content = self._export_proposer(Path(own)).read_bytes()
            return Proposer(Net(Path(own), "proposer")), content

    def sightings_in(self, shots: Sequence[Shot]) -> Sightings:
        return Sightings(shots, self._proposer[0])

    @cached_property
    def sightings(self) -> Sightings:
        return self.sightings_in(self._shots)

    @cached_property
    def teacher(self) -> resnet.ResNet:
        draw = self.sightings.draw
        self._rng(1)
        model = resnet.make_teacher(NOTHING + 1, self.teacher_weights)
        classifier.train_teacher(self.run, "teacher", self._count("teacher"), model, draw)
        return model

    @cached_property
    def _crops(self) -> classifier.Crops:
        return self.sightings.draw(self._rng(2), self._count("pool", 64))

    @cached_property
    def pool(self) -> tuple[classifier.Crops, Lessons]:
        crops, teacher = self._crops, self.teacher
        self.run.say(f"the teacher looks at {len(crops.labels):,} crops")
        return crops, classifier.lessons_of(self.run, teacher, crops.squares)

    @cached_property
    def _pairs(self) -> follower.Pairs:
        return follower.draw_pairs(self._rng(3), self._shots, self._count("pairs", 32))

    @cached_property
    def pairs(self) -> tuple[follower.Pairs, Lessons]:
        pairs = self._pairs
        lessons = classifier.lessons_of(self.run, self.teacher, pairs.squares)
        self._rng(4)
        steps = max(1, self._count("follower") // 3)
        return pairs, follower.teach_following(self.run, steps, pairs, lessons)

    def classifier(self, method: str) -> resnet.ResNet:
        crops, draw = self._crops, self.sightings.draw_widely
        lessons = Lessons.blank(len(crops.squares)) if method == "none" else self.pool[1]
        self._rng(5)
        model = resnet.make_student(NOTHING + 1, self.student_weights)
        stage = f"classifier-{method}"
        classifier.train_student(self.run, stage, self._steps, model, method, crops, lessons, draw)
        return model

    def write(self, method: str) -> resnet.ResNet:
        """Trains what the method needs, and writes the three models. Gives the classifier."""
        student, pairs = self.classifier(method), self._pairs
        lessons = Lessons.blank(len(pairs.squares)) if method == "none" else self.pairs[1]
        self._rng(6)
        tracking, stage = follower.Follower(copy.deepcopy(student)), f"follower-{method}"
        steps = self._count("follower")
        follower.train_follower(self.run, stage, steps, tracking, method, pairs, lessons)
        if self.run.leads:
            folder = self.run.out_dir
            (folder / "proposer.onnx").write_bytes(self._proposer[1])
            export(student, "classifier", folder, standardise(self._crops.squares[:512]))
            export(tracking, "follower", folder, standardise(pairs.squares[:512]))
        return student
