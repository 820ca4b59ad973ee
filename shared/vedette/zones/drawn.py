"""A zone as a file draws it, in degrees, before it is placed in the site's frame."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import ValidationError

from vedette.arrays import Array
from vedette.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_POSITIONS = 200_000  # of an outline. It may be too long for a zone, yet far away and left out

Level = Literal["ground", "sea level", "ellipsoid"]


class Height(NamedTuple):
    value_m: float
    above: Level


@dataclass(frozen=True)
class Drawn:
    place: str  # such as "placemark 3 ('Yard')", for messages
    name: str
    rings_deg: Sequence[Array]  # longitude and latitude: the outline, then holes; or one point
    radius_m: float | None = None  # about that point. With none, the point is only a marker
    floor: Height | None = None
    ceiling: Height | None = None

    @property
    def is_pin(self) -> bool:
        return len(self.rings_deg[0]) == 1 and not (self.radius_m or self.floor or self.ceiling)


def one_line(text: object) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", str(text)).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cs"))


def place_of(kind: str, number: int, name: str) -> str:
    return f"{kind} {number} ({name[:60]!r})" if name else f"{kind} {number}"


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Says where a problem lies."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        keys = ".".join(key for key in problem["loc"][-3:] if isinstance(key, str))
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, (str(place), keys, cause)))) from None
    except (ValueError, InputError) as error:
        raise InputError(f"{place}: {error}") from None


def positions(given: Sequence[Sequence[Any]]) -> Array:
    """Rows of longitude, latitude and height, which is 0 if not given."""
    if not given or any(len(position) < 2 for position in given):
        raise ValueError("every position needs a longitude and a latitude")
    rows = np.array([[*position, 0][:3] for position in given], float)
    wrong = ~(np.abs(rows) <= (180, 90, 1e6)).all(axis=1)
    if wrong.any():
        lon, lat, height = rows[wrong][0]
        raise ValueError(
            f"{lon:g}, {lat:g}, {height:g} is not a longitude and a latitude in WGS 84 degrees, "
            "and a height"
        )
    return rows


def closed(line: Array) -> Array:
    """People often draw a fence as a line. If it ends where it began, it is an outline."""
    if len(line) < 4 or (line[0, :2] != line[-1, :2]).any():
        raise ValueError("a line that is not closed is not an area; draw a polygon, or remove it")
    return line
