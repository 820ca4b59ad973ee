"""`vedette train sound`."""

import shlex
import zlib
from fnmatch import fnmatch
from pathlib import Path

import click

from vedette.errors import InputError
from vedette.training.options import require, training_options

ABOUT = (
    "Takes a second of one microphone's or beam's spectrogram (30 frames of 480 bins, to 7.5 kHz), "
    "and gives the logits of other and drone. Its convolutions are int8."
)
SYNTHESISED = (
    "Synthesised by vedette: seven builds of multirotor, and insects, saws, engines, traffic, "
    "motors, fans, tools, helicopters, aeroplanes, sirens, horns, music, bells, voices, birds, "
    "wind, rain and bangs."
)
LIMITS = (
    "Scores are for one microphone at the default threshold, on recordings that did not train it. "
    "A drone's second is heard if most of its scans say so; another is called a drone if any does.",
    "It knows electric multirotors. A fixed-wing, single-rotor or petrol drone may pass for an "
    "aeroplane, a helicopter or a saw.",
    "Several like motors or horns at nearly one pitch, and wind that howls, may be called a drone.",
    "A far louder sound at the microphone can hide a drone.",
    "The recordings give no distances, so the scores say nothing of range.",
)


@click.command("sound")
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@training_options(steps=20_000)
@click.option(
    "--only",
    metavar="PATTERN",
    default="*",
    help="Train only on files with such names, as in 'yard_*'. The rest are scored.",
)
@click.option(
    "--sounds",
    type=click.IntRange(10, 200_000),
    default=30_000,
    show_default=True,
    help="The stock from which examples are mixed; 1,000 take 41 MB.",
)
@click.option(
    "--batch",
    type=click.IntRange(2, 8192),
    default=48,
    show_default=True,
    help="Examples in an update. A GPU needs several hundred to be kept busy.",
)
@click.option(
    "--width",
    type=click.IntRange(1, 4),
    default=1,
    show_default=True,
    help="The network's size. 2 takes several times the work, to train and to run.",
)
@click.option(
    "--teacher-steps",
    type=click.IntRange(0),
    default=0,
    help="First train a network twice as wide for this long, and distil it by SIKD.",
)
@click.option("--credit", default="", help="Who made the recordings, and their licence.")
def command(
    folder: Path | None,
    out_dir: Path,
    steps: int,
    seed: int,
    device: str,
    only: str,
    sounds: int,
    batch: int,
    width: int,
    teacher_steps: int,
    credit: str,
) -> None:
    """Train the classifier that tells a drone by its sound, and write sound.onnx and its card.

    It learns from synthesised sound, and from FOLDER: recordings in `drone` and `other`, or listed
    in labels.csv. One recording in six is kept back to score it.
    """
    require("torch", "onnx")
    import numpy as np

    from vedette.sensor_ingest.sound.classifier import Classifier
    from vedette.training.card import write_card
    from vedette.training.run import Run
    from vedette.training.sound.examples import Examples
    from vedette.training.sound.labelled import read_clips, split
    from vedette.training.sound.scoring import score
    from vedette.training.sound.train import export, fit
    from vedette.training.sound.upgrade import upgrade

    clips = read_clips(folder) if folder else []
    taught, _ = split([clip for clip in clips if fnmatch(clip.path.name, only)])
    if clips and not taught:
        raise InputError(f"{folder}: no file's name matches --only {only}")
    heard = {clip.recording for clip in taught}
    held = [clip for clip in clips if clip.recording not in heard]
    for clip in held:
        clip.samples()  # a bad file should show now, and not after the training
    drones = [clip.samples() for clip in taught if clip.label == "drone"]
    others = [clip.samples() for clip in taught if clip.label != "drone"]
    digest = zlib.crc32(
        repr([[zlib.crc32(c.data) for c in side] for side in (drones, others)]).encode()
    )
    settings = {"sounds": sounds, "batch": batch, "width": width, "teacher-steps": teacher_steps}

    with Run(out_dir, seed, device, settings | {"recordings": f"{digest:08x}"}, upgrade) as run:
        run.say(f"{len(drones)} drone clips and {len(others)} others; making {sounds:,} sounds")
        examples = Examples([seed, run.rank], drones, others, sounds, run.device)
        teacher = None
        if teacher_steps:
            teacher = fit(run, examples, "teacher", teacher_steps, batch, 2 * width)
        network = fit(run, examples, "student", steps, batch, width, teacher)
    if not run.leads:
        return
    typical, _ = examples.batch(np.random.default_rng(seed), 256, (steps - 1) * batch)
    export(network, typical, path := out_dir / "sound.onnx")
    scores = {}
    for (label, source), called in score(Classifier(path), held, lambda c: c.source).items():
        what = "drone seconds heard" if label == "drone" else "other seconds called a drone"
        scores[f"{what}, {source or 'kept back'}"] = f"{called.mean():.1%} of {len(called):,}"
    words = ["vedette", "train", "sound", *["FOLDER"] * bool(folder), "--out", "DIR"]
    given = {"only": only, "steps": steps, **settings, "seed": seed}
    words += [f"--{name}={value}" for name, value in given.items()]
    recorded = f"{len(drones)} recorded clips of drones and {len(others)} of other sounds. {credit}"
    card = write_card(
        path,
        title="The sound classifier",
        about=ABOUT,
        data=[SYNTHESISED, *[recorded.strip()] * bool(taught)],
        command=shlex.join(words),
        scores=scores or {"none": "no recording was kept back"},
        limits=LIMITS,
    )
    for name, value in scores.items():
        click.echo(f"{name}: {value}")
    click.echo(f"See {card}, and name {path} in a sensor's hearing.model")
