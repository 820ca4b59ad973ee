"""The options that every `vedette train` command takes. Nothing heavy is imported here."""

from collections.abc import Callable
from importlib.util import find_spec

import click

from vedette.cli.options import out_option
from vedette.errors import InputError


def training_options(steps: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds `out_dir`, `steps`, `seed` and `device`."""
    options = (
        out_option("The folder for the model, its card and a checkpoint. Run again to resume."),
        click.option(
            "--steps", type=click.IntRange(1), default=steps, show_default=True, help="Updates."
        ),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**32 - 1),
            default=0,
            show_default=True,
            help="The same seed gives the same model on the same machine.",
        ),
        click.option(
            "--device",
            type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
            default="auto",
            show_default=True,
            help="Under torchrun, each process takes its own GPU.",
        ),
    )

    def add(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def require(*packages: str) -> None:
    if lacking := [package for package in packages if find_spec(package) is None]:
        raise InputError(
            f"training needs {', '.join(lacking)}; in the checkout, run: pip install '.[train]'"
        )
