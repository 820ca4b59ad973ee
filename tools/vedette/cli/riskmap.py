"""`vedette riskmap`."""

import time
from pathlib import Path

import click

from vedette.cli.options import FILE, data_option, out_option, site_argument
from vedette.errors import InputError


@click.command("riskmap")
@site_argument
@click.argument("table_path", metavar="SIGHTINGS", type=FILE, required=False)
@click.option(
    "--at",
    metavar="T",
    help="Seconds, or a date and time.  [default: the last sighting; with --node, now]",
)
@out_option("The folder for risk.csv, risk.geojson, risk.svg, the patrols and summary.json.")
@click.option("--history", type=FILE, help="An earlier risk.csv to start from.")
@click.option(
    "--node", "node_id", metavar="NODE", help="Take this node's map, in place of a table."
)
@click.option(
    "--fit", "fitted", is_flag=True, help="Learn the prior and the half-life from the sightings."
)
@data_option
def command(
    site_path: Path,
    table_path: Path | None,
    at: str | None,
    out_dir: Path,
    history: Path | None,
    node_id: str | None,
    fitted: bool,
    data_dir: Path | None,
) -> None:
    """Work out the risk map at one moment, and suggest patrols."""
    from rich.console import Console

    from vedette.risk_map_aggregator.store import FILE_NAME
    from vedette.riskmap.files import write_files
    from vedette.riskmap.moment import from_store, from_table
    from vedette.runtime.folders import node_folders
    from vedette.site.load import load_site

    if (table_path is None) == (node_id is None) or (history and node_id):
        raise click.UsageError("Give SIGHTINGS, perhaps with --history; or else --node.")
    site, at_ns = load_site(site_path), None if at is None else _time_ns(at)
    if site.risk_map is None:
        example = "risk_map: {extent_m: [-500, -500, 500, 500], cell_m: 50}"
        raise InputError(f"{site_path}: it has no risk_map; add one, such as `{example}`")
    with Console(stderr=True).status("Working out the map"):
        if table_path is not None:
            moment = from_table(site, table_path, at_ns, history, fitted=fitted)
        else:
            path = node_folders(site_path, str(node_id), data_dir).data_dir / FILE_NAME
            moment = from_store(
                site, path, time.time_ns() if at_ns is None else at_ns, fitted=fitted
            )
        out_dir.mkdir(parents=True, exist_ok=True)
        write_files(out_dir, site, moment)
    for line in moment.tally.describe():
        click.echo(line, err=True)
    if fitted:
        used = moment.grid.settings
        keys = f"prior: {used.prior:g}, half_life_s: {used.half_life_s:g}"
        click.echo(f"Fitted {{{keys}}}. Put those in the site's risk_map for the nodes to use.")
    watched = f"{moment.watched.sum():,} of {len(moment.risk):,} cells are watched"
    click.echo(
        f"{watched}; the highest risk is {moment.risk.max():.3g}. See {out_dir / 'risk.svg'}"
    )


def _time_ns(text: str) -> int:
    from vedette.tables.cells import NO_TIME, Seconds
    from vedette.tables.dates import Dates, choose_reading

    faults: list[str] = []
    time_ns = Seconds().parse([text], ".", lambda _, fault: faults.append(fault))
    if time_ns[0] == NO_TIME and ":" in text:
        faults.clear()
        chosen = choose_reading(Dates().parse([text], ".", lambda _, fault: faults.append(fault)))
        if chosen is None:
            raise InputError(
                f"--at: {text[:60]!r} may have its day or month first; write 2026-03-01"
            )
        time_ns = chosen
    if time_ns[0] == NO_TIME:
        fault = faults[0] if faults else "is empty"
        raise InputError(f"--at: {text[:60]!r} {fault}; give seconds, or 2026-03-01T10:00:00Z")
    return int(time_ns[0])
