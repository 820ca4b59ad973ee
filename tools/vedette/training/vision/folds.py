"""Splits clips for cross-validation, so that each is tested once, far from what was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from vedette.training.vision.labelled import Item

FOLDS = 3
NEIGHBOURS = 2  # on each side of a fold's test clips; it does not train on these either


def folds(items: Sequence[Item]) -> Iterator[list[Item]]:
    """The items, split anew for each fold.

    Clips that are numbered in a row show one flight or one scene, often for dozens of clips. So a
    fold tests one unbroken stretch of each series, such as the first third of `yard_001` onwards.
    """
    clips = sorted({item.clip for item in items}, key=lambda clip: (_series(clip), len(clip), clip))
    for fold in range(FOLDS):
        splits = dict.fromkeys(clips, "train")
        for _, group in groupby(clips, _series):
            series = list(group)
            for at in np.array_split(range(len(series)), FOLDS)[fold]:
                for clip in series[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1]:
                    splits[clip] = "test" if splits[clip] == "test" else "validation"
                splits[series[at]] = "test"
        yield [replace(item, split=splits[item.clip]) for item in items]


def _series(clip: str) -> str:
    return clip.rstrip("0123456789")
