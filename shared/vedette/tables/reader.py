"""Reads a CSV file, plain or gzipped, as people and spreadsheets really save one."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from vedette.errors import InputError, suggestion
from vedette.tables.cells import Words, decimal_marks
from vedette.tables.table import Layout, Table

MAX_LINE_CHARACTERS = 65_536
MAX_LINES = 50_000_000
MAX_TITLE_LINES = 100
MAX_COLUMNS = 2000
_SAVE_AS = "save the file as CSV UTF-8"
_BATCH_LINES = 512  # small enough to stay in the processor's cache
_BATCH_CELLS, _STEP_LINES = 1_000_000, 32  # very wide rows come in smaller batches


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def column_name(text: str) -> str:
    """`Azimuth (deg)` is `azimuth_deg`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def read_table(path: Path, layout: Layout, required: Sequence[str]) -> Table:
    """The columns of `layout` that the file has. It needs the `required` ones, and a time if
    the layout has one."""
    with _reading(path) as reading:
        return reading.read(layout, required)


def has_columns(path: Path, *names: str) -> bool:
    """Whether the file has a header with all of these. It reads no rows."""
    with suppress(InputError), _reading(path) as reading:
        return set(names) <= set(reading.find_header(list(names)).names)
    return False


@contextmanager
def _reading(path: Path) -> Iterator["_Reading"]:
    try:
        with _open(path) as file:
            yield _Reading(path, file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file: {error}") from None


def _open(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # A stray byte spoils one cell at most, and the cell's own rules then judge it.
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _too_long(path: Path) -> bool:
    """Counting is some fifty times quicker than reading, and holds nothing."""
    with _open(path) as file:
        count = 0
        while lines := file.read(2 * MAX_LINE_CHARACTERS).count("\n"):
            if (count := count + lines) > MAX_LINES:
                return True
    return False


class _Reading:
    def __init__(self, path: Path, file: TextIO) -> None:
        self._path = path
        self._unended_line = 0
        self._lines = chain.from_iterable(self._batches(file))

    def read(self, layout: Layout, required: Sequence[str]) -> Table:
        path = self._path
        needed = ["time_s", *required] if "time_s" in layout else list(required)
        self._header = header = self.find_header(needed)
        self._first = header.names.index(needed[0] if needed[0] in header.names else "time")
        used = set(layout) - ({"time"} if "time_s" in header.names else set())
        places = {name: index for index, name in enumerate(header.names) if name in used}
        for name in places:
            if header.names.count(name) > 1:
                raise self._refusal(header.line, f"the header has two columns called {name}")
        self._reach = max(places.values(), default=0) + 1  # the cells of a row that matter
        if self._reach > MAX_COLUMNS:
            raise self._refusal(header.line, f"over the limit of {MAX_COLUMNS:,} columns")
        if path.is_file() and _too_long(path):  # a pipe can be read only once
            raise self._length_refusal()
        self.table = Table(str(path), {name: layout[name] for name in places})
        self.table.ignored = [name for name in header.names if name and name not in layout]
        for name in self.table.ignored[:MAX_COLUMNS]:
            if hint := suggestion(name, sorted(used - {*places, "time"})):
                self.table.notes.append(f"line {header.line}: column {name!r} is ignored{hint}")

        for rows, numbers in self._rows():
            columns = list(islice(zip(*rows, strict=False), self._reach))
            if not self.table.marks:
                numeric = {
                    n: columns[place] for n, place in places.items() if layout[n] is not Words
                }
                self.table.marks = decimal_marks(numeric, header.delimiter)
            self.table.add({name: columns[place] for name, place in places.items()}, numbers)
        self.table.close()
        for name in places:
            if layout[name] is Words:
                self._note_lost_letters(name)
        return self.table

    def _note_lost_letters(self, name: str) -> None:
        if codes := [code for code, word in enumerate(self.table.words(name)) if "\ufffd" in word]:
            line = self.table.lines[np.isin(self.table.columns[name], codes).argmax()]
            self.table.notes.append(f"line {line}: {name} has lost letters; {_SAVE_AS}")

    def _refusal(self, line: int, text: str) -> InputError:
        return InputError(f"{self._path}: line {line}: {text}")

    def _length_refusal(self) -> InputError:
        return InputError(f"{self._path}: over the limit of {MAX_LINES:,} lines; split the file")

    def _batches(self, file: TextIO) -> Iterator[list[str]]:
        lines, count = iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 0
        while batch := list(islice(lines, _BATCH_LINES)):
            if max(map(len, batch)) == MAX_LINE_CHARACTERS:
                line = count + 1 + list(map(len, batch)).index(MAX_LINE_CHARACTERS)
                raise self._refusal(line, f"over the limit of {MAX_LINE_CHARACTERS:,} characters")
            count += len(batch)
            if count > MAX_LINES:
                raise self._length_refusal()
            if not batch[-1].endswith("\n"):
                self._unended_line = count
            yield batch

    def find_header(self, needed: list[str]) -> _Header:
        nearest, lacking = None, needed
        for line, text in enumerate(islice(self._lines, MAX_TITLE_LINES), 1):
            for delimiter in ",;\t|":
                [cells] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
                header = _Header(line, delimiter, list(map(column_name, cells)))
                has = {"time_s" if name == "time" else name for name in header.names}
                if not (missing := [name for name in needed if name not in has]):
                    return header
                if len(missing) < len(lacking):
                    nearest, lacking = header, missing
        if nearest is None:
            text = f"no header row with {', '.join(needed)}"
            raise InputError(f"{self._path}: {text}; {_SAVE_AS}, not as a workbook or UTF-16")
        names = ", ".join(filter(None, nearest.names))[:200]
        raise self._refusal(nearest.line, f"the header lacks {', '.join(lacking)}; it has {names}")

    def _rows(self) -> Iterator[tuple[list[list[str]], Sequence[int]]]:
        """Batches of data rows, none too short, with the line that each starts on."""
        header, first = self._header, self._first
        width = len(header.names)
        reader = csv.reader(self._lines, delimiter=header.delimiter, skipinitialspace=True)
        while True:
            start, rows = header.line + reader.line_num + 1, list[list[str]]()
            try:
                cells = 0
                for at in range(0, _BATCH_LINES, _STEP_LINES):
                    rows.extend(islice(reader, _STEP_LINES))
                    if (cells := cells + sum(map(len, rows[at:]))) > _BATCH_CELLS:
                        break
            except csv.Error:  # a cell past the module's own limit
                line = start + sum(1 + "".join(row).count("\n") for row in rows)
                raise self._refusal(line, "a quote opens here and is never closed") from None
            if not rows:
                return
            end = header.line + reader.line_num + 1
            numbers: Sequence[int] = range(start, end)
            if len(numbers) != len(rows):
                numbers = self._starts(rows, start)
            odd = [i for i, r in enumerate(rows) if len(r) != width or not r[first][:1].isdigit()]
            if dropped := {i for i in odd if not self._mend(rows[i], numbers[i])}:
                rows = [row for i, row in enumerate(rows) if i not in dropped]
                numbers = np.delete(numbers, list(dropped)).tolist()
            if rows:
                yield rows, numbers

    def _starts(self, rows: list[list[str]], line: int) -> list[int]:
        """For a batch in which quoted cells run over several lines."""
        starts = []
        for row in rows:
            starts.append(line)
            inner = [text for cell in row for text in cell.split("\n")[1:]]
            # Otherwise one stray quote would silently swallow the rows below it.
            if any(
                text.count(self._header.delimiter) >= len(self._header.names) - 1 for text in inner
            ):
                raise self._refusal(line, "a quote opens here and is not closed in this row")
            line += 1 + len(inner)
        return starts

    def _mend(self, row: list[str], line: int) -> bool:
        """Fills out a short row, or says that it is not a data row to keep."""
        names = self._header.names
        text = "".join(row).strip()
        if not text or (text.startswith(("# ", "##", "```")) or (text[0] == "#" and len(row) == 1)):
            return False
        if names[self._first][:4] in text.casefold() and list(map(column_name, row)) == names:
            return False  # files that were joined end to end
        if "".join(row[len(names) :]).strip():
            self.table.skip(line, f"it has more cells than the header's {len(names)}")
            return False
        if len(row) < len(names) and line == self._unended_line:
            self.table.skip(line, "the file ends in the middle of this row")
            return False
        row += [""] * (self._reach - len(row))
        return True
