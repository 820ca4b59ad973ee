"""Reads folders of labelled pictures and videos, and splits them by clip.

A folder holds stills with `boxes.csv` (image, label, x, y, w, h), or videos, each beside a table
of its own name (frame, label, x, y, w, h), or both. `images.csv` or `clips.csv` may give each
still's `clip`, and each clip's `split`.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from vedette.arrays import Array, Ints
from vedette.errors import InputError
from vedette.sensor_ingest.vision.labels import class_index
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.sensor_ingest.vision.video import open_recording
from vedette.tables.cells import Numbers, Words
from vedette.tables.reader import read_table

STILLS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
VIDEOS = (".mp4", ".mkv", ".avi", ".mov", ".webm")
SPLITS = ("train", "validation", "test")
MAX_BYTES = 8 * 2**30
EVERY_FRAMES = 10  # neighbouring frames teach little more than one


class Marks(NamedTuple):
    boxes: Array  # centre x, centre y, width, height
    classes: Ints


NO_MARKS = Marks(np.zeros((0, 4)), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Item:
    """A still, which is its frame 0, or a video."""

    path: Path
    clip: str
    split: str
    marks: dict[int, Marks]

    @property
    def moves(self) -> bool:
        return self.path.suffix.lower() in VIDEOS

    def frames(self, every: int = 1) -> Iterator[tuple[Picture, Marks]]:
        if not self.moves:
            if (picture := cv2.imread(str(self.path), cv2.IMREAD_COLOR_RGB)) is None:
                raise InputError(f"{self.path}: not a picture that can be read")
            yield picture, self.marks.get(0, NO_MARKS)
            return
        with open_recording(self.path) as video:
            for index, frame in enumerate(video.frames()):
                if index % every == 0:
                    yield video.picture(frame), self.marks.get(index, NO_MARKS)


class Shot(NamedTuple):
    picture: Picture
    boxes: Array
    classes: Ints
    clip: str
    moves: bool  # the shots beside it in a list are its neighbours in time


def split_of(clip: str) -> str:
    """By name alone, so that a clip's stills and video agree: 70%, 10% and 20%.

    Clips that are numbered in a row often show one flight, so they stay together in threes.
    """
    numbered = re.search(r"\d{1,9}$", clip)
    place = (int(numbered[0]) // 3 if numbered else zlib.crc32(clip.casefold().encode())) % 10
    return "test" if place in (2, 7) else "validation" if place == 4 else "train"


def find_items(folders: Sequence[Path]) -> list[Item]:
    found: list[tuple[Path, str, dict[int, Marks]]] = []
    chosen: dict[str, str] = {}
    for folder in folders:
        files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        beside = {(path.parent, path.name.casefold()): path for path in files}
        listed = [beside.get((folder, name)) for name in ("images.csv", "clips.csv")]
        clip_of = {k: v for path in listed if path for k, v in _clips(path, chosen).items()}
        before = len(found)
        if table := beside.get((folder, "boxes.csv")):
            for path, marks in _stills(table, files).items():
                found.append((path, clip_of.get(path.name.casefold(), _clip_by_name(path)), marks))
        for path in files:
            if path.suffix.lower() in VIDEOS:
                if not (table := beside.get((path.parent, f"{path.stem.casefold()}.csv"))):
                    raise InputError(f"{path}: its boxes are missing: no {path.stem}.csv beside it")
                found.append((path, path.stem, _boxes(table, "frame")[0]))
        if len(found) == before:
            raise InputError(f"{folder}: holds neither stills with a boxes.csv, nor videos")
    splits = {clip.casefold(): split_of(clip) for _, clip, _ in found}
    if not chosen and "test" not in splits.values():  # too few clips for the rule
        chosen = dict.fromkeys(sorted(splits)[::-1][: len(splits) // 5], "test")
    splits |= chosen
    return [Item(path, clip, splits[clip.casefold()], marks) for path, clip, marks in found]


def load(items: Sequence[Item], split: str) -> list[Shot]:
    shots, held = [], 0
    for item in (item for item in items if item.split == split):
        for picture, marks in item.frames(EVERY_FRAMES):
            if (held := held + picture.nbytes) > MAX_BYTES:
                raise InputError(f"{item.path}: over the limit of {MAX_BYTES >> 30} GB of pixels")
            height, width = picture.shape[:2]
            if (marks.boxes[:, :2] - marks.boxes[:, 2:] / 2 > (width, height)).any():
                raise InputError(f"{item.path}: a box lies outside its {width} x {height} pixels")
            shots.append(Shot(picture, *marks, item.clip, item.moves))
    return shots


def fingerprint(shots: Sequence[Shot]) -> int:
    """So that a run is not resumed on other pictures or boxes."""
    parts = (part for shot in shots for part in (shot.picture[::16, ::16], *shot[1:3]))
    return reduce(lambda so_far, part: zlib.crc32(part.tobytes(), so_far), parts, 0)


def _clip_by_name(path: Path) -> str:
    """`yard_012_0440.jpg` is frame 440 of the clip `yard_012`."""
    framed = re.fullmatch(r"(.*\d)[-_ ]\d+", path.stem)
    return framed[1] if framed else path.stem


def _clips(path: Path, chosen: dict[str, str]) -> dict[str, str]:
    """Each still's clip. Splits that the table names go into `chosen`."""
    table = read_table(path, dict.fromkeys(("image", "clip", "split"), Words), ["clip"])
    text = {name: np.array(table.words(name))[codes] for name, codes in table.columns.items()}
    for line, clip, said in zip(table.lines, text["clip"], text.get("split", ()), strict=False):
        if said:
            if not clip:
                raise InputError(f"{path}: line {line}: a split needs its clip")
            if len(meant := [name for name in SPLITS if name[:3] == said.casefold()[:3]]) != 1:
                raise InputError(f"{path}: line {line}: split is not one of {', '.join(SPLITS)}")
            if chosen.setdefault(clip.casefold(), meant[0]) != meant[0]:
                raise InputError(f"{path}: line {line}: the clip {clip} is in two splits")
    named = zip(text.get("image", ()), text["clip"], strict=False)
    return {_file_name(image): str(clip) for image, clip in named if clip}


def _file_name(text: str) -> str:
    return re.split(r"[/\\]", text)[-1].casefold()


def _stills(table: Path, files: list[Path]) -> dict[Path, dict[int, Marks]]:
    by_name: dict[str, Path] = {}
    for path in files:
        if path.suffix.lower() in STILLS and by_name.setdefault(path.name.casefold(), path) != path:
            raise InputError(f"{path}: {by_name[path.name.casefold()]} has the same name")
    marks, lines = _boxes(table, "image")
    for name, line in lines.items():
        if name not in by_name:
            raise InputError(f"{table}: line {line}: no picture called {name} in the folder")
    return {path: {0: marks.get(name, NO_MARKS)} for name, path in by_name.items()}


def _boxes(path: Path, key: str) -> tuple[dict[Any, Marks], dict[Any, int]]:
    """By frame or by file name, with the first line of each. A row with no box marks none."""
    layout = {key: Words if key == "image" else Numbers, "label": Words}
    table = read_table(path, layout | dict.fromkeys("xywh", Numbers), [*layout, *"xywh"])
    boxes = np.column_stack([table.columns[name] for name in "xywh"])
    classes = np.array([class_index(word) for word in table.words("label")])[table.columns["label"]]
    marked = (table.columns["label"] != 0) | ~np.isnan(boxes).all(axis=1)
    table.reject(marked & (classes < 0), "label is not a drone, bird or aircraft", "label")
    table.reject(marked & np.isnan(boxes).any(axis=1), "a box needs x, y, w and h")
    table.reject(marked & (boxes[:, 2:] <= 1).any(axis=1), "w and h are pixels, and more than 1")
    keys = table.columns[key].tolist()
    if key == "frame":
        table.reject(~(table.columns[key] >= 0) | (table.columns[key] % 1 > 0), "no whole frame")
    else:
        keys = [_file_name(name) for name in np.array(table.words(key))[keys]]
    if (tally := table.tally()).rejected:  # a skipped box would teach that its drone is sky
        raise InputError("\n".join(tally.describe(5)).replace("skipped: ", ""))
    boxes[:, :2] += boxes[:, 2:] / 2
    rows: dict[Any, list[int]] = defaultdict(list)
    for row, name in enumerate(keys):
        rows[name].append(row)
    both = np.column_stack([boxes, classes])
    kept = {name: np.unique(both[at][marked[at]], axis=0) for name, at in rows.items()}
    marks = {name: Marks(part[:, :4], part[:, 4].astype(np.int64)) for name, part in kept.items()}
    return marks, {name: int(table.lines[at[0]]) for name, at in rows.items()}
