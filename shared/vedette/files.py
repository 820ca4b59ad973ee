"""Reads a file whole, unless it is larger than any of its kind should be."""

from pathlib import Path

from vedette.errors import InputError

SMALL_BYTES = 1_000_000  # keys, secrets, certificates


def read_whole(path: Path, limit_bytes: int = SMALL_BYTES) -> bytes:
    """It goes by what it reads, since a pipe or a device has no size."""
    with path.open("rb") as file:
        content = file.read(limit_bytes + 1)
    if len(content) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes:,} bytes")
    return content
