"""A group of commands that imports each only when it is run, so that `--help` is quick."""

from collections.abc import Callable
from typing import Any

import click

from vedette.errors import suggestion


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

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self._summaries and (hint := suggestion(args[0], self._summaries)):
            ctx.fail(f"no command is called {args[0]!r}{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))
