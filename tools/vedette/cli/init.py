"""`vedette init`."""

import shlex
from pathlib import Path

import click

from vedette.errors import InputError
from vedette.keys import scout_key_name, write_keys
from vedette.site.load import load_site


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write a commented starter site.yaml and its keys. Nothing is ever overwritten.

    Run it again after adding a node or a scout, to make its keys.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name the folder that is to hold site.yaml")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "site.yaml"
    try:
        with path.open("xb") as file:
            file.write(Path(__file__).with_name("starter.yaml").read_bytes())
        click.echo(f"Wrote {path}.")
    except FileExistsError:
        click.echo(f"Kept {path}, which already exists.")
    site = load_site(path)
    node_ids = [node.id for node in site.nodes]
    write_keys(folder, [*node_ids, *(scout_key_name(scout.id) for scout in site.scouts)])
    click.echo(f"Every node has its keys in {folder / 'keys'}. Keep the .secret files private.")
    quoted = shlex.quote(str(path))
    click.echo(f"Next:\n  vedette check {quoted}\n  vedette node {quoted} {node_ids[0]}")
