"""A folder of labelled sound: `labels.csv`, or else the folders `drone` and `other`."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy.signal import resample_poly

from vedette.errors import InputError
from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.tables.cells import Words
from vedette.tables.reader import read_table

RATE_HZ = 16_000  # all training and scoring is at this rate
LABELS = ("other", "drone")
SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff")
COLUMNS = ("file", "label", "recording", "source")
HELD_OUT = 6  # one recording in this many


class Clip(NamedTuple):
    path: Path
    label: str
    recording: str  # pieces of one recording stay on one side of a split
    source: str  # scores are given for each

    def samples(self) -> Samples:
        """Its first channel, at the rate that training uses."""
        with SoundFile(self.path) as file:
            blocks = [block[:, 0].copy() for block in file.blocks()]
        for note in file.notes:
            click.echo(f"{self.path}: {note}", err=True)
        if sum(map(len, blocks)) < file.rate_hz / 10:
            raise InputError(f"{self.path}: too short; a clip needs a tenth of a second of sound")
        return np.asarray(resample_poly(np.concatenate(blocks), RATE_HZ, file.rate_hz), np.float32)


def read_clips(folder: Path) -> list[Clip]:
    inside = {path.name.casefold(): path for path in folder.iterdir()}
    if "labels.csv" in inside:
        clips = _listed(inside["labels.csv"])
    else:
        clips = [
            Clip(path, label, f"{label}/{path.relative_to(inside[label]).parts[0]}", "")
            for label in LABELS
            if label in inside
            for path in inside[label].rglob("[!.]*")
            if path.suffix.lower() in SUFFIXES
        ]
    if not clips:
        raise InputError(
            f"{folder}: no labelled sound; put files in folders named drone and other, "
            "or list them in labels.csv with the columns file and label"
        )
    return sorted(clips)


def split(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """To train on, and to score on."""
    held: set[str] = set()
    for label in LABELS:
        names = sorted({clip.recording for clip in clips if clip.label == label})
        held.update(names[1::HELD_OUT])
    return [c for c in clips if c.recording not in held], [c for c in clips if c.recording in held]


def _listed(path: Path) -> list[Clip]:
    table = read_table(path, dict.fromkeys(COLUMNS, Words), COLUMNS[:2])
    if faults := table.tally().describe() if table.tally().rejected else []:
        raise InputError("\n".join(faults))
    cells = {name: np.array(table.words(name))[codes] for name, codes in table.columns.items()}
    clips: dict[Path, Clip] = {}
    for row, line in enumerate(table.lines):
        name, label, recording, source = (str(cells[c][row]) if c in cells else "" for c in COLUMNS)
        file = path.parent / name.replace("\\", "/")
        if label.casefold() not in LABELS:
            raise InputError(f"{path}: line {line}: label must be drone or other: {label[:40]!r}")
        if not file.is_file():
            raise InputError(f"{path}: line {line}: no such file: {name[:200]!r}")
        clip = Clip(file, label.casefold(), recording or name, source)
        if clips.setdefault(file, clip).label != clip.label:
            raise InputError(f"{path}: line {line}: {name[:200]!r} is listed as drone and as other")
    return list(clips.values())
