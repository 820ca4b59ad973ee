"""Long work is a generator that yields every millisecond or two.

The core takes one step for each ring of its timer, so the map never holds up an alert on a node
whose services share an event loop.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")
Work: TypeAlias = Generator[None, None, Result]


def finish(work: Work[Result]) -> Result:
    """Does it all at once."""
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: Result = stop.value
        return result
