"""Who may log in: `console/users.json` beside the site file. It holds Argon2id hashes."""

import os
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vedette.errors import InputError

Role = Literal["viewer", "operator"]
UserName = Annotated[str, Field(min_length=1, max_length=64)]
MIN_PASSWORD, MAX_PASSWORD = 10, 256


class Stored(BaseModel):
    """A small private file."""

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
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig"))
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


class User(BaseModel):
    name: UserName
    role: Role
    hash: str


class Users(Stored):
    users: list[User] = []

    def find(self, name: str) -> User | None:
        return next((user for user in self.users if folded(user.name) == folded(name)), None)


def users_path(site_dir: Path) -> Path:
    return site_dir / "console" / "users.json"


def folded(name: str) -> str:
    """A phone's keyboard adds capitals and spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _typed(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode()


def hash_password(password: str) -> str:
    from nacl import pwhash

    return pwhash.argon2id.str(_typed(password)).decode()


def is_password(user: User | None, password: str) -> bool:
    """Takes as long for a name that is unknown, so that names cannot be found by timing."""
    from nacl import pwhash
    from nacl.exceptions import CryptoError

    if user is None:
        hash_password(password)
        return False
    try:
        return pwhash.verify(user.hash.encode(), _typed(password))
    except CryptoError:
        return False
