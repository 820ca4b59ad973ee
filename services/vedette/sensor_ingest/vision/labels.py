"""The words that data sets and detectors use for vedette's three classes."""

import re

from vedette.messages.sensing import CLASSES

_WORDS = {
    "drone": "drone uav uas quadcopter quadrotor multirotor multicopter",
    "bird": "bird",
    "aircraft": "aircraft airplane aeroplane plane helicopter",
}
_INDEX = {word: CLASSES.index(name) for name, words in _WORDS.items() for word in words.split()}


def class_index(label: str) -> int:
    """Its place in CLASSES, or -1. `Fixed-wing UAVs` is a drone."""
    words = re.findall(r"[a-z]+", label.casefold())
    if {"no", "non", "not"}.intersection(words):
        return -1
    known = (_INDEX.get(word, _INDEX.get(word.removesuffix("s"))) for word in words)
    return min((index for index in known if index is not None), default=-1)
