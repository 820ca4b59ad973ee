"""`vedette scout`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vedette.cli.options import FILE, Finite, site_argument
from vedette.errors import InputError

if TYPE_CHECKING:
    from vedette.scouting.client import ScoutClient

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
@site_argument
@click.argument("scout_id", metavar="SCOUT")
@click.argument("table_path", metavar="SIGHTINGS", type=FILE, required=False)
@click.option("--camera", is_flag=True, help="Search with the scout's camera, until interrupted.")
@click.option("--video", "video_path", type=FILE, help="Search a recording from that camera.")
@click.option("--log", "log_path", type=FILE, help="The video's flight log, with attitudes.")
@click.option(
    "--start",
    "start_s",
    metavar="SECONDS",
    type=Finite(-1e6, 1e6),
    help="How far into the log the video begins, unless the two are as long.",
)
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
    camera: bool,
    video_path: Path | None,
    log_path: Path | None,
    start_s: float | None,
    data_dir: Path | None,
    wait_s: float | None,
) -> None:
    """Forward a scout's sightings to the mesh, over a link that comes and goes.

    They come from a table, from the scout's camera or its video, or else from standard input, one
    JSON object a line. The exit code is 1 if any was refused or is still waiting, or if a camera
    gave none.
    """
    from vedette.scouting.client import ScoutClient

    if sum(map(bool, (table_path, camera, video_path))) > 1:
        raise click.UsageError("Give only one of SIGHTINGS, --camera and --video.")
    if bool(video_path) != bool(log_path) or (start_s is not None and not log_path):
        raise click.UsageError("--video and --log go together, and --start with them.")
    with ScoutClient(site_path, scout_id, data_dir) as client:
        skipped, idle = 0, False
        if camera or video_path:
            idle = not _send_pictures(client, site_path, video_path, log_path, start_s)
        else:
            skipped = _send_table(client, table_path) if table_path else _send_lines(client)
        if camera and wait_s is None:  # it has been told to stop
            wait_s = 10
        if not client.flush(10 if wait_s is None else wait_s) and wait_s is None:
            click.echo(f"{client.waiting:,} are waiting for a gateway to answer.", err=True)
            client.flush()
        counts, waiting = client.counts, client.waiting
    told = {words: counts[name] for name, words in OUTCOMES.items()}
    told |= {"skipped": skipped, "still waiting, for the next run": waiting}
    shown = [f"{n:,} {words}" for words, n in told.items() if n or words == "delivered"]
    click.echo("\n".join(shown))
    sys.exit(idle or len(shown) > 1)


def _send_pictures(
    client: "ScoutClient",
    site_path: Path,
    video_path: Path | None,
    log_path: Path | None,
    start_s: float | None,
) -> int:
    """Returns how many sightings they gave."""
    import asyncio

    from vedette.lookout.sources import watch_camera, watch_video
    from vedette.lookout.watch import Watch

    watch, say = (
        Watch(client.site, client.scout, site_path, client.add),
        partial(click.echo, err=True),
    )
    if video_path and log_path:
        watch_video(watch, video_path, log_path, start_s, say)
    else:
        asyncio.run(watch_camera(watch, site_path, say))
    click.echo(watch.account())
    return watch.finds + watch.empties


def _send_table(client: "ScoutClient", path: Path) -> int:
    from vedette.tables.sightings import read_sightings

    table, reports = read_sightings(path, client.site)
    own = client.site.scouts.index(client.scout)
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
