"""`vedette train vision`."""

import shlex
from pathlib import Path

import click

from vedette.errors import InputError
from vedette.training.options import require, training_options

STEPS = 6000
METHODS = ("none", "kd", "dkd", "at", "irg", "sikd")
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("vision")
@click.option(
    "--data",
    "folders",
    type=_FOLDER,
    multiple=True,
    required=True,
    help="A folder of stills with a boxes.csv, or of videos, each beside its table. Repeatable.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="sikd",
    show_default=True,
    help="How the students learn from ResNet-50.",
)
@click.option(
    "--weights",
    "weights_dir",
    type=_FOLDER,
    help="Holds resnet50.a1_in1k.safetensors and resnet18.a1_in1k.safetensors. "
    "Without it, timm's are fetched from Hugging Face.",
)
@training_options(STEPS)
def command(
    folders: tuple[Path, ...],
    method: str,
    weights_dir: Path | None,
    out_dir: Path,
    steps: int,
    seed: int,
    device: str,
) -> None:
    """Train a camera's models. --steps are the classifier's; the other stages scale with it."""
    require("torch", "onnx", "huggingface_hub", "safetensors")
    from vedette.training.run import Run
    from vedette.training.vision import cards, labelled
    from vedette.training.vision.recipe import Recipe

    items = labelled.find_items(folders)
    shots = labelled.load(items, "train")
    if not any(0 in shot.classes for shot in shots):
        named = ", ".join(map(str, folders))
        raise InputError(f"{named}: no drone is labelled in the clips that are split off to train")
    with Run(out_dir, seed, device, {"data": labelled.fingerprint(shots)}) as run:
        run.say(f"{len(shots):,} pictures from {len({shot.clip for shot in shots}):,} clips")
        recipe = Recipe(run, shots, steps, weights_dir)
        student = recipe.write(method)
    if run.leads:
        data = [word for folder in folders for word in ("--data", folder.name)]
        chosen = ["--method", method, "--steps", str(steps), "--seed", str(seed), "--out", "DIR"]
        line = shlex.join(["vedette", "train", "vision", *data, *chosen])
        for name, value in cards.write_cards(recipe, student, items, folders, method, line).items():
            click.echo(f"{name}: {value}")
        click.echo(f"Set a camera's seeing.model to {out_dir}")
