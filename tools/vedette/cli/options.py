"""What several commands share: arguments, options, a check and a turn of phrase."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vedette.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

site_argument = click.argument("site_path", metavar="SITE", type=click.Path(path_type=Path))
data_option = click.option(
    "--data",
    "data_dir",
    type=FOLDER,
    help="The node's data folder.  [default: data/NODE beside the site file]",
)


def out_option(about: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--out", "out_dir", required=True, type=FOLDER, help=about)


class Finite(click.FloatRange):
    """Click's own range lets NaN through, and describes itself as `0.1<=x<=10000.0`."""

    name = "number"

    def _describe_range(self) -> str:
        low = f"{'over ' * self.min_open}{self.min:,.10g}"
        return low if self.max is None else f"{low} to {'under ' * self.max_open}{self.max:,.10g}"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def live_options(command: Callable[..., None]) -> Callable[..., None]:
    """What `node` and `service` both take, by the names that `vedette.live.serve` uses."""
    options = (
        site_argument,
        click.argument("node_id", metavar="NODE"),
        data_option,
        click.option(
            "--port",
            type=click.IntRange(0, 65_535),
            default=0,
            help="For metrics and health, on loopback.  [default: any that is free]",
        ),
        click.option(
            "--play",
            metavar="TABLE",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Play this node's rows of an observation table, as if they were happening now.",
        ),
        click.option(
            "--start-at",
            "start_at_s",
            metavar="UNIX_S",
            type=Finite(0, 4e9),
            help="When the table's first row is played; give all nodes the same.  [default: now]",
        ),
        click.option(
            "--tracks",
            "tracks_path",
            type=FILE,
            help="Add the live tracks to this tracks.csv.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def make_room(out_path: Path, *inputs: Path | None) -> None:
    """Refuses an output that is one of the inputs, and makes its folder."""
    if out_path.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(f"{out_path}: the output would overwrite an input; choose another name")
    out_path.parent.mkdir(parents=True, exist_ok=True)


def counted(**counts: int) -> str:
    """Such as `1 node, 1,200 rows`."""
    return ", ".join(f"{count:,} {what}{'s' * (count != 1)}" for what, count in counts.items())
