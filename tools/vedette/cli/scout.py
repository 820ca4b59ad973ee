"""`vedette scout`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vedette.cli.options import Finite
from vedette.errors import InputError

if TYPE_CHECKING:
    from vedette.scouting.client import ScoutClient

FILE = click.Path(dir_okay=False, path_type=Path)
MAX_LINE_BYTES = 4096
OUTCOMES = {
    "delivered": "delivered",
    "off_grid": "refused as off the grid",
    "too_wide": "refused for too wide a footprint",
    "from_future": "refused as from the future; check this host's clock",
    "too_late": "refused as too late; times are Unix times",
    "dropped": "dropped, since too many were waiting",
}


@click.command("scout")
@click.argument("site_path", metavar="SITE", type=FILE)
@click.argument("scout_id", metavar="SCOUT")
@click.argument("table_path", metavar="SIGHTINGS", type=FILE, required=False)
@click.option(
    "--data",
    "data_dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where sightings wait.  [default: data/scout.SCOUT beside the site file]",
)
@click.option(
    "--wait",
    "wait_s",
    metavar="SECONDS",
    type=Finite(0, 1e6),
    help="How long to go on trying after the input ends.  [default: until all is delivered]",
)
def command(
    site_path: Path,
    scout_id: str,
    table_path: Path | None,
    data_dir: Path | None,
    wait_s: float | None,
) -> None:
    """Forward a scout's sightings to the mesh, over a link that comes and goes.

    They come from a table, or else from standard input, one JSON object a line. The exit code is 1
    if any was refused or is still waiting.
    """
    from vedette.scouting.client import ScoutClient

    with ScoutClient(site_path, scout_id, data_dir) as client:
        skipped = _send_table(client, table_path) if table_path else _send_lines(client)
        if not client.flush(10 if wait_s is None else wait_s) and wait_s is None:
            click.echo(f"{client.waiting:,} are waiting for a gateway to answer.", err=True)
            client.flush()
        counts, waiting = client.counts, client.waiting
    told = {words: counts[name] for name, words in OUTCOMES.items()}
    told |= {"skipped": skipped, "still waiting, for the next run": waiting}
    shown = [f"{n:,} {words}" for words, n in told.items() if n or words == "delivered"]
    click.echo("\n".join(shown))
    sys.exit(len(shown) > 1)


def _send_table(client: "ScoutClient", path: Path) -> int:
    from vedette.tables.sightings import read_sightings

    table, reports = read_sightings(path, client.site)
    own = [scout.id for scout in client.site.scouts].index(client.scout_id)
    table.reject(reports["scout"] != own, "it is another scout's", "scout_id")
    table.refuse_if_all_rejected()
    for line in table.tally().describe():
        click.echo(line, err=True)
    client.add(reports[table.good])
    return table.tally().rejected


def _send_lines(client: "ScoutClient") -> int:
    skipped, stream = 0, sys.stdin.buffer
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
        try:
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(MAX_LINE_BYTES)
                raise InputError(f"over the limit of {MAX_LINE_BYTES:,} bytes")
            if line.strip():
                if not isinstance(row := json.loads(line, parse_float=str), dict):
                    raise InputError("send one JSON object a line")
                client.report(**row)
        except (InputError, ValueError, RecursionError) as error:
            click.echo(f"line {number}: skipped: {error}", err=True)
            skipped += 1
    return skipped
