"""`vedette check`."""

from pathlib import Path

import click

from vedette.cli.options import counted, site_argument
from vedette.site.load import load_site
from vedette.site.twin import BUILT_IN_POLICIES

MOST_NAMED = 10


@click.command("check")
@site_argument
def command(site_path: Path) -> None:
    """Validate a site file. Exits with 0, or with 2 and every problem with its line."""
    site = load_site(site_path)
    if site.twin.policy not in BUILT_IN_POLICIES:
        from vedette.twin_controller.policy_file import load_policy

        load_policy(site_path.parent / site.twin.policy, len(site.nodes))
    held = counted(node=len(site.nodes), sensor=len(site.sensors), zone=len(site.zones))
    click.echo(f"{site_path}: valid, with {held}")
    if not site.sensors:
        click.echo("With no sensors, nothing will be tracked.")
    if names := list(dict.fromkeys(zone.name for zone in site.zones)):
        more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
        click.echo(f"Zones: {', '.join(map(repr, names[:MOST_NAMED]))}{more}.")
    else:
        click.echo("With no zones, tracks raise advisories but never a warning.")
