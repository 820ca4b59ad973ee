"""`vedette plan`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from vedette.cli.options import Finite, out_option, site_argument
from vedette.errors import InputError

if TYPE_CHECKING:
    from vedette.sensing.environment import TerrainName


@click.command("plan", context_settings={"show_default": True})
@site_argument
@out_option("The folder for plan.html and its tables.")
@click.option(
    "--up-m", type=Finite(-1e4, 1e4), help="The drone's height.  [default: 60 m over the ground]"
)
@click.option("--speed-mps", type=Finite(1, 300), default=20, help="The drone's speed.")
@click.option("--broadcasting", is_flag=True, help="Count sensors of kind position too.")
@click.option(
    "--terrain",
    type=click.Choice(["open", "suburban", "urban"], case_sensitive=False),
    default="open",
    help="Sets noise, clutter and radio loss.",
)
@click.option("--light-lux", type=Finite(0, 2e5), default=10_000, help="10 at dusk.")
@click.option("--visibility-m", type=Finite(10, 1e6), default=20_000, help="200 in fog.")
@click.option("--wind-mps", type=Finite(0, 60), default=0, help="At the microphones.")
@click.option("--rain-mm-per-h", type=Finite(0, 200), default=0, help="20 is heavy.")
@click.option(
    "--cell-m", type=Finite(0.1, 1e4), help="Near the zones.  [default: to suit the site]"
)
@click.option(
    "--like", metavar="NODE", help="What one more node has.  [default: the commonest kit]"
)
def command(
    site_path: Path,
    out_dir: Path,
    up_m: float | None,
    speed_mps: float,
    broadcasting: bool,
    terrain: "TerrainName",
    cell_m: float | None,
    like: str | None,
    **weather: float,
) -> None:
    """Map where SITE will see a drone, how well and how early, and where to put one more node."""
    from rich.console import Console

    from vedette.sensing.environment import TERRAINS, Environment
    from vedette.site.load import load_site
    from vedette.survey.plan_page import metres, where, write_page
    from vedette.survey.plan_tables import write_tables
    from vedette.survey.planning import USUAL_HEIGHT_M, ground_m, plan
    from vedette.survey.rating import Intruder
    from vedette.survey.watch import Conditions, watches

    site = load_site(site_path)
    if not any(map(watches, site.sensors)):
        raise InputError(
            f"{site_path}: nodes: no sensor watches the sky, so there is nothing to plan"
        )
    environment = Environment(**weather, terrain=TERRAINS[terrain])
    up_m = ground_m(site) + USUAL_HEIGHT_M if up_m is None else up_m
    intruder = Intruder(up_m, speed_mps, Conditions(environment, broadcasting=broadcasting))
    out_dir.mkdir(parents=True, exist_ok=True)
    with Console(stderr=True).status("Planning") as status:
        planned = plan(site, intruder, cell_m=cell_m, like=like, progress=status.update)
        write_tables(planned, out_dir)
        write_page(planned, out_dir / "plan.html")
    for note in planned.notes:
        click.echo(note, err=True)
    rating, place_m = planned.rating, planned.addition.sensors[0].enu_m
    click.echo(
        f"Tracked: {rating.tracked:.0%} of the watched area. Median error: "
        f"{metres(rating.error_m)}. Least notice: {rating.notices_s.min():.0f} s.\n"
        f"The costliest loss is {planned.losses[0].node_id}. "
        f"One more node does most at {where(place_m)} of the origin.\n"
        f"See {out_dir / 'plan.html'}"
    )
