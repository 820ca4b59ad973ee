"""`vedette check`."""

from pathlib import Path

import click

from vedette.cli.options import (
    counted,
    site_argument,
)
from vedette.site.load import load_site


@click.command("check")
@site_argument
def command(site_path: Path) -> None:
    """Validate a site file. Exits with 0, or with 2 and every problem with its line."""
    site = load_site(site_path)
    held = counted(node=len(site.nodes), sensor=len(site.sensors), zone=len(site.zones))
    click.echo(f"{site_path}: valid, with {held}")
    if not site.sensors:
        click.echo("With no sensors, nothing will be tracked.")
    if not site.zones:
        click.echo("With no zones, tracks raise advisories but never a warning.")
