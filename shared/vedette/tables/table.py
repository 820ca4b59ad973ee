"""A table in memory: an array for each column, and the rows that cannot be right."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedette.arrays import Ints
from vedette.errors import InputError
from vedette.tables.cells import NO_TIME, Column, Words
from vedette.tables.dates import choose_reading

MAX_LISTED = 1000
_AMBIGUOUS = "the date is ambiguous, as day or month may come first; write 2026-03-01 10:00:00"

Layout = Mapping[str, Callable[[], Column]]


class Rejection(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Tally:
    """What became of a table's rows."""

    source: str = ""
    read: int = 0  # every data row
    rejected: int = 0
    repeated: int = 0
    reasons: dict[str, int] = field(default_factory=dict)  # of all rejected rows
    rejections: tuple[Rejection, ...] = ()  # at most MAX_LISTED, by line
    notes: tuple[str, ...] = ()

    def describe(self, limit: int = 20) -> list[str]:
        """Lines for a terminal or a log; none for a clean table."""
        lines = [f"line {line}: skipped: {reason}" for line, reason in self.rejections[:limit]]
        if self.rejected > len(lines):
            lines += [f"in all, {count:,} skipped: {why}" for why, count in self.reasons.items()]
        if self.rejected:
            lines.append(f"{self.rejected:,} of {self.read:,} rows rejected")
        return [f"{self.source}: {line}" for line in (*lines, *self.notes)]


class Table:
    """Takes cells by `add`. After `close`, rules `reject` rows, and `good` marks what is left."""

    def __init__(self, source: str, layout: Layout) -> None:
        self.source = source
        self.marks: dict[str, str] = {}  # decimal marks; a point unless given
        self.notes: list[str] = []
        self.ignored: list[str] = []  # the names of its other columns
        self.columns: dict[str, NDArray[Any]] = {}
        self._parsers = {name: kind() for name, kind in layout.items()}
        self._parts: dict[str, list[NDArray[Any]]] = {name: [] for name in layout}
        self._lines: list[Ints] = []
        self._good: list[NDArray[np.bool_]] = []
        self._reasons: Counter[str] = Counter()
        self._rejections: list[Rejection] = []
        self._skipped = 0

    @classmethod
    def of_rows(cls, layout: Layout, rows: Sequence[Mapping[str, str]], lines: ArrayLike) -> Self:
        """For rows that a program sends. No other row can say which way round their dates are."""
        names = set[str]().union(*rows)
        table = cls("", {name: layout[name] for name in layout if name in names})
        table.add({name: [row.get(name, "") for row in rows] for name in names}, lines)
        table.close()
        if (readings := table.columns.get("time")) is not None:
            allowed = readings != NO_TIME
            table.reject(allowed.all(axis=1) & (readings[:, 0] != readings[:, 1]), _AMBIGUOUS)
            readings[:] = readings.max(axis=1, keepdims=True)
        return table

    def add(self, cells: Mapping[str, Sequence[str]], lines: ArrayLike) -> None:
        numbers = np.asarray(lines, np.int64)
        good = np.ones(len(numbers), bool)

        def complain(name: str, index: int, fault: str) -> None:
            if good[index]:
                good[index] = False
                self._record(int(numbers[index]), f"{name} {fault}", cells[name][index])

        for name, parser in self._parsers.items():
            mark = self.marks.get(name, ".")
            self._parts[name].append(parser.parse(cells[name], mark, partial(complain, name)))
        self._lines.append(numbers)
        self._good.append(good)

    def skip(self, line: int, reason: str) -> None:
        """Counts a row that is too broken to have cells."""
        self._skipped += 1
        self._record(line, reason)

    def close(self) -> None:
        self.add(dict.fromkeys(self._parsers, ()), ())
        self.lines, self.good = np.concatenate(self._lines), np.concatenate(self._good)
        self._lines, self._good = [], []
        for name in self._parsers:
            self.columns[name] = np.concatenate(self._parts.pop(name))

    def words(self, name: str) -> list[str]:
        """What the codes of a text column stand for."""
        parser = self._parsers[name]
        assert isinstance(parser, Words)
        return list(parser.words)

    def times_ns(self) -> Ints:
        """From `time_s` or else `time`, row by row; NO_TIME where both are empty."""
        time_ns = self.columns.get("time_s", np.full(len(self.good), NO_TIME))
        if (readings := self.columns.get("time")) is None:
            return time_ns
        if (dated_ns := choose_reading(readings)) is None:
            line = self.lines[np.argmax(readings[:, 0] != readings[:, 1])]
            raise InputError(f"{self.source}: line {line}: {_AMBIGUOUS}")
        unlike = (dated_ns == NO_TIME) & (readings.max(axis=1) != NO_TIME)
        self.reject(unlike, "time has its day and month the other way round from the rest")
        return np.where(time_ns == NO_TIME, dated_ns, time_ns)

    def reject(self, wrong: NDArray[np.bool_], reason: str, show: str | None = None) -> None:
        """Rejects rows, each for the first reason only. `show` names a column to quote."""
        rows = (wrong & self.good).nonzero()[0]
        if not len(rows):
            return
        self.good[rows] = False
        listed = rows[: max(0, MAX_LISTED - self._reasons[reason])]
        values: list[Any] = self.columns[show][listed].tolist() if show else [None] * len(listed)
        if show and isinstance(self._parsers[show], Words):
            values = list(map(self.words(show).__getitem__, values))
        for line, value in zip(self.lines[listed].tolist(), values, strict=True):
            self._record(line, reason, value)
        self._reasons[reason] += len(rows) - len(listed)

    def tally(self, repeated: int = 0) -> Tally:
        return Tally(
            self.source,
            read=len(self.good) + self._skipped,
            rejected=self._reasons.total(),
            repeated=repeated,
            reasons=dict(self._reasons.most_common()),
            rejections=tuple(sorted(self._rejections)[:MAX_LISTED]),
            notes=tuple(self.notes),
        )

    def refuse_if_all_rejected(self) -> None:
        """Such a file is the wrong one, or in the wrong form, and must not pass for a quiet sky."""
        if self._reasons and not self.good.any():
            lines = self.tally().describe(limit=5)
            raise InputError("\n".join([f"{self.source}: no row can be used", *lines]))

    def _record(self, line: int, reason: str, value: Any = None) -> None:
        self._reasons[reason] += 1
        if self._reasons[reason] <= MAX_LISTED:
            quoted = "" if value is None else f": {str(value)[:40]!r}"
            self._rejections.append(Rejection(line, reason + quoted))


def sort_distinct(
    keys: Sequence[NDArray[Any]], chosen: NDArray[np.bool_]
) -> tuple[Ints, NDArray[np.bool_]]:
    """The chosen rows in an order that depends on their keys alone, and which repeat the last.

    The first key leads. Floats are compared by their bits, so that NaN equals NaN.
    """
    first, *others = (key.view(f"i{key.itemsize}") for key in keys)
    order = np.flatnonzero(chosen)
    order = order[np.argsort(first[order], kind="stable")]
    repeats = np.zeros(len(order), bool)
    same = np.diff(first[order]) == 0
    if same.any():
        # Only rows that tie on the first key need the rest, and only the keys that vary.
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rows = order[tied]
        among_tied = (key[rows] for key in others)
        varied = [first[rows], *(key for key in among_tied if (key != key[0]).any())]
        among = np.lexsort(varied[::-1])
        order[tied] = rows[among]
        repeats[tied[1:]] = np.logical_and.reduce([np.diff(key[among]) == 0 for key in varied])
    return order, repeats
