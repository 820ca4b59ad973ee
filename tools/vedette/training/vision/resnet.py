"""ResNets for crops of 32 pixels, with timm's names so that its ImageNet weights load."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from vedette.errors import InputError

TEACHER_WEIGHTS, STUDENT_WEIGHTS = "resnet50.a1_in1k", "resnet18.a1_in1k"
STUDENT_WIDTHS = (32, 64, 96, 128)
Weights = dict[str, Any]


class Block(nn.Module):
    def __init__(self, given: int, made: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        inner = made // 4
        shapes = [(given, made, 3, stride), (made, made, 3, 1)]
        if bottleneck:
            shapes = [(given, inner, 1, 1), (inner, inner, 3, stride), (inner, made, 1, 1)]
        self.depth = len(shapes)
        for at, (wide, out, size, step) in enumerate(shapes, 1):
            self.add_module(f"conv{at}", nn.Conv2d(wide, out, size, step, size // 2, bias=False))
            self.add_module(f"bn{at}", nn.BatchNorm2d(out))
        self.downsample = nn.Identity()
        if stride > 1 or given != made:
            shortcut = nn.Conv2d(given, made, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(made))

    def forward(self, given: Any) -> Any:
        x = given
        for at in range(1, self.depth + 1):
            x = getattr(self, f"bn{at}")(getattr(self, f"conv{at}")(x if at == 1 else x.relu_()))
        return (x + self.downsample(given)).relu_()


class ResNet(nn.Module):
    """Its four stages are 16, 8, 4 and 2 cells wide, in teacher and student alike.

    The teacher doubles its input, as its weights expect. The student leaves out the pooling.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.widths, self.large = widths, widths[0] > 64
        given = min(widths[0], 64)
        self.conv1, self.bn1 = nn.Conv2d(3, given, 7, 2, 3, bias=False), nn.BatchNorm2d(given)
        for stage, (made, depth) in enumerate(zip(widths, depths, strict=True), 1):
            first = Block(given, made, min(stage, 2), self.large)
            rest = (Block(made, made, 1, self.large) for _ in range(depth - 1))
            self.add_module(f"layer{stage}", nn.Sequential(first, *rest))
            given = made
        self.fc = nn.Linear(given, classes)

    def stages(self, x: Any) -> list[Any]:
        if self.large:
            x = functional.interpolate(x, scale_factor=2, mode="bilinear")
        x = self.bn1(self.conv1(x)).relu_()
        x = functional.max_pool2d(x, 3, 2, 1) if self.large else x
        return [x := layer(x) for layer in (self.layer1, self.layer2, self.layer3, self.layer4)]

    def answer(self, stages: list[Any]) -> Any:
        return self.fc(stages[-1].mean(dim=(2, 3)))

    def forward(self, x: Any) -> Any:
        return self.answer(self.stages(x))


def make_teacher(classes: int, weights: Weights | None = None) -> ResNet:
    model = ResNet((256, 512, 1024, 2048), (3, 4, 6, 3), classes)
    if weights:
        model.load_state_dict(weights | model.fc.state_dict(prefix="fc."))
    return model


def make_student(classes: int, weights: Weights | None = None) -> ResNet:
    """ResNet-18's first block of each stage, with the channels that it leans on most."""
    model = ResNet(STUDENT_WIDTHS, (1, 1, 1, 1), classes)
    if not weights:
        return model
    state = model.state_dict()

    def strongest(norm: str) -> Any:
        return weights[f"{norm}.weight"].abs().topk(len(state[f"{norm}.weight"])).indices

    def take(convolution: str, norm: str, given: Any, made: Any) -> None:
        state[f"{convolution}.weight"] = weights[f"{convolution}.weight"][made][:, given]
        for part in ("weight", "bias"):
            state[f"{norm}.{part}"] = weights[f"{norm}.{part}"][made]

    given = strongest("bn1")
    take("conv1", "bn1", torch.arange(3), given)
    for stage in range(1, 5):
        at = f"layer{stage}.0"
        inner, made = strongest(f"{at}.bn1"), given if stage == 1 else strongest(f"{at}.bn2")
        take(f"{at}.conv1", f"{at}.bn1", given, inner)
        take(f"{at}.conv2", f"{at}.bn2", inner, made)
        if stage > 1:
            take(f"{at}.downsample.0", f"{at}.downsample.1", given, made)
        given = made
    model.load_state_dict(state)
    return model


def pretrained(name: str, folder: Path | None = None) -> Weights:
    """From Hugging Face, or from `folder`/NAME.safetensors on a machine with no network."""
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    place = f"{folder}/{name}.safetensors" if folder else f"timm/{name}"
    try:
        weights: Weights = load_file(
            place if folder else hf_hub_download(place, "model.safetensors")
        )
    except (OSError, SafetensorError) as error:
        advice = f"save timm's model.safetensors as {name}.safetensors in a --weights folder"
        raise InputError(f"{place}: cannot be had ({type(error).__name__}); {advice}") from None
    if "conv1.weight" not in weights or ("layer1.0.conv3.weight" in weights) != ("50" in name):
        raise InputError(f"{place}: these are not the weights of {name}")
    return weights
