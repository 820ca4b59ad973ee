"""A message is frozen, checked once where it enters, and names its units.

Bulk numbers travel as packed little-endian rows, which kernels read with no conversion. NaN in a
row means not measured. Times are Unix nanoseconds; in a replay they are the table's own.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import CoreSchema, core_schema

from vedette.arrays import Records

Name = Annotated[str, Field(max_length=40)]
TimeNs = Annotated[int, Field(ge=-(2**62), le=2**62)]
Traffic = Literal["live", "latest", "durable", "bulk"]
SECOND_NS = 1_000_000_000


@dataclass(frozen=True)
class Topic:
    """`code` names it on the wire. `reach` and `traffic` tell consensus-peer how to carry it."""

    name: str
    code: int
    reach: Literal["node", "neighbours", "mesh"] = "node"
    traffic: Traffic = "live"
    version: int = 1


class Part(BaseModel):
    """A piece of a message."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Message(Part):
    """Without a topic, it passes only between a core and its own edge, and is never encoded."""

    topic: ClassVar[Topic | None] = None


class Shared(Message):
    """Goes to other nodes too. Their consensus-peer publishes it there exactly once."""

    origin: Name = Field(description="The node that made it.")


@dataclass(frozen=True)
class Rows:
    """Annotates a field that is a structured array in Python and packed bytes on the wire."""

    dtype: np.dtype[Any]
    limit: int

    def _check(self, value: Any) -> Records:
        if isinstance(value, bytes):
            value = np.frombuffer(bytearray(value), self.dtype)  # writable, like every other array
        if not isinstance(value, np.ndarray) or value.dtype != self.dtype or value.ndim != 1:
            raise ValueError("not packed rows of this layout")
        if len(value) > self.limit:
            raise ValueError(f"more than {self.limit} rows")
        return value

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        packed = core_schema.plain_serializer_function_ser_schema(np.ndarray.tobytes)
        return core_schema.no_info_plain_validator_function(self._check, serialization=packed)

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        fields = [
            {"name": name, "offset": offset, "type": kind.base.name, "shape": list(kind.shape)}
            | ({"alias": alias[0]} if alias else {})
            for name, (kind, offset, *alias) in (self.dtype.fields or {}).items()
            if name not in alias
        ]
        layout = {"row_bytes": self.dtype.itemsize, "max_rows": self.limit, "fields": fields}
        return {"type": "string", "format": "binary", "x-rows": layout}
