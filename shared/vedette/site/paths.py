"""The keys of a site that name files. Each says so in its type, so none is missed in a move."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import BaseModel, Field, model_validator

from vedette.site.base import Section


class Role(Enum):
    SECRET = auto()  # a `Secret`, in a file or a variable
    PRIVATE = auto()  # a certificate or its key
    PUBLIC = auto()  # a model, a map, a policy or zones
    DEVICE = auto()  # a recording, or else a device or a stream
    HOST = auto()  # what another program keeps on the node's host
    WRITTEN = auto()  # by the node, in its data folder


PrivateFile = Annotated[str, Role.PRIVATE]
PublicFile = Annotated[str, Role.PUBLIC]
DeviceName = Annotated[str, Role.DEVICE]
HostFile = Annotated[str, Role.HOST]
WrittenFile = Annotated[str, Role.WRITTEN]


class Secret(Section):
    """Where a secret is kept. The site file is copied and exported, so it never holds one."""

    env: str | None = Field(
        None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="An environment variable's name."
    )
    file: PrivateFile | None = Field(None, description="A file's path, relative to the site file.")

    @model_validator(mode="before")
    @classmethod
    def _one_place(cls, given: object) -> object:
        if not isinstance(given, dict) or sum(v is not None for v in given.values()) != 1:
            raise ValueError("say where the secret is kept: {env: NAME} or {file: PATH}")
        return given


class Named(NamedTuple):
    keys: tuple[str | int, ...]  # from the top of the site file
    role: Role
    value: Any  # text, or a `Secret`


def role_of(model: type[BaseModel], key: str) -> Role | None:
    field = model.model_fields[key]
    marks = [*field.metadata, *(m for arm in get_args(field.annotation) for m in get_args(arm))]
    return next((mark for mark in marks if isinstance(mark, Role)), None)


def named_files(part: object, keys: tuple[str | int, ...] = ()) -> Iterator[Named]:
    """Every file and secret that a site, or a part of one, gives."""
    if isinstance(part, Secret):
        yield Named(keys, Role.SECRET, part)
    elif isinstance(part, tuple):
        for index, each in enumerate(part):
            yield from named_files(each, (*keys, index))
    elif isinstance(part, BaseModel):
        for key in sorted(part.model_fields_set):
            value = getattr(part, key)
            if value and isinstance(value, str) and (role := role_of(type(part), key)):
                yield Named((*keys, key), role, value)
            else:
                yield from named_files(value, (*keys, key))
