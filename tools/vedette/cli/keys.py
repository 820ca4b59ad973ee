"""`vedette keys`."""

from collections.abc import Callable
from pathlib import Path

import click

from vedette import keys
from vedette.cli.options import site_argument
from vedette.errors import InputError, suggestion
from vedette.site.load import load_site
from vedette.site.model import Site


@click.group("keys")
def command() -> None:
    """Add, replace and revoke the keys in the folder beside a site file.

    A running node follows its own folder within a second. Make a node's key on its own host, so
    that the secret never leaves it, and copy the other files to its neighbours.
    """


@command.command("list")
@site_argument
def list_keys(site_path: Path) -> None:
    """Show each node's and scout's key, and whether its secret is on this host."""
    site, folder = load_site(site_path), site_path.parent
    names = [*site.neighbours, *(keys.scout_key_name(scout.id) for scout in site.scouts)]
    retired = {node.id for node in site.nodes if node.retired}
    for name in names:
        words = ["no key"]
        if keys.key_path(folder, name, "public").exists():
            words = [keys.fingerprint(keys.read_public(folder, name))]
            words += ["revoked"] * keys.is_revoked(folder, name)
        words += ["retired"] * (name in retired)
        words += ["secret is here"] * keys.key_path(folder, name, "secret").exists()
        click.echo(f"{name:{max(map(len, names))}}  {', '.join(words)}")


def _for_a_node(action: Callable[[Path, str], str]) -> None:
    @command.command(action.__name__, help=f"{action.__doc__} NODE may be a scout.")
    @site_argument
    @click.argument("node_id", metavar="NODE")
    def run(site_path: Path, node_id: str) -> None:
        site, folder = load_site(site_path), site_path.parent
        holders = _holders(site)
        name = node_id if node_id in holders else keys.scout_key_name(node_id)
        if name not in holders:
            known = [*site.neighbours, *(scout.id for scout in site.scouts)]
            hint = suggestion(node_id, known) or "; add it at the end of `nodes` first"
            raise InputError(f"{site_path}: no node is called {node_id!r}{hint}")
        done = action(folder, name)
        click.echo(f"{done} {keys.fingerprint(keys.read_public(folder, name))}.")
        paths = [keys.key_path(folder, name, kind) for kind in ("public", "revoked")]
        files = " and ".join(str(path) for path in paths if path.exists())
        click.echo(f"Copy {files} to the hosts of: {', '.join(holders[name]) or 'no node yet'}.")


def _holders(site: Site) -> dict[str, list[str]]:
    """For each key, who needs its public half."""
    gateways = [gateway.node for gateway in site.risk_map.gateways] if site.risk_map else []
    scouts = [scout.id for scout in site.scouts]
    return dict.fromkeys(map(keys.scout_key_name, scouts), gateways) | {
        node_id: [*near, *scouts * (node_id in gateways)]
        for node_id, near in site.neighbours.items()
    }


@_for_a_node
def add(folder: Path, node_id: str) -> str:
    """Make the first key of a node that is in the site file."""
    if (public := keys.key_path(folder, node_id, "public")).exists():
        raise InputError(f"{public}: {node_id} has a key; `vedette keys replace` makes another")
    keys.write_keys(folder, [node_id])
    return f"{node_id} has the key"


@_for_a_node
def replace(folder: Path, node_id: str) -> str:
    """Make a new key for a node, and revoke its old one."""
    keys.replace_key(folder, node_id)
    return f"{node_id}'s old key is revoked, and its new one is"


@_for_a_node
def revoke(folder: Path, node_id: str) -> str:
    """Shut a node's key out, for good."""
    keys.revoke_key(folder, node_id)
    return f"Revoked {node_id}'s key"
