"""Who may log in: `console/users.json` beside the site file. It holds Argon2id hashes."""

import unicodedata
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from vedette.console.stored import Stored

Role = Literal["viewer", "operator"]
UserName = Annotated[str, Field(min_length=1, max_length=64)]
MIN_PASSWORD, MAX_PASSWORD = 10, 256


class User(BaseModel):
    name: UserName
    role: Role
    hash: str


class Users(Stored):
    users: list[User] = Field(default_factory=list)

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
