"""`vedette simulate`."""

from pathlib import Path

import click

from vedette.cli.options import counted, out_option
from vedette.sim.built_in import BUILT_IN, FOLDER


@click.command("simulate", epilog=f"Built-in scenarios: {', '.join(BUILT_IN)}. See {FOLDER}")
@click.argument("scenario")
@out_option("The folder to write.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="Picks the layout, paths and noise.",
)
@click.option("--nodes", type=int, help="Overrides the size of the scenario's ring.")
def command(scenario: str, out_dir: Path, seed: int, nodes: int | None) -> None:
    """Turn SCENARIO, a file or a built-in name, into a site, observations and truth."""
    from rich.console import Console

    from vedette.sim.simulation import simulate

    with Console(stderr=True).status("Simulating"):
        simulated = simulate(scenario, out_dir, seed=seed, nodes=nodes)
    rows = simulated.observations.tally.read
    held = counted(node=len(simulated.site.nodes), target=len(simulated.flights), row=rows)
    click.echo(f"{out_dir}: {held} of observations")
