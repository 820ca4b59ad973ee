"""Turns a column's cells into an array, a batch at a time.

Each kind of column tries the whole batch in one step, and looks at single cells only if that
fails, so a clean file costs little and an untidy one is still read.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vedette.arrays import Array, Ints
from vedette.messages.base import SECOND_NS

NO_TIME = np.iinfo(np.int64).min
MAX_TIME_S = 4e9  # the year 2096; nanoseconds to there fit a message, with room to add
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

# Told a cell's index in the batch, and what is wrong with it.
Complain = Callable[[int, str], None]

# With one mark alone, it takes two groups to be sure that they are thousands.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?=.)(\1\d{3})*((?!\1)[.,]\d*)?")
_SPACED = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}\b)")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_SMALL = re.compile(r".*(_deg|_degrees|_mps|latitude|longitude)|lat|lon")  # never in thousands


class Column(Protocol):
    def parse(self, cells: Sequence[str], mark: str, complain: Complain) -> NDArray[Any]:
        """`mark` is the column's decimal mark."""


def decimal_marks(columns: Mapping[str, Sequence[str]], delimiter: str) -> dict[str, str]:
    """Each column's decimal mark, or "" if it cannot be told, since 1,234 may be either.

    A column goes by its own numbers that can be read only one way, or else by the other columns,
    or else by those that hold no thousands, or else by the mark that goes with the separator. But
    a distance of 1.250 above one of 900 may well be thousands.
    """
    sure, likely = dict[str, str](), set[str]()
    for name, cells in columns.items():
        marked = [match for cell in cells if (match := _DECIMAL.fullmatch(cell.strip()))]
        if marks := [match[1] for match in marked if not _AMBIGUOUS.fullmatch(match[0])]:
            sure[name] = max(".,", key=marks.count)
        elif _SMALL.fullmatch(name) or (name == "time_s" and not _mixed(cells)):
            likely |= {match[1] for match in marked}
    used = set(sure.values()) or likely
    if not used and (delimiter == "," or not any(map(_mixed, columns.values()))):
        used = {"," if delimiter == ";" else "."}
    usual = used.pop() if len(used) == 1 else ""
    return {name: sure.get(name, usual) for name in columns}


def _mixed(cells: Sequence[str]) -> bool:
    whole = any(cell.strip(" +-").isdigit() for cell in cells)
    return whole and any(_AMBIGUOUS.fullmatch(cell.strip()) for cell in cells)


def _plain(cell: str, mark: str) -> str:
    """A number as people write it, respelled for `float`."""
    text = unicodedata.normalize("NFKC", cell).strip()
    text = _SPACED.sub("", text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-"))
    if _AMBIGUOUS.fullmatch(text) and text[-4] != mark:
        raise ValueError("is ambiguous, as its mark may be for decimals; use no thousands marks")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")


def _number(cell: str, mark: str) -> float:
    text = _plain(cell, mark)
    try:
        number = float(text) if text else math.nan
    except ValueError:
        raise ValueError("is not a number") from None
    if text and not math.isfinite(number):
        raise ValueError("is not a finite number")
    return number


class Numbers:
    """An empty cell is NaN. A cell that says NaN is a fault."""

    def parse(self, cells: Sequence[str], mark: str, complain: Complain) -> Array:
        values = np.full(len(cells), np.nan)
        try:
            # Swapped, so that a point in a table of decimal commas fails here and is looked at.
            swap = {ord(","): "." if mark else ",", ord("."): ","}
            plain = cells if mark == "." else "\0".join(cells).translate(swap).split("\0")
            filled = np.fromiter(map(bool, cells), bool) if "" in cells else slice(None)
            numbers = np.fromiter(map(float, filter(None, plain)), float)
            if np.isfinite(numbers).all() and len(plain) == len(cells):
                values[filled] = numbers + 0.0  # so that -0 and 0 are one value
                return values
        except ValueError:
            pass
        for index, cell in enumerate(cells):
            try:
                values[index] = _number(cell, mark) + 0.0
            except ValueError as error:
                complain(index, str(error))
        return values


class Seconds:
    """Seconds, read as exact nanoseconds. An empty cell is NO_TIME."""

    def parse(self, cells: Sequence[str], mark: str, complain: Complain) -> Ints:
        seconds = Numbers().parse(cells, mark, complain)
        for index in np.flatnonzero(abs(seconds) > MAX_TIME_S).tolist():
            complain(index, "is too far from 1970 to be a time in seconds")
        known = abs(seconds) <= MAX_TIME_S
        seconds = np.where(known, seconds, 0)
        whole = np.floor(seconds)
        time_ns = np.rint((seconds - whole) * 1e9).astype(np.int64)
        # A float holds a Unix time only to the microsecond; longer cells are read exactly.
        coarse = abs(seconds) > 1e6
        time_ns[coarse] = (time_ns[coarse] + 500) // 1000 * 1000
        time_ns += whole.astype(np.int64) * SECOND_NS
        if coarse.any():
            long = np.fromiter(map(len, cells), int) > len("1000000.123456")
            for index in np.flatnonzero(coarse & long).tolist():
                cell = cells[index]
                if len(cell.replace(",", ".").rpartition(".")[2]) > 6:
                    time_ns[index] = round(Decimal(_plain(cell, mark)).scaleb(9))
        return np.where(known, time_ns, NO_TIME)


class _Codes(dict[str, int]):
    def __init__(self, words: dict[str, int]) -> None:
        self._words = words

    def __missing__(self, cell: str) -> int:
        word = " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())
        if word.startswith("'") and word[1:].startswith(FORMULA_STARTS):
            word = word[1:]  # the writer's guard against spreadsheet formulas
        code = self[cell] = self._words.setdefault(word, len(self._words))
        return code


class Words:
    """Text, kept once: the array holds indices into `words`, and 0 is an empty cell."""

    def __init__(self) -> None:
        self.words = {"": 0}
        self._codes = _Codes(self.words)

    def parse(self, cells: Sequence[str], mark: str, complain: Complain) -> NDArray[np.int32]:
        return np.fromiter(map(self._codes.__getitem__, cells), np.int32, len(cells))
