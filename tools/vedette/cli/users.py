"""`vedette users`."""

import sys
from pathlib import Path
from typing import Any

import click

from vedette.cli.options import site_argument
from vedette.console import stored, users
from vedette.errors import InputError, suggestion
from vedette.site.load import load_site


@click.group("users")
def command() -> None:
    """Say who may log in to the console, in console/users.json beside a site file.

    A running node follows its own copy within a second. Copy the file to each node's host.
    """


def _open(site_path: Path) -> tuple[Path, users.Users]:
    load_site(site_path)
    path = users.users_path(site_path.parent)
    return path, stored.load(users.Users, path)


@command.command("list")
@site_argument
def list_users(site_path: Path) -> None:
    """Show each user and their role."""
    path, known = _open(site_path)
    lines = [f"{user.role:<9} {user.name}" for user in known.users]
    click.echo("\n".join(lines) or f"{path} has no user.")


@command.command("add")
@site_argument
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "operator"], case_sensitive=False),
    help="A viewer only looks.  [default: the role that they have, or viewer]",
)
def add(site_path: Path, name: str, role: Any) -> None:
    """Add a user, or give one a new password, which ends their sessions.

    The password is asked for, or read from standard input if that is not a terminal.
    """
    path, known = _open(site_path)
    if not (0 < len(name := name.strip()) <= 64 and name.isprintable()):
        raise InputError("a name has 1 to 64 printable characters")
    if sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    if not (users.MIN_PASSWORD <= len(password) <= users.MAX_PASSWORD and password.isprintable()):
        raise InputError(
            f"a password has {users.MIN_PASSWORD} to {users.MAX_PASSWORD} printable characters"
        )
    old = known.find(name)
    role = role or (old.role if old else "viewer")
    user = users.User(name=name, role=role, hash=users.hash_password(password))
    known.users = [*(other for other in known.users if other is not old), user]
    known.save(path)
    click.echo(f"{name} has the role {role}. Copy {path} to the other nodes' hosts.")


@command.command("remove")
@site_argument
@click.argument("name")
def remove(site_path: Path, name: str) -> None:
    """Remove a user, which ends their sessions."""
    path, known = _open(site_path)
    if (user := known.find(name)) is None:
        hint = suggestion(name, [other.name for other in known.users])
        raise InputError(f"{path}: no user is called {name!r}{hint}")
    known.users.remove(user)
    known.save(path)
    click.echo(f"Removed {user.name}. Copy {path} to the other nodes' hosts.")
