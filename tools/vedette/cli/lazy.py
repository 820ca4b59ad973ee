"""A group of commands that imports each only when it is run, so that `--help` is quick."""

from collections.abc import Callable
from typing import Any

import click


class Commands(click.Group):
    def __init__(
        self,
        name: str,
        summaries: dict[str, str],
        load: Callable[[str], click.Command],
        **rest: Any,
    ) -> None:
        super().__init__(name, **rest)
        self._summaries, self._load = summaries, load

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._load(cmd_name) if cmd_name in self._summaries else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))
