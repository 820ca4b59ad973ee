"""`vedette fit`."""

from pathlib import Path

import click

from vedette.cli.options import FILE, make_room, site_argument
from vedette.errors import InputError


@click.command("fit")
@site_argument
@click.argument("observations_path", metavar="OBSERVATIONS", type=FILE)
@click.option(
    "--flight", "truth_path", required=True, type=FILE, help="A truth table of what was flown."
)
@click.option("--out", "out_path", required=True, type=FILE, help="The YAML file to write.")
def command(site_path: Path, observations_path: Path, truth_path: Path, out_path: Path) -> None:
    """Fit the sensor models' noise, bias and detection rates to a recorded flight."""
    import yaml

    from vedette.site.load import load_site
    from vedette.tables.observations import read_observations
    from vedette.tables.paths import read_truth
    from vedette.training.policy.fitting import as_yaml_data, fit_sensors

    make_room(out_path, site_path, observations_path, truth_path)
    site = load_site(site_path)
    recording, truth = read_observations(observations_path, site), read_truth(truth_path)
    for line in (*recording.tally.describe(), *truth.tally.describe()):
        click.echo(line, err=True)
    fits = fit_sensors(site, recording, truth)
    for fit in fits:
        outcome = (
            f"{fit.hits:,} follow the flight" if fit.behaviour else "too few follow the flight"
        )
        click.echo(f"{fit.sensor_id}: {fit.reports:,} reports, {outcome}")
    if not any(fit.behaviour for fit in fits):
        raise InputError(
            f"{observations_path}: no sensor follows the flight in {truth_path}; "
            "check that they share a clock and an origin"
        )
    text = yaml.safe_dump(as_yaml_data(fits), sort_keys=False, default_flow_style=None)
    out_path.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {out_path}.")
