"""`vedette export`."""

from pathlib import Path

import click

from vedette.cli.options import data_option, out_option, site_argument
from vedette.errors import InputError


def _time_ns(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    """Read as a table's `time` is, so both take the same spellings."""
    if text is None:
        return None
    from vedette.tables.dates import Dates, choose_reading

    def refuse(_row: int, problem: str) -> None:
        raise click.BadParameter(f"{text!r} {problem.split(';')[0]}. Try 2027-01-31T22:15Z.")

    if not text.strip():
        refuse(0, "is empty")
    reading = choose_reading(Dates().parse([text], ".", refuse))
    if reading is None:
        raise click.BadParameter(f"{text!r} could be two dates. Try 2027-01-31T22:15Z.")
    return int(reading[0])


@click.command("export")
@site_argument
@click.argument("node_id", metavar="NODE")
@out_option("A new folder for the evidence.")
@click.option("--alert", "alert_id", metavar="ID", help="This alert's incident.")
@click.option("--from", "from_ns", metavar="TIME", callback=_time_ns, help="A span's start.")
@click.option("--until", "until_ns", metavar="TIME", callback=_time_ns, help="A span's end.")
@data_option
def command(
    site_path: Path,
    node_id: str,
    out_dir: Path,
    alert_id: str | None,
    from_ns: int | None,
    until_ns: int | None,
    data_dir: Path | None,
) -> None:
    """Write an incident's evidence from a node's record, whether or not the node is running.

    With no option it is the latest incident. A TIME is a date and time, in UTC unless it has an
    offset, or Unix seconds.
    """
    if alert_id is not None and (from_ns, until_ns) != (None, None):
        raise click.UsageError("give --alert, or --from and --until, but not both.")
    if from_ns is not None and until_ns is not None and from_ns >= until_ns:
        raise click.UsageError("--from must be before --until.")

    from rich.console import Console

    from vedette.export.bundle import refuse_to_overwrite, write_bundle
    from vedette.export.incident import read_incident
    from vedette.record.store import FILE_NAME
    from vedette.record.words import iso_time
    from vedette.runtime.folders import node_folders
    from vedette.site.load import load_site_of

    path = node_folders(site_path, node_id, data_dir).data_dir / FILE_NAME
    # The record has its own settings, so the site file matters only to explain a mistake.
    if not path.is_file():
        load_site_of(site_path, node_id)
        raise InputError(
            f"{path}: there is no record; run this on the node, with its --data if any"
        )
    refuse_to_overwrite(out_dir)
    with Console(stderr=True).status("Exporting"):
        incident = read_incident(path, node_id, alert_id, from_ns, until_ns)
        write_bundle(out_dir, incident)
    what = f"Alert {incident.alert_ids[0]}" if incident.alert_ids else f"Node {node_id}"
    click.echo(f"{what}, {' to '.join(map(iso_time, incident.span_ns))}: {out_dir / 'report.html'}")
    for caveat in incident.caveats:
        click.echo(caveat)
