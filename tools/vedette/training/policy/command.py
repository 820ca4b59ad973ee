"""`vedette train policy`."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import click

from vedette.cli.options import FILE, Finite
from vedette.errors import InputError
from vedette.training.options import require, training_options
from vedette.training.policy.settings import PRESETS, WEIGHTS, Method, settings_for


@click.command("policy")
@training_options(steps=PRESETS["fast"].updates)
@click.option("--preset", type=click.Choice(list(PRESETS)), default="fast", show_default=True)
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    default="mappo",
    show_default=True,
    help="The others are baselines.",
)
@click.option("--site", "site_path", type=FILE, help="Train on this site, not the built-in two.")
@click.option("--sensors", "sensors_path", type=FILE, help="What `vedette fit` wrote for it.")
@click.option(
    "--weights",
    type=Finite(0, 100),
    nargs=4,
    help="Of detection, response, compute and confirmation.  [default: 1 0.8 0.1 0.3]",
)
def command(
    out_dir: Path,
    steps: int,
    seed: int,
    device: str,
    preset: str,
    method: Method,
    site_path: Path | None,
    sensors_path: Path | None,
    weights: tuple[float, ...] | None,
) -> None:
    """Train the twin's policy for tasking sensors, and compare it with the rule."""
    if sensors_path and not site_path:
        raise InputError("--sensors: name the site that it was fitted for, with --site")
    require("torch", "matplotlib")
    from vedette.training.policy.worlds import airspace, load_world, yard

    worlds = [load_world(site_path, sensors_path)] if site_path else [airspace(), yard()]
    settings = replace(settings_for(preset, method), weights=weights or WEIGHTS)
    source = click.get_current_context().get_parameter_source("steps")
    if source != click.core.ParameterSource.DEFAULT:
        settings = replace(settings, steps=steps * settings.batch * settings.hold)

    from vedette.training.policy.results import write_results
    from vedette.training.policy.train import train

    trained = train(worlds, settings, seed, out_dir, device)
    if trained.leads:
        line = f"vedette train policy --preset {preset} --method {method} --seed {seed}"
        line += f" --steps {settings.updates}"
        line += f" --weights {' '.join(map(str, weights))}" if weights else ""
        for option, path in (("site", site_path), ("sensors", sensors_path)):
            line += f" --{option} {path.name}" if path else ""
        click.echo(write_results(out_dir, worlds, settings, trained, f"{line} --out DIR"))
