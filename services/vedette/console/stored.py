"""The console's small private files of JSON."""

import os
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vedette.errors import InputError
from vedette.files import read_whole

MAX_BYTES = 32_000_000


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1

    def save(self, path: Path) -> None:
        """Whole or not at all, since a running console may read it at any moment."""
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.touch(0o600)
        if path.exists():  # whoever could read the old one, such as a container's user, still can
            old = path.stat()
            draft.chmod(old.st_mode)
            if os.getuid() == 0:
                os.chown(draft, old.st_uid, old.st_gid)
        draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
        draft.replace(path)


Kind = TypeVar("Kind", bound=Stored)


def load(kind: type[Kind], path: Path) -> Kind:
    """A file that is missing is an empty one."""
    try:
        return kind.model_validate_json(read_whole(path, MAX_BYTES).decode("utf-8-sig"))
    except FileNotFoundError:
        return kind()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    except ValidationError as error:
        raise InputError(f"{path}: {cause_of(error)}") from None


def cause_of(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"]))[:80], first["msg"]]))
