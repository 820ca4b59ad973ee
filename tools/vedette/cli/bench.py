"""`vedette bench`."""

import json
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from vedette.bench import BENCHES
from vedette.bench.harness import Measure, Options
from vedette.cli.options import FILE, FOLDER
from vedette.errors import InputError
from vedette.runtime.folders import remove_socket_folders

EXTRA = ("filterpy", "matplotlib", "playwright", "pyroomacoustics", "stonesoup")


@click.command("bench")
@click.argument("name", required=False, type=click.Choice(BENCHES))
@click.option(
    "--json",
    "json_path",
    type=FILE,
    help="Also write the measures here.",
)
@click.option("--full", is_flag=True, help="More seeds and longer runs.")
@click.option(
    "--data",
    "data_dir",
    type=FOLDER,
    envvar="VEDETTE_DATA",
    default="../shared/data",
    show_default=True,
    show_envvar=True,
    help="The folder of data sets.",
)
@click.option("--out", "out_dir", type=FOLDER, help="Keep plots and tables here.")
def command(
    name: str | None, json_path: Path | None, full: bool, data_dir: Path, out_dir: Path | None
) -> None:
    """Repeat the measurements in the docs: one bench, or all of them."""
    if lacking := [package for package in EXTRA if find_spec(package) is None]:
        raise InputError(
            f"the benches need {', '.join(lacking)}; in the checkout, run: pip install '.[bench]'"
        )
    measures: list[Measure] = []

    def save() -> None:
        if json_path:
            listed = [measure.as_json() for measure in measures]
            json_path.write_text(json.dumps(listed, indent=1) + "\n", encoding="utf-8")

    with TemporaryDirectory(prefix="vedette-bench-") as work, ExitStack() as stack:
        stack.callback(remove_socket_folders, Path(work))
        options = Options(data_dir, out_dir or Path(work), Path(work), full)
        options.out_dir.mkdir(parents=True, exist_ok=True)
        save()  # a wrong path should show now, and not after minutes of work
        for bench in [name] if name else BENCHES:
            click.secho(bench, bold=True)
            for measure in import_module(f"vedette.bench.{bench}").run(options):
                click.secho(f"  {measure}", fg="red" if measure.met is False else None)
                measures.append(measure)
                save()
    judged = [measure.met for measure in measures if measure.met is not None]
    click.echo(f"{sum(judged)} of {len(judged)} targets met")
