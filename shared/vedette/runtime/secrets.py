"""Reads the secrets and certificates that a site file points to."""

import os
import ssl
from pathlib import Path

from vedette.errors import InputError
from vedette.files import read_whole
from vedette.site.paths import Secret


def reveal(secret: Secret, site_dir: Path) -> str:
    """Raises `InputError` with the cause alone; the caller says whose secret it is."""
    if secret.file is None:
        value, where = os.environ.get(str(secret.env), ""), f"the variable {secret.env}"
    else:
        path = site_dir / secret.file
        where = f"the file {path}"
        try:
            value = read_whole(path).decode("utf-8-sig")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except UnicodeError:
            raise InputError(f"{path}: not UTF-8 text") from None
    if not value.strip():
        raise InputError(f"{where} should hold its secret, and has nothing")
    return value.strip()


def client_tls(ca_file: str | None, site_dir: Path) -> ssl.SSLContext:
    """Checks the server against this authority, or else the system's."""
    path = None if ca_file is None else site_dir / ca_file
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise InputError(f"ca_file {path}: {error.strerror}") from None
