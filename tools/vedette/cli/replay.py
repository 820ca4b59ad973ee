"""`vedette replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from vedette.cli.options import FILE, Finite, counted, out_option, site_argument

if TYPE_CHECKING:
    from vedette.sim.replaying import Fusion

LOSSES = {
    "observations_too_old": "observations dropped as too late to use; check received_s and delays",
    "observations_shed": "observations shed from floods of clutter",
    "tracks_refused": "new tracks refused; raise tracking.max_tracks",
}


@click.command("replay")
@site_argument
@click.argument("table_path", metavar="OBSERVATIONS", type=FILE)
@out_option("The folder for tracks.csv, alerts.csv, summary.json and report.html.")
@click.option(
    "--fusion",
    type=click.Choice(["relay", "rounds", "intersection", "central"], case_sensitive=False),
    help="How nodes share what they see.  [default: the site's]",
)
@click.option("--delay-ms", type=Finite(0, 10_000), help="One way, on each hop.  [default: 25]")
@click.option(
    "--loss", type=Finite(0, 1), help="For each packet and hop; 0.1 is 10%.  [default: 0]"
)
@click.option("--seed", type=int, default=0, show_default=True, help="Picks the losses.")
@click.option("--faults", type=FILE, help="A YAML file of jitter, bursts, cuts and node failures.")
def command(
    site_path: Path,
    table_path: Path,
    out_dir: Path,
    fusion: "Fusion | None",
    delay_ms: float | None,
    loss: float | None,
    seed: int,
    faults: Path | None,
) -> None:
    """Run the whole mesh over recorded observations, in virtual time, as fast as it can."""
    from rich.console import Console
    from rich.progress import Progress

    from vedette.services import ESTIMATOR
    from vedette.sim.replaying import open_folder, replay
    from vedette.site.load import load_site
    from vedette.tables.observations import read_observations

    site = load_site(site_path)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=None)
        recording = read_observations(table_path, site)
        open_folder(out_dir)  # a bad one is refused before the long part
        bar.update(task, description="Loading kernels (a first run compiles them)")
        replayed = replay(
            site,
            recording,
            fusion=fusion,
            delay_ms=delay_ms,
            loss=loss,
            seed=seed,
            faults=faults,
            progress=lambda done: bar.update(
                task, description="Replaying", total=1, completed=done
            ),
        )
        bar.update(task, description="Writing")
        replayed.write(out_dir)
    for line in recording.tally.describe():
        click.echo(line, err=True)
    summary = replayed.summary
    for name, words in LOSSES.items():
        lost = {node: each[ESTIMATOR].get(name, 0) for node, each in summary["counts"].items()}
        if lost[worst := max(lost, key=lost.__getitem__)]:
            click.echo(f"node {worst}: {lost[worst]:,} {words}", err=True)
    merged = {change.alert_id for change in replayed.alerts if change.level == "superseded"}
    alerts = summary["alerts"] - len(merged)  # as the report counts them
    held = counted(row=recording.tally.read, track=summary["tracks"], alert=alerts)
    click.echo(f"{held}. See {out_dir / 'report.html'}")
