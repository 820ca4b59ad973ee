"""`vedette detect`."""

from importlib import import_module
from pathlib import Path

import click

from vedette.errors import InputError, suggestion

# Each has `detect(site, sensor, path, progress, site_path) -> Recording`. Progress is 0 to 1.
DETECTORS = {
    "acoustic": "vedette.sensor_ingest.sound.recorded",
    "camera": "vedette.sensor_ingest.vision.recorded",
}


@click.command("detect")
@click.argument("site_path", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor_id", metavar="SENSOR")
@click.argument("path", metavar="FILE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    "out_path",
    metavar="CSV",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The table of observations, in the sensor's own frame. Time 0 is the recording's start.",
)
def command(site_path: Path, sensor_id: str, path: Path, out_path: Path) -> None:
    """Turn a recording of sound or video into observations, at the sensor's rate_hz."""
    from rich.console import Console
    from rich.progress import Progress

    from vedette.site.load import load_site
    from vedette.tables.observations import write_observations

    site = load_site(site_path)
    if sensor_id not in site.sensor_index:
        known = ", ".join(site.sensor_index) or "none"
        hint = suggestion(sensor_id, site.sensor_index) or f"; it has {known}"
        raise InputError(f"{site_path}: there is no sensor {sensor_id}{hint}")
    sensor = site.sensors[site.sensor_index[sensor_id]]
    if sensor.kind not in DETECTORS:
        raise InputError(
            f"{site_path}: sensor {sensor_id} is of kind {sensor.kind}; "
            f"recordings are read for {' and '.join(DETECTORS)}"
        )
    if out_path.exists() and any(map(out_path.samefile, (path, site_path))):
        raise InputError(f"{out_path}: --out would overwrite an input")
    out_path.parent.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Detecting", total=1)
        recording = import_module(DETECTORS[sensor.kind]).detect(
            site, sensor, path, lambda done: bar.update(task, completed=done), site_path
        )
    write_observations(out_path, site, recording)
    for line in recording.tally.notes:
        click.echo(f"{path}: {line}", err=True)
    time_ns, drones = recording.rows["time_ns"], recording.rows["class_index"] == 0
    scans, with_drone = len(set(time_ns.tolist())), len(set(time_ns[drones].tolist()))
    click.echo(f"{scans:,} scans, {with_drone:,} with a drone. See {out_path}")
