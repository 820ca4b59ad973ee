"""`vedette align`."""

import json
from pathlib import Path

import click

from vedette.cli.options import FILE, counted, make_room, site_argument
from vedette.errors import InputError


@click.command("align")
@site_argument
@click.argument("table_path", metavar="OBSERVATIONS", type=FILE)
@click.option(
    "--flight",
    "flight_path",
    metavar="LOG",
    type=FILE,
    help="A truth table, GPX or DJI CSV.  [default: go by the sensors' agreement]",
)
@click.option(
    "--out", "out_path", metavar="SITE2", required=True, type=FILE, help="The new site file."
)
@click.option(
    "--json", "json_path", type=FILE, help="Also write the figures and their errors here."
)
def command(
    site_path: Path,
    table_path: Path,
    flight_path: Path | None,
    out_path: Path,
    json_path: Path | None,
) -> None:
    """Solve each sensor's heading, tilt and clock offset, and write them into a copy of SITE."""
    from rich.console import Console

    from vedette.site.load import load_site
    from vedette.survey import align_report
    from vedette.survey.aligning import align
    from vedette.survey.exported import read_raw
    from vedette.survey.flight_log import read_flight_log
    from vedette.survey.site_text import rewritten

    site = load_site(site_path)
    if not site.sensors:
        raise InputError(f"{site_path}: nodes: none has a sensor, so there is nothing to align")
    make_room(out_path, table_path, flight_path)
    if json_path:
        make_room(json_path, table_path, flight_path, site_path, out_path)
    with Console(stderr=True).status("Reading") as status:
        recording = read_raw(table_path, site)
        log = read_flight_log(flight_path, site) if flight_path else None
        for line in (*recording.tally.describe(), *(log.remarks if log else ())):
            click.echo(line, err=True)
        alignment = align(site, recording, log, status.update)
    changes = align_report.changes(site, alignment)
    out_path.write_bytes(rewritten(site_path, changes, out_path.parent))
    if json_path:
        report = json.dumps(align_report.as_json(alignment), indent=2)
        json_path.write_text(report + "\n", encoding="utf-8")
    click.echo("\n".join(align_report.describe(alignment)))
    click.echo(f"{out_path}: {counted(value=len(changes)) if changes else 'no values'} changed")
    if (site_path.parent / "keys").is_dir() and not (out_path.parent / "keys").is_dir():
        click.echo(
            f"A live node looks for its keys beside the site file; they are in {site_path.parent}."
        )
