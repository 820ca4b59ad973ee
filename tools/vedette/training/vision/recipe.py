"""The stages of `vedette train vision`. Each trains, or resumes, when it is first asked for."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from vedette.sensor_ingest.vision.finder import MODEL_VERSION
from vedette.sensor_ingest.vision.pixels import NOTHING
from vedette.training.export import export_onnx
from vedette.training.run import Run
from vedette.training.vision import proposer, resnet
from vedette.training.vision.classifier import draw_crops
from vedette.training.vision.follower import Follower, Pairs
from vedette.training.vision.labelled import Shot, fingerprint
from vedette.training.vision.scenes import Scenes
from vedette.training.vision.teaching import train_alone, train_students

# Each stage's updates and batch, as shares of the classifier's.
STAGES: dict[str, tuple[float, float]] = {
    "scout": (0.4, 0.25),
    "teacher": (0.4, 1),
    "classifier": (1, 1),
    "proposer": (2.6, 0.25),
    "follower-teacher": (0.06, 0.25),
    "follower": (0.3, 0.25),
    "polish": (0.4, 1),
}
MOST_FIGURES, POLISH_HARSH = 24_000, 0.35
# ResNet-50 is too slow for a CPU. There it sees only one in so many of the classifier's crops, and
# the other stages that run it are shorter by as much.
CPU_THRIFT, THRIFTY = 6, ("teacher", "follower-teacher", "follower")


def settings_of(shots: Sequence[Shot], batch: int) -> dict[str, int]:
    """What a checkpoint must share with the run that resumes it."""
    return {"data": fingerprint(shots), "batch": batch}


class Recipe:
    def __init__(
        self, run: Run, shots: Sequence[Shot], steps: int, batch: int, weights: Path | None = None
    ) -> None:
        self.run, self._steps, self._batch = run, steps, batch
        self._thrift = CPU_THRIFT if run.device.type == "cpu" else 1
        self._teacher_weights = resnet.pretrained(resnet.TEACHER_WEIGHTS, weights)
        self.student_weights = resnet.pretrained(resnet.STUDENT_WEIGHTS, weights)
        figures = min(1 + steps * batch // 24, MOST_FIGURES)
        self._scenes = Scenes(shots, figures, run.seed, run.device)
        self.pairs = Pairs(self._scenes)

    def _begin(self, stage: str) -> tuple[int, int]:
        """Its updates and batch. Also seeds new weights, whatever was resumed before."""
        torch.manual_seed(self.run.seed + list(STAGES).index(stage))
        steps, batch = STAGES[stage]
        steps /= self._thrift if stage in THRIFTY else 1
        return max(1, round(steps * self._steps)), max(2, round(batch * self._batch))

    @cached_property
    def _scout(self) -> proposer.Proposer:
        """A young proposer, whose false alarms become hard examples for every later stage."""
        steps, batch = self._begin("scout")
        proposer.train_proposer(
            self.run, "scout", steps, batch, model := proposer.Proposer(), self._scenes
        )
        self._begin("scout")
        rounds = min(1 + steps // 8, 60_000 // (4 * batch))
        self._scenes.learn_from(*proposer.alarms(self.run, model, self._scenes, rounds, 4 * batch))
        return model

    @property
    def scenes(self) -> Scenes:
        _ = self._scout
        return self._scenes

    def proposer(self) -> proposer.Proposer:
        model, (steps, batch) = copy.deepcopy(self._scout), self._begin("proposer")
        proposer.train_proposer(self.run, "proposer", steps, batch, model, self.scenes)
        return model

    @cached_property
    def teacher(self) -> resnet.ResNet:
        scenes, (steps, batch) = self.scenes, self._begin("teacher")
        model = resnet.make_teacher(NOTHING + 1, self._teacher_weights)
        draw = partial(draw_crops, scenes, batch)
        train_alone(self.run, "teacher", steps, model, model, 1e-3, draw)
        return model

    def classifier(self, method: str) -> resnet.ResNet:
        teacher, (steps, batch) = self.teacher, self._begin("classifier")
        model = resnet.make_student(NOTHING + 1, self.student_weights)
        draw = partial(draw_crops, self.scenes, batch)
        stage = f"classifier-{method}"
        train_students(self.run, stage, steps, {method: model}, teacher, draw, self._thrift)
        # It ends alone, on crops that are more like a camera's own.
        steps, batch = self._begin("polish")
        draw = partial(draw_crops, self.scenes, batch, POLISH_HARSH)
        train_alone(self.run, f"polish-{method}", steps, model, model, 1.5e-3, draw)
        return model

    @cached_property
    def following_teacher(self) -> Follower:
        teacher, (steps, batch) = self.teacher, self._begin("follower-teacher")
        model, draw = Follower(teacher), partial(self.pairs.draw, batch)
        train_alone(self.run, "follower-teacher", steps, model, model.neck, 1e-2, draw)
        return model

    def follower(self, method: str, backbone: resnet.ResNet) -> Follower:
        teacher, (steps, batch) = self.following_teacher, self._begin("follower")
        model = Follower(copy.deepcopy(backbone)).requires_grad_()
        draw = partial(self.pairs.draw, batch)
        train_students(self.run, f"follower-{method}", steps, {method: model}, teacher, draw)
        return model

    def write(self, method: str) -> resnet.ResNet:
        """Trains everything, and writes the three models. Gives the classifier."""
        naming, marking = self.classifier(method), self.proposer()
        following, count = self.follower(method, naming), min(self._steps * self._batch, 512)
        if self.run.leads:
            torch.manual_seed(self.run.seed)
            self._export(marking, "proposer", proposer.draw_patches(self.scenes, count)[0].byte())
            self._export(naming, "classifier", draw_crops(self.scenes, count)[0])
            self._export(following, "follower", self.pairs.draw(count)[0])
        return naming

    def _export(self, model: Any, role: str, typical: Any) -> None:
        """In the form that a node checks. `typical` input sets each int8 activation's range."""
        typical = typical.cpu().contiguous()
        export_onnx(
            model,
            typical[:1],
            self.run.out_dir / f"{role}.onnx",
            input_name="input",
            output_names=["output"],
            free_axes={0: "batch"} | ({1: "height", 2: "width"} if role == "proposer" else {}),
            metadata={"vedette": role, "version": MODEL_VERSION},
            calibration=[part.numpy() for part in typical.split(32)],
        )
