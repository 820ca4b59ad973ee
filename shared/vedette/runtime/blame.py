"""Whose callback has failed, so that only that service's life ends.

The shell names the owner before it calls an edge. The event loop keeps that with every reader,
timer and task that the edge starts, and uvloop still has it in force when it reports an exception.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Ends the life of the service whose edge is running.
OWNER: ContextVar[Callable[[Exception], None] | None] = ContextVar("owner", default=None)


def blame(error: Exception) -> bool:
    """Returns whether the code that is running has an owner."""
    if (end := OWNER.get()) is not None:
        end(error)
    return end is not None


@contextmanager
def contained() -> Iterator[None]:
    """Decorates a protocol's method, whose exception the loop reports with no owner in force."""
    try:
        yield
    except Exception as error:
        if not blame(error):
            raise
