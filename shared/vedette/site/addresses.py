"""HOST:PORT, as the site file writes it."""

import re
from typing import Annotated

from pydantic import AfterValidator

_ADDRESS = re.compile(
    r"(?:\[([0-9A-Fa-f:.]{2,45})\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):([0-9]{1,5})", re.ASCII
)


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match[3]) < 2**16:
        raise ValueError(f"should be HOST:PORT, such as 10.0.0.5:7400, not {address[:60]!r}")
    return match[1] or match[2], int(match[3])


def _checked(address: str) -> str:
    split_address(address)
    return address


Address = Annotated[str, AfterValidator(_checked)]
