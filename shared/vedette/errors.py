"""The one exception for a user's mistake, and the hint that often ends its text."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Its text names the file, the place and the cause. Commands print it and exit with 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message that names the nearest known word, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    folded = word.casefold()[:80]
    nearest = difflib.get_close_matches(folded, by_folded, 1)
    nearest = nearest or [name for name in by_folded if name.startswith(f"{folded}_")]
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
